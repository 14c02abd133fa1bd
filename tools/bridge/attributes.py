"""What MindSpore keeps with a primitive, and does not pass among a kernel's inputs."""

from functools import cache
from typing import Any

from ...registry import reference
from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ...vm.formats.binder import spellings
from ...vm.values import dtypes
from ..abi.arguments import definitions

Attributes = tuple[tuple[str, Any], ...]
BATCH_RANK = "batch_rank"
"""vmap sets it. So many axes in front of each tensor hold calls of their own."""


@cache
def attribute_names(name: str) -> list[str]:
    """Those to ask for. A constant argument of an old-style op may have become an attribute."""
    op, definition = reference.primitive(name), definitions().get(name)
    declared, arguments = attribute_types(op), signature_of(op).names
    if definition and len(definition.inputs) >= len(arguments) + len(declared):
        return [BATCH_RANK]
    return [BATCH_RANK, *spellings(op), *(() if definition else arguments[1:])]


def frozen(value: Any) -> Any:
    """MindSpore's value of an attribute as ours, which can be a key."""
    if isinstance(value, tuple | list):
        return tuple(map(frozen, value))
    is_plain = value is None or isinstance(value, int | float | str)
    return value if is_plain else dtypes.of_mindspore(value)
