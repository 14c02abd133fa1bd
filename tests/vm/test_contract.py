"""A mistake in what an op declares is refused when the op is registered."""

import subprocess
import sys
from typing import ClassVar

import pytest
from opvm import ops, vm
from opvm.ops.base import FLOATS, Array, FloatUnary, Gradient, Op
from opvm.registry import reference
from opvm.vm.calls.contract import check_contract
from opvm.vm.primitive import family
from support.worked import gives, tensor


def compute(self, x: Array, step: Array) -> Array:
    return x + step


def made(base=Op, **body):
    return type("Mine", (base,), {"compute": compute, "infer": lambda self, x, step: x, **body})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"wirtes": ("x",)}, "`wirtes` is not a trait .did you mean `writes`"),
        ({"dtype": FLOATS}, "did you mean `dtypes`"),
        ({"mutates": True}, "`mutates` is not a trait"),
        ({"widens": "no"}, "`widens` must be a bool"),
        ({"error_scale": "elements"}, "must be one of 'tensor', 'element'"),
        ({"omits": ("hugh",)}, "must be one of .*'huge'"),
        ({"writes": "x"}, "`writes` must be a tuple"),
        ({"writes": ("stp",)}, "`writes` names 'stp', .* .did you mean `step`"),
        ({"writes": (2,)}, "`writes` names 2, but `compute` takes .x, step"),
        ({"writes": ("x",), "returns": "y"}, "`returns` names 'y'"),
        ({"writes": ("x",), "returns": "step"}, "`returns` names 'step', which is not in `writes`"),
        ({"__annotations__": {"widens": bool}, "widens": False}, "its annotation makes it an attribute"),
        ({"infer": lambda self, x: x}, "`infer` takes .x., but `compute` takes .x, step"),
        ({"infer": lambda self, step, x: x}, "`infer` has `step` where `compute` has `x`"),
        ({"infer": lambda self, x, steps: x}, "`infer` has `steps` where `compute` has `step`"),
        ({"validat": lambda self: None}, "`validat` overrides nothing .did you mean `validate`"),
        ({"sample_args": classmethod(lambda cls, draw, x: ())}, "did you mean `sample_arguments`"),
        ({"argument": classmethod(lambda cls, draw, shape: ())}, "`argument` is not a sample hook"),
        ({"__annotations__": {"write": tuple}, "write": ("x",)}, "did you mean `writes`"),
        ({"limit": 1.0}, "annotate it to make it an attribute"),
        ({"omits": ("HUGE",)}, "must be .'huge',"),
        ({"sample_options": {"step": 2.0}}, "must be a tuple"),
        ({"sample_options": {"stp": (1,)}}, "did you mean `step`"),
        ({"compute": lambda self, x, step: x}, "`x` of `compute` needs an annotation"),
        ({"infer": Op.infer}, "it needs `infer`"),
        ({"base": Gradient, "of": "Tanh"}, "`of` must be a class"),
        ({"sample_atributes": classmethod(lambda cls, draw: {})}, "did you mean `sample_attributes`"),
        (
            {"sample": classmethod(lambda cls, draw: None)},
            "`sample` must be a classmethod that takes .draw, x",
        ),
        ({"refusals": lambda self, draw: ()}, "`refusals` must be a classmethod"),
        ({"base": Gradient, "of": ops.Tanh, "wrt": ("xs",)}, "`wrt` names 'xs', .* .did you mean `x`"),
        ({"base": Gradient}, "needs `of`"),
        ({"base": ops.ReduceSum, "keep_dims": True}, "a new default needs the annotation too"),
    ],
)
def test_a_mistake_is_refused_with_the_nearest_right_name(body, words):
    with pytest.raises(TypeError, match=f"Mine: .*{words}"):
        vm.register(made(**body))
    assert "Mine" not in reference


def test_a_mistake_in_a_base_class_is_found_too():
    with pytest.raises(TypeError, match="did you mean `to_float`"):
        vm.register(made(type("Family", (Op,), {"to_flaot": True})))
    with pytest.raises(TypeError, match="did you mean `writes`"):
        vm.register(type("Mine", (type("Mixin", (), {"write": (0,)}), made()), {}))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (
            {"compute": lambda self, x, step: x[1:]},
            r"`infer` gives float32\[2\], but `compute` returns the shape",
        ),
        ({"compute": lambda self, x, step: None}, "`compute` returns the shape"),
        ({"writes": ("x",)}, "`compute` must return 2 values"),
    ],
)
def test_a_result_that_contradicts_the_declarations_is_a_bug_and_writes_nothing(body, words):
    x = tensor([1, 2])
    with pytest.raises(vm.ReferenceBug, match=words):
        made(**body)()(x, x)
    gives(x, [1, 2])


def test_an_op_may_have_constants_helpers_and_traits_of_its_own():
    @family
    class Mine(FloatUnary):
        LIMIT = 3
        slope: ClassVar[int] = 2

        def scaled(self, x):
            return self.slope * x

        def compute(self, x: Array) -> Array:
            return self.scaled(x).clip(max=self.LIMIT)

    check_contract(Mine, vm.Primitive)
    gives(Mine()(tensor([1, 2])), [2, 3])


@pytest.mark.parametrize("target", ["step", 1])
def test_a_write_goes_by_name_or_by_position(target):
    op, x, step = made(writes=(target,), returns=target)(), tensor([1]), tensor([2])
    assert op(x, step) is step
    gives(step, [3])


def test_an_alias_is_an_op_of_its_own_name():
    assert (ops.TensorAdd().name, issubclass(ops.TensorAdd, ops.Add)) == ("TensorAdd", True)
    gives(ops.TensorAdd()(tensor([1]), tensor([2])), [3])


def test_an_op_is_found_in_a_zip_with_no_source_text(tmp_path, pytestconfig):
    code = f"""
import sys, zipfile, pathlib
root = pathlib.Path({str(pytestconfig.rootpath)!r})
with zipfile.PyZipFile("app.zip", "w") as app:
    app.writestr("opvm/__init__.py", "")
    for package in ("ops", "registry", "vm"):
        app.writepy(root / package, "opvm")
    app.write(root / "vm/calls/keywords.txt", "opvm/vm/calls/keywords.txt")
sys.path.insert(0, "app.zip")
from opvm import ops, vm
assert "app.zip" in sys.modules[ops.Add.__module__].__file__
assert ops.Add()(input=vm.Tensor(1), other=vm.Tensor([2]).sum()).item() == 3
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
