"""Builds the two small C++ libraries on first use, and keeps them in the user's cache."""

import hashlib
import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path

from ...registry import reference
from ...vm.errors import require

TESTED = "2.10.0"
"""The shim relies on the layout of MindSpore's C++ classes, which changes from release to release."""

_HEADERS = "include/mindspore/ops/kernel/cpu/op_plugin"
_SOURCES = {"shim": ["-O1", "-fvisibility=hidden", "-ldl"], "plugin": []}
_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-D_GLIBCXX_USE_CXX11_ABI=0")


def tested_mindspore(spec: ModuleSpec | None) -> Path:
    """The folder of the MindSpore that an import has found."""
    advice = f"pip install mindspore=={TESTED}"
    require(sys.platform == "linux", "`opvm exec` works only on Linux")
    if not (spec and spec.origin):
        raise ValueError(f"`opvm exec` needs MindSpore: {advice}")
    folder = Path(spec.origin).parent
    installed = metadata.distributions(name="mindspore", path=[str(folder.parent)])
    found = next((each.version for each in installed), f"in {folder}")
    require(found == TESTED, f"`opvm exec` is not tested with MindSpore {found}: {advice}")
    return folder


def built() -> Path:
    """The folder with shim.so and plugin.so."""
    headers, here = tested_mindspore(importlib.util.find_spec("mindspore")) / _HEADERS, Path(__file__).parent
    names = "".join(f"OP({name})\n" for name in sorted(reference.names()) if name[0].isupper())
    parts = [TESTED, os.uname().machine, names, *((here / f"{each}.cc").read_text() for each in _SOURCES)]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opvm").absolute()
    folder = cache / f"shim-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
    if all((folder / f"{each}.so").exists() for each in _SOURCES):
        return folder
    compiler = _compiler()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:  # another run may build them at the same time
        Path(scratch, "ops.inc").write_text(names)
        for name, flags in _SOURCES.items():
            command = [*compiler, here / f"{name}.cc", *_FLAGS, *flags, f"-I{headers}", "-I.", "-o", "new.so"]
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
            require(not done.returncode, f"{compiler[0]} cannot build {name}.cc:\n{done.stderr[-2000:]}")
            Path(scratch, "new.so").replace(folder / f"{name}.so")
    return folder


def _compiler() -> list[str]:
    name, *options = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    advice = "install g++, as with `apt install g++`, or name another one in CXX"
    require(path := shutil.which(name), f"`opvm exec` needs a C++ compiler, and there is no {name}: {advice}")
    return [os.path.abspath(str(path)), *options]
