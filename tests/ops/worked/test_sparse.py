"""Sparse, compressed and ragged tensors, against their dense forms."""

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

HUGE = 2**40
MATRIX = np.array([[0, 2, 0, 1], [0, 0, 0, 0], [4, 0, 3, 0]], np.float32)


def ints(values):
    return tensor(values, "int64")


def coo(dense, dtype="float32"):
    dense = np.asarray(dense)
    return ints(np.argwhere(dense)), tensor(dense[dense != 0], dtype), ints(dense.shape)


def lists(result):
    return [part.tolist() for part in result]


def csr():
    return tensor([0, 2, 2, 4], "int32"), tensor([1, 3, 0, 2], "int32"), tensor([2, 1, 4, 3]), (3, 4)


def batched(dense, dtype="float32"):
    return ops.SparseTensorToCSRSparseMatrix()(*coo(dense, dtype))


@covers("COO2CSR", "CSR2COO")
def test_row_pointers_skip_an_empty_row():
    gives(ops.COO2CSR()(tensor([0, 0, 2, 2], "int32"), 4), [0, 2, 2, 4, 4], "int32")
    gives(ops.CSR2COO()(tensor([0, 2, 2, 4, 4], "int32"), 4), [0, 0, 2, 2], "int32")


@covers("CSRMul", "CSRDiv", "CSRGather")
def test_each_entry_meets_the_dense_element_at_its_place():
    gives(ops.CSRMul()(*csr(), tensor([[10], [np.nan], [100]])), [20, 10, 400, 300])
    gives(ops.CSRDiv()(*csr(), tensor([1, 2, 4, 8])), [1, 0.125, 4, 0.75])
    gives(ops.CSRGather()(*csr()[:2], tensor(np.arange(12).reshape(3, 4)), (3, 4)), [1, 3, 8, 10])


@covers("CSRMM", "CSRMV", "CSRReduceSum")
def test_compressed_products_and_sums_are_the_dense_ones():
    dense = np.arange(8).reshape(4, 2)
    gives(ops.CSRMM()(*csr(), tensor(dense)), MATRIX @ dense)
    gives(ops.CSRMV()(*csr(), tensor(dense[:, 1:])), MATRIX @ dense[:, 1:])
    gives(ops.CSRReduceSum()(*csr(), -1), [[3], [0], [7]])


def test_an_entry_of_a_compressed_tensor_may_be_a_slice():
    indptr, indices, values = tensor([0, 2], "int32"), tensor([0, 2], "int32"), tensor([[1, 2], [3, 4]])
    gives(ops.CSRReduceSum()(indptr, indices, values, (1, 3, 2), 1), [[[4, 6]]])
    gives(ops.CSRMul()(indptr, indices, values, (1, 3, 2), tensor([10, 100])), [[10, 200], [30, 400]])


@covers("SparseDenseCwiseDiv")
def test_a_quotient_of_integers_is_rounded_towards_zero():
    gives(ops.SparseDenseCwiseDiv()(*coo([[0, -7], [7, 0]], "int32"), tensor([2], "int32")), [-3, 3], "int32")


def test_coalescing_sorts_the_entries_and_sums_repeats():
    result = ops.Coalesce()(ints([[1, 0, 1], [0, 2, 0]]), tensor([1, 2, 4]), ints([2, 3]))
    assert lists(result) == [[[0, 1], [2, 0]], [2, 5], [2, 3]]


def test_a_threshold_drops_every_small_value_of_a_sum():
    result = ops.SparseAdd()(*coo([0.5, 3, 0, 2]), *coo([0, -2.5, -1, 2]), tensor(1))
    assert lists(result) == [[[2], [3]], [-1, 4], [4]]


def test_reshaping_keeps_the_flat_position():
    indices, _, shape = coo(MATRIX)
    result = ops.SparseReshape()(indices, shape, ints([2, -1, 2]))
    assert lists(result) == [np.argwhere(MATRIX.reshape(2, 3, 2)).tolist(), [2, 3, 2]]


@covers("SparseSplit")
def test_the_first_parts_of_a_split_are_larger():
    result = ops.SparseSplit(3)(ints(1), *coo(MATRIX))
    for i, part in enumerate(np.array_split(MATRIX, 3, 1)):
        assert lists(result[i::3]) == lists(coo(part))


def test_filling_sorts_by_row_and_says_where_each_entry_went():
    result = ops.SparseFillEmptyRows()(
        ints([[2, 1], [0, 1], [2, 0]]), tensor([1, 2, 3]), ints([3, 2]), tensor(9)
    )
    assert lists(result) == [[[0, 1], [1, 0], [2, 1], [2, 0]], [2, 9, 1, 3], [False, True, False], [2, 0, 3]]


@covers("SparseSegmentSumGrad")
def test_a_row_gets_the_gradient_of_each_segment_that_read_it():
    gives(ops.SparseSegmentSumGrad()(tensor([1, 10]), ints([2, 0, 2]), ints([0, 1, 1]), 4), [10, 0, 11, 0])


