"""A strict comparison of a result with what was expected."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import vm


class _Defaults(NamedTuple):
    tolerance: float
    ulp: float
    smallest: float


_SINGLE, _DOUBLE = _Defaults(1e-4, 2**-23, 2**-149), _Defaults(1e-5, 2**-52, 2**-1074)
_DEFAULTS = {
    "bfloat16": _Defaults(8e-3, 2**-7, 2**-133),
    "float16": _Defaults(1e-3, 2**-10, 2**-24),
    "float32": _SINGLE,
    "complex64": _SINGLE,
}


class Mismatch(AssertionError, ValueError):
    """A result is not what was expected."""


def compare(
    output: Any,
    expect: Any,
    rtol: float | None = None,
    atol: float | None = None,
    *,
    check_dtype: bool = True,
) -> None:
    """Raise unless `output` has the structure, shapes, dtypes and values of `expect`.

    Floats may differ by `atol + rtol * |expect|`, and NaN equals NaN. `rtol` defaults to 1e-4 for float32,
    1e-3 for float16, 8e-3 for bfloat16 and 1e-5 for float64, and `atol` to that times the largest expected
    value, or of 1 if that is less. By default a zero or a wrong sign passes only within 16 ulps of the
    largest. Integers and bools must be equal.
    """
    __tracebackhide__ = True
    for where, got, want in _pairs(output, expect, "output"):
        if problem := _difference(got, want, rtol, atol, check_dtype):
            raise Mismatch(f"{where}: {problem}")


def _pairs(output: Any, expect: Any, where: str) -> Any:
    if isinstance(output, dict) and isinstance(expect, dict) and output.keys() == expect.keys():
        return [pair for key in output for pair in _pairs(output[key], expect[key], f"{where}[{key!r}]")]
    if isinstance(output, tuple | list) and isinstance(expect, tuple | list) and len(output) == len(expect):
        return [pair for i, both in enumerate(zip(output, expect)) for pair in _pairs(*both, f"{where}[{i}]")]
    return [(where, output, expect)]


def _described(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"a sequence of {len(value)}"
    return f"a tensor of shape {value.shape}" if hasattr(value, "shape") else repr(value)


def _difference(got: Any, want: Any, rtol: float | None, atol: float | None, check_dtype: bool) -> str | None:
    typed, numeric = vm.Tensor | np.ndarray | np.generic, bool | int | float | complex
    if not (isinstance(got, typed | numeric) and isinstance(want, typed | numeric)):
        is_same = type(got) is type(want) and not isinstance(got, tuple | list | dict) and got == want
        return None if is_same else f"got {_described(got)}, but expected {_described(want)}"
    a, b = np.asarray(got), np.asarray(want)
    if a.shape != b.shape:
        return f"got the shape {a.shape}, but expected {b.shape}"
    if check_dtype and isinstance(got, typed) and isinstance(want, typed):
        # As arrays, hifloat8 and qint4x2 have the dtypes of their values.
        both = (got, want) if isinstance(got, vm.Tensor) and isinstance(want, vm.Tensor) else (a, b)
        ours, theirs = (each.dtype.name for each in both)
        if ours != theirs:
            return f"got the dtype {ours}, but expected {theirs} (check_dtype=False allows that)"
    if a.dtype.kind in "biu" or (b.dtype.kind in "biu" and isinstance(want, typed)):
        error = np.asarray(abs(a.astype(object) - b.astype(object)))
        error = np.where(error == error, error, np.inf)  # a NaN is the worst
        return _summary(np.asarray(error != 0), error, a, b, "")
    default = max(_DEFAULTS.get(each.dtype.name, _DOUBLE) for each in (a, b))
    wide = np.complex128 if "c" in (a.dtype.kind, b.dtype.kind) else np.float64
    with np.errstate(all="ignore"):
        x, y = a.astype(wide), b.astype(wide)
        rtol = default.tolerance if rtol is None else rtol
        atol, at_zero = _default_atols(y, default) if atol is None else (atol, atol)
        error = np.nan_to_num(abs(x - y), nan=np.inf, posinf=np.inf)
        is_lost = (np.abs(y) > at_zero) & ((x / y).real < 0.01) & ~np.isclose(x, y, rtol, at_zero)
        wrong = ~np.isclose(x, y, rtol, atol, equal_nan=True) | is_lost
    stricter = f", and {at_zero:.2g} for a zero or a wrong sign" * (at_zero < atol)
    words = f" (rtol {rtol:g}, atol {atol:g}{stricter})"
    return _summary(np.asarray(wrong), np.asarray(error), a, b, words)


def _default_atols(want: NDArray[Any], default: _Defaults) -> tuple[float, float]:
    """The `atol` for any element, and the stricter one for an element that is zero or has the wrong sign."""
    largest = float(abs(want[np.isfinite(want)]).max(initial=0)) or 1
    atol = max(default.tolerance * min(largest, 1), default.smallest)
    return atol, min(atol, 16 * default.ulp * largest)


def _summary(wrong: NDArray[Any], error: NDArray[Any], a: Any, b: Any, tolerances: str) -> str | None:
    if not wrong.any():
        return None
    at = tuple(map(int, np.unravel_index(np.where(wrong, error, -1).argmax(), wrong.shape)))
    return (
        f"{wrong.sum()} of {wrong.size} elements differ{tolerances}; the worst is at {list(at)}: "
        f"got {a[at]}, expected {b[at]}, off by {error[at]:.6g}"
    )
