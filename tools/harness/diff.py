"""Compares a back end with the reference at each call of a real program."""

from collections.abc import Callable, Sequence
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
from .cases.values import Foreign, main_dtype, plain
from .judging.verdicts import ONE_RANK
from .partial import PartialRun, run_together
from .reporting.display import listed
from .reporting.expected import Expected
from .reporting.ledger import Ledger, Place
from .reporting.report import replay_command
from .workers.remote import Remote


class Diff(Ledger):
    """The program runs on the reference alone, so a wrong result never reaches a later call."""

    def __init__(self, remote: Remote, shrinks: bool = False) -> None:
        super().__init__(remote.target.name, remote.target.mode)
        self.remote, self.shrinks = remote, shrinks
        self.offer = set(remote.backend.offer)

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
        """`close`, with what is wrong with the back end itself."""
        if others := {name for name in self.offer if name not in reference} - set(self.unknown):
            self.problems.append(f"{self._backend} names an {UnknownOpError.of(others, reference.names())}")
        for each in self.remote.backend.misnamed:
            if each.op is None or each.op in self.on_reference:
                (self.problems if each.is_sure else self.notes).append(each.message)
        self.close(advice_on_nan, *stop)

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
        shrink = partial(self.remote.ask, "minimal", case, outcome, Expected())
        self.enter(place, case, outcome, shrink if self.shrinks else lambda: None)
        return result

    def save_cases(self, path: Path) -> str:
        """Add the shrunk faults to a file, and give the command that replays them."""
        self.add_cases(path)
        return replay_command(self.remote.target, path)
