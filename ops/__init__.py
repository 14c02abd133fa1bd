"""MindSpore's primitives. Every op in the registry is an attribute of this package."""

import typing

from ..registry import UnknownOpError, reference
from .array.nested import ones_like, zeros_like


def __getattr__(name: str) -> typing.Any:
    if name == "__all__":
        return __dir__()
    try:
        return reference.primitive(name)
    except UnknownOpError as error:
        raise AttributeError(str(error)) from None


def __dir__() -> list[str]:
    return [*reference.names(), ones_like.__name__, zeros_like.__name__]
