"""`--call` and `--like`: the user's own calls, with data drawn as the op's samples draw it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from opvm.tools.harness.cases.described import Drawn
from opvm.tools.harness.cases.recipes import made, tensors_of
from opvm.tools.harness.planning.spelled import spelled
from opvm.tools.harness.planning.typed import cases_for
from opvm.tools.harness.resizing.validity import is_valid
from opvm.tools.harness.run import Plan

KERNELS = """
    @kernel("Neg")
    def neg(op, x):
        y = -x.asnumpy()
        y[..., 700:] = 0
        return vm.Tensor(y)

    @kernel("Abs")
    def absolute(op, x):
        return vm.Tensor(abs(x.asnumpy()))
"""
MODEL = """\
version = 1
def main(x: float32[3, {width}]):
    a = Abs(x)
    b = Abs(a)
    unknown = NoSuchOp(x)
    c = Neg(b)
    return Exp(c)
"""


def cases(text, seed=0):
    return cases_for(spelled(text), "call.0", seed)


def test_a_call_gets_every_flavour_in_its_own_types():
    found = cases("MatMul(float16[3, 40], float16[5, 40], transpose_b=True)")
    assert found[0].id == "MatMul-float16-plain-call.0"
    assert {"plain", "tail", "whole", "ties"} <= {case.flavour for case in found}
    for case in map(made, found):
        assert [(x.dtype.name, x.shape) for x in case.args] == [("float16", (3, 40)), ("float16", (5, 40))]
        assert case.attributes == {"transpose_b": True}


def test_a_huge_call_gets_two_flavours_and_holds_no_data():
    found = cases("MatMul(float16[4096, 11008], float16[4096, 11008], transpose_b=True)")
    assert [case.flavour for case in found] == ["plain", "tail"]
    assert all(isinstance(x, Drawn) for case in found for x in tensors_of(case))


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("Concat((float16[2, 3], float16[2, 4]), axis=1)", [(2, 3), (2, 4)]),
        ("Add(float32[()], Tensor([1, 2], int32))", [(), (2,)]),
        ("ReduceSum(keep_dims=True)(float32[4, 5], axis=1)", [(4, 5)]),
        ("SigmoidGrad(float32[7, 9], float32[7, 9])", [(7, 9), (7, 9)]),
        ("ScatterNd(int32[6, 2], float32[6], (30, 20))", [(6, 2), (6,)]),
    ],
)
def test_the_spellings_give_valid_calls(text, shapes):
    first = cases(text)[0]
    assert is_valid(first)
    assert [x.shape for x in made(first).arrays()] == shapes


@pytest.mark.parametrize(
    ("text", "position", "bound"),
    [
        ("Gather(float32[50, 300], int32[400], 0)", 1, 50),
        ("Gather(float32[50, 300], int32[400], 1)", 1, 300),
        ("UnsortedSegmentSum(float32[400, 3], int32[400], 12)", 1, 12),
    ],
)
def test_indices_reach_the_end_of_their_axis(text, position, bound):
    assert made(cases(text)[0]).args[position].max() == bound - 1


def test_the_inputs_of_a_gradient_fit_each_other():
    call = "LayerNormGrad(float32[4, 33], float32[4, 33], float32[4, 1], float32[4, 1], float32[33])"
    x, _, variance, mean, _ = made(cases(call)[0]).args
    np.testing.assert_allclose(mean, x.mean(1, keepdims=True), atol=1e-5)
    np.testing.assert_allclose(variance, x.var(1, keepdims=True), rtol=1e-4)


def test_the_seed_chooses_the_data():
    first, again, other = (made(cases("Exp(float32[9])", seed)[0]).args[0].tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_the_calls_of_an_op_share_its_budget():
    plan = Plan(budget=4, calls=["Exp(float32[9])", "Exp(float32[5])"]).prepared({"Exp"})
    assert [case.origin for case in plan.recorded["Exp"]] == ["call.0", "call.0", "call.1", "call.1"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["MatMul(float32[2, 3], float32[4, 5])"], "the inner sizes 3 and 4 differ"),
        (["Abs(float32[100000, 100000])"], "over 2,147,483,648 elements"),
        (["Abs(float32[-1, 3])"], "each size must be given"),
        (["Abs(Neg(float32[3]))"], "is not allowed here"),
        (["Abs(float32[3]"], "never closed"),
        (["Abz(float32[3])"], "unknown op"),
        (["Reshape(float32[6], int64[2])"], "`shape`"),
        (["Abs(float32[3])", "Exp(float32[3])"], "no valid call with elements of Exp"),
        (["Abs(float32[3])", "--dtypes", "int8"], "no call to test"),
        (["Abs(float32[3])", "--input", "x.npy"], "exactly one --like"),
    ],
)
def test_a_call_that_cannot_be_checked_is_an_error(kernel_file, reporting, words, message):
    run = reporting("test", kernel_file(KERNELS), "--call", *words)
    assert run.status == 2
    assert message in run.err


def test_a_failing_call_shrinks_to_its_threshold_and_replays(kernel_file, reporting):
    name = kernel_file(KERNELS)
    assert reporting("test", name, "--call", "Neg(float16[8, 700])").status == 0
    run = reporting("test", name, "--call", "Neg(float16[8, 900])")
    assert run.status == 1
    assert list(run.json["ops"]) == ["Neg"]
    line = Path("opvm-failures/Neg.jsonl").read_text().splitlines()[0]
    assert json.loads(line)["inputs"][0]["shape"][-1] == 701
    assert reporting("test", name, "--cases", "opvm-failures").status == 1


def test_a_passing_call_does_not_fix_an_expected_failure(kernel_file, reporting):
    name = kernel_file(KERNELS)
    assert reporting("test", name, "--call", "Neg(float32[900])", "--write-expected", "known.txt").status == 0
    assert reporting("test", name, "--call", "Neg(float32[900])", "--expected", "known.txt").status == 0
    run = reporting("test", name, "--call", "Neg(float32[9])", "--expected", "known.txt")
    assert (run.status, run.json["fixed"]) == (0, [])


@pytest.mark.parametrize(("width", "status", "neg"), [(700, 2, "pass"), (701, 1, "fail")])
def test_a_model_gives_its_distinct_calls(kernel_file, reporting, tmp_path, width, status, neg):
    (tmp_path / "model.txt").write_text(MODEL.format(width=width))
    run = reporting("test", kernel_file(KERNELS), "--like", "model.txt", "--budget", "1")
    assert run.status == status
    statuses = {name: op["status"] for name, op in run.json["ops"].items()}
    assert statuses == {"Abs": "pass", "Neg": neg, "Exp": "unsupported"}
    assert run.json["ops"]["Abs"]["checked"] == 1
    assert "NoSuchOp" in run.err


def test_each_call_must_be_checked(kernel_file, reporting):
    name = kernel_file("""
        @kernel("Abs")
        def _(op, x):
            if x.size > 100:
                raise NotImplementedError
            return right(op, x)
    """)
    run = reporting("test", name, "--call", "Abs(float32[8])", "--call", "Abs(float32[700])")
    assert run.status == 2 and "--call 2" in run.err


def test_a_model_with_none_of_the_back_ends_ops_checks_nothing(kernel_file, reporting, tmp_path):
    (tmp_path / "model.txt").write_text("version = 1\ndef main(x: float32[3]):\n    return Exp(x)\n")
    assert reporting("test", kernel_file(KERNELS), "--like", "model.txt").status == 2


def test_the_marker_takes_calls_and_models(kernel_file, tmp_path):
    (tmp_path / "model.txt").write_text(MODEL.format(width=5))
    (tmp_path / "test_user.py").write_text(f"""import pytest
@pytest.mark.opvm({kernel_file(KERNELS)!r}, call=["Neg(float32[701])"], like="model.txt", budget=1)
def test_kernels(opvm_case):
    opvm_case.check()
""")
    command = [sys.executable, "-m", "pytest"]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert "2 failed, 2 passed, 1 skipped" in out
    assert "FAILED test_user.py::test_kernels[Neg-float32-plain-call.0]" in out
    assert "NoSuchOp" in out
