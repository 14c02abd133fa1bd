"""How far a value in a half float is from the same in float64."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ..marks import MASKED, array_of, is_float


@attrs.frozen
class Comparison:
    error: float = 0.0
    """The norm of the difference over that of the exact value. For integers: the share that differ."""
    largest: float = 0.0
    overflows: int = 0
    underflows: int = 0
    uncompared: int = 0
    """The elements that are NaN in float64, or infinite only there."""


def numbers_of(value: Any) -> NDArray[Any]:
    return np.asarray(array_of(value), np.float64 if is_float(value) else None)


def compared(got: Any, exact: Any, has_mask: bool = False, smallest: float = 0.0) -> Comparison:
    """Each is a tensor or a Python number. What is lost below `smallest` is an underflow."""
    x, want = numbers_of(got), numbers_of(exact)
    if x.shape != want.shape:
        return Comparison(1.0)
    if not is_float(exact):
        return Comparison(float(np.mean(x != want)) if want.size else 0.0)
    x, want, uncompared = x.ravel(), want.ravel(), 0
    low, high = want.min(initial=0), want.max(initial=0)
    if has_mask or not math.isfinite(high - low):
        is_finite = np.isfinite(want)
        uncompared = int(np.count_nonzero(~is_finite & (x != want)))
        is_compared = is_finite & ~(has_mask & (want < MASKED) & (x < MASKED))
        x, want = x[is_compared], want[is_compared]
        low, high = want.min(initial=0), want.max(initial=0)
    difference, lost = x - want, np.abs(want[x == 0])
    distance, norm = math.sqrt(difference @ difference), math.sqrt(want @ want)
    if math.isfinite(distance):
        error, overflows = distance / norm if norm else float(distance > 0), 0
    else:
        error, overflows = math.inf, int(np.count_nonzero(~np.isfinite(x)))
    underflows = int(np.count_nonzero((lost > 0) & (lost < smallest)))
    return Comparison(error, float(max(high, -low)), overflows, underflows, uncompared)
