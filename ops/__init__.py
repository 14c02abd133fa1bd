"""MindSpore's primitives. Every op in the registry is an attribute of this package."""

import pathlib
import re
import typing

from ..registry import UnknownOpError, reference
from .array.nested import ones_like, zeros_like

# Defining every class takes longer than most runs, so a module is imported when one of its ops is needed.
for _path in pathlib.Path(__file__).parent.glob("*/*.py"):
    for _name in re.findall(r"\n@register\n(?:@.*\n)*class (\w+)", _path.read_text(encoding="utf-8")):
        reference.announce(_name, f"{__name__}.{_path.parent.name}.{_path.stem}")


def __getattr__(name: str) -> typing.Any:
    if name == "__all__":
        return __dir__()
    try:
        return reference.primitive(name)
    except UnknownOpError as error:
        raise AttributeError(str(error)) from None


def __dir__() -> list[str]:
    return [*reference.names(), ones_like.__name__, zeros_like.__name__]
