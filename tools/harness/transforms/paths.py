"""Long calls for each setting of an op's switches, since a kernel may have its own code for each."""

from collections.abc import Iterator
from itertools import cycle, islice, product

import attrs

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ....registry import reference
from ....vm.calls.signature import signature_of
from ....vm.values.dtypes import HALVES
from ..cases.recipes import stated
from ..resizing.groups import known_size
from ..resizing.validity import result_types
from .bases import is_free
from .options import Options
from .stretching import Stretcher

_LENGTH = 2048 + 37
_MOST_WORK = 10**8
_SETTINGS = 4
"""For each role. If there are more, the roles take turns."""


def long_in_each_setting(stretcher: Stretcher, choices: Options) -> Iterator[Case]:
    bases, switches = stretcher.bases, choices.switches()
    if not (switches and bases.is_main):
        return
    settings = [dict(zip(switches, values)) for values in islice(product(*switches.values()), 64)]
    turns = cycle(bases.shuffled(settings))
    may_sum = bases.dtype in HALVES and bases.takes("whole") and not issubclass(bases.op, Elementwise)
    for members in stretcher.roles:
        free = [(base, group) for base, group in members if is_free(base.case)]
        most = max((len(choices.of(base.case)) for base, _ in free), default=0)
        fullest = [(base, group) for base, group in free if len(choices.of(base.case)) == most]
        if case := stretcher.call(fullest, _LENGTH, "whole" if may_sum else "tail"):
            variants = [_with(choices, case, each) for each in islice(turns, min(len(settings), _SETTINGS))]
            if len(settings) > _SETTINGS:  # the defaults are the path that most calls take
                given = {name: x for name, x in case.attributes.items() if name not in switches}
                variants.append(attrs.evolve(case, attributes=given))
            yield from (x for x in variants if choices.is_small(x) and not _pads_a_long_filter(x))


def _pads_a_long_filter(case: Case) -> bool:
    """That would cost the square of its length."""
    call = stated(case)
    op = reference.primitive(call.op)
    filters = [call.args[signature_of(op).names.index(name)] for name in getattr(op, "filters", ())]
    return any(x.size * known_size(y) > _MOST_WORK for x in filters for y in result_types(case) or ())


def _with(choices: Options, case: Case, setting: dict[str, bool | str]) -> Case:
    for name in setting.keys() & choices.of(case):
        case = choices.with_value(case, name, setting[name])
    return case
