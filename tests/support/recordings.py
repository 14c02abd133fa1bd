"""The answers in tests/data/cases, which come from MindSpore or from an independent calculation."""

import json

import numpy as np
from opvm import vm

from .values import DATA

CASES = {path.stem: path for path in sorted((DATA / "cases").glob("*.jsonl"))}


def cases_of(name):
    return [json.loads(line) for line in CASES[name].read_text(encoding="utf-8").splitlines()]


def decoded(value):
    if isinstance(value, list):
        return tuple(map(decoded, value))
    if not isinstance(value, dict):
        return value
    if "data" in value:
        dtype = vm.dtype(value["dtype"])
        parse = {"c": lambda pair: complex(*map(float, pair)), "f": float}.get(dtype.kind, int)
        tensor = vm.Tensor(np.array(list(map(parse, value["data"])), dtype.numpy).reshape(value["shape"]))
        return vm.Parameter(tensor, name="p") if value.get("parameter") else tensor
    [(key, content)] = value.items()
    readers = {"type": vm.dtype, "float": float, "list": lambda items: list(map(decoded, items))}
    return slice(*content) if key == "slice" else readers[key](content) if key in readers else ...
