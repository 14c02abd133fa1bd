"""What a derived call costs, before its data is made. The unit is the time to test one element."""

import math
from collections.abc import Sequence
from typing import Any

from ....ops.base.case import Case
from ....ops.base.naming import named
from ....registry import reference
from ....vm.values.meta import MetaTensor, Shape, is_known
from ..cases.recipes import stated, tensors_of
from .groups import known_size
from .validity import result_types

_PRODUCTS_PER_ELEMENT = 100


def work_of(case: Case) -> float:
    """The cost apart from the inputs, which options or more operands can multiply. Infinite, if refused."""
    if (results := result_types(case)) is None:
        return math.inf
    op, elements = reference.primitive((call := stated(case)).op), sum(map(known_size, results))
    weights = sum(named(op, call)[name].size for name in getattr(op, "filters", ()))
    effort = effort_of(op, [x.shape for x in tensors_of(call)[:2]], results)
    return elements + elements * weights // _PRODUCTS_PER_ELEMENT + effort


def is_affordable(case: Case, most: int = 2**20) -> bool:
    return work_of(case) < most


def effort_of(op: Any, shapes: Sequence[Shape], results: Sequence[Any]) -> int:
    """What the op declares for a call whose first two tensors have these shapes."""
    if not (shapes and results and isinstance(y := results[0], MetaTensor) and is_known(y)):
        return 0
    return op.sample_effort(y.shape, *shapes)
