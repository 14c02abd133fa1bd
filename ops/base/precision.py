"""The dtypes that long computations run in, and that their results get."""

import numpy as np

from ...vm.annotations import Array
from ...vm.values import dtypes
from ...vm.values.dtypes import INEXACT, DType, cast
from .shapes import Axes

_ACCUMULATORS = {"f": np.float64, "c": np.complex128, "i": np.int64, "u": np.uint64, "b": np.int64}


def accumulator(x: Array) -> type[np.generic]:
    """The widest dtype of the kind of `x`.

    numpy sums pairwise only along a contiguous axis; along another, a long float32 total drifts.
    """
    return _ACCUMULATORS[x.dtype.kind]


def total(x: Array, axes: Axes | int | None, keepdims: bool = False) -> Array:
    """A sum that loses nothing to its running total."""
    return x.sum(axes, accumulator(x), keepdims=keepdims)


def widest(x: Array) -> Array:
    """`x` in its `accumulator`."""
    return x.astype(accumulator(x), copy=False)


def double(x: Array) -> Array:
    """`x` in float64 or complex128."""
    return x.astype(np.complex128 if x.dtype.kind == "c" else np.float64, copy=False)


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
