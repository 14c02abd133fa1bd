"""Normalisation of each channel, with running statistics."""

from ..base import *
from .statistics import *

Epsilon = Annotated[float, must("be in (0, 1]", lambda number: 0 < number <= 1)]


def sample_vectors(draw: Draw, channels: int) -> tuple[Array, ...]:
    """A scale, a bias, a mean and a variance. Beside half floats they are float32, as in MindSpore."""
    dtype = dtypes.promote(draw.dtype, dtypes.float32)
    return *(draw.plain((channels,), dtype) for _ in range(3)), draw.between(0.1, 3, (channels,), dtype)


def moved(running: Array, new: Array, momentum: float) -> Array:
    return (1 - momentum) * running + momentum * new


def unbiased(variance: Array, size: int) -> Array:
    return variance * size / (size - 1)


class RunningNorm(Op):
    """Takes `x`, and for each channel a scale, a bias, and a running mean and variance."""

    dtypes = FLOATS
    least_group = 3
    omits = ("special", "huge")  # a running mean turns an infinity into NaN

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw((2, 3, 2, 2))
        yield refused("there are 3 channels and 2 statistics", x, *sample_vectors(draw, 2))
        yield by_name(cls, refused("the momentum is above 1", x, *sample_vectors(draw, 3)), momentum=1.5)


