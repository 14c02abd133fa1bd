import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

NAN = np.nan


def ints(values):
    return tensor(values, "int64")


def gives_pair(result, values, positions, dtype="float32"):
    gives(result[0], values, dtype)
    gives(result[1], positions, "int64")


@covers("ArgMaxExt", "ArgMinExt")
def test_the_first_nan_or_the_first_extreme_is_found():
    x = tensor([[1, 5, 5, 1], [2, NAN, 0, NAN]])
    gives(ops.ArgMaxExt()(x, 1), [1, 1], "int64")
    gives(ops.ArgMinExt()(x, -1, True), [[0], [1]], "int64")
    gives(ops.ArgMaxExt()(x), 5, "int64")


@covers("SortExt", "ArgSort")
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_nan_is_largest_and_equals_keep_their_order(dtype):
    x = tensor([1, NAN, np.inf, 1, NAN], dtype)
    gives_pair(ops.SortExt()(x), [1, 1, np.inf, NAN, NAN], [0, 3, 2, 1, 4], dtype)
    gives(ops.ArgSort()(x, 0, True), [1, 4, 2, 0, 3], "int64")


def test_a_descending_sort_negates_nothing():
    gives(ops.Sort(descending=True)(tensor([-128, 0, 127], "int8"))[0], [127, 0, -128], "int8")
    gives(ops.TopK()(tensor([0, 255, 1], "uint8"), 2)[0], [255, 1], "uint8")


@covers("TopkExt")
def test_the_top_takes_the_earliest_of_equals():
    x = tensor([2, 7, NAN, 2, 0, 2])
    gives_pair(ops.TopkExt()(x, 4), [NAN, 7, 2, 2], [2, 1, 0, 3])
    gives_pair(ops.TopkExt()(x, 2, 0, False), [0, 2], [4, 0])
    gives_pair(ops.TopkExt()(tensor([NAN, 1, NAN]), 2, 0, False), [1, NAN], [1, 0])


@covers("Kthvalue")
def test_k_counts_from_one():
    x = tensor([[3, 1], [NAN, 5], [2, 4]])
    gives_pair(ops.Kthvalue()(x, 2, 0), [3, 4], [0, 2])
    gives_pair(ops.Kthvalue()(x, 1, 1, True), [[1], [5], [2]], [[1], [1], [0]])


@pytest.mark.parametrize(
    ("values", "positions", "admitted"),
    [([5, 2], [1, 2], True), ([2, 5], [0, 1], True), ([5, 5], [1, 1], False), ([5, 2], [1, 3], False)],
)
def test_an_unsorted_top_may_take_any_order_and_any_of_equals(values, positions, admitted):
    result = np.array(values), np.array(positions)
    assert ops.TopK(sorted=False).admits(result, np.array([2, 5, 2, 1]), 2) is admitted


def test_searching_through_a_sorter():
    args = tensor([[3, NAN, 1, 3]]), tensor([[3, NAN, 0, np.inf]]), ints([[2, 0, 3, 1]])
    gives(ops.SearchSorted(vm.int32)(*args), [[1, 3, 0, 3]], "int32")
    gives(ops.SearchSorted(right=True)(*args), [[3, 4, 0, 3]], "int64")


def test_boundaries_meet_integers_exactly_and_floats_in_their_precision():
    gives(ops.Bucketize([-np.inf, 0.5, 2.0**60, 1e30])(ints([0, 2**60 - 1, 2**60])), [1, 2, 3], "int32")
    for dtype in "float32", "float64":
        gives(ops.Bucketize([0.1, 0.7])(tensor([0.1, 0.7, NAN], dtype)), [1, 2, 2], "int32")


def test_no_nan_equals_another():
    values, inverse = ops.Unique()(tensor([NAN, 1, NAN, -0.0, 0.0]))
    gives(values, [NAN, 1, NAN, -0.0])
    gives(inverse, [0, 1, 2, 3, 3], "int32")
    gives(ops.ListDiff()(tensor([NAN, 1, 2]), tensor([NAN, 2]))[0], [NAN, 1])


@covers("Unique2", "InnerUnique")
def test_distinct_elements_are_sorted_and_counted():
    x = tensor([[3, 1], [3, 2]])
    gives_pair(ops.InnerUnique()(x, True, True), [1, 2, 3], [[2, 0], [2, 1]])
    gives(ops.Unique2()(x, True, True, True)[2], [1, 1, 2], "int64")


@covers("UniqueDim")
def test_distinct_slices_are_sorted_by_their_first_elements():
    result = ops.UniqueDim()(tensor([[3, 0, 3, 3], [1, 4, 1, 0]]), True, True, -1)
    gives_pair(result, [[0, 3, 3], [4, 0, 1]], [2, 0, 2, 1])
    gives(result[2], [1, 1, 2], "int64")


@pytest.mark.parametrize(
    ("result", "admitted"),
    [
        (([3, 1], [0, 1, 0], [2, 1]), True),
        (([3, 1], [1, 0, 1], [2, 1]), False),
        (([3, 1], [0, 1, 0], [1, 2]), False),
        (([3, 2], [0, 1, 0], [2, 1]), False),
    ],
)
def test_unsorted_groups_may_take_any_order(result, admitted):
    assert (
        ops.Unique2().admits(tuple(map(np.array, result)), np.array([3, 1, 3]), False, True, True) is admitted
    )


def test_runs_with_a_flag_off():
    values, inverse, counts = ops.UniqueConsecutive(return_counts=True)(tensor([1, 1, 2, 1]))
    gives_pair((values, counts), [1, 2, 1], [2, 1, 1])
    assert inverse.shape == ()
