"""A whole run of `opvm test`: which cases, on how many cores."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import attrs

from ...ops.base.case import Case
from ...vm.errors import FormatError, require
from ..backends.base import Misnamed
from .cases.casefile import METHOD, files_in, read_cases
from .cases.values import can_be_made
from .judging.verdicts import OpResult, Tally
from .reporting.expected import Expected
from .workers.remote import Remote, Target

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

    def __attrs_post_init__(self) -> None:
        require(self.budget is None or self.budget > 0, f"the budget must be positive, but is {self.budget}")
        is_drawn = self.seed or self.budget
        require(
            not (self.files and is_drawn), "a seed and a budget are for generated cases, not for a replay"
        )

    @property
    def is_whole(self) -> bool:
        """Whether each op that it selects gets all its usual cases."""
        return not (self.files or self.budget)

    def selects(self, op: str, dtype: str | None = None) -> bool:
        if self.files:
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
    def recorded(self) -> dict[str, list[Case]]:
        """The cases in `files` that can reach a back end, by op."""
        found = defaultdict(list)
        for case in (case for cases in self._read.values() for case in cases):
            found[case.op].append(case)
        if self.files and not found:
            raise FormatError(f"{', '.join(map(str, self.files))}: there is no case of an op to replay")
        return dict(found)

    def named_in_files(self) -> list[str]:
        """The ops of the files that were given one by one. The ops in a folder are all optional."""
        return sorted({case.op for path in self.files for case in self._read.get(path, ())})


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


def run_tests(
    target: Target, plan: Plan, expected: Expected, accepts_all: bool, jobs: int | None, progress: Progress
) -> Run:
    with contextlib.ExitStack() as outer, contextlib.ExitStack() as stack:
        first = stack.enter_context(Remote(target))
        workers: int = jobs or min(first.ask("jobs"), os.cpu_count() or 1)
        threads = outer.enter_context(ThreadPoolExecutor(workers))
        recorded = plan.recorded
        names, offer = first.ask("select", plan.ops), first.ask("offer")
        misnamed = plan.among(first.ask("misnamed"))
        ops, draw = sorted(recorded or names), (plan.dtypes, plan.seed, plan.budget)
        idle: SimpleQueue[Remote] = SimpleQueue()
        idle.put(first)
        for _ in range(min(workers, len(ops)) - 1):
            idle.put(stack.enter_context(Remote(target)))

        def test(op: str) -> OpResult:
            remote = idle.get()
            try:
                return remote.ask("test", op, recorded.get(op), draw, expected.of(op), accepts_all)
            finally:
                idle.put(remote)

        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        futures = [threads.submit(test, op) for op in ops]
        results = [future.result() for future in progress(as_completed(futures), len(futures))]
    return Run(target, plan, offer, misnamed, sorted(results, key=lambda result: result.op))
