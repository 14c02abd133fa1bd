import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from opvm import vm
from support.programs import EXAMPLES, MODELS, model_path
from support.reports import only_keys_of
from support.values import DATA

NORM = EXAMPLES / "norm.opvm"


@pytest.fixture
def precision(reporting):
    def run(x, *lines, head=(), kind="float32", options=()):
        body = [f"    {line}" for line in lines]
        Path("p.opvm").write_text("\n".join(["version = 1", *head, f"def main(x: {kind}[...]):", *body, ""]))
        np.save("x.npy", np.float32(x))
        return reporting("precision", "p.opvm", "--input", "x.npy", *options)

    return run


def kept(done):
    return [call["name"] for call in done.json["keep_in_float32"]]


def call(done, name):
    return next(each for each in done.json["calls"] if each["name"] == name)


@pytest.mark.parametrize(("dtype", "x"), [("float16", 2048), ("bfloat16", 256)])
def test_the_error_of_one_rounding(precision, dtype, x):
    done = precision([x], "return Add(x, 1)", options=["--dtype", dtype])
    assert done.status == 0 and done.json["outputs"][0]["error"] == pytest.approx(1 / (x + 1))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_the_error_is_that_of_the_same_program_written_in_that_dtype(reporting, dtype):
    x = np.random.default_rng(0).uniform(-0.5, 0.5, (8, 2)).astype(np.float32)
    np.save("x.npy", x)

    def result(name):
        text = NORM.read_text().replace("float32", name).replace("]), ", f"], {name}), ")
        Path("p.opvm").write_text(text)
        return vm.load("p.opvm")(vm.Tensor(x, vm.dtype(name))).astype(vm.float64).asnumpy()

    error = np.linalg.norm(result(dtype) - result("float64")) / np.linalg.norm(result("float64"))
    done = reporting("precision", NORM, "--input", "x.npy", "--dtype", dtype)
    assert error > 0 and done.json["outputs"][0]["error"] == pytest.approx(error)


@pytest.mark.parametrize(("x", "names"), [(1, ["square", "mean"]), (100, ["square", "mean", "scale"])])
def test_the_square_in_a_norm_overflows_and_float32_there_is_enough(reporting, x, names):
    """300 squared is beyond float16, and half of that is not. The other rows hide the loss in `scale`."""
    np.save("x.npy", np.float32([[x, 1]] + [[0.001, 0.1]] * 7))
    done = reporting("precision", NORM, "--input", "x.npy")
    first, [output] = done.json["first_overflow"], done.json["outputs"]
    assert (done.status, first["name"], first["layer"], first["overflows"]) == (1, "square", "block.norm", 1)
    assert kept(done) == names and output["error"] > 0.1 and output["kept_error"] < 2e-3
    assert reporting("precision", NORM, "--input", "x.npy", "--dtype", "bfloat16").status == 0


def test_a_layer_that_only_inherits_an_error_is_not_blamed(precision):
    head = [
        f'{name} = Parameter(Tensor({value}), "{name}.bias")' for name, value in (("a", -1000.0), ("b", 2.0))
    ]
    done = precision([1000.125], "h = Add(x, a)", "y = Mul(h, b)", "return y", head=head)  # x rounds to 1000
    figures = [(each["layer"], each["error"], each["inherited"], each["own"]) for each in done.json["layers"]]
    assert figures == [("a", 1, 0, 1), ("b", 1, 1, 0)] and kept(done) == ["h"]


def test_a_call_that_amplifies_a_rounding_keeps_its_source_too(precision):
    done = precision([3000], "angle = Mul(x, 1.0003)", "y = Cos(angle)", "return y")
    assert kept(done) == ["angle", "y"] and done.json["outputs"][0]["kept_error"] < 1e-3


def test_an_overflow_that_an_earlier_error_causes_is_not_blamed(precision):
    done = precision([1000.3], "h = Sub(x, 1000)", "y = Exp(Mul(h, 30))", "return y")  # e**15, and not e**9
    assert done.json["outputs"][0]["error"] is None and not call(done, "y")["overflows"]


