"""A view and its base share their elements, as in numpy, in every way that a function can be run."""

import copy

import numpy as np
import pytest
from opvm import ops, vm
from opvm.registry import vm_impl_registry
from support.programs import parsed
from support.values import assert_same
from support.worked import gives, tensor

ALIKE = [
    lambda x: x[1],
    lambda x: x[::-1, 1:][0],
    lambda x: x.T,
    lambda x: x.reshape(6, 4)[1:5:2],
    lambda x: x.transpose(1, 2, 0)[..., None, 1],
    lambda x: x.swapaxes(0, 1)[2].squeeze(),
    lambda x: x.ravel()[5:6].reshape(()),
]
VIEWS = [
    *zip(ALIKE, ALIKE),
    (lambda x: x[vm.Tensor(-1)], lambda x: x[-1]),
    (lambda x: ops.Reshape()(x, vm.Tensor([4, 6])), lambda x: x.reshape(4, 6)),
    (lambda x: ops.View()(x, (-1,)), lambda x: x.ravel()),
    (lambda x: ops.ExpandDims()(x, 1), lambda x: x[:, None]),
    (lambda x: ops.Narrow()(x, 2, 1, 2), lambda x: x[..., 1:3]),
    (lambda x: ops.Slice()(x, (0, 1, 1), (1, 2, 2)), lambda x: x[:1, 1:, 1:3]),
    (lambda x: ops.Split(2, 2)(x)[1], lambda x: x[..., 2:]),
    (lambda x: ops.SplitWithSize()(x, (1, 2), 1)[0], lambda x: x[:, :1]),
    (lambda x: ops.Unstack(1)(x)[2], lambda x: x[:, 2]),
    (lambda x: ops.Diagonal(1, 1, 2)(x), lambda x: np.einsum("ijj->ij", x[..., 1:])),
    (lambda x: ops.BroadcastTo((1, 2, 3, 4))(x), lambda x: x[None]),
    (lambda x: x[0].expand_as(x[:1]), lambda x: x[:1]),
    (lambda x: ops.SelectExtView()(ops.TransposeView()(x, (2, 1, 0)), 0, 1), lambda x: x.T[1]),
    (lambda x: ops.ChunkView()(x, 2, 2)[1].T, lambda x: x[..., 2:].T),
]
WRITES = {
    "item": lambda view, value: view.__setitem__(..., value),
    "Assign": ops.Assign(),
    "InplaceCopy": ops.InplaceCopy(),
    "assign_value": vm.Tensor.assign_value,
}


def reloaded(function, folder):
    def run(*args):
        vm.save(vm.optimize(vm.trace(function, *args)), folder / "p.opvm")
        program = vm.load(folder / "p.opvm")
        assert not vm.verify(program)
        return program(*args)

    return run


def lazily(function, _):
    def run(*args):
        with vm.lazy():
            return function(*args)

    return run


WAYS = {
    "eager": lambda function, _: function,
    "lazy": lazily,
    "jit": lambda function, _: vm.jit(function, mode="graph"),
    "saved": reloaded,
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("ours", "numpys"), VIEWS, ids=range(len(VIEWS)))
def test_a_view_and_its_base_see_each_others_writes(ours, numpys, way, tmp_path):
    for write in WRITES.values():

        def both_ways(x, write=write):
            view = ours(x)
            before = view + 0
            ops.AssignAdd()(x, x)
            write(view, view + 100)
            return before, view + 0

        array = np.arange(24).reshape(2, 3, 4)
        x, view = vm.Tensor(array), numpys(array)
        before = view.copy()
        array *= 2
        view += 100
        assert_same((WAYS[way](both_ways, tmp_path)(x), x), ((before, view), array))


@pytest.mark.parametrize("way", WAYS)
def test_a_loop_writes_through_a_view(way, tmp_path):
    def fill(x, n):
        column = x.T[1]

        def body(i, row):
            ops.AssignAdd()(x[i], row)
            ops.AssignAdd()(column, vm.Tensor([10, 10]))
            return row[::-1]

        return ops.ForiLoop()(0, n, body, x[0]) + 0

    x = vm.Tensor([[1, 2], [3, 4]])
    assert WAYS[way](fill, tmp_path)(x, vm.Tensor(2)).tolist() == [2, 24]
    assert x.tolist() == [[2, 24], [17, 26]]


