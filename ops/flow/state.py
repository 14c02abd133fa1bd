"""The ops that order effects. docs/effects.md gives their meaning in a program."""

from ...vm.values.monads import Monad, U
from ...vm.values.tensor import snapshot
from ..base import *


def _monad(u: Any) -> Any:
    if not isinstance(u, Monad) and u is not UNKNOWN:
        raise refusal(f"`u` must be a monad, but got {u!r}", TypeError)
    return u


@register
class Load(Structural, Op):
    """The value of the tensor `x` at state `u`. No later write changes it."""

    def infer(self, x: Any, u: Any) -> Any:
        _monad(u)
        return x

    def compute(self, x: Any, u: Any = U) -> Any:
        _monad(u)
        return snapshot(x) if isinstance(x, Tensor) else mapped(snapshot, x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(shape), U) for shape in draw.shapes(empty=False))
        yield refused("a tensor is not a monad", draw((2,)), draw((2,)))


@register
class UpdateState(Structural, Op):
    """The state `u` after `effects`."""

    waits_for = ("u", "effects")

    def compute(self, u: Any, *effects: Any) -> Any:
        return _monad(u)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(U, draw((2,)), (draw(()), 1))
        yield refused("a tensor is not a monad", draw((2,)), U)


@register
class Depend(Structural, Op):
    """`value`, after `effect`. A tensor is passed on itself, and not copied."""

    passes_on = ("value",)
    waits_for = ("effect",)
    picks = True

    def compute(self, value: Any, effect: Any) -> Any:
        return value

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(shape), draw(())) for shape in draw.shapes(empty=False))
        yield refused("the effect is missing", draw((2,)))


@register
class TensorMove(Op):
    """A copy of `x`."""

    widens = False
    extra_dtypes = QUANTISED

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x

    def compute(self, x: Array) -> Array:
        return x
