"""The ops behind MindSpore's `CSRTensor`: `indptr` says where each row starts in `indices` and `values`.

Axes after the second are dense, so that each entry is a slice.
"""

from ..array.indexing import Places
from ..array.moving import Moving
from ..base import *
from .entries import Entries, pointers_to, rows_of
from .family import Sparse, some_entries, sparse_product_shape


def _coordinates(indptr: Array, indices: Array) -> Array:
    return np.column_stack([rows_of(indptr, len(indices), "indptr"), indices])


def _require_rows(indptr: MetaTensor, indices: MetaTensor, values: MetaTensor | None, shape: Shape) -> None:
    require(len(shape) >= 2, f"`shape` must have two sizes or more, but got {shape}")
    require_shape((shape[0] + 1,), indptr=indptr)
    require_rank(1, indices=indices)
    require_shape((indices.size, *shape[2:]), values=values)


def _compressed(draw: Draw, x: Array) -> tuple[Array, Array, Array, Shape]:
    """Some entries of `x`, as the arguments of an op. MindSpore takes only int32 positions."""
    rows, columns = some_entries(draw, np.zeros(x.shape[:2])).indices.T
    return pointers_to(rows, len(x)).astype(np.int32), columns.astype(np.int32), x[rows, columns], x.shape


@register
class COO2CSR(Op):
    """The `indptr` of a matrix of `height` rows, from the sorted row of each entry."""

    dtypes = INDEX_DTYPES
    omits = ONLY_PLAIN
    sample_ranks = (1, 1)

    def infer(self, row_indices: MetaTensor, height: int) -> MetaTensor:
        require_rank(1, row_indices=row_indices)
        return row_indices.like((height + 1,))

    def compute(self, row_indices: Array, height: Count) -> Array:
        return pointers_to(row_indices, height, "row_indices")

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        height = draw.integer(1, len(x) + 2)
        return call(cast(draw.sorted_indices(len(x), height), draw.dtype), height)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the rows are not sorted", cast([1, 0], draw.dtype), 2)
        yield refused("a row is out of range", cast([0, 2], draw.dtype), 2)


@register
class CSR2COO(Op):
    """The row of each of the `nnz` entries of a matrix, from its `indptr`."""

    dtypes = INDEX_DTYPES
    omits = ONLY_PLAIN
    sample_ranks = (1, 1)

    def infer(self, indptr: MetaTensor, nnz: int) -> MetaTensor:
        require_rank(1, indptr=indptr)
        return indptr.like((nnz,))

    def compute(self, indptr: Array, nnz: Count) -> Array:
        return rows_of(indptr, nnz, "indptr")

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        indptr = np.cumsum([0, *draw.rng.integers(0, 4, len(x) + 1)])
        return call(cast(indptr, draw.dtype), int(indptr[-1]))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the pointers fall", cast([0, 3, 2], draw.dtype), 2)
        yield refused("the pointers end early", cast([0, 1], draw.dtype), 2)


class Compressed(Sparse):
    dtypes = NUMBERS
    sample_ranks = (2, 4)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*_compressed(draw, x), *cls.sample_arguments(draw, x))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        case = cls.sample(draw, draw((3, 4)))
        yield case.refused("the pointers fall", case.args[0][::-1].copy())


@register
class CSRGather(Compressed, Moving):
    """The values that `dense` has at the places of the entries."""

    dtypes = ALL

    def infer(self, indptr: MetaTensor, indices: MetaTensor, dense: MetaTensor, shape: Shape) -> MetaTensor:
        _require_rows(indptr, indices, None, shape)
        require_shape(shape[:2] + dense.shape[2:], dense=dense)
        return dense.like((indices.size, *dense.shape[2:]))

    def compute(self, indptr: Indices, indices: Indices, dense: Array, shape: Sizes) -> Array:
        return Places.coordinates(dense.shape, _coordinates(indptr, indices)).read(dense)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*_compressed(draw, x)[:2], x, x.shape)


@register
class CSRMul(Compressed):
    """The values of the product with `dense`, which may broadcast along the first two axes."""

    def infer(
        self, indptr: MetaTensor, indices: MetaTensor, values: MetaTensor, shape: Shape, dense: MetaTensor
    ) -> MetaTensor:
        _require_rows(indptr, indices, values, shape)
        require_broadcasts_to(shape, dense=dense)
        return values

    def compute(self, indptr: Indices, indices: Indices, values: Array, shape: Sizes, dense: Array) -> Array:
        return values * Entries(_coordinates(indptr, indices), values, shape).facing(dense)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(draw.broadcastable(x.shape[:2]) + x.shape[2:]),)


@register
class CSRDiv(CSRMul):
    """The values of the quotient by `dense`, which may broadcast along the first two axes."""

    dtypes = FLOATS

    def compute(self, indptr: Indices, indices: Indices, values: Array, shape: Sizes, dense: Array) -> Array:
        return values / Entries(_coordinates(indptr, indices), values, shape).facing(dense)


@register
class CSRReduceSum(Compressed):
    """The dense sum of each row, with the second axis kept as a size of 1. `axis` must name that axis."""

    inserts_axis = True

    def infer(
        self, indptr: MetaTensor, indices: MetaTensor, values: MetaTensor, shape: Shape, axis: int
    ) -> MetaTensor:
        _require_rows(indptr, indices, values, shape)
        require(axis in (1, 1 - len(shape)), f"`axis` must be 1 or {1 - len(shape)}, but got {axis}")
        return values.like(replaced(shape, 1, 1))

    def compute(self, indptr: Indices, indices: Indices, values: Array, shape: Sizes, axis: int) -> Array:
        rows = Entries(_coordinates(indptr, indices), values, shape).indices[:, 0]
        return Places.slices(replaced(shape, 1), 0, rows).summed(values)[:, None]

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.choice(1, 1 - x.ndim),)


@register
class CSRMM(Compressed):
    """A sparse matrix times a dense one."""

    sample_ranks = (2, 2)

    def infer(
        self, indptr: MetaTensor, indices: MetaTensor, values: MetaTensor, shape: Shape, dense: MetaTensor
    ) -> MetaTensor:
        _require_rows(indptr, indices, values, shape)
        require_rank(2, dense=dense)
        return dense.like(sparse_product_shape(shape, dense.shape))

    def compute(self, indptr: Indices, indices: Indices, values: Array, shape: Sizes, dense: Array) -> Array:
        return Entries(_coordinates(indptr, indices), values, shape).times(dense)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.plain((x.shape[1], draw.choice(1, 4, 19))),)


@register
class CSRMV(CSRMM):
    """A sparse matrix times a dense one of a single column."""

    def infer(
        self, indptr: MetaTensor, indices: MetaTensor, values: MetaTensor, shape: Shape, dense: MetaTensor
    ) -> MetaTensor:
        require_shape((UNKNOWN, 1), dense=dense)
        return super().infer(indptr, indices, values, shape, dense)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.plain((x.shape[1], 1)),)
