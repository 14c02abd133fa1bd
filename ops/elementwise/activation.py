"""Activation functions that are made of straight or simple pieces, and their gradients."""

from ..base import *


def only_where(passes: Array, values: Array) -> Array:
    """`values` where `passes` and 0 elsewhere."""
    # Multiplying the bits is several times as fast as np.where, and makes no NaN of a blocked infinity.
    return (values.view(f"i{values.itemsize}") * passes).view(values.dtype)


def _require_in_range(x: MetaTensor, **numbers: float) -> None:
    """Each of the named numbers lies in the range of `x`, if that holds integers."""
    for name, number in numbers.items() if x.dtype in SIGNED else ():
        bound = 2 ** (8 * x.dtype.itemsize - 1)
        require(
            (number >= -bound) & (number < bound), f"`{name}` must fit in {x.dtype.name}, but is {number}"
        )


class Activation(Unary):
    """A function of one float tensor."""

    dtypes = FLOATS


@register
class ReLU(Activation):
    """`max(x, 0)`. NaN stays NaN."""

    aliases = ("ReLUV3",)
    dtypes = REALS

    def compute(self, x: Array) -> Array:
        zeros = np.zeros_like(x)  # with a scalar, numpy's maximum takes three times as long
        return np.maximum(x, zeros, out=zeros)


@register
class InplaceReLU(InPlace, ReLU):
    """`x = ReLU(x)`."""


@register
class ReluGrad(ElementwiseGradient):
    """`dy` where `x > 0`, and 0 elsewhere. ReLU's result will do for `x`."""

    omits = BRANCHING
    of = ReLU
    dtypes = REALS

    def compute(self, dy: Array, x: Array) -> Array:
        return only_where(x > 0, dy)


@register
class ReLU6(Activation):
    """`min(max(x, 0), 6)`."""

    dtypes = REALS

    def compute(self, x: Array) -> Array:
        return np.clip(x, 0, 6)


@register
class ReLU6Grad(ElementwiseGradient):
    """`dy` where `0 < x <= 6`, and 0 elsewhere. As in MindSpore, the gradient passes at 6."""

    omits = BRANCHING
    of = ReLU6

    def compute(self, dy: Array, x: Array) -> Array:
        return only_where((x > 0) & (x <= 6), dy)


@register
class LeakyReLUExt(Activation):
    """`x` where it is positive, and `negative_slope * x` elsewhere."""

    sample_options = {"negative_slope": (..., 0.2, 3, -0.5)}

    def compute(self, x: Array, negative_slope: float = 0.01) -> Array:
        return np.where(x > 0, x, negative_slope * x)


@register
class LeakyReLUGradExt(ElementwiseGradient):
    """`dy` where `x > 0`, and `negative_slope * dy` elsewhere. With `is_result`, `x` is the result."""

    omits = BRANCHING
    of = LeakyReLUExt

    def infer(self, dy: MetaTensor, x: MetaTensor, negative_slope: float, is_result: bool) -> MetaTensor:
        require(not is_result or negative_slope >= 0, "`is_result` needs a `negative_slope` of 0 or more")
        return super().infer(dy, x)

    def compute(self, dy: Array, x: Array, negative_slope: float = 0.01, is_result: bool = False) -> Array:
        return np.where(x > 0, dy, negative_slope * dy)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, slope = forward.args
        is_result = slope > 1
        return call(forward.dy, forward.y if is_result else x, slope, is_result)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the slope is negative, and `x` is the result", draw((3,)), draw((3,)), -0.5, True)


@register
class Hardtanh(Activation):
    """`min(max(x, min_val), max_val)`."""

    dtypes = SIGNED + FLOATS

    def infer(self, x: MetaTensor, min_val: float, max_val: float) -> MetaTensor:
        _require_in_range(x, min_val=min_val, max_val=max_val)
        return x

    def compute(self, x: Array, min_val: int | float = -1, max_val: int | float = 1) -> Array:
        return np.clip(x, x.dtype.type(min_val), x.dtype.type(max_val))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.choice((), (-2, 3), (0.5, 2.5), (0,))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        if draw.dtype is dtypes.int8:
            yield refused("a bound does not fit in int8", draw((3,)), -1, 300)


