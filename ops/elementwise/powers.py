"""Powers, roots, exponentials and logarithms."""

from ..base import *


@register
class Square(Unary):
    """`x * x`."""

    dtypes = ALL

    def compute(self, x: Array) -> Array:
        return x * x


@register
class Sqrt(FloatUnary):
    """The square root. It is NaN for a negative real."""

    domain = (0.05, 9)

    def compute(self, x: Array) -> Array:
        return np.sqrt(x)


@register
class SqrtGrad(ElementwiseGradient):
    """`grad / (2 * conj(root))`. Sqrt's result comes first, though MindSpore names it `dy`."""

    of = Sqrt
    dtypes = INEXACT

    @full_range
    def compute(self, root: Array, grad: Array) -> Array:
        return grad / (2 * root.conj())

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.y, forward.dy)


@register
class Rsqrt(FloatUnary):
    """`1 / sqrt(x)`."""

    domain = (0.05, 9)

    def compute(self, x: Array) -> Array:
        return 1 / np.sqrt(x)


@register
class RsqrtGrad(ElementwiseGradient):
    """`-dy * conj(y)**3 / 2`, from Rsqrt's result."""

    omits = ("tiny",)  # the cube of its result overflows, unless `dy` is multiplied in first
    of = Rsqrt
    dtypes = INEXACT

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        y = y.conj()
        return -0.5 * dy * y * y * y


@register
class Hypot(Binary):
    """`sqrt(x**2 + y**2)`, with no overflow in the squares."""

    dtypes = REALS
    to_float = True

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.hypot(x, y)


@register
class Pow(Binary):
    """`x ** exponent`. An integer to a negative power is rounded towards zero."""

    dtypes = ALL

    def compute(self, x: Operand, exponent: Operand) -> Array:
        if x.dtype.kind == "i":
            return _integer_power(x, exponent)
        if x.dtype.kind == "f" and exponent.ndim == 0:
            if exponent in (2, 3):  # many times as fast as `pow`
                return x * x if exponent == 2 else x * x * x
            if exponent == 0.5:  # some versions of numpy take the root, which differs at -0 and -inf
                return np.where(x == -np.inf, np.inf, np.sqrt(x) + 0)
        return np.power(x, exponent)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        if draw.dtype.kind == "c":  # back ends differ on the powers of a complex 0
            return draw.plain(shape)
        if draw.dtype.kind in "iu":  # the powers fill the dtype, but do not overflow it
            bound = int(np.iinfo(draw.dtype.numpy).max ** (1 / 3)) if draw.flavour == "wide" else 5
            return draw.between(-bound, bound, shape)
        return draw.between(0.1, 4, shape) if draw.flavour == "plain" else draw(shape)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        if draw.dtype.kind in "iu":
            return (draw.between(0, 3, x.shape),)
        return (draw(x.shape) if draw.flavour in ("ties", "nan", "special") else draw.plain(x.shape),)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        if draw.flavour == "wide" and cls.form != "scalar x":  # the only power that keeps the whole range
            yield call(draw((24,)), 1 if cls.form == "scalar y" else draw.between(1, 1, (24,)))


def _integer_power(x: Array, exponent: Array) -> Array:
    negative = exponent < 0
    require(not (negative & (x == 0)).any(), "the integer 0 is raised to a negative power")
    power = np.power(x, np.where(negative, exponent % 2, exponent))
    return np.where(negative & (x != 1) & (x != -1), 0, power)


@register
class PowTensorScalar(Pow):
    """Pow for a Python number `exponent`."""

    form = "scalar y"


@register
class PowScalarTensor(Pow):
    """Pow for a Python number `x`."""

    form = "scalar x"


@register
class Exp(FloatUnary):
    """`e ** x`."""

    def compute(self, x: Array) -> Array:
        return np.exp(x)


@register
class Exp2(FloatUnary):
    """`2 ** x`."""

    def compute(self, x: Array) -> Array:
        return np.exp2(x)


@register
class Expm1(FloatUnary):
    """`exp(x) - 1`, accurate near 0."""

    def compute(self, x: Array) -> Array:
        return np.expm1(x)


@register
class Log(FloatUnary):
    """The natural logarithm. It is NaN for a negative real."""

    domain = (0.05, 9)

    def compute(self, x: Array) -> Array:
        return np.log(x)


@register
class Log2(Log):
    """The logarithm to base 2."""

    def compute(self, x: Array) -> Array:
        return np.log2(x)


@register
class Log10(Log):
    """The logarithm to base 10."""

    def compute(self, x: Array) -> Array:
        return np.log10(x)


@register
class Log1p(FloatUnary):
    """`log(1 + x)`, accurate near 0."""

    domain = (-0.95, 9)

    def compute(self, x: Array) -> Array:
        if x.dtype.kind != "c":
            return np.log1p(x)
        # numpy's complex log1p adds the 1 first, and so loses a small real part.
        near_zero = 0.5 * np.log1p(np.real(x) * (2 + np.real(x)) + np.imag(x) ** 2) + 1j * np.angle(1 + x)
        return np.where(abs(x) < 0.5, near_zero, np.log(1 + x))


@register
class LogAddExp(Binary):
    """`log(exp(x) + exp(y))`, with no overflow in the exponentials."""

    dtypes = REALS
    to_float = True
    form = "tensors"
    error_scale = "unit"

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.logaddexp(double(x), double(y))  # a result near 0 is a difference of larger terms


@register
class LogAddExp2(LogAddExp):
    """`log2(2**x + 2**y)`, with no overflow in the powers. A wider `y` does not widen the result."""

    def compute(self, x: Leading, y: Operand) -> Array:
        return np.logaddexp2(double(x), double(y))


@register
class Xlogy(Binary):
    """`x * log(y)`, but 0 where `x` is 0 and `y` is not NaN."""

    dtypes = ALL
    to_float = True
    form = "tensors"

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.between(0.05, 9, x.shape) if draw.flavour == "plain" else draw(x.shape),)


@register
class XLogYScalarOther(Xlogy):
    """Xlogy for a Python number `y`."""

    form = "scalar y"


@register
class XLogYScalarSelf(Xlogy):
    """Xlogy for a Python number `x`."""

    form = "scalar x"
