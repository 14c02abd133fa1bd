"""What the pytest plugin does once a test asks for cases."""

import warnings
from itertools import starmap
from pathlib import Path
from typing import Any

import attrs
import pytest

from ... import vm
from ...ops.base.case import Case
from ...vm.errors import require
from ...vm.values.dtypes import dtype
from ..backends.locate import split
from ..fusing import loading
from ..programs.inputs import random_inputs
from ..terminal import printable
from ..testing.modes import MODES
from .cases.casefile import is_case_file
from .judging.rules import Rule
from .judging.verdicts import Miss, Outcome, fails
from .planning.like import Model
from .reporting.display import heading, shown
from .reporting.expected import Expected, Failure, read_expected, worse_than_expected
from .reporting.needs import Need, needs_of, unmet
from .run import Plan
from .workers.remote import Remote
from .workers.target import DEFAULT_TIMEOUT, Target

FITTED = "fitted"
"""Stands for all the cases that depend on what a back end supports, which collection cannot know."""


class Remotes:
    """One process for each back end and mode, kept for the whole session."""

    def __init__(self) -> None:
        self._open: dict[Target, Remote] = {}

    def __getitem__(self, target: Target) -> Remote:
        if target not in self._open:
            self._open[target] = Remote(target)
        return self._open[target]

    def close(self) -> None:
        for remote in self._open.values():
            remote.close()


@attrs.define
class Marker:
    """What the tests of one marker share."""

    remotes: Remotes
    target: Target
    plan: Plan
    expected: Expected
    strict: bool
    needs: list[Need]
    cases: dict[tuple[str, str], list[Case]]
    """By op and dtype."""
    _supported: dict[tuple[str, str, str], bool] = attrs.Factory(dict)

    def remote(self, mode: str) -> Remote:
        return self.remotes[attrs.evolve(self.target, mode=mode)]

    def supports(self, case: Case, outcome: Outcome, mode: str) -> bool:
        """Whether the back end answers a valid call with elements in the op and dtype of `case`."""
        key = case.op, case.dtype, mode
        if outcome.is_check:
            self._supported[key] = True
        elif key not in self._supported:
            valid = (each for each in self.cases[case.op, case.dtype] if not each.why)
            self._supported[key] = any(self.remote(mode).ask("check", each).is_check for each in valid)
        return self._supported[key]


@attrs.frozen(eq=False, repr=False)
class Check:
    """The value of the fixture `opvm_case`."""

    id: str
    op: str
    dtype: str
    _marker: Marker
    _case: Case | None = None
    _problem: str = ""
    """If there is no case, the reason."""
    _notes: list[dict[str, Any]] = attrs.Factory(list)

    def check(self, mode: str = "pynative") -> None:
        """Run the case, and fail, skip or xfail the test as its verdict says."""
        __tracebackhide__ = True
        marker, case = self._marker, self._case
        if case is None:
            pytest.fail(printable(self._problem), pytrace=False)
        if mode in MODES and mode not in marker.remotes[marker.target].backend.modes:
            pytest.skip(f"unsupported: the mode {mode}")
        if case.transform == FITTED:
            case = marker.remote(mode).ask(
                "fitted", self.op, self.dtype, marker.plan.seed, marker.expected.of(self.op)
            )
            if case is None:
                pytest.skip("no case needs to be fitted to this back end")
        outcome = marker.remote(mode).ask("check", case)
        if outcome.kind == "dropped":
            pytest.skip("not a valid call at this size")
        faults = [fault for kind, fault in outcome.by_kind().items() if fails(kind, marker.strict)]
        is_supported = marker.supports(case, outcome, mode)
        self._note(case, outcome, mode, faults, is_supported)
        errors = [each.message for each in outcome.by_kind().values() if each.kind == "error"]
        new = [each for each in faults if not marker.expected.excuses(self.op, self.dtype, Miss.of(each))]
        if errors or new:
            words = [*errors, *(self._described(case, fault, mode) for fault in new[:1])]
            pytest.fail(printable("\n".join(words)), pytrace=False)
        if faults:
            pytest.xfail(printable(outcome.message))
        if outcome.kind == "unsupported":
            pytest.skip(printable(f"unsupported: {outcome.message}"))
        if not is_supported:
            pytest.skip(f"untested: no valid call with elements is answered in {self.dtype}")

    def _described(self, case: Case, fault: Outcome, mode: str) -> str:
        expected = self._marker.expected
        small = self._marker.remote(mode).ask("minimal", case, fault, expected.of(self.op))
        words = "\n".join([f"{self.op}: {heading(fault)}", shown(small.case, small.outcome), *small.notes])
        entry = expected.entry_for(Failure(self.op, fault.kind, self.dtype))
        if entry and (cause := expected[entry].excess(Miss.of(fault))):
            words += f"\nIt is {worse_than_expected(entry, expected[entry], cause)}."
        return words

    def _note(
        self, case: Case, outcome: Outcome, mode: str, faults: list[Outcome], is_supported: bool
    ) -> None:
        marker, is_answered = self._marker, outcome.kind != "unsupported"
        needs = {
            # A skipped test may show that its op is there, but some test of the marker must run.
            need.complaint(marker.target.backend): need.is_met_by(
                is_supported and (is_answered or need != Need()), len(faults), is_answered
            )
            for need in marker.needs
            if need.covers(self.op, self.dtype) and need.call in (None, case.transform)
        }
        entries = (marker.expected.entry_for(Failure(self.op, each.kind, self.dtype)) for each in faults)
        shares = {
            entry.kind: marker.expected[entry].calls
            for entry in entries
            if entry and not marker.plan.is_given
        }
        self._notes.append(
            {
                "needs": needs,
                "case": case.id,
                "op": self.op,
                "dtype": self.dtype,
                "mode": mode,
                "among": len(marker.cases[self.op, self.dtype]),
                "is_unsupported": not is_answered,
                "is_vacuous": not outcome.is_check and not faults,
                "shares": {kind: share for kind, share in shares.items() if share is not None},
            }
        )

    def take_notes(self) -> list[dict[str, Any]]:
        """For `SuiteTally`: what one test's calls of `check` have shown. It may have made none."""
        notes = self._notes.copy()
        self._notes.clear()
        return notes or [{"needs": {Need().complaint(self._marker.target.backend): False}}]

    def __repr__(self) -> str:
        return self.id


