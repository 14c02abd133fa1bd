import dataclasses
import itertools
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from opvm import ops, vm
from opvm.registry import vm_impl_registry
from opvm.tools.testing import run_with_mode
from support.values import assert_same
from support.worked import gives, tensor

every_mode = pytest.mark.parametrize("mode", ["pynative", "kbk", "graph"])


def op_names(program):
    return [op.name for op in program.primitives]


@every_mode
def test_reads_on_either_side_of_a_write_differ(mode):
    p = vm.Parameter(tensor([3, 4]), name="p")

    @run_with_mode
    def f():
        a = ops.Square()(p)
        ops.Assign()(p, tensor([1, 2]))
        return a, ops.Square()(p)

    assert_same(f(mode=mode), (tensor([9, 16]), tensor([1, 4])))
    assert_same(f(mode=mode), (tensor([1, 4]), tensor([1, 4])))


def test_a_trace_threads_the_monads_and_has_no_effect_itself(capsys):
    p = vm.Parameter(tensor([1]), name="p")

    def f(x):
        ops.Print()(p)
        return ops.AssignAdd()(p, x)

    program = vm.trace(f, tensor([2]))
    assert (p.tolist(), capsys.readouterr().out) == ([1], "")
    assert [str(call) for call in program.entry.calls] == [
        "load = Load(p, U)",
        "print = Print(load, IO)",
        "u = UpdateState(IO, print)",
        "u_2 = UpdateState(U, load)",
        "assign_add = AssignAdd(p, x, u_2)",
        "u_3 = UpdateState(u_2, assign_add)",
        "depend = Depend(p, u_3)",
        "depend_2 = Depend(depend, u)",
    ]
    gives(program(tensor([5])), [6])
    assert program.parameters["p"] is p


@every_mode
def test_the_python_of_a_function_runs_once_for_each_call(mode):
    numbers, kept = itertools.count(1), []

    @run_with_mode
    def f(x):
        kept.append(ops.ForiLoop()(0, 2, lambda i, total: total + next(numbers), x))
        kept[-1][0] += 100
        return types.SimpleNamespace(y=kept[-1] * 2)

    assert [f(tensor([0]), mode=mode).y.item() for _ in range(2)] == [206, 214]
    assert [each.item() for each in kept] == [103, 107]


@pytest.mark.parametrize(("mode", "squares"), [("kbk", 2), ("graph", 1)])
def test_the_result_comes_from_the_program(mode, squares):
    sites = []

    def doubling(site, op, args, run):
        if site and op.name == "Square":
            sites.append(site)
            return vm.Tensor(run(*args).asnumpy() * 2)
        return run(*args)

    with vm.intercept(doubling):
        y = vm.jit(lambda x: (ops.Square()(x) + ops.Square()(x)).reshape(1), mode=mode)(tensor(3))
    assert (y.tolist(), len(sites)) == ([36], squares)


def test_a_jitted_function_frees_what_it_drops():
    @vm.jit
    def f(x):
        return weakref.ref((x + 1).reshape(1)._array.base)() is None

    assert f(tensor([[1]]))


@pytest.mark.parametrize(
    "look",
    [
        lambda x: x if x.sum() > 0 else -x,
        lambda x: x * int(x[0]) + float(x[1]),
        lambda x: x + x.asnumpy().max().item(),
        lambda x: [x, x * 2][x.argmax()],
        lambda x: x[x > 0],
        lambda x: x[: x.argmin()],
        lambda x: x * len(ops.NonZero()(x > 0)),
        lambda x: vm.Tensor([x[1], x[0]]),
        lambda x: vm.Tensor(x, vm.int32),
        lambda x: x * ops.Ones()(x.argmax().reshape(1) + 1, vm.float32).size,
    ],
)
@pytest.mark.parametrize("mode", ["kbk", "graph"])
def test_where_python_looks_at_data_a_guard_keeps_the_answer_right(look, mode):
    jitted = vm.jit(look, mode=mode)
    for values in ([1, 2], [-3, 1], [2, -1], [1, 2]):
        assert_same(jitted(tensor(values)), look(tensor(values)))


def test_a_failed_guard_undoes_writes_prints_and_draws(capsys):
    p = vm.Parameter(tensor(0), name="p")

    def f(x):
        ops.AssignAdd()(p, 1.0)
        ops.Print()("once")
        noise = ops.UniformReal()((2,))
        return noise if x > 0 else -noise

    results = []
    for function in (f, vm.jit(f)):
        vm.set_seed(1)
        results.append([function(tensor(x)) for x in (1, -1, 1)])
    assert_same(*results, exact=True)
    assert (p.item(), capsys.readouterr().out) == (6, "once\n" * 6)


