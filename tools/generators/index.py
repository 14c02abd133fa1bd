"""The registry's index of the built-in ops, so that only the modules that a run needs are imported."""

import importlib
import pkgutil
import textwrap
from itertools import groupby

from ... import ops
from ...registry import reference

HEAD = '''"""The built-in ops in each module of `opvm.ops`. docs/generate_ops.py writes this file."""

# fmt: off
MODULES = {
'''


def builtin_ops() -> list[type]:
    """Every class that the source registers, whether or not the index has it yet, by module and name."""
    for module in pkgutil.walk_packages(ops.__path__, f"{ops.__name__}."):
        importlib.import_module(module.name)
    found = (op for op in reference.defined() if op.__module__.startswith(f"{ops.__name__}."))
    return sorted(found, key=lambda op: (op.__module__, op.__name__))


def index() -> str:
    entries = []
    for module, group in groupby(builtin_ops(), lambda op: op.__module__.removeprefix(f"{ops.__name__}.")):
        lines = textwrap.wrap(" ".join(op.__name__ for op in group), 98 - len(module))
        entries.append(f'    "{module}": "' + ' "\n        "'.join(lines) + '",\n')
    return HEAD + "".join(entries) + "}\n"
