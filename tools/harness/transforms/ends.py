"""Calls whose result depends on an end: that of a long axis, or that of an integer's range."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from ....ops.base.case import Case
from ..cases.recipes import made, stated, with_tensors
from ..cases.replies import Answer
from ..cases.values import arrays_in
from ..judging.tolerance import widened
from ..resizing.slots import Group, Place, Slot, Slotted
from ..resizing.validity import answer_to, differ, is_valid
from .bases import Bases
from .stretching import LONGEST, Stretcher

_FLAVOURS = ("tail", "lone", "tail", "lone", None)
"""Those of the tries for one axis. The ends of `tail` are whole, and beyond the range of some activations."""
_MOST_EXTRA = 6


def of_integers(bases: Bases) -> Iterator[Case]:
    """Each end of the range in each tensor that takes the whole range, which a small one rarely draws."""
    if "wide" not in bases.flavours or not bases.is_main or bases.tile > 1:
        return
    limits, done = np.iinfo(bases.dtype.numpy), Counter[tuple[int, int]]()
    for case in bases.shuffled([x for x in bases.samples("wide") if x.size < 3000]):
        arrays = case.arrays()
        for i, source in enumerate(case.sources[:8]):
            for end in (limits.min, limits.max) if source and source.kind == "wide" else ():
                if done[i, end] < 2 and arrays[i].dtype == bases.dtype.numpy and end:
                    x = arrays[i].copy()
                    x.flat[::2] = end
                    if is_valid(variant := with_tensors(case, [*arrays[:i], x, *arrays[i + 1 :]])):
                        done[i, end] += 1
                        yield variant


def of_axes(bases: Bases, stretcher: Stretcher) -> Iterator[Case]:
    """A long call for each axis of an input whose last element has changed no long call's result so far.

    A stride, a mask or a comparison may hide it. That is tried out on a short call with the same ends.
    """
    if not bases.is_main:
        return
    reached, noticed, tries = set[Place](), set[Place](), Counter[Place]()
    for case, group in stretcher.longest_calls:
        reached |= set(Slotted(case).places(group))
        noticed |= _noticed(case, group, noticed)
    extra = 0
    for base, group in bases.members() * 2:
        wanted = {
            place for place in base.places(group) if place not in noticed and tries[place] < len(_FLAVOURS)
        }
        if wanted and extra < _MOST_EXTRA:
            tries.update(wanted)
            flavour = _FLAVOURS[max(map(tries.__getitem__, wanted)) - 1]
            if case := stretcher.call([(base, group)], LONGEST, flavour):
                new = _noticed(case, group, noticed)
                if new or wanted - reached:
                    reached, noticed, extra = reached | wanted, noticed | new, extra + 1
                    yield case


def _noticed(case: Case, group: Group, known: set[Place]) -> set[Place]:
    """The other axes of the group whose last element has an effect."""
    call = Slotted(stated(case))
    places = {place: slot for place, slot in call.places(group).items() if place not in known}
    # The same remainder, for any usual stride.
    sizes = group.moved(call.sizes, 24 + call.sizes[group.anchor] % 12)
    if not (places and sizes and call.elements(sizes) < 20_000 and (answer := answer_to(call.at(sizes)))):
        return set()
    short = made(call.at(sizes))

    def matters(slot: Slot) -> bool:
        arrays, i = short.arrays(), call.tensor_leaves.index(slot.leaf)
        arrays[i] = arrays[i].copy()
        np.moveaxis(arrays[i], slot.at, 0)[-1] = 0
        return _differ_clearly(answer, answer_to(with_tensors(short, arrays)))

    slots = set(filter(matters, set(places.values())))
    return {place for place, slot in places.items() if slot in slots}


def _differ_clearly(a: Answer, b: Answer | None) -> bool:
    """By more than a tolerance hides, unlike the Gelu of -5 and of 0."""
    if not (b and differ(a, b)):
        return False

    def is_near(x: Any, y: Any) -> bool:
        if x.shape != y.shape or x.dtype.kind in "biu":
            return np.array_equal(x, y)
        x, y = widened(x), widened(y)
        return np.allclose(x, y, 0, abs(x[np.isfinite(x)]).max(initial=0) / 32, equal_nan=True)

    left, right = (arrays_in((each.result, each.after)) for each in (a, b))
    return not left or not all(map(is_near, left, right))
