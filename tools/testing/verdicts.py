"""What can be said of a call, and of all the calls of an op."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import attrs

from .case import Case

VERDICTS = {
    "pass": "pass",
    "unsupported": "unsupported",
    "crash": "crash",
    "hang": "hang",
    "memory": "wrong",
    "raises": "wrong",
    "structure": "wrong",
    "dtype": "wrong",
    "shape": "wrong",
    "value": "wrong",
    "nonfinite": "wrong",
    "input-changed": "wrong",
    "imprecise": "imprecise",
    "accepts-invalid": "accepts-invalid",
    "unchecked": "accepts-invalid",
}
"""The verdict for each kind of outcome. The kinds of finding are in the order of a report."""

FINDINGS = tuple(kind for kind in VERDICTS if kind not in ("pass", "unsupported"))


def fails(kind: str, strict: bool) -> bool:
    """A framework refuses an unchecked call before its kernel sees it, so only a strict run fails on one."""
    return kind in FINDINGS and (strict or kind != "unchecked")


@attrs.frozen(eq=False)
class Outcome:
    """The judgement of one call."""

    kind: str
    message: str = ""
    got: Any = None
    want: Any = None
    error: float | None = None
    """The largest error, as a part of the largest element that was wanted."""

    @property
    def verdict(self) -> str:
        return VERDICTS[self.kind]


PASS = Outcome("pass")


@attrs.frozen(eq=False)
class Finding:
    """The calls of one op that failed in one way, and the smallest call that does."""

    case: Case
    outcome: Outcome
    counts: dict[str, int]
    """How many calls failed so, by dtype."""
    record: dict[str, Any]
    """The case with the reference's answer, as a line of a case file."""
    repeats: bool = True
    """Whether the case also fails as the first call of a process."""


@attrs.frozen(eq=False)
class OpResult:
    """All that a run learned about one op."""

    op: str
    kinds: dict[str, Counter[str]] = attrs.Factory(dict)
    """For each dtype, how many calls had each kind of outcome."""
    findings: list[Finding] = attrs.Factory(list)
    unsupported: Counter[str] = attrs.Factory(Counter)
    """The reasons that the back end gave."""
    skipped: int = 0
    """How many calls were not made, since their like had crashed or hung."""

    def total(self) -> Counter[str]:
        return sum(self.kinds.values(), Counter())


def status(kinds: Iterable[str], strict: bool) -> str:
    kinds = set(kinds)
    if any(fails(kind, strict) for kind in kinds):
        return "fail"
    return "pass" if kinds - {"unsupported"} else "unsupported"
