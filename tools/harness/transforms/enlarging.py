"""Long axes that no resizing reaches, since the tensors are tied: the op draws a sample with one large size."""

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
from ....vm.values.dtypes import HALVES, DType
from ....vm.values.meta import Shape
from ..cases.recipes import stated
from ..cases.values import arrays_in, without_masks
from ..resizing.groups import known_size
from ..resizing.resizable import Resizable
from ..resizing.slots import Place, Slotted
from ..resizing.validity import result_types
from .bases import leader_of
from .sequencing import sequence
from .stretching import LONGEST, Stretcher
from .tiling import TILES

_PROBES = (12, 24)
_SIZES = (LONGEST, 65_536 + 37, 16_384 - 37, 4096 + 37, 1024 + 37, 256 + 37)
_SUMMED = 12_288 + 37
_MOST_ELEMENTS = 1_200_000
"""In one call."""
_BUDGET = 3_000_000
"""For the calls in one dtype."""
_MOST_ASKED = 14
_MOST_CHOSEN = 10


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
        require(math.prod(shape) < 4 * _MOST_ELEMENTS, "the sample is too large")
        return super().data(shape, dtype, flavour)


def _samples(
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


def _axes(case: Case) -> dict[Place, int]:
    """The axes of the first tensor of each argument, counted as `Slotted.places` does."""
    shapes = {i: x.shape for i, arg in enumerate(case.args) for x in arrays_in(arg)[:1]}
    return {(i, at): x[at] for i, x in shapes.items() for at in range(-len(x), min(len(x), 2))}


def _weight(case: Case) -> float:
    results = result_types(case)
    return (
        math.inf
        if results is None
        else sum(map(known_size, results)) + sum(map(np.size, without_masks(case)))
    )


@attrs.frozen
class _Knob:
    """A size that a sample asks for."""

    sample: int
    number: int
    others: float
    """How small the other sizes can be meanwhile."""
    most: int | None
    places: frozenset[Place]
    """The axes that grow with it."""
    weights: tuple[float, float]
    """Those of the call at each of `_PROBES`."""
    is_square: bool
    rate: float
    """How fast the slowest of those axes grows with it, as the entries of a sparse tensor do."""

    def weight(self, size: float) -> float:
        (low, high), (small, large) = _PROBES, self.weights
        power = 1 + self.is_square
        return large + (large - small) * (size**power - high**power) / (high**power - low**power)


def _knob(
    sample: int, number: int, others: float, most: int | None, small: Case, large: Case
) -> _Knob | None:
    """None if the op refuses one of the two calls."""
    weights, before = (_weight(small), _weight(large)), _axes(small)
    growth = {place: n - before[place] for place, n in _axes(large).items() if n > before.get(place, n)}
    tensors = [argument for argument, at in growth if at < 0]
    rate = np.clip(min(growth.values(), default=0) / (_PROBES[1] - _PROBES[0]), 0.25, 1)
    knob = _Knob(
        sample, number, others, most, frozenset(growth), weights, len(tensors) > len({*tensors}), rate
    )
    return knob if max(weights) < math.inf else None


@lru_cache(maxsize=16)
def _knobs(op: Any, dtype: DType, seed: int) -> list[_Knob]:
    """They are found by drawing all samples with their first size at each probe, then their second, and so on."""
    found: list[_Knob] = []
    for number in range(_MOST_ASKED):
        asking, known = True, set[int]()
        for others in (1, 2, math.inf):
            low, high = (
                {i: rest for i, *rest in _samples(op, dtype, seed, {number: n}, others)} for n in _PROBES
            )
            asking = {i for i, (_, limits) in high.items() if number < len(limits)}
            for i in sorted(asking & low.keys() - known):
                if knob := _knob(i, number, others, high[i][1][number], low[i][0], high[i][0]):
                    known.add(i)
                    found.append(knob)
            if asking and asking <= known:
                break
        if not asking:
            break
    return found


def enlarged(stretcher: Stretcher) -> Iterator[Case]:
    """Along each such axis: whole tiles, a short call and then a longer one, and the longest that is affordable."""
    bases = stretcher.bases
    if not bases.is_main or bases.tile > 1 or bases.supports or bases.stated_op.filters:
        return
    op, seed = bases.stated_op, bases.seed
    resized = {place for base, group in bases.members() for place in base.places(group)}
    reached = {
        place for case, group in stretcher.longest_calls for place in Slotted(stated(case)).places(group)
    }
    axes = {place for case in bases.samples("plain", op) for place in _axes(case)}
    if axes <= resized and bases.longest >= LONGEST:
        return

    def call(knob: _Knob, sizes: Mapping[int, int], flavour: str | None = None) -> Iterator[Case]:
        for _, sample, _ in _samples(op, bases.dtype, seed, sizes, knob.others, knob.sample):
            if _weight(sample) < 2 * _MOST_ELEMENTS and (case := bases.described(sample)):
                yield bases.fresh(Resizable(case), None, flavour)

    may_sum = bases.dtype in HALVES and bases.takes("whole")
    knobs = _knobs(op, leader_of(bases.dtype), seed)
    chosen = _covering({x: x.places - (reached if x.most else resized) for x in knobs})
    for i, knob in enumerate(chosen):
        most, share = knob.most or bases.longest, min(_MOST_ELEMENTS, _BUDGET / min(len(chosen), 4))
        wanted = (n if knob.rate == 1 else round(1.2 * n / knob.rate) for n in _SIZES)
        sizes = [n for n in wanted if n * knob.rate <= most and knob.weight(n) < share]
        for size in sizes[:1]:
            yield from call(knob, {knob.number: size}, "tail")
        if may_sum and sizes and sizes[0] > _SUMMED:
            yield from call(knob, {knob.number: _SUMMED}, "whole")
        tile = {knob.number: TILES[-1]}
        # The other axis of a matrix, so that both are whole tiles.
        across = {(argument, -3 - at) for argument, at in knob.places if at in (-1, -2)}
        partners = {x.number: TILES[-1] for x in knobs if x.sample == knob.sample and x.places & across}
        if sizes:
            both = list(call(knob, dict([*partners.items()][:1]) | tile))
            yield from both or call(knob, tile)
        if i < 3 and len(calls := [x for n in (5, 37) for x in call(knob, {knob.number: n})]) == 2:
            yield sequence(*calls)


def _covering(places: dict[_Knob, frozenset[Place]]) -> list[_Knob]:
    """Few and cheap knobs that between them move all these axes."""
    chosen, left = [], set[Place]().union(*places.values())
    while left and len(chosen) < _MOST_CHOSEN:
        chosen.append(max(places, key=lambda x: (len(places[x] & left), -x.weight(_SIZES[-1] / x.rate))))
        left -= places[chosen[-1]]
    return chosen
