"""The HTML page, in headless Chromium."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlencode

import pytest
from opvm.tools.cli import main
from support.results import saved_results
from support.values import DATA

RESULTS = DATA / "mindspore_results.json"
"""A few ops from a run of `opvm test mindspore --json`, saved before it had error figures."""
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
WIDE, PHONE = {"width": 1280, "height": 800}, {"width": 380, "height": 700}
REASON = "This device has no arithmetic on single bytes, " * 5 + "and that is all."
KERNELS = f"""
import numpy as np
from opvm import vm
from opvm.registry import vm_impl_registry

def neg(x):
    if x.dtype == np.int8:
        raise NotImplementedError({REASON!r})
    return -x if x.dtype == np.float16 else x

def square(x):
    return x * x + (x.ndim == 4 and min(x.shape) > 1 and x.size > 20)

def exp(x):
    return np.exp(x) * np.float32(1 + 2**-23)

for name, kernel in dict(Neg=neg, Square=square, Exp=exp).items():
    vm_impl_registry.register(name)(lambda op, f=kernel: lambda x: vm.Tensor(np.asarray(f(x.asnumpy()))))
"""
NEG_DTYPES = ("int8", "int32", "float16", "float32")
FILLERS = [f"Own{i:02}" for i in range(60)]
"""Enough ops to scroll through."""
EVIL = "</script><!--<script><u id=\"evil\" a='{{ 1 }}'>&amp;#op=%41+"

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


def write_model(path, dtype, body):
    Path(path).write_text(f"version = 1\ndef main(x: {dtype}[2, 2]):\n    {body}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A real test run, some models, and each page that the tests open."""
    folder = tmp_path_factory.mktemp("pages")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        Path("my kernels.py").write_text(KERNELS)
        calls = [f"Neg({dtype}[5])" for dtype in NEG_DTYPES] + [
            "Exp(float32[7, 300])",
            "Square(float32[2, 3, 2, 2])",
        ]
        assert (
            main(
                ["test", "my kernels.py", "--call", *calls, "--save-dir", "it's $HOME", "--json", "run.json"]
            )
            == 1
        )
        Path("nets").mkdir()
        for dtype in NEG_DTYPES:
            write_model(f"nets/{dtype}.opvm", dtype, "return Neg(x)")
        others = ", ".join(f"{op}(x)" for op in ["Exp", "Square", "LogSoftmax", *FILLERS])
        write_model("nets/many.opvm", "float32", f"return LayerNorm(x, x, x), {others}")
        main(["coverage", "--results", "run.json", "--model", "nets", "--html", "models.html"])
        main(["coverage", "--results", str(RESULTS), "--html", "old.html"])
        main(["coverage", "--html", "reference.html"])
        file = "<u id=evil>.opvm"
        calls = f"f = op({EVIL!r}, note={EVIL!r})\n    g = op('__proto__')\n    return f(g(Abs(x)))"
        write_model(file, "int8", calls)
        results = saved_results("evil.json", backend=EVIL, message=EVIL, Abs={"int8": "fail"})
        main(["coverage", "--results", results, "--model", file, f"gone{file}", "--html", "evil.html"])
    return folder


@pytest.fixture(scope="module")
def run(folder):
    return json.loads((folder / "run.json").read_text())["ops"]


@pytest.fixture(scope="module")
def tab(browser):
    page, troubles = browser.new_page(), []
    page.set_default_timeout(10_000)
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or troubles.append(request.url))
    return page, troubles


@pytest.fixture
def opened(tab, folder):
    """Loads a page at an address. It must raise no error and ask for nothing but itself."""
    page, troubles = tab
    troubles.clear()

    def open_page(name="models", size=WIDE, **address):
        page.goto("about:blank")
        page.set_viewport_size(size)
        page.goto((folder / f"{name}.html").as_uri() + "#" * bool(address) + urlencode(address))
        return page

    yield open_page
    assert troubles == []


def shown_ops(page):
    return set(page.locator(".op:not([hidden])").evaluate_all("rows => rows.map(row => row.dataset.op)"))


def is_in_sight(locator):
    """Whether its top and its bottom are on the screen, with nothing over them."""
    return locator.evaluate("""node => {
        const box = node.getBoundingClientRect();
        const at = y => document.elementFromPoint(box.left + box.width / 2, y);
        return node.contains(at(box.top + 2)) && node.contains(at(box.bottom - 2));
    }""")


def has_focus(locator):
    return locator.evaluate("node => node === document.activeElement")


def cell(page, op, dtype):
    return page.locator(f"[data-op={op}] [data-dtype={dtype}]")


def view(page):
    filters = [page.input_value(f"#{name}") for name in ("search", "family", "state")]
    return *filters, page.inner_text("#name").split() if page.is_visible("#detail") else None