def test_a_jitted_function_takes_and_returns_views():
    x = tensor([[1, 2], [3, 4]])
    row = vm.jit(lambda column: ops.AssignAdd()(column, column)[:1])(x.T[0])
    row[0] = 9
    gives(x, [[9, 2], [6, 4]])
    x[0, 0] = 5
    gives(row, [5])


def test_a_saved_program_keeps_a_parameter_and_its_view_together(tmp_path):
    w = vm.Parameter(tensor([[1, 2]]), name="w")
    tied = w.T
    gives(reloaded(lambda: (ops.AssignAdd()(w, w), tied + 0)[1], tmp_path)(), [[2], [4]])


def test_a_view_that_nothing_writes_is_traced_as_its_own_op():
    program = vm.trace(lambda x: (x.reshape(2, 1) * 2).T, tensor([1, 2]))
    assert [op.name for op in program.primitives] == ["Reshape", "Mul", "Transpose"]


@pytest.mark.parametrize(
    "call", ["Reshape(x, (2, 1))", "View(x, (1, 2))", "ExpandDims(x, 0)", "Narrow(x, 0, 0, 1)", "Squeeze(x)"]
)
def test_in_a_program_only_a_view_op_gives_a_view(call):
    """As in MindSpore's graphs."""
    program = parsed(f"def main(x):\n y = {call}\n return Depend(y, Assign(y, ZerosLike(y), U))")
    program(x := tensor([1, 2]))
    gives(x, [1, 2])


@pytest.mark.parametrize("name", ["Transpose", "TransposeView"])
def test_the_result_of_a_users_kernel_is_a_view_too(name):
    vm_impl_registry.register(name)(lambda op: lambda x, axes: vm.Tensor(x.asnumpy().T))
    try:
        getattr(ops, name)()(x := tensor([[1, 2]]), (1, 0))[1] = 7
    finally:
        vm_impl_registry.unregister(name)
    gives(x, [[1, 7]])


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (
            lambda x: ops.Assign()(ops.BroadcastToView()(x, (2,)), tensor([5, 6])),
            "BroadcastToView .* overlap",
        ),
        (lambda x: x.T.set_dtype(vm.int8), "Transpose .* shape or dtype"),
        (lambda x: x[:].assign_value(tensor([1, 2])), "StridedSlice .* shape or dtype"),
    ],
)
def test_a_write_that_cannot_reach_the_base_is_refused(write, cause):
    with pytest.raises(ValueError, match=cause):
        write(x := tensor([1]))
    gives(x, [1])


def test_a_view_of_a_tensor_that_has_changed_its_shape_is_refused():
    view = (x := tensor([1, 2]))[1:]
    x.assign_value(tensor([1, 2, 3]))
    with pytest.raises(ValueError, match="has changed its shape"):
        view.asnumpy()


def test_views_nest_deeper_than_pythons_stack():
    view = x = tensor([1, 2])
    for _ in range(1501):
        view = view[::-1]
    view[0] = 7
    assert_same((x, view), (tensor([1, 7]), tensor([7, 1])))


def test_a_deep_copy_keeps_a_view_with_its_base():
    base = tensor([[1, 2], [3, 4]])
    copied, row = copy.deepcopy((base, ops.Unstack()(base.T)[1]))
    ops.AssignAdd()(row, tensor([10, 10]))
    gives(copied, [[1, 12], [3, 14]])
    gives(base, [[1, 2], [3, 4]])


def test_each_link_of_a_long_chain_of_views_writes_the_base():
    base, expected = tensor(np.zeros((2, 3))), np.zeros((2, 3))
    view, twin = base, expected
    for i in range(30):
        view, twin = view.T[::-1], twin.T[::-1]
        view[0, 1] = twin[0, 1] = i
        base[1, 2] = expected[1, 2] = -i
        gives(view, twin)
    gives(base, expected)
