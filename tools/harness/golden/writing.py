"""The work of `opvm golden`: which cases get a folder."""

import re
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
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
from .batches import batch_entries
from .folder import Folder, as_launched


@attrs.define
class Written:
    counts: Counter[tuple[str, str, str]] = attrs.Factory(Counter)
    """The folders, by op, dtype and transform."""
    left_out: Counter[str] = attrs.Factory(Counter)
    """By the reason."""
    problems: list[str] = attrs.Factory(list)


def write_cases(root: Path, plan: Plan, suffix: str, progress: Progress) -> Written:
    """It plans and writes one op at a time. If it is stopped, it takes back what it has written."""
    written, names, folders = Written(problems=list(plan.problems)), Counter[str](), list[Folder]()
    recipes = []
    with ExitStack() as undo:
        for case in (case for cases in _chosen(plan) for case in progress(cases, len(cases))):
            path = root / _new_name(case.id, names)
            advice = "its outputs would pass for new ones; choose another folder"
            require(not path.exists(), f"{path} exists, and {advice}")
            undo.callback(shutil.rmtree, path, ignore_errors=True)
            try:
                folders.append(Folder.with_tensors(path, as_launched(made(case)), suffix))
                recipes.append(record_of(case, {}))
                written.counts[case.op, case.dtype, case.transform] += 1
            except NotImplementedError as error:
                written.left_out[f"{case.op}: {error}"] += 1
            except Refusal as error:
                if case.place:
                    written.problems.append(f"{case.place}: the case {case.id} is invalid: {error}")
        dtypes = [name for name in plan.dtypes or () if any(name == key[1] for key in written.counts)]
        for folder, recipe, batch in zip(folders, recipes, batch_entries(folders, dtypes)):
            folder.describe(recipe=recipe, batch=batch)
        undo.pop_all()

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


def _new_name(case_id: str, taken: Counter[str]) -> str:
    """Ids may repeat, or differ only in what a file system drops or takes for the same."""
    name = stem = re.sub(r"[^\w.+-]|^\.|^$", "_", case_id).encode()[:200].decode(errors="ignore")
    while taken[name.casefold()]:
        taken[stem.casefold()] += 1
        name = f"{stem}-{taken[stem.casefold()]}"
    taken[name.casefold()] = 1
    return name


def _chosen(plan: Plan) -> Iterator[list[Case]]:
    """By op. Files have no layout and no order, and an invalid call has no answer."""
    for op in () if plan.is_given else dict.fromkeys(plan.ops or ()):
        yield cases_of(op, plan.dtypes, plan.seed, plan.budget, keeps=_is_alone)
    for op, cases in plan.recorded.items():
        if not reference.primitive(op).communicates:
            yield [attrs.evolve(case, before=()) for case in cases if not case.why]


def _is_alone(case: Case) -> bool:
    return not (case.why or case.layouts or case.before or is_conditional(case))
