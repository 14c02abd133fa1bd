"""The gamma function and its relatives. Outside its domain a function is NaN."""

from ..base import *
from .gamma_formulas import digamma, incomplete_gamma, incomplete_gamma_slope, lgamma, polygamma, zeta
from .special import Special


@register
class Lgamma(Special):
    """`log(|gamma(x)|)`."""

    def compute(self, x: Array) -> Array:
        return lgamma(x)


@register
class Digamma(Special):
    """The derivative of Lgamma."""

    domain = (0.05, 9)

    def compute(self, x: Array) -> Array:
        return digamma(x)


@register
class Polygamma(Op):
    """The derivative of order `a` of Digamma."""

    dtypes = FLOATS

    def infer(self, a: MetaTensor, x: MetaTensor) -> MetaTensor:
        require_rank(0, a=a)
        return x

    def compute(self, a: Indices, x: Array) -> Array:
        order = int(a)
        require(order >= 0, f"`a` must not be negative, but is {order}")
        return polygamma(order, x)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        # A kernel's sum may take time in proportion to a negative `x`.
        return call(draw.indices((), 6), x if draw.flavour == "ties" else abs(x))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the order is not 0-d", draw.indices((2,), 6), draw((2,)))
        yield refused("the order is negative", np.array(-1), draw((2,)))


def _half_steps(x: Array, p: int) -> Iterator[Array]:
    return (x.astype(np.float64) - i / 2 for i in range(p))


@register
class Mvlgamma(Unary):
    """The multivariate log-gamma: `p * (p - 1) / 4 * log(pi)` plus `lgamma(x - i / 2)` for each `i < p`."""

    p: PositiveInt

    dtypes = FLOATS
    omits = ("nan", "special")  # a back end may refuse NaN, which is not above the bound

    def compute(self, x: Array) -> Array:
        bound = (self.p - 1) / 2
        require(not (x <= bound).any(), f"each element of `x` must be above (p - 1) / 2 = {bound}")
        return self.p * bound / 2 * np.log(np.pi) + sum(map(lgamma, _half_steps(x, self.p)))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        p = draw.integer(1, 5)
        return call(cast(abs(x) + p / 2, draw.dtype), p=p)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an element is too small", draw.between(0.1, 0.9, (3,)), p=3)
        yield refused("p is not positive", draw.between(1, 2, (3,)), p=0)


@register
class MvlgammaGrad(ElementwiseGradient):
    """`dy` times the sum of `digamma(x - i / 2)` for each `i < p`."""

    p: PositiveInt

    of = Mvlgamma

    def compute(self, dy: Array, x: Array) -> Array:
        # Near 0 digamma is `-1 / x`, which may overflow where its product with `dy` does not.
        y = dy * sum(map(digamma, _half_steps(x, self.p)))
        return patched(y, abs(x) < 1e-30, lambda dy, x: -dy / x, dy, x) if self.p == 1 else y


class OnPositives(Binary):
    """A function of two positive floats. Only `x`, in the samples with special values, goes beyond those."""

    dtypes = FLOATS

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        a = _draw_positive(draw, shape)
        return np.where((a <= 0) | np.isinf(a), np.ones_like(a), a)  # back ends differ on the limits in `a`

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (_draw_positive(draw, x.shape),)


def _draw_positive(draw: Draw, shape: Shape) -> Array:
    if draw.flavour == "plain":
        return draw.between(0.1, 8, shape)
    return draw(shape) if draw.flavour == "special" else np.asarray(abs(draw(shape)))


@register
class Igamma(OnPositives):
    """The regularised lower incomplete gamma function `P(a, x)`."""

    def compute(self, a: Array, x: Array) -> Array:
        return incomplete_gamma(a, x, upper=False)


@register
class Igammac(OnPositives):
    """`1 - Igamma(a, x)`, accurate where that is small."""

    def compute(self, a: Array, x: Array) -> Array:
        return incomplete_gamma(a, x, upper=True)


@register
class IgammaGradA(ElementwiseGradient):
    """The derivative of `Igamma(a, x)` by `a`, to about ten digits. It takes no `dy`."""

    of = Igamma
    longest_axis = 4200  # each element takes microseconds

    def compute(self, a: Array, x: Array) -> Array:
        return incomplete_gamma_slope(a, x)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(*(np.broadcast_to(arg, forward.y.shape) for arg in forward.args))


@register
class Betainc(Elementwise):
    """The regularised incomplete beta function `I_x(a, b)`."""

    dtypes = FLOATS
    omits = ("special", "huge", "tiny")  # it is undefined, or no method is accurate, for such `a` and `b`

    def compute(self, a: Array, b: Array, x: Array) -> Array:
        from scipy import special

        a, b, x = double(a), double(b), double(x)
        # scipy loses the digits of a subnormal `x`. Down there, the result is a multiple of `x**a`.
        scale = np.where((x > 0) & (x < 1e-300), 2.0**64, 1)
        share = special.betainc(a, b, x * scale) * scale**-a
        return np.where((a > 0) & (b > 0), share, np.nan)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return _draw_positive(draw, shape)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        limit = np.clip(draw.rng.uniform(-0.1, 1.1, x.shape), 0, 1)
        limit = np.where(x > 0, limit, 0.5)  # at 0 and 1 a kernel may answer without a look at `a`
        return draw.between(0.1, 8, x.shape), cast(limit, draw.dtype)


@register
class Zeta(Elementwise):
    """The Hurwitz zeta function: the sum of `(q + n) ** -x` over `n >= 0`."""

    dtypes = FLOATS

    def compute(self, x: Array, q: Array) -> Array:
        # At a pole the two sides agree only for an even `x`.
        undecided = (q <= 0) & (q == np.floor(q)) & (x > 1) & (x % 2 != 0)
        return np.where(undecided, np.nan, zeta(x, q))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw.between(1.1, 8, shape)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (np.asarray(abs(draw(x.shape))),)
