"""Activation functions that are built on the exponential, and their gradients."""

from ..base import *
from .activation import Activation
from .sigmoid import sigmoid, softplus
from .special import erfc

NonZeroFloat = Annotated[float, NOT_ZERO]
Approximation = Annotated[Literal["none", "tanh"], Codes({0: "none", 1: "tanh"})]

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715 * GELU_LINEAR
FAST_GELU_SLOPE = 1.702


def with_tail(formula: Callable[[Array], Array], x: Array, start: float = -5) -> Array:
    """`formula(x)` for a GeLU, in whose tail the exponential magnifies rounding errors, and overflows."""
    return patched(formula(x), x < start, formula, x)


def times_slope(dy: Array, slope: Callable[[Array], Array], x: Array) -> Array:
    """`dy * slope(x)` for a slope that loses digits where it is small: at its zero, and in its tail."""
    slopes = slope(x)
    small = ~(abs(slopes) > 2**17 * np.finfo(x.dtype).eps)
    return patched(dy * slopes, small, lambda dy, x: dy * slope(x), dy, x)


def elu(x: Array, alpha: float) -> Array:
    return np.where(x > 0, x, alpha * np.expm1(x))


def silu_slope(x: Array) -> Array:
    return sigmoid(x) * (1 + x / (1 + np.exp(x)))


def mish_slope(x: Array) -> Array:
    soft = softplus(x)
    return np.tanh(soft) + x * sigmoid(x) / np.cosh(soft) ** 2


def tanh_gelu(x: Array) -> Array:
    # (1 + tanh(u)) / 2 is sigmoid(2 * u), which does not cancel for negative x.
    return x / (1 + np.exp(x * (x * x * -GELU_CUBIC - GELU_LINEAR)))


def tanh_gelu_slope(x: Array) -> Array:
    x = np.clip(x, -30, 30)  # the slope is 0 or 1 from here on, and the cube might overflow
    square = x * x
    gate = sigmoid(x * (GELU_LINEAR + GELU_CUBIC * square))
    return gate * (1 + (1 - gate) * x * (GELU_LINEAR + 3 * GELU_CUBIC * square))


def normal_cdf(x: Array) -> Array:
    from scipy.special import ndtr

    return erfc(-x / math.sqrt(2)) / 2 if x.dtype.char == "g" else ndtr(x)  # scipy has no long double


def erf_gelu(x: Array) -> Array:
    return x * normal_cdf(x)


def erf_gelu_slope(x: Array) -> Array:
    return normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


@register
class Elu(Activation):
    """`x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere."""

    alpha: float = 1.0

    aliases = ("EluExt",)
    error_scale = "unit"
    sample_options = {"alpha": (..., 1.0, 0.5, 2.0)}

    def compute(self, x: Array) -> Array:
        return elu(x, self.alpha)


@register
class EluGrad(ElementwiseGradient):
    """`dy` where `y > 0`, and `dy * (y + 1)` elsewhere, from the result of Elu with an `alpha` of 1."""

    omits = BRANCHING
    of = Elu

    def compute(self, dy: Array, y: Array) -> Array:
        return dy * (np.minimum(y, 0) + 1)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return super().from_forward(forward) if forward.op.alpha == 1 else None


@register
class InplaceElu(InPlace, Activation):
    """`x = Elu(x)`, with `alpha` as an argument."""

    error_scale = "unit"
    sample_options = {"alpha": (..., 0.5, 2)}

    def compute(self, x: Array, alpha: float = 1.0) -> Array:
        return elu(x, alpha)


@register
class EluGradExt(ElementwiseGradient):
    """`dy` where `x > 0`, and `dy * alpha * exp(x)` elsewhere. With `is_result`, `x` is the result."""

    of = Elu

    @full_range
    def compute(self, dy: Array, x: Array, alpha: float = 1.0, is_result: bool = False) -> Array:
        return np.where(x > 0, dy, dy * (x + alpha if is_result else alpha * np.exp(x)))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        is_result = forward.y.ndim % 2 == 1
        return call(forward.dy, forward.y if is_result else forward.args[0], forward.op.alpha, is_result)


@register
class CeLU(Elu):
    """`x` where it is positive, and `alpha * (exp(x / alpha) - 1)` elsewhere."""

    alpha: NonZeroFloat = 1.0

    def compute(self, x: Array) -> Array:
        return np.where(x > 0, x, self.alpha * np.expm1(double(x) / self.alpha))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("alpha is 0", draw((3,)), alpha=0.0)


@register
class SeLU(Activation):
    """`1.0507... * Elu(x)` with an `alpha` of 1.6732... Integers are truncated."""

    dtypes = (dtypes.int8, dtypes.int16, dtypes.int32, *FLOATS)
    omits = ("wide",)  # the result need not fit the dtype
    error_scale = "unit"

    def compute(self, x: Array) -> Array:
        return SELU_SCALE * elu(x * 1.0, SELU_ALPHA)


@register
class SeLUExt(SeLU):
    """SeLU, for floats only."""

    dtypes = FLOATS


@register
class SeluGrad(ElementwiseGradient):
    """`dy * scale` where `y > 0`, and `dy * (y + scale * alpha)` elsewhere, from SeLU's result."""

    of = SeLUExt

    def compute(self, dy: Array, y: Array) -> Array:
        return dy * np.where(y > 0, SELU_SCALE, double(y) + SELU_SCALE * SELU_ALPHA)


@register
class SiLU(Activation):
    """`x * sigmoid(x)`."""

    dtypes = INEXACT

    @full_range
    def compute(self, x: Array) -> Array:
        return x / (1 + np.exp(-x))


