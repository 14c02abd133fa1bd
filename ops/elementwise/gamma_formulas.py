"""The relatives of the gamma function in float64, also where scipy loses digits or range."""

from decimal import Context, Decimal, localcontext

from ..base import *

_BERNOULLI = {2: (1, 6), 4: (-1, 30), 6: (1, 42), 8: (-1, 30), 10: (5, 66), 12: (-691, 2730), 14: (7, 6)}
_STEPS = 120
"""How far a recurrence moves `x` up, so that a series with these Bernoulli numbers has 32 digits."""


def lgamma(x: Array) -> Array:
    from scipy import special

    def by_series(x: Array) -> Array:
        return special.loggamma(x.astype(np.complex128)).real  # only this form expands around 1 and 2

    y = np.where(np.isinf(x), np.inf, special.gammaln(double(x)))
    y = patched(y, (x > 0.8) & (x < 2.2), by_series, x)
    y = patched(y, abs(x) < 1e-30, lambda x: -np.log(abs(x)), x)
    return _at_negative_zeros(y, x, lambda x: _decimal_lgamma(x) - _decimal_lgamma(Decimal(1)))


def digamma(x: Array) -> Array:
    from scipy import special

    def reflected(x: Decimal) -> Decimal:
        return (
            _decimal_digamma(1 - x) + _decimal_digamma(x - math.floor(x)) - _decimal_digamma(math.ceil(x) - x)
        )

    return _at_negative_zeros(_reflected(special.digamma, -1, double(x)), x, reflected)


def polygamma(order: int, x: Array) -> Array:
    """`(-1) ** (order + 1) * order! * zeta(order + 1, x)`."""
    from scipy import special

    def size(x: Array) -> Array:
        sums, factorial = special.zeta(order + 1, x), special.gamma(order + 1)
        in_range = (sums > 1e-290) & np.isfinite(factorial)
        return patched(factorial * sums, (x > 0) & (x < np.inf) & ~in_range, by_logarithms, x)

    def by_logarithms(x: Array) -> Array:
        return np.exp(special.gammaln(order + 1) + _log_zeta(order + 1, x))

    return (-1) ** (order + 1) * _reflected(size, (-1) ** (order + 1), double(x)) if order else digamma(x)


def zeta(s: Array, q: Array) -> Array:
    from scipy import special

    s, q = double(s), double(q)

    def sums(q: Array) -> Array:
        y = special.zeta(s, q)
        lost = ~(y > 1e-290) | (s < 1.01)  # scipy underflows early, and cuts a slow sum short
        return patched(
            y,
            lost & (s > 1) & (q > 0) & np.isfinite(s) & np.isfinite(q),
            lambda s, q: np.exp(_log_zeta(s, q)),
            s,
            q,
        )

    return _reflected(sums, (-1.0) ** s, q)


def incomplete_gamma(a: Array, x: Array, upper: bool) -> Array:
    """The share of the gamma integral that lies below `x`, or above it."""
    share, far = _share(double(a), double(x), upper)
    return patched(share, far, lambda a, x: np.exp(_log_far_share(a, x, upper)), a, x)


def incomplete_gamma_slope(a: Array, x: Array) -> Array:
    """The derivative by `a` of the lower share, from the logarithm of the smaller one, which is smooth."""
    a, x = np.where(a > 0, np.maximum(double(a), 1e-30), np.nan), double(x)  # it is constant below that
    a, x = np.broadcast_arrays(a, x)
    is_lower, slope = _share(a, x, upper=False)[0] < 0.5, np.empty(a.shape)
    slope[is_lower] = _slope(a[is_lower], x[is_lower], upper=False)
    slope[~is_lower] = -_slope(a[~is_lower], x[~is_lower], upper=True)
    return slope


def _slope(a: Array, x: Array, upper: bool) -> Array:
    step, weights = 1e-3 * np.minimum(a, np.sqrt(a)), {-2: 1, -1: -8, 1: 8, 2: -1}
    rise = sum(weight * _log_share(a + i * step, x, upper) for i, weight in weights.items())
    log_share = _log_share(a, x, upper)
    return np.where(log_share < -900, 0, np.sign(rise) * np.exp(log_share + np.log(abs(rise) / (12 * step))))


