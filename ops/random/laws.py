"""Probability distributions, and how to draw from each. Their parameters broadcast to the result's shape."""

from ..base import *

Parameter = Array | float


def wide(parameter: Parameter) -> Array:
    return np.asarray(parameter).astype(np.float64)


def _checked(parameter: Parameter, holds: Callable[[Array], Array], rule: str) -> Array:
    values = wide(parameter)
    wrong = values[~holds(values)]
    require(not wrong.size, f"{rule}, but got {wrong[0] if wrong.size else None}")
    return values


@attrs.frozen
class Uniform:
    """From `low` up to, but without, `high`."""

    low: float
    high: float

    def draw(self, rng: "np.random.Generator", result: MetaTensor) -> Array:
        values = cast(rng.uniform(self.low, self.high, result.shape), result.dtype)
        rounded_up = values == cast(self.high, result.dtype)
        return np.where(rounded_up, cast(self.low, result.dtype), values)


def uniform(low: float, high: float) -> Uniform:
    require(math.isfinite(high - low), f"the range from {low} to {high} must be finite")
    require(low <= high, f"the range from {low} to {high} is reversed")
    return Uniform(float(low), float(high))


@attrs.frozen
class Integers:
    """From `low` up to, but without, `high`."""

    low: int
    high: int

    def draw(self, rng: "np.random.Generator", result: MetaTensor) -> Array:
        return rng.integers(self.low, self.high, result.shape, np.uint64 if self.high > 2**63 else np.int64)


def integers(low: int, high: int) -> Integers:
    require(low < high, f"there is no integer from {low} up to {high}")
    require(low >= (0 if high > 2**63 else -(2**63)), f"no dtype holds the integers from {low} up to {high}")
    return Integers(int(low), int(high))


@attrs.frozen
class Continuous:
    """`location + scale * z`, or if `logarithmic` its exponential, where `z` has the distribution `cdf`."""

    draw: Callable[["np.random.Generator", MetaTensor], Any]
    cdf: Callable[[Array], Array]
    reach: tuple[Parameter, Parameter]
    """The ends of `z`. Where it has none, the point that less than one draw in 1e20 passes."""
    location: Array = attrs.field(default=wide(0), converter=wide)
    scale: Array = attrs.field(default=wide(1), converter=wide)
    logarithmic: bool = False
    doubt: float = 0.0
    """If the location and the scale are estimates, their largest error in units of the scale."""


_NORMAL_REACH = 9.5


def _normal_cdf(z: Array) -> Array:
    from scipy.special import ndtr

    return ndtr(z)


def normal(mean: Parameter, std: Parameter) -> Continuous:
    mean, std = wide(mean), _checked(std, lambda std: std >= 0, "a standard deviation must not be negative")

    def draw(rng: "np.random.Generator", result: MetaTensor) -> Array:
        return mean + std * rng.standard_normal(result.shape)

    return Continuous(draw, _normal_cdf, (-_NORMAL_REACH, _NORMAL_REACH), mean, std)


def truncated_normal(mean: Parameter, std: Parameter, low: Parameter, high: Parameter) -> Continuous:
    mean, std = wide(mean), _checked(std, lambda std: std > 0, "a standard deviation must be positive")
    a, b = (wide(low) - mean) / std, (wide(high) - mean) / std
    _checked(b - a, lambda width: width > 0, "the width of the range must be positive")

    def draw(rng: "np.random.Generator", result: MetaTensor) -> Any:
        from scipy.special import ndtr, ndtri

        if np.all((a < -0.1) & (b > 0.1)):
            return mean + std * ndtri(rng.uniform(ndtr(a), ndtr(b), result.shape)).clip(a, b)
        from scipy.stats import truncnorm  # it keeps the digits of a tail, and takes 30 times as long

        return truncnorm.rvs(a, b, mean, std, size=result.shape, random_state=rng)

    def cdf(z: Array) -> Array:
        from scipy.special import log_ndtr, ndtr

        if np.all((a < 5) & (b > -5)):
            return (ndtr(z.clip(a, b)) - ndtr(a)) / (ndtr(b) - ndtr(a))
        side = np.where(a > 0, -1, 1)  # far out, only the logarithm of the lower tail keeps its digits
        start, stop, here = (log_ndtr(side * each) for each in (a, b, z.clip(a, b)))
        top = np.maximum(start, stop)
        return (np.exp(here - top) - np.exp(start - top)) / (np.exp(stop - top) - np.exp(start - top))

    reach = np.maximum(a, np.minimum(b, 0) - _NORMAL_REACH), np.minimum(b, np.maximum(a, 0) + _NORMAL_REACH)
    return Continuous(draw, cdf, reach, mean, std)


def log_normal(mean: float, std: float) -> Continuous:
    def draw(rng: "np.random.Generator", result: MetaTensor) -> Array:
        return rng.lognormal(mean, std, result.shape)

    return attrs.evolve(normal(mean, std), draw=draw, logarithmic=True)


def exponential(rate: float) -> Continuous:
    require(rate > 0, f"a rate must be positive, but got {rate}")
    return Continuous(
        lambda rng, result: rng.exponential(1 / rate, result.shape),
        lambda z: -np.expm1(-z.clip(0)),
        (0, 47),
        scale=1 / rate,
    )


def laplace() -> Continuous:
    return Continuous(
        lambda rng, result: rng.laplace(size=result.shape),
        lambda z: (1 + np.copysign(np.expm1(-abs(z)), z)) / 2,
        (-47, 47),
    )


def cauchy(median: float, sigma: float) -> Continuous:
    return Continuous(
        lambda rng, result: median + sigma * rng.standard_cauchy(result.shape),
        lambda z: 0.5 + np.arctan(z) / np.pi,
        (-1e20, 1e20),
        median,
        sigma,
    )


@attrs.frozen
class Gamma:
    alpha: Array
    scale: Array

    def draw(self, rng: "np.random.Generator", result: MetaTensor) -> Array:
        return rng.gamma(self.alpha, self.scale, result.shape)


def gamma(alpha: Parameter, scale: Parameter) -> Gamma:
    rule = "the shape and the scale of a gamma distribution must be positive"
    return Gamma(*(_checked(each, lambda values: values > 0, rule) for each in (alpha, scale)))


@attrs.frozen
class Poisson:
    rate: Array

    def draw(self, rng: "np.random.Generator", result: MetaTensor) -> Array:
        return rng.poisson(self.rate, result.shape)


def poisson(rate: Parameter) -> Poisson:
    return Poisson(_checked(rate, lambda rate: (rate >= 0) & (rate <= 2**62), "a rate must be in [0, 2**62]"))


@attrs.frozen
class Bernoulli:
    p: Array
    dtype: DType
    """The dtype in which a kernel may compare with `p`."""

    def draw(self, rng: "np.random.Generator", result: MetaTensor) -> Array:
        return rng.random(result.shape) < self.p


def bernoulli(p: Parameter, dtype: DType | None = None) -> Bernoulli:
    checked = _checked(p, lambda p: (p >= 0) & (p <= 1), "a probability must be in [0, 1]")
    return Bernoulli(checked, dtype or dtypes.dtype(np.asarray(p).dtype))


@attrs.frozen
class Categorical:
    """Positions along the last axis of `weights`, in proportion to those."""

    weights: Array
    replacement: bool = True
    dtype: DType | None = None
    """The dtype in which a kernel has the weights, if it is not theirs."""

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


Law = Uniform | Integers | Continuous | Gamma | Poisson | Bernoulli | Categorical
