"""HiFloat8, from "Ascend HiFloat8 Format for Deep Learning": its precision tapers off away from 1.

After the sign, a prefix says how many of the other bits are the exponent, and the rest are the mantissa.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_EXPONENT_BITS = {"11": 4, "10": 3, "01": 2, "001": 1, "0001": 0}
_SIGN = _NAN = 0x80  # there is no negative zero
_INFINITY = 0x6F  # in place of the largest number


def _magnitude(code: int) -> float:
    bits = f"{code:07b}"
    for prefix, width in _EXPONENT_BITS.items():
        if bits.startswith(prefix):
            exponent, mantissa = bits[len(prefix) :][:width], bits[len(prefix) + width :]
            # The exponent has a sign of its own, and then a leading 1 that is not stored.
            power = int("-" * int(exponent[0]) + "1" + exponent[1:], 2) if width else 0
            return int("1" + mantissa, 2) * 2.0 ** (power - len(mantissa))
    return 2.0 ** (code - 23) if code else 0.0


@cache
def _magnitudes() -> NDArray[Any]:
    return np.array([_magnitude(code) for code in range(_SIGN)])


def decoded(codes: NDArray[Any]) -> NDArray[Any]:
    """The float32 values of these bytes."""
    values = np.concatenate([_magnitudes(), -_magnitudes()], dtype=np.float32)
    values[[_INFINITY, _SIGN | _INFINITY, _NAN]] = np.inf, -np.inf, np.nan
    return np.asarray(values[codes])


def encoded(x: NDArray[Any]) -> NDArray[Any]:
    """The bytes of the nearest values. A tie goes away from zero, and an overflow to infinity."""
    order = _magnitudes().argsort().astype(np.uint8)
    ladder = _magnitudes()[order]
    codes = order[np.searchsorted((ladder[:-1] + ladder[1:]) / 2, abs(x), side="right")]
    return np.where(np.isnan(x), _NAN, np.where((x < 0) & (codes > 0), codes | _SIGN, codes)).astype(np.uint8)
