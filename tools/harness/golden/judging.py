"""The work of `opvm judge`: from the folders that a device has filled to the results of a run."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import attrs

from ....ops.base.case import Case
from ....registry import UnknownOpError, reference
from ....vm.errors import FormatError, require
from ..cases.recipes import with_tensors
from ..cases.replies import NoAnswer, Reply
from ..judging.judge import judged_by
from ..judging.oracle import Oracle
from ..judging.rules import Rule
from ..judging.verdicts import Finding, Outcome
from ..planning.typed import blank
from ..reporting.display import abridged, listed
from ..reporting.expected import Expected
from ..run import Plan, Progress, Run
from ..shrinking.findings import Findings, Judged
from ..workers.target import Target
from .files import FileFault
from .folder import DESCRIPTION, Folder


def judged_folders(root: Path, target: Target, expected: Expected, progress: Progress) -> Run:
    """A folder that cannot be read is a problem, and the others are still judged."""
    folders, problems = _folders_in(root), []
    judged = defaultdict[str, list[tuple[Case, Outcome]]](list)
    for path in progress(folders, len(folders)):
        try:
            case, outcome = _judged(path, target.rule)
        except (FormatError, OSError) as error:
            problems.append(str(error))
            continue
        types = with_tensors(case, (blank(x.dtype, x.shape) for x in case.arrays()))
        judged[case.op].append((attrs.evolve(types, place=str(path)), outcome.without_tensors()))
    results = [_Unshrunk(expected, target.rule, judged[op]).result(op, judged[op]) for op in sorted(judged)]
    own = [[case for case, _ in each] for each in judged.values()]
    problems[5:] = [f"and {len(problems) - 5:,} more such folders"] * (len(problems) > 5)
    return Run(target, Plan(own=own, problems=problems), dict.fromkeys(judged), [], results)


def _folders_in(root: Path) -> list[Path]:
    """The folder itself, or those in and below it that have a description or lack only that."""
    require(root.is_dir(), f"{root} is not a folder", FormatError)
    found = sorted(
        {file.parent for name in (DESCRIPTION, "golden_0.*", "output_0.*") for file in root.rglob(name)}
    )
    require(found, f"{root}: there is no {DESCRIPTION} in it; `opvm golden` writes such folders", FormatError)
    return found


def _judged(path: Path, rule: Rule) -> tuple[Case, Outcome]:
    folder = Folder.at(path)
    case = folder.case()
    if case.op not in reference:
        raise FormatError(
            f"{path}: {UnknownOpError.of([case.op], reference.names())}; a fused op needs --define"
        )
    oracle = Oracle(case)
    try:
        reply: Reply = folder.answer(oracle)
    except FileFault as error:
        reply = NoAnswer(error.kind, f"{path}/{error}")
    except NotImplementedError as error:
        reply = NoAnswer("unsupported", str(error))
    return case, judged_by(oracle, reply, rule)


@attrs.frozen
class _Unshrunk(Findings):
    """No other call can be made, so a finding shows a case as it is, and names the folders."""

    rule: Rule
    judged: Judged

    def minimal(self, case: Case, fault: Outcome, history: Sequence[Case] = ()) -> Finding:
        data, outcome = _judged(path := Path(str(case.place)), self.rule)
        others = [(x, each.by_kind()[fault.kind]) for x, each in self.judged if fault.kind in each.by_kind()]
        names = [
            y.message.partition(" is ")[0] if fault.kind == "file" else str(x.place)
            for x, y in others
            if x is not case
        ]
        notes = f"in {path}", *listed("also", names, 8)
        records = [Folder.at(path).description.get("recipe") or {"op": case.op, "dtype": case.dtype}]
        return Finding(data, abridged(outcome.by_kind().get(fault.kind, fault)), {}, records, notes=notes)
