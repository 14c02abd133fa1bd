"""The steps that the gradient of a Fourier transform has besides the opposite transform."""

from ..base import *


@register
class FFTShapeCopy(Op):
    """`dout`, with the end of each axis cut or padded with zeros to give it `shape`."""

    dtypes = INEXACT
    widens = False
    sample_ranks = (1, 3)
    refused_shapes = {"the ranks differ": [(2, 3)]}

    def infer(self, dout: MetaTensor, shape: Sizes) -> MetaTensor:
        require_rank(len(shape), dout=dout)
        return dout.like(shape)

    def compute(self, dout: Array, shape: Sizes) -> Array:
        shared = tuple(slice(min(sizes)) for sizes in zip(dout.shape, shape))
        result = np.zeros(shape, dout.dtype)
        result[shared] = dout[shared]
        return result

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.shape(x.ndim),)


@register
class IRFFTDouble(Op):
    """Half the spectrum of `n` real values, with each frequency doubled that also has a mirror image."""

    dtypes = INEXACT

    def infer(self, input: MetaTensor, n: int, dim: int) -> MetaTensor:
        require_min_rank(1, input=input)
        axes_of((dim,), input.ndim, "dim")
        return input

    def compute(self, input: Array, n: PositiveInt, dim: int = -1) -> Array:
        result = input.copy()
        mirrored = np.moveaxis(result, dim, 0)[1 : (n + 1) // 2]
        mirrored += mirrored
        return result

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw((2, n // 2 + 1)), n) for n in (1, 6, 7))
        yield call(draw((3, 2)), 5, 0)


@register
class FFTOrtho(Op):
    """`x` times the factors that make a cosine transform along `axes` orthonormal, or divided by them.

    Along an axis of size `n` the factor is `1 / sqrt(4 * n)` at position 0, and `1 / sqrt(2 * n)` elsewhere.
    """

    dtypes = FLOATS
    error_scale = "element"
    sample_ranks = (1, 4)

    def infer(self, x: MetaTensor, axes: Axes | None, forward: bool) -> MetaTensor:
        require_min_rank(1, x=x)
        axes_of(axes or (), x.ndim)
        return x

    def compute(self, x: Array, axes: Ints | None = None, forward: bool = True) -> Array:
        squares, positions = 1.0, np.indices(x.shape, sparse=True)
        for axis in axes or ():
            squares = squares * np.where(positions[axis] == 0, 4, 2) * x.shape[axis]
        return x / np.sqrt(squares) if forward else x * np.sqrt(squares)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.axes(x.ndim), draw.flag()
