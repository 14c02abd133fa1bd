"""The rules that give each call its layer."""

from typing import TYPE_CHECKING

from ..names import ParameterName
from .anchors import anchors_of
from .nodes import Node, nodes_of
from .paths import GRADIENT, Path, block_apart, common, holds, layer_of
from .scopes import named, true_scopes

if TYPE_CHECKING:
    from ..function import Function


def layers_in(function: "Function") -> list[str]:
    used = (arg.name for call in function.calls for arg in call.args if type(arg) is ParameterName)
    names = {*used, *function.given.values()}
    cells = {part for name in names for part in name.split(".")[:-1]}
    paths = _Placing(function, names, cells).all() if cells else [()] * len(function.calls)
    return [named(path, call.scope, cells) for path, call in zip(paths, function.calls)]


class _Placing:
    """Each rule gives a call's layer, or None if it does not apply. A call's users are placed before it."""

    def __init__(self, function: "Function", names: set[str], cells: set[str]) -> None:
        self.nodes = nodes = nodes_of(function)
        self.anchors = anchors_of(nodes, names)
        self.scoped = true_scopes(nodes, self.anchors, cells, is_shared=bool(function.given))
        self.paths: dict[Node, Path] = {}
        self.owners = {node: node for node in self.anchors.paths if _is_update(node) or _is_gain(node)}
        """The anchor that a call only prepares an argument for."""
        self.opening: set[Node] = set()
        for node in nodes:
            if self._opens_a_block(node):
                self.opening.add(node)

    def all(self) -> list[Path]:
        rules = (
            self.anchors.paths.get,
            self._by_its_weights,
            self._before_all_anchors,
            self._with_its_owner,
            self.scoped.get,
            self._gradient_of_the_loss,
            self._start_of_a_block,
            self._end_of_a_block,
            self._between_anchors,
        )
        for node in reversed(self.nodes):
            self.paths[node] = next(path for rule in rules if (path := rule(node)) is not None)
        for node in self.nodes:  # what only takes an item or orders calls goes with its argument
            if node.is_item or (node.only_orders and (node.varies or not self.paths[node])):
                self.paths[node] = self.paths[node.last_argument] if node.last_argument else ()
        return [self.paths[node] for node in self.nodes]

    def _by_its_weights(self, node: Node) -> Path | None:
        """Such as the transpose of a weight."""
        is_weight = not node.varies and any("." in name for name in node.weights)
        return layer_of(node.weights) if is_weight else None

    def _before_all_anchors(self, node: Node) -> Path | None:
        """Such as a mask: it lies in the smallest layer that holds its users."""
        return None if node in self.anchors.before else common(self.paths[user] for user in node.users)

    def _with_its_owner(self, node: Node) -> Path | None:
        """An update owns its gradient. A norm that is spelled out owns all from its one input to its gain."""
        owners = {self.owners.get(user) for user in node.users}
        owner = owners.pop() if len(owners) == 1 else None
        if owner is None or not (_is_update(owner) or len(self.anchors.before_parents(node)) == 1):
            return None
        path = self.anchors.paths[owner]
        if self.scoped.get(node, path) != path:
            return None
        self.owners[node] = owner
        return path

    def _gradient_of_the_loss(self, node: Node) -> Path | None:
        """It comes after the last layer's forward call, and is no part of that layer."""
        is_gradient = node.call.scope.startswith(GRADIENT)
        return () if is_gradient and not self.anchors.before[node].is_backward else None

    def _start_of_a_block(self, node: Node) -> Path | None:
        before, after = self.anchors.around(node)
        return block_apart(after, before) if node in self.opening else None

    def _opens_a_block(self, node: Node) -> bool:
        """Whether it comes after a value that the next block takes as its input, as for a residual sum."""
        before, after = self.anchors.around(node)
        if not (before and (block := block_apart(after[:-1], before))):
            return False

        def is_input(value: Node) -> bool:
            return any(holds(block, self.anchors.around(user)[0]) for user in value.users)

        parents = [parent for parent in node.parents if parent in self.anchors.before]
        return all(parent in self.opening or is_input(parent) for parent in parents)

    def _end_of_a_block(self, node: Node) -> Path | None:
        """What ends a numbered block, such as the sum with its input, belongs to it.

        A layer with no parts may be a single Dense. It ends only with a call that joins two of its weights.
        """
        before, after = self.anchors.around(node)
        if block := block_apart(before[:-1], after):
            return block
        earlier = [each for each in self.anchors.before_parents(node) if self.anchors.paths[each] == before]
        is_join = len({frozenset(each.weights) for each in earlier}) > 1
        is_within = is_join or {self.paths[user] for user in node.users} == {before}
        return before if is_within and block_apart(before, after) else None

    def _between_anchors(self, node: Node) -> Path:
        return common(self.anchors.around(node))


def _is_update(anchor: Node) -> bool:
    return anchor.writes and anchor.is_backward


def _is_gain(anchor: Node) -> bool:
    return anchor.call.callee.name == "Mul" and any("." in name for name in anchor.weights)
