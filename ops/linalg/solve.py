"""Systems of linear equations."""

from ..base import *
from .matmul import Product
from .matrices import *
from .matrices import singular_values


@register
class MatrixSolve(Solver):
    """`x` with `matrix @ x = rhs`, or with the conjugate transpose of `matrix`. A singular one is refused."""

    adjoint: bool = False

    sample_options = {"adjoint": (False, True)}

    def compute(self, matrix: Array, rhs: Array) -> Array:
        rhs = np.array(rhs, ndmin=matrix.ndim)  # numpy 1 reads `rhs` as vectors if it has one axis fewer
        with required_of_matrix():
            return np.linalg.solve(double(adjoint(matrix) if self.adjoint else matrix), double(rhs))


class TriangleSolver(Solver):
    """It reads one triangle of the matrix. Samples fill the other too, which must be ignored."""

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        if draw.dtype in INTS:
            return cast(np.ceil(abs(well_conditioned(draw, shape))), draw.dtype)
        return dominant(draw, shape)


@register
class MatrixTriangularSolve(TriangleSolver):
    """`MatrixSolve` for the lower or the upper triangle of `matrix`."""

    lower: bool = True
    adjoint: bool = False

    sample_options = {"lower": (False, True), "adjoint": (False, True)}

    def compute(self, matrix: Array, rhs: Array) -> Array:
        return solve_triangular(adjoint(matrix) if self.adjoint else matrix, rhs, self.lower != self.adjoint)


@register
class SolveTriangular(TriangleSolver):
    """`x` with `a @ x = b` for a triangle of `a`. `trans` 1 transposes it, and 2 also conjugates it.

    A `b` of one axis fewer than `a` holds vectors. int64 gives float64, and other integers float32.
    """

    dtypes = NUMBERS

    def infer(self, a: MetaTensor, b: MetaTensor, *_: Any) -> MetaTensor:
        vectors = b.ndim == a.ndim - 1
        x = super().infer(a, b.like((*b.shape, 1)) if vectors else b)
        return x.like(x.shape[:-1] if vectors else x.shape, float_for(x.dtype))

    def compute(
        self,
        a: Array,
        b: Array,
        trans: Literal[0, 1, 2] = 0,
        lower: bool = False,
        unit_diagonal: bool = False,
    ) -> Array:
        if b.ndim == a.ndim - 1:
            return self.compute(a, b[..., None], trans, lower, unit_diagonal)[..., 0]
        a = adjoint(a) if trans == 2 else transposed(a) if trans else a
        return solve_triangular(a, b, lower != bool(trans), unit_diagonal)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        b = right_side(draw, x)
        return draw.choice(b, b, b[..., 0]), draw.integer(0, 2), draw.flag(), draw.flag()


@register
class TriangularSolve(TriangleSolver):
    """`x` with `A @ x = b` for a triangle of `A` or its transpose, and `A` with the batches of `x`."""

    def infer(self, b: MetaTensor, a: MetaTensor, *_: bool) -> tuple[MetaTensor, MetaTensor]:
        x = super().infer(a, b)
        return x, a.like((*x.shape[:-1], a.shape[-1]))

    def compute(
        self, b: Array, A: Array, upper: bool = True, transpose: bool = False, unitriangular: bool = False
    ) -> tuple[Array, Array]:
        x = solve_triangular(transposed(A) if transpose else A, b, upper == transpose, unitriangular)
        return x, np.broadcast_to(A, (*x.shape[:-1], A.shape[-1]))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(right_side(draw, x), maybe_unbatched(draw, x), draw.flag(), draw.flag(), draw.flag())


def _is_negligible(s: Array, a: Array) -> Array:
    """Which of the singular values of `a` are only the rounding errors of float64."""
    return s <= s[..., :1] * max(a.shape[-2:]) * np.finfo(np.float64).eps


