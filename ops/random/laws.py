"""Probability distributions: how to draw from each, and how to tell whether values could have come from it.

numpy draws, and scipy.stats supplies the distribution function that the values are tested against.
"""

from ..base import *

Parameter = Array | float
_NEVER = 1e-20


def _limit(count: int) -> float:
    """The error in the distribution function of `count` correct draws that only 1 run in 1e12 exceeds."""
    return 4 / math.sqrt(count) + 0.01  # the 0.01 is for a parameter that a kernel has rounded


def ranges_look_uniform(low: Array, high: Array) -> bool:
    """`looks_uniform` for draws of which each is only known to lie from `low` to `high`."""
    if not low.size:
        return True
    middles = (np.arange(low.size) + 0.5) / low.size
    gap = max((np.sort(low, axis=None) - middles).max(), (middles - np.sort(high, axis=None)).max())
    return bool(gap < _limit(low.size))


def looks_uniform(values: Array) -> bool:
    """Whether these could be independent draws from [0, 1]. Correct draws fail less than once in 1e12."""
    return ranges_look_uniform(values, values)


def steps_look_uniform(below: Array, up_to: Array) -> bool:
    """`looks_uniform` for discrete draws, given the distribution function just before each and at it."""
    # The jitter must be independent of the draws, so its seed is one that no kernel is likely to have used.
    jitter = np.random.default_rng(list(b"jitter")).random(below.shape)
    return looks_uniform(below + jitter * (up_to - below))


def _around(result: Array) -> tuple[Array, Array]:
    """The ends of the range of numbers that each element may have been rounded from, in either direction."""
    values = wide(result)
    if dtypes.dtype(result.dtype).kind != "f":
        return values, values
    from ml_dtypes import finfo

    limits = finfo(result.dtype)
    clipped = np.clip(values, float(limits.min), float(limits.max))
    rounding = 2 * abs(clipped) * float(limits.eps) + float(limits.tiny)
    return np.minimum(values, clipped - rounding), np.maximum(values, clipped + rounding)


def _scipy(name: str) -> Any:
    import scipy.stats

    return getattr(scipy.stats, name)


Draws = Callable[["np.random.Generator", MetaTensor], Any]


@attrs.frozen
class Continuous:
    """`location + scale * z`, where `z` has the standard distribution with these further parameters.

    All parameters broadcast to the shape of the result.
    """

    draw: Draws
    scipy_name: str
    location: Parameter = 0.0
    scale: Parameter = 1.0
    parameters: tuple[Parameter, ...] = ()

    def admits(self, result: Array) -> bool:
        family, (low, high) = _scipy(self.scipy_name), _around(result)
        # Adding the location rounds too, and in a half float so may the location itself.
        slack = abs(self.location - wide(cast(self.location, dtypes.dtype(result.dtype))))
        slack = np.nan_to_num(slack, posinf=0) + abs(self.location) * 2.0**-23
        low, high, scale = np.broadcast_arrays(
            low - slack - self.location, high + slack - self.location, self.scale
        )
        with np.errstate(all="ignore"):
            low, high = low / scale, high / scale  # a scale of 0 sends them to both ends, or both to one
        least, most = family.support(*self.parameters)
        below, up_to = family.cdf(low, *self.parameters), family.cdf(high, *self.parameters)
        # Where the support has no end, it is taken to end beyond the reach of a correct draw.
        inside = np.where(np.isfinite(least), high >= least, up_to > _NEVER) & np.where(
            np.isfinite(most), low <= most, family.sf(low, *self.parameters) > _NEVER
        )
        has_law = np.isfinite(
            self.location + scale
        )  # with a parameter that is not finite, any result is right
        return bool(inside[has_law].all()) and ranges_look_uniform(below[has_law], up_to[has_law])


@attrs.frozen
class Discrete:
    """A distribution of integers, whose parameters broadcast to the shape of the result."""

    draw: Draws
    scipy_name: str
    parameters: tuple[Parameter, ...]

    def admits(self, result: Array) -> bool:
        law, values, (low, high) = _scipy(self.scipy_name)(*self.parameters), wide(result), _around(result)
        if not (values == np.floor(values)).all():
            return False
        least, most = law.support()
        if not ((high >= least) & (low <= most)).all():
            return False
        if (high - low > 2).any():  # the dtype cannot hold every integer of this size
            return ranges_look_uniform(law.cdf(low - 1), law.cdf(high))
        is_possible = self.scipy_name == "randint" or law.pmf(values).all()  # its pmf overflows int64
        return bool(is_possible) and steps_look_uniform(law.cdf(values - 1), law.cdf(values))


Law = Continuous | Discrete


def wide(parameter: Parameter) -> Array:
    return np.asarray(parameter).astype(np.float64)


def _checked(parameter: Parameter, holds: Callable[[Array], Array], rule: str) -> Array:
    values = wide(parameter)
    wrong = values[~holds(values)]
    require(not wrong.size, f"{rule}, but got {wrong[0] if wrong.size else None}")
    return values


