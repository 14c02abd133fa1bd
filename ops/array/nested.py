"""The two functions of `ops` that are not primitives."""

from typing import Any

from ...vm.values.lowering import op
from ...vm.values.trees import mapped


def _like(name: str, value: Any, dtype: Any) -> Any:
    return mapped(lambda leaf: op(name)(leaf if dtype is None else leaf.astype(dtype)), value)


def ones_like(input: Any, *, dtype: Any = None) -> Any:
    """Ones for a tensor, or for each tensor of nested tuples and lists."""
    return _like("OnesLike", input, dtype)


def zeros_like(input: Any, *, dtype: Any = None) -> Any:
    """Zeros for a tensor, or for each tensor of nested tuples and lists."""
    return _like("ZerosLike", input, dtype)