def test_seeded_ops_draw_as_they_do_eagerly_wherever_they_were_made():
    def make():
        kept = ops.StandardNormal(seed=3)
        return lambda: (kept((2,)), ops.StandardNormal(seed=4)((2,)))

    eager, jitted = make(), vm.jit(make(), mode="graph")
    assert_same([jitted(), jitted()], [eager(), eager()], exact=True)


def test_a_kernel_that_answers_differently_each_time_keeps_its_first_answer():
    numbers, p = itertools.count(1), vm.Parameter(tensor(0))
    vm_impl_registry.register("Square")(lambda op: lambda x: tensor(next(numbers)))
    try:
        with pytest.warns(RuntimeWarning, match="runs eagerly"):
            assert vm.jit(lambda: ops.AssignAdd()(p, ops.Square()(p)).item())() == p.item() == 1
    finally:
        vm_impl_registry.unregister("Square")


def test_set_seed_in_a_jitted_function_restarts_the_numbers():
    def draw():
        vm.set_seed(3)
        return ops.UniformReal()((2,))

    assert_same(vm.jit(draw)(), draw(), exact=True)
    with pytest.warns(RuntimeWarning, match="set_seed"):
        assert_same(vm.jit(lambda: (draw(), draw()))(), (draw(), draw()), exact=True)


def test_a_traced_program_refuses_data_that_goes_the_other_way():
    program = vm.trace(lambda x: x if x > 0 else -x, tensor(1))
    gives(program(tensor(5)), 5)
    with pytest.raises(RuntimeError, match="traced for the truth True"):
        program(tensor(-5))


def test_raise_reaches_the_caller_and_changes_no_tensor():
    p = vm.Parameter(tensor(0))

    @vm.jit
    def f(x):
        ops.AssignAdd()(p, x)
        if x < 0:
            raise KeyError("negative")

    f(tensor(1))
    with pytest.raises(KeyError):
        f(tensor(-5))
    gives(p, 1)


def test_a_function_may_catch_the_error_of_an_op():
    @vm.jit
    def f(x, i):
        try:
            return x[i]
        except IndexError:
            return x.sum()

    gives(f(tensor([1, 2]), vm.Tensor(1)), 2)
    with pytest.warns(RuntimeWarning, match="catches"):
        gives(f(tensor([1, 2]), vm.Tensor(7)), 3)


def test_a_change_of_what_the_function_refers_to_is_noticed():
    scale, table = 2, [tensor(1)]
    f = vm.jit(lambda x: x * scale + table[0])
    gives(f(tensor(1)), 3)
    scale = 3
    gives(f(tensor(1)), 4)
    table[0] = tensor(10)
    table[0][...] = 20
    gives(f(tensor(1)), 23)


@every_mode
def test_arguments_are_tensors_which_may_be_one_and_the_same(mode):
    @run_with_mode
    def f(a, b):
        before = b + 0
        a[0] = 5
        return before, b + 0, a

    x = tensor([1])
    assert_same(f(tensor([1]), x, mode=mode)[:2], (tensor([1]), tensor([1])))
    before, after, same = f(x, x, mode=mode)
    assert_same((before, after), (tensor([1]), tensor([5])))
    assert same is x


@every_mode
def test_a_constant_that_is_written_is_reset(mode):
    @run_with_mode
    def f(x):
        grid = vm.Tensor(np.zeros((2, 2), np.float32))
        other = ops.ZerosLike()(x)
        grid[0][1] = grid[0][1] + x
        other.assign_value(other + 1)
        return grid, other, ops.ZerosLike()(x)

    for _ in range(2):
        assert_same(f(tensor(3), mode=mode), (tensor([[0, 3], [0, 0]]), tensor(1), tensor(0)))


class Counter(vm.Cell):
    def __init__(self):
        super().__init__()
        self.total = vm.Parameter(tensor(0))

    def construct(self, x):
        self.total = self.total + x
        return self.total * 1


class Outer(vm.Cell):
    def __init__(self):
        self.counters, self.calls = [Counter(), Counter()], 0

    def construct(self, x):
        self.calls += 1
        for counter in self.counters:
            x = counter(x)
        return x * self.calls


@every_mode
def test_a_cell_assigns_its_parameters_and_sets_its_other_attributes_on_every_call(mode):
    net = Outer()
    f = run_with_mode(net)
    assert [f(tensor(1), mode=mode).item() for _ in range(3)] == [1, 6, 18]
    assert net.calls == 3
    assert {p.name: p.item() for p in net.get_parameters()} == {"counters.0.total": 3, "counters.1.total": 6}


