"""Sums, differences and products."""

from ..base import ALL, Array, Binary, Operand, register


@register
class Add(Binary):
    """`x + y`. On bools it is logical or."""

    dtypes = ALL

    def compute(self, x: Operand, y: Operand) -> Array:
        return x + y


@register
class Mul(Binary):
    """`x * y`. A 0-d tensor is promoted like a Python number."""

    dtypes = ALL
    zero_d_yields = True

    def compute(self, x: Operand, y: Operand) -> Array:
        return x * y
