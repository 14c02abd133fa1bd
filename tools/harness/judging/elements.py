"""Which elements of a result are wrong by more than rounding. docs/judge.md describes the method."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base import Elementwise
from ....vm.values import dtypes
from ....vm.values.dtypes import HALVES
from ..cases.values import identical, without_masks
from .oracle import LARGE, Oracle
from .parts import Part, whereabouts
from .rules import Rule
from .standards import cann
from .statistics import has_exact_terms, inexact_totals, typical_faults
from .tolerance import PRECISIONS, allowance, distance, inexact, is_near, magnitudes, shared_size
from .verdicts import Deviation, Outcome

MOST_SHIFTS = 48
"""How often the inputs may be perturbed, as long as that explains more of the errors."""


def value_faults(oracle: Oracle, part: Part, rule: Rule) -> Iterator[Outcome]:
    if not isinstance(part.want, np.ndarray | float):
        if part.got != part.want:
            yield part.failure("value", f" is {part.got!r}, want {part.want!r}")
        return
    # MindSpore holds a Python float in float32.
    got, first = (np.asarray(x, np.float32 if type(x) is float else None) for x in (part.got, part.want))
    if identical(got, first):
        return
    got, first = dtypes.as_numbers(got), dtypes.as_numbers(first)
    if getattr(oracle.op, "signs_zero", False) and dtypes.dtype(got.dtype).kind == "f":
        flipped = (got == 0) & (first == 0) & (np.signbit(got) != np.signbit(first))
        if flipped.any():
            yield part.failure("value", " has a zero of the wrong sign", Deviation(0, 0))
    if getattr(oracle.op, "error_scale", None) == "none":
        yield from _described(part, got, distance(got, first), inexact(got, first), "element")
        return
    part = attrs.evolve(part, got=got, want=first)
    precision = PRECISIONS.get(dtypes.dtype(got.dtype))
    # The usual rules are made for ordinary data, and no kernel meets them where a call is ill conditioned.
    is_ordinary = oracle.case.flavour in ("", "plain", "tail")
    if precision and rule.standard and is_ordinary:
        exact, ours = (part.within(x).astype(got.dtype) for x in (oracle.precise, oracle.working))
        if ours.shape == got.shape and (words := cann(got, exact, ours)):
            yield part.failure("standard", words)
    if not (precision and rule.has_tolerance):
        yield from _rounding_faults(oracle, part)
        return
    part = attrs.evolve(part, want=part.within(oracle.precise).astype(got.dtype))
    error = distance(got, part.want)
    beyond = np.flatnonzero(error > (rule.atol or 0) + (rule.rtol or 0) * magnitudes(part.want))
    if beyond.size and not is_ordinary:
        beyond = np.intersect1d(beyond, _beyond_rounding(oracle, part, error))
    yield from _described(part, got, error, beyond, _scale(oracle.op))


def _rounding_faults(oracle: Oracle, part: Part) -> Iterator[Outcome]:
    got, scale = part.got, _scale(oracle.op)
    if not is_near(got, part.want, _terms(oracle, got), shared_size(part.want, scale)):
        part = attrs.evolve(part, want=part.within(oracle.precise).astype(got.dtype, copy=False))
        error = distance(got, part.want)
        if (beyond := _beyond_rounding(oracle, part, error)).size:
            yield from _described(part, got, error, beyond, scale)
            return
    if dtypes.dtype(got.dtype) in HALVES:
        yield from typical_faults([(oracle, part)])
        if has_exact_terms(oracle) and (beyond := inexact_totals(oracle, part)).size:
            for fault in _described(part, got, distance(got, part.want), beyond, "tensor"):
                cause = "float32 adds these exactly, so a term is lost or a total is kept in half precision"
                yield attrs.evolve(fault, message=f"{fault.message}; {cause}")


def _scale(op: Any) -> str:
    return getattr(op, "error_scale", "tensor") if op.widens else "element"


def _terms(oracle: Oracle, result: Any) -> int:
    """About how many terms a sum of this call has: its longest axis, or its inputs per output element.

    Errors that add up in proportion to a size count as those of that size squared would.
    """
    arrays = [] if isinstance(oracle.op, Elementwise) else without_masks(oracle.case)
    count = max([1, *(max(*array.shape, array.size // max(result.size, 1), 1) for array in arrays)])
    axes = getattr(getattr(oracle.op, "of", oracle.op), "error_axes", 0)
    longest = max((n for x in [*arrays, result] for n in x.shape[::-1][:axes]), default=0)
    is_repeated = count > 1000 and _has_repeats([x for x in arrays if dtypes.dtype(x.dtype) in PRECISIONS])
    return max(count, longest**2, (count // 8) ** 2 * is_repeated)


def _has_repeats(arrays: list[Any]) -> bool:
    """Whether terms are often equal, and so round the same way each time."""
    lines = (
        x[(0,) * i + (slice(256),) + (0,) * (x.ndim - i - 1)] for x in arrays if x.size for i in range(x.ndim)
    )
    shares = [np.unique(line.astype(np.complex128)).size / line.size for line in lines if line.size > 16]
    return min(shares, default=0) < 0.5


def _beyond_rounding(oracle: Oracle, part: Part, error: Any) -> NDArray[Any]:
    """The flat positions whose error no rounding explains."""
    got, want, terms = part.got, part.want, _terms(oracle, part.got)
    allowed = allowance(want, terms, shared_size(want, _scale(oracle.op)))
    at = np.flatnonzero(error > allowed)
    got, exact, error, allowed = got.ravel()[at], want.ravel()[at], error[at], allowed[at].astype(np.float64)
    precision = PRECISIONS.get(dtypes.dtype(want.dtype))
    if precision and want.dtype.kind != "c":  # a result near the end of the range may round to infinity
        overflows = np.isinf(got) & np.isfinite(exact) & (np.sign(got) == np.sign(exact))
        error = np.where(overflows, precision.largest_mean(terms) - abs(exact.astype(np.float64)), error)
    working = part.within(oracle.working)
    if working.shape == want.shape:
        # Where the reference's own formula is off in the working precision, a kernel's may be.
        ours = working.ravel()[at].astype(want.dtype)
        noise = distance(ours, exact)
        # If the reference overflows or gives another integer, a kernel may only do the same.
        is_same = (distance(got, ours) <= allowed) | ~(np.isfinite(got) | np.isfinite(ours))
        allowed += np.where(is_same | (np.isfinite(noise) & bool(precision)), 4 * noise, 0)
    is_exact = not precision and not oracle.op.widens  # it compares its inputs, and computes nothing
    left = error > allowed
    return _unexplained(oracle, part, terms, at[left], (error - allowed)[left]) if not is_exact else at[left]


def _unexplained(
    oracle: Oracle, part: Part, terms: int, at: NDArray[Any], excess: NDArray[Any]
) -> NDArray[Any]:
    """Those of the positions `at` that no perturbation of the inputs moves by their `excess`.

    Each perturbation explains only some of an honest kernel's errors, so it goes on while that is so. Many
    errors that all stay are a fault sooner than a few are.
    """
    fruitless, is_large, first_count = 0, oracle.case.size >= LARGE // 10, at.size
    shifts = oracle.shifts(terms, MOST_SHIFTS if np.isfinite(excess).any() else 0)
    many = 32 * (part.want.shape[-1] if getattr(oracle.op, "errs_by_rows", False) and part.want.ndim else 1)
    while at.size:
        patience = 2 if at.size > many else 6 if is_large and at.size == first_count else 16
        if fruitless >= patience or not (pair := next(shifts, None)):
            break
        fruitless, (moved, nudged) = fruitless + 1, pair
        if (moved := part.within(moved)).shape != part.want.shape:
            continue
        moved = moved.ravel()[at]
        # Rounding `want` to its dtype accounts for less than the 2, so this only saves a run.
        may_explain = 2 * distance(moved, part.want.ravel()[at].astype(moved.dtype)) >= excess
        if may_explain.mean() <= (0.05 if at.size >= LARGE else 0):
            continue
        if (nudged := part.within(nudged())).shape == part.want.shape:
            shift = distance(moved, nudged.ravel()[at])
            left = ~(np.isfinite(shift) & (shift >= excess))
            if part.got.dtype.kind in "iu":  # a number between two right indices is wrong, unlike a count
                is_small = shift <= 0.05 * magnitudes(moved)
                left |= ~((part.got.ravel()[at] == moved) | is_small)
            fruitless *= bool(left.mean() > 0.95)
            at, excess = at[left], excess[left]
    return at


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
        else:
            kind = precision.kind_of(deviation.relative()) if precision else "value"
        index = [int(i) for i in np.unravel_index(worst, got.shape)]
        region = whereabouts(wrong, got.shape) if got.size > 1 else ""
        count = f" ({wrong.size:,} of {got.size:,} elements differ{f', in {region}' * bool(region)})" * (
            got.size > 1
        )
        values = f" is {got.ravel()[worst]!s}, want {np.ravel(part.want)[worst]!s}"
        fault = part.failure(kind, f" at {index}" * (got.size > 1) + values + count, deviation)
        yield attrs.evolve(fault, region=region, wrong=wrong.size)
