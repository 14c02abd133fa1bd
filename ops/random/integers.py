"""Which integers a dtype holds exactly."""

from ..base import *

_DIGITS = {dtypes.bool_: 0, dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}


def whole_numbers(dtype: DType) -> tuple[int, int]:
    """The ends of the range in which `dtype` holds every integer."""
    require_dtype(dtype, BOOL + REALS)
    if dtype in _DIGITS:
        return (0 if dtype in BOOL else -(2 ** _DIGITS[dtype])), 2 ** _DIGITS[dtype]
    limits = np.iinfo(dtype.numpy)
    return int(limits.min), int(limits.max)


def require_holds(dtype: DType, low: int, high: int) -> None:
    """`dtype` holds every integer from `low` up to, but without, `high`."""
    least, most = whole_numbers(dtype)
    holds = (least <= low) & (high - 1 <= most)
    require(holds, f"{dtype.name} does not hold the integers from {low} up to {high}")
