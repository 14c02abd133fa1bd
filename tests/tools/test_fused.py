"""Ops that a user composes of ours."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from opvm import ops, vm
from opvm.registry import vm_impl_registry
from opvm.tools.cli import main
from opvm.tools.testing import fused, judge
from support.recordings import DATA
from support.runs import kinds, replayed, statuses

EXAMPLE = Path(__file__).parents[2] / "examples/add_rms_norm_quant.py"
KERNEL = """
@kernel("AddNormQuant")
def add_norm_quant(op, x, residual, gamma):
    half, (x, residual, gamma) = x.dtype.numpy, (each.asnumpy().astype("f4") for each in (x, residual, gamma))
    kept = lambda y: y
    total = kept(x + residual)
    y = kept(total / np.sqrt((total * total).mean(-1, keepdims=True) + op.epsilon) * gamma)
    levels = np.rint(kept(y * op.scale))
    return vm.Tensor(total.astype(half)), vm.Tensor(np.clip(levels, -128, 127).astype(np.int8))
"""
SCALED = """
from opvm.tools.testing import fused

@fused("CustomAdd(float32[4, 5], float32[4, 5], scale=0.5, paddings=(1.0, 2.0))")
def CustomAdd(x, y, scale, paddings):
    return x + scale * y + paddings[0]

@fused("Other(float32[4, 5], float32[4, 5])")
def Other(x, y):
    return x * y, x - y
