"""The sizes that an op's samples ask their `Draw` for, and the axes that grow with each."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.draw import Draw
from ....ops.base.sampling import finished
from ....vm.errors import require
from ....vm.values.dtypes import DType
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves
from ..cases.values import arrays_in, without_masks
from ..resizing.cost import work_of
from ..resizing.slots import Place

MOST_ELEMENTS = 1_200_000
"""In one call."""
_LOW, _HIGH = 12, 24
"""The sizes at which a knob is tried out."""
_MOST_ASKED = 14
_PER_NUMBER = 50
"""An int in a tuple takes as long as this many elements of a tensor."""


class _Sized(Draw):
    """Its choices for a sample depend on that sample's number alone, and not on any size or data."""

    def __init__(self, dtype: DType, seed: int) -> None:
        super().__init__(dtype, "plain", np.random.default_rng(seed))
        self._seed = seed
        self.begin(0, {}, math.inf)

    def begin(self, sample: int, sizes: Mapping[int, int], others: float) -> None:
        """The next sample gets these `sizes`, by the order in which it asks, and else none above `others`."""
        self._sizes, self._others = sizes, others
        self.limits: list[int | None] = []
        self._choices, self.rng = (np.random.default_rng([self._seed, sample, i]) for i in range(2))

    def size(self, usual: int, most: int | None = None) -> int:
        self.limits.append(most)
        return self._sizes.get(len(self.limits) - 1, int(min(usual, self._others)))

    def integer(self, low: int, high: int) -> int:
        return low + int(self._choices.random() * (high + 1 - low))

    def data(self, shape: Shape, dtype: DType, flavour: str) -> Any:
        require(math.prod(shape) < 4 * MOST_ELEMENTS, "the sample is too large")
        return super().data(shape, dtype, flavour)


def sized_samples(
    op: Any, dtype: DType, seed: int, sizes: Mapping[int, int], others: float, only: int | None = None
) -> Iterator[tuple[int, Case, list[int | None]]]:
    """Each valid sample at these sizes, or `only` one, with its number and the limits of its sizes."""
    draw = _Sized(dtype, seed)
    samples = iter(op.samples(draw))
    for i in count() if only is None else range(only + 1):
        is_wanted = only in (None, i)
        draw.begin(i, sizes if is_wanted else {}, others if is_wanted else math.inf)
        sample = None
        with np.errstate(all="ignore"), suppress(Exception):  # a hook need not expect such sizes
            sample = next(samples)
        if sample is None:
            return
        if is_wanted and not sample.why and all(x.size for x in sample.arrays()):
            yield i, finished(op, draw, sample), draw.limits


def axes_of(case: Case) -> dict[Place, int]:
    """The axes of the first tensor of each argument, counted as `Slotted.places` does."""
    shapes = {i: x.shape for i, arg in enumerate(case.args) for x in arrays_in(arg)[:1]}
    return {(i, at): x[at] for i, x in shapes.items() for at in range(-len(x), min(len(x), 2))}


def weight_of(case: Case) -> float:
    """The elements that a call reads and writes. It is infinite for a call that is refused."""
    numbers = sum(type(leaf) is int for leaf in leaves((case.args, case.attributes)))
    return work_of(case) + sum(map(np.size, without_masks(case))) + _PER_NUMBER * numbers


@attrs.frozen(eq=False)
class Knob:
    """A size that a sample asks for."""

    sample: int
    number: int
    most: int | None
    others: float
    """How small the sample's other sizes can be meanwhile."""
    axes: dict[Place, tuple[int, int]]
    """Those that grow with it, each with its lengths when it was tried out."""
    weights: tuple[float, float]

    def setting_for(self, length: int) -> int:
        """The size at which the shortest of its axes has about this length."""
        low, high = min(self.axes.values(), key=lambda lengths: lengths[1])
        if (
            rate := (high - low) / (_HIGH - _LOW)
        ) < 1:  # a random share, as of the entries of a sparse tensor
            return round(1.2 * length / max(rate, 0.25))
        return length + (_HIGH - high) * (rate == 1)

    def weight(self, size: int) -> float:
        (small, large), tensors = self.weights, [argument for argument, at in self.axes if at < 0]
        power = 2 if len(tensors) > len(set(tensors)) else 1
        return large + (large - small) * (size**power - _HIGH**power) / (_HIGH**power - _LOW**power)


@lru_cache(maxsize=16)
def knobs_of(op: Any, dtype: DType, seed: int) -> list[Knob]:
    """All samples are drawn with their first size low and then high, then their second size, and so on."""
    found: list[Knob] = []
    for number in range(_MOST_ASKED):
        asking, known = set[int](), set[int]()
        for others in (1, 2, math.inf):
            low = {i: case for i, case, _ in sized_samples(op, dtype, seed, {number: _LOW}, others)}
            for i, case, limits in sized_samples(op, dtype, seed, {number: _HIGH}, others):
                asking.update([i] * (number < len(limits)))
                if i not in asking - known or i not in low:
                    continue
                if max(weights := (weight_of(low[i]), weight_of(case))) < math.inf:
                    known.add(i)
                    old = axes_of(low[i])
                    axes = {
                        place: (old[place], n) for place, n in axes_of(case).items() if n > old.get(place, n)
                    }
                    found += [Knob(i, number, limits[number], others, axes, weights)] * bool(axes)
            if asking and asking <= known:
                break
        if not asking:
            break
    return found
