"""Fake quantisation whose range is learned by gradient descent: LSQ and ULQ."""

from ..base import *
from .fake import Delay
from .levels import *


class LearnedScale(Channelwise):
    neg_trunc: bool

    omits = BRANCHING

    def levels(self, x: Array, alpha: Array, quant_max: Array) -> Levels:
        require((quant_max > 0).all(), "`quant_max` must be positive")
        count = double(quant_max).reshape(())
        return Levels(self.against(x, alpha) / count, -count * (not self.neg_trunc), count)

    def gradients(self, dy: Array, x: Array, alpha: Array, quant_max: Array) -> tuple[Array, Array]:
        """That of `x`, and each element's share in that of `alpha`."""
        levels = self.levels(x, alpha, quant_max)
        position = levels.position(x)
        inside = levels.holds(position)
        slope = (levels.level(position) - np.where(inside, position, 0)) / levels.highest
        return np.where(inside, dy, 0), dy * slope

    def data_type(self, x: MetaTensor, alpha: MetaTensor, quant_max: MetaTensor) -> MetaTensor:
        require_shape((1,), quant_max=quant_max)
        return self.checked(x, alpha=alpha)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        return draw.between(0.5, 3, shape), cast([draw.choice(1, 7, 7, 127)], draw.dtype)


@register
class FakeLearnedScaleQuantPerLayer(LearnedScale, FakeQuantiser):
    """`alpha * round(clip(x / alpha, -1, 1) * quant_max) / quant_max`, where a tie goes up.

    `neg_trunc` clips at 0 in place of -1. In training, a `quant_delay` is refused, as in `FakeQuantPerLayer`.
    """

    quant_delay: Count = 0
    neg_trunc: bool = False
    training: bool = True

    sample_options = {"neg_trunc": (False, True)}

    def validate(self) -> None:
        convert(self.quant_delay * self.training, Delay, "quant_delay")

    def infer(self, x: MetaTensor, alpha: MetaTensor, quant_max: MetaTensor) -> MetaTensor:
        return self.data_type(x, alpha, quant_max)

    def compute(self, x: Array, alpha: Floats, quant_max: Floats) -> Array:
        return self.quantised(x, self.levels(x, alpha, quant_max))


@register
class FakeLearnedScaleQuantPerChannel(FakeLearnedScaleQuantPerLayer):
    """`FakeLearnedScaleQuantPerLayer` with an `alpha` for each position along `channel_axis`."""

    channel_axis: Count = 1


class _ClipPerLayer(Unrounded, FakeLearnedScaleQuantPerLayer): ...


class _ClipPerChannel(Unrounded, FakeLearnedScaleQuantPerChannel): ...


class LearnedScaleGradient(Gradient, LearnedScale):
    of = _ClipPerLayer
    wrt = ("x", None)

    def infer(self, dy: MetaTensor, x: MetaTensor, alpha: MetaTensor, quant_max: MetaTensor) -> Any:
        require_shape(x.shape, dy=dy)
        return self.data_type(x, alpha, quant_max), alpha


@register
class FakeLearnedScaleQuantPerLayerGrad(LearnedScaleGradient):
    """The straight-through gradients of `x` and of `alpha`.

    In the range, an element adds `dy * (y - x) / alpha` to the second, and outside it `dy * y / alpha`. So
    what `neg_trunc` clips to 0 adds nothing, although MindSpore's kernels subtract its `dy`.
    """

    quant_delay: Delay = 0
    neg_trunc: bool = False

    def compute(self, dy: Array, x: Array, alpha: Floats, quant_max: Floats) -> tuple[Array, Array]:
        dx, shares = self.gradients(dy, x, alpha, quant_max)
        return dx, self.summed(shares)


@register
class FakeLearnedScaleQuantPerChannelGrad(FakeLearnedScaleQuantPerLayerGrad):
    """`FakeLearnedScaleQuantPerLayerGrad` with an `alpha` for each position along `channel_axis`."""

    channel_axis: Count = 1

    of = _ClipPerChannel


@register
class FakeLearnedScaleQuantPerLayerGradD(LearnedScaleGradient):
    """`FakeLearnedScaleQuantPerLayerGrad` without its sum: the second result has the shape of `x`."""

    neg_trunc: bool = False

    def infer(self, dy: MetaTensor, x: MetaTensor, alpha: MetaTensor, quant_max: MetaTensor) -> Any:
        return super().infer(dy, x, alpha, quant_max)[0], dy

    def compute(self, dy: Array, x: Array, alpha: Floats, quant_max: Floats) -> tuple[Array, Array]:
        return self.gradients(dy, x, alpha, quant_max)


@register
class FakeLearnedScaleQuantPerChannelGradD(FakeLearnedScaleQuantPerLayerGradD):
    """`FakeLearnedScaleQuantPerChannelGrad` without its sum: the second result has the shape of `x`."""

    channel_axis: Count = 1

    of = _ClipPerChannel


