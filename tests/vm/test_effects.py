"""The rules of docs/effects.md, on programs written for them."""

import sys
import weakref

import numpy as np
import pytest
from opvm import ops, vm
from opvm.registry import Registry
from support.programs import parsed
from support.values import assert_same
from support.worked import gives, tensor

W = "w = Parameter(Tensor([1.0, 2.0]))\n"


def with_w(*lines):
    return parsed(W + "\n".join(line if line.startswith("def") else f"    {line}" for line in lines))


def test_a_load_keeps_its_value_after_a_later_assign():
    program = with_w(
        "def main(x):",
        "old = Load(w, U)",
        "flat = Reshape(old, (2, 1))",
        "u = UpdateState(U, old)",
        "u2 = UpdateState(u, Assign(w, x, u))",
        "return old, flat, Load(w, u2)",
    )
    assert_same(program(tensor([5, 6])), (tensor([1, 2]), tensor([[1], [2]]), tensor([5, 6])))


def test_a_load_keeps_its_value_after_a_scatter_in_place():
    w = vm.Parameter(tensor([1, 2, 3]))
    ops.ScatterAdd()(w, tensor([0], "int32"), tensor([10]))
    old, flat = ops.Load()(w, vm.U), ops.Flatten()(w)
    ops.ScatterAdd()(w, tensor([1], "int32"), tensor([10]))
    assert_same((old, flat, w), (tensor([11, 2, 3]), tensor([[11], [2], [3]]), tensor([11, 12, 3])))


def test_a_scatter_copies_nothing_when_the_tensor_alone_holds_the_array():
    w = vm.Parameter(np.zeros((100, 4), np.float32))
    array = weakref.ref(w._array)
    ops.ScatterAdd()(w, tensor([7], "int32"), tensor([[1, 1, 1, 1]]))
    assert array() is w._array and w.sum().item() == 4


def test_a_tensor_passes_through_tuples_closures_branches_and_returns():
    program = with_w(
        "def main(x):",
        "target = TupleGetItem(Depend((1, w), x), 1)",
        "f = Switch(True, Partial(same, target), same)",
        "g = switch_layer(-1, (same, f))",
        "return AssignAdd(AssignAdd(g(), x, U), x, U)",
        "def same(value):",
        "return value",
    )
    program(tensor([10, 10]))
    gives(program.parameters["w"], [21, 22])


def test_outputs_are_read_when_the_run_ends_and_no_later():
    program = with_w("def main(x):", "early = (w,)", "return Depend(early, AssignAdd(w, x, U))")
    [first], [second] = program(tensor([1, 1])), program(tensor([1, 1]))
    assert_same((first, second), (tensor([2, 3]), tensor([3, 4])))


def test_a_constant_is_a_fresh_tensor_each_time_and_an_input_is_the_callers_tensor():
    program = with_w("def main(x):", "c = Tensor(1.0)", "AssignAdd(c, x, U)", "Assign(x, 0.5, U)", "return c")
    for _ in range(2):
        gives(program(x := tensor(2)), 3)
        gives(x, 0.5)


def test_the_array_from_asnumpy_belongs_to_the_user():
    source = np.ones(2, np.float32)
    w = vm.Parameter(source)
    old = ops.Load()(w, vm.U)
    source[0] = w.asnumpy()[0] = np.asarray(old)[1] = 9
    assert_same((w, old), (tensor([1, 1]), tensor([1, 1])))


LOOP = """
    total = Parameter(Tensor(0))
    def main(n):
        return loop(n, U)
    def loop(n, u):
        next = Switch(n, again, leave)
        return next(n, u)
    def again(n, u):
        u1 = UpdateState(u, Assign(total, n, u))
        result = loop(ScalarSub(n, 1), u1)
        return Depend(result, UpdateState(u1, result))
    def leave(n, u):
        return Blocks()
"""


def test_a_loop_with_an_assign_runs_a_million_rounds_in_constant_memory():
    program, probe = parsed(LOOP.replace("Assign(total, n, u)", "AssignAdd(total, 1, u)")), Registry()
    probe.register("Blocks")(lambda self: sys.getallocatedblocks)
    short, long = (program.run(rounds, registry=probe) for rounds in (10, 1_000_000))
    assert long - short < 1000
    assert program.parameters["total"].item() == 1_000_010


