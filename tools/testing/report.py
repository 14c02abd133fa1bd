"""What a run found: held against what was expected, saved as cases, and as JSON."""

import shlex
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from ..reports import ReportFormat
from .casefile import add_cases, encoded, files_in
from .display import shown
from .expected import Failure, in_order
from .remote import DEFAULT_TIMEOUT, Target
from .run import Run
from .verdicts import VERDICTS, Finding, OpResult, fails, status

FORMAT = ReportFormat("opvm test", 1)
FOLDER = Path("opvm-failures")


def replay_command(target: Target, path: Path, strict: bool = False) -> str:
    words = ["opvm", "test", target.backend, "--cases", str(path)]
    words += ["--mode", target.mode] * (target.mode != "pynative") + ["--strict"] * strict
    return shlex.join(words + ["--timeout", f"{target.timeout:g}"] * (target.timeout != DEFAULT_TIMEOUT))


def failures_of(finding: Finding) -> set[Failure]:
    return {Failure(finding.case.op, finding.outcome.kind, dtype) for dtype in finding.counts}


@attrs.frozen(slots=False)
class Report:
    run: Run
    expected: set[Failure] = attrs.Factory(set)
    strict: bool = False
    folder: Path = FOLDER
    """Where the cases of new findings are saved."""

    def status(self, result: OpResult) -> str:
        return status(result.total(), self.strict)

    def failing(self, result: OpResult) -> list[Finding]:
        return [finding for finding in result.findings if fails(finding.outcome.kind, self.strict)]

    def new(self, result: OpResult) -> list[Finding]:
        return [finding for finding in self.failing(result) if not failures_of(finding) <= self.expected]

    @property
    def is_clean(self) -> bool:
        return not any(map(self.new, self.run.results))

    @cached_property
    def fixed(self) -> set[Failure]:
        """The expected failures that did not happen, though all their cases were run and some answered."""
        if self.run.plan.files or self.run.plan.budget:
            return set()
        tallies = {
            (result.op, dtype): tally
            for result in self.run.results
            for dtype, tally in result.kinds.items()
            if tally["pass"] and not result.skipped
        }
        return {f for f in self.expected if (f.op, f.dtype) in tallies and not tallies[f.op, f.dtype][f.kind]}

    def known(self) -> set[Failure]:
        """What to expect from now on: this run's failures, and the expected ones that are not fixed."""
        findings = (finding for result in self.run.results for finding in self.failing(result))
        return (self.expected - self.fixed).union(*map(failures_of, findings))

    def case_file(self, result: OpResult) -> Path:
        return self.folder / f"{result.op}.jsonl"

    def replay(self, result: OpResult) -> str:
        return replay_command(self.run.target, self.case_file(result), self.strict)

    def save_cases(self) -> None:
        """Add the new findings to each op's file, unless they come from replaying it."""
        replayed = {path.resolve() for path in files_in(self.run.plan.files)}
        for result in filter(self.new, self.run.results):
            if self.case_file(result).resolve() not in replayed:
                add_cases(self.case_file(result), [finding.record for finding in self.new(result)])

    def as_json(self) -> dict[str, Any]:
        target, plan = self.run.target, self.run.plan
        return {
            "backend": target.backend,
            "mode": target.mode,
            "seed": plan.seed,
            "strict": self.strict,
            "has": self.run.offer,
            "ops": {result.op: self._op(result) for result in self.run.results},
            "fixed": [failure._asdict() for failure in sorted(self.fixed)],
        }

    def _tally(self, kinds: Counter[str]) -> dict[str, Any]:
        counts = Counter(VERDICTS[kind] for kind in kinds.elements())
        return {"status": status(kinds, self.strict), "counts": dict(counts)}

    def _op(self, result: OpResult) -> dict[str, Any]:
        return self._tally(result.total()) | {
            "dtypes": {dtype: self._tally(result.kinds[dtype]) for dtype in in_order(result.kinds)},
            "findings": [self._finding(finding) for finding in result.findings],
            "unsupported": dict(result.unsupported.most_common(5)),
            "skipped": result.skipped,
            "replay": self.replay(result) if self.new(result) else None,
        }

    def _finding(self, finding: Finding) -> dict[str, Any]:
        outcome = finding.outcome
        return {
            "verdict": outcome.verdict,
            "kind": outcome.kind,
            "fails": fails(outcome.kind, self.strict),
            "expected": failures_of(finding) <= self.expected,
            "dtypes": {dtype: finding.counts[dtype] for dtype in in_order(finding.counts)},
            "message": outcome.message,
            "shown": shown(finding.case, outcome),
            "case": finding.record,
            "got": encoded(outcome.got),
            "want": encoded(outcome.want),
            "repeats": finding.repeats,
        }