@register
class BatchNorm(RunningNorm):
    """`(x - mean) / sqrt(variance + epsilon) * scale + bias` for each channel.

    In training it takes the batch's mean and biased variance, and moves `mean` and `variance` towards the
    batch's mean and unbiased variance by `momentum`. Its last two results are then the batch's mean and
    biased variance, as BatchNormGrad reads them. The other results after the first are scratch space.
    """

    is_training: bool = False
    epsilon: Epsilon = 1e-5
    momentum: Fraction = 0.1
    data_format: DataFormat = "NCHW"

    @property
    def writes(self) -> tuple[str, ...]:
        return ("mean", "variance") if self.is_training else ()

    @property
    def unspecified(self) -> tuple[int, ...]:
        return (1, 2) if self.is_training else (1, 2, 3, 4)

    def infer(
        self, x: MetaTensor, scale: MetaTensor, bias: MetaTensor, mean: MetaTensor, variance: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_channels(
            x, channel_axis(self.data_format), scale=scale, bias=bias, mean=mean, variance=variance
        )
        return x, scale, scale, scale, scale

    @full_range
    def compute(
        self, x: Array, scale: Floats, bias: Floats, mean: Floats, variance: Floats
    ) -> tuple[Array, ...]:
        axis = channel_axis(self.data_format)
        if not self.is_training:
            factor = scale * inverse_deviation(variance, self.epsilon)
            y = x - per_channel(mean, x.ndim, axis)  # first, or a large mean would round the bias away
            y *= per_channel(factor, x.ndim, axis)
            y += per_channel(bias, x.ndim, axis)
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
                x = sample_input(draw, shape, math.prod(shape) // len(vectors[0]))
                yield call(x, *vectors, is_training=is_training, data_format=data_format, **settings)


@family
class BatchNormDerivative(InferredGradient):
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
    wrt = ("x", "scale", "bias")
    result_names = ("dx", "dscale", "dbias")

    @full_range
    def compute(
        self, dy: Array, x: Array, scale: Floats, mean: Floats, variance: Floats, reserve: Floats
    ) -> tuple[Array, ...]:
        return self.standardised(x, mean, variance).gradients(dy, *self.aligned(x, scale))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        attributes = {name: value for name, value in forward.op.attributes.items() if name != "momentum"}
        return call(forward.dy, *forward.args[:2], *forward.y[3:], forward.y[2], **attributes)


@register
class BatchNormGradGrad(BatchNormDerivative):
    """The gradients of BatchNormGrad's `x`, `dy` and `scale`. In training, the statistics vary with `x`."""

    of = BatchNormGrad
    wrt = (None, "dy", "scale")  # a difference in `x` alone would leave its statistics behind
    through = (0, 1, 2)

    @full_range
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


@register
class BatchNormExt(RunningNorm):
    """BatchNorm with settings as arguments, the mean it took, and `rstd = 1 / sqrt(variance + epsilon)`."""

    writes = ("running_mean", "running_var")
    omits = ("huge",)
    result_names = ("y", "saved_mean", "saved_rstd")

    def infer(
        self,
        x: MetaTensor,
        weight: MetaTensor | None,
        bias: MetaTensor | None,
        mean: MetaTensor | None,
        variance: MetaTensor | None,
        training: bool,
        *_: Any,
    ) -> tuple[MetaTensor, ...]:
        require_channels(x, 1, weight=weight, bias=bias, running_mean=mean, running_var=variance)
        require(bool(mean and variance) or training, "needs running statistics unless it is `training`")
        saved = weight or x.like(x.shape[1:2])
        return x, saved, saved

    def compute(
        self,
        x: Array,
        weight: Floats | None = None,
        bias: Floats | None = None,
        running_mean: Floats | None = None,
        running_var: Floats | None = None,
        training: bool = False,
        momentum: Fraction = 0.1,
        epsilon: Epsilon = 1e-5,
    ) -> tuple[Array | None, ...]:
        vectors = given_or_neutral(x, (weight, 1), (bias, 0), (running_mean, 0), (running_var, 1))
        *updated, y, _, _, mean, variance = BatchNorm(training, epsilon, momentum).compute(x, *vectors)
        return *(updated or (running_mean, running_var)), y, mean, inverse_deviation(variance, epsilon)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (draw.shape(2, 3, 6), draw.shape(3, 2, 4), draw.shape(5, 2, 3), (2, 3, 1, 67)):
            for training in (False, True):
                weight, bias, *running = sample_vectors(draw, shape[1])
                parameters = draw.choice((weight, bias), (weight, bias), (None, None))
                x = sample_input(draw, shape, math.prod(shape) // shape[1])
                yield call(x, *parameters, *running, training, *draw.choice((), (0.75, 0.1)))


@register
class BatchNormGradExt(Gradient):
    """The gradients of BatchNormExt's `x`, `weight` and `bias`, all three whatever `output_mask` asks for.

    It takes the saved statistics in training, and the running ones otherwise.
    """

    training: bool = False
    eps: Epsilon = 1e-5

    after_attributes = 1  # an export puts `output_mask` after the attributes
    of = BatchNormExt
    wrt = ("x", "weight", "bias")
    omits = ("huge",)

    def infer(self, dy: MetaTensor, x: MetaTensor, *rest: Any) -> tuple[MetaTensor, ...]:
        vectors = dict(zip(("weight", "running_mean", "running_var", "saved_mean", "saved_rstd"), rest))
        require_channels(x, 1, **vectors)
        require_shape(x.shape, dy=dy)
        for name in ("saved_mean", "saved_rstd") if self.training else ("running_mean", "running_var"):
            require(vectors[name] is not None, f"needs `{name}` when `training` is {self.training}")
        parameter = vectors["weight"] or x.like(x.shape[1:2])
        return x, parameter, parameter

    @full_range
    def compute(
        self,
        dy: Array,
        x: Array,
        weight: Floats | None = None,
        running_mean: Floats | None = None,
        running_var: Floats | None = None,
        saved_mean: Floats | None = None,
        saved_rstd: Floats | None = None,
        output_mask: OutputMask = (1, 1, 1),
    ) -> tuple[Array, ...]:
        if not self.training and running_var is not None:
            saved_mean, saved_rstd = running_mean, inverse_deviation(running_var, self.eps)
        vectors = given_or_neutral(x, (weight, 1), (saved_mean, 0), (saved_rstd, 1))
        weight, mean, rstd = (per_channel(vector, x.ndim) for vector in vectors)
        axes = other_axes(1, x.ndim)
        return Standardised.at(x, mean, rstd, axes if self.training else None, axes).gradients(dy, weight)


@register
class InstanceNorm(RunningNorm):
    """Standardises each channel of each sample, then applies `gamma` and `beta`.

    `mean` and `variance` move towards the batch's average of the means and of the unbiased variances. As
    MindSpore documents it, `momentum` weighs their old values, where in BatchNorm it weighs the new. The last
    two results, which InstanceNormGrad reads, are each mean and each `rstd = 1 / sqrt(variance + epsilon)`.
    """

    epsilon: Fraction = 1e-5
    momentum: Fraction = 0.1

    writes = ("mean", "variance")
    result_names = ("y", "mean", "rstd")

    def infer(
        self, x: MetaTensor, gamma: MetaTensor, beta: MetaTensor, mean: MetaTensor, variance: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_min_rank(3, x=x)
        require_channels(x, 1, gamma=gamma, beta=beta, mean=mean, variance=variance)
        saved = gamma.like((x.shape[0] * x.shape[1],))
        return x, saved, saved

    @full_range
    def compute(
        self, x: Array, gamma: Floats, beta: Floats, mean: Floats, variance: Floats
    ) -> tuple[Array, ...]:
        axes = tuple(range(2, x.ndim))
        normal, means, variances = standardise(x, axes, self.epsilon)
        y = normal * per_channel(gamma, x.ndim) + per_channel(beta, x.ndim)
        new_variance = unbiased(average(variances, (0,)).ravel(), count(x.shape, axes))
        mean = moved(mean, average(means, (0,)).ravel(), 1 - self.momentum)
        variance = moved(variance, new_variance, 1 - self.momentum)
        return mean, variance, y, means.ravel(), inverse_deviation(variances, self.epsilon).ravel()

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return draw.shape(3, 3, 5), draw.shape(4, 2, 4), draw.shape(5, 2, 3), (1, 3, 1, 67)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return sample_input(draw, shape, math.prod(shape[2:]))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(
            x, *sample_vectors(draw, x.shape[1]), **draw.choice({}, {"epsilon": 0.1, "momentum": 0.75})
        )


@register
class InstanceNormGrad(InferredGradient):
    """The gradients of InstanceNorm's `x`, `gamma` and `beta`, from the means and `rstd` that it returned.

    `epsilon` is already part of `rstd`, and `momentum` concerns only the running statistics.
    """

    epsilon: Fraction = 0.0
    momentum: Fraction = 0.1

    of = InstanceNorm
    wrt = ("x", "gamma", "beta")
    omits = ("special", "huge")

    @full_range
    def compute(self, dy: Array, x: Array, gamma: Floats, mean: Floats, rstd: Floats) -> tuple[Array, ...]:
        axes = tuple(range(2, x.ndim))
        mean, rstd = (each.reshape(x.shape[:2] + (1,) * len(axes)) for each in (mean, rstd))
        return Standardised.at(x, mean, rstd, axes, (0, *axes)).gradients(dy, per_channel(gamma, x.ndim))
