"""Case files: one call on each line, in JSON. docs/test-files.md gives the format."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import attrs

from ....ops.base.case import Case, Incoming
from ....ops.base.draw import FLAVOURS
from ....registry import reference
from ....vm.errors import FormatError, ReferenceBug, require
from ....vm.formats.files import is_stream, replacing
from ....vm.values import dtypes
from ...reports import check_version
from .codec import decoded, described, encoded, read_float, require_keys
from .described import LONG_FLAVOURS
from .layouts import check_layouts
from .lines import records
from .recipes import made, stated, tensors_of
from .values import main_dtype

VERSION = 2
CALL_KEYS = ("dtype", "attrs", "inputs", "layouts", "dy", "flavour")
KEYS = ("version", "id", "op", *CALL_KEYS, "before", "output", "after", "raises", "why")
UNSPECIFIED = {"unspecified": True}
METHOD = "Tensor."
"""Starts the name of a Tensor method, which back ends do not implement."""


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
    if case.flavour not in ("", "plain"):
        record["flavour"] = case.flavour
    if case.layouts:
        record["layouts"] = {str(number): layout for number, layout in case.layouts.items()}
    return record | ({"dy": {"draw": case.dy.flavour, "seed": case.dy.seed}} if case.dy else {})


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


def is_case_file(path: Path | str) -> bool:
    """Whether a file that is given as a model holds calls, and not a program."""
    return Path(path).suffix.lower() == ".jsonl"


def valid_calls(path: Path) -> list[Case]:
    calls = [call for case in read_cases(path) for call in case.calls if not case.why]
    calls = [call for call in calls if not call.op.startswith(METHOD)]
    require(calls, f"{path}: there is no valid call of an op in it", FormatError)
    return calls


def _case(path: Path, line: str, number: int) -> Case:
    try:
        record = json.loads(line, parse_float=read_float)
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not one JSON object: {error.msg} at column {error.colno}") from None
    require(isinstance(record, dict), "a case must be a JSON object")
    check_version(record.get("version", 1), VERSION)
    require_keys(record, KEYS)
    require(isinstance(record.get("op"), str), "a case needs `op`, a name")
    require(isinstance(record.get("before", []), list), "`before` must be a list of calls")
    for call in record.get("before", ()):
        require_keys(call, CALL_KEYS)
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
    flavour = record.get("flavour", "")
    require(flavour in ("", *FLAVOURS, *LONG_FLAVOURS), f"{flavour!r} is not a flavour")
    layouts = {int(key): layout for key, layout in record["layouts"].items()}
    case = attrs.evolve(
        blank, args=args, attributes=attributes, dtype=dtype, layouts=layouts, flavour=flavour
    )
    if "dy" in record:
        require_keys(record["dy"], ("draw", "seed"))
        require(hasattr(reference.primitive(case.op), "of"), f"`dy` is for a gradient, and {case.op} is none")
        dy = described({"dtype": dtype, "shape": [], "draw": "plain"} | record["dy"])
        case = attrs.evolve(case, dy=Incoming(record["dy"].get("draw", "plain"), dy.seed))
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
