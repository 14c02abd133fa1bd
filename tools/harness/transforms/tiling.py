"""Sizes that are whole tiles, for which a kernel has its fast path, or its only one."""

import math
from collections.abc import Iterator
from typing import Any

from ....ops.base.case import Case
from ....vm.values.trees import leaves
from ..resizing.resizable import Resizable
from ..resizing.slots import Group, Sizes
from .stretching import HEAVY, MOST, USUAL, Stretcher, rank_of

TILES = (16, 64, 128)
TILED_CALLS = 9


def tiled(stretcher: Stretcher) -> Iterator[Case]:
    """Multiples of a tile along all axes, or along as many of the last ones as the budget allows."""
    bases = stretcher.bases
    candidates = [base for base in bases.plain if base.groups]
    whole = [base for base in candidates if _is_all_resizable(base)] or candidates
    for i in range((TILED_CALLS if bases.is_main else len(TILES)) if candidates else 0):
        tile = TILES[i % len(TILES)]
        # In two of three, every axis can be aligned.
        fitting = [base for base in whole if tile ** rank_of(base) <= USUAL / 2 and i < 6]
        base = bases.choice(fitting or whole)
        sizes = stretcher.small(base, 2)
        for count in (1, bases.draw.integer(2, 3), bases.draw.integer(1, 5)):
            for group in base.groups[::-1] if count == 1 else [bases.choice(base.groups)]:
                new = base.near(sizes, group, count * tile, tile) if count * tile <= bases.longest else None
                if new and new[1] <= (HEAVY if count == 1 else USUAL):
                    sizes = new[0]
        yield bases.fresh(base, sizes)


def aligned(stretcher: Stretcher) -> Iterator[Case]:
    """Whole tiles along each role, and along the last two axes of each input."""
    bases, tile = stretcher.bases, TILES[-1]
    for members in stretcher.roles if bases.is_main else ():
        if case := stretcher.call(members, tile * bases.draw.integer(1, 3), None, beside=TILES[0], step=tile):
            yield case
    yield from _aligned_matrices(stretcher, tile) if bases.is_main and tile <= bases.longest else ()


def _aligned_matrices(stretcher: Stretcher, tile: int) -> Iterator[Case]:
    done = set[Any]()
    for base in stretcher.bases.shuffled(stretcher.bases.plain):
        lasts = {base.role_of(x): x for x in base.anchors if x.kind == "axis" and x.at}
        pairs = {role: {last, last._replace(at=last.at - 1)} for role, last in lasts.items()}
        for role, pair in pairs.items():
            groups = [group for group in base.groups if pair & group.slots]
            if role in done or not pair <= {slot for group in groups for slot in group.slots}:
                continue
            sizes = stretcher.small(base, 1)
            for group, slot in ((x, min(pair & x.slots)) for x in groups):
                # Another axis of the group may be longer or shorter than its anchor.
                size = tile if group.scales else tile + sizes[group.anchor] - sizes[slot]
                sizes = (base.near(sizes, group, size, tile) or (sizes,))[0]
            if base.weight(sizes) <= MOST / 2 and not any(sizes[slot] % tile for slot in pair):
                done |= {key for key, each in pairs.items() if not any(sizes[x] % tile for x in each)}
                yield stretcher.bases.fresh(base, sizes)


def aligned_results(stretcher: Stretcher) -> Iterator[Case]:
    """Whole tiles along the last two axes of a result, where a stride or a pad sets them off."""
    bases, tile = stretcher.bases, TILES[-1]
    for base in bases.shuffled(bases.plain)[:6] if bases.is_main and 4 * tile <= bases.longest else ():
        sizes: Sizes | None = stretcher.small(base, 1)
        for axis in (-1, -2):
            moved = (_with_result_size(base, sizes, x, axis, tile) for x in base.groups[::-1] if sizes)
            sizes = next(filter(None, moved), None)
        is_new = sizes and any(n >= tile / 4 and n % tile for n in sizes.values())
        if sizes and is_new and base.weight(sizes) <= HEAVY:
            yield bases.fresh(base, sizes)
            return


def tile_of(case: Case) -> int:
    """The largest tile that divides all the sizes of a call that any tile divides."""
    numbers = (n for leaf in leaves((case.args, case.attributes)) for n in getattr(leaf, "shape", [leaf]))
    common = math.gcd(*(n for n in numbers if type(n) is int and n % TILES[0] == 0))
    return max(tile for tile in TILES if common % tile == 0)


def _with_result_size(base: Resizable, sizes: Sizes, group: Group, axis: int, size: int) -> Sizes | None:
    """Sizes at which an axis of the first result is a multiple of `size`, if it grows with `group`."""

    def length(at: Sizes | None) -> int:
        shape = getattr(next(iter((at and base.results(at)) or ()), None), "shape", None)
        return shape[axis] if isinstance(shape, tuple) and len(shape) > 1 and type(shape[axis]) is int else 0

    low, high = (length(group.moved(sizes, n)) for n in (60, 120))
    if not 0 < low < high:
        return None
    guess = round(120 + (size - high) * 60 / (high - low))
    near = (group.moved(sizes, guess + step) for step in (0, 1, -1, 2, -2) if guess + step > 0)
    return next((each for each in near if (n := length(each)) and n % size == 0), None)


def _is_all_resizable(base: Resizable) -> bool:
    return all(
        any(slot in group.slots for group in base.groups) for slot in base.sizes if slot.kind == "axis"
    )
