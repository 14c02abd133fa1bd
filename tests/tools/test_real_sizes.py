"""A default run reaches the sizes at which real kernels break, and reports a large failure in a few lines."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from opvm.ops.base.case import Case
from opvm.tools.harness.cases.recipes import tensors_of
from opvm.tools.harness.planning.generate import cases_of
from opvm.tools.harness.resizing.cost import is_affordable
from opvm.tools.harness.resizing.validity import result_types
from support.runs import case_file, drawn, kinds, replayed, statuses


@cache
def calls(op, dtype):
    """Each valid call of a default run, with the shapes of its tensors."""
    valid = [call for case in cases_of(op, [dtype]) if not case.why for call in case.calls]
    return [(call, [x.shape for x in tensors_of(call)]) for call in valid]


def matmul_sizes(call, shapes):
    op, (a, b) = call.primitive(), shapes
    return (*a[:: -1 if op.transpose_a else 1], b[not op.transpose_b])


AXES = {
    "elements": ("Ceil", lambda call, shapes: shapes[0][-1:]),
    "reduced or not": ("ReduceMin", lambda call, shapes: shapes[0][:1] + shapes[0][1:][-1:]),
    "m, k and n": ("MatMul", matmul_sizes),
}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
@pytest.mark.parametrize("name", AXES)
def test_each_axis_passes_each_threshold_from_both_sides(name, dtype):
    op, sizes_of = AXES[name]
    found = [sizes_of(*each) for each in calls(op, dtype) if len(each[1][0]) > 0]
    for axis in range(max(map(len, found))):
        sizes = {each[axis] for each in found if axis < len(each)}
        assert {n + side for n in (256, 1024, 4096, 65_536) for side in (-1, 1)} - sizes == set(), axis
        assert max(sizes) > 131_072


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
@pytest.mark.parametrize("op", ["Ceil", "ReduceMin", "MatMul"])
def test_there_are_large_totals_whole_tiles_and_ragged_remainders(op, dtype):
    tensors = [x for call, _ in calls(op, dtype) for x in tensors_of(call) if x.shape and x.size]
    assert any(x.size > 100_000 and max(x.shape) < x.size / 16 for x in tensors)
    for tile in (16, 64, 128):
        assert any(all(n % tile == 0 for n in x.shape) for x in tensors)
        assert any(x.shape[-1] > 2 * tile and x.shape[-1] % tile for x in tensors)


@pytest.mark.parametrize("op", ["Ceil", "ReduceMin", "Minimum", "BatchMatMul"])
def test_ranks_go_to_eight(op):
    assert {6, 7, 8} <= {len(shape) for _, shapes in calls(op, "float32") for shape in shapes}


@pytest.mark.parametrize("dtype", ["float32", "uint8"])
@pytest.mark.parametrize("op", ["RandomPoisson", "Meshgrid", "Tile"])
def test_no_result_grows_beyond_a_few_million_elements(op, dtype):
    sizes = [sum(x.size for x in result_types(call) or ()) for call, _ in calls(op, dtype)]
    assert 100_000 < max(sizes) < 3_500_000


def test_a_result_with_more_elements_than_a_float_holds_is_not_affordable():
    vectors = (np.zeros(20, np.float32),) * 260
    assert not is_affordable(Case((vectors,), {}, op="Meshgrid"))


def test_an_op_with_a_slow_formula_gets_calls_that_fit_its_effort():
    shapes = [shapes[0] for _, shapes in calls("Pdist", "float32")]
    assert max(rows**2 * columns for *_, rows, columns in shapes) < 10**7
    assert min(max(shape[axis] for shape in shapes) for axis in (-2, -1)) > 1024


@pytest.mark.parametrize("op", ["AddN", "Stack"])
def test_there_are_over_a_hundred_operands(op):
    assert max(len(shapes) for _, shapes in calls(op, "float32")) > 100


@pytest.mark.parametrize("tile", [16, 128])
def test_a_kernel_that_takes_only_whole_tiles_gets_fifty_calls(reporting, kernel_file, tile):
    name = kernel_file(f"""
        @kernel("MatMul")
        def _(op, x, y):
            if any(n % {tile} for n in x.shape + y.shape):
                raise NotImplementedError("unaligned")
            return right(op, x, y)
    """)
    done = reporting("test", name, "--dtypes", "float16")
    found = done.json["ops"]["MatMul"]["dtypes"]["float16"]
    assert (done.status, found["status"]) == (0, "pass") and found["checked"] >= 50
    assert 0 < found["covers"]["unsupported_share"] < 1


NARROW = {
    "RotaryPositionEmbedding": ("x.shape[-1] in (64, 128)", "max(x.shape[:-1]) > 4096"),
    "WeightQuantBatchMatmul": (
        "op.antiquant_group_size == 128 and y.dtype is vm.qint4x2 and not op.transpose_x",
        "x.shape[-1] > 4096",
    ),
}


@pytest.mark.parametrize("op", NARROW)
def test_a_kernel_with_a_fixed_head_or_group_gets_long_calls(reporting, kernel_file, op):
    takes, breaks = NARROW[op]
    name = kernel_file(f"""
        @kernel("{op}")
        def _(op, x, y, *rest):
            if not (x.ndim and {takes}):
                raise NotImplementedError
            result = right(op, x, y, *rest)
            return -result if {breaks} else result
    """)
    assert "value" in kinds(reporting("test", name, "--dtypes", "float16"), op)


ONE_BLOCK = """
    @kernel("Cosh")
    def _(op, x):
        y = right(op, x).asnumpy().copy()
        y.reshape(-1)[{}:] = 0
        return vm.Tensor(y)
