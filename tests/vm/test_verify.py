"""What `vm.verify` finds in small programs, and what it leaves alone."""

import pytest
from opvm import ops, vm
from opvm.registry import Registry
from opvm.vm.function import Call, Function, FunctionName, Local, ParameterName
from support.programs import parsed

PRELUDE = """
a = Parameter(Tensor([1.0, 2.0]))
b = Parameter(Tensor([3.0, 4.0]))
def same(x):
    return x
def bump(p, u):
    return AssignAdd(p, Tensor([1.0, 1.0]), u)
def peek(p, u):
    return Load(p, u)
def pick(p, q, u):
    return AssignAdd(p, Tensor([1.0, 1.0]), u), Load(q, u)
def scratch(x):
    return AssignAdd(Neg(x), x, U)
"""


def program(body, rest=""):
    lines = "".join(f"    {line.strip()}\n" for line in body.split(";"))
    return parsed(f"{PRELUDE}{rest}\ndef main(x: float32[2], c: bool_[()], i: int32[()]):\n{lines}")


def found(body, rest=""):
    return [(finding.kind, finding.cell) for finding in vm.verify(program(body, rest))]


@pytest.mark.parametrize(
    ("body", "target"),
    [
        ("return Assign(a, x, U), Load(a, U)", "a"),
        ("return Assign(a, x, U), AssignAdd(a, x, U)", "a"),
        ("return Neg(a), Assign(a, x, U)", "a"),
        ("return AddN((x, a)), Assign(a, x, U)", "a"),
        ("return Neg(x), Assign(x, a, U)", "x"),
        ("t = Neg(x); return Neg(t), Assign(t, x, U)", "t"),
        ("k = Tensor([0.0, 0.0]); return Neg(k), Assign(k, x, U)", "a constant"),
        ("w = Assign(a, x, U); return Neg(w), Assign(a, b, UpdateState(U, w))", "a"),
        ("return Load(a, U), Assign(TupleGetItem((b, a), 1), x, U)", "a"),
        ("return Load(a, U), Assign(TupleGetItem((b, a), i), x, U)", "a"),
        ("return Load(a, U), Assign(list_getitem(ListAppend([b], a), 1), x, U)", "a"),
        ("return Load(a, U), Assign(Switch(c, b, a), x, U)", "a"),
        ("return Load(a, U), Assign(Depend(a, x), x, U)", "a"),
        ("return Load(a, U), Assign(same(a), x, U)", "a"),
        ("return Load(a, U), Assign(NarrowView(a, 0, 0, 2), x, U)", "a"),
        ("v = NarrowView(a, 0, 0, 1); return Neg(v), Assign(a, x, Depend(U, v))", "a"),
        ("return peek(a, U), bump(a, U)", "a"),
        ("return Load(a, U), Partial(Partial(bump, a), U)()", "a"),
        ("return Load(a, U), Switch(c, peek, bump)(a, U)", "a"),
        ("return Load(a, U), switch_layer(i, (Partial(bump, b), Partial(bump, a)))(U)", "a"),
        ('return Load(a, U), Partial(op("Assign"), a)(x, U)', "a"),
        ("return pick(a, a, U)", "a"),
        ("k = Tensor([0.0, 0.0]); return pick(k, k, U)", "p"),
        ("return Switch(i, x, x), Assign(i, Tensor(1, int32), U)", "i"),
        ("return BroadcastTo(x, shape=(i, 2)), Assign(i, Tensor(1, int32), U)", "i"),
        ("return Print(x, IO), Print(a, IO)", "IO"),
        ("return Load(a, U), ForiLoop(0, 2, bump, a)", "a"),
    ],
)
def test_a_race(body, target):
    assert {each for each in found(body) if each[0] == "race"} == {("race", target)}


