"""Ops that find or count the elements that are not zero."""

from ..base import *


def _coordinates(x: Array) -> Array:
    """A row for each element that is not zero."""
    allowed().check_elements(int(np.count_nonzero(x)) * x.ndim)
    return np.argwhere(x)


class FindingNonZero(Op):
    """About half of the elements of its samples are zero."""

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        x = draw(shape)
        return np.where(draw.mask(shape), x, np.zeros_like(x))


@register
class NonZero(FindingNonZero):
    """The coordinates of the elements that are not zero, a row for each, in row-major order."""

    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int64, (UNKNOWN, x.ndim))

    def compute(self, input: Array) -> Array:
        return _coordinates(input)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(np.zeros((2, 3), draw.dtype.numpy))


@register
class InnerNonZero(NonZero):
    """The transpose of `NonZero`: a row for each axis."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int64, (x.ndim, UNKNOWN))

    def compute(self, input: Array) -> Array:
        return _coordinates(input).T


@register
class NonZeroExt(NonZero):
    """The columns of `NonZero`, as a tuple of a vector for each axis. A 0-d tensor counts as a vector."""

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, ...]:
        return (MetaTensor(dtypes.int64, (UNKNOWN,)),) * max(x.ndim, 1)

    def compute(self, input: Array) -> tuple[Array, ...]:
        return tuple(_coordinates(np.atleast_1d(input)).T)


@register
class CountNonZero(FindingNonZero):
    """How many elements are not zero along `dim`, or in all if that is empty or None, as int64.

    MindSpore has two classes of this name, so the axes may be the attribute `dims` instead.
    """

    dims: Ints | None = None

    def axes(self, dim: Ints | None, rank: int) -> tuple[int, ...]:
        require(not (dim and self.dims), "takes either `dim` or the attribute `dims`")
        return axes_of(dim or self.dims or range(rank), rank)[:rank]

    def infer(self, x: MetaTensor, dim: Ints | None) -> MetaTensor:
        axes = self.axes(dim, x.ndim)
        return x.like((size for axis, size in enumerate(x.shape) if axis not in axes), dtypes.int64)

    def compute(self, x: Array, dim: Ints | None = None) -> Array:
        return np.count_nonzero(x, self.axes(dim, x.ndim))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(cls.sample_data(draw, shape), draw.choice(None, draw.axes(len(shape))))
        yield call(cls.sample_data(draw, (3, 4, 5)), dims=draw.axes(3))
