"""Whether a back end's answer to one call is right. docs/judge.md describes the method."""

from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....vm.errors import ReferenceBug, Refusal
from ....vm.values import dtypes
from ....vm.values.dtypes import Number
from ....vm.values.tensor import meta_of, wrap
from ....vm.values.trees import leaves
from ..cases.recipes import with_tensors
from ..cases.replies import Answer, NoAnswer, Reply
from ..cases.values import arrays_in, identical, oddities
from .elements import value_faults
from .figures import Figures
from .oracle import Oracle, is_drawn
from .parts import Part, compared
from .rules import Rule
from .tolerance import widened
from .verdicts import Outcome, our_bug

COPIES = ("Load", "TensorMove")
"""The ops whose whole job is that their result is a new tensor."""
ONLY_NAN = "only NaN"


def judge(case: Case, reply: Reply, is_strict: bool = False) -> Outcome:
    """`case.why` must say whether the call is valid. If the reference disagrees, that is a bug in opvm."""
    return judged_by(Oracle(case, is_strict), reply, Rule())


def judged_by(oracle: Oracle, reply: Reply, rule: Rule) -> Outcome:
    case = oracle.case
    if isinstance(reply, NoAnswer) and reply.kind in ("unsupported", "error"):
        is_refusal = case.why and reply.kind == "unsupported"
        return Outcome("pass", vacuous="invalid") if is_refusal else Outcome(reply.kind, reply.message)
    try:
        with np.errstate(all="ignore"):
            outcome = _judged(oracle, reply, rule)
    except Exception as error:
        if case.is_tentative and isinstance(error, Refusal | MemoryError):
            return Outcome("dropped", str(error))
        outcome = our_bug(case.op, error)
        if isinstance(reply, NoAnswer) and reply.kind != "raises":  # no call may crash, valid or not
            outcome = Outcome(reply.kind, reply.message, others=(outcome,), vacuous="not judged")
    return outcome if outcome.kind == "pass" else outcome.on(oddities(case))


def _judged(oracle: Oracle, reply: Reply, rule: Rule) -> Outcome:
    case = oracle.case
    try:
        want = oracle.first
    except Refusal as refusal:
        if case.is_tentative:
            raise
        if not case.why:
            raise _bad_sample(case, f"is declared valid, but is refused ({refusal})") from None
        return attrs.evolve(_of_invalid(oracle, reply), vacuous="invalid")
    if case.why:
        raise _bad_sample(case, f"is declared invalid ({case.why}), but is answered")
    vacuous = _vacuous(oracle, want)
    if isinstance(reply, NoAnswer):
        sizes = Figures.of_call(case, arrays_in(want.result))
        if reply.kind != "raises":
            return Outcome(reply.kind, reply.message, vacuous=vacuous, figures=sizes)
        message = f"it refuses a valid call with {reply.message}"
        return Outcome("raises", message, None, want.result, vacuous=vacuous, figures=sizes)
    if wider := _as_on_a_device(oracle, reply, want):
        oracle, want = wider, wider.precise
    if all(part.is_comparable for part in compared(oracle, reply, want)[0]):
        reply = oracle.reconciled(reply, want)
    worst: dict[str, Outcome] = {}
    for fault in _faults(oracle, reply, want, rule):
        worst[fault.kind] = max(worst.get(fault.kind, fault), fault, key=_severity)
    if "value" in worst:
        worst.pop("imprecise", None)
    first, *others = worst.values() or [Outcome("pass")]
    figures = Figures() if vacuous else _figures(oracle, reply, want)
    return attrs.evolve(first, others=tuple(others), vacuous=vacuous, figures=figures)


def _as_on_a_device(oracle: Oracle, got: Answer, want: Answer) -> Oracle | None:
    """The oracle for the call on wider data, if the back end gave the wider result that a device may give."""
    if not (isinstance(got.result, np.ndarray) and isinstance(want.result, np.ndarray)):
        return None
    narrow, wide = (dtypes.dtype(each.result.dtype) for each in (want, got))
    if getattr(oracle.op, "device_dtypes", {}).get(narrow) is not wide:
        return None
    arrays = (x.astype(wide.numpy) if x.dtype == narrow.numpy else x for x in oracle.case.arrays())
    return Oracle(with_tensors(oracle.case, arrays), oracle.is_strict)


def _figures(oracle: Oracle, got: Answer, want: Answer) -> Figures:
    parts = [part for parts in compared(oracle, got, want) for part in parts if part.is_comparable]
    figures = Figures.of_call(oracle.case, [part.want for part in parts])
    if oracle.has_one_answer and oracle.case.flavour in ("", "plain"):
        return sum((Figures.of_errors(part.got, part.want, oracle.op) for part in parts), figures)
    return figures


