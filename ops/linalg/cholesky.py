"""The Cholesky factor of a positive definite matrix, and the ops that take such a factor."""

from ..base import *
from .matrices import *

_ASYMMETRY = 1e-2
"""How far rounding may have moved a matrix from symmetry, relative to its largest element."""


def _solve(factor: Array, b: Array, upper: bool) -> Array:
    lower = adjoint(factor) if upper else factor
    return solve_triangular(adjoint(lower), solve_triangular(lower, b, lower=True), lower=False)


def _lower_factor(draw: Draw, shape: Shape) -> Array:
    return cast(np.linalg.cholesky(double(positive_definite(draw, shape))), draw.dtype)


@register
class Cholesky(SquareOp):
    """The lower triangular `L` with `L @ L.H = input_x`, or `L.H` if `upper`.

    A matrix that is not Hermitian and positive definite is refused.
    """

    upper: bool = False

    sample_options = {"upper": (..., False, True, True)}

    def compute(self, input_x: Array) -> Array:
        a = double(input_x)
        asymmetric = abs(a - adjoint(a)) > _ASYMMETRY * abs(a).max((-2, -1), keepdims=True, initial=0)
        require(not asymmetric.any(), "`input_x` must be symmetric, or Hermitian if it is complex")
        with required_of_matrix("`input_x` must be positive definite"):
            (lower,) = where_finite(lambda a: [np.linalg.cholesky(a)], a / 2 + adjoint(a) / 2)
        return adjoint(lower) if self.upper else lower

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return positive_definite(draw, shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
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
    def from_forward(cls, forward: Forward) -> Case:
        return call(*(transposed(each) if forward.op.upper else each for each in (forward.y, forward.dy)))


@register
class CholeskyInverse(SquareOp):
    """The inverse of the matrix whose Cholesky factor is `input_x`."""

    upper: bool = False

    sample_batches = False

    def compute(self, input_x: Array) -> Array:
        return _solve(input_x, np.eye(input_x.shape[-1]), self.upper)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return _lower_factor(draw, shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        upper = draw.flag()
        return call(adjoint(x) if upper else x, upper=upper)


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
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return _lower_factor(draw, shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        upper = draw.flag()
        return call(right_side(draw, x), adjoint(x) if upper else x, upper=upper)
