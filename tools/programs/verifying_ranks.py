"""`opvm verify` for several ranks: each on its own, and then their calls against each other."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import attrs

from ... import vm
from ...vm.analysis.ranks import Rehearsal
from ...vm.ranks.running import state_of
from ...vm.values.storage import transaction
from ...vm.values.tensor import snapshot
from ...vm.values.trees import mapped
from .calls_json import fault_as_json
from .ranks import Ranks
from .verifying import Verification
from .witness import trial

_ORDER = ("race", "dropped")  # a program with these findings still runs


class VerificationOfRanks:
    """Where only a run can tell the order of the calls, the ranks are run. `inputs()` gives their inputs."""

    def __init__(self, ranks: Ranks, inputs: Callable[[], Sequence[Any]]) -> None:
        rehearsal = Rehearsal(ranks.programs, ranks.groups)
        self.ranks, self._inputs = ranks, inputs
        self.each = list(
            map(Verification, ranks.sources, ranks.programs, rehearsal.findings, rehearsal.warnings)
        )
        self.fault, self.undecided = rehearsal.fault, rehearsal.undecided
        can_run = all(kind in _ORDER for kind in self.kinds)
        self.is_run = bool(self.undecided) and can_run
        if self.is_run:
            try:
                with trial(ranks.programs):
                    self._result_of(0, ranks.programs[0], *mapped(snapshot, inputs()[0]))
            except vm.RankError as fault:
                self.fault = fault

    @property
    def kinds(self) -> list[str]:
        return [kind for each in self.each for kind in each.kinds] + ([self.fault.kind] if self.fault else [])

    def _result_of(self, rank: int, program: vm.Program, *inputs: Any) -> Any:
        """Run `program` as one rank. The others are left as they were."""
        programs, given = [*self.ranks.programs], list(mapped(snapshot, self._inputs()))
        others = [x for i, each in enumerate(programs) if i != rank for _, x in state_of(each, ())]
        programs[rank], given[rank] = program, inputs
        with transaction(others, keep=False):
            return attrs.evolve(self.ranks, programs=programs)(*given)[rank]

    def find_witnesses(self) -> None:
        for rank, each in enumerate(self.each):
            if each.races:
                each.find_witnesses(self._inputs()[rank], partial(self._result_of, rank))

    def lines(self) -> Iterator[str]:
        for rank, each in enumerate(self.each):
            yield from (
                line if line.startswith(" ") else self.ranks.label(rank, ": ") + line for line in each.lines()
            )
        for rank, site in sorted(self.undecided.items())[:1]:
            yield f"rank {rank} cannot be followed further without a run:\n  {site}"
            checked = "the ranks were run, which checks only the path that these inputs take"
            yield checked if self.is_run else "the calls from there on are not matched"
        if self.fault:
            yield str(self.fault)

    def as_json(self) -> dict[str, Any]:
        reports = [each.as_json() for each in self.each]
        findings, warnings = (
            [found | {"rank": rank} for rank, report in enumerate(reports) for found in report[key]]
            for key in ("findings", "warnings")
        )
        if self.fault:
            findings.append(dict.fromkeys(("cell", "mend", "edge", "witness")) | fault_as_json(self.fault))
        return {
            "program": self.ranks.sources[0],
            "programs": self.ranks.sources,
            "seed": next((each.seed for each in self.each if each.seed is not None), None),
            "was_run": self.is_run,
            "findings": findings,
            "warnings": warnings,
        }
