"""Faults that need a call which neither a sample nor a plain stretch of one gives."""

import numpy as np
import pytest
from opvm.tools.harness.planning.generate import cases_of
from support.runs import kinds, statuses

KERNEL = """
    @kernel("{op}")
    def _(op, *args):
        x, y = (*args, None)[:2]
        result = right(op, *args)
        is_valid = isinstance(x, vm.Tensor) and x.size
        return {wrong} if is_valid and ({condition}) else result
"""
CUT = "right(op, vm.Tensor(np.where(np.arange(x.shape[-1]) < 100_000, x.asnumpy(), False)), *args[1:])"
BUGS = {
    "the one true element is lost": ("ReduceAny", "bool", "x.ndim and x.shape[-1] > 100_000", CUT),
    "a matrix of five blocks": ("MatrixInverse", "float32", "x.shape[-1] > 1024", "result + 1"),
    "a wide filter": ("Conv1DExt", "float32", "y.shape[-1] > 1024", "result * 2"),
    "one setting of the flags": (
        "CumProd",
        "float64",
        "op.exclusive and op.reverse and x.ndim > 1 and x.shape[0] > 2048 and y in (0, -x.ndim)",
        "result + 1",
    ),
    "many sequences": ("PagedAttention", "bfloat16", "len(args[4]) > 256", "result + 1"),
    "a long context": ("PagedAttention", "float16", "args[4].asnumpy().max() > 65_536", "result + 1"),
    "many entries": ("SparseSoftmax", "float32", "len(y) > 65_536", "result + 1"),
    "a whole number at the end": (
        "Frac",
        "float64",
        "x.ndim and x.shape[-1] > 100_000",
        "right(op, vm.Tensor(x.asnumpy() * (np.arange(x.shape[-1]) < x.shape[-1] - 1)))",
    ),
    "the lowest integer": ("ZerosLike", "int8", "x.asnumpy().min() == -128", "result + 1"),
}


@pytest.mark.parametrize(("op", "dtype", "condition", "wrong"), BUGS.values(), ids=BUGS)
def test_it_is_caught(reporting, kernel_file, op, dtype, condition, wrong):
    name = kernel_file(KERNEL.format(op=op, condition=condition, wrong=wrong))
    assert "value" in kinds(reporting("test", name, "--dtypes", dtype), op)


@pytest.mark.parametrize("op", ["EqualExt", "NotEqual"])
def test_a_comparison_that_ignores_strides_is_caught(reporting, kernel_file, op):
    name = kernel_file(f"""
        @kernel("{op}")
        def _(op, x, y):
            if isinstance(y, vm.Tensor) and y.ndim > 1 and y.stride(-1) > y.stride(-2) > 0:
                y = vm.Tensor(y.asnumpy().swapaxes(-1, -2).reshape(y.shape))
            return right(op, x, y)
    """)
    assert kinds(reporting("test", name, "--dtypes", "bfloat16"), op)["value"]["case"]["layouts"]


@pytest.mark.parametrize(
    "options", [("--dtypes", "float16"), ("--call", "MatMul(float16[2, 300], float16[300, 300])")]
)
def test_a_transposed_input_that_is_misread_only_if_it_is_large_is_caught(reporting, kernel_file, options):
    name = kernel_file("""
        @kernel("MatMul")
        def _(op, x, y):
            if y.size > 65_536 and y.stride(1) > y.stride(0) > 0:
                y = vm.Tensor(y.asnumpy().T.reshape(y.shape))
            return right(op, x, y)
    """)
    assert kinds(reporting("test", name, *options), "MatMul")["value"]["case"]["layouts"]


def test_a_gradient_may_rely_on_inputs_that_fit_each_other_but_not_on_distinct_tensors(
    reporting, kernel_file
):
    source = """
        @kernel("MaxPoolGrad")
        def _(op, x, y, dy):
            result = right(op, x, y, dy)
            return result + 1 if {} else result
    """
    pooled = "ops.MaxPool(op.kernel_size, op.strides, op.pad_mode, op.data_format)(x).asnumpy()"
    trusting = kernel_file(source.format(f"not np.array_equal(y.asnumpy(), {pooled}, equal_nan=True)"))
    assert statuses(reporting("test", trusting, "--dtypes", "float64")) == {"MaxPoolGrad": "pass"}
    done = reporting("test", kernel_file(source.format("y is dy")), "--dtypes", "float64")
    assert kinds(done, "MaxPoolGrad")["value"]["case"]["layouts"] == {"2": "same as 1"}


def test_a_kernel_may_round_a_number_to_its_half_float(reporting, kernel_file):
    name = kernel_file("""
        @kernel("FloorMod")
        def _(op, x, y):
            is_half = type(y) is float and getattr(x, "dtype", None) is vm.float16
            return right(op, x, float(np.float16(y)) if is_half else y)
    """)
    assert statuses(reporting("test", name, "--dtypes", "float16")) == {"FloorMod": "pass"}


def test_no_case_has_a_numpy_scalar_for_a_tensor():
    calls = (call for case in cases_of("Equal", ["float16"]) for call in case.calls)
    assert not any(isinstance(x, np.generic) for call in calls for x in call.args)
