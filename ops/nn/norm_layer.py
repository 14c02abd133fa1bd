"""Normalisation of each sample over its trailing axes."""

from ..base import *
from .statistics import (
    OutputMask,
    Standardised,
    affine,
    average,
    inverse_deviation,
    mean_square,
    sample_input,
    standardise,
)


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
    epsilon: NonNegativeFloat = 1e-7

    dtypes = FLOATS
    least_group = 3
    omits = ("special", "huge")  # a running mean turns an infinity into NaN

    def require_parameters(self, x: MetaTensor, **parameters: MetaTensor) -> None:
        require_min_rank(1, x=x)
        axis_of(self.begin_norm_axis, x.ndim, "begin_norm_axis")
        require_shape(x.shape[axis_of(self.begin_params_axis, x.ndim, "begin_params_axis") :], **parameters)


@register
class LayerNorm(OverTrailingAxes):
    """`(x - mean) / sqrt(variance + epsilon) * gamma + beta`, the mean and the biased variance.

    As on MindSpore's CPU, the last result is the variance itself, and both statistics are float32.
    """

    result_names = ("y", "mean", "variance")
    refused_shapes = {"gamma does not have the trailing shape": [(2, 4), (3,), (3,)]}

    def infer(self, x: MetaTensor, gamma: MetaTensor, beta: MetaTensor) -> tuple[MetaTensor, ...]:
        self.require_parameters(x, gamma=gamma, beta=beta)
        return x, statistic(x, self.begin_norm_axis), statistic(x, self.begin_norm_axis)

    def separable(self, x: MetaTensor, *_: Any) -> Separable:
        return Separable(axes_before(self.begin_norm_axis, x.ndim))

    @full_range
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
                x = sample_input(draw, shape, math.prod(shape[norm:]))
                yield call(x, gamma, beta, begin_norm_axis=norm, begin_params_axis=first, **settings)
        yield call(draw((2, 1031)), draw.plain((1031,)), draw.plain((1031,)))


class LayerNormDerivative(OverTrailingAxes, InferredGradient):
    """Differentiates LayerNorm at the statistics that it returned."""

    def standardised(self, x: Array, mean: Array, variance: Array) -> Standardised:
        axes, shared = axes_from(self.begin_norm_axis, x.ndim), axes_before(self.begin_params_axis, x.ndim)
        rstd = inverse_deviation(variance.astype(x.dtype), self.epsilon)
        return Standardised.at(x, mean, rstd, axes, shared)


@register
class LayerNormGrad(LayerNormDerivative):
    """The gradients of LayerNorm's `x`, `gamma` and `beta`.

    MindSpore's constructor has no `epsilon`, but its exports carry that of the forward op.
    """

    of = LayerNorm
    wrt = ("x", "gamma", "beta")
    result_names = ("dx", "dgamma", "dbeta")

    @full_range
    def compute(
        self, x: Array, dy: Array, variance: Floats, mean: Floats, gamma: Floats
    ) -> tuple[Array, ...]:
        return self.standardised(x, mean, variance).gradients(dy, gamma)


@register
class LayerNormGradGrad(LayerNormDerivative):
    """The gradients of LayerNormGrad's `x`, `dy` and `gamma`, where the statistics vary with `x`."""

    of = LayerNormGrad
    wrt = (None, "dy", "gamma")  # a difference in `x` alone would leave its statistics behind
    through = (0, 1, 2)

    @full_range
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


@register
class LayerNormV3(LayerNorm):
    """`LayerNorm` with `rstd = 1 / sqrt(variance + epsilon)` as its last result. The two axes must be one.

    The mean has the dtype of `gamma`, and `rstd` that of `beta`.
    """

    result_names = ("y", "mean", "rstd")

    def infer(self, x: MetaTensor, gamma: MetaTensor, beta: MetaTensor) -> tuple[MetaTensor, ...]:
        y, mean, rstd = super().infer(x, gamma, beta)
        norm, parameters = self.begin_norm_axis, self.begin_params_axis
        require((norm - parameters) % x.ndim == 0, f"the axes must be one, but are {norm} and {parameters}")
        return y, mean.like(dtype=gamma.dtype), rstd.like(dtype=beta.dtype)

    def compute(self, x: Array, gamma: Floats, beta: Floats) -> tuple[Array, ...]:
        y, mean, variance = super().compute(x, gamma, beta)
        return y, mean, inverse_deviation(variance, self.epsilon)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for case in super().samples(draw):
            first = case.attributes.get("begin_norm_axis", 1)
            parameters = (draw.plain(case.args[0].shape[first:]) for _ in range(2))
            yield call(case.args[0], *parameters, **case.attributes | {"begin_params_axis": first})


@register
class LayerNormGradV3(Gradient):
    """The gradients of LayerNormV3's `x`, `gamma` and `beta`. MindSpore calls `rstd` `variance`."""

    begin_norm_axis: int = 1
    begin_params_axis: int = 1

    of = LayerNormV3
    wrt = ("x", "gamma", "beta")
    omits = LayerNorm.omits

    def infer(
        self, x: MetaTensor, dy: MetaTensor, rstd: MetaTensor, mean: MetaTensor, gamma: MetaTensor
    ) -> Any:
        _, statistics, _ = LayerNormV3(**self.attributes).infer(x, gamma, gamma)
        require_shape(x.shape, dy=dy)
        require_shape(statistics.shape, rstd=rstd, mean=mean)
        return x, gamma, gamma

    @full_range
    def compute(self, x: Array, dy: Array, rstd: Floats, mean: Floats, gamma: Floats) -> tuple[Array, ...]:
        axes, shared = axes_from(self.begin_norm_axis, x.ndim), axes_before(self.begin_params_axis, x.ndim)
        return Standardised.at(x, mean, rstd, axes, shared).gradients(dy, gamma)


