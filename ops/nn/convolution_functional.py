"""Convolutions that take their geometry as arguments, and an optional bias. The batch axis may be missing."""

from ..base import *
from .filtering import Filtering, TransposedFiltering
from .sampling import geometries
from .windows import Margins, Padding, Steps, Unpadded, both_sides, per_axis


def _filtering(
    x: Array | MetaTensor,
    w: Array | MetaTensor,
    stride: Shape,
    padding: Padding,
    dilation: Shape,
    transposed: bool,
    output_padding: Shape,
    groups: int,
) -> Filtering | TransposedFiltering:
    """The convolution that the arguments of `Convolution` describe."""
    require_rank((3, 4, 5), weight=w)
    require_rank((w.ndim - 1, w.ndim), input=x)
    rank, x_shape = w.ndim - 2, (1, *x.shape)[-w.ndim :]
    stride, dilation = per_axis(rank, stride=stride, dilation=dilation)
    if padding == "same":
        require(max(stride) == 1, f"padding 'same' needs a stride of 1, not {stride}")
        require(not transposed, "padding 'same' has no defined meaning for a transposed convolution")
        return Filtering.of(x_shape, w.shape, stride, dilation, padding, groups)
    pads = both_sides(*per_axis(rank, padding=(0,) if isinstance(padding, str) else padding))
    if not transposed:
        return Filtering.of(x_shape, w.shape, stride, dilation, pads, groups)
    (extra,) = per_axis(rank, output_padding=output_padding)
    return TransposedFiltering.of(x_shape, w.shape, stride, dilation, pads, extra, groups)


def _batched(x: Array, w: Array) -> Array:
    return x if x.ndim == w.ndim else x[None]


