import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

COLON = vm.Tensor(np.zeros((0,) * 9, np.int64))


def ints(values):
    return tensor(values, "int64")


def matrix():
    return tensor([[1, 2, 3], [4, 5, 6]])


@covers("GatherV2", "SparseGatherV2")
@pytest.mark.parametrize("op", [ops.GatherV2(), ops.SparseGatherV2(), ops.Gather()], ids=repr)
def test_the_indices_take_the_place_of_the_axis(op):
    gives(op(matrix(), ints([[2], [0]]), 1), [[[3], [1]], [[6], [4]]])


def test_negative_batch_dims_count_from_the_rank_of_the_indices():
    gives(ops.Gather(-1)(matrix(), ints([[0], [2]]), 1), [[1], [6]])


@covers("IndexSelect", "Take")
def test_selecting_along_an_axis_and_from_the_flat_tensor():
    gives(ops.IndexSelect()(matrix(), 1, ints([2, 0])), [[3, 1], [6, 4]])
    gives(ops.IndexSelect()(matrix(), 0, ints(1)), [[4, 5, 6]])
    gives(ops.Take()(matrix(), ints([[3, -1]])), [[4, 6]])


def test_no_coordinates_name_the_whole_tensor():
    gives(ops.GatherNd()(tensor([1, 2]), ints([[], []])), [[1, 2], [1, 2]])


def test_a_negative_coordinate_is_refused():
    with pytest.raises(IndexError, match=r"GatherNd: an index must be in \[0, 3\), but got -1"):
        ops.GatherNd()(matrix(), ints([[0, -1]]))


@covers("Index", "InnerIndex")
@pytest.mark.parametrize("op", [ops.Index(), ops.InnerIndex()], ids=repr)
def test_subscripts_are_positions_masks_or_colons(op):
    gives(op(matrix(), [ints([1, 0]), ints([-1])]), [6, 3])
    gives(op(matrix(), [COLON, tensor([1, 0, 1], "uint8")]), [[1, 3], [4, 6]])
    gives(op(matrix(), [tensor([[0, 1, 0], [1, 0, 1]], "bool")]), [2, 4, 6])


def test_subscripts_that_stand_apart_come_first():
    x = tensor([[[1, 2], [3, 4], [5, 6]]])
    gives(ops.Index()(x, [ints([0, 0]), COLON, ints([1, 0])]), [[2, 4, 6], [1, 3, 5]])


@covers("Embedding")
def test_an_embedding_shortens_only_the_long_rows_that_it_reads():
    weight = vm.Parameter(tensor([[3, 4], [0, 1], [6, 8]]), name="weight")
    gives(ops.Embedding()(ints([2, 0]), weight, 0), [[6, 8], [3, 4]])
    gives(ops.Embedding()(ints([0, 1, 0]), weight, None, 2.5), [[1.5, 2], [0, 1], [1.5, 2]])
    gives(weight, [[1.5, 2], [0, 1], [6, 8]])


def test_the_norm_of_a_huge_row_does_not_overflow():
    weight = tensor([[3e200, 4e200]], "float64")
    gives(ops.Embedding()(ints(0), weight, None, 5.0), [3, 4], "float64")


@covers("EmbeddingDenseBackward")
def test_the_gradient_of_an_embedding_skips_padding_and_can_average():
    grad, indices = tensor([[1], [2], [4], [8]]), ints([0, 2, 0, 1])
    gives(ops.EmbeddingDenseBackward()(grad, indices, 3), [[5], [8], [2]])
    gives(ops.EmbeddingDenseBackward()(grad, indices, 3, -1, True), [[2.5], [8], [0]])


@covers("SelectV2", "MaskedFillScalar")
def test_choosing_by_a_mask():
    mask = tensor([1, 0], "bool")
    gives(ops.SelectV2()(mask, ints([1, 2]), 0.5), [1, 0.5])
    gives(ops.MaskedFillScalar()(ints([1, 2]), mask, 7.9), [7, 2], "int64")


def test_the_gradient_of_a_broadcast_selection_has_the_broadcast_shape():
    mask = tensor([[1, 0], [1, 1]], "bool")
    gives(ops.MaskedSelectGrad()(tensor([0, 0]), mask, tensor([1, 2, 4])), [[1, 0], [2, 4]])


@covers("NonZeroExt", "InnerNonZero", "CountNonZero")
def test_nan_is_not_zero_but_negative_zero_is():
    x = tensor([[0, np.nan, 2], [3, -0.0, 0]])
    rows, columns = ops.NonZeroExt()(x)
    gives(rows, [0, 0, 1], "int64")
    gives(columns, [1, 2, 0], "int64")
    gives(ops.InnerNonZero()(x), [[0, 0, 1], [1, 2, 0]], "int64")
    gives(ops.CountNonZero()(x), 3, "int64")
    gives(ops.CountNonZero(-1)(x), [2, 1], "int64")


def test_count_nonzero_takes_its_axes_as_an_argument_too():
    x = tensor([[1, 0, 4], [0, 3, 0]])
    gives(ops.CountNonZero()(x, 1), [2, 1], "int64")
    with pytest.raises(ValueError, match="either `dim` or the attribute `dims`"):
        ops.CountNonZero(0)(x, 1)
