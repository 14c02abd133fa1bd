"""Ops on truth values and on bits. Any number but 0 is true."""

from ..base import *
from .comparison import Predicate


@register
class LogicalNot(Predicate, Unary):
    """`not x`."""

    def compute(self, x: Array) -> Array:
        return np.logical_not(x)


class Connective(Predicate, Binary):
    """A function of two truth values, which need no common dtype."""

    form = "tensors"
    widens = False


@register
class LogicalAnd(Connective):
    """`x and y`."""

    def compute(self, x: Coefficient, y: Coefficient) -> Array:
        return np.logical_and(x, y)


@register
class LogicalOr(Connective):
    """`x or y`."""

    def compute(self, x: Coefficient, y: Coefficient) -> Array:
        return np.logical_or(x, y)


@register
class LogicalXor(Connective):
    """Whether exactly one of `x` and `y` is true."""

    def compute(self, x: Coefficient, y: Coefficient) -> Array:
        return np.logical_xor(x, y)


@register
class BitwiseNot(Unary):
    """`~x`: each bit is flipped, and a bool is negated."""

    aliases = ("Invert",)
    dtypes = BOOL + INTS

    def compute(self, x: Array) -> Array:
        return ~x


class Bitwise(Binary):
    """A function of each pair of bits."""

    dtypes = BOOL + INTS


@register
class BitwiseAnd(Bitwise):
    """`x & y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x & y


@register
class BitwiseAndTensor(BitwiseAnd):
    """`x & y` for two tensors."""

    form = "tensors"


@register
class BitwiseAndScalar(BitwiseAnd):
    """`x & y` for a Python number `y`."""

    form = "scalar y"


@register
class BitwiseOr(Bitwise):
    """`x | y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x | y


@register
class BitwiseOrTensor(BitwiseOr):
    """`x | y` for two tensors."""

    form = "tensors"


@register
class BitwiseOrScalar(BitwiseOr):
    """`x | y` for a Python number `y`."""

    form = "scalar y"


@register
class BitwiseXor(Bitwise):
    """`x ^ y`."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x ^ y


@register
class BitwiseXorTensor(BitwiseXor):
    """`x ^ y` for two tensors."""

    form = "tensors"


@register
class BitwiseXorScalar(BitwiseXor):
    """`x ^ y` for a Python number `y`."""

    form = "scalar y"


class Shift(Binary):
    """The samples keep the count below the width of the dtype, beyond which back ends differ."""

    dtypes = INTS
    form = "tensors"

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.between(0, 8 * draw.dtype.itemsize - 1, x.shape),)


@register
class LeftShift(Shift):
    """`x << y`. A count that is negative or too large shifts all bits out."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x << y


@register
class RightShift(Shift):
    """`x >> y`, which keeps the sign. A count that is negative or too large shifts all bits out."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return x >> y


@register
class PopulationCount(Unary):
    """The number of bits that are set, as uint8."""

    dtypes = INTS

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.uint8, x.shape)

    def compute(self, x: Array) -> Array:
        bits = np.unpackbits(x.ravel().view(np.uint8))
        return bits.reshape(*x.shape, 8 * x.itemsize).sum(-1, dtype=np.uint8)
