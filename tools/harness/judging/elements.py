"""Which elements of a result are wrong by more than rounding. docs/judge.md describes the method."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ....vm.values import dtypes
from ..cases.values import identical
from ..workers.worker import Answer
from .oracle import Oracle
from .tolerance import PRECISIONS, allowance, distance, inexact, is_near, magnitudes, shared_size
from .verdicts import Deviation, Outcome

SHIFTS = 12
"""How many times the inputs are perturbed before an error counts as more than rounding."""
LARGE = 100_000
"""From this many input elements on, time and memory matter, and the reference is run less often."""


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

    def failure(self, kind: str, message: str, deviation: Deviation | None = None) -> Outcome:
        return Outcome(kind, f"{self.label}{message}", self.got, self.want, deviation)


def value_faults(oracle: Oracle, part: Part) -> Iterator[Outcome]:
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
            yield part.failure("value", " has a zero of the wrong sign", Deviation(0, 0))
    if getattr(oracle.op, "error_scale", None) == "none":
        yield from _described(part, got, distance(got, first), inexact(got, first), "element")
        return
    shared = shared_size(first, _scale(oracle.op))
    terms = 1 if isinstance(oracle.op, Elementwise) else _terms(oracle.case, got.size)
    if is_near(got, first, terms, shared):
        return
    want = part.within(oracle.precise).astype(got.dtype, copy=False)
    error = distance(got, want)
    beyond = _beyond_rounding(oracle, part, got, want, error, allowance(want, terms, shared), terms)
    yield from _described(attrs.evolve(part, want=want), got, error, beyond, _scale(oracle.op))


def _scale(op: Any) -> str:
    return getattr(op, "error_scale", "tensor") if op.widens else "element"


def _terms(case: Case, results: int) -> int:
    """About how many terms a sum of this call has: its longest axis, or its inputs per output element."""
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
        ours = working.ravel()[at].astype(want.dtype)
        noise = distance(ours, exact)
        # If the reference overflows or gives another integer, a kernel may only do the same.
        is_same = (distance(got, ours) <= allowed) | ~(np.isfinite(got) | np.isfinite(ours))
        allowed += np.where(is_same | (np.isfinite(noise) & bool(precision)), 4 * noise, 0)
    spread = np.zeros(at.size)
    is_exact = not precision and not oracle.op.widens  # it compares its inputs, and computes nothing
    shifts = oracle.shifts(terms, 0 if is_exact else SHIFTS if oracle.case.size < LARGE else 3)
    while (beyond := error > allowed + spread).any() and (pair := next(shifts, None)):
        moved, nudged = map(part.within, pair)
        if moved.shape == nudged.shape == want.shape:
            shift = distance(moved.ravel()[at], nudged.ravel()[at])
            spread = np.maximum(spread, np.where(np.isfinite(shift), shift, 0))
    return at[beyond]


def _described(part: Part, got: Any, error: Any, beyond: Any, scale: str) -> Iterator[Outcome]:
    """A fault for the NaN and infinities among the elements `beyond`, and one for the others."""
    is_finite = np.isfinite(error[beyond])
    precision = PRECISIONS.get(dtypes.dtype(got.dtype))
    for wrong in filter(len, (beyond[~is_finite], beyond[is_finite])):
        sizes = magnitudes(np.asarray(part.want))
        # Where elements do not mix, a large one must not make the error of another look small.
        own = np.maximum(sizes[wrong], 1) if scale == "element" else np.full(wrong.size, np.inf)
        against = np.minimum(own, sizes.max())
        at = (error[wrong] / np.where(against > 0, against, 1)).argmax()
        worst, deviation = wrong[at], Deviation(float(error[wrong[at]]), float(against[at]))
        if not np.isfinite(deviation.error):
            kind = "nonfinite"
        elif precision and deviation.relative() <= max(2**-8, 32 * precision.unit):
            kind = "imprecise"
        else:
            kind = "value"
        index = [int(i) for i in np.unravel_index(worst, got.shape)]
        count = f" ({wrong.size} of {got.size} elements differ)" if got.size > 1 else ""
        values = f" is {got.ravel()[worst]!s}, want {np.ravel(part.want)[worst]!s}"
        yield part.failure(kind, f" at {index}" * (got.size > 1) + values + count, deviation)