@register
class InplaceHardtanh(InPlace, Hardtanh):
    """`x = Hardtanh(x, min_val, max_val)`."""


@register
class HardtanhGrad(ElementwiseGradient):
    """0 where `x <= min_val` or `x >= max_val`, and `dy` between them."""

    omits = BRANCHING
    of = Hardtanh

    def compute(self, dy: Array, x: Array, min_val: float = -1, max_val: float = 1) -> Array:
        return np.where((x <= min_val) | (x >= max_val), 0, dy)


@register
class Threshold(Activation):
    """`value` where `x <= threshold`, and `x` elsewhere."""

    dtypes = SIGNED + FLOATS

    def infer(self, x: MetaTensor, threshold: float, value: float) -> MetaTensor:
        _require_in_range(x, value=value)
        return x

    def compute(self, x: Array, threshold: int | float, value: int | float) -> Array:
        return np.where(x <= threshold, x.dtype.type(value), x)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.number(), draw.number()

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        if draw.dtype is dtypes.int8:
            yield refused("the value does not fit in int8", draw((3,)), 1, 300)


@register
class InplaceThreshold(InPlace, Threshold):
    """`x = Threshold(x, threshold, value)`."""


@register
class ThresholdGrad(ElementwiseGradient):
    """0 where `x <= threshold`, and `dy` elsewhere."""

    omits = BRANCHING
    of = Threshold

    def compute(self, dy: Array, x: Array, threshold: float) -> Array:
        return np.where(x <= threshold, 0, dy)


@register
class HSigmoid(Activation):
    """`ReLU6(x + 3) / 6`. Integers are truncated."""

    dtypes = SIGNED + FLOATS

    def compute(self, x: Array) -> Array:
        return (np.clip(x, -3, 3) + 3) / 6


@register
class HSigmoidGrad(ElementwiseGradient):
    """0 where `|x| >= 3`, and `dy / 6` elsewhere."""

    omits = BRANCHING
    of = HSigmoid

    def compute(self, dy: Array, x: Array) -> Array:
        return np.where(abs(x) >= 3, 0, dy / 6)


@register
class HSwish(Activation):
    """`x * ReLU6(x + 3) / 6`, which is 0 at minus infinity. Integers are truncated."""

    dtypes = SIGNED + FLOATS
    omits = ("special",)  # the formula as it is written gives NaN there

    def compute(self, x: Array) -> Array:
        inner = np.clip(x, -3, 3)
        return np.where(x > 3, x, (inner * (inner + 3) / 6).astype(x.dtype))


@register
class HSwishGrad(ElementwiseGradient):
    """0 below -3, `dy` above 3, and `dy * (2 * x + 3) / 6` from -3 to 3, both included."""

    omits = BRANCHING
    of = HSwish

    def compute(self, dy: Array, x: Array) -> Array:
        return np.where(x < -3, 0, np.where(x > 3, dy, dy * ((2 * x + 3) / 6)))


class Shrink(Activation):
    """Zeroes the values within `lambd` of 0."""

    sample_options = {"lambd": (..., 0.0, 1.0, 2.5)}


@register
class HShrink(Shrink):
    """0 where `|x| <= lambd`, and `x` elsewhere."""

    lambd: float = 0.5

    def compute(self, x: Array) -> Array:
        return np.where(abs(x) <= self.lambd, 0, x)


@register
class HShrinkGrad(ElementwiseGradient):
    """0 where `|x| <= lambd`, and `dy` elsewhere."""

    lambd: float = 0.5

    omits = BRANCHING
    of = HShrink

    def compute(self, dy: Array, x: Array) -> Array:
        return np.where(abs(x) <= self.lambd, 0, dy)


@register
class SoftShrink(Shrink):
    """`x` moved towards 0 by `lambd`, and no further than 0."""

    lambd: NonNegativeFloat = 0.5

    def compute(self, x: Array) -> Array:
        return x - np.clip(x, -self.lambd, self.lambd)


@register
class SoftShrinkGrad(HShrinkGrad):
    """0 where `|x| <= lambd`, and `dy` elsewhere."""

    of = SoftShrink
