"""What a run found: held against what was expected, saved as cases, and as JSON."""

import shlex
from collections import Counter, defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs

from ...vm.errors import counted
from ..reports import ReportFormat
from .bounds import Bounds
from .casefile import add_cases, encoded, files_in
from .display import shown
from .expected import Expected, Failure, in_order, worse_than_expected
from .needs import Need, needs_of, unmet
from .remote import DEFAULT_TIMEOUT, Target
from .run import Run
from .verdicts import VERDICTS, Finding, Miss, OpResult, Tally, fails

FORMAT = ReportFormat("opvm test", 1)
FOLDER = Path("opvm-failures")


def replay_command(target: Target, path: Path, strict: bool = False) -> str:
    words = ["opvm", "test", target.backend, "--cases", str(path)]
    words += ["--mode", target.mode] * (target.mode != "pynative") + ["--strict"] * strict
    return shlex.join(words + ["--timeout", f"{target.timeout:g}"] * (target.timeout != DEFAULT_TIMEOUT))


@attrs.frozen(slots=False)
class Report:
    run: Run
    expected: Expected = attrs.Factory(Expected)
    strict: bool = False
    folder: Path = FOLDER
    """Where the cases of new findings are saved."""

    def status(self, result: OpResult) -> str:
        return result.total().status(self.strict)

    def new(self, result: OpResult) -> list[Finding]:
        failing = (finding for finding in result.findings if fails(finding.outcome.kind, self.strict))
        return [finding for finding in failing if not self._is_expected(finding)]

    def _is_expected(self, finding: Finding) -> bool:
        entries = self._entries(finding)
        return all(entry and entry not in self.exceeded for entry in entries)

    def _entries(self, finding: Finding) -> list[Failure | None]:
        op, kind = finding.case.op, finding.outcome.kind
        return [self.expected.entry_for(Failure(op, kind, dtype)) for dtype in in_order(finding.counts)]

    def excesses(self, finding: Finding) -> list[str]:
        """How a finding is worse than the entries that list it."""
        return [
            self.exceeded[entry] for entry in filter(None, self._entries(finding)) if entry in self.exceeded
        ]

    @cached_property
    def _tallies(self) -> dict[tuple[str, str], Tally]:
        return {(each.op, dtype): tally for each in self.run.results for dtype, tally in each.tallies.items()}

    def _calls(self, failure: Failure) -> int | None:
        """The number of which a failure is a share. Replayed cases were chosen because they fail."""
        return None if self.run.plan.files else self._tallies[failure.op, failure.dtype].answered

    def _misses(self, expected: Expected) -> dict[Failure, list[Miss]]:
        """The failing calls, each under the entry that speaks of it, or else under its own kind."""
        found = defaultdict(list)
        for (op, dtype), tally in self._tallies.items():
            for miss in (miss for miss in tally.misses if fails(miss.kind, self.strict)):
                failure = Failure(op, miss.kind, dtype)
                found[expected.entry_for(failure) or failure].append(miss)
        return found

    def _excess(self, failure: Failure, bounds: Bounds, misses: list[Miss]) -> str | None:
        calls = self._calls(failure)
        worst_first = sorted(misses, key=lambda miss: -miss.deviation.relative(1) if miss.deviation else 0)
        causes = [*map(bounds.excess, worst_first), bounds.crowding(len(misses), calls) if calls else None]
        return next(filter(None, causes), None)

    @cached_property
    def exceeded(self) -> dict[Failure, str]:
        """The entries whose failure is worse than they allow, each with a sentence on how."""
        return {
            entry: worse_than_expected(entry, self.expected[entry], cause)
            for entry, misses in self._misses(self.expected).items()
            if entry in self.expected and (cause := self._excess(entry, self.expected[entry], misses))
        }

    @cached_property
    def unbounded(self) -> list[Failure]:
        """The entries that excused a failure, and would have excused any of its kind."""
        return [entry for entry in self._misses(self.expected) if self.expected.get(entry) == Bounds()]

    def fixed(self, expected: Expected) -> set[Failure]:
        """The expected failures that did not happen, though all their cases were run and some judged."""
        whole = {result.op for result in self.run.results if self.run.plan.is_whole and not result.skipped}
        return {
            entry
            for entry in expected
            if entry.op in whole
            and (tally := self._tallies.get((entry.op, entry.dtype)))
            and tally.checked
            and not (tally.errors or tally.count(entry.kind))
        }

    def known(self, before: Expected) -> Expected:
        """What to expect from now on: this run's failures, and those of `before` that are not fixed."""
        fixed = self.fixed(before)
        known = Expected({entry: bounds for entry, bounds in before.items() if entry not in fixed})
        for entry, misses in self._misses(known).items():
            old, new = known.get(entry, Bounds()), Bounds.measured(misses, self._calls(entry), entry.dtype)
            if old != Bounds() and self._excess(entry, old, misses):
                known[entry] = old.joined(new)
            elif entry not in known or (
                self.run.plan.is_whole and (old == Bounds() or old.is_far_above(new))
            ):
                known[entry] = new
        return known

    @cached_property
    def unmet(self) -> list[Need]:
        """What the run had to check and did not. An op that fails or has an error says so itself."""
        told = {result.op for result in self.run.results if self.new(result) or result.total().errors}

        def is_met(need: Need) -> bool:
            total = Tally.sum(tally for key, tally in self._tallies.items() if need.covers(*key))
            return need.op in told or need.is_met_by(total.checked, len(total.misses), total.answered)

        return unmet(needs_of(self.run.plan, self.expected, set(self.run.offer)), is_met)

    @property
    def vanished(self) -> list[Need]:
        return [need for need in self.unmet if need.is_expected]

    @cached_property
    def problems(self) -> list[str]:
        """What kept the run from checking all that it was asked to."""
        errors = [each for result in self.run.results for each in _first_few(result.total().errors)]
        misnamed = [each.message for each in self.run.misnamed if each.is_sure]
        lacking = [need.complaint(self.run.target.backend) for need in self.unmet if not need.is_expected]
        return [*errors, *misnamed, *lacking]

    def case_file(self, result: OpResult) -> Path:
        return self.folder / f"{result.op}.jsonl"

    def replay(self, result: OpResult) -> str:
        return replay_command(self.run.target, self.case_file(result), self.strict)

    def save_cases(self) -> None:
        """Add the new findings to each op's file, unless they come from replaying it."""
        replayed = {path.resolve() for path in files_in(self.run.plan.files)}
        for result in filter(self.new, self.run.results):
            if self.case_file(result).resolve() not in replayed:
                add_cases(
                    self.case_file(result), [line for each in self.new(result) for line in each.records]
                )

    def as_json(self) -> dict[str, Any]:
        target, plan = self.run.target, self.run.plan
        return {
            "backend": target.backend,
            "mode": target.mode,
            "seed": plan.seed,
            "strict": self.strict,
            "has": self.run.offer,
            "ops": {result.op: self._op(result) for result in self.run.results},
            "fixed": [failure._asdict() for failure in sorted(self.fixed(self.expected))],
            "vanished": [{"op": need.op, "dtype": need.dtype} for need in self.vanished],
            "problems": self.problems,
        }

    def _tally(self, tally: Tally) -> dict[str, Any]:
        counts = Counter(VERDICTS[kind] for kind in tally.kinds.elements())
        return {"status": tally.status(self.strict), "counts": dict(counts), "checked": tally.checked}

    def _op(self, result: OpResult) -> dict[str, Any]:
        return self._tally(result.total()) | {
            "dtypes": {dtype: self._tally(result.tallies[dtype]) for dtype in in_order(result.tallies)},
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
            "expected": self._is_expected(finding),
            "worse": self.excesses(finding),
            "dtypes": {dtype: finding.counts[dtype] for dtype in in_order(finding.counts)},
            "message": outcome.message,
            "shown": shown(finding.case, outcome),
            "case": finding.records[0],
            "got": encoded(outcome.got),
            "want": encoded(outcome.want),
            "repeats": finding.repeats,
        }


def _first_few(errors: Counter[str], most: int = 3) -> list[str]:
    """One slip in a formula has another message for each shape."""
    shown = list(errors)[:most]
    if more := sum(count for message, count in errors.items() if message not in shown):
        shown[-1] += f"\n  and {counted(more, 'more such error')}"
    return shown
