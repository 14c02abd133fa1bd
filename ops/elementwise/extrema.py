"""The larger or smaller of two operands, and clamping."""

from typing import Any

import numpy as np

from ..base import (
    BOOL,
    REALS,
    Array,
    Binary,
    Draw,
    Elementwise,
    MetaTensor,
    Operand,
    Promoted,
    Samples,
    Shape,
    call,
    refused,
    register,
    require,
)


@register
class Maximum(Binary):
    """The larger of `x` and `y`, and NaN if either is."""

    dtypes = BOOL + REALS

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.maximum(x, y)


@register
class Minimum(Binary):
    """The smaller of `x` and `y`, and NaN if either is."""

    dtypes = BOOL + REALS

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.minimum(x, y)


@register
class Fmax(Maximum):
    """The larger of `x` and `y`. If one is NaN, it is the other."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.fmax(x, y)


@register
class Fmin(Minimum):
    """The smaller of `x` and `y`. If one is NaN, it is the other."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.fmin(x, y)


@register
class ClampTensor(Elementwise):
    """`minimum(maximum(x, min), max)`, so `max` wins if the bounds cross. One bound may be None."""

    dtypes = BOOL + REALS

    def infer(self, x: MetaTensor, min: MetaTensor | None, max: MetaTensor | None) -> MetaTensor:
        require(min is not None or max is not None, "`min` and `max` cannot both be None")
        return super().infer(x, min, max)

    def compute(self, x: Promoted, min: Operand | None = None, max: Operand | None = None) -> Array:
        x = x if min is None else np.maximum(x, min)
        return x if max is None else np.minimum(x, max)

    @classmethod
    def bound(cls, draw: Draw, shape: Shape) -> Any:
        return draw(draw.broadcastable(shape))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes():
            yield call(draw(shape), cls.bound(draw, shape), cls.bound(draw, shape))
        yield call(draw((9,)), cls.bound(draw, (9,)))
        yield call(draw((9,)), None, cls.bound(draw, (9,)))
        yield refused("one bound is needed", draw((3,)), None, None)


@register
class ClampScalar(ClampTensor):
    """ClampTensor with Python numbers for bounds."""

    @classmethod
    def bound(cls, draw: Draw, shape: Shape) -> Any:
        return draw.number()
