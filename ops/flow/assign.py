"""Ops that replace the whole value of a tensor."""

from ..base import *


class Assignment(Op):
    """Writes `variable` and returns that tensor. `value` has its shape, and promotes to its dtype."""

    dtypes = NUMBERS
    writes = ("variable",)
    returns = "variable"
    refused_shapes = {"the shapes differ": [(2, 3), (4,)]}

    def infer(self, variable: MetaTensor, value: MetaTensor) -> MetaTensor:
        if {variable.shape, value.shape} != {(), (1,)}:
            require_shape(variable.shape, value=value)
        return variable

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape),)


@register
class Assign(Assignment):
    """`variable = value`."""

    dtypes = ALL
    extra_dtypes = QUANTISED
    widens = False

    def compute(self, variable: Array, value: Operand) -> Array:
        return value.reshape(variable.shape)


@register
class AssignAdd(Assignment):
    """`variable += value`."""

    def compute(self, variable: Array, value: Operand) -> Array:
        return variable + value.reshape(variable.shape)


@register
class AssignSub(Assignment):
    """`variable -= value`."""

    def compute(self, variable: Array, value: Operand) -> Array:
        return variable - value.reshape(variable.shape)
