"""Finds the class of a back end from its name on the command line."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import attrs

from .base import Backend, BackendError
from .kernels import Kernels
from .library import Library

PLUGINS = "opvm.backends"
"""The entry-point group of back ends. Each entry is a subclass of `Backend`."""

LIBRARY_SUFFIXES = {".so", ".dylib", ".dll"}


@attrs.frozen
class Recipe:
    """How a worker makes a back end."""

    name: str
    kind: type[Backend]
    keywords: dict[str, Any]

    def make(self) -> Backend:
        return self.kind(**self.keywords)


def locate(name: str, mode: str = "pynative") -> Recipe:
    """The back end that `name` stands for. This imports a plugin's module, but not the user's kernels."""
    kind, keywords = _find(name)
    if mode not in kind.modes:
        raise BackendError(f"{name} has no mode {mode!r}; it runs in {', '.join(kind.modes)}")
    return Recipe(name, kind, keywords | {"mode": mode})


def _find(name: str) -> tuple[type[Backend], dict[str, Any]]:
    plugins, path = entry_points(group=PLUGINS), Path(name)
    if name in plugins.names:
        try:
            return plugins[name].load(), {}
        except ImportError as error:
            raise BackendError(f"the back end {name} cannot be imported: {error}") from None
    is_library = not LIBRARY_SUFFIXES.isdisjoint(path.suffixes)
    if path.is_file() and is_library:
        return Library, {"path": path.absolute()}
    if path.is_file() and path.suffix == ".py":
        return Kernels, {"source": path.absolute()}
    if not (is_library or path.is_file() or path.suffix == ".py") and name.replace(".", "_").isidentifier():
        return Kernels, {"source": name}
    cause = "is not a back end" if path.exists() else "does not exist"
    raise BackendError(
        f"{name} {cause}; give a Python file or module, a shared library, "
        f"or one of: {', '.join(sorted(plugins.names))}"
    )
