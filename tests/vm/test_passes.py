import pytest
from opvm import vm
from support.programs import MODELS, assert_gives_recorded_answers, model_path, parsed
from support.values import assert_same
from support.worked import tensor


def optimized(*lines):
    body = "\n".join(line if line.startswith("def") else f"    {line}" for line in lines)
    text = f"w = Parameter(Tensor(1.0))\ndef main(x):\n{body}"
    program, better = parsed(text), vm.optimize(parsed(text))
    for _ in range(2):
        assert_same(better(tensor(3)), program(tensor(3)))
    return [op.name for op in better.primitives]


@pytest.mark.parametrize("name", MODELS)
def test_an_export_gives_its_recorded_answers_after_the_passes(name):
    assert_gives_recorded_answers(vm.optimize(vm.load(model_path(name))), name)


def test_dead_calls_go_equal_ones_merge_and_constants_fold():
    lines = "Exp(x)", "a = Mul(x, Add(Tensor(1.0), 1))", "b = Mul(x, Tensor(2.0))", "return Sub(a, b)"
    assert optimized(*lines) == ["Mul", "Sub"]


def test_effects_stay_though_nothing_uses_them():
    assert optimized("AssignAdd(w, x, U)", "Print(x, IO)", "return w") == ["AssignAdd", "Print"]


@pytest.mark.parametrize("read", ["Load(w, U)", "Neg(w)", "Neg(Depend(w, x))"])
@pytest.mark.parametrize("write", ["Assign(w, x, U)", "bump()"])
def test_reads_are_not_merged_across_a_write(read, write):
    lines = f"a = {read}", write, f"return a, {read}", "def bump():", "return AssignAdd(w, 1.0, U)"
    assert optimized(*lines).count(read.partition("(")[0]) == 2


@pytest.mark.parametrize("make", ["Neg(x)", "Neg(Tensor(1.0))", "Load(w, U)"])
@pytest.mark.parametrize("target", ["a", "TupleGetItem((a,), 0)", "same(a)", "Depend(a, x)"])
def test_a_value_that_is_written_is_neither_merged_nor_folded(make, target):
    lines = (
        f"a = {make}",
        f"b = {make}",
        f"AssignAdd({target}, x, U)",
        "return a, b",
        "def same(v):",
        "return v",
    )
    assert optimized(*lines).count(make.partition("(")[0]) == (1 if "Tensor" in make else 2)  # `b` may fold


def test_a_result_that_the_caller_writes_is_not_merged():
    lines = "pair = twins(x)", "AssignAdd(TupleGetItem(pair, 0), x, U)", "return pair"
    assert optimized(*lines, "def twins(x):", "return Neg(x), Neg(x)").count("Neg") == 2


def test_random_ops_are_neither_merged_nor_folded():
    lines = "a = StandardNormal((2,), seed=1)", "return a, StandardNormal((2,), seed=1)"
    assert optimized(*lines).count("StandardNormal") == 2


BRANCHES = "def up(a, b, c):", "return Sub(a, b), c", "def down(a, c):", "return AssignSub(a, c, U)"


@pytest.mark.parametrize("condition", ["Greater(x, w)", "Less(x, w)"])
def test_a_branch_needs_no_closures_and_still_gets_its_own_tensors(condition):
    choice = f"Switch({condition}, Partial(up, x, w), Partial(down, w))"
    assert "Partial" not in optimized(f"return {choice}(Neg(x)), w", *BRANCHES)


@pytest.mark.parametrize(
    "lines",
    [
        ["return Switch(x, Partial(up, x, x), Partial(down, w))(x)"],
        ["return Switch(x, Partial(up, x, w), Partial(down, w))(x), down(w, x)"],
        ["f = Partial(down, w)", "return Switch(x, Partial(up, x, w), f)(x), f(x)"],
        ["f = Switch(x, Partial(up, x, w), Partial(down, w))", "return f(x), f(w)"],
    ],
    ids=[
        "a tensor is bound twice",
        "the function is shared",
        "the closure is shared",
        "the choice is shared",
    ],
)
def test_a_branch_keeps_its_closures_where_its_functions_cannot_change(lines):
    assert optimized(*lines, *BRANCHES).count("Partial") == 2
