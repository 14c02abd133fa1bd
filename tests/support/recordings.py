"""The answers in tests/data, which come from MindSpore, PyTorch or an independent calculation."""

import json

import numpy as np
from opvm import vm

from .values import DATA

FILES = sorted(DATA.glob("*cases/*.jsonl"))
CASES = dict.fromkeys(path.stem for path in FILES)


def cases_of(name):
    paths = (path for path in FILES if path.stem == name)
    return [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]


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