def test_recursion_that_is_no_tail_call_does_not_use_pythons_stack():
    program = parsed("""
        def main(n):
            next = Switch(n, deeper, bottom)
            return next(n)
        def deeper(n):
            return ScalarAdd(main(ScalarSub(n, 1)), n)
        def bottom(n):
            return 0
    """)
    assert program(5000) == 5000 * 5001 // 2


def test_a_value_is_freed_after_its_last_use():
    probe, made = Registry(), []
    probe.register("Watch")(lambda self: lambda x: made.append(weakref.ref(x)))
    probe.register("Alive")(lambda self: lambda: made[0]() is not None)
    program = parsed("def main(x):\n y = Neg(x)\n Watch(y)\n return Alive()")
    assert program.run(tensor([1]), registry=probe) is False


@pytest.mark.parametrize("scatters", [1, 50])
@pytest.mark.parametrize("first", ["", "AssignAdd(w, w, U)"])
@pytest.mark.parametrize("last", ["", "Assign(w, Neg(w), U)"])
def test_a_failed_run_changes_no_tensor(first, scatters, last):
    scatter = ["ScatterAdd(w, Tensor([1]), Tensor([5.0]), U)"] * scatters
    program = with_w("def main(x, i):", first, *scatter, last, "Assign(x, w, U)", "return Gather(w, i, 0)")
    x = tensor([0, 0])
    with pytest.raises(IndexError):
        program(x, tensor([2], "int32"))
    assert_same((program.parameters["w"], x), (tensor([1, 2]), tensor([0, 0])))


def test_an_interrupt_changes_no_tensor():
    program, mine = with_w("def main():", "AssignAdd(w, w, U)", "return Stop()"), Registry()

    def interrupt():
        raise KeyboardInterrupt

    mine.register("Stop")(lambda self: interrupt)
    with pytest.raises(KeyboardInterrupt):
        program.run(registry=mine)
    gives(program.parameters["w"], [1, 2])


def test_an_error_names_the_function_the_call_its_scope_and_the_caller():
    program = with_w(
        "def main(x):",
        "y = layer(x)",
        "return Neg(y)",
        "def layer(x):",
        'h = Add(x, w) @ "net/fc"',
        "return h",
    )
    with pytest.raises(ValueError) as caught:
        program(tensor([1, 2, 3]))
    assert str(caught.value).splitlines() == [
        "Add: the shapes (3,) and (2,) do not broadcast",
        "  in layer, call 1: h = Add(x, w)  @ net/fc",
        "  in main, call 1: y = layer(x)",
    ]


def test_inputs_are_checked_against_their_declared_types():
    program = parsed("def main(x: float32[-1, 2], n: int):\n return x")
    gives(program(np.zeros((1, 2), np.float32), 1), [[0, 0]])
    assert parsed("def main(n: int):\n return ScalarAdd(n, 1)")(vm.Tensor(2)) == 3
    with pytest.raises(ValueError, match=r"`x` must be float32\[\?, 2\], but got float32\[2\]"):
        program(tensor([1, 2]), 1)
    with pytest.raises(TypeError, match=r"takes 2 inputs \(x: float32\[\?, 2\], n: int\), but got 0"):
        program()


def test_the_builder_makes_loops_and_keeps_the_parameters_that_it_is_given():
    total, builder = vm.Parameter(tensor(0), name="total"), vm.Builder()
    main, again, leave = (builder.function(name, "n") for name in ("main", "again", "leave"))
    main.returns(main.call(main.call(ops.Switch(), *main.inputs, again, leave), *main.inputs))
    again.call(ops.AssignAdd(), total, *again.inputs, vm.U)
    again.returns(again.call(main, again.call(ops.Sub(), *again.inputs, 1)))
    leave.returns((total, *leave.inputs))
    assert_same(builder.build()(tensor(4)), (tensor(10), tensor(0)))
    gives(total, 10)
