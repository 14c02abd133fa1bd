"""The report of `opvm precision`, as text and as JSON."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import attrs

from ....vm.function import Site
from ....vm.layers import block_of
from ...reports import ReportFormat
from ..calls_json import call_as_json
from .advice import Precision
from .conclusions import conclusions, figure
from .layers import Row, rows_of
from .runs import Figures, Output, Update

FORMAT = ReportFormat("opvm precision", 1)
HEADINGS = ["layer", "error", "inherited", "own", "largest", "overflows", "underflows"]

_MOST_ROWS = 100


def cells(row: Row) -> list[str]:
    errors = map(figure, (row.error, row.inherited, row.own))
    return [row.layer, *errors, f"{row.largest:.3g}", f"{row.overflows:,}", f"{row.underflows:,}"]


def _finite(content: Any) -> Any:
    """JSON has no infinity, so that is null."""
    if isinstance(content, dict):
        return {key: _finite(value) for key, value in content.items()}
    if isinstance(content, list):
        return list(map(_finite, content))
    return None if isinstance(content, float) and not math.isfinite(content) else content


@attrs.frozen
class Report:
    source: str
    precision: Precision

    @property
    def calls(self) -> list[Figures]:
        return list(self.precision.measured.calls.values())

    @property
    def status(self) -> int:
        measured = self.precision.measured
        if math.isinf(measured.worst) or any(each.overflows or each.refusal for each in self.calls):
            return 1
        return 2 if any(output.is_unchecked for output in measured.outputs) else 0

    @property
    def heading(self) -> str:
        rest = "; what the program has in float32 stays so" * (len(self.precision.half.old) == 2)
        return f"{self.precision.half.to.name} compared with float64{rest}"

    @property
    def _kept_errors(self) -> Mapping[Site, float]:
        return self.precision.advised.errors if self.precision.advised else {}

    def rows(self, group_of: Callable[[str], str] = str) -> list[Row]:
        return rows_of([each for each in self.calls if each.elements], self._kept_errors, group_of)

    def lines(self) -> Iterator[str]:
        yield self.heading
        rows = self.rows(block_of)
        shown = set(map(id, sorted(rows, key=lambda row: -row.own)[:_MOST_ROWS]))
        table = [HEADINGS, *(cells(row) for row in rows if id(row) in shown)]
        widths = [max(map(len, column)) for column in zip(*table)]
        for name, *rest in table:
            yield "  ".join([name.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        if len(rows) > _MOST_ROWS:
            yield f"and {len(rows) - _MOST_ROWS:,} rows with smaller errors of their own, which --json has"
        yield from map("\n  ".join, conclusions(self.precision))

    def as_json(self) -> dict[str, Any]:
        measured, advised = self.precision.measured, self.precision.advised
        kept_updates = {each.name: each.error for each in advised.updates} if advised else {}

        def call(each: Figures) -> dict[str, Any]:
            figures = attrs.asdict(each, recurse=False, filter=attrs.filters.exclude("site", "op", "sources"))
            return call_as_json(each.site) | figures | {"kept_error": self._kept_errors.get(each.site)}

        def output(i: int, each: Output) -> dict[str, Any]:
            errors = {"error": each.error, "kept_error": advised and advised.outputs[i].error}
            return {"type": each.type, **errors, "uncompared": each.comparison and each.comparison.uncompared}

        def update(each: Update) -> dict[str, Any]:
            return {"name": each.name, "error": each.error, "kept_error": kept_updates.get(each.name)}

        content = {
            "program": self.source,
            "dtype": self.precision.half.to.name,
            "outputs": [output(i, each) for i, each in enumerate(measured.outputs)],
            "parameters": list(map(update, measured.updates)),
            "first_overflow": next((call(each) for each in self.calls if each.overflows), None),
            "keep_in_float32": [call(each) for each in self.calls if advised and each.site in advised.kept],
            "layers": list(map(attrs.asdict, self.rows())),
            "calls": [call(each) for each in self.calls if each.elements or each.changes_a_choice],
        }
        return _finite(content)
