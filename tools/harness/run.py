"""A whole run of `opvm test`: which cases, on how many cores."""

import contextlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import attrs

from ...ops.base.case import Case
from ...vm.errors import FormatError, require
from ..backends.base import Misnamed
from .cases.casefile import METHOD, files_in, read_cases
from .cases.values import can_be_made
from .judging.verdicts import OpResult, Tally
from .planning.like import Model, ModelCalls
from .planning.spelled import spelled
from .planning.typed import cases_for
from .reporting.expected import Expected
from .tester import Task
from .workers.remote import Ended, Failed
from .workers.target import Target
from .workers.team import Team

Progress = Callable[[Iterable[Any], int], Iterable[Any]]
"""Takes items and their number, yields the items, and may show progress."""


@attrs.frozen(slots=False)
class Plan:
    """Which cases are run. None stands for no restriction."""

    ops: Sequence[str] | None = None
    dtypes: Sequence[str] | None = None
    seed: int = 0
    budget: int | None = None
    files: Sequence[Path] = ()
    """Case files or folders, to replay in place of the generated cases."""
    calls: Sequence[str] = ()
    """Calls with types for tensors, to run in place of the generated cases."""
    models: Sequence[Model] = ()
    """Their calls are run in the same way."""
    own: Sequence[Sequence[Case]] = ()
    """The cases of each of those calls, which `prepared` makes."""
    notes: Sequence[str] = ()
    """What `prepared` had to leave out."""
    problems: Sequence[str] = ()
    """Why it did, where that leaves the check incomplete."""

    def __attrs_post_init__(self) -> None:
        require(self.budget is None or self.budget > 0, f"the budget must be positive, but is {self.budget}")
        is_drawn = (self.seed or self.budget) and not (self.calls or self.models)
        require(
            not (self.files and is_drawn), "a seed and a budget are for generated cases, not for a replay"
        )

    @property
    def is_given(self) -> bool:
        """Whether the user has chosen the calls."""
        return bool(self.files or self.calls or self.models)

    @property
    def is_whole(self) -> bool:
        """Whether each op that it selects gets all its usual cases."""
        return not (self.is_given or self.budget)

    def selects(self, op: str, dtype: str | None = None) -> bool:
        if self.is_given:
            return any(dtype in (None, case.dtype) for case in self.recorded.get(op, ()))
        return self._allows(op, dtype)

    def _allows(self, op: str, dtype: str | None) -> bool:
        return op in (self.ops or [op]) and (dtype is None or dtype in (self.dtypes or [dtype]))

    def among(self, misnamed: Iterable[Misnamed]) -> list[Misnamed]:
        return [each for each in misnamed if each.op is None or self.selects(each.op)]

    @cached_property
    def _read(self) -> dict[Path, list[Case]]:
        return {
            path: [case for case in read_cases(path) if self._allows(case.op, case.dtype) and _is_call(case)]
            for path in files_in(self.files)
        }

    @cached_property
    def typed(self) -> list[Case]:
        """Those of `calls` that it selects, each with the end of its ids as its transform."""
        counts, typed = Counter[str](), []
        for call in map(spelled, self.calls):
            typed.append(attrs.evolve(call, transform=f"call.{counts[call.op]}"))
            counts[call.op] += 1
        return [call for call in typed if self._allows(call.op, call.dtype)]

    def prepared(self, offered: Collection[str]) -> "Plan":
        """The plan with the cases of its calls and models. It runs each model."""
        own = [cases_for(call, call.transform, self.seed) for call in self.typed]
        found = ModelCalls(self._allows, offered, self.seed)
        found.add(self.models)
        return attrs.evolve(
            self, own=_thinned(own + found.cases, self.budget), notes=found.notes, problems=found.problems
        )

    @cached_property
    def recorded(self) -> dict[str, list[Case]]:
        """The cases that the user has chosen and that can reach a back end, by op."""
        found = defaultdict(list)
        for case in (case for cases in (*self._read.values(), *self.own) for case in cases):
            found[case.op].append(case)
        if self.files and not found:
            raise FormatError(f"{', '.join(map(str, self.files))}: there is no case of an op to replay")
        among = " among the chosen ops and dtypes" * bool(self.ops or self.dtypes)
        require(
            found or not self.is_given,
            "\n".join([f"there is no call to test{among}", *self.problems, *self.notes]),
        )
        return dict(found)

    def named_in_files(self) -> list[str]:
        """The ops of the files that were given one by one. The ops in a folder are all optional."""
        return sorted({case.op for path in self.files for case in self._read.get(path, ())})


def _thinned(calls: list[list[Case]], budget: int | None) -> list[list[Case]]:
    """The calls of an op share its budget, and each keeps at least one case."""
    counts = Counter(cases[0].op for cases in calls)
    return [cases[: budget and max(1, budget // counts[cases[0].op])] for cases in calls]


def _is_call(case: Case) -> bool:
    return not case.op.startswith(METHOD) and can_be_made(case)


@attrs.frozen(slots=False)
class Run:
    target: Target
    plan: Plan
    offer: dict[str, list[str] | None]
    misnamed: list[Misnamed]
    """Only those that concern the plan's ops."""
    results: list[OpResult]

    @cached_property
    def tallies(self) -> dict[tuple[str, str], Tally]:
        """By op and dtype."""
        return {(each.op, dtype): tally for each in self.results for dtype, tally in each.tallies.items()}


def run_tests(team: Team, plan: Plan, expected: Expected, accepts_all: bool, progress: Progress) -> Run:
    """All the processes of the team have ended when it returns."""
    first = team.first
    workers: int = team.size or min(first.backend.jobs, os.cpu_count() or 1)
    with ThreadPoolExecutor(workers) as threads, contextlib.closing(team):
        offer, names = first.backend.offer, first.ask("select", plan.ops)
        plan = plan.prepared(offer)
        ops, draw = sorted(plan.recorded or names), (plan.dtypes, plan.seed, plan.budget)
        is_alone = len(ops) == 1 and plan.is_whole
        shares = first.ask("shares", ops[0], plan.dtypes, workers) if is_alone else []
        team.start(min(workers, max(len(ops), len(shares))))

        def test(op: str) -> OpResult:
            task = Task(op, plan.recorded.get(op), *draw, expected.of(op), accepts_all)
            try:
                if len(shares) < 2:
                    return team.ask("test", task)
                tried = list(threads.map(partial(team.ask, "tried", task), shares))
                return team.ask("result", task, tried)
            except Ended as error:
                return OpResult(op, error=f"{op}: {error}, perhaps for lack of memory")
            except Failed as error:
                return OpResult(op, error=f"{op}: {error}")

        try:
            done = map(test, ops) if is_alone else _as_done(threads, test, ops)
            results = sorted(progress(done, len(ops)), key=lambda result: result.op)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    return Run(first.target, plan, offer, plan.among(first.backend.misnamed), results)


def _as_done(threads: Executor, test: Callable[[str], OpResult], ops: Sequence[str]) -> Iterable[OpResult]:
    return (future.result() for future in as_completed([threads.submit(test, op) for op in ops]))
