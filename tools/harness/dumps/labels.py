"""The kernels whose files have the wrong dtype.

MindSpore's CPU runs some float16 kernels in float32, and dumps the first half of those bytes as float16. Only
the text form of the graph has both dtypes: a line with those of a node, and then one with its kernel's.
"""

import re
from pathlib import Path

from .tensors import dumped_name

MISLABELLED = "MindSpore ran it in another dtype than its files have, so they lack part of its data"
_NAME = re.compile(r"# Fullname with scope: \((.*)\)")
_OF_NODE, _OF_KERNEL = re.compile(r"Tensor\[(\w+)\]"), re.compile(r"\b([A-Z][A-Za-z]+\d*)x[A-Z]")


def mislabelled_nodes(path: Path) -> set[str]:
    """Their dumped names, from an .ir file."""
    found, types = set[str](), list[str]()
    for line in map(str.strip, path.read_text(errors="replace").splitlines() if path.is_file() else ()):
        if line.startswith("%"):
            types = []
        elif line.startswith(": ("):
            types.append(line)
        elif len(types) > 1 and (name := _NAME.match(line)):
            if any(map(_differ, types[0].split(" -> "), types[1].split(" -> "))):
                found.add(dumped_name(name[1]))
            types = []
    return found


def _differ(of_node: str, of_kernel: str) -> bool:
    used = set(_OF_KERNEL.findall(of_kernel))
    return bool(used) and "Unknown" not in used and not used.issuperset(_OF_NODE.findall(of_node))
