"""Finds the sizes of a call that must change together, and gives the call at other sizes.

Nothing here knows an op. A guess stands if the op's `infer` accepts the call that follows from it.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.naming import named, with_synonyms
from ....registry import reference
from ....vm.values.dtypes import DType
from ....vm.values.meta import MetaTensor, is_known
from ....vm.values.trees import leaves, mapped
from ..judging.oracle import Oracle
from .recipes import AnyTensor, Described, Drawn, Picked, made, stated, tensors_of

_PROBE = 11
"""The factor by which a size is tried out."""
_NEARBY = 12
"""How many neighbouring sizes are tried, for an op that wants a multiple of something."""
_TENSOR_WEIGHT = 500
"""A tensor costs about as much time as this many elements."""
_STEPS_PER_ELEMENT = 30
_MOST_RESULTS = 300
_MOST_INTS = 6
"""So many ints in one call are strides, pads and the like, and none of them leads a group."""


class Slot(NamedTuple):
    """A number in a call that may be a size."""

    leaf: int
    """Its place among the leaves of the arguments and attributes."""
    kind: Literal["axis", "int", "item", "bound"]
    """An axis of a tensor, a Python int, an item of a shape that is a tensor, or a bound of indices."""
    at: int = 0


Sizes = Mapping[Slot, int]


@attrs.frozen
class Group:
    """Slots that change with `anchor`: by the same amount, or if it `scales` by the same factor."""

    anchor: Slot
    slots: frozenset[Slot]
    scales: bool = False
    room: "Group | None" = None
    """Another group that must be at least as large, as an axis must be for the `k` of a TopK."""

    @property
    def is_square(self) -> bool:
        """Whether it has two axes of one tensor."""
        tensors = [slot.leaf for slot in self.slots if slot.kind == "axis"]
        return len(tensors) > len(set(tensors))

    def moved(self, sizes: Sizes, size: int) -> Sizes | None:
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


class Resizable:
    """A recipe, at any sizes that its op accepts."""

    def __init__(self, case: Case, grows: bool = True) -> None:
        """If it `grows`, each guess about indices is also run, since only data tells if it holds."""
        self.case, self._grows = case, grows
        self.leaves = leaves((case.args, case.attributes))
        self.tensor_leaves = [i for i, leaf in enumerate(self.leaves) if isinstance(leaf, AnyTensor)]
        self.sizes: Sizes = dict(self._slots())
        self._class: Any = reference.primitive(stated(case).op)
        self._groups, self._results = _known(
            self._class, grows, repr(mapped(_form, (case.args, case.attributes)))
        )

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

    def results(self, sizes: Sizes) -> list[Any] | None:
        """The leaves of the result's type, or None if the op refuses these sizes."""
        if (key := tuple(sizes.values())) not in self._results:
            self._results[key] = result_types(self.at(sizes))
        return self._results[key]

    def weight(self, sizes: Sizes) -> float:
        """About how many elements the call reads and writes. It is infinite for a call that is refused."""
        if (results := self.results(sizes)) is None:
            return math.inf
        first = math.prod(n for slot, n in sizes.items() if (slot.leaf, slot.kind) == (0, "axis"))
        if (least := self._class.least_group) > 1 and first < least * min(map(_known_size, results)):
            return math.inf
        if len(results) > _MOST_RESULTS:
            return 1e15
        inputs = self.elements(sizes)
        known = (x.size if x.is_known else inputs for x in results if isinstance(x, MetaTensor))
        steps = math.prod(sizes[group.anchor] for group in self.groups)  # as M * N * K for a matrix product
        steps *= math.prod(sizes[slot] for slot in self._windows)
        steps *= math.prod(sizes[group.anchor] ** 2 for group in self.groups if group.is_square)
        return inputs + sum(known) + _TENSOR_WEIGHT * len(results) + steps / _STEPS_PER_ELEMENT

    @cached_property
    def _windows(self) -> set[Slot]:
        """The spatial axes of filters. No real one is long, and a long one would be very slow."""
        given = named(self._class, self.case)
        filters = [given.get(name) for name in getattr(self._class, "filters", ())]
        rank, is_last = (
            max((slot.at - 1 for slot in self.anchors if slot.kind == "axis"), default=0),
            given.get("data_format") == "NHWC",
        )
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

    def largest(self, sizes: Sizes, inputs: bool = True) -> int:
        """The elements of the largest result, or input."""
        found = (
            getattr(x, "size", None)
            for x in [*tensors_of(self.at(sizes)) * inputs, *(self.results(sizes) or ())]
        )
        return max((size for size in found if type(size) is int), default=0)

    def near(self, sizes: Sizes, group: Group, size: int, step: int = 1) -> tuple[Sizes, float] | None:
        """The valid sizes that have `group` at `size`, or at a few steps from there, and their weight."""
        for n in range(size, max(0, size + step * _NEARBY), step):
            if (new := group.moved(sizes, n)) and (weight := self.weight(new)) < math.inf:
                return new, weight
        return None

    @cached_property
    def anchors(self) -> list[Slot]:
        """The slots that may lead a group, the axes first."""
        return sorted(
            (slot for slot in self.sizes if slot.kind != "bound"), key=lambda slot: slot.kind != "axis"
        )

    @cached_property
    def groups(self) -> list[Group]:
        """Groups that between them hold each size that can change."""
        found: list[Group] = []
        for anchor in self.anchors:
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
        """A bound may follow an axis, or the size of a whole tensor. That of counts must stay."""
        if not is_known(self.results(self.sizes)):
            return
        own = {slot.leaf for slot in group.slots if not _is_unique(self.leaves[slot.leaf])}
        bounds = [slot for slot in self.sizes if slot.kind == "bound" and slot.leaf not in own]
        equal = [slot for slot in bounds if self.sizes[slot] == self.sizes[group.anchor]]
        flat = [
            slot for slot in bounds if self.sizes[slot] == getattr(self.leaves[group.anchor.leaf], "size", 0)
        ]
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
        trailing = [slot for slot in apart if self._from_end(slot) == self._from_end(anchor)]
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
        yield (
            [
                slot
                for slot in others
                if slot.kind == "axis" and self.sizes[slot] % size == 0 and self.sizes[slot] > size
            ]
            + apart,
            True,
        )

    def _from_end(self, slot: Slot) -> int:
        return slot.at - len(self.leaves[slot.leaf].shape)

    def _must_stay(self, slot: Slot) -> bool:
        """Whether it is a window, or an axis of computed integers that differ, as indices may have to."""
        if slot in self._windows:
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
        old, new = (sum(map(_known_size, self.results(sizes) or ())) for sizes in (before, after))
        return new > old

    def place_of(self, slot: Slot) -> tuple[int, int]:
        """The argument or attribute that it belongs to, and how many leaves of that come after it."""
        ends = list(
            accumulate(len(leaves(each)) for each in (*self.case.args, *self.case.attributes.values()))
        )
        argument = bisect_right(ends, slot.leaf)
        return argument, ends[argument] - 1 - slot.leaf

    def is_named_axis(self, slot: Slot) -> bool:
        """Whether the call names this axis in an option such as `axis` or `dim`."""
        given = with_synonyms(named(self._class, self.case)).get("axis")
        axes = given.ravel().tolist() if isinstance(given, np.ndarray) else leaves(given)
        return slot.kind == "axis" and (slot.at in axes or self._from_end(slot) in axes)


