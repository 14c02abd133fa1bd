"""Algebra on matrices in compressed rows, each given as the five tensors of `sparse/batched`."""

from ..array.moving import Moving
from ..base import *
from .batched import Batched, BatchShape, compressed, expanded, matrices_type, require_matrices, some_matrices
from .entries import Entries, aligned, grouped, rows_of, spread, united
from .family import require_alike, sparse_product_shape, swapped
from .products import some_factors


@register
class SparseMatrixNNZ(Batched, Moving):
    """The number of entries that each matrix stores, zeros included."""

    def infer(self, *args: Any) -> MetaTensor:
        require_matrices(*args)
        return MetaTensor(dtypes.int32, (args[1].size - 1,))

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
    ) -> Array:
        return np.diff(compressed(expanded(shape, batch_pointers, row_pointers, indices, values))[1])


def _turned(x: Entries, transposes: bool, conjugates: bool) -> Entries:
    x = x.transposed() if transposes else x
    return x.holding(x.values.conj()) if conjugates and x.values.dtype.kind == "c" else x


@register
class SparseMatrixTranspose(Batched, Moving):
    """Each matrix transposed, and conjugated if `conjugate`, with the entries in row-major order."""

    conjugate: bool = False

    sample_options = {"conjugate": (False, True)}

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        require_matrices(*args)
        shape, _, _, indices, values = args
        return matrices_type(swapped(shape), indices, values, values.size)

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
    ) -> tuple[Array, ...]:
        x = expanded(shape, batch_pointers, row_pointers, indices, values)
        return compressed(_turned(x, True, self.conjugate).sorted())


@register
class SparseMatrixSoftmax(Batched):
    """A softmax over the stored entries of each row. The attribute `dtype` has no effect."""

    dtype: Annotated[DType, must("be a float dtype", lambda dtype: dtype in FLOATS)]

    dtypes = FLOATS

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        require_matrices(*args)
        shape, _, _, indices, values = args
        return matrices_type(shape, indices, values, values.size)

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
    ) -> tuple[Array, ...]:
        x = expanded(shape, batch_pointers, row_pointers, indices, values)
        return compressed(x.holding(x.softmax()))

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {"dtype": draw.dtype}


@register
class SparseMatrixAdd(Batched):
    """`alpha * x + beta * other`, with an entry wherever either has one, in row-major order."""

    dtypes = NUMBERS

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        require_matrices(*args[:5])
        require_matrices(*args[5:10])
        require_alike(args[0], args[5])
        require_single(alpha=args[10], beta=args[11])
        return matrices_type(args[0], args[3], args[4], UNKNOWN)

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
        other_shape: BatchShape,
        other_batch_pointers: Indices,
        other_row_pointers: Indices,
        other_indices: Indices,
        other_values: Array,
        alpha: Array,
        beta: Array,
    ) -> tuple[Array, ...]:
        first = expanded(shape, batch_pointers, row_pointers, indices, values)
        second = expanded(other_shape, other_batch_pointers, other_row_pointers, other_indices, other_values)
        places, x, y = aligned(first, second)
        return compressed(Entries(places, alpha.ravel() * widened(x) + beta.ravel() * widened(y), shape))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*some_matrices(draw, x, draw(x.shape)), *some_factors(draw))


class Product(Batched):
    """Each factor has an attribute to transpose it and one to take its adjoint. At most one is set."""

    dtypes = INEXACT

    factors: ClassVar[tuple[str, str]]
    """How the names of those attributes end."""

    def validate(self) -> None:
        for name in self.factors:
            is_both = self.attributes[f"transpose_{name}"] and self.attributes[f"adjoint_{name}"]
            require(not is_both, f"`transpose_{name}` and `adjoint_{name}` cannot both be set")

    def turns(self, factor: int) -> tuple[bool, bool]:
        """Whether a factor is transposed, and whether it is conjugated."""
        is_adjoint = self.attributes[f"adjoint_{self.factors[factor]}"]
        return is_adjoint or self.attributes[f"transpose_{self.factors[factor]}"], is_adjoint

    def shape_of(self, left: Shape, right: Shape) -> Shape:
        return sparse_product_shape(left, right, self.turns(0)[0], self.turns(1)[0])

    @classmethod
    def _second_factor(cls, draw: Draw, x: Array) -> tuple[Array, dict[str, Any]]:
        """A dense factor that fits `x`, with the attributes under which it does."""
        left, right = (draw.choice("", "transpose", "adjoint") for _ in cls.factors)
        shape = *x.shape[:-2], swapped(x.shape, bool(left))[-1], draw.choice(1, 4, 19)
        options = {f"{how}_{name}": True for how, name in zip((left, right), cls.factors) if how}
        return draw.plain(swapped(shape, bool(right))), options | cls.sample_attributes(draw)


