"""Matrix products."""

from ..base import *


def matmul(x: Array, y: Array) -> Array:
    """`x @ y`, with as few BLAS calls as possible."""
    if x.ndim > 2 and y.ndim == 2:
        stacked = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return matmul(stacked, y).reshape(*x.shape[:-1], y.shape[-1])
    if x.dtype.kind in "iu" and min(x.size, y.size) > 1000 and _reach(x) * _reach(y) * x.shape[-1] < 2**53:
        # BLAS has no integers, and float64 holds each of these sums exactly.
        return matmul(double(x), double(y)).astype(np.int64).astype(np.result_type(x, y))
    return _for_blas(x) @ _for_blas(y)


def _reach(x: Array) -> int:
    return max(int(x.max()), -int(x.min()))


def _for_blas(x: Array) -> Array:
    """numpy falls back on a slow loop unless the rows or the columns are contiguous and do not overlap."""
    if x.flags.forc:
        return x if x.ndim < 3 or x.flags.c_contiguous else np.ascontiguousarray(x)
    (step, length), *outer = sorted(zip(x.strides[-2:], x.shape[-2:]))
    usable = step == x.itemsize and all(stride >= step * length for stride, _ in outer)
    return x if usable else np.ascontiguousarray(x)


def product_shape(x: Shape, y: Shape) -> Shape:
    """The shape of `x @ y`, where a vector is a row on the left and a column on the right."""
    columns, rows = x[-1], y[-2:][0]
    require(columns == rows, f"the inner sizes {columns} and {rows} differ (shapes {x} and {y})")
    return (*broadcast(x[:-2], y[:-2]), *x[-2:-1], *y[1:][-1:])


def by_columns(rank: int, is_transposed: bool) -> Separable:
    """For a product with a matrix of weights, and perhaps a bias. Only a block of them is ever widened."""
    last = rank - 1
    return Separable([last], {0: None, 1: last if is_transposed else last - 1, 2: last}, by_blas=True)


def sample_sizes(draw: Draw) -> list[Shape]:
    """Rows, inner size and columns: small, single, larger than any tile, a long sum, and empty."""
    small = [draw.shape(3, 2, 5), draw.shape(3, 1, 3), (1, 7, 1)]
    return [*small, (17, 35, 19), (2, 1031, 3), draw.choice((0, 2, 3), (2, 0, 3), (2, 3, 0))]


class Product(Op):
    """Sums of products."""

    dtypes = NUMBERS
    omits = ("huge",)  # whether inf - inf arises depends on fused multiply-adds


