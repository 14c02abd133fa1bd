"""Cutting regions out of images."""

from ...vm.values.streams import next_generator
from ..array.ragged import size_classes
from ..base import *
from ..random.laws import normal, uniform
from .sampling import Taps, as_float, channels_first, joined, linear, neighbours, pixels, round_away

Size = Annotated[tuple[int, int], POSITIVE]


def _matrix(rows: Taps, columns: Taps, image: Array, images: int, dtype: Any) -> Any:
    """The sampling matrix for boxes, from the taps of each box's rows and of its columns."""
    require(((image >= 0) & (image < images)).all(), f"a box must be in one of {images} images", IndexError)
    rows = Taps(rows.index[:, :, None], rows.weight[:, :, None], rows.source)
    columns = Taps(columns.index[:, None], columns.weight[:, None], columns.source)
    return joined([rows, columns], image[:, None, None], images, dtype)


def _fractions(count: int) -> Array:
    """How far each of `count` samples is from one side of a box to the other."""
    return np.linspace(0, 1, count) if count > 1 else np.array([0.5])


class Cropping(Op):
    """Samples boxes (y1, x1, y2, x2) of NHWC images. 0 and 1 are the outer centres."""

    omits = ("nan", "special")  # kernels differ in whether a neighbour of weight 0 spreads its NaN

    def crops_shape(
        self, shape: Shape, boxes: MetaTensor, box_index: MetaTensor, size: Sequence[int]
    ) -> Shape:
        require(len(shape) == 4, f"the images must have rank 4, but have shape {shape}")
        require((shape[1] > 0) & (shape[2] > 0), f"the images have no pixel (shape {shape})")
        require((size[0] > 0) & (size[1] > 0), f"the crops have no pixel (size {size})")
        require_rank(1, box_index=box_index)
        require_shape((*box_index.shape, 4), boxes=boxes)
        return (*box_index.shape, *size, shape[3])

    def taps(self, sides: Array, length: int, count: int, method: str) -> Taps:
        """For each box, the taps of `count` samples between its two `sides`. "slope" is the derivative."""
        if method == "bilinear_v2":
            first, last = (
                np.trunc(sides.astype(np.float32) * np.float32(length)).T[..., None].astype(np.float64)
            )
            extent = np.maximum(last - first + 1, 1)
            return linear(
                first + np.clip((np.arange(count) + 0.5) * extent / count - 0.5, 0, extent - 1), length
            )
        first, last = sides.T[..., None].astype(np.float64) * (length - 1)
        at = np.where(_fractions(count) == 1, last, first + _fractions(count) * (last - first))
        inside = ~((at < 0) | (at > length - 1))[..., None]
        if method == "nearest":
            return Taps.clamped(round_away(at)[..., None], inside, length)
        index, offset = neighbours(at, 2)
        weight = (offset[..., :1] > 0) * [-1, 1] if method == "slope" else 1 - abs(offset)
        return Taps.clamped(index, np.where(inside, weight, 0), length)

    def both_taps(self, shape: Shape, boxes: Array, size: Sequence[int], method: str) -> tuple[Taps, Taps]:
        rows, columns = (self.taps(boxes[:, i::2], shape[1 + i], size[i], method) for i in range(2))
        return rows, columns


@register
class CropAndResize(Cropping):
    """Boxes of NHWC images, resized to `crop_size`, as float32. What is outside is `extrapolation_value`.

    A box is (y1, x1, y2, x2), where 0 and 1 are the outer centres. "bilinear_v2" instead cuts out the whole
    pixels `trunc(side * length)`, found in float32, resizes them with half-pixel centres, and repeats the
    border.
    """

    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear"
    extrapolation_value: float = 0.0

    omits = ("nan", "special", "huge")  # the result is float32, whatever the image is
    dtypes = REALS

    def infer(self, x: MetaTensor, boxes: MetaTensor, box_index: MetaTensor, crop_size: Size) -> MetaTensor:
        return MetaTensor(dtypes.float32, self.crops_shape(x.shape, boxes, box_index, crop_size))

    def compute(self, x: Array, boxes: Floats, box_index: Indices, crop_size: Size) -> Array:
        x = as_float(x)
        matrix = _matrix(*self.both_taps(x.shape, boxes, crop_size, self.method), box_index, len(x), x.dtype)
        crops = matrix @ pixels(x, -1)
        crops[np.diff(matrix.indptr) == 0] = self.extrapolation_value
        return crops.reshape(len(boxes), *crop_size, x.shape[-1])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for method in ("bilinear", "nearest", "bilinear_v2") * 2:
            x, count = draw((2, *draw.shape(2, 2, 7), draw.choice(1, 3, 19))), draw.integer(1, 5)
            boxes = draw.between(*draw.choice((0, 1), (-0.3, 1.3)), (count, 4), dtypes.float32)
            index, beyond = draw.between(0, 1, (count,), dtypes.int32), draw.choice(0.0, -2.5)
            yield call(x, boxes, index, draw.shape(2, 1, 5), method=method, extrapolation_value=beyond)
        box = np.array([[0.1, 0.2, 0.8, 0.9]], np.float32)
        yield call(draw((1, 4, 5, 2)), box, np.zeros(1, np.int32), (3, 2))
        yield refused("there is no such image", draw((1, 4, 5, 2)), box, np.ones(1, np.int32), (3, 2))