@register
class SparseMatrixMatMul(Product):
    """Sparse matrices times dense ones. Each factor, and the result, may be transposed or conjugated."""

    transpose_x1: bool = False
    transpose_x2: bool = False
    adjoint_x1: bool = False
    adjoint_x2: bool = False
    transpose_output: bool = False
    conjugate_output: bool = False

    factors = ("x1", "x2")
    sample_options = {"transpose_output": (False, True), "conjugate_output": (False, True)}

    def infer(self, *args: Any) -> MetaTensor:
        require_matrices(*args[:5])
        return args[5].like(swapped(self.shape_of(args[0], args[5].shape), self.transpose_output))

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
        dense: Array,
    ) -> Array:
        x = _turned(expanded(shape, batch_pointers, row_pointers, indices, values), *self.turns(0))
        dense = dense.swapaxes(-1, -2) if self.turns(1)[0] else dense
        y = x.times(dense.conj() if self.adjoint_x2 else dense)
        y = y.swapaxes(-1, -2) if self.transpose_output else y
        return y.conj() if self.conjugate_output else y

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dense, options = cls._second_factor(draw, x)
        return call(*some_matrices(draw, x), dense, **options)


def _product(x: Entries, y: Entries, shape: Shape) -> Entries:
    """An entry wherever two entries meet. Only the rows and columns that have entries are numbered."""
    from scipy.sparse import csr_array

    rows, row = grouped(x.indices[:, :-1])
    inner, of_x, of_y = united(np.delete(x.indices, -2, 1), y.indices[:, :-1])
    columns, column = np.unique(y.indices[:, -1], return_inverse=True)
    meetings = int(np.bincount(of_y, minlength=len(inner))[of_x].sum())
    allowed().check_elements(min(meetings, len(rows) * len(columns)))

    def multiplied(left: Array, right: Array) -> tuple[Array, Array]:
        """The flat positions of the entries, in their order, and the values."""
        first: Any = csr_array((left, (row, of_x)), (len(rows), len(inner)))
        result = (first @ csr_array((right, (of_y, column)), (len(inner), len(columns)))).sorted_indices()
        return rows_of(result.indptr, result.nnz, "rows") * len(columns) + result.indices, result.data

    # scipy drops a sum that is 0, so the places come from a product in which nothing cancels.
    places, _ = multiplied(np.ones(len(row)), np.ones(len(column)))
    stored, sums = multiplied(widened(x.values), widened(y.values))
    indices = np.column_stack([rows[places // len(columns)], columns[places % len(columns)]])
    return Entries(indices, spread(sums, np.searchsorted(places, stored), len(places)), shape)


@register
class SparseMatrixSparseMatMul(Product):
    """The sparse product of sparse matrices, in row-major order. A sum that cancels is stored as 0."""

    transpose_a: bool = False
    transpose_b: bool = False
    adjoint_a: bool = False
    adjoint_b: bool = False

    factors = ("a", "b")

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        require_matrices(*args[:5])
        require_matrices(*args[5:])
        return matrices_type(self.shape_of(args[0], args[5]), args[3], args[4], UNKNOWN)

    def compute(
        self,
        shape: BatchShape,
        batch_pointers: Indices,
        row_pointers: Indices,
        indices: Indices,
        values: Array,
        other_shape: BatchShape,
        other_batch_pointers: Indices,
        other_row_pointers: Indices,
        other_indices: Indices,
        other_values: Array,
    ) -> tuple[Array, ...]:
        x = expanded(shape, batch_pointers, row_pointers, indices, values)
        y = expanded(other_shape, other_batch_pointers, other_row_pointers, other_indices, other_values)
        x, y = _turned(x, *self.turns(0)), _turned(y, *self.turns(1))
        return compressed(_product(x, y, self.shape_of(shape, other_shape)))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        other, options = cls._second_factor(draw, x)
        return call(*some_matrices(draw, x, other), **options)
