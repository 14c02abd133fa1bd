"""Ops on Python numbers, tuples and lists, and those that report on a run."""

import math

import pytest
from opvm import ops, vm
from support.worked import covers, tensor

BIG = 2**53 + 1

EXAMPLES = [
    ("ScalarAdd", (BIG, 1), BIG + 1),
    ("ScalarAdd", (tensor(2, "int32"), 0.5), 2.5),
    ("ScalarSub", (2, 5), -3),
    ("ScalarMul", (3, 0.5), 1.5),
    ("ScalarDiv", (6, 3), 2.0),
    ("ScalarFloorDiv", (-7, 2), -4),
    ("ScalarMod", (-7, 3), 2),
    ("ScalarPow", (3, 35), 50031545098999707),
    ("ScalarPow", (2, -1), 0.5),
    ("ScalarPow", (-4, 0.5), math.nan),
    ("ScalarMax", (3, 2.5), 3),
    ("ScalarMax", (1, math.nan), math.nan),
    ("ScalarMin", (3, -2), -2),
    ("ScalarEq", (BIG, BIG - 1), False),
    ("ScalarGt", (2, 2), False),
    ("ScalarGe", (2, 2), True),
    ("ScalarLt", (1, 2), True),
    ("ScalarLe", (3, 2), False),
    ("bit_and", (6, 3), 2),
    ("bit_or", (6, 3), 7),
    ("ScalarUadd", (-2,), -2),
    ("ScalarUsub", (-2,), 2),
    ("ScalarLog", (math.e,), 1.0),
    ("ScalarLog", (0,), -math.inf),
    ("ScalarBool", (0.5,), True),
    ("BoolNot", (0,), True),
    ("bool_not", (True,), False),
    ("ScalarCast", (-2.75, vm.int64), -2),
    ("ScalarCast", (3, 44), 3.0),
    ("DtypeToEnum", ("Cast", "dtype", vm.float32), 43),
    ("RealMakeTuple", (1, 2), (1, 2)),
    ("MakeList", (1, 2), [1, 2]),
    ("make_range", (7, 0, -3), (7, 4, 1)),
    ("RealTupleGetItem", ((4, 5), tensor(-1, "int64")), 5),
    ("list_getitem", ([4, 5], 0), 4),
    ("ListGetItem", ([4, 5], 1), 5),
    ("tuple_setitem", ((4, 5), -1, 9), (4, 9)),
    ("list_setitem", ([4, 5], 0, 9), [9, 5]),
    ("ListInsert", ([4, 5], -1, 9), [4, 9, 5]),
    ("ListAppend", ([4, 5], 9), [4, 5, 9]),
    ("ListToTuple", ([4, 5],), (4, 5)),
    ("TupleToList", ((4, 5),), [4, 5]),
    ("sequence_len", ((4, (5, 6)),), 2),
    ("SequenceAdd", ((4,), (5, 6)), (4, 5, 6)),
    ("SequenceMul", ([4, 5], 2), [4, 5, 4, 5]),
    ("SequenceSlice", ((4, 5, 6), -1, 0, -1), (6, 5)),
    ("SequenceSliceSetItem", ([4, 5, 6], (9,), 0, 2, 1), [9, 6]),
    ("SequenceCount", ((4, 5, 4), 4), 2),
    ("SequenceCount", ((tensor([1, 2]), tensor([1, 3])), tensor([1, 2])), 1),
    ("InSequence", (5, (4, 5)), True),
    ("SequenceIndex", ((4, 5, 4), 4, 1, 3), 2),
    ("shape_mul", ((2, 3, 4),), 24),
    ("SequenceMax", ((4, 9, 5),), 9),
    ("SequenceMin", ((4.0, math.nan, 5.0),), math.nan),
    ("SequenceZerosLike", ((4, 2.5),), (0, 0.0)),
    ("tuple_equal", ((1, 2), (1, 2, 0)), False),
    ("list_equal", ([1, 2], [1, 2]), True),
    ("tuple_lt", ((1, 9), (2, 0)), True),
    ("list_lt", ([1], [1]), False),
    ("tuple_le", ((1,), (1,)), True),
    ("list_le", ([1, 0], [1]), False),
    ("tuple_greater_than", ((1, 0), (1,)), True),
    ("list_greater_than", ([1], [1]), False),
    ("tuple_greater_equal", ((1, 9), (2, 0)), False),
    ("list_greater_equal", ([1], [1]), True),
]


@covers(*(name for name, _, _ in EXAMPLES))
@pytest.mark.parametrize(("name", "args", "expected"), EXAMPLES)
def test_an_op_on_python_values(name, args, expected):
    before = repr(args)
    assert repr(getattr(ops, name)()(*args)) == repr(expected)
    assert repr(args) == before


@pytest.mark.parametrize("name", ["ScalarDiv", "ScalarFloorDiv", "ScalarMod"])
def test_division_by_zero_is_refused(name):
    with pytest.raises(ValueError, match=name):
        getattr(ops, name)()(1, 0)


def test_two_open_sizes_are_not_known_to_be_equal():
    shape = ops.Shape().result_type(vm.MetaTensor(vm.float32, (None, 3)))
    assert ops.ScalarMul().result_type(shape[1], 2) == 6
    assert ops.ScalarMul().result_type(shape[0], 2) is shape[0]
    assert ops.tuple_equal().result_type(shape, shape) is shape[0]


@covers("Assert")
def test_a_failed_assertion_shows_the_start_of_its_data():
    data = [tensor([[1, 2], [3, 4]], "int32")]
    ops.Assert()(tensor(True, "bool"), data, vm.IO)
    with pytest.raises(ValueError, match=r"Assert: .*\[1 2 3\]"):
        ops.Assert()(False, data)


@covers("ScalarSummary", "TensorSummary", "HistogramSummary", "ImageSummary")
@pytest.mark.parametrize(
    ("op", "value"),
    [
        (ops.ScalarSummary(), 1),
        (ops.TensorSummary(), [1]),
        (ops.HistogramSummary(), [1]),
        (ops.ImageSummary(), [[[[1]]]]),
    ],
)
def test_a_summary_is_ordered_like_printing_and_records_nothing(op, value, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    op("loss", tensor(value), vm.IO)
    assert op.io
    assert capsys.readouterr().out == ""
    assert not list(tmp_path.iterdir())


@covers("bool_and", "bool_or", "bool_eq")
def test_the_truth_tables():
    pairs = [(False, False), (False, True), (True, False), (True, True)]
    assert [ops.bool_and()(*pair) for pair in pairs] == [False, False, False, True]
    assert [ops.bool_or()(*pair) for pair in pairs] == [False, True, True, True]
    assert [ops.bool_eq()(*pair) for pair in pairs] == [True, False, False, True]
    assert ops.bool_and()(1, 2) is True


@covers("bit_xor", "bit_left_shift", "bit_right_shift")
def test_bits_of_ints():
    assert (ops.bit_xor()(6, 3), ops.bit_left_shift()(3, 2), ops.bit_right_shift()(-5, 1)) == (5, 12, -3)
