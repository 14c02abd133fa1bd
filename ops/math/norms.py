"""Norms of vectors and matrices."""

from functools import partial

from ..base import *
from ..linalg.matrices import singular_values
from .axes import OverAxes
from .folding import DimReduction, Fold, Reduction

_NO_DIM = (1000,)
"""The value that an export has for None as the `dim` of NuclearNorm."""
ORDERS = (0.0, 0.5, 1.0, 2.0, 2.0, 3.0, math.inf)
"""The values of `p` in samples."""


def norm(x: Array, axes: Axes, p: float = 2) -> Array:
    """`sum(abs(x)**p)**(1/p)` in float64, free of overflow and underflow. Order 0 counts nonzeros."""
    if p == 0:
        return total(x != 0, axes)
    sizes = abs(double(x))
    if x.dtype in (np.float32, np.complex64) and 0 < p <= 6:  # float64 holds these powers of any float32
        return (sizes**p).sum(axes) ** (1 / p)
    extreme = sizes.max(axes, initial=0) if p > 0 else sizes.min(axes, initial=np.inf)
    if math.isinf(p):
        return extreme
    unit = np.where(np.isfinite(extreme) & (extreme > 0), extreme, 1)
    return unit * ((sizes / np.expand_dims(unit, axes)) ** p).sum(axes) ** (1 / p)


class VectorNorm(Fold):
    """A norm of the elements along some axes. It is real for complex numbers too."""

    dtypes = INEXACT

    def result_dtype(self, dtype: DType) -> DType:
        return real_for(dtype)

    @full_range
    def norm(self, x: Array, p: float, axis: Ints | None, keep: bool, least: float = 0) -> Array:
        norms = self.fold(x, axis, keep, partial(norm, p=p))
        return np.maximum(norms, least) if p and least else norms


@register
class LpNorm(VectorNorm):
    """`max(sum(abs(input)**p)**(1/p), epsilon)` along `axis`. With `p` 0, the number of nonzero elements."""

    axis: Ints
    p: Count = 2
    keep_dims: bool = False
    epsilon: float = 1e-12

    axis_forms = ("int", "tuple")
    sample_options = {"p": (0, 1, 2, 3, 4), "epsilon": (1e-12, 1e-12, 1.5)}

    def compute(self, input: Array) -> Array:
        return self.norm(input, self.p, self.axis, self.keep_dims, self.epsilon)


@register
class LpNormV2(VectorNorm):
    """`LpNorm` with arguments for attributes, and any real `p`."""

    sample_options = {"p": ORDERS, "epsilon": (1e-12, 1.5)}

    def compute(
        self,
        input: Array,
        p: float = 2,
        dim: Ints | None = None,
        keepdim: bool = False,
        epsilon: float = 1e-12,
    ) -> Array:
        return self.norm(input, p, dim, keepdim, epsilon)


@register
class Norm(VectorNorm):
    """`sum(abs(input)**p)**(1/p)` along `dim`.

    A `p` of 0 counts nonzeros. inf and -inf give the max and min of `abs(input)`.
    """

    axis_forms = DimReduction.axis_forms

    def infer(
        self, input: MetaTensor, p: float, dim: Ints | None, keepdim: bool, dtype: DType | None
    ) -> MetaTensor:
        require(dtype in (None, *INEXACT), f"`dtype` must be a float or complex, but got {dtype}", TypeError)
        return self.folded_type(input.like(dtype=dtype), dim, keepdim)

    def compute(
        self,
        input: Array,
        p: float = 2.0,
        dim: Ints | None = None,
        keepdim: bool = False,
        dtype: DType | None = None,
    ) -> Array:
        return self.norm(converted(input, dtype), p, dim, keepdim)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.choice(*ORDERS, -1.0, -math.inf) if x.size else 2.0,)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return DimReduction.sample_attributes(draw)


@register
class LinalgVectorNorm(Norm):
    """`Norm`, under the names of `linalg.vector_norm`."""

    def compute(
        self,
        x: Array,
        ord: float = 2,
        dim: Ints | None = None,
        keepdim: bool = False,
        dtype: DType | None = None,
    ) -> Array:
        return super().compute(x, ord, dim, keepdim, dtype)


@register
class EuclideanNorm(Reduction):
    """`sqrt(sum(abs(x)**2))` along `axes`, in the dtype of `x`. It is truncated for integers."""

    dtypes = NUMBERS
    omits = ("wide",)  # the norm need not fit the dtype

    def reduce(self, x: Array, axes: Axes) -> Array:
        # With scaling, a whole result could come out slightly too small, and then be truncated.
        return norm(x, axes) if x.dtype.kind in "fc" else np.sqrt(total(double(x) ** 2, axes))

    def compute(self, x: Array, axes: Ints) -> Array:
        return super().compute(x, axes)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw(shape) if draw.dtype.itemsize > 1 else draw.between(-1, 2, shape)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sample = super().sample(draw, x)
        return call(x, np.array(sample.args[1], np.int64, ndmin=1), **sample.attributes)


@register
class SquareSumAll(Op):
    """`sum(x**2)` and `sum(y**2)`, of two tensors of one shape."""

    dtypes = FLOATS
    refused_shapes = {"the shapes differ": [(3,), (4,)]}

    def infer(self, x: MetaTensor, y: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_shape(x.shape, y=y)
        return x.like(()), y.like(())

    def compute(self, x: Array, y: Array) -> tuple[Array, Array]:
        return total(double(x) ** 2, None), total(double(y) ** 2, None)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from (*draw.shapes(), (2999, 2))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape),)


@register
class NuclearNorm(VectorNorm):
    """The sum of the singular values of each matrix in the two axes `dim`."""

    dim: Annotated[Ints | None, Rule(lambda dim: None if dim == _NO_DIM else dim)] = None
    keepdim: bool = False

    omits = ("special",)
    axis_forms = ("pair",)

    def reduce(self, x: Array, axes: Axes) -> Array:
        matrices = np.moveaxis(x, axes, (-2, -1))
        return singular_values(matrices).sum(-1)

    def infer(self, x: MetaTensor) -> MetaTensor:
        require(len(self.dim or x.shape) == 2, f"`dim` must name two axes of {x.shape}, but is {self.dim}")
        require_min_rank(2, x=x)
        return self.folded_type(x, self.dim, self.keepdim)

    def compute(self, x: Array) -> Array:
        return self.fold(x, self.dim, self.keepdim)

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        return 10 * math.prod(result)  # LAPACK takes one matrix at a time

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (cls.sample(draw, draw(shape)) for shape in draw.shapes(min_rank=2))
        yield call(draw((3, 5)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the axes are the same", draw((2, 3)), dim=(0, -2))


@register
class Renorm(OverAxes):
    """Scales each slice along `dim` whose `p`-norm exceeds `maxnorm` down to that norm."""

    p: Annotated[int | float, POSITIVE]
    dim: int
    maxnorm: NonNegativeFloat

    dtypes = INEXACT
    omits = ("nan", "special")
    sample_options = {"p": (1, 2, 3), "maxnorm": (0.5, 2.0, 5.0)}

    @full_range
    def compute(self, x: Array) -> Array:
        others = tuple(axis for axis in range(x.ndim) if axis != self.dim % x.ndim)
        norms = np.expand_dims(norm(x, others, self.p), others)
        return np.where(norms <= self.maxnorm, x, double(x) / norms * self.maxnorm)
