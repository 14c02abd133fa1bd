"""Casts, constants, ranges and diagonals."""

import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

BIG = 2**53 + 1


@covers("TypeAs", "ScalarToArray", "ListToTensor")
def test_conversions_to_a_tensor():
    gives(ops.TypeAs()(tensor([-1.75, 2.75]), tensor(0, "int8")), [-1, 2], "int8")
    gives(ops.ScalarToArray()(3), 3, "int32")
    gives(ops.ScalarToArray()(0.5), 0.5)
    gives(ops.ListToTensor()([BIG, 2.5], vm.int64), [BIG, 2], "int64")


@covers("TensorToScalar", "TensorToTuple", "TensorToList")
def test_conversions_to_python():
    assert ops.TensorToScalar()(tensor([BIG], "int64")) == BIG
    assert ops.TensorToScalar()(tensor(1.5, "bfloat16")) == 1.5
    assert ops.TensorToTuple()(tensor([BIG, 2], "int64")) == (BIG, 2)
    assert ops.TensorToList()(tensor([0.5, 2])) == [0.5, 2]


@covers("FillScalar", "FillTensor", "NewFull", "FullLike", "Fills", "ZerosLikeExt", "OnesLikeExt")
def test_the_dtype_of_a_constant():
    x = tensor([5, 6], "int8")
    gives(ops.FillScalar()((2,), BIG), [BIG, BIG], "int64")
    gives(ops.FillScalar()((1,), 0.1), [0.1])
    gives(ops.FillScalar()((1,), 0.1, vm.float64), [0.1], "float64", exact=True)
    gives(ops.FillTensor()((2,), tensor(3, "uint8")), [3, 3], "uint8")
    gives(ops.NewFull()(x, (1,), 2.5), [2], "int8")
    gives(ops.FullLike()(x, 2.5, vm.float16), [2.5, 2.5], "float16")
    gives(ops.Fills()(x, 7), [7, 7], "int8")
    gives(ops.ZerosLikeExt()(x), [0, 0], "int8")
    gives(ops.OnesLikeExt()(x, vm.float32), [1, 1])


@covers("Empty", "EmptyLike", "NewEmpty")
def test_an_empty_tensor_has_a_type():
    x = tensor([5, 6], "int8")
    made = ops.Empty()((2, 3)), ops.EmptyLike()(x), ops.NewEmpty()(x, (4,), vm.float16)
    assert [(y.dtype, y.shape) for y in made] == [(vm.float32, (2, 3)), (vm.int8, (2,)), (vm.float16, (4,))]


@pytest.mark.parametrize(("dtype", "bits"), [("float16", 10), ("bfloat16", 7), ("float64", 52)])
def test_eps_is_the_last_bit_of_one(dtype, bits):
    gives(ops.Eps()(tensor([9], dtype)), [2.0**-bits], dtype, exact=True)


@covers("OneHotExt")
def test_the_number_of_classes_may_come_from_the_indices():
    on, off = tensor(1, "int64"), tensor(0, "int64")
    gives(ops.OneHotExt()(tensor([2, 0], "int64"), -1, on, off), [[0, 0, 1], [1, 0, 0]], "int64")


@covers("Arange")
def test_a_range_of_integers_is_exact():
    gives(ops.Arange()(BIG, BIG + 3, 2), [BIG, BIG + 2], "int64")
    gives(ops.Arange()(1, 0, -0.5), [1, 0.5])
    gives(ops.Arange()(0, 3, 1, vm.float16), [0, 1, 2], "float16")
    top = 2**64 - 1
    gives(ops.RangeV2()(*(tensor(n, "uint64") for n in (top - 2, top, 1))), [top - 2, top - 1], "uint64")


def test_rounding_does_not_bring_the_end_into_a_range():
    gives(ops.Range()(1.0, 1.3, 0.1), [1, 1.1, 1.2])
    gives(ops.RangeV2()(tensor(0), tensor(0.3), tensor(0.1)), [0, 0.1, 0.2])


@covers("LinSpaceExt")
def test_evenly_spaced_numbers_include_both_ends():
    gives(ops.LinSpaceExt()(1, 10, 5), [1, 3.25, 5.5, 7.75, 10])
    gives(ops.LinSpaceExt()(0, -5, 4, vm.int32), [0, -1, -3, -5], "int32")
    ends = tensor(-1e308, "float64"), tensor(1e308, "float64")
    gives(ops.LinSpace()(*ends, 3), [-1e308, 0, 1e308], "float64", exact=True)


def test_logspace_is_as_precise_as_its_dtype():
    y = ops.LogSpace(3, 2, vm.float64)(tensor(0), tensor(1))
    assert y.tolist() == pytest.approx([1, 2**0.5, 2], rel=1e-15)


@covers("DiagExt", "TrilExt")
def test_diagonals_count_upward():
    x = tensor([[1, 2, 3], [4, 5, 6]])
    gives(ops.DiagExt()(x, 1), [2, 6])
    gives(ops.DiagExt()(tensor([7]), -1), [[0, 0], [7, 0]])
    gives(ops.TrilExt()(x, 1), [[1, 2, 0], [4, 5, 6]])


def test_a_triangle_drops_a_nan_outside_it():
    gives(ops.Tril()(tensor([[1, float("nan")], [float("inf"), 4]])), [[1, 0], [float("inf"), 4]])


@covers("InplaceFillDiagonal")
def test_a_wrapped_diagonal_starts_again_after_a_gap():
    x = tensor([[0, 0]] * 5)
    assert ops.InplaceFillDiagonal()(x, 7, True) is x
    gives(x, [[7, 0], [0, 7], [0, 0], [7, 0], [0, 7]])


@pytest.mark.parametrize(("rows", "columns", "shape"), [(-1, -1, (3, 3)), (-1, 5, (2, 5)), (4, -1, (4, 3))])
def test_an_open_size_is_the_least_that_holds_the_band(rows, columns, shape):
    assert ops.MatrixDiagV3()(tensor([1, 2]), 1, rows, columns, tensor(0)).shape == shape


def test_one_hot_ext_has_the_dtype_of_its_indices():
    indices = tensor([1, 0], "int32")
    gives(ops.OneHotExt()(indices, 2, tensor(5), tensor(-1)), [[-1, 5], [5, -1]], "int32")
    with pytest.raises(ValueError, match=r"`on_value` is 0\.5, which the result's int32 cannot hold"):
        ops.OneHotExt()(indices, 2, tensor(0.5), tensor(0))


def test_a_tuple_without_a_dtype_takes_that_of_its_numbers():
    for numbers, dtype in ((1, BIG), "int64"), ((0.5, 2.0), "float32"), ((True, False), "bool"):
        gives(ops.TupleToTensor()(numbers), numbers, dtype)
    for numbers in (), (1, 2.5):
        with pytest.raises(TypeError, match="numbers of one type"):
            ops.TupleToTensor()(numbers)


def test_an_int_does_not_wrap_on_its_way_to_an_array():
    for op, x in (ops.TupleToArray(), (1, 2**31)), (ops.ScalarToArray(), 2**31):
        with pytest.raises(ValueError, match="2147483648 does not fit in int32"):
            op(x)
