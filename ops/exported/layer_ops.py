"""Ops that MindSpore does not offer by themselves, and that its layers leave in an export."""

from ..base import *
from ..math.norms import norm


@register
class ClipByNorm(Op):
    """`x * limit / maximum(norm(x), limit)` as float32, with the 2-norm along `axis`, or of all of `x`."""

    axis: Ints | None = None

    dtypes = FLOATS
    omits = ("nan", "special")

    def infer(self, x: MetaTensor, limit: MetaTensor) -> MetaTensor:
        axes_of(self.axis or (), x.ndim)
        if limit.shape != (1,):
            require_broadcasts_to(x.shape, limit=limit)
        return x.like(dtype=dtypes.float32)

    def compute(self, x: Array, limit: Floats) -> Array:
        axes = axes_of(self.axis or range(x.ndim), x.ndim)
        norms = np.expand_dims(norm(x, axes), axes)
        return np.where(norms <= limit, x, double(x) / norms * limit).reshape(x.shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x = draw(draw.shape(3, 2, 4))
        for axis in (None, draw.axis(3), draw.axes(3)):
            yield call(x, np.full(draw.choice((), (1,)), draw.choice(0.5, 3, 50), np.float32), axis=axis)
        yield call(x, np.linspace(1, 2, x.shape[-1], dtype=np.float32), axis=1)
        yield refused("the limits do not fit", x, np.ones(7, np.float32))


def _sample_matrices(draw: Draw) -> Iterator[tuple[Array, Array]]:
    """Square, wide and tall matrices, each with its `assist`."""
    for shape in (3, 3), (2, 2, 5), (2, 1, 4, 3):
        x = draw(tuple(map(draw.size, shape)))
        yield x, np.broadcast_to(np.eye(*x.shape[-2:]), x.shape).astype(x.dtype)


class Assisted(Op):
    """An op that is told where the diagonal is by `assist`, which layers fill with identity matrices."""

    dtypes = REALS

    def on_diagonal(self, x: Array, assist: Array) -> Array:
        return np.where(assist != 0, x * assist, 0)  # an infinity stays out of the rest

    def diagonal_shape(self, x: MetaTensor, assist: MetaTensor) -> Shape:
        require_min_rank(2, x=x)
        require_shape(x.shape, assist=assist)
        return *x.shape[:-2], min(x.shape[-2:])

    def long_axis(self, x: Array) -> int:
        """The axis that the diagonal leaves out."""
        return -1 if x.shape[-2] < x.shape[-1] else -2


@register
class MatrixDiag(Assisted):
    """`x[..., None, :] * assist`: matrices with `x` on their diagonals, if `assist` holds identities."""

    def infer(self, x: MetaTensor, assist: MetaTensor) -> MetaTensor:
        require_min_rank(1, x=x)
        require_min_rank(x.ndim + 1, assist=assist)
        require(assist.shape[-2] == assist.shape[-1], f"`assist` must be square, but is {assist}")
        require_broadcasts_to(assist.shape[:-1], x=x)
        return assist

    def compute(self, x: Array, assist: Array) -> Array:
        return self.on_diagonal(x[..., None, :], assist)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for ranks in (1, 1), (0, 1), (0, 0):
            batch, size = draw.size(2), draw.size(3, most=1100)
            assist = np.tile(np.eye(size, dtype=draw.dtype.numpy), (batch,) * ranks[1] + (1, 1))
            yield call(draw((batch,) * ranks[0] + (size,)), assist)
        yield refused("the sizes differ", draw((2, 2)), cast(np.eye(3)[None], draw.dtype))


@register
class MatrixDiagPart(Assisted):
    """The diagonal of each matrix of `x`, as the sums of `x * assist`, where `assist` holds identities."""

    def infer(self, x: MetaTensor, assist: MetaTensor) -> MetaTensor:
        return x.like(self.diagonal_shape(x, assist))

    def compute(self, x: Array, assist: Array) -> Array:
        return total(self.on_diagonal(x, assist), self.long_axis(x))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(x, assist) for x, assist in _sample_matrices(draw))
        yield refused("the shapes differ", draw((2, 3)), draw((3, 3)))


@register
class MatrixSetDiag(Assisted):
    """`x` with a new diagonal in each matrix, where `assist` holds identities."""

    def infer(self, x: MetaTensor, diagonal: MetaTensor, assist: MetaTensor) -> MetaTensor:
        require_shape(self.diagonal_shape(x, assist), diagonal=diagonal)
        return x

    def compute(self, x: Array, diagonal: Array, assist: Array) -> Array:
        return np.where(assist != 0, np.expand_dims(diagonal, self.long_axis(x)) * assist, x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for x, assist in _sample_matrices(draw):
            yield call(x, draw((*x.shape[:-2], min(x.shape[-2:]))), assist)
        yield refused("the diagonal is too long", draw((2, 3)), draw((3,)), draw((2, 3)))
