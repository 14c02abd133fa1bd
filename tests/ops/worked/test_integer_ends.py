"""Integers at both ends of their range, against Python's integers, and what samples may ask there."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base.sampling import samples_of
from opvm.registry import reference

DTYPES = ["int8", "uint8", "int32", "int64", "uint64"]


def ends(dtype):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    return sorted({low, low + 1, max(low, -3), 0, 1, 3, high // 2, high - 1, high})


def exactly(values, dtype):
    return vm.Tensor(np.array(values, dtype))


def wrapped(value, dtype):
    low = int(np.iinfo(dtype).min)
    return (value - low) % 2 ** np.iinfo(dtype).bits + low


def truncated(x, y):
    return math.trunc(Fraction(x, y))


def wide_samples(name, dtype, seeds=4):
    kind = reference.primitive(name)
    return [case for seed in range(seeds) for case in samples_of(kind, dtype, "wide", seed) if not case.why]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("name", "formula"),
    [
        ("FloorDiv", lambda x, y: x // y),
        ("FloorMod", lambda x, y: x % y),
        ("RealDiv", truncated),
        ("TruncateDiv", truncated),
        ("DivNoNan", truncated),
        ("Mod", lambda x, y: x - y * truncated(x, y)),
        ("Gcd", math.gcd),
        ("Maximum", max),
        ("Less", lambda x, y: x < y),
        ("Mul", lambda x, y: x * y),
        ("SquaredDifference", lambda x, y: (x - y) ** 2),
    ],
)
def test_a_function_of_two_integers_is_exact_and_wraps(name, formula, dtype):
    xs, ys = zip(*((x, y) for x, y in itertools.product(ends(dtype), repeat=2) if y))
    got = reference.primitive(name)()(exactly(xs, dtype), exactly(ys, dtype))
    assert got.tolist() == [wrapped(formula(x, y), dtype) for x, y in zip(xs, ys)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_mean_of_integers_does_not_overflow(dtype):
    rows = list(itertools.combinations_with_replacement(ends(dtype), 3))
    x, means = exactly(rows, dtype), [truncated(sum(row), 3) for row in rows]
    assert ops.ReduceMean()(x, 1).tolist() == means
    assert ops.AdaptiveAvgPool1D()(x, 1).ravel().tolist() == means
    assert ops.SegmentMean()(x.T, vm.Tensor([0, 0, 0])).tolist() == [means]


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_lowest_integer_comes_last_in_descending_order(dtype):
    rising = ends(dtype)
    x = exactly(rising, dtype)
    assert ops.Sort(descending=True)(x)[0].tolist() == rising[::-1]
    assert ops.TopK()(x, len(rising))[0].tolist() == rising[::-1]
    assert (x.argmin().item(), x.argmax().item()) == (0, len(rising) - 1)


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_histogram_may_span_the_whole_range(dtype):
    low, high = ends(dtype)[0], ends(dtype)[-1]
    x = exactly([low, low + 1, low + (high - low) // 8 * 3, high], dtype)
    assert ops.Histogram(4)(x).tolist() == [2, 1, 0, 1]
    assert ops.HistogramFixedWidth(4)(x, exactly([low, high], dtype)).tolist() == [2, 1, 0, 1]


@pytest.mark.parametrize(
    ("name", "position"),
    [("FloorDiv", 1), ("Mod", 1), ("DivMods", 1), ("DivNoNan", 1), ("Addcdiv", 2), ("ScatterNdDiv", 2)],
)
def test_no_sample_divides_the_lowest_integer_by_minus_one(name, position):
    samples = wide_samples(name, vm.int8, seeds=12)
    assert any((case.args[0] == np.int8(-128)).any() for case in samples)
    divisors = [np.asarray(case.args[position]) for case in samples]
    assert not any((y == -1).any() for y in divisors if y.dtype.kind == "i")


@pytest.mark.parametrize("name", ["Gcd", "Dilation2D"])
def test_no_step_of_a_sample_overflows_where_wrapping_would_not_undo_it(name):
    for case in wide_samples(name, vm.int8):
        args = [vm.Tensor(arg) for arg in case.args]
        roomy = case.primitive()(*(arg.astype(vm.int64) for arg in args))
        assert case.primitive()(*args).tolist() == roomy.tolist()


@pytest.mark.parametrize("dtype", [vm.int8, vm.uint8])
@pytest.mark.parametrize(
    "name", ["MatMul", "BatchMatMul", "MatMulExt", "Dense", "Conv2D", "Conv3D", "DepthwiseConv2dNative"]
)
def test_both_factors_of_a_quantised_product_reach_full_scale(name, dtype):
    top = np.iinfo(dtype.numpy).max
    assert any(all((x == top).any() for x in case.args[:2]) for case in wide_samples(name, dtype, seeds=1))
