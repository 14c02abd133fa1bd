"""What the real calls of a program, a script or a dump have shown about a back end."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import attrs

from .... import vm
from ....ops.base.case import Case
from ....vm.errors import counted
from ....vm.function import Site
from ...reports import ReportFormat
from ..cases.casefile import add_cases
from ..cases.codec import encoded
from ..cases.values import plain
from ..judging.judge import ONLY_NAN
from ..judging.verdicts import FINDINGS, Finding, Outcome
from .display import NOT_REPEATED, heading, listed, shown
from .needs import Need

FORMAT = ReportFormat("opvm diff", 1)


@attrs.frozen
class Place:
    """Where a call is made: in a program, or in a script."""

    words: str
    label: str = attrs.field(eq=False)
    """For the id of a case."""
    detail: str = attrs.field(eq=False)
    """A line that helps to find it, or nothing."""
    keys: dict[str, Any] = attrs.field(eq=False)
    """For the report."""

    @classmethod
    def of(cls, site: Site, rank: int | None) -> "Place":
        name, number, scope, has_rank = site.function.name, site.index + 1, site.call.scope, rank is not None
        keys = {
            "function": name,
            "index": site.index,
            "name": site.call.name,
            "scope": scope,
            "layer": site.layer,
        }
        return cls(
            f"on rank {rank} " * has_rank + f"in {name}, call {number}",
            f"rank{rank}-" * has_rank + f"{name}-{number}",
            site.layer and f"layer: {site.layer}",
            {"rank": rank} | keys if has_rank else keys,
        )


@attrs.define
class Fault:
    """A place where the back end went wrong, once or more."""

    op: vm.Primitive
    place: Place
    inputs: list[str]
    outcome: Outcome
    """The outcome of the call with the largest error, without its tensors."""
    finding: Finding | None
    calls: int = 1

    @property
    def error(self) -> float | None:
        """The relative error, if it is finite."""
        return error if math.isfinite(error := _size(self.outcome)) and self.outcome.deviation else None

    def as_json(self) -> dict[str, Any]:
        outcome = self.outcome
        return {
            "op": self.op.name,
            **self.place.keys,
            "attrs": {name: encoded(value) for name, value in plain(self.op.attributes).items()},
            "inputs": self.inputs,
            "verdict": outcome.verdict,
            "kind": outcome.kind,
            "message": outcome.message,
            "error": self.error,
            "calls": self.calls,
            "case": self.finding and self.finding.records[0],
        }


class Ledger:
    def __init__(self, backend: str, mode: str) -> None:
        self._backend, self._mode = backend, mode
        self.faults: dict[tuple[str, Place], Fault] = {}
        self.checked: Counter[str] = Counter()
        self.on_reference: Counter[str] = Counter()
        """The calls that the back end lacks or does not support, by op."""
        self.reasons: dict[str, str] = {}
        self.vacuous: dict[str, str] = {}
        """By op, why a call that the back end answered is not counted as checked."""
        self.unknown: list[str] = []
        self.problems: list[str] = []
        """The problems that left the check incomplete."""
        self.notes: list[str] = []
        self._errors: dict[str, str] = {}

    def enter(self, place: Place, case: Case, outcome: Outcome, find: Callable[[], Finding | None]) -> None:
        """`find` gives what to save for the first fault at a place."""
        op = case.primitive()
        if error := outcome.by_kind().get("error"):
            self._errors.setdefault(op.name, f"{error.message}\n  {place.words}")
        if outcome.kind == "unsupported":
            self.on_reference[op.name] += 1
            self.reasons.setdefault(op.name, outcome.message)
        elif outcome.kind == "pass" and outcome.vacuous:
            self.vacuous[op.name] = ONLY_NAN if self.vacuous.get(op.name) == ONLY_NAN else outcome.vacuous
        elif outcome.kind != "error":
            self.checked[op.name] += 1
        if outcome.kind not in FINDINGS:
            return
        brief = attrs.evolve(outcome, got=None, want=None, others=())
        if known := self.faults.get((op.name, place)):
            known.calls += 1
            known.outcome = max(known.outcome, brief, key=_size)
        else:
            inputs = [f"{vm.dtype(array.dtype).name}{list(array.shape)}" for array in case.arrays()]
            self.faults[op.name, place] = Fault(op, place, inputs, brief, find())

    def close(self, advice_on_nan: str, *stop: str) -> None:
        """List what left the check incomplete. `stop` is the error that ended it early."""
        self.problems += [*self._errors.values(), *stop]
        if blind := [op for op, why in self._idle().items() if why == ONLY_NAN]:
            self.problems.append(f"there was only NaN to compare for {', '.join(blind)}; {advice_on_nan}")
        if not self.checked and not stop:
            self.problems.append(Need().complaint(self._backend))

    def _idle(self) -> dict[str, str]:
        """The ops of which no answer could be checked, each with the reason."""
        return {op: why for op, why in sorted(self.vacuous.items()) if not self.checked[op]}

    @property
    def can_replay(self) -> bool:
        """Whether a saved case shows its fault in a new process."""
        return any(fault.finding and fault.finding.repeats for fault in self.faults.values())

    def add_cases(self, path: Path) -> None:
        add_cases(path, [line for x in self.faults.values() if x.finding for line in x.finding.records])

    def as_json(self) -> dict[str, Any]:
        return {
            "backend": self._backend,
            "mode": self._mode,
            "faults": [fault.as_json() for fault in self.faults.values()],
            "checked": dict(sorted(self.checked.items())),
            "on_reference": dict(sorted(self.on_reference.items())),
            "unsupported": self.reasons,
            "vacuous": dict(sorted(self.vacuous.items())),
            "unknown": self.unknown,
            "problems": self.problems,
        }

    def summary(self) -> Iterator[str]:
        for fault in self.faults.values():
            yield from _described(fault)
        yield from listed(
            "Ran on the reference", [f"{op} ({n})" for op, n in sorted(self.on_reference.items())]
        )
        idle = [f"{op} ({why})" for op, why in self._idle().items()]
        yield from listed("Not checked, since no call had numbers to compare", idle)
        yield from self.notes
        yield from self.closing_lines()

    def closing_lines(self) -> Iterator[str]:
        faulty = sum(fault.calls for fault in self.faults.values())
        yield f"{counted(self.checked.total(), 'call')} checked, {faulty:,} faulty."


def _size(outcome: Outcome) -> float:
    return outcome.deviation.relative() if outcome.deviation else 0


def _described(fault: Fault) -> Iterator[str]:
    place, outcome = fault.place, fault.outcome
    times = f", {fault.calls:,} times" * (fault.calls > 1)
    yield f"{fault.op.name}: {heading(outcome)} {place.words}{times}"
    lines = [place.detail] * bool(place.detail)
    lines += [f"{fault.op!r}({', '.join(fault.inputs)})", outcome.message]
    if fault.error is not None:
        lines.append(f"relative error: {fault.error:.2g}")
    if fault.finding and not fault.finding.repeats:
        lines.append(NOT_REPEATED)
    elif fault.finding:
        lines += ["shrunk to " + shown(fault.finding.case, fault.finding.outcome), *fault.finding.notes]
    yield textwrap.indent("\n".join(lines), "    ") + "\n"
