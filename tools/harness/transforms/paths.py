"""Long calls for each setting of an op's switches, since a kernel may have its own code for each."""

from collections.abc import Iterator
from itertools import cycle, islice, product

import attrs

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ....vm.values.dtypes import HALVES
from ..resizing.cost import is_affordable
from .bases import is_free
from .options import Options
from .stretching import Stretcher

_LENGTH = 2048 + 37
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
            yield from filter(is_affordable, variants)


def _with(choices: Options, case: Case, setting: dict[str, bool | str]) -> Case:
    for name in setting.keys() & choices.of(case):
        case = choices.with_value(case, name, setting[name])
    return case
