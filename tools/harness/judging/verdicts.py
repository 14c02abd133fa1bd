"""The verdict on a call, and the totals for all calls of an op."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import Any

import attrs

from ....ops.base.case import Case
from ....vm.errors import ReferenceBug
from .figures import Figures

VERDICTS = {
    "pass": "pass",
    "unsupported": "unsupported",
    "dropped": "unsupported",
    "error": "error",
    "crash": "crash",
    "hang": "hang",
    "memory": "wrong",
    "file": "wrong",
    "raises": "wrong",
    "structure": "wrong",
    "dtype": "wrong",
    "shape": "wrong",
    "nonfinite": "wrong",
    "value": "wrong",
    "input-changed": "wrong",
    "imprecise": "imprecise",
    "standard": "imprecise",
    "accepts-invalid": "accepts-invalid",
    "unchecked": "accepts-invalid",
}
"""The verdict for each kind of outcome. The kinds of finding are in the order of a report.

An error is a bug in the reference or a case file. It says nothing about the back end, so it is not a finding.
A call is dropped, and not counted, if a transform made it and the reference refuses its data.
"""

FINDINGS = tuple(kind for kind in VERDICTS if kind not in ("pass", "unsupported", "dropped", "error"))
_KINDS_OF_CALL = {
    "long": "long axes",
    "bulk": "large tensors",
    "ranks": "ranks above 5",
    "operands": "many operands",
    "strided": "strided inputs",
    "repeating": "broadcast or repeated inputs",
}
"""By their transforms."""


def fails(kind: str, strict: bool) -> bool:
    """A framework refuses an unchecked call before its kernel sees it, so only a strict run fails on one."""
    return kind in FINDINGS and (strict or kind != "unchecked")


ONE_RANK = "a back end is called as one rank, and a collective needs several"


@attrs.frozen
class Deviation:
    """How wrong the numbers of a result are."""

    error: float
    """The largest error of an element."""
    largest: float
    """What it is measured against: the largest correct element, or in an elementwise op the element or 1."""

    def relative(self, least: float = 0) -> float:
        """The error divided by `largest`, or by `least` if that is larger."""
        scale = max(self.largest, least)
        return self.error / scale if scale else math.inf if self.error else 0.0


@attrs.frozen(eq=False)
class Outcome:
    """The judgement of one call."""

    kind: str
    message: str = ""
    got: Any = None
    want: Any = None
    deviation: Deviation | None = None
    others: tuple["Outcome", ...] = ()
    """The call's faults of other kinds, so that one which is expected cannot hide them."""
    vacuous: str | None = None
    """Why a right answer to this call would say nothing about a kernel, as when it has no elements."""
    inputs: frozenset[str] = frozenset()
    """For a fault, the call's `oddities`."""
    figures: Figures = attrs.Factory(Figures)
    region: str = ""
    """Where the wrong elements lie, if they are not all over."""
    wrong: int = 0
    """How many they are."""

    @property
    def verdict(self) -> str:
        return VERDICTS[self.kind]

    @property
    def is_check(self) -> bool:
        """Whether a valid call with elements was judged."""
        return self.kind not in ("unsupported", "dropped", "error") and not self.vacuous

    def on(self, inputs: frozenset[str]) -> "Outcome":
        """With these oddities in each of its faults."""
        return attrs.evolve(self, inputs=inputs, others=tuple(each.on(inputs) for each in self.others))

    def without_tensors(self) -> "Outcome":
        others = tuple(each.without_tensors() for each in self.others)
        return attrs.evolve(self, got=None, want=None, others=others)

    def by_kind(self) -> dict[str, "Outcome"]:
        return {each.kind: each for each in (self, *self.others)}


def our_bug(op: str, error: Exception) -> Outcome:
    """The outcome for an exception in an op's own code, or in the judge."""
    cause = f"{op}: the reference has a bug ({type(error).__name__}: {error})"
    return Outcome("error", str(error) if isinstance(error, ReferenceBug) else cause)


@attrs.frozen
class Miss:
    """One fault of one call, without its tensors."""

    kind: str
    inputs: frozenset[str]
    """The call's `oddities`."""
    deviation: Deviation | None = None

    @classmethod
    def of(cls, fault: Outcome) -> "Miss":
        return cls(fault.kind, fault.inputs, fault.deviation)