@register
class InplaceSiLU(InPlace, SiLU):
    """`x = SiLU(x)`."""


@register
class SiLUGrad(ElementwiseGradient):
    """`dy * sigmoid(x) * (1 + x * sigmoid(-x))`."""

    of = SiLU

    def compute(self, dy: Array, x: Array) -> Array:
        return times_slope(dy, silu_slope, x)


@register
class GeLU(Activation):
    """`x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)))`: the tanh form, as in MindSpore."""

    aliases = ("Gelu",)
    error_scale = "unit"

    def compute(self, x: Array) -> Array:
        return with_tail(tanh_gelu, x)


@register
class GeLUGrad(ElementwiseGradient):
    """`dy` times the derivative of GeLU's tanh form at `x`. The values of `y` are not used."""

    error_scale = "unit"
    of = GeLU

    def infer(self, dy: MetaTensor, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        return super().infer(dy, x)

    def compute(self, dy: Array, x: Array, y: Array) -> Array:
        return times_slope(dy, tanh_gelu_slope, x)


@register
class GeluExt(Activation):
    """`x * P(X <= x)` for a standard normal `X`, or GeLU's tanh form if `approximate` is "tanh"."""

    error_scale = "unit"
    sample_options = {"approximate": (..., "none", "tanh")}

    def compute(self, x: Array, approximate: Approximation = "none") -> Array:
        return with_tail(tanh_gelu if approximate == "tanh" else erf_gelu, x)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there is no such approximation", draw((3,)), "sigmoid")


@register
class GeluGradExt(ElementwiseGradient):
    """`dy` times the derivative of GeluExt at `x`."""

    error_scale = "unit"
    of = GeluExt

    def compute(self, dy: Array, x: Array, approximate: Approximation = "none") -> Array:
        return times_slope(dy, tanh_gelu_slope if approximate == "tanh" else erf_gelu_slope, x)


@register
class FastGeLU(Activation):
    """`x * sigmoid(1.702 * x)`."""

    aliases = ("FastGelu",)

    def compute(self, x: Array) -> Array:
        return with_tail(lambda x: x * sigmoid(FAST_GELU_SLOPE * x), x, start=-12)


@register
class FastGeLUGrad(ElementwiseGradient):
    """`dy` times the derivative of FastGeLU at `x`, which is that of SiLU at `1.702 * x`."""

    of = FastGeLU

    def compute(self, dy: Array, x: Array) -> Array:
        return times_slope(dy, lambda x: silu_slope(FAST_GELU_SLOPE * x), x)


@register
class Softplus(Activation):
    """`log(1 + exp(x))`."""

    def compute(self, x: Array) -> Array:
        return softplus(x)


@register
class SoftplusGrad(ElementwiseGradient):
    """`dy * sigmoid(x)`."""

    of = Softplus

    @full_range
    def compute(self, dy: Array, x: Array) -> Array:
        return dy * sigmoid(x)


def _scaled(x: Array, beta: float) -> Array:
    """`beta * x` as an exponent, whose rounding error the exponential would magnify."""
    return x if beta == 1 else beta * double(x)


@register
class SoftplusExt(Activation):
    """`log(1 + exp(beta * x)) / beta`, or just `x` where `beta * x > threshold`."""

    @full_range
    def compute(self, x: Array, beta: float = 1, threshold: float = 20) -> Array:
        scaled = _scaled(x, beta)
        return np.where(scaled > threshold, x, softplus(scaled) / beta)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.choice((), (2,), (0.5, 1), (2.0, 1.0), (-1.0, 500))


@register
class SoftplusGradExt(ElementwiseGradient):
    """`dy * sigmoid(beta * x)`, or just `dy` where `beta * x > threshold`."""

    of = SoftplusExt

    @full_range
    def compute(self, dy: Array, x: Array, beta: float = 1, threshold: float = 20) -> Array:
        scaled = _scaled(x, beta)
        return np.where(scaled > threshold, dy, dy * sigmoid(scaled))


@register
class LogSigmoid(Activation):
    """`log(sigmoid(x))`, and a buffer in which a back end may keep anything for its own gradient op."""

    unspecified = (1,)
    result_names = ("y", "buffer")

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, ...]:
        return x, x

    def compute(self, x: Array) -> tuple[Array, ...]:
        return -softplus(-x), np.exp(-abs(x))  # what a gradient kernel that reads the buffer usually expects


@register
class LogSigmoidGrad(ElementwiseGradient):
    """`dy * sigmoid(-x)`. The buffer is not used."""

    of = LogSigmoid

    def infer(self, dy: MetaTensor, x: MetaTensor, buffer: MetaTensor) -> MetaTensor:
        return super().infer(dy, x)

    @full_range
    def compute(self, dy: Array, x: Array, buffer: Array) -> Array:
        return dy * sigmoid(-x)


@register
class Mish(Activation):
    """`x * tanh(log(1 + exp(x)))`."""

    aliases = ("MishExt",)

    @full_range
    def compute(self, x: Array) -> Array:
        return x * np.tanh(softplus(x))


@register
class MishGradExt(ElementwiseGradient):
    """`dy * (tanh(s) + x * sigmoid(x) / cosh(s)**2)`, where `s = log(1 + exp(x))`."""

    of = Mish

    def compute(self, dy: Array, x: Array) -> Array:
        return times_slope(dy, mish_slope, x)


@register
class Softsign(Activation):
    """`x / (1 + |x|)`."""

    def compute(self, x: Array) -> Array:
        return x / (1 + abs(x))
