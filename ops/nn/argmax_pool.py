"""Max pooling that also tells where each maximum was, and the ops that use those positions."""

from ..base import *
from .bins import argmaxima, gathered, names_last_nan, scattered
from .pooling import CentredPool, Pool, Pooling, Pooling2D, Pooling2DChannelsFirst, centred
from .windows import Format3D, Margins2D, Margins3D, Steps2D, Steps3D, Windows

ArgmaxType = Annotated[
    DType | Literal["int32", "int64"],
    Codes({3: "int32", 4: "int64"}),  # a file has a dtype's usual number, one of these, or a name
    Rule(dtypes.dtype),
    FOR_INDICES,
]


@register
class MaxPoolWithArgmax(Pooling2D, Pool):
    """`MaxPool`, and the flat position of each first maximum in its whole image, the channels included."""

    dtypes = REALS
    steps_channels_last = True
    result_names = ("y", "argmax")

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        y = self.y_type(x)
        return y, y.like(dtype=dtypes.int32)

    def compute(self, x: Array) -> tuple[Array, Array]:
        y, pixels = argmaxima(self.channels_first(x), self.pools(x.shape))
        channels, area = np.arange(y.shape[1])[:, None, None], math.prod(self.spatial(x.shape))
        positions = pixels * len(channels) + channels if self.channels_last else channels * area + pixels
        return self.formatted(y), self.formatted(positions)


class ArgmaxGradient(Pooling, InferredGradient):
    dtypes = REALS
    indexed_axes: ClassVar[int] = 2
    """How many of the last axes a position runs over."""

    def compute(self, x: Array, dy: Array, argmax: Indices) -> Array:
        return scattered(dy, argmax, x.shape, self.indexed_axes)


@register
class MaxPoolGradWithArgmax(Pooling2D, ArgmaxGradient):
    """Each element of `dy`, added at its position from `MaxPoolWithArgmax`."""

    of = MaxPoolWithArgmax
    steps_channels_last = True
    indexed_axes = 3


@register
class MaxPoolGradGradWithArgmax(Pooling2DChannelsFirst, Gradient):
    """The elements of `dy`, which is shaped like `x`, at the positions from `MaxPoolWithArgmax`."""

    of = MaxPoolGradWithArgmax
    wrt = ("dy",)

    def infer(self, x: MetaTensor, dy: MetaTensor, argmax: MetaTensor) -> MetaTensor:
        require_shape(self.y_type(x).shape, argmax=argmax)
        require_shape(x.shape, dy=dy)
        return dy.like(argmax.shape)

    def compute(self, x: Array, dy: Array, argmax: Indices) -> Array:
        return gathered(dy, argmax, 3)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return None if forward.op.channels_last else super().from_forward(forward)


@family
class DilatedPooling2D(Pooling):
    kernel_size: Steps2D
    strides: Steps2D | None = None
    pads: Margins2D = (0, 0)
    dilation: Steps2D = (1, 1)
    ceil_mode: bool = False
    argmax_type: ArgmaxType = dtypes.int64

    def windows(self, sizes: Shape) -> Windows:
        geometry = self.kernel_size, self.strides or self.kernel_size, self.pads, self.dilation
        return centred(sizes, *map(self.steps, geometry), ceil_mode=self.ceil_mode)


@family
class DilatedPooling3D(Pooling):
    ksize: Steps3D
    strides: Steps3D
    pads: Margins3D
    dilation: Steps3D = (1, 1, 1)
    ceil_mode: bool = False
    data_format: Format3D = "NCDHW"

    rank = 3

    def windows(self, sizes: Shape) -> Windows:
        geometry = self.ksize, self.strides, self.pads, self.dilation
        return centred(sizes, *map(self.steps, geometry), ceil_mode=self.ceil_mode)


class ArgmaxPool(Pool, CentredPool):
    argmax_type: Any

    dtypes = REALS
    pad_modes = ("pad",)
    dilates = True
    sample_options = {"argmax_type": INDEX_DTYPES}
    result_names = ("y", "argmax")

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        y = self.y_type(x)
        return y, y.like(dtype=self.argmax_type)

    def compute(self, x: Array) -> tuple[Array, Array]:
        return argmaxima(x, self.pools(x.shape))

    def admits(self, result: Any, x: Array) -> bool | None:
        return names_last_nan(self.compute, result, x)


