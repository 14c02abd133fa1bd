"""Sums, products, means, extremes and truth values along axes."""

from ..base import *  # pyright: ignore[reportAssignmentType]  # an op here is called Any
from .folding import DimReduction, Fold, Reduction, WholeReduction


class Sum(Fold):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return total(x, axes)


class Product(Fold):
    omits = ("large", "offset", "huge", "tiny")  # where a running product overflows depends on its order

    def reduce(self, x: Array, axes: Axes) -> Array:
        return x.prod(axes, accumulator(x))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        if draw.dtype in INEXACT and max(shape, default=0) > 16:
            return draw.between(0.97, 1.03, shape)
        return draw(shape)


class Mean(Fold):
    @full_range
    def reduce(self, x: Array, axes: Axes) -> Array:
        if x.dtype.kind in "fc":
            return total(x, axes) / count(x.shape, axes)
        # The total of 64-bit integers may overflow where their mean does not.
        n = np.array(max(count(x.shape, axes), 1), accumulator(x))
        quotients, remainders = np.divmod(widest(x), n)
        carry, remainder = np.divmod(remainders.sum(axes), n)
        floor = quotients.sum(axes) + carry
        return floor + ((floor < 0) & (remainder > 0))


class Largest(Fold):
    dtypes = BOOL + REALS
    needs_an_element = True

    def reduce(self, x: Array, axes: Axes) -> Array:
        return x.max(axes)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        for end in (-np.inf, np.inf) if draw.flavour == "special" else ():  # beyond any finite start value
            yield cls.sample(draw, cast(np.full((2, 3), end), draw.dtype))


class Smallest(Largest):
    def reduce(self, x: Array, axes: Axes) -> Array:
        return x.min(axes)


class Some(Fold):
    """Whether some element is nonzero. As in MindSpore, uint8 gives uint8, and every other dtype bool."""

    background: ClassVar[bool] = False
    """The truth value that does not change the result. Samples hold mostly this, so that results vary."""

    def result_dtype(self, dtype: DType) -> DType:
        return dtype if dtype is dtypes.uint8 else dtypes.bool_

    def reduce(self, x: Array, axes: Axes) -> Array:
        return np.asarray(x.any(axes))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        rare = draw.rng.random(shape) * max((2, *shape)) < 0.7
        x = draw(shape)
        return cast(np.where(rare == cls.background, False, np.where(x == 0, True, x)), draw.dtype)


class Counting(DimReduction):
    """Bool, uint8 and the signed integers give int64. As in MindSpore, uint16 and uint32 stay as they are."""

    def result_dtype(self, dtype: DType) -> DType:
        return dtypes.int64 if dtype in (*BOOL, *SIGNED, dtypes.uint8) else dtype


@register
class ReduceSum(Sum, Reduction):
    """The sum along `axis`, in the dtype of `x`. No axis means all, or with `skip_mode` none."""

    skip_mode: bool = False

    def axes(self, axis: Ints | None, rank: int) -> Axes:
        return () if self.skip_mode and not axis else super().axes(axis, rank)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((2, 3)), (), keep_dims=draw.flag(), skip_mode=True)
        yield call(draw((2, 3)), draw.axis(2), skip_mode=True)


@register
class SumExt(Sum, Counting):
    """The sum along `dim`. Bool, uint8 and the signed integers give int64."""


@register
class Nansum(Counting):
    """The sum along `dim`, with NaN counted as 0."""

    def reduce(self, x: Array, axes: Axes) -> Array:
        return total(np.where(np.isnan(x), x.dtype.type(0), x), axes)


@register
class ReduceProd(Product, Reduction):
    """The product along `axis`, in the dtype of `x`."""


@register
class ProdExt(Product, Counting):
    """The product along `dim`. Bool, uint8 and the signed integers give int64."""

    axis_forms = ("None", "int")


@register
class ReduceMean(Mean, Reduction):
    """The mean along `axis`. It is truncated for integers, and NaN for an empty axis of floats."""


@register
class MeanExt(Mean, DimReduction):
    """The mean along `dim`. It is truncated for integers, unless `dtype` is a float."""


@register
class LogSumExp(Fold):
    """`log(sum(exp(input)))` along `dim`."""

    dtypes = BOOL + REALS
    to_float = True
    error_scale = "unit"

    def reduce(self, x: Array, axes: Axes) -> Array:
        peak = x.max(axes, keepdims=True, initial=-np.inf)
        shift = np.where(np.isfinite(peak), peak, 0)
        y = shift.squeeze(axes) + np.log(total(np.exp(x - shift), axes))
        if not (abs(y) < 0.125).any():
            return y
        # A result near 0 depends on the small terms, which are rounded away if added to the peak's 1.
        x = double(x)
        others = total(np.exp(x - shift) * (x != shift), axes) + (total(x == shift, axes) - 1)
        return shift.squeeze(axes) + np.log1p(others)

    def compute(self, input: Array, dim: Ints, keepdim: bool = False) -> Array:
        return self.fold(input, dim, keepdim)


@register
class ReduceMax(Largest, Reduction):
    """The largest element along `axis`. NaN propagates."""


@register
class ReduceMin(Smallest, Reduction):
    """The smallest element along `axis`. NaN propagates."""


@register
class Max(Largest, WholeReduction):
    """The largest of all elements. NaN propagates."""


@register
class Min(Smallest, WholeReduction):
    """The smallest of all elements. NaN propagates."""


@register
class ReduceAny(Some, Reduction):
    """Whether any element along `axis` is nonzero. uint8 gives uint8."""


@register
class ReduceAll(Some, Reduction):
    """Whether every element along `axis` is nonzero."""

    background = True

    def result_dtype(self, dtype: DType) -> DType:
        return dtypes.bool_

    def reduce(self, x: Array, axes: Axes) -> Array:
        return np.asarray(x.all(axes))

    def compute(self, input: Array, axis: Ints | None = None) -> Array:
        return super().compute(input, axis)


@register
class Any(Some, WholeReduction):
    """Whether any element is nonzero. uint8 gives uint8."""


@register
class AnyExt(Some):
    """Whether any element along `dim` is nonzero. uint8 gives uint8."""

    axis_forms = ("int",)

    def infer(self, input: MetaTensor, dim: int, keepdim: bool) -> MetaTensor:
        return self.folded_type(input, (dim,), keepdim)

    def compute(self, input: Array, dim: int, keepdim: bool = False) -> Array:
        return self.fold(input, (dim,), keepdim)
