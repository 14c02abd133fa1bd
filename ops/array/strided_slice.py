"""Python's basic indexing, given as three vectors and five bit masks."""

from ..base import *
from .moving import Moving, MovingGradient

Bounds = tuple[int, ...]
Strides = Annotated[tuple[int, ...], NOT_ZERO]
Index = tuple[Any, ...]


def slice_length(size: int, part: slice) -> int:
    """How many of `size` elements a slice takes."""
    if any(value is UNKNOWN for value in (size, part.start, part.stop, part.step)):
        return UNKNOWN
    return len(range(size)[part])


def indexed_shape(shape: Shape, index: Index) -> Shape:
    """The shape of `x[index]`, for an index of ints, slices, None and at most one ellipsis."""
    unnamed = len(shape) - sum(item is not None and item is not ... for item in index)
    require(unnamed >= 0, f"{len(shape) - unnamed} axes are indexed, but the shape is {shape}", IndexError)
    sizes, result = iter(shape), []
    for item in index:
        if item is None:
            result.append(1)
        elif item is ...:
            result += [next(sizes) for _ in range(unnamed)]
        elif isinstance(item, slice):
            result.append(slice_length(next(sizes), item))
        else:
            size = next(sizes)
            require(
                (-size <= item) & (item < size), f"index {item} is out of range for size {size}", IndexError
            )
    return *result, *sizes


def _slices(begin: Bounds, end: Bounds, strides: Bounds) -> Index:
    same = len(begin) == len(end) == len(strides)
    require(same, f"`begin` {begin}, `end` {end} and `strides` {strides} must have one length")
    return tuple(map(slice, begin, end, strides))


@family
class Masked(Moving):
    """Has the masks. Their bits beyond the length of `begin` are ignored: exports set some."""

    begin_mask: Count = 0
    end_mask: Count = 0
    ellipsis_mask: Count = 0
    new_axis_mask: Count = 0
    shrink_axis_mask: Count = 0

    def index(self, begin: Bounds, end: Bounds, strides: Bounds) -> Index:
        return tuple(self._item(1 << i, part) for i, part in enumerate(_slices(begin, end, strides)))

    def _item(self, bit: int, part: slice) -> Any:
        if self.ellipsis_mask & bit:
            require(not self.ellipsis_mask & (bit - 1), "`ellipsis_mask` may have only one bit set")
            return ...
        if self.new_axis_mask & bit:
            return None
        if self.shrink_axis_mask & bit:
            return part.start
        start = None if self.begin_mask & bit else part.start
        stop = None if self.end_mask & bit else part.stop
        return slice(start, stop, part.step)


@register
class StridedSlice(Masked):
    """`x[begin[0]:end[0]:strides[0], ...]`, as in Python. Bit `i` of a mask changes item `i` of that index.

    In order of precedence it becomes `...`, `None` or the int `begin[i]`, or it loses its begin or its end.
    """

    views_eagerly = True
    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor, begin: Bounds, end: Bounds, strides: Bounds) -> MetaTensor:
        return x.like(indexed_shape(x.shape, self.index(begin, end, strides)))

    def compute(self, x: Array, begin: Bounds, end: Bounds, strides: Strides) -> Array:
        return x[self.index(begin, end, strides)]

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        items: list[tuple[Any, ...]] = []  # each: a mask, a begin, an end and a stride
        for size in x.shape:
            stride = draw.choice(1, 1, 2, 3, -1, -2)
            low, high = draw.integer(0, size // 2), draw.integer(size // 2 + 1, size + 2)
            low -= size * draw.flag()
            bounds = (low, high) if stride > 0 else (high, low - 1 if low else -size - 1)
            mask = draw.choice("", "", "begin", "end", "shrink_axis" if size else "")
            items.append((mask, low, low + 1, 1) if mask == "shrink_axis" else (mask, *bounds, stride))
        if draw.flag():
            start = draw.integer(0, x.ndim - 1)
            items[start : start + draw.integer(1, 2)] = [("ellipsis", 0, 0, 1)]
        else:
            del items[draw.integer(1, x.ndim + 1) :]
        if draw.flag():
            items.insert(draw.integer(0, len(items)), ("new_axis", 0, 0, 1))
        names, *vectors = zip(*items)
        masks = {f"{m}_mask": sum(1 << i for i, name in enumerate(names) if name == m) for m in names if m}
        return call(x, *vectors, **masks)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((5, 4)), (1, 3), (9, -5), (2, -1))
        yield call(draw((5, 4)), (2, 1), (1, 1), (-2, 1), begin_mask=3, end_mask=1)
        yield call(draw((3, 4)), (2,), (1,), (1,))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a stride is zero", draw((3, 4)), (0, 0), (2, 2), (1, 0))
        yield refused("there are two ellipses", draw((3, 4)), (0, 0), (2, 2), (1, 1), ellipsis_mask=3)
        yield refused("an index is out of range", draw((3, 4)), (5,), (6,), (1,), shrink_axis_mask=1)


@register
class StridedSliceGrad(InferredGradient, MovingGradient, Masked):
    """Zeros of shape `x_shape`, with `dy` where `StridedSlice` reads."""

    of = StridedSlice

    def compute(self, dy: Array, x_shape: Sizes, begin: Bounds, end: Bounds, strides: Strides) -> Array:
        dx = np.zeros(x_shape, dy.dtype)
        dx[self.index(begin, end, strides)] = dy
        return dx

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a stride is zero", draw((2,)), (3,), (0,), (2,), (0,))


@register
class TensorCopySlices(Moving):
    """A copy of `x` with `value` in the place of `x[begin[0]:end[0]:strides[0], ...]`."""

    sample_ranks = (1, 5)

    def infer(
        self, x: MetaTensor, value: MetaTensor, begin: Bounds, end: Bounds, strides: Bounds
    ) -> MetaTensor:
        place = x.like(indexed_shape(x.shape, _slices(begin, end, strides)))
        require(value.size == place.size, f"`value` of shape {value.shape} does not fill {place.shape}")
        return x

    def compute(self, x: Array, value: Array, begin: Bounds, end: Bounds, strides: Strides) -> Array:
        y, index = x.copy(), _slices(begin, end, strides)
        y[index] = value.reshape(y[index].shape)
        return y

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        begin, end = draw.integer(0, len(x) // 2), draw.integer(min(len(x), len(x) // 2 + 1), len(x))
        return call(x, draw(x[begin:end].shape), (begin,), (end,), (1,))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the value is too small", draw((4, 3)), draw((2,)), (0,), (2,), (1,))
