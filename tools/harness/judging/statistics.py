"""What many elements show, and a bound on each cannot. docs/judge.md describes the method."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....ops.base import Elementwise
from ....vm.values import dtypes
from ..cases.described import WHOLE_BITS
from .oracle import Oracle
from .parts import Part
from .tolerance import PRECISIONS, widened
from .verdicts import Deviation, Outcome

FALSE_ALARM = 1e-9
"""The chance that one test of a bias fails an honest kernel."""
ENOUGH = math.ceil(-math.log2(FALSE_ALARM / 4))
"""Fewer errors than this show no bias, even if all lie on one side."""
LIMITS = {dtypes.float16: 0.005, dtypes.bfloat16: 0.02}
"""The typical relative error that is allowed. Truncation stays below 0.1% and 0.8%."""
_SAMPLE = 4096
_SHIFTS = 4


@attrs.frozen
class _Errors:
    """The errors of some large and distinct results of one call, divided by those results."""

    oracle: Oracle
    part: Part
    at: NDArray[Any]
    want: NDArray[Any]
    relative: NDArray[Any]

    @classmethod
    def of(cls, oracle: Oracle, part: Part) -> "_Errors":
        at = np.arange(0, part.want.size, part.want.size // _SAMPLE | 1)
        got, want = (widened(x.ravel()[at]) for x in (part.got, part.want))
        sizes = np.where(np.isfinite(got - want), abs(want), 0)
        # Where terms mix, a small result has the error of a large one.
        scale = getattr(oracle.op, "error_scale", "tensor")
        least = 0 if scale == "element" else max(sizes.max(initial=0), scale == "unit") / 4
        is_large = sizes > max(least, 64 * PRECISIONS[dtypes.dtype(part.want.dtype)].floor)
        # Equal results may come from equal inputs, and so be no evidence of each other.
        kept = np.flatnonzero(is_large)[np.unique(want[is_large], return_index=True)[1]]
        return cls(oracle, part, at[kept], want[kept], (got[kept] - want[kept]) / want[kept])

    def where_sound(self, limit: float) -> "_Errors":
        """Without the results that the reference itself misses in the working precision, as by overflow."""
        ours = self.part.within(self.oracle.working)
        if ours.shape != self.part.want.shape:
            return self
        kept = abs(widened(ours.ravel()[self.at]) / self.want - 1) <= limit / 2
        return attrs.evolve(self, at=self.at[kept], want=self.want[kept], relative=self.relative[kept])

    def spread(self) -> NDArray[Any]:
        """How far a rounding of the inputs moves each result, in proportion to it."""
        moved = (self.part.within(answer) for answer, _ in self.oracle.shifts(1, _SHIFTS))
        shifts = [abs(x.ravel()[self.at] / self.want - 1) for x in moved if x.shape == self.part.want.shape]
        if not shifts:
            return np.full(self.at.size, np.inf)
        # The first is then no sample of what rounding can do: it is the very error of an honest kernel.
        limit = LIMITS[dtypes.dtype(self.part.want.dtype)] if self.oracle.with_rounded_numbers else np.inf
        return np.where(shifts[0] > limit / 2, np.inf, np.max(shifts, 0))


def typical_faults(results: Sequence[tuple[Oracle, Part]]) -> Iterator[Outcome]:
    """A bias or too much noise in one half-float result, over one call or several."""
    dtype = dtypes.dtype(results[0][1].want.dtype)
    limit, errors = LIMITS[dtype], [_Errors.of(*each) for each in results]
    if _typical(errors) <= limit:
        return
    errors = [each.where_sound(limit) for each in errors]
    if (typical := _typical(errors)) <= limit:
        return
    want, relative, distinct = _pooled(errors)
    part, deviation = results[-1][1], Deviation(typical, 1)
    kind = PRECISIONS[dtype].kind_of(typical)
    if relative.size < ENOUGH:
        # A result that no data moves, such as a fill value, is not computed: one error is evidence enough.
        if part.want.size >= ENOUGH and all((each.spread() < 1e-5).all() for each in errors):
            yield part.failure(kind, f" is off by {typical:.2%}, and depends on no data", deviation)
        return
    # Only results that are well conditioned count.
    is_stable = np.concatenate([each.spread() for each in errors])[distinct] < typical
    relative, signs = relative[is_stable], np.sign(want[is_stable])
    over = f"over {relative.size:,} results" + f" of {len(results)} calls" * (len(results) > 1)
    sides = {"large": relative, "small": -relative, "high": relative * signs, "low": -relative * signs}
    for word, error in sides.items():
        if _is_mostly(error > limit):
            yield part.failure(
                kind, f" is biased: typically {np.median(error):.2%} too {word}, {over}", deviation
            )
            return
    if _is_mostly(abs(relative) > limit):
        yield part.failure(
            kind, f" is noisy: typically off by {np.median(abs(relative)):.2%}, {over}", deviation
        )


def _pooled(errors: Sequence[_Errors]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The distinct results, their errors and their places. Calls may share their data and errors."""
    want, distinct = np.unique(np.concatenate([each.want for each in errors]), return_index=True)
    return want, np.concatenate([each.relative for each in errors])[distinct], distinct


