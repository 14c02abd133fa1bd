"""Ops that reduce chosen rows of a tensor by their segment ids, as an embedding bag does."""

from ..array.indexing import summed_rows
from ..array.segments import segment_count, segment_sizes, sorted_ids
from ..base import *


@register
class SparseSegmentSum(Op):
    """`SegmentSum(x[indices], segment_ids)`."""

    dtypes = NUMBERS
    widens = False  # it widens only the rows that it reads

    exponent: ClassVar[float] = 0.0
    """Each sum is divided by its number of rows to this power."""

    def infer(self, x: MetaTensor, indices: MetaTensor, segment_ids: MetaTensor) -> MetaTensor:
        _require_pairs(x, indices, segment_ids)
        return x.like((UNKNOWN, *x.shape[1:]))

    def compute(self, x: Array, indices: Indices, segment_ids: Indices) -> Array:
        return self.reduced(x, indices, segment_ids, segment_count(x, segment_ids))

    def reduced(self, x: Array, indices: Array, ids: Array, count: int) -> Array:
        sums = summed_rows(x, indices, ids, count)
        return sums / segment_sizes(ids, x.ndim, count) ** self.exponent if self.exponent else sums

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 3, empty=False):
            count = draw.size(draw.integer(1, 9))
            indices, ids = draw.indices((count,), shape[0]), sorted_ids(draw, count)
            yield call(draw(shape), indices, (ids - ids[0]).astype(indices.dtype))
        yield call(draw((5, 2)), draw.indices((2999,), 5).astype(np.int32), np.zeros(2999, np.int32))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index has no id", draw((3,)), np.array([0, 1]), np.array([0]))
        yield refused("an index is out of range", draw((3,)), np.array([0, 3]), np.array([0, 0]))


def _require_pairs(x: MetaTensor, indices: MetaTensor, segment_ids: MetaTensor) -> None:
    require_min_rank(1, x=x)
    require_rank(1, indices=indices)
    require_shape(indices.shape, segment_ids=segment_ids)


@register
class SparseSegmentMean(SparseSegmentSum):
    """`SegmentMean(x[indices], segment_ids)`."""

    dtypes = INEXACT
    exponent = 1.0


@register
class SparseSegmentSqrtN(SparseSegmentSum):
    """`SparseSegmentSum`, with each sum divided by the square root of its number of rows."""

    dtypes = INEXACT
    exponent = 0.5


@register
class SparseSegmentSumWithNumSegments(Op):
    """`SparseSegmentSum` with `num_segments` rows in the result, of which those without an id are 0."""

    dtypes = NUMBERS
    widens = False

    unpadded: ClassVar[type[SparseSegmentSum]] = SparseSegmentSum

    def infer(self, x: MetaTensor, indices: MetaTensor, segment_ids: MetaTensor, count: int) -> MetaTensor:
        _require_pairs(x, indices, segment_ids)
        return x.like((count, *x.shape[1:]))

    def compute(self, x: Array, indices: Indices, segment_ids: Indices, num_segments: Count) -> Array:
        needed = segment_count(x, segment_ids)
        require(needed <= num_segments, f"`num_segments` is {num_segments}, but an id is {needed - 1}")
        return self.unpadded().reduced(x, indices, segment_ids, num_segments)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for case in SparseSegmentSum.samples(draw):
            x, indices, ids = case.args
            ids = ids + ids.dtype.type(draw.flag())
            yield call(x, indices, ids, np.array([ids[-1] + draw.integer(1, 3)], ids.dtype))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        for case in SparseSegmentSum.refusals(draw):
            yield attrs.evolve(case, args=(*case.args, np.array([2])))
        yield refused("an id is out of range", draw((3,)), np.array([0, 1]), np.array([0, 2]), np.array([2]))


@register
class SparseSegmentMeanWithNumSegments(SparseSegmentSumWithNumSegments):
    """`SparseSegmentMean` with `num_segments` rows in the result, of which those without an id are 0."""

    dtypes = INEXACT
    unpadded = SparseSegmentMean


@register
class SparseSegmentSqrtNWithNumSegments(SparseSegmentSumWithNumSegments):
    """`SparseSegmentSqrtN` with `num_segments` rows in the result, of which those without an id are 0."""

    dtypes = INEXACT
    unpadded = SparseSegmentSqrtN


class SparseSegmentGradient(Gradient):
    """`x` is the gradient of the forward op's result, and `output_dim0` the number of rows of its data."""

    of: type[SparseSegmentSum]

    def infer(self, x: MetaTensor, indices: MetaTensor, segment_ids: MetaTensor, rows: int) -> MetaTensor:
        _require_pairs(x, indices, segment_ids)
        return x.like((rows, *x.shape[1:]))

    def compute(self, x: Array, indices: Indices, segment_ids: Indices, output_dim0: Count) -> Array:
        ids = in_range(segment_ids, len(x))
        sizes = segment_sizes(ids, x.ndim)
        shares = x[: len(sizes)] / sizes**self.of.exponent
        return summed_rows(shares, ids, indices, output_dim0)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, indices, segment_ids = forward.args
        return call(forward.dy, indices.astype(np.int32), segment_ids.astype(np.int32), np.int32(len(x)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", draw((1,)), np.array([2]), np.array([0]), np.int32(2))


@register
class SparseSegmentSumGrad(SparseSegmentGradient):
    """The gradient of `SparseSegmentSum` for data of `output_dim0` rows, from that of its result, `x`."""

    of = SparseSegmentSum


@register
class SparseSegmentMeanGrad(SparseSegmentGradient):
    """The gradient of `SparseSegmentMean` for data of `output_dim0` rows, from that of its result, `x`."""

    of = SparseSegmentMean


@register
class SparseSegmentSqrtNGrad(SparseSegmentGradient):
    """The gradient of `SparseSegmentSqrtN` for data of `output_dim0` rows, from that of its result, `x`."""

    of = SparseSegmentSqrtN
