"""Error functions, and the base of the ops that scipy.special has."""

from ..base import *


def erfc(x: Array) -> Array:
    """It keeps the range of a long double, and the subnormal results that scipy's flushes to zero."""
    from scipy import special

    def tail(x: Array) -> Array:
        return special.erfcx(x.astype(np.float64)) * np.exp(-x * x)

    return patched(special.erfc(x.astype(np.float64)).astype(x.dtype), x > 6, tail, x)


class Special(FloatUnary):
    """A real function that scipy.special has."""

    dtypes = BOOL + REALS

    function: str
    """Its name there."""

    def compute(self, x: Array) -> Array:
        from scipy import special

        return getattr(special, self.function)(double(x))


@register
class Erf(Special):
    """The error function: `2 / sqrt(pi)` times the integral of `exp(-t**2)` from 0 to `x`."""

    function = "erf"


@register
class Erfc(Special):
    """`1 - erf(x)`, accurate for large `x`."""

    def compute(self, x: Array) -> Array:
        return erfc(double(x))


@register
class Erfinv(Special):
    """The inverse of Erf. It is NaN outside [-1, 1]."""

    function = "erfinv"
    domain = (-0.99, 0.99)
