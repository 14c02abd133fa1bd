"""Runs cases on a back end, judges them, and shrinks what fails."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import attrs

from ...registry import UnknownOpError, reference
from ..backends.base import BackendError
from ..backends.locate import locate
from .case import Case
from .generate import cases_of
from .judge import judge
from .oracle import Oracle
from .shrink import shrink
from .verdicts import FINDINGS, Finding, OpResult, Outcome
from .worker import Worker

MOST = {"crash": 40, "hang": 3}
"""After so many, the rest of an op's cases are skipped: each costs a new process, or the whole timeout."""
TRIES = {"crash": 30, "hang": 0, "accepts-invalid": 0, "unchecked": 0}
"""How many calls may go into shrinking, where it is not the usual number."""
USUAL_TRIES = 400


class Tester:
    """The user's code runs only in its worker, so nothing that it registers or patches reaches the judge."""

    def __init__(self, backend: str, mode: str, timeout: float, verbose: bool) -> None:
        self._worker = Worker(locate(backend, mode), timeout, verbose)

    def close(self) -> None:
        self._worker.close()

    def offer(self) -> dict[str, list[str] | None]:
        """The back end's ops, each with the names of the dtypes that it declares, or None."""
        return self._worker.offer()

    def modes(self) -> tuple[str, ...]:
        return self._worker.recipe.kind.modes

    def select(self, names: Sequence[str] | None) -> list[str]:
        """`names`, checked, or else all the ops that the back end has."""
        offer, known = self.offer(), reference.names()
        if unknown := offer.keys() - known:
            raise BackendError(f"{self._worker.recipe.name} names an {UnknownOpError.of(unknown, known)}")
        if unknown := [name for name in names or () if name not in reference]:
            raise UnknownOpError.of(unknown, known)
        return sorted(set(names or offer))

    def cases(self, op: str, dtypes: Sequence[str] | None, seed: int, budget: int | None) -> list[Case]:
        """The generated cases of an op, in those of `dtypes` that the back end may have."""
        declared = self.offer().get(op, [])
        if declared is not None:
            dtypes = [each for each in declared if dtypes is None or each in dtypes]
        return cases_of(op, dtypes, seed, budget, 1 if budget else self._worker.recipe.kind.stride)

    def check(self, case: Case) -> Outcome:
        declared = self.offer().get(case.op, [])
        if declared is not None and case.dtype not in declared:
            return Outcome("unsupported", f"it has no {case.op} for {case.dtype}")
        return judge(case, self._worker.run(case))

    def test(self, op: str, dtypes: Sequence[str] | None, seed: int, budget: int | None) -> OpResult:
        return self.replay(op, self.cases(op, dtypes, seed, budget))

    def replay(self, op: str, cases: Sequence[Case]) -> OpResult:
        if self._worker.recipe.kind.native:
            self._worker.stop()
        judged = self._judged(cases)
        # Refusing an invalid call is no merit in a dtype whose valid calls are all left out.
        lacking = {case.dtype for case, _ in judged if not case.why}
        lacking -= {case.dtype for case, outcome in judged if not case.why and outcome.kind != "unsupported"}
        kinds: dict[str, Counter[str]] = defaultdict(Counter)
        for case, outcome in judged:
            is_lacking = case.dtype in lacking and outcome.kind in ("pass", "unchecked")
            kinds[case.dtype]["unsupported" if is_lacking else outcome.kind] += 1
        findings = []
        for kind in FINDINGS:
            if counts := {dtype: tally[kind] for dtype, tally in kinds.items() if tally[kind]}:
                failed = [pair for pair in judged if pair[1].kind == kind and pair[0].dtype in counts]
                finding = self.minimal(*min(failed, key=lambda pair: _awkwardness(pair[0], failed[0][0])))
                findings.append(attrs.evolve(finding, counts=counts))
        reasons = Counter(outcome.message for _, outcome in judged if outcome.kind == "unsupported")
        return OpResult(op, dict(kinds), findings, reasons, len(cases) - len(judged))

    def _judged(self, cases: Sequence[Case]) -> list[tuple[Case, Outcome]]:
        judged, fatal, avoided = [], Counter[str](), set()
        for case in cases:
            alike = {"crash": (case.origin, case.dtype), "hang": case.origin}
            if case.origin is not None and not avoided.isdisjoint(alike.values()):
                continue
            outcome = self.check(case)
            judged.append((case, outcome))
            if outcome.kind in MOST and case.origin is not None:
                avoided.add(alike[outcome.kind])
                fatal[outcome.kind] += 1
                if fatal[outcome.kind] == MOST[outcome.kind]:
                    break
        return judged

    def minimal(self, case: Case, outcome: Outcome) -> Finding:
        """The finding for a failing case. Its small call is tried in a fresh process, as a replay will be."""
        kind, outcomes = outcome.kind, {case: outcome}

        def still_fails(variant: Case, fresh: bool = False) -> bool:
            if fresh:
                self._worker.stop()
            if (again := self.check(variant)).kind == kind:
                outcomes[variant] = again
            return again.kind == kind

        tries = 0 if case.why else TRIES.get(kind, USUAL_TRIES)
        small, repeats = shrink(case, still_fails, tries), True
        if tries and not still_fails(small, fresh=True):
            small, repeats = case, small is not case and still_fails(case, fresh=True)
        return Finding(small, outcomes[small], {case.dtype: 1}, Oracle(small).record(), repeats)


def _awkwardness(case: Case, first: Case) -> tuple[bool, bool, int]:
    """Orders failures by how well they show a fault: the usual dtype, then an ordinary shape, then small."""
    return case.dtype != first.dtype, any(not array.size for array in case.arrays()), case.size
