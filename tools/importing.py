"""Imports a user's Python file, package or module, and says where its code has failed."""

import importlib
import importlib.util
import os
import sys
import sysconfig
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any


def imported(source: Path | str) -> ModuleType:
    """It is found as by `python FILE` or `python -m MODULE`, but does not run as `__main__`."""
    if isinstance(source, str):
        sys.path.insert(0, os.getcwd())
        return importlib.import_module(source)
    sys.path.insert(0, str(source.parent))
    if source.is_dir():
        return _loaded(source.name, source / "__init__.py")
    if not (source.parent / "__init__.py").is_file():
        return _loaded(source.stem, source)
    package = ModuleType("_package")  # for its relative imports, without the rest that __init__.py imports
    package.__path__ = [str(source.parent)]
    sys.modules[package.__name__] = package
    return _loaded(f"{package.__name__}.{source.stem}", source)


def _loaded(name: str, path: Path) -> ModuleType:
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    for each in (name, name.rpartition(".")[2]):
        sys.modules.setdefault(each, module)  # a file called math.py must not replace that module
    spec.loader.exec_module(module)
    return module


def described(error: BaseException) -> str:
    """An exception in one line, with the last place in the user's own code that it came through."""
    ours = (str(Path(__file__).parents[1] / package) for package in ("vm", "ops", "registry", "tools"))
    others = (*ours, sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<")
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(others)
    ]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}{place}"