@register
class FakeLearnedScaleQuantPerLayerGradDReduce(ChannelSum):
    """The sum of all elements, as a vector of one."""


@register
class FakeLearnedScaleQuantPerChannelGradDReduce(ChannelSums):
    """The sum over every axis but `channel_axis`."""

    channel_axis: Count = 1


def _sample_clamps(draw: Draw, x: Array) -> tuple[Array, Array]:
    return draw.between(-2.5, 0.3, (1,) * x.ndim), draw.between(0.5, 2.5, (1,) * x.ndim)


@register
class ActsULQ(Op):
    """`x` rounded to 256 levels from `clamp_min` to `clamp_max`, and what its three gradients need.

    The range is widened to hold zero, starts at zero if `fixed_min`, and is moved to make zero a level. A tie
    goes to the even level. Two masks tell where `x` is not below the range, and where not above it. The last
    result is the rounding error as a share of the range: that of `x`, or outside the range that of its start.
    """

    fixed_min: bool = False
    num_bits: Literal[8] = 8

    dtypes = FLOATS
    omits = BRANCHING
    error_scale = "unit"
    sample_ranks = (1, 4)
    sample_options = {"fixed_min": (False, False, True)}
    refused_shapes = {"a clamp has several elements": [(2, 3), (2, 3), (2, 3)]}

    def infer(self, x: MetaTensor, clamp_min: MetaTensor, clamp_max: MetaTensor) -> tuple[MetaTensor, ...]:
        require_shape((1,) * x.ndim, clamp_min=clamp_min, clamp_max=clamp_max)
        mask = x.like(dtype=dtypes.bool_)
        return x, mask, mask, x

    def compute(self, x: Array, clamp_min: Floats, clamp_max: Floats) -> tuple[Array, ...]:
        count = 2**self.num_bits - 1
        low = np.minimum(double(clamp_min), 0) * (not self.fixed_min)
        scale = (np.maximum(double(clamp_max), count * LEAST_SCALE) - low) / count
        start = in_steps(low, scale, count)
        levels = Levels(scale, np.rint(start), np.rint(start) + count, np.rint)
        position = levels.position(x)
        level = levels.level(position)
        error = np.where(levels.holds(position), level - position, levels.lowest - start)
        return level * scale, position >= levels.lowest, position <= levels.highest, error / count

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return _sample_clamps(draw, x)


class _ClampWithError(Op):
    """`ActsULQ` as its gradients see it: the rounding error is a fixed share of the range."""

    dtypes = FLOATS
    sample_ranks = (1, 4)
    result_names = ("y", "min_mask", "max_mask")

    def infer(self, x: MetaTensor, low: MetaTensor, high: MetaTensor, error: MetaTensor) -> Any:
        require_shape((1,) * x.ndim, low=low, high=high)
        require_shape(x.shape, error=error)
        return x, x.like(dtype=dtypes.bool_), x.like(dtype=dtypes.bool_)

    def compute(self, x: Array, low: Array, high: Array, error: Array) -> tuple[Array, ...]:
        return np.clip(x, low, high) + error * (high - low), x >= low, x <= high

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return *_sample_clamps(draw, x), draw.between(-0.5, 0.5, x.shape)


@register
class ActsULQInputGrad(Gradient):
    """`dy` where both masks of `ActsULQ` are true, and 0 elsewhere."""

    of = _ClampWithError
    omits = BRANCHING
    widens = False

    def infer(self, dy: MetaTensor, min_mask: MetaTensor, max_mask: MetaTensor) -> MetaTensor:
        require_shape(dy.shape, min_mask=min_mask, max_mask=max_mask)
        return dy

    def compute(self, dy: Array, min_mask: Mask, max_mask: Mask) -> Array:
        return np.where(min_mask & max_mask, dy, np.zeros_like(dy))


class ClampGradient(Gradient):
    of = _ClampWithError
    omits = BRANCHING

    def infer(self, dy: MetaTensor, mask: MetaTensor, error: MetaTensor) -> MetaTensor:
        require_shape(dy.shape, mask=mask, error=error)
        return dy.like((1,) * dy.ndim, dtypes.promote(dy.dtype, dtypes.float32))


@register
class ActULQClampMinGrad(ClampGradient):
    """`sum(dy * (~min_mask - error))`, in float32 or wider: the gradient of `clamp_min` in `ActsULQ`."""

    wrt = ("low",)

    def compute(self, dy: Array, min_mask: Mask, error: Array) -> Array:
        return total(dy * (~min_mask - error), None, keepdims=True)


@register
class ActULQClampMaxGrad(ClampGradient):
    """`sum(dy * (~max_mask + error))`, in float32 or wider: the gradient of `clamp_max` in `ActsULQ`."""

    wrt = ("high",)

    def compute(self, dy: Array, max_mask: Mask, error: Array) -> Array:
        return total(dy * (~max_mask + error), None, keepdims=True)
