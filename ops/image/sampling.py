"""Resampling. `Taps` weigh the inputs along one axis, and a gradient is their transpose.

A resize applies them one axis after the other. Where each output has taps of its own, as in a crop or a
warp, they are joined into one sparse matrix.
"""

from collections.abc import Iterable
from functools import reduce
from operator import iadd

from ..base import *

Alignment = Literal["asymmetric", "align_corners", "half_pixel"]
"""What the input and the output have in common: their first centre, both outer centres, or both edges."""

_FEW = 16
"""Up to this many taps, it is quicker to add them one by one than to gather them all."""


@attrs.frozen(eq=False)
class Taps:
    """A sparse matrix: output `i` is the sum over `k` of `weight[i, k] * input[index[i, k]]`."""

    index: Array
    weight: Array
    source: int
    """The length of the input."""

    @classmethod
    def clamped(cls, index: Array, weight: Array, source: int) -> "Taps":
        """Taps that read the nearest end of the input where they fall beyond it."""
        return cls(np.fmin(np.fmax(index, 0), source - 1).astype(np.intp), weight, source)

    @classmethod
    def zero_padded(cls, index: Array, weight: Array, source: int) -> "Taps":
        """Taps that read nothing where they fall beyond the input."""
        return cls.clamped(index, np.where((index < 0) | (index >= source), 0, weight), source)

    def along(self, x: Array, axis: int) -> Array:
        """The product with one axis of `x`. What has no weight has no effect, even if it is NaN."""

        def terms(index: Array, weight: Array) -> Array:
            term = x.take(index, axis, mode="clip")
            term *= weight.reshape(*weight.shape, *[1] * (x.ndim - 1 - axis))
            term[(*[slice(None)] * axis, weight == 0)] = 0
            return term

        weights = self.weight.astype(x.dtype)
        if self.index.shape[1] > _FEW:
            return total(terms(self.index, weights), axis + 1).astype(x.dtype)
        return reduce(iadd, map(terms, self.index.T, weights.T))

    def transposed(self) -> "Taps":
        outputs, taps = np.nonzero(self.weight)
        order = np.argsort(self.index[outputs, taps], kind="stable")
        outputs, taps = outputs[order], taps[order]
        inputs = self.index[outputs, taps]
        slots = np.arange(len(inputs)) - np.searchsorted(inputs, inputs)
        shape = (self.source, slots.max(initial=0) + 1)
        index, weight = np.zeros(shape, np.intp), np.zeros(shape)
        index[inputs, slots], weight[inputs, slots] = outputs, self.weight[outputs, taps]
        return Taps(index, weight, len(self.index))


def resample(x: Array, taps: Iterable[Taps], first_axis: int) -> Array:
    """Apply `taps` to consecutive axes of `x`."""

    def priority(step: tuple[int, Taps]) -> tuple[bool, int]:
        # Shrink before growing, and gather along the innermost axis, which is slowest, while `x` is small.
        axis, each = step
        grows = len(each.index) > each.source
        return grows, -axis if grows else axis

    for axis, each in sorted(enumerate(taps, first_axis), key=priority):
        x = each.along(x, axis)
    return x


def joined(taps: Sequence[Taps], image: Array, images: int, dtype: Any) -> Any:
    """The sparse matrix from the pixels of a batch of `images` to points, both in row-major order.

    `image` says which one each point lies in. It broadcasts with the leading axes of each axis's `taps`.
    """
    from scipy.sparse import csr_array

    def outer(combine: Any, a: Array, b: Array) -> Array:
        """The taps are the first axis of `a` and of the result. numpy is slow along a short last one."""
        pairs = combine(a[:, None], np.ascontiguousarray(np.moveaxis(b, -1, 0)))
        return pairs.reshape(len(a) * b.shape[-1], *pairs.shape[2:])

    index, weight = image[None], np.ones((1, *[1] * image.ndim), dtype)
    for each in taps:
        index = outer(np.add, index * each.source, each.index)
        weight = outer(np.multiply, weight, each.weight.astype(dtype))
    shape = (math.prod(index.shape[1:]), images * math.prod(each.source for each in taps))
    entries = (np.moveaxis(np.broadcast_to(x, index.shape), 0, -1).flatten() for x in (weight, index))
    matrix = csr_array((*entries, np.arange(shape[0] + 1) * len(index)), shape)
    matrix.eliminate_zeros()
    return matrix


