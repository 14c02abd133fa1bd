import tracemalloc

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

COLON = vm.Tensor(np.zeros((0,) * 9, np.int64))


def ints(values):
    return tensor(values, "int64")


MASK = tensor([1, 0, 1], "bool")
TWICE = ints([[2, 2], [0, 1]])
ONCE = ints([[2], [0]])
SOURCE = tensor([[10, 20], [30, 40]])

# What each call makes of [[1, 2, 3], [4, 5, 6]].
COPYING = [
    ("Scatter", (1, TWICE, SOURCE, "add"), [[1, 2, 33], [34, 45, 6]]),
    ("Scatter", (1, TWICE, SOURCE, 2), [[1, 2, 600], [120, 200, 6]]),
    ("ScatterValue", (1, TWICE, 2, "multiply"), [[1, 2, 12], [8, 10, 6]]),
    ("ScatterAddExt", (1, TWICE, SOURCE), [[1, 2, 33], [34, 45, 6]]),
    ("TensorScatterElementsExt", (ints([[1, 0]]), tensor([[8, 9]])), [[1, 9, 3], [8, 5, 6]]),
    ("IndexAddExt", (1, ints([2, 2]), SOURCE, 0.5), [[1, 2, 18], [4, 5, 41]]),
    ("IndexFillScalar", (1, ints([0, -1]), 9), [[9, 2, 9], [9, 5, 9]]),
    ("IndexFillTensor", (0, ints([1]), ints(9)), [[1, 2, 3], [9, 9, 9]]),
]
WRITING = [
    ("ScatterNonAliasingAdd", (ints([[0, 1], [0, 1]]), tensor([10, 20])), [[1, 32, 3], [4, 5, 6]]),
    ("InplaceScatterAdd", (1, TWICE, SOURCE), [[1, 2, 33], [34, 45, 6]]),
    ("InplaceScatterSrc", (1, ONCE, SOURCE), [[1, 2, 10], [30, 5, 6]]),
    ("InplaceScatterSrcReduce", (1, ONCE, SOURCE, "multiply"), [[1, 2, 30], [120, 5, 6]]),
    ("InplaceScatterValue", (1, ONCE, 9), [[1, 2, 9], [9, 5, 6]]),
    ("InplaceScatterValueReduce", (1, TWICE, 10, "add"), [[1, 2, 23], [14, 15, 6]]),
    ("InplaceIndexAddExt", (1, ints([2, 0]), SOURCE, -1), [[-19, 2, -7], [-36, 5, -24]]),
    ("InplaceIndexCopy", (1, ints([2, 0]), SOURCE), [[20, 2, 10], [40, 5, 30]]),
    ("InplaceIndexFillScalar", (1, ints([1]), 9), [[1, 9, 3], [4, 9, 6]]),
    ("InplaceIndexFillTensor", (0, ints(0), tensor(9)), [[9, 9, 9], [4, 5, 6]]),
    ("InplaceIndexPut", ([COLON, MASK], SOURCE), [[10, 2, 20], [30, 5, 40]]),
    ("InplaceIndexPut", ([ints(1)], tensor([[[7, 8, 9]]])), [[1, 2, 3], [7, 8, 9]]),
    ("InnerInplaceIndexPut", ([ints([1, -1]), ints([0])], tensor([10, 20]), True), [[1, 2, 3], [34, 5, 6]]),
    ("InplacePut", (ints([[4, -1], [0, 1]]), SOURCE), [[30, 40, 3], [4, 10, 20]]),
    ("InplacePut", (ints([3, 3]), tensor([10, 20]), True), [[1, 2, 3], [34, 5, 6]]),
    ("InplaceMaskedFillScalar", (MASK, 9), [[9, 2, 9], [9, 5, 9]]),
    ("InplaceMaskedFillTensor", (MASK, ints(9)), [[9, 2, 9], [9, 5, 9]]),
    ("InplaceMaskedScatter", (MASK, SOURCE), [[10, 2, 20], [30, 5, 40]]),
]


