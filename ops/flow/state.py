"""The ops that order effects. docs/effects.md gives their meaning in a program."""

from ...vm import context
from ...vm.values.monads import Monad, U
from ...vm.values.tensor import snapshot, wrap
from ..base import *


def _monad(u: Any) -> Any:
    if not isinstance(u, Monad) and u is not UNKNOWN:
        raise refusal(f"`u` must be a monad, but got {u!r}", TypeError)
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

    waits_for = ("u", "effects")

    def compute(self, u: Any, *effects: Any) -> Any:
        return _monad(u)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(U, draw((2,)), (draw(()), 1))
        yield refused("a tensor is not a monad", draw((2,)), U)


@register
class Depend(Structural, Op):
    """`value`, after `effect`. A cell stays that cell."""

    passes_on = ("value",)
    waits_for = ("effect",)
    picks = True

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


def _lines(value: Any) -> list[str]:
    if isinstance(value, np.ndarray) and value.ndim:
        digits: Any = {"float_kind": "{:.5g}".format} if value.dtype == np.float16 else None
        with np.printoptions(threshold=1000 if value.ndim == 1 else 0, edgeitems=3, formatter=digits):
            return [repr(wrap(value))]
    if isinstance(value, np.ndarray | int | float):
        number = value.item() if isinstance(value, np.ndarray) else value
        return [format(number, "d" if isinstance(number, int) else "g")]
    if not isinstance(value, tuple | list):
        return [str(value)]
    has_tensors = any(isinstance(leaf, np.ndarray) for leaf in leaves(value))
    return [line for item in value for line in _lines(item)] if has_tensors else [str(tuple(value))]


@register
class Print(Op):
    """Prints each argument, and each tensor of a sequence, on a line of its own. The result is a placeholder.

    As in MindSpore's graphs, a 0-d tensor is a bare number of six digits, a lone bool is 1 or 0, and a long
    axis is cut to its first and last three items: beyond 1000 in a vector, and beyond 6 otherwise.
    """

    io = True
    unspecified = (0,)

    def infer(self, *values: Any) -> MetaTensor:
        return MetaTensor(dtypes.int32, (1,))

    def compute(self, *values: Any) -> Array:
        context.emit(*(line for value in values for line in _lines(value)))
        return np.zeros(1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("x is", draw((2,)), 3)
