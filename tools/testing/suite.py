"""What the pytest plugin does once a test asks for cases."""

from pathlib import Path
from typing import Any

import attrs
import pytest

from ...vm.errors import require
from ...vm.values.dtypes import dtype
from ..terminal import printable
from .case import Case
from .display import heading, shown
from .expected import Failure, read_expected
from .modes import MODES
from .remote import DEFAULT_TIMEOUT, Remote, Target
from .run import NO_CASE, Plan
from .verdicts import fails


class Remotes:
    """One process for each back end and mode, kept for the whole session."""

    def __init__(self) -> None:
        self._open: dict[Target, Remote] = {}

    def __getitem__(self, target: Target) -> Remote:
        if target not in self._open:
            self._open[target] = Remote(target)
        return self._open[target]

    def close(self) -> None:
        for remote in self._open.values():
            remote.close()


@attrs.frozen(eq=False, repr=False)
class Check:
    """The value of the fixture `opvm_case`."""

    _case: Case
    _remotes: Remotes
    _target: Target
    _expected: set[Failure]
    _strict: bool

    @property
    def id(self) -> str:
        return self._case.id

    @property
    def op(self) -> str:
        return self._case.op

    @property
    def dtype(self) -> str:
        return self._case.dtype

    def check(self, mode: str = "pynative") -> None:
        """Run the case, and fail, skip or xfail the test as its verdict says."""
        __tracebackhide__ = True
        if mode in MODES and mode not in self._remotes[self._target].ask("modes"):
            pytest.skip(f"unsupported: the mode {mode}")
        remote = self._remotes[attrs.evolve(self._target, mode=mode)]
        outcome = remote.ask("check", self._case)
        if outcome.kind == "unsupported":
            pytest.skip(printable(f"unsupported: {outcome.message}"))
        if Failure(self.op, outcome.kind, self.dtype) in self._expected:
            pytest.xfail(printable(outcome.message))
        if fails(outcome.kind, self._strict):
            small = remote.ask("minimal", self._case, outcome)
            words = f"{self.op}: {heading(outcome)}\n{shown(small.case, small.outcome)}"
            pytest.fail(printable(words), pytrace=False)

    def __repr__(self) -> str:
        return self.id


def checks(
    remotes: Remotes,
    folder: Path,
    /,
    backend: Any,
    *,
    ops: Any = None,
    dtypes: Any = None,
    seed: int = 0,
    budget: int | None = None,
    cases: Any = (),
    expected: Any = None,
    strict: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
) -> list[Check]:
    """The cases that a marker asks for. Its paths count from `folder`, or else from the working directory."""

    def found(name: Any) -> Path:
        return folder / name if (folder / name).exists() else Path(name)

    is_file = found(backend).is_file()
    target = Target(str(found(backend).absolute() if is_file else backend), timeout=timeout)
    names = [dtype(each).name for each in _several(dtypes)]
    chosen = [getattr(op, "__name__", op) for op in _several(ops)]
    plan = Plan(chosen or None, names or None, seed, budget, list(map(found, _several(cases))))
    remote, known = remotes[target], read_expected(found(expected)) if expected else set()
    selected = remote.ask("select", plan.ops)
    if plan.files:
        groups = plan.recorded().values()
    else:
        groups = (remote.ask("cases", op, plan.dtypes, seed, budget) for op in selected)
    listed = [Check(case, remotes, target, known, strict) for group in groups for case in group]
    require(listed, NO_CASE.format(backend))
    return listed


def _several(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