def least_squares(a: Array, b: Array, ridge: Array | float) -> Array:
    """The minimum-norm `x` that minimises `|a @ x - b|**2 + ridge * |x|**2`."""
    u, s, vh = where_finite(lambda a: np.linalg.svd(a, full_matrices=False), a)
    gains = np.where(_is_negligible(s, a), 0, 1 / (s + ridge / s))
    return adjoint(vh) @ (gains[..., None] * (adjoint(u) @ b))


@register
class MatrixSolveLs(Solver):
    """The minimum-norm `x` that minimises `|matrix @ x - rhs|**2 + l2_regularizer * |x|**2`.

    As in MindSpore, `l2_regularizer` counts only if `fast`.
    """

    fast: bool = True

    sample_square = False

    def infer(self, matrix: MetaTensor, rhs: MetaTensor, l2_regularizer: MetaTensor) -> MetaTensor:
        require_rank(0, l2_regularizer=l2_regularizer)
        return solution_type(matrix, rhs)

    def compute(self, matrix: Array, rhs: Array, l2_regularizer: Floats) -> Array:
        return least_squares(matrix, rhs, l2_regularizer if self.fast else 0)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, right_side(draw, x), np.array(draw.choice(0.0, 0.5)), fast=draw.flag())


@register
class Lstsq(Solver):
    """The minimum-norm `y` that minimises `|x @ y - a|`, for one matrix `x`. A vector `a` is a column."""

    fast: bool = True
    l2_regularizer: NonNegativeFloat = 0.0

    sample_square = False
    sample_batches = False

    def infer(self, x: MetaTensor, a: MetaTensor) -> MetaTensor:
        require_rank(2, x=x)
        require_rank((1, 2), a=a)
        return solution_type(x, a.like((*a.shape, 1)[:2]))

    def compute(self, x: Array, a: Array) -> Array:
        return least_squares(x, a if a.ndim == 2 else a[:, None], self.l2_regularizer if self.fast else 0)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        b, attributes = right_side(draw, x), draw.choice({}, {}, {"l2_regularizer": 0.5, "fast": draw.flag()})
        return call(x, draw.choice(b, b, b[:, 0]), **attributes)


def _solve_tridiagonal(diagonals: Array, rhs: Array) -> Array:
    """Solve a batch of systems as one, whose matrix has theirs along its diagonal and zeros between them."""
    from scipy.linalg import solve_banded

    count, size, columns = rhs.shape
    bands = np.zeros((3, count, size), diagonals.dtype)
    bands[0, :, 1:], bands[1], bands[2, :, :-1] = diagonals[:, 0, :-1], diagonals[:, 1], diagonals[:, 2, 1:]
    require(size > 1 or bands[1].all(), "the matrix is singular")  # scipy would divide by a lone zero
    with required_of_matrix():
        x = solve_banded((1, 1), bands.reshape(3, -1), rhs.reshape(-1, columns), check_finite=False)
    if count == 1 or np.isfinite(x).all():
        return x.reshape(rhs.shape)
    # Zeros do not keep NaN or infinity from spreading to the other systems.
    halves = slice(count // 2), slice(count // 2, count)
    return np.concatenate([_solve_tridiagonal(diagonals[half], rhs[half]) for half in halves])


Driver = Annotated[
    Literal["gels", "gelsy", "gelsd", "gelss"], Codes({0: "gels", 1: "gelsy", 2: "gelsd", 3: "gelss"})
]


@register
class LstsqV2(Solver):
    """The minimum-norm `x` that minimises `|A @ x - B|`, the squared residuals, the rank and singular values.

    The `driver` is "gelsy" by default, and decides which results are empty: "gelsy" has no residuals, "gels"
    no rank, and both no singular values. Only a tall `A` has residuals. `B` may hold vectors.
    """

    sample_square = False
    longest_axis = 4200
    sample_options = {"driver": (None, "gels", "gelsy", "gelsd", "gelss")}

    def asks(self, shape: Shape, driver: str | None) -> tuple[bool, ...]:
        """Which results are given."""
        has_residuals = driver not in (None, "gelsy") and shape[-2] > shape[-1]
        return True, has_residuals, driver != "gels", driver in ("gelsd", "gelss")

    def infer(self, a: MetaTensor, b: MetaTensor, driver: str | None) -> tuple[MetaTensor, ...]:
        require_rank((a.ndim - 1, a.ndim), B=b)
        x, real = solution_type(a, b.like((*b.shape, 1)[: a.ndim])), real_for(a.dtype)
        results = (
            x.like(x.shape[: b.ndim]),
            x.like(replaced(x.shape, -2), real),
            a.like(a.shape[:-2], dtypes.int64),
            a.like((*a.shape[:-2], min(a.shape[-2:])), real),
        )
        return tuple(y if asked else y.like((0,)) for y, asked in zip(results, self.asks(a.shape, driver)))

    def compute(self, A: Array, B: Array, driver: Driver | None = None) -> tuple[Array, ...]:
        b, s = B if B.ndim == A.ndim else B[..., None], singular_values(A)
        x = least_squares(A, b, 0)
        residuals, rank = total(abs(A @ x - b) ** 2, -2), (~_is_negligible(s, A)).sum(-1)
        results = x.reshape(x.shape[: B.ndim]), residuals, rank, s
        return tuple(y if asked else np.zeros(0) for y, asked in zip(results, self.asks(A.shape, driver)))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.choice(right_side(draw, x), draw(x.shape[:-1])),)


