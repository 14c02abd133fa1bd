"""What the linear algebra ops share. They work in float64, on the matrices in the last two axes."""

from contextlib import contextmanager

from ..base import *
from ..base.draw import Source
from .matmul import matmul

__all__ = [
    "MatrixOp", "Solver", "SquareOp", "adjoint", "dominant", "maybe_unbatched", "near", "positive_definite",
    "require_square", "required_of_matrix", "right_side", "solution_type", "solve_triangular", "transposed",
    "well_conditioned", "where_finite",
]  # fmt: skip

_SLACK = {"float16": 1e-2, "bfloat16": 6e-2, "float32": 1e-4, "complex64": 1e-4}


def transposed(a: Array) -> Array:
    return a.swapaxes(-1, -2)


def adjoint(a: Array) -> Array:
    return transposed(a).conj()


def diagonal(a: Array) -> Array:
    return a.diagonal(0, -2, -1)


def require_square(**tensors: MetaTensor) -> None:
    require_min_rank(2, **tensors)
    for name, a in tensors.items():
        require(a.shape[-1] == a.shape[-2], f"`{name}` must be square, but has shape {a.shape}")


def solution_type(a: MetaTensor, b: MetaTensor) -> MetaTensor:
    """The type of `x` in `a @ x = b`. Batches broadcast."""
    require(min(a.ndim, b.ndim) >= 2, f"both sides must be matrices, but have shapes {a.shape} and {b.shape}")
    require(
        a.shape[-2] == b.shape[-2],
        f"the matrix has {a.shape[-2]} rows but the right-hand side has {b.shape[-2]}",
    )
    return b.like((*broadcast(a.shape[:-2], b.shape[:-2]), a.shape[-1], b.shape[-1]))


