"""Cutting boxes out of images, and resizing them."""

from ..base import *
from .sampling import Taps, as_float, box_matrix, linear, neighbours, pixels, round_away

Size = Annotated[tuple[int, int], POSITIVE]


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
            whole = np.trunc(sides.astype(np.float32) * np.float32(length))
            first, last = whole.T[..., None].astype(np.float64)
            extent = np.maximum(last - first + 1, 1)
            within = np.clip((np.arange(count) + 0.5) * extent / count - 0.5, 0, extent - 1)
            return linear(first + within, length)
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
        taps = self.both_taps(x.shape, boxes, crop_size, self.method)
        matrix = box_matrix(*taps, box_index, len(x), x.dtype)
        crops = matrix @ pixels(x, -1)
        crops[np.diff(matrix.indptr) == 0] = self.extrapolation_value
        return crops.reshape(len(boxes), *crop_size, x.shape[-1])

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        return 8 * math.prod(result[:-1])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for method in ("bilinear", "nearest", "bilinear_v2") * 2:
            x, count = draw((2, *draw.shape(2, 2, 7), draw.choice(1, 3, 19))), draw.integer(1, 5)
            boxes = draw.between(*draw.choice((0, 1), (-0.3, 1.3)), (count, 4), dtypes.float32)
            index, beyond = draw.between(0, 1, (count,), dtypes.int32), draw.choice(0.0, -2.5)
            yield call(x, boxes, index, draw.shape(2, 1, 5), method=method, extrapolation_value=beyond)
        # With round numbers, a resized call has samples exactly on a pixel, where the gradient jumps.
        box = np.array([[0.1137, 0.2171, 0.8293, 0.9319]], np.float32)
        yield call(draw((1, 4, 5, 2)), box, np.zeros(1, np.int32), (3, 2))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        box = np.array([[0, 0, 1, 1]], np.float32)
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
        matrix = box_matrix(*taps, box_index, image_size[0], grads.dtype)
        return (matrix.T @ pixels(grads, -1)).reshape(image_size)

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
            slopes = (box_matrix(*taps, box_index, len(images), x.dtype) @ x).reshape(grads.shape)
            moves = (grads * slopes).sum((2 - i, 3)) * (images.shape[1 + i] - 1)
            result[:, i], result[:, i + 2] = moves @ (1 - _fractions(size[i])), moves @ _fractions(size[i])
        return result

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return call(forward.dy, *forward.args[:3]) if forward.op.method == "bilinear" else None
