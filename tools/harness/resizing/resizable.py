"""A recipe at any sizes that its op accepts, and what such a call costs."""

import math

from ....vm.values.meta import MetaTensor
from ..cases.recipes import tensors_of
from .cost import effort_of
from .groups import Grouped, known_size
from .slots import Group, Sizes

_NEARBY = 12
"""How many neighbouring sizes are tried, for an op that wants a multiple of something."""
_TENSOR_WEIGHT = 500
"""A tensor costs about as much time as this many elements."""
_STEPS_PER_ELEMENT = 30
_MOST_RESULTS = 300


class Resizable(Grouped):
    def weight(self, sizes: Sizes) -> float:
        """About how many elements the call reads and writes. It is infinite for a call that is refused."""
        if (results := self.results(sizes)) is None:
            return math.inf
        first = math.prod(n for slot, n in sizes.items() if (slot.leaf, slot.kind) == (0, "axis"))
        if (least := self.op.least_group) > 1 and first < least * min(map(known_size, results)):
            return math.inf
        if len(results) > _MOST_RESULTS:
            return 1e15
        inputs = self.elements(sizes)
        known = (x.size if x.is_known else inputs for x in results if isinstance(x, MetaTensor))
        steps = math.prod(sizes[group.anchor] for group in self.groups)  # as M * N * K for a matrix product
        steps *= math.prod(sizes[slot] for slot in self.windows)
        steps *= math.prod(sizes[group.anchor] ** 2 for group in self.groups if group.is_square)
        effort = effort_of(self.op, [self.shape_at(sizes, leaf) for leaf in self.tensor_leaves[:2]], results)
        return inputs + sum(known) + _TENSOR_WEIGHT * len(results) + steps / _STEPS_PER_ELEMENT + effort

    def largest(self, sizes: Sizes, inputs: bool = True) -> int:
        """The elements of the largest result, or input."""
        found = (
            getattr(x, "size", None)
            for x in [*tensors_of(self.at(sizes)) * inputs, *(self.results(sizes) or ())]
        )
        return max((size for size in found if type(size) is int), default=0)

    def near(self, sizes: Sizes, group: Group, size: int, step: int = 1) -> tuple[Sizes, float] | None:
        """The valid sizes that have `group` at `size`, or at a few steps from there, and their weight."""
        if (least := group.step(sizes)) > _NEARBY:
            step = math.lcm(least, step) * (1 if step > 0 else -1)
            size += -size % step
        for n in range(size, max(0, size + step * _NEARBY), step):
            if (new := group.moved(sizes, n)) and (weight := self.weight(new)) < math.inf:
                return new, weight
        return None
