"""A call with another number of operands."""

from typing import Any

import attrs

from ....ops.base.case import Case
from ..cases.described import AnyTensor, Drawn


def operand_count(case: Case) -> int:
    """The length of the longest sequence of tensors among the arguments."""
    return max((len(arg) for arg in case.args if _is_operands(arg)), default=0)


def with_operands(case: Case, count: int) -> Case:
    """A recipe whose longest sequences of tensors have `count` items, as does an attribute `N`."""
    old = operand_count(case)

    def item(items: Any, i: int) -> Any:
        x = items[i % old]
        return attrs.evolve(x, seed=x.seed + 1000 * (i // old)) if isinstance(x, Drawn) else x

    args = (
        type(arg)(item(arg, i) for i in range(count)) if _is_operands(arg) and len(arg) == old else arg
        for arg in case.args
    )
    attributes = {name: count if name == "N" else value for name, value in case.attributes.items()}
    return attrs.evolve(case, args=tuple(args), attributes=attributes)


def _is_operands(arg: Any) -> bool:
    return isinstance(arg, tuple | list) and bool(arg) and all(isinstance(item, AnyTensor) for item in arg)
