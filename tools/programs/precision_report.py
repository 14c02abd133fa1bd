"""The report of `opvm precision`, by layer: as text and as JSON."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from ...vm.errors import counted, listed
from ...vm.layers import block_of, pattern_of
from ..reports import ReportFormat
from .calls_json import call_as_json
from .precision import Figures, Precision

FORMAT = ReportFormat("opvm precision", 1)

_MOST_ROWS = 100


@attrs.frozen
class Row:
    """A layer, or a call that lies in none."""

    layer: str
    error: float
    """The largest among the values that leave it."""
    inherited: float
    """The largest among the values that come from other layers."""
    own: float
    """The largest among its calls."""
    kept_error: float | None
    largest: float
    elements: int
    overflows: int
    underflows: int

    @classmethod
    def of(cls, layer: str, calls: list[Figures], leaving: set[Figures]) -> "Row":
        last = [calls[-1], *leaving.intersection(calls)]
        outer = {source for each in calls for source in each.sources}.difference(calls)
        return cls(
            layer,
            max(each.error for each in last),
            max((source.error for source in outer), default=0.0),
            max(each.own for each in calls),
            max((each.kept_error for each in last if each.kept_error is not None), default=None),
            max(each.largest for each in calls),
            sum(each.elements for each in calls),
            sum(each.overflows for each in calls),
            sum(each.underflows for each in calls),
        )

    def cells(self) -> list[str]:
        errors = map(figure, (self.error, self.inherited, self.own))
        return [self.layer, *errors, f"{self.largest:.3g}", f"{self.overflows:,}", f"{self.underflows:,}"]


HEADINGS = ["layer", "error", "inherited", "own", "largest", "overflows", "underflows"]


def figure(error: float) -> str:
    return "0" if not error else f"{error:.1e}" if math.isfinite(error) else "inf"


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
        return [each for each in self.precision.calls.values() if each.elements]

    @property
    def kept(self) -> list[Figures]:
        return [each for each in self.calls if each in self.precision.kept]

    def rows(self, group_of: Callable[[str], str] = str) -> list[Row]:
        """In the order in which they end."""
        groups: dict[str, list[Figures]] = {}
        for each in self.calls:
            name = group_of(each.site.layer) if each.site.layer else f"({each.site.call.name})"
            groups[name] = groups.pop(name, [])
            groups[name].append(each)
        layers = {each: name for name, calls in groups.items() for each in calls}
        leaving = {source for each in layers for source in each.sources if layers[source] != layers[each]}
        return [Row.of(name, calls, leaving) for name, calls in groups.items()]

    @property
    def heading(self) -> str:
        rest = "; what the program has in float32 stays so" * (len(self.precision.narrowed) == 2)
        return f"{self.precision.dtype.name} compared with float64{rest}"

    def lines(self) -> Iterator[str]:
        yield self.heading
        rows = self.rows(block_of)
        shown = set(map(id, sorted(rows, key=lambda row: -row.own)[:_MOST_ROWS]))
        table = [HEADINGS, *(row.cells() for row in rows if id(row) in shown)]
        widths = [max(map(len, column)) for column in zip(*table)]
        for name, *cells in table:
            yield "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        if len(rows) > _MOST_ROWS:
            yield f"and {len(rows) - _MOST_ROWS:,} rows with smaller errors of their own, which --json has"
        for first, *rest in self.conclusions():
            yield "\n  ".join([first, *rest])

    def conclusions(self) -> Iterator[list[str]]:
        """Each is a sentence, and the lines that go with it."""
        precision = self.precision
        for i, (kind, error) in enumerate(zip(precision.outputs, precision.errors)):
            if error is not None:
                yield [f"output {i}, {kind}: error {figure(error)}"]
        if first := precision.first_overflow:
            count = f"{first.overflows:,} of {counted(first.elements, 'element')}"
            yield [f"first overflow: {count}; in float64 the largest is {first.largest:.4g}", str(first.site)]
        else:
            most = max(self.calls, key=lambda each: each.largest)
            yield [f"no overflow; the largest value is {most.largest:.4g}", str(most.site)]
        if total := sum(each.underflows for each in self.calls):
            most = max(self.calls, key=lambda each: each.underflows / each.elements)
            share = f"{most.underflows / most.elements:.1%}"
            yield [
                f"underflows to 0: {counted(total, 'element')}; the largest share is {share}",
                str(most.site),
            ]
        if precision.kept_errors is None:
            yield ["no call needs float32"]
            return
        yield [
            f"keep in float32: {len(self.kept):,} of {counted(len(self.calls), 'call')}",
            *self._kept_groups(),
        ]
        for i, error in enumerate(precision.kept_errors):
            if error is not None:
                yield [f"with those in float32, output {i}: error {figure(error)}"]

    def _kept_groups(self) -> Iterator[str]:
        groups: defaultdict[str, list[Figures]] = defaultdict(list)
        for each in self.kept:
            groups[pattern_of(each.site.layer)].append(each)
        for pattern, calls in groups.items():
            layers = list(dict.fromkeys(each.site.layer for each in calls))
            ops = listed(list(dict.fromkeys(each.op for each in calls)))
            if not pattern:
                yield listed([f"{each.site.call.name} ({each.op})" for each in calls])
            elif len(layers) == 1:
                yield f"{layers[0]}: {ops}"
            else:
                yield f"{pattern}: {ops}, in {len(layers)} layers from {block_of(layers[0])} on"

    def as_json(self) -> dict[str, Any]:
        precision, first = self.precision, self.precision.first_overflow

        def call(each: Figures) -> dict[str, Any]:
            figures = attrs.asdict(each, recurse=False, filter=attrs.filters.exclude("site", "op", "sources"))
            return call_as_json(each.site) | figures

        kept_errors = precision.kept_errors or [None] * len(precision.errors)
        outputs = zip(precision.outputs, precision.errors, kept_errors)
        content = {
            "program": self.source,
            "dtype": precision.dtype.name,
            "outputs": [{"type": kind, "error": error, "kept_error": kept} for kind, error, kept in outputs],
            "first_overflow": first and call(first),
            "keep_in_float32": list(map(call, self.kept)),
            "layers": list(map(attrs.asdict, self.rows())),
            "calls": list(map(call, self.calls)),
        }
        return _finite(content)
