"""Normalisation of each sample over some of its channels, or along one axis."""

from ..base import *
from ..math.norms import norm
from .softmax import AlongAxis, OneAxis
from .statistics import *


def group_statistic(x: MetaTensor, groups: int, **vectors: MetaTensor | None) -> MetaTensor:
    """The type of one number for each group of each sample, given that the vectors fit the channels."""
    require_channels(x, 1, **vectors)
    require(x.shape[1] % groups == 0, f"{x.shape[1]} channels do not split into {groups} groups")
    return x.like((x.shape[0], groups))


def grouped(x: Array, groups: int) -> Array:
    """`x` as (samples, groups, channels of a group, positions)."""
    return x.reshape(len(x), groups, x.shape[1] // groups, math.prod(x.shape[2:]))


@register
class GroupNorm(Op):
    """Standardises each of `num_groups` runs of channels of each sample, then applies `weight` and `bias`.

    It also returns the means and `rstd = 1 / sqrt(variance + eps)`.
    """

    dtypes = FLOATS
    least_group = 3
    omits = ("special", "huge")  # a running mean turns an infinity into NaN
    result_names = ("y", "mean", "rstd")

    def infer(
        self, x: MetaTensor, num_groups: int, weight: MetaTensor | None, bias: MetaTensor | None, eps: float
    ) -> tuple[MetaTensor, ...]:
        statistic = group_statistic(x, num_groups, weight=weight, bias=bias)
        return x, statistic, statistic

    @full_range
    def compute(
        self,
        x: Array,
        num_groups: PositiveInt,
        weight: Floats | None = None,
        bias: Floats | None = None,
        eps: NonNegativeFloat = 1e-5,
    ) -> tuple[Array, ...]:
        normal, mean, variance = standardise(grouped(x, num_groups), (2, 3), eps)
        weight, bias = (per_channel(each, x.ndim) for each in given_or_neutral(x, (weight, 1), (bias, 0)))
        y = normal.reshape(x.shape) * weight + bias
        return y, mean[..., 0, 0], inverse_deviation(variance, eps)[..., 0, 0]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for groups, channels, *positions in (2, 8), (1, 3, 5), (3, 6, 2, 3), (4, 4, 2, 1, 3), (2, 4, 67):
            shape = draw.integer(1, 3), channels, *positions
            x, eps = sample_input(draw, shape, math.prod(shape[1:]) // groups), draw.choice((), (0.1,))
            yield call(x, groups, draw.plain((channels,)), draw.plain((channels,)), *eps)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("3 channels do not split in two", draw((1, 3, 2)), 2, draw((3,)), draw((3,)))


@register
class GroupNormGrad(InferredGradient):
    """The gradients of GroupNorm's `x`, `weight` and `bias`, all three whichever are required."""

    of = GroupNorm
    wrt = ("x", "weight", "bias")
    omits = ("huge",)

    @full_range
    def compute(
        self,
        dy: Array,
        x: Array,
        mean: Floats,
        rstd: Floats,
        gamma: Floats,
        num_groups: PositiveInt,
        dx_is_require: bool = True,
        dgamma_is_require: bool = True,
        dbeta_is_require: bool = True,
    ) -> tuple[Array, ...]:
        mean, rstd = mean[..., None, None], rstd[..., None, None]
        standardised = Standardised.at(grouped(x, num_groups), mean, rstd, axes=(2, 3), shared=(0, 3))
        dx, dgamma, dbeta = standardised.gradients(grouped(dy, num_groups), grouped(gamma[None], num_groups))
        return dx.reshape(x.shape), dgamma.ravel(), dbeta.ravel()


def length(x: Array, axis: int) -> Array:
    """The Euclidean norm along an axis, which is kept."""
    return np.expand_dims(norm(x, (axis,)), axis).astype(x.dtype) if x.ndim else abs(x)


@register
class L2Normalize(AlongAxis):
    """`x / sqrt(max(sum(x**2), epsilon))` along `axis`."""

    axis: OneAxis = (0,)
    epsilon: NonNegativeFloat = 1e-4

    sample_options = {"epsilon": (..., 1e-12, 5.0)}

    @full_range
    def compute(self, x: Array) -> Array:
        return x / np.maximum(length(x, self.axis[0]), math.sqrt(self.epsilon))


@register
class L2NormalizeGrad(InferredGradient):
    """`(dy - y * sum(dy * y)) / |x|` along `axis`, or `dy / sqrt(epsilon)` where that was the divisor."""

    axis: OneAxis = (0,)
    epsilon: NonNegativeFloat = 1e-4

    of = L2Normalize

    @full_range
    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        size, floor = length(x, self.axis[0]), math.sqrt(self.epsilon)
        return np.where(size < floor, dy / floor, (dy - y * total(dy * y, self.axis, keepdims=True)) / size)


@family
class LocalResponse(Op):
    """Divides each element by a power of the squares in the channels around it."""

    depth_radius: Count = 5
    bias: float = 1.0
    alpha: float = 1.0
    beta: float = 0.5

    dtypes = FLOATS
    omits = ("huge",)

    def around(self, values: Array) -> Array:
        """The sum over the channels within `depth_radius` of each."""
        sums = values.copy()
        for offset in range(1, min(self.depth_radius + 1, values.shape[1])):
            sums[:, offset:] += values[:, :-offset]
            sums[:, :-offset] += values[:, offset:]
        return sums

    def base(self, x: Array) -> Array:
        return self.bias + self.alpha * self.around(np.square(double(x)))


@register
class LRN(LocalResponse):
    """`x / (bias + alpha * sum(x**2))**beta` over nearby channels. `alpha` is not divided by their number."""

    norm_region: Literal["ACROSS_CHANNELS"] = "ACROSS_CHANNELS"

    refused_shapes = {"the input is not 4-D": [(2, 3)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        return x

    @full_range
    def compute(self, x: Array) -> Array:
        return x / self.base(x) ** self.beta

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for channels, radius in (1, 2), (4, 0), (7, 1), (3, 4), (19, 3):
            settings = draw.choice({}, {"bias": 2.0, "alpha": 0.25, "beta": 0.75}, {"beta": 1.5})
            yield call(draw((draw.integer(1, 2), channels, *draw.shape(2))), depth_radius=radius, **settings)
        yield call(draw((1, 13, 1, 2)))


@register
class LRNGrad(LocalResponse, InferredGradient):
    """The gradient of LRN's `x`. The values of `y` are not used."""

    error_scale = "unit"
    of = LRN

    @full_range
    def compute(self, dy: Array, x: Array, y: Array) -> Array:
        base = self.base(x)
        direct = dy / base**self.beta
        return direct - 2 * self.alpha * self.beta * x * self.around(direct * x / base)
