"""No modules import each other in a circle, but for types. The layers are in pyproject.toml."""

import ast
import graphlib
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
FILES = [path for top in ("ops", "registry", "tools", "vm") for path in (ROOT / top).rglob("*.py")]
MODULES = {".".join(["opvm", *path.relative_to(ROOT).with_suffix("").parts]): path for path in FILES}


def statements(node):
    """Also those inside functions, where a circle could hide."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from statements(child)


def imported_by(module):
    for node in statements(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            for alias in node.names:
                options = (
                    f"{source}.{alias.name}",
                    f"{source}.{alias.name}.__init__",
                    source,
                    f"{source}.__init__",
                )
                yield from [each for each in options if each in MODULES][:1]


def test_there_is_no_import_circle():
    graph = {module: set(imported_by(module)) for module in MODULES}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # it raises a circle, with its modules
    assert order.index("opvm.vm.interpreter") < order.index("opvm.vm.program")
