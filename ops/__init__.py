"""MindSpore's primitives. Every op in the registry is an attribute of this package."""

import importlib
import pkgutil
import typing

from ..registry import UnknownOpError, reference
from .array.nested import ones_like, zeros_like

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    importlib.import_module(_module.name)


def __getattr__(name: str) -> typing.Any:
    if name == "__all__":
        return __dir__()
    try:
        return reference.primitive(name)
    except UnknownOpError as error:
        raise AttributeError(str(error)) from None


def __dir__() -> list[str]:
    return [*reference.names(), ones_like.__name__, zeros_like.__name__]
