"""THOR's ops for Ascend, as far as they have a meaning apart from that device's layouts."""

from ..base import *
from ..linalg.matmul import MatMul, Product, matmul
from ..linalg.matrices import positive_definite, require_square, transposed
from .thor import CholeskyTrsm

BLOCK = 128


@register
class CusMatMulCube(MatMul):
    """`MatMul` with a float32 result."""

    dtypes = (dtypes.float16, dtypes.bfloat16, dtypes.float32)

    def infer(self, input: MetaTensor, mat2: MetaTensor) -> MetaTensor:
        return super().infer(input, mat2).like(dtype=dtypes.float32)


@register
class CusBatchMatMul(Product):
    """`x[i] @ y[i].T` for two batches of square matrices."""

    dtypes = FLOATS
    refused_shapes = {"the batches differ": [(2, 3, 3), (1, 3, 3)]}

    def infer(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        require_rank(3, x=x)
        require_square(x=x)
        require_shape(x.shape, y=y)
        return x

    def compute(self, x: Array, y: Array) -> Array:
        return matmul(x, transposed(y))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (2, 3, 3), (1, 17, 17), (4, 1, 1), *[(2, BLOCK, BLOCK)] * draw.is_main:
            yield call(draw(shape), draw.plain(shape))


@register
class CusCholeskyTrsm(Op):
    """The inverse of the upper Cholesky factor of each diagonal block of 128, or of a matrix of 64."""

    dtypes = FLOATS
    omits = ONLY_PLAIN
    error_axes = 2
    longest_axis = 1100
    refused_shapes = {"the size fits no block": [(5, 5)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        blocks, size = CholeskyTrsm(split_dim=BLOCK).infer(x), x.shape[-1]
        require(
            size == 64 or size % BLOCK == 0 < size, f"the size must be 64 or a multiple of 128, not {size}"
        )
        return blocks

    def compute(self, x: Array) -> Array:
        return transposed(CholeskyTrsm(split_dim=BLOCK).compute(transposed(x)))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for size in 64, *[2 * BLOCK] * draw.is_main:
            yield call(positive_definite(draw, (size, size)))


@register
class CusMatrixCombine(Op):
    """The matrix that has the matrices of `x` along its diagonal, and zeros elsewhere."""

    dtypes = FLOATS
    widens = False
    sample_ranks = (3, 3)
    refused_shapes = {"a matrix is not a batch": [(2, 2)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(3, x=x)
        return x.like(x.shape[0] * size for size in x.shape[1:])

    def compute(self, x: Array) -> Array:
        count, rows, columns = x.shape
        y = np.zeros((count, rows, count, columns), x.dtype)
        y[np.arange(count), :, np.arange(count)] = x
        return y.reshape(count * rows, count * columns)


@register
class CusTranspose02314(Op):
    """An NCHW batch as a matrix with a row for each pixel. The channels must be a multiple of 16."""

    dtypes = FLOATS
    widens = False
    refused_shapes = {"the channels fill no block": [(2, 3, 2, 2)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        require(x.shape[1] % 16 == 0, f"the channels must be a multiple of 16, but are {x.shape[1]}")
        return x.like((count(x.shape, (0, 2, 3)), x.shape[1]))

    def compute(self, x: Array) -> Array:
        return np.moveaxis(x, 1, -1).reshape(count(x.shape, (0, 2, 3)), x.shape[1])

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((1, 16, 1, 1), (2, 32, 3, 5), (3, 16, 7, 2))
