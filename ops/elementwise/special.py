"""Error functions and Bessel functions."""

import numpy as np

from ..base import BOOL, REALS, Array, Draw, FloatUnary, Shape, register


class Special(FloatUnary):
    """A real function that scipy.special has."""

    dtypes = BOOL + REALS

    function: str
    """Its name there."""

    def compute(self, x: Array) -> Array:
        from scipy import special

        return getattr(special, self.function)(x)


class SecondKind(Special):
    """It has no real value below 0. NaN and an infinity are both in use there, so samples stay away."""

    @classmethod
    def argument(cls, draw: Draw, shape: Shape) -> Array:
        return np.asarray(abs(super().argument(draw, shape)))


@register
class Erf(Special):
    """The error function: `2 / sqrt(pi)` times the integral of `exp(-t**2)` from 0 to `x`."""

    function = "erf"


@register
class Erfc(Special):
    """`1 - erf(x)`, accurate for large `x`."""

    function = "erfc"


@register
class Erfinv(Special):
    """The inverse of Erf. It is NaN outside [-1, 1]."""

    function = "erfinv"
    domain = (-0.99, 0.99)


@register
class BesselJ0(Special):
    """The Bessel function of the first kind and order 0."""

    function = "j0"


@register
class BesselJ1(Special):
    """The Bessel function of the first kind and order 1."""

    function = "j1"


@register
class BesselY0(SecondKind):
    """The Bessel function of the second kind and order 0."""

    function = "y0"
    domain = (0.05, 12)


@register
class BesselY1(SecondKind):
    """The Bessel function of the second kind and order 1."""

    function = "y1"
    domain = (0.05, 12)


@register
class BesselI0e(Special):
    """`exp(-|x|) * BesselI0(x)`."""

    function = "i0e"


@register
class BesselI1e(Special):
    """`exp(-|x|) * BesselI1(x)`."""

    function = "i1e"


@register
class BesselI0(Special):
    """The modified Bessel function of the first kind and order 0."""

    function = "i0"

    def compute(self, x: Array) -> Array:
        return np.where(np.isinf(x), np.inf, super().compute(x))


@register
class BesselI1(Special):
    """The modified Bessel function of the first kind and order 1."""

    function = "i1"

    def compute(self, x: Array) -> Array:
        return np.where(np.isinf(x), x, super().compute(x))


@register
class BesselK0(SecondKind):
    """The modified Bessel function of the second kind and order 0."""

    function = "k0"
    domain = (0.05, 9)


@register
class BesselK1(SecondKind):
    """The modified Bessel function of the second kind and order 1."""

    function = "k1"
    domain = (0.05, 9)


@register
class BesselK0e(BesselK0):
    """`exp(x) * BesselK0(x)`."""

    function = "k0e"


@register
class BesselK1e(BesselK1):
    """`exp(x) * BesselK1(x)`."""

    function = "k1e"
