"""Resizing to a given size."""

from ..base import *
from . import sampling
from .sampling import Alignment, Taps, centres, resample

Size = Annotated[Ints, POSITIVE]


def sample_resizes(draw: Draw, rank: int) -> Iterator[tuple[Array, Shape]]:
    """Inputs and their new sizes: mixed, growing, shrinking, doubled, from 1, to 1, and with a long row."""
    small, large = draw.shape(rank, 2, 4), draw.shape(rank, 5, 8)
    pairs = [(draw.shape(rank, 1, 6), draw.shape(rank, 1, 7)) for _ in range(2)]
    pairs += [(small, large), (large, small), (small, tuple(2 * length for length in small))]
    pairs += [((1, *small[1:]), large), (large, (*small[1:], 1)), ((*small[1:], 19), (*small[1:], 67))]
    for source, target in pairs:
        yield draw((*draw.shape(2, 1, 3), *source)), target


class Resize(Op):
    """Resamples the axes after the batch and the channels. A subclass gives the `taps` for one axis."""

    dtypes = FLOATS
    omits = ("nan", "special")  # kernels differ in whether a neighbour of weight 0 spreads its NaN
    error_axes = 3  # kernels work out a position in float32
    spatial_rank: ClassVar[int] = 2
    refused_shapes = {"the input has too few axes": [(2, 3)]}

    def taps(self, source: int, target: int) -> Taps:
        raise NotImplementedError

    def resized_type(self, x: MetaTensor, size: Sequence[int]) -> MetaTensor:
        rank = self.spatial_rank
        require_rank(rank + 2, input=x)
        require(len(size) == rank, f"the size must have {rank} items, but is {size}")
        for length in (*x.shape[2:], *size):
            require(length > 0, f"cannot resize from or to nothing ({x.shape[2:]} to {size})")
        return x.like((*x.shape[:2], *size))

    def apply(self, x: Array, taps: Sequence[Taps]) -> Array:
        if self.widens:
            return resample(x, taps, 2)
        for axis in reversed(range(2, x.ndim)):
            x = x.take(taps[axis - 2].index[:, 0], axis)
        return x

    def resized(self, x: Array, size: Sequence[int]) -> Array:
        return self.apply(x, list(map(self.taps, x.shape[2:], size)))

    def spread(self, dy: Array, size: Sequence[int]) -> Array:
        """The transpose of resizing from `size` to the size of `dy`."""
        return resample(dy, map(Taps.transposed, map(self.taps, size, dy.shape[2:])), 2)

    def infer(self, image: MetaTensor, size: Size) -> MetaTensor:
        return self.resized_type(image, size)

    def compute(self, image: Array, size: Size) -> Array:
        return self.resized(image, size)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, size in sample_resizes(draw, cls.spatial_rank):
            yield call(x, size, **cls.sample_attributes(draw))


class Copying(Resize):
    """A resize with one tap, which only moves values."""

    dtypes = ALL
    widens = False
    omits = ()


class ResizeGradient(Gradient, Resize):
    """The transpose of a resize, whose taps it shares. It takes the input only for its shape."""

    def infer(self, grads: MetaTensor, image: MetaTensor) -> MetaTensor:
        require_shape(self.resized_type(image, grads.shape[2:]).shape, grads=grads)
        return grads.like(image.shape)

    def compute(self, grads: Array, image: AnyArray) -> Array:
        return self.spread(grads, image.shape[2:])


class Flagged(Resize):
    """Has the flags `align_corners` and `half_pixel_centers`. With neither, the first pixels coincide."""

    def validate(self) -> None:
        both = self.attributes["align_corners"] and self.attributes["half_pixel_centers"]
        require(not both, "`align_corners` and `half_pixel_centers` exclude each other")

    @property
    def alignment(self) -> Alignment:
        if self.attributes["align_corners"]:
            return "align_corners"
        return "half_pixel" if self.attributes["half_pixel_centers"] else "asymmetric"

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return draw.choice({}, {"align_corners": True}, {"half_pixel_centers": True})


@family
class Aligned(Flagged):
    align_corners: bool = False
    half_pixel_centers: bool = False