@register
class MaxPoolWithArgmaxV2(DilatedPooling2D, ArgmaxPool):
    """The largest element of each window, and the flat position of the first such in its channel.

    NaN propagates. With no `strides` the windows lie side by side.
    """


@register
class MaxPoolGradWithArgmaxV2(DilatedPooling2D, ArgmaxGradient):
    """Each element of `dy`, added at its position from `MaxPoolWithArgmaxV2`."""

    of = MaxPoolWithArgmaxV2


class OptionalBatch(Pooling):
    """Takes one image without a batch axis too."""

    def y_type(self, x: MetaTensor) -> MetaTensor:
        if x.ndim == 3:
            return x.like(super().y_type(x.like((1, *x.shape))).shape[1:])
        return super().y_type(x)


@register
class MaxPoolWithIndices(OptionalBatch, MaxPoolWithArgmaxV2):
    """`MaxPoolWithArgmaxV2`, whose input may lack the batch axis."""

    batch_is_optional = True


@register
class MaxPoolGradWithIndices(OptionalBatch, MaxPoolGradWithArgmaxV2):
    """Each element of `dy`, added at its position from `MaxPoolWithIndices`."""

    of = MaxPoolWithIndices


@register
class MaxPoolWithMask(MaxPoolWithIndices):
    """`MaxPoolWithIndices`, whose second result is the mask that its gradient reads.

    Here the mask holds positions, and so must a kernel's mask of the same shape. One of another shape is in a
    device-specific layout, and must be integers that are not all zero.
    """

    unspecified = (1,)

    def admits(self, result: Any, x: Array) -> bool | None:
        mask, (_, positions) = np.asarray(result[1]), self.compute(widened(x))
        works = np.array_equal(mask, positions) if mask.shape == positions.shape else mask.any()
        return None if works and mask.dtype.kind in "iu" else False


@register
class MaxPoolGradWithMask(MaxPoolGradWithIndices):
    """Each element of `dy`, added at its position in the mask from `MaxPoolWithMask`.

    A mask of another shape than `dy` is in a device-specific layout, so the positions are then found in `x`.
    """

    def infer(self, x: MetaTensor, dy: MetaTensor, argmax: MetaTensor) -> MetaTensor:
        return super().infer(x, dy, dy)

    def compute(self, x: Array, dy: Array, argmax: Indices) -> Array:
        positions = argmax if argmax.shape == dy.shape else argmaxima(x, self.pools(x.shape))[1]
        return super().compute(x, dy, positions)


@register
class FuncMaxPool2D(CentredPool):
    """`MaxPoolWithIndices` with its settings as arguments. The positions are given in any case."""

    dtypes = REALS
    dilates = True
    batch_is_optional = True
    fixed_options = ("return_indices",)  # without it, a device gives a mask in a layout of its own

    def infer(self, x: MetaTensor, *options: Any) -> tuple[MetaTensor, MetaTensor]:
        return MaxPoolWithIndices(*options[:-1]).infer(x)

    def compute(
        self,
        x: Array,
        kernel_size: Steps2D,
        stride: Steps2D | None = None,
        padding: Margins2D = (0, 0),
        dilation: Steps2D = (1, 1),
        ceil_mode: bool = False,
        return_indices: bool = False,
    ) -> tuple[Array, Array]:
        return MaxPoolWithIndices(kernel_size, stride, padding, dilation, ceil_mode).compute(x)

    def admits(self, result: Any, x: Array, *options: Any) -> bool | None:
        return MaxPoolWithIndices(*options[:-1]).admits(result, x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (by_name(cls, case, return_indices=True) for case in super().samples(draw))


@register
class MaxPool3DWithArgmax(DilatedPooling3D, ArgmaxPool):
    """`MaxPoolWithArgmaxV2` for volumes."""

    argmax_type: ArgmaxType = dtypes.int64

    required = ("kernel_size", "stride", "padding")


@register
class MaxPool3DGradWithArgmax(DilatedPooling3D, ArgmaxGradient):
    """Each element of `dy`, added at its position from `MaxPool3DWithArgmax`."""

    of = MaxPool3DWithArgmax
    indexed_axes = 3
