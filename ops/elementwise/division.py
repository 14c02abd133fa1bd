"""Quotients, remainders and common divisors.

Integers are divided exactly. An integer division by zero has no result, and is refused.
"""

from ..base import *
from .arithmetic import Addcmul, AddcmulExt

RoundingMode = Annotated[Literal["trunc", "floor"], Codes({1: "trunc", 2: "floor"})]


def _is_whole(x: Array) -> bool:
    return x.dtype.kind in "biu"


def _divisor(y: Array) -> Array:
    require(not _is_whole(y) or np.count_nonzero(y) == y.size, "an integer is divided by zero")
    return y


@full_range
def _floored(x: Array, y: Array) -> Array:
    return x // _divisor(y) if _is_whole(x) else np.floor(double(x) / double(y))


def _truncated(x: Array, y: Array) -> Array:
    return (x - np.fmod(x, _divisor(y))) // y if _is_whole(x) else np.trunc(x / y)


def quotient(x: Array, y: Array) -> Array:
    """`x / y` in the dtype of the operands, as in C."""
    return _truncated(x, y) if _is_whole(x) else x / y


def _draw_divisor(draw: Draw, shape: Shape) -> Array:
    """Only a real float has a defined quotient by zero."""
    return draw.divisors(shape, may_be_zero=draw.dtype in FLOATS)


class Division(Binary):
    """A quotient or a remainder."""

    dtypes = REALS

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (_draw_divisor(draw, x.shape),)


class ByNumber(Division):
    """Its divisor is a Python number."""

    form = "scalar y"


@register
class Div(Division):
    """`x / y`. Integers give float32, and a 0-d tensor is promoted like a Python number."""

    dtypes = ALL
    to_float = True
    zero_d_yields = True

    def compute(self, x: Operand, y: Operand) -> Array:
        return x / y


@register
class Divs(Div):
    """`x / y` for a Python number `y`."""

    form = "scalar y"


@register
class RealDiv(Division):
    """`x / y`. Integers stay integers, and are rounded towards zero."""

    dtypes = NUMBERS

    def compute(self, x: Operand, y: Operand) -> Array:
        return quotient(x, y)


@register
class DivNoNan(Binary):
    """`x / y`, but 0 where `y` is 0. Integers are rounded towards zero."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.where(y == 0, np.zeros_like(y), quotient(x, np.where(y == 0, np.ones_like(y), y)))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.divisors(x.shape, may_be_zero=True),)


@register
class Xdivy(Division):
    """`x / y`, but 0 where `x` is 0."""

    dtypes = NUMBERS
    to_float = True

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.where(x == 0, 0, x / y)


@register
class FloorDiv(Division):
    """`floor(x / y)`."""

    dtypes = BOOL + REALS

    def compute(self, x: Operand, y: Operand) -> Array:
        return _floored(x, y)


@register
class FloorDivScalar(ByNumber, FloorDiv):
    """`floor(x / y)` for a Python number `y`."""


@register
class TruncateDiv(Division):
    """`x / y`, rounded towards zero."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return _truncated(x, y)


@register
class DivMod(Division):
    """Div, FloorDiv or TruncateDiv, as `rounding_mode` says. Despite its name it gives no remainder."""

    dtypes = ALL
    zero_d_yields = True
    form = "tensors"

    def infer(self, x: MetaTensor, y: MetaTensor, rounding_mode: str | None) -> MetaTensor:
        result = super().infer(x, y)
        require(
            not rounding_mode or y.dtype not in COMPLEX, "a complex quotient cannot be rounded", TypeError
        )
        return result if rounding_mode or y.dtype in INEXACT else MetaTensor(dtypes.float32, result.shape)

    def compute(self, x: Operand, y: Operand, rounding_mode: RoundingMode | None = None) -> Array:
        return {None: np.divide, "trunc": _truncated, "floor": _floored}[rounding_mode](x, y)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        mode = () if draw.dtype.kind in "bc" else draw.choice((), (None,), ("trunc",), ("floor",))
        return *super().sample_arguments(draw, x), *mode

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        y = 2 if cls.form == "scalar y" else _draw_divisor(draw, (3,))
        yield refused("there is no such rounding mode", draw((3,)), y, "ceil")


