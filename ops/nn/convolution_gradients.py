"""The gradients of `Conv2D` and its kin. That for the input also serves as the transposed convolution."""

from ..base import *
from ..base.gradient import pairs
from .convolution import Conv2D, Conv3D, Convolving, Convolving3D, DepthwiseConv2dNative, Groups
from .filtering import Filtering
from .windows import Padding, Pads2D, Steps2D


class ConvGradient(Convolving, Gradient):
    pad_list: ClassVar[Any] = None
    dtypes = FLOATS

    def validate(self) -> None:
        amounts = len(self.pad)
        fits = not self.pad_list or len(self.pad_list) == amounts
        require(fits, f"`pad_list` must have {amounts} numbers, but is {self.pad_list}")

    @property
    def padding(self) -> Padding:
        """`pad_list` only stands in for a missing `pad`: in the other modes a file's may be stale."""
        if self.pad_mode == "pad" and not any(self.pad) and self.pad_list and min(self.pad_list) >= 0:
            return self.pad_list
        return super().padding

    def infer(self, *args: Any) -> MetaTensor:
        """It takes one of `x` and `w`, and the shape of the other."""
        given = options_of(self, *args)
        x, w = (given.get(name) or given["dy"].like(given[f"{name}_shape"]) for name in ("x", "w"))
        require_shape(self.y_type(x, w).shape, dy=given["dy"])
        return w if self.wrt == ("w",) else x

    def input_gradient(self, dy: Array, w: Array, x_shape: Shape) -> Array:
        filtering = self.filtering(x_shape, w.shape)
        return self.formatted(filtering.input_gradient(self.channels_first(dy), self.channels_first(w)))

    def weight_gradient(self, dy: Array, x: Array, w_shape: Shape) -> Array:
        filtering = self.filtering(x.shape, w_shape)
        return self.formatted(filtering.weight_gradient(self.channels_first(dy), self.channels_first(x)))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        """Kernels read the padding from `pad_list`, which MindSpore fills in when it differentiates."""
        sample = super().from_forward(forward)
        if sample is None or cls.rank == 3:
            return sample
        windows = forward.op.filtering(*(x.shape for x in forward.args)).windows
        pad_list = tuple(amount for slide in windows for amount in (slide.before, slide.after))
        return call(*sample.args, **sample.attributes | {"pad_list": pad_list})

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        x, w, dy = draw((1, 2, 4, 3)), draw.plain((3, 2, 3, 3)), draw.plain((1, 3, 4, 3))
        args = (dy, x, w.shape) if cls.wrt == ("w",) else (dy, w, x.shape)
        for name in ("pad", "pad_list") if cls.rank == 2 else ():  # either is enough
            yield call(*args, out_channel=3, kernel_size=3, pad_mode="pad", **{name: (1, 1, 1, 1)})


@register
class Conv2DBackpropInput(ConvGradient):
    """The gradient of `Conv2D` with respect to an input of shape `x_shape`."""

    out_channel: PositiveInt
    kernel_size: Steps2D
    pad_mode: PadMode = "valid"
    pad: Pads2D = (0, 0, 0, 0)
    pad_list: Ints | None = None
    mode: Literal[1] = 1
    stride: Steps2D = (1, 1)
    dilation: Steps2D = (1, 1)
    group: Groups = 1
    data_format: DataFormat = "NCHW"

    of = Conv2D

    @property
    def steps_channels_last(self) -> bool:
        return self.channels_last

    def compute(self, dy: Array, w: Array, x_shape: Sizes) -> Array:
        return self.input_gradient(dy, w, x_shape)


@register
class Conv2DTranspose(Conv2DBackpropInput):
    """The transposed convolution, which is `Conv2DBackpropInput`: its last argument is the result's shape."""


