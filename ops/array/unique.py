"""Ops that find the distinct elements or slices of a tensor. No NaN equals another, and -0.0 equals 0.0."""

from typing import NamedTuple

from ..base import *
from .indexing import row_order
from .samples import shapes_and_axes


class Groups(NamedTuple):
    """Equal elements, or slices, put together."""

    values: Array
    inverse: Array
    """The group of each element or slice."""
    counts: Array


def _grouped(x: Array, axis: int | None, order: str) -> Groups:
    """The slices along `axis`, or else the elements, in "sorted" or "seen" order, or "consecutive"."""
    items = x.ravel() if axis is None else np.moveaxis(x, axis, 0)
    rows = items.reshape(len(items), math.prod(items.shape[1:]))
    lineup = np.arange(len(rows)) if order == "consecutive" else row_order(rows)
    rows, starts = rows[lineup], np.ones(len(rows), bool)
    starts[1:] = (rows[1:] != rows[:-1]).any(1)
    firsts, inverse = lineup[starts], np.empty_like(lineup)
    inverse[lineup] = starts.cumsum() - 1
    if order == "seen":
        firsts, ranks = np.unique(firsts, return_inverse=True)
        inverse = ranks[inverse]
    return Groups(
        x.take(firsts, axis), inverse.reshape(x.shape) if axis is None else inverse, np.bincount(inverse)
    )


def _group_types(x: MetaTensor, axis: int | None) -> tuple[MetaTensor, ...]:
    counts = MetaTensor(dtypes.int64, (UNKNOWN,))
    if axis is None:
        return x.like((UNKNOWN,)), counts.like(x.shape), counts
    require_min_rank(1, input=x)
    return x.like(replaced(x.shape, axis, UNKNOWN)), counts.like((x.shape[axis_of(axis, x.ndim)],)), counts


def _is_grouping(
    result: Any, x: Array, axis: int | None, in_order: bool, inverse: bool, counts: bool
) -> bool:
    """Whether what was asked for is right in `result`, with the groups in any order unless `in_order`."""
    x, values = widened(x), widened(result[0])
    right = _grouped(x, axis, "sorted")
    if values.shape != right.values.shape:
        return False
    ranks = np.arange(right.counts.size) if in_order else _grouped(values, axis, "sorted").inverse
    if (
        not np.array_equal(values, right.values.take(ranks, axis), equal_nan=True)
        or len(set(ranks)) < ranks.size
    ):
        return False
    if counts and not np.array_equal(result[2], right.counts[ranks]):
        return False
    if inverse and not np.isin(result[1], np.arange(ranks.size)).all():
        return False
    return not inverse or np.array_equal(values.take(result[1], axis), x, equal_nan=True)


def _with_repeats(draw: Draw, shape: Shape, axis: int | None = None) -> Array:
    """Data in which elements, or slices along `axis`, recur both side by side and far apart."""
    x = draw(shape)
    size = x.size if axis is None else shape[axis]
    picks = draw.indices((size,), size // 2 + 1).repeat(draw.rng.integers(1, 3, size))[:size]
    return x.take(picks, axis).reshape(shape)


class Selecting(Op):
    """Its results are elements of its input, and positions."""

    error_scale = "none"


class OfVector(Selecting):
    """Its data is a vector, whose elements repeat in most samples."""

    refused_shapes = {"the data is a matrix": [(2, 3)]}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x in *(_with_repeats(draw, (size,)) for size in (0, 1, 7, 131)), draw((18,)):
            yield cls.sample(draw, x)


@register
class Unique(OfVector):
    """The distinct elements of a vector in the order first seen, and each element's position among them.

    No NaN equals another. The positions are int64 for int64 data, and otherwise int32.
    """

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_rank(1, input_x=x)
        return x.like((UNKNOWN,)), x.like(dtype=x.dtype if x.dtype is dtypes.int64 else dtypes.int32)

    def compute(self, input_x: Array) -> tuple[Array, Array]:
        return _grouped(input_x, None, "seen")[:2]


@register
class UniqueWithPad(Unique):
    """`Unique`, with the distinct elements followed by `pad_num` up to the length of `x`."""

    def infer(self, x: MetaTensor, pad_num: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_single(pad_num=pad_num)
        return x, super().infer(x)[1]

    def compute(self, x: Array, pad_num: Operand) -> tuple[Array, Array]:
        values, inverse = super().compute(x)
        return np.concatenate([values, pad_num.repeat(x.size - values.size)]), inverse

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(),)


@register
class UniqueConsecutive(Selecting):
    """One from each run of equal elements, or slices along `dim`; the run of each; the runs' lengths.

    A result that is not asked for is a 0-d placeholder.
    """

    return_inverse: bool = False
    return_counts: bool = False
    dim: int | None = None

    @property
    def unspecified(self) -> tuple[int, ...]:
        return (1,) * (not self.return_inverse) + (2,) * (not self.return_counts)

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, ...]:
        types = _group_types(x, self.dim)
        return tuple(each.like(()) if i in self.unspecified else each for i, each in enumerate(types))

    def compute(self, input: Array) -> tuple[Array, ...]:
        groups = _grouped(input, self.dim, "consecutive")
        return tuple(np.array(0) if i in self.unspecified else each for i, each in enumerate(groups))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        both = {"return_inverse": True, "return_counts": True}
        for shape, dim in shapes_and_axes(draw):
            dim = draw.choice(dim, None)
            yield call(_with_repeats(draw, shape, dim), dim=dim, **both)
        yield call(draw(()), **both)
        yield call(draw((0,)), **both)
        yield call(
            _with_repeats(draw, (9,)), **draw.choice({}, {"return_inverse": True}, {"return_counts": True})
        )


