"""The forms of elementwise ops that write their result to the first argument, and return that cell."""

from typing import Any

from ..base import FLOATS, INEXACT, INTS, NUMBERS, Draw, register
from ..base.elementwise import InPlace
from .arithmetic import AddExt, AddScalar, Mul, Muls, Sign, SubExt, SubScalar
from .division import (
    Div,
    DivMod,
    Divs,
    FloorDiv,
    FloorDivScalar,
    RemainderTensorScalar,
    RemainderTensorTensor,
)
from .extrema import ClampScalar, ClampTensor
from .powers import Exp, Log, Sigmoid
from .rounding import Floor
from .special import Erfinv
from .trigonometry import Tanh


@register
class InplaceAddExt(InPlace, AddExt):
    """`x += alpha * y`."""


@register
class InplaceAddsExt(InPlace, AddScalar):
    """`x += alpha * y` for a Python number `y`."""


@register
class InplaceSubExt(InPlace, SubExt):
    """`x -= alpha * y`."""


@register
class InplaceSubScalar(InPlace, SubScalar):
    """`x -= alpha * y` for a Python number `y`."""


@register
class InplaceMul(InPlace, Mul):
    """`x *= y`."""

    form = "tensors"


@register
class InplaceMuls(InPlace, Muls):
    """`x *= y` for a Python number `y`."""


@register
class InplaceDiv(InPlace, Div):
    """`x /= y`."""

    dtypes = INEXACT
    form = "tensors"


@register
class InplaceDivs(InPlace, Divs):
    """`x /= y` for a Python number `y`."""

    dtypes = INEXACT


@register
class InplaceDivMod(InPlace, DivMod):
    """`x = DivMod(x, y, rounding_mode)`. Integers need a rounding mode."""

    dtypes = NUMBERS

    @classmethod
    def rest(cls, draw: Draw) -> tuple[Any, ...]:
        return (draw.choice("trunc", "floor"),) if draw.dtype in INTS else super().rest(draw)


@register
class InplaceDivMods(InplaceDivMod):
    """InplaceDivMod for a Python number `y`."""

    form = "scalar y"


@register
class InplaceFloorDivide(InPlace, FloorDiv):
    """`x //= y`."""

    form = "tensors"


@register
class InplaceFloorDivides(InPlace, FloorDivScalar):
    """`x //= y` for a Python number `y`."""


@register
class InplaceRemainderTensorTensor(InPlace, RemainderTensorTensor):
    """`x %= y`, which has the sign of `y`."""


@register
class InplaceRemainderTensorScalar(InPlace, RemainderTensorScalar):
    """`x %= y` for a Python number `y`."""


@register
class InplaceClampTensor(InPlace, ClampTensor):
    """`x = ClampTensor(x, min, max)`."""


@register
class InplaceClampScalar(InPlace, ClampScalar):
    """`x = ClampScalar(x, min, max)`."""


@register
class InplaceSign(InPlace, Sign):
    """`x = sign(x)`."""


@register
class InplaceFloor(InPlace, Floor):
    """`x = floor(x)`."""


@register
class InplaceExp(InPlace, Exp):
    """`x = exp(x)`."""

    dtypes = INEXACT


@register
class InplaceLog(InPlace, Log):
    """`x = log(x)`."""

    dtypes = INEXACT


@register
class InplaceSigmoid(InPlace, Sigmoid):
    """`x = sigmoid(x)`."""

    dtypes = INEXACT


@register
class InplaceTanh(InPlace, Tanh):
    """`x = tanh(x)`."""

    dtypes = INEXACT


@register
class InplaceErfinv(InPlace, Erfinv):
    """`x = erfinv(x)`."""

    dtypes = FLOATS
