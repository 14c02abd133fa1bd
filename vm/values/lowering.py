"""Tensor's methods call primitives, which live in a layer above and are found by name."""

from functools import cache
from typing import Any

from ...registry import reference


@cache
def op(name: str) -> Any:
    """The op of this name, with its default attributes."""
    return reference.primitive(name)()


def configured(name: str, **attributes: Any) -> Any:
    return reference.primitive(name)(**attributes)
