"""Which node a launch is.

A name tells only its op and its scope: the number at its end differs between files, graph and model, and
kernels run in any order. So among the nodes of that name, a launch is the one whose inputs have its data.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from numpy.typing import NDArray

from .nodes import Dumped, Node
from .tensors import File, Launch, Unjudged


class Matcher:
    """It follows the launches of one step, in the order of time."""

    def __init__(self, nodes: Iterable[Node], parameters: Mapping[str, File]) -> None:
        self._alike = defaultdict[str, list[Node]](list)
        for node in nodes:
            self._alike[_stem(node.op, node.name)].append(node)
        self._parameters = parameters
        self._checksums: dict[Any, int | None] = {}
        """By the origin of a value."""
        self._taken: set[Node] = set()

    def named_like(self, launch: Launch) -> list[Node]:
        return self._alike.get(_stem(launch.op, launch.name), [])

    def ranked(self, launch: Launch, inputs: Mapping[int, NDArray[Any]]) -> list[list[Node]]:
        """The nodes that it may be, in groups that are as likely, the likeliest first."""
        nodes = self.named_like(launch)
        sums = {slot: _checksum(x) for slot, x in inputs.items()} if len(nodes) > 1 else {}

        def rank(node: Node) -> tuple[int, bool, int]:
            told = [(x, sums[i]) for i, x in enumerate(node.inputs) if isinstance(x, Dumped) and i in sums]
            agree = [self._expected(x) == own for x, own in told if x.origin or x.parameter]
            return -sum(agree), node in self._taken, agree.count(False)

        ranks = {node: rank(node) for node in nodes}
        return [list(group) for _, group in groupby(sorted(nodes, key=ranks.__getitem__), ranks.__getitem__)]

    def take(self, node: Node, outputs: Sequence[NDArray[Any]]) -> None:
        self._taken.add(node)
        self._checksums |= {(node.key, i): _checksum(x) for i, x in enumerate(outputs)}

    def _expected(self, x: Dumped) -> int | None:
        """For a parameter, that of its value at the end of the step."""
        if x.parameter and x.parameter not in self._checksums and x.parameter in self._parameters:
            try:
                self._checksums[x.parameter] = _checksum(self._parameters[x.parameter].read())
            except Unjudged:
                self._checksums[x.parameter] = None
        return self._checksums.get(x.parameter or x.origin)


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.tobytes())


def _stem(op: str, name: str) -> str:
    return f"{op} {re.sub(r'-op[0-9]+$', '', name)}"
