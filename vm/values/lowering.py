"""Tensor's methods call primitives, which live in a layer above and are found by name."""

from functools import cache, lru_cache
from typing import Any

from ...registry import reference


@cache
def op(name: str) -> Any:
    """The op of this name, with its default attributes."""
    return reference.primitive(name)()


def configured(name: str, **attributes: Any) -> Any:
    if all(type(value) in (bool, int) for value in attributes.values()):
        return _kept(name, **attributes)
    return reference.primitive(name)(**attributes)


@lru_cache(maxsize=256, typed=True)
def _kept(name: str, **attributes: Any) -> Any:
    return reference.primitive(name)(**attributes)