@attrs.define
class Tally:
    """Counts for the calls of an op in one dtype, or a sum of such counts."""

    kinds: Counter[str] = attrs.Factory(Counter)
    """How many had each kind of outcome."""
    checked: int = 0
    """How many were valid, had elements, and were judged."""
    misses: list[Miss] = attrs.Factory(list)
    errors: Counter[str] = attrs.Factory(Counter)
    """By their messages."""
    figures: Figures = attrs.Factory(Figures)
    valid: Counter[tuple[str, str]] = attrs.Factory(Counter)
    """The valid calls, by their transform and by "checked" or else their kind of outcome."""

    @classmethod
    def sum(cls, tallies: Iterable["Tally"]) -> "Tally":
        total = cls()
        for each in tallies:
            total.kinds += each.kinds
            total.checked += each.checked
            total.misses += each.misses
            total.errors += each.errors
            total.figures += each.figures
            total.valid += each.valid
        return total

    def add(self, case: Case, outcome: Outcome) -> None:
        faults = outcome.by_kind().values()
        self.kinds[outcome.kind] += 1
        self.checked += outcome.is_check
        self.figures += outcome.figures
        if not case.why:
            self.valid[case.transform, "checked" if outcome.is_check else outcome.kind] += 1
        self.misses += [Miss.of(fault) for fault in faults if fault.kind in FINDINGS]
        self.errors.update(fault.message for fault in faults if fault.kind == "error")

    @property
    def answered(self) -> int:
        return self.kinds.total() - self.kinds["unsupported"] - self.kinds["error"]

    @property
    def unsupported_share(self) -> float:
        """Of the valid calls."""
        return sum(n for (_, kind), n in self.valid.items() if kind == "unsupported") / (
            self.valid.total() or 1
        )

    def lacks(self, transform: str) -> bool:
        """Whether calls of this transform were unsupported, and none was checked."""
        return bool(self.valid[transform, "unsupported"]) and not self.valid[transform, "checked"]

    def count(self, kind: str) -> int:
        return sum(miss.kind == kind for miss in self.misses)

    def status(self, strict: bool) -> str:
        if any(fails(miss.kind, strict) for miss in self.misses):
            return "fail"
        if self.errors:
            return "error"
        if self.checked:
            return "pass"
        return "untested" if self.kinds and not self.kinds["unsupported"] else "unsupported"


@attrs.frozen(eq=False)
class Finding:
    """The calls of one op that failed in one way, and the smallest call that does."""

    case: Case
    outcome: Outcome
    counts: dict[str, int]
    """How many calls failed in this way, by dtype."""
    records: list[dict[str, Any]]
    """Lines of a case file: the case with the reference's answer, and then what else a replay needs."""
    repeats: bool = True
    """Whether the case also fails as the first of a process."""
    notes: tuple[str, ...] = ()
    """What shrinking has shown, such as the size from which it fails."""
    only_on: str | None = None
    """The oddity that each of the failing calls has, if there is one."""


@attrs.frozen(eq=False)
class OpResult:
    """All that a run learned about one op."""

    op: str
    tallies: dict[str, Tally] = attrs.Factory(dict)
    """By dtype."""
    findings: list[Finding] = attrs.Factory(list)
    unsupported: Counter[str] = attrs.Factory(Counter)
    """The reasons that the back end gave."""
    skipped: int = 0
    """How many calls were not made, since similar calls had crashed, hung or failed."""
    dropped: int = 0
    """How many calls of the transforms were not judged, since the reference does not answer them."""
    error: str | None = None
    """Why some of its cases could not be generated."""
    needs_ranks: bool = False
    """Whether the back end has the op, and it was not called because it is a collective."""

    def status(self, strict: bool) -> str:
        return "untested" if self.needs_ranks else self.total().status(strict)

    def not_covered(self) -> list[str]:
        """The dtypes and the kinds of call that the back end does not support at all."""
        total = self.total()
        dtypes = [
            name for name, tally in self.tallies.items() if tally.unsupported_share and not tally.checked
        ]
        return [*sorted(dtypes), *(words for name, words in _KINDS_OF_CALL.items() if total.lacks(name))]

    def total(self) -> Tally:
        return Tally.sum([*self.tallies.values(), Tally(errors=Counter(filter(None, [self.error])))])