def test_an_attribute_that_one_call_sets_is_seen_by_the_traces_of_others():
    class Net(vm.Cell):
        scale = 1

        def construct(self, x, scale=None):
            if scale:
                self.scale = scale
            return x * self.scale

    f = vm.jit(Net())
    assert [f(tensor(1), scale).item() for scale in (None, 5, None, 7, None)] == [1, 5, 5, 7, 7]


def test_a_jitted_method_follows_its_cell():
    class Net(vm.Cell):
        @vm.jit
        def construct(self, x):
            return x * 2 if self.training else x

    net = Net()
    assert [net(tensor(1)).item(), net.set_train()(tensor(1)).item(), Net()(tensor(1)).item()] == [1, 2, 1]


def test_a_loaded_program_can_be_called_in_a_trace():
    inner = vm.trace(Counter(), tensor(1))
    f = vm.jit(lambda x: inner(x) + inner(x), mode="graph")
    assert [f(tensor(1)).item(), f(tensor(10)).item()] == [3, 34]


@every_mode
def test_a_users_kernel_runs_in_every_mode(mode):
    vm_impl_registry.register(ops.Square)(lambda self: lambda x: vm.Tensor(x.asnumpy() * 10))
    try:
        f = run_with_mode(lambda x: ops.Square()(x) + ops.Square()(tensor(1)))
        assert [f(tensor(x), mode=mode).item() for x in (1, 2)] == [20, 30]
    finally:
        vm_impl_registry.unregister(ops.Square)


