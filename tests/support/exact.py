"""Elementwise ops as mathematics defines them, in mpmath, and the places where floats make them hard."""

from collections.abc import Callable

import attrs
import mpmath
from opvm import ops, vm

mp = mpmath.mp.clone()
mp.prec = 200
HALF = mp.mpf(0.5)


@attrs.frozen
class Exact:
    op: vm.Primitive
    formula: Callable
    """It takes the tensors, and gives None or a complex number for NaN, and `...` for no opinion."""
    near: tuple[float, ...] = ()
    """Its zeros, poles and the like. Each argument is sampled around these, besides the usual places."""
    settings: tuple = ()
    """The arguments after the tensors."""
    positive: bool = False
    """Whether the tensors must be positive."""
    digits: int = 12
    """How many digits are right in float64."""
    terms: Callable | None = None
    """The size of the terms that cancel at its zeros, against which an error in float64 is measured."""
    plain_sum: bool = False
    """Whether that goes for every dtype, since the op is an ordinary sum of rounded terms."""


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return max(x, 0) + mp.log1p(mp.exp(-abs(x)))


def clipped(x, bound):
    """mpmath is slow at huge arguments, where a function has long been flat or out of every range."""
    return max(-bound, min(x, bound))


def elu(x, alpha=1):
    return x if x > 0 else alpha * mp.expm1(x)


def gelu_gate(x):
    return mp.sqrt(8 / mp.pi) * (x + mp.mpf("0.044715") * x**3)


def gelu(x):
    return x * sigmoid(gelu_gate(clipped(x, 99)))


def gelu_slope(x):
    x = clipped(x, 99)
    inner = mp.sqrt(8 / mp.pi) * (1 + mp.mpf("0.134145") * x**2)
    return sigmoid(gelu_gate(x)) * (1 + x * inner * sigmoid(-gelu_gate(x)))


def silu_slope(x):
    return sigmoid(x) * (1 + x * sigmoid(-x))


def mish_slope(x):
    return mp.tanh(softplus(x)) + x * sigmoid(x) * mp.sech(softplus(x)) ** 2


def lgamma(x):
    return mp.re(mp.loggamma(x))


def polygamma(order, x):
    if x > 0:
        return mp.psi(order, x)
    # mpmath steps from a negative x to the positive side, so reflect it. The cotangent has period 1.
    rest = x - mp.nint(x)
    return mp.psi(order, rest) + (-1) ** order * (mp.psi(order, 1 - x) - mp.psi(order, 1 - rest))


def zeta(s, q):
    with mp.extraprec(int(s * max(mp.log(q, 2), 0)) if q < 2**20 else 0):  # mpmath bounds the absolute error
        return mp.zeta(s, q) if q < 2**20 else q**-s * (q / (s - 1) + HALF + s / (12 * q))


def incomplete_gamma(a, low, high):
    return mp.gammainc(a, low, high, regularized=True) if 1e-40 < a < 1e3 else ...


def incomplete_gamma_slope(a, x):
    if not 1e-40 < a < 1e3:
        return ...
    ends, sign, step = (0, x) if x < a > 1e-3 else (x, mp.inf), 1 if x < a > 1e-3 else -1, a / 2**70
    return sign * (incomplete_gamma(a + step, *ends) - incomplete_gamma(a - step, *ends)) / (2 * step)


def incomplete_beta(a, b, x):
    return mp.betainc(a, b, 0, x, regularized=True) if 1e-40 < min(a, b) <= max(a, b) < 1e3 and x < 1 else ...


def log_add_exp(x, y):
    return max(x, y) + softplus(-abs(x - y))


def positive(formula):
    return lambda x: formula(x) if x > 0 else None


def first(x, *_):
    return abs(x)


def wave(x):
    """The height of a Bessel function's waves. Its first zeros lie beyond 0.8."""
    return 1 / mp.sqrt(abs(x)) if abs(x) > 0.8 else 0


def around(zero):
    """`terms` for a gradient whose slope has one zero."""
    return lambda dy, x: abs(dy) * (abs(x - zero) < 0.1)


