"""The calls that apply weights, and the nearest of them before and after each call."""

from collections import Counter

from .nodes import Node
from .paths import Path, common, holds, layer_of


class Anchors:
    """Those of the parameters in `telling`."""

    def __init__(self, nodes: list[Node], telling: set[str]) -> None:
        applying = (node for node in nodes if node.computes and node.weights)
        self.paths = {node: path for node in applying if (path := layer_of(node.weights & telling))}
        self.before: dict[Node, Node] = {}
        """The deepest anchor up to each call that has one."""
        self.after: dict[Node, Node] = {}
        """The first anchor from each call on."""
        depths: dict[Node, tuple[int, int]] = {}
        for node in nodes:
            if earlier := self.before_parents(node):
                self.before[node] = max(earlier, key=depths.__getitem__)
            if node in self.paths:
                depths[node] = 1 + max((depths[each][0] for each in earlier), default=0), node.index
                self.before[node] = node
        for node in reversed(nodes):
            later = [self.after[user] for user in node.users if user in self.after]
            if later or node in self.paths:
                self.after[node] = node if node in self.paths else min(later, key=lambda each: each.index)

    def before_parents(self, node: Node) -> set[Node]:
        return {self.before[parent] for parent in node.parents if parent in self.before}

    def around(self, node: Node) -> tuple[Path, Path]:
        """The layers of the anchors before and after a call."""
        before, after = (self.paths[side[node]] if node in side else () for side in (self.before, self.after))
        return before, after


def anchors_of(nodes: list[Node], names: set[str]) -> Anchors:
    """A buffer that layers share, such as a mask or a table of angles, says nothing of the calls that use it.

    It shows by a use in the midst of a layer that does not hold it. A weight with a single use is sure.
    """
    forward = [node for node in nodes if node.computes and not node.is_backward]
    uses = Counter(name for node in forward for name in node.weights)
    sure = {name for name in names if "." in name and uses[name] < 2}
    doubtful, anchors = set(uses) - sure, Anchors(nodes, sure)
    for node in forward:
        for name in node.weights & doubtful:
            inside = common(anchors.around(node))
            if node not in anchors.paths and not holds(inside, layer_of([name])):
                doubtful.remove(name)
    return Anchors(nodes, sure | doubtful) if doubtful else anchors
