"""Adafactor, which keeps the squares of a matrix's gradient as an average for each row and column."""

from ..base import *
from .step import Optimizer, blend

TINY = 1e-30
"""The least that an average of squares is taken to be."""


def _root_mean_square(x: Array) -> Array:
    return np.sqrt(np.square(x).sum() / max(x.size, 1))


@register
class FusedAdaFactor(Optimizer):
    """`param -= learning_rate * u / max(1, rms(u) / clip_threshold)`, where `u = gradient / sqrt(v)`.

    `v` averages `gradient**2 + epsilon[0]`: in `exp_avg_sq` for a vector, and else as the outer product of
    the row and column averages. The attributes scale the rate by `max(epsilon[1], rms(param))`, average the
    step in `exp_avg`, and decay `param`. A slot that is not used may have any shape.
    """

    enable_scale_parameter: bool = False
    enable_first_moment: bool = False
    enable_weight_decay: bool = False

    writes = ("param", "exp_avg", "exp_avg_sq_row", "exp_avg_sq_col", "exp_avg_sq")
    returns = "param"
    unspecified = (0,)

    def infer(self, epsilon: MetaTensor, *args: Any) -> MetaTensor:
        gradient, param, exp_avg, rows, columns, squares = args[5:11]
        require_shape((2,), epsilon=epsilon)
        require_shape(param.shape, gradient=gradient)
        if self.enable_first_moment:
            require_shape(param.shape, exp_avg=exp_avg)
        if param.ndim < 2:
            require_shape(param.shape, exp_avg_sq=squares)
        else:
            require(param.size != 0, "`param` must not be an empty matrix")
            require_shape(param.shape[:-1], exp_avg_sq_row=rows)
            require_shape(param.shape[:-2] + param.shape[-1:], exp_avg_sq_col=columns)
        return param

    def compute(
        self,
        epsilon: Floats,
        clip_threshold: Scalar,
        beta1: Scalar,
        beta2: Scalar,
        weight_decay: Scalar,
        learning_rate: Scalar,
        gradient: Array,
        param: Array,
        exp_avg: Floats,
        exp_avg_sq_row: Floats,
        exp_avg_sq_col: Floats,
        exp_avg_sq: Floats,
    ) -> tuple[Array, ...]:
        require(clip_threshold > 0, f"`clip_threshold` must be positive, but is {clip_threshold}")
        rows, columns, squares = exp_avg_sq_row, exp_avg_sq_col, gradient * gradient + epsilon[0]
        if param.ndim < 2:
            exp_avg_sq = np.maximum(blend(exp_avg_sq, squares, beta2), TINY)
            root = np.sqrt(exp_avg_sq)
        else:
            rows = blend(rows, squares.mean(-1), beta2)
            columns = np.maximum(blend(columns, squares.mean(-2), beta2), TINY)
            shares = rows / np.maximum(rows.mean(-1, keepdims=True), TINY)
            root = np.sqrt(shares)[..., None] * np.sqrt(columns)[..., None, :]
        scale = np.maximum(epsilon[1], _root_mean_square(param)) if self.enable_scale_parameter else 1
        rate, step = learning_rate * scale, gradient / np.maximum(root, TINY)
        step = step * rate / np.maximum(_root_mean_square(step) / clip_threshold, 1)
        if self.enable_first_moment:
            step = exp_avg = blend(exp_avg, step, beta1)
        if self.enable_weight_decay:
            step = step + rate * weight_decay * param
        return param - step, exp_avg, rows, columns, exp_avg_sq

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((), (7,), (3, 5), (1, 19), (2, 4, 3), (2, 2, 3, 3))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        epsilon, shape = np.array([0.125, 0.25], np.float32), x.shape
        numbers = draw.choice(0.25, 8.0), 0.875, 0.75, 0.25, 0.5
        squares = (draw.between(0.2, 2, each) for each in (shape[:-1], shape[:-2] + shape[-1:], shape))
        param, exp_avg = draw.plain(shape), draw.plain(shape)
        return call(epsilon, *numbers, x, param, exp_avg, *squares, **cls.sample_attributes(draw))


@register
class FusedAdaFactorWithGlobalNorm(FusedAdaFactor):
    """`FusedAdaFactor` for `gradient / global_norm`. A norm below 1e-30 counts as 1."""

    def compute(
        self,
        epsilon: Floats,
        clip_threshold: Scalar,
        beta1: Scalar,
        beta2: Scalar,
        weight_decay: Scalar,
        learning_rate: Scalar,
        gradient: Array,
        param: Array,
        exp_avg: Floats,
        exp_avg_sq_row: Floats,
        exp_avg_sq_col: Floats,
        exp_avg_sq: Floats,
        global_norm: Scalar,
    ) -> tuple[Array, ...]:
        numbers = clip_threshold, beta1, beta2, weight_decay, learning_rate
        slots = exp_avg, exp_avg_sq_row, exp_avg_sq_col, exp_avg_sq
        scaled = gradient if global_norm < TINY else gradient / global_norm
        return super().compute(epsilon, *numbers, scaled, param, *slots)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        case = super().sample(draw, x)
        return call(*case.args, draw.choice(0.5, 4.0, 0.0), **case.attributes)
