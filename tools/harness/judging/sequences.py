"""The verdict on calls in a row: on each one alone, and then on what they show together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import attrs
import numpy as np

from ....vm.values import dtypes
from ....vm.values.dtypes import HALVES
from ..cases.replies import Answer, Reply
from ..cases.values import arrays_in, identical, oddities
from .figures import Figures
from .judge import judged_by
from .oracle import Oracle, in_a_row, is_drawn
from .parts import compared
from .rules import Rule
from .statistics import ENOUGH, typical_faults
from .tolerance import widened
from .verdicts import Outcome

DIFFERENT = 256
"""If two right draws differ in this many elements, no chance makes two others equal."""


def judge_calls(oracles: Sequence[Oracle], replies: Sequence[Reply], rule: Rule) -> Outcome:
    """The outcome of the calls of a case. A call in another dtype only prepares those that follow."""
    case = oracles[-1].case
    if len(oracles) == 1:
        return judged_by(oracles[0], replies[0], rule)
    own = [(i, oracle, replies[i]) for i, oracle in enumerate(oracles) if oracle.case.dtype == case.dtype]
    outcomes = {i: judged_by(oracle, reply, rule) for i, oracle, reply in own}
    figures = sum((each.figures for each in outcomes.values()), Figures(sequences=1))
    faults = {}
    for i, outcome in outcomes.items():
        for kind, fault in outcome.by_kind().items():
            if kind not in ("pass", "unsupported", "dropped"):
                place = f"call {i + 1}: " * (kind not in ("crash", "hang", "error"))
                faults.setdefault(kind, attrs.evolve(fault, message=place + fault.message, others=()))
    answered = [
        (oracle, reply) for i, oracle, reply in own if outcomes[i].is_check and isinstance(reply, Answer)
    ]
    if not faults and answered:
        with np.errstate(all="ignore"):
            joint = (
                _pooled_faults(answered, rule)
                if not is_drawn(type(answered[0][0].op))
                else _repeats(answered)
            )
            faults = {fault.kind: fault.on(oddities(case)) for fault in joint}
    if not faults:
        best = max(outcomes.values(), key=lambda each: (each.is_check, each.kind == "pass"))
        return attrs.evolve(best, figures=figures if best.is_check else Figures())
    first, *others = faults.values()
    return attrs.evolve(first, others=tuple(others), figures=figures)


def _pooled_faults(answered: list[tuple[Oracle, Answer]], rule: Rule) -> Iterator[Outcome]:
    if len(answered) < ENOUGH // 4 or rule.has_tolerance or not answered[0][0].has_one_answer:
        return
    pools = defaultdict(list)
    for oracle, answer in answered:
        for part in (part for parts in compared(oracle, answer, oracle.precise) for part in parts):
            if part.is_comparable and dtypes.dtype(part.want.dtype) in HALVES:
                pools[part.path].append((oracle, part))
    for pool in pools.values():
        if not all(identical(part.got, part.want) for _, part in pool):
            yield from typical_faults(pool)


def _repeats(answered: list[tuple[Oracle, Answer]]) -> Iterator[Outcome]:
    """Two calls that got the same draws, where the reference draws anew."""
    one_per_draw = getattr(answered[0][0].op, "one_per_draw", lambda result: result)
    same = [
        (i, j)
        for (i, a), (j, b) in combinations(enumerate(answered), 2)
        if identical(a[1].result, b[1].result)
    ]
    right = in_a_row([oracle.case for oracle, _ in answered]) if same else []
    for i, j in same:
        if _differences(one_per_draw(right[i]), one_per_draw(right[j])) >= DIFFERENT:
            message = "two calls gave the same random numbers, and must draw others"
            yield Outcome("value", message, answered[j][1].result)
            return


def _differences(a: Any, b: Any) -> int:
    pairs = ((widened(x), widened(y)) for x, y in zip(arrays_in(a), arrays_in(b)) if x.shape == y.shape)
    return sum(int((abs(x - y) > 0.05 * (abs(x) + abs(y))).sum()) for x, y in pairs)
