"""Write catalogue.json from the installed MindSpore: `python -m opvm.tools.generators.catalogue`."""

import importlib
import inspect
import json
import pkgutil
from collections import defaultdict
from typing import Any

from ..coverage.catalogue import FILE, FORMAT, VERSION

GENERATED = "generated"


def _home(primitive: type, modules: dict[str, Any]) -> str:
    """The module that defines a primitive. A generated one belongs to the public module that offers it."""
    own, name = primitive.__module__.rpartition(".")[2], primitive.__name__
    if own in modules:
        return own
    offering = [home for home, module in modules.items() if vars(module).get(name) is primitive]
    return min(offering, key=lambda home: (home.startswith("_"), home), default=GENERATED)


def catalogue() -> dict[str, Any]:
    mindspore = importlib.import_module("mindspore")
    package = importlib.import_module("mindspore.ops.operations")
    modules = {
        each.name: importlib.import_module(f"{package.__name__}.{each.name}")
        for each in pkgutil.iter_modules(package.__path__)
        if not each.ispkg
    }
    others = ("auto_generate.gen_ops_prim", "operations.manually_defined")
    sources = [*(importlib.import_module(f"mindspore.ops.{name}") for name in others), *modules.values()]
    base = mindspore.ops.Primitive
    found = {
        name: each
        for module in (*sources, package)  # of two with one name, the public one comes last and wins
        for name, each in inspect.getmembers(module, inspect.isclass)
        if issubclass(each, base) and each.__module__ != base.__module__
        if module is package or (name == each.__name__ and not name.startswith("_"))
    }
    groups: dict[str, dict[str, list[str]]] = {"public": defaultdict(list), "inner": defaultdict(list)}
    for name, each in sorted(found.items()):
        groups["public" if hasattr(package, name) else "inner"][_home(each, modules)].append(name)
    listed = {side: dict(sorted(homes.items())) for side, homes in groups.items()}
    return {"format": FORMAT, "version": VERSION, "mindspore": mindspore.__version__, **listed}


if __name__ == "__main__":
    FILE.write_text(json.dumps(catalogue(), indent=1) + "\n", encoding="utf-8")
