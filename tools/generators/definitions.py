"""Write definitions.txt from the installed MindSpore: `python -m opvm.tools.generators.definitions`."""

import ctypes
import importlib
import json
from pathlib import Path

from ...registry import reference
from ..abi.arguments import KINDS
from ..bridge.building import built

DEFINITIONS = Path(__file__).parents[1] / "abi/definitions.txt"


def _kind(code: int) -> str:
    return KINDS[(code - 1) % len(KINDS) + 1] + "s" * (code > len(KINDS)) if code <= 3 * len(KINDS) else "any"


def listing() -> str:
    shim = ctypes.CDLL(str(built() / "shim.so"), ctypes.RTLD_GLOBAL)
    shim.opvm_definition.restype = ctypes.c_char_p
    mindspore = importlib.import_module("mindspore")
    modules = mindspore.ops.auto_generate.gen_ops_prim, mindspore.ops.operations
    names = sorted({*reference.names(), *(name for module in modules for name in vars(module))})
    found = ((name, json.loads(shim.opvm_definition(name.encode()))) for name in names)
    head = f"# The kinds of the inputs and results of MindSpore {mindspore.__version__}'s ops. Generated.\n"
    rows = ([name, *map(_kind, each[0]), "->", *map(_kind, each[1])] for name, each in found if each)
    return head + "".join(" ".join(row) + "\n" for row in rows)


if __name__ == "__main__":
    DEFINITIONS.write_text(listing(), encoding="utf-8")
