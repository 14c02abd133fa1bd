"""The report of a run, for the terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator

import attrs

from ....vm.errors import counted
from ..judging.verdicts import ONE_RANK, Finding, OpResult, Tally
from .bounds import Bounds
from .display import NOT_REPEATED, ONLY_ON, heading, listed, shown
from .expected import as_lines, in_order
from .report import Report
from .table import figures


def summary(report: Report, is_updated: bool) -> Iterator[str]:
    """The new findings in full, then notes, then one line of totals."""
    results = report.run.results
    # An op that fails only on unusual data comes after those that fail on plain data.
    for result in sorted(
        filter(report.new, results), key=lambda each: all(x.only_on for x in report.new(each))
    ):
        for finding in report.new(result):
            yield from _finding(result, finding)
            yield from (f"    It is {words}." for words in report.excuses.excesses(finding)[:3])
        if result.skipped:
            yield f"  {counted(result.skipped, 'call')} skipped, since similar ones had failed"
        yield f"  replay: {replay}\n" if (replay := report.replay(result)) else ""
    yield from (f"{need.complaint(report.run.target.name)}." for need in report.vanished)
    yield from figures(report)
    yield from _notes(report, is_updated)
    states = Counter(map(report.status, results))
    known = sum(report.status(result) == "fail" and not report.new(result) for result in results)
    rare = "".join(f", {states[state]} {state}" for state in ("untested", "error") if states[state])
    calls = Tally.sum(result.total() for result in results).kinds
    yield (
        f"{counted(len(results), 'op')}: {states['pass']} pass, {states['fail']} fail"
        f"{f' ({known} as expected)' * bool(known)}, {states['unsupported']} unsupported{rare}. "
        f"{counted(calls.total(), 'call')}, {calls['unsupported']:,} of them unsupported."
    )


def _finding(result: OpResult, finding: Finding) -> Iterator[str]:
    share = f"{sum(finding.counts.values())} of {counted(result.total().answered, 'call')}"
    mark = f", {ONLY_ON[finding.only_on]}" if finding.only_on else ""
    names = ", ".join(in_order(finding.counts))
    yield f"{result.op}: {heading(finding.outcome)} in {share}, in {names}{mark}"
    yield textwrap.indent("\n".join([shown(finding.case, finding.outcome), *finding.notes]), "    ")
    if not finding.repeats:
        yield f"    {NOT_REPEATED}"


def _notes(report: Report, is_updated: bool) -> Iterator[str]:
    results = report.run.results
    if (rule := report.run.target.rule).has_tolerance:
        yield f"Floats were judged by {attrs.evolve(rule, standard=None)}, in place of the default tolerance."
    if rule.standard:
        yield f"Floats on plain data were also judged by --standard {rule.standard}."
    thinned = [result.op for result in results if result.skipped and not report.new(result)]
    yield from listed("Some calls were skipped after a crash or a hang", thinned)
    lax = [result.op for result in results if result.total().count("unchecked") and not report.strict]
    yield from listed("Accept wrong types or shapes, which fails only with --strict", lax)
    lacking = [result for result in results if report.status(result) == "unsupported"]
    yield from listed("Unsupported", [result.op for result in lacking])
    if len(lacking) == 1 and lacking[0].unsupported:
        yield f"    {lacking[0].unsupported.most_common(1)[0][0]}"
    untested = [
        result.op for result in results if report.status(result) == "untested" and not result.needs_ranks
    ]
    yield from listed(f"Untested, since {ONE_RANK}", [result.op for result in results if result.needs_ranks])
    yield from listed("Untested, since no valid call had elements to compare", untested)
    yield from (f"{each.message}." for each in report.run.misnamed if not each.is_sure)
    loose = sorted({entry.op for entry in report.excuses.unbounded if not is_updated})
    yield from listed("Expected with no bound on how bad it is (--write-expected adds bounds)", loose)
    if fixed := report.excuses.fixed(report.expected):
        yield "Fixed, and no longer expected:"
        yield from (f"    {line}" for line in as_lines(dict.fromkeys(fixed, Bounds())))
