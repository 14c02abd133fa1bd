"""The QR factorisation, whole or as Householder reflectors."""

from ..base import *
from .matrices import Factorization, MatrixOp, adjoint, near, orthonormal, solve_triangular, transposed

Mode = Annotated[Literal["reduced", "complete", "r"], Codes({0: "reduced", 1: "complete", 2: "r"})]


def reflected(packed: Array, tau: Array, c: Array, inverse: bool = False) -> Array:
    """`Q @ c` or `Q.H @ c`, where `Q` is the product of the reflectors `I - tau[i] * v[i] @ v[i].H`.

    `v[i]` is 1 at `i`, and column `i` of `packed` below that. The product is `I - V @ T @ V.H`, and the
    inverse of `T` is the upper triangle of `V.H @ V` with `1 / tau` on its diagonal.
    """
    count = tau.shape[-1]
    v = np.tril(double(packed[..., :count]), -1) + np.eye(packed.shape[-2], count)
    scaled = (tau.conj() if inverse else tau)[..., None] * adjoint(v)
    return c - v @ solve_triangular(scaled @ v, scaled @ c, lower=inverse, unit=True)


def _require_reflectors(x: MetaTensor, tau: MetaTensor) -> None:
    require_min_rank(2, x=x)
    require_rank(x.ndim - 1, tau=tau)
    require_shape((*x.shape[:-2], tau.shape[-1]), tau=tau)
    require(tau.shape[-1] <= min(x.shape[-2:]), f"`tau` has more reflectors than fit in shape {x.shape}")


def _sample_reflectors(draw: Draw, a: Array) -> tuple[Array, Array]:
    packed, tau = Geqrf().compute(a)
    return cast(packed, draw.dtype), cast(tau, draw.dtype)


def _is_qr(factors: tuple[Array, Array], a: Array) -> bool:
    q, r = factors
    return orthonormal(q) and not np.tril(double(r), -1).any() and near(double(q) @ double(r), a, a.dtype)


@register
class LinalgQr(Factorization):
    """An orthonormal `Q` and an upper triangular `R` with `Q @ R = A`. In mode "r", `Q` is empty."""

    sample_options = {"mode": ("reduced", "complete", "r")}
    longest_axis = 1100  # in mode "r", `admits` multiplies each column with each other one

    def infer(self, a: MetaTensor, mode: str) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(2, A=a)
        *batch, rows, columns = a.shape
        inner = rows if mode == "complete" else min(rows, columns)
        return a.like((0,) if mode == "r" else (*batch, rows, inner)), a.like((*batch, inner, columns))

    def compute(self, A: Array, mode: Mode = "reduced") -> tuple[Array, Array]:
        factors: Any = np.linalg.qr(double(A), mode)
        return (np.empty(0), factors) if mode == "r" else tuple(factors)

    def admits(self, result: Any, a: Array, mode: str) -> bool:
        if mode != "r":
            return _is_qr(result, a)
        r, scaled = (double(x) / (abs(double(a)).max(initial=0) or 1) for x in (result[1], a))
        return not np.tril(r, -1).any() and near(adjoint(r) @ r, adjoint(scaled) @ scaled, a.dtype)


@register
class Qr(Factorization):
    """An orthonormal `Q` and an upper triangular `R` with `Q @ R = x`. `full_matrices` makes `Q` square."""

    full_matrices: bool = False

    sample_options = {"full_matrices": (False, True)}

    @property
    def mode(self) -> Mode:
        return "complete" if self.full_matrices else "reduced"

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(2, x=x)
        return LinalgQr().infer(x, self.mode)

    def compute(self, x: Array) -> tuple[Array, Array]:
        return LinalgQr().compute(x, self.mode)

    def admits(self, result: Any, x: Array) -> bool:
        return _is_qr(result, x)


@register
class Geqrf(Factorization):
    """The QR factorisation, packed: `R` with the reflectors of `Q` below it, and their coefficients `tau`."""

    def infer(self, input: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(2, input=input)
        return input, input.like((*input.shape[:-2], min(input.shape[-2:])))

    def compute(self, input: Array) -> tuple[Array, Array]:
        packed, tau = np.linalg.qr(double(input), "raw")
        return transposed(packed), tau

    def admits(self, result: Any, input: Array) -> bool:
        packed, tau = map(double, result)
        q = reflected(packed, tau, np.eye(input.shape[-2], tau.shape[-1])).astype(input.dtype)
        return _is_qr((q, np.triu(packed[..., : tau.shape[-1], :])), input)


@register
class Orgqr(MatrixOp):
    """The first columns of the `Q` that Geqrf packed into `x` and `tau`."""

    refused_shapes = {"the matrix is wide": [(2, 3), (2,)]}

    def infer(self, x: MetaTensor, tau: MetaTensor) -> MetaTensor:
        _require_reflectors(x, tau)
        require(x.shape[-2] >= x.shape[-1], f"`x` must not have more columns than rows (shape {x.shape})")
        return x

    def compute(self, x: Array, tau: Array) -> Array:
        return reflected(x, tau, np.eye(*x.shape[-2:]))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        packed, tau = _sample_reflectors(draw, x if x.shape[-2] >= x.shape[-1] else transposed(x))
        return call(packed, draw.choice(tau, tau[..., : draw.integer(1, tau.shape[-1])]))


@register
class Ormqr(MatrixOp):
    """`Q @ other`, or `other @ Q` unless `left`, for the `Q` that Geqrf packed. `transpose` takes `Q.H`."""

    left: bool = True
    transpose: bool = False

    refused_shapes = {"`other` has too few rows": [(3, 2), (2,), (2, 2)]}

    def infer(self, x: MetaTensor, tau: MetaTensor, other: MetaTensor) -> MetaTensor:
        _require_reflectors(x, tau)
        require_rank(x.ndim, other=other)
        *batch, size, _ = x.shape
        sizes = (size, other.shape[-1]) if self.left else (other.shape[-2], size)
        require_shape((*batch, *sizes), other=other)
        return other

    def compute(self, x: Array, tau: Array, other: Array) -> Array:
        if self.left:
            return reflected(x, tau, other, self.transpose)
        return adjoint(reflected(x, tau, adjoint(other), not self.transpose))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        left, other = draw.flag(), draw((*x.shape[:-1], draw.integer(1, 4)))
        other = other if left else transposed(other)
        return call(*_sample_reflectors(draw, x), other, left=left, transpose=draw.flag())
