"""Products of a sparse matrix, given as coordinates, values and a shape, with a dense one."""

import itertools

from ..array.indexing import summed_rows
from ..base import *
from .entries import Entries, require_within
from .family import (
    MatrixShape,
    Sparse,
    require_alike,
    require_sparse,
    scattered_entries,
    some_entries,
    sparse_product_shape,
    sparse_type,
)


@register
class SparseTensorDenseMatmul(Op):
    """A sparse matrix times a dense one. The flags transpose either, and do not conjugate it."""

    adjoint_st: bool = False
    adjoint_dt: bool = False

    dtypes = NUMBERS

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape, dense: MetaTensor) -> MetaTensor:
        require_sparse(indices, values, 2)
        return dense.like(sparse_product_shape(shape, dense.shape, self.adjoint_st, self.adjoint_dt))

    def compute(self, indices: Indices, values: Array, sparse_shape: MatrixShape, dense: Array) -> Array:
        matrix = Entries(indices, values, sparse_shape)
        return (matrix.transposed() if self.adjoint_st else matrix).times(
            dense.T if self.adjoint_dt else dense
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for adjoint_st, adjoint_dt in itertools.product((False, True), repeat=2):
            rows, inner, columns = map(draw.size, draw.choice((3, 5, 2), (2, 67, 3), (4, 1, 67)))
            shape = (inner, rows) if adjoint_st else (rows, inner)
            indices, values, _ = some_entries(draw, draw(shape))
            dense = draw.plain((columns, inner) if adjoint_dt else (inner, columns))
            yield call(indices, values, shape, dense, adjoint_st=adjoint_st, adjoint_dt=adjoint_dt)
        yield call(draw.rng.integers(0, 2, (9, 2)), draw.plain((9,)), (3, 2), draw((2, 4)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the inner sizes differ", np.array([[0, 1]]), draw((1,)), (2, 3), draw((2, 3)))


def some_factors(draw: Draw, shape: Shape = ()) -> tuple[Array, Array]:
    """An `alpha` and a `beta`, as tensors of one element."""
    return cast(np.full(shape, draw.number()), draw.dtype), cast(np.full(shape, draw.number()), draw.dtype)


class SparseProduct(Sparse):
    dtypes = NUMBERS

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((1, 1), (3, 5), (4, 2), (2, 67), (67, 3))


@register
class SparseAddmm(SparseProduct):
    """`alpha * sparse @ dense + beta * addend`, where the sparse matrix is the first three arguments."""

    def infer(self, *args: Any) -> MetaTensor:
        indices, values, shape, dense, addend, alpha, beta = args
        require_sparse(indices, values, 2)
        require_shape(sparse_product_shape(shape, dense.shape), addend=addend)
        require_single(alpha=alpha, beta=beta)
        return addend

    def compute(
        self,
        indices: Indices,
        values: Array,
        shape: MatrixShape,
        dense: Array,
        addend: Array,
        alpha: Array,
        beta: Array,
    ) -> Array:
        product = Entries(indices, values, shape).times(dense)
        return alpha.ravel() * product + beta.ravel() * widened(addend)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        (rows, inner), columns = x.shape, draw.choice(1, 4, 19)
        dense, addend = draw.plain((inner, columns)), draw.plain((rows, columns))
        return call(*scattered_entries(draw, x.shape), dense, addend, *some_factors(draw, (1,)))


@register
class Sspaddmm(SparseProduct):
    """`beta * x + alpha * factor @ dense` as a sparse matrix. All `indices` have a column for each entry.

    The result is not coalesced. It has the entries of `x`, and then each row of the product in which `factor`
    has an entry, whole, in the order in which those rows first occur.
    """

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        indices, values, shape, factor_indices, factor_values, factor_shape, dense, alpha, beta = args
        require_rank(1, values=values, factor_values=factor_values)
        require_shape((2, values.size), indices=indices)
        require_shape((2, factor_values.size), factor_indices=factor_indices)
        require_alike(shape, sparse_product_shape(factor_shape, dense.shape))
        require_single(alpha=alpha, beta=beta)
        is_whole = values.dtype in INTS and {alpha.dtype, beta.dtype} <= {*INTS}
        require(values.dtype in INEXACT or is_whole, "integers need an integer `alpha` and `beta`", TypeError)
        return MetaTensor(dtypes.int64, (2, UNKNOWN)), *sparse_type(values, 2)[1:]

    def compute(
        self,
        indices: Indices,
        values: Array,
        shape: MatrixShape,
        factor_indices: Indices,
        factor_values: Array,
        factor_shape: MatrixShape,
        dense: Array,
        alpha: AnyArray,
        beta: AnyArray,
    ) -> tuple[Array, ...]:
        require_within(indices.T, shape)
        require_within(factor_indices.T, factor_shape)
        rows, firsts, targets = np.unique(factor_indices[0], return_index=True, return_inverse=True)
        allowed().check_elements(2 * len(rows) * shape[1])
        order = np.argsort(firsts)
        product = summed_rows(dense, factor_indices[1], targets, len(rows), widened(factor_values))[order]
        row, column = np.indices(product.shape).reshape(2, -1)
        alpha, beta = cast_like(alpha.ravel(), values), cast_like(beta.ravel(), values)
        places = np.hstack([indices, [rows[order][row], column]])
        return places, np.concatenate([beta * values, alpha * product.ravel()]), np.array(shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        (rows, inner), columns = x.shape, draw.choice(1, 4, 19)
        matrices = some_entries(draw, draw((rows, columns))), scattered_entries(draw, x.shape)
        parts = [part for indices, *rest in matrices for part in (indices.T.copy(), *rest)]
        return call(*parts, draw.plain((inner, columns)), *some_factors(draw, draw.choice((), (1,))))