def solve_triangular(a: Array, b: Array, lower: bool, unit: bool = False) -> Array:
    """`x` with `a @ x = b`. It reads one triangle of `a`, and with `unit` not the diagonal."""
    size = a.shape[-1]
    if size <= 1:
        pivots = diagonal(a)[..., None]
        return double(b) / (np.ones_like(pivots) if unit else pivots)
    halves = slice(size // 2), slice(size // 2, size)
    first, second = halves if lower else halves[::-1]
    known = solve_triangular(a[..., first, first], b[..., first, :], lower, unit)
    remainder = b[..., second, :] - matmul(double(a[..., second, first]), known)
    rest = solve_triangular(a[..., second, second], remainder, lower, unit)
    return np.concatenate((known, rest) if lower else (rest, known), -2)


@contextmanager
def required_of_matrix(message: str = "the matrix is singular") -> Iterator[None]:
    """Refuse the call if LAPACK cannot factorise the matrix: no check can tell that in advance."""
    try:
        yield
    except np.linalg.LinAlgError:
        raise refusal(message) from None


def inverse(a: Array) -> Array:
    with required_of_matrix():
        return np.linalg.inv(double(a))


def where_finite(factorize: Callable[[Array], Sequence[Array]], a: Array) -> list[Array]:
    """The results of `factorize`, and NaN for each matrix that is not finite, on which LAPACK may fail."""
    finite = np.asarray(np.isfinite(a).all((-2, -1)))
    parts = factorize(np.where(finite[..., None, None], double(a), np.eye(*a.shape[-2:])))
    return [np.where(np.expand_dims(finite, tuple(range(finite.ndim, x.ndim))), x, np.nan) for x in parts]


def singular_values(a: Array) -> Array:
    return where_finite(lambda a: [np.linalg.svd(a, compute_uv=False)], a)[0]


def near(got: Array, want: Array, dtype: np.dtype[np.generic]) -> bool:
    """Whether they agree as well as results in `dtype` can, relative to the largest element."""
    allowed = _SLACK.get(dtype.name, 1e-10) * abs(double(want)).max(initial=0)
    return got.shape == want.shape and bool((abs(double(got) - double(want)) <= allowed).all())


def orthonormal(q: Array) -> bool:
    """Whether the columns of `q` are orthonormal."""
    gram = adjoint(double(q)) @ double(q)
    return near(gram, np.broadcast_to(np.eye(q.shape[-1]), gram.shape), q.dtype)


def well_conditioned(draw: Draw, shape: Shape) -> Array:
    """Matrices with a dominant diagonal, so that each triangle is well-conditioned too. Not yet rounded."""
    noise = double(draw.plain(shape)) / (3 * max(shape[-2:]))
    return noise + np.eye(shape[-2], shape[-1]) * draw.rng.uniform(1.5, 3, shape)


def positive_definite(draw: Draw, shape: Shape) -> Array:
    a = well_conditioned(draw, shape)
    return draw.noted(cast(a + adjoint(a), draw.dtype), Source("positive definite"))


def dominant(draw: Draw, shape: Shape) -> Array:
    return draw.noted(cast(well_conditioned(draw, shape), draw.dtype), Source("dominant"))


def pivoting(draw: Draw, shape: Shape) -> Array:
    """Well-conditioned matrices, for which elimination must exchange rows to be accurate."""
    a = draw.rng.permutation(well_conditioned(draw, shape), axis=-2)
    return draw.noted(cast(a, draw.dtype), Source("pivoting"))


MATRICES = {"dominant": dominant, "pivoting": pivoting, "positive definite": positive_definite}
"""The kinds of matrix that can be drawn in any size."""


def right_side(draw: Draw, a: Array) -> Array:
    """A sample of `b` in `a @ x = b`."""
    return draw((*a.shape[:-1], draw.integer(1, 3)))


def maybe_unbatched(draw: Draw, a: Array) -> Array:
    """The matrices `a`, or only the first, which then broadcasts."""
    return draw.choice(a, a[(0,) * (a.ndim - 2)])


class MatrixOp(Op):
    """Its samples are built around a batch of matrices."""

    dtypes = INEXACT
    omits = ONLY_PLAIN
    error_axes = 2

    sample_square: ClassVar[bool] = False
    """Whether all of those matrices are square."""
    sample_batches: ClassVar[bool] = True
    """Whether a sample may have more than one."""
    sample_large: ClassVar[int] = 1027
    """The size of the largest square matrix that the tester gives it."""

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        size = draw.integer(3, 6)
        square = (1, 1), (2, 2), (size, size), (2, 3, 3), (2, 1, 4, 4), (17, 17)
        oblong = (1, 1), (3, 3), draw.shape(2, 1, 6), (2, 5, 3), (2, 1, 2, 4), draw.choice((17, 9), (9, 17))
        for shape in square if cls.sample_square else oblong:
            yield shape if cls.sample_batches else shape[-2:]


class SquareOp(MatrixOp):
    """A function of square matrices."""

    sample_square = True

    def infer(self, x: MetaTensor) -> Any:
        require_square(**{signature_of(type(self)).names[0]: x})
        return x

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return pivoting(draw, shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = cls.sample(draw, cls.sample_data(draw, (2, 2)))
        yield valid.refused("the matrix is not square", draw((2, 3)))


class Solver(SquareOp):
    """Finds `x` with `a @ x = b`. Its samples are built around `a`."""

    def infer(self, matrix: MetaTensor, rhs: MetaTensor) -> MetaTensor:
        require_square(matrix=matrix)
        return solution_type(matrix, rhs)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (right_side(draw, x),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        small, large = (cls.sample(draw, cls.sample_data(draw, (size, size))) for size in (2, 3))
        yield large.refused("the two sides have different numbers of rows", small.args[0])


class Factorization(MatrixOp):
    """Splits a matrix of any shape into factors. They are not unique, so a subclass writes `admits`."""

    omits = ("nan", "special")
    refused_shapes = {"the input is not a matrix": [(3,)]}
