"""Ops that copy out the sliding windows of an image, or add them back into one."""

from ..base import *
from .sampling import Windowed, geometries
from .windows import *

Size2D = Annotated[Ints, POSITIVE, repeated(2)]


def _windows(sizes: Shape, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Windows:
    """`padding` is for both ends of each axis, or else (top, bottom, left, right)."""
    pads = padding if len(padding) == 4 else both_sides(padding)
    return sliding(sizes[-2:], kernel[-2:], stride[-2:], dilation[-2:], pads)


def _columns_shape(windows: Windows) -> Shape:
    """The number of elements in a window, and the number of windows."""
    return math.prod(slide.kernel for slide in windows), math.prod(counts(windows))


def _merged_shape(image_shape: Shape, windows: Windows) -> Shape:
    """The shape of the columns of an image when the channels share an axis with the window."""
    area, count = _columns_shape(windows)
    return (*image_shape[:-3], image_shape[-3] * area, count)


def _folded(columns: Array, lead: Shape, windows: Windows) -> Array:
    return fold(columns.reshape(*lead, *(slide.kernel for slide in windows), *counts(windows)), windows)


def _sample_images(draw: Draw) -> Iterator[tuple[Shape, tuple[Shape, ...]]]:
    """The shape of a batch of images, with a kernel size, a dilation, a padding and a stride for it."""
    for at in geometries(draw, 2, "pad"):
        yield (*draw.shape(2, 1, 3), *at.sizes), (at.kernel, at.dilation, at.margins, at.stride)


@register
class Im2Col(Windowed):
    """The windows of each channel as columns: the result is (batch, channels, kernel area, windows)."""

    ksizes: Steps2D
    strides: Steps2D = (1, 1)
    dilations: Steps2D = (1, 1)
    pads: Margins2D = (0, 0)

    widens = False
    dilates = True

    def windows(self, shape: Shape) -> Windows:
        return _windows(shape, self.ksizes, self.dilations, self.pads, self.strides)

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        return x.like((*x.shape[:2], *_columns_shape(self.windows(x.shape))))

    def compute(self, x: Array) -> Array:
        windows = self.windows(x.shape)
        return unfold(x, windows).copy().reshape(*x.shape[:2], *_columns_shape(windows))


@register
class Col2Im(Op):
    """The transpose of `Im2Col`: the windows are added into an image of `output_size`."""

    kernel_size: Steps2D
    dilation: Steps2D = (1, 1)
    padding: Margins2D = (0, 0)
    stride: Steps2D = (1, 1)

    dtypes = NUMBERS

    def windows(self, sizes: Shape) -> Windows:
        return _windows(sizes, self.kernel_size, self.dilation, self.padding, self.stride)

    def infer(self, x: MetaTensor, output_size: Shape) -> MetaTensor:
        require_rank(4, x=x)
        require_shape((*x.shape[:2], *_columns_shape(self.windows(output_size))), x=x)
        return x.like((*x.shape[:2], *output_size))

    def compute(self, x: Array, output_size: Size2D) -> Array:
        return _folded(x, x.shape[:2], self.windows(output_size))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, options in _sample_images(draw):
            x = draw((*shape[:2], *_columns_shape(_windows(shape, *options))))
            attributes = dict(zip(("kernel_size", "dilation", "padding", "stride"), options))
            yield call(x, np.array(shape[2:], np.int32), **attributes)
        yield call(draw((2, 1, 4, 6)), np.array([3, 4], np.int32), kernel_size=2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a window is missing", draw((2, 1, 4, 5)), np.array([3, 4], np.int32), kernel_size=2)


@register
class Im2ColExt(Windowed):
    """The windows as columns: (batch, channels * kernel area, windows). The batch axis may be missing."""

    widens = False
    dilates = True

    def infer(self, x: MetaTensor, *options: Shape) -> MetaTensor:
        require_rank((3, 4), input=x)
        return x.like(_merged_shape(x.shape, _windows(x.shape, *options)))

    def compute(
        self,
        input: Array,
        kernel_size: Steps2D,
        dilation: Steps2D = (1, 1),
        padding: Margins2D = (0, 0),
        stride: Steps2D = (1, 1),
    ) -> Array:
        windows = _windows(input.shape, kernel_size, dilation, padding, stride)
        return unfold(input, windows).copy().reshape(_merged_shape(input.shape, windows))


@register
class Col2ImExt(Op):
    """The transpose of `Im2ColExt`: the windows are added into an image of `output_size`."""

    dtypes = NUMBERS

    def infer(self, x: MetaTensor, output_size: Shape, *options: Shape) -> MetaTensor:
        require_rank((2, 3), input=x)
        windows = _windows(output_size, *options)
        shape = (*x.shape[:-2], x.shape[-2] // _columns_shape(windows)[0], *output_size)
        require_shape(_merged_shape(shape, windows), input=x)
        return x.like(shape)

    def compute(
        self,
        input: Array,
        output_size: Size2D,
        kernel_size: Steps2D,
        dilation: Steps2D = (1, 1),
        padding: Margins2D = (0, 0),
        stride: Steps2D = (1, 1),
    ) -> Array:
        windows = _windows(output_size, kernel_size, dilation, padding, stride)
        return _folded(input, (*input.shape[:-2], input.shape[-2] // _columns_shape(windows)[0]), windows)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, options in _sample_images(draw):
            yield call(draw(_merged_shape(shape, _windows(shape, *options))), shape[2:], *options)
        yield call(draw((8, 6)), (3, 4), 2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the number of rows is not a multiple of the kernel's area", draw((1, 7, 6)), (3, 4), 2)


@register
class Col2ImGrad(Gradient, Im2ColExt):
    """The gradient of `Col2ImExt`, which is `Im2ColExt`."""

    of = Col2ImExt

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, *forward.args[2:])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from Im2ColExt.refusals(draw)


class ExtractPatches(Spatial):
    """Each window becomes the channels of one pixel. Within it, the input's channels vary fastest."""

    widens = False
    refused_shapes = {"the input has no batch": [(2, 4, 4)]}

    def windows(self, sizes: Shape) -> Windows:
        raise NotImplementedError

    def y_shape(self, shape: Shape) -> Shape:
        windows = self.windows(shape[2:])
        return (shape[0], shape[1] * _columns_shape(windows)[0], *counts(windows))

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(self.rank + 2, x=x)
        return x.like(self.y_shape(x.shape))

    def compute(self, x: Array) -> Array:
        patches = np.moveaxis(unfold(x, self.windows(x.shape[2:])), 1, self.rank + 1)
        return patches.copy().reshape(self.y_shape(x.shape))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, cls.rank, "valid", "same"):
            steps = {name: (1, 1, *at.named[name]) for name in ("kernel_size", "stride", "dilation")}
            yield by_name(cls, call(draw((*draw.shape(2, 1, 3), *at.sizes)), padding=at.pad_mode), **steps)


@register
class ExtractImagePatches(ExtractPatches):
    """Each window of an image as the channels of one pixel, in the order (row, column, channel)."""

    ksizes: Steps2D
    strides: Steps2D
    rates: Steps2D
    padding: Unpadded = "valid"

    def windows(self, sizes: Shape) -> Windows:
        return sliding(sizes, self.ksizes[-2:], self.strides[-2:], self.rates[-2:], self.padding)


@register
class ExtractVolumePatches(ExtractPatches):
    """Each window of a volume as the channels of one voxel, in the order (depth, row, column, channel)."""

    kernel_size: Steps3D
    strides: Steps3D
    padding: Unpadded

    rank = 3

    def windows(self, sizes: Shape) -> Windows:
        return sliding(sizes, self.kernel_size[-3:], self.strides[-3:], None, self.padding)
