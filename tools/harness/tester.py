"""Runs cases on a back end, judges them, and shrinks what fails."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import attrs

from ...ops.base.case import Case
from ...registry import UnknownOpError, reference
from ..backends.base import BackendError, Misnamed
from ..backends.locate import locate
from .cases.generate import cases_of
from .cases.recorded import false_answer, false_mark
from .cases.values import oddities
from .judging.judge import judge
from .judging.oracle import Oracle
from .judging.verdicts import FINDINGS, Finding, Miss, OpResult, Outcome, Tally, our_bug
from .reporting.expected import Expected
from .resize import accepted_resized, form_of
from .shrink import shrink
from .workers.worker import Answer, NoAnswer, Worker

MOST = {"crash": 40, "hang": 3}
"""After so many, the rest of an op's cases are skipped: each costs a new process, or the whole timeout.

That is only for an op that fails the run. Where such a failure is expected, the rest could hide a new one.
"""
TRIES = {"crash": 30, "hang": 0, "accepts-invalid": 0, "unchecked": 0}
"""The number of calls allowed for shrinking, where it differs from `USUAL_TRIES`."""
USUAL_TRIES = 400
CONTROL_TRIES = 20

Draw = tuple[Sequence[str] | None, int, int | None]
"""The dtypes, the seed and the budget."""


class Tester:
    """The user's code runs only in its worker, so nothing that it registers or patches reaches the judge."""

    def __init__(self, backend: str, mode: str, timeout: float, verbose: bool) -> None:
        self._worker = Worker(locate(backend, mode), timeout, verbose)
        self._refused_at_any_size: set[str] = set()

    def close(self) -> None:
        self._worker.close()

    def offer(self) -> dict[str, list[str] | None]:
        """The back end's ops, each with the names of the dtypes that it declares, or None."""
        return self._worker.offer()

    def misnamed(self) -> list[Misnamed]:
        return self._worker.misnamed()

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

    def cases(self, op: str, dtypes: Sequence[str] | None, seed: int, budget: int | None) -> list[Case] | str:
        """The generated cases of an op, in those of `dtypes` that the back end may have, or a bug message."""
        declared = self.offer().get(op, [])
        if declared is not None:
            dtypes = [each for each in declared if dtypes is None or each in dtypes]
        try:
            return cases_of(op, dtypes, seed, budget, 1 if budget else self._worker.recipe.kind.stride)
        except Exception as error:
            return f"{op}: the reference has a bug in its samples ({type(error).__name__}: {error})"

    def check(self, case: Case) -> Outcome:
        """The outcome of a call. What a case file says about it is checked too."""
        if not case.place:
            return self._check(case)
        try:
            mark = false_mark(case)
            mistake = mark or (None if case.why else false_answer(case))
        except Exception as error:
            return our_bug(case.op, error)
        if not mistake:
            return self._check(case)
        error = Outcome("error", f"{case.place}: the case {case.id} {mistake}")
        if mark:
            return error
        outcome = self._check(case)
        return attrs.evolve(outcome, others=(*outcome.others, error))

    def _check(self, case: Case) -> Outcome:
        declared = self.offer().get(case.op, [])
        if declared is not None and case.dtype not in declared:
            return Outcome("unsupported", f"it has no {case.op} for {case.dtype}")
        reply = self._worker.run(case)
        if isinstance(reply, NoAnswer) and reply.kind == "declined":
            reply = self._explained(case, reply)
        return judge(case, reply)

    def _explained(self, case: Case, refusal: NoAnswer) -> NoAnswer:
        """A refusal is a fault if the same call is accepted at another size."""
        if not case.why and (form := form_of(case) + refusal.message) not in self._refused_at_any_size:
            if other := accepted_resized(case, lambda each: isinstance(self._worker.run(each), Answer)):
                shapes = ", ".join(str(array.shape) for array in other.arrays())
                return NoAnswer("raises", f'"{refusal.message}", though it accepts the shapes {shapes}')
            self._refused_at_any_size.add(form)
        return NoAnswer("unsupported", refusal.message)

    def test(
        self, op: str, cases: Sequence[Case] | None, draw: Draw, expected: Expected, accepts_all: bool
    ) -> OpResult:
        """Run `cases`, or else those that `draw` describes. A finding shows a call that is not expected."""
        drawn = self.cases(op, *draw) if cases is None else cases
        if isinstance(drawn, str):
            return OpResult(op, error=drawn)
        if self._worker.recipe.kind.native:
            self._worker.stop()
        tolerated = MOST.keys() if accepts_all else {failure.kind for failure in expected}
        judged = _without_idle_refusals(self._judged(drawn, tolerated))
        tallies: dict[str, Tally] = defaultdict(Tally)
        for case, outcome in judged:
            tallies[case.dtype].add(case, outcome)
        findings = []
        for kind in FINDINGS:
            if failed := [(case, outcome) for case, outcome in judged if kind in outcome.by_kind()]:
                new = [pair for pair in failed if not _is_excused(*pair, kind, expected)] or failed
                plainest = min(new, key=lambda pair: _awkwardness(*pair, kind, new[0][0]))
                counts = Counter(case.dtype for case, _ in failed)
                findings.append(attrs.evolve(self.minimal(*plainest, kind, expected), counts=dict(counts)))
        reasons = Counter(outcome.message for _, outcome in judged if outcome.kind == "unsupported")
        del reasons[""]
        return OpResult(op, dict(tallies), findings, reasons, len(drawn) - len(judged))

    def _judged(self, cases: Sequence[Case], tolerated: Collection[str]) -> list[tuple[Case, Outcome]]:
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
                if fatal[outcome.kind] == MOST[outcome.kind] and outcome.kind not in tolerated:
                    break
        return judged

    def minimal(self, case: Case, outcome: Outcome, kind: str, expected: Expected) -> Finding:
        """The finding for one fault of a call. Its small call is tried in a fresh process, as a replay is."""
        outcomes, is_new = {case: outcome}, not _is_excused(case, outcome, kind, expected)

        def still_fails(variant: Case, fresh: bool = False) -> bool:
            if fresh:
                self._worker.stop()
            again = self._check(variant)
            if kind not in again.by_kind() or (is_new and _is_excused(variant, again, kind, expected)):
                return False
            outcomes[variant] = again
            return True

        tries = 0 if case.why else TRIES.get(kind, USUAL_TRIES)
        small, repeats = shrink(case, still_fails, tries), True
        if tries and not still_fails(small, fresh=True):
            small, repeats = case, small is not case and still_fails(case, fresh=True)
        saved = [small, *([] if outcomes[small].is_check else self._control(small))]
        records = [Oracle(each).record() for each in saved]
        return Finding(small, outcomes[small].by_kind()[kind], {case.dtype: 1}, records, repeats)

    def _control(self, case: Case) -> list[Case]:
        """An ordinary call to save beside a vacuous one, so that a replay after the fix checks something."""
        drawn = self.cases(case.op, [case.dtype], 0, None)
        ordinary = [] if isinstance(drawn, str) else [x for x in drawn if not x.why and not oddities(x)]
        answered = []
        for each in sorted(ordinary[:CONTROL_TRIES], key=lambda each: each.size):
            outcome = self._check(each)
            if outcome.is_check and outcome.kind == "pass":
                return [each]
            answered += [each] * outcome.is_check
            if outcome.kind in MOST:
                break
        return answered[:1]


def _without_idle_refusals(judged: list[tuple[Case, Outcome]]) -> list[tuple[Case, Outcome]]:
    """Refusing an invalid call does not count as a pass in a dtype whose valid calls are all unsupported."""
    lacking = {case.dtype for case, _ in judged if not case.why}
    lacking -= {case.dtype for case, outcome in judged if not case.why and outcome.kind != "unsupported"}
    idle = {case for case, each in judged if case.dtype in lacking and each.kind in ("pass", "unchecked")}
    return [(case, Outcome("unsupported") if case in idle else each) for case, each in judged]


def _is_excused(case: Case, outcome: Outcome, kind: str, expected: Expected) -> bool:
    return bool(expected) and expected.excuses(case.op, case.dtype, Miss.of(case, outcome.by_kind()[kind]))


def _awkwardness(case: Case, outcome: Outcome, kind: str, first: Case) -> tuple[bool, bool, bool, int]:
    """Orders failures by how well they show a fault: the usual dtype, ordinary inputs, alone, and small."""
    return case.dtype != first.dtype, bool(oddities(case)), outcome.kind != kind, case.size
