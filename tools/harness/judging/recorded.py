"""The answers in a case file: writes and checks them, since a mistake would test nothing, or mislead."""

from typing import Any

from ....ops.base.case import Case
from ....vm.errors import ReferenceBug, Refusal
from ..cases.casefile import UNSPECIFIED, record_of
from ..cases.codec import decoded, encoded
from ..cases.layouts import applicable
from ..cases.recipes import is_recipe, made
from ..cases.replies import Answer
from ..cases.values import arrays_in, identical
from .judge import judge
from .oracle import Oracle

MOST_WRITTEN = 4096
"""A result with more elements than this and than the inputs is left out of a file."""


def record(case: Case) -> dict[str, Any]:
    """The line of a case file, with the reference's answer unless it is a recipe."""
    case = case if is_recipe(case) else applicable(made(case))
    oracle = Oracle(case)
    try:
        want = None if is_recipe(case) else oracle.precise
    except Refusal as error:
        return record_of(case, {"raises": error.kind.__name__, "why": case.why or str(error)})
    except ReferenceBug:
        want = None
    if want is None or sum(x.size for x in arrays_in(want.result)) > max(MOST_WRITTEN, case.size):
        return record_of(case, {})
    output = encoded(want.result)
    if scratch := [i for i, where in oracle.unspecified.items() if where is True]:
        several, blank = isinstance(output, list), UNSPECIFIED
        output = [blank if i in scratch else each for i, each in enumerate(output)] if several else blank
    written = {"after": {str(i): encoded(value) for i, value in want.after.items()}} if want.after else {}
    return record_of(case, {"output": output} | written)


def false_mark(case: Case) -> str | None:
    """What is wrong if the call is invalid and has no `raises`, or the reverse."""
    try:
        for call in made(case).calls:
            _ = Oracle(call).precise
    except Refusal as refusal:
        return None if case.why else f"is invalid, and has no `raises`: {refusal}"
    return "has `raises`, but is a valid call" if case.why else None


def false_answer(case: Case) -> str | None:
    """How the `output` or `after` of a valid call contradicts the reference. People round what they type."""
    if not case.recorded:
        return None
    case = made(case).calls[-1]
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
