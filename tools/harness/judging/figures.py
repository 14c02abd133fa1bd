"""How large a kernel's errors are, and how large the calls were. They are reported for passes too."""

import math
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise
from ....ops.base.case import Case
from ....vm.values import dtypes
from ..cases.values import without_masks
from .tolerance import PRECISIONS, widened

_DIGITS = {"float16": 11, "bfloat16": 8, "float32": 24, "complex64": 24}


@attrs.frozen
class Figures:
    """Those of one call, or a sum. The errors are over the finite float results of calls with no oddity."""

    results: int = 0
    most_ulps: float = 0
    ulps: float = 0
    """The sum over all elements."""
    squares: float = 0
    """The sum of the squared errors, each divided by the mean square of its right tensor."""
    longest_axis: int = 0
    elements: int = 0
    """Of the largest tensor."""
    rank: int = 0
    operands: int = 0
    strided: int = 0
    sequences: int = 0

    def __add__(self, other: "Figures") -> "Figures":
        summed = ("results", "ulps", "squares", "strided", "sequences")
        pairs = ((name, getattr(self, name), getattr(other, name)) for name in attrs.fields_dict(Figures))
        return Figures(**{name: a + b if name in summed else max(a, b) for name, a, b in pairs})

    @classmethod
    def of_call(cls, case: Case, results: list[Any]) -> "Figures":
        inputs = without_masks(case)
        shapes = [x.shape for x in inputs + results] or [()]
        return cls(
            longest_axis=max(max(shape, default=1) for shape in shapes),
            elements=max(map(math.prod, shapes)),
            rank=max(map(len, shapes)),
            operands=len(inputs),
            strided=any(not layout.startswith("same") for layout in case.layouts.values()),
        )

    @classmethod
    def of_errors(cls, got: Any, want: Any, op: Any) -> "Figures":
        """An error of no more than the floor, as from flushing to zero, counts as none."""
        if not (precision := PRECISIONS.get(dtypes.dtype(want.dtype))):
            return cls()
        if not (at := np.flatnonzero(got != want)).size:
            return cls(want.size)
        right, error = (
            abs(widened(want.ravel()[at])),
            abs(widened(got.ravel()[at]) - widened(want.ravel()[at])),
        )
        counts = np.isfinite(error) & ((error > precision.floor) | (right > precision.floor))
        some = widened(want.ravel()[:: 1 + want.size // 4096])
        scale = math.hypot(*abs(some[np.isfinite(some)]).tolist()) / math.sqrt(some.size)
        # Where terms mix or cancel, an element near zero has the error of a typical one.
        cancels = not isinstance(op, Elementwise) and np.real(some).min() < 0 < np.real(some).max()
        least = scale if cancels or getattr(op, "error_scale", "element") in ("tensor", "unit") else 0
        right, error = np.maximum(right[counts], max(least, precision.floor)), error[counts]
        ulps = np.ldexp(error, _DIGITS.get(want.dtype.name, 53) - np.frexp(right)[1])
        squares = np.square(error / scale).sum() if scale else 0
        most, total, squares = (min(float(x), 1e100) for x in (ulps.max(initial=0), ulps.sum(), squares))
        return cls(want.size, most, total, squares)

    def errors(self) -> dict[str, float] | None:
        if not self.results:
            return None
        mean, rms = self.ulps / self.results, math.sqrt(self.squares / self.results)
        return {"max_ulps": self.most_ulps, "mean_ulps": mean, "rms": rms}

    def covered(self) -> dict[str, int]:
        names = ("longest_axis", "elements", "rank", "operands", "strided", "sequences")
        return {name: int(getattr(self, name)) for name in names}
