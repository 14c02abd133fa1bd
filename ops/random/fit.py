"""Whether a kernel's result could have come from a distribution.

Each value must be possible. The distribution function then turns it into a uniform number, which is known
only within a range because kernels round, and `uniformity` tests those.
"""

from ..base import *
from . import laws
from .integers import whole_numbers
from .laws import wide
from .uniformity import Draws, counts_fit, look_random, look_uniform, own_generator, runs_fit

_SINGLE = 2.0**-20
"""The error that a few float32 steps leave in a number of order 1. A float64 kernel may take them too."""

_UNITS = {dtypes.float16: 2.0**-10, dtypes.bfloat16: 2.0**-7}


def unit(*kinds: DType) -> float:
    """The relative error of a rounding in either direction, in the coarsest of these dtypes."""
    return max(_UNITS.get(kind, _SINGLE) for kind in kinds)


def stored(parameter: laws.Parameter, dtype: DType) -> Array:
    """The parameter as a kernel for `dtype` may keep it."""
    rounded = wide(cast(parameter, dtype if dtype in _UNITS else dtypes.float32))
    return np.where(np.isfinite(rounded), rounded, parameter)


def float_range(dtype: DType) -> tuple[float, float]:
    """The smallest normal number, below which a kernel may give 0, and the largest number."""
    from ml_dtypes import finfo

    limits = finfo(dtype.numpy)
    return float(limits.tiny), float(limits.max)


def follows(law: laws.Law, result: Array) -> bool:
    if not result.size:
        return True
    if isinstance(law, laws.Uniform | laws.Continuous | laws.Gamma) and _dtype(result) not in FLOATS:
        return False
    result = np.atleast_1d(result)
    with np.errstate(all="ignore"):
        return bool(_TESTS[type(law)](law, result))


def _dtype(x: Array) -> DType:
    return dtypes.dtype(x.dtype)


def _ulps(values: Array, dtype: DType) -> Array:
    """The step from each float64 value to the next one of `dtype`, away from 0."""
    powers = (values.view(np.int64) & (0x7FF << 52)).view(np.float64)
    powers *= unit(dtype)
    return powers


def _around(values: Array, dtype: DType) -> tuple[Array, Array]:
    """The ends of the range of numbers that each element may have been rounded or truncated from."""
    tiny, largest = float_range(dtype)
    finite = values.clip(-largest, largest)
    error = _ulps(finite, dtype)
    np.maximum(error, tiny, out=error)
    low, high = finite - error, np.add(finite, error, out=error)
    low[finite == -largest], high[finite == largest] = -np.inf, np.inf
    return low, high


def _rounded_fit(values: Array, low: Array, high: Array) -> bool:
    """For draws whose distribution function is from `low` to `high`. It changes both arrays."""
    low -= _SINGLE
    high += _SINGLE
    return look_random(Draws(low, high)) and runs_fit(values, high - low)


def steps_fit(values: Array, below: Array, up_to: Array, error: float = _SINGLE, split: float = 0.5) -> bool:
    """For discrete draws, given the distribution function just before each and at it, within `error`."""
    chances, points = up_to - below, own_generator().random(values.shape)
    points *= chances
    points += below
    chances += 2 * error
    return look_random(Draws(points - error, points + error, split)) and runs_fit(values, chances)


