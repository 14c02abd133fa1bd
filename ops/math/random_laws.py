"""Probability distributions: how to draw from each, and how to tell whether values could have come from it.

numpy draws, and scipy.stats supplies the distribution function that the values are tested against.
"""

import math
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ..base import Array, MetaTensor, cast, require

Parameter = Array | float


def looks_uniform(values: Array) -> bool:
    """Whether these could be independent draws from [0, 1]. Honest draws fail less than once in 1e12."""
    ordered = np.sort(values[~np.isnan(values)], axis=None)
    if not ordered.size:
        return True
    gap = abs(ordered - (np.arange(ordered.size) + 0.5) / ordered.size).max()
    return bool(gap < 4 / math.sqrt(ordered.size) + 0.02)  # the 0.02 is for rounding to bfloat16


def steps_look_uniform(below: Array, up_to: Array) -> bool:
    """`looks_uniform` for discrete draws, given the distribution function just before each and at it."""
    # The jitter must be independent of the draws, so its seed is one that no kernel is likely to have used.
    jitter = np.random.default_rng(list(b"jitter")).random(below.shape)
    return looks_uniform(below + jitter * (up_to - below))


@attrs.frozen
class Law:
    """A distribution, whose parameters broadcast to the shape of the result."""

    draw: Callable[["np.random.Generator", MetaTensor], Any]
    scipy_name: str
    scipy_arguments: tuple[Parameter, ...]

    def admits(self, result: Array) -> bool:
        import scipy.stats

        family, values = getattr(scipy.stats, self.scipy_name), result.astype(np.float64)
        low, high = family.support(*self.scipy_arguments)
        discrete = hasattr(family, "pmf")
        rounding = 0 if discrete else abs(values) * 2.0 ** (-7 if result.itemsize == 2 else -22)
        if not np.isfinite(values).all() or ((values + rounding < low) | (values - rounding > high)).any():
            return False
        up_to = family.cdf(values, *self.scipy_arguments)
        if not discrete:
            return looks_uniform(up_to)
        whole = bool((values == np.floor(values)).all())
        return whole and steps_look_uniform(family.cdf(values - 1, *self.scipy_arguments), up_to)


def wide(parameter: Parameter) -> Array:
    return np.asarray(parameter).astype(np.float64)


def _checked(parameter: Parameter, holds: Callable[[Array], Array], rule: str) -> Array:
    values = wide(parameter)
    wrong = values[~holds(values)]
    require(not wrong.size, f"{rule}, but got {wrong[0] if wrong.size else None}")
    return values


def uniform(low: float, high: float) -> Law:
    """From `low` up to, but without, `high`."""
    require(low <= high, f"the range from {low} to {high} is reversed")

    def draw(rng: "np.random.Generator", result: MetaTensor) -> Array:
        values = cast(rng.uniform(low, high, result.shape), result.dtype)
        return np.where(values == cast(high, result.dtype), cast(low, result.dtype), values)  # rounded up

    return Law(draw, "uniform", (low, high - low))


def integers(low: int, high: int) -> Law:
    """From `low` up to, but without, `high`."""
    require(low < high, f"there is no integer from {low} up to {high}")
    dtype = np.uint64 if high > 2**63 else np.int64
    return Law(
        lambda rng, result: rng.integers(low, high, result.shape, dtype), "randint", (float(low), float(high))
    )


def normal(mean: Parameter, std: Parameter) -> Law:
    mean, std = wide(mean), _checked(std, lambda std: std >= 0, "a standard deviation must not be negative")
    return Law(lambda rng, result: mean + std * rng.standard_normal(result.shape), "norm", (mean, std))


def truncated_normal(mean: Parameter, std: Parameter, low: Parameter, high: Parameter) -> Law:
    mean, std = wide(mean), _checked(std, lambda std: std > 0, "a standard deviation must be positive")
    _checked(wide(high) - wide(low), lambda width: width > 0, "the width of the range must be positive")
    arguments = ((wide(low) - mean) / std, (wide(high) - mean) / std, mean, std)

    def draw(rng: "np.random.Generator", result: MetaTensor) -> Any:
        from scipy.stats import truncnorm

        return truncnorm.rvs(*arguments, size=result.shape, random_state=rng)

    return Law(draw, "truncnorm", arguments)


def log_normal(mean: float, std: float) -> Law:
    return Law(lambda rng, result: rng.lognormal(mean, std, result.shape), "lognorm", (std, 0, np.exp(mean)))


def laplace() -> Law:
    return Law(lambda rng, result: rng.laplace(size=result.shape), "laplace", ())


def cauchy(median: float, sigma: float) -> Law:
    return Law(
        lambda rng, result: median + sigma * rng.standard_cauchy(result.shape), "cauchy", (median, sigma)
    )


def gamma(alpha: Parameter, scale: Parameter) -> Law:
    rule = "the shape and the scale of a gamma distribution must be positive"
    alpha, scale = (_checked(each, lambda values: values > 0, rule) for each in (alpha, scale))
    return Law(lambda rng, result: rng.gamma(alpha, scale, result.shape), "gamma", (alpha, 0, scale))


def poisson(rate: Parameter) -> Law:
    rate = _checked(rate, lambda rate: rate >= 0, "a rate must not be negative")
    return Law(lambda rng, result: rng.poisson(rate, result.shape), "poisson", (rate,))


def bernoulli(p: Parameter) -> Law:
    p = _checked(p, lambda p: (p >= 0) & (p <= 1), "a probability must be in [0, 1]")
    return Law(lambda rng, result: rng.random(result.shape) < p, "bernoulli", (p,))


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
            # Positions finish an exponential race in the order of successive draws.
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