@register
class CropAndResizeGradImage(Gradient, Cropping):
    """The gradient of `CropAndResize` for its images, in the dtype `T`."""

    T: DType
    method: Literal["bilinear", "nearest"] = "bilinear"

    of = CropAndResize

    def infer(
        self, grads: MetaTensor, boxes: MetaTensor, box_index: MetaTensor, image_size: Sizes
    ) -> MetaTensor:
        require(self.T in FLOATS, f"`T` must be a float dtype, but is {self.T.name}", TypeError)
        require_rank(4, grads=grads)
        require_shape(self.crops_shape(image_size, boxes, box_index, grads.shape[1:3]), grads=grads)
        return MetaTensor(self.T, image_size)

    def compute(self, grads: Array, boxes: Floats, box_index: Indices, image_size: Sizes) -> Array:
        taps = self.both_taps(image_size, boxes, grads.shape[1:3], self.method)
        return (_matrix(*taps, box_index, image_size[0], grads.dtype).T @ pixels(grads, -1)).reshape(
            image_size
        )

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        x, boxes, box_index, _ = forward.args
        if forward.op.method == "bilinear_v2":
            return None
        size = np.array(x.shape, np.int32)
        return call(forward.dy, boxes, box_index, size, T=dtypes.dtype(x.dtype), method=forward.op.method)


@register
class CropAndResizeGradBoxes(Gradient, Cropping):
    """The gradient of `CropAndResize` for its boxes. A sample exactly on a pixel has no slope."""

    method: Literal["bilinear"] = "bilinear"

    omits = ("nan", "special", "huge", "offset")  # the crops are float32, whatever the image is
    of = CropAndResize
    wrt = ("boxes",)
    dtypes = REALS

    def infer(
        self, grads: MetaTensor, images: MetaTensor, boxes: MetaTensor, box_index: MetaTensor
    ) -> MetaTensor:
        require_rank(4, grads=grads)
        require_shape(self.crops_shape(images.shape, boxes, box_index, grads.shape[1:3]), grads=grads)
        return boxes

    def compute(self, grads: Floats, images: Array, boxes: Floats, box_index: Indices) -> Array:
        x, size = pixels(as_float(images), -1), grads.shape[1:3]
        rows, columns = self.both_taps(images.shape, boxes, size, "bilinear")
        row_slopes, column_slopes = self.both_taps(images.shape, boxes, size, "slope")
        result = np.empty(boxes.shape)
        for i, taps in enumerate([(row_slopes, columns), (rows, column_slopes)]):
            slopes = (_matrix(*taps, box_index, len(images), x.dtype) @ x).reshape(grads.shape)
            moves = (grads * slopes).sum((2 - i, 3)) * (images.shape[1 + i] - 1)
            result[:, i], result[:, i + 2] = moves @ (1 - _fractions(size[i])), moves @ _fractions(size[i])
        return result

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return call(forward.dy, *forward.args[:3]) if forward.op.method == "bilinear" else None


