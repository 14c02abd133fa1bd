"""The ops of the second-order optimizer THOR, which the layers `MatInverse` and `MatDet` use too."""

from ..base import *
from ..linalg.cholesky import Cholesky
from ..linalg.matrices import SquareOp, positive_definite, require_square, solve_triangular
from ..nn.sampling import geometries
from ..nn.windows import Steps2D, Windows, counts, require_unpadded, sliding, unfold


def _split(size: int, limit: int) -> tuple[int, int]:
    """How many blocks of at most `limit` cover an axis, and their size."""
    return (1, size) if size <= limit else (-(-size // limit), limit)


def _blocks(x: Array, limit: int) -> Array:
    """A matrix, padded with zeros, as (rows of blocks, columns of blocks, height, width)."""
    (rows, height), (columns, width) = (_split(size, limit) for size in x.shape)
    padded = np.pad(x, ((0, rows * height - x.shape[0]), (0, columns * width - x.shape[1])))
    return padded.reshape(rows, height, columns, width).swapaxes(1, 2)


@register
class CholeskyTrsm(SquareOp):
    """The inverse of the lower Cholesky factor of `x`.

    With `split_dim`, that of each block of this size on the diagonal of one matrix. The last block is
    filled up with the identity.
    """

    lower: Literal[False] = False
    clean: Literal[True] = True
    split_dim: Count = 0

    dtypes = FLOATS

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_square(x=x)
        if not self.split_dim:
            return x
        require_rank(2, x=x)
        count, size = _split(x.shape[0], self.split_dim)
        return x.like((count, size, size))

    def compute(self, x: Array) -> Array:
        if self.split_dim:
            count, size = _split(len(x), self.split_dim)
            filled = np.eye(count * size)
            filled[: len(x), : len(x)] = x
            x = _blocks(filled, size)[range(count), range(count)]
        return solve_triangular(
            Cholesky().compute(x), np.broadcast_to(np.eye(x.shape[-1]), x.shape), lower=True
        )

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return positive_definite(draw, shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, split_dim=draw.choice(2, 5) if x.ndim == 2 else 0)


@register
class DetTriangle(SquareOp):
    """The product of the diagonal of a lower triangular matrix, or of an upper one with `fill_mode` 1."""

    fill_mode: Literal[0, 1] = 0

    dtypes = FLOATS

    def infer(self, x: MetaTensor) -> MetaTensor:
        return super().infer(x).like(x.shape[:-2])

    def compute(self, x: Array) -> Array:
        return double(np.diagonal(x, 0, -2, -1)).prod(-1)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        mode = draw.choice(0, 1)
        return call((np.triu if mode else np.tril)(draw(x.shape)), fill_mode=mode)


@register
class UpdateThorGradient(Op):
    """`left[i] @ block @ right[i, j]` for the block in row `i` and column `j` of `gradient`.

    The blocks have at most `split_dim` rows and columns. Those at the edges are padded with zeros.
    """

    split_dim: PositiveInt = 1

    dtypes = FLOATS
    omits = SquareOp.omits

    def infer(self, left: MetaTensor, gradient: MetaTensor, right: MetaTensor) -> MetaTensor:
        require_rank(2, gradient=gradient)
        (rows, height), (columns, width) = (_split(size, self.split_dim) for size in gradient.shape)
        require_shape((rows, height, height), left=left)
        require_shape((rows, columns, width, width), right=right)
        return gradient

    def compute(self, left: Array, gradient: Array, right: Array) -> Array:
        blocks = left[:, None] @ _blocks(double(gradient), self.split_dim) @ right
        rows, columns, height, width = blocks.shape
        return blocks.swapaxes(1, 2).reshape(rows * height, columns * width)[
            : gradient.shape[0], : gradient.shape[1]
        ]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        m, n = draw.size(3, most=1100), draw.size(4, most=1100)
        yield call(draw((1, m, m)), draw((m, n)), draw((1, 1, n, n)), split_dim=max(m, n, 128))
        yield call(draw((2, 3, 3)), draw((6, 7)), draw((2, 3, 3, 3)), split_dim=3)
        yield refused("a block is missing", draw((1, 2, 2)), draw((4, 2)), draw((2, 1, 2, 2)), split_dim=2)


@register
class ThorIm2Col(Op):
    """The windows of a convolution, as (channels, kernel height, kernel width, batch, rows, columns)."""

    kernel_size: Steps2D
    pad_mode: PadMode = "valid"
    pad: Count = 0
    stride: Steps2D = (1, 1)
    dilation: Steps2D = (1, 1)

    widens = False

    def validate(self) -> None:
        require_unpadded(self.pad_mode, (self.pad,))

    def windows(self, shape: Shape) -> Windows:
        padding = (self.pad,) * 4 if self.pad_mode == "pad" else self.pad_mode
        return sliding(shape[2:], self.kernel_size[-2:], self.stride[-2:], self.dilation[-2:], padding)

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        return x.like((x.shape[1], *self.kernel_size[-2:], x.shape[0], *counts(self.windows(x.shape))))

    def compute(self, x: Array) -> Array:
        return np.moveaxis(unfold(x, self.windows(x.shape)), 0, 3).copy()

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, 2, "valid", "same", "pad"):
            steps = {"stride": at.stride, "dilation": at.dilation, "pad": max(at.pads)}
            yield call(draw((2, 3, *at.sizes)), kernel_size=at.kernel, pad_mode=at.pad_mode, **steps)
        yield refused("the kernel is larger than the input", draw((1, 1, 3, 4)), kernel_size=4)