SELU_ALPHA, SELU_SCALE = (
    mp.mpf("1.6732632423543772848170429916717"),
    mp.mpf("1.0507009873554804934193349852946"),
)
FAST = mp.mpf("1.702")
SILU_DIP, MISH_DIP = -1.278464542761074, -1.1924312145154952
GELU_DIP, ERF_GELU_DIP = -0.7524614220710163, -0.7517915246935645
GELU_TAILS = (-3, -5, -10.2, -13.5, -21.3, -38)
POLES = (-1, -2, -3, -20, -1000)
TURNS = tuple(float(mp.pi * n / 2) for n in (1, 2, 3, 710))

EXACT = [
    # powers and logarithms
    Exact(ops.Square(), lambda x: x * x),
    Exact(ops.Sqrt(), mp.sqrt),
    Exact(ops.SqrtGrad(), lambda y, dy: dy / (2 * y)),
    Exact(ops.Rsqrt(), lambda x: 1 / mp.sqrt(x)),
    Exact(ops.RsqrtGrad(), lambda y, dy: -dy * y**3 / 2),
    Exact(ops.Hypot(), lambda x, y: mp.hypot(x, y)),
    Exact(ops.Pow(), lambda x, y: mp.exp(y * mp.log(x)) if x > 0 else ...),
    Exact(ops.PowTensorScalar(), lambda x: x**3, settings=(3,)),
    Exact(ops.Exp(), mp.exp),
    Exact(ops.Exp2(), lambda x: mp.exp(x * mp.ln2), (-149, 128, -1074, 1024)),
    Exact(ops.Expm1(), mp.expm1),
    Exact(ops.Log(), mp.log),
    Exact(ops.Log2(), lambda x: mp.log(x, 2)),
    Exact(ops.Log10(), mp.log10),
    Exact(ops.Log1p(), lambda x: mp.log1p(x) if x >= -1 else None),
    Exact(ops.LogAddExp(), log_add_exp, (-0.6931471805599453,), terms=lambda x, y: abs(max(x, y))),
    Exact(
        ops.LogAddExp2(),
        lambda x, y: log_add_exp(x * mp.ln2, y * mp.ln2) / mp.ln2,
        terms=lambda x, y: abs(max(x, y)),
    ),
    Exact(ops.Xlogy(), lambda x, y: x * mp.log(y)),
    # arithmetic
    Exact(ops.Add(), lambda x, y: x + y),
    Exact(ops.Sub(), lambda x, y: x - y),
    Exact(ops.Mul(), lambda x, y: x * y),
    Exact(ops.Div(), lambda x, y: x / y),
    Exact(ops.Xdivy(), lambda x, y: x / y),
    Exact(ops.DivNoNan(), lambda x, y: x / y),
    Exact(ops.SquaredDifference(), lambda x, y: (x - y) ** 2),
    Exact(ops.Reciprocal(), lambda x: 1 / x),
    Exact(ops.ReciprocalGrad(), lambda y, dy: -dy * y * y),
    Exact(ops.InvGrad(), lambda y, dy: -dy * y * y),
    Exact(ops.AddExt(), lambda x, y: x + 1.5 * y, settings=(1.5,), terms=first, plain_sum=True),
    Exact(ops.SubExt(), lambda x, y: x - 1.5 * y, settings=(1.5,), terms=first, plain_sum=True),
    Exact(ops.AddcmulExt(), lambda x, a, b: x + 3 * a * b, settings=(3,), terms=first, plain_sum=True),
    Exact(ops.AddcdivExt(), lambda x, a, b: x + 3 * a / b, settings=(3,), terms=first, plain_sum=True),
    Exact(
        ops.Lerp(),
        lambda x, y, w: mp.fdot([x, y, x], [1, w, -w]),
        terms=lambda x, y, w: abs(x if abs(w) < 0.5 else y),
        plain_sum=True,
    ),
    # circular and hyperbolic functions
    Exact(ops.Sin(), mp.sin, TURNS),
    Exact(ops.Cos(), mp.cos, TURNS),
    Exact(ops.Tan(), mp.tan, TURNS),
    Exact(ops.Sinc(), mp.sincpi, (2, 1000)),
    Exact(ops.Asin(), mp.asin),
    Exact(ops.AsinGrad(), lambda x, dy: dy / mp.sqrt(1 - x * x)),
    Exact(ops.ACos(), mp.acos),
    Exact(ops.ACosGrad(), lambda x, dy: -dy / mp.sqrt(1 - x * x)),
    Exact(ops.Atan(), mp.atan),
    Exact(ops.AtanGrad(), lambda x, dy: dy / (1 + x * x)),
    Exact(ops.Atan2(), lambda y, x: mp.atan2(y, x)),
    Exact(ops.Sinh(), mp.sinh),
    Exact(ops.Cosh(), mp.cosh),
    Exact(ops.Tanh(), mp.tanh),
    Exact(ops.TanhGrad(), lambda y, dy: dy * (1 - y * y)),
    Exact(ops.Asinh(), mp.asinh),
    Exact(ops.AsinhGrad(), lambda y, dy: dy / mp.cosh(y)),
    Exact(ops.Acosh(), mp.acosh),
    Exact(ops.AcoshGrad(), lambda y, dy: dy / mp.sinh(y)),
    Exact(ops.Atanh(), mp.atanh),
    # activations
    Exact(ops.Sigmoid(), sigmoid),
    Exact(ops.SigmoidGrad(), lambda y, dy: dy * y * (1 - y)),
    Exact(ops.Logit(), lambda x: mp.log(x / (1 - x)), (0.5,)),
    Exact(
        ops.Logit(2**-70), lambda x: clipped(mp.log(x / (1 - x)) if 0 < x < 1 else x * mp.inf, 70 * mp.ln2)
    ),
    Exact(ops.LogitGrad(), lambda dy, x: dy / (x * (1 - x)) if 0 <= x <= 1 else None),
    Exact(ops.Elu(2.0), lambda x: elu(x, 2)),
    Exact(ops.EluGrad(), lambda dy, y: dy * (min(y, 0) + 1)),
    Exact(ops.EluGradExt(), lambda dy, x: dy if x > 0 else dy * 3 * mp.exp(x), settings=(3.0,)),
    Exact(ops.CeLU(3.0), lambda x: 3 * elu(x / 3)),
    Exact(ops.CeLU(-3.0), lambda x: x if x > 0 else -3 * mp.expm1(x / -3), (-260,)),
    Exact(ops.SeLU(), lambda x: SELU_SCALE * elu(x, SELU_ALPHA)),
    Exact(
        ops.SeluGrad(),
        lambda dy, y: dy * SELU_SCALE if y > 0 else dy * (y + SELU_SCALE * SELU_ALPHA),
        (-1.7580993408473768,),
        terms=around(-1.76),
    ),
    Exact(ops.SiLU(), lambda x: x * sigmoid(x)),
    Exact(ops.SiLUGrad(), lambda dy, x: dy * silu_slope(x), (SILU_DIP,), terms=around(SILU_DIP)),
    Exact(ops.GeLU(), gelu, GELU_TAILS),
    Exact(
        ops.GeLUGrad(),
        lambda dy, x, y: dy * gelu_slope(x),
        (GELU_DIP, *GELU_TAILS),
        terms=lambda dy, x, y: around(GELU_DIP)(dy, x),
    ),
    Exact(ops.GeluExt(), lambda x: x * mp.ncdf(clipped(x, 99)), GELU_TAILS),
    Exact(
        ops.GeluGradExt(),
        lambda dy, x: dy * (mp.ncdf(clipped(x, 99)) + x * mp.npdf(clipped(x, 99))),
        (ERF_GELU_DIP, *GELU_TAILS),
        terms=around(ERF_GELU_DIP),
    ),
    Exact(ops.FastGeLU(), lambda x: x * sigmoid(FAST * x), (-53, -60, -420)),
    Exact(
        ops.FastGeLUGrad(),
        lambda dy, x: dy * silu_slope(FAST * x),
        (SILU_DIP / 1.702, -53, -420),
        terms=around(-0.75),
    ),
    Exact(ops.Softplus(), softplus),
    Exact(ops.SoftplusGrad(), lambda dy, x: dy * sigmoid(x)),
    Exact(ops.SoftplusExt(), lambda x: softplus(x * 3 / 1024) * 1024 / 3, (-3e4, -2.45e5), (3 / 1024, 50)),
    Exact(ops.SoftplusExt(), lambda x: softplus(-3 * x) / -3, (30, 240), (-3, 50)),
    Exact(ops.SoftplusGradExt(), lambda dy, x: dy * sigmoid(3 * x), (-30, -240), (3, 50)),
    Exact(ops.LogSigmoid(), lambda x: -softplus(-x)),
    Exact(ops.LogSigmoidGrad(), lambda dy, x, buffer: dy * sigmoid(-x)),
    Exact(ops.Mish(), lambda x: x * mp.tanh(softplus(x))),
    Exact(ops.MishGradExt(), lambda dy, x: dy * mish_slope(x), (MISH_DIP,), terms=around(MISH_DIP)),
    Exact(ops.Softsign(), lambda x: x / (1 + abs(x))),
    Exact(ops.HSigmoid(), lambda x: (clipped(x, 3) + 3) / mp.mpf(6), (-3, 3)),
    Exact(ops.HSigmoidGrad(), lambda dy, x: dy / 6 * (abs(x) < 3), (-3, 3)),
    Exact(ops.HSwish(), lambda x: x * (clipped(x, 3) + 3) / 6, (-3, 3)),
    Exact(ops.HSwishGrad(), lambda dy, x: dy * ((2 * x + 3) / 6 if abs(x) <= 3 else x > 0), (-3, -1.5, 3)),
    Exact(ops.LeakyReLUExt(), lambda x: max(x, x / 100)),
    Exact(ops.SoftShrink(), lambda x: x - clipped(x, HALF), (0.5,)),
    # special functions
    Exact(ops.Erf(), lambda x: mp.erf(clipped(x, 99))),
    Exact(ops.Erfc(), lambda x: mp.erfc(clipped(x, 99)), (9.5, 26.8)),
    Exact(ops.Erfinv(), lambda x: mp.erfinv(x) if abs(x) <= 1 else None),
    Exact(
        ops.BesselJ0(), lambda x: mp.besselj(0, x), (2.404825557695773, 25, 30.634606468431976), terms=wave
    ),
    Exact(ops.BesselJ1(), lambda x: mp.besselj(1, x), (3.8317059702075125, 25), terms=wave),
    Exact(ops.BesselY0(), positive(lambda x: mp.bessely(0, x)), (0.8935769662791675, 25), terms=wave),
    Exact(ops.BesselY1(), positive(lambda x: mp.bessely(1, x)), (2.197141326031017, 25), terms=wave),
    Exact(ops.BesselI0(), lambda x: mp.besseli(0, x), (91, 713)),
    Exact(ops.BesselI1(), lambda x: mp.besseli(1, x), (91, 713)),
    Exact(ops.BesselI0e(), lambda x: mp.besseli(0, x) * mp.exp(-abs(x))),
    Exact(ops.BesselI1e(), lambda x: mp.besseli(1, x) * mp.exp(-abs(x))),
    Exact(ops.BesselK0(), positive(lambda x: mp.besselk(0, x))),
    Exact(ops.BesselK1(), positive(lambda x: mp.besselk(1, x))),
    Exact(ops.BesselK0e(), positive(lambda x: mp.besselk(0, x) * mp.exp(x))),
    Exact(ops.BesselK1e(), positive(lambda x: mp.besselk(1, x) * mp.exp(x))),
    Exact(ops.Lgamma(), lgamma, (2, *POLES, -2.4570247382208006, -2.7476826467274127, -5.991607005950019)),
    Exact(
        ops.Digamma(),
        lambda x: polygamma(0, x),
        (1.4616321449683622, *POLES, -0.5040830082644554, -1.5734984731623904, -99.80953650218777),
    ),
    Exact(ops.Mvlgamma(1), lgamma, (2,), positive=True),
    Exact(ops.MvlgammaGrad(1), lambda dy, x: dy * polygamma(0, x), (1.4616321449683622,)),
    Exact(ops.Zeta(), lambda s, q: zeta(s, q) if 1 < s < 99 else ..., positive=True),
    Exact(ops.Igamma(), lambda a, x: incomplete_gamma(a, 0, x), (5, 300), positive=True),
    Exact(ops.Igammac(), lambda a, x: incomplete_gamma(a, x, mp.inf), (5, 300), positive=True),
    Exact(ops.IgammaGradA(), incomplete_gamma_slope, (5, 300), positive=True, digits=10),
    Exact(ops.Betainc(), incomplete_beta, (0.5, 5, 300), positive=True),
]
