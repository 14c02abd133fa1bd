"""Finds the few calls to keep in float32."""

from collections.abc import Iterator, Sequence
from typing import Any

from .... import vm
from ....vm.errors import require
from ....vm.function import Site
from ....vm.program import by_layer
from .retyping import Retyping, narrowed_in
from .runs import SPOILED, Measurement, Trial

MOST_ROUNDINGS = 16
"""A call whose own error is more than that of so many roundings is kept in float32."""
_MOST_TRIALS = 4


class Precision:
    """Runs `program` in `dtype` beside float64, and again if some calls need float32."""

    def __init__(self, program: vm.Program, inputs: Sequence[Any], dtype: vm.DType) -> None:
        require(not program.communicates, "the program is one of several ranks, and cannot run alone")
        program, self.half = by_layer(program), Retyping(narrowed_in(program), dtype)
        self.measured = Measurement(self.half)
        self.measured.run(program, inputs)
        has_floats = any(each.elements for each in self.measured.calls.values())
        require(has_floats, "the run has no call that gives floats")
        self.advised = min(self._trials(program, inputs), key=lambda trial: trial.worst, default=None)
        """The first of the best trials."""

    def _trials(self, program: vm.Program, inputs: Sequence[Any]) -> Iterator[Trial]:
        """While an output is spoiled, the next trial keeps more."""
        last, kept = self.measured, set(self._at_fault())
        for _ in range(_MOST_TRIALS):
            if not kept.difference(last.kept) and last.worst >= SPOILED:
                kept = self._widened(last)
            if not kept.difference(last.kept):
                return
            last = Trial(self.half, kept)
            last.run(program, inputs)
            yield last

    def _at_fault(self) -> Iterator[Site]:
        limits = self.measured.limits
        for site, each in self.measured.calls.items():
            if each.overflows or any(source.largest > float(limits.max) for source in each.sources):
                yield site
            elif each.refusal or each.own > MOST_ROUNDINGS * float(limits.eps) / 2:
                yield site
                yield from (source.site for source in each.sources)  # it may only amplify their rounding
        yield from (update.site for update in self.measured.updates if update.error >= SPOILED)

    def _widened(self, trial: Trial) -> set[Site]:
        """Also the first call that is still spoiled, and those that make the arguments of the kept ones."""
        spoiled = [site for site, error in trial.errors.items() if error >= SPOILED]
        kept = {*trial.kept, *spoiled[:1]}
        return kept | {source.site for site in kept for source in self.measured.calls[site].sources}
