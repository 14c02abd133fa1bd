"""The one data model of all coverage reports: a row for each op, with a state for each of its dtypes."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs

from ...registry import reference
from ..reports import ReportFormat
from .catalogue import OTHER, catalogue, family_of, module_of
from .usage import Use

FORMAT = ReportFormat("opvm coverage", 1)

PRESENT, PASSING, CALLED = "present", "passing", "called"
UNTESTED, FAILING, PARTIAL = "untested", "failing", "partial"
MISSING, UNCALLED, EXCLUDED = "missing", "uncalled", "excluded"

LABELS = {
    PRESENT: "present",
    PASSING: "passing",
    CALLED: "called",
    UNTESTED: "untested",
    FAILING: "failing",
    PARTIAL: "lacks a dtype",
    MISSING: "missing",
    UNCALLED: "never called",
    EXCLUDED: "out of scope",
}
"""Every state, in the order of a report."""

REFERENCE, BACKEND, TESTS = "reference", "backend", "tests"


@attrs.frozen
class Row:
    name: str
    state: str
    cells: dict[str, str] = attrs.Factory(dict)
    """The state of each dtype that counts."""
    reason: str | None = None
    counts: dict[str, dict[str, int]] = attrs.Factory(dict)
    """For each dtype that was tested, how many calls had each verdict."""
    figures: dict[str, dict[str, Any]] = attrs.Factory(dict)
    """For each dtype with checked calls, what they covered and how large their errors were."""
    failures: list[dict[str, Any]] = attrs.Factory(list)
    use: Use | None = None
    unused: dict[str, list[str]] = attrs.Factory(dict)
    """The values of its flags and choices that no test gave."""
    family: str = attrs.field(default=attrs.Factory(lambda row: family_of(row.name), takes_self=True))

    @property
    def is_public(self) -> bool:
        entry = catalogue().entries.get(self.name)
        return entry is not None and entry.public

    def dtypes(self, *states: str) -> list[str]:
        return [dtype for dtype, state in self.cells.items() if state in states]

    def as_json(self) -> dict[str, Any]:
        always = {"state": self.state, "family": self.family, "public": self.is_public, "dtypes": self.cells}
        if_any = {
            "module": module_of(self.name) if self.name in reference else None,
            "reason": self.reason,
            "counts": self.counts,
            "figures": self.figures,
            "failures": self.failures,
            "use": self.use and self.use.as_json(),
            "unused": self.unused,
        }
        return always | {key: value for key, value in if_any.items() if value}


@attrs.frozen
class Model:
    """Whether a model can run. `lacks` has each op that blocks it, with the dtypes if the op is present."""

    path: str
    dtypes: dict[str, list[str]]
    """Each op that it needs, with the dtypes in which it calls that op."""
    lacks: dict[str, list[str]]
    failing: list[str]
    """Its ops that are present, but fail their tests in a dtype that it uses."""
    unproven: list[str]
    """Its ops that are present, with no evidence that they support its calls."""

    @property
    def runs(self) -> bool | None:
        """None if that is not known."""
        return False if self.lacks else None if self.unproven else True

    def as_json(self) -> dict[str, Any]:
        return attrs.asdict(self) | {"ops": list(self.dtypes), "runs": self.runs}


@attrs.frozen
class Gap:
    """An op that blocks models. It `unlocks` those that lack nothing else."""

    op: str
    unlocks: int
    blocks: int


@attrs.frozen
class Share:
    covered: int
    total: int

    @property
    def percent(self) -> float:
        return 100 * self.covered / self.total if self.total else 100.0

    def as_json(self) -> dict[str, Any]:
        return {"covered": self.covered, "total": self.total, "percent": self.percent}

    def __str__(self) -> str:
        """Rounded down, so that only full coverage is 100%."""
        return f"{(1000 * self.covered // self.total if self.total else 1000) / 10:.1f}%"


@attrs.frozen(slots=False)
class Report:
    subject: str
    """REFERENCE, BACKEND or TESTS."""
    rows: dict[str, Row]
    covering: tuple[str, ...]
    """The states that count as covered."""
    backend: str | None = None
    models: list[Model] | None = None
    """With models, the rows are only the ops that they need, in the dtypes that they use."""
    unreadable: dict[str, str] = attrs.Factory(dict)
    notes: list[str] = attrs.Factory(list)
    """Messages about the back end's misnamed kernels."""

    def having(self, *states: str) -> list[Row]:
        return [row for row in self.rows.values() if row.state in states]

    def share(self, rows: Iterable[Row] | None = None) -> Share:
        states = [row.state for row in (self.rows.values() if rows is None else rows)]
        return Share(sum(state in self.covering for state in states), len(states))

    @property
    def public(self) -> Share:
        return self.share(row for row in self.rows.values() if row.is_public)

    @property
    def pairs(self) -> Share:
        """The coverage of (op, dtype) pairs."""
        cells = [state for row in self.rows.values() for state in row.cells.values()]
        return Share(sum(state in self.covering for state in cells), len(cells))

    @property
    def runnable(self) -> Share:
        models = self.models or []
        return Share(sum(model.runs is True for model in models), len(models))

    @property
    def undecided(self) -> list[Model]:
        return [model for model in self.models or [] if model.runs is None]

    @property
    def nearest(self) -> list[Model]:
        """The models, from those that can run to those that lack the most."""
        return sorted(self.models or [], key=lambda model: (len(model.lacks), not model.runs))

    def tally(self, rows: Iterable[Row] | None = None) -> dict[str, int]:
        """How many of `rows` are in each of the states that occur in the report."""
        counts = Counter(row.state for row in (self.rows.values() if rows is None else rows))
        return {state: counts[state] for state in self.states}

    @cached_property
    def states(self) -> list[str]:
        return [state for state in LABELS if self.having(state)]

    @cached_property
    def families(self) -> dict[str, list[Row]]:
        names = {row.family for row in self.rows.values()}
        ordered = sorted(names, key=lambda name: (name == OTHER, name))
        return {name: [row for row in self.rows.values() if row.family == name] for name in ordered}

    @cached_property
    def gaps(self) -> list[Gap]:
        """The missing ops, most useful first."""
        models = self.models or []
        blocks = Counter(op for model in models for op in model.lacks)
        unlocks = Counter(op for model in models for op in model.lacks if len(model.lacks) == 1)
        gaps = [Gap(op, unlocks[op], count) for op, count in blocks.items()]
        return sorted(gaps, key=lambda gap: (-gap.unlocks, -gap.blocks, gap.op))

    @property
    def incomplete(self) -> list[Row]:
        """The ops that are present, but lack a dtype that a model uses. Some may also fail in another."""
        return [self.rows[gap.op] for gap in self.gaps if self.rows[gap.op].state != MISSING]

    def failing_in(self, model: Model) -> dict[str, list[str]]:
        """The model's failing ops, each with the dtypes in which the model calls it and it fails."""
        return {
            op: [dtype for dtype in self.rows[op].dtypes(FAILING) if dtype in model.dtypes[op]]
            for op in model.failing
        }

    @property
    def unknown(self) -> list[str]:
        """The ops that are used, and that the reference does not know."""
        return [name for name, row in self.rows.items() if row.use and name not in reference]

    def as_json(self) -> dict[str, Any]:
        content = {
            "subject": self.subject,
            "backend": self.backend,
            "mindspore": catalogue().mindspore,
            "covering": list(self.covering),
            **self.share().as_json(),
            "public": self.public.as_json(),
            "pairs": self.pairs.as_json(),
            "states": self.tally(),
            "families": {name: self.tally(rows) for name, rows in self.families.items()},
            "missing": [row.name for row in self.having(MISSING, UNCALLED)],
            "unknown": self.unknown,
            "notes": self.notes,
            "ops": {name: row.as_json() for name, row in self.rows.items()},
        }
        if self.models is not None:
            content["models"] = [model.as_json() for model in self.models]
            content["ranking"] = [attrs.asdict(gap) for gap in self.gaps]
            content["unreadable"] = self.unreadable
        return content
