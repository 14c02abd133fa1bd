"""Checks the inputs of a run against the types that the program declares."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..errors import counted
from ..function import Function
from ..values.meta import MetaTensor
from ..values.tensor import Tensor, meta_of
from ..values.trees import mapped


def described_inputs(entry: Function) -> str:
    """Such as `x: float32[?, 3], n: int`."""
    return ", ".join(
        name if kind is None else f"{name}: {spelled_type(kind)}" for name, kind in entry.inputs.items()
    )


def spelled_type(kind: Any) -> str:
    if isinstance(kind, tuple):
        return f"({', '.join(map(spelled_type, kind))})"
    return kind.__name__ if isinstance(kind, type) else repr(kind)


def checked_inputs(entry: Function, inputs: Sequence[Any]) -> tuple[Any, ...]:
    """`inputs`, with a Tensor for each numpy array, and a number for a 0-d one where a number is declared."""
    if len(inputs) != len(entry.inputs):
        expected = f"{counted(len(entry.inputs), 'input')} ({described_inputs(entry)})"
        raise TypeError(f"the program takes {expected}, but got {len(inputs)}")
    inputs = mapped(lambda leaf: Tensor(leaf) if isinstance(leaf, np.ndarray) else leaf, tuple(inputs))
    declared = zip(entry.inputs.items(), inputs)
    return tuple(checked_value(f"the input `{name}`", kind, value) for (name, kind), value in declared)


def checked_value(subject: str, kind: Any, value: Any) -> Any:
    """`value` as its declared type has it."""
    error = TypeError
    if isinstance(kind, type) and isinstance(value, Tensor | np.generic) and not value.shape:
        value = value.item()
    if isinstance(kind, MetaTensor) and isinstance(value, Tensor):
        if kind.admits(meta_of(value)):
            return value
        error = ValueError if kind.dtype is value.dtype else TypeError
    elif isinstance(kind, tuple) and isinstance(value, tuple | list) and len(kind) == len(value):
        items = enumerate(zip(kind, value))
        return tuple(checked_value(f"item {i} of {subject}", *pair) for i, pair in items)
    elif kind is None:
        return value
    elif isinstance(kind, type) and isinstance(value, kind | int) and (kind is not bool or value in (0, 1)):
        return kind(value)
    raise error(f"{subject} must be {spelled_type(kind)}, but got {mapped(meta_of, value)!r}")
