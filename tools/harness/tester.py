"""Runs cases on a back end, judges them, and shrinks what fails."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain

import attrs

from ...ops.base.case import Case
from ...registry import UnknownOpError, reference
from ...vm import threads
from ...vm.errors import Refusal
from ...vm.values import dtypes
from ..backends.base import BackendError, with_mode
from ..backends.locate import Recipe, locate
from .cases.recipes import made
from .cases.replies import NoAnswer, Reply
from .cases.values import oddities
from .golden.command import Command
from .judging.oracle import Oracle
from .judging.recorded import false_answer, false_mark
from .judging.sequences import judge_calls
from .judging.verdicts import FINDINGS, ONE_RANK, Finding, OpResult, Outcome, fails, our_bug
from .planning.generate import cases_of, harmless_twin, sampled
from .planning.shares import shares_of
from .planning.trial import MOST, Trial
from .reporting.expected import Expected
from .resizing.refusals import Refusals
from .shrinking.findings import Investigation, Judged
from .workers.target import Target
from .workers.worker import Description, Worker

CONTROL_TRIES = 20
QUICK_LOAD = 0.5
"""In seconds."""


@attrs.frozen
class Task:
    """The test of one op."""

    op: str
    cases: Sequence[Case] | None
    """Without them, they are generated from the next three."""
    dtypes: Sequence[str] | None
    seed: int
    budget: int | None
    expected: Expected
    accepts_all: bool


@attrs.frozen
class Tried:
    judged: Judged
    skipped: int
    dropped: int
    bug: str | None


class Tester:
    """The user's code runs only in its worker, so nothing that it registers or patches reaches the judge."""

    def __init__(self, target: Target) -> None:
        self._worker = Worker(_recipe(target), target.timeout, target.verbose)
        self._backend, self._rule = self._worker.description, target.rule
        self._refusals = Refusals(self._worker.run)

    def close(self) -> None:
        self._worker.close()

    def description(self) -> Description:
        return self._backend

    def share_cores(self, processes: int) -> None:
        threads.share_cores(processes)
        self._worker.share_cores(processes)

    def select(self, names: Sequence[str] | None) -> list[str]:
        """`names`, checked, or else all the ops that the back end has."""
        offer, known = self._backend.offer, reference.names()
        if unknown := offer.keys() - known:
            raise BackendError(f"{self._worker.recipe.name} names an {UnknownOpError.of(unknown, known)}")
        if unknown := [name for name in names or () if name not in reference]:
            raise UnknownOpError.of(unknown, known)
        return sorted(set(names or offer))

    def _among(self, op: str, dtypes: Sequence[str] | None) -> Sequence[str] | None:
        """Those of `dtypes` that the back end may have."""
        declared = self._backend.offer.get(op, [])
        return dtypes if declared is None else [each for each in declared if dtypes is None or each in dtypes]

    def cases(self, op: str, dtypes: Sequence[str] | None, seed: int, budget: int | None) -> list[Case] | str:
        """The generated cases of an op, or why it has none."""
        if _communicates(op) and op in self._backend.offer:
            return f"{op} is not tested, since {ONE_RANK}"
        stride = 1 if budget else self._backend.stride
        try:
            return cases_of(op, self._among(op, dtypes), seed, budget, stride)
        except Exception as error:
            return _bad_samples(op, error)

    def check(self, case: Case) -> Outcome:
        """The outcome of a call. What a case file says about it is checked too."""
        if _communicates(case.op):
            return Outcome("unsupported", ONE_RANK)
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

    def _check(self, case: Case, remembers: bool = True) -> Outcome:
        declared = self._backend.offer.get(case.op, [])
        if declared is not None and case.dtype not in declared:
            return Outcome("unsupported", f"it has no {case.op} for {case.dtype}")
        try:
            data = made(case)
        except Exception as error:
            is_dropped = isinstance(error, Refusal) and case.is_tentative
            return Outcome("dropped") if is_dropped else our_bug(case.op, error)
        oracles = list(map(Oracle, data.calls))
        replies = self._worker.run(data, meanwhile=oracles[-1].prepare)
        # A crash in another dtype belongs to the cases of that dtype.
        others = (call for call in data.before if call.dtype != case.dtype)
        if (
            case.is_tentative
            and _is_fatal(replies[0])
            and any(_is_fatal(self._worker.run(x)[0]) for x in others)
        ):
            return Outcome("dropped")
        outcome = judge_calls(oracles, self._refusals.explained(data, replies, remembers), self._rule)
        twin = None if outcome.kind in ("pass", "unsupported") else harmless_twin(data)
        if twin and self._check(twin, remembers=False).kind != "pass":
            return Outcome("dropped")
        return outcome

    def shares(self, op: str, dtypes: Sequence[str] | None, count: int) -> list[frozenset[str]]:
        """The op's dtypes, divided among at most `count` testers. None, if the back end loads slowly."""
        is_worth_it = self._worker.load_time < QUICK_LOAD and not _communicates(op)
        return shares_of(op, self._among(op, dtypes), count) if is_worth_it else []

    def test(self, task: Task) -> OpResult:
        """A finding shows an unexpected call, if there is one."""
        if _communicates(task.op):
            return OpResult(task.op, needs_ranks=task.op in self._backend.offer)
        return self.result(task, [self.tried(task)])

    def tried(self, task: Task, share: Collection[str] | None = None) -> Tried:
        """The first half of `test`, for all dtypes or one of the `shares`."""
        if self._backend.native:
            self._worker.stop()
        tolerated = FINDINGS if task.accepts_all else {failure.kind for failure in task.expected}
        trial, op, bug = Trial(self.check, tolerated, share), task.op, None
        try:
            if task.cases is not None:
                trial.run(task.cases)
            elif task.budget:
                trial.run(cases_of(op, self._among(op, task.dtypes), task.seed, task.budget))
            else:
                trial.run_all(op, self._among(op, task.dtypes), task.seed, self._backend.stride)
        except BackendError:
            raise
        except Exception as error:
            bug = _bad_samples(op, error)
        return Tried(_without_idle_refusals(trial.judged), trial.skipped, trial.dropped, bug)

    def result(self, task: Task, shares: Sequence[Tried]) -> OpResult:
        """The second half, which shrinks what has failed."""
        judged = [pair for each in shares for pair in each.judged]
        return attrs.evolve(
            self._investigation(task.expected).result(task.op, judged),
            skipped=sum(each.skipped for each in shares),
            dropped=sum(each.dropped for each in shares),
            error=next((each.bug for each in shares if each.bug), None),
        )

    def fitted(self, op: str, dtype: str, seed: int, expected: Expected) -> Case | None:
        """Of the cases that are fitted to what the back end supports: one that fails anew, or else any."""
        trial = Trial(self.check, {failure.kind for failure in expected})
        judged = trial.run_only_fitted(op, dtypes.dtype(dtype), seed, self._backend.stride)
        is_excused = self._investigation(expected).is_excused
        failing = (
            case
            for case, outcome in judged
            for kind, fault in outcome.by_kind().items()
            if fails(kind, strict=False) and not is_excused(case, fault)
        )
        return next(chain(failing, (case for case, outcome in judged if outcome.is_check)), None)

    def minimal(self, case: Case, fault: Outcome, expected: Expected) -> Finding:
        return self._investigation(expected).minimal(case, fault)

    def _investigation(self, expected: Expected) -> Investigation:
        return Investigation(
            expected, partial(self._check, remembers=False), self._worker.stop, self._control
        )

    def _control(self, case: Case) -> list[Case]:
        """An ordinary call to save beside a vacuous one, so that a replay after the fix checks something."""
        ordinary = [x for x in sampled(case.op, [case.dtype]) if not x.why and not oddities(x)]
        answered = []
        for each in sorted(ordinary[:CONTROL_TRIES], key=lambda each: each.size):
            outcome = self._check(each)
            if outcome.is_check and outcome.kind == "pass":
                return [each]
            answered += [each] * outcome.is_check
            if outcome.kind in MOST:
                break
        return answered[:1]


def _recipe(target: Target) -> Recipe:
    if not target.files:
        return locate(target.backend, target.mode)
    return Recipe(
        target.name, partial(with_mode(Command, target.mode, "a command"), target.backend, target.files)
    )


def _without_idle_refusals(judged: Judged) -> Judged:
    """Refusing an invalid call does not count as a pass in a dtype whose valid calls are all unsupported."""
    lacking = {case.dtype for case, _ in judged if not case.why}
    lacking -= {case.dtype for case, outcome in judged if not case.why and outcome.kind != "unsupported"}
    idle = {case for case, each in judged if case.dtype in lacking and each.kind in ("pass", "unchecked")}
    return [(case, Outcome("unsupported") if case in idle else each) for case, each in judged]


def _is_fatal(reply: Reply) -> bool:
    return isinstance(reply, NoAnswer) and reply.kind in MOST


def _communicates(op: str) -> bool:
    return op in reference and reference.primitive(op).communicates


def _bad_samples(op: str, error: Exception) -> str:
    return f"{op}: the reference has a bug in its samples ({type(error).__name__}: {error})"
