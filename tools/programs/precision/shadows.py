"""Each value of a run has a *shadow* in float64, and one in a half float.

The run itself chooses branches, indices and sizes. So both sides take the same path, and can be compared
call by call.
"""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from .... import vm
from ....vm.context import Run
from ....vm.errors import Refusal
from ....vm.function import Site
from ....vm.values.dtypes import FLOATS
from ....vm.values.tensor import snapshot
from ....vm.values.trees import leaves
from ..marks import MASKED, Marks, array_of, is_float, tensors_in
from .retyping import Retyping, changed_by

_EXACT = Retyping(FLOATS, vm.float64)


@attrs.frozen
class Shadow:
    exact: Any
    half: Any
    site: Site
    """The call that made it."""
    has_mask: bool
    """Whether it has values below MASKED, which come from a constant, an input or a parameter."""


class Shadows(Marks[Shadow]):
    def exact(self, value: Any) -> Any:
        return (shadow := self.get(value)) and shadow.exact

    def half(self, value: Any) -> Any:
        return (shadow := self.get(value)) and shadow.half

    def call(
        self, site: Site, op: vm.Primitive, args: Sequence[Any], run: Run, half: Retyping
    ) -> tuple[Any, dict[int, Shadow], Refusal | None]:
        """Make a call on all three sides. A side whose values the op refuses goes on with NaN.

        It gives the run's result, the new shadows by their places in `changed_by`, and the half's refusal.
        """
        sides = _EXACT.results(op, args, self.exact), half.results(op, args, self.half)
        known = [(leaf, self.get(leaf)) for leaf in leaves([args, op.attributes])]
        old = [x._root()._held for x in tensors_in(op.access.written(args))]
        result = run(*args)
        values, made = changed_by(op, args, result), {}
        seen = set(map(id, old))  # a table that was left as it is would be too large to shadow for nothing
        wides, narrows = (list(map(_lost, values)) if isinstance(each, Refusal) else each for each in sides)
        for i, (value, wide, narrow) in enumerate(zip(values, wides, narrows)):
            if (key := id(getattr(value, "_held", value))) not in seen:
                seen.add(key)
                has_mask = _is_low(wide) and any(mark.has_mask if mark else _is_low(x) for x, mark in known)
                made[i] = Shadow(snapshot(wide), snapshot(narrow), site, has_mask)
                if not isinstance(value, int) and np.shape(value) == np.shape(wide) == np.shape(narrow):
                    self[value] = made[i]
        return result, made, sides[1] if isinstance(sides[1], Refusal) else None


def _is_low(value: Any) -> bool:
    return (is_float(value) or type(value) is int) and bool((array_of(value) < MASKED).any())


def _lost(value: Any) -> Any:
    if not is_float(value):
        return value
    return math.nan if isinstance(value, float) else vm.Tensor(np.full(value.shape, math.nan), value.dtype)
