"""Making complex numbers, and taking them apart."""

from ..base import *


class RealValued(Unary):
    """A real function of a complex number. Data that is already real keeps its dtype."""

    dtypes = ALL

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(real_for(x.dtype), x.shape)


@register
class Real(RealValued):
    """The real part."""

    widens = False

    def compute(self, x: Array) -> Array:
        return np.real(x)


@register
class RealView(Real):
    """The real part, as a view."""

    views = True


@register
class Imag(RealValued):
    """The imaginary part, which is 0 for a real."""

    widens = False

    def compute(self, x: Array) -> Array:
        return np.imag(x) if x.dtype.kind == "c" else np.zeros_like(x)


@register
class ImagView(Imag):
    """The imaginary part, as a view."""

    dtypes = COMPLEX
    views = True


@register
class ComplexAbs(RealValued):
    """`|x|`, as a real."""

    dtypes = INEXACT

    def compute(self, x: Array) -> Array:
        return np.abs(x)


@register
class Angle(RealValued):
    """The angle from the positive real axis, in [-pi, pi]."""

    dtypes = INEXACT

    def compute(self, x: Array) -> Array:
        return np.arctan2(np.imag(x), np.real(x))


@register
class Conj(Unary):
    """The complex conjugate. A real is its own."""

    dtypes = ALL
    widens = False

    def compute(self, x: Array) -> Array:
        return x.conj() if x.dtype.kind == "c" else x


class ComplexValued(Binary):
    """A complex function of two floats. It is complex128 for float64, and otherwise complex64."""

    dtypes = FLOATS
    form = "alike"

    def infer(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.promote(x.dtype, dtypes.complex64), super().infer(x, y).shape)


def _joined(real: Array, imag: Array) -> Array:
    """Part by part, since `1j * inf` has a NaN for its real part."""
    z = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.promote_types(real.dtype, np.complex64))
    z.real, z.imag = real, imag
    return z


@register
class Complex(ComplexValued):
    """`real + i * imag`."""

    def compute(self, real: Array, imag: Array) -> Array:
        return _joined(real, imag)


@register
class Polar(ComplexValued):
    """`abs * exp(i * angle)`."""

    def compute(self, abs: Array, angle: Array) -> Array:
        return _joined(abs * np.cos(angle), abs * np.sin(angle))
