"""Builds small C++ libraries on first use, and keeps them in the user's cache."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...vm.errors import require

OLD_STRINGS = "-D_GLIBCXX_USE_CXX11_ABI=0"
"""MindSpore is built with this flag, which changes the layout of `std::string`."""
_FLAGS = ("-std=c++17", "-shared", "-fPIC", OLD_STRINGS)


def compiled(user: str, sources: Mapping[Path, Sequence[str]], headers: Mapping[str, str]) -> Path:
    """A folder with a .so for each source, which is built with its own flags and may include `headers`.

    `user` says in a message what needs the compiler.
    """
    parts = [
        platform.machine(),
        dict(headers),
        [(path.read_text(), flags) for path, flags in sources.items()],
    ]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opvm").absolute()
    folder = cache / f"shim-{hashlib.sha256(repr(parts).encode()).hexdigest()[:16]}"
    if all((folder / f"{path.stem}.so").exists() for path in sources):
        return folder
    compiler = _compiler(user)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:  # another run may build them at the same time
        for name, text in headers.items():
            Path(scratch, name).write_text(text)
        for path, flags in sources.items():
            command = [*compiler, path, *_FLAGS, *flags, "-I.", "-o", "new.so"]
            done = subprocess.run(command, cwd=scratch, capture_output=True, text=True, errors="replace")
            require(not done.returncode, f"{compiler[0]} cannot build {path.name}:\n{done.stderr[-2000:]}")
            Path(scratch, "new.so").replace(folder / f"{path.stem}.so")
    return folder


def _compiler(user: str) -> list[str]:
    name, *options = shlex.split(os.environ.get("CXX", "")) or ["c++"]
    advice = "install g++, as with `apt install g++`, or name another one in CXX"
    require(path := shutil.which(name), f"{user} needs a C++ compiler, and there is no {name}: {advice}")
    return [os.path.abspath(str(path)), *options]
