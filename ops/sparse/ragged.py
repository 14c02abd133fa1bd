"""Ragged tensors: `values` is cut into rows of any length, and those may be grouped into rows again."""

from ..array.moving import Moving
from ..base import *
from .entries import Entries, places_in_rows, pointers_to, rows_of
from .family import sparse_type


def _nested(levels: Sequence[Array], count: int) -> Array:
    """The coordinates of the values, given `count` outer rows, and level by level the row of each item."""
    indices = np.arange(count)[:, None]
    for rows in levels:
        indices = np.column_stack([indices[rows], places_in_rows(rows)])
    return indices


def _from_splits(splits: Sequence[Array], values: Array) -> Array:
    counts = [len(each) - 1 for each in splits] + [len(values)]
    return _nested([rows_of(each, count, "splits") for each, count in zip(splits, counts[1:])], counts[0])


def _from_row_ids(height: Array, levels: Sequence[Array], values: Array) -> Array:
    require(len(levels[-1]) == len(values), f"the last row ids must be {len(values)}, one for each value")
    counts = [int(height), *map(len, levels)]
    require(counts[0] >= 0, f"the number of rows must not be negative, but got {height}")
    allowed().check_elements(counts[0])
    for rows, count in zip(levels, counts):
        pointers_to(rows, count, "row ids")
    return _nested(levels, counts[0])


def _some_splits(draw: Draw, count: int, dtype: DType) -> tuple[Array, ...]:
    """One or two levels over `count` values, the outer first. Some rows are empty."""
    splits: list[Array] = []
    for _ in range(draw.choice(1, 1, 2)):
        height = draw.integer(1, count // 2 + 2)
        splits.append(cast(pointers_to(draw.sorted_indices(count, height), height), dtype))
        count = height
    return tuple(splits[::-1])


@register
class RaggedTensorToSparse(Moving):
    """The coordinates, values and shape of a ragged tensor. `splits` has the row starts of each level."""

    Tsplits: IndexType

    sample_ranks = (1, 3)

    def infer(self, splits: Sequence[MetaTensor], values: MetaTensor) -> tuple[MetaTensor, ...]:
        require(len(splits) > 0, "`splits` must not be empty")
        for each in splits:
            require_rank(1, splits=each)
            require(
                each.dtype is self.Tsplits, f"`splits` must be {self.Tsplits.name}, not {each}", TypeError
            )
        require_min_rank(1, values=values)
        return sparse_type(values, len(splits) + values.ndim, values.size)

    def compute(self, splits: tuple[Indices, ...], values: Array) -> tuple[Array, ...]:
        outer, inner = _from_splits(splits, values), np.argwhere(np.ones(values.shape, bool))
        shape = len(splits[0]) - 1, *(int(np.diff(each).max(initial=0)) for each in splits), *values.shape[1:]
        return tuple(Entries(np.hstack([outer[inner[:, 0]], inner[:, 1:]]), values.ravel(), shape))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dtype = draw.choice(*INDEX_DTYPES)
        return call(_some_splits(draw, len(x), dtype), x, Tsplits=dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the splits fall", (np.array([0, 3, 2]),), draw((2,)), Tsplits=dtypes.int64)
        yield refused("a value is in no row", (np.array([0, 1]),), draw((2,)), Tsplits=dtypes.int64)


@register
class RaggedTensorToTensor(Moving):
    """A ragged tensor in a dense one of `shape`. Its rows are cut off, or padded with `default_value`.

    `partitions` has the "ROW_SPLITS" of each level, or else the "FIRST_DIM_SIZE" and then the sorted
    "VALUE_ROWIDS" of each level.
    """

    row_partition_types: tuple[Literal["ROW_SPLITS", "FIRST_DIM_SIZE", "VALUE_ROWIDS"], ...]

    sample_ranks = (1, 3)

    @property
    def has_ids(self) -> bool:
        return "FIRST_DIM_SIZE" in self.row_partition_types

    def validate(self) -> None:
        kinds = self.row_partition_types
        is_valid = set(kinds[1:]) == {"VALUE_ROWIDS"} if self.has_ids else set(kinds) == {"ROW_SPLITS"}
        words = "must all be ROW_SPLITS, or be FIRST_DIM_SIZE and then VALUE_ROWIDS"
        require(is_valid, f"`row_partition_types` {words}, but got {kinds}")

    def infer(
        self, shape: Shape, values: MetaTensor, default: MetaTensor, partitions: Sequence[MetaTensor]
    ) -> MetaTensor:
        kinds = self.row_partition_types
        require(len(partitions) == len(kinds), f"needs {len(kinds)} partitions, but got {len(partitions)}")
        for kind, each in zip(kinds, partitions):
            require_rank(int(kind != "FIRST_DIM_SIZE"), **{kind: each})
        require_min_rank(1, values=values)
        require_broadcasts_to(values.shape[1:], default_value=default)
        wanted = (UNKNOWN,) * (len(kinds) + 1 - self.has_ids) + values.shape[1:]
        require(fits(shape, wanted), f"`shape` must be like {wanted}, but got {shape}")
        return values.like(shape)

    def compute(
        self, shape: Sizes, values: Array, default_value: Array, partitions: tuple[Indices, ...]
    ) -> Array:
        if self.has_ids:
            indices = _from_row_ids(partitions[0], partitions[1:], values)
        else:
            indices = _from_splits(partitions, values)
        kept = (indices < shape[: indices.shape[1]]).all(1)
        return Entries(indices[kept], values[kept], shape).dense(default_value)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dtype = draw.choice(*INDEX_DTYPES)
        partitions = _some_splits(draw, len(x), dtype)
        height, kinds = len(partitions[0]) - 1, ("ROW_SPLITS",) * len(partitions)
        shape = max(height + draw.integer(-1, 1), 1), *draw.shape(len(kinds), 2, 5), *x.shape[1:]
        if draw.flag():
            ids = (cast(rows_of(each, each[-1], "splits"), dtype) for each in partitions)
            partitions, kinds = (
                (cast(height, dtype), *ids),
                ("FIRST_DIM_SIZE", *["VALUE_ROWIDS"] * len(kinds)),
            )
        default = draw(draw.choice((), x.shape[1:]))
        return call(cast(shape, dtype), x, default, partitions, row_partition_types=kinds)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        args = np.array([2, 2]), draw((2,)), draw()
        yield refused("the splits fall", *args, (np.array([0, 3, 2]),), row_partition_types=("ROW_SPLITS",))
        ids, kinds = (np.array(2), np.array([0, 2])), ("FIRST_DIM_SIZE", "VALUE_ROWIDS")
        yield refused("a row id is out of range", *args, ids, row_partition_types=kinds)
