"""A back end against the reference at each call of a real program."""

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...registry import reference
from ...vm.console import holding_prints
from ...vm.errors import counted
from ...vm.primitive import Structural
from ...vm.program import Site
from ...vm.values.trees import leaves
from ..reports import ReportFormat
from .case import Case, Foreign, main_dtype, plain
from .casefile import add_cases, encoded
from .display import heading, listed, shown
from .remote import Remote
from .report import replay_command
from .verdicts import Finding, Outcome

FORMAT = ReportFormat("opvm diff", 1)


@attrs.define
class Fault:
    """A place in the program where the back end went wrong, once or more."""

    op: vm.Primitive
    site: Site
    inputs: list[str]
    outcome: Outcome
    """That of the call with the largest error, without its tensors."""
    finding: Finding | None
    calls: int = 1

    def as_json(self) -> dict[str, Any]:
        site, outcome = self.site, self.outcome
        return {
            "op": self.op.name,
            "function": site.function.name,
            "index": site.index,
            "name": site.call.name,
            "scope": site.call.scope,
            "attrs": {name: encoded(value) for name, value in plain(self.op.attributes).items()},
            "inputs": self.inputs,
            "verdict": outcome.verdict,
            "kind": outcome.kind,
            "message": outcome.message,
            "error": outcome.error if outcome.error is None or math.isfinite(outcome.error) else None,
            "calls": self.calls,
            "case": self.finding and self.finding.record,
        }


class Diff:
    """The program runs on the reference alone, so a wrong result never reaches a later call."""

    def __init__(self, remote: Remote, shrinks: bool = False) -> None:
        self.remote, self.shrinks = remote, shrinks
        self.faults: dict[Site, Fault] = {}
        self.checked: Counter[str] = Counter()
        self.on_reference: Counter[str] = Counter()
        """The calls that the back end lacks or leaves out, by op."""
        self.reasons: dict[str, str] = {}
        self._offer = set(remote.ask("select", None))

    def run(self, program: vm.Program, inputs: Sequence[Any]) -> None:
        with vm.intercept(self._hook), holding_prints():
            program.run(*inputs, registry=reference)

    def _hook(self, site: Any, op: vm.Primitive, args: Sequence[Any], run: Callable[..., Any]) -> Any:
        if op.name in self._offer:
            self._check(site, op, plain(tuple(args)))
        elif not isinstance(op, Structural):
            self.on_reference[op.name] += 1
        return run(*args)

    def _check(self, site: Site, op: vm.Primitive, args: tuple[Any, ...]) -> None:
        known = self.faults.get(site)
        if any(isinstance(leaf, Foreign) for leaf in leaves(args)) or (
            known and known.outcome.kind == "hang"
        ):
            return  # a function value cannot leave this process, and a loop would wait for each hang
        name = f"{op.name}-{site.function.name}-{site.index + 1}"
        case = Case(name, op.name, plain(op.attributes), args, main_dtype(args))
        outcome = self.remote.ask("check", case)
        if outcome.kind == "unsupported":
            self.on_reference[op.name] += 1
            self.reasons.setdefault(op.name, outcome.message)
            return
        self.checked[op.name] += 1
        if outcome.kind == "pass":
            return
        brief = attrs.evolve(outcome, got=None, want=None)
        if known:
            known.calls += 1
            known.outcome = max(known.outcome, brief, key=lambda each: each.error or 0)
        else:
            finding = self.remote.ask("minimal", case, outcome) if self.shrinks else None
            inputs = [f"{array.dtype.name}{list(array.shape)}" for array in case.arrays()]
            self.faults[site] = Fault(op, site, inputs, brief, finding)

    def save_cases(self, path: Path) -> str:
        """Add the shrunk faults to a file, and give the command that replays them."""
        add_cases(path, [fault.finding.record for fault in self.faults.values() if fault.finding])
        return replay_command(self.remote.target, path)

    def as_json(self) -> dict[str, Any]:
        return {
            "backend": self.remote.target.backend,
            "mode": self.remote.target.mode,
            "faults": [fault.as_json() for fault in self.faults.values()],
            "checked": dict(sorted(self.checked.items())),
            "on_reference": dict(sorted(self.on_reference.items())),
            "unsupported": self.reasons,
        }

    def summary(self) -> Iterator[str]:
        for fault in self.faults.values():
            yield from _described(fault)
        yield from listed(
            "Ran on the reference", [f"{op} ({n})" for op, n in sorted(self.on_reference.items())]
        )
        faulty = sum(fault.calls for fault in self.faults.values())
        yield f"{counted(self.checked.total(), 'call')} checked, {faulty:,} faulty."


def _described(fault: Fault) -> Iterator[str]:
    site, outcome = fault.site, fault.outcome
    times = f", {fault.calls:,} times" * (fault.calls > 1)
    yield f"{fault.op.name}: {heading(outcome)} in {site.function.name}, call {site.index + 1}{times}"
    lines = [f"scope: {site.call.scope}"] * bool(site.call.scope)
    lines += [f"{fault.op!r}({', '.join(fault.inputs)})", outcome.message]
    if outcome.error is not None and math.isfinite(outcome.error):
        lines.append(f"error: {outcome.error:.2g} of the largest element")
    if fault.finding:
        lines += ["shrunk to " + shown(fault.finding.case, fault.finding.outcome)]
    yield textwrap.indent("\n".join(lines), "    ") + "\n"
