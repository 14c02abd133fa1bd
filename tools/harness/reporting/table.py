"""The error figures of each op and dtype, and what its calls covered."""

from collections.abc import Iterator

from ..judging.verdicts import OpResult, Tally
from .display import listed
from .expected import in_order
from .report import Report

_HEADINGS = (
    "op",
    "dtype",
    "status",
    "checked",
    "unsupported",
    "max ulps",
    "mean ulps",
    "RMS",
    "longest axis",
    "elements",
)
_TEXTS = 3
"""How many columns are text, and so set to the left."""
_MOST_OPS = 100


def figures(report: Report) -> Iterator[str]:
    tested = [result for result in report.run.results if result.total().checked]
    if len(tested) > _MOST_OPS:
        yield "The error figures of each op and dtype are in the report that --json saves."
    elif tested:
        rows = [_HEADINGS, *(row for result in tested for row in _rows(report, result))]
        widths = [max(map(len, column)) for column in zip(*rows)]
        for row in rows:
            cells = (
                cell.ljust(n) if i < _TEXTS else cell.rjust(n) for i, (cell, n) in enumerate(zip(row, widths))
            )
            yield "  ".join(cells)
        for result in tested:
            yield from listed(f"{result.op} is not covered for", result.not_covered())
        yield ""


def _rows(report: Report, result: OpResult) -> Iterator[tuple[str, ...]]:
    """The dtypes that have no rounding errors share a row if they pass."""
    tallies = {
        name: result.tallies[name] for name in in_order(result.tallies) if result.tallies[name].checked
    }
    exact = [
        name
        for name, tally in tallies.items()
        if "float" not in name and "complex" not in name and tally.status(report.strict) == "pass"
    ]
    rows = {name: tally for name, tally in tallies.items() if name not in exact or len(exact) < 2}
    if len(exact) > 1:
        rows[f"{len(exact)} integer" + " or bool" * ("bool" in exact)] = Tally.sum(
            tallies[name] for name in exact
        )
    for name, tally in rows.items():
        errors, sizes = tally.figures.errors(), tally.figures
        counts = f"{tally.checked:,}", f"{tally.unsupported_share:.0%}"
        numbers = [f"{error:.3g}" for error in errors.values()] if errors else ["-"] * 3
        yield (
            result.op,
            name,
            tally.status(report.strict),
            *counts,
            *numbers,
            f"{sizes.longest_axis:,}",
            f"{sizes.elements:,}",
        )
