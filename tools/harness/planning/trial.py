"""Which of an op's cases are run. That depends on what the back end has answered so far."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import groupby, islice, takewhile

import attrs

from ....ops.base.case import Case
from ....registry import reference
from ....vm.values.dtypes import DType
from ..cases.recipes import elements
from ..judging.verdicts import Outcome, fails
from ..resizing.validity import result_types
from ..transforms.bases import Bases
from ..transforms.tiling import TILES, tile_of
from .generate import COSTLY, dtypes_of, probed_dtypes, sampled, samples_in, transformed

MOST = {"crash": 40, "hang": 3}
"""After so many, the rest of an op's cases are skipped: each costs a new process, or the whole timeout.

That is only for an op that fails the run. Where such a failure is expected, the rest could hide a new one.
"""
_MOST_PRIMERS = 10
_MOST_LARGE_FAILURES = 4
"""In one dtype. To be sure of a failure costs several times as much as to be sure of a pass."""


class Trial:
    def __init__(
        self,
        check: Callable[[Case], Outcome],
        tolerated: Collection[str],
        share: Collection[str] | None = None,
    ) -> None:
        """`tolerated` has the kinds of finding that fail no run. It runs only the dtypes of a `share`."""
        self._check, self._tolerated, self._share = check, tolerated, share
        self.judged: list[tuple[Case, Outcome]] = []
        self.skipped = self.dropped = 0
        self._is_stopped = False
        self._avoided: set[object] = set()
        self._fatal, self._large_failures = Counter[str](), Counter[str]()

    def run(self, cases: Iterable[Case]) -> list[tuple[Case, Outcome]]:
        """The cases that were judged, with their outcomes."""
        start = len(self.judged)
        for case in cases:
            if case.origin is not None and self._is_avoided(case):
                self.skipped += 1
            elif (outcome := self._check(case)).kind == "dropped":
                self.dropped += 1
            else:
                self.judged.append((case, outcome.without_tensors()))
                self._learn(case, outcome)
        return self.judged[start:]

    def _is_avoided(self, case: Case) -> bool:
        if self._large_failures[case.dtype] >= _MOST_LARGE_FAILURES and elements(case) > COSTLY:
            return True
        return self._is_stopped or not self._avoided.isdisjoint([case.origin, (case.origin, case.dtype)])

    def _learn(self, case: Case, outcome: Outcome) -> None:
        is_new = fails(outcome.kind, strict=False) and outcome.kind not in self._tolerated
        # A fault on unusual data must not keep a plain one from being found.
        if is_new and not outcome.inputs and elements(case) > COSTLY:
            self._large_failures[case.dtype] += 1
        if outcome.kind in MOST:
            self._avoided.add(case.origin if outcome.kind == "hang" else (case.origin, case.dtype))
            self._fatal[outcome.kind] += 1
            self._is_stopped |= is_new and self._fatal[outcome.kind] >= MOST[outcome.kind]

    def run_all(self, op: str, among: Sequence[str] | None, seed: int, stride: int) -> None:
        """The samples, then the transforms in each dtype that is supported, and last the invalid calls."""
        samples, chosen, answered, survives = [], dtypes_of(op, among), set[str](), True
        for dtype in chosen:
            if self._owns(dtype):
                samples += (drawn := sampled(op, [dtype.name], seed, stride))
                answered |= {case.dtype for case in _supported(self.run(x for x in drawn if not x.why))}
            elif survives:
                survives = self._prime(op, dtype, seed)
        for dtype in filter(self._owns, chosen):
            bases = partial(Bases, reference.primitive(op), dtype, seed)
            self.run_transformed(bases, chosen, stride, dtype.name in answered)
        self.run(x for x in samples if x.why)
        for dtype in filter(self._owns, probed_dtypes(op, among)):
            self._run_if_present(op, dtype, seed, stride)

    def _prime(self, op: str, dtype: DType, seed: int) -> bool:
        """Make a call in another share's dtype, since a kernel may remember it. False if that is fatal."""
        valid = (x for x in samples_in(op, dtype, seed) if not x.why)
        outcomes = map(self._check, islice(valid, _MOST_PRIMERS))
        return next((x.kind not in MOST for x in outcomes if x.is_check or x.kind in MOST), True)

    def _owns(self, dtype: DType) -> bool:
        return self._share is None or dtype.name in self._share

    def _run_if_present(self, op: str, dtype: DType, seed: int, stride: int) -> None:
        """Test a dtype that nobody asked for, if the kernel gets a plain result in it right.

        A kernel that knows nothing of the dtype may do anything, and one that has it may refuse some calls.
        """
        check = self._check

        def lenient(case: Case) -> Outcome:
            outcome = check(case)
            return Outcome("unsupported", outcome.message) if outcome.kind == "raises" else outcome

        plain = (x for x in sampled(op, [dtype.name], seed) if x.flavour == "plain" and not x.why)
        probes = (x for x in plain if any(each.dtype is dtype for each in result_types(x) or ()))
        outcomes = takewhile(lambda each: each.kind not in MOST, map(check, probes))
        if any(each.kind == "pass" for each in outcomes):
            self._check = lenient
            self.run_all(op, [dtype.name], seed, stride)
            self._check = check

    def run_transformed(
        self, bases: Callable[..., Bases], among: Sequence[DType], stride: int, has_samples: bool
    ) -> None:
        """If many long calls are unsupported, the transforms run again on what the back end does support."""
        start = len(self.judged)
        for is_tiled, cases in groupby(transformed(bases(), among, stride), _is_tiled):
            if is_tiled or has_samples or _supported(self.judged[start:]):
                self.run(cases)
            else:
                return
        self._run_fitted(bases, among, stride, self.judged[start:])

    def run_only_fitted(self, op: str, dtype: DType, seed: int, stride: int) -> list[tuple[Case, Outcome]]:
        """For a caller that has the other cases already. Only their tiled and long calls run again."""
        bases = partial(Bases, reference.primitive(op), dtype, seed)
        probes = self.run(
            takewhile(lambda x: x.transform in ("tiled", "long"), transformed(bases(), [dtype], stride))
        )
        if _supported(probes):
            self._run_fitted(bases, [dtype], stride, probes)
        return self.judged[len(probes) :]

    def _run_fitted(
        self,
        bases: Callable[..., Bases],
        among: Sequence[DType],
        stride: int,
        judged: list[tuple[Case, Outcome]],
    ) -> None:
        tiles = Counter(tile_of(case) for case in _supported(judged) if _is_tiled(case))
        share = _unsupported_long(judged)
        if share > 1 / 5 and stride == 1 and (chosen := bases(1, self._supports)).left_out and chosen.plain:
            share = _unsupported_long(self.run(transformed(chosen, among)))
        if share > 1 / 2 and tiles:
            # A call with a smaller tile may be taken by chance.
            tile = next((tile for tile in TILES if tiles[tile] > 1), max(tiles))
            self.run(transformed(bases(tile, self._supports), among, stride))

    def _supports(self, case: Case) -> bool:
        probe = attrs.evolve(case, id=f"{case.op}-{case.dtype}-probe", transform="probe", origin="probe")
        return bool(_supported(self.run([probe])))


def _is_tiled(case: Case) -> bool:
    return case.transform == "tiled"


def _unsupported_long(judged: Sequence[tuple[Case, Outcome]]) -> float:
    kinds = [outcome.kind for case, outcome in judged if case.transform == "long"]
    return kinds.count("unsupported") / (len(kinds) or 1)


def _supported(judged: Iterable[tuple[Case, Outcome]]) -> list[Case]:
    return [case for case, outcome in judged if outcome.kind != "unsupported" and not outcome.vacuous]