def test_underflows_are_counted_and_true_zeros_are_not(precision):
    done = precision([0, 1e-4, 1e-5, 1], "y = Square(x)", "return y")
    assert (done.status, call(done, "y")["underflows"], kept(done)) == (0, 2, [])


@pytest.mark.parametrize("hidden", ["-inf", "-1e9", "-3.4e38"])
def test_a_mask_is_no_overflow_unless_it_does_harm(precision, hidden):
    done = precision([1, 2], f"p = Softmax(Add(x, Tensor([0.0, {hidden}])))", "return p")
    assert (done.status, kept(done), done.json["outputs"][0]["error"]) == (0, [], 0)
    done = precision([1, 2], "p = Softmax(Add(x, Tensor([-1e9, -1e9])))", "return p")
    assert (done.status, done.json["first_overflow"]["name"]) == (1, "p")


@pytest.mark.parametrize("kind", ["float16", "bfloat16"])
def test_a_half_program_keeps_its_own_float32(precision, kind):
    lines = "square = Square(Cast(x, float32))", f"return Cast(Sqrt(square), {kind})"
    assert precision([512], *lines, kind=kind).json["outputs"][0]["error"] == 0
    assert precision([512], "return Sqrt(Square(x))", kind=kind).status == 1


def test_an_error_lasts_through_a_write_to_a_view(precision):
    lines = "t = Zeros((1, 1), float32)", "InplaceCopy(SelectExtView(t, 0, 0), Add(x, 1))"
    assert precision([2048], *lines, "return Sub(t, 2048)").json["outputs"][0]["error"] == 1


def test_all_sides_draw_the_same_numbers(precision):
    assert precision(np.ones(64), "return Dropout(x, keep_prob=0.5)[0]").json["outputs"][0]["error"] == 0


def test_a_changed_choice_shows_in_an_integer_output(precision):
    done = precision([[2048, 2049], [1, 2]], "return Argmax(Abs(x), axis=-1)")
    assert done.json["outputs"][0]["error"] == 0.5


def test_a_run_that_compares_nothing_is_refused(precision):
    done = precision([1], "return Neg(x)", kind="int32")
    assert done.status == 2 and "no call that gives floats" in done.err


@pytest.mark.parametrize("name", ["infer_mint", "infer_float16", "effect_setitem", "control_loop_gradient"])
def test_a_small_export_loses_a_few_roundings(reporting, name):
    with np.load(MODELS[name] / "expected.npz") as file:
        np.savez("x.npz", *(file[key] for key in sorted(file) if key.startswith("in/0/")))
    done = reporting("precision", model_path(name), "--input", "x.npz")
    assert done.status == 0 and 0 < done.json["outputs"][0]["error"] < 10 * 2**-11


def test_the_page_draws_each_layer_and_keeps_names_as_text(precision):
    head = ['a = Parameter(Tensor(0.1), "<script>.w")', 'b = Parameter(Tensor(1e3), "b.w")']
    precision([1000], "return Mul(Mul(x, a), b)", head=head, options=["--html", "page.html"])
    page = Path("page.html").read_text(encoding="utf-8")
    dots = list(ElementTree.fromstring(page[page.index("<svg") : page.index("</svg>") + 6]).iter("circle"))
    assert "<script" not in page and dots[0].findtext("title").startswith("<script>: error")
    assert [dot.get("class") for dot in dots] == ["own", "bad"]
    assert float(dots[0].get("cx")) < float(dots[1].get("cx")) and float(dots[0].get("cy")) > float(
        dots[1].get("cy")
    )


def test_the_json_of_version_1(precision):
    sample = json.loads((DATA / "formats/precision_v1.json").read_text())
    report = precision([256], "square = Square(x)", "root = Sqrt(square)", "return root").json
    assert only_keys_of(sample, report) == sample
