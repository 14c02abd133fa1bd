"""What a run must have checked before it may succeed."""

from collections.abc import Callable, Iterator

import attrs

from ..run import Plan
from .expected import Expected


@attrs.frozen
class Need:
    """Some valid call with elements must be judged, of this op and in this dtype. None stands for any."""

    op: str | None = None
    dtype: str | None = None
    is_expected: bool = False
    """Whether it comes from the expected failures. Those are met by the failure itself, on any call."""
    is_replayed: bool = False
    """Whether it comes from a case file. Those are met by an answer to any call."""
    call: str | None = None
    """The one of the user's calls that it is about, such as "call.0" for the first of its op."""

    def covers(self, op: str, dtype: str) -> bool:
        return self.op in (None, op) and self.dtype in (None, dtype)

    def is_met_by(self, checked: int, failed: int, answered: int) -> bool:
        return bool(checked or (self.is_expected and failed) or (self.is_replayed and answered))

    def complaint(self, backend: str) -> str:
        what = " ".join(filter(None, [self.op, self.dtype and f"in {self.dtype}"]))
        if self.is_expected:
            return f"{what} has an expected failure, but {backend} no longer answers it"
        if self.call:
            number = int(self.call.removeprefix("call.")) + 1
            return f"{backend} answered no valid call with elements of {what}, for --call {number} of that op"
        if not what:
            return f"nothing was tested: {backend} answered no valid call with elements"
        return f"{backend} answered no valid call with elements {'of ' * bool(self.op)}{what}"


def needs_of(plan: Plan, expected: Expected, offered: set[str]) -> list[Need]:
    asked = [*(Need(op) for op in plan.ops or ()), *(Need(dtype=dtype) for dtype in plan.dtypes or ())]
    asked += [Need(call.op, call.dtype, call=call.transform) for call in plan.typed]
    replayed = [Need(op, is_replayed=True) for op in plan.named_in_files() if not plan.ops]
    return list(dict.fromkeys([*_expected(plan, expected, offered), Need(), *asked, *replayed]))


def unmet(needs: list[Need], is_met: Callable[[Need], bool]) -> list[Need]:
    """Without those that would only repeat another."""
    left = [need for need in needs if not is_met(need)]
    vanished = {need.op for need in left if need.is_expected}
    asked = [need for need in left if not need.is_expected and need.op not in vanished]
    if Need() in asked:
        asked = [need for need in asked if not need.dtype]
    return [need for need in left if need.is_expected or need in asked]


def _expected(plan: Plan, expected: Expected, offered: set[str]) -> Iterator[Need]:
    for op, _, dtype in expected:
        if not plan.selects(op):
            continue
        if op not in offered:
            yield Need(op, is_expected=True)
        elif plan.selects(op, dtype):
            # A few calls may all be among those that a kernel does not support in one dtype.
            yield Need(op, dtype if plan.is_whole else None, is_expected=True)