@register
class ResizeBilinearV2(Aligned):
    """Linear interpolation along the last two axes of an NCHW image."""

    def taps(self, source: int, target: int) -> Taps:
        return sampling.linear(centres(source, target, self.alignment), source)


@register
class ResizeBilinearGrad(ResizeGradient, ResizeBilinearV2):
    """The gradient of `ResizeBilinearV2`."""

    of = ResizeBilinearV2


@register
class ResizeBicubic(Aligned):
    """Cubic interpolation of an NCHW image, at positions rounded to 1/1024 of a pixel.

    Keys' kernel has `a = -0.75` and repeats the border; with `half_pixel_centers` it has `a = -0.5` and
    leaves out what is beyond the border.
    """

    def taps(self, source: int, target: int) -> Taps:
        at = np.rint(centres(source, target, self.alignment) * 1024) / 1024
        if not self.half_pixel_centers:
            return sampling.cubic(at, source)
        index, offset = sampling.neighbours(at, 4)
        return sampling.normalised(index, sampling.keys_cubic(abs(offset)), source)


@register
class ResizeBicubicGrad(ResizeGradient, ResizeBicubic):
    """The gradient of `ResizeBicubic`."""

    of = ResizeBicubic


class NearestNeighbor(Flagged):
    def taps(self, source: int, target: int) -> Taps:
        return sampling.nearest(source, target, self.alignment)


@register
class ResizeNearestNeighborV2(Copying, NearestNeighbor, Aligned):
    """The nearest pixel of an NCHW image, halves rounded up; with neither flag, the pixel at or before."""


@register
class DynamicResizeNearestNeighbor(Copying):
    """`ResizeNearestNeighborV2` without `half_pixel_centers`."""

    align_corners: bool = False

    sample_options = {"align_corners": (False, True)}

    def taps(self, source: int, target: int) -> Taps:
        return sampling.nearest(source, target, "align_corners" if self.align_corners else "asymmetric")


@register
class ResizeNearestNeighborV2Grad(Gradient, NearestNeighbor, Aligned):
    """The gradient of `ResizeNearestNeighborV2` for an input of this `size`."""

    of = ResizeNearestNeighborV2
    omits = ()

    def compute(self, grads: Array, size: Size) -> Array:
        return self.spread(grads, size)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return by_name(cls, call(forward.dy), **forward.op.attributes | {"size": forward.args[0].shape[2:]})

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("`grads` has too few axes", draw((2, 3, 4)), (2, 2))


@register
class ResizeNearestNeighbor(Copying, NearestNeighbor):
    """`ResizeNearestNeighborV2` with `size` as an attribute."""

    size: Size
    align_corners: bool = False
    half_pixel_centers: bool = False

    def infer(self, input_x: MetaTensor) -> MetaTensor:
        return self.resized_type(input_x, self.size)

    def compute(self, input_x: Array) -> Array:
        return self.resized(input_x, self.size)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, size in sample_resizes(draw, 2):
            yield call(x, size=size, **cls.sample_attributes(draw))


@register
class ResizeNearestNeighborGrad(ResizeNearestNeighborV2Grad):
    """The gradient of `ResizeNearestNeighbor` for an input of this `size`."""

    of = ResizeNearestNeighbor


Transformation = Annotated[
    Literal["align_corners", "half_pixel"], Codes({1: "align_corners", 2: "half_pixel"})
]


@register
class ResizeLinear1D(Resize):
    """Linear interpolation along the last axis of an NCW tensor.

    A single output is the first input in either mode, where `UpsampleLinear1D` would take the middle.
    """

    coordinate_transformation_mode: Transformation = "align_corners"

    spatial_rank = 1
    sample_options = {"coordinate_transformation_mode": (..., "half_pixel")}

    def taps(self, source: int, target: int) -> Taps:
        alignment = self.coordinate_transformation_mode if target > 1 else "align_corners"
        return sampling.linear(centres(source, target, alignment), source)

    def compute(self, x: Array, size: Size) -> Array:
        return self.resized(x, size)


