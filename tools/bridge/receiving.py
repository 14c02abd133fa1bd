"""What `opvm exec` does with the calls that the script sends: it judges them, or saves them."""

import os
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...ops.base.case import Case
from ...registry import reference
from ...vm.errors import ReferenceBug, Refusal
from ..backends.base import BackendError
from ..harness.cases.casefile import add_cases, record_of
from ..harness.diff import Diff
from ..harness.planning.like import ModelCalls
from ..harness.reporting.ledger import Place
from ..harness.workers.remote import Failed
from .sending import Line


class Receiver:
    def __init__(self, diff: Diff | None) -> None:
        self._diff, self._is_judge_lost = diff, False
        self._calls = ModelCalls(lambda *_: True, reference.names(), seed=0)

    def __call__(self, case: Case, is_new: bool, line: Line) -> None:
        """`is_new` tells that the call is to be saved, since its process has made none like it."""
        with suppress(Refusal, ReferenceBug):  # the script gets the same error
            if is_new:
                self._calls.enter(case)
            if self._diff and case.op in self._diff.offer:
                self._judge(self._diff.check, _place(line), case, partial(_require_valid, case))

    def conclude(self) -> None:
        if self._diff:
            self._judge(self._diff.conclude, "look for the first NaN in the script")

    def _judge(self, step: Callable[..., object], *args: Any) -> None:
        """If the judge is lost, the script goes on, and what was found so far is reported."""
        try:
            if not self._is_judge_lost:
                step(*args)
        except (BackendError, Failed) as error:
            assert self._diff
            self._is_judge_lost = True
            self._diff.problems.append(f"the later calls were not checked: {error}")

    def save_calls(self, path: Path) -> int:
        """Add the plainest recipe of each distinct call to a file, and give their number."""
        if self._calls.cases:
            add_cases(path, (record_of(cases[0], {}) for cases in self._calls.cases))
        return len(self._calls.cases)


def _require_valid(case: Case) -> None:
    """Some calls are invalid only by their data, so it takes a run to tell."""
    op = case.primitive()
    with np.errstate(all="ignore"):
        op.builtin()(*(deepcopy(case) if op.writes else case).tensors(op))


def _place(line: Line) -> Place:
    file = os.path.relpath(line.file) if Path(line.file).is_relative_to(os.getcwd()) else line.file
    keys = {"file": file, "line": line.number}
    return Place(f"at {file}:{line.number}", f"{Path(file).stem}-{line.number}", line.text, keys)
