"""Normalisation of each sample over its trailing axes, or over groups of its channels."""

from ..base import (
    FLOATS,
    Array,
    Draw,
    Floats,
    Forward,
    Gradient,
    MetaTensor,
    NonNegativeFloat,
    Op,
    Sample,
    Samples,
    axis_of,
    call,
    dtypes,
    family,
    refused,
    register,
    require_min_rank,
    require_shape,
)
from ..math.folding import Axes
from .statistics import Standardised, inverse_deviation, standardise

LAYER_NORM_EPSILON = 1e-7


def axes_from(first: int, rank: int) -> Axes:
    return tuple(range(rank))[first:]


def axes_before(first: int, rank: int) -> Axes:
    return tuple(range(rank))[:first]


def statistic(x: MetaTensor, first: int) -> MetaTensor:
    """The type of a statistic over the axes from `first` on."""
    return x.like(x.shape[:first] + (1,) * len(x.shape[first:]), dtypes.float32)


@family
class OverTrailingAxes(Op):
    """Takes statistics from `begin_norm_axis` on, and has parameters from `begin_params_axis` on."""

    begin_norm_axis: int = 1
    begin_params_axis: int = 1

    dtypes = FLOATS
    omits = ("huge",)

    def require_parameters(self, x: MetaTensor, **parameters: MetaTensor) -> None:
        require_min_rank(1, x=x)
        axis_of(self.begin_norm_axis, x.ndim, "begin_norm_axis")
        require_shape(x.shape[axis_of(self.begin_params_axis, x.ndim, "begin_params_axis") :], **parameters)


@register
class LayerNorm(OverTrailingAxes):
    """`(x - mean) / sqrt(variance + epsilon) * gamma + beta`, the mean and the biased variance.

    As on MindSpore's CPU, the last result is the variance itself, and both statistics are float32.
    """

    epsilon: NonNegativeFloat = LAYER_NORM_EPSILON

    def infer(self, x: MetaTensor, gamma: MetaTensor, beta: MetaTensor) -> tuple[MetaTensor, ...]:
        self.require_parameters(x, gamma=gamma, beta=beta)
        return x, statistic(x, self.begin_norm_axis), statistic(x, self.begin_norm_axis)

    def compute(self, x: Array, gamma: Floats, beta: Floats) -> tuple[Array, ...]:
        normal, mean, variance = standardise(x, axes_from(self.begin_norm_axis, x.ndim), self.epsilon)
        return normal * gamma + beta, mean, variance

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for rank in range(1, 5):
            shape = (*draw.shape(rank - 1), draw.integer(3, 6))
            for settings in ({}, {"epsilon": 0.1}):
                norm = draw.integer(-1, rank - 1)
                first = draw.choice(norm, draw.integer(-1, rank - 1))
                gamma, beta = draw.plain(shape[first:]), draw.plain(shape[first:])
                yield call(
                    draw(shape), gamma, beta, begin_norm_axis=norm, begin_params_axis=first, **settings
                )
        yield call(draw((2, 1031)), draw.plain((1031,)), draw.plain((1031,)))
        yield refused("gamma does not have the trailing shape", draw((2, 4)), draw((3,)), draw((3,)))


class LayerNormDerivative(OverTrailingAxes, Gradient):
    """Differentiates LayerNorm at the statistics that it returned."""

    def require_statistics(
        self, x: MetaTensor, dy: MetaTensor, variance: MetaTensor, mean: MetaTensor
    ) -> None:
        require_shape(x.shape, dy=dy)
        require_shape(statistic(x, self.begin_norm_axis).shape, variance=variance, mean=mean)

    def standardised(self, x: Array, mean: Array, variance: Array) -> Standardised:
        axes, shared = axes_from(self.begin_norm_axis, x.ndim), axes_before(self.begin_params_axis, x.ndim)
        rstd = inverse_deviation(variance.astype(x.dtype), LAYER_NORM_EPSILON)
        return Standardised.at(x, mean, rstd, axes, shared)


@register
class LayerNormGrad(LayerNormDerivative):
    """The gradients of LayerNorm's `x`, `gamma` and `beta`. As in MindSpore, epsilon is always 1e-7."""

    of = LayerNorm
    wrt = (0, 1, 2)

    def infer(
        self, x: MetaTensor, dy: MetaTensor, variance: MetaTensor, mean: MetaTensor, gamma: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        self.require_parameters(x, gamma=gamma)
        self.require_statistics(x, dy, variance, mean)
        return x, gamma, gamma

    def compute(
        self, x: Array, dy: Array, variance: Floats, mean: Floats, gamma: Floats
    ) -> tuple[Array, ...]:
        return self.standardised(x, mean, variance).gradients(dy, gamma)

    @classmethod
    def from_forward(cls, forward: Forward) -> Sample | None:
        (x, gamma, _), (_, mean, variance), axes = forward.args, forward.y, forward.op.attributes
        if axes.pop("epsilon") != LAYER_NORM_EPSILON:
            return None
        return call(x, forward.dy, variance, mean, gamma, **axes)


@register
class LayerNormGradGrad(LayerNormDerivative):
    """The gradients of LayerNormGrad's `x`, `dy` and `gamma`, where the statistics vary with `x`."""

    of = LayerNormGrad
    wrt = (None, 1, 4)  # a difference in `x` alone would leave its statistics behind
    through = (0, 1, 2)

    def infer(
        self,
        x: MetaTensor,
        dy: MetaTensor,
        variance: MetaTensor,
        mean: MetaTensor,
        gamma: MetaTensor,
        ddx: MetaTensor,
        ddgamma: MetaTensor,
        ddbeta: MetaTensor,
    ) -> tuple[MetaTensor, ...]:
        self.require_parameters(x, gamma=gamma, ddgamma=ddgamma, ddbeta=ddbeta)
        self.require_statistics(x, dy, variance, mean)
        require_shape(x.shape, ddx=ddx)
        return x, dy, gamma

    def compute(
        self,
        x: Array,
        dy: Array,
        variance: Floats,
        mean: Floats,
        gamma: Floats,
        ddx: Array,
        ddgamma: Floats,
        ddbeta: Floats,
    ) -> tuple[Array, ...]:
        return self.standardised(x, mean, variance).second_gradients(dy, gamma, ddx, ddgamma, ddbeta)

    @classmethod
    def from_forward(cls, forward: Forward) -> Sample:
        return call(*forward.args, *forward.dy, **forward.op.attributes)