@pytest.mark.parametrize(
    "body",
    [
        "return Load(a, U), Neg(a), Assign(b, x, U)",
        "return Assign(a, Neg(Load(a, U)), U)",
        "return Neg(Assign(a, x, U))",
        "old = Load(a, U); return Neg(old), Assign(a, x, UpdateState(U, old))",
        "return a, Assign(a, x, U)",
        "return Load(a, U), Assign(TupleGetItem((b, a), 0), x, U)",
        "return Load(a, U), Assign(Switch(True, b, a), x, U)",
        "return Load(same(a), U), Assign(same(b), x, U)",
        "return bump(a, U), bump(b, U)",
        "return scratch(x), scratch(x)",
        "return Neg(scratch(x)), bump(scratch(x), U)",
        "return Switch(c, Partial(pick, a, b), Partial(pick, b, a))(U)",
        "return Switch(c, bump, peek)(a, U)",
        "parts = Split(x, axis=0, output_num=2); return Neg(TupleGetItem(parts, 0)), "
        "Assign(TupleGetItem(parts, 1), Tensor([1.0]), U)",
        "return Print(a, UpdateState(IO, Print(x, IO)))",
        "y: float32[-1] = Neg(x); n: int = TupleGetItem(Shape(y), 0); return Reshape(y, (n, 1))",
    ],
)
def test_no_finding(body):
    assert found(body) == []


def test_the_suggested_fix_removes_a_race():
    [race] = vm.verify(program("w = Assign(a, x, U); r = Load(a, U); return w, r"))
    assert [site.call.name for site in race.edge] == ["w", "r"]
    assert race.mend.endswith("UpdateState(U, w) for U")
    assert found("w = Assign(a, x, U); r = Load(a, UpdateState(U, w)); return w, r") == []


def test_a_race_through_calls_names_the_ops_within():
    [race] = vm.verify(program("return peek(a, U), bump(a, U)"))
    assert [site.call.callee.name for site in race.sites] == ["peek", "Load", "bump", "AssignAdd"]


def test_a_parameter_that_a_callee_names_is_the_one_that_it_is_given():
    rest = "def both(p):\n    return Neg(p), Assign(a, b, U)"
    assert (found("return both(a)", rest), found("return both(x)", rest)) == ([("race", "a")], [])


def test_tensors_that_change_places_in_a_loop_are_followed():
    rest = "def turn(c, p, q, r, u):\n    return Switch(c, Partial(turn, c, q, r, p), Partial(bump, p))(u)\n"
    assert found("return Neg(x), turn(c, a, b, x, U)", rest) == [("race", "x")]
    assert found("return Neg(x), turn(c, a, b, a, U)", rest) == []


def test_a_closure_that_is_nested_without_end_keeps_its_tensors():
    rest = (
        "def wrapped(f, u):\n    return f(u)\n"
        "def nest(c, f):\n    return Switch(c, Partial(nest, c, Partial(wrapped, f)), Partial(same, f))()\n"
    )
    assert found("return Neg(a), nest(c, Partial(bump, a))(U)", rest) == [("race", "a")]
    assert found("return Neg(b), nest(c, Partial(bump, a))(U)", rest) == []


def test_a_loop_may_change_sizes_and_lengths():
    rest = (
        "def grow(c, x, items, n):\n"
        "    again = Partial(grow, c, Concat((x, x)), ListAppend(items, x), ScalarAdd(n, 1))\n"
        "    return Switch(c, again, Partial(same, (x, items, n)))()\n"
    )
    assert found("return grow(c, x, [], 0)", rest) == []


@pytest.mark.parametrize(
    ("body", "target"),
    [("Assign(a, x, U); return x", "a"), ("Print(x, IO); return x", "IO"), ("bump(b, U); return b", "b")],
)
def test_an_effect_that_no_output_depends_on(body, target):
    assert found(body) == [("dropped", target)]


def test_a_callee_that_returns_before_its_write():
    rest = "def hasty(p, u):\n    w = Assign(p, b, u)\n    return u"
    [finding] = vm.verify(program("return Load(a, hasty(a, U))", rest))
    assert (finding.kind, finding.cell, finding.mend) == ("dropped", "a", "return Depend(u, w)")


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("return Add(x)", "arguments", "Add: takes 2 arguments (x, y), but got 1"),
        ("return Depend(x)", "arguments", "Depend: takes 2"),
        ("return same(x, x)", "arguments", "same takes 1 arguments (x), but got 2"),
        ("return Switch(c, same, Partial(same, x))(x)", "arguments", "but got 2"),
        ("return Nge(x)", "unknown", "'Nge'"),
        ("return Add(x, U)", "monad", "`y` must be a value"),
        ("return Add(UpdateState(U, x), x)", "monad", "`x` must be a value"),
        ("return Load(U, U)", "monad", "`x` must be a value"),
        ("return Load(a, x)", "monad", "float32[2] where a monad belongs"),
        ("return UpdateState(x, U)", "monad", "where a monad belongs"),
        ("return Assign(a, x, x)", "monad", "where a monad belongs"),
        ("return peek(a, x)", "monad", "where a monad belongs"),
        ("return x(x)", "type", "only a function can be called"),
        ("return Partial(x, x)", "type", "must be a function"),
        ("return TupleGetItem((x, x), 2)", "type", "there are 2 items"),
        ("return Switch(x, a, b)", "type", "one element"),
        ("return Add(same(x), Tensor([1.0, 2.0, 3.0]))", "type", "Add:"),
        ("return bump(x, U), bump(i, U)", "type", "AssignAdd:"),
        ("y: float32[3] = Neg(x); return y", "type", "declared as float32[3], but is float32[2]"),
        ("y: float16[-1] = Switch(c, a, b); return y", "type", "declared as float16[?], but is float32[2]"),
        ("y: (float32[2],) = MakeTuple(x, x); return y", "type", "declared as (float32[2])"),
        ("y: int = Neg(x); return y", "type", "declared as int"),
    ],
)
def test_a_faulty_call(body, kind, words):
    [finding] = vm.verify(program(body))
    assert finding.kind == kind
    assert words in finding.message


