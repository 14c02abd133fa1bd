"""The mean of each sliding window, and its gradient."""

from functools import reduce

from ..base import *
from .bins import Pools, means, spread, volumes
from .pooling import *
from .windows import Format3D, Margins, Spatial, Steps, Steps3D, Windows, counts, per_axis, require_unpadded


@register
class AvgPool(Pooling2D, Pool):
    """The mean of each window. The padding of "same" does not count."""

    dtypes = FLOATS

    def compute(self, x: Array) -> Array:
        pools = self.pools(x.shape)
        return self.formatted(means(self.channels_first(x), pools, volumes(pools)))


@register
class AvgPoolGrad(Pooling2D, Gradient):
    """Each element of `dy`, shared equally among the elements of its window."""

    of = AvgPool

    def infer(self, x: MetaTensor, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        require_shape(self.y_type(x).shape, dy=dy)
        return x

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        pools = self.pools(x.shape)
        return self.formatted(spread(self.channels_first(dy), pools, volumes(pools)))


@register
class AvgPoolV1(StepsInFormat, AvgPool):
    """`AvgPool`, whose files have the kernel and the strides in the order of `data_format`."""


@register
class AvgPoolGradV1(StepsInFormat, AvgPoolGrad):
    """The gradient of `AvgPoolV1` for an input of shape `x_shape`."""

    of = AvgPoolV1

    def infer(self, x_shape: Shape, dy: MetaTensor) -> MetaTensor:
        return super().infer(dy.like(x_shape), dy, dy)

    def compute(self, x_shape: Sizes, dy: Array) -> Array:
        return super().compute(np.broadcast_to(0, x_shape), dy, dy)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(np.array(forward.args[0].shape, np.int32), forward.dy, **forward.op.attributes)


def _averaging(
    windows: Windows, count_include_pad: bool, divisor_override: int | None
) -> tuple[Pools, Array]:
    """The pools, and what the sum of each is divided by. What overhangs the padding never counts."""
    pools = pools_of(windows)
    if divisor_override:
        return pools, np.array(divisor_override)
    if not count_include_pad:
        return pools, volumes(pools)
    lengths = [np.minimum(slide.kernel, slide.size + slide.after - slide.starts) for slide in windows]
    return pools, reduce(np.multiply.outer, lengths)


@register
class AvgPool3D(Pool):
    """The mean of each window of a volume. Padding counts by default, also that of "same"."""

    kernel_size: Steps3D = (1, 1, 1)
    strides: Steps3D = (1, 1, 1)
    pad_mode: PoolPadMode = "valid"
    pad: PoolPads3D = (0,) * 6
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: Count = 0
    data_format: Format3D = "NCDHW"

    dtypes = FLOATS
    rank = 3
    pad_modes = ("pad", "same", "pad", "valid")
    ceil_pad_modes = ("pad", "valid")
    sample_options = {"count_include_pad": (False, True), "divisor_override": (0, 0, 0, 5)}

    def validate(self) -> None:
        require_unpadded(self.pad_mode, self.pad)

    def windows(self, sizes: Shape) -> Windows:
        return by_mode(sizes, self.kernel_size, self.strides, self.pad_mode, self.pad, self.ceil_mode)

    def compute(self, x: Array) -> Array:
        return means(x, *_averaging(self.windows(x.shape[2:]), self.count_include_pad, self.divisor_override))


@register
class AvgPool3DGrad(Pooling, Gradient):
    """The gradient of `AvgPool3D` for an input of shape `x_shape`."""

    kernel_size: Steps3D = (1, 1, 1)
    strides: Steps3D = (1, 1, 1)
    pads: Annotated[PoolPads3D, Alias("pad_list")] = (0,) * 6
    ceil_mode: bool = False
    count_include_pad: bool = True
    divisor_override: Count = 0
    data_format: Format3D = "NCDHW"
    pad_mode: PoolPadMode = "pad"

    of = AvgPool3D
    rank = 3

    def windows(self, sizes: Shape) -> Windows:
        return by_mode(sizes, self.kernel_size, self.strides, self.pad_mode, self.pads, self.ceil_mode)

    def infer(self, x_shape: Shape, dy: MetaTensor) -> MetaTensor:
        require_shape(self.y_type(dy.like(x_shape)).shape, dy=dy)
        return dy.like(x_shape)

    def compute(self, x_shape: Sizes, dy: Array) -> Array:
        return spread(
            dy, *_averaging(self.windows(x_shape[2:]), self.count_include_pad, self.divisor_override)
        )

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        attributes = forward.op.attributes
        return call(forward.args[0].shape, forward.dy, pads=attributes.pop("pad"), **attributes)


Divisor = Annotated[int | None, NOT_ZERO]


class FunctionalAveraging(Spatial):
    """Its options are arguments: kernel, stride, padding, ceil_mode, count_include_pad and a divisor."""

    dtypes = FLOATS

    def windows(self, shape: Shape, *options: Any) -> Windows:
        kernel, stride, padding, ceil_mode = options[:4]
        kernel, stride, padding = per_axis(
            self.rank, kernel_size=kernel, stride=stride or kernel, padding=padding
        )
        return centred(self.spatial(shape), kernel, stride, padding, None, ceil_mode)

    def y_type(self, x: MetaTensor, *options: Any) -> MetaTensor:
        require_rank((self.rank + 1, self.rank + 2), input=x)
        return x.like(self.resized(x.shape, counts(self.windows(x.shape, *options))))


class FunctionalAvgPool(FunctionalAveraging, CentredPool):
    batch_is_optional = True
    required = ("kernel_size", "stride")
    sample_options = {"count_include_pad": (False, True), "divisor_override": (None, None, 5)}

    def infer(self, x: MetaTensor, *options: Any) -> MetaTensor:
        return self.y_type(x, *options)

    def compute(
        self,
        input: Array,
        kernel_size: Steps,
        stride: Steps | None = None,
        padding: Margins = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: Divisor = None,
    ) -> Array:
        windows = self.windows(input.shape, kernel_size, stride, padding, ceil_mode)
        return means(input, *_averaging(windows, count_include_pad, divisor_override))


class FunctionalAvgPoolGradient(FunctionalAveraging, InferredGradient):
    def compute(
        self,
        grad: Array,
        input: Array,
        kernel_size: Steps,
        stride: Steps | None = None,
        padding: Margins = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: Divisor = None,
    ) -> Array:
        windows = self.windows(input.shape, kernel_size, stride, padding, ceil_mode)
        return spread(grad, *_averaging(windows, count_include_pad, divisor_override))


@register
class AvgPool1D(FunctionalAvgPool):
    """The mean of each window of the last axis. With no `stride` the windows lie side by side."""

    rank = 1

    def compute(
        self,
        input: Array,
        kernel_size: Steps,
        stride: Steps | None = None,
        padding: Margins = (0,),
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> Array:
        return super().compute(input, kernel_size, stride, padding, ceil_mode, count_include_pad)


@register
class AvgPool2D(FunctionalAvgPool):
    """The mean of each window of the last two axes, or its sum over `divisor_override`."""


@register
class AvgPool2DGrad(FunctionalAvgPoolGradient):
    """The gradient of `AvgPool2D`."""

    of = AvgPool2D


@register
class AvgPool3DExt(FunctionalAvgPool):
    """The mean of each window of the last three axes, or its sum over `divisor_override`."""

    rank = 3


@register
class AvgPool3DGradExt(FunctionalAvgPoolGradient):
    """The gradient of `AvgPool3DExt`."""

    of = AvgPool3DExt
    rank = 3
