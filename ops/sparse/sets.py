"""Sets and counts of integers. Each line of a tensor along its last axis is one set."""

from ..base import *
from .entries import Entries, grouped, places_in_rows, spread, united
from .family import Sparse, require_alike, require_sparse, reversed_lines, some_entries, sparse_type

SetOperation = Literal["a-b", "b-a", "intersection", "union"]

_KEPT: dict[str, Callable[[Array, Array], Array]] = {
    "a-b": lambda in_a, in_b: in_a & ~in_b,
    "b-a": lambda in_a, in_b: in_b & ~in_a,
    "intersection": np.logical_and,
    "union": np.logical_or,
}


def _members(x: Entries) -> Array:
    """For each entry, the coordinates of its set and then its value, as an int64 that sorts like it."""
    keys = x.values ^ np.uint64(2**63) if x.values.dtype == np.uint64 else x.values
    return np.column_stack([x.indices[:, :-1], keys.astype(np.int64)])


def _all_of(x: Array) -> Entries:
    return Entries(np.argwhere(np.ones(x.shape, bool)), x.ravel(), x.shape)


def _combined(operation: str, a: Entries, b: Entries) -> tuple[Array, ...]:
    members, of_a, of_b = united(_members(a), _members(b))
    in_a, in_b = (spread(np.ones(len(slots), bool), slots, len(members)) for slots in (of_a, of_b))
    values = spread(np.concatenate([a.values, b.values]), np.concatenate([of_a, of_b]), len(members))
    kept = _KEPT[operation](in_a, in_b)
    sets = members[kept, :-1]
    places = places_in_rows(grouped(sets)[1])
    shape = *a.shape[:-1], int(places.max(initial=-1)) + 1
    return tuple(Entries(np.column_stack([sets, places]), values[kept], shape))


def _require_sets(shape: Shape) -> None:
    require(len(shape) >= 2, f"sets need a tensor of rank 2 or more, but the shape is {shape}")


def _some_sets(draw: Draw, x: Array, is_ordered: bool) -> Entries:
    return some_entries(draw, x) if is_ordered else reversed_lines(some_entries(draw, x))


@register
class DenseToDenseSetOperation(Op):
    """The difference, intersection or union of the sets in `x1` and `x2`, as a sparse tensor.

    Each set of the result is sorted, and starts at position 0. The largest gives the last size of the shape.
    """

    set_operation: SetOperation = "a-b"
    validate_indices: bool = True

    dtypes = INTS
    sample_ranks = (2, 4)
    sample_options = {"set_operation": tuple(_KEPT)}
    refused_shapes = {"the sets do not pair up": [(2, 3), (3, 3)], "a vector holds no sets": [(3,), (3,)]}

    def infer(self, x1: MetaTensor, x2: MetaTensor) -> tuple[MetaTensor, ...]:
        _require_sets(x1.shape)
        require_alike((*x1.shape[:-1], UNKNOWN), x2.shape)
        return sparse_type(x1, x1.ndim)

    def compute(self, x1: Array, x2: Array) -> tuple[Array, ...]:
        return _combined(self.set_operation, _all_of(x1), _all_of(x2))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw((*x.shape[:-1], draw.integer(2, 9))),)


@register
class DenseToSparseSetOperation(Sparse):
    """`DenseToDenseSetOperation` with a sparse second operand, in row-major order if `validate_indices`."""

    set_operation: SetOperation
    validate_indices: bool = True

    dtypes = INTS
    sample_ranks = (2, 4)

    def infer(
        self, x1: MetaTensor, indices: MetaTensor, values: MetaTensor, shape: Shape
    ) -> tuple[MetaTensor, ...]:
        require_sparse(indices, values, len(shape))
        return DenseToDenseSetOperation().infer(x1, values.like(shape))

    def compute(self, x1: Array, indices: Indices, values: Array, shape: Sizes) -> tuple[Array, ...]:
        x2 = Entries(indices, values, shape)
        return _combined(self.set_operation, _all_of(x1), x2.ordered() if self.validate_indices else x2)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        is_ordered, other = draw.flag(), draw((*x.shape[:-1], draw.integer(2, 9)))
        options = {"set_operation": draw.choice(*_KEPT), "validate_indices": is_ordered}
        return call(x, *_some_sets(draw, other, is_ordered), **options)


@register
class SetSize(Sparse):
    """The number of distinct values in each set of a sparse tensor. `validate_indices` requires order."""

    validate_indices: bool = True

    dtypes = INTS
    sample_ranks = (2, 4)

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> MetaTensor:
        _require_sets(shape)
        require_sparse(indices, values, len(shape))
        return MetaTensor(dtypes.int32, shape[:-1])

    def compute(self, indices: Indices, values: Array, shape: Sizes) -> Array:
        x = Entries(indices, values, shape)
        members, _ = grouped(_members(x.ordered() if self.validate_indices else x))
        return Entries(members[:, :-1], np.ones(len(members), np.int64), shape[:-1]).coalesced().dense()

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        is_ordered = draw.flag()
        return call(*_some_sets(draw, x, is_ordered), validate_indices=is_ordered)


@register
class SparseCountSparseOutput(Sparse):
    """How often each value occurs in a sparse vector, or in each row of a sparse matrix, as a sparse tensor.

    An entry counts as its weight, or as 1 if `weights` is empty. With `binary_output` each count is 1. The
    result has `maxlength` columns, and larger values are left out. If that is negative, it has as many as its
    values need, and at least `minlength`.
    """

    binary_output: bool = False
    minlength: int = -1
    maxlength: int = -1

    dtypes = REALS
    sample_ranks = (1, 2)
    sample_options = {
        "binary_output": (False, False, True),
        "minlength": (..., 12),
        "maxlength": (..., ..., 5),
    }

    def infer(
        self, indices: MetaTensor, values: MetaTensor, shape: Shape, weights: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require(len(shape) in (1, 2), f"`shape` must have one or two sizes, but got {shape}")
        require_sparse(indices, values, len(shape))
        require_shape(values.shape if weights.size else (0,), weights=weights)
        return sparse_type(weights, len(shape))

    def compute(self, indices: Indices, values: Indices, shape: Sizes, weights: Array) -> tuple[Array, ...]:
        require((values >= 0).all(), "`values` must not be negative")
        bins = _members(Entries(indices, values, shape))
        needed = max(int(values.max(initial=0)) + 1, self.minlength)
        width = needed if self.maxlength < 0 else self.maxlength
        weights, kept = weights if weights.size else np.ones(len(values), np.int64), values < width
        counts = Entries(bins[kept], weights[kept], (*shape[:-1], width)).coalesced()
        return tuple(counts.holding(np.ones_like(counts.values)) if self.binary_output else counts)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        indices, weights, shape = some_entries(draw, x)
        values, weights = draw.indices(weights.shape, 9), draw.choice(weights, weights, weights[:0])
        return call(indices, values, shape, weights, **cls.sample_attributes(draw))