def _typical(errors: Sequence[_Errors]) -> float:
    _, relative, _ = _pooled(errors)
    return float(np.median(abs(relative))) if relative.size else 0.0


def _is_mostly(holds: NDArray[Any]) -> bool:
    """A sign test: whether it holds so often that its chance must be above one half."""
    if holds.size < ENOUGH or holds.mean() <= 0.5:
        return False
    from scipy.special import bdtrc

    return bool(bdtrc(holds.sum() - 1, holds.size, 0.5) < FALSE_ALARM / 5)


def has_exact_terms(oracle: Oracle) -> bool:
    """Whether the call is a long sum of small whole numbers, each of which a half float holds exactly."""
    floats = [x for x in oracle.case.arrays() if dtypes.dtype(x.dtype) in PRECISIONS and x.size]
    if isinstance(oracle.op, Elementwise) or max((x.size for x in floats), default=0) < 64:
        return False
    if not all(x.dtype.kind != "c" and _is_whole(x.ravel()[:8]) for x in floats):
        return False
    *signs, (largest, x) = sorted(((abs(widened(x)).max(), x) for x in floats), key=lambda pair: pair[0])
    bits = WHOLE_BITS.get(dtypes.dtype(x.dtype), 0)
    return largest < 2**bits and all(size <= 1 for size, _ in signs) and all(map(_is_whole, floats))


def inexact_totals(oracle: Oracle, part: Part) -> NDArray[Any]:
    """The flat positions that show a total in half precision, given that the call `has_exact_terms`.

    float32 holds each partial sum, so an honest kernel rounds only at the end, even where the terms cancel.
    """
    got, want = widened(part.got).ravel(), widened(part.want).ravel()
    largest = max(abs(want[np.isfinite(want)]).max(initial=0), 1)
    allowed = PRECISIONS[dtypes.dtype(part.want.dtype)].relative(1) * abs(want) + largest * 2.0**-16
    wrong = np.flatnonzero(np.isfinite(got - want) & (abs(got - want) > allowed))
    if not wrong.size:
        return wrong
    # Its results tell whether the op only adds: they are whole too, but for a factor such as 2.5 or a count.
    exact = part.within(oracle.unrounded)
    count = max(x.size for x in oracle.case.arrays()) // max(exact.size, 1)
    return wrong if any(_is_whole(exact * 8 * factor, 1e-6) for factor in (1, count or 1)) else wrong[:0]


def _is_whole(x: NDArray[Any], slack: float = 0) -> bool:
    x = widened(x)
    return bool((abs(x - np.rint(x)) <= slack).all())