@family
class RegionPooling(Op):
    pooled_height: PositiveInt
    pooled_width: PositiveInt
    spatial_scale: Annotated[float, must("be finite", math.isfinite)]
    sample_num: int = 2

    dtypes = FLOATS
    omits = ("nan", "special")

    def pooled_shape(self, shape: Shape, rois: MetaTensor) -> Shape:
        require(len(shape) == 4, f"the features must have rank 4, but have shape {shape}")
        require((shape[2] > 0) & (shape[3] > 0), f"the features have no pixel (shape {shape})")
        require_rank(2, rois=rois)
        require_shape((rois.shape[0], 5), rois=rois)
        return rois.shape[0], shape[1], self.pooled_height, self.pooled_width

    def spacing(self, sides: Array, bins: int, end_mode: int) -> tuple[Array, Array]:
        """For each region, the length of its bins between two `sides`, and how many samples each bin has."""
        first, last = sides.T.astype(np.float64)
        extent = (last + end_mode - first) * self.spatial_scale
        step = (extent if end_mode else np.maximum(extent, 1)) / bins
        if self.sample_num > 0:
            return step, np.full(len(sides), self.sample_num, np.float64)
        # In float32, so that the count is the same whether or not an export has rounded the scale.
        start, end = np.array([first, last + end_mode], np.float32) * np.float32(self.spatial_scale)
        count = np.ceil((end - start) / np.float32(bins)).astype(np.float64)
        require(np.isfinite(count).all(), "`rois` must be finite unless `sample_num` is positive")
        return step, np.maximum(count, 1)

    def taps(self, sides: Array, length: int, bins: int, end_mode: int) -> Taps:
        first = sides[:, :1, None].astype(np.float64)
        step, count = (each[:, None, None] for each in self.spacing(sides, bins, end_mode))
        samples = np.arange(int(count.max(initial=1)))
        at = first * self.spatial_scale + step * (np.arange(bins)[:, None] + (samples + 0.5) / count)
        share = ((samples < count) & ~((at < -1) | (at > length))) / count
        taps, shape = linear(at, length), (len(sides), bins, 2 * len(samples))
        return Taps(taps.index.reshape(shape), (taps.weight * share[..., None]).reshape(shape), length)

    def matrix(self, shape: Shape, rois: Array, end_mode: int) -> Any:
        """The sampling matrix. It is made in groups, or one large region would pad all the others' taps."""
        from scipy.sparse import vstack

        _, down = self.spacing(rois[:, 2::2], self.pooled_height, end_mode)
        _, across = self.spacing(rois[:, 1::2], self.pooled_width, end_mode)
        groups, bins = size_classes(down, across), self.pooled_height * self.pooled_width
        allowed().check_elements(int(bins * (down * across).sum()), "the grid of samples")
        parts = [self.padded_matrix(shape, rois[group], end_mode) for group in groups]
        if len(parts) == 1:
            return parts[0]
        stacked: Any = vstack(parts, "csr")
        return stacked[(np.argsort(np.concatenate(groups))[:, None] * bins + np.arange(bins)).ravel()]

    def padded_matrix(self, shape: Shape, rois: Array, end_mode: int) -> Any:
        rows = self.taps(rois[:, 2::2], shape[2], self.pooled_height, end_mode)
        columns = self.taps(rois[:, 1::2], shape[3], self.pooled_width, end_mode)
        return _matrix(rows, columns, rois[:, 0].astype(np.int64), shape[0], rois.dtype)


@register
class ROIAlign(RegionPooling):
    """Divides each region (image, x1, y1, x2, y2) into bins, and averages bilinear samples in each.

    A bin has `sample_num` squared samples, or if that is not positive about one for each pixel.
    `roi_end_mode` 1 adds 1 to x2 and y2, and 0 makes a region at least one pixel of the features large.
    """

    roi_end_mode: Literal[0, 1] = 1

    def infer(self, features: MetaTensor, rois: MetaTensor) -> MetaTensor:
        return features.like(self.pooled_shape(features.shape, rois))

    def compute(self, features: Array, rois: Array) -> Array:
        rows = self.matrix(features.shape, rois, self.roi_end_mode) @ pixels(features, 1)
        return channels_first(rows, (len(rois), features.shape[1], self.pooled_height, self.pooled_width))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for options in {}, {"sample_num": 1}, {"sample_num": 3}, {"roi_end_mode": 0}:
            features, count = draw((2, draw.choice(1, 3, 19), *draw.shape(2, 3, 7))), draw.integer(1, 4)
            scale = draw.choice(1.0, 0.5, 0.25)
            corner, extent = draw.rng.uniform([[[-1.5]], [[0.2]]], [[[3]], [[5]]], (2, count, 2)) / scale
            rois = np.hstack([draw.indices((count, 1), 2), corner, corner + extent]).astype(features.dtype)
            bins = dict(zip(("pooled_height", "pooled_width"), draw.shape(2, 1, 3)))
            yield call(features, rois, spatial_scale=scale, **bins, **options)
        bins = {"pooled_height": 1, "pooled_width": 1, "spatial_scale": 1.0}
        yield refused("a region needs five numbers", draw((1, 1, 4, 4)), draw.plain((3, 4)), **bins)