def test_search_and_filters_narrow_the_map(opened):
    results = json.loads(RESULTS.read_text())["ops"]
    page = opened("old")
    page.fill("#search", " LOGSOFT ")
    assert "LogSoftmax" in shown_ops(page) and all("LogSoft" in name for name in shown_ops(page))
    page.fill("#search", "")
    page.select_option("#state", "failing")
    assert shown_ops(page) == {op for op, result in results.items() if result["status"] == "fail"} != set()
    page.select_option("#state", "")
    page.select_option("#family", "flow")
    assert "Assign" in shown_ops(page) and "Add" not in shown_ops(page)
    assert page.inner_text("#count") == f"{len(shown_ops(page))} ops"
    page.fill("#search", "Conv2D")
    assert shown_ops(page) == set() and page.is_visible("#nothing")


def test_search_finds_an_op_by_the_name_of_its_function(opened):
    page = opened()
    for words in ("layer_norm", "Layer Norm", "ops.layer_norm"):
        page.fill("#search", words)
        assert shown_ops(page) == {"LayerNorm"}


def test_the_address_holds_the_view_and_back_undoes_each_step(opened):
    page = opened()
    page.locator("#search").press_sequentially("neg")
    page.select_option("#family", "elementwise")
    page.select_option("#state", "failing")
    cell(page, "Neg", "int32").click()
    link, whole = page.url, ("neg", "elementwise", "failing", ["Neg", "int32"])
    assert link.endswith("#search=neg&family=elementwise&state=failing&op=Neg&dtype=int32")
    page.click("#close")
    steps = [whole, (*whole[:3], None), (*whole[:2], "", None), ("neg", "", "", None), ("", "", "", None)]
    for step in steps:
        page.go_back()
        assert view(page) == step
    assert "Exp" in shown_ops(page)
    page.go_forward()
    assert shown_ops(page) == {"Neg"}
    page.goto("about:blank")
    page.goto(link)
    assert view(page) == whole and shown_ops(page) == {"Neg"}


def test_a_link_shows_the_row_of_its_op(opened):
    assert is_in_sight(opened(op="Own40").locator("[data-op=Own40]"))


def test_a_link_for_another_report_keeps_what_applies(opened):
    page = opened(op="Neg", dtype="constructor", family="gone", state="excluded")
    assert view(page) == ("", "", "", ["Neg", "elementwise.arithmetic"]) and "Exp" in shown_ops(page)
    assert "no op of that name" in opened(op="toString").inner_text("#detail")


def test_an_op_that_fails_and_lacks_a_dtype_is_counted_as_failing_and_found_as_both(opened):
    page = opened(state="failing")
    assert shown_ops(page) == {"Neg", "Square"}
    assert "2 failing" in " ".join(page.inner_text(".headline").split())
    assert "1 of the failing ops also lacks a dtype" in page.inner_text(".headline")
    page.select_option("#state", "partial")
    assert shown_ops(page) == {"Neg"}


def test_a_cell_lists_only_the_models_that_use_its_dtype(opened):
    page = opened(op="Neg", dtype="int32")
    assert page.locator(".needs code").all_inner_texts() == ["nets/int32.opvm"]
    assert "4 calls, 1 of them in int32" in page.inner_text("#detail")
    page.click("[data-op=Neg] th button")
    assert sorted(page.locator(".needs span").all_inner_texts()) == sorted(NEG_DTYPES)


def test_a_count_of_wrong_calls_names_every_dtype(opened, run):
    counts = next(each["dtypes"] for each in run["Neg"]["findings"] if len(each["dtypes"]) == 2)
    page = opened(op="Neg")
    assert f"{counts['int32']} in int32, {counts['float32']} in float32" in page.inner_text("#detail")
    page.click("#detail [data-dtype=int32]")
    assert f"in {counts['int32']} calls in int32" in page.inner_text("#detail")
    assert f"Also {counts['float32']} in float32" in page.inner_text("#detail")


def test_the_reason_why_an_op_is_missing_is_whole(opened):
    page = opened("reference", PHONE, state="excluded")
    overflows = page.locator(".op:not([hidden]) .words").evaluate_all(
        "all => all.map(node => node.scrollWidth - node.clientWidth)"
    )
    assert len(overflows) > 20 and max(overflows) <= 0
    assert REASON in opened(op="Neg", dtype="int8").inner_text("#detail")
    assert "The back end lacks this op" in opened(op="LayerNorm").inner_text("#detail")


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_got_and_want_are_in_sight_however_long_the_case_is(opened, run, size):
    finding = run["Square"]["findings"][0]
    assert finding["shown"].count("\n") > 30
    page = opened(size=size)
    page.locator("#models [data-open*=Square]").click()
    assert is_in_sight(page.locator(".got").first) and is_in_sight(page.locator(".want").first)
    assert "".join(finding["shown"].split()) in "".join(page.inner_text("#detail").split())
    assert page.inner_text("#detail").count(finding["message"]) == 1
    assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]


def test_a_row_of_the_ranking_opens_its_op_whatever_the_filters(opened):
    page = opened(search="exp")
    first = page.locator("#ranking li").first
    first.click()
    assert view(page) == ("exp", "", "", ["Neg", "elementwise.arithmetic"]) and is_in_sight(
        page.locator("#name")
    )
    page.keyboard.press("Escape")
    assert has_focus(first.locator("button"))


