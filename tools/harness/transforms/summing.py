"""Long sums and counts, which show the precision that a kernel keeps a total in."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import attrs

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ....vm.values.dtypes import HALVES
from ..cases.described import Drawn
from ..cases.recipes import tensors_of, with_tensors
from .bases import Member, is_free
from .stretching import MOST, MOST_ROLES, Stretcher


def counting(stretcher: Stretcher) -> Iterator[Case]:
    """Values that repeat more often than 8 and 16 bits can count."""
    if (
        stretcher.bases.takes("same")
        and stretcher.bases.is_main
        and not issubclass(stretcher.bases.op, Elementwise)
    ):
        roles = stretcher.bases.shuffled(stretcher.roles)
        wanted = [*((members, 600) for members in roles), *((members, 75_000) for members in roles[:2])]
        yield from filter(None, (stretcher.call(members, size, "same") for members, size in wanted))


def totals(stretcher: Stretcher) -> Iterator[Case]:
    """Long sums that float32 gets exactly right, and a half does not."""
    bases = stretcher.bases
    if bases.dtype in HALVES and bases.takes("whole") and not issubclass(bases.op, Elementwise):
        for members in stretcher.roles:
            wide = stretcher.call(members, 4096 + 37, "whole", beside=12)
            narrow = stretcher.call(members, 10_240 + 37, "whole")
            yield from filter(None, (wide, narrow))


def sums(stretcher: Stretcher) -> Iterator[Case]:
    """More `totals`: one for each set of axes that a result may be summed along."""
    bases, kinds = stretcher.bases, defaultdict[Any, list[Member]](list)
    if bases.dtype not in HALVES or not bases.takes("whole") or issubclass(bases.op, Elementwise):
        return
    is_gradient = bases.op is not bases.stated_op
    for base, group in bases.members():
        # A gradient sums along the axes that its forward op spreads an input over.
        spreads = not base.tensor_leaves or set(base.tensor_leaves) - {x.leaf for x in group.slots}
        if spreads if is_gradient else not base.changes_result(group):
            kinds[frozenset(base.places(group)) or base.place_of(group.anchor)].append((base, group))
    for members in list(kinds.values())[:MOST_ROLES]:
        drawn = [(base, group) for base, group in members if is_free(base.case)] or members
        yield from filter(None, [stretcher.call(drawn, 15_360 + 37, "whole", beside=3)])
        yield from map(_at_one_index, filter(None, [stretcher.call(drawn, 12_288 + 37, "whole")]))
    # A sum along a diagonal is only as long as the shorter axis.
    for base in islice((x for x in bases.plain if len(x.tensor_leaves) == 1 and not is_gradient), 3):
        sizes, summed = stretcher.small(base, 1), [x for x in base.groups if not base.changes_result(x)]
        for group in summed if len(summed) == 2 else ():
            sizes = group.moved(sizes, bases.aligned(677)) or sizes
        if len(summed) == 2 and bases.longest > 677 and base.weight(sizes) < MOST:
            yield from (bases.fresh(base, sizes, "whole") for _ in range(3))  # one total may round well
            return


def _at_one_index(case: Case) -> Case:
    """The call with all its indices alike, where they may repeat."""

    def alike(x: Any) -> Any:
        may_repeat = isinstance(x, Drawn) and x.source.bounds and x.source.kind != "between"
        if not may_repeat or "unique" in x.source.rules:
            return x
        return attrs.evolve(x, source=attrs.evolve(x.source, bounds=(1,) * len(x.source.bounds)))

    return with_tensors(case, map(alike, tensors_of(case)))
