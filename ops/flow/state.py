"""The ops that order effects. docs/effects.md gives their meaning in a program."""

from typing import Any

import numpy as np

from ...vm import console
from ...vm.values.monads import Monad, U
from ...vm.values.tensor import Tensor, snapshot, wrap
from ...vm.values.trees import mapped
from ..base import UNKNOWN, Array, Draw, MetaTensor, Op, Samples, Structural, call, dtypes, refused, register


def _monad(u: Any) -> Any:
    if not isinstance(u, Monad) and u is not UNKNOWN:
        raise TypeError(f"`u` must be a monad, but got {u!r}")
    return u


@register
class Load(Structural, Op):
    """The value of the cell `x` at state `u`. No later write changes it."""

    def infer(self, x: Any, u: Any) -> Any:
        _monad(u)
        return x

    def compute(self, x: Any, u: Any = U) -> Any:
        _monad(u)
        return snapshot(x) if isinstance(x, Tensor) else mapped(snapshot, x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((2, 3)), U)
        yield refused("a tensor is not a monad", draw((2,)), draw((2,)))


@register
class UpdateState(Structural, Op):
    """The state `u` after `effects`."""

    def compute(self, u: Any, *effects: Any) -> Any:
        return _monad(u)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(U, draw((2,)), (draw(()), 1))
        yield refused("a tensor is not a monad", draw((2,)), U)


@register
class Depend(Structural, Op):
    """`value`, after `effect`. A cell stays that cell."""

    def compute(self, value: Any, effect: Any) -> Any:
        return value

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((2, 3)), draw(()))
        yield refused("the effect is missing", draw((2,)))


@register
class TensorMove(Op):
    """A copy of `x`."""

    widens = False

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x

    def compute(self, x: Array) -> Array:
        return x

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(shape)) for shape in draw.shapes())
        yield refused("None is not a tensor", None)


@register
class Print(Op):
    """Prints each argument on a line of its own. The result is a placeholder."""

    io = True
    unspecified = (0,)

    def infer(self, *values: Any) -> MetaTensor:
        return MetaTensor(dtypes.int32, (1,))

    def compute(self, *values: Any) -> Array:
        shown = mapped(lambda leaf: wrap(leaf) if isinstance(leaf, np.ndarray) else leaf, values)
        console.emit(*(value if isinstance(value, str) else repr(value) for value in shown))
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("x is", draw((2,)), 3)