@register
class ROIAlignGrad(Gradient, RegionPooling):
    """The gradient of `ROIAlign` with `roi_end_mode` 1, for features of shape `xdiff_shape`."""

    of = ROIAlign

    def infer(self, dy: MetaTensor, rois: MetaTensor, xdiff_shape: Sizes) -> MetaTensor:
        require_shape(self.pooled_shape(xdiff_shape, rois), dy=dy)
        return dy.like(xdiff_shape)

    def compute(self, dy: Array, rois: Array, xdiff_shape: Sizes) -> Array:
        return channels_first(self.matrix(xdiff_shape, rois, 1).T @ pixels(dy, 1), xdiff_shape)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        (features, rois), attributes = forward.args, forward.op.attributes
        return (
            call(forward.dy, rois, features.shape, **attributes) if attributes.pop("roi_end_mode") else None
        )


@register
class ExtractGlimpse(Op):
    """A window of each NHWC image around its offset (y, x), with noise or zeros beyond the image.

    `normalized` offsets are in units of the image. `centered` ones are halved and counted from its middle.
    The window's corner is found in float32, and rounded towards zero. Uniform noise is in [-1, 1). Gaussian
    noise is standard here, and a kernel's may have any mean and spread.
    """

    centered: bool = True
    normalized: bool = True
    uniform_noise: bool = True
    noise: Literal["uniform", "gaussian", "zero"] = "uniform"

    dtypes = FLOATS
    widens = False

    @property
    def random(self) -> bool:
        return self.noise != "zero"

    def validate(self) -> None:
        require(
            self.noise == "uniform" or not self.uniform_noise, "`uniform_noise` needs the noise 'uniform'"
        )

    def infer(self, x: MetaTensor, size: Size, offsets: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        require((x.shape[1] > 0) & (x.shape[2] > 0), f"the images have no pixel (shape {x.shape})")
        require_shape((x.shape[0], 2), offsets=offsets)
        return x.like((x.shape[0], *size, x.shape[3]))

    def windows(self, x: Array, size: Size, offsets: Array) -> tuple[Array, Array]:
        """The windows, and where they are inside the image."""
        require(np.isfinite(offsets).all(), "`offsets` must be finite")
        lengths = np.array(x.shape[1:3])
        centre = offsets.astype(np.float32) * np.float32(lengths if self.normalized else 1)
        centre = (centre + np.float32(lengths)) / 2 if self.centered else centre
        corner = (centre - np.array(size, np.float32) / 2).clip(-(2.0**62), 2.0**62)
        top, left = corner.astype(np.int64).T[..., None, None]
        rows, columns = top + np.arange(size[0])[:, None], left + np.arange(size[1])
        near_rows, near_columns = rows.clip(0, lengths[0] - 1), columns.clip(0, lengths[1] - 1)
        inside = (rows == near_rows) & (columns == near_columns)
        return x[np.arange(len(x))[:, None, None], near_rows, near_columns], inside

    def compute(self, x: Array, size: Size, offsets: Floats) -> Array:
        windows, inside = self.windows(x, size, offsets)
        shape = (np.count_nonzero(~inside), x.shape[3])
        if self.random:
            rng = next_generator(self.stream, self.seeds)
            windows[~inside] = (
                rng.uniform(-1, 1, shape) if self.noise == "uniform" else rng.normal(size=shape)
            )
        else:
            windows[~inside] = 0
        return windows

    def admits(self, result: Array, x: Array, size: Size, offsets: Array) -> bool | None:
        if not self.random:
            return None
        windows, inside = self.windows(x.astype(np.float64), size, offsets)
        if result.shape != windows.shape:
            return False
        copied = np.array_equal(double(result[inside]), windows[inside], equal_nan=True)
        return copied and self.is_noise(result[~inside])

    def is_noise(self, values: Array) -> bool:
        if self.noise == "uniform":
            return uniform(-1, 1).admits(values)
        values = double(values)
        if values.size < 8:  # too few to have a spread
            return bool(np.isfinite(values).all())
        return normal(0, 1).admits((values - values.mean()) / values.std())

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for centered in False, True:
            for normalized, reach in (False, 4), (True, 1):
                x, size = draw((2, *draw.shape(2, 3, 6), 2)), np.array(draw.shape(2), np.int32)
                offsets = draw.between(-reach * centered, reach, (2, 2), dtypes.float32)
                flags = {"centered": centered, "normalized": normalized, "uniform_noise": False}
                yield call(x, size, offsets, noise="zero", **flags)
        size, offsets = np.array([5, 2], np.int32), np.full((1, 2), 0.1, np.float32)
        yield call(draw((1, 3, 4, 2)), size, offsets)
        for noise in "uniform", "gaussian":  # enough of it to tell its distribution
            wide = np.array([16, 16], np.int32)
            yield call(draw((1, 3, 4, 2)), wide, offsets, noise=noise, uniform_noise=noise == "uniform")
        yield refused("the image has too few axes", draw((3, 3)), size, offsets)
