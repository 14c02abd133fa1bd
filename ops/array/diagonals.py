"""Ops that read, build or fill one diagonal."""

from ..base import *
from .moving import Moving


def diagonal_length(rows: int, columns: int, offset: int) -> int:
    if rows is UNKNOWN or columns is UNKNOWN or offset is UNKNOWN:
        return UNKNOWN
    return max(0, min(rows + min(offset, 0), columns - max(offset, 0)))


def _diagonal(x: Array, offset: int, dim1: int, dim2: int) -> Array:
    """An offset beyond the matrix gives nothing, however far it is. numpy takes only 32 bits."""
    return x.diagonal(min(max(offset, -x.shape[dim1]), x.shape[dim2]), dim1, dim2)


@register
class Diag(Moving):
    """The tensor of twice the rank of `x` that has `x[i]` at `[i, i]`, and zeros elsewhere."""

    refused_shapes = {"a 0-d tensor is not a diagonal": [()]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_min_rank(1, x=x)
        return x.like((*x.shape, *x.shape))

    def compute(self, x: Array) -> Array:
        return np.diagflat(x).reshape(x.shape * 2)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (1,), (19,), (2, 3), (2, 1, 2)


@register
class DiagPart(Moving):
    """`x[i, i]` for each index `i` of half the rank of `x`. It undoes `Diag`."""

    refused_shapes = {"the halves of the shape differ": [(2, 3)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        half = x.shape[: x.ndim // 2]
        require(half and fits(x.shape, half * 2), f"the shape of `x` must be two equal halves: {x.shape}")
        return x.like(half)

    def compute(self, x: Array) -> Array:
        half = x.shape[: x.ndim // 2]
        return x.reshape(math.prod(half), math.prod(half)).diagonal().reshape(half)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return [half * 2 for half in Diag.sample_shapes(draw)]


@register
class DiagExt(Moving):
    """Of a vector, the square matrix that has it on `diagonal`. Of a matrix, that diagonal."""

    refused_shapes = {"the rank is too high": [(2, 2, 2)]}

    def infer(self, x: MetaTensor, diagonal: int) -> MetaTensor:
        require_rank((1, 2), x=x)
        if x.ndim == 1:
            return x.like([x.size + abs(diagonal)] * 2)
        return x.like([diagonal_length(x.shape[0], x.shape[1], diagonal)])

    def compute(self, x: Array, diagonal: int = 0) -> Array:
        return np.diag(x, diagonal) if x.ndim == 1 else _diagonal(x, diagonal, 0, 1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(shape), draw.integer(-3, 3)) for shape in ((1,), (9,), (2, 5), (5, 3), (4, 4)))
        yield call(draw((3,)))


class DiagonalReading(Moving):
    """Takes a diagonal of the matrices in two axes."""

    sample_ranks = (2, 5)
    refused_shapes = {"a vector has no diagonal": [(3,)]}

    def infer(self, x: MetaTensor, offset: int, dim1: int, dim2: int) -> MetaTensor:
        require_min_rank(2, x=x)
        first, second = axes_of((dim1, dim2), x.ndim, "dim1, dim2")
        rest = [size for axis, size in enumerate(x.shape) if axis not in (first, second)]
        return x.like((*rest, diagonal_length(x.shape[first], x.shape[second], offset)))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dim1, dim2 = (axis - x.ndim * draw.flag() for axis in draw.rng.permutation(x.ndim)[:2].tolist())
        return by_name(cls, call(x), offset=draw.choice(-2, -1, 0, 0, 1, 2), dim1=dim1, dim2=dim2)


@register
class Diagonal(DiagonalReading):
    """The elements with `i` along `dim1` and `i + offset` along `dim2`. `i` is the result's last axis."""

    offset: int = 0
    dim1: int = 0
    dim2: int = 1

    views_eagerly = True

    def infer(self, x: MetaTensor) -> MetaTensor:
        return super().infer(x, self.offset, self.dim1, self.dim2)

    def compute(self, x: Array) -> Array:
        return _diagonal(x, self.offset, self.dim1, self.dim2)


@register
class DiagonalView(DiagonalReading):
    """`Diagonal` as a view."""

    views = True

    def compute(self, x: Array, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Array:
        return _diagonal(x, offset, dim1, dim2)


class DiagonalFilling(Moving):
    """Sets the elements whose indices are all equal."""

    refused_shapes = {"the sizes differ above rank 2": [(2, 3, 2)]}

    def infer(self, x: MetaTensor, *_: Any) -> MetaTensor:
        require_min_rank(2, x=x)
        cube = x.ndim == 2 or fits(x.shape, x.shape[:1] * x.ndim)
        require(cube, f"above rank 2 all sizes of `x` must be equal, but it has shape {x.shape}")
        return x

    def positions(self, x: Array, wrap: bool) -> tuple[Array, ...]:
        if not wrap or x.ndim > 2:
            return (np.arange(min(x.shape)),) * x.ndim
        return np.divmod(np.arange(0, x.size, x.shape[1] + 1), max(x.shape[1], 1))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for wrap, shapes in (True, [(7, 2), (2, 5), (3, 3, 3)]), (False, [(7, 2), (4, 4)]):
            for shape in shapes:
                yield by_name(cls, call(draw(shape)), fill_value=draw.choice(1.0, 12.5), wrap=wrap)


@register
class FillDiagonal(DiagonalFilling):
    """A copy of `x` with `fill_value` on its main diagonal.

    With `wrap`, the diagonal of a tall matrix starts again after a gap of one row.
    """

    fill_value: float
    wrap: bool = False

    def compute(self, x: Array) -> Array:
        y = x.copy()
        y[self.positions(x, self.wrap)] = cast(self.fill_value, dtypes.dtype(x.dtype))
        return y


@register
class InplaceFillDiagonal(DiagonalFilling):
    """`FillDiagonal`, written to `x`."""

    writes = ("x",)
    returns = "x"

    def compute(self, x: Array, fill_value: Number, wrap: bool = False) -> Patch:
        return Patch(self.positions(x, wrap), np.array(fill_value))
