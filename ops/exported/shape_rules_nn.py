"""The calculations in the gradients of convolutions, pooling and resizing."""

from itertools import cycle

from ..base import *
from .shape_rules import Dims, Dims1, Dims2, Dims3, Dims4, Shapes, calculation


@calculation("g_conv1d_ext_shapecalc", "g_conv2d_ext_shapecalc", "g_conv3d_ext_shapecalc")
def has_batch(x: Dims, w: Dims) -> Shape:
    return (int(len(x) == len(w)),)


@calculation("g_conv_transpose2d")
def with_batch(x: Dims3) -> Shape:
    return (1, *x)[-4:]


@calculation("g_convolution_str_shapecalc")
def same_padding(x: Dims, w: Dims3, stride: Ints, dilation: Ints) -> Shapes:
    """The padding "same", which has a stride of 1, as a part for both sides and one more element after.

    It gives (1,) if no axis needs the extra element, the pads that add it, the even part, and the pads that
    take the extra element off.
    """
    require(dilation, "`dilation` must not be empty")
    totals = [step * (size - 1) for size, step in zip(w[2:], cycle(dilation))]
    extra = tuple(pad for total in reversed(totals) for pad in (0, total % 2))
    return (int(not any(extra)),), extra, tuple(total // 2 for total in totals), tuple(-pad for pad in extra)


@calculation("g_conv1d_padding_shapecalc", "g_conv2d_padding_shapecalc", "g_conv3d_padding_shapecalc")
def same_padding_and_batch(x: Dims, w: Dims3, stride: Ints, dilation: Ints) -> Shapes:
    return *same_padding(x, w, stride, dilation), has_batch(x, w)


@calculation("BiasAddGrad")
def bias_tiles(x: Dims2, bias: Dims1, data_format: int) -> Shapes:
    """The shape in which `bias` meets the channels of `x`, and the counts that tile it. Format 0 is NCHW."""
    axis = 1 if data_format == 0 else -1
    return replaced((1,) * len(x), axis, *bias), replaced(x, axis, 1)


@calculation("g_avg_pool1d_squeeze")
def without_height(x: Dims3) -> Shape:
    return replaced(x, -2)


@calculation("g_adaptive_pool1d_squeeze")
def adaptive_without_height(x: Dims3, output_size: Ints) -> Shape:
    return without_height(x)


@calculation("max_unpool2d_ext_shapecalc")
def flat_planes(x: Dims2) -> Shape:
    return *x[:-2], -1


@calculation("g_max_pool_grad")
def flat_images(x: Dims4) -> Shapes:
    """The number of images, the shape with a row for each, and the counts that tile a column along a row."""
    return x[:1], (x[0], -1), (1, math.prod(x[1:]))


@calculation("ExtractImagePatches")
def patch_matrix(x: Dims4, y: Dims4, kernel: tuple[int, int]) -> Shapes:
    """For the 0-1 matrix from pixels, counted from 1, to the elements of patches.

    It gives the count and the shape of each of the two, the matrix with and without its row for padding, `dy`
    by patch and as a matrix, and the shape of their product by pixel.
    """
    batch, channels, height, width = x[:4]
    pixels, elements = height * width + 1, math.prod((*y[2:], *kernel))
    numbered = (pixels,), (1, 1, height, width), (elements,), (1, *y[2:], math.prod(kernel))
    gradient = (batch, *y[2:], *kernel, channels), (-1, batch * channels), (height, width, batch, channels)
    return *numbered, (pixels, elements), (pixels - 1, elements), *gradient


@calculation("g_resize_nearest_neighbor", "g_dynamic_resize_nearest_neighbor")
def image_size(x: Dims4) -> Shape:
    return x[2:]


@calculation("ResizeNearestNeighborV2")
def image_size_by_format(x: Dims4, channels_first: bool) -> Shape:
    return x[2:4] if channels_first else x[1:3]


@calculation("g_log_softmax_ext_shape")
def default_softmax_axis(x: Dims) -> Shape:
    return (0 if len(x) in (0, 1, 3) else 1,)