def uniform(low: float, high: float) -> Law:
    """From `low` up to, but without, `high`."""
    require(math.isfinite(high - low), f"the range from {low} to {high} must be finite")
    require(low <= high, f"the range from {low} to {high} is reversed")

    def draw(rng: "np.random.Generator", result: MetaTensor) -> Array:
        values = cast(rng.uniform(low, high, result.shape), result.dtype)
        return np.where(values == cast(high, result.dtype), cast(low, result.dtype), values)  # rounded up

    return Continuous(draw, "uniform", low, high - low)


def integers(low: int, high: int) -> Law:
    """From `low` up to, but without, `high`."""
    require(low < high, f"there is no integer from {low} up to {high}")
    dtype = np.uint64 if high > 2**63 else np.int64
    require(low >= np.iinfo(dtype).min, f"no dtype holds the integers from {low} up to {high}")
    return Discrete(
        lambda rng, result: rng.integers(low, high, result.shape, dtype), "randint", (float(low), float(high))
    )


def normal(mean: Parameter, std: Parameter) -> Law:
    mean, std = wide(mean), _checked(std, lambda std: std >= 0, "a standard deviation must not be negative")
    return Continuous(lambda rng, result: mean + std * rng.standard_normal(result.shape), "norm", mean, std)


def truncated_normal(mean: Parameter, std: Parameter, low: Parameter, high: Parameter) -> Law:
    mean, std = wide(mean), _checked(std, lambda std: std > 0, "a standard deviation must be positive")
    ends = (wide(low) - mean) / std, (wide(high) - mean) / std
    _checked(ends[1] - ends[0], lambda width: width > 0, "the width of the range must be positive")

    def draw(rng: "np.random.Generator", result: MetaTensor) -> Any:
        return _scipy("truncnorm").rvs(*ends, mean, std, size=result.shape, random_state=rng)

    return Continuous(draw, "truncnorm", mean, std, ends)


def log_normal(mean: float, std: float) -> Law:
    return Continuous(
        lambda rng, result: rng.lognormal(mean, std, result.shape), "lognorm", 0.0, np.exp(mean), (std,)
    )


def exponential(rate: float) -> Law:
    require(rate > 0, f"a rate must be positive, but got {rate}")
    return Continuous(lambda rng, result: rng.exponential(1 / rate, result.shape), "expon", 0.0, 1 / rate)


def laplace() -> Law:
    return Continuous(lambda rng, result: rng.laplace(size=result.shape), "laplace")


def cauchy(median: float, sigma: float) -> Law:
    return Continuous(
        lambda rng, result: median + sigma * rng.standard_cauchy(result.shape), "cauchy", median, sigma
    )


def gamma(alpha: Parameter, scale: Parameter) -> Law:
    rule = "the shape and the scale of a gamma distribution must be positive"
    alpha, scale = (_checked(each, lambda values: values > 0, rule) for each in (alpha, scale))
    return Continuous(
        lambda rng, result: rng.gamma(alpha, scale, result.shape), "gamma", 0.0, scale, (alpha,)
    )


def poisson(rate: Parameter) -> Law:
    rate = _checked(rate, lambda rate: (rate >= 0) & (rate <= 2**62), "a rate must be in [0, 2**62]")
    return Discrete(lambda rng, result: rng.poisson(rate, result.shape), "poisson", (rate,))


def bernoulli(p: Parameter) -> Law:
    p = _checked(p, lambda p: (p >= 0) & (p <= 1), "a probability must be in [0, 1]")
    return Discrete(lambda rng, result: rng.random(result.shape) < p, "bernoulli", (p,))


@attrs.frozen
class Categorical:
    """Positions along the last axis of `weights`, in proportion to those."""

    weights: Array
    replacement: bool = True

    def cumulative(self) -> Array:
        """For each row, 0 and then the probability up to and with each position."""
        rule = "a weight must be finite and not negative"
        rows = np.atleast_2d(_checked(self.weights, lambda w: np.isfinite(w) & (w >= 0), rule))
        largest = _checked(rows.max(1, keepdims=True), lambda w: w > 0, "each row needs a positive weight")
        sums = np.pad(rows / largest, ((0, 0), (1, 0))).cumsum(1)
        return sums / sums[:, -1:]

    def draw(self, rng: "np.random.Generator", result: MetaTensor) -> Array:
        sums, count = self.cumulative(), result.shape[-1]
        if not self.replacement:
            # Sorting by an exponential time over the weight gives the order of successive draws.
            times = rng.exponential(size=self.weights.shape) / abs(wide(self.weights))
            return np.argsort(times)[..., :count]
        # Complex numbers sort by their real part first, so one search serves all rows.
        rows = np.arange(len(sums))[:, None]
        found = np.searchsorted(
            (rows + 1j * sums).ravel(), rows + 1j * rng.random((len(sums), count)), "right"
        )
        return (found - rows * sums.shape[1] - 1).reshape(result.shape)

    def admits(self, result: Array) -> bool:
        sums, picks = self.cumulative(), np.atleast_2d(result).astype(np.int64)
        if ((picks < 0) | (picks >= self.weights.shape[-1])).any():
            return False
        if not self.replacement:
            if (np.diff(np.sort(picks)) == 0).any():
                return False
            picks = picks[:, :1]  # only the first draw follows the weights
        possible = np.take_along_axis(np.atleast_2d(wide(self.weights)), picks, 1).all()
        return bool(possible) and steps_look_uniform(
            *(np.take_along_axis(sums, picks + i, 1) for i in (0, 1))
        )
