"""Rounding, and other ops on the grid of floats."""

from ..base import *


class Rounding(Unary):
    """A rounding to whole numbers, which leaves integers as they are."""

    dtypes = BOOL + REALS

    def compute(self, x: Array) -> Array:
        return self.rounded(x) if x.dtype.kind == "f" else x

    def rounded(self, x: Array) -> Array:
        raise NotImplementedError


@register
class Floor(Rounding):
    """The largest whole number that is not above `x`."""

    def rounded(self, x: Array) -> Array:
        return np.floor(x)


@register
class Ceil(Rounding):
    """The smallest whole number that is not below `x`."""

    def rounded(self, x: Array) -> Array:
        return np.ceil(x)


@register
class Trunc(Rounding):
    """`x` without its fraction."""

    def rounded(self, x: Array) -> Array:
        return np.trunc(x)


@register
class Rint(Rounding):
    """The nearest whole number. A half goes to the even one."""

    def rounded(self, x: Array) -> Array:
        return np.rint(x)


@register
class Round(Unary):
    """The nearest multiple of `10**-decimals`. A half goes to the even one."""

    dtypes = REALS

    def compute(self, x: Array, decimals: int = 0) -> Array:
        if x.dtype.kind != "f":
            return x if decimals >= 0 else _nearest_multiple(x, 10 ** min(-decimals, 20))
        if decimals == 0:
            return np.rint(x)
        rounded = np.round(x.astype(np.float64), max(decimals, -308))
        return np.where(np.isfinite(rounded), rounded, x)  # what overflows when scaled has no such digits

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        for decimals in (0, 2, -1) if draw.dtype in FLOATS else (0,):
            yield call(draw((9,)), decimals)


def _nearest_multiple(x: Array, step: int) -> Array:
    """In Python's integers, since neither `step` nor the sums need fit the dtype."""
    count, rest = x.ravel().astype(object) // step, x.ravel().astype(object) % step
    nearest = (count + (2 * rest + count % 2 > step)) * step
    return (nearest % 2**64).astype(np.uint64).reshape(x.shape)


@register
class Frac(Unary):
    """`x - trunc(x)`, which has the sign of `x`."""

    dtypes = REALS

    def compute(self, x: Array) -> Array:
        return x - np.trunc(x) if x.dtype.kind == "f" else np.zeros_like(x)


@register
class NextAfter(Binary):
    """The float that is next to `x` in the direction of `y`."""

    dtypes = FLOATS
    widens = False
    form = "alike"
    error_scale = "none"

    def compute(self, x: Array, y: Array) -> Array:
        return np.nextafter(x, y)


@register
class NanToNum(Unary):
    """`x` with numbers in place of NaN and the infinities: by default 0 and the ends of the dtype."""

    nan: float | None = None
    posinf: float | None = None
    neginf: float | None = None

    dtypes = BOOL + REALS
    widens = False
    sample_options = dict.fromkeys(("nan", "posinf", "neginf"), (..., ..., 0.0, -2.5, 7.0))

    def compute(self, x: Array) -> Array:
        if x.dtype.kind in "biu":
            return x
        largest = np.nextafter(np.array(np.inf, x.dtype), np.zeros((), x.dtype))
        places = np.isnan(x), x == np.inf, x == -np.inf
        chosen = zip((self.nan, self.posinf, self.neginf), (0, largest, -largest))
        return np.select(
            places, [np.array(usual if own is None else own, x.dtype) for own, usual in chosen], x
        )