def collatz(n):
    def step(state):
        n, count = state
        return ops.Select()(n % 2 == 0, n // 2, 3 * n + 1), count + 1

    return ops.WhileLoop()(lambda state: state[0] != 1, step, (n, 0))[1]


def weighted(x, n):
    return ops.ForiLoop()(0, n, lambda i, total: total + x[i] * (i + 1), x[0] * 0)


def running(x, n):
    return ops.Scan()(lambda total, item: (total + item * n.astype(x.dtype), total), x[0] * 0, list(x))


def from_zero(x, n):
    return ops.ForiLoop()(0, n + 1, lambda i, total: total + x * vm.Tensor(i, x.dtype), 0)


def nested(x, n):
    return ops.ForiLoop()(0, n, lambda i, a: ops.ForiLoop()(i, 3, lambda j, b: b + x[j] * i, a), x[0])


@pytest.mark.parametrize("mode", ["kbk", "graph"])
def test_loops_are_real_loops_that_one_trace_serves(mode, tmp_path):
    for steps in (vm.jit(collatz, mode=mode), vm.trace(collatz, vm.Tensor(6))):
        assert [steps(vm.Tensor(n)) for n in (6, 27, 1)] == [8, 111, 0]
    x = tensor([1, 2, 3], "int32")
    for loop in (weighted, running, from_zero, nested):
        program = vm.trace(loop, x, vm.Tensor(2))
        assert {"Switch", "Partial"} <= set(op_names(program)) and op_names(program).count("Mul") <= 3
        vm.save(vm.optimize(program) if mode == "graph" else program, tmp_path / "loop.opvm")
        for n in map(vm.Tensor, (0, 1, 3)):
            assert_same(vm.load(tmp_path / "loop.opvm")(x + 1, n), loop(x + 1, n))
    gives(vm.jit(weighted, mode=mode)(x, 3), 14, "int32")


@every_mode
def test_effects_in_a_loop_keep_their_order(mode, capsys):
    p = vm.Parameter(tensor(1, "int64"))

    @run_with_mode
    def f(n):
        def body(i, last):
            ops.Print()(i)
            ops.Assign()(p, p * 2)
            return p - last

        before = p + 0
        return before, ops.ForiLoop()(0, n, body, before), p + 0

    assert [x.item() for x in f(vm.Tensor(3), mode=mode)] == [1, 5, 8]
    assert capsys.readouterr().out == "0\n1\n2\n"


def test_a_loop_whose_body_looks_at_data_is_still_right():
    def f(x):
        return ops.ForiLoop()(0, 4, lambda i, v: v * 2 if i % 2 else v + 1, x)

    gives(vm.jit(f)(tensor(0)), 6)
    with pytest.raises(TypeError, match="from round to round"):
        vm.trace(f, tensor(0))


def test_a_loop_whose_body_keeps_state_in_python_is_not_traced_wrongly():
    def f(x):
        weights = itertools.cycle([tensor(1), tensor(2), tensor(5)])
        return ops.ForiLoop()(0, 3, lambda i, total: total + next(weights), x)

    gives(vm.jit(f)(tensor(0)), 8)
    with pytest.raises(TypeError, match="from round to round"):
        vm.trace(f, tensor(0))


def test_work_on_another_thread_does_not_become_a_constant():
    def f(x):
        with ThreadPoolExecutor() as pool:
            return pool.submit(lambda: x * 2).result() + 1

    gives(vm.jit(f)(tensor(2)), 5)
    with pytest.raises(TypeError, match="another thread"):
        vm.trace(f, tensor(1))


def test_a_number_from_a_loop_may_go_wherever_a_number_does():
    def f(x):
        one = ops.ForiLoop()(0, 2, lambda i, total: total + i, 0)
        return ops.Argmax(one)(x) + vm.Tensor([one], vm.int32)

    gives(vm.jit(f)(tensor([[0, 0, 5]])), [3], "int32")
    with pytest.raises(TypeError, match="cannot be traced"):
        vm.trace(f, tensor([[0, 0, 5]]))


@every_mode
def test_one_tensor_given_twice_is_one_object(mode):
    f = run_with_mode(lambda a, b: a * 2 if a is b else a + b * 3)
    x = tensor([1])
    assert [f(x, y, mode=mode).item() for y in (x, tensor([1]), x)] == [2, 4, 2]


def test_a_program_traced_on_one_tensor_twice_has_two_inputs():
    x = tensor([1])
    assert vm.trace(lambda a, b: a - b, x, x)(tensor([5]), x).item() == 4


settings = types.ModuleType("settings")


@every_mode
def test_a_change_from_outside_is_seen_wherever_the_value_is_kept(mode):
    @dataclasses.dataclass(slots=True)
    class Options:
        offset: int = 0

    class Net(vm.Cell):
        bias = 0

        def __init__(self):
            self.w = vm.Parameter(tensor([1]))

        def helper(self):
            return len(seen)

        def construct(self, x):
            frozen = 1 - len(self.trainable_params())
            return x + self.bias + self.helper() + options.offset + settings.shift + frozen

    net, options, seen, settings.shift = Net(), Options(), set(), 0
    f = run_with_mode(net)
    changes = [
        lambda: None,
        lambda: setattr(Net, "bias", 1),
        lambda: seen.add("a"),
        lambda: setattr(options, "offset", 1),
        lambda: setattr(settings, "shift", 1),
        lambda: setattr(net.w, "requires_grad", False),
    ]
    for count, change in enumerate(changes):
        change()
        assert f(tensor([0]), mode=mode).item() == count


def test_a_seeded_op_that_is_made_in_a_loop_is_reset_in_each_round():
    def f(x):
        return ops.ForiLoop()(0, 2, lambda i, total: total + ops.StandardNormal(seed=3)((2,)), x)

    assert_same(vm.jit(f)(tensor([0, 0])), ops.StandardNormal(seed=3)((2,)) * 2)
    with pytest.raises(TypeError, match="seeded random op"):
        vm.trace(f, tensor([0, 0]))


@every_mode
def test_two_ops_with_a_constructor_of_their_own_are_not_taken_for_one(mode):
    class Scale(vm.Primitive):
        def __init__(self, factor):
            self.factor = factor

        def infer(self, x):
            return x

        def compute(self, x):
            return x * self.factor

    f = run_with_mode(lambda x: Scale(2)(x) + Scale(3)(x))
    assert f(tensor([1]), mode=mode).item() == 5


@every_mode
def test_a_kernel_that_is_registered_later_runs_and_may_return_a_new_tensor(mode):
    p = vm.Parameter(tensor([0]))
    f = run_with_mode(lambda x: ops.Assign()(p, x) + ops.Square()(tensor([3])))
    assert f(tensor([1]), mode=mode).item() == 10
    vm_impl_registry.register("Square")(lambda op: lambda x: tensor([100]))
    vm_impl_registry.register("Assign")(lambda op: lambda p, x: vm.Tensor(p.assign_value(x)))
    try:
        assert [f(tensor([n]), mode=mode).item() for n in (1, 2)] == [101, 102]
    finally:
        vm_impl_registry.unregister("Square")
        vm_impl_registry.unregister("Assign")


@every_mode
def test_a_list_in_a_cell_grows_once_with_each_call(mode):
    class Logger(vm.Cell):
        def __init__(self):
            self.log = []

        def construct(self, x):
            self.log += [x.item()]
            return x

    logger = Logger()
    f = run_with_mode(logger)
    for n in (1, 2):
        f(tensor([n]), mode=mode)
    assert logger.log == [1, 2]


@every_mode
def test_a_write_through_a_0_d_tensor_index_reaches_the_whole(mode):
    @run_with_mode
    def f(x, i):
        row = x[i]
        ops.AssignAdd()(i, vm.Tensor(1))
        row[1] = 9
        x[:, i][1] = 8
        return x

    assert f(vm.Tensor([[1, 2], [3, 4]]), vm.Tensor(0), mode=mode).tolist() == [[1, 9], [3, 8]]