def _bad_sample(case: Case, words: str) -> ReferenceBug:
    return ReferenceBug(f"{case.op}: the reference has a bug: the call {case.id} {words}")


def _of_invalid(oracle: Oracle, reply: Reply) -> Outcome:
    if isinstance(reply, NoAnswer):
        return Outcome("pass") if reply.kind == "raises" else Outcome(reply.kind, reply.message)
    kind = "accepts-invalid" if oracle.passes_infer() else "unchecked"
    return Outcome(kind, f"it accepts an invalid call: {oracle.case.why}", reply.result)


def _severity(fault: Outcome) -> float:
    return fault.deviation.relative(1) if fault.deviation else np.inf


def _vacuous(oracle: Oracle, want: Answer) -> str | None:
    """Why a kernel that computes nothing might get this valid call right."""
    op = oracle.op
    wanted = [part.want for parts in compared(oracle, want, want) for part in parts]
    if not wanted or (op.random and oracle.has_no_property):
        return "no result that can be compared"
    results = [np.asarray(x) if isinstance(x, np.ndarray | float) else np.ones(1) for x in leaves(wanted)]
    groups = [results, *filter(None, map(arrays_in, oracle.case.args))]
    if not all(any(array.size for array in arrays) for arrays in groups):
        return "no elements"
    if any(all(_is_all(np.isnan, array) for array in arrays) for arrays in groups):
        return ONLY_NAN
    return "only infinities" if all(_is_all(lambda x: ~np.isfinite(x), array) for array in results) else None


def _is_all(holds: Callable[[Any], Any], array: Any) -> bool:
    """The first element usually settles it."""
    return all(holds(dtypes.as_numbers(part)).all() for part in (array.flat[:1], array))


def _faults(oracle: Oracle, got: Answer, want: Answer, rule: Rule) -> Iterator[Outcome]:
    op, case = oracle.op, oracle.case
    any_size = op.random and _has_open_size(oracle)
    results, written = compared(oracle, got, want)
    mistyped = [fault for part in results + written for fault in _type_faults(part, any_size)]
    yield from mistyped
    if mistyped:  # which must not hide wrong values
        after = {i: _retyped(got.after[i], want.after[i]) for i in want.after}
        yield from _content_faults(oracle, Answer(_retyped(got.result, want.result), after), want, rule)
    else:
        yield from _content_faults(oracle, got, want, rule)
    targets = arrays_in(op.access.written(case.args)) if case.layouts else []  # one may be given twice
    for i in got.after.keys() - op.access.writes:
        if any(x is y for x in arrays_in(case.args[i]) for y in targets):
            continue
        yield Outcome("input-changed", f"input {i} must be left unchanged", got.after[i], case.args[i])
    if got.aliases and case.op in COPIES:
        yield Outcome("value", "the output is the input tensor itself, so a later write would change it")


def _content_faults(oracle: Oracle, got: Answer, want: Answer, rule: Rule) -> Iterator[Outcome]:
    results, written = compared(oracle, got, want)
    admitted, is_random = oracle.admits(got.result), oracle.op.random
    if admitted is None and not is_random:
        for part in written + results:
            yield from value_faults(oracle, part, rule)
        return
    # A property may ask for the very values of the input, but a rounding of the reference's answer is right.
    if admitted is False and (
        is_drawn(type(oracle.op)) or any(any(value_faults(oracle, part, rule)) for part in results)
    ):
        if is_drawn(type(oracle.op)):
            message = "the output cannot be independent draws from the op's distribution"
            yield Outcome(
                "value", f"{message}: it has {_moments(got)}, and right ones {_moments(want)}", got.result
            )
        else:
            yield Outcome("value", "the output is none of the right answers", got.result, want.result)
    for part in written:
        # What is both written and returned, such as a random fill, has been judged as the result.
        twins = [
            each for each in results if isinstance(each.want, np.ndarray) and identical(each.want, part.want)
        ]
        if twins and not any(identical(each.got, part.got) for each in twins):
            yield Outcome("value", f"{part.label} must be the same as the output", part.got, twins[0].got)
        elif not twins and not is_random:
            yield from value_faults(oracle, part, rule)


def _moments(answer: Answer) -> str:
    x = np.real(widened(next((each for each in arrays_in(answer.result) if each.size), np.zeros(1))))
    return f"mean {x.mean():.3g}, deviation {x.std():.3g} and range [{x.min():.4g}, {x.max():.4g}]"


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
        yield part.failure(
            "dtype", f" has dtype {dtypes.dtype(got.dtype).name}, want {dtypes.dtype(want.dtype).name}"
        )
    elif isinstance(want, np.ndarray) and got.shape != want.shape and not any_size:
        yield part.failure("shape", f" has shape {got.shape}, want {want.shape}")
