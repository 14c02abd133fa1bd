"""The forms of elementwise ops that write their result to the first argument, and return that tensor."""

from ..base import *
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
from .powers import Exp, Log
from .rounding import Floor
from .sigmoid import Sigmoid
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

    form = "tensors"


@register
class InplaceDivs(InPlace, Divs):
    """`x /= y` for a Python number `y`."""


@register
class InplaceDivMod(InPlace, DivMod):
    """`x = DivMod(x, y, rounding_mode)`. Integers need a rounding mode."""

    dtypes = NUMBERS

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        y, *mode = super().sample_arguments(draw, x)
        return (y, draw.choice("trunc", "floor")) if draw.dtype in INTS else (y, *mode)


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


@register
class InplaceLog(InPlace, Log):
    """`x = log(x)`."""


@register
class InplaceSigmoid(InPlace, Sigmoid):
    """`x = sigmoid(x)`."""


@register
class InplaceTanh(InPlace, Tanh):
    """`x = tanh(x)`."""


@register
class InplaceErfinv(InPlace, Erfinv):
    """`x = erfinv(x)`."""


@register
class InplaceZero(InPlace, Unary):
    """`x[...] = 0`."""

    dtypes = ALL
    widens = False

    def compute(self, x: Array) -> Array:
        return np.zeros_like(x)


@register
class InplaceStopGradient(InPlace, Unary):
    """`x` itself. It only matters when a graph is differentiated."""

    dtypes = ALL
    widens = False

    def compute(self, x: Array) -> Array:
        return x


class Overwrite(InPlace):
    """Writes a value of any dtype, which is broadcast and converted as in Cast."""

    dtypes = ALL
    widens = False
    refused_shapes = {"the value does not broadcast": [(3,), (2, 3)]}

    def infer(self, x: MetaTensor, value: MetaTensor, *_: Any) -> MetaTensor:
        require_broadcasts_to(x.shape, value=value)
        return x

    def compute(self, x: Array, value: Coefficient) -> Array:
        return np.full_like(x, cast(value, dtypes.dtype(x.dtype)))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(()),)


@register
class InplaceCopy(Overwrite):
    """`x[...] = src`, broadcast and converted to the dtype of `x`."""

    extra_dtypes = FLOAT8

    def compute(
        self,
        x: Array,
        src: Annotated[np.ndarray, Role(ALL + FLOAT8, numbers=True)],
        non_blocking: bool = False,
    ) -> Array:
        return super().compute(x, src)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        shape = draw.broadcastable(x.shape)
        return (draw.choice(draw(shape), draw.between(0, 100, shape, dtypes.float32)),)


@register
class InplaceFillTensor(Overwrite):
    """`x[...] = value` for a 0-d tensor `value`."""


@register
class InplaceFillScalar(Overwrite):
    """`x[...] = value` for a Python number `value`."""

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.number(),)