def _share(a: Array, x: Array, upper: bool) -> tuple[Array, Array]:
    """scipy's value, and where that lies so far out in a tail that it may have been flushed to zero."""
    from scipy import special

    share = np.where((a > 0) & (x >= 0), (special.gammaincc if upper else special.gammainc)(a, x), np.nan)
    beyond = (x > a + 30) & (x < np.inf) if upper else (x > 0) & (x < a)
    return share, beyond & (share < 1e-200) & (a < 1e6)


def _log_share(a: Array, x: Array, upper: bool) -> Array:
    share, far = _share(a, x, upper)
    return patched(np.log(share), far, lambda a, x: _log_far_share(a, x, upper), a, x)


def _log_far_share(a: Array, x: Array, upper: bool) -> Array:
    """By a continued fraction, which converges quickly far from the mean."""
    from scipy import special

    rest = 0
    for n in range(20, 0, -1):
        rest = n * (a - n) / (x - a + 2 * n + 1 + rest) if upper else n * x / (a - x + n + rest)
    divisor = x - a + 1 + rest if upper else a - x + rest
    return a * np.log(x) - x - (special.gammaln(a.astype(np.float64) + 1) - np.log(a)) - np.log(divisor)


def _reflected(sums: Callable[[Array], Array], sign: Array | float, x: Array) -> Array:
    """A sum over `x + n` for `n >= 0`, whose terms change by `sign` when they are mirrored in 0.

    For a negative `x` it is put together from positive ones, so that its cost does not grow with `x`.
    """
    between_poles = (x < 0) & (x != np.floor(x))
    if not between_poles.any():
        return sums(x)
    above = sums(np.where(between_poles, x - np.floor(x), x))
    below, beyond = (sums(np.where(between_poles, start, 1)) for start in (np.ceil(x) - x, 1 - x))
    return np.where(between_poles, above + sign * below - sign * beyond, above)


def _log_zeta(s: Array | int, q: Array) -> Array:
    """By the Euler-Maclaurin formula, with each term relative to the first."""
    *terms, last = (np.exp(-s * np.log1p(n / q)) for n in range(_STEPS + 1))
    end = q + _STEPS
    rest, factor = end / (s - 1) + 0.5, s / end / 2
    for k, (top, bottom) in _BERNOULLI.items():
        rest = rest + factor * top / bottom
        factor = factor * ((s + k - 1) / end / (k + 1)) * ((s + k) / end / (k + 2))
    return np.log(sum(terms) + np.where(last > 1e-100, last * rest, 0)) - s * np.log(q)


def _at_negative_zeros(y: Array, x: Array, formula: Callable[[Decimal], Decimal]) -> Array:
    """Near those zeros the terms cancel, so a float64 `x` needs more digits than any float has."""

    def each(x: Array) -> Array:
        distinct, places = np.unique(x, return_inverse=True)
        with localcontext(Context(prec=45)):
            return np.array([float(formula(Decimal(float(value)))) for value in distinct])[places]

    return patched(y, (x < 0) & (abs(y) < 2**-7), each, x) if x.dtype == np.float64 else y


def _decimal_lgamma(x: Decimal) -> Decimal:
    """By Stirling's series, without its constant term."""
    z = x + _STEPS
    series = sum(top / (bottom * k * (k - 1) * z ** (k - 1)) for k, (top, bottom) in _BERNOULLI.items())
    steps = math.prod((x + n for n in range(_STEPS)), start=Decimal(1))
    return (z - Decimal("0.5")) * z.ln() - z + series - Decimal(abs(steps)).ln()


def _decimal_digamma(x: Decimal) -> Decimal:
    z = x + _STEPS
    series = sum(top / (bottom * k * z**k) for k, (top, bottom) in _BERNOULLI.items())
    return z.ln() - 1 / (2 * z) - series - sum(1 / (x + n) for n in range(_STEPS))
