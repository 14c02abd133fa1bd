"""Reductions, scans, norms, statistics and counts."""

from math import inf, log, nan

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

BIG = 2**62 + 1


@pytest.mark.parametrize(
    "total",
    [
        lambda x: ops.ReduceSum()(x, 0),
        lambda x: ops.SumExt()(x, 0),
        lambda x: ops.Einsum("ij->j")((x,)),
        lambda x: vm.Tensor(ops.CumSum()(x, 0).asnumpy()[-1]),
    ],
)
def test_a_long_sum_down_a_column_keeps_its_small_terms(total):
    x = np.ones((1001, 2), np.float32)
    x[0] = 2**24  # a float32 running total would stay here
    gives(total(vm.Tensor(x)), [2**24 + 1000] * 2, exact=True)


@pytest.mark.parametrize(
    ("values", "dtype", "mean"),
    [
        ([BIG, BIG, BIG + 3], "int64", BIG + 1),
        ([-BIG, -BIG, -BIG - 2], "int64", -BIG),
        ([2**64 - 1, 2**64 - 3], "uint64", 2**64 - 2),
        ([127, 127, 126], "int8", 126),
        ([-3, 2], "int32", 0),
        ([3e38, 3e38], "float32", 3e38),
        ([], "float32", nan),
    ],
)
def test_a_mean_is_exact_where_its_total_overflows(values, dtype, mean):
    gives(ops.ReduceMean()(tensor(values, dtype)), mean, dtype, exact=True)


def test_no_elements_have_no_extreme_but_a_truth_value():
    gives(ops.Any()(tensor([], "bool")), False, "bool")
    gives(ops.ReduceAll()(tensor([], "bool")), True, "bool")
    with pytest.raises(ValueError, match="Max: there is no element"):
        ops.Max()(tensor([]))


@pytest.mark.parametrize("values", [[nan, 1, 2], [1, nan, 2], [1, 2, nan]])
def test_nan_wins_wherever_it_lies(values):
    for op in ops.Max(), ops.Min(), ops.ReduceMin(), ops.MedianExt(), ops.Norm():
        gives(op(tensor(values)), nan)
    for p in 0, 2, inf:
        gives(ops.Cdist(p)(tensor([values]), tensor([[0, 0, 0]])), [[nan]])


@covers("Nansum")
def test_nansum_counts_nan_as_zero():
    gives(ops.Nansum()(tensor([[1, nan, 2], [nan, nan, nan]]), 1), [3, 0])
    gives(ops.Nansum()(tensor([100, 100], "int8")), 200, "int64")


@covers("LogSumExp")
def test_logsumexp_does_not_overflow():
    x = tensor([[1000, 1000], [-inf, -inf], [inf, 1], [0, log(3)]])
    gives(ops.LogSumExp()(x, 1), [1000 + log(2), -inf, inf, log(4)])
    gives(ops.CumulativeLogsumexp()(tensor([1000, 1000]), 0), [1000, 1000 + log(2)])


@covers("CumsumExt", "CumminExt")
def test_scans_with_arguments_for_attributes():
    gives(ops.CumsumExt()(tensor([100, 100], "int8"), 0, vm.int32), [100, 200], "int32")
    gives(ops.CumsumExt()(tensor([True, False, True], "bool"), 0), [1, 1, 2], "int64")
    values, indices = ops.CumminExt()(tensor([3, 1, 1, 2, nan, 0]), 0)
    gives(values, [3, 1, 1, 1, nan, nan])
    gives(indices, [0, 1, 2, 2, 4, 4], "int64")


@covers("Norm", "LinalgVectorNorm", "LpNormV2")
@pytest.mark.parametrize("op", [ops.Norm(), ops.LinalgVectorNorm(), ops.LpNormV2()])
@pytest.mark.parametrize(("p", "norm"), [(0, 2), (1, 7), (2, 5), (-1, 12 / 7), (inf, 4), (-inf, 3), (999, 4)])
def test_the_norms_of_one_vector(op, p, norm):
    gives(op(tensor([3, -4]), p), norm)


@covers("EuclideanNorm")
@pytest.mark.parametrize(("dtype", "scale"), [("float32", 2.0**100), ("float64", 2.0**900), ("int32", 2**20)])
def test_a_norm_survives_squares_that_do_not(dtype, scale):
    for unit in (scale,) if dtype == "int32" else (scale, 1 / scale):
        x = tensor([3 * unit, 4 * unit], dtype)
        gives(ops.EuclideanNorm()(x, 0), 5 * unit, dtype, exact=True)