@register
class DivMods(DivMod):
    """DivMod for a Python number `y`."""

    form = "scalar y"


@register
class FloorMod(Division):
    """`x - y * floor(x / y)`, which has the sign of `y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.remainder(x, _divisor(y))


@register
class RemainderTensorTensor(FloorMod):
    """FloorMod of two tensors."""

    form = "tensors"


@register
class RemainderTensorScalar(ByNumber, FloorMod):
    """FloorMod for a Python number `y`."""


@register
class RemainderScalarTensor(FloorMod):
    """FloorMod for a Python number `x`. As in MindSpore, that is promoted like a float32 or int64 tensor."""

    dtypes = tuple(each for each in REALS if each is not dtypes.uint64)
    form = "scalar x"

    def compute(self, x: StrongOperand, y: Operand) -> Array:
        return super().compute(x, y)


@register
class Mod(Division):
    """`x - y * trunc(x / y)`, which has the sign of `x`."""

    aliases = ("TruncateMod",)

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.fmod(x, _divisor(y))


@register
class FmodTensor(Mod):
    """Mod of two tensors."""

    form = "tensors"


@register
class FmodScalar(ByNumber, Mod):
    """Mod for a Python number `y`."""


@register
class Addcdiv(Addcmul):
    """`x + value * a / b`. With integers, `value * a / b` is rounded towards zero."""

    @full_range
    def compute(self, x: Promoted, a: Promoted, b: Promoted, value: Coefficient) -> Array:
        return x + quotient(value.astype(x.dtype) * a, b)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        a, b, value = super().sample_arguments(draw, x)
        if draw.flavour == "wide":  # the quotient of a product that overflows differs between kernels
            value = np.ones_like(value)
        return a, _draw_divisor(draw, b.shape), value


@register
class AddcdivExt(AddcmulExt):
    """`x + value * a / b` for a Python number `value`. Wider `a` and `b` do not widen the result."""

    dtypes = INEXACT

    @full_range
    def compute(self, x: Leading, a: Promoted, b: Promoted, value: Coefficient = ONE) -> Array:
        return x + value.astype(x.dtype) * a / b


@register
class Reciprocal(FloatUnary):
    """`1 / x`."""

    def compute(self, x: Array) -> Array:
        return 1 / x


@register
class Inv(Unary):
    """`1 / x`. Integers stay integers, and are rounded towards zero."""

    def compute(self, x: Array) -> Array:
        return quotient(np.ones((), x.dtype), x)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return _draw_divisor(draw, shape)


@register
class ReciprocalGrad(ElementwiseGradient):
    """`-dy * conj(y)**2`, from Reciprocal's result."""

    of = Reciprocal
    dtypes = INEXACT

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        return -dy * y.conj() * y.conj()


@register
class InvGrad(ReciprocalGrad):
    """`-dy * y**2`, from Inv's result. As in MindSpore, a complex `y` is not conjugated."""

    of = Inv

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        return -dy * y * y


@register
class Gcd(Binary):
    """The greatest common divisor, which is never negative."""

    dtypes = INTS
    form = "tensors"

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.gcd(x, y)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        """Never the lowest integer, whose magnitude the dtype cannot hold."""
        x = draw(shape)
        return np.maximum(x, cast(-np.iinfo(x.dtype).max, draw.dtype)) if draw.dtype in SIGNED else x

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (cls.sample_data(draw, x.shape),)


@register
class Lcm(Binary):
    """The least common multiple of `|x|` and `|y|`. It wraps if it does not fit."""

    dtypes = INTS
    omits = ("wide",)

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.lcm(x, y)
