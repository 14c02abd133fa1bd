"""Ops on sparse tensors, each given as coordinates, the values there, and a shape."""

import itertools

from ..base import *
from .indexing import Places, summed_rows
from .moving import Moving


def require_sparse(indices: MetaTensor, values: MetaTensor, rank: int) -> None:
    require_rank(1, values=values)
    require_shape((values.shape[0], rank), indices=indices)


def _sample_sparse(draw: Draw, shape: Shape) -> tuple[Array, Array]:
    """The distinct coordinates, in row-major order, and the values of a tensor that is about half full."""
    indices = np.argwhere(draw.mask(shape))
    return indices, draw(indices.shape[:1])


@register
class SparseToDense(Moving):
    """Zeros of `sparse_shape`, with `values` at the coordinates `indices`. Of repeats the last wins."""

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> MetaTensor:
        require_sparse(indices, values, len(shape))
        return values.like(shape)

    def compute(self, indices: Indices, values: Array, sparse_shape: Sizes) -> Array:
        return Places.coordinates(sparse_shape, indices).updated(np.zeros(sparse_shape, values.dtype), values)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (1, 1), (3, 5), (2, 67):
            indices, values = _sample_sparse(draw, shape)
            yield call(draw.rng.permutation(indices).astype(draw.choice(np.int32, np.int64)), values, shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", np.array([[0, 2]]), draw((1,)), (2, 2))


@register
class SparseTensorDenseAdd(Op):
    """The sum of a sparse tensor and the dense `x2`, which has its shape."""

    dtypes = NUMBERS

    def infer(
        self, x1_indices: MetaTensor, x1_values: MetaTensor, x1_shape: Shape, x2: MetaTensor
    ) -> MetaTensor:
        require_sparse(x1_indices, x1_values, len(x1_shape))
        require_shape(x1_shape, x2=x2)
        return x2

    def compute(self, x1_indices: Indices, x1_values: Array, x1_shape: Sizes, x2: Array) -> Array:
        return Places.coordinates(x1_shape, x1_indices).updated(x2, x1_values, "add")

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4, empty=False):
            yield call(*_sample_sparse(draw, shape), np.array(shape), draw(shape))
        yield call(draw.rng.integers(0, 2, (9, 2)), draw((9,)), np.array([2, 3]), draw((2, 3)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the shapes differ", *_sample_sparse(draw, (2, 3)), np.array([2, 3]), draw((3, 2)))


@register
class SparseTensorDenseMatmul(Op):
    """A sparse matrix times a dense one. The flags transpose either, and do not conjugate it."""

    adjoint_st: bool = False
    adjoint_dt: bool = False

    dtypes = NUMBERS

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape, dense: MetaTensor) -> MetaTensor:
        require(len(shape) == 2, f"`sparse_shape` must have two sizes, but got {shape}")
        require_sparse(indices, values, 2)
        require_rank(2, dense=dense)
        rows, inner = shape[::-1] if self.adjoint_st else shape
        depth, columns = dense.shape[::-1] if self.adjoint_dt else dense.shape
        require(inner == depth, f"the sparse factor has {inner} columns but the dense one has {depth} rows")
        return dense.like((rows, columns))

    def compute(self, indices: Indices, values: Array, sparse_shape: Sizes, dense: Array) -> Array:
        if self.adjoint_st:
            indices, sparse_shape = indices[:, ::-1], sparse_shape[::-1]
        if self.adjoint_dt:
            dense = dense.T
        return summed_rows(dense, indices[:, 1], indices[:, 0], sparse_shape[0], widened(values))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for adjoint_st, adjoint_dt in itertools.product((False, True), repeat=2):
            rows, inner, columns = draw.choice((3, 5, 2), (2, 67, 3), (4, 1, 67))
            shape = (inner, rows) if adjoint_st else (rows, inner)
            dense = draw.plain((columns, inner) if adjoint_dt else (inner, columns))
            yield call(
                *_sample_sparse(draw, shape), shape, dense, adjoint_st=adjoint_st, adjoint_dt=adjoint_dt
            )
        yield call(draw.rng.integers(0, 2, (9, 2)), draw.plain((9,)), (3, 2), draw((2, 4)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the inner sizes differ", *_sample_sparse(draw, (2, 3)), (2, 3), draw((2, 3)))


@register
class SparseSlice(Moving):
    """The part of a sparse tensor from `start` on, of at most `size`, as coordinates, values and a shape."""

    def infer(
        self, indices: MetaTensor, values: MetaTensor, shape: MetaTensor, start: MetaTensor, size: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_rank(1, shape=shape)
        require_shape(shape.shape, start=start, size=size)
        require_sparse(indices, values, shape.size)
        coordinates = MetaTensor(dtypes.int64, (UNKNOWN, shape.size))
        return coordinates, values.like((UNKNOWN,)), shape.like(dtype=dtypes.int64)

    def compute(
        self, indices: Indices, values: Array, shape: Indices, start: Indices, size: Indices
    ) -> tuple[Array, ...]:
        require((start >= 0).all() and (size >= 0).all(), "`start` and `size` must not be negative")
        moved, extent = indices - start, np.clip(shape - start, 0, size)
        inside = ((moved >= 0) & (moved < extent)).all(1)
        return moved[inside], values[inside], extent

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 3, empty=False):
            start, size = draw.rng.integers(0, shape), draw.rng.integers(0, shape) + 2
            yield call(*_sample_sparse(draw, shape), np.array(shape), start, size)
        yield call(*_sample_sparse(draw, (2, 3)), np.array([2, 3]), np.array([3, 0]), np.array([1, 2]))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        sparse = (*_sample_sparse(draw, (2, 3)), np.array([2, 3]))
        yield refused("the start has another rank", *sparse, np.array([0]), np.array([1, 1]))
