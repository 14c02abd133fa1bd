"""The work of `opvm judge`: from the folders that a device has filled to the results of a run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import attrs

from ....ops.base.case import Case
from ....vm.errors import FormatError, require
from ..cases.recipes import with_tensors
from ..cases.replies import NoAnswer, Reply
from ..judging.judge import judged_by
from ..judging.rules import Rule
from ..judging.verdicts import Finding, Outcome
from ..planning.typed import blank
from ..reporting.display import abridged, listed
from ..reporting.expected import Expected
from ..run import Plan, Progress, Run
from ..shrinking.findings import Findings, Judged
from ..workers.target import Target
from .batches import Batches
from .files import FileFault
from .folder import DESCRIPTION, Folder


def judged_folders(root: Path, target: Target, expected: Expected, progress: Progress) -> Run:
    """A folder that cannot be read is a problem, and the others are still judged."""
    folders, problems, batches = _folders_in(root), [], Batches()
    judged = defaultdict[str, list[tuple[Case, Outcome]]](list)
    for path in progress(folders, len(folders)):
        try:
            case, outcome = _judged(folder := Folder.at(path), target.rule)
            batches.add(folder)
        except (FormatError, OSError) as error:
            problems.append(str(error))
            continue
        types = with_tensors(case, (blank(x.dtype, x.shape) for x in case.arrays()))
        judged[case.op].append((attrs.evolve(types, place=str(path)), outcome.without_tensors()))
    results = [_Unshrunk(expected, target.rule, judged[op]).result(op, judged[op]) for op in sorted(judged)]
    own = [[case for case, _ in each] for each in judged.values()]
    is_one_case = folders == [root]
    lost = 0 if is_one_case else batches.missing - len(problems)
    problems[5:] = [f"and {len(problems) - 5:,} more such folders"] * (len(problems) > 5)
    if lost > 0:
        problems.append(f"{root} lacks {lost:,} of the {batches.written:,} folders that `opvm golden` wrote")
    dtypes = None if is_one_case else sorted(batches.dtypes) or None
    plan = Plan(sorted(judged) or None, dtypes, own=own, problems=problems)
    return Run(target, plan, dict.fromkeys(judged), [], results)


def _folders_in(root: Path) -> list[Path]:
    """The folder itself, or those in and below it that have a description or lack only that."""
    require(root.is_dir(), f"{root} is not a folder", FormatError)
    found = sorted(
        {file.parent for name in (DESCRIPTION, "golden_0.*", "output_0.*") for file in root.rglob(name)}
    )
    require(found, f"{root}: there is no {DESCRIPTION} in it; `opvm golden` writes such folders", FormatError)
    return found


def _judged(folder: Folder, rule: Rule) -> tuple[Case, Outcome]:
    oracle = folder.oracle()
    try:
        reply: Reply = folder.answer(oracle)
    except FileFault as error:
        reply = NoAnswer(error.kind, f"{folder.path}/{error}")
    except NotImplementedError as error:
        reply = NoAnswer("unsupported", str(error))
    return oracle.case, judged_by(oracle, reply, rule)


@attrs.frozen
class _Unshrunk(Findings):
    """No other call can be made, so a finding shows a case as it is, and names the folders."""

    rule: Rule
    judged: Judged

    def minimal(self, case: Case, fault: Outcome, history: Sequence[Case] = ()) -> Finding:
        data, outcome = _judged(folder := Folder.at(Path(str(case.place))), self.rule)
        others = [(x, each.by_kind()[fault.kind]) for x, each in self.judged if fault.kind in each.by_kind()]
        names = [
            y.message.partition(" is ")[0] if fault.kind == "file" else str(x.place)
            for x, y in others
            if x is not case
        ]
        notes = f"in {folder.path}", *listed("also", names, 8)
        records = [folder.description.get("recipe") or {"op": case.op, "dtype": case.dtype}]
        return Finding(data, abridged(outcome.by_kind().get(fault.kind, fault)), {}, records, notes=notes)
