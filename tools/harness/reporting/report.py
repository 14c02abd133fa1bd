"""What a run found and what it could not check, as saved cases and as JSON."""

import shlex
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from ....vm.errors import counted
from ...reports import ReportFormat
from ..cases.casefile import add_cases, files_in
from ..cases.codec import encoded
from ..judging.verdicts import VERDICTS, Finding, OpResult, Tally, fails
from ..run import Run
from ..workers.target import Target
from .display import shown
from .excuses import Excuses
from .expected import Expected, in_order
from .needs import Need, needs_of, unmet

FORMAT = ReportFormat("opvm test", 1)
FOLDER = Path("opvm-failures")


def replay_command(target: Target, path: Path, strict: bool = False) -> str:
    return shlex.join(["opvm", "test", *target.options(), "--cases", str(path), *["--strict"] * strict])


@attrs.frozen(slots=False)
class Report:
    run: Run
    expected: Expected = attrs.Factory(Expected)
    strict: bool = False
    folder: Path | None = FOLDER
    """Where the cases of new findings are saved, if they can be replayed."""

    @cached_property
    def excuses(self) -> Excuses:
        return Excuses(self.run, self.expected, self.strict)

    def status(self, result: OpResult) -> str:
        return result.status(self.strict)

    def new(self, result: OpResult) -> list[Finding]:
        failing = (finding for finding in result.findings if fails(finding.outcome.kind, self.strict))
        return [finding for finding in failing if not self.excuses.cover(finding)]

    @cached_property
    def unmet(self) -> list[Need]:
        """What the run had to check and did not. An op that fails or has an error says so itself."""
        told = {result.op for result in self.run.results if self.new(result) or result.total().errors}

        def is_met(need: Need) -> bool:
            total = Tally.sum(tally for key, tally in self.run.tallies.items() if need.covers(*key))
            if need.call and need.op not in told:
                return bool(total.valid[need.call, "checked"])
            return need.op in told or need.is_met_by(total.checked, len(total.misses), total.answered)

        return unmet(needs_of(self.run.plan, self.expected, set(self.run.offer)), is_met)

    @property
    def vanished(self) -> list[Need]:
        return [need for need in self.unmet if need.is_expected]

    @cached_property
    def problems(self) -> list[str]:
        """The problems that left the check incomplete."""
        errors = [each for result in self.run.results for each in _first_few(result.total().errors)]
        misnamed = [each.message for each in self.run.misnamed if each.is_sure]
        lacking = [need.complaint(self.run.target.name) for need in self.unmet if not need.is_expected]
        return [*self.run.plan.problems, *errors, *misnamed, *lacking]

    def replay(self, result: OpResult) -> str | None:
        return self.folder and replay_command(
            self.run.target, self.folder / f"{result.op}.jsonl", self.strict
        )

    def save_cases(self) -> None:
        """Add the new findings to each op's file, unless they come from replaying it."""
        replayed = {path.resolve() for path in files_in(self.run.plan.files)}
        for result in filter(self.new, self.run.results):
            if self.folder and (path := self.folder / f"{result.op}.jsonl").resolve() not in replayed:
                add_cases(path, [line for each in self.new(result) for line in each.records])

    def as_json(self) -> dict[str, Any]:
        target, plan = self.run.target, self.run.plan
        return {
            "backend": target.backend,
            "mode": target.mode,
            "seed": plan.seed,
            "strict": self.strict,
            "rule": target.rule.given(),
            "has": self.run.offer,
            "ops": {result.op: self._op(result) for result in self.run.results},
            "fixed": [failure._asdict() for failure in sorted(self.excuses.fixed(self.expected))],
            "vanished": [{"op": need.op, "dtype": need.dtype} for need in self.vanished],
            "problems": self.problems,
        }

    def _tally(self, tally: Tally) -> dict[str, Any]:
        counts = Counter(VERDICTS[kind] for kind in tally.kinds.elements())
        return {
            "status": tally.status(self.strict),
            "counts": dict(counts),
            "checked": tally.checked,
            "errors": tally.figures.errors(),
            "covers": tally.figures.covered() | {"unsupported_share": tally.unsupported_share},
        }

    def _op(self, result: OpResult) -> dict[str, Any]:
        return self._tally(result.total()) | {
            "status": self.status(result),
            "dtypes": {dtype: self._tally(result.tallies[dtype]) for dtype in in_order(result.tallies)},
            "findings": [self._finding(finding) for finding in result.findings],
            "unsupported": dict(result.unsupported.most_common(5)),
            "not_covered": result.not_covered(),
            "skipped": result.skipped,
            "dropped": result.dropped,
            "replay": self.replay(result) if self.new(result) else None,
        }

    def _finding(self, finding: Finding) -> dict[str, Any]:
        outcome = finding.outcome
        return {
            "verdict": outcome.verdict,
            "kind": outcome.kind,
            "fails": fails(outcome.kind, self.strict),
            "expected": self.excuses.cover(finding),
            "worse": self.excuses.excesses(finding),
            "dtypes": {dtype: finding.counts[dtype] for dtype in in_order(finding.counts)},
            "message": outcome.message,
            "shown": "\n".join([shown(finding.case, outcome), *finding.notes]),
            "notes": list(finding.notes),
            "only_on": finding.only_on,
            "case": finding.records[0],
            "got": encoded(outcome.got),
            "want": encoded(outcome.want),
            "repeats": finding.repeats,
        }


def _first_few(errors: Counter[str], most: int = 3) -> list[str]:
    """One bug in a formula gives a different message for each shape."""
    shown = list(errors)[:most]
    if more := sum(count for message, count in errors.items() if message not in shown):
        shown[-1] += f"\n  and {counted(more, 'more such error')}"
    return shown
