"""Finds the sizes of a call that must change together."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.op import resizes_itself
from ....vm.values.dtypes import DType
from ....vm.values.meta import MetaTensor, is_known
from ....vm.values.trees import mapped
from ..cases.described import AnyTensor, Described, Drawn, Picked
from ..cases.recipes import stated
from .slots import Group, Sizes, Slot, Slotted
from .validity import is_valid, result_types

_PROBE = 11
"""The factor by which a size is tried out."""
_MOST_INTS = 6
"""So many ints in one call are strides, pads and the like, and none of them leads a group."""


class Grouped(Slotted):
    def __init__(self, case: Case, grows: bool = True) -> None:
        """If it `grows`, each guess about indices is also run, since only data tells if it holds."""
        super().__init__(case)
        self._grows = grows
        self._groups, self._results = {}, {}
        if not resizes_itself(self.op):
            form = repr(mapped(partial(_form, case.dtype), (case.args, case.attributes)))
            self._groups, self._results = _known(self.op, grows, form)

    def results(self, sizes: Sizes) -> list[Any] | None:
        """The leaves of the result's type, or None if the op refuses these sizes."""
        if (key := tuple(sizes.values())) not in self._results:
            self._results[key] = result_types(self.at(sizes))
        return self._results[key]

    @cached_property
    def groups(self) -> list[Group]:
        """Groups that between them hold each size that can change."""
        found: list[Group] = []
        for anchor in () if resizes_itself(self.op) else self.anchors:
            if not any(anchor in each.slots for each in found) and (group := self.group(anchor)):
                found.append(group)
        return found

    def group(self, anchor: Slot) -> Group | None:
        """The smallest group that lets `anchor` grow. An int is a size only if the result grows with it."""
        if anchor not in self._groups:
            self._groups[anchor] = None
            is_setting = (
                anchor.kind != "axis" and sum(slot.kind != "axis" for slot in self.anchors) > _MOST_INTS
            )
            is_idle = is_setting or not self.sizes[anchor] or self._must_stay(anchor)
            guesses = () if is_idle else self._guesses(anchor)
            self._groups[anchor] = next(filter(self._holds, guesses), None)
        return self._groups[anchor]

    def _guesses(self, anchor: Slot) -> Iterator[Group]:
        """Indices should span their range, so their bounds are tried as members first."""
        tried: dict[Group, None] = {}
        for slots, scales in self._companions(anchor):
            alone = Group(anchor, frozenset({anchor, *slots}), scales)
            for group in (*self._with_bounds(alone), alone):
                if (
                    group not in tried
                    and not any(map(self._must_stay, group.slots))
                    and self._is_one_axis_each(group)
                ):
                    tried[group] = None
                    yield group
        if anchor.kind != "axis" or any(map(_is_unique, self.leaves)):
            few = [each for each in tried if not each.scales and all(x.kind != "bound" for x in each.slots)]
            others = (slot for slot in self.anchors if slot.kind == "axis" and slot.leaf != anchor.leaf)
            for room in filter(None, map(self.group, others)):
                if not room.room and self.sizes[room.anchor] >= self.sizes[anchor]:
                    apart = [
                        each
                        for each in few[: 4 if anchor.kind == "axis" else 1]
                        if not each.slots & room.slots
                    ]
                    yield from (attrs.evolve(each, room=room) for each in apart)

    def _with_bounds(self, group: Group) -> Iterator[Group]:
        """A bound may follow an axis, a whole tensor, or the slots of a paged cache: its first two axes.

        That of counts must stay.
        """
        if not is_known(self.results(self.sizes)):
            return
        own = {slot.leaf for slot in group.slots if not _is_unique(self.leaves[slot.leaf])}
        bounds = [slot for slot in self.sizes if slot.kind == "bound" and slot.leaf not in own]
        equal = [slot for slot in bounds if self.sizes[slot] == self.sizes[group.anchor]]
        shape = getattr(self.leaves[group.anchor.leaf], "shape", (0,))
        products = {math.prod(shape), math.prod(shape[:2]) * (len(shape) > 3 and group.anchor.at < 2)}
        flat = [slot for slot in bounds if self.sizes[slot] in products]
        for more in filter(None, [equal, *([slot] for slot in equal)]):
            yield attrs.evolve(group, slots=group.slots.union(more))
        if flat and not equal:
            yield attrs.evolve(group, slots=group.slots.union(flat), scales=True)

    def _companions(self, anchor: Slot) -> Iterator[tuple[list[Slot], bool]]:
        """Guesses at the other slots of a group, and whether they scale. Few and likely ones come first."""
        yield [], False
        if anchor.kind != "axis":
            return
        size, others = self.sizes[anchor], [slot for slot in self.anchors if slot != anchor]
        axes = [slot for slot in others if slot.kind == "axis" and self.sizes[slot] == size]
        ints = [slot for slot in others if slot.kind != "axis" and self.sizes[slot] == size]
        apart = [slot for slot in axes if slot.leaf != anchor.leaf]
        trailing = [slot for slot in apart if self.from_end(slot) == self.from_end(anchor)]
        leading = [slot for slot in apart if slot.at == anchor.at]
        vectors = [slot for slot in apart if len(self.leaves[slot.leaf].shape) == 1]
        families = [
            trailing,
            leading,
            *([slot] for slot in axes[:6]),
            vectors,
            trailing + vectors,
            leading + vectors,
            apart,
            axes,
        ]
        yield from ((family, False) for family in families)
        if size > 1:
            yield from (
                (family + more, False)
                for more in [*([n] for n in ints[:4]), ints]
                for family in ([], trailing, leading, vectors, axes)
            )
        # Sizes that differ, but by a fixed amount or factor, as in a slice or a reshape.
        for other in [slot for slot in others if slot.leaf != anchor.leaf and self.sizes[slot] > 1][:10]:
            yield [other], False
            if self.sizes[other] % size == 0 or size % self.sizes[other] == 0:
                yield [other], True
        rank = len(self.leaves[anchor.leaf].shape)
        alike = [x for x in others if x.kind == "axis" and len(self.leaves[x.leaf].shape) == rank]
        yield [slot for slot in alike if slot.at == anchor.at], False
        multiples = [
            x for x in others if x.kind == "axis" and self.sizes[x] > size and not self.sizes[x] % size
        ]
        yield multiples + apart, True
        # One scale for each block of an axis, or two numbers in a byte.
        parts = [x for x in others if x.kind == "axis" and x.leaf != anchor.leaf and self.sizes[x] > 1]
        parts = [x for x in parts if not size % self.sizes[x]]
        for part in dict.fromkeys(map(self.sizes.__getitem__, parts)):
            yield apart + [x for x in parts if self.sizes[x] == part], True
        yield parts, True

    def _must_stay(self, slot: Slot) -> bool:
        """Whether it is a window or its pad, or an axis of computed integers that differ, as indices may."""
        if slot in self.windows or (self.windows and self.name_of(slot).startswith("pad")):
            return True
        leaf = self.leaves[slot.leaf]
        if not (
            self._grows
            and isinstance(leaf, Picked)
            and leaf.dtype.kind in "iu"
            and leaf.dtype.name != self.case.dtype
        ):
            return False
        if slot.at == 0 and len(leaf.shape) > 2:  # a batch
            return False
        lines = np.sort(np.moveaxis(leaf.values, slot.at, 0), 0)
        return not (lines[:-1] == lines[1:]).any()

    def _is_one_axis_each(self, group: Group) -> bool:
        """Picks along both axes would make a matrix singular."""
        picked = frozenset(slot for slot in group.slots if isinstance(self.leaves[slot.leaf], Picked))
        return not (self._grows and attrs.evolve(group, slots=picked).is_square)

    def _holds(self, group: Group) -> bool:
        old = self.sizes[group.anchor]
        sizes = group.moved(self.sizes, old * (_PROBE if old < 100 else 2))
        if not sizes or self.results(sizes) is None:
            return False
        if group.anchor.kind != "axis" and not self.changes_result(group):
            return False
        return not self._grows or self.runs(sizes)

    def runs(self, sizes: Sizes) -> bool:
        """Whether the reference answers the call. It is asked only where the types may not settle that."""
        others = (x for x in self.leaves if isinstance(x, AnyTensor) and x.dtype.name != self.case.dtype)
        has_indices = any(x.dtype.kind in "biu" for x in others) or any(
            slot.kind == "bound" for slot in sizes
        )
        return (not has_indices and is_known(self.results(sizes))) or is_valid(stated(self.at(sizes)))

    def changes_result(self, group: Group) -> bool:
        """Whether the result grows with the group."""
        after = group.moved(self.sizes, self.sizes[group.anchor] * _PROBE) or self.sizes
        before = {**after, **{slot: self.sizes[slot] for slot in group.slots}}
        old, new = (sum(map(known_size, self.results(sizes) or ())) for sizes in (before, after))
        return new > old


@lru_cache(maxsize=512)
def _known(*form: Any) -> tuple[dict[Slot, Group | None], dict[tuple[int, ...], list[Any] | None]]:
    """The groups and result types found so far. Calls that differ only in dtype and data share them."""
    return {}, {}


def _form(dtype: str, leaf: Any) -> Any:
    """What the search depends on. The dtype of the data is left out."""
    if isinstance(leaf, Described):
        kind = None if leaf.dtype.name == dtype else leaf.dtype.kind
        if isinstance(leaf, Picked):
            return leaf.shape, kind, leaf.values.tobytes() if _may_index(leaf) else None
        return (
            leaf.shape,
            kind,
            leaf.source.rules,
            leaf.source.bounds if leaf.source.kind != "between" else (),
        )
    return DType if isinstance(leaf, DType) else leaf.tolist() if isinstance(leaf, np.ndarray) else leaf


def known_size(result: Any) -> int:
    return result.size if isinstance(result, MetaTensor) and result.is_known else 1


def _is_unique(leaf: Any) -> bool:
    return isinstance(leaf, Drawn) and "unique" in leaf.source.rules


def _may_index(leaf: Any) -> bool:
    return isinstance(leaf, Described) and leaf.dtype in (np.int32, np.int64)
