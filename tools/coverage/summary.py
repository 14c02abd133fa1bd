"""A report in words and tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import attrs

from ...vm.errors import counted
from ...vm.values import dtypes
from .baseline import Change, Changes
from .catalogue import catalogue
from .document import Block, Bullets, Code, Heading, Mark, Paragraph, Table, Text, codes
from .report import (
    BACKEND,
    CALLED,
    EXCLUDED,
    FAILING,
    LABELS,
    MISSING,
    PASSING,
    PRESENT,
    REFERENCE,
    TESTS,
    UNCALLED,
    UNTESTED,
    Model,
    Report,
    Row,
)
from .usage import Use

Item = TypeVar("Item")

MOST = 40
"""How long a list of details may be, unless full lists are requested."""
UNDECIDED = {
    REFERENCE: "The reference would refuse some calls of these ops, if a run reached them: see opvm verify.",
    BACKEND: "These ops are present, but may not support all calls in these dtypes. Add --results "
    "from opvm test, or try a model's own calls with opvm diff.",
}
MARKS = {
    PASSING: Mark("+", "green"),
    CALLED: Mark("+", "green"),
    FAILING: Mark("X", "bold red"),
    UNTESTED: Mark("?", "yellow"),
    MISSING: Mark(".", "dim"),
    UNCALLED: Mark(".", "dim"),
}
SHORT = {
    each.name: "b"
    if each.kind == "b"
    else f"{'bf' if each is dtypes.bfloat16 else each.kind}{8 * each.itemsize}"
    for each in dtypes.ALL
} | {"float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2", "hifloat8": "hif8", "qint4x2": "i4x2"}


def title(report: Report) -> list[Text]:
    who: Text = Code(report.backend) if report.backend else "the reference"
    if report.models is not None:
        return [
            "What ",
            counted(len(report.models), "model"),
            " need" + "s" * (len(report.models) == 1),
            " of ",
            who,
        ]
    if report.subject == REFERENCE:
        return [f"The reference against MindSpore {catalogue().mindspore}"]
    return ["What the tests call of ", who] if report.subject == TESTS else [who, " against the reference"]


def claim(report: Report) -> str:
    """What the report's one figure counts."""
    share = report.share()
    verb = {PASSING: "pass", CALLED: "are called"}.get(report.covering[0], "are present")
    return f"{share.covered:,} of {counted(share.total, 'needed op' if report.models else 'op')} {verb}"


def asides(report: Report) -> list[str]:
    """The other figures that are worth a sentence."""
    public, pairs, runnable = report.public, report.pairs, report.runnable
    if report.models is not None:
        unknown = [f"For {len(report.undecided):,} it is unknown"] * bool(report.undecided)
        both = sum(row.state == FAILING for row in report.incomplete)
        overlap = [f"{both:,} of the failing ops also {'lacks' if both == 1 else 'lack'} a dtype"] * bool(
            both
        )
        return [f"{runnable.covered:,} of {counted(runnable.total, 'model')} can run", *unknown, *overlap]
    if report.subject == REFERENCE:
        return [f"{public.covered:,} of the {public.total:,} public ones ({public})"]
    if UNTESTED in report.covering:
        return ["No test results were given"]
    return [f"{pairs.covered:,} of {pairs.total:,} pairs of an op and a dtype ({pairs})"]


