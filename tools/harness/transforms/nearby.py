"""Calls in a row that differ only slightly, which a cache with a poor key takes for one."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import attrs

from ....ops.base.case import Case
from ....ops.base.op import resizes_itself
from ....vm.values.dtypes import HALVES
from ..cases.described import Drawn
from ..cases.recipes import tensors_of, with_tensors
from ..resizing.cost import is_affordable
from ..resizing.resizable import Resizable
from ..resizing.validity import answer_to, differ
from .bases import Bases, has_tied_indices
from .options import Options
from .sequencing import least_elements, sequence

_MOST_NEAR = 32


def near(bases: Bases, choices: Options) -> Iterator[Case]:
    """One call, and then the same with each option, and each tensor, in turn a little different."""
    seen = Counter[Any]()
    for i, base in enumerate(
        sorted(bases.shuffled(bases.plain), key=lambda base: -len(choices.of(base.case)))
    ):
        options = choices.of(base.case)
        names = [name for name in options if seen[name, type(options[name])] < 1 + bases.is_main]
        if (i and not names) or i > 16:
            continue
        base = bases.grown(
            Resizable(base.at(bases.squared(base) if i % 2 else base.sizes)), least_elements(bases)
        )
        case = bases.fresh(base)
        options, is_tied = choices.of(case), has_tied_indices(case) or resizes_itself(bases.op)
        variants = [
            (name, choices.with_value(case, name, value))
            for name in names
            if not is_tied or type(options[name]) in (float, bool, str)
            for value in choices.neighbours(name, options[name])
        ]
        # A variant with the same result could not show that a cache took one call for the other.
        answer = answer_to(case)
        usable = [(name, x) for name, x in variants if is_affordable(x) and differ(answer, answer_to(x))]
        seen.update({(name, type(options[name])) for name, _ in usable[:_MOST_NEAR]})
        calls = [*(variant for _, variant in usable[:_MOST_NEAR]), *([] if i else _redrawn(bases, case))]
        if calls:
            yield sequence(case, *calls)


def near_on_offset(bases: Bases, choices: Options) -> Iterator[Case]:
    """`near` for the floats among the options, on data whose variance is as small as an epsilon."""
    samples = (
        bases.samples("offset", bases.stated_op)
        if bases.dtype in HALVES and "offset" in bases.flavours
        else []
    )
    having = (
        x for x in bases.shuffled(samples) if x.size > 12 and float in map(type, choices.of(x).values())
    )
    for base in islice(filter(None, map(bases.recipe, having)), 2):
        floats = {name: x for name, x in choices.of(base.case).items() if type(x) is float}
        variants = (
            choices.with_value(base.case, name, x)
            for name in floats
            for x in choices.neighbours(name, floats[name])
        )
        if calls := list(filter(choices.is_usable, variants)):
            yield sequence(base.case, *calls)


def _redrawn(bases: Bases, case: Case) -> Iterator[Case]:
    """With new data in one tensor at a time, as with other weights or another seed."""
    tensors = tensors_of(case)
    for x in tensors[:6] if len(tensors) > 1 and not case.dy else ():
        if isinstance(x, Drawn):
            new = attrs.evolve(x, seed=bases.next_seed())
            yield with_tensors(case, (new if each is x else each for each in tensors))
