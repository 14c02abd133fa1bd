"""Circular and hyperbolic functions, their inverses and their gradients."""

import numpy as np

from ..base import Array, ElementwiseGradient, FloatUnary, register


@register
class Tanh(FloatUnary):
    """The hyperbolic tangent."""

    def compute(self, x: Array) -> Array:
        return np.tanh(x)


@register
class TanhGrad(ElementwiseGradient):
    """`dy * (1 - y**2)`, from Tanh's result."""

    of = Tanh

    def compute(self, y: Array, dy: Array) -> Array:
        return dy * (1 - y) * (1 + y)
