"""Real sizes: each axis in turn past the limits of real kernels, whole tiles, and ragged remainders."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import attrs

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ..cases.recipes import WHOLE_BITS, tensors_of
from ..cases.sizes import Group, Resizable, Sizes
from .bases import Bases

THRESHOLDS = (256, 1024, 4096, 65_536)
LONGEST = 131_072 + 3
TILES = (16, 64, 128)
TILED_CALLS = 12

# These are weights, as `Resizable.weight` gives them.
_CHEAP, _USUAL, _HEAVY, _MOST = 40_000, 150_000, 450_000, 2_300_000
_BULK = 110_000
"""The elements of the largest tensor in a call that is large along all its axes."""
_MOST_ROLES = 8
_BUDGET = (3_000_000, 6_000_000)
"""For the long calls in one dtype: of integers, and of floats."""

Member = tuple[Resizable, Group]


class Stretcher:
    def __init__(self, bases: Bases) -> None:
        self._bases, self._longest = bases, min(bases.op.longest_axis, bases.stated_op.longest_axis)
        self._spent = 0.0
        self._smallest: dict[tuple[Resizable, int], Sizes] = {}

    @cached_property
    def roles(self) -> list[list[Member]]:
        """The groups of all samples, by the part that they play, such as the reduced axis that comes last."""
        found: dict[Any, list[Member]] = defaultdict(list)
        is_fixed_rank = len({_rank(base) for base in self._bases.plain}) <= 2
        for base in self._bases.plain:
            for group in base.groups:
                found[_role(base, group, is_fixed_rank)].append((base, group))
        ordered = sorted(self._bases.shuffled(list(found)), key=lambda role: (role[0] != "axis", role[1]))
        return [found[role] for role in ordered[:_MOST_ROLES]]

    def long(self) -> Iterator[Case]:
        """Each role just below and just above each threshold, and once past them all.

        If an op has many roles or tensors, the budget ends before the last calls that are near 65,536.
        """
        bases, (*lower, last) = self._bases, THRESHOLDS
        roles = list(enumerate(self.roles))
        wanted = [(role, lower[-1] + 1, None) for role in roles] + [
            (role, last + 3, "tail") for role in roles[:1]
        ]
        if bases.is_main:
            wanted = [(role, size + side, None) for role in roles for size in lower for side in (-1, 1)]
            for sizes in (lower[:2], lower[2:]):
                wanted += [(role, bases.choice(sizes) + bases.draw.integer(2, 31), "tail") for role in roles]
            wanted += [(role, LONGEST, "tail") for role in roles]
            wanted += [(role, size, None) for size in (last + 1, last - 1) for role in bases.shuffled(roles)]
        start, limits = self._spent, {}
        for (number, members), size, flavour in wanted:
            is_paid_for = not last - 2 < size < last + 2
            if size < limits.get(number, LONGEST + 1) and (
                is_paid_for or self._spent - start < _BUDGET[bases.dtype.kind == "f"]
            ):
                if case := self._call(members, size, flavour):
                    yield attrs.evolve(case, origin=f"long {number}")
                else:
                    limits[number] = size

    def counting(self) -> Iterator[Case]:
        """Values that repeat more often than 8 and 16 bits can count."""
        if self._bases.takes("same") and self._bases.is_main and not issubclass(self._bases.op, Elementwise):
            roles = self._bases.shuffled(self.roles)
            wanted = [*((members, 600) for members in roles), *((members, 75_000) for members in roles[:2])]
            yield from filter(None, (self._call(members, size, "same") for members, size in wanted))

    def totals(self) -> Iterator[Case]:
        """Long sums that float32 gets exactly right, and a half does not."""
        bases = self._bases
        if bases.dtype in WHOLE_BITS and bases.takes("whole") and not issubclass(bases.op, Elementwise):
            yield from filter(
                None, (self._call(members, 4096 + 37, "whole", beside=12) for members in self.roles)
            )

    def flavoured(self) -> Iterator[Case]:
        """Each flavour of the samples, on an axis that is long enough for a kernel's main loop."""
        bases = self._bases
        for flavour in bases.flavours[1:]:
            samples = bases.shuffled(bases.samples(flavour, bases.stated_op))
            recipes = (base for base in map(bases.recipe, samples[:5]) if base and base.groups)
            for size, base in zip((300, bases.choice((1100, 4200)))[: 1 + bases.is_main], recipes):
                members = [(base, bases.choice(base.groups))]
                if case := self._call(members, size + bases.draw.integer(0, 63), None):
                    yield case

    def broad(self) -> Iterator[Case]:
        """A long axis beside others that span several vectors."""
        for members in self.roles if self._bases.is_main else ():
            if case := self._call(members, self._bases.choice(THRESHOLDS[:2]) + 67, None, beside=33):
                yield case

    def bulk(self) -> Iterator[Case]:
        """Large along all axes, with ragged ends."""
        bases = self._bases
        candidates = [base for base in bases.shuffled(bases.plain) if base.groups]
        candidates.sort(key=lambda base: _rank(base) < 2)
        for base in candidates[: bases.is_main * (1 + (bases.dtype.kind == "f"))]:
            sizes, groups = self._small(base, 2), [group for group in base.groups if not group.room]
            while groups and _largest(base, sizes) < _BULK:
                group = min(groups, key=lambda each: sizes[each.anchor])
                size = bases.aligned(
                    min(sizes[group.anchor] * bases.draw.integer(15, 30) // 10, self._longest) | 1
                )
                new = base.near(sizes, group, size, bases.tile) if size > sizes[group.anchor] else None
                if new and new[1] <= _MOST / 2:
                    sizes = new[0]
                else:
                    groups.remove(group)
            yield bases.fresh(base, sizes)

    def tiled(self) -> Iterator[Case]:
        """Multiples of a tile along all axes, or along as many of the last ones as the budget allows."""
        bases = self._bases
        candidates = [base for base in bases.plain if base.groups]
        whole = [base for base in candidates if _is_all_resizable(base)] or candidates
        for i in range((TILED_CALLS if bases.is_main else len(TILES)) if candidates else 0):
            tile = TILES[i % len(TILES)]
            # Two of three fit in the budget with every axis aligned.
            fitting = [base for base in whole if tile ** _rank(base) <= _USUAL / 2 and i % 4 < 3]
            base = bases.choice(fitting or whole)
            sizes = self._small(base, 2)
            for count in (1, bases.draw.integer(2, 3), bases.draw.integer(1, 5)):
                for group in base.groups[::-1] if count == 1 else [bases.choice(base.groups)]:
                    new = (
                        base.near(sizes, group, count * tile, tile) if count * tile <= self._longest else None
                    )
                    if new and new[1] <= (_HEAVY if count == 1 else _USUAL):
                        sizes = new[0]
            yield attrs.evolve(bases.fresh(base, sizes), origin=f"tiled {tile}")

    def _call(self, members: list[Member], size: int, flavour: str | None, beside: int = 0) -> Case | None:
        """A call with one of these groups at `size`, or as near as its op allows.

        The other groups are small, or at least `beside` where that fits.
        """
        bases = self._bases
        if size > self._longest:
            return None
        step = bases.tile * (-1 if size + 1 in THRESHOLDS else 1)
        size = size - size % bases.tile if step < 0 else bases.aligned(size)
        # A sample that is long already may have data that is chosen for that, as for a product.
        candidates = sorted(
            bases.shuffled(members), key=lambda m: size < 5000 or m[0].sizes[m[1].anchor] < 17
        )[:4]
        is_last = size > 10_000 and size != bases.aligned(THRESHOLDS[-1] + 1)
        attempts = [(0, _CHEAP)] * (size < 2000) + [(2, _HEAVY)] * (not is_last) + [(1, _HEAVY), (1, _MOST)]
        for least, most in attempts:
            for base, group in candidates:
                start = self._small(base, least)
                if base.elements(group.moved(start, size) or start) > most:
                    continue
                if (found := base.near(start, group, size, step)) and found[1] <= most:
                    self._spent += found[1]
                    return bases.fresh(base, self._widened(base, group, found[0], beside), flavour)
        return None

    def _widened(self, base: Resizable, long: Group, sizes: Sizes, least: int) -> Sizes:
        bases = self._bases
        for group in bases.shuffled(base.groups) if least else ():
            if group is not long and not group.room and sizes[group.anchor] < least:
                size = bases.aligned(least + bases.draw.integer(0, least // 3))
                if (new := base.near(sizes, group, size, bases.tile)) and new[1] <= _USUAL:
                    sizes = new[0]
        return sizes

    def _small(self, base: Resizable, least: int) -> Sizes:
        """The sizes with each group as near to `least` as it goes. With 0, they are the sample's own."""
        if (base, least) not in self._smallest:
            sizes, size = base.sizes, self._bases.aligned(least)
            for group in base.groups[::-1] if least else ():
                if sizes[group.anchor] > size and (
                    new := base.near(sizes, attrs.evolve(group, room=None), size, self._bases.tile)
                ):
                    sizes = new[0] if new[0][group.anchor] < sizes[group.anchor] else sizes
            self._smallest[base, least] = sizes
        return self._smallest[base, least]


def _largest(base: Resizable, sizes: Sizes) -> int:
    found = (getattr(x, "size", None) for x in [*tensors_of(base.at(sizes)), *(base.results(sizes) or ())])
    return max((size for size in found if type(size) is int), default=0)


def _rank(base: Resizable) -> int:
    return max((slot.at + 1 for slot in base.sizes if slot.kind == "axis"), default=len(base.groups))


def _is_all_resizable(base: Resizable) -> bool:
    return all(
        any(slot in group.slots for group in base.groups) for slot in base.sizes if slot.kind == "axis"
    )


def _role(base: Resizable, group: Group, is_fixed_rank: bool) -> tuple[Any, ...]:
    """Equal for the groups that a kernel is likely to treat alike, whatever the rank and the options."""
    anchor = group.anchor
    argument, item = base.place_of(anchor)
    if anchor.kind != "axis":
        return "int", argument, min(item, 2)
    back = len(base.leaves[anchor.leaf].shape) - anchor.at
    place = back if back == 1 or is_fixed_rank else "inner" if anchor.at else "first"
    return "axis", argument, place, base.is_named_axis(anchor), base.changes_result(group)
