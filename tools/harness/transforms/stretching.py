"""Real sizes: each axis in turn past the limits of real kernels, and ragged remainders."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ..resizing.resizable import Resizable
from ..resizing.slots import Group, Sizes
from .bases import Bases, Member

THRESHOLDS = (256, 1024, 4096, 65_536)
LONGEST = 131_072 + 3

# These are weights, as `Resizable.weight` gives them.
_CHEAP, USUAL, HEAVY, MOST = 40_000, 150_000, 450_000, 2_300_000
_HUGE = 3_500_000
_BULK = 110_000
"""The elements of the largest tensor in a call that is large along all its axes."""
MOST_ROLES = 10
_BUDGET = 6_000_000
"""For the long calls in one dtype."""


class Stretcher:
    def __init__(self, bases: Bases) -> None:
        self.bases, self._longest = bases, bases.longest
        self._spent = 0.0
        self.longest_calls: list[tuple[Case, Group]] = []
        """Those made so far that are past all thresholds."""
        self._smallest: dict[tuple[Resizable, int], Sizes] = {}

    @cached_property
    def roles(self) -> list[list[Member]]:
        """Sets of groups that play one part, such as the reduced axis that comes last.

        Between them, they stretch each kind of axis of each tensor.
        """
        bases = self.bases
        is_fixed_rank = len({rank_of(base) for base in bases.plain}) <= 2
        members = bases.members()
        parts = [_parts(*member, is_fixed_rank) for member in members]
        left, roles = set().union(*parts), []
        while left and len(roles) < MOST_ROLES:
            best = max(
                (each & left for each in parts),
                key=lambda new: (sum(part[0] == "axis" for part in new), len(new)),
            )
            roles.append([member for member, each in zip(members, parts) if best <= each])
            left -= best
        return roles

    def long(self) -> Iterator[Case]:
        """Each role just below and just above each threshold, and once past them all.

        If an op has many roles or tensors, the budget ends before the last calls that are near 65,536.
        """
        start, longest, limits = self._spent, Counter[int](), {}
        for role, size, flavour in self._long_sizes():
            is_spare = abs(size - THRESHOLDS[-1]) == 1 and longest[role] > THRESHOLDS[-1]
            if size >= limits.get(role, math.inf) or (is_spare and self._spent - start > _BUDGET):
                continue
            if case := self.call(self.roles[role], size, flavour):
                longest[role] = max(longest[role], size)
                yield attrs.evolve(case, origin=f"role {role}")
            else:
                limits[role] = size

    def _long_sizes(self) -> Iterator[tuple[int, int, str | None]]:
        """The number of a role, a size and a flavour. The calls that the budget may cut come last."""
        bases, roles, (*lower, last) = self.bases, range(len(self.roles)), THRESHOLDS
        if not bases.is_main:
            yield from ((role, lower[-1] + 1, None) for role in roles)
            yield from ((role, last + 3, "tail") for role in roles[:1])
            return
        yield from ((role, size + side, None) for role in roles for size in lower for side in (-1, 1))
        for sizes in (lower[:2], lower[2:]):
            yield from ((role, bases.choice(sizes) + bases.draw.integer(2, 31), "tail") for role in roles)
        yield from ((role, LONGEST, "tail") for role in roles)
        yield from ((role, size, None) for size in (last + 1, last - 1) for role in bases.shuffled(roles))

    def masks(self) -> Iterator[Case]:
        """Lines whose first tiles are all masked, or all far below the last ones."""
        bases = self.bases
        for flavour, size in (("masked", 2048 + 37), ("step", 8192 + 37)):
            if bases.takes(flavour) and not issubclass(bases.op, Elementwise):
                yield from filter(None, (self.call(members, size, flavour) for members in self.roles))

    def million(self) -> Iterator[Case]:
        """Over a million elements, in the shape of a transformer's activations if the op has two sizes."""
        bases = self.bases
        candidates = [base for base in bases.shuffled(bases.plain) if base.groups]
        if bases.dtype.kind != "f" or bases.dtype.itemsize == 8 or bases.op.filters or not candidates:
            return
        base = min(candidates, key=lambda base: abs(rank_of(base) - 2.4))
        groups = [group for group in base.groups if not group.room]
        first = [group for group in groups if group.anchor.leaf == groups[0].anchor.leaf] or groups
        for rows in (261, 133, 69):
            wanted = (
                [(first[-1], 4096 + 37), (first[0], rows)]
                if len(first) > 1
                else [(x, 4133 * rows) for x in groups[:1]]
            )
            sizes = self.small(base, 1)
            for group, size in wanted:
                sizes = (base.near(sizes, group, bases.aligned(size), bases.tile) or (sizes,))[0]
            if (
                wanted
                and max(size for _, size in wanted) <= max(self._longest, 2**21 * (self._longest > LONGEST))
                and base.weight(sizes) < _HUGE
            ):
                yield bases.fresh(base, sizes)
                return

    def flavoured(self) -> Iterator[Case]:
        """Each flavour of the samples, on an axis that is long enough for a kernel's main loop."""
        bases = self.bases
        for flavour in bases.flavours[1:] if self.roles else ():
            samples = bases.shuffled(bases.samples(flavour, bases.stated_op))
            recipes = (base for base in map(bases.recipe, samples[:5]) if base and base.groups)
            for size, base in zip((300, bases.choice((1100, 4200)))[: 1 + bases.is_main], recipes):
                members = [(base, bases.choice(base.groups))]
                if case := self.call(members, size + bases.draw.integer(0, 63), None):
                    yield case

    def broad(self) -> Iterator[Case]:
        """A long axis beside others that span several vectors."""
        for members in self.roles if self.bases.is_main else ():
            if case := self.call(members, self.bases.choice(THRESHOLDS[:2]) + 67, None, beside=33):
                yield case

    def bulk(self) -> Iterator[Case]:
        """Large along all axes, with ragged ends."""
        bases = self.bases
        candidates = [base for base in bases.shuffled(bases.plain) if base.groups]
        candidates.sort(key=lambda base: rank_of(base) < 2)
        for base in candidates[: bases.is_main * (1 + (bases.dtype.kind == "f"))]:
            sizes, groups = self.small(base, 2), [group for group in base.groups if not group.room]
            while groups and base.largest(sizes) < _BULK:
                group = min(groups, key=lambda each: sizes[each.anchor])
                size = bases.aligned(
                    min(sizes[group.anchor] * bases.draw.integer(15, 30) // 10, self._longest) | 1
                )
                new = base.near(sizes, group, size, bases.tile) if size > sizes[group.anchor] else None
                if new and new[1] <= MOST * 0.8:
                    sizes = new[0]
                else:
                    groups.remove(group)
            yield bases.fresh(base, sizes)

    def call(
        self, members: list[Member], size: int, flavour: str | None, beside: int = 0, step: int = 1
    ) -> Case | None:
        """A call with one of these groups at `size`, or as near as its op allows.

        The other groups are small, or at least `beside` where that fits.
        """
        bases = self.bases
        if size > self._longest:
            return None
        step = max(step, bases.tile) * (-1 if size + 1 in THRESHOLDS else 1)
        size = size - size % bases.tile if step < 0 else bases.aligned(size)
        # A sample that is long already may have data that is chosen for that, as for a product.
        candidates = sorted(
            bases.shuffled(members), key=lambda m: size < 5000 or m[0].sizes[m[1].anchor] < 17
        )
        is_last = size > 10_000 and flavour != "tail"
        with_twos = USUAL if size < 20_000 else HEAVY * 1.5
        attempts = [(0, _CHEAP)] * (size < 2000) + [(2, with_twos)] * (not is_last) + [(1, HEAVY), (1, MOST)]
        for least, most in attempts:
            for base, group in candidates if most == MOST else candidates[:4]:
                start = self.small(base, least)
                if base.elements(group.moved(start, size) or start) > most:
                    continue
                if (found := base.near(start, group, size, step)) and found[1] <= most:
                    self._spent += found[1]
                    # If not all the other groups can have 2, some do.
                    sizes = self._widened(base, group, found[0], beside or 2 * (least == 1 and not is_last))
                    case = bases.fresh(base, sizes, flavour)
                    self.longest_calls += [(case, group)] * (size >= LONGEST)
                    return case
        return None

    def _widened(self, base: Resizable, long: Group, sizes: Sizes, least: int) -> Sizes:
        bases = self.bases
        for group in bases.shuffled(base.groups) if least else ():
            if group is not long and not group.room and sizes[group.anchor] < least:
                size = bases.aligned(least + bases.draw.integer(0, least // 3))
                if (new := base.near(sizes, group, size, bases.tile)) and new[1] <= USUAL:
                    sizes = new[0]
        return sizes

    def small(self, base: Resizable, least: int) -> Sizes:
        """The sizes with each group as near to `least` as it goes. With 0, they are the sample's own."""
        if (base, least) not in self._smallest:
            sizes, size = base.sizes, self.bases.aligned(least)
            for group in base.groups[::-1] if least else ():
                if sizes[group.anchor] > size and (
                    new := base.near(sizes, attrs.evolve(group, room=None), size, self.bases.tile)
                ):
                    sizes = (
                        new[0] if new[0][group.anchor] < sizes[group.anchor] and base.runs(new[0]) else sizes
                    )
            self._smallest[base, least] = sizes
        return self._smallest[base, least]


def rank_of(base: Resizable) -> int:
    return max((slot.at + 1 for slot in base.sizes if slot.kind == "axis"), default=len(base.groups))


def _parts(base: Resizable, group: Group, is_fixed_rank: bool) -> set[tuple[Any, ...]]:
    """What a kernel may treat apart about the axes of a group, whatever the rank and the options."""
    axes = [slot for slot in group.slots if slot.kind == "axis"]
    if not axes:
        argument, item = base.place_of(group.anchor)
        return {("int", argument, min(item, 2))}
    use = base.is_named_axis(group.anchor), base.changes_result(group)
    parts: set[tuple[Any, ...]] = set()
    for slot in axes:
        argument, later = base.place_of(slot)
        back, tensor = len(base.leaves[slot.leaf].shape) - slot.at, (argument, min(later, 2) * (argument < 3))
        inner = back if back < 3 or is_fixed_rank else "inner"
        places = ["first"] * (slot.at == 0) + [inner] * (slot.at > 0 or back < 3)
        # The first axis is a case of its own only where others follow it.
        parts |= {("axis", tensor, place, *use) for place in places if place != "first" or back > 1}
        parts |= {("any", tensor, place) for place in places + ["second"] * (slot.at == 1)}
    return parts | ({("alone", base.place_of(group.anchor)[0])} if len(axes) == 1 else set())
