"""Compares a back end with the reference at each call of a real program."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...ops.base.case import Case
from ...registry import UnknownOpError, reference
from ...vm.context import holding_prints
from ...vm.errors import counted
from ...vm.function import Site
from ...vm.primitive import Structural
from ...vm.ranks.groups import Groups
from ...vm.values.trees import leaves
from ..reports import ReportFormat
from .cases.casefile import add_cases
from .cases.codec import encoded
from .cases.values import Foreign, main_dtype, plain
from .judging.judge import ONLY_NAN
from .judging.verdicts import FINDINGS, ONE_RANK, Finding, Outcome
from .partial import PartialRun, run_together
from .reporting.display import heading, listed, shown
from .reporting.expected import Expected
from .reporting.needs import Need
from .reporting.report import replay_command
from .workers.remote import Remote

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
        keys = {"function": name, "index": site.index, "name": site.call.name, "scope": scope}
        return cls(
            f"on rank {rank} " * has_rank + f"in {name}, call {number}",
            f"rank{rank}-" * has_rank + f"{name}-{number}",
            scope and f"scope: {scope}",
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


class Diff:
    """The program runs on the reference alone, so a wrong result never reaches a later call."""

    def __init__(self, remote: Remote, shrinks: bool = False) -> None:
        self.remote, self.shrinks = remote, shrinks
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
        self.offer = set(remote.ask("offer"))

    def run(self, programs: Sequence[vm.Program], inputs: Sequence[Any], groups: Groups | None) -> None:
        """One program, or with `groups` one for each rank.

        An error that stops a program is a problem. The faults found before it are still reported.
        """
        ranks = range(len(programs)) if groups else [None]
        runs, stop = [PartialRun(each, partial(self._visit, rank)) for rank, each in zip(ranks, programs)], []
        try:
            with holding_prints():
                run_together(runs, inputs, groups) if groups else runs[0].run(inputs[0])
        except Exception as error:
            stop = [str(error) or repr(error)]
        self.unknown = sorted({name for run in runs for name in run.unknown})
        self._errors |= {op: bug for run in runs for op, bug in run.bugs.items()}
        if self.unknown:
            self.problems.append(f"the program has an {UnknownOpError.of(self.unknown, reference.names())}")
        if skipped := sum(run.skipped for run in runs):
            self.notes.append(f"Not run, since an earlier result is missing: {counted(skipped, 'call')}")
        collectives = {op.name for each in programs for op in each.primitives if op.communicates}
        self.notes += listed(f"Not checked, since {ONE_RANK}", sorted(collectives & self.offer))
        self.conclude("give inputs on which the program is defined with --input", *stop)

    def conclude(self, advice_on_nan: str, *stop: str) -> None:
        """List what left the check incomplete. `stop` is the error that ended it early."""
        backend = self.remote.target.backend
        if others := {name for name in self.offer if name not in reference} - set(self.unknown):
            self.problems.append(f"{backend} names an {UnknownOpError.of(others, reference.names())}")
        self.problems += [*self._errors.values(), *stop]
        for each in self.remote.ask("misnamed"):
            if each.op is None or each.op in self.on_reference:
                (self.problems if each.is_sure else self.notes).append(each.message)
        if blind := [op for op, why in self._idle().items() if why == ONLY_NAN]:
            self.problems.append(f"there was only NaN to compare for {', '.join(blind)}; {advice_on_nan}")
        if not self.checked and not stop:
            self.problems.append(Need().complaint(backend))

    def _idle(self) -> dict[str, str]:
        """The ops of which no answer could be checked, each with the reason."""
        return {op: why for op, why in sorted(self.vacuous.items()) if not self.checked[op]}

    def _visit(
        self, rank: int | None, site: Site, op: vm.Primitive, args: Sequence[Any], run: Callable[[], Any]
    ) -> Any:
        if op.communicates:
            result = run()
            self.on_reference[op.name] += 1
            return result
        if op.name not in self.offer:
            self.on_reference.update([op.name] * (not isinstance(op, Structural)))
            return run()
        values = plain(tuple(args))
        if any(isinstance(leaf, Foreign) for leaf in leaves(values)):  # a function cannot leave this process
            self.on_reference[op.name] += 1
            return run()
        case = Case(values, plain(op.attributes), op=op.name, dtype=main_dtype(values))
        return self.check(Place.of(site, rank), case, run)

    def check(self, place: Place, case: Case, run: Callable[[], Any]) -> Any:
        """Judge a call, and then `run` it. If that refuses it, the back end is not at fault."""
        known = self.faults.get((case.op, place))
        if known and known.outcome.kind == "hang":  # a loop would wait for each one
            return run()
        case = attrs.evolve(case, id=f"{case.op}-{place.label}")
        outcome, result = self.remote.ask("check", case), run()
        self._enter(place, case.primitive(), case, outcome)
        return result

    def _enter(self, place: Place, op: vm.Primitive, case: Case, outcome: Outcome) -> None:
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
            finding = self.remote.ask("minimal", case, outcome, Expected()) if self.shrinks else None
            inputs = [f"{vm.dtype(array.dtype).name}{list(array.shape)}" for array in case.arrays()]
            self.faults[op.name, place] = Fault(op, place, inputs, brief, finding)

    def save_cases(self, path: Path) -> str:
        """Add the shrunk faults to a file, and give the command that replays them."""
        add_cases(
            path, [line for each in self.faults.values() if each.finding for line in each.finding.records]
        )
        return replay_command(self.remote.target, path)

    def as_json(self) -> dict[str, Any]:
        return {
            "backend": self.remote.target.backend,
            "mode": self.remote.target.mode,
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
    if fault.finding:
        lines += ["shrunk to " + shown(fault.finding.case, fault.finding.outcome), *fault.finding.notes]
    yield textwrap.indent("\n".join(lines), "    ") + "\n"