@lru_cache(maxsize=512)
def _known(*form: Any) -> tuple[dict[Slot, Group | None], dict[tuple[int, ...], list[Any] | None]]:
    """The groups and result types found so far. Calls that differ only in dtype and data share them."""
    return {}, {}


def _form(leaf: Any) -> Any:
    if isinstance(leaf, Drawn):
        return leaf.shape, leaf.source.rules, leaf.source.bounds * (leaf.source.kind != "between")
    if isinstance(leaf, Picked):
        return leaf.shape, leaf.values.tobytes() if _may_index(leaf) else None
    return DType if isinstance(leaf, DType) else leaf.tolist() if isinstance(leaf, np.ndarray) else leaf


def _known_size(result: Any) -> int:
    return result.size if isinstance(result, MetaTensor) and result.is_known else 1


def _is_unique(leaf: Any) -> bool:
    return isinstance(leaf, Drawn) and "unique" in leaf.source.rules


def _may_index(leaf: Any) -> bool:
    return isinstance(leaf, Described) and leaf.dtype in (np.int32, np.int64)


def _with_size(leaf: Any, slot: Slot, n: int) -> Any:
    def replaced(sizes: tuple[int, ...]) -> tuple[int, ...]:
        return (*sizes[: slot.at], n, *sizes[slot.at + 1 :])

    if slot.kind == "axis":
        return attrs.evolve(leaf, shape=replaced(leaf.shape))
    if slot.kind == "bound":
        return attrs.evolve(leaf, source=attrs.evolve(leaf.source, bounds=replaced(leaf.source.bounds)))
    if slot.kind == "item":
        return (
            np.array(replaced(tuple(leaf.ravel().tolist())), object)
            .astype(np.int64)
            .astype(leaf.dtype)
            .reshape(leaf.shape)
        )
    return n


def result_types(case: Case) -> list[Any] | None:
    """The leaves of the type of a recipe's result, with no data made. None if its op refuses it."""
    try:
        case = stated(case)
        primitive = case.primitive()
        return leaves(primitive.result_type(*mapped(_type_of, case.tensors(primitive))))
    except Exception:  # also a slip in `infer` on a call that nobody would make
        return None


def _type_of(leaf: Any) -> Any:
    if not isinstance(leaf, Described):
        return leaf
    leaf.check()
    return MetaTensor(leaf.dtype, leaf.shape)


def is_valid(case: Case) -> bool:
    """Whether the reference answers each call. A call that the tester derives is useless otherwise."""
    try:
        return all(Oracle(call).working for call in made(case).calls)
    except Exception:
        return False


def operand_count(case: Case) -> int:
    """The length of the longest sequence of tensors among the arguments."""
    return max((len(arg) for arg in case.args if _is_operands(arg)), default=0)


def with_operands(case: Case, count: int) -> Case:
    """A recipe whose longest sequences of tensors have `count` items, as does an attribute `N`."""
    old = operand_count(case)

    def item(items: Any, i: int) -> Any:
        x = items[i % old]
        return attrs.evolve(x, seed=x.seed + 1000 * (i // old)) if isinstance(x, Drawn) else x

    args = (
        type(arg)(item(arg, i) for i in range(count)) if _is_operands(arg) and len(arg) == old else arg
        for arg in case.args
    )
    attributes = {name: count if name == "N" else value for name, value in case.attributes.items()}
    return attrs.evolve(case, args=tuple(args), attributes=attributes)


def _is_operands(arg: Any) -> bool:
    return isinstance(arg, tuple | list) and bool(arg) and all(isinstance(item, AnyTensor) for item in arg)
