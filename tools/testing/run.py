"""A whole run of `opvm test`: which cases, on how many cores."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import attrs

from ...vm.errors import FormatError, require
from .case import Case
from .casefile import METHOD, files_in, read_cases
from .remote import Remote, Target
from .verdicts import OpResult

Progress = Callable[[Iterable[Any], int], Iterable[Any]]
"""Passes on items, of which it is told the number, and may show how many have gone by."""

NO_CASE = "nothing was tested: {} has none of these ops in these dtypes"


@attrs.frozen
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
            not (self.files and is_drawn), "a seed and a budget are for drawn cases, and not for a replay"
        )

    def recorded(self) -> dict[str, list[Case]]:
        """The cases in `files` that can reach a back end, by op."""
        found = defaultdict(list)
        for case in (case for path in files_in(self.files) for case in read_cases(path)):
            chosen = case.op in (self.ops or [case.op]) and case.dtype in (self.dtypes or [case.dtype])
            if chosen and not case.op.startswith(METHOD) and case.can_be_made():
                found[case.op].append(case)
        if not found:
            raise FormatError(f"{', '.join(map(str, self.files))}: there is no case of an op to replay")
        return found


@attrs.frozen
class Run:
    target: Target
    plan: Plan
    offer: dict[str, list[str] | None]
    results: list[OpResult]


def run_tests(target: Target, plan: Plan, jobs: int = 1, progress: Progress = lambda items, _: items) -> Run:
    with ThreadPoolExecutor(jobs) as threads, contextlib.ExitStack() as stack:
        first = stack.enter_context(Remote(target))
        recorded = plan.recorded() if plan.files else None
        names, offer = first.ask("select", plan.ops), first.ask("offer")
        if recorded is None:
            requests = [("test", name, plan.dtypes, plan.seed, plan.budget) for name in names]
        else:
            requests = [("replay", name, cases) for name, cases in sorted(recorded.items())]
        idle: SimpleQueue[Remote] = SimpleQueue()
        idle.put(first)
        for _ in range(min(jobs, len(requests)) - 1):
            idle.put(stack.enter_context(Remote(target)))

        def ask(request: tuple[Any, ...]) -> OpResult:
            remote = idle.get()
            try:
                return remote.ask(*request)
            finally:
                idle.put(remote)

        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        futures = [threads.submit(ask, request) for request in requests]
        results = [future.result() for future in progress(as_completed(futures), len(futures))]
    return Run(target, plan, offer, sorted(results, key=lambda result: result.op))
