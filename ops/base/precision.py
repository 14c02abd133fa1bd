"""The dtypes that long computations run in, and that their results get."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from ...vm.calls.annotations import Array
from ...vm.context import jitter
from ...vm.values import dtypes
from ...vm.values.dtypes import INEXACT, DType, cast
from .shapes import Axes

_ACCUMULATORS = {"f": np.float64, "c": np.complex128, "i": np.int64, "u": np.uint64, "b": np.int64}
_WIDER = {"f": np.float64, "F": np.complex128, "d": np.longdouble, "D": np.clongdouble}

Formula = TypeVar("Formula", bound=Callable[..., Any])


def accumulator(x: Array) -> type[np.generic]:
    """The widest dtype of the kind of `x`.

    numpy sums pairwise only along a contiguous axis; along another, a long float32 total drifts.
    """
    return x.dtype.type if x.dtype.char in "gG" else _ACCUMULATORS[x.dtype.kind]


def total(x: Array, axes: Axes | int | None, keepdims: bool = False) -> Array:
    """A sum that loses nothing to its running total."""
    return x.sum(axes, accumulator(x), keepdims=keepdims)


def widest(x: Array) -> Array:
    """`x` in its `accumulator`."""
    return x.astype(accumulator(x), copy=False)


def double(x: Array) -> Array:
    """`x` in float64 or complex128, unless `wider` has taken it further."""
    return x.astype(accumulator(x) if x.dtype.kind in "fc" else np.float64, copy=False)


def wider(x: Any) -> Any:
    """Floats in the next dtype, which has more digits and a far greater range. The rest stays as it is."""
    is_array = isinstance(x, np.ndarray | np.generic)
    return x.astype(_WIDER[x.dtype.char]) if is_array and x.dtype.char in _WIDER else x


def full_range(formula: Formula) -> Formula:
    """Decorate a formula in which a step may overflow or underflow though the result does not.

    Only if a step does is the formula run again, on `wider` arguments.
    """

    @wraps(formula)
    def run(*args: Any, **keywords: Any) -> Any:
        try:
            with np.errstate(over="raise", under="raise"):
                return formula(*args, **keywords)
        except FloatingPointError:
            return formula(*map(wider, args), **keywords)

    return run  # pyright: ignore[reportReturnType]


def patched(y: Array, where: Array, formula: Callable[..., Array], *args: Array) -> Array:
    """The fresh array `y`, with the elements `where` replaced by `formula` of the `wider` arguments there."""
    if not where.any():
        return y
    result = np.ravel(y)
    chosen, *flat = (np.broadcast_to(each, np.shape(y)).ravel() for each in (where, *args))
    at = np.flatnonzero(chosen)  # several times as fast as indexing each array by the mask
    result[at] = formula(*(wider(arg[at]) for arg in flat))
    return result.reshape(np.shape(y))


def rounding_error(x: Array, like_data: bool = False) -> Array | float:
    """0, except while the judge measures what rounding can do.

    Add it to an intermediate value that a kernel must round, if no change of the inputs has the same effect.
    The value is kept in float32 at least, unless it is rounded `like_data`.
    """
    return error(x, like_data) if (error := jitter.get()) else 0.0


def widened(x: Array) -> Array:
    """`x` in double precision if it is inexact. Integers stay as they are."""
    return double(x) if dtypes.dtype(x.dtype) in INEXACT else x


def float_for(dtype: DType) -> DType:
    """The dtype of a fractional result: float64 for integers of 64 bits, and float32 for shorter ones."""
    return dtype if dtype in INEXACT else dtypes.float64 if dtype.itemsize == 8 else dtypes.float32


def real_for(dtype: DType) -> DType:
    return {dtypes.complex64: dtypes.float32, dtypes.complex128: dtypes.float64}.get(dtype, dtype)


def complex_for(dtype: DType) -> DType:
    return dtypes.promote(dtype, dtypes.complex64)


def converted(x: Array, dtype: DType | None) -> Array:
    """`x` rounded to `dtype` if one is given, in a dtype that numpy computes in."""
    if dtype is None:
        return x
    x = cast(x, dtype)
    return cast(x, dtypes.float32) if dtype in INEXACT and dtype.itemsize == 2 else x


def cast_like(value: Array, x: Array) -> Array:
    return cast(value, dtypes.dtype(x.dtype))