"""


def with_kernel(kernel_file, old="", new=""):
    return kernel_file(EXAMPLE.read_text() + KERNEL.replace(old, new))


def test_a_call_rounds_each_step_and_the_precise_answer_rounds_once():
    @fused("Excess(float16[3], float16[3])")
    def Excess(x, y):
        return (x + y).astype(vm.float16) - x

    x, y = vm.Tensor([2048], vm.float16), vm.Tensor([1], vm.float16)
    assert Excess()(x, y).tolist() == [0]
    assert vm.precise(ops.Excess())(x, y).value_equal(y)
    assert Excess().result_type(vm.MetaTensor(vm.float16, (7, 1)), y) == vm.MetaTensor(vm.float16, (7, 1))
    with pytest.raises(ValueError, match="Excess: Add: "):
        Excess()(vm.Tensor([1.0, 2.0]), vm.Tensor([1.0, 2.0, 3.0]))


def test_values_in_an_example_stand_for_their_range(reporting, kernel_file):
    source = """
    from opvm.tools.testing import fused

    @fused("RootOfRows(Tensor([[0.5, 1], [2, 4], [1, 1]], float32), Tensor([0, 2, 1, 1, 2], int32))")
    def RootOfRows(table, rows):
        return ops.Sqrt()(ops.Gather()(table, rows, 0))

    @kernel("RootOfRows")
    def root(op, table, rows):
        assert table.asnumpy().min(initial=1) >= 0.5
        return vm.Tensor(np.sqrt(table.asnumpy()[rows.asnumpy().astype(np.uint8)]))
    """
    [finding] = reporting("test", kernel_file(source)).json["ops"]["RootOfRows"]["findings"]
    assert finding["kind"] == "value" and finding["case"]["inputs"][0]["shape"][0] > 256


@pytest.mark.parametrize(
    "kept", ["y", "y.astype(half).astype('f4')"], ids=["in float32", "rounding each step"]
)
def test_an_honest_kernel_passes_at_real_sizes(reporting, kernel_file, kept):
    file = with_kernel(kernel_file, "lambda y: y", f"lambda y: {kept}")
    done = reporting("test", file)
    assert (done.status, list(done.json["ops"]["AddNormQuant"]["dtypes"])) == (0, ["bfloat16"])
    assert done.json["ops"]["AddNormQuant"]["covers"]["longest_axis"] > 131_072
    call = "AddNormQuant(float16[64, 8192], float16[64, 8192], float16[8192], scale=30.0)"
    assert reporting("test", file, "--call", call, "--budget", 2).status == 0


@pytest.mark.parametrize(
    "bug",
    [("np.rint", "np.floor"), ("np.rint", "np.trunc"), ("* op.scale", "* op.scale * 1.04"), ("-128", "-120")],
)
def test_a_wrong_level_is_found_and_replayed(reporting, kernel_file, bug):
    call = "AddNormQuant(bfloat16[16, 4096], bfloat16[16, 4096], bfloat16[4096], scale=20.0)"
    done = reporting("test", with_kernel(kernel_file, *bug), "--call", call, "--budget", 1)
    assert "output 1" in kinds(done, "AddNormQuant")["value"]["message"]
    assert replayed(reporting, done, "AddNormQuant").status == 1


@pytest.mark.parametrize(
    "tail", [np.s_[-1:], np.s_[:, -1:], np.s_[-1:, -1:]], ids=["row", "column", "element"]
)
@pytest.mark.parametrize("dtype", [vm.int8, vm.float8_e4m3fn], ids=str)
def test_a_wrong_tail_does_not_hide_in_the_noise_of_the_rest(dtype, tail):
    @fused("Levels(bfloat16[5, 64], bfloat16[5, 64])")
    def Levels(x, y):
        return ops.Round()((x + y) * 20.0).astype(dtype)

    args = [vm.Tensor(x, vm.bfloat16) for x in np.random.default_rng(0).uniform(0.1, 1, (2, 256, 1024))]
    bits = Levels()(*args).asnumpy().view(np.uint8).copy()
    assert judge(Levels(), args, bits.view(dtype.numpy))
    bits[tail] += 1 if bits[tail].size > 1 else 4  # one element may be off by one level
    assert judge(Levels(), args, bits.view(dtype.numpy)).verdict == "wrong"


def test_a_kernel_may_overflow_where_the_definition_does():
    @fused("Scaled(float16[8, 64], float16[8, 64])")
    def Scaled(x, bias):
        return x * ops.Rsqrt()(x * x) + bias

    rng = np.random.default_rng(0)
    x, bias = (rng.uniform(*ends, (8, 64)).astype(np.float16) for ends in ((300, 900), (1, 2)))
    assert judge(Scaled(), [x, bias], bias) and judge(Scaled(), [x, bias], bias + 1)
    assert not judge(Scaled(), [x / 8, bias], bias)


def test_the_getters_of_a_file_of_definitions_do_not_replace_the_reference(reporting, kernel_file):
    file = kernel_file(SCALED + 'kernel("Neg")(lambda op, x: x)')
    assert main(["golden", "g", "--call", "Other(float32[1, 1], float32[1, 1])", "--define", file]) == 0
    assert vm_impl_registry.names() == [] and ops.Neg()(vm.Tensor([1])).tolist() == [-1]


def test_the_marker_takes_a_file_of_definitions(reporting, kernel_file):
    Path("ours.py").write_text(SCALED)
    kernel_file('kernel("Other")(lambda op, x, y: (x * y, x - y))')
    Path("test_it.py").write_text(
        "import pytest\n"
        "@pytest.mark.opvm('my_kernels.py', define='ours.py', call='Other(float32[2, 3], float32[2, 3])')\n"
        "def test_it(opvm_case):\n    opvm_case.check()\n"
    )
    done = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


def test_the_kernels_of_its_file_do_not_reach_its_answer(reporting, kernel_file):
    Path("helpers.py").write_text("def twice(x):\n    return x + x\n")
    source = """
    import helpers
    from opvm.tools.testing import fused

    @fused("Twice(float32[3])")
    def Twice(x):
        return helpers.twice(x)

    kernel("Add")(lambda op, x, y: x)
    kernel("Twice")(lambda op, x: x + x)
    """
    options = "--ops", "Twice", "--budget", 9
    assert statuses(reporting("test", kernel_file(source), *options, "--write-expected", "k.txt")) == {
        "Twice": "fail"
    }
    assert reporting("test", "my_kernels.py", *options, "--expected", "k.txt").status == 0
    Path("report.json").rename("run.json")
    assert reporting("coverage", "--results", "run.json").status == 0


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_it_serves_a_c_library_golden_files_and_a_custom_node(reporting, capfd):
    Path("ours.py").write_text(SCALED)
    Path("k.c").write_text("""
    struct { const char *name, *text; long count; const double *numbers; } *extra;
    int CustomAdd(int n, float **p, int *ranks, long **shapes, char **dtypes, void *stream, void *all) {
        extra = all;
        for (long i = 0; i < shapes[2][0] * shapes[2][1]; i++)
            p[2][i] = p[0][i] + *extra[0].numbers * p[1][i] + *extra[1].numbers;
        return 0;
    }""")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", "k.so", "k.c"], check=True)
    model, define = DATA / "formats/custom_ops.mindir", ("--define", "ours.py")
    assert statuses(reporting("test", "k.so", *define)) == {"CustomAdd": "pass"}
    assert reporting("diff", model, "--backend", "k.so", *define).json["checked"] == {"CustomAdd": 1}
    ones = np.ones((2, 3), np.float32)
    product, difference = vm.load(model)(ones, 10 * ones)
    np.testing.assert_allclose([product.asnumpy(), difference.asnumpy()], [100 * ones, 0 * ones], atol=1e-5)
    assert main(["golden", "g", "--ops", "Other", "--budget", "1", *define]) == 0
    assert "output_0.bin is missing" in reporting("judge", "g", *define).out


@pytest.mark.parametrize(
    ("example", "function", "cause"),
    [
        ("Add(float32[2])", lambda x: x, "Add is a built-in op"),
        ("Mine(float32[2], float32[3])", lambda x, y: x + y, "the example .* fails: Add"),
        ("Mine(float32[2], 1)", lambda x: x, "does not fit its parameters"),
        ("Mine(1.0, float32[2])", lambda a, x: x, "first parameters must be tensors"),
        ("Mine(float32[2])", lambda x: ops.NonZero()(x), "must not depend on the data"),
        ("Mine(float32[2])", lambda x: ops.AssignAdd()(x, x), "it calls AssignAdd"),
        ("Mine(float32[2])", lambda x: x.shape, "must return a tensor"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(example, function, cause):
    function.__name__ = example.partition("(")[0]
    with pytest.raises((TypeError, ValueError), match=cause):
        fused(example)(function)
