"""Worked values for the elementwise ops that have no recording."""

from math import e, inf, log, nan, pi, sinh

import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

# An op, its arguments with a list for each tensor, and its result.
FLOATS = [
    ("AddScalar", ([1, 2], 3, 2), [7, 8]),
    ("SubScalar", ([1, 2], 3, 2), [-5, -4]),
    ("AccumulateNV2", (([1, 2], [10, 20], [100, 200]),), [111, 222]),
    ("AddcmulExt", ([1, 1], [2, 3], [4, 5], 0.5), [5, 8.5]),
    ("AddcdivExt", ([1, 1], [2, 3], [4, 2]), [1.5, 2.5]),
    ("LerpScalar", ([0, 10], [8, 2], 0.25), [2, 8]),
    ("FloorDivScalar", ([7, -7], 2), [3, -4]),
    ("RemainderTensorTensor", ([7, -7, 7], [3, 3, -3]), [1, 2, -2]),
    ("RemainderTensorScalar", ([7, -7], 3), [1, 2]),
    ("RemainderScalarTensor", (7, [3, -3]), [1, -2]),
    ("FmodTensor", ([7, -7, 7], [3, 3, -3]), [1, -1, 1]),
    ("FmodScalar", ([7, -7], 3), [1, -1]),
    ("Frac", ([2.75, -2.75, 3],), [0.75, -0.75, 0]),
    ("Fmin", ([1, nan, nan, 4], [2, 3, nan, 3]), [1, 3, nan, 3]),
    ("Exp2", ([-1, 10],), [0.5, 1024]),
    ("Log2", ([0.5, 1024, 0],), [-1, 10, -inf]),
    ("Log10", ([0.01, 1000, -1],), [-2, 3, nan]),
    ("LogAddExp", ([0, 100, -inf], [log(3), 100, -inf]), [log(4), 100 + log(2), -inf]),
    ("LogAddExp2", ([0, 200], [0, 200]), [1, 201]),
    ("XLogYScalarOther", ([0, 2], 0), [0, -inf]),
    ("XLogYScalarSelf", (2, [1, e]), [0, 2]),
    ("AsinExt", ([0.5, -1],), [pi / 6, -pi / 2]),
    ("AcosExt", ([0.5, -1],), [pi / 3, pi]),
    ("AtanExt", ([1, -inf],), [pi / 4, -pi / 2]),
    ("Atan2Ext", ([1, 0], [-1, -1]), [3 * pi / 4, pi]),
    ("AsinhExt", ([sinh(2)],), [2]),
    ("AcoshExt", ([1, 1.25],), [0, log(2)]),
    ("FloatStatus", ([1, -inf],), [1]),
    ("FloatStatus", ([1, 2],), [0]),
    ("Round", ([0.125, 0.375, 1.234, 3e38], 2), [0.12, 0.38, 1.23, 3e38]),
]
TRUTHS = [
    ("LessScalar", ([1, 2, 3, nan], 2), [True, False, False, False]),
    ("GreaterEqualScalar", ([1, 2, 3, nan], 2), [False, True, True, False]),
    ("IsNegInf", ([-inf, inf, nan, -1],), [True, False, False, False]),
    ("EqualExt", ([1, 2], [1, 2]), [True]),
    ("EqualExt", ([1, 2], [1, 3]), [False]),
    ("EqualExt", ([1, 1], [1]), [False]),
]
INTEGERS = [
    ("BitwiseNot", ([0, 5],), [-1, -6]),
    ("BitwiseAndScalar", ([0b1100], 0b1010), [0b1000]),
    ("BitwiseOrScalar", ([0b1100], 0b1010), [0b1110]),
    ("BitwiseOrTensor", ([0b1100], [0b1010]), [0b1110]),
    ("BitwiseXorScalar", ([0b1100], 0b1010), [0b0110]),
    ("BitwiseXorTensor", ([0b1100], [0b1010]), [0b0110]),
    ("Round", ([15, 25, -15, 26], -1), [20, 20, -20, 30]),
    ("DivMods", ([7, -7], 2, 1), [3, -3]),
    ("DivMods", ([7, -7], 2, 2), [3, -4]),
    ("Pow", ([2, 1, -1, -1], [-1, -1, -1, -2]), [0, 1, -1, 1]),
]
IN_PLACE = [
    ("InplaceAddExt", ([1, 2], [10], 2), [21, 22]),
    ("InplaceAddsExt", ([1, 2], 10), [11, 12]),
    ("InplaceSubExt", ([1, 2], [10, 20]), [-9, -18]),
    ("InplaceSubScalar", ([1, 2], 10, 2), [-19, -18]),
    ("InplaceMul", ([1, 2], [3, 4]), [3, 8]),
    ("InplaceMuls", ([1, 2], 3), [3, 6]),
    ("InplaceDiv", ([1, 2], [4, -4]), [0.25, -0.5]),
    ("InplaceDivs", ([1, 2], 4), [0.25, 0.5]),
    ("InplaceDivMod", ([7, -7], [2], "trunc"), [3, -3]),
    ("InplaceDivMods", ([7, -7], 2), [3.5, -3.5]),
    ("InplaceFloorDivide", ([7, -7], [2]), [3, -4]),
    ("InplaceFloorDivides", ([7, -7], -2), [-4, 3]),
    ("InplaceRemainderTensorTensor", ([7, -7], [3]), [1, 2]),
    ("InplaceRemainderTensorScalar", ([7, -7], -3), [-2, -1]),
    ("InplaceClampTensor", ([1, 5, nan], [2], [4]), [2, 4, nan]),
    ("InplaceClampScalar", ([1, 5], None, 4), [1, 4]),
    ("InplaceSign", ([-3, 0, 2],), [-1, 0, 1]),
    ("InplaceFloor", ([-0.5, 1.5],), [-1, 1]),
    ("InplaceExp", ([0, 1],), [1, e]),
    ("InplaceLog", ([1, e],), [0, 1]),
    ("InplaceSigmoid", ([0, log(3)],), [0.5, 0.75]),
    ("InplaceTanh", ([0, log(2)],), [0, 0.6]),
    ("InplaceErfinv", ([0, 0.8427008, -1],), [0, 1, -inf]),
    ("InplaceCopy", ([[1, 2], [3, 4]], [5, 6]), [[5, 6], [5, 6]]),
    ("InplaceFillTensor", ([1, 2], [7]), [7, 7]),
    ("InplaceFillScalar", ([1, 2], 7), [7, 7]),
    ("InplaceZero", ([1, nan],), [0, 0]),
    ("InplaceStopGradient", ([1, 2],), [1, 2]),
]


