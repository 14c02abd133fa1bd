"""What a call's scope adds to the anchors: on which side of a border between layers the call lies."""

import re
from collections import defaultdict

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
    return ".".join(path or (parts if cells.isdisjoint(parts) else ()))


def true_scopes(nodes: list[Node], anchors: Anchors, cells: set[str]) -> dict[Node, Path]:
    """The layers of the calls whose scope can be believed.

    The calls of an op that layers share all have one scope. So a scope is believed only if each call of that
    op which has it lies at the layer that it names.
    """
    layers = {path[:end] for path in anchors.paths.values() for end in range(1, len(path) + 1)}
    alike: defaultdict[tuple[str, Path], list[Node]] = defaultdict(list)
    for node in nodes:
        if node.computes and not node.is_backward and "/" in node.call.scope:
            alike[node.call.callee.name, _cells_in(node.call.scope)].append(node)

    def fits(layer: Path, node: Node) -> bool:
        sides = anchors.around(node)
        return holds(common(sides), layer) and any(holds(layer, side) for side in sides)

    found: dict[Node, Path] = {}
    for (_, parts), calls in alike.items():
        layer = _layer_among(parts, layers)
        if (layer or cells.isdisjoint(parts)) and all(fits(layer, node) for node in calls):
            found |= dict.fromkeys(calls, layer)
    return found


def _layer_among(parts: Path, layers: set[Path]) -> Path:
    """A scope may start with cells that wrap the network, and end with some that have no parameters."""
    runs = (parts[start:end] for start in range(len(parts)) for end in range(len(parts), start, -1))
    return next(filter(layers.__contains__, runs), ())
