"""Ops that keep a triangle or a band of each matrix, or list its positions."""

from ..base import *
from .moving import Moving


def _diagonal_numbers(rows: int, columns: int) -> Array:
    """For each position of a matrix, the diagonal that it lies on: 0 is the main one, and 1 is above it."""
    return np.arange(columns) - np.arange(rows)[:, None]


class Masking(Moving):
    """Zeroes some diagonals of the matrices in the last two axes."""

    sample_ranks = (2, 5)
    refused_shapes = {"a vector is not a matrix": [(3,)]}

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        require_min_rank(2, x=x)
        return x

    def kept(self, x: Array, lowest: float = -np.inf, highest: float = np.inf) -> Array:
        numbers = _diagonal_numbers(*x.shape[-2:])
        return np.where((lowest <= numbers) & (numbers <= highest), x, np.zeros((), x.dtype))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        diagonal = draw.choice(-9, 9, *range(-3, 4))
        return by_name(cls, call(x), diagonal=diagonal, lower=draw.integer(-1, 2), upper=draw.integer(-1, 2))


@register
class Tril(Masking):
    """Each matrix of `x` with zeros above `diagonal`, which counts upward from the main one."""

    diagonal: int = 0

    def compute(self, x: Array) -> Array:
        return self.kept(x, highest=self.diagonal)


@register
class Triu(Tril):
    """Each matrix of `x` with zeros below `diagonal`, which counts upward from the main one."""

    def compute(self, x: Array) -> Array:
        return self.kept(x, lowest=self.diagonal)


@register
class TrilExt(Masking):
    """`Tril`, with `diagonal` as an argument."""

    def compute(self, x: Array, diagonal: int = 0) -> Array:
        return self.kept(x, highest=diagonal)


@register
class MatrixBandPart(Masking):
    """Each matrix of `x` with zeros beyond `lower` diagonals below the main one and `upper` above it.

    A negative count keeps that whole triangle.
    """

    def compute(self, x: Array, lower: int, upper: int) -> Array:
        return self.kept(x, -lower if lower >= 0 else -np.inf, upper if upper >= 0 else np.inf)


@family
class TriangleIndices(Moving):
    """Lists positions of a `row` by `col` matrix, row by row: their rows first, and then their columns."""

    row: Count
    col: Count
    offset: int = 0
    dtype: DType = dtypes.int32

    dtypes = INDEX_DTYPES

    def band(self) -> tuple[int, int]:
        """The first diagonal that is listed, and the one after the last."""
        raise NotImplementedError

    def below(self, diagonal: int) -> int:
        """How many positions lie below `diagonal`: a triangle, less what overhangs the matrix."""

        def triangle(side: int) -> int:
            return max(side, 0) * (side - 1) // 2

        top, bottom = diagonal, diagonal + self.row
        return triangle(bottom) - triangle(top) - triangle(bottom - self.col) + triangle(top - self.col)

    def validate(self) -> None:
        require_dtype(self.dtype, INTS)

    def infer(self) -> MetaTensor:
        low, high = self.band()
        return MetaTensor(self.dtype, (2, self.below(high) - self.below(low)))

    def compute(self) -> Array:
        low, high = self.band()
        if self.below(low) == self.below(high):
            return np.zeros((2, 0), np.int64)
        filled = np.arange(max(1 - high, 0), min(self.col - low, self.row))
        starts, stops = (np.clip(filled + diagonal, 0, self.col) for diagonal in (low, high))
        lengths = stops - starts
        columns = np.arange(lengths.sum()) + np.repeat(stops - np.cumsum(lengths), lengths)
        return np.stack([np.repeat(filled, lengths), columns])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for row, col in (*draw.shapes(2, 2), (5, 2), (4, 4)):
            yield call(row=row, col=col, offset=draw.integer(-3, 3), dtype=draw.dtype)
        yield call(row=3, col=4)


@register
class TrilIndices(TriangleIndices):
    """The rows and the columns of the positions that `Tril(offset)` keeps in a `row` by `col` matrix."""

    def band(self) -> tuple[int, int]:
        return -self.row, min(self.offset + 1, self.col)


@register
class TriuIndices(TriangleIndices):
    """The rows and the columns of the positions that `Triu(offset)` keeps in a `row` by `col` matrix."""

    def band(self) -> tuple[int, int]:
        return max(self.offset, -self.row), self.col
