"""The report of `opvm precision` as one HTML page, which needs nothing else and has no script."""

import math
from itertools import groupby
from pathlib import Path

from ....vm.layers import block_of
from ...terminal import printable
from .conclusions import conclusions, figure
from .report import HEADINGS, Report, cells

_LEFT, _RIGHT, _NOT_FINITE, _TOP, _BOTTOM = 90, 985, 16, 48, 300
"""In the drawing's own units."""
_MOST_LABELS = 16
_MOST_DECADES = 8


def page(report: Report) -> str:
    import jinja2

    rows = report.rows()
    errors = [x for row in rows for x in (row.error, row.own, row.kept_error) if x and math.isfinite(x)] or [
        1e-3
    ]
    high = math.floor(math.log10(max(errors))) + 1
    low = max(math.floor(math.log10(min(errors))), high - _MOST_DECADES)

    def x_of(position: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (position + 0.5) / len(rows), 1)

    def y_of(error: float) -> float:
        if not math.isfinite(error):
            return _NOT_FINITE
        decades = math.log10(max(error, 10.0**low)) - low
        return round(_BOTTOM - (_BOTTOM - _TOP) * decades / (high - low), 1)

    def line(column: str) -> str:
        """That of a single layer is level, since one point would not show."""
        heights = [y_of(getattr(row, column) or 0) for row in rows]
        points = zip(map(x_of, range(len(rows))), heights) if rows[1:] else zip((_LEFT, _RIGHT), heights * 2)
        return " ".join(f"{x},{y}" for x, y in points)

    starts = [
        (name, next(group)) for name, group in groupby(range(len(rows)), lambda i: block_of(rows[i].layer))
    ]
    labels: list[tuple[str, float]] = []
    for name, position in starts:
        if not labels or x_of(position) - labels[-1][1] >= (_RIGHT - _LEFT) / _MOST_LABELS:
            labels.append((name if len(name) <= 20 else f"…{name[-19:]}", x_of(position)))

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    return environment.get_template("page.html").render(
        report=report,
        rows=rows,
        cells=cells,
        conclusions=conclusions(report.precision),
        line=line,
        headings=HEADINGS,
        labels=labels,
        levels=[("not finite", math.inf), *((f"1e{power}", 10.0**power) for power in range(low, high + 1))],
        x=x_of,
        y=y_of,
        figure=figure,
        left=_LEFT,
        right=_RIGHT,
        bottom=_BOTTOM,
    )