"""


def test_a_size_bug_shrinks_to_its_threshold_and_replays_from_a_small_file(reporting, kernel_file):
    done = reporting("test", kernel_file(ONE_BLOCK.format(1024)), "--dtypes", "float32")
    assert done.status == 1 and "passes at 1,024, fails at 1,025" in done.out
    assert "(1 of 1,025 elements differ, in the last element)" in done.out
    assert Path("opvm-failures/Cosh.jsonl").stat().st_size < 2000
    assert Path("report.json").stat().st_size < 10_000 and len(done.out) < 4000
    assert replayed(reporting, done, "Cosh").status == 1
    kernel_file(ONE_BLOCK.format("y.size"))
    fixed = replayed(reporting, done, "Cosh")
    assert (fixed.status, statuses(fixed)) == (0, {"Cosh": "pass"})


def test_the_report_says_where_the_wrong_elements_of_the_large_call_lie(reporting, kernel_file):
    name = kernel_file("""
        @kernel("Cosh")
        def _(op, x):
            y = right(op, x).asnumpy().copy()
            y[..., 1024:] = 0
            return vm.Tensor(y)
    """)
    done = reporting(
        "test", name, "--cases", case_file({"op": "Cosh", "inputs": [drawn("float32", 9, 1120)]})
    )
    assert kinds(done, "Cosh")["value"]["notes"] == [
        "size: passes at 1,024, fails at 1,025",
        "with float32[9, 1120] it is wrong in the last 96 columns",
    ]


def test_a_limit_on_operands_shrinks_to_its_threshold(reporting, kernel_file):
    name = kernel_file(
        "kernel('AddN')(lambda op, xs: right(op, xs[:100] if isinstance(xs, tuple | list) else xs))"
    )
    done = reporting("test", name, "--dtypes", "int16")
    assert done.status == 1 and "operands: passes at 100, fails at 101" in done.out


def test_a_long_batch_that_is_declined_gets_its_verdict(reporting, kernel_file):
    name = kernel_file("""
        from opvm.tools.backends.base import Declined

        @kernel("BatchMatMul")
        def _(op, x, y):
            if x.shape[0] > 65_535:
                raise Declined("the launch failed")
            return right(op, x, y)
    """)
    line = {"op": "BatchMatMul", "inputs": [drawn("float32", 66_000, 2, 3), drawn("float32", 66_000, 3, 4)]}
    done = reporting("test", name, "--cases", case_file(line))
    finding = kinds(done, "BatchMatMul")["raises"]
    assert done.status == 1 and '"the launch failed", though it accepts' in finding["message"]
    assert "size: passes at 65,535, fails at 65,536" in finding["notes"]


def test_an_op_whose_samples_mostly_have_an_empty_operand_gets_high_ranks_too():
    assert {len(shapes[0]) for _, shapes in calls("Concat", "float16") if all(shapes[0])} >= {6, 7, 8}


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_the_readmes_kernel_fails_from_one_more_than_its_block(reporting, seed):
    example = Path(__file__).parents[2] / "examples/rms_norm.py"
    done = reporting("test", example, "--dtypes", "float16", "--seed", seed)
    assert "size: passes at 1,024, fails at 1,025" in kinds(done, "RmsNorm")["value"]["notes"]
    assert reporting("test", example, "--cases", "opvm-failures").status == 1