@covers(*(name for name, *_ in COPYING))
@pytest.mark.parametrize(("name", "args", "expected"), COPYING)
def test_a_copy_is_updated(name, args, expected):
    x = tensor([[1, 2, 3], [4, 5, 6]])
    gives(getattr(ops, name)()(x, *args), expected)
    gives(x, [[1, 2, 3], [4, 5, 6]])


@covers(*(name for name, *_ in WRITING))
@pytest.mark.parametrize(("name", "args", "expected"), WRITING)
def test_the_parameter_is_updated_and_returned(name, args, expected):
    x = tensor([[1, 2, 3], [4, 5, 6]])
    assert getattr(ops, name)()(x, *args) is x
    gives(x, expected)


@pytest.mark.parametrize("size", [3, 1000])
def test_the_last_of_repeated_updates_wins(size):
    result = ops.TensorScatterUpdate()(tensor([0] * size), ints([[2], [0], [2]]), tensor([1, 2, 3]))
    gives(result, [2, 0, 3] + [0] * (size - 3))


def test_an_element_past_the_end_is_left_out():
    x = tensor([[1, 2, 3], [4, 5, 6]])
    gives(ops.TensorScatterElements(1)(x, ints([[3, 0], [1, 7]]), SOURCE), [[20, 2, 3], [4, 30, 6]])
    gives(ops.TensorScatterElements(-2, "add")(x, ints([[1, 2], [1, 0]]), SOURCE), [[1, 42, 3], [44, 5, 6]])
    gives(ops.TensorScatterElements()(x, ints([[2, 2], [2, 2]]), SOURCE), [[1, 2, 3], [4, 5, 6]])


def test_no_coordinates_name_the_whole_tensor():
    gives(ops.ScatterNdUpdate()(tensor(1), ints([]), tensor(5)), 5)
    gives(ops.ScatterNdAdd()(tensor([1, 2]), ints([[], []]), SOURCE), [41, 62])
    gives(ops.ScatterNdUpdate()(tensor([1, 2]), ints(np.zeros((0, 0))), tensor(np.zeros((0, 2)))), [1, 2])


@pytest.mark.parametrize(
    ("dtype", "total"), [("float16", 4096), ("bfloat16", 4096), ("float32", 2**24 + 4096)]
)
def test_small_updates_are_not_lost_in_a_running_total(dtype, total):
    x = tensor([total - 4096], dtype)
    gives(ops.ScatterAdd()(x, ints([0] * 4096), tensor([1] * 4096, dtype)), [total], dtype, exact=True)


def test_integer_division_is_exact_and_rounds_towards_zero():
    x = ints([-7, 7, 2**62 + 3, -(2**63)])
    result = ops.ScatterDiv()(x, ints([0, 1, 1, 2, 3]), ints([2, -2, -2, -2, 2]))
    gives(result, [-3, 1, -(2**61) - 1, -(2**62)], "int64")
    with pytest.raises(ValueError, match="ScatterDiv: cannot divide an integer by zero"):
        ops.ScatterDiv()(x, ints([0]), ints([0]))


@pytest.mark.parametrize("op", [ops.ScatterMax(), ops.ScatterMin()], ids=repr)
def test_nan_wins_from_either_side(op):
    gives(op(tensor([np.nan, 1]), ints([0, 1, 1]), tensor([1, np.nan, 1])), [np.nan, np.nan])


@pytest.mark.parametrize(
    "step",
    [
        lambda table, rows, updates: ops.ScatterAdd()(table, rows, updates),
        lambda table, rows, updates: ops.ScatterUpdate()(table, rows, updates),
        lambda table, rows, updates: ops.Gather()(table, rows, 0),
        lambda table, rows, updates: ops.Embedding()(rows, table, None, 1.0),
    ],
)
def test_touching_a_few_rows_does_not_copy_the_table(step):
    table = vm.Parameter(tensor(np.zeros((50_000, 64)), "float16"), name="table")
    args = table, ints([7, 49_999, 7]), tensor(np.ones((3, 64)), "float16")
    ops.ScatterAdd()(*args)  # the first write may copy, to take the array over
    tracemalloc.start()
    step(*args)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000 * 64


