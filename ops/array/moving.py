"""The family of ops that only move elements about."""

from typing import Any

from ..base import (
    Array,
    Draw,
    Op,
    Sample,
    Samples,
    call,
)


class Moving(Op):
    """Does no arithmetic, so it takes every dtype and is exact. Its samples run over a range of shapes."""

    widens = False

    ranks = (0, 5)
    """The lowest and the highest rank of the samples."""

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Sample:
        """A valid call on `x`."""
        return call(x)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from ()

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        valid = [cls.sample(draw, draw(shape)) for shape in draw.shapes(*cls.ranks)]
        yield from valid
        yield from cls.refusals(draw)
        yield valid[0].refused("None is not a tensor", None)


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The numpy index that applies `index` to `axis`, which may be negative."""
    whole = slice(None)
    return (*[whole] * axis, index, ...) if axis >= 0 else (..., index, *[whole] * (-1 - axis))


def filled_axis(draw: Draw, x: Array) -> int:
    """An axis of `x` that is not empty, for a sample."""
    return draw.choice(*(axis for axis in range(-x.ndim, x.ndim) if x.shape[axis]))
