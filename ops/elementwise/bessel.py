"""Bessel functions."""

from ..base import *
from .special import Special


class SecondKind(Special):
    """It has no real value below 0. Back ends give NaN or an infinity there, so no sample is negative."""

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return np.asarray(abs(super().sample_data(draw, shape)))


def _hankel(order: int, x: Array) -> Array:
    """`J + iY` by its asymptotic series, which has all the digits of float64 from 25 on."""
    x, series = x.astype(np.float64), 1
    for k in range(20, 0, -1):
        series = 1 + series * 1j * ((4 * order**2 - (2 * k - 1) ** 2) / (8 * k) / x)
    # The phase is turned by a product, since subtracting pi / 4 from a large `x` would round it away.
    wave = (np.cos(x) + 1j * np.sin(x)) * (1 - 1j) * (-1j) ** order
    return series * wave / np.sqrt(x) / math.sqrt(math.pi)


class Oscillating(Special):
    """J or Y, whose phase scipy loses as `x` grows."""

    def compute(self, x: Array) -> Array:
        return patched(super().compute(x), np.isfinite(x) & (abs(x) > 25), self.far, x)

    def far(self, x: Array) -> Array:
        kind, order = self.function[0], int(self.function[1])
        if kind == "y":
            return np.imag(_hankel(order, x))
        return np.real(_hankel(order, abs(x))) * np.sign(x) ** order


class Growing(Special):
    """I, from its scaled form: `exp(|x|)` overflows before the result does."""

    def compute(self, x: Array) -> Array:
        x = double(x).clip(-1000, 1000)
        root = np.exp(abs(x) / 2)
        return super().compute(x) * root * root


class Decaying(SecondKind):
    """K, which scipy starts by halving `x`. That rounds a subnormal."""

    domain = (0.05, 9)

    def compute(self, x: Array) -> Array:
        return patched(super().compute(x), (x > 0) & (x < 1e-30), self.near_zero, x)

    def near_zero(self, x: Array) -> Array:
        return math.log(2) - np.euler_gamma - np.log(x) if self.function[1] == "0" else 1 / x


@register
class BesselJ0(Oscillating):
    """The Bessel function of the first kind and order 0."""

    function = "j0"


@register
class BesselJ1(Oscillating):
    """The Bessel function of the first kind and order 1."""

    function = "j1"


@register
class BesselY0(Oscillating, SecondKind):
    """The Bessel function of the second kind and order 0."""

    function = "y0"
    domain = (0.05, 12)


@register
class BesselY1(Oscillating, SecondKind):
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
class BesselI0(Growing):
    """The modified Bessel function of the first kind and order 0."""

    function = "i0e"


@register
class BesselI1(Growing):
    """The modified Bessel function of the first kind and order 1."""

    function = "i1e"


@register
class BesselK0(Decaying):
    """The modified Bessel function of the second kind and order 0."""

    function = "k0"


@register
class BesselK1(Decaying):
    """The modified Bessel function of the second kind and order 1."""

    function = "k1"


@register
class BesselK0e(BesselK0):
    """`exp(x) * BesselK0(x)`."""

    function = "k0e"


@register
class BesselK1e(BesselK1):
    """`exp(x) * BesselK1(x)`."""

    function = "k1e"
