"""Long axes that no resizing reaches, since tensors are tied: the op draws a sample with one large size."""

from collections.abc import Iterator, Mapping

from ....ops.base.case import Case
from ....vm.values.dtypes import HALVES
from ..cases.recipes import stated
from ..resizing.resizable import Resizable
from ..resizing.slots import Place, Slotted
from .bases import Bases, leader_of
from .cancelling import TRIED_OUT, cancelled
from .knobs import MOST_ELEMENTS, Knob, axes_of, knobs_of, sized_samples, weight_of
from .sequencing import sequence
from .stretching import LONGEST, Stretcher
from .tiling import TILES

_LENGTHS = (LONGEST, 65_536 + 37, 16_384 - 37, 4096 + 37, 1024 + 37, 256 + 37)
_SUMMED = 12_288 + 37
_BUDGET = 3_000_000
"""The elements of the first four long calls in one dtype."""
_MOST_KNOBS = 10


def enlarged(stretcher: Stretcher) -> Iterator[Case]:
    """Along each such axis: as long as is affordable, whole tiles, and a short call before a longer one."""
    bases, op = stretcher.bases, stretcher.bases.stated_op
    if not bases.is_main or bases.supports or op.filters:
        return
    resized = {place for base, group in bases.members() for place in base.places(group)}
    if bases.longest >= LONGEST and all(axes_of(x).keys() <= resized for x in bases.samples("plain", op)):
        return
    reached = {place for x, group in stretcher.longest_calls for place in Slotted(stated(x)).places(group)}
    knobs = knobs_of(op, leader_of(bases.dtype), bases.seed)
    chosen = _covering({x: x.axes.keys() - (reached if x.most else resized) for x in knobs})
    for i, knob in enumerate(chosen):
        most, share = knob.most or bases.longest, min(MOST_ELEMENTS, _BUDGET / min(len(chosen), 4))
        length = next((n for n in _LENGTHS if n <= most and knob.weight(knob.setting_for(n)) < share), 0)
        if length:
            yield from _call(bases, {knob: length}, "tail")
            yield from _tiled(bases, knob, knobs)
        if length > _SUMMED and bases.dtype in HALVES and bases.takes("whole"):
            yield from _call(bases, {knob: _SUMMED}, "whole")
        if length > 1024 and bases.dtype in HALVES and any(_cancelled(bases, knob, TRIED_OUT)):
            yield from _cancelled(bases, knob, min(length, _SUMMED))
        if i < 3 and len(calls := [x for n in (7, 37) for x in _call(bases, {knob: n})]) == 2:
            yield sequence(*calls)


def _cancelled(bases: Bases, knob: Knob, length: int) -> Iterator[Case]:
    return (x for case in _call(bases, {knob: length}) for x in cancelled(case))


def _tiled(bases: Bases, knob: Knob, knobs: list[Knob]) -> list[Case]:
    """If it can, also along the other axis of a matrix."""
    across = {(argument, -3 - at) for argument, at in knob.axes if at in (-1, -2)}
    partners = [x for x in knobs if x.sample == knob.sample and x.axes.keys() & across]
    both = list(_call(bases, dict.fromkeys([knob, *partners[:1]], TILES[-1])))
    return both or list(_call(bases, {knob: TILES[-1]}))


def _call(bases: Bases, lengths: Mapping[Knob, int], flavour: str | None = None) -> Iterator[Case]:
    first, sizes = next(iter(lengths)), {knob.number: knob.setting_for(n) for knob, n in lengths.items()}
    for _, sample, _ in sized_samples(
        bases.stated_op, bases.dtype, bases.seed, sizes, first.others, first.sample
    ):
        if weight_of(sample) < 2 * MOST_ELEMENTS and (case := bases.described(sample)):
            yield bases.fresh(Resizable(case), None, flavour)


def _covering(axes: dict[Knob, set[Place]]) -> list[Knob]:
    """Few and cheap knobs that between them move all these axes."""
    chosen, left = [], set[Place]().union(*axes.values())
    while left and len(chosen) < _MOST_KNOBS:
        chosen.append(max(axes, key=lambda x: (len(axes[x] & left), -x.weight(x.setting_for(_LENGTHS[-1])))))
        left -= axes[chosen[-1]]
    return chosen