@register
class Conv2DBackpropFilter(ConvGradient):
    """The gradient of `Conv2D` with respect to a weight of shape `w_shape`."""

    out_channel: PositiveInt
    kernel_size: Steps2D
    pad_mode: PadMode = "valid"
    pad: Pads2D = (0, 0, 0, 0)
    pad_list: Ints | None = (0, 0, 0, 0)
    mode: Literal[1] = 1
    stride: Steps2D = (1, 1)
    dilation: Steps2D = (1, 1, 1, 1)
    group: Groups = 1
    data_format: DataFormat = "NCHW"

    of = Conv2D
    wrt = ("w",)

    def compute(self, dy: Array, x: Array, w_shape: Sizes) -> Array:
        return self.weight_gradient(dy, x, w_shape)


class Conv3DGradient(Convolving3D, ConvGradient):
    of = Conv3D


@register
class Conv3DBackpropInput(Conv3DGradient):
    """The gradient of `Conv3D` with respect to an input of shape `x_shape`. The weight comes first."""

    def compute(self, w: Array, dy: Array, x_shape: Sizes) -> Array:
        return self.input_gradient(dy, w, x_shape)


@register
class Conv3DBackpropFilter(Conv3DGradient):
    """The gradient of `Conv3D` with respect to a weight of shape `w_shape`. float16 gives float32."""

    wrt = ("w",)

    def infer(self, *args: Any) -> MetaTensor:
        dw = super().infer(*args)
        return dw.like(dtype=dtypes.float32) if dw.dtype is dtypes.float16 else dw

    def compute(self, x: Array, dy: Array, w_shape: Sizes) -> Array:
        return self.weight_gradient(dy, x, w_shape)


@family
class DepthwiseGradient(ConvGradient):
    channel_multiplier: PositiveInt
    kernel_size: Steps2D
    pad_mode: PadMode = "valid"
    pad: Pads2D = (0, 0, 0, 0)
    pad_list: Ints | None = (0, 0, 0, 0)
    mode: Literal[3] = 3
    stride: Steps2D = (1, 1)
    dilation: Steps2D = (1, 1)
    group: PositiveInt = 1

    of = DepthwiseConv2dNative

    @property
    def forward(self) -> DepthwiseConv2dNative:
        attributes = {name: value for name, value in self.attributes.items() if name != "pad_list"}
        attributes["pad"] = self.padding if self.pad_mode == "pad" else 0
        return DepthwiseConv2dNative(**attributes)

    def filtering(self, x_shape: Shape, w_shape: Shape) -> Filtering:
        return self.forward.filtering(x_shape, w_shape)

    def y_type(self, x: MetaTensor, w: MetaTensor) -> MetaTensor:
        return self.forward.infer(x, w)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        """Either `pad` or `pad_list` is enough."""
        for _, case in pairs(cls, draw):
            left_out = draw.choice("", "pad", "pad_list") if case.attributes["pad_mode"] == "pad" else ""
            yield call(
                *case.args, **{key: value for key, value in case.attributes.items() if key != left_out}
            )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield by_name(cls, next(cls.samples(draw)), group=2).refused("`group` is not the channels")


@register
class DepthwiseConv2dNativeBackpropInput(DepthwiseGradient):
    """The gradient of `DepthwiseConv2dNative` with respect to an input of shape `x_shape`."""

    def compute(self, x_shape: Sizes, w: Array, dy: Array) -> Array:
        filtering = self.filtering(x_shape, w.shape)
        return filtering.input_gradient(dy, w.swapaxes(0, 1).reshape(filtering.w_shape))


@register
class DepthwiseConv2dNativeBackpropFilter(DepthwiseGradient):
    """The gradient of `DepthwiseConv2dNative` with respect to a weight of shape `w_shape`."""

    wrt = ("w",)

    def compute(self, x: Array, w_shape: Sizes, dy: Array) -> Array:
        multiplier, channels, *kernel = w_shape
        return self.weight_gradient(dy, x, w_shape).reshape(channels, multiplier, *kernel).swapaxes(0, 1)
