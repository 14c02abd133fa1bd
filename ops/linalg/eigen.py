"""Singular values and eigenvalues, with their vectors."""

from ..base import *
from .matrices import Factorization, adjoint, near, orthonormal, require_square, singular_values, where_finite


def _are_eigenvectors(vectors: Array, values: Array, a: Array) -> bool:
    """Whether `a @ vectors = vectors * values`, relative to `a`, since a value may be 0."""
    residual = double(a) @ double(vectors) - double(vectors) * double(values)[..., None, :]
    return near(double(a) + residual / max(a.shape[-1], 1), a, vectors.dtype)


@register
class Svd(Factorization):
    """Descending singular values `s` and orthonormal `u` and `v`, with `input = u @ diag(s) @ v.H`.

    `s` has the dtype of `input`, even a complex one. Without `compute_uv`, `u` and `v` are `[0]`.
    """

    full_matrices: bool = False
    compute_uv: bool = True

    sample_options = {"full_matrices": (False, True), "compute_uv": (True, True, False)}
    sample_large = 389

    @property
    def unspecified(self) -> tuple[int, ...]:
        return () if self.compute_uv else (1, 2)

    def infer(self, input: MetaTensor) -> tuple[MetaTensor, ...]:
        require_min_rank(2, input=input)
        *batch, rows, columns = input.shape
        rank = min(rows, columns)
        vectors = [(*batch, size, size if self.full_matrices else rank) for size in (rows, columns)]
        return tuple(map(input.like, [(*batch, rank), *(vectors if self.compute_uv else [(1,), (1,)])]))

    def compute(self, input: Array) -> tuple[Array, Array, Array]:
        if not self.compute_uv:
            return singular_values(input), np.zeros(1), np.zeros(1)
        u, s, vh = where_finite(lambda a: np.linalg.svd(a, self.full_matrices), input)
        return s, u, adjoint(vh)

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        return 10 * math.prod(result[:-1])  # LAPACK takes one matrix at a time

    def admits(self, result: Any, input: Array) -> bool | None:
        if not self.compute_uv:
            return None
        s, u, v = result
        left, right = (double(vectors[..., : s.shape[-1]]) for vectors in (u, v))
        return (
            near(s, singular_values(double(input)), s.dtype)
            and orthonormal(u)
            and orthonormal(v)
            and near(left * double(s)[..., None, :] @ adjoint(right), input, s.dtype)
        )


@register
class Eigh(Factorization):
    """The ascending eigenvalues of the Hermitian matrix that one triangle of `a` gives, in the dtype of `a`.

    With `compute_eigenvectors`, also the orthonormal eigenvectors, as columns. For a complex matrix any
    order is right: MindSpore promises none, and sorts by magnitude.
    """

    compute_eigenvectors: bool = True
    lower: bool = True

    sample_square = True
    sample_batches = False  # MindSpore defines it for one matrix

    def hermitian(self, a: Array) -> Array:
        triangle = np.tril(double(a) if self.lower else adjoint(double(a)))
        return np.where(np.eye(a.shape[-1], dtype=bool), np.real(triangle), triangle + adjoint(triangle))

    def values(self, a: Array) -> Array:
        return where_finite(lambda a: [np.linalg.eigvalsh(a)], self.hermitian(a))[0]

    def infer(self, a: MetaTensor) -> Any:
        require_square(a=a)
        values = a.like(a.shape[:-1])
        return (values, a) if self.compute_eigenvectors else values

    def compute(self, a: Array) -> Any:
        if not self.compute_eigenvectors:
            return self.values(a)
        return tuple(where_finite(np.linalg.eigh, self.hermitian(a)))

    def admits(self, result: Any, a: Array) -> bool | None:
        is_complex = a.dtype.kind == "c"
        if not self.compute_eigenvectors:
            return near(np.sort(result), self.values(a), a.dtype) if is_complex else None
        values, vectors = result
        return (
            near(np.sort(values) if is_complex else values, self.values(a), a.dtype)
            and orthonormal(vectors)
            and _are_eigenvectors(vectors, values, self.hermitian(a))
        )

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        a = cast(np.where(np.eye(x.shape[-1], dtype=bool), np.real(double(x)), double(x)), draw.dtype)
        return call(a, compute_eigenvectors=draw.flag(), lower=draw.flag())


@register
class SelfAdjointEig(Factorization):
    """`Eigh` of the lower triangle, with ascending values. The vectors count only with `compute_v`."""

    compute_v: bool = True

    sample_square = True
    sample_options = {"compute_v": (True, True, False)}

    @property
    def unspecified(self) -> tuple[int, ...]:
        return () if self.compute_v else (1,)

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        return Eigh().infer(x)

    def compute(self, x: Array) -> tuple[Array, Array]:
        return Eigh().compute(x) if self.compute_v else (Eigh().values(x), np.zeros(x.shape))

    def admits(self, result: Any, x: Array) -> bool | None:
        if not self.compute_v:
            return None
        return near(result[0], Eigh().values(x), x.dtype) and Eigh().admits(result, x)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return cast(Eigh().hermitian(draw(shape)), draw.dtype)


@register
class Eig(Factorization):
    """The complex eigenvalues of `x` in any order, and with `compute_v` unit eigenvectors as columns."""

    compute_v: bool = False

    omits = ONLY_PLAIN  # other data makes it ill-conditioned
    sample_square = True
    sample_options = {"compute_v": (False, True)}
    sample_large = 261
    longest_axis = 4200  # `admits` takes one matrix at a time

    @property
    def unspecified(self) -> tuple[int, ...]:
        return () if self.compute_v else (1,)

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_square(x=x)
        dtype = complex_for(x.dtype)
        return x.like(x.shape[:-1], dtype), x.like(x.shape if self.compute_v else (), dtype)

    def compute(self, x: Array) -> tuple[Array, ...]:
        if self.compute_v:
            return tuple(where_finite(np.linalg.eig, x))
        return *where_finite(lambda a: [np.linalg.eigvals(a)], x), np.zeros(())

    def admits(self, result: Any, x: Array) -> bool:
        from scipy.optimize import linear_sum_assignment

        values, vectors = result
        if not np.isfinite(values).all():
            return False
        right = np.linalg.eigvals(double(x))
        for batch in np.ndindex(x.shape[:-2]):
            _, order = linear_sum_assignment(abs(values[batch][:, None] - right[batch]))
            if not near(values[batch], right[batch][order], values.dtype):
                return False
        if not self.compute_v:
            return True
        lengths = np.linalg.norm(vectors, axis=-2)
        return near(lengths, np.ones(lengths.shape), values.dtype) and _are_eigenvectors(vectors, values, x)