def test_epsilon_is_the_least_norm():
    gives(ops.LpNorm(0, epsilon=0.5)(tensor([[0, 0.1, 3]])), [0.5, 0.5, 3])


def test_distances_of_many_rows_meet_across_blocks():
    positions = np.arange(300, dtype=np.float32)
    x = vm.Tensor(positions[:, None])
    distances = ops.Cdist()(x, x)
    gives(distances, abs(positions[:, None] - positions))
    pull = ops.CdistGrad()(tensor(np.ones((300, 300))), x, x, distances)
    gives(pull, (2 * positions - 299)[:, None])  # the rows below, less the rows above


@covers("Var", "Std", "VarMean", "StdMean")
def test_a_spread_does_not_cancel_against_a_large_mean():
    x = tensor([1e7 - 2, 1e7, 1e7 + 2])
    gives(ops.Var()(x), 4)
    gives(ops.Var()(x, 0, 0, True), [8 / 3])
    gives(ops.Std()(x), 2)
    for op, spread in (ops.VarMean(), 4), (ops.StdMean(), 2), (ops.ReduceStd(), 2):
        gives(op(x)[0], spread)
        gives(op(x)[1], 1e7, exact=True)


@covers("MedianDim", "MedianExt")
def test_a_median_is_the_lower_of_two():
    x = tensor([[4, 1, 3, 2], [5, nan, 7, 6]])
    values, indices = ops.MedianDim()(x)
    gives(values, [2, nan])
    gives(indices, [3, 1], "int64")
    gives(ops.Median(axis=1, ignore_nan=True)(x)[0], [2, 6])
    gives(ops.MedianExt()(tensor([[BIG + 1, BIG], [BIG + 2, 0]], "int64")), BIG, "int64")


def test_any_index_of_the_median_is_admitted():
    x = np.array([2.0, 1, 2, 3, 2])
    admitted = [i for i in range(-1, 6) if ops.Median().admits((np.array(2.0), np.array(i)), x)]
    assert admitted == [0, 2, 4]


def test_a_global_median_shares_its_gradient_among_ties():
    dx = ops.MedianGrad(global_median=True)(tensor(6), tensor([1, 2, 2, 2, 5]), tensor(2), tensor(0, "int64"))
    gives(dx, [0, 2, 2, 2, 0])


@covers("Quantile")
def test_quantiles_interpolate():
    x = tensor([[30, 0, 10], [4, nan, 2]])
    gives(ops.Quantile(1)(x, tensor([0.25, 0.75])), [[5, nan], [20, nan]])
    gives(ops.Quantile(1, keep_dims=True, ignore_nan=True)(x, 0.25), [[5], [2.5]])
    gives(ops.Quantile(ignore_nan=True)(x, 0.5), 4)


@covers("HistcExt", "HistogramFixedWidth")
def test_histograms_differ_in_what_lies_outside():
    x = tensor([-1, 0, 1.5, 2, 5, 15, nan])
    gives(ops.HistcExt()(x, 5, 0, 5), [1, 1, 1, 0, 1])
    gives(ops.HistogramFixedWidth(5)(x, tensor([0, 5])), [2, 1, 1, 0, 2], "int32")
    gives(ops.HistcExt()(x, 2), [5, 1])
    gives(ops.Histogram(4)(tensor([2, 2])), [0, 0, 2, 0])


@covers("BincountExt")
def test_counts_and_weights_of_bins():
    bins = tensor([2, 0, 2], "int32")
    gives(ops.BincountExt()(bins), [1, 0, 2], "int64")
    gives(ops.BincountExt()(bins, tensor([1, 2, 0.5]), 4), [2, 0, 1.5, 0])
    gives(ops.Bincount()(bins, 3, tensor([BIG, 5, 2], "int64")), [5, 0, BIG + 2], "int64")


def test_a_histogram_may_span_all_of_float64_but_no_more():
    gives(ops.HistcExt()(tensor([-1.5e308, 1, 1.5e308], "float64"), 3), [1, 1, 1], "float64")
    with pytest.raises(ValueError, match="not finite"):
        ops.HistcExt()(tensor([inf, inf]), 3)


def test_one_large_value_cannot_ask_for_any_number_of_bins():
    with pytest.raises(vm.LimitError):
        ops.BincountExt()(tensor([2**50], "int64"))
