"""Case files: one call on each line, in JSON. docs/test-files.md gives the format."""

import json
import math
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ....ops.base.case import Case
from ....registry import reference
from ....vm.errors import FormatError, ReferenceBug, require
from ....vm.formats.files import is_stream, replacing
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.monads import IO, Monad, U
from ...reports import check_version
from .lines import records
from .values import main_dtype

VERSION = 1
KEYS = ("version", "id", "op", "dtype", "attrs", "inputs", "output", "after", "raises", "why")
UNSPECIFIED = {"unspecified": True}
METHOD = "Tensor."
"""Starts the name of a Tensor method, which back ends do not implement."""


def encoded(value: Any) -> Any:
    """A plain value in the JSON of a case file."""
    if isinstance(value, np.ndarray):
        return {"dtype": value.dtype.name, "shape": list(value.shape), "data": _data(value)}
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
    if len(value) != 1 or not value.keys() <= _READERS.keys():
        raise ValueError(f"{reprlib.repr(value)} is not a value; a tensor has `dtype`, `shape` and `data`")
    [(key, content)] = value.items()
    return _READERS[key](content)


def _array(dtype: DType, shape: Any, data: Any) -> Any:
    is_shape = isinstance(shape, list) and all(type(size) is int and size >= 0 for size in shape)
    require(is_shape, f"`shape` must be a list of sizes, but is {reprlib.repr(shape)}")
    count = math.prod(shape)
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


def record_of(case: Case, writes: Sequence[int], answer: dict[str, Any]) -> dict[str, Any]:
    """The line for a case. `answer` has its `output` and `after`, or its `raises` and `why`."""
    inputs = encoded(case.args)
    for position in writes:
        if position < len(inputs) and isinstance(case.args[position], np.ndarray):
            inputs[position]["parameter"] = True
    attributes = {name: encoded(value) for name, value in case.attributes.items()}
    call = {"id": case.id, "op": case.op, "dtype": case.dtype, "attrs": attributes, "inputs": inputs}
    return {"version": VERSION, **call, **answer}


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
    for key in record:
        require(key in KEYS, f"unknown key {key!r}; the keys are {', '.join(KEYS)}")
    record = {"attrs": {}} | record
    for key, kind, words in (("op", str, "a name"), ("inputs", list, "a list"), ("attrs", dict, "an object")):
        require(isinstance(record.get(key), kind), f"a case needs `{key}`, {words}")
    args, attributes = decoded(record["inputs"]), {key: decoded(x) for key, x in record["attrs"].items()}
    why = str(record.get("why") or "it is marked so") if "raises" in record else None
    dtype = dtypes.dtype(record.get("dtype", main_dtype(args))).name
    name, place = str(record.get("id", f"{path.stem}-{number}")), f"{path}, line {number}"
    recorded = {key: record[key] for key in ("output", "after") if key in record}
    case = Case(args, attributes, why, record["op"], name, dtype, place=place, recorded=recorded)
    if not case.op.startswith(METHOD):
        reference.primitive(case.op)
        if not why:
            with suppress(ReferenceBug):  # the judge gets the same error, and reports it
                case.primitive()
    return case
