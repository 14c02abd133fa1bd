"""The work of `opvm golden`: which cases get a folder."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import attrs

from ....ops.base.case import Case
from ....registry import reference
from ....vm.errors import Refusal, require
from ..cases.casefile import record_of
from ..cases.recipes import made
from ..planning.generate import cases_of, is_conditional
from ..reporting.expected import Expected
from ..reporting.needs import Need, needs_of, unmet
from ..run import Plan, Progress
from .folder import as_launched, write_folder


@attrs.define
class Written:
    counts: Counter[tuple[str, str, str]] = attrs.Factory(Counter)
    """The folders, by op, dtype and transform."""
    left_out: Counter[str] = attrs.Factory(Counter)
    """By the reason."""
    problems: list[str] = attrs.Factory(list)


def write_cases(root: Path, plan: Plan, suffix: str, progress: Progress) -> Written:
    named = {re.sub(r"[^\w.+-]|^\.", "_", case.id)[:200]: case for case in _chosen(plan)}
    for name in named:
        require(
            not (root / name).exists(),
            f"{root / name} exists, and its outputs would pass for new ones; choose another folder",
        )
    written = Written(problems=list(plan.problems))
    for name, case in progress(named.items(), len(named)):
        try:
            write_folder(root / name, as_launched(made(case)), suffix, record_of(case, {}))
            written.counts[case.op, case.dtype, case.transform] += 1
        except NotImplementedError as error:
            written.left_out[f"{case.op}: {error}"] += 1
        except Refusal as error:
            if case.place:
                written.problems.append(f"{case.place}: the case {case.id} is invalid: {error}")

    def is_met(need: Need) -> bool:
        return any(need.covers(op, dtype) and need.call in (None, call) for op, dtype, call in written.counts)

    for need in unmet(needs_of(plan, Expected(), set()), is_met):
        written.problems.append(
            " ".join(
                filter(
                    None,
                    ["no case was written", need.op and f"for {need.op}", need.dtype and f"in {need.dtype}"],
                )
            )
        )
    return written


def _chosen(plan: Plan) -> Iterator[Case]:
    """Files have no layout and no order, and an invalid call has no answer."""
    if not plan.is_given:
        for op in dict.fromkeys(plan.ops or ()):
            yield from cases_of(op, plan.dtypes, plan.seed, plan.budget, keeps=_is_alone)
        return
    seen = Counter[str]()
    for case in (case for cases in plan.recorded.values() for case in cases):
        if not case.why and not reference.primitive(case.op).communicates:
            seen[case.id] += 1
            yield attrs.evolve(case, before=(), id=case.id + f"-{seen[case.id]}" * (seen[case.id] > 1))


def _is_alone(case: Case) -> bool:
    return not (case.why or case.layouts or case.before or is_conditional(case))
