"""What a call's scope adds to the anchors: on which side of a border between layers the call lies."""

import re
from collections import defaultdict
from collections.abc import Callable

from .anchors import Anchors
from .nodes import Node
from .paths import Path, common, holds

_EXPORTED = re.compile(r"-op\d+|^\d+$")


def _cells_in(scope: str) -> Path:
    return tuple(part.rpartition("-")[0] for part in scope.split("/")[:-1] if "-" in part)


def named(path: Path, scope: str, cells: set[str]) -> str:
    """A scope that a user wrote wins. An export's is the last resort, if it names no cell with parameters."""
    if scope and not _EXPORTED.search(scope):
        return scope
    parts = _cells_in(scope)
    is_free = cells.isdisjoint(parts)
    is_tied = is_free and "-Dense/" in scope  # a Dense with no weight of its own
    return ".".join(parts if is_tied or (is_free and not path) else path)


def true_scopes(nodes: list[Node], anchors: Anchors, cells: set[str], is_shared: bool) -> dict[Node, Path]:
    """The layers of the calls whose scope can be believed. `is_shared` if blocks may share the function.

    The calls of an op that layers share all have one scope. So a scope is believed only if each call of that
    op which has it lies at the layer that it names, or else each at the like of that layer in some block.
    """
    key = _unnumbered if is_shared else tuple
    layers = {key(path[:end]) for path in anchors.paths.values() for end in range(1, len(path) + 1)}
    alike: defaultdict[tuple[str, Path], list[Node]] = defaultdict(list)
    for node in nodes:
        if node.computes and not node.is_backward and "/" in node.call.scope:
            alike[node.call.callee.name, _cells_in(node.call.scope)].append(node)

    def places(node: Node, layer: Path, form: Callable[[Path], Path]) -> set[Path]:
        sides = anchors.around(node)
        near = (side[: len(layer)] for side in sides)
        return {each for each in near if form(each) == form(layer) and holds(common(sides), each)}

    found: dict[Node, Path] = {}
    for (_, parts), calls in alike.items():
        # A scope may start with cells that wrap the network, and end with some that have no parameters.
        runs = (parts[start:end] for start in range(len(parts)) for end in range(len(parts), start, -1))
        layer = next((run for run in runs if key(run) in layers), ())
        for form in (tuple, _unnumbered) if layer or cells.isdisjoint(parts) else ():
            options = {node: places(node, layer, form) for node in calls}
            if all(options.values()):
                found |= {node: each.pop() for node, each in options.items() if len(each) == 1}
                break
    return found


def _unnumbered(path: Path) -> Path:
    return tuple("*" if part.isdecimal() else part for part in path)