@covers("SparseSegmentSum", "SparseSegmentSqrtN")
def test_sparse_segments_fold_the_rows_that_are_named():
    args = tensor([1, 2, 3]), ints([2, 0, 1, 1, 2]), ints([0, 2, 2, 2, 2])
    gives(ops.SparseSegmentSum()(*args), [3, 0, 8])
    gives(ops.SparseSegmentSqrtN()(*args), [3, 0, 4])


@pytest.mark.parametrize(
    ("dtype", "values", "mean"),
    [
        ("int8", [100, 100], 100),
        ("int32", [-3, -4], -3),
        ("int64", [2**63 - 1, 2**63 - 3], 2**63 - 2),
        ("int64", [-(2**63)] * 3, -(2**63)),
        ("uint64", [2**64 - 1, 2**64 - 2], 2**64 - 2),
        ("float32", [3e38, 3e38], 3e38),
    ],
)
def test_the_mean_of_a_segment_does_not_overflow(dtype, values, mean):
    gives(ops.SegmentMean()(tensor(values, dtype), ints([1] * len(values))), [0, mean], dtype)


@pytest.mark.parametrize(("dtype", "largest"), [("float16", 65504), ("bfloat16", 255 * 2.0**120)])
def test_only_an_empty_segment_gets_the_finite_bound(dtype, largest):
    ids = ints([0, 2, 2])
    result = ops.UnsortedSegmentMax()(tensor([-np.inf, np.nan, 1], dtype), ids, 3)
    gives(result, [-np.inf, -largest, np.nan], dtype, exact=True)
    result = ops.UnsortedSegmentMin()(tensor([np.inf, 2, 1], dtype), ids, 3)
    gives(result, [np.inf, largest, 1], dtype, exact=True)


def test_a_sparse_sum_keeps_the_parts_of_a_complex_number_apart():
    x = tensor([complex(np.inf, 1), 2j], "complex64")
    y = ops.SparseSegmentSum()(x, ints([0, 1, 0]), ints([0, 0, 0]))
    assert y.asnumpy().tolist() == [complex(np.inf, 4)]


def test_a_sparse_sum_of_integers_is_exact_beyond_float64():
    x = tensor([2**60, 1], "int64")
    gives(ops.SparseSegmentSum()(x, ints([0, 1, 1]), ints([0, 0, 0])), [2**60 + 2], "int64", exact=True)


def test_an_adjoint_only_transposes():
    product = ops.SparseTensorDenseMatmul(True, True)
    result = product(ints([[0, 0]]), tensor([1j], "complex64"), (1, 1), tensor([[1 + 2j]], "complex64"))
    gives(result, [[-2 + 1j]], "complex64")


def test_edit_distances_of_words_and_of_empty_sequences():
    def sparse(*words):
        indices = [(i, j) for i, word in enumerate(words) for j in range(len(word))]
        return ints(indices), ints([ord(letter) for letter in "".join(words)]), ints([len(words), 7])

    args = *sparse("kitten", "ab", "", ""), *sparse("sitting", "", "abc")
    gives(ops.EditDistance(normalize=False)(*args), [3, 2, 3, 0])
    gives(ops.EditDistance()(*args), [3 / 7, np.inf, 1, 0])
    # Short and long words alternate, and what follows a word would complete its partner.
    args = *sparse("ab", "cdefgh", "x", "abc", "de"), *sparse("abc", "dg", "x", "ab", "cdefgh")
    gives(ops.EditDistance(normalize=False)(*args), [1, 4, 0, 1, 4])


def test_the_gradient_of_a_masked_selection_has_the_broadcast_shape():
    mask = tensor([[True, False], [True, True]], "bool")
    gives(ops.MaskedSelectGrad()(tensor([[0, 0]]), mask, tensor([1, 2, 3])), [[1, 0], [2, 3]])


@pytest.mark.parametrize("op", [ops.InplaceScatterSrcReduce(), ops.InplaceScatterValueReduce()], ids=repr)
def test_a_scatter_that_reduces_needs_a_reduction(op):
    source = tensor([5]) if "Src" in op.name else 5.0
    with pytest.raises(ValueError, match="must be one of 'add', 'multiply'"):
        op(tensor([1, 2]), 0, tensor([1], "int64"), source, "none")
