"""The edges of one function. A call is known by its index, and data and monad edges count alike."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from ..function import Function, Local

Pair = tuple[int, int]

_BITS_PER_SWEEP = 8192  # so a sweep holds at most a kilobyte for each call


class Graph:
    """Each use of a name leads to its latest definition before that use. Any other use is *unresolved*."""

    def __init__(self, function: Function, chain: Iterable[int] = ()) -> None:
        """Each call in `chain` also waits for the one before it there."""
        self.function = function
        self.parents: list[list[int]] = []
        self.unresolved: list[tuple[int, str]] = []
        """The index after the last call stands for the function's `return`."""
        self.duplicates: list[int] = []
        self.defined: dict[str, int] = {}
        for index, call in enumerate(function.calls):
            self.parents.append(self._resolved(index, (call.callee, *call.args)))
            if call.name in self.defined or call.name in function.inputs:
                self.duplicates.append(index)
            self.defined[call.name] = index
        for earlier, later in pairwise(chain):
            self.parents[later].append(earlier)
        self.returned = self._resolved(len(function.calls), [function.result])

    def _resolved(self, index: int, args: Iterable[object]) -> list[int]:
        parents = []
        for arg in args:
            if isinstance(arg, Local):
                if arg.name in self.defined:
                    parents.append(self.defined[arg.name])
                elif arg.name not in self.function.inputs:
                    self.unresolved.append((index, arg.name))
        return parents

    @property
    def forward_edges(self) -> list[Pair]:
        """Each definition that comes too late, with its use."""
        return [(self.defined[name], use) for use, name in self.unresolved if name in self.defined]

    def up_to(self, ends: Iterable[int]) -> set[int]:
        """These calls, and all that they wait for."""
        found = set(ends)
        for index in reversed(range(len(self.parents))):
            if index in found:
                found.update(self.parents[index])
        return found

    def onward_from(self, starts: Iterable[int]) -> set[int]:
        """These calls, and all that wait for them."""
        found = set(starts)
        for index, parents in enumerate(self.parents):
            if not found.isdisjoint(parents):
                found.add(index)
        return found

    def unordered(self, pairs: Iterable[Pair]) -> set[Pair]:
        """Those pairs of an earlier and a later call that no path joins.

        Each earlier call gets a bit, which flows along the edges only as far as somebody asks for it.
        """
        asked: defaultdict[int, list[int]] = defaultdict(list)
        for first, second in pairs:
            asked[first].append(second)
        firsts, found = sorted(asked), set()
        for start in range(0, len(firsts), _BITS_PER_SWEEP):
            bits = {first: 1 << i for i, first in enumerate(firsts[start : start + _BITS_PER_SWEEP])}
            reached = dict(bits)
            for index in range(firsts[start], max(max(asked[first]) for first in bits) + 1):
                for parent in self.parents[index]:
                    if parent in reached:
                        reached[index] = (
                            reached[parent] | reached[index] if index in reached else reached[parent]
                        )
            found |= {(a, b) for a, bit in bits.items() for b in asked[a] if not reached.get(b, 0) & bit}
        return found
