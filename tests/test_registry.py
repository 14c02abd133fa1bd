import functools
import subprocess
import sys

import attrs
import pytest
from opvm import ops, vm
from opvm.registry import Registry, UnknownOpError, get_vm_impl_fn, reference, vm_impl_registry
from support.programs import parsed
from support.worked import gives, tensor


@pytest.fixture
def registry():
    yield vm_impl_registry
    for name in vm_impl_registry.names():
        vm_impl_registry.unregister(name)


def test_a_users_getter_lies_over_the_reference(registry):
    @registry.register(ops.Square)
    @registry.register("Neg")
    def sevens(self):
        return lambda x: tensor([7])

    for op in (ops.Square(), ops.Neg()):
        gives(get_vm_impl_fn(op)(tensor([3])), [7])
        gives(op(tensor([3])), [7])
    gives(reference.get("Square")(ops.Square())(tensor([3])), [9])
    gives(get_vm_impl_fn(ops.Abs())(tensor([-3])), [3])


def test_a_getter_reads_attributes_by_mindspores_names(registry):
    registry.register("MaxPool")(lambda self: lambda x: (self.pad_mode, self.data_format))
    assert ops.MaxPool(pad_mode="SAME")(None) == ("same", "NCHW")


def test_the_reference_is_sealed():
    with pytest.raises(TypeError, match="sealed"):
        reference.register("Square")
    with pytest.raises(ValueError, match="sealed"):
        vm.register(type("Square", (vm.Primitive,), {}))


def test_an_unknown_name_gets_near_ones():
    with pytest.raises(UnknownOpError, match="did you mean ReduceSum"):
        reference.get("reduce_sum")
    with pytest.raises(AttributeError, match="did you mean Conv2D"):
        _ = ops.Conv2d


def test_a_program_runs_on_a_registry_of_ones_own_and_notices_new_getters():
    program, mine = parsed("def main(x):\n return Square(x)"), Registry()
    gives(program.run(tensor([3]), registry=mine), [9])
    mine.register(ops.Square)(lambda self: lambda x: x + x)
    gives(program.run(tensor([3]), registry=mine), [6])
    gives(program(tensor([3])), [9])
    gives(program.run(tensor([3]), registry=reference), [9])


@pytest.mark.parametrize("takes_monad", [False, True])
def test_the_monad_is_an_optional_last_argument(takes_monad):
    mine, seen = Registry(), []

    def with_monad(variable, value, u=None):
        seen.append(u)
        return variable.assign_value(value)

    mine.register("Assign")(lambda self: with_monad if takes_monad else lambda a, b: with_monad(a, b))
    program = parsed("w = Parameter(Tensor([1.0]))\ndef main(x):\n return Assign(w, x, U)")
    program.run(tensor([5]), registry=mine)
    gives(program.parameters["w"], [5])
    assert seen == [vm.U if takes_monad else None]


def test_partial_can_be_replaced_like_any_op():
    mine = Registry()
    mine.register("Partial")(lambda self: functools.partial)
    program = parsed(
        "def main(x):\n f = Partial(minus, x)\n return f(1)\ndef minus(a, b):\n return Sub(a, b)"
    )
    gives(program.run(tensor([5]), registry=mine), [4])


def test_unknown_ops_are_refused_together_before_anything_runs(capsys):
    program = parsed('def main(x):\n Print("ran", IO)\n y = Squar(x)\n return Twice(y, factor=2)')
    with pytest.raises(UnknownOpError, match=r"'Squar' \(did you mean Square.*'Twice'") as caught:
        program(tensor([3]))
    assert (caught.value.names, capsys.readouterr().out) == (["Squar", "Twice"], "")
    mine = Registry()
    mine.register("Squar")(lambda self: ops.Square())
    mine.register("Twice")(lambda self: lambda x: x * self.factor)
    gives(program.run(tensor([3]), registry=mine), [18])


def test_a_primitive_may_be_an_attrs_class_of_the_users():
    @attrs.frozen
    class Scale(vm.Primitive):
        factor: float = 2.0

        def infer(self, x):
            return x

        def compute(self, x):
            return x * self.factor

    gives(Scale(3)(tensor([2])), [6])


def test_an_op_pack_loads_from_its_entry_point(tmp_path):
    (tmp_path / "pack.py").write_text("from opvm import vm\nvm.register(type('Mine', (vm.Primitive,), {}))")
    (tmp_path / "pack-1.dist-info").mkdir()
    (tmp_path / "pack-1.dist-info/METADATA").write_text("Name: pack\nVersion: 1\n")
    (tmp_path / "pack-1.dist-info/entry_points.txt").write_text("[opvm.ops]\npack = pack\n")
    code = "from opvm.registry import reference; assert {'Mine', 'Add'} <= set(reference.names())"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize("wrong", ["Add", ops.Add])
def test_an_implementation_is_resolved_for_a_primitive_only(wrong):
    with pytest.raises(TypeError, match="takes a primitive"):
        get_vm_impl_fn(wrong)
