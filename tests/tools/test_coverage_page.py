"""The HTML page, in headless Chromium."""

import json
import shutil
from pathlib import Path

import pytest
from opvm.tools.cli import main
from support.results import saved_results
from support.values import DATA

RESULTS = DATA / "mindspore_results.json"
"""A few ops from a run of `opvm test mindspore --json`."""
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="there is no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Opens the page of a command. It must raise no error and ask for nothing but itself."""
    monkeypatch.chdir(tmp_path)
    page, file, troubles = browser.new_page(viewport={"width": 1360, "height": 900}), tmp_path / "c.html", []
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("request", lambda request: request.url == file.as_uri() or troubles.append(request.url))

    def open_page(*words):
        main(["coverage", *map(str, words), "--html", str(file)])
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert troubles == []


def shown_ops(page):
    return set(page.locator(".op:not([hidden])").evaluate_all("rows => rows.map(row => row.dataset.op)"))


def a_failure():
    results = json.loads(RESULTS.read_text())["ops"]
    return next((op, finding) for op in results for finding in results[op]["findings"] if finding["fails"])


def test_search_and_filters_narrow_the_map(opened):
    results = json.loads(RESULTS.read_text())["ops"]
    page = opened("--results", RESULTS)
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


@pytest.mark.parametrize("width", [1360, 380])
def test_a_failing_cell_opens_its_smallest_case(opened, width):
    op, finding = a_failure()
    page = opened("--results", RESULTS)
    page.set_viewport_size({"width": width, "height": 800})
    page.fill("#search", op)
    page.click(f"[data-op={op}] .failing[data-dtype={finding['case']['dtype']}]")
    detail = page.inner_text("#detail")
    assert page.is_visible("#detail") and all(line in detail for line in finding["shown"].splitlines())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.keyboard.press("Escape")
    assert finding["message"] not in page.inner_text("body")
    page.keyboard.press("Enter")  # the cell has the focus again
    assert finding["message"] in page.inner_text("#detail")


def test_each_state_has_a_sign_of_its_own(opened):
    page = opened("--results", RESULTS)
    signs = page.locator(".key .mark").evaluate_all(
        "all => all.map(e => getComputedStyle(e, '::before').content)"
    )
    assert len(set(signs)) == len(signs) == 4


def test_a_name_stays_text(opened):
    name = "</script><!--<script><u id=\"evil\" a='{{ 1 }}'>&amp;"
    file = "<u id=evil>.opvm"
    calls = f"f = op({name!r}, note={name!r})\n    g = op('__proto__')\n    return f(g(Abs(x)))"
    Path(file).write_text(f"version = 1\ndef main(x: int8[2]):\n    {calls}")
    results = saved_results("a.json", backend=name, message=name, Abs={"int8": "fail"})
    page = opened("--results", results, "--model", file, f"gone{file}")
    assert shown_ops(page) == {name, "Abs", "__proto__"}
    assert name in page.inner_text("h1") and name in page.inner_text("#ranking")
    for button in page.locator(".op th button").all():
        button.click()
        assert file in page.inner_text("#detail") and page.locator("u, #evil").count() == 0
