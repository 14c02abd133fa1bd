"""What the quantised ops share: rounding to the levels of a dtype, and the forms that a scale comes in."""

from ..base import *

Rounding = Annotated[
    Literal["ROUND", "TRUNC", "FLOOR", "CEIL"], Codes({0: "ROUND", 1: "TRUNC", 2: "FLOOR", 3: "CEIL"})
]
Scale = Annotated[np.ndarray, Role((*FLOATS, dtypes.int64, dtypes.uint64))]
"""Floats, or integers with the bits of a float32 in their low half."""

LARGEST = {dtypes.int8: 127, dtypes.float8_e4m3fn: 448, dtypes.float8_e5m2: 57344, dtypes.hifloat8: 32768}
_ROUNDERS = {"ROUND": np.rint, "TRUNC": np.trunc, "FLOOR": np.floor, "CEIL": np.ceil}
_UNITS = {dtypes.float16: 2.0**-10, dtypes.bfloat16: 2.0**-7}


def quantised(x: Array, dtype: DType = dtypes.int8, rounding: str = "ROUND") -> Array:
    """`x` in `dtype`, saturating at its ends. In int8, a NaN becomes 0."""
    if dtype is dtypes.int8:
        return cast(_ROUNDERS[rounding.upper()](np.nan_to_num(np.clip(x, -128, 127))), dtype)
    return cast(np.clip(x, -LARGEST[dtype], LARGEST[dtype]), dtype)


def dequantised(x: Array, scale: Array | None, offset: Array | None) -> Array:
    """`(x + offset) * scale`, in which either may be None."""
    x = x if offset is None else x + offset
    return x if scale is None else x * scale


def reconciled_levels(result: Array, answer: Array, x: Array, error: Array) -> Array:
    """`result`, with `answer` where it is the level nearest to a value within `error` of `x`, as at a tie."""
    low, high = (as_numbers(quantised(end, dtypes.dtype(result.dtype))) for end in (x - error, x + error))
    return np.where((low <= (levels := as_numbers(result))) & (levels <= high), answer, result)


def unit_of(x: Array) -> float:
    """The relative error of two roundings to the half float of `x`, or else of a few steps in float32."""
    return _UNITS.get(dtypes.dtype(x.dtype), 2.0**-20)


def factors(scale: Array) -> Array:
    """The values of a `Scale`, in float64."""
    if scale.dtype.kind not in "iu":
        return double(scale)
    has_offset = (scale.astype(np.uint64) & np.uint64(0x1FF << 37)).any()
    require(not has_offset, "a scale with an offset packed into bits 37 to 45 is not supported")
    return double(scale.astype(np.uint32).view(np.float32))


def or_else(default: float, x: Array | None) -> Any:
    """An optional tensor in float64."""
    return default if x is None else double(x)


def require_per_column(shape: Shape, **tensors: MetaTensor | None) -> None:
    """Each of the named tensors has one value, or one for each column of a tensor of `shape`."""
    require_broadcasts_to((*(1 for _ in shape[1:]), *shape[-1:]), **tensors)


def draw_scale(draw: Draw, low: float, high: float, shape: Shape, dtype: DType) -> Array:
    """A sample of a `Scale`."""
    if dtype in FLOATS:
        return draw.between(low, high, shape, dtype)
    first, last = np.array([low, high], np.float32).view(np.int32).tolist()
    return draw.between(first, last, shape, dtype)
