"""Tells whether the Python values that a trace baked in are still the same."""

import functools
import sys
import types
from collections import deque
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from ..primitive import Primitive
from ..values.dtypes import Number
from ..values.tensor import Tensor, meta_of
from .cell import Cell

_DEPTH = 3  # how far plain objects and helper functions are followed; containers and Cells always are
_LIBRARIES = sys.stdlib_module_names | {"opvm", "numpy"}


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
        return meta_of(arguments), getattr(arguments, "requires_grad", None), arguments._origin is None
    if isinstance(arguments, tuple | list):
        return type(arguments), *map(signature, arguments)
    if isinstance(arguments, dict):
        return dict, *((key, signature(value)) for key, value in arguments.items())
    return fingerprint(arguments)


def fingerprint(value: Any, depth: int = _DEPTH, seen: dict[int, Any] | None = None) -> Hashable:
    """Equal while `value`, and what it refers to, stays the same. The data of tensors does not count."""
    seen = {} if seen is None else seen
    if isinstance(value, Number | str | bytes | slice | np.generic | None):
        return type(value), repr(value)
    if isinstance(value, Tensor):
        return _Same(value), signature(value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, hash(value.tobytes())
    if isinstance(value, Primitive) and not value.random:
        return value
    if id(value) in seen:
        return None
    seen[id(value)] = value
    if isinstance(value, tuple | list | dict | set | deque):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return type(value), *(fingerprint(item, depth, seen) for item in items)
    if isinstance(value, types.MethodType):
        return fingerprint(value.__self__, depth, seen), fingerprint(value.__func__, depth, seen)
    depth -= not isinstance(value, Cell)
    return _Same(value), *(fingerprint(part, depth, seen) for part in (_parts(value) if depth >= 0 else ()))


def cells_in(value: Any) -> list[Cell]:
    """The Cells that `value` refers to."""
    seen: dict[int, Any] = {}
    fingerprint(value, seen=seen)
    return [each for each in seen.values() if isinstance(each, Cell)]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, types.FunctionType):
        for cell in value.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # a variable that has no value yet
                continue
        if _is_users(value.__globals__.get("__name__")):
            names = _global_names(value.__code__)
            found = [value.__globals__.get(name) for name in names]
            yield from (*found, value.__defaults__, value.__kwdefaults__)
            for module in found:  # as in `config.scale`
                if isinstance(module, types.ModuleType) and _is_users(module.__name__):
                    yield from map(vars(module).get, names)
    elif isinstance(value, functools.partial):
        yield from (value.func, *value.args, *value.keywords.values())
    elif isinstance(value, type):
        yield from _class_members(value)
    elif isinstance(value, property):
        yield value.fget
    elif not isinstance(value, types.ModuleType | Primitive):
        # A jitted function keeps its traces in attributes, and they are no part of what it means.
        wrapped = getattr(value, "__dict__", {}).get("__wrapped__")
        yield from [wrapped] if wrapped else getattr(value, "__dict__", {}).values()
        for member in _class_members(type(value)):
            is_slot = isinstance(member, types.MemberDescriptorType)
            yield getattr(value, member.__name__, None) if is_slot else member


def _class_members(kind: type) -> Iterator[Any]:
    for base in kind.__mro__:
        if _is_users(base.__module__):
            for name, member in vars(base).items():
                if name == "__call__" or not name.startswith("__"):
                    yield getattr(member, "__func__", member)  # of a static method or a class method


def _is_users(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in _LIBRARIES


@functools.lru_cache(maxsize=1024)
def _global_names(code: types.CodeType) -> tuple[str, ...]:
    inner = (
        name for each in code.co_consts if isinstance(each, types.CodeType) for name in _global_names(each)
    )
    return tuple(dict.fromkeys([*code.co_names, *inner]))
