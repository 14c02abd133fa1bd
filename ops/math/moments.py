"""Deviations from the mean, variances and standard deviations."""

from functools import partial

from ..base import *
from ..base.precision import rounding_error
from .axes import OverAxes
from .folding import DimReduction, Fold
from .norms import norm
from .reduction import Mean


def _deviations(x: Array, axes: Axes) -> Array:
    """`x` minus its mean. `mean(x**2) - mean(x)**2` would cancel."""
    for _ in range(1 if x.itemsize < 8 else 2):  # in float64, a second pass removes the mean's rounding error
        x = x - total(x, axes, keepdims=True) / count(x.shape, axes)
    return x


@full_range
def variance(x: Array, axes: Axes, correction: int) -> Array:
    return total(_deviations(x, axes) ** 2, axes) / max(count(x.shape, axes) - correction, 0)


@full_range
def standard_deviation(x: Array, axes: Axes, correction: int) -> Array:
    return norm(_deviations(x, axes), axes) / np.sqrt(max(count(x.shape, axes) - correction, 0))


@register
class ReduceStd(Fold):
    """The standard deviation and the mean along `axis`. `unbiased` divides by `n - 1`."""

    axis: Ints = ()
    unbiased: bool = True
    keep_dims: bool = False

    dtypes = FLOATS
    sample_options = {"unbiased": (False, True)}

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, ...]:
        return (self.folded_type(x, self.axis, self.keep_dims),) * 2

    def compute(self, x: Array) -> tuple[Array, Array]:
        return StdMean().compute(x, self.axis, self.unbiased, self.keep_dims)


@register
class Var(Mean):
    """`sum((input - mean)**2) / (n - correction)` along `dim`."""

    dtypes = FLOATS
    spread = staticmethod(variance)
    with_mean: ClassVar[bool] = False
    axis_forms = DimReduction.axis_forms

    def infer(self, input: MetaTensor, dim: Ints | None, correction: int, keepdim: bool) -> Any:
        result = self.folded_type(input, dim, keepdim)
        return (result, result) if self.with_mean else result

    def compute(
        self, input: Array, dim: Ints | None = None, correction: int = 1, keepdim: bool = False
    ) -> Any:
        spread = self.fold(input, dim, keepdim, partial(self.spread, correction=correction))
        return (spread, self.fold(input, dim, keepdim)) if self.with_mean else spread

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        """With no degree of freedom left, a sum of squares that underflows decides between NaN and inf."""
        return {"correction": draw.choice(0, 1, 1, 1 if draw.flavour == "tiny" else 2)}


@register
class VarMean(Var):
    """The variance and the mean along `dim`."""

    with_mean = True


@register
class Std(Var):
    """`sqrt(sum((input - mean)**2) / (n - correction))` along `dim`."""

    spread = staticmethod(standard_deviation)


@register
class StdMean(Std):
    """The standard deviation and the mean along `dim`."""

    with_mean = True


@register
class Centralization(OverAxes):
    """`x` minus its mean along `axis`, or over all axes if that is empty."""

    dtypes = FLOATS
    omits = ("special", "huge")
    axis_forms = ("()", "int", "tuple")

    def compute(self, x: Array, axis: Ints = ()) -> Array:
        axes = axes_of(axis, x.ndim)[: x.ndim] or tuple(range(x.ndim))
        mean = total(x, axes, keepdims=True) / count(x.shape, axes)
        return _deviations(x, axes) + rounding_error(mean)