def checks(
    remotes: Remotes,
    folder: Path,
    /,
    backend: Any,
    *,
    ops: Any = None,
    dtypes: Any = None,
    seed: int = 0,
    budget: int | None = None,
    cases: Any = (),
    call: Any = (),
    like: Any = (),
    define: Any = (),
    expected: Any = None,
    strict: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    standard: str | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> list[Check]:
    """The cases that a marker asks for. Paths are relative to `folder`, or else the working directory."""

    def found(name: Any) -> Path:
        return folder / name if (folder / name).exists() else Path(name)

    defines = tuple(str(found(file).absolute()) for file in _several(define))
    loading.define(defines)
    source, inner = split(str(backend))
    is_file = found(source).is_file()
    target = Target(
        f"{found(source).absolute()}{':' * bool(inner)}{inner}" if is_file else str(backend),
        timeout=timeout,
        rule=Rule(standard, rtol, atol),
        defines=defines,
    )
    names = [dtype(each).name for each in _several(dtypes)]
    chosen = [getattr(op, "__name__", op) for op in _several(ops)]
    files, models = list(map(found, _several(cases))), [_model(found(x)) for x in _several(like)]
    plan = Plan(chosen or None, names or None, seed, budget, files, _several(call), models)
    remote = remotes[target]
    offer, known = remote.backend.offer, read_expected(found(expected)) if expected else Expected()
    selected = remote.ask("select", plan.ops)
    plan = plan.prepared(offer)
    for note in plan.notes:
        warnings.warn(note, stacklevel=1)
    drawn = plan.recorded or {op: remote.ask("cases", op, plan.dtypes, seed, budget) for op in selected}
    listed = [case for group in drawn.values() if not isinstance(group, str) for case in group]
    marker = Marker(remotes, target, plan, known, strict, needs_of(plan, known, set(offer)), {})
    for case in listed:
        marker.cases.setdefault((case.op, case.dtype), []).append(case)
    bugs = {op: bug for op, bug in drawn.items() if isinstance(bug, str)}
    absent = unmet(marker.needs, lambda need: need.op in bugs or any(starmap(need.covers, marker.cases)))
    problems = [
        *((op, "", bug) for op, bug in bugs.items()),
        *(("", "", words) for words in plan.problems),
        *((each.op or "", "", each.message) for each in plan.among(remote.backend.misnamed) if each.is_sure),
        *((need.op or "", need.dtype or "", need.complaint(target.backend)) for need in absent),
    ]
    fitted = [
        Case((), {}, None, op, f"{op}-{name}-{FITTED}", name, transform=FITTED)
        for op, name in (marker.cases if plan.is_whole else ())
    ]
    is_mistake = not (listed or bugs or any(need.is_expected for need in absent))
    require(not is_mistake, "; ".join(words for *_, words in problems))
    return [
        *(Check(case.id, case.op, case.dtype, marker, case) for case in listed),
        *(Check(case.id, case.op, case.dtype, marker, case) for case in fitted),
        *(
            Check("-".join(filter(None, [op, t, "untested"])), op, t, marker, None, words)
            for op, t, words in problems
        ),
    ]


def _model(path: Path) -> Model:
    return path if is_case_file(path) else lambda: (program := vm.load(path), random_inputs(program))


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
