"""Ops that fold axes away."""

from typing import Any

import numpy as np

from ..base import (
    BOOL,
    REALS,
    Array,
    Draw,
    Ints,
    MetaTensor,
    Op,
    Samples,
    axes_of,
    call,
    family,
    refused,
    register,
    require,
)


@family
class Reduction(Op):
    """Folds the axes in `axis`, or all of them if it is empty or None. A subclass writes `reduce`."""

    keep_dims: bool = False

    needs_an_element = False

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        raise NotImplementedError

    def axes(self, axis: Ints | None, rank: int) -> tuple[int, ...]:
        return axes_of(axis, rank)[:rank] if axis else tuple(range(rank))

    def infer(self, x: MetaTensor, axis: Ints | None) -> MetaTensor:
        axes = self.axes(axis, x.ndim)
        for i in axes if self.needs_an_element else ():
            require(x.shape[i] > 0, f"`x` has no element along axis {i} (shape {x.shape})")
        return x.like(1 if i in axes else n for i, n in enumerate(x.shape) if self.keep_dims or i not in axes)

    def compute(self, x: Array, axis: Ints | None = ()) -> Array:
        axes = self.axes(axis, x.ndim)
        folded = self.reduce(x, axes)
        return np.expand_dims(folded, axes) if self.keep_dims else folded

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {"keep_dims": draw.flag()}

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(empty=not cls.needs_an_element):
            axis = draw.choice((), draw.axis(len(shape)), draw.axes(len(shape)))
            yield call(draw(shape), axis, **cls.sample_attributes(draw))
        yield call(draw((2999, 2)), 0, **cls.sample_attributes(draw))
        yield refused("the axis is out of range", draw((2, 3)), 2)


@register
class ReduceMax(Reduction):
    """The largest element of `x` along `axis`. NaN wins."""

    dtypes = BOOL + REALS
    needs_an_element = True

    def reduce(self, x: Array, axes: tuple[int, ...]) -> Array:
        return x.max(axes)