@register
class Unique2(Selecting):
    """The distinct elements, sorted; the position of each element among them; and how often each occurs.

    No NaN equals another. A kernel need not sort unless `sorted`, nor fill in what is not asked for.
    """

    def infer(self, x: MetaTensor, *_: bool) -> tuple[MetaTensor, ...]:
        return _group_types(x, None)

    def compute(
        self, input: Array, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
    ) -> tuple[Array, ...]:
        return _grouped(input, None, "sorted")

    def admits(self, result: Any, x: Array, in_order: bool, inverse: bool, counts: bool = False) -> bool:
        return _is_grouping(result, x, None, in_order, inverse, counts)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(max_rank=3):
            yield by_name(cls, call(_with_repeats(draw, shape), draw.flag(), True), return_counts=True)
        yield call(_with_repeats(draw, (9,)))
        yield by_name(cls, call(draw((18,)), True, True), return_counts=True)


@register
class InnerUnique(Unique2):
    """`Unique2` without the counts."""

    def infer(self, x: MetaTensor, *_: bool) -> tuple[MetaTensor, ...]:
        return _group_types(x, None)[:2]

    def compute(self, input: Array, sorted: bool = True, return_inverse: bool = False) -> tuple[Array, ...]:
        return _grouped(input, None, "sorted")[:2]


@register
class UniqueDim(Selecting):
    """`Unique2` for the slices along `dim`, which are sorted by their elements in row-major order."""

    def infer(self, x: MetaTensor, in_order: bool, inverse: bool, dim: int) -> tuple[MetaTensor, ...]:
        return _group_types(x, dim)

    def compute(self, input: Array, sorted: bool, return_inverse: bool, dim: int) -> tuple[Array, ...]:
        return _grouped(input, dim, "sorted")

    def admits(self, result: Any, x: Array, in_order: bool, inverse: bool, dim: int) -> bool:
        return _is_grouping(result, x, dim, in_order, inverse, True)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, dim in shapes_and_axes(draw):
            yield call(_with_repeats(draw, shape, dim), draw.flag(), draw.flag(), dim)
        yield call(_with_repeats(draw, (2, 19, 2), 1), True, True, 1)
        yield call(draw((18, 3)), True, True, 0)


@register
class ListDiff(OfVector):
    """The elements of the vector `x` that are not in `y`, repeats included, and their positions."""

    out_idx: IndexType = dtypes.int32

    def infer(self, x: MetaTensor, y: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_rank(1, x=x, y=y)
        return x.like((UNKNOWN,)), x.like((UNKNOWN,), self.out_idx)

    def compute(self, x: Array, y: Array) -> tuple[Array, Array]:
        positions = np.flatnonzero(np.isin(x, y, invert=True, kind="sort"))
        return x[positions], positions

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        y = np.concatenate([draw((2,)), x[::-5]])
        return call(x, y, **draw.choice({}, {"out_idx": dtypes.int64}))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((5,)), draw((0,)))
