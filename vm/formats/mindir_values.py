"""The values and types in a MindIR file, in the encodings of all versions."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ..context import allowed
from ..values import dtypes
from ..values.dtypes import DType
from ..values.meta import MetaTensor
from ..values.monads import IO, U
from ..values.tensor import Tensor, wrap
from .payloads import check_size

# Attributes and tensors number their element types alike.
_NAMES = (
    "? float32 uint8 int8 uint16 int16 int32 int64 ? bool float16 float64 uint32 uint64 complex64 complex128"
)
_DTYPES = {code: dtypes.dtype(name) for code, name in enumerate(_NAMES.split()) if name != "?"}
_DTYPES |= {16: dtypes.bfloat16, 17: dtypes.float64, 18: dtypes.qint4x2}
_STRING, _BOOL, _UINT64, _TENSOR, _TENSORS, _TUPLE, _LIST, _DICT, _SCALAR = 8, 9, 13, 17, 19, 20, 21, 22, 39
_FUNCTOR = 38
_SINGLETONS = {23: U, 24: IO, 25: None}
_OLD_SINGLETONS = {"Monad:UMonad": U, "Monad:IOMonad": IO, "none": None}
_PYTHON_TYPES = {"b": bool, "i": int, "u": int, "f": float}


class Unreadable(ValueError):
    """A kind of value that opvm has no use for. That matters only if a run needs it."""


def dtype_of(tensor: Any) -> DType:
    if tensor.data_type not in _DTYPES:
        raise Unreadable(f"a tensor has the unsupported element type {tensor.data_type}")
    return _DTYPES[tensor.data_type]


def value_of(attribute: Any, level: int = 0) -> Any:
    allowed().check_nesting(level)
    inner = partial(value_of, level=level + 1)
    kind, label = attribute.type, attribute.ref_attr_name
    if kind in _SINGLETONS or label in _OLD_SINGLETONS:
        return _SINGLETONS[kind] if kind in _SINGLETONS else _OLD_SINGLETONS[label]
    if kind in (_TUPLE, _LIST):
        return (tuple if kind == _TUPLE else list)(map(inner, attribute.values))
    if kind == _DICT and all(pair.values for pair in attribute.values):
        return {pair.name: inner(pair.values[0]) for pair in attribute.values}
    if kind == _FUNCTOR:
        return attribute.functor.name, *map(inner, attribute.functor.values)
    items = _items(attribute)
    if "[" in label:
        return _nested(label, iter(items))
    if not items:
        raise Unreadable(f"a constant has the unsupported kind {kind}")
    return items[0]


def _items(attribute: Any) -> list[Any]:
    """The scalars or tensors of an attribute, whichever of its fields holds them."""
    for field, content in attribute.ListFields():
        items = [content] if len(field.name) == 1 else content
        if field.name in ("t", "tensors"):
            return [_tensor(item) if item.HasField("raw_data") else dtype_of(item) for item in items]
        if field.name in ("s", "strings") and attribute.type == _STRING:
            return [item.decode(errors="replace") for item in items]
        if field.name in ("i", "ints") and attribute.type in (_BOOL, _UINT64):
            return [bool(item) if attribute.type == _BOOL else item % 2**64 for item in items]
        if field.name in ("i", "ints", "f", "floats", "d", "doubles"):
            return list(items)
    return []


def _tensor(proto: Any) -> Tensor:
    dtype, data = dtype_of(proto), proto.raw_data
    check_size(proto.name or "a constant", dtype, proto.dims, len(data))
    return wrap(np.frombuffer(data, dtype.numpy).reshape(tuple(proto.dims)))


def _nested(label: str, items: Iterator[Any]) -> Any:
    """Old files give a sequence as flat items and a pattern like `scalar:Tuple[value1,value2,],`."""
    open_sequences: list[tuple[type, list[Any]]] = [(list, [])]
    for token in re.findall(r"Tuple\[|List\[|\]|\w+", label.partition(":")[2]):
        if token.endswith("["):
            open_sequences.append((list if token == "List[" else tuple, []))
            allowed().check_nesting(len(open_sequences) - 1)
        elif token != "]":
            open_sequences[-1][1].append(next(items, None))
        elif len(open_sequences) > 1:
            kind, content = open_sequences.pop()
            open_sequences[-1][1].append(kind(content))
    if len(open_sequences) > 1 or not open_sequences[0][1]:
        raise Unreadable(f"a sequence has the damaged pattern {label!r}")
    return open_sequences[0][1][0]


def type_of(attribute: Any) -> Any:
    """A declared type. Those of monads and functions, and whatever else is no data, are None."""
    kind, label = attribute.type, attribute.ref_attr_name
    if kind in (_TUPLE, _LIST):
        return None if attribute.seq_info.is_dyn_len else tuple(map(type_of, attribute.values))
    if "[" in label or not attribute.tensors:  # old files give no usable type for a tuple's other items
        return None
    declared = tensor_type(attribute.tensors[0])
    return _PYTHON_TYPES.get(declared.dtype.kind) if declared and kind == _SCALAR else declared


def tensor_type(proto: Any) -> MetaTensor | None:
    if proto.data_type not in _DTYPES:
        return None
    shape = None if -2 in proto.dims else [None if size < 0 else size for size in proto.dims]
    return MetaTensor(_DTYPES[proto.data_type], shape)
