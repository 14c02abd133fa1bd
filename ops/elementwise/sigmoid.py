"""The logistic function, its integral and its inverse."""

from ..base import *


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def softplus(x: Array) -> Array:
    """`log(1 + exp(x))`, with no overflow. It is several times as fast as `np.logaddexp`."""
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def logit(x: Array) -> Array:
    """`log(x / (1 - x))`, with no loss where that quotient is near 1."""
    return np.where(x < 0.25, np.log(x / (1 - x)), np.log1p((2 * x - 1) / (1 - x)))


@register
class Sigmoid(FloatUnary):
    """`1 / (1 + exp(-x))`."""

    @full_range
    def compute(self, x: Array) -> Array:
        if x.dtype.kind == "c":  # a complex overflow gives NaN, where a real one gives the limit
            return np.where(np.real(x) < 0, np.exp(x) / (1 + np.exp(x)), sigmoid(x))
        return sigmoid(x)


@register
class SigmoidGrad(ElementwiseGradient):
    """`dy * conj(y * (1 - y))`, from Sigmoid's result."""

    of = Sigmoid
    dtypes = INEXACT

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        return dy * (y * (1 - y)).conj()


@register
class Logit(FloatUnary):
    """`log(x / (1 - x))`. Unless `eps` is negative, `x` is first clamped to `[eps, 1 - eps]`."""

    eps: float = -1.0

    dtypes = BOOL + REALS
    domain = (0.02, 0.98)
    sample_options = {"eps": (..., 2.0**-10, 0.25)}

    def compute(self, x: Array) -> Array:
        x = double(x)
        if self.eps < 0:
            return logit(x)
        bound = logit(np.array(self.eps))  # the result is clamped, since `1 - eps` may round to 1
        return np.where(x < self.eps, bound, np.where(1 - x < self.eps, -bound, logit(x)))


@register
class LogitGrad(ElementwiseGradient):
    """`dy / (x * (1 - x))`. It is 0 where Logit clamps, and NaN outside [0, 1] if it does not."""

    eps: float = -1.0

    of = Logit

    def compute(self, dy: Array, x: Array) -> Array:
        margin, outside = (self.eps, 0) if self.eps >= 0 else (0, np.nan)
        above = x >= 1 if 0 < margin < np.finfo(x.dtype).epsneg else x > 1 - margin
        return np.where((x < margin) | above, outside, dy / (x * (1 - x)))
