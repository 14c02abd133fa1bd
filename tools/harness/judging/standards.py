"""Published accuracy standards, which `--standard` applies beside the judge's own tolerances.

CANN's numbers are those of section 4.4 of `docs/spec/benchmark_spec.md` in its repository `cann-bench`.
"""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from .tolerance import widened


@attrs.frozen
class _Limits:
    mean: float
    """The bound on the mean relative error. That on each element's is ten times as much."""
    small: float
    """A correct value below this has a bound on its absolute error instead."""
    small_error: float
    """That bound."""
    cancelled: float
    """A value below this is taken for the difference of larger ones."""


_SINGLE = _Limits(2.0**-13, 2.0**-14, 2.0**-30, 2.0**-8)  # also for the wider dtypes, as in cann-bench
_HALVES = {
    "float16": _Limits(2.0**-10, 2.0**-11, 2.0**-16, 2.0**-5),
    "bfloat16": _Limits(2.0**-7, 2.0**-8, 2.0**-16, 2.0**-3),
}


@np.errstate(over="ignore", invalid="ignore")
def cann(got: NDArray[Any], exact: NDArray[Any], benchmark: NDArray[Any]) -> str | None:
    """How a float result breaks CANN's rule, as the rest of a sentence about an output, or None.

    `exact` is the answer in float64, rounded once, and `benchmark` the answer in the working precision.
    Elements at which `got` or `exact` is not finite are left out.
    """
    limits = _HALVES.get(got.dtype.name, _SINGLE)
    got, exact, benchmark = (widened(each).ravel() for each in (got, exact, benchmark))
    finite = np.isfinite(got) & np.isfinite(exact)
    if not finite.all():
        got, exact, benchmark = got[finite], exact[finite], benchmark[finite]
    size, error = abs(exact), abs(got - exact)
    relative, largest = error / (size + 1e-7), 10 * limits.mean
    if not size.size or (relative.mean() < limits.mean and relative.max() < largest):
        return None

    # Each range of values now has a rule of its own. A benchmark that overflows excuses nothing.
    usual_error = np.where(np.isfinite(benchmark), abs(benchmark - exact), 0)
    far, usually_far = relative >= largest, usual_error / (size + 1e-7) >= largest
    small = size < limits.small
    cancelled = ~small & (size < limits.cancelled) & (abs(got) < limits.cancelled)
    ordinary = ~small & ~cancelled

    if (far & ordinary).any() and not (usually_far & ordinary).any():
        return _broken(f"the largest relative error is {_over(relative[ordinary].max(), largest)}")
    near = relative[ordinary & ~far]
    if near.size and near.mean() >= limits.mean:
        return _broken(f"the mean relative error is {_over(near.mean(), limits.mean)}")
    too_far = f"have a relative error of {largest:.2g} or more"
    return (
        _too_many(ordinary, far, usually_far, f"values {too_far}")
        or _too_many(cancelled, far, usually_far, f"values below {limits.cancelled:.2g} {too_far}")
        or _too_many(
            small,
            error > limits.small_error,
            usual_error > limits.small_error,
            f"values below {limits.small:.2g} are off by more than {limits.small_error:.2g}",
        )
    )


def _too_many(among: NDArray[Any], misses: NDArray[Any], usual: NDArray[Any], what: str) -> str | None:
    """A kernel may miss twice as often as the benchmark does, and twice if that never misses."""
    count, allowed = np.count_nonzero(misses & among), 2 * max(np.count_nonzero(usual & among), 1)
    return _broken(f"{count:,} {what}, and at most {allowed:,} may") if count > allowed else None


def _over(error: float, bound: float) -> str:
    return f"{error:.3g}, and must be under {bound:.3g}"


def _broken(how: str) -> str:
    return f" breaks CANN's rule: {how}"