@register
class ResizeLinear1DGrad(ResizeGradient, ResizeLinear1D):
    """The gradient of `ResizeLinear1D`."""

    of = ResizeLinear1D


@register
class ResizeV2(Resize):
    """Resizes an NCHW tensor to the shape `sizes`. As in MindSpore, `roi` and `scales` are ignored.

    "nearest" takes the pixel at or before the scaled position, and like "linear" it needs a height of 1.
    """

    coordinate_transformation_mode: Transformation = "half_pixel"
    mode: Literal["nearest", "linear", "cubic"] = "nearest"

    def validate(self) -> None:
        valid = self.mode != "nearest" or self.coordinate_transformation_mode == "half_pixel"
        require(valid, "the mode 'nearest' needs the `coordinate_transformation_mode` 'half_pixel'")

    def taps(self, source: int, target: int) -> Taps:
        if self.mode == "nearest":
            return sampling.nearest(source, target, "asymmetric")
        at = centres(source, target, self.coordinate_transformation_mode)
        return sampling.linear(at, source) if self.mode == "linear" else sampling.cubic(at, source)

    def infer(self, x: MetaTensor, roi: MetaTensor, scales: MetaTensor, sizes: Size) -> MetaTensor:
        result = self.resized_type(x, sizes[2:])
        require_shape((*sizes[:2], *x.shape[2:]), x=x)
        for height in (x.shape[2], sizes[2]) if self.mode != "cubic" else ():
            require(height == 1, f"the mode {self.mode!r} needs a height of 1, but got {height}")
        return result

    def compute(self, x: Array, roi: AnyArray, scales: AnyArray, sizes: Size) -> Array:
        return self.resized(x, sizes[2:])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, size in sample_resizes(draw, 2):
            mode = draw.choice("nearest", "linear", "cubic")
            alignment = "align_corners" if mode != "nearest" and draw.flag() else "half_pixel"
            if mode != "cubic":
                x, size = x[..., :1, :], (1, size[1])
            unread, sizes = np.zeros(1, np.float32), np.array([*x.shape[:2], *size], np.int64)
            yield call(x, unread, unread, sizes, coordinate_transformation_mode=alignment, mode=mode)


@register
class ResizeV2Grad(Gradient, ResizeV2):
    """The gradient of `ResizeV2` for an input of shape `original_size`."""

    of = ResizeV2

    def compute(self, grads: Array, roi: AnyArray, scales: AnyArray, original_size: Size) -> Array:
        return self.spread(grads, original_size[2:])

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, roi, scales, _ = forward.args
        return call(forward.dy, roi, scales, np.array(x.shape, np.int64), **forward.op.attributes)


class ChannelsLast(Resize):
    """Resizes an NHWC image of any real dtype, and gives float32."""

    dtypes = REALS

    def resized_type(self, x: MetaTensor, size: Sequence[int]) -> MetaTensor:
        require_rank(4, images=x)
        batch, height, width, channels = x.shape
        super().resized_type(x.like((batch, channels, height, width)), size)
        return MetaTensor(dtypes.float32, (batch, *size, channels))


@register
class ResizeArea(ChannelsLast):
    """Each pixel is the mean of the area of an NHWC image that it covers. The result is float32."""

    align_corners: bool = False

    def compute(self, images: Array, size: Size) -> Array:
        taps = [sampling.area(*lengths, self.align_corners) for lengths in zip(images.shape[1:], size)]
        return resample(sampling.as_float(images), taps, 1)

    def admits(self, result: Array, images: Array, size: Size) -> bool | None:
        # A kernel finds the edges of an area in float32. Those of output `i` are then off by up to `i` units
        # of its width, and so are its weights.
        images = images.astype(np.float64)
        tolerance = 2 * sum(size) * np.finfo(np.float32).eps * abs(images).max((1, 2), keepdims=True)
        near = (abs(result - self.compute(images, size)) <= tolerance) & np.isfinite(tolerance)
        return bool(near.all()) or None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, size in sample_resizes(draw, 2):
            yield call(np.moveaxis(x, 1, -1), np.array(size, np.int32), align_corners=draw.flag())
