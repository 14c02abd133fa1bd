"""Ops that mark a value for MindSpore's compiler, its gradients or its devices, and leave the value alone."""

from ..array.identity import Identity
from ..base import *
from .reports import TensorSummary

Side = Literal["in", "out"]
"""On which side of a redistribution between devices a tensor is dumped."""


class Marker(Structural, Op):
    """It passes a tensor on itself, and not a copy."""

    passes_on = ("x",)
    picks = True

    def compute(self, x: Any) -> Any:
        return x

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(shape)) for shape in draw.shapes(empty=False))
        yield refused("the argument is missing")


@register
class identity(Marker):
    """`x` itself."""


@register
class Reusing(Marker):
    """`x` itself: a function that MindSpore is not to inline."""


@register
class InsertGradientOf(Marker):
    """`x` itself. MindSpore calls `f` on its gradient. The reference takes none, so it never calls `f`."""

    f: Any = None


@register
class HookBackward(Marker):
    """`x` itself. As in `InsertGradientOf`, `hook_fn` is never called."""

    hook_fn: Any = None
    cell_id: str = ""


@register
class DumpGradient(Marker):
    """`x` itself. MindSpore saves its gradient under `path`; the reference writes no file."""

    def compute(self, path: Any, x: Any, input_output: Any) -> Any:
        return x

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call("gradient", draw(x), draw.choice("in", "out")) for x in draw.shapes(empty=False))
        yield refused("the path is missing", draw((2, 3)))


@register
class TensorDump(TensorSummary):
    """In MindSpore, saves a tensor under a path. The reference writes no file where a program says."""

    input_output: Side = "out"


@register
class MoveTo(Identity):
    """A copy of `x`. The reference has one memory, so the device makes no difference."""

    def compute(self, x: Array, to: Literal["CPU", "Ascend"] = "CPU", blocking: bool = True) -> Array:
        return x


@register
class _DynamicLossScale(Identity):
    """The value of `x`. `loss_scale` concerns only its gradient."""

    layer: int = -1

    dtypes = FLOATS

    def compute(self, x: Array, loss_scale: Coefficient) -> Array:
        return x

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.between(2, 1024, ()),)
