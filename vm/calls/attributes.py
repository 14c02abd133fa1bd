"""The attributes that an op's class declares, and the check of what its constructor is given."""

from collections.abc import Collection
from functools import cache
from typing import Any, get_type_hints

import attrs

from ..errors import refusal
from .signature import signature_of


def attribute_fields(op: type) -> tuple[Any, ...]:
    return attrs.fields(op) if attrs.has(op) else ()


@cache
def attribute_types(op: type) -> dict[str, Any]:
    """The annotation of each attribute, in the constructor's order."""
    hints = get_type_hints(op, include_extras=True)
    return {field.name: hints[field.name] for field in attribute_fields(op)}


def check_attributes(op: Any, positional: int, named: Collection[str]) -> None:
    """Refuse those that do not fit the constructor. Python's own message would name a base class."""
    maker = next(each for each in op.__mro__ if "__init__" in vars(each))
    if maker is not object and "__attrs_attrs__" not in vars(maker):  # written by hand
        return
    declared = attribute_types(op)
    needed = [field.name for field in attribute_fields(op)[positional:] if field.default is attrs.NOTHING]
    faults = [f"has no attribute `{name}`" for name in named if name not in declared]
    faults += ["is given too many attributes"] * (positional > len(declared))
    faults += [f"needs the attribute `{name}`" for name in needed if name not in named]
    if faults:
        usage = f"{op.__name__}({', '.join(declared)})({', '.join(signature_of(op).names)})"
        raise refusal(f"{op.__name__}: {faults[0]}; it is called as {usage}", TypeError)
