"""Checks what a case file says about a call. A mistake there would otherwise test nothing, or mislead."""

from typing import Any

from ....ops.base.case import Case
from ....vm.errors import Refusal
from ..judging.judge import judge
from ..judging.oracle import Oracle
from ..workers.worker import Answer
from .casefile import UNSPECIFIED, decoded
from .values import identical


def false_mark(case: Case) -> str | None:
    """What is wrong if the call is invalid and has no `raises`, or the reverse."""
    try:
        _ = Oracle(case).precise
    except Refusal as refusal:
        return None if case.why else f"is invalid, and has no `raises`: {refusal}"
    return "has `raises`, but is a valid call" if case.why else None


def false_answer(case: Case) -> str | None:
    """How the `output` or `after` of a valid call contradicts the reference. People round what they type."""
    if not case.recorded:
        return None
    want = Oracle(case).precise
    try:
        output = _filled(case.recorded.get("output", UNSPECIFIED), want.result)
        given = {int(position): decoded(value) for position, value in case.recorded.get("after", {}).items()}
        changed = {i: x for i, x in given.items() if i in want.after or not identical(x, case.args[i])}
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError) as error:
        return f"has an `output` or `after` that cannot be read: {error}"
    # An op that returns what it wrote has one answer, which the file may give in either place.
    returns = case.primitive().access.returns
    if isinstance(returns, int) and "output" in case.recorded:
        changed.setdefault(returns, output)
    elif isinstance(returns, int):
        output = changed.get(returns, output)
    faults = judge(case, Answer(output, want.after | changed)).by_kind().values()
    wrong = (each for each in faults if each.verdict == "wrong")
    return next(
        (f"contradicts the reference: its {each.message.removeprefix('the ')}" for each in wrong), None
    )


def _filled(output: Any, want: Any) -> Any:
    """The recorded result, with the reference's where it is unspecified."""
    if isinstance(output, list) and isinstance(want, tuple | list) and len(output) == len(want):
        return tuple(map(_filled, output, want))
    return want if output == UNSPECIFIED else decoded(output)