@covers("SparseMatrixSoftmax")
def test_a_softmax_leaves_out_what_is_not_stored_and_does_not_overflow():
    dense = [[[800, 0, 800], [0, 0, 0]], [[0, -5, 0], [1, 1 + np.log(3), 0]]]
    gives(ops.SparseMatrixSoftmax(vm.float32)(*batched(dense))[4], [0.5, 0.5, 1, 0.25, 0.75])
    gives(ops.SparseSoftmax()(*coo(dense)), [0.5, 0.5, 1, 0.25, 0.75])


@covers("SparseMatrixSparseMatMul")
@pytest.mark.parametrize("left", ["", "transpose_a", "adjoint_a"])
@pytest.mark.parametrize("right", ["", "transpose_b", "adjoint_b"])
def test_a_product_of_sparse_batches_is_the_dense_one(left, right):
    def turned(x, how):
        return x if not how else x.swapaxes(1, 2).conj() if "adjoint" in how else x.swapaxes(1, 2)

    a, b = np.random.default_rng(0).choice([0, 0, 0, 1, 2j, 3 - 1j], (2, 2, 4, 4))
    op = ops.SparseMatrixSparseMatMul(**{how: True for how in (left, right) if how})
    product = op(*batched(a, "complex64"), *batched(b, "complex64"))
    gives(ops.CSRSparseMatrixToDense()(*product), turned(a, left) @ turned(b, right), "complex64")


def test_a_sum_that_cancels_stays_an_entry():
    product = ops.SparseMatrixSparseMatMul()(*batched([[1, 1]]), *batched([[2, 0, 1], [-2, 0, 0]]))
    assert lists(product) == [[1, 3], [0, 2], [0, 2], [0, 2], [0, 1]]


def test_batches_are_added_matrix_by_matrix():
    a, b = np.array([MATRIX, 0 * MATRIX]), np.array([MATRIX[::-1], MATRIX])
    result = ops.SparseMatrixAdd()(*batched(a), *batched(b), tensor(2), tensor(-3))
    assert lists(result) == lists(batched(2 * a - 3 * b))


def test_the_end_of_a_single_matrix_may_be_given_as_minus_one():
    shape, _, *rest = batched(MATRIX)
    assert lists(ops.CSRSparseMatrixToSparseTensor()(shape, ints([0, -1]), *rest)) == lists(coo(MATRIX))


@covers("DenseToSparseSetOperation", "SetSize")
def test_sets_ignore_repeats_and_come_out_sorted():
    top = 2**64 - 1
    dense = tensor([[top, 1, 1], [4, 4, 4]], "uint64")
    sparse = ints([[0, 0], [0, 1], [0, 3]]), tensor([3, 1, 3], "uint64"), ints([2, 4])
    union = [[[0, 0], [0, 1], [0, 2], [1, 0]], [1, 3, top, 4], [2, 3]]
    assert lists(ops.DenseToSparseSetOperation("union")(dense, *sparse)) == union
    assert lists(ops.DenseToSparseSetOperation("b-a")(dense, *sparse)) == [[[0, 0]], [3], [2, 1]]
    gives(ops.SetSize()(*sparse), [2, 0], "int32")


@covers("RaggedTensorToTensor")
def test_ragged_rows_are_cut_off_or_padded():
    args, dense = (ints([4, 2]), tensor([1, 2, 3, 4]), tensor(-1)), [[1, 2], [-1, -1], [4, -1], [-1, -1]]
    gives(ops.RaggedTensorToTensor(["ROW_SPLITS"])(*args, [ints([0, 3, 3, 4])]), dense)
    by_ids = ops.RaggedTensorToTensor(["FIRST_DIM_SIZE", "VALUE_ROWIDS"])
    gives(by_ids(*args, [ints(3), ints([0, 0, 0, 2])]), dense)
    nested = ops.RaggedTensorToTensor(["ROW_SPLITS"] * 2)
    splits = [ints([0, 2, 3]), ints([0, 1, 3, 4])]
    gives(nested(ints([2, 2, 2]), *args[1:], splits), [[[1, -1], [2, 3]], [[4, -1], [-1, -1]]])


def test_the_cost_follows_the_entries_and_not_the_dense_shape():
    x = ints([[HUGE - 1, 5], [3, HUGE - 1]]), tensor([1, 2]), ints([HUGE, HUGE])
    assert lists(ops.SparseAdd()(*x, *x, tensor(0)))[:2] == [[[3, HUGE - 1], [HUGE - 1, 5]], [4, 2]]
    assert ops.SparseConcat(1)(*zip(x, x))[2].tolist() == [HUGE, 2 * HUGE]
    gives(ops.SparseSoftmax()(*x), [1, 1])
    gives(ops.SparseDenseCwiseMul()(*x, tensor([3])), [3, 6])
    wide = ints([1, HUGE]), ints([0, 1]), ints([0, 1]), ints([HUGE - 1]), tensor([3])
    assert lists(ops.SparseMatrixSparseMatMul(transpose_b=True)(*wide, *wide))[3:] == [[0], [9]]


@pytest.mark.parametrize(
    "op", [ops.SparseReorder(), ops.SparseSoftmax(), ops.SparseTensorToCSRSparseMatrix()]
)
def test_repeated_coordinates_are_refused_where_they_have_no_meaning(op):
    with pytest.raises(ValueError, match="same coordinates"):
        op(ints([[0, 1], [0, 1]]), tensor([1, 2]), ints([2, 2]))