def _thinned(values: Array, *parameters: Array, most: int = 2**15) -> tuple[Array, ...]:
    """About `most` elements, for a slow distribution function. They keep short lags, tiles and the tail."""
    if values.size <= most * 5 // 4:
        return values, *parameters
    places = np.arange(values.size)
    kept = ((places & 1023) < max(1024 * most // values.size, 1)) | (places >= values.size - 1024)
    return tuple(
        np.broadcast_to(each, values.shape)[kept.reshape(values.shape)] for each in (values, *parameters)
    )


def _uniform(law: laws.Uniform, result: Array) -> bool:
    dtype, values, width = _dtype(result), wide(result), law.high - law.low
    start, stop = float(stored(law.low, dtype)), float(stored(law.high, dtype))
    nearest = float(cast(law.low, dtype))
    least = law.low if start == law.low else law.low - abs(law.low) * unit(dtype) - float_range(dtype)[0]
    end = max(law.high, stop) if dtype is dtypes.float64 else law.high
    if not ((values >= least) & ((values < end) | (values == nearest))).all():
        return False
    if not width:
        return True
    # A half float may be made from only as many random bits as it has digits.
    coarse = unit(dtype) / 2
    error = abs(start - law.low) + abs(stop - law.high) + coarse * width / 2
    if (law.low, law.high) != (0, 1):
        error += unit(dtype) * width  # the width, and its product with the draw, are rounded
    # A kernel that gives `low` for what rounds up to `high` turns the distribution by that much.
    turn = abs(law.high) * unit(dtype) / 2
    low, high = _around(values, dtype)
    low -= law.low + error
    high -= law.low - error - max(turn, coarse * width / 2) - coarse * width / 2
    low /= width
    high /= width
    return _rounded_fit(values, low.clip(0, 1, out=low), high.clip(0, 1, out=high))


def _continuous(law: laws.Continuous, result: Array) -> bool:
    dtype, values = _dtype(result), wide(result)
    low, high = _around(values, dtype)
    if law.logarithmic:
        low, high = np.log(low.clip(0)), np.log(high)
    # The parameters are rounded, and so are the standard draw and its product with the scale.
    shift = abs(stored(law.location, dtype) - law.location) + law.doubt * law.scale
    shift = shift + abs(law.location) * (unit(dtype) if law.logarithmic else _SINGLE)
    roundings = 2 if law.logarithmic else int(np.any(law.location) or np.any(law.scale != 1))
    stretch = np.fmax(abs(stored(law.scale, dtype) / law.scale - 1), 0) + law.doubt + roundings * unit(dtype)
    for z, sign in (low, -1), (high, 1):
        z -= law.location - sign * shift
        z /= law.scale  # a scale of 0 sends the two to both ends, or both to one
        z.clip(-1e150, 1e150, out=z)
        z += abs(z) * (sign * stretch)
    if (lawless := ~np.isfinite(law.location + law.scale)).any():  # then any result is right
        low, high = np.where(lawless, -np.inf, low), np.where(lawless, np.inf, high)
    least, most = law.reach
    if not ((high >= least) & (low <= most)).all():
        return False
    return _rounded_fit(values, law.cdf(low), law.cdf(high))


def _far(mean: Array) -> Array:
    """Gamma and Poisson draws with this mean and variance are further from it less than once in 1e20."""
    return 10 * np.sqrt(mean) + 50


def _gamma(law: laws.Gamma, result: Array) -> bool:
    from scipy.special import gammainc

    dtype, values = _dtype(result), wide(result)
    most = (law.alpha + _far(law.alpha)) * law.scale * (1 + unit(dtype))
    if not ((values >= 0) & ((values <= most) | (most >= float_range(dtype)[1]))).all():
        return False
    values, alpha, scale = _thinned(values, law.alpha, law.scale)
    (low, high), stretch = _around(values, dtype), unit(dtype) * np.any(scale != 1)
    below = gammainc(alpha, low.clip(0) * (1 - stretch) / scale)
    up_to = gammainc(alpha, high * (1 + stretch) / scale)
    lawless = ~np.isfinite(alpha + scale)
    return _rounded_fit(values, np.where(lawless, 0, below), np.where(lawless, 1, up_to))


def _poisson(law: laws.Poisson, result: Array) -> bool:
    from scipy.special import pdtr

    def cdf(counts: Array, rate: Array) -> Array:
        return np.where(counts < 0, 0, pdtr(counts.clip(0, 1e300), rate))

    dtype, values = _dtype(result), wide(result)
    is_exact = values.max() < whole_numbers(dtype)[1] or dtype not in FLOATS
    low, high = (values, values) if is_exact else _around(values, dtype)
    reach = _far(law.rate) * (law.rate > 0)
    near = (high >= law.rate - reach) & (low <= law.rate + reach)
    if not (near & (values >= 0) & (values == np.floor(values))).all():
        return False
    values, low, high, rate = _thinned(values, low, high, law.rate)
    if not is_exact:
        return _rounded_fit(values, cdf(np.ceil(low) - 1, rate), cdf(high, rate))
    split = float(np.clip(np.exp(-rate).mean(), 0.5, 1 - _SINGLE))
    return steps_fit(values, cdf(values - 1, rate), cdf(values, rate), split=split)


def _bernoulli(law: laws.Bernoulli, result: Array) -> bool:
    values, q = result.astype(np.float32), 1 - law.p
    ones = values == 1
    if not np.array_equal(values, ones) or not ((ones & (law.p > 0)) | (~ones & (q > 0))).all():
        return False
    # This covers a rounded `p`, and a comparison with a uniform half float.
    error = unit(law.dtype, _dtype(result)) / 2
    split = float(np.clip(q.mean(), _SINGLE, 1 - _SINGLE))
    return steps_fit(ones, ones * q, np.maximum(ones, q), error, split)


def _integers(law: laws.Integers, result: Array) -> bool:
    dtype, span = _dtype(result), law.high - law.low
    if dtype in FLOATS:
        values, (least, most) = wide(result), whole_numbers(dtype)
        if not (np.isfinite(values) & (values == np.floor(values))).all():
            return False
        if law.low < least or law.high - 1 > most:  # the dtype rounds them
            low, high = _around(values, dtype)
            below, up_to = (np.ceil(low) - law.low) / span, (np.floor(high) + 1 - law.low) / span
            inside = ((up_to > 0) & (below < 1)).all()
            return bool(inside) and _rounded_fit(values, below.clip(0, 1), up_to.clip(0, 1))
        result = values.astype(np.int64)
    if int(result.min()) < law.low or int(result.max()) >= law.high:
        return False
    offsets = result.astype(np.uint64) - np.uint64(law.low % 2**64)
    # The distribution function shows little of one value among many, or of the lowest bits.
    if span <= result.size // 16:
        residues, chances = offsets, np.full(span, 1 / span)
    else:
        residues, chances = offsets & np.uint64(255), (span // 256 + 0.0 + (np.arange(256) < span % 256))
        chances /= float(span)
    counts, below = (
        np.bincount(residues.ravel().astype(np.intp), minlength=len(chances)),
        offsets / float(span),
    )
    return counts_fit(counts, counts, result.size, chances) and steps_fit(offsets, below, below + 1 / span)


def _categorical(law: laws.Categorical, result: Array) -> bool:
    sums, picks = law.cumulative(), np.atleast_2d(result).astype(np.intp)
    weights, classes = np.atleast_2d(wide(law.weights)), law.weights.shape[-1]
    if picks.min() < 0 or picks.max() >= classes:
        return False
    # Kernels round the weights, their running sums and the uniform number.
    error = 1.5 * unit(law.dtype or _dtype(law.weights)) + math.sqrt(classes) * _SINGLE
    if not law.replacement:
        if not _successive(weights / weights.max(1, keepdims=True), picks, error):
            return False
        picks = picks[:, :1]
    rows = np.arange(len(picks))[:, None]
    if not weights.ravel()[picks + rows * classes].all():
        return False
    places, sums = picks + rows * (classes + 1), sums.ravel()
    return steps_fit(picks, sums[places], sums[places + 1], error)


def _successive(weights: Array, picks: Array, error: float) -> bool:
    """Whether each pick follows the weights that were left.

    Such picks are the order in which clocks ring, whose exponential times have the weights as their rates.
    Times that are drawn to fit a correct order are therefore independent.
    """
    rng, left = own_generator(), weights.copy()
    picked = np.take_along_axis(weights, picks, 1)
    np.put_along_axis(left, picks, 0, 1)
    remaining = left.sum(1, keepdims=True) + picked[:, ::-1].cumsum(1)[:, ::-1]
    if (np.diff(np.sort(picks)) == 0).any() or ((picked == 0) & (remaining > 0)).any():
        return False
    rings = (rng.standard_exponential(picks.shape) / np.where(remaining > 0, remaining, np.inf)).cumsum(1)
    times = weights * rings[:, -1:] + rng.standard_exponential(weights.shape)
    np.put_along_axis(times, picks, picked * rings, 1)
    points = np.exp(-times[weights > 0])
    return look_uniform(Draws(points - error, points + error))


_TESTS: dict[type, Callable[[Any, Array], bool]] = {
    laws.Uniform: _uniform,
    laws.Continuous: _continuous,
    laws.Gamma: _gamma,
    laws.Poisson: _poisson,
    laws.Bernoulli: _bernoulli,
    laws.Integers: _integers,
    laws.Categorical: _categorical,
}
