"""What `opvm exec` does with the calls that the script sends: it judges them, or saves them."""

import os
from pathlib import Path

from ...ops.base.case import Case
from ...registry import reference
from ...vm.errors import ReferenceBug, Refusal
from ..harness.cases.casefile import add_cases, record_of
from ..harness.diff import Diff, Place
from ..harness.planning.like import ModelCalls
from .sending import Line


class Receiver:
    def __init__(self, diff: Diff | None) -> None:
        self._diff = diff
        self._calls = ModelCalls(lambda *_: True, reference.names(), seed=0)

    def __call__(self, case: Case, is_new: bool, line: Line) -> None:
        """`is_new` tells that the call is to be saved, since its process has made none like it."""
        try:
            if self._diff and case.op in self._diff.offer:
                self._diff.check(_place(line), case, lambda: None)
            if is_new:
                self._calls.enter(case)
        except (Refusal, ReferenceBug):
            pass  # the script gets the same error

    def save_calls(self, path: Path) -> int:
        """Add the plainest recipe of each distinct call to a file, and give their number."""
        add_cases(path, (record_of(cases[0], {}) for cases in self._calls.cases))
        return len(self._calls.cases)


def _place(line: Line) -> Place:
    file = os.path.relpath(line.file) if Path(line.file).is_relative_to(os.getcwd()) else line.file
    keys = {"file": file, "line": line.number}
    return Place(f"at {file}:{line.number}", f"{Path(file).stem}-{line.number}", line.text, keys)
