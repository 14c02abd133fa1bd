import json
import re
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
    assert (done.status, kept(done)) == (1, ["h"]) and "no overflow" not in done.out
    assert "first that is not\n  in main, call 3: y = Exp" in done.out


@pytest.mark.parametrize("op", ["MatrixInverse", "Cholesky"])
def test_a_call_that_refuses_the_rounded_values_fails(precision, op):
    done = precision([[1, 1], [1, 1.0001]], "h = Abs(x)", f"y = {op}(h)", "return Neg(y)")
    [output] = done.json["outputs"]
    assert (done.status, kept(done), output["error"]) == (1, ["h", "y"], None) and output["kept_error"] < 1e-3
    assert call(done, "y")["refusal"].startswith(op) and "refused in float16: 1 call" in done.out


@pytest.mark.parametrize("result", ["y", "Exp(y)"])
def test_a_computed_value_is_no_mask(precision, result):
    done = precision([20000, 1], "y = Mul(Neg(x), x)", f"return {result}")
    assert (done.status, done.json["first_overflow"]["name"]) == (1, "y")


def test_a_mask_in_an_output_is_not_excused(precision):
    done = precision([1, 2], "return Add(x, Tensor([0.0, -1e9]))")
    assert done.status == 1 and "an output is finite in float64" in done.out


@pytest.mark.parametrize(("x", "status", "count"), [([-1, -4], 2, 2), ([-1, 4], 0, 1)])
def test_what_is_nan_in_float64_is_counted_as_not_compared(precision, x, status, count):
    done = precision(x, "root = Sqrt(x)", "return root")
    assert (done.status, done.json["outputs"][0]["uncompared"]) == (status, count)
    assert "first here\n  in main, call 1: root" in done.out and "no call needs" not in done.out


def test_an_error_lasts_through_python_floats(precision):
    lines = "s = TensorToScalar(ReduceSum(Sub(x, 1000)))", "return Mul(OnesLike(x), ScalarMul(s, 2.0))"
    assert precision([1000.2], *lines).json["outputs"][0]["error"] == 1  # x rounds to 1000


def test_an_index_that_would_differ_is_named(precision):
    done = precision([2048, 2049], "i = Argmax(Abs(x), axis=-1)", "return Gather(Tensor([1.0, 2.0]), i, 0)")
    assert call(done, "i")["changes_a_choice"] and "they are not compared\n  in main, call 2: i" in done.out


def test_the_advice_goes_as_far_back_as_it_must(precision):
    """A variance, as the mean of the squares less the square of the mean."""
    lines = "v = Sub(ReduceMean(Square(x)), Square(ReduceMean(x)))", "return v"
    done = precision([101, 102, 103, 104], *lines)
    [output] = done.json["outputs"]
    assert output["error"] > 0.1 and output["kept_error"] < 1e-3 and "square" in kept(done)


def test_a_running_sum_needs_float32(precision):
    lines = (
        "return ForiLoop(Tensor(0), Tensor(300), body, x)\ndef body(i, x):",
        "total = Add(x, 0.001)",
        "return total",
    )
    done = precision([1], *lines, options=["--dtype", "bfloat16"])  # the sum stays at 1
    assert done.json["outputs"][0]["error"] == pytest.approx(0.3 / 1.3) and kept(done) == ["total"]


def test_an_update_that_is_lost_needs_float32(precision):
    head = ['w = Parameter(Tensor([1.0]), "fc.weight")']
    done = precision([1], "update = AssignSub(w, Mul(x, 5e-5))", "return Neg(x)", head=head)
    [change] = done.json["parameters"]
    assert (change["error"], kept(done)) == (1, ["update"]) and change["kept_error"] < 0.01


def test_a_result_that_stays_in_float32_is_not_too_large(precision):
    norm = "LayerNorm(x, OnesLike(x), ZerosLike(x), begin_norm_axis=-1, begin_params_axis=-1)"
    done = precision([1000, -1000], f"return Mul({norm}[0], 2.0)")  # its variance is 1e6
    assert kept(done) == [] and "the largest value is 2\n" in done.out


def test_a_weight_that_overflows_is_named_as_the_cause(precision):
    done = precision([0.001], "return Mul(x, w)", head=["w = Parameter(Tensor(1e5))"])
    assert "a weight, an input or a constant as large as 1e+05" in done.out


def test_the_advice_says_which_blocks(precision):
    head = [f'w{i} = Parameter(Tensor({w}), "h.{i}.weight")' for i, w in enumerate([1e5, 1.0, 1e5, 1e5])]
    done = precision([1e-2], f"return {', '.join(f'Mul(x, w{i})' for i in range(4))}", head=head)
    assert "h.*: Mul, in blocks 0, 2-3\n" in done.out


def test_the_page_of_one_layer_has_lines(precision):
    precision([1000], "return Square(x)", options=["--html", "page.html"])
    lines = re.findall(
        r'<polyline class="(\w+)" points="\S+ \S+"', Path("page.html").read_text(encoding="utf-8")
    )
    assert lines == ["total", "kept"]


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


@pytest.mark.parametrize("result", ["i", "Reshape(i, (2, 1))", "Equal(i, 1)", "Cast(i, int64)"])
def test_a_changed_choice_shows_in_an_integer_output(precision, result):
    done = precision([[2048, 2049], [1, 2]], "i = Argmax(Abs(x), axis=-1)", f"return {result}")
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
