"""Norms that first add a residual.

A kernel may round the sum to the dtype of the data, so its float32 statistics are only as accurate as that.
"""

from ..base import *
from ..base.precision import rounding_error
from ..nn.norm_layer import LayerNormExt, OverTrailingShape, RmsNorm, axes_before, sample_trailing
from ..nn.statistics import Standardised


@register
class AddRmsNorm(OverTrailingShape):
    """RmsNorm of `x1 + x2` over the axes that `gamma` has, its `rstd`, and that sum."""

    def infer(
        self, x1: MetaTensor, x2: MetaTensor, gamma: MetaTensor, epsilon: float
    ) -> tuple[MetaTensor, ...]:
        require_shape(x1.shape, x2=x2)
        return *RmsNorm().infer(x1, gamma), x1

    def compute(
        self, x1: Array, x2: Array, gamma: Floats, epsilon: NonNegativeFloat = 1e-6
    ) -> tuple[Array, ...]:
        y, rstd = RmsNorm(epsilon).compute(x := x1 + x2, gamma)
        return y, rstd + rounding_error(rstd, like_data=True), x

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        gamma = draw.plain(sample_trailing(draw, x))
        return cls.sample_data(draw, x.shape), gamma, *draw.choice((), (1e-5,), (0.1,))


@register
class AddLayerNormV2(OverTrailingShape):
    """LayerNorm of `x1 + x2` over the last axis, its mean and `rstd`, and that sum.

    The sum is scratch unless `additional_out` asks for it.
    """

    omits = LayerNormExt.omits
    least_group = 10  # fewer sums with a large mean may all round to one number
    result_names = ("y", "mean", "rstd", "sum")

    def infer(
        self, x1: MetaTensor, x2: MetaTensor, gamma: MetaTensor, beta: MetaTensor, epsilon: float, _: bool
    ) -> tuple[MetaTensor, ...]:
        require_shape(x1.shape, x2=x2)
        require_min_rank(1, x1=x1)
        require_shape(x1.shape[-1:], gamma=gamma, beta=beta)
        return *LayerNormExt().infer(x1, gamma.shape, gamma, beta, epsilon), x1

    def compute(
        self,
        x1: Array,
        x2: Array,
        gamma: Floats,
        beta: Floats,
        epsilon: NonNegativeFloat = 1e-5,
        additional_out: bool = False,
    ) -> tuple[Array, ...]:
        x = x1 + x2
        y, mean, rstd = LayerNormExt().compute(x, gamma.shape, gamma, beta, epsilon)
        size = abs(mean) + 1 / rstd  # of a typical element
        mean = mean + rounding_error(size, like_data=True)
        return (
            y,
            mean,
            rstd + rounding_error(size * rstd * rstd, like_data=True),
            x if additional_out else np.zeros_like(x),
        )

    def unspecified_in(self, *args: Any) -> dict[int, Any]:
        return {3: not options_of(self, *args)["additional_out"]}

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return *((*draw.shape(rank), draw.integer(10, 13)) for rank in range(4)), (2, 1031)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        gamma, beta = draw.plain(x.shape[-1:]), draw.plain(x.shape[-1:])
        options = draw.choice((), (1e-5, True), (0.1, True), (1e-3, False))
        # The tester gives a plain `x` a large mean at times, which would double in the sum.
        residual = draw.plain(x.shape) if draw.flavour == "plain" else cls.sample_data(draw, x.shape)
        return residual, gamma, beta, *options


@register
class AddLayerNormGrad(Gradient):
    """The gradient that AddLayerNormV2's `x1` and `x2` share, and the float32 ones of `gamma` and `beta`.

    `dsum` is the gradient of its last result.
    """

    of = AddLayerNormV2
    wrt = ("x1", "gamma", "beta")
    through = (0, 3)
    omits = LayerNormExt.omits

    def infer(
        self,
        dy: MetaTensor,
        x1: MetaTensor,
        x2: MetaTensor,
        rstd: MetaTensor,
        mean: MetaTensor,
        gamma: MetaTensor,
        dsum: MetaTensor,
    ) -> tuple[MetaTensor, ...]:
        statistic = AddLayerNormV2().infer(x1, x2, gamma, gamma, 0.0, True)[1]
        require_shape(x1.shape, dy=dy, dsum=dsum)
        require_shape(statistic.shape, rstd=rstd, mean=mean)
        return dy, (dgamma := gamma.like(dtype=dtypes.float32)), dgamma

    @full_range
    def compute(
        self, dy: Array, x1: Array, x2: Array, rstd: Floats, mean: Floats, gamma: Floats, dsum: Array
    ) -> tuple[Array, ...]:
        normal = Standardised.at(x1 + x2, mean, rstd, (dy.ndim - 1,), axes_before(-1, dy.ndim))
        dx, dgamma, dbeta = normal.gradients(dy, gamma)
        return dx + dsum, dgamma, dbeta

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        (x1, x2, gamma, _, _, has_sum), (_, mean, rstd, _), (dy, dsum) = forward.args, forward.y, forward.dy
        return call(dy, x1, x2, rstd, mean, gamma, dsum if has_sum else np.zeros_like(dsum))
