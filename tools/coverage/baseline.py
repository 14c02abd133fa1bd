"""What was gained and lost since an earlier report."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from ...vm.errors import require
from .report import EXCLUDED, FORMAT, LABELS, MISSING, Report
from .results import undamaged

ABSENT = "not in the report"
RUNS = {True: "runs", None: "unknown", False: "cannot run"}
LACKS_NOTHING = "lacks no op"
"""What `"runs": true` says in a report without `unproven`. It ranks equal to both "runs" and "unknown"."""
_BETTER = {("runs", "unknown"), *((each, "cannot run") for each in ("runs", "unknown", LACKS_NOTHING))}


@attrs.frozen
class Standing:
    """An op's coverage. Its `level` is 2 if it is covered, 1 if it is only present, and otherwise 0."""

    label: str = ABSENT
    level: int = 0
    dtypes: tuple[str, ...] = ()
    """The dtypes in which it is covered."""


@attrs.frozen
class Baseline:
    ops: dict[str, Standing]
    runs: dict[str, str]
    """For each model, one of `RUNS`."""
    subject: str

    @classmethod
    def of(cls, content: dict[str, Any]) -> "Baseline":
        covering, ops = content["covering"], {}
        for name, row in content["ops"].items():
            level = 2 if row["state"] in covering else int(row["state"] not in (MISSING, EXCLUDED))
            covered = tuple(dtype for dtype, state in row["dtypes"].items() if state in covering)
            ops[name] = Standing(LABELS[row["state"]], level, covered)
        runs = {str(model["path"]): _standing(model) for model in content.get("models", ())}
        return cls(ops, runs, content["subject"])


def _standing(model: dict[str, Any]) -> str:
    return LACKS_NOTHING if model["runs"] and "unproven" not in model else RUNS[model["runs"]]


def read_baseline(path: Path) -> Baseline:
    content = FORMAT.read(path)
    with undamaged(path):
        return Baseline.of(content)


@attrs.frozen
class Change:
    name: str
    """The name of an op, or the path of a model."""
    was: str
    now: str
    dtypes: list[str] = attrs.Factory(list)


@attrs.frozen
class Changes:
    gained: list[Change]
    lost: list[Change]


def changes(old: Baseline, report: Report) -> Changes:
    new = Baseline.of(report.as_json())
    require(
        old.subject == new.subject,
        f"the baseline is on the {old.subject}, and this report on the {new.subject}",
    )
    if report.models is not None:  # what the models no longer need is not a loss
        old = attrs.evolve(old, ops=dict(_still_needed(old, report)))
    gained = [Change(name, worse, better, dtypes) for name, better, worse, dtypes in _ahead(new, old)]
    return Changes(gained, [Change(*each) for each in _ahead(old, new)])


def _still_needed(old: Baseline, report: Report) -> Iterator[tuple[str, Standing]]:
    for name in old.ops.keys() & report.rows.keys():
        needed = tuple(dtype for dtype in old.ops[name].dtypes if dtype in report.rows[name].cells)
        yield name, attrs.evolve(old.ops[name], dtypes=needed)


def _ahead(one: Baseline, other: Baseline) -> Iterator[tuple[str, str, str, list[str]]]:
    """Each op or model that is better in `one`: its name, its state in each, and the dtypes that differ."""
    for name, mine in sorted(one.ops.items()):
        theirs = other.ops.get(name, Standing())
        dtypes = [dtype for dtype in mine.dtypes if dtype not in theirs.dtypes]
        is_ahead = mine.level > theirs.level and (mine.level == 2 or theirs.label != ABSENT)
        if dtypes or is_ahead:
            yield name, mine.label, theirs.label, dtypes
    for path, runs in one.runs.items():
        if (runs, other.runs.get(path)) in _BETTER:
            yield path, runs, other.runs[path], []