class FunctionalConv(Op):
    """A subclass says in `general` how its arguments after the bias become those of `Convolution`."""

    filters = ("weight",)
    dtypes = NUMBERS
    ranks: tuple[int, ...] = (1, 2, 3)

    def general(self, *options: Any) -> tuple[Any, ...]:
        return options

    def infer(self, x: MetaTensor, w: MetaTensor, bias: MetaTensor | None, *options: Any) -> MetaTensor:
        require_rank([rank + 2 for rank in self.ranks], weight=w)
        y_shape = _filtering(x, w, *self.general(*options)).y_shape
        require_shape(y_shape[1:2], bias=bias)
        return x.like(y_shape[-x.ndim :])

    def convolve(self, x: Array, w: Array, bias: Array | None, *options: Any) -> Array:
        y = _filtering(x, w, *self.general(*options)).forward(_batched(x, w), w)
        if bias is not None:
            y += bias.reshape(-1, *[1] * (w.ndim - 2))
        return y.reshape(y.shape[-x.ndim :])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        rank = draw.choice(*cls.ranks)
        for at in geometries(draw, rank, "pad"):
            groups, batch = draw.choice(1, 2, 3), draw.choice((), (1,), (2,), (2,))
            # These sizes suit the transposed convolution too.
            x, w = draw((*batch, 2 * groups, *at.sizes)), draw.plain((2 * groups, 2, *at.kernel))
            bias, options = draw.choice(None, draw.plain((2 * groups,))), cls.sample_attributes(draw)
            extra = tuple(draw.integer(0, max(steps) - 1) for steps in zip(at.stride, at.dilation))
            options["output_padding"] = (0,) * rank if options.get("transposed") is False else extra
            yield by_name(cls, call(x, w, bias), **at.named | options, groups=groups)
        yield call(draw((2, 3, *draw.shape(rank, 3, 5))), draw.plain((3, 3, *[2] * rank)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        rank = draw.choice(*cls.ranks)
        x, w = draw((2, 3, *[4] * rank)), draw.plain((3, 3, *[2] * rank))
        yield refused("the channels do not match", x[:, :2], w)
        yield refused("the bias has another length", x, w, draw.plain((4,)))


@register
class Convolution(FunctionalConv):
    """The cross-correlation of `input` and `weight` along 1 to 3 axes, or its transpose, plus `bias`."""

    sample_options = {"transposed": (False, True)}

    def compute(
        self,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Margins = (0,),
        dilation: Steps = (1,),
        transposed: bool = False,
        output_padding: Margins = (0,),
        groups: PositiveInt = 1,
    ) -> Array:
        return self.convolve(
            input, weight, bias, stride, padding, dilation, transposed, output_padding, groups
        )


@register
class ConvolutionGrad(Gradient):
    """The gradients of `Convolution` for its input, weight and bias. All are given, whatever the mask."""

    of = Convolution
    wrt = ("input", "weight", "bias")

    def infer(
        self, dout: MetaTensor, x: MetaTensor, w: MetaTensor, _: Any, *options: Any
    ) -> tuple[MetaTensor, ...]:
        y_shape = _filtering(x, w, *options[:-1]).y_shape
        require_shape(y_shape[-x.ndim :], dout=dout)
        return x, w, w.like(y_shape[1:2])

    def compute(
        self,
        dout: Array,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Margins = (0,),
        dilation: Steps = (1, 1),
        transposed: bool = False,
        output_padding: Margins = (0,),
        groups: PositiveInt = 1,
        output_mask: tuple[int | bool, ...] = (),
    ) -> tuple[Array, ...]:
        filtering = _filtering(input, weight, stride, padding, dilation, transposed, output_padding, groups)
        dy = _batched(dout, weight)
        return (
            filtering.input_gradient(dy, weight).reshape(input.shape),
            filtering.weight_gradient(dy, _batched(input, weight)),
            dy.sum((0, *range(2, dy.ndim))),
        )

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, *forward.args, (1, 1, 1))


@register
class ConvTranspose2D(FunctionalConv):
    """The transpose of `Conv2DExt`, plus `bias`. `weight` is (channels, filters / groups, height, width)."""

    ranks = (2,)

    def general(self, *options: Any) -> tuple[Any, ...]:
        stride, padding, output_padding, groups, dilation = options
        return stride, padding, dilation, True, output_padding, groups

    def compute(
        self,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Margins = (0,),
        output_padding: Margins = (0,),
        groups: PositiveInt = 1,
        dilation: Steps = (1,),
    ) -> Array:
        return self.convolve(input, weight, bias, stride, padding, output_padding, groups, dilation)


class ConvExt(FunctionalConv):
    def general(self, *options: Any) -> tuple[Any, ...]:
        stride, padding, dilation, groups = options
        return stride, padding, dilation, False, (0,), groups

    def compute(
        self,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Margins = (0,),
        dilation: Steps = (1,),
        groups: PositiveInt = 1,
    ) -> Array:
        return self.convolve(input, weight, bias, stride, padding, dilation, groups)


@register
class Conv1DExt(ConvExt):
    """The cross-correlation of `input` and `weight` along one axis, plus `bias`."""

    ranks = (1,)


@register
class Conv2DExt(ConvExt):
    """The cross-correlation of `input` and `weight` along two axes, plus `bias`."""

    ranks = (2,)


@register
class Conv3DExt(ConvExt):
    """The cross-correlation of `input` and `weight` along three axes, plus `bias`."""

    ranks = (3,)


class ConvPadding(ConvExt):
    def compute(
        self,
        input: Array,
        weight: Array,
        bias: Array | None = None,
        stride: Steps = (1,),
        padding: Unpadded = "valid",
        dilation: Steps = (1,),
        groups: PositiveInt = 1,
    ) -> Array:
        return self.convolve(input, weight, bias, stride, padding, dilation, groups)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return draw.choice({"padding": "valid"}, {"padding": "same", "stride": 1})


@register
class Conv1DPadding(ConvPadding):
    """`Conv1DExt` with the padding "valid" or "same"."""

    ranks = (1,)


@register
class Conv2DPadding(ConvPadding):
    """`Conv2DExt` with the padding "valid" or "same"."""

    ranks = (2,)


@register
class Conv3DPadding(ConvPadding):
    """`Conv3DExt` with the padding "valid" or "same"."""

    ranks = (3,)
