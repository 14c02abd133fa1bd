"""Ops that leave a value alone."""

from opvm import ops
from support.worked import covers, gives, tensor


@covers("identity", "Reusing", "InsertGradientOf", "HookBackward")
def test_a_marker_passes_its_argument_on_and_calls_no_hook():
    x, calls = tensor([1, 2]), []
    for op in (
        ops.identity(),
        ops.Reusing(),
        ops.InsertGradientOf(calls.append),
        ops.HookBackward(calls.append),
    ):
        assert op(x) is x
    assert ops.Reusing()(len) is len
    assert not calls


@covers("TensorDump", "DumpGradient")
def test_a_dump_writes_no_file(tmp_path):
    x, path = tensor([1, 2]), str(tmp_path / "x.npy")
    ops.TensorDump("in")(path, x)
    assert ops.DumpGradient()(path, x, "out") is x
    assert not list(tmp_path.iterdir())


@covers("MoveTo", "_DynamicLossScale")
def test_a_move_and_a_loss_scale_keep_the_value():
    gives(ops.MoveTo()(tensor([1, 2]), "Ascend", False), [1, 2])
    gives(ops._DynamicLossScale()(tensor([1, 2]), tensor(1024)), [1, 2])
