"""Builds the two small C++ libraries for the installed MindSpore."""

import importlib.util
import sys
from importlib import metadata
from importlib.machinery import ModuleSpec
from pathlib import Path

from ...registry import reference
from ...vm.errors import require
from ..abi.compiling import compiled

TESTED = "2.10.0"
"""The shim relies on the layout of MindSpore's C++ classes, which changes from release to release."""

_HEADERS = "include/mindspore/ops/kernel/cpu/op_plugin"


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
    sources = {
        here / "shim.cc": ["-O1", "-fvisibility=hidden", "-ldl", f"-I{headers}"],
        here / "plugin.cc": [],
    }
    return compiled("`opvm exec`", sources, {"ops.inc": names})
