"""Which call gives a layer's result: what a forward hook on that layer would get."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from .nodes import Node, nodes_of
from .paths import holders

if TYPE_CHECKING:
    from ..function import Function


def results_in(function: "Function", is_wanted: Callable[[str], bool]) -> dict[int, list[str]]:
    """By a call's index, the layers whose result it gives. A layer's second use is `name#2`, and so on."""
    nodes = [node for node in nodes_of(function) if node.varies and not node.is_backward]
    values = _Values([node for node in nodes if not node.only_orders])
    members: defaultdict[str, list[Node]] = defaultdict(list)
    for node in values.users:
        for layer in filter(is_wanted, holders(function.layers[node.index])):
            members[layer].append(node)
    found: defaultdict[int, list[str]] = defaultdict(list)
    for layer, calls in members.items():
        results = filter(None, map(values.result_of, values.stretches(calls)))
        for number, result in enumerate(results, 1):
            found[result.index].append(layer + f"#{number}" * (number > 1))
    return dict(found)


class _Values:
    """The calls that make the values of the forward pass. A tuple or a `Depend` only carries those."""

    def __init__(self, nodes: list[Node]) -> None:
        carried: dict[Node, list[Node]] = {}
        self.parents: dict[Node, list[Node]] = {}
        self.users: dict[Node, list[Node]] = {}
        self.depths: dict[Node, int] = {}
        for node in nodes:
            parents = list(dict.fromkeys(each for parent in node.parents for each in carried.get(parent, ())))
            if node.is_structural and not (node.is_item and parents == node.parents):
                carried[node] = parents
                continue
            carried[node], self.parents[node], self.users[node] = [node], parents, []
            self.depths[node] = 1 + max(map(self.depths.__getitem__, parents), default=0)
            for parent in parents:
                self.users[parent].append(node)
        self.returned = {each for node in nodes if node.is_returned for each in carried[node]}
        self.leading_out = set(self.returned)
        """Those that an output depends on, unlike what only goes into a cache."""
        for node in reversed(self.parents):
            if node in self.leading_out:
                self.leading_out.update(self.parents[node])

    def stretches(self, calls: list[Node]) -> Iterator[set[Node]]:
        """The groups of `calls` that pass values to each other, in order."""
        left = set(calls)
        for first in filter(left.__contains__, calls):
            stretch, pending = set(), [first]
            while pending:
                if (node := pending.pop()) in left:
                    left.remove(node)
                    stretch.add(node)
                    pending += (*self.parents[node], *self.users[node])
            yield stretch

    def result_of(self, stretch: set[Node]) -> Node | None:
        """Of the values that leave it, the deepest that goes on to later layers, and else to an output."""

        def goes_on(node: Node) -> bool:
            return not stretch.issuperset(self.users[node])

        def rank(node: Node) -> tuple[int, ...]:
            item = node.call.args[-1] if node.is_item and type(node.call.args[-1]) is int else 0
            return node in self.leading_out, goes_on(node), self.depths[node], -item, node.index

        leaving = (node for node in stretch if goes_on(node) or node in self.returned)
        is_parameter = {node for node in stretch if node.returns_what_it_writes and node.weights}
        return max((node for node in leaving if node not in is_parameter), key=rank, default=None)
