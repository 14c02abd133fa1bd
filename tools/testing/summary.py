"""The report of a run, for the terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterator

from ...vm.errors import counted
from .display import heading, listed, shown
from .expected import as_lines, in_order
from .report import Report
from .verdicts import Finding, OpResult


def summary(report: Report) -> Iterator[str]:
    """The new findings in full, then notes, then one line of totals."""
    results = report.run.results
    for result in filter(report.new, results):
        for finding in report.new(result):
            yield from _finding(result, finding)
        if result.skipped:
            yield f"  {counted(result.skipped, 'call')} skipped after a crash or a hang"
        yield f"  replay: {report.replay(result)}\n"
    yield from _notes(report)
    states = Counter(map(report.status, results))
    known = sum(report.status(result) == "fail" and not report.new(result) for result in results)
    calls = sum((result.total() for result in results), Counter[str]())
    yield (
        f"{counted(len(results), 'op')}: {states['pass']} pass, {states['fail']} fail"
        f"{f' ({known} as expected)' * bool(known)}, {states['unsupported']} unsupported. "
        f"{counted(calls.total(), 'call')}, {calls['unsupported']:,} of them unsupported."
    )


def _finding(result: OpResult, finding: Finding) -> Iterator[str]:
    calls = result.total().total() - result.total()["unsupported"]
    share = f"{sum(finding.counts.values())} of {counted(calls, 'call')}"
    yield f"{result.op}: {heading(finding.outcome)} in {share}, in {', '.join(in_order(finding.counts))}"
    yield textwrap.indent(shown(finding.case, finding.outcome), "    ")
    if not finding.repeats:
        yield "    It does not fail so in a fresh process: it depends on earlier calls, or on chance."


def _notes(report: Report) -> Iterator[str]:
    results = report.run.results
    lax = [result.op for result in results if result.total()["unchecked"] and not report.strict]
    yield from listed("Accept wrong types or shapes, which fails only with --strict", lax)
    lacking = [result for result in results if report.status(result) == "unsupported"]
    yield from listed("Unsupported", [result.op for result in lacking])
    if len(lacking) == 1 and lacking[0].unsupported:
        yield f"    {lacking[0].unsupported.most_common(1)[0][0]}"
    if report.fixed:
        yield "Fixed, and no longer to be expected:"
        yield from (f"    {line}" for line in as_lines(report.fixed))
