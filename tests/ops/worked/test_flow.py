import pytest
from opvm import ops, vm
from opvm.vm.values.trees import leaves
from support.worked import covers, gives, tensor


@covers("Load", "TensorMove")
@pytest.mark.parametrize("read", [lambda w: ops.Load()(w, vm.U), ops.TensorMove()])
def test_a_value_that_was_read_survives_a_write(read):
    w = vm.Parameter(tensor([1, 2]), name="w")
    before = read(w)
    ops.AssignAdd()(w, tensor([10, 10]))
    gives(before, [1, 2])
    gives(w, [11, 12])


@covers("Depend", "UpdateState")
def test_ordering_ops_pass_on_their_first_argument():
    w = vm.Parameter(tensor([1]), name="w")
    assert ops.Depend()(w, vm.U) is w
    assert ops.UpdateState()(vm.IO, w, (w, 1)) is vm.IO


@covers("MakeTuple", "make_list", "TupleGetItem")
@pytest.mark.parametrize(("make", "kind"), [(ops.MakeTuple(), tuple), (ops.make_list(), list)])
def test_a_tensor_passes_through_a_sequence(make, kind):
    w = vm.Parameter(tensor([1]), name="w")
    assert type(make(3, w)) is kind
    assert ops.TupleGetItem()(make(3, w), -1) is w


@covers("Partial")
def test_partial_binds_leading_arguments():
    w = vm.Parameter(tensor([10]), name="w")
    ops.Partial()(ops.AssignSub(), w)(tensor([3]))
    gives(w, [7])


@covers("Switch", "switch_layer", "SwitchLayer")
def test_a_branch_is_picked_by_truth_or_by_index():
    assert ops.Switch()(vm.Tensor([False]), "a", "b") == "b"
    assert ops.Switch()(True, "a", "b") == "a"
    assert ops.switch_layer()(vm.Tensor(-1), ("a", "b", "c")) == "c"
    assert ops.SwitchLayer()(1, ("a", "b", "c")) == "b"


@covers("Print")
def test_print_writes_a_line_for_each_argument(capsys):
    ops.Print()("x is", tensor([1, 2], "int32"), 2.5, vm.IO)
    assert capsys.readouterr().out == "x is\nTensor(shape=[2], dtype=Int32, value=[1 2])\n2.5\n"


def test_print_shows_what_mindspores_graphs_show(capsys):
    ops.Print()(tensor(0.1), tensor(True, "bool"), (tensor(3, "int32"), tensor([4], "int32")), [1, 2])
    assert capsys.readouterr().out == "0.1\n1\n3\nTensor(shape=[1], dtype=Int32, value=[4])\n(1, 2)\n"
    ops.Print()(tensor([range(7)], "int32"))
    assert capsys.readouterr().out == "Tensor(shape=[1, 7], dtype=Int32, value=\n[[0 1 2 ... 4 5 6]])\n"


@covers("WhileLoop", "ForiLoop", "Scan")
def test_the_loops_sum_a_series():
    assert ops.WhileLoop()(lambda s: s[0] < 5, lambda s: (s[0] + 1, s[1] + s[0]), (0, 0)) == (5, 10)
    gives(ops.ForiLoop()(1, 5, lambda i, total: total + i, tensor(0, "int32")), 10, "int32")
    assert ops.Scan()(lambda total, x: (total + x, total), 0, [1, 2, 3]) == (6, [0, 1, 3])


@covers("Guard")
@pytest.mark.parametrize(
    ("on", "expected", "other"),
    [
        ("value", tensor([2]), tensor([3])),
        ("truth", True, tensor([0])),
        ("type", "float32[1]", tensor([2, 2])),
    ],
)
def test_a_guard_passes_only_what_was_traced(on, expected, other):
    assert ops.Guard(on=on)(tensor([2]), expected)
    with pytest.raises(RuntimeError, match=f"traced for the {on}"):
        ops.Guard(on=on)(other, expected)


@pytest.mark.parametrize(
    ("loop", "arguments"),
    [
        (ops.WhileLoop(), lambda w: (lambda state: False, lambda state: state, w)),
        (ops.ForiLoop(), lambda w: (0, 0, lambda i, state: state, w)),
        (ops.Scan(), lambda w: (lambda carry, x: (carry, 0), w, [1])),
        (ops.Scan(), lambda w: (lambda carry, x: (x, 0), 0, [w])),
    ],
)
def test_a_loop_declares_the_tensors_that_it_passes_on(loop, arguments):
    w = vm.Parameter(tensor([1]), name="w")
    assert leaves(loop(*arguments(w)))[0] is w
    assert any(leaf is w for leaf in leaves(loop.access.passed_on(arguments(w))))
