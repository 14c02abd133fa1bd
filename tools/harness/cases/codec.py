"""The values of a case file, to and from JSON. docs/test-files.md gives the format."""

import math
import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ....ops.base.draw import Source, triangle
from ....vm.errors import require
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.monads import IO, Monad, U
from .described import MOST_ELEMENTS, Drawn, Picked


def encoded(value: Any) -> Any:
    """A plain value in the JSON of a case file."""
    if isinstance(value, np.ndarray) and _is_large_triangle(value):
        value = Drawn(value.dtype, value.shape, Source("triangle"), 0)
    if isinstance(value, np.ndarray):
        return {"dtype": dtypes.dtype(value.dtype).name, "shape": list(value.shape), "data": _data(value)}
    if isinstance(value, Drawn):
        source = {
            "bounds": list(value.source.bounds),
            "rules": list(value.source.rules),
            "axis": value.source.axis,
        }
        given = {key: x for key, x in source.items() if x not in ([], None)}
        return {
            "dtype": dtypes.dtype(value.dtype).name,
            "shape": list(value.shape),
            "draw": value.source.kind,
            "seed": value.seed,
        } | given
    if isinstance(value, Picked):
        return {
            "from": encoded(value.values),
            "shape": list(value.shape),
            "seed": value.seed,
            "ordered": list(value.ordered),
        }
    if isinstance(value, tuple | list):
        items = list(map(encoded, value))
        return items if isinstance(value, tuple) else {"list": items}
    if isinstance(value, dict):
        return {"dict": [encoded(item) for item in value.items()]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, complex):
        return {"complex": [_float(value.real), _float(value.imag)]}
    if isinstance(value, DType | Monad):
        return {"type" if isinstance(value, DType) else "monad": value.name}
    if isinstance(value, slice):
        return {"slice": [value.start, value.stop, value.step]}
    if value is ...:
        return {"ellipsis": True}
    return value if isinstance(value, bool | int | float | str | None) else {"other": repr(value)}


def _is_large_triangle(x: Any) -> bool:
    is_large_mask = x.ndim > 1 and x.size >= 2**20 and x.dtype.kind in "biu"
    return is_large_mask and np.array_equal(x, triangle(x.shape, x.dtype))


def _data(array: Any) -> list[Any]:
    array = dtypes.as_numbers(array)
    if array.dtype.kind == "c":
        return [[_float(each.real), _float(each.imag)] for each in array.ravel()]
    return array.ravel().tolist() if array.dtype.kind in "biu" else list(map(_float, array.ravel()))


def _float(number: Any) -> float | str:
    short = float(str(number))  # the fewest digits that its own dtype reads back
    return short if math.isfinite(short) else str(short)


def read_float(written: Any) -> float:
    """Python takes `1e999` for infinity."""
    number = float(written)
    is_meant = not math.isinf(number) or "inf" in str(written).lower()
    require(is_meant, f"{reprlib.repr(written)} is too large for a float")
    return number


_READERS = {
    "type": dtypes.dtype,
    "float": read_float,
    "complex": lambda pair: complex(*map(read_float, pair)),
    "list": lambda items: list(map(decoded, items)),
    "dict": lambda items: dict(map(decoded, items)),
    "slice": lambda bounds: slice(*bounds),
    "ellipsis": lambda _: ...,
    "monad": lambda name: (U, IO)[("U", "IO").index(name)],
}


def decoded(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if value.keys() - {"parameter"} == {"dtype", "shape", "data"}:
        return _array(dtypes.dtype(value["dtype"]), value["shape"], value["data"])
    if {"draw", "from"} & value.keys():
        return described(value)
    if len(value) != 1 or not value.keys() <= _READERS.keys():
        raise ValueError(f"{reprlib.repr(value)} is not a value; a tensor has `dtype`, `shape` and `data`")
    [(key, content)] = value.items()
    return _READERS[key](content)


def _sizes(written: Any, key: str = "shape") -> tuple[int, ...]:
    is_shape = isinstance(written, list) and all(type(size) is int and size >= 0 for size in written)
    require(is_shape, f"`{key}` must be a list of sizes, but is {reprlib.repr(written)}")
    return tuple(written)


def _seed(written: Any) -> int:
    require(
        type(written) is int and written >= 0, f"`seed` must be 0 or a positive integer, but is {written!r}"
    )
    return written


def described(value: dict[str, Any]) -> Drawn | Picked:
    own = ("from", "ordered") if "from" in value else ("dtype", "draw", "bounds", "rules", "axis")
    require_keys(value, (*own, "shape", "seed", "parameter"))
    shape, seed = _sizes(value.get("shape")), _seed(value.get("seed", 0))
    require(math.prod(shape) <= MOST_ELEMENTS, f"shape {list(shape)} has over {MOST_ELEMENTS:,} elements")
    if "from" in value:
        require(
            isinstance(values := decoded(value["from"]), np.ndarray), "`from` must be a tensor with `data`"
        )
        tensor = Picked(values, shape, seed, _sizes(value.get("ordered", []), "ordered"))
    else:
        for key, kind in (("draw", str), ("bounds", list), ("rules", list)):
            require(
                isinstance(value.get(key, kind()), kind),
                f"`{key}` must be a {'name' if kind is str else 'list'}",
            )
        bounds, axis = tuple(value.get("bounds", ())), value.get("axis")
        require(all(type(each) in (int, float) for each in bounds), "`bounds` must be a list of numbers")
        require(axis in (None, *range(-len(shape), len(shape))), f"shape {list(shape)} has no axis {axis!r}")
        source = Source(value["draw"], bounds, tuple(value.get("rules", ())), axis)
        tensor = Drawn(dtypes.dtype(value.get("dtype")).numpy, shape, source, seed)
    tensor.check()
    return tensor


def require_keys(record: Any, keys: Sequence[str]) -> None:
    require(isinstance(record, dict), "a case must be a JSON object")
    for key in record:
        require(key in keys, f"unknown key {key!r}; the keys are {', '.join(keys)}")


def _array(dtype: DType, shape: Any, data: Any) -> Any:
    count = math.prod(_sizes(shape))
    require(
        isinstance(data, list) and len(data) == count, f"shape {shape} needs a flat `data` of {count} items"
    )
    if dtype.kind in "fc":
        data = list(map(_READERS["complex" if dtype.kind == "c" else "float"], data))
        misfits = dtypes.misfits(np.array(data), dtype).tolist()
    else:
        limits = np.iinfo(np.int8 if dtype.kind == "q" else dtype.numpy) if dtype.kind != "b" else None
        low, high = (int(limits.min), int(limits.max)) if limits else (0, 1)
        misfits = [x for x in data if not (isinstance(x, int | float) and low <= x <= high and x == int(x))]
    if misfits:
        raise ValueError(f"{reprlib.repr(misfits[0])} is not a value of {dtype.name}")
    with np.errstate(all="ignore"):
        return dtypes.cast(np.array(data, None if dtype in dtypes.QUANTISED else dtype.numpy), dtype).reshape(
            shape
        )
