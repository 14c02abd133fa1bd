"""Circular and hyperbolic functions, their inverses and their gradients."""

from ..base import *


@register
class Sin(FloatUnary):
    """The sine of an angle in radians."""

    def compute(self, x: Array) -> Array:
        return np.sin(x)


@register
class Cos(FloatUnary):
    """The cosine of an angle in radians."""

    def compute(self, x: Array) -> Array:
        return np.cos(x)


@register
class Tan(FloatUnary):
    """The tangent of an angle in radians."""

    def compute(self, x: Array) -> Array:
        return np.tan(x)


@register
class Sinc(FloatUnary):
    """`sin(pi * x) / (pi * x)`, and 1 at 0."""

    error_scale = "unit"

    def compute(self, x: Array) -> Array:
        whole = np.rint(np.real(x))  # taken out first, since `pi * x` rounds away the phase of a large `x`
        sine = np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))
        return np.where(x == 0, 1, sine / (np.pi * x))


@register
class Asin(FloatUnary):
    """The inverse sine, in [-pi/2, pi/2]."""

    aliases = ("AsinExt",)
    domain = (-0.98, 0.98)

    def compute(self, x: Array) -> Array:
        return np.arcsin(x)


@register
class AsinGrad(ElementwiseGradient):
    """`dy / sqrt(1 - x**2)`."""

    of = Asin
    dtypes = INEXACT

    @full_range
    def compute(self, x: Array, dy: Array) -> Array:
        return dy / np.sqrt((1 - x) * (1 + x)).conj()


@register
class ACos(FloatUnary):
    """The inverse cosine, in [0, pi]."""

    aliases = ("AcosExt",)
    domain = (-0.98, 0.98)

    def compute(self, x: Array) -> Array:
        return np.arccos(x)


@register
class ACosGrad(AsinGrad):
    """`-dy / sqrt(1 - x**2)`."""

    of = ACos

    def compute(self, x: Array, dy: Array) -> Array:
        return -super().compute(x, dy)


@register
class Atan(FloatUnary):
    """The inverse tangent, in [-pi/2, pi/2]."""

    aliases = ("AtanExt",)

    def compute(self, x: Array) -> Array:
        return np.arctan(x)


@register
class AtanGrad(ElementwiseGradient):
    """`dy / (1 + x**2)`."""

    of = Atan
    dtypes = INEXACT

    @full_range
    def compute(self, x: Array, dy: Array) -> Array:
        return dy / (1 + x * x).conj()


@register
class Atan2(Binary):
    """The angle of the point `(x, y)`, in [-pi, pi]. The first operand is `y`."""

    dtypes = BOOL + REALS
    to_float = True

    def compute(self, y: Operand, x: Operand) -> Array:
        return np.arctan2(y, x)


@register
class Atan2Ext(Atan2):
    """Atan2 of two tensors."""

    form = "tensors"


@register
class Sinh(FloatUnary):
    """The hyperbolic sine."""

    def compute(self, x: Array) -> Array:
        return np.sinh(x)


@register
class Cosh(FloatUnary):
    """The hyperbolic cosine."""

    def compute(self, x: Array) -> Array:
        return np.cosh(x)


@register
class Tanh(FloatUnary):
    """The hyperbolic tangent."""

    def compute(self, x: Array) -> Array:
        return np.tanh(x)


@register
class TanhGrad(ElementwiseGradient):
    """`dy * (1 - y**2)`, from Tanh's result. As in MindSpore, a complex `y` is not conjugated."""

    of = Tanh
    dtypes = INEXACT

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        return dy * (1 - y) * (1 + y)


@register
class Asinh(FloatUnary):
    """The inverse hyperbolic sine."""

    aliases = ("AsinhExt",)

    def compute(self, x: Array) -> Array:
        return np.arcsinh(x)


@register
class AsinhGrad(ElementwiseGradient):
    """`dy / cosh(y)`, from Asinh's result."""

    of = Asinh
    dtypes = INEXACT

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        return dy / np.cosh(y).conj()


@register
class Acosh(FloatUnary):
    """The inverse hyperbolic cosine. It is NaN for a real below 1."""

    aliases = ("AcoshExt",)
    domain = (1.05, 9)

    def compute(self, x: Array) -> Array:
        return np.arccosh(x)


@register
class AcoshGrad(ElementwiseGradient):
    """`dy / sinh(y)`, from Acosh's result."""

    of = Acosh
    dtypes = INEXACT

    @full_range
    def compute(self, y: Array, dy: Array) -> Array:
        return dy / np.sinh(y).conj()


@register
class Atanh(FloatUnary):
    """The inverse hyperbolic tangent. It is NaN for a real outside [-1, 1]."""

    domain = (-0.98, 0.98)

    def compute(self, x: Array) -> Array:
        return np.arctanh(x)
