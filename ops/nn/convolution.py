"""Convolutions whose geometry is in their attributes."""

from ..base import *
from .filtering import Filtering, TransposedFiltering
from .sampling import geometries
from .windows import *

Groups = Annotated[PositiveInt, Alias("groups")]
Stride3D = Annotated[Steps3D, Alias("strides")]
Dilation3D = Annotated[Steps3D, Alias("dilations")]


def _factor(x: Array) -> Array:
    """Products of int8 are summed in int32."""
    return x.astype(np.int32) if x.dtype == np.int8 else x


class Convolving(Spatial):
    """What these ops share. Each declares the attributes itself, since their order differs."""

    kernel_size: Shape
    pad_mode: str
    pad: Shape
    stride: Shape
    dilation: Shape
    group: int

    dtypes = NUMBERS
    filters = ("w",)

    @property
    def padding(self) -> Padding:
        return self.pad if self.pad_mode == "pad" else self.pad_mode

    @remembered
    def filtering(self, x_shape: Shape, w_shape: Shape) -> Filtering:
        """The convolution of an input and a weight of these shapes, which are in the op's format."""
        x, w = MetaTensor(dtypes.float32, x_shape), MetaTensor(dtypes.float32, w_shape)
        require_rank(self.rank + 2, x=x, w=w)
        x, w = self.channels_first(x), self.channels_first(w)
        stride, dilation = self.steps(self.stride), self.steps(self.dilation)
        return Filtering.of(x.shape, w.shape, stride, dilation, self.padding, self.group)

    def y_type(self, x: MetaTensor, w: MetaTensor) -> MetaTensor:
        dtype = dtypes.int32 if x.dtype is dtypes.int8 else x.dtype
        return self.formatted(x.like(self.filtering(x.shape, w.shape).y_shape, dtype))


