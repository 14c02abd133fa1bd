"""Ops that keep a triangle or a band of each matrix, or list its positions."""

from typing import Any

import numpy as np

from ..base import (
    INDEX_DTYPES,
    INTS,
    Array,
    Count,
    Draw,
    DType,
    MetaTensor,
    Sample,
    Samples,
    call,
    dtypes,
    family,
    refused,
    register,
    require_dtype,
    require_min_rank,
)
from .moving import Moving


def _diagonal_numbers(rows: int, columns: int) -> Array:
    """For each position of a matrix, the diagonal that it lies on: 0 is the main one, and 1 is above it."""
    return np.arange(columns) - np.arange(rows)[:, None]


class Masking(Moving):
    """Zeroes some diagonals of the matrices in the last two axes."""

    ranks = (2, 5)

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        require_min_rank(2, x=x)
        return x

    def kept(self, x: Array, lowest: float = -np.inf, highest: float = np.inf) -> Array:
        numbers = _diagonal_numbers(*x.shape[-2:])
        return np.where((lowest <= numbers) & (numbers <= highest), x, np.zeros((), x.dtype))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls.sample(draw, draw((3,))).refused("a vector is no matrix")


@register
class Tril(Masking):
    """Each matrix of `x` with zeros above `diagonal`, which counts upward from the main one."""

    diagonal: int = 0

    def compute(self, x: Array) -> Array:
        return self.kept(x, highest=self.diagonal)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Sample:
        return call(x, diagonal=draw.choice(-9, -2, -1, 0, 1, 2, 9))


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

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Sample:
        return call(x, draw.integer(-3, 3))


@register
class MatrixBandPart(Masking):
    """Each matrix of `x` with zeros beyond `lower` diagonals below the main one and `upper` above it.

    A negative count keeps that whole triangle.
    """

    def compute(self, x: Array, lower: int, upper: int) -> Array:
        return self.kept(x, -lower if lower >= 0 else -np.inf, upper if upper >= 0 else np.inf)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Sample:
        return call(x, draw.integer(-1, 2), draw.integer(-1, 2))


@family
class TriangleIndices(Moving):
    """Lists positions of a `row` by `col` matrix, row by row: their rows first, and then their columns."""

    row: Count
    col: Count
    offset: int = 0
    dtype: DType = dtypes.int32

    dtypes = INDEX_DTYPES

    def spans(self) -> tuple[Array, Array]:
        """For each row, the first column that is listed and the one after the last."""
        raise NotImplementedError

    def edge(self, shift: int) -> Array:
        """For each row, the column that is `shift` to the right of the diagonal `offset`."""
        return np.clip(np.arange(self.row) + self.offset + shift, 0, self.col)

    def validate(self) -> None:
        require_dtype(self.dtype, INTS)

    def infer(self) -> MetaTensor:
        starts, stops = self.spans()
        return MetaTensor(self.dtype, (2, (stops - starts).sum()))

    def compute(self) -> Array:
        starts, stops = self.spans()
        rows = np.repeat(np.arange(self.row), stops - starts)
        return np.stack([rows, np.arange(len(rows)) + (stops - np.cumsum(stops - starts))[rows]])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for row, col in (*draw.shapes(2, 2), (5, 2), (4, 4)):
            yield call(row=row, col=col, offset=draw.integer(-3, 3), dtype=draw.dtype)
        yield call(row=3, col=4)
        yield refused("a size is negative", row=-1, col=2)


@register
class TrilIndices(TriangleIndices):
    """The rows and the columns of the positions that `Tril(offset)` keeps in a `row` by `col` matrix."""

    def spans(self) -> tuple[Array, Array]:
        return np.zeros(self.row, np.int64), self.edge(1)


@register
class TriuIndices(TriangleIndices):
    """The rows and the columns of the positions that `Triu(offset)` keeps in a `row` by `col` matrix."""

    def spans(self) -> tuple[Array, Array]:
        return self.edge(0), np.full(self.row, self.col)
