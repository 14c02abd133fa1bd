"""Ops that reduce the rows of a tensor that have the same segment id."""

from ..base import *
from .indexing import Places


class Segmented(Op):
    """Reduces rows by a `reduction` of `Places`."""

    dtypes = NUMBERS

    reduction: ClassVar[str] = "add"

    def empty(self, x: Array) -> float:
        """The result for a segment with no rows."""
        return 1 if self.reduction == "multiply" else 0

    def fold(self, x: Array, ids: Array, count: int) -> Array:
        places = Places.slices((count, *x.shape[ids.ndim :]), 0, ids)
        if self.reduction == "add":
            return places.summed(x)
        start = np.full(places.shape, self.empty(x), x.dtype)
        if self.reduction != "multiply":
            start = places.updated(start, x)  # an extreme starts from one of its own rows
        return places.updated(start, x, self.reduction)


class UnsortedSegments(Segmented):
    """`segment_ids` has the leading axes of `input_x`. A row whose id is negative is left out."""

    def infer(self, x: MetaTensor, segment_ids: MetaTensor, num_segments: int) -> MetaTensor:
        require_min_rank(1, segment_ids=segment_ids)
        require_shape(x.shape[: segment_ids.ndim], segment_ids=segment_ids)
        return x.like((num_segments, *x.shape[segment_ids.ndim :]))

    def compute(self, input_x: Array, segment_ids: Indices, num_segments: Count) -> Array:
        kept = segment_ids >= 0
        return self.fold(input_x[kept], segment_ids[kept], num_segments)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 3):
            count = draw.integer(1, 5) + shape[0] // 4
            yield call(draw(shape), draw.indices(shape[:1], count), count + draw.flag())
        yield call(draw((3, 2, 67)), draw.indices((3, 2), 4), 4)
        yield call(draw((4, 2)), np.array([2, -1, 0, 2]), 3)
        if cls.reduction != "multiply":
            yield call(draw((2999,)), draw.indices((2999,), 2), 2)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a row has no id", draw((3, 2)), np.array([0, 1]), 2)
        yield refused("an id is out of range", draw((2,)), np.array([0, 2]), 2)


@register
class UnsortedSegmentSum(UnsortedSegments):
    """`y[i]` is the sum of the rows of `input_x` whose id is `i`. A negative id leaves its row out."""


@register
class UnsortedSegmentProd(UnsortedSegments):
    """`y[i]` is the product of the rows of `input_x` whose id is `i`. A negative id leaves its row out."""

    reduction = "multiply"


@register
class UnsortedSegmentMax(UnsortedSegments):
    """`y[i]` is the maximum of the rows whose id is `i`, or the lowest finite value if there is none."""

    dtypes = REALS
    widens = False
    reduction = "max"

    def empty(self, x: Array) -> float:
        return _finite_range(x)[0]


@register
class UnsortedSegmentMin(UnsortedSegments):
    """`y[i]` is the minimum of the rows whose id is `i`, or the largest finite value if there is none."""

    dtypes = REALS
    widens = False
    reduction = "min"

    def empty(self, x: Array) -> float:
        return _finite_range(x)[1]


def _finite_range(x: Array) -> tuple[float, float]:
    if x.dtype.kind in "iu":
        return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max
    # `np.finfo` does not know bfloat16.
    largest = float(np.nextafter(np.array(np.inf, x.dtype), np.array(0, x.dtype)))
    return -largest, largest


def segment_count(x: Array, ids: Array) -> int:
    """The number of segments that the rows of `x` are reduced to."""
    require((ids[1:] >= ids[:-1]).all(), "`segment_ids` must be sorted")
    require((ids[:1] >= 0).all(), "`segment_ids` must not be negative")
    count = int(ids.max(initial=-1)) + 1
    allowed().check_elements(count * max(math.prod(x.shape[1:]), 1))
    return count


def segment_sizes(ids: Array, rank: int, count: int = 0) -> Array:
    """The number of rows in each segment, or 1 for none, as a column that broadcasts to `rank`."""
    return np.maximum(np.bincount(ids, minlength=count), 1).reshape(-1, *[1] * (rank - 1))


def sorted_ids(draw: Draw, count: int) -> Array:
    return draw.sorted_indices(count, count // 2 + 2)


class SortedSegments(Segmented):
    """`segment_ids` is a sorted vector with an id for each row. The last id gives the number of segments."""

    def infer(self, x: MetaTensor, segment_ids: MetaTensor) -> MetaTensor:
        require_min_rank(1, input_x=x)
        require_shape(x.shape[:1], segment_ids=segment_ids)
        return x.like((UNKNOWN, *x.shape[1:]))

    def compute(self, input_x: Array, segment_ids: Indices) -> Array:
        return self.fold(input_x, segment_ids, segment_count(input_x, segment_ids))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4):
            yield call(draw(shape), sorted_ids(draw, shape[0]))
        yield call(draw((4, 67)), np.array([1, 1, 1, 3]))
        if cls.reduction != "multiply":
            yield call(draw((2999,)), draw.sorted_indices(2999, 2))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the ids are not sorted", draw((3,)), np.array([1, 0, 1]))
        yield refused("a row has no id", draw((3, 2)), np.array([0, 1]))


@register
class SegmentSum(SortedSegments):
    """`y[i]` is the sum of the rows of `input_x` whose id is `i`. The ids are sorted."""


@register
class SegmentProd(SortedSegments):
    """`y[i]` is the product of the rows of `input_x` whose id is `i`. The ids are sorted."""

    reduction = "multiply"


@register
class SegmentMax(SortedSegments):
    """`y[i]` is the maximum of the rows whose id is `i`, or 0 if there is none. The ids are sorted."""

    dtypes = REALS
    reduction = "max"


@register
class SegmentMin(SortedSegments):
    """`y[i]` is the minimum of the rows whose id is `i`, or 0 if there is none. The ids are sorted."""

    dtypes = REALS
    reduction = "min"


@register
class SegmentMean(SortedSegments):
    """`y[i]` is the mean of the rows of `input_x` whose id is `i`, or 0 if there is none. The ids are sorted.

    The mean of integers is rounded towards zero.
    """

    def fold(self, x: Array, ids: Array, count: int) -> Array:
        sizes = segment_sizes(ids, x.ndim)
        if x.dtype.kind in "fc":
            return super().fold(widened(x), ids, count) / sizes
        # Quotients and remainders are summed apart, since the sum itself may not fit in 64 bits.
        x, sizes = x.astype(f"{x.dtype.kind}8"), sizes.astype(f"{x.dtype.kind}8")
        quotients, remainders = np.divmod(x, sizes[ids])
        carried, left = np.divmod(super().fold(remainders, ids, count), sizes)
        floor = super().fold(quotients, ids, count) + carried
        return floor + ((floor < 0) & (left > 0))
