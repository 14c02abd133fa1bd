"""Normalisation of each channel, with running statistics."""

from typing import Annotated, Any

from ..base import (
    FLOATS,
    Array,
    DataFormat,
    Draw,
    Floats,
    Forward,
    Fraction,
    Gradient,
    MetaTensor,
    Op,
    Sample,
    Samples,
    call,
    dtypes,
    family,
    must,
    refused,
    register,
    require_min_rank,
    require_shape,
)
from ..math.folding import count
from .statistics import (
    Standardised,
    channel_axis,
    inverse_deviation,
    other_axes,
    per_channel,
    standardise,
)

Epsilon = Annotated[float, must("be in (0, 1]", lambda number: 0 < number <= 1)]


def require_channels(x: MetaTensor, axis: int, **vectors: MetaTensor | None) -> None:
    """Each of the named tensors that is given has one number for each channel of `x`."""
    require_min_rank(2, x=x)
    require_shape((x.shape[axis],), **{name: vector for name, vector in vectors.items() if vector})


def sample_vectors(draw: Draw, channels: int) -> tuple[Array, ...]:
    """A scale, a bias, a mean and a variance. Beside half floats they are float32, as in MindSpore."""
    dtype = dtypes.promote(draw.dtype, dtypes.float32)
    return *(draw.plain((channels,), dtype) for _ in range(3)), draw.between(0.1, 3, (channels,), dtype)


def moved(running: Array, new: Array, momentum: float) -> Array:
    return (1 - momentum) * running + momentum * new


def unbiased(variance: Array, size: int) -> Array:
    return variance * size / (size - 1)


@register
class BatchNorm(Op):
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias` for each channel.

    In training it takes the batch's mean and biased variance, and moves `mean` and `variance` towards the
    batch's mean and unbiased variance by `momentum`. Its last two results are the statistics that it took.
    """

    is_training: bool = False
    epsilon: Epsilon = 1e-5
    momentum: Fraction = 0.1
    data_format: DataFormat = "NCHW"

    dtypes = FLOATS
    unspecified = (1, 2, 3, 4)
    omits = ("huge",)

    @property
    def writes(self) -> tuple[int, ...]:
        return (3, 4) if self.is_training else ()

    def infer(
        self, x: MetaTensor, scale: MetaTensor, bias: MetaTensor, mean: MetaTensor, variance: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_channels(
            x, channel_axis(self.data_format), scale=scale, bias=bias, mean=mean, variance=variance
        )
        return x, scale, scale, scale, scale

    def compute(
        self, x: Array, scale: Floats, bias: Floats, mean: Floats, variance: Floats
    ) -> tuple[Array, ...]:
        axis = channel_axis(self.data_format)
        if not self.is_training:
            factor = scale * inverse_deviation(variance, self.epsilon)
            y = x * per_channel(factor, x.ndim, axis) + per_channel(bias - mean * factor, x.ndim, axis)
            return y, mean, variance, mean, variance
        axes = other_axes(axis, x.ndim)
        normal, batch_mean, batch_variance = standardise(x, axes, self.epsilon)
        y = normal * per_channel(scale, x.ndim, axis) + per_channel(bias, x.ndim, axis)
        taken = batch_mean.ravel(), batch_variance.ravel()
        mean = moved(mean, taken[0], self.momentum)
        variance = moved(variance, unbiased(taken[1], count(x.shape, axes)), self.momentum)
        return mean, variance, y, *taken, *taken

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (draw.shape(2, 3, 6), draw.shape(4, 2, 4), (2, 3, 1, 67), (1031, 2)):
            for is_training in (False, True):
                data_format = draw.choice("NCHW", "NCHW", "NHWC")
                settings = draw.choice({}, {"epsilon": 0.1, "momentum": 0.75}, {"momentum": 1.0})
                vectors = sample_vectors(draw, shape[channel_axis(data_format)])
                yield call(
                    draw(shape), *vectors, is_training=is_training, data_format=data_format, **settings
                )
        yield refused("there are 3 channels and 2 statistics", draw((2, 3)), *sample_vectors(draw, 2))
        yield refused("the momentum is above 1", draw((2, 3)), *sample_vectors(draw, 3), momentum=1.5)


@family
class BatchNormDerivative(Gradient):
    """Differentiates BatchNorm at the mean and the biased variance that it took."""

    is_training: bool = False
    epsilon: Epsilon = 1e-5
    data_format: DataFormat = "NCHW"

    omits = ("huge",)

    def aligned(self, x: Array, *vectors: Array) -> list[Array]:
        return [per_channel(vector, x.ndim, channel_axis(self.data_format)) for vector in vectors]

    def standardised(self, x: Array, mean: Array, variance: Array) -> Standardised:
        axes = other_axes(channel_axis(self.data_format), x.ndim)
        mean, rstd = self.aligned(x, mean, inverse_deviation(variance, self.epsilon))
        return Standardised.at(x, mean, rstd, axes if self.is_training else None, axes)


@register
class BatchNormGrad(BatchNormDerivative):
    """The gradients of BatchNorm's `x`, `scale` and `bias`, from the mean and the biased variance it took."""

    of = BatchNorm
    wrt = (0, 1, 2)

    def infer(
        self, dy: MetaTensor, x: MetaTensor, scale: MetaTensor, mean: MetaTensor, variance: MetaTensor, _: Any
    ) -> tuple[MetaTensor, ...]:
        require_channels(x, channel_axis(self.data_format), scale=scale, mean=mean, variance=variance)
        require_shape(x.shape, dy=dy)
        return x, scale, scale

    def compute(
        self, dy: Array, x: Array, scale: Floats, mean: Floats, variance: Floats, reserve: Floats
    ) -> tuple[Array, ...]:
        return self.standardised(x, mean, variance).gradients(dy, *self.aligned(x, scale))

    @classmethod
    def from_forward(cls, forward: Forward) -> Sample:
        attributes = {name: value for name, value in forward.op.attributes.items() if name != "momentum"}
        return call(forward.dy, *forward.args[:2], *forward.y[3:], forward.y[2], **attributes)


@register
class BatchNormGradGrad(BatchNormDerivative):
    """The gradients of BatchNormGrad's `x`, `dy` and `scale`. In training, the statistics vary with `x`."""

    of = BatchNormGrad
    wrt = (None, 0, 2)  # a difference in `x` alone would leave its statistics behind
    through = (0, 1, 2)

    def infer(
        self,
        x: MetaTensor,
        dy: MetaTensor,
        scale: MetaTensor,
        mean: MetaTensor,
        variance: MetaTensor,
        ddx: MetaTensor,
        ddscale: MetaTensor,
        ddbias: MetaTensor,
    ) -> tuple[MetaTensor, ...]:
        axis = channel_axis(self.data_format)
        require_channels(x, axis, scale=scale, mean=mean, variance=variance, ddscale=ddscale, ddbias=ddbias)
        require_shape(x.shape, dy=dy, ddx=ddx)
        return x, dy, scale

    def compute(
        self,
        x: Array,
        dy: Array,
        scale: Floats,
        mean: Floats,
        variance: Floats,
        ddx: Array,
        ddscale: Floats,
        ddbias: Floats,
    ) -> tuple[Array, ...]:
        scale, ddscale, ddbias = self.aligned(x, scale, ddscale, ddbias)
        return self.standardised(x, mean, variance).second_gradients(dy, scale, ddx, ddscale, ddbias)

    @classmethod
    def from_forward(cls, forward: Forward) -> Sample:
        dy, x, *vectors, _ = forward.args
        return call(x, dy, *vectors, *forward.dy, **forward.op.attributes)
