"""Which node a launch is.

A name tells only its op and its scope: the number at its end differs between files, graph and model, and
kernels run in any order. So among the nodes of that name, a launch is the one whose inputs have its data.
"""

import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from numpy.typing import NDArray

from .nodes import Dumped, Node
from .tensors import Launch


class Matcher:
    """It follows the launches of one step, in the order of time."""

    def __init__(self, nodes: Iterable[Node], values_of: Callable[[str], Iterable[NDArray[Any]]]) -> None:
        """`values_of` gives the values that a parameter is known to have had."""
        self._alike = defaultdict[str, list[Node]](list)
        for node in nodes:
            self._alike[stem(node.op, node.name)].append(node)
        self._values_of = values_of
        self._checksums: dict[Any, set[int]] = {}
        """By the origin of a value."""
        self._taken: set[Node] = set()

    def named_like(self, launch: Launch) -> list[Node]:
        return self._alike.get(stem(launch.op, launch.name), [])

    def ranked(self, launch: Launch, inputs: Mapping[int, NDArray[Any]]) -> list[list[Node]]:
        """The nodes that it may be, in groups that are as likely, the likeliest first."""
        nodes = self.named_like(launch)
        sums = {slot: _checksum(x) for slot, x in inputs.items()} if len(nodes) > 1 else {}

        def rank(node: Node) -> tuple[int, bool, int]:
            told = [(x, sums[i]) for i, x in enumerate(node.inputs) if isinstance(x, Dumped) and i in sums]
            agree = [own in self._expected(x) for x, own in told if x.origin or x.parameter]
            return -sum(agree), node in self._taken, agree.count(False)

        ranks = {node: rank(node) for node in nodes}
        return [list(group) for _, group in groupby(sorted(nodes, key=ranks.__getitem__), ranks.__getitem__)]

    def take(self, node: Node, outputs: Sequence[NDArray[Any]]) -> None:
        self._taken.add(node)
        self._checksums |= {(node.key, i): {_checksum(x)} for i, x in enumerate(outputs)}

    def _expected(self, x: Dumped) -> set[int]:
        if x.parameter and x.parameter not in self._checksums:
            self._checksums[x.parameter] = set(map(_checksum, self._values_of(x.parameter)))
        return self._checksums.get(x.parameter or x.origin, set())


def _checksum(array: NDArray[Any]) -> int:
    return zlib.crc32(array.tobytes())


def stem(op: str, name: str) -> str:
    return f"{op} {re.sub(r'-op[0-9]+$', '', name)}"