def test_a_link_may_spell_the_op_in_any_case_and_escape_keeps_the_search(opened):
    page = opened(search="ne", op="neg")
    assert view(page) == ("ne", "", "", ["Neg", "elementwise.arithmetic"])
    page.locator("#search").focus()
    page.keyboard.press("Escape")
    assert page.locator("#detail").is_hidden() and page.locator("#search").input_value() == "ne"


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_closing_the_panel_gives_the_focus_back(opened, size):
    page = opened(size=size)
    for dtype, close in {
        "float16": lambda: page.click("#close"),
        "int32": lambda: page.keyboard.press("Escape"),
        "int8": page.go_back,
    }.items():
        cell(page, "Neg", dtype).click()
        assert has_focus(page.locator("#detail"))
        page.mouse.wheel(0, 300)
        close()
        assert has_focus(cell(page, "Neg", dtype)) and not page.is_visible("#detail")
    page.keyboard.press("Enter")
    assert view(page)[3] == ["Neg", "int8"]


def test_the_focus_has_a_place_when_no_button_opened_the_panel(opened):
    for address, place in (({}, "[data-op=Own40] th button"), ({"search": "neg"}, "#search")):
        page = opened(op="Own40", **address)
        page.keyboard.press("Escape")
        assert has_focus(page.locator(place)) and is_in_sight(page.locator(place))


@pytest.mark.parametrize("size", [WIDE, PHONE], ids=["wide", "phone"])
def test_the_focus_is_never_under_the_header(opened, size):
    page = opened(size=size)
    page.click("[data-op=Own20] th button")
    page.locator("[data-op=Own20]").evaluate("row => scrollBy(0, row.getBoundingClientRect().top - 20)")
    for key in ["Escape", *["Shift+Tab"] * 3]:
        page.keyboard.press(key)
        assert is_in_sight(page.locator(".op :focus"))


def test_on_a_phone_the_panel_closes_by_a_large_button_that_stays_or_by_a_tap_outside(opened):
    page = opened(size=PHONE, op="Neg")
    assert page.locator("#detail").evaluate("panel => (panel.scrollTop = 1e6, panel.scrollTop)") > 100
    box = page.locator("#close").bounding_box()
    assert is_in_sight(page.locator("#close")) and min(box["width"], box["height"]) >= 44
    page.focus("#search")
    assert has_focus(page.locator("#detail"))  # what the panel covers takes no focus
    page.mouse.click(190, 30)
    assert not page.is_visible("#detail") and "op=" not in page.url


def test_a_pass_shows_what_it_covers_and_its_errors(opened, run):
    tally = run["Exp"]["dtypes"]["float32"]
    page = opened(op="Exp", dtype="float32")
    covers = dict(zip(*(page.locator(f"#detail {tag}").all_inner_texts() for tag in ("dt", "dd"))))
    assert "What the pass covers" in page.inner_text("#detail")
    assert (covers["longest axis"], covers["largest tensor"]) == ("300", "2,100 elements")
    assert covers["valid calls with elements"] == str(tally["checked"])
    shown = [float(text) for text in page.locator(".errors td").all_inner_texts()]
    wanted = [tally["errors"][name] for name in ("max_ulps", "mean_ulps", "rms")]
    assert min(wanted) > 0 and shown == pytest.approx(wanted, rel=0.005)


def test_a_pass_without_figures_says_so_and_each_state_has_a_sign_of_its_own(opened):
    page = opened("old", op="Abs", dtype="int8")
    assert "do not say what the calls covered" in page.inner_text("#detail")
    signs = page.locator(".headline .key .mark").evaluate_all(
        "all => all.map(e => getComputedStyle(e, '::before').content)"
    )
    assert len(set(signs)) == len(signs) == 4


def test_the_replay_command_as_it_is_copied_shows_the_failure_again(opened, folder, run):
    page = opened(op="Square", dtype="float32")
    page.click(".command")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = page.evaluate("getSelection().toString()")
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 1 and run["Square"]["findings"][0]["message"] in done.stdout


def test_a_name_stays_text_in_the_page_and_in_its_address(opened):
    page = opened("evil")
    assert shown_ops(page) == {EVIL, "Abs", "__proto__"}
    assert EVIL in page.inner_text("h1") and EVIL in page.inner_text("#ranking")
    for button in page.locator(".op th button, #ranking button").all():
        button.click()
        page.reload()
        assert page.inner_text("#name").startswith(button.inner_text().strip())
        assert "<u id=evil>.opvm" in page.inner_text("#detail") and page.locator("u, #evil").count() == 0
    page = opened("evil", **dict.fromkeys(["search", "family", "state", "dtype"], EVIL), op=f"{EVIL}?")
    assert page.input_value("#search") == EVIL and page.inner_text("#name").strip() == f"{EVIL}?"
    assert page.locator("u, #evil").count() == 0