def each(rows):
    names = [row[0] for row in rows]
    return lambda test: covers(*names)(
        pytest.mark.parametrize(("name", "args", "want"), rows, ids=names)(test)
    )


def tensors(args, dtype="float32"):
    if isinstance(args, tuple):
        return tuple(tensors(arg, dtype) for arg in args)
    return tensor(args, dtype) if isinstance(args, list) else args


@each(FLOATS)
def test_a_float_op_gives_the_worked_value(name, args, want):
    gives(getattr(ops, name)()(*tensors(args)), want)


@each(TRUTHS)
def test_a_predicate_gives_the_worked_value(name, args, want):
    gives(getattr(ops, name)()(*tensors(args)), want, "bool")


@each(INTEGERS)
def test_an_integer_op_gives_the_worked_value(name, args, want):
    gives(getattr(ops, name)()(*tensors(args, "int32")), want, "int32")


@each(IN_PLACE)
def test_an_op_in_place_writes_and_returns_its_first_argument(name, args, want):
    x, *rest = tensors(args)
    assert getattr(ops, name)()(x, *rest) is x
    gives(x, want)


def test_a_written_tensor_rounds_a_wider_result_to_its_own_dtype():
    x = tensor([0.5], "float16")
    gives(ops.InplaceMul()(x, tensor([1e5])), [5e4], "float16")


def test_a_copy_converts_to_the_dtype_of_its_target():
    gives(ops.InplaceCopy()(tensor([0, 0], "int32"), tensor([1.9, -1.9])), [1, -1], "int32")


def test_a_written_tensor_cannot_grow():
    x = tensor([1])
    with pytest.raises(ValueError, match="InplaceMul: cannot write shape"):
        ops.InplaceMul()(x, tensor([2, 3]))
    gives(x, [1])


def test_a_result_of_the_real_view_shows_a_later_write():
    z = vm.Parameter(tensor([1 + 2j], "complex64"), name="z")
    real = ops.RealView()(z)
    ops.InplaceMuls()(z, 3)
    gives(real, [3])


@pytest.mark.parametrize(
    ("op", "rest"),
    [(ops.InplaceMuls(), (0.5,)), (ops.InplaceDivMods(), (2,)), (ops.InplaceClampScalar(), (None, 0.5))],
)
def test_a_written_tensor_of_integers_takes_no_float(op, rest):
    x = tensor([3], "int32")
    with pytest.raises(TypeError, match="cannot write float32 to int32"):
        op(x, *rest)
    gives(x, [3], "int32")
