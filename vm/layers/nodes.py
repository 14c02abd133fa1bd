"""A function's calls, linked by the data that they pass on, and not by the edges that only order them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import attrs

from ..names import Local, ParameterName
from ..primitive import Primitive, Structural
from .paths import GRADIENT

if TYPE_CHECKING:
    from ..function import Call, Function

_MOST_IN_A_WEIGHT = 8  # what is made of more parameters, such as a penalty, is no layer's weight


@attrs.define(eq=False, repr=False)
class Node:
    index: int
    call: "Call"
    parents: list["Node"] = attrs.Factory(list)
    users: list["Node"] = attrs.Factory(list)
    """Those of a call of the forward pass leave out the backward pass."""
    last_argument: "Node | None" = None
    """The latest call that it names, also if it only waits for that."""
    weights: set[str] = attrs.Factory(set)
    """The parameters that it reads, directly or through values that are made of them alone."""
    varies: bool = False
    """Whether its result depends on more than parameters and constants."""
    is_backward: bool = False
    """Whether it is a gradient, or depends on one as an update does."""
    is_returned: bool = False
    only_orders: bool = False

    @property
    def is_structural(self) -> bool:
        return isinstance(self.call.callee, Structural)

    @property
    def is_item(self) -> bool:
        return self.call.callee.name == "TupleGetItem"

    @property
    def computes(self) -> bool:
        return self.varies and not self.is_structural

    @property
    def writes(self) -> bool:
        return bool(getattr(self.call.callee, "writes", ()))

    @property
    def returns_what_it_writes(self) -> bool:
        return self.writes and getattr(self.call.callee, "returns", None) is not None


def _data(call: "Call") -> Sequence[Any]:
    op = call.callee
    if not isinstance(op, Primitive):
        return (op, *call.args)
    if op.name == "Load":
        return call.args[:1]
    return op.access.passed_on(call.args) if op.waits_for else call.args


def _is_state(node: Node) -> bool:
    op = node.call.callee
    return isinstance(op, Primitive) and bool(op.waits_for) and not op.passes_on


def nodes_of(function: "Function") -> list[Node]:
    nodes, makers = [], {}
    for index, call in enumerate(function.calls):
        nodes.append(node := _node(index, call, makers, function))
        makers[call.name] = node
        if node.returns_what_it_writes and not node.weights and isinstance(call.callee, Primitive):
            written = call.callee.access.written(call.args)[:1]  # later calls get its new value
            makers |= {arg.name: node for arg in written if type(arg) is Local}
    if type(function.result) is Local and function.result.name in makers:
        makers[function.result.name].is_returned = True
    _link_users(nodes)
    return nodes


def _node(index: int, call: "Call", makers: dict[str, Node], function: "Function") -> Node:
    node = Node(index, call, is_backward=call.scope.startswith(GRADIENT))
    named = [makers[arg.name] for arg in call.args if type(arg) is Local and arg.name in makers]
    node.last_argument = max(named, key=lambda each: each.index, default=None)
    for arg in _data(call):
        if type(arg) is ParameterName:
            node.weights.add(arg.name)
        elif type(arg) is Local and arg.name in function.given:
            node.weights.add(function.given[arg.name])
        elif type(arg) is Local and arg.name not in makers:
            node.varies = True
        elif type(arg) is Local and not _is_state(parent := makers[arg.name]):
            node.parents.append(parent)
            node.varies |= parent.varies
            node.is_backward |= parent.is_backward
            if not parent.varies and len(parent.weights) <= _MOST_IN_A_WEIGHT:
                node.weights |= parent.weights
    return node


def _link_users(nodes: list[Node]) -> None:
    needed = {node for node in nodes if node.is_returned}
    for node in reversed(nodes):
        node.only_orders = node.is_structural and node not in needed
        if not node.only_orders:
            needed.update(node.parents)
            for parent in node.parents:
                if parent.is_backward or not node.is_backward:
                    parent.users.append(node)