@attrs.define
class Summary:
    report: Report
    changes: Changes | None = None
    whole: bool = False
    is_cut: bool = attrs.field(default=False, init=False)
    """Whether a list has been shortened so far."""

    def verdict(self) -> Paragraph:
        sentences = [f"{claim(self.report)} ({self.report.share()})", *asides(self.report)]
        return Paragraph(" ".join(f"{sentence}." for sentence in sentences))

    def overview(self) -> Iterator[Block]:
        report = self.report
        yield Heading(title(report))
        if report.models is None:
            groups = {Code(name): rows for name, rows in report.families.items()}
            lines = [
                [name, *report.tally(rows).values(), len(rows), str(report.share(rows))]
                for name, rows in (groups | {"all": list(report.rows.values())}).items()
            ]
            heads = ["family", *(LABELS[state] for state in report.states), "total", "covered"]
            yield Table(heads, lines, right=["covered"])
        yield self.verdict()

    def comparison(self) -> Iterator[Block]:
        if self.changes is None:
            return
        if not (self.changes.gained or self.changes.lost):
            yield Paragraph("Nothing was gained or lost since the baseline.")
        yield from self._changed("Gained", self.changes.gained, self._few(self.changes.gained))
        yield from self._changed("Lost", self.changes.lost, self.changes.lost)

    def details(self) -> Iterator[Block]:
        report = self.report
        if report.models is not None:
            yield from self._models(report.nearest)
        else:
            by_subject = {REFERENCE: self._reference, BACKEND: self._backend, TESTS: self._tests}
            yield from by_subject[report.subject]()
        if report.notes:
            yield Bullets(list(map(Code, report.notes)))

    def _few(self, items: Sequence[Item], most: int = MOST) -> Sequence[Item]:
        shown = items if self.whole else items[:most]
        self.is_cut |= len(shown) < len(items)
        return shown

    def _rest(self, items: Sequence[object], most: int = MOST) -> list[str]:
        left = len(items) - len(self._few(items, most))
        return [f" and {left:,} more"] * bool(left)

    def _listed(self, names: Sequence[str], most: int = MOST) -> Text:
        return [codes(self._few(names, most)), self._rest(names, most)]

    def _in_dtypes(self, ops: Mapping[str, list[str]]) -> Text:
        return self._listed([f"{op} ({', '.join(some)})" if some else op for op, some in ops.items()], 4)

    def _changed(self, word: str, all_: list[Change], shown: Sequence[Change]) -> Iterator[Block]:
        if all_:
            yield Heading(f"{word} since the baseline: {len(all_):,}{self._cut(all_, shown)}")
            yield Bullets(list(map(_change, shown)))

    def _cut(self, all_: Sequence[object], shown: Sequence[object]) -> str:
        return f" (the first {len(shown)})" * (len(shown) < len(all_))

    def _by_family(self, state: str, most: int) -> Iterator[Block]:
        """The ops that are out of scope are grouped by their reason."""
        groups: dict[str | None, list[Row]] = {}
        for family, rows in self.report.families.items():
            for row in (row for row in rows if row.state == state):
                groups.setdefault(row.reason if state == EXCLUDED else family, []).append(row)
        items = []
        for key, rows in groups.items():
            names = self._listed([row.name for row in sorted(rows, key=lambda row: not row.is_public)], most)
            items.append([names, f": {key}"] if state == EXCLUDED else [Code(str(key)), ": ", names])
        if items:
            yield Heading(f"{LABELS[state].capitalize()}: {counted(len(self.report.having(state)), 'op')}")
            yield Bullets(items)

    def _matrix(self, heading: str, rows: list[Row]) -> Iterator[Block]:
        shown = self._few(rows)
        if not shown:
            return
        columns = [dtype for dtype in SHORT if any(dtype in row.cells for row in shown)]
        lines = [[Code(row.name), *(MARKS.get(row.cells.get(t, ""), "") for t in columns)] for row in shown]
        heads = [SHORT[dtype] for dtype in columns]
        states = [state for state in MARKS if any(row.dtypes(state) for row in shown)]
        yield Heading(f"{heading}: {counted(len(rows), 'op')}{self._cut(rows, shown)}")
        yield Table(["op", *heads], lines, right=heads, tight=True)
        yield Paragraph(
            ["Key: ", [[MARKS[state], f" {LABELS[state]}, "] for state in states], "blank: no such call"]
        )

    def _reference(self) -> Iterator[Block]:
        yield from self._by_family(PRESENT, 8)
        yield from self._by_family(EXCLUDED, 8)
        yield from self._by_family(MISSING, len(self.report.rows))

    def _backend(self) -> Iterator[Block]:
        yield from self._by_family(MISSING, 8)
        rows = [row for state in (FAILING, UNTESTED, PASSING) for row in self.report.having(state)]
        yield from self._matrix("In the back end", rows)
        yield from self._failures()

    def _failures(self) -> Iterator[Block]:
        failures = [(row.name, each) for row in self.report.rows.values() for each in row.failures]
        if shown := self._few(failures, 10):
            yield Heading(f"Failures: {len(failures):,}{self._cut(failures, shown)}")
            lines = [
                [
                    Code(op),
                    sum(each["dtypes"].values()),
                    codes(SHORT.get(dtype) or dtype for dtype in each["dtypes"]),
                    [Code(each["dtype"]), ": ", Code(each["message"])],
                ]
                for op, each in shown
            ]
            yield Table(["op", "calls", "dtypes", "its smallest case"], lines)

    def _tests(self) -> Iterator[Block]:
        called = self.report.having(CALLED)
        yield from self._matrix("Called", called)
        if unused := [row for row in called if row.unused]:
            shown = self._few(unused, 10)
            yield Heading(
                f"Attribute values never given: {counted(len(unused), 'op')}{self._cut(unused, shown)}"
            )
            yield Bullets([_values(row.name, row.unused) for row in shown])
        yield from self._by_family(UNCALLED, 12 if len(self.report.having(UNCALLED)) > 100 else 100)

    def _models(self, models: list[Model]) -> Iterator[Block]:
        if runs := [model.path for model in models if model.runs]:
            yield Heading(f"Can run: {counted(len(runs), 'model')}")
            yield Bullets(list(map(Code, runs)))
        if undecided := self.report.undecided:
            yield Heading(f"Unknown whether it can run: {counted(len(undecided), 'model')}")
            yield Bullets(
                [[Code(each.path), " needs ", self._listed(each.unproven, 4)] for each in undecided]
            )
            yield Paragraph(UNDECIDED[self.report.subject])
        if stopped := [model for model in models if model.lacks]:
            yield Heading(f"Cannot run: {counted(len(stopped), 'model')}")
            yield Bullets([[Code(model.path), " lacks ", self._in_dtypes(model.lacks)] for model in stopped])
        yield from self._gaps()
        if doubtful := [model for model in models if model.failing]:
            yield Heading(f"With ops that fail their tests: {counted(len(doubtful), 'model')}")
            yield Bullets(
                [
                    [Code(each.path), " uses ", self._in_dtypes(self.report.failing_in(each))]
                    for each in doubtful
                ]
            )
        if unknown := self.report.unknown:
            yield Paragraph(["Not known to the reference: ", codes(unknown)])
        if unreadable := self.report.unreadable:
            yield Heading(f"Cannot be read: {len(unreadable):,}")
            yield Bullets([[Code(path), ": ", Code(cause)] for path, cause in unreadable.items()])

    def _gaps(self) -> Iterator[Block]:
        lines, attributes = [], []
        for gap in self.report.gaps:
            row = self.report.rows[gap.op]
            use = (row.use or Use()).as_json()
            only = "lacks only " * (row.state != MISSING)
            lines.append(
                [Code(gap.op), gap.unlocks, gap.blocks, use["calls"], [only, codes(row.dtypes(MISSING))]]
            )
            if use["attributes"]:
                attributes.append(_values(gap.op, use["attributes"]))
        if lines:
            yield Heading(f"Missing: {counted(len(lines), 'op')}")
            yield Table(["op", "unlocks", "blocks", "calls", "dtypes"], lines)
            yield Paragraph("An op blocks the models that need it, and unlocks those that lack nothing else.")
        rows = (self.report.rows[gap.op] for gap in self.report.gaps)
        if reasons := [[Code(row.name), ": ", Code(row.reason)] for row in rows if row.reason]:
            yield Heading("Why they are missing")
            yield Bullets(reasons)
        if attributes:
            yield Heading("The attribute values of their calls")
            yield Bullets(attributes)


def _change(change: Change) -> Text:
    state = f"still {change.now}" if change.was == change.now else f"{change.was} -> {change.now}"
    return [Code(change.name), f": {state}", ["; dtypes: ", codes(change.dtypes)] if change.dtypes else ""]


def _values(op: str, attributes: Mapping[str, Iterable[str]]) -> Text:
    spelled = [
        f"{key}={'|'.join(value.replace(', ', ',') for value in values)}"
        for key, values in attributes.items()
    ]
    return [Code(op), ": ", codes(spelled)]
