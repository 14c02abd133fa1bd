"""Layers with weights that are neither convolutions nor normalisations, and the gated linear units."""

from ..base import *
from ..elementwise.sigmoid import sigmoid
from ..linalg.matmul import by_columns
from .softmax import ByLines
from .statistics import channel_axis, other_axes, per_channel, require_channels

BiasFormat = Annotated[Literal["NCHW", "NHWC", "NCDHW"], FORMAT_CODES, Alias("format")]


@register
class Dense(Op):
    """`x @ weight.T + bias`. A `weight` of rank 1 gives one number for each row of `x`."""

    dtypes = NUMBERS
    refused_shapes = {
        "the inner sizes differ": [(2, 3), (4, 2)],
        "the bias is not as long as a row of the result": [(2, 3), (4, 3), (3,)],
    }

    def infer(self, x: MetaTensor, weight: MetaTensor, bias: MetaTensor | None) -> MetaTensor:
        require_min_rank(1, x=x)
        require_rank((1, 2), weight=weight)
        require_shape((*weight.shape[:-1], x.shape[-1]), weight=weight)
        require_broadcasts_to(weight.shape[:-1], bias=bias)
        return x.like(x.shape[:-1] + weight.shape[:-1])

    def separable(self, x: MetaTensor, weight: MetaTensor, *_: Any) -> Separable | None:
        return by_columns(x.ndim, True) if weight.ndim == 2 else None

    def compute(self, x: Array, weight: Array, bias: Array | None = None) -> Array:
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])  # one product is faster than a batch of them
        y = rows @ weight.T if bias is None else rows @ weight.T + bias
        return y.reshape(x.shape[:-1] + weight.shape[:-1])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(min_rank=1, max_rank=4):
            width = draw.choice(1, 3, 17)
            bias = draw.choice(None, draw.plain((width,)), draw.plain((width,)), draw.plain(()))
            yield call(draw(shape), draw.plain((width, shape[-1])), bias)
        yield call(draw((5,)), draw.plain((5,)))


@register
class BiasAdd(Op):
    """`x + bias`, with one bias for each channel. The channels are axis 1, or the last axis in "NHWC"."""

    data_format: BiasFormat = "NCHW"

    dtypes = NUMBERS
    refused_shapes = {"the bias is not as long as the channels": [(2, 3), (2,)]}

    def infer(self, x: MetaTensor, bias: MetaTensor) -> MetaTensor:
        require_channels(x, channel_axis(self.data_format), bias=bias)
        return x

    def compute(self, x: Array, bias: Array) -> Array:
        return x + per_channel(bias, x.ndim, channel_axis(self.data_format))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(min_rank=2):
            data_format = draw.choice("NCDHW" if len(shape) == 5 else "NCHW", "NHWC")
            yield call(draw(shape), draw((shape[channel_axis(data_format)],)), data_format=data_format)
        yield call(draw((1031, 3)), draw((3,)))


@register
class BiasAddGrad(Gradient):
    """The sum of `dy` over all axes but the channels."""

    data_format: BiasFormat = "NCHW"

    of = BiasAdd
    wrt = ("bias",)
    dtypes = NUMBERS

    def infer(self, dy: MetaTensor) -> MetaTensor:
        require_min_rank(2, dy=dy)
        return dy.like((dy.shape[channel_axis(self.data_format)],))

    def compute(self, dy: Array) -> Array:
        return total(dy, other_axes(channel_axis(self.data_format), dy.ndim))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`dy` has no channels", draw((3,)))


@register
class PReLU(Op):
    """`x` where it is positive, and `weight * x` elsewhere, with one weight for all or for each channel."""

    dtypes = FLOATS
    refused_shapes = {"there are 3 channels and 2 weights": [(2, 3), (2,)]}

    def infer(self, x: MetaTensor, weight: MetaTensor) -> MetaTensor:
        require_rank((0, 1), weight=weight)
        require_broadcasts_to(x.shape[1:2] or (1,), weight=weight)
        return x

    def compute(self, x: Array, weight: Array) -> Array:
        return np.where(x > 0, x, x * per_channel(weight, x.ndim))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(draw(shape), draw.plain(shape[1:2] or (1,)))
        yield call(draw((2, 3, 4)), draw.plain((1,)))


@register
class PReLUGrad(InferredGradient):
    """The gradients of PReLU's `x` and `weight`. At 0 the slope is the weight."""

    omits = BRANCHING
    of = PReLU
    wrt = ("x", "weight")

    def compute(self, dy: Array, x: Array, weight: Array) -> tuple[Array, ...]:
        dx = np.where(x <= 0, dy * per_channel(weight, x.ndim), dy)
        axes = tuple(range(x.ndim)) if weight.size == 1 else other_axes(1, x.ndim)
        return dx, total(np.where(x <= 0, dy * x, 0), axes).reshape(weight.shape)


def _half(x: MetaTensor, axis: int) -> MetaTensor:
    require_min_rank(1, x=x)
    size = x.shape[axis_of(axis, x.ndim)]
    require(size % 2 == 0, f"`x` must have an even size along axis {axis}, but has shape {x.shape}")
    return x.like(replaced(x.shape, axis, size // 2))


class Gated(ByLines):
    """Cuts `x` in two along an axis, and lets one half gate the other."""

    dtypes = FLOATS
    refused_shapes = {"the size of the axis is odd": [(2, 3)]}

    def infer(self, x: MetaTensor, *args: Any) -> MetaTensor:
        return _half(x, options_of(self, x, *args)["axis"])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(min_rank=1):
            axis = draw.axis(len(shape))
            yield by_name(cls, call(draw(replaced(shape, axis, 2 * shape[axis]))), axis=axis)
        yield call(draw((4, 6)))


@register
class GLU(Gated):
    """`a * sigmoid(b)`, where `a` and `b` are the halves of `x` along `axis`."""

    axis: int = -1

    @full_range
    def compute(self, x: Array) -> Array:
        a, b = np.split(x, 2, self.axis)
        return a * sigmoid(b)


@register
class GluGrad(InferredGradient):
    """`dy * sigmoid(b)` and `dy * a * sigmoid(b) * sigmoid(-b)`, joined along `axis`."""

    axis: int

    of = GLU

    @full_range
    def compute(self, dy: Array, x: Array) -> Array:
        a, b = np.split(x, 2, self.axis)
        da = dy * sigmoid(b)
        return np.concatenate([da, da * a * sigmoid(-b)], self.axis)


@register
class Swiglu(Gated):
    """`SiLU(a) * b`, where `a` and `b` are the halves of `x` along `dim`."""

    @full_range
    def compute(self, x: Array, dim: int = -1) -> Array:
        a, b = np.split(x, 2, dim)
        return a * sigmoid(a) * b


@register
class SwigluGrad(ByLines, InferredGradient):
    """`SiLUGrad(dy * b, a)` and `dy * SiLU(a)`, joined along `dim`."""

    of = Swiglu

    @full_range
    def compute(self, dy: Array, x: Array, dim: int = -1) -> Array:
        a, b = np.split(x, 2, dim)
        gated = dy * sigmoid(a)
        return np.concatenate([gated * b * (1 + a * sigmoid(-a)), gated * a], dim)
