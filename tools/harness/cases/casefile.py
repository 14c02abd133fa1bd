"""Case files: one call on each line, in JSON. docs/test-files.md gives the format."""

import json
import math
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.draw import Source
from ....registry import reference
from ....vm.errors import FormatError, ReferenceBug, require
from ....vm.formats.files import is_stream, replacing
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.monads import IO, Monad, U
from ...reports import check_version
from .layouts import check_layouts
from .lines import records
from .recipes import MOST_ELEMENTS, Drawn, Picked, made, stated, tensors_of
from .values import main_dtype

VERSION = 2
CALL_KEYS = ("dtype", "attrs", "inputs", "layouts", "dy")
KEYS = ("version", "id", "op", *CALL_KEYS, "before", "output", "after", "raises", "why")
UNSPECIFIED = {"unspecified": True}
METHOD = "Tensor."
"""Starts the name of a Tensor method, which back ends do not implement."""


def encoded(value: Any) -> Any:
    """A plain value in the JSON of a case file."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": list(value.shape), "data": _data(value)}
    if isinstance(value, Drawn):
        source = {
            "bounds": list(value.source.bounds),
            "rules": list(value.source.rules),
            "axis": value.source.axis,
        }
        given = {key: x for key, x in source.items() if x not in ([], None)}
        return {
            "dtype": value.dtype.name,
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


def _data(array: Any) -> list[Any]:
    if array.dtype.kind == "c":
        return [[_float(each.real), _float(each.imag)] for each in array.ravel()]
    return array.ravel().tolist() if array.dtype.kind in "biu" else list(map(_float, array.ravel()))


def _float(number: Any) -> float | str:
    short = float(str(number))  # the fewest digits that its own dtype reads back
    return short if math.isfinite(short) else str(short)


def _read_float(written: Any) -> float:
    """Python takes `1e999` for infinity."""
    number = float(written)
    is_meant = not math.isinf(number) or "inf" in str(written).lower()
    require(is_meant, f"{reprlib.repr(written)} is too large for a float")
    return number


_READERS = {
    "type": dtypes.dtype,
    "float": _read_float,
    "complex": lambda pair: complex(*map(_read_float, pair)),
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
        return _described(value)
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


def _described(value: dict[str, Any]) -> Drawn | Picked:
    own = ("from", "ordered") if "from" in value else ("dtype", "draw", "bounds", "rules", "axis")
    _require_keys(value, (*own, "shape", "seed", "parameter"))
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


def _require_keys(record: Any, keys: Sequence[str]) -> None:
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
        limits = np.iinfo(dtype.numpy) if dtype.kind != "b" else None
        low, high = (int(limits.min), int(limits.max)) if limits else (0, 1)
        misfits = [x for x in data if not (isinstance(x, int | float) and low <= x <= high and x == int(x))]
    if misfits:
        raise ValueError(f"{reprlib.repr(misfits[0])} is not a value of {dtype.name}")
    with np.errstate(all="ignore"):
        return np.array(data, dtype.numpy).reshape(shape)


def record_of(case: Case, answer: dict[str, Any]) -> dict[str, Any]:
    """The line for a case. `answer` has its `output` and `after`, or its `raises` and `why`."""
    before = {"before": list(map(_call_record, case.before))} if case.before else {}
    return {"version": VERSION, "id": case.id, "op": case.op, **_call_record(case), **before, **answer}


def _call_record(case: Case) -> dict[str, Any]:
    inputs = encoded(case.args)
    for position in stated(case).primitive().access.writes:
        if position < len(inputs) and hasattr(case.args[position], "shape"):
            inputs[position]["parameter"] = True
    attributes = {name: encoded(value) for name, value in case.attributes.items()}
    record = {"dtype": case.dtype, "attrs": attributes, "inputs": inputs}
    if case.layouts:
        record["layouts"] = {str(number): layout for number, layout in case.layouts.items()}
    return record | ({"dy": {"draw": case.dy[0], "seed": case.dy[1]}} if case.dy else {})


def require_case_file(path: Path) -> None:
    """Cases are added only to a new file, or to an existing case file."""
    if path.is_file() and not is_stream(path):
        read_cases(path)


def add_cases(path: Path, cases: Iterable[dict[str, Any]]) -> None:
    """The cases that the file has already stay in it, since they may still fail."""
    kept = list(records(path, lambda line, _: line)) if path.is_file() and not is_stream(path) else []
    lines = dict.fromkeys([*kept, *map(json.dumps, cases)])
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        file.write("".join(f"{line}\n" for line in lines).encode())


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """Each file, and the .jsonl files in and below each folder."""
    for path in paths:
        found = sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]
        require(found, f"{path}: there is no .jsonl file in this folder", FormatError)
        yield from found


def read_cases(path: Path) -> list[Case]:
    return list(records(path, partial(_case, path)))


def _case(path: Path, line: str, number: int) -> Case:
    try:
        record = json.loads(line, parse_float=_read_float)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not one JSON object: {error.msg} at column {error.colno}") from None
    require(isinstance(record, dict), "a case must be a JSON object")
    check_version(record.get("version", 1), VERSION)
    _require_keys(record, KEYS)
    require(isinstance(record.get("op"), str), "a case needs `op`, a name")
    require(isinstance(record.get("before", []), list), "`before` must be a list of calls")
    for call in record.get("before", ()):
        _require_keys(call, CALL_KEYS)
    name, place = str(record.get("id", f"{path.stem}-{number}")), f"{path}, line {number}"
    why = str(record.get("why") or "it is marked so") if "raises" in record else None
    blank = Case((), {}, None, record["op"], name, place=place)
    before = tuple(_call(blank, call) for call in record.get("before", ()))
    recorded = {key: record[key] for key in ("output", "after") if key in record}
    return _call(attrs.evolve(blank, why=why, recorded=recorded, before=before), record)


def _call(blank: Case, record: dict[str, Any]) -> Case:
    record = {"attrs": {}, "layouts": {}} | record
    for key, kind in (("inputs", list), ("attrs", dict), ("layouts", dict)):
        require(
            isinstance(record.get(key), kind),
            f"a case needs `{key}`, {'a list' if kind is list else 'an object'}",
        )
    args, attributes = decoded(record["inputs"]), {key: decoded(x) for key, x in record["attrs"].items()}
    dtype = dtypes.dtype(record.get("dtype", main_dtype(args))).name
    require(
        all(key.isdecimal() for key in record["layouts"]),
        "each key of `layouts` must be the number of a tensor",
    )
    layouts = {int(key): layout for key, layout in record["layouts"].items()}
    case = attrs.evolve(blank, args=args, attributes=attributes, dtype=dtype, layouts=layouts)
    if "dy" in record:
        _require_keys(record["dy"], ("draw", "seed"))
        require(hasattr(reference.primitive(case.op), "of"), f"`dy` is for a gradient, and {case.op} is none")
        dy = _described({"dtype": dtype, "shape": [], "draw": "plain"} | record["dy"])
        case = attrs.evolve(case, dy=(record["dy"].get("draw", "plain"), dy.seed))
    if layouts:
        check_layouts(
            layouts, tensors_of(made(attrs.evolve(case, layouts={}, before=())) if case.dy else case)
        )
    if not case.op.startswith(METHOD):
        reference.primitive(case.op)
        if not case.why:
            with suppress(ReferenceBug):  # the judge gets the same error, and reports it
                stated(case).primitive()
    return case
