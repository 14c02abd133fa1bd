"""The element types, and MindSpore's rule for mixing them."""

from collections.abc import Iterable
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import refusal
from . import hifloat

Number = bool | int | float | complex


class DType:
    """An element type. There is one object for each, named as in numpy and printed as in MindSpore."""

    def __init__(self, name: str, kind: str, itemsize: int, type_id: int, printed: str = "") -> None:
        self.name = name
        self.kind = kind  # numpy's letters: b, i, u, f, c; and q for integers that share a byte
        self.itemsize = itemsize
        self.type_id = type_id  # the integer that stands for this dtype in a MindSpore graph
        self._printed = printed or name.capitalize().replace("Uint", "UInt")

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        if self in _RECORDS:
            return np.dtype([(self.name, np.uint8)])
        if self in _OF_ML_DTYPES:
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, self.name))
        return np.dtype(self.name)

    def __repr__(self) -> str:
        return self._printed

    def __reduce__(self) -> tuple[Any, ...]:
        return dtype, (self.name,)


bool_ = DType("bool", "b", 1, 30)
int8 = DType("int8", "i", 1, 32)
int16 = DType("int16", "i", 2, 33)
int32 = DType("int32", "i", 4, 34)
int64 = DType("int64", "i", 8, 35)
uint8 = DType("uint8", "u", 1, 37)
uint16 = DType("uint16", "u", 2, 38)
uint32 = DType("uint32", "u", 4, 39)
uint64 = DType("uint64", "u", 8, 40)
float16 = DType("float16", "f", 2, 42)
float32 = DType("float32", "f", 4, 43)
float64 = DType("float64", "f", 8, 44)
bfloat16 = DType("bfloat16", "f", 2, 45, "BFloat16")
complex64 = DType("complex64", "c", 8, 51)
complex128 = DType("complex128", "c", 16, 52)
float8_e4m3fn = DType("float8_e4m3fn", "f", 1, 46, "Float8E4M3FN")
float8_e5m2 = DType("float8_e5m2", "f", 1, 47, "Float8E5M2")
hifloat8 = DType("hifloat8", "f", 1, 48, "HiFloat8")
qint4x2 = DType("qint4x2", "q", 1, 53, "Int4")

DTypes = tuple[DType, ...]
BOOL: DTypes = (bool_,)
SIGNED: DTypes = (int8, int16, int32, int64)
UNSIGNED: DTypes = (uint8, uint16, uint32, uint64)
HALVES: DTypes = (float16, bfloat16)
FLOATS: DTypes = (float16, bfloat16, float32, float64)
COMPLEX: DTypes = (complex64, complex128)
INTS: DTypes = SIGNED + UNSIGNED
REALS: DTypes = INTS + FLOATS
INEXACT: DTypes = FLOATS + COMPLEX
NUMBERS: DTypes = REALS + COMPLEX
ALL: DTypes = BOOL + NUMBERS
"""All those that ops compute in."""
FLOAT8: DTypes = (float8_e4m3fn, float8_e5m2, hifloat8)
QUANTISED: DTypes = (*FLOAT8, qint4x2)
"""These only store values. An op takes them only if it says so."""
KNOWN: DTypes = ALL + QUANTISED

_OF_ML_DTYPES = (bfloat16, float8_e4m3fn, float8_e5m2)
_RECORDS = (hifloat8, qint4x2)  # numpy lacks them, so each element is a record of one byte, named after them
_BY_NAME = {each.name: each for each in KNOWN}
_BY_NUMPY: dict[Any, DType] = {}  # numpy takes microseconds to spell a dtype's name
_OF_PYTHON = {bool: bool_, int: int64, float: float32, complex: complex64}
_RANK = {"b": 0, "i": 1, "u": 1, "q": 1, "f": 2, "c": 3}


_BY_PRINTED = {repr(each).lower(): each for each in KNOWN}


def dtype(like: Any) -> DType:
    """The dtype for a name such as "float32", a numpy dtype or scalar type, or a Python number type."""
    if isinstance(like, np.dtype):
        if like not in _BY_NUMPY:
            _BY_NUMPY[like] = dtype(like.names[0] if like.names and like.itemsize == 1 else like.name)
        return _BY_NUMPY[like]
    if isinstance(like, DType):
        return like
    if isinstance(like, str) and like in _BY_NAME:
        return _BY_NAME[like]
    if isinstance(like, type) and like in _OF_PYTHON:
        return _OF_PYTHON[like]
    if isinstance(like, type) and issubclass(like, np.generic):
        return dtype(np.dtype(like))
    raise TypeError(f"{like!r} is not a dtype; the dtypes are {names(KNOWN)}")


def of_mindspore(printed: object) -> DType:
    """The dtype that MindSpore prints in this way, in either case: "Int4" is qint4x2."""
    name = str(printed).lower()
    return dtype(_BY_PRINTED.get(name, name))