def sample_trailing(draw: Draw, x: Array) -> Shape:
    return x.shape[draw.integer(0, x.ndim - 1) :]


def first_axis(x: MetaTensor, trailing: Shape, **parameters: MetaTensor | None) -> int:
    """Where the shape `trailing` begins in that of `x`. The parameters that are given have this shape."""
    first = x.ndim - len(trailing)
    require(0 <= first < x.ndim, f"cannot normalise shape {x.shape} over the trailing shape {trailing}")
    require_shape(x.shape[:first] + trailing, x=x)
    require_shape(trailing, **parameters)
    return first


class OverTrailingShape(Op):
    """Takes statistics over as many trailing axes as its parameters have."""

    dtypes = FLOATS
    least_group = 3
    omits = ("huge",)

    def separable(self, x: MetaTensor, *args: Any) -> Separable:
        given = options_of(self, x, *args)
        trailing = given.get("normalized_shape") or given["gamma"].shape
        return Separable(range(x.ndim - len(trailing)))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return *((*draw.shape(rank), draw.integer(3, 6)) for rank in range(4)), (2, 1031)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return sample_input(draw, shape, shape[-1])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls.sample(draw, draw((3,))).refused("the trailing shapes differ", draw((2, 4)))


@register
class LayerNormExt(OverTrailingShape):
    """LayerNorm over the trailing `normalized_shape`, the mean, and `rstd = 1 / sqrt(variance + eps)`."""

    omits = LayerNorm.omits
    result_names = ("y", "mean", "rstd")

    def infer(
        self, x: MetaTensor, trailing: Shape, weight: MetaTensor | None, bias: MetaTensor | None, eps: float
    ) -> tuple[MetaTensor, ...]:
        first = first_axis(x, trailing, weight=weight, bias=bias)
        return x, statistic(x, first), statistic(x, first)

    @full_range
    def compute(
        self,
        x: Array,
        normalized_shape: Sizes,
        weight: Floats | None = None,
        bias: Floats | None = None,
        eps: NonNegativeFloat = 1e-5,
    ) -> tuple[Array, ...]:
        normal, mean, variance = standardise(x, axes_from(-len(normalized_shape), x.ndim), eps)
        return affine(normal, weight, bias), mean, inverse_deviation(variance, eps)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        trailing = sample_trailing(draw, x)
        weight, bias = draw.plain(trailing), draw.plain(trailing)
        return trailing, *draw.choice((), (weight, bias), (weight, bias, 0.1), (weight, None, 1e-3))


@register
class LayerNormGradExt(InferredGradient):
    """The gradients of LayerNormExt's `x`, `weight` and `bias`, all three whatever `output_mask` asks for."""

    of = LayerNormExt
    wrt = ("x", "weight", "bias")
    omits = ("huge",)

    @full_range
    def compute(
        self,
        dy: Array,
        x: Array,
        normalized_shape: Sizes,
        mean: Floats,
        rstd: Floats,
        gamma: Floats,
        beta: Floats,
        output_mask: OutputMask = (1, 1, 1),
    ) -> tuple[Array, ...]:
        axes, shared = axes_from(-gamma.ndim, x.ndim), axes_before(-gamma.ndim, x.ndim)
        return Standardised.at(x, mean, rstd, axes, shared).gradients(dy, gamma)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return None if forward.args[3] is None else super().from_forward(forward)  # it needs a bias


@register
class RmsNorm(OverTrailingShape):
    """`x * rstd * gamma` and `rstd = 1 / sqrt(mean(x**2) + epsilon)`, over the axes that `gamma` has."""

    epsilon: NonNegativeFloat = 1e-6

    result_names = ("y", "rstd")

    def infer(self, x: MetaTensor, gamma: MetaTensor) -> tuple[MetaTensor, ...]:
        return x, statistic(x, first_axis(x, gamma.shape))

    @full_range
    def compute(self, x: Array, gamma: Floats) -> tuple[Array, ...]:
        rstd = inverse_deviation(mean_square(x, axes_from(-gamma.ndim, x.ndim)), self.epsilon).astype(x.dtype)
        return x * rstd * gamma, rstd

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, draw.plain(sample_trailing(draw, x)), **draw.choice({}, {"epsilon": 0.1}))


@register
class RmsNormGrad(InferredGradient):
    """The gradients of RmsNorm's `x` and `gamma`. The second is float32."""

    of = RmsNorm
    wrt = ("x", "gamma")
    omits = ("huge",)

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        dx, dgamma = super().infer(*args)
        return dx, dgamma.like(dtype=dtypes.float32)

    @full_range
    def compute(self, dy: Array, x: Array, rstd: Floats, gamma: Floats) -> tuple[Array, ...]:
        normal, dnormal = x * rstd, dy * gamma
        dx = rstd * (dnormal - normal * average(dnormal * normal, axes_from(-gamma.ndim, x.ndim)))
        return dx, total(dy * normal, axes_before(-gamma.ndim, x.ndim))
