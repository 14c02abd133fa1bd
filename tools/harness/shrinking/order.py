"""The order in which a case is made smaller."""

from collections.abc import Callable, Iterator

import attrs

from ....ops.base.case import Case
from ..cases.layouts import applicable
from ..cases.recipes import elements, is_recipe, made
from .data import smaller_data
from .search import Search
from .thresholds import Threshold, fewer_operands, smaller_sizes

SMALL = 256
"""A shrunk case holds its data if it has at most this many elements."""


def shrink(case: Case, fails: Callable[[Case], bool | None], tries: int) -> tuple[Case, list[Threshold]]:
    """The smallest valid variant that `fails`, and its thresholds. `fails` is asked at most `tries` times."""
    search, thresholds = Search(case, fails, tries), []
    if not tries:
        return case, thresholds
    search.repeat(_fewer_calls)
    search.repeat(_packed)
    if not search.case.before:
        thresholds = [*fewer_operands(search), *smaller_sizes(search)]
    described = search.case
    if len(described.calls) <= 3:
        # A fault that needs one rare value has no threshold, and shrinks only with its data.
        search.case = made(described)
        smaller_data(search, is_thorough=elements(described) <= 16 * SMALL)
    small = search.case
    if is_recipe(described) and elements(small) > SMALL and elements(small) * 8 > elements(described):
        return described, thresholds
    left = {n for x in small.arrays() for n in x.shape} | {len(small.arrays())}
    is_same = elements(small) == elements(described)
    return applicable(made(small)), [each for each in thresholds if is_same or each.fails in left]


def _fewer_calls(case: Case) -> Iterator[Case]:
    """Each call alone if they are few, and then without a half, a quarter and so on."""
    calls = case.calls
    yield from (call for call in calls[::-1][: 8 if case.before else 0] if call.dtype == case.dtype)
    length = len(calls) // 2
    while length:
        for start in range(0, len(calls), length):
            *before, last = calls[:start] + calls[start + length :]
            if last.dtype == case.dtype:
                yield attrs.evolve(last, before=tuple(before))
        length //= 2


def _packed(case: Case) -> Iterator[Case]:
    for number in case.layouts:
        yield attrs.evolve(case, layouts={i: layout for i, layout in case.layouts.items() if i != number})
