"""Ops that find where values belong in a sorted sequence. NaN counts as the largest value."""

import itertools

from ..base import *
from .sorting import precedes


def _insertion_points(sequences: Array, values: Array, right: bool) -> Array:
    """How many elements of its sequence precede each value or, if `right`, do not follow it."""
    if sequences.ndim == 1:
        return np.searchsorted(sequences, values, "right" if right else "left")
    # numpy searches only one sequence. This bisects all at once, and finds the counts bit by bit.
    size, counts = sequences.shape[-1], np.zeros(values.shape, np.int64)
    for bit in reversed(range(size.bit_length())):
        tried = np.minimum(counts + (1 << bit), size)
        last = np.take_along_axis(sequences, tried - 1, -1)
        counts = np.where(~precedes(values, last) if right else precedes(last, values), tried, counts)
    return counts


def _require_batch(sequences: MetaTensor, values: MetaTensor) -> None:
    require(
        values.ndim and fits(sequences.shape[:-1], values.shape[:-1]),
        f"the sequences {sequences.shape} and `values` {values.shape} may differ only in their last size",
    )


def _sample_search(draw: Draw, shape: Shape) -> tuple[Array, Array]:
    """Sorted sequences, and values of which some occur in them. With a NaN, no sequence is increasing."""
    sequences = draw(shape)
    sequences = np.where(np.isnan(widened(sequences)), draw.plain(shape), sequences)
    sequences = np.take_along_axis(sequences, np.argsort(widened(sequences)), -1)
    return sequences, np.concatenate([draw((*shape[:-1], 5)), sequences[..., ::-2]], -1)


@register
class SearchSorted(Op):
    """How many elements of its sequence are below each value or, if `right`, not above it. NaN is largest.

    One sequence serves all values, or each row has its own. `sorter` holds the positions that sort it.
    """

    dtype: IndexType = dtypes.int64
    right: bool = False

    dtypes = REALS
    refused_shapes = {"the batches differ": [(2, 7), (3, 3)]}

    def infer(self, sequences: MetaTensor, values: MetaTensor, sorter: MetaTensor | None) -> MetaTensor:
        require_min_rank(1, sorted_sequence=sequences)
        if sequences.ndim > 1:
            _require_batch(sequences, values)
        require_shape(sequences.shape, sorter=sorter)
        return values.like(dtype=self.dtype)

    def compute(self, sorted_sequence: Promoted, values: Operand, sorter: Indices | None = None) -> Array:
        if sorter is not None:
            sorted_sequence = np.take_along_axis(sorted_sequence, in_range(sorter, sorter.shape[-1]), -1)
        return _insertion_points(sorted_sequence, values, self.right)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 3):
            yield call(*_sample_search(draw, shape), right=draw.flag())
        yield call(_sample_search(draw, (9,))[0], draw((2, 3)), dtype=dtypes.int32)
        sequences, values = _sample_search(draw, (2, 7))
        shuffle = draw.rng.random((2, 7)).argsort()
        yield call(np.take_along_axis(sequences, shuffle, -1), values, shuffle.argsort(), right=draw.flag())


@register
class LowerBound(Op):
    """How many elements of a row of `sorted_x` are below each of that row's `values`. NaN is largest."""

    out_type: IndexType = dtypes.int32

    dtypes = REALS
    right: ClassVar[bool] = False
    refused_shapes = {"the batches differ": [(2, 3), (3, 3)]}

    def infer(self, sorted_x: MetaTensor, values: MetaTensor) -> MetaTensor:
        require_rank(2, sorted_x=sorted_x)
        _require_batch(sorted_x, values)
        return values.like(dtype=self.out_type)

    def compute(self, sorted_x: Array, values: Array) -> Array:
        return _insertion_points(sorted_x, values, self.right)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (1, 1), (3, 4), (2, 67):
            yield call(*_sample_search(draw, shape))
        yield call(*_sample_search(draw, (2, 7)), out_type=dtypes.int64)


@register
class UpperBound(LowerBound):
    """How many elements of a row of `sorted_x` are not above each of that row's `values`. NaN is largest."""

    right = True


@register
class Bucketize(Op):
    """How many of the sorted `boundaries` are not above each element, as int32. NaN is largest.

    For floats narrower than float64 the boundaries are rounded to float32. Integers are compared exactly.
    """

    boundaries: tuple[float, ...]

    dtypes = REALS
    widens = False
    sample_ranks = (0, 3)

    def validate(self) -> None:
        pairs = itertools.pairwise(self.boundaries)
        require(all(a <= b for a, b in pairs), f"`boundaries` must be sorted, but got {self.boundaries}")

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x.like(dtype=dtypes.int32)

    def compute(self, input: Array) -> Array:
        if input.dtype.kind in "iu":
            limits = np.iinfo(input.dtype)
            boundaries = [math.ceil(max(each, limits.min)) for each in self.boundaries if each <= limits.max]
        else:
            input, boundaries = input.astype(f"f{max(input.itemsize, 4)}", copy=False), self.boundaries
        return np.searchsorted(np.array(boundaries, input.dtype), input, "right")

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        halves = draw.rng.choice(np.arange(-6, 7), draw.integer(1, 7), replace=False)
        return {"boundaries": sorted((halves / 2).tolist())}

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the boundaries are not a list", draw((3,)), boundaries=1.0)
        yield refused("the boundaries are not sorted", draw((3,)), boundaries=[1.0, 0.0])
