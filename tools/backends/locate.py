"""Finds a back end from its name on the command line."""

import re
from collections.abc import Callable
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

import attrs

from .base import Backend, BackendError, with_mode
from .kernels import python_backend
from .libraries.library import Library

PLUGINS = "opvm.backends"
"""The entry-point group of back ends. Each entry is a subclass of `Backend`."""

LIBRARY_SUFFIXES = {".so", ".dylib", ".dll"}
_SYMBOLS = re.compile(r"(.+):(\w+(?:=\w+)?(?:,\w+(?:=\w+)?)*)")


@attrs.frozen
class Recipe:
    """How a worker makes a back end."""

    name: str
    make: Callable[[], Backend]


def split(name: str) -> tuple[str, str]:
    """The file or the module, and the symbols or the class that follow it after a colon."""
    found = None if Path(name).exists() else _SYMBOLS.fullmatch(name)
    return (found[1], found[2]) if found else (name, "")


def locate(name: str, mode: str = "pynative") -> Recipe:
    """The back end that `name` stands for. This imports a plugin's module, but not the user's kernels."""
    plugins, (source, inner) = entry_points(group=PLUGINS), split(name)
    if name in plugins.names:
        try:
            return Recipe(name, partial(with_mode(plugins[name].load(), mode, name), mode=mode))
        except ImportError as error:
            raise BackendError(f"the back end {name} cannot be imported: {error}") from None
    path = Path(source)
    is_library = not LIBRARY_SUFFIXES.isdisjoint(path.suffixes)
    if path.is_file() and is_library:
        return Recipe(name, partial(with_mode(Library, mode, name), path.absolute(), mode, _symbols(inner)))
    is_module = (
        not (is_library or path.is_file() or path.suffix == ".py") and source.replace(".", "_").isidentifier()
    )
    if is_module or (path.is_file() and path.suffix == ".py") or (path / "__init__.py").is_file():
        return Recipe(
            name, partial(python_backend, source if is_module else path.absolute(), mode, inner or None)
        )
    cause = "is not a back end" if path.exists() else "does not exist"
    raise BackendError(
        f"{source} {cause}; give a Python file or module, a shared library, "
        f"or one of: {', '.join(sorted(plugins.names))}"
    )


def _symbols(text: str) -> dict[str, str]:
    """The function for each op, from `Function=Op,Other`."""
    pairs = [(each.rpartition("=")[2], each.partition("=")[0]) for each in text.split(",") if each]
    if len(dict(pairs)) < len(pairs):
        raise BackendError(f"{text}: two functions are given for one op, so test them in two runs")
    return dict(pairs)