class Conv(Convolving):
    out_channel: int

    def validate(self) -> None:
        require_unpadded(self.pad_mode, self.pad)

    def infer(self, x: MetaTensor, w: MetaTensor) -> MetaTensor:
        y = self.y_type(x, w)
        require_shape(self.resized((self.out_channel, *w.shape[1:]), self.steps(self.kernel_size)), w=w)
        return y

    def compute(self, x: Array, w: Array) -> Array:
        x, w, filtering = _factor(x), _factor(w), self.filtering(x.shape, w.shape)
        return self.formatted(filtering.forward(self.channels_first(x), self.channels_first(w)))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        # Each is (groups, channels of a group, filters of a group).
        channels = [(1, 3, 2), (3, 1, 1), (2, 2, 3), (1, 19, 5), (2, 1, 2), (1, 2, 1)]
        for at, (group, depth, filters) in zip(geometries(draw, cls.rank, "valid", "same", "pad"), channels):
            data_format = "NCDHW" if cls.rank == 3 else "NHWC" if depth == 2 and draw.flag() else "NCHW"
            x = draw(laid_out(data_format, draw.integer(1, 2), group * depth, at.sizes))
            w = draw.plain(laid_out(data_format, group * filters, depth, at.kernel))
            yield by_name(
                cls, call(x, w, out_channel=len(w), group=group, data_format=data_format), **at.named
            )
        x, w = draw((2, 2, *draw.shape(cls.rank, 3, 5))), draw.plain((3, 2, *[2] * cls.rank))
        yield call(x, w, out_channel=3, kernel_size=2)
        yield call(x, w, out_channel=3, kernel_size=2, pad_mode="pad", pad=2, stride=2, dilation=2)
        # The kernels of real networks have fast paths of their own.
        for size, stride in ((1, 2), (3, 1), (3, 2), (7, 2)) if draw.is_main and cls.rank == 2 else ():
            x, w = draw((1, 3, 9, 10)), draw((19, 3, size, size))
            yield call(x, w, out_channel=19, kernel_size=size, pad_mode="pad", pad=size // 2, stride=stride)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, w = draw((2, 2, *[4] * cls.rank)), draw.plain((3, 2, *[2] * cls.rank))
        yield refused("the channels do not match", x[:, :1], w, out_channel=3, kernel_size=2)
        yield refused("the kernel is larger than the input", x, w, out_channel=3, kernel_size=2, dilation=5)


@register
class Conv2D(Conv):
    """The cross-correlation of `x` with the filters `w`, which are not flipped. int8 gives int32.

    `w` is (out_channel, channels / group, height, width), and has its channels last if `x` has. `pad` is
    (top, bottom, left, right). "same" gives `ceil(size / stride)` results; an odd pad's larger half is last.
    """

    out_channel: PositiveInt
    kernel_size: Steps2D
    mode: Literal[1] = 1
    pad_mode: PadMode = "valid"
    pad: Pads2D = (0, 0, 0, 0)
    stride: Steps2D = (1, 1)
    dilation: Steps2D = (1, 1)
    group: Groups = 1
    data_format: DataFormat = "NCHW"


@family
class Convolving3D(Convolving):
    out_channel: PositiveInt
    kernel_size: Steps3D
    mode: Literal[1] = 1
    pad_mode: PadMode = "valid"
    pad: Pads3D = (0,) * 6
    stride: Stride3D = (1, 1, 1)
    dilation: Dilation3D = (1, 1, 1)
    group: Groups = 1
    data_format: Format3D = "NCDHW"

    rank = 3


@register
class Conv3D(Convolving3D, Conv):
    """`Conv2D` over depth, height and width, plus a `bias` for each filter if one is given."""

    def infer(self, x: MetaTensor, w: MetaTensor, bias: MetaTensor | None) -> MetaTensor:
        require_shape((self.out_channel,), bias=bias)
        return super().infer(x, w)

    def compute(self, x: Array, w: Array, bias: Array | None = None) -> Array:
        y = super().compute(x, w)
        return y if bias is None else y + bias[:, None, None, None]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        x, w = draw((2, 2, 3, 4, 3)), draw.plain((3, 2, 2, 2, 2))
        yield call(x, w, draw.plain((3,)), out_channel=3, kernel_size=2)


@register
class DepthwiseConv2dNative(Convolving):
    """Each channel convolved with its own filters. `w` is (channel_multiplier, channels, height, width).

    int8 gives int32.
    """

    channel_multiplier: PositiveInt
    kernel_size: Steps2D
    mode: Literal[3] = 3
    pad_mode: PadMode = "valid"
    pad: Pads2D = (0, 0, 0, 0)
    stride: Steps2D = (1, 1)
    dilation: Steps2D = (1, 1)
    group: PositiveInt = 1

    def validate(self) -> None:
        require_unpadded(self.pad_mode, self.pad)

    def filtering(self, x_shape: Shape, w_shape: Shape) -> Filtering:
        multiplier, channels, *kernel = w_shape
        stride, dilation = self.steps(self.stride), self.steps(self.dilation)
        return Filtering.of(
            x_shape, (channels * multiplier, 1, *kernel), stride, dilation, self.padding, channels
        )

    def infer(self, x: MetaTensor, w: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        channels = x.shape[1]
        require(channels > 0, f"`x` must have a channel, but has shape {x.shape}")
        require(self.group == 1 or self.group == channels, f"`group` must be 1 or the {channels} channels")
        require_shape((self.channel_multiplier, x.shape[1], *self.steps(self.kernel_size)), w=w)
        return self.y_type(x, w)

    def compute(self, x: Array, w: Array) -> Array:
        x, w, filtering = _factor(x), _factor(w), self.filtering(x.shape, w.shape)
        return filtering.forward(x, w.swapaxes(0, 1).reshape(filtering.w_shape))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, 2, "valid", "same", "pad"):
            x, w = draw((2, 3, *at.sizes)), draw.plain((draw.choice(1, 1, 2), 3, *at.kernel))
            steps = {"stride": at.stride[0], "dilation": min(at.dilation)}
            yield by_name(cls, call(x, w, channel_multiplier=len(w)), **at.named | steps)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, w = draw((1, 3, 4, 4)), draw.plain((1, 2, 2, 2))
        yield refused("the channels do not match", x, w, channel_multiplier=1, kernel_size=2)
        yield refused(
            "`group` is not the channels", x[:, :2], w, channel_multiplier=1, kernel_size=2, group=3
        )


@register
class Conv3DTranspose(Convolving):
    """The transpose of `Conv3D`. `w` is (in_channel, out_channel / group, depth, height, width).

    "same" multiplies each size by its stride, and "valid" gives no less than that.
    """

    in_channel: PositiveInt
    out_channel: PositiveInt
    kernel_size: Steps3D
    mode: Literal[1] = 1
    pad_mode: PadMode = "valid"
    pad: Pads3D = (0,) * 6
    stride: Stride3D = (1, 1, 1)
    dilation: Dilation3D = (1, 1, 1)
    group: Groups = 1
    output_padding: Margins3D = (0, 0, 0)
    data_format: Format3D = "NCDHW"

    rank = 3

    def validate(self) -> None:
        require_unpadded(self.pad_mode, self.pad + self.steps(self.output_padding))

    def transposed(self, x_shape: Shape, w_shape: Shape) -> TransposedFiltering:
        stride, dilation, extra = map(self.steps, (self.stride, self.dilation, self.output_padding))
        if self.pad_mode == "valid":
            extra = tuple(max(s - (k - 1) * d - 1, 0) for k, s, d in zip(w_shape[2:], stride, dilation))
        if self.pad_mode != "same":
            return TransposedFiltering.of(x_shape, w_shape, stride, dilation, self.pad, extra, self.group)
        sizes = [size * step for size, step in zip(x_shape[2:], stride)]
        return TransposedFiltering(self.filtering((x_shape[0], w_shape[1] * self.group, *sizes), w_shape))

    def infer(self, x: MetaTensor, w: MetaTensor, bias: None) -> MetaTensor:
        require_rank(5, x=x, w=w)
        require_shape((x.shape[1], w.shape[1], *self.steps(self.kernel_size)), w=w)
        return x.like(self.transposed(x.shape, w.shape).y_shape)

    def compute(self, x: Array, w: Array, bias: None = None) -> Array:
        return self.transposed(x.shape, w.shape).forward(x, w)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, 3, "valid", "same", "pad"):
            group = draw.choice(1, 1, 2)
            extra = tuple(draw.integer(0, step - 1) * (at.pad_mode == "pad") for step in at.stride)
            x, w = draw((draw.integer(1, 2), 2 * group, *at.sizes)), draw.plain((2 * group, 3, *at.kernel))
            case = call(x, w, in_channel=2 * group, out_channel=3 * group, group=group, output_padding=extra)
            yield by_name(cls, case, **at.named | {"dilation": (1, *at.dilation[1:])})
        x, w = draw((1, 2, 2, 3, 2)), draw.plain((2, 1, 2, 2, 2))
        yield call(x, w, in_channel=2, out_channel=1, kernel_size=2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, w = draw((1, 1, 2, 3, 2)), draw.plain((2, 1, 2, 2, 2))
        yield refused("the channels do not match", x, w, in_channel=2, out_channel=1, kernel_size=2)
