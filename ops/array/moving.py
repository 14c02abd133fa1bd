"""The family of ops that only move elements about."""

from ..base import *


class Moving(Op):
    """Does no arithmetic, so it takes every dtype and is exact. Its samples run over a range of shapes."""

    widens = False


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The numpy index that applies `index` to `axis`, which may be negative."""
    whole = slice(None)
    return (*[whole] * axis, index, ...) if axis >= 0 else (..., index, *[whole] * (-1 - axis))


def filled_axis(draw: Draw, x: Array) -> int:
    """An axis of `x` that is not empty, for a sample."""
    return draw.choice(*(axis for axis in range(-x.ndim, x.ndim) if x.shape[axis]))