def box_matrix(rows: Taps, columns: Taps, image: Array, images: int, dtype: Any) -> Any:
    """`joined` for boxes, from the taps of each box's rows and of its columns."""
    require(((image >= 0) & (image < images)).all(), f"a box must be in one of {images} images", IndexError)
    rows = Taps(rows.index[:, :, None], rows.weight[:, :, None], rows.source)
    columns = Taps(columns.index[:, None], columns.weight[:, None], columns.source)
    return joined([rows, columns], image[:, None, None], images, dtype)


def pixels(x: Array, channel_axis: int) -> Array:
    """`x` with a row for each pixel and a column for each channel."""
    x = np.moveaxis(x, channel_axis, -1)
    return x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


def channels_first(rows: Array, shape: Sequence[int]) -> Array:
    """The inverse of `pixels` for an array of this shape, whose channels are axis 1."""
    return np.moveaxis(rows.reshape(shape[0], *shape[2:], shape[1]), -1, 1)


def round_away(at: Array) -> Array:
    """The nearest whole number, with halves away from zero."""
    return np.trunc(at + np.copysign(0.5, at))


def centres(source: int, target: int, alignment: Alignment, scale: float | None = None) -> Array:
    """Where in the input each output lies. One division of integers makes it exact wherever it can be."""
    steps = np.arange(target)
    if alignment == "align_corners":
        return steps * (source - 1) / max(target - 1, 1)
    before, after = (1, scale) if scale else (source, target)
    return steps * before / after if alignment == "asymmetric" else (steps + 0.5) * before / after - 0.5


def nearest(source: int, target: int, alignment: Alignment) -> Taps:
    """Asymmetric positions are rounded down, and the others to the nearest input, halves up."""
    index = np.floor(centres(source, target, alignment) + (0 if alignment == "asymmetric" else 0.5))
    return Taps.clamped(index[:, None], np.ones((target, 1)), source)


def neighbours(at: Array, count: int) -> tuple[Array, Array]:
    """The `count` whole numbers around each position, and how far the position is past each."""
    index = np.add.outer(np.arange(count), np.floor(at)) - (count - 1) // 2
    return np.moveaxis(index, 0, -1), np.moveaxis(at - index, 0, -1)  # the long axes stay innermost in memory


def linear(at: Array, source: int) -> Taps:
    index, offset = neighbours(np.clip(at, 0, source - 1), 2)
    return Taps.clamped(index, 1 - abs(offset), source)


def cubic(at: Array, source: int) -> Taps:
    index, offset = neighbours(at, 4)
    return Taps.clamped(index, keys_cubic(abs(offset), -0.75), source)


def keys_cubic(distance: Array, slope: float = -0.5) -> Array:
    """Keys' interpolating kernel, which has this slope at distance 1."""
    near = ((slope + 2) * distance - (slope + 3)) * distance**2 + 1
    far = slope * (distance - 1) * (distance - 2) ** 2
    return np.where(distance < 1, near, np.where(distance < 2, far, 0))


def normalised(index: Array, weight: Array, source: int) -> Taps:
    """Taps that ignore what falls beyond the input, and scale the other weights to sum to 1."""
    taps = Taps.zero_padded(index, weight, source)
    total = taps.weight.sum(1, keepdims=True)
    return Taps(taps.index, taps.weight / np.where(total == 0, 1, total), source)


def area(source: int, target: int, align_corners: bool) -> Taps:
    """Each output is the mean of the part of the input that it covers."""
    aligned = align_corners and min(source, target) > 1
    # In units of 1 / `parts` of an input, each output covers `width`, so all overlaps are whole.
    width, parts = source - aligned, target - aligned
    start = np.arange(target)[:, None] * width
    index = start // parts + np.arange(math.ceil(width / parts) + 1)
    overlap = np.minimum((index + 1) * parts, start + width) - np.maximum(index * parts, start)
    return Taps.clamped(index, np.maximum(overlap, 0) / width, source)


def as_float(x: Array) -> Array:
    return x if x.dtype.kind == "f" else x.astype(np.float64)