def test_open_sizes_are_followed():
    text = """
        def main(x: float32[-1, 3]):
            y: float32[-1, {}] = MatMul(x, Tensor([[1.0], [2.0], [3.0]]))
            return y
    """
    assert [len(vm.verify(parsed(text.format(size)))) for size in (1, 2)] == [0, 1]


def test_a_functions_declared_inputs_are_checked_against_its_calls():
    assert found("return typed(i)", "def typed(x: float32[2]):\n    return x") == [("type", None)]


def test_all_findings_are_listed_also_in_a_function_that_never_runs():
    rest = "def idle(p):\n    return Neg(p), Assign(p, b, U)"
    kinds = [kind for kind, _ in found("Print(x, IO); return Add(x), Oops(x)", rest)]
    assert kinds == ["dropped", "arguments", "unknown", "race"]


def test_an_op_with_a_getter_is_known():
    mine = Registry()
    mine.register("Mine")(lambda op: lambda x: x)
    assert vm.verify(program("return Neg(Mine(x))"), mine) == []


def negations(*pairs, result="y"):
    calls = tuple(
        Call(name, ops.Neg(), (Local(arg) if isinstance(arg, str) else arg,)) for name, arg in pairs
    )
    return vm.Program({"main": Function("main", {"x": None}, calls, Local(result))}, {})


@pytest.mark.parametrize(
    ("faulty", "kinds"),
    [
        (negations(("y", "z")), ["undefined"]),
        (negations(("y", "x"), result="z"), ["undefined"]),
        (negations(("y", ParameterName("w"))), ["undefined"]),
        (negations(("y", FunctionName("f"))), ["undefined"]),
        (negations(("y", "z"), ("z", "x")), ["undefined"]),
        (negations(("y", "x"), ("y", "x")), ["duplicate"]),
        (negations(("x", "x"), result="x"), ["duplicate"]),
        (negations(("y", "y")), ["cycle"]),
        (negations(("y", "w"), ("z", "y"), ("w", "z")), ["cycle"]),
        (negations(("y", "z"), ("z", "w"), ("w", "y")), ["cycle", "cycle"]),
    ],
)
def test_faulty_names(faulty, kinds):
    assert [finding.kind for finding in vm.verify(faulty)] == kinds


def test_calls_may_be_nested_deeper_than_pythons_and_fan_out_at_each_level():
    levels = "".join(
        f"def f{n}(p, k, u):\n    return f{n + 1}(f{n + 1}(p, ScalarMul(k, 2), u), {n}, u)\n"
        for n in range(30)
    )
    assert found("return Neg(a), f0(a, 1, U)", levels + "def f30(p, k, u):\n    return bump(p, u)") == [
        ("race", "a")
    ]
    levels = "".join(f"def f{n}(p, u):\n    return f{n + 1}(p, u)\n" for n in range(1200))
    assert found("return Neg(a), f0(a, U)", levels + "def f1200(p, u):\n    return bump(p, u)") == [
        ("race", "a")
    ]


def test_the_indices_of_an_extreme_may_be_declared_as_mindspore_2_0_had_them():
    body = "r: ({}[()], float32[()]) = ArgMaxWithValue(x); return r"
    assert [found(body.format(dtype)) for dtype in ("int64", "int32", "int8")] == [[], [], [("type", None)]]
