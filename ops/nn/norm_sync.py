"""The steps of a batch norm over several devices.

Each device takes statistics of its part of the batch. They are gathered and combined, and then applied. The
gradient likewise takes sums on each device, which are added up before it uses them. Channels are axis 1,
and `invstd` is `1 / sqrt(variance + eps)`.
"""

from numpy.typing import NDArray

from ..base import *
from .norm_batch import BatchNormExt, moved, sample_vectors, unbiased
from .statistics import *
from .statistics import affine

Counts = Annotated[NDArray[Any], Role(REALS)]
"""For each device, how many elements of a channel it has."""


class SyncStep(Op):
    dtypes = FLOATS
    omits = ("special", "huge")
    refused_shapes = {"the input has no channels": [(3,)]}

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return draw.shape(2, 3, 6), draw.shape(3, 2, 4), draw.shape(4, 2, 4), (2, 3, 1, 67), (1031, 2)


@register
class BatchNormStats(SyncStep):
    """The mean and the `invstd` of each channel, in float32, from the biased variance."""

    least_group = 3

    def infer(self, x: MetaTensor, eps: float) -> tuple[MetaTensor, ...]:
        require_channels(x, 1)
        return (x.like(x.shape[1:2], dtypes.float32),) * 2

    @full_range
    def compute(self, x: Array, eps: NonNegativeFloat) -> tuple[Array, Array]:
        _, mean, variance = standardise(x, other_axes(1, x.ndim), eps)
        return mean.ravel(), inverse_deviation(variance, eps).ravel()

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return sample_input(draw, shape, math.prod(shape) // shape[1])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.choice(1e-5, 0.1),)


@register
class BatchNormGatherStatsWithCounts(SyncStep):
    """The mean and the `invstd` of the whole batch, from a row of each for each device, and their `counts`.

    The running statistics move by `momentum` towards the mean and the unbiased variance. `x` is not read.
    """

    writes = ("running_mean", "running_var")
    omits = ONLY_PLAIN

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        x, mean, invstd, running_mean, running_var, _, _, counts = args
        require(counts is not None, "needs `counts`", TypeError)
        require_channels(x, 1, running_mean=running_mean, running_var=running_var)
        require_shape((counts.size, x.shape[1]), mean=mean, invstd=invstd)
        dtype = dtypes.promote(dtypes.promote(x.dtype, mean.dtype), invstd.dtype)
        return (x.like(x.shape[1:2], dtype),) * 2

    def compute(
        self,
        x: Array,
        mean: Floats,
        invstd: Floats,
        running_mean: Floats | None = None,
        running_var: Floats | None = None,
        momentum: Fraction = 0.1,
        eps: NonNegativeFloat = 1e-5,
        counts: Counts | None = None,
    ) -> tuple[Array | None, ...]:
        sizes = double(np.reshape(np.asarray(counts), (-1, 1)))
        require((sizes > 0).all(), "`counts` must be positive")
        size: Any = sizes.sum()
        whole = total(sizes * mean, 0) / size
        variance = total(sizes * (double(invstd) ** -2 - eps + (mean - whole) ** 2), 0) / size
        olds, news = (running_mean, running_var), (whole, unbiased(variance, size))
        running = (old if old is None else moved(old, new, momentum) for old, new in zip(olds, news))
        return *running, whole, inverse_deviation(variance, eps)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        _, _, *running = sample_vectors(draw, x.shape[1])
        shape, dtype = (draw.integer(1, 4), x.shape[1]), dtypes.dtype(running[0].dtype)
        statistics = draw.plain(shape, dtype), draw.between(0.3, 2, shape, dtype)
        counts = cast(draw.rng.integers(2, 9, shape[0]), dtype)
        return *statistics, *running, *draw.choice((0.1, 1e-5), (0.75, 0.1)), counts


@register
class BatchNormElemt(SyncStep):
    """`(x - mean) * invstd * weight + bias` for each channel. `eps` is already part of `invstd`."""

    def infer(self, x: MetaTensor, *args: Any) -> MetaTensor:
        vectors = dict(zip(("weight", "bias", "mean", "invstd"), args))
        require_channels(x, 1, **vectors)
        require(bool(vectors["mean"] and vectors["invstd"]), "needs `mean` and `invstd`", TypeError)
        return x

    @full_range
    def compute(
        self,
        x: Array,
        weight: Floats | None = None,
        bias: Floats | None = None,
        mean: Floats | None = None,
        invstd: Floats | None = None,
        eps: float = 1e-5,
    ) -> Array:
        vectors = given_or_neutral(x, (weight, 1), (bias, 0), (mean, 0), (invstd, 1))
        weight, bias, mean, invstd = (per_channel(vector, x.ndim) for vector in vectors)
        return affine((x - mean) * invstd, weight, bias)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        weight, bias, *statistics = sample_vectors(draw, x.shape[1])
        return *draw.choice((weight, bias), (weight, bias), (weight, None), (None, None)), *statistics


def _sums(dy: Array, x: Array, mean: Array) -> tuple[Array, Array]:
    axes = other_axes(1, x.ndim)
    return total(dy, axes), total(dy * (x - per_channel(mean, x.ndim)), axes)


@register
class BatchNormReduceGrad(Gradient):
    """For each channel `sum(dy)` and `sum(dy * (x - mean))`, and the gradients of the weight and the bias.

    All four are given, whatever the three flags ask for.
    """

    of = BatchNormElemt
    wrt = (None, None, "weight", "bias")
    omits = SyncStep.omits
    fixed_options = ("input_g", "weight_g", "bias_g")

    def infer(
        self,
        dy: MetaTensor,
        x: MetaTensor,
        mean: MetaTensor,
        invstd: MetaTensor,
        weight: MetaTensor,
        *_: bool,
    ) -> tuple[MetaTensor, ...]:
        require_channels(x, 1, mean=mean, invstd=invstd, weight=weight)
        require_shape(x.shape, dy=dy)
        return x.like(weight.shape), x.like(weight.shape), weight, weight

    @full_range
    def compute(
        self,
        dy: Array,
        x: Array,
        mean: Floats,
        invstd: Floats,
        weight: Floats,
        input_g: bool,
        weight_g: bool,
        bias_g: bool,
    ) -> tuple[Array, ...]:
        sum_dy, sum_dy_xmu = _sums(dy, x, mean)
        return sum_dy, sum_dy_xmu, sum_dy_xmu * invstd, sum_dy

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        x, weight, _, mean, invstd, _ = forward.args
        return None if weight is None else call(forward.dy, x, mean, invstd, weight, True, True, True)


@register
class BatchNormElemtGrad(Gradient):
    """`(dy - sum_dy / n - (x - mean) * invstd**2 * sum_dy_xmu / n) * invstd * weight`.

    That is the gradient of `x` in training, given the sums of `BatchNormReduceGrad` over all devices, and
    `n = sum(count)`.
    """

    of = BatchNormExt
    omits = SyncStep.omits

    def infer(self, dy: MetaTensor, x: MetaTensor, *args: MetaTensor) -> MetaTensor:
        require_channels(x, 1, **dict(zip(("mean", "invstd", "weight", "sum_dy", "sum_dy_xmu"), args)))
        require_shape(x.shape, dy=dy)
        return x

    @full_range
    def compute(
        self,
        dy: Array,
        x: Array,
        mean: Floats,
        invstd: Floats,
        weight: Floats,
        sum_dy: Floats,
        sum_dy_xmu: Floats,
        count: Counts,
    ) -> Array:
        size = total(count, None)
        vectors = mean, invstd, weight, sum_dy / size, sum_dy_xmu / size
        mean, invstd, weight, level, slope = (per_channel(each.astype(x.dtype), x.ndim) for each in vectors)
        return (dy - level - (x - mean) * invstd * (invstd * slope)) * invstd * weight

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        (x, weight, _, _, _, training, *_), (_, mean, invstd) = forward.args, forward.y
        if weight is None or not training:
            return None
        size, sums = x.size // x.shape[1], _sums(double(forward.dy), double(x), mean)
        vectors = (cast_like(each, mean) for each in (*sums, np.array([size // 3, size - size // 3])))
        return call(forward.dy, x, mean, invstd, weight, *vectors)
