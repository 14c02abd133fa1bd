"""The Cholesky factor of a positive definite matrix, and what can be done with it."""

from ..base import *
from .matrices import (
    OfSquare,
    Solver,
    adjoint,
    positive_definite,
    require_square,
    required_of_matrix,
    solution_type,
    solve_triangular,
    transposed,
    where_finite,
)

_ASYMMETRY = 1e-2
"""The share of its largest element by which rounding may have left a symmetric matrix uneven."""


def _solve(factor: Array, b: Array, upper: bool) -> Array:
    lower = adjoint(factor) if upper else factor
    return solve_triangular(adjoint(lower), solve_triangular(lower, b, lower=True), lower=False)


def _sample_factor(draw: Draw, shape: Shape, upper: bool) -> Array:
    lower = np.linalg.cholesky(double(positive_definite(draw, shape)))
    return cast(adjoint(lower) if upper else lower, draw.dtype)


@register
class Cholesky(OfSquare):
    """The lower triangular `L` with `L @ L.H = input_x`, or `L.H` if `upper`.

    A matrix that is not Hermitian and positive definite is refused.
    """

    upper: bool = False

    def compute(self, input_x: Array) -> Array:
        a = double(input_x)
        uneven = abs(a - adjoint(a)) > _ASYMMETRY * abs(a).max((-2, -1), keepdims=True, initial=0)
        require(not uneven.any(), "`input_x` must be symmetric, or Hermitian if it is complex")
        with required_of_matrix("`input_x` must be positive definite"):
            (lower,) = where_finite(lambda a: [np.linalg.cholesky(a)], a / 2 + adjoint(a) / 2)
        return adjoint(lower) if self.upper else lower

    @classmethod
    def sample_call(cls, draw: Draw, shape: Shape) -> Case:
        return call(positive_definite(draw, shape), upper=draw.flag())

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(positive_definite(draw, (3, 3)))
        yield refused("the matrix is not positive definite", cast([[1, 2], [2, 1]], draw.dtype))


@register
class CholeskyGrad(Gradient):
    """The symmetric gradient of Cholesky, from the lower factor `x`."""

    of = Cholesky
    omits = ONLY_PLAIN

    def infer(self, x: MetaTensor, grad: MetaTensor) -> MetaTensor:
        require_square(x=x)
        require_shape(x.shape, grad=grad)
        return x

    def compute(self, x: Array, grad: Array) -> Array:
        upper = transposed(np.tril(double(x)))
        middle = np.tril(upper @ np.tril(grad)) * (1 - np.eye(x.shape[-1]) / 2)
        half = solve_triangular(upper, transposed(solve_triangular(upper, middle, False)), False)
        return (half + transposed(half)) / 2

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return None if forward.op.upper else call(forward.y, forward.dy)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield refused("the shapes differ", _sample_factor(draw, (2, 2), upper=False), draw((3, 3)))


@register
class CholeskyInverse(OfSquare):
    """The inverse of the matrix whose Cholesky factor is `input_x`."""

    upper: bool = False

    def compute(self, input_x: Array) -> Array:
        return _solve(input_x, np.eye(input_x.shape[-1]), self.upper)

    @classmethod
    def sample_call(cls, draw: Draw, shape: Shape) -> Case:
        upper = draw.flag()
        return call(_sample_factor(draw, shape[-2:], upper), upper=upper)


@register
class CholeskySolve(Solver):
    """`x` with `a @ x = x1`, where `x2` is the Cholesky factor of `a`."""

    upper: bool = False

    def infer(self, x1: MetaTensor, x2: MetaTensor) -> MetaTensor:
        require_square(x2=x2)
        return solution_type(x2, x1)

    def compute(self, x1: Array, x2: Array) -> Array:
        return _solve(x2, x1, self.upper)

    @classmethod
    def sample_call(cls, draw: Draw, shape: Shape, b: Array) -> Case:
        upper = draw.flag()
        return call(b, _sample_factor(draw, shape, upper), upper=upper)
