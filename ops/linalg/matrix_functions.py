"""Determinants, inverses, powers, exponentials, logarithms and traces of matrices."""

from ..base import *
from .matmul import matmul
from .matrices import SquareOp, adjoint, dominant, inverse, where_finite


@register
class MatrixDeterminant(SquareOp):
    """The determinant of each matrix."""

    def infer(self, input: MetaTensor) -> MetaTensor:
        return super().infer(input).like(input.shape[:-2])

    def compute(self, input: Array) -> Array:
        return np.linalg.det(double(input))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        halved = double(super().sample_data(draw, shape)) / 2  # keeps the determinant within float16
        return cast(halved, draw.dtype)


@register
class LogMatrixDeterminant(SquareOp):
    """The sign of each determinant, and the log of its magnitude. A singular matrix gives 0 and -inf."""

    def infer(self, input: MetaTensor) -> tuple[MetaTensor, ...]:
        return (MatrixDeterminant().infer(input),) * 2

    def compute(self, input: Array) -> tuple[Array, ...]:
        return tuple(np.linalg.slogdet(double(input)))


@register
class MatrixInverse(SquareOp):
    """The inverse of each matrix, or of its conjugate transpose. A singular one is refused."""

    adjoint: bool = False

    sample_options = {"adjoint": (False, True)}

    def compute(self, x: Array) -> Array:
        return inverse(adjoint(x) if self.adjoint else x)


@register
class MatrixInverseExt(SquareOp):
    """The inverse of each matrix. A singular one is refused."""

    def compute(self, input: Array) -> Array:
        return inverse(input)


def _power(x: Array, n: int) -> Array:
    """By squaring. numpy's own function is slow on integers."""
    if n < 2:
        return np.linalg.matrix_power(x, n)
    half = _power(x, n // 2)
    return matmul(matmul(half, half), x) if n % 2 else matmul(half, half)


@register
class MatrixPower(SquareOp):
    """Each matrix to the power `n`. A negative power inverts it, and is refused for integers."""

    n: int

    dtypes = NUMBERS

    def infer(self, x: MetaTensor) -> MetaTensor:
        require(self.n >= 0 or x.dtype in INEXACT, f"`n` must not be negative for {x.dtype.name}")
        return super().infer(x)

    def compute(self, x: Array) -> Array:
        return _power(inverse(x) if self.n < 0 else widest(x), abs(self.n))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        if draw.dtype in INTS:
            return call(draw(x.shape), n=draw.integer(0, 4))
        return call(x, n=draw.integer(-3, 5))


@register
class MatrixExp(SquareOp):
    """`sum(input**k / k!)`, with matrix powers."""

    longest_axis = 4200  # scipy takes one matrix at a time

    def compute(self, input: Array) -> Array:
        from scipy.linalg import expm

        # scipy fits its method to each matrix. One method for a whole batch can lose half of the digits.
        return where_finite(lambda a: [expm(a)], input)[0]


@register
class MatrixLogarithm(SquareOp):
    """The principal logarithm of each complex matrix: the inverse of MatrixExp."""

    longest_axis = 130  # scipy takes one matrix at a time
    dtypes = COMPLEX

    def compute(self, x: Array) -> Array:
        from scipy.linalg import logm

        if not x.size:
            return x
        # It takes a Schur form, which has no batched routine. Eigenvectors fail where eigenvalues repeat.
        each = np.vectorize(logm, [np.complex128], signature="(n,n)->(n,n)")
        return where_finite(lambda a: [each(a)], x)[0]

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        return 4000 * math.prod(result[:-2])

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return dominant(draw, shape)  # no eigenvalue near the branch cut


@register
class Trace(Op):
    """The sum of the diagonal of a matrix, in its own dtype."""

    dtypes = NUMBERS
    refused_shapes = {"the input is not a matrix": [(3,)]}

    def infer(self, input: MetaTensor) -> MetaTensor:
        require_rank(2, input=input)
        return input.like(())

    def compute(self, input: Array) -> Array:
        return total(input.diagonal(), None)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from (*draw.shapes(2, 2), (1, 1), (5, 2), (67, 67))


@register
class TraceExt(Trace):
    """The sum of the diagonal of a matrix. Integers and bool give int64."""

    dtypes = ALL

    def infer(self, input: MetaTensor) -> MetaTensor:
        return super().infer(input).like(dtype=None if input.dtype in INEXACT else dtypes.int64)


@register
class TraceV2(Op):
    """The sum of the elements whose index on `axis2` is `offset` more than that on `axis1`.

    Unless `dtype` is given, integers other than uint64 give int64.
    """

    def infer(
        self, input: MetaTensor, offset: int, axis1: int, axis2: int, dtype: DType | None
    ) -> MetaTensor:
        require_min_rank(2, input=input)
        axes = axes_of((axis1, axis2), input.ndim)
        widened = dtypes.int64 if input.dtype in INTS and input.dtype is not dtypes.uint64 else None
        return input.like((size for i, size in enumerate(input.shape) if i not in axes), dtype or widened)

    def compute(
        self, input: Array, offset: int = 0, axis1: int = 1, axis2: int = 0, dtype: DType | None = None
    ) -> Array:
        return total(converted(input.diagonal(offset, axis1, axis2), dtype), -1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(min_rank=2):
            axis1, axis2 = draw.rng.permutation(len(shape))[:2].tolist()
            dtype = draw.choice(None, dtypes.promote(draw.dtype, dtypes.float64))
            yield call(draw(shape), draw.integer(-2, 2), axis1, axis2 - len(shape), dtype)
        yield call(draw((3, 4)), 1)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the axes are the same", draw((3, 3)), 0, 0, -2)


@register
class TraceV2Grad(Gradient):
    """`dout` on the diagonal that TraceV2 sums, and 0 elsewhere."""

    of = TraceV2
    dtypes = NUMBERS

    def infer(self, dout: MetaTensor, shape: Shape, offset: int, axis1: int, axis2: int) -> MetaTensor:
        require_shape(TraceV2().infer(dout.like(shape), offset, axis1, axis2, None).shape, dout=dout)
        return dout.like(shape)

    def compute(self, dout: Array, shape: Sizes, offset: int = 0, axis1: int = 1, axis2: int = 0) -> Array:
        on_diagonal = np.eye(shape[axis1], shape[axis2], offset, bool)
        spread = np.where(on_diagonal, dout[..., None, None], dout.dtype.type(0))
        return np.moveaxis(spread, (-2, -1), (axis1, axis2))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, *options = forward.args
        return call(cast(forward.dy, dtypes.dtype(x.dtype)), np.array(x.shape), *options[:3])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the shape is not that of a matrix", draw(), np.array([3]))


@register
class TraceGrad(TraceV2Grad):
    """A matrix of shape `x_shape` with `y_grad` on its diagonal, and 0 elsewhere."""

    of = Trace

    def infer(self, y_grad: MetaTensor, x_shape: Shape) -> MetaTensor:
        require_single(y_grad=y_grad)
        require(len(x_shape) == 2, f"`x_shape` must have 2 sizes, but is {x_shape}")
        return y_grad.like(x_shape)

    def compute(self, y_grad: Array, x_shape: Sizes) -> Array:
        return super().compute(y_grad.reshape(()), x_shape)
