"""Whether a back end's answer to one call is right. docs/judge.md describes the method."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....vm.errors import ReferenceBug, Refusal
from ....vm.values import dtypes
from ....vm.values.dtypes import Number
from ....vm.values.tensor import meta_of, wrap
from ....vm.values.trees import leaves
from ..cases.values import arrays_in, identical
from ..workers.worker import Answer, NoAnswer
from .elements import LARGE, Part, value_faults
from .oracle import Oracle
from .verdicts import Outcome, our_bug

COPIES = ("Load", "TensorMove")
"""The ops whose whole job is that their result is a new tensor."""
ONLY_NAN = "only NaN"


def judge(case: Case, reply: Answer | NoAnswer, is_strict: bool = False) -> Outcome:
    """`case.why` must say whether the call is valid. If the reference disagrees, that is a bug in opvm."""
    if isinstance(reply, NoAnswer) and reply.kind in ("unsupported", "error"):
        is_refusal = case.why and reply.kind == "unsupported"
        return Outcome("pass", vacuous="invalid") if is_refusal else Outcome(reply.kind, reply.message)
    try:
        with np.errstate(all="ignore"):
            return _judged(Oracle(case, is_strict), reply)
    except Exception as error:
        bug = our_bug(case.op, error)
        if isinstance(reply, NoAnswer) and reply.kind != "raises":  # no call may crash, valid or not
            return Outcome(reply.kind, reply.message, others=(bug,), vacuous="not judged")
        return bug


def _judged(oracle: Oracle, reply: Answer | NoAnswer) -> Outcome:
    case = oracle.case
    try:
        # An answer that is near the reference's needs no run in float64, which takes twice the memory.
        want = oracle.working if case.size >= LARGE else oracle.precise
    except Refusal as refusal:
        if not case.why:
            raise _bad_sample(case, f"is declared valid, but is refused ({refusal})") from None
        return attrs.evolve(_of_invalid(oracle, reply), vacuous="invalid")
    if case.why:
        raise _bad_sample(case, f"is declared invalid ({case.why}), but is answered")
    vacuous = _vacuous(oracle, want)
    if isinstance(reply, NoAnswer):
        if reply.kind != "raises":
            return Outcome(reply.kind, reply.message, vacuous=vacuous)
        message = f"it refuses a valid call with {reply.message}"
        return Outcome("raises", message, None, want.result, vacuous=vacuous)
    worst: dict[str, Outcome] = {}
    for fault in _faults(oracle, reply, want):
        worst[fault.kind] = max(worst.get(fault.kind, fault), fault, key=_severity)
    if "value" in worst:
        worst.pop("imprecise", None)
    first, *others = worst.values() or [Outcome("pass")]
    return attrs.evolve(first, others=tuple(others), vacuous=vacuous)


def _bad_sample(case: Case, words: str) -> ReferenceBug:
    return ReferenceBug(f"{case.op}: the reference has a bug: the call {case.id} {words}")


def _of_invalid(oracle: Oracle, reply: Answer | NoAnswer) -> Outcome:
    if isinstance(reply, NoAnswer):
        return Outcome("pass") if reply.kind == "raises" else Outcome(reply.kind, reply.message)
    kind = "accepts-invalid" if oracle.passes_infer() else "unchecked"
    return Outcome(kind, f"it accepts an invalid call: {oracle.case.why}", reply.result)


def _severity(fault: Outcome) -> float:
    return fault.deviation.relative(1) if fault.deviation else np.inf


def _vacuous(oracle: Oracle, want: Answer) -> str | None:
    """Why a kernel that computes nothing might get this valid call right."""
    op = oracle.op
    compared = [part.want for parts in _compared(op, want, want) for part in parts]
    if not compared or (op.random and oracle.admits(want.result) is None):
        return "no result that can be compared"
    results = [np.asarray(x) if isinstance(x, np.ndarray | float) else np.ones(1) for x in leaves(compared)]
    groups = [results, *filter(None, map(arrays_in, oracle.case.args))]
    if not all(any(array.size for array in arrays) for arrays in groups):
        return "no elements"
    if any(all(np.isnan(array).all() for array in arrays) for arrays in groups):
        return ONLY_NAN
    return None if any(np.isfinite(array).any() for array in results) else "only infinities"


def _faults(oracle: Oracle, got: Answer, want: Answer) -> Iterator[Outcome]:
    op, case = oracle.op, oracle.case
    any_size = op.random and _has_open_size(oracle)
    results, written = _compared(op, got, want)
    mistyped = [fault for part in results + written for fault in _type_faults(part, any_size)]
    yield from mistyped
    if mistyped:  # which must not hide wrong values
        after = {i: _retyped(got.after[i], want.after[i]) for i in want.after}
        yield from _content_faults(oracle, Answer(_retyped(got.result, want.result), after), want)
    else:
        yield from _content_faults(oracle, got, want)
    for i in got.after.keys() - op.access.writes:
        yield Outcome("input-changed", f"input {i} must be left unchanged", got.after[i], case.args[i])
    if got.aliases and case.op in COPIES:
        yield Outcome("value", "the output is the input tensor itself, so a later write would change it")


def _compared(op: Any, got: Answer, want: Answer) -> tuple[list[Part], list[Part]]:
    """The parts of the result, and the written arguments."""
    results = _parts("output", (-1,), got.result, want.result, getattr(op, "unspecified", ()))
    written = (_parts(f"written input {i}", (i,), got.after[i], want.after[i]) for i in want.after)
    return list(results), [part for parts in written for part in parts]


def _content_faults(oracle: Oracle, got: Answer, want: Answer) -> Iterator[Outcome]:
    results, written = _compared(oracle.op, got, want)
    admitted, is_random = oracle.admits(got.result), oracle.op.random
    if admitted is None and not is_random:
        for part in written + results:
            yield from value_faults(oracle, part)
        return
    # A property may ask for the very values of the input, but a rounding of the reference's answer is right.
    if admitted is False and (is_random or any(any(value_faults(oracle, part)) for part in results)):
        yield Outcome("value", "the output is none of the right answers", got.result, want.result)
    for part in written:
        # What is both written and returned, such as a random fill, has been judged as the result.
        twins = [
            each for each in results if isinstance(each.want, np.ndarray) and identical(each.want, part.want)
        ]
        if twins and not any(identical(each.got, part.got) for each in twins):
            yield Outcome("value", f"{part.label} must be the same as the output", part.got, twins[0].got)
        elif not twins and not is_random:
            yield from value_faults(oracle, part)


def _retyped(got: Any, want: Any) -> Any:
    """The values of `got` converted to the types of `want`. Where that fails, the values of `want`."""
    if isinstance(want, tuple | list):
        is_alike = isinstance(got, tuple | list) and len(got) == len(want)
        return tuple(map(_retyped, got, want)) if is_alike else want
    if isinstance(got, tuple | list) and len(got) == 1:
        return _retyped(got[0], want)
    if isinstance(want, np.ndarray) and isinstance(got, np.ndarray | Number) and np.size(got) == want.size:
        return dtypes.cast(got, dtypes.dtype(want.dtype)).reshape(want.shape)
    return got if type(got) is type(want) and not isinstance(want, np.ndarray) else want


def _parts(label: str, path: tuple[int, ...], got: Any, want: Any, skip: Any = ()) -> Iterator[Part]:
    if isinstance(want, tuple | list) and isinstance(got, tuple | list) and len(got) == len(want):
        for i, pair in enumerate(zip(got, want)):
            if i not in skip:
                yield from _parts(f"{label} {i}", (*path, i), *pair)
    elif isinstance(want, tuple | list) or 0 not in skip:
        yield Part(label, path, got, want)


def _has_open_size(oracle: Oracle) -> bool:
    inferred = oracle.op.result_type(*oracle.case.tensors(oracle.op))
    return not all(getattr(leaf, "is_known", True) for leaf in leaves(inferred))


def _form(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"a sequence of {len(value)}"
    return f"a {meta_of(wrap(value))} tensor" if isinstance(value, np.ndarray) else repr(value)


def _type_faults(part: Part, any_size: bool) -> Iterator[Outcome]:
    got, want = part.got, part.want
    if isinstance(want, tuple | list) or type(got) is not type(want):
        hint = " (wrap it in vm.Tensor)" * (isinstance(got, Number) and isinstance(want, np.ndarray))
        yield part.failure("structure", f" is {_form(got)}, want {_form(want)}{hint}")
    elif isinstance(want, np.ndarray) and got.dtype != want.dtype:
        yield part.failure("dtype", f" has dtype {got.dtype}, want {want.dtype}")
    elif isinstance(want, np.ndarray) and got.shape != want.shape and not any_size:
        yield part.failure("shape", f" has shape {got.shape}, want {want.shape}")