@family
class TransposingProduct(Product):
    transpose_a: bool = False
    transpose_b: bool = False

    batches: ClassVar[tuple[tuple[Shape, Shape], ...]] = (((), ()),)
    """The leading sizes of the two operands in samples."""
    device_dtypes = {dtypes.int8: dtypes.int32}  # on Ascend

    def infer(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        require_min_rank(2, x=x, y=y)
        left, right = _swapped(x.shape, self.transpose_a), _swapped(y.shape, self.transpose_b)
        return x.like(product_shape(left, right))

    def separable(self, x: MetaTensor, y: MetaTensor) -> Separable | None:
        return by_columns(x.ndim, self.transpose_b) if y.ndim == 2 else None

    def compute(self, x: Array, y: Array) -> Array:
        x = x.swapaxes(-1, -2) if self.transpose_a else x
        y = y.swapaxes(-1, -2) if self.transpose_b else y
        return matmul(x, y)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for m, k, n in sample_sizes(draw):
            (left, right), a, b = draw.choice(*cls.batches), draw.flag(), draw.flag()
            x, y = draw(_swapped((*left, m, k), a)), draw.plain(_swapped((*right, k, n), b))
            yield call(x, y, transpose_a=a, transpose_b=b)
        left, right = cls.batches[0]
        yield call(draw((*left, 3, 3)), draw((*right, 3, 3)))
        if draw.is_main:  # several tiles each way, and then each way to broadcast a batch
            yield call(draw((*left, 67, 35)), draw((*right, 35, 70)))
            yield from (call(draw((*x, 2, 3)), draw((*y, 3, 4))) for x, y in cls.batches[1:])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        left, right = cls.batches[0]
        yield refused("the inner sizes differ", draw((*left, 2, 3)), draw((*right, 4, 2)))


def _swapped(shape: Shape, transpose: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if transpose else shape


@register
class MatMul(TransposingProduct):
    """The product of two matrices, each transposed first if asked."""

    def infer(self, input: MetaTensor, mat2: MetaTensor) -> MetaTensor:
        require_rank(2, input=input, mat2=mat2)
        return super().infer(input, mat2)

    def compute(self, input: Array, mat2: Array) -> Array:
        return super().compute(input, mat2)


@register
class BatchMatMul(TransposingProduct):
    """The products of the matrices in the last two axes. The other axes broadcast."""

    batches = (((2,), (2,)), ((2, 3), (2, 3)), ((2, 1), (1, 3)), ((3,), ()))


@register
class MatMulExt(Product):
    """`input @ other`: a vector is a row on the left and a column on the right, and batches broadcast."""

    refused_shapes = {"the inner sizes differ": [(3,), (4, 2)]}

    def infer(self, input: MetaTensor, other: MetaTensor) -> MetaTensor:
        require_min_rank(1, input=input, other=other)
        return input.like(product_shape(input.shape, other.shape))

    def separable(self, x: MetaTensor, y: MetaTensor) -> Separable | None:
        return by_columns(x.ndim, False) if y.ndim == 2 else None

    def compute(self, input: Array, other: Array) -> Array:
        return matmul(input, other)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for m, k, n in sample_sizes(draw):
            left, right = draw.choice(((), ()), ((), (2,)), *BatchMatMul.batches)
            yield call(draw((*left, m, k)), draw.plain((*right, k, n)))
        for left, right in ((5,), (5,)), ((3,), (2, 3, 4)), ((2, 4, 3), (3,)):
            yield call(draw(left), draw(right))


class RankedProduct(Product):
    """`@` for operands of fixed ranks."""

    axes: ClassVar[tuple[str, str]] = ("mk", "kn")
    """A letter for each axis of the two operands."""

    def infer(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        ranks = len(self.axes[0]), len(self.axes[1])
        require(
            (x.ndim, y.ndim) == ranks,
            f"the factors must have ranks {ranks}, but have shapes {x.shape} and {y.shape}",
        )
        require(fits(x.shape[:-2], y.shape[:-2]), f"the batches differ (shapes {x.shape} and {y.shape})")
        return x.like(product_shape(x.shape, y.shape))

    def compute(self, input: Array, mat2: Array) -> Array:
        return matmul(input, mat2)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sizes in sample_sizes(draw):
            size = dict(zip("mkn", sizes), b=draw.integer(1, 3))
            left, right = (tuple(size[letter] for letter in letters) for letters in cls.axes)
            yield call(draw(left), draw.plain(right))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        left, right = map(len, cls.axes)
        yield refused("the inner sizes differ", draw((2,) * left), draw((2, 3, 3)[-right:]))


@register
class BatchMatMulExt(RankedProduct):
    """The products of two stacks of matrices, both of rank 3."""

    axes = ("bmk", "bkn")


@register
class Mm(RankedProduct):
    """The product of two matrices."""


@register
class Mv(RankedProduct):
    """The product of a matrix and a vector."""

    axes = ("mk", "k")

    def compute(self, input: Array, vec: Array) -> Array:
        return matmul(input, vec)


@register
class Dot(RankedProduct):
    """`sum(input * other)` of two vectors."""

    axes = ("k", "k")

    def compute(self, input: Array, other: Array) -> Array:
        return widest(input) @ widest(other)


@register
class Vdot(Dot):
    """`sum(conj(input) * other)` of two vectors."""

    def compute(self, input: Array, other: Array) -> Array:
        return super().compute(input.conj(), other)


class AddedProduct(RankedProduct):
    """`beta * input + alpha * product`. With `beta` 0, not even a NaN in `input` has an effect."""

    def product_type(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        return super().infer(x, y)

    def infer(
        self, input: MetaTensor, x: MetaTensor, y: MetaTensor, beta: MetaTensor, alpha: MetaTensor
    ) -> MetaTensor:
        product = self.product_type(x, y)
        require_broadcasts_to(product.shape, input=input)
        require_rank(0, beta=beta, alpha=alpha)
        return product

    def added(self, input: Array, product: Array, beta: Array, alpha: Array) -> Array:
        beta, alpha = (cast(factor, dtypes.dtype(input.dtype)) for factor in (beta, alpha))
        return alpha * product if beta == 0 else beta * input + alpha * product

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in super().samples(draw):
            shape = cls().product_type(*(MetaTensor(draw.dtype, x.shape) for x in sample.args)).shape
            factors = draw.choice((), (0, draw.number()), (draw.number(), draw.number()))
            yield call(draw(shape if cls.writes else draw.broadcastable(shape)), *sample.args, *factors)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        for sample in super().refusals(draw):
            yield attrs.evolve(sample, args=(draw(), *sample.args))


@register
class Addmm(AddedProduct):
    """`beta * input + alpha * mat1 @ mat2`. With `beta` 0, `input` is ignored."""

    def compute(
        self, input: Array, mat1: Array, mat2: Array, beta: Coefficient = ONE, alpha: Coefficient = ONE
    ) -> Array:
        return self.added(input, matmul(mat1, mat2), beta, alpha)


@register
class InplaceAddmm(Addmm):
    """`input = beta * input + alpha * mat1 @ mat2`."""

    writes = ("input",)
    returns = "input"

    def infer(self, input: MetaTensor, *args: MetaTensor) -> MetaTensor:
        require_shape(super().infer(input, *args).shape, input=input)
        return input


@register
class Addmv(AddedProduct):
    """`beta * input + alpha * mat @ vec`. With `beta` 0, `input` is ignored."""

    axes = Mv.axes

    def compute(
        self, input: Array, mat: Array, vec: Array, beta: Coefficient = ONE, alpha: Coefficient = ONE
    ) -> Array:
        return self.added(input, matmul(mat, vec), beta, alpha)


@register
class Baddbmm(AddedProduct):
    """`beta * input + alpha * batch1 @ batch2`, matrix by matrix. With `beta` 0, `input` is ignored."""

    axes = BatchMatMulExt.axes

    def product(self, x: Array, y: Array) -> Array:
        return matmul(x, y)

    def compute(
        self, input: Array, batch1: Array, batch2: Array, beta: Coefficient = ONE, alpha: Coefficient = ONE
    ) -> Array:
        return self.added(input, self.product(batch1, batch2), beta, alpha)


@register
class Addbmm(Baddbmm):
    """`beta * input + alpha * sum(batch1[i] @ batch2[i])`. With `beta` 0, `input` is ignored."""

    def product_type(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        return x.like(super().product_type(x, y).shape[1:])

    def product(self, x: Array, y: Array) -> Array:
        # One long product. np.tensordot would take `inf * 0` for 0 where `y` has one element.
        inner = y.shape[0] * y.shape[1]
        return matmul(x.swapaxes(0, 1).reshape(x.shape[1], inner), y.reshape(inner, y.shape[2]))