def names(dtypes: Iterable[DType]) -> str:
    return ", ".join(each.name for each in dtypes)


def promote(*operands: DType, weak: Iterable[DType] = ()) -> DType:
    """The dtype in which operands meet. `weak` ones, such as Python numbers, count only by their kind."""
    weak = tuple(weak)
    if not operands:
        return reduce(_promote_pair, weak)
    common = reduce(_promote_pair, operands)
    return reduce(_promote_pair, [each for each in weak if _RANK[each.kind] > _RANK[common.kind]], common)


def _promote_pair(a: DType, b: DType) -> DType:
    if a is not b and (a in QUANTISED or b in QUANTISED):
        raise refusal(f"{a.name} and {b.name} have no common dtype; cast one of them first", TypeError)
    low, high = sorted((a, b), key=lambda each: (_RANK[each.kind], each.itemsize))
    if low is float64 and high is complex64:
        return complex128
    if {low, high} == {float16, bfloat16}:
        return float32
    if {low.kind, high.kind} == {"i", "u"}:
        wide = dtype(np.promote_types(low.numpy, high.numpy))
        if wide not in INTS:
            raise refusal(f"no integer dtype holds both {a.name} and {b.name}", TypeError)
        return wide
    return high


def cast(value: Any, to: DType) -> NDArray[Any]:
    """`value` as an array of dtype `to`, as C converts: integers wrap, and an imaginary part is dropped.

    A float is rounded once. For qint4x2, each number is taken as a whole byte.
    """
    array = np.asarray(value)
    if array.dtype.names:
        if array.dtype == to.numpy:
            return array
        array = as_numbers(array)
    if array.dtype.kind == "c" and to.kind not in "cb":
        array = np.real(array)
    if to in _RECORDS:
        codes = hifloat.encoded(array.astype(np.float64)) if to is hifloat8 else array.astype(np.int8)
        return codes.view(to.numpy)
    if to in _OF_ML_DTYPES and array.itemsize > 2 and array.dtype != np.float32:
        array = _rounded_to_odd(array)
    if to is float16 and array.size > 4096 and array.dtype.char in "fd" and _has_tiny_values(array):
        return _to_float16(array)
    return array.astype(to.numpy, copy=False)


def as_numbers(array: NDArray[Any]) -> NDArray[Any]:
    """An array that numpy can compute on: an 8-bit float as float32, and the bytes of qint4x2 as int8."""
    if array.itemsize != 1 or array.dtype.kind in "biu":
        return array
    if not array.dtype.names:
        return array.astype(np.float32)
    return array.view(np.int8) if array.dtype == qint4x2.numpy else hifloat.decoded(array.view(np.uint8))


def misfits(array: NDArray[Any], to: DType) -> NDArray[Any]:
    """The elements that `to` cannot hold. A float may be rounded, but not to infinity, nor all to 0."""
    with np.errstate(all="ignore"):
        array, converted = as_numbers(array), as_numbers(cast(array, to))
        if to.kind in "fc":
            kept = np.isfinite(converted) | ~np.isfinite(array)
            kept &= to.kind == "c" or array.dtype.kind != "c" or np.imag(array) == 0
            kept &= converted.any() or array == 0
        else:
            kept = converted == array
            kept |= to is qint4x2 and converted.view(np.uint8) == array
    return array[~np.asarray(kept)]


def _rounded_to_odd(array: NDArray[Any]) -> NDArray[Any]:
    """ml_dtypes converts by way of float32. Setting its last bit if any was lost avoids false ties."""
    single = array.astype(np.float32)
    is_rounded_up = abs(single) > abs(array.astype(np.float64))
    towards_zero = single.view(np.uint32) - is_rounded_up
    return np.asarray(towards_zero | (single != array), np.uint32).view(np.float32)


def _has_tiny_values(array: NDArray[Any]) -> bool:
    """Judged by a sample. numpy takes ten times as long for each value that underflows in float16."""
    sample = abs(array.flat[:: array.size // 64 | 1])
    return int(np.count_nonzero((sample < 2**-14) & (sample > 0))) > 4


def _to_float16(array: NDArray[Any]) -> NDArray[Any]:
    """Adding a power of two that is 2**42 times as large rounds a float64 to the 11 bits of a float16."""
    size = np.minimum(abs(array), 2.0**16, dtype=np.float64)
    power = np.maximum(size, 2.0**-14).view(np.int64)
    power &= 0x7FF << 52
    power += 42 << 52
    size += power.view(np.float64)
    codes = ((power >> 42) + size.view(np.int64) - ((1023 - 14 + 42) << 10)).astype(np.uint16)
    half = (codes | np.signbit(array).astype(np.uint16) << 15).view(np.float16)
    is_nan = np.isnan(array)
    half[is_nan] = array[is_nan]
    return half
