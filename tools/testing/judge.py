"""Whether a back end's answer to one call is right. docs/judge.md describes the method."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ...ops.base import Elementwise
from ...vm.errors import Refusal
from ...vm.values import dtypes
from ...vm.values.dtypes import Number
from ...vm.values.tensor import meta_of, wrap
from ...vm.values.trees import leaves
from .case import Case, identical
from .oracle import Oracle
from .tolerance import PRECISIONS, allowance, distance, inexact, is_near, magnitudes, shared_size
from .verdicts import PASS, Outcome
from .worker import Answer, NoAnswer

SHIFTS = 12
"""How many times the inputs are moved before an error is held to be more than rounding."""
LARGE = 100_000
"""From this many input elements on, time and memory count, and the reference is run less often."""
COPIES = ("Load", "TensorMove")
"""The ops whose whole job is that their result is another cell than their argument."""


@attrs.frozen(eq=False)
class Part:
    """One tensor or constant of an answer, with the way to find it in another answer."""

    label: str
    path: tuple[int, ...]
    """The position of a written argument or -1 for the result, and then the indices into sequences."""
    got: Any
    want: Any

    def within(self, answer: Answer) -> Any:
        value = answer.result if self.path[0] < 0 else answer.after[self.path[0]]
        for index in self.path[1:]:
            value = value[index]
        return np.asarray(value)

    def failure(self, kind: str, message: str, error: float | None = None) -> Outcome:
        return Outcome(kind, f"{self.label}{message}", self.got, self.want, error)


def judge(case: Case, reply: Answer | NoAnswer) -> Outcome:
    if isinstance(reply, NoAnswer) and reply.kind != "raises":
        return PASS if case.why and reply.kind == "unsupported" else Outcome(reply.kind, reply.message)
    oracle = Oracle(case)
    with np.errstate(all="ignore"):
        try:
            # An answer that is near the built-in's needs no run in float64, which takes twice the memory.
            first = oracle.working if case.size >= LARGE else oracle.precise
        except Refusal as refusal:
            if isinstance(reply, NoAnswer):
                return PASS
            kind = "accepts-invalid" if oracle.passes_infer() else "unchecked"
            return Outcome(kind, f"it accepts an invalid call: {case.why or refusal}", reply.result)
        if isinstance(reply, NoAnswer):
            return Outcome("raises", f"it refuses a valid call with {reply.message}", None, first.result)
        return next(_faults(oracle, reply, first), PASS)


def _faults(oracle: Oracle, got: Answer, want: Answer) -> Iterator[Outcome]:
    op, case = oracle.op, oracle.case
    results = list(_parts("output", (-1,), got.result, want.result, getattr(op, "unspecified", ())))
    written = [Part(f"written input {i}", (i,), got.after[i], want.after[i]) for i in want.after]
    for part in results + written:
        yield from _type_faults(part, any_size=op.random and _has_open_size(oracle))
    admitted = oracle.admits(got.result)
    # A property may ask for the very values of the input, but a rounding of the reference's answer is right.
    if admitted is False and (op.random or any(any(_value_faults(oracle, part)) for part in results)):
        yield Outcome("value", "the output is none of the right answers", got.result, want.result)
    for part in [] if op.random else written + results * (admitted is None):
        yield from _value_faults(oracle, part)
    for i in got.after.keys() - op.writes:
        yield Outcome("input-changed", f"input {i} must be left unchanged", got.after[i], case.args[i])
    if got.aliases and case.op in COPIES:
        yield Outcome("value", "the output is the input's own cell, so a later write would change it")


def _parts(label: str, path: tuple[int, ...], got: Any, want: Any, skip: Any = ()) -> Iterator[Part]:
    if isinstance(want, tuple | list) and isinstance(got, tuple | list) and len(got) == len(want):
        for i, pair in enumerate(zip(got, want)):
            if i not in skip:
                yield from _parts(f"{label} {i}", (*path, i), *pair)
    elif isinstance(want, tuple | list) or 0 not in skip:
        yield Part(label, path, got, want)


def _has_open_size(oracle: Oracle) -> bool:
    inferred = oracle.op.result_type(*oracle.case.cells(oracle.op.writes))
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


def _value_faults(oracle: Oracle, part: Part) -> Iterator[Outcome]:
    if not isinstance(part.want, np.ndarray | float):
        if part.got != part.want:
            yield part.failure("value", f" is {part.got!r}, want {part.want!r}")
        return
    # MindSpore holds a Python float in float32.
    got, first = (np.asarray(x, np.float32 if type(x) is float else None) for x in (part.got, part.want))
    if identical(got, first):
        return
    if getattr(oracle.op, "signs_zero", False) and dtypes.dtype(got.dtype).kind == "f":
        flipped = (got == 0) & (first == 0) & (np.signbit(got) != np.signbit(first))
        if flipped.any():
            yield part.failure("value", " has a zero of the wrong sign")
    if getattr(oracle.op, "error_scale", None) == "none":
        if (beyond := inexact(got, first)).size:
            yield _described(part, got, distance(got, first), beyond)
        return
    shared = shared_size(first, _scale(oracle.op))
    terms = 1 if isinstance(oracle.op, Elementwise) else _terms(oracle.case, got.size)
    if is_near(got, first, terms, shared):
        return
    want = part.within(oracle.precise).astype(got.dtype, copy=False)
    error = distance(got, want)
    beyond = _beyond_rounding(oracle, part, got, want, error, allowance(want, terms, shared), terms)
    if beyond.size:
        yield _described(attrs.evolve(part, want=want), got, error, beyond)


def _scale(op: Any) -> str:
    return getattr(op, "error_scale", "tensor") if op.widens else "element"


def _terms(case: Case, results: int) -> int:
    """About how many terms a sum of this call has: its longest axis, or its inputs for each result."""
    return max([1, *(max(*array.shape, array.size // max(results, 1), 1) for array in case.arrays())])


def _beyond_rounding(
    oracle: Oracle, part: Part, got: Any, want: Any, error: Any, allowed: NDArray[Any], terms: int
) -> NDArray[Any]:
    """The flat positions whose error no rounding explains."""
    at = np.flatnonzero(error > allowed)
    got, exact, error, allowed = got.ravel()[at], want.ravel()[at], error[at], allowed[at].astype(np.float64)
    precision = PRECISIONS.get(dtypes.dtype(want.dtype))
    if precision and want.dtype.kind != "c":  # a result near the end of the range may round to infinity
        overflows = np.isinf(got) & np.isfinite(exact) & (np.sign(got) == np.sign(exact))
        error = np.where(overflows, precision.largest - abs(exact.astype(np.float64)), error)
    working = part.within(oracle.working)
    if working.shape == want.shape:
        # Where the reference's own formula is off in the working precision, a kernel's may be.
        noise = distance(working.ravel()[at].astype(want.dtype), exact)
        allowed += 4 * noise if precision else np.where(got == working.ravel()[at], noise, 0)
    spread = np.zeros(at.size)
    is_exact = not precision and not oracle.op.widens  # it compares its inputs, and computes nothing
    shifts = oracle.shifts(terms, 0 if is_exact else SHIFTS if oracle.case.size < LARGE else 3)
    while (beyond := error > allowed + spread).any() and (pair := next(shifts, None)):
        moved, nudged = map(part.within, pair)
        if moved.shape == nudged.shape == want.shape:
            shift = distance(moved.ravel()[at], nudged.ravel()[at])
            spread = np.maximum(spread, np.where(np.isfinite(shift), shift, 0))
    return at[beyond]


def _described(part: Part, got: Any, error: Any, beyond: Any) -> Outcome:
    worst = beyond[error[beyond].argmax()]
    index = [int(i) for i in np.unravel_index(worst, got.shape)]
    relative = float(error[worst]) / largest if (largest := float(magnitudes(part.want).max())) else math.inf
    precision = PRECISIONS.get(dtypes.dtype(got.dtype))
    if not np.isfinite(error[worst]):
        kind = "nonfinite"
    elif precision and relative <= max(2**-8, 32 * precision.unit):
        kind = "imprecise"
    else:
        kind = "value"
    count = f" ({beyond.size} of {got.size} elements differ)" if got.size > 1 else ""
    values = f"{f' at {index}' * (got.size > 1)} is {got.ravel()[worst]!s}, want {part.want.ravel()[worst]!s}"
    return part.failure(kind, values + count, relative)
