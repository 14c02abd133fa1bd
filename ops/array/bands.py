"""Ops that move between matrices and a band of their diagonals, packed as the rows of an array."""

from typing import get_args

from ..base import *
from .diagonals import diagonal_length
from .moving import Moving

Alignment = Literal["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"]


def _ends(k: Ints) -> tuple[int, int]:
    require(len(k) in (1, 2), f"`k` must name one diagonal or two, but is {k}")
    require(k[0] <= k[-1], f"`k` must name the lower diagonal first, but is {k}")
    return k[0], k[-1]


def _packed_shape(shape: Shape, k: Ints) -> Shape:
    """The shape that the band `k` of matrices of this shape packs into. One diagonal gets no axis."""
    (low, high), (*batch, rows, columns) = _ends(k), shape
    inside = ((-rows < low) | (low == 0)) & ((high < columns) | (high == 0))
    require(inside, f"`k` is {k}, but a {rows} by {columns} matrix has no such diagonal")
    longest = diagonal_length(rows, columns, min(max(low, 0), high))
    return (*batch, longest) if low == high else (*batch, high - low + 1, longest)


@family
class Band(Moving):
    """The band runs from diagonal `k[0]` up to `k[1]`, and is packed with the highest first.

    `align` says to which side the short diagonals move: those above the main one, then those below.
    """

    align: Alignment = "RIGHT_LEFT"

    takes_matrices: ClassVar[bool] = True
    """Whether `x` holds the matrices, and not the packed band."""

    def positions(self, shape: Shape, k: Ints) -> tuple[Array, Array, Array]:
        """Which places of the packed band hold an element, and the row and the column of each that does."""
        (low, high), (rows, columns) = _ends(k), shape[-2:]
        packed, (above, below) = _packed_shape((rows, columns), k), self.align.split("_")
        offsets = np.arange(high, low - 1, -1)[:, None]
        lengths = np.minimum(rows + np.minimum(offsets, 0), columns - np.maximum(offsets, 0))
        to_the_right = np.where(offsets >= 0, above == "RIGHT", below == "RIGHT")
        steps = np.arange(packed[-1]) - to_the_right * (packed[-1] - lengths)
        held = (steps >= 0) & (steps < lengths)
        row, column = steps - np.minimum(offsets, 0), steps + np.maximum(offsets, 0)
        return held.reshape(packed), row[held], column[held]

    def with_band(self, matrices: Array, packed: Array, k: Ints) -> Array:
        """`matrices`, which is new, after the band has been written into it."""
        held, rows, columns = self.positions(matrices.shape, k)
        matrices[..., rows, columns] = packed[..., held]
        return matrices

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        shapes = (4, 4), (3, 5), (5, 3), (2, 4, 3), (2, 1, 3, 4), (1, 3)
        for align, shape in zip(get_args(Alignment) * 2, shapes):
            low, high = sorted(draw.shape(2, 1 - shape[-2], shape[-1] - 1))
            k = draw.choice((low, high), (1 - shape[-2], 2), (-1, 1)[shape[-2] == 1 :], (low,))
            packed, ends = draw(_packed_shape(shape, k)), np.array(k if len(k) == 2 else k[0], np.int32)
            rows, columns = np.array((-1, -1) if shape[-2] == shape[-1] else shape[-2:], np.int32)
            sizes = {"num_rows": rows, "num_cols": columns}
            x = draw(shape) if cls.takes_matrices else packed
            yield by_name(cls, call(x), diagonal=packed, k=ends, padding_value=draw(), align=align, **sizes)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, k, size = draw((2, 2)), np.array([1, 0], np.int32), np.int32(2)
        swapped = by_name(cls, call(x), diagonal=x, k=k, num_rows=size, num_cols=size, padding_value=draw())
        yield swapped.refused("the ends are swapped")


@register
class MatrixDiagPartV3(Band):
    """The diagonals `k[1]` down to `k[0]` of each matrix, as rows that `padding_value` fills up.

    `align` says to which side the short ones move: those above the main diagonal, then those below.
    """

    def infer(self, x: MetaTensor, k: Ints, padding_value: MetaTensor) -> MetaTensor:
        require_min_rank(2, x=x)
        require_single(padding_value=padding_value)
        return x.like(_packed_shape(x.shape, k))

    def compute(self, x: Array, k: Ints, padding_value: Array) -> Array:
        held, rows, columns = self.positions(x.shape, k)
        packed = np.full(_packed_shape(x.shape, k), padding_value.reshape(()))
        packed[..., held] = x[..., rows, columns]
        return packed


@register
class MatrixSetDiagV3(Band):
    """A copy of `x` with the band `k` taken from `diagonal`, which is packed as by `MatrixDiagPartV3`."""

    def infer(self, x: MetaTensor, diagonal: MetaTensor, k: Ints) -> MetaTensor:
        require_min_rank(2, x=x)
        if not any(end is UNKNOWN for end in k):
            require_shape(_packed_shape(x.shape, k), diagonal=diagonal)
        return x

    def compute(self, x: Array, diagonal: Array, k: Ints) -> Array:
        return self.with_band(x.copy(), diagonal, k)


@register
class MatrixDiagV3(Band):
    """Matrices of `padding_value` with the band `k` taken from `x`, which is packed as by `MatrixDiagPartV3`.

    A size of -1 is the least that holds the band. If both are -1, the matrices are square.
    """

    takes_matrices = False

    def shape(self, x: Any, k: Ints, num_rows: int, num_cols: int) -> Shape:
        low, high = _ends(k)
        band_rank = 1 if low == high else 2
        require_min_rank(band_rank, x=x)
        rows, columns = x.shape[-1] - min(high, 0), x.shape[-1] + max(low, 0)
        if num_rows == num_cols == -1:
            rows = columns = max(rows, columns)
        matrix = rows if num_rows == -1 else num_rows, columns if num_cols == -1 else num_cols
        return x.shape[:-band_rank] + matrix

    def infer(
        self, x: MetaTensor, k: Ints, num_rows: int, num_cols: int, padding_value: MetaTensor
    ) -> MetaTensor:
        require_single(padding_value=padding_value)
        y = x.like(self.shape(x, k, num_rows, num_cols))
        require_shape(_packed_shape(y.shape, k), x=x)
        return y

    def compute(self, x: Array, k: Ints, num_rows: int, num_cols: int, padding_value: Array) -> Array:
        matrices = np.full(self.shape(x, k, num_rows, num_cols), padding_value.reshape(()))
        return self.with_band(matrices, x, k)