@register
class TridiagonalSolve(Solver):
    """`x` with `a @ x = rhs`, where the rows of `diagonals` lie above, on and below the diagonal of `a`.

    The last element above and the first below are ignored. It always pivots.
    """

    partial_pivoting: bool = True

    def infer(self, diagonals: MetaTensor, rhs: MetaTensor) -> MetaTensor:
        require_min_rank(2, rhs=rhs)
        require_shape((*rhs.shape[:-2], 3, rhs.shape[-2]), diagonals=diagonals)
        return rhs

    def compute(self, diagonals: Array, rhs: Array) -> Array:
        if not rhs.size:
            return rhs
        systems = double(diagonals).reshape(-1, *diagonals.shape[-2:])
        return _solve_tridiagonal(systems, double(rhs).reshape(-1, *rhs.shape[-2:])).reshape(rhs.shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        diagonals = double(draw((*x.shape[:-2], 3, x.shape[-1]))) / 4 + [[0], [4], [0]]
        return call(cast(diagonals, draw.dtype), right_side(draw, x), partial_pivoting=draw.flag())


@register
class TridiagonalMatMul(Product):
    """A tridiagonal matrix times `rhs`. The last of `superdiag` and the first of `subdiag` are ignored."""

    sample_ranks = (2, 4)
    refused_shapes = {"the diagonals are too long": [(1, 3), (1, 3), (1, 3), (2, 3)]}

    def infer(
        self, superdiag: MetaTensor, maindiag: MetaTensor, subdiag: MetaTensor, rhs: MetaTensor
    ) -> MetaTensor:
        require_min_rank(2, rhs=rhs)
        shape = (*rhs.shape[:-2], 1, rhs.shape[-2])
        require_shape(shape, superdiag=superdiag, maindiag=maindiag, subdiag=subdiag)
        return rhs

    def compute(self, superdiag: Array, maindiag: Array, subdiag: Array, rhs: Array) -> Array:
        product = transposed(maindiag) * rhs
        product[..., :-1, :] += transposed(superdiag[..., :-1]) * rhs[..., 1:, :]
        product[..., 1:, :] += transposed(subdiag[..., 1:]) * rhs[..., :-1, :]
        return product

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        *batch, rows, _ = x.shape
        return call(*(draw((*batch, 1, rows)) for _ in range(3)), draw.plain(x.shape))
