"""The report of `opvm verify`, as text and as JSON."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from ... import vm
from ...vm.analysis.findings import Finding
from ..reports import ReportFormat
from .calls_json import call_as_json
from .witness import Difference, Witness

FORMAT = ReportFormat("opvm verify", 1)

_MOST_WITNESSES = 20  # each costs a run


class Verification:
    def __init__(
        self, source: str, program: vm.Program, findings: list[Finding], warnings: list[Finding]
    ) -> None:
        self.source, self.program, self.findings, self.warnings = source, program, findings, warnings
        self.kinds: list[str] = [finding.kind for finding in findings]
        self.races = [finding for finding in self.findings if finding.kind == "race"]
        self.witnesses: dict[Finding, Difference | str] = {}
        """For each race that was tried: what differs, or why nothing does."""
        self.seed: int | None = None

    def find_witnesses(self, inputs: Sequence[Any], run: Callable[..., Any] = vm.Program.run) -> None:
        if any(kind in ("undefined", "duplicate", "cycle", "unknown") for kind in self.kinds):
            self.witnesses = dict.fromkeys(self.races, "the program cannot run as it is")
            return
        witness = Witness(self.program, inputs, run)
        same = f"the run {witness.failure}" if witness.failure else "both orders agree on these inputs"
        for count, race in enumerate(self.races):
            if count >= _MOST_WITNESSES:
                self.witnesses[race] = f"only the first {_MOST_WITNESSES} races are run"
            elif race.edge is None:
                self.witnesses[race] = "it shows only if a compiler moves a call out of its function"
            else:
                self.witnesses[race] = witness.of_swapping(*race.edge) or same
        if any(isinstance(each, Difference) for each in self.witnesses.values()):
            self.seed = witness.seed()

    def lines(self) -> Iterator[str]:
        """Nothing, if there are no findings and no warnings."""
        for warning in self.warnings:
            yield "\n  ".join(
                [f"warning: {warning.message}", *map(str, warning.sites), f"fix: {warning.mend}"]
            )
        for finding in self.findings:
            yield str(finding)
            witness = self.witnesses.get(finding)
            if isinstance(witness, Difference) and finding.edge:
                a, b = (site.call.name for site in finding.edge)
                yield f"  witness: {witness.what}"
                yield f"    {a}, then {b}: {witness.listed}"
                yield f"    {b}, then {a}: {witness.reordered}"
            elif witness:
                yield f"  no witness: {witness}"
        if self.seed is not None:
            yield f"`opvm run` gives another result with --shuffle {self.seed}"

    def as_json(self) -> dict[str, Any]:
        return {
            "program": self.source,
            "seed": self.seed,
            "findings": list(map(self._finding, self.findings)),
            "warnings": list(map(self._finding, self.warnings)),
        }

    def _finding(self, finding: Finding) -> dict[str, Any]:
        witness = self.witnesses.get(finding)
        return {
            "kind": finding.kind,
            "message": finding.message,
            "calls": list(map(call_as_json, finding.sites)),
            "cell": finding.cell,
            "mend": finding.mend,
            "edge": finding.edge and [site.call.name for site in finding.edge],
            "witness": attrs.asdict(witness) if isinstance(witness, Difference) else None,
        }


def total_of(kinds: Sequence[str]) -> Iterator[str]:
    """The last line, if there are findings."""
    if kinds:
        yield f"findings: {len(kinds)} ({', '.join(f'{n} {kind}' for kind, n in Counter(kinds).items())})"
