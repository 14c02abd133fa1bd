"""The dtypes that long computations run in, and that their results get."""

import numpy as np

from ..base import INEXACT, Array, DType, cast, dtypes

_ACCUMULATORS = {"f": np.float64, "c": np.complex128, "i": np.int64, "u": np.uint64, "b": np.int64}


def accumulator(x: Array) -> type[np.generic]:
    """The widest dtype of the kind of `x`.

    numpy sums pairwise only along a contiguous axis; along another, a long float32 total drifts.
    """
    return _ACCUMULATORS[x.dtype.kind]


def widest(x: Array) -> Array:
    return x.astype(accumulator(x), copy=False)


def double(x: Array) -> Array:
    """`x` in float64 or complex128."""
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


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
