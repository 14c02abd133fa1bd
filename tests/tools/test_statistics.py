"""Faults that stay within the bound on each element, and honest roundings that look like them."""

import numpy as np
import pytest
from opvm import vm
from support.kernels import kernel, right
from support.pipeline import outcomes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
f32 = np.float32


def judged(name, dtype, function):
    """The outcomes of a default run of one kernel."""
    table = {}
    kernel(table, name, dtype)(function)
    [entry] = table.values()
    return outcomes(*entry)


def faults(name, dtype, function):
    found = judged(name, dtype, function)
    return ((case, each) for case, each in found if each.kind not in ("pass", "unsupported"))


def in_float32(op, *args):
    """The result of the call on float32 data."""
    return right(op, *(x.astype(f32) if getattr(x, "itemsize", 0) == 2 else x for x in args))


def scaled(factor):
    return lambda op, x, *rest: (in_float32(op, x, *rest) * f32(factor)).astype(x.dtype)


@pytest.mark.parametrize(("dtype", "bias"), [("float16", 0.01), ("bfloat16", 0.03), ("bfloat16", -0.03)])
@pytest.mark.parametrize("op", ["Atan", "BatchMatMul", "L2Loss"])
def test_a_bias_is_caught_on_ordinary_data(op, dtype, bias):
    found = (each for _, each in faults(op, dtype, scaled(1 + bias)) if not each.inputs)
    assert any(each.kind in ("value", "imprecise") for each in found)


def test_the_bias_of_an_op_with_one_result_shows_over_many_calls():
    found = ((case, each) for case, each in faults("L2Loss", "bfloat16", scaled(1.03)) if case.before)
    case, fault = next(pair for pair in found if "is biased" in pair[1].message)
    assert "% too large" in fault.message and f"of {len(case.calls)} calls" in fault.message
    assert float(fault.message.split("typically ")[1].split("%")[0]) == pytest.approx(3, abs=0.3)


def scan_in_blocks(op, x, dim, dtype=None, *, total):
    """Each block of 64 is summed in float32. The total that is carried between blocks is in `total`."""
    want = right(op, x, dim, dtype)
    if not x.ndim or want.dtype != x.dtype or x.shape[dim] < 1000:
        return want
    y, carry = np.moveaxis(x, dim, 0).astype(f32), f32(0)
    for start in range(0, len(y), 64):
        y[start : start + 64] = y[start : start + 64].cumsum(0) + carry
        carry = y[start : start + 64][-1].astype(total).astype(f32)
    return np.moveaxis(y, 0, dim).astype(x.dtype)


def split_k(op, x, y, *, total):
    """Each of eight parts of a long dot product is kept in `total`."""
    a, b = (z.swapaxes(-1, -2) if t else z for z, t in ((x, op.transpose_a), (y, op.transpose_b)))
    if a.shape[-1] < 1000:
        return right(op, x, y)
    parts = zip(np.array_split(a.astype(f32), 8, -1), np.array_split(b.astype(f32), 8, -2))
    return sum((p @ q).astype(total).astype(f32) for p, q in parts).astype(x.dtype)


def atomic_adds(op, x, indices, updates, *, total):
    if not x.ndim or not indices.shape[-1] or indices.size < 1000:
        return right(op, x, indices, updates)
    y = x.astype(total)
    np.subtract.at(y, tuple(np.moveaxis(indices, -1, 0)), updates.astype(total))
    return y.astype(x.dtype)


def weighted_loss(op, x, target, weight=None, *, total):
    """Each term is rounded to the half float, and each of six parts of their sum is kept in `total`."""
    want = right(op, x, target, weight)
    if op.reduction == "none" or weight is None or x.size < 1000:
        return want
    terms = in_float32(type(op)(reduction="none"), x, target, weight).astype(x.dtype).astype(f32).ravel()
    running = f32(0)
    for part in np.array_split(terms, 6):
        running = (running + part.sum()).astype(total).astype(f32)
    return np.asarray(running / (x.size if op.reduction == "mean" else 1), x.dtype)


TOTALS = {
    "CumsumExt": scan_in_blocks,
    "BatchMatMul": split_k,
    "TensorScatterSub": atomic_adds,
    "BinaryCrossEntropy": weighted_loss,
}


def with_total(op, dtype):
    return lambda *args: TOTALS[op](*args, total=dtype)


@pytest.mark.parametrize("dtype", [vm.float16, vm.bfloat16], ids=lambda dtype: dtype.name)
@pytest.mark.parametrize("op", TOTALS)
def test_a_total_in_half_precision_is_caught_and_one_in_float32_passes(op, dtype):
    found = (each for _, each in faults(op, dtype.name, with_total(op, dtype.numpy)) if not each.inputs)
    assert any(each.kind in ("value", "imprecise") for each in found)
    assert [(case.id, each.message) for case, each in faults(op, dtype.name, with_total(op, f32))] == []


def truncated(op, x, *rest):
    wide = np.asarray(in_float32(op, x, *rest))
    near = wide.astype(x.dtype)
    is_beyond = np.isfinite(near) & (abs(near.astype(f32)) > abs(wide))
    return np.asarray(near.view(np.uint16) - is_beyond.astype(np.uint16), np.uint16).view(x.dtype)


def two_ulps_high(op, *args):
    y = right(op, *args)
    up = np.nextafter(y, np.full_like(y, np.inf))
    up = np.nextafter(up, np.full_like(y, np.inf))
    return np.where(np.isfinite(y) & np.isfinite(up) & (y != 0), up, y)


@pytest.mark.parametrize(
    ("dtype", "function"),
    [("float16", truncated), ("bfloat16", truncated), ("float32", two_ulps_high), ("float64", two_ulps_high)],
)
@pytest.mark.parametrize("op", ["Atan", "L2Loss", "BatchMatMul"])
def test_a_small_error_on_one_side_passes(op, dtype, function):
    found = [each for _, each in judged(op, dtype, function) if each.kind != "unsupported"]
    assert [each.message for each in found if each.kind != "pass"] == []
    assert max(each.figures.most_ulps for each in found) >= 1


def int8_product(total):
    def run(op, x, y):
        return right(op, x.astype(np.int32), y.astype(np.int32)).astype(total).astype(np.int32)

    return run


def test_a_product_of_int8_may_be_int32_and_must_then_be_right_in_all_its_bits():
    assert {each.kind for case, each in judged("MatMul", "int8", int8_product(np.int32)) if not case.why} <= {
        "pass",
        "unsupported",
    }
    for total in (np.int8, np.int16):
        assert next(faults("MatMul", "int8", int8_product(total)))[1].kind == "value"
