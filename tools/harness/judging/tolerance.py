"""How far a result may differ from the reference's. docs/judge.md gives the reasons for these numbers."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....vm.values import dtypes

FLOAT32_UNIT = 2.0**-23
PIECE = 1 << 18


@attrs.frozen
class Precision:
    unit: float
    """The relative size of one rounding step."""
    ulps: int
    """How many units a result may be off with no sum and no cancellation."""
    slack: int
    """By how many units the inputs are perturbed, to see how the call magnifies an error."""
    floor: float
    """What may be flushed to zero."""
    largest: float

    def accumulated(self, terms: int) -> float:
        """The error of a sum in any order. Half floats are summed in float32, and get its tolerance.

        Rounding errors add up like a random walk, except that repeated terms round the same way each time.
        """
        return (2 * math.sqrt(terms) + min(terms // 8, 512)) * min(self.unit, FLOAT32_UNIT)

    def relative(self, terms: int) -> float:
        return self.ulps * self.unit + self.accumulated(terms)

    def shared(self, terms: int) -> float:
        """The fraction of the largest element that any element may be off by, where terms mix."""
        return self.unit if self.unit > FLOAT32_UNIT else self.relative(terms)

    def kind_of(self, relative: float) -> str:
        """That of the finding for a relative error which is beyond rounding."""
        return "imprecise" if relative <= max(2**-8, 32 * self.unit) else "value"

    def largest_mean(self, terms: int) -> float:
        """Beyond this, the total overflows before it is divided."""
        return min(self.largest, max(self.largest, _SINGLE.largest) / terms)

    def step(self, terms: int) -> float:
        """The relative change of the inputs that stands for a kernel's rounding errors."""
        return self.slack * self.unit + self.accumulated(terms) / 2


_SINGLE = Precision(FLOAT32_UNIT, 16, 8, 2.0**-116, 3.4028234e38)
# The reference itself works in float64, so nothing finer than its own error can be required.
_DOUBLE = Precision(2.0**-40, 16, 8, 2.0**-1000, 1.7976931348623157e308)
PRECISIONS = {
    dtypes.float16: Precision(2.0**-10, 5, 1, 2.0**-14, 65504.0),
    dtypes.bfloat16: Precision(2.0**-7, 5, 1, 2.0**-116, 3.3895313e38),
    dtypes.float32: _SINGLE,
    dtypes.complex64: _SINGLE,
    dtypes.float64: _DOUBLE,
    dtypes.complex128: _DOUBLE,
}


def widened(array: Any) -> NDArray[Any]:
    array = dtypes.as_numbers(np.asarray(array))
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def distance(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """`|a - b|` as a flat float array. It is infinite where a NaN or an infinity does not match."""
    a, b = a.ravel(), b.ravel()
    if a.dtype.kind in "biu" and b.dtype.kind in "biu":  # float64 cannot tell large neighbours apart
        return np.maximum(abs(widened(a) - widened(b)), a != b)
    wide = np.result_type(*(np.float32 if each.itemsize == 2 else each.dtype for each in (a, b)))
    a, b = a.astype(wide, copy=False), b.astype(wide, copy=False)
    error = abs(a - b)
    odd = np.flatnonzero(~np.isfinite(error))
    a, b = a[odd], b[odd]
    same = (a == b) | (np.isnan(a) & np.isnan(b))
    if wide.kind == "c":  # C and numpy do not agree on which part of an overflow is NaN
        same = ~np.isfinite(a) & ~np.isfinite(b)
    error[odd] = np.where(same, 0, np.inf)
    return error


def magnitudes(array: NDArray[Any]) -> NDArray[Any]:
    """The size of each element as a flat float array, with 0 for NaN and infinities."""
    array = array.ravel()
    sizes = abs(array if array.dtype.kind in "fc" and array.itemsize > 2 else array.astype(np.float32))
    sizes[~np.isfinite(sizes)] = 0
    return sizes


def allowance(want: NDArray[Any], terms: int, shared: float) -> NDArray[Any]:
    """The error that each element may have, before the conditioning of the call is looked at."""
    precision = PRECISIONS.get(dtypes.dtype(want.dtype))
    if precision is None:
        return np.zeros(want.size)
    return magnitudes(want) * precision.relative(terms) + (precision.floor + shared * precision.shared(terms))


def inexact(got: NDArray[Any], want: NDArray[Any]) -> NDArray[Any]:
    """The flat positions that differ, but for a tiny result that is flushed to zero."""
    precision = PRECISIONS.get(dtypes.dtype(want.dtype))
    error = distance(got, want)
    return np.flatnonzero(error > np.where(got.ravel() == 0, precision.floor if precision else 0, 0))


def shared_size(want: NDArray[Any], scale: str) -> float:
    """The size against which every element's error may be measured, by the op's `error_scale`."""
    if scale == "element":
        return 0.0
    return max([float(scale == "unit"), *(float(magnitudes(piece).max()) for piece in _pieces(want))])


def is_near(got: NDArray[Any], want: NDArray[Any], terms: int, shared: float) -> bool:
    """Whether all elements are within tolerance. A model's tensors are large, so it works in chunks."""
    pairs = zip(_pieces(got), _pieces(want))
    return all((distance(a, b) <= allowance(b, terms, shared)).all() for a, b in pairs)


def _pieces(array: NDArray[Any]) -> list[NDArray[Any]]:
    flat = array.ravel()
    return [flat[start : start + PIECE] for start in range(0, flat.size, PIECE)]
