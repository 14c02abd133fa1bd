"""Tells whether the Python values that a trace baked in are still the same."""

import functools
import types
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ..primitive import Primitive
from ..values.dtypes import Number
from ..values.tensor import Tensor, meta_of
from .cell import Cell

_DEPTH = 3  # how far plain objects and helper functions are followed; containers and Cells always are


class _Same:
    """Equal only for one object, which it keeps alive."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.value is self.value

    def __hash__(self) -> int:
        return id(self.value)


def signature(arguments: Any) -> Hashable:
    """What a trace depends on in the arguments: the types of tensors, and all of anything else."""
    if isinstance(arguments, Tensor):
        return meta_of(arguments), arguments._updates_in_place, arguments._origin is None
    if isinstance(arguments, tuple | list):
        return type(arguments), *map(signature, arguments)
    if isinstance(arguments, dict):
        return dict, *((key, signature(value)) for key, value in arguments.items())
    return fingerprint(arguments)


def fingerprint(value: Any, depth: int = _DEPTH, seen: set[int] | None = None) -> Hashable:
    """Equal while `value`, and what it refers to, stays the same. The data of tensors does not count."""
    seen = set() if seen is None else seen
    if isinstance(value, Number | str | bytes | slice | np.generic | None):
        return type(value), repr(value)
    if isinstance(value, Tensor):
        return _Same(value), meta_of(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hash(value.tobytes())
    if isinstance(value, Primitive) and not value.random:
        return value
    if id(value) in seen:
        return None
    seen.add(id(value))
    if isinstance(value, tuple | list | dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return type(value), *(fingerprint(item, depth, seen) for item in items)
    if isinstance(value, types.MethodType):
        return fingerprint(value.__self__, depth, seen), fingerprint(value.__func__, depth, seen)
    depth -= not isinstance(value, Cell)
    return _Same(value), *(fingerprint(part, depth, seen) for part in (_parts(value) if depth >= 0 else ()))


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, types.FunctionType):
        for cell in value.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # a variable that has no value yet
                continue
        if value.__globals__.get("__name__", "").partition(".")[0] != "opvm":
            yield from (value.__globals__.get(name) for name in _global_names(value.__code__))
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif not isinstance(value, type | types.ModuleType | Primitive):
        # A jitted function keeps its traces in attributes, and they are no part of what it means.
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        yield from [wrapped] if wrapped else getattr(value, "__dict__", {}).values()
        yield getattr(type(value), "construct", None)


@functools.lru_cache(maxsize=1024)
def _global_names(code: types.CodeType) -> tuple[str, ...]:
    inner = (
        name for each in code.co_consts if isinstance(each, types.CodeType) for name in _global_names(each)
    )
    return tuple(dict.fromkeys([*code.co_names, *inner]))
