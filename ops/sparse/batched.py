"""A matrix, or a batch of them, in compressed rows, and the conversions to and from that format.

It is five tensors: the dense `shape`; `batch_pointers`, where each matrix starts in the last two; for each
matrix its own `row_pointers`, from 0; the column `indices`; and the `values`. Its entries are distinct.
"""

from ..array.indexing import Places
from ..array.moving import Moving
from ..base import *
from .entries import Entries, pointers_to, rows_of
from .family import Sparse, require_sparse, some_entries


def _of_matrices(shape: Shape) -> Shape:
    require(len(shape) in (2, 3), "must have two or three sizes")
    return shape


BatchShape = Annotated[Sizes, Rule(_of_matrices)]


def matrices_type(
    shape: Shape, indices: MetaTensor, values: MetaTensor, count: int
) -> tuple[MetaTensor, ...]:
    """That of the five tensors, with `count` entries and positions in the dtype of `indices`."""
    items = math.prod(shape[:-2])
    sizes = len(shape), items + 1, items * (shape[-2] + 1), count
    return *(indices.like((size,)) for size in sizes), values.like((count,))


def require_matrices(
    shape: Shape,
    batch_pointers: MetaTensor,
    row_pointers: MetaTensor,
    indices: MetaTensor,
    values: MetaTensor,
) -> None:
    _, batches, rows, columns, _ = matrices_type(shape, indices, values, values.size)
    require_shape(batches.shape, batch_pointers=batch_pointers)
    require_shape(rows.shape, row_pointers=row_pointers)
    require_shape(columns.shape, indices=indices, values=values)


def expanded(
    shape: Shape, batch_pointers: Array, row_pointers: Array, indices: Array, values: Array
) -> Entries:
    """The entries, in the order in which they are stored."""
    if len(shape) == 2 and batch_pointers[-1] == -1:  # as MindSpore's own `csr_to_coo` writes the end
        batch_pointers = np.array([batch_pointers[0], len(values)])
    items = rows_of(batch_pointers, len(values), "batch_pointers")
    pointers = row_pointers.reshape(-1, shape[-2] + 1)
    is_whole = (pointers[:, 0] == 0) & (pointers[:, -1] == np.diff(batch_pointers))
    require(is_whole.all(), "the `row_pointers` of each matrix must go from 0 to its number of entries")
    starts = np.append(pointers[:, :-1] + batch_pointers[:-1, None], len(values))
    rows = rows_of(starts, len(values), "row_pointers") - items * shape[-2]
    return Entries(np.column_stack([items, rows, indices][-len(shape) :]), values, shape).distinct()


def compressed(x: Entries) -> tuple[Array, ...]:
    """The five tensors, for entries that are in the order of their rows."""
    count, height = math.prod(x.shape[:-2]), x.shape[-2]
    items = x.indices[:, :-2].sum(1)
    batch_pointers = pointers_to(items, count, "indices")
    starts = pointers_to(items * (height + 1) + x.indices[:, -2], count * (height + 1), "indices")
    row_pointers = starts[:-1] - np.repeat(batch_pointers[:-1], height + 1)
    return np.array(x.shape), batch_pointers, row_pointers, x.indices[:, -1], x.values


def some_matrices(draw: Draw, *dense: Array) -> list[Array]:
    """Five tensors for each of `dense`, with all positions in one dtype."""
    dtype = draw.choice(np.int32, np.int64)
    parts = [compressed(some_entries(draw, x)) for x in dense]
    return [each for *positions, values in parts for each in (*(p.astype(dtype) for p in positions), values)]


class Batched(Sparse):
    """Takes the five tensors first."""

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from draw.shapes(2, 3)
        yield from ((3, 4, 5), (2, 67, 3))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*some_matrices(draw, x), **cls.sample_attributes(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        case = cls.sample(draw, draw((2, 3, 4)))
        shape, batch_pointers, row_pointers = case.args[:3]
        yield case.refused("the row pointers fall", shape, batch_pointers, row_pointers[::-1].copy())
        yield case.refused("the batch pointers end late", shape, batch_pointers * 2)


@register
class CSRSparseMatrixToDense(Batched, Moving):
    """The dense matrix or batch."""

    def infer(self, *args: Any) -> MetaTensor:
        require_matrices(*args)
        return args[4].like(args[0])

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
    ) -> Array:
        return expanded(shape, batch_pointers, row_pointers, indices, values).dense()


@register
class CSRSparseMatrixToSparseTensor(Batched, Moving):
    """The coordinates, the values and the shape, with the entries in the order in which they are stored."""

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        require_matrices(*args)
        shape, _, _, indices, values = args
        return indices.like((values.size, len(shape))), values, indices.like((len(shape),))

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
    ) -> tuple[Array, ...]:
        return tuple(expanded(shape, batch_pointers, row_pointers, indices, values))


@register
class SparseTensorToCSRSparseMatrix(Sparse, Moving):
    """The five tensors, from distinct entries that are in the order of their rows."""

    sample_ranks = (2, 3)

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> tuple[MetaTensor, ...]:
        require_sparse(indices, values, len(shape))
        return matrices_type(shape, indices, values, values.size)

    def compute(self, indices: Indices, values: Array, shape: BatchShape) -> tuple[Array, ...]:
        return compressed(Entries(indices, values, shape).distinct())

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the rows are not sorted", np.array([[1, 0], [0, 1]]), draw((2,)), np.array([2, 2]))


@register
class DenseToCSRSparseMatrix(Sparse, Moving):
    """The five tensors for the elements of `dense` at `indices`, which are distinct and sorted by row."""

    sample_ranks = (2, 3)

    def infer(self, dense: MetaTensor, indices: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank((2, 3), dense=dense)
        require_shape((UNKNOWN, dense.ndim), indices=indices)
        return matrices_type(dense.shape, indices, dense, indices.shape[0])

    def compute(self, dense: Array, indices: Indices) -> tuple[Array, ...]:
        values = Places.coordinates(dense.shape, indices).read(dense)
        return compressed(Entries(indices, values, dense.shape).distinct())

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, some_entries(draw, x).indices.astype(draw.choice(np.int32, np.int64)))
