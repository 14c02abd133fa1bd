"""The numbers in a call that may be sizes, and the groups in which they change."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.naming import named, with_synonyms
from ....registry import reference
from ....vm.calls.signature import signature_of
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves, mapped
from ..cases.described import AnyTensor, Described, Drawn
from ..cases.recipes import stated


class Slot(NamedTuple):
    """A number in a call that may be a size."""

    leaf: int
    """Its place among the leaves of the arguments and attributes."""
    kind: Literal["axis", "int", "item", "bound"]
    """An axis of a tensor, a Python int, an item of a shape that is a tensor, or a bound of indices."""
    at: int = 0


Sizes = Mapping[Slot, int]
Place = tuple[int, int]
"""An argument, and an axis of it."""


@attrs.frozen
class Group:
    """Slots that change with `anchor`: by the same amount, or if it `scales` by the same factor."""

    anchor: Slot
    slots: frozenset[Slot]
    scales: bool = False
    room: "Group | None" = None
    """Another group that must be at least as large, as an axis must be for the `k` of a TopK."""
    unit: int = 1
    """A back end takes only multiples of this as the size of `anchor`."""

    @property
    def is_square(self) -> bool:
        """Whether it has two axes of one tensor."""
        tensors = [slot.leaf for slot in self.slots if slot.kind == "axis"]
        return len(tensors) > len(set(tensors))

    def step(self, sizes: Sizes) -> int:
        """The least change of `anchor` that leaves all sizes whole, as that of a block with one scale."""
        whole = sizes[self.anchor] // math.gcd(*(sizes[slot] for slot in self.slots)) if self.scales else 1
        return math.lcm(whole, self.unit)

    def moved(self, sizes: Sizes, size: int) -> Sizes | None:
        size += -size % self.unit
        if self.room and sizes[self.room.anchor] < size + 3:
            sizes = self.room.moved(sizes, size + 3) or sizes
        old = sizes[self.anchor]
        if self.scales and any(sizes[slot] * size % old for slot in self.slots):
            return None
        new = {
            slot: sizes[slot] * size // old if self.scales else sizes[slot] + size - old
            for slot in self.slots
        }
        return {**sizes, **new} if min(new.values()) > 0 else None


class Slotted:
    """A recipe, with its slots."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.op: Any = reference.primitive(stated(case).op)
        self.leaves = leaves((case.args, case.attributes))
        self.tensor_leaves = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, AnyTensor)]
        self.sizes: Sizes = dict(self._slots())

    def _slots(self) -> Iterator[tuple[Slot, int]]:
        for i, leaf in enumerate(self.leaves):
            if isinstance(leaf, Described):
                yield from ((Slot(i, "axis", axis), n) for axis, n in enumerate(leaf.shape))
            if isinstance(leaf, Drawn) and leaf.source.kind in ("indices", "coordinates"):
                yield from ((Slot(i, "bound", at), n) for at, n in enumerate(leaf.source.bounds))
            if type(leaf) is int and 0 < leaf < 2**24:
                yield Slot(i, "int"), leaf
            if isinstance(leaf, np.ndarray) and leaf.dtype.kind in "iu" and leaf.size <= 16:
                yield from (
                    (Slot(i, "item", at), n) for at, n in enumerate(leaf.ravel().tolist()) if 0 < n < 2**24
                )

    def at(self, sizes: Sizes) -> Case:
        new = list(self.leaves)
        for slot, n in sizes.items():
            if n != self.sizes[slot]:
                new[slot.leaf] = _with_size(new[slot.leaf], slot, n)
        changed = iter(new)
        args, attributes = mapped(lambda _: next(changed), (self.case.args, self.case.attributes))
        return attrs.evolve(self.case, args=args, attributes=attributes)

    @cached_property
    def anchors(self) -> list[Slot]:
        """The slots that may lead a group, the axes first."""
        return sorted(
            (slot for slot in self.sizes if slot.kind != "bound"), key=lambda slot: slot.kind != "axis"
        )

    @cached_property
    def windows(self) -> set[Slot]:
        """The spatial axes of filters. They are not stretched like the others, which would be very slow."""
        given = named(self.op, self.case)
        filters = [given.get(name) for name in getattr(self.op, "filters", ())]
        rank = max((slot.at - 1 for slot in self.anchors if slot.kind == "axis"), default=0)
        is_last = given.get("data_format") == "NHWC"
        return {
            Slot(i, "axis", axis)
            for i, leaf in enumerate(self.leaves)
            if isinstance(leaf, Described) and any(leaf is each for each in filters)
            for axis in range(len(leaf.shape) - rank - is_last, len(leaf.shape) - is_last)
        }

    def elements(self, sizes: Sizes) -> int:
        counts: dict[int, int] = {}
        for slot, n in sizes.items():
            counts[slot.leaf] = counts.get(slot.leaf, 1) * (n if slot.kind == "axis" else 1)
        return sum(counts.values())

    def shape_at(self, sizes: Sizes, leaf: int) -> Shape:
        return tuple(sizes.get(Slot(leaf, "axis", i), n) for i, n in enumerate(self.leaves[leaf].shape))

    def from_end(self, slot: Slot) -> int:
        return slot.at - len(self.leaves[slot.leaf].shape)

    def place_of(self, slot: Slot) -> tuple[int, int]:
        """The argument or attribute that it belongs to, and how many leaves of that come after it."""
        ends = list(
            accumulate(len(leaves(each)) for each in (*self.case.args, *self.case.attributes.values()))
        )
        argument = bisect_right(ends, slot.leaf)
        return argument, ends[argument] - 1 - slot.leaf

    def name_of(self, slot: Slot) -> str:
        """That of the argument or attribute that it belongs to."""
        names = signature_of(self.op).names
        arguments = (names[min(i, len(names) - 1)] for i in range(len(self.case.args)))
        return [*arguments, *self.case.attributes][self.place_of(slot)[0]]

    def role_of(self, slot: Slot) -> tuple[int, bool]:
        """The argument that it belongs to, and whether it is in the first tensor of that."""
        argument, _ = self.place_of(slot)
        return argument, not slot.leaf or self.place_of(slot._replace(leaf=slot.leaf - 1))[0] != argument

    def places(self, group: Group) -> dict[Place, Slot]:
        """The axes of a group, counted from either end, in the first tensor of each argument."""
        return {
            (argument, at): slot
            for slot in sorted(group.slots)
            if slot.kind == "axis"
            for argument, is_first in [self.role_of(slot)]
            if is_first
            for at in [self.from_end(slot)] + [slot.at] * (slot.at < 2)
        }

    def is_named_axis(self, slot: Slot) -> bool:
        """Whether the call names this axis in an option such as `axis` or `dim`."""
        given = with_synonyms(named(self.op, self.case)).get("axis")
        axes = given.ravel().tolist() if isinstance(given, np.ndarray) else leaves(given)
        return slot.kind == "axis" and (slot.at in axes or self.from_end(slot) in axes)


def _with_size(leaf: Any, slot: Slot, n: int) -> Any:
    def replaced(sizes: tuple[int, ...]) -> tuple[int, ...]:
        return (*sizes[: slot.at], n, *sizes[slot.at + 1 :])

    if slot.kind == "axis":
        return attrs.evolve(leaf, shape=replaced(leaf.shape))
    if slot.kind == "bound":
        return attrs.evolve(leaf, source=attrs.evolve(leaf.source, bounds=replaced(leaf.source.bounds)))
    if slot.kind == "item":
        return np.array(replaced(tuple(leaf.ravel().tolist()))).astype(leaf.dtype).reshape(leaf.shape)
    return n
