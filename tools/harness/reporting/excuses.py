"""The failures of a run compared with the expected ones: which are excused, worse, or fixed."""

from collections import defaultdict
from functools import cached_property

import attrs

from ..judging.verdicts import Finding, Miss, fails
from ..run import Run
from .bounds import SIZED, Bounds
from .expected import Expected, Failure, in_order, worse_than_expected


@attrs.frozen(slots=False)
class Excuses:
    run: Run
    expected: Expected
    strict: bool

    def cover(self, finding: Finding) -> bool:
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

    def _calls(self, failure: Failure) -> int | None:
        """The denominator of a failure's share. None for cases that the user chose: they may all fail."""
        tally = self.run.tallies[failure.op, failure.dtype]
        wrong = sum(miss.kind in SIZED for miss in tally.misses)
        # A call with no numbers to compare cannot have a wrong value, and would only dilute the share.
        return (
            None
            if self.run.plan.is_given
            else max(tally.checked, wrong)
            if failure.kind in SIZED
            else tally.answered
        )

    def _misses(self, expected: Expected) -> dict[Failure, list[Miss]]:
        """The failing calls, each under the entry that covers it, or else under its own kind."""
        found = defaultdict(list)
        for (op, dtype), tally in self.run.tallies.items():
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
        """The expected failures that did not happen, though all their cases were run and most judged."""
        whole = {result.op for result in self.run.results if self.run.plan.is_whole and not result.skipped}
        return {
            entry
            for entry in expected
            if entry.op in whole
            and (tally := self.run.tallies.get((entry.op, entry.dtype)))
            and tally.checked > tally.kinds["unsupported"]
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
