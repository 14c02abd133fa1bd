"""Whether the reference takes a call that the tester has derived."""

from typing import Any

from ....ops.base.case import Case
from ....vm.values.meta import MetaTensor
from ....vm.values.trees import leaves, mapped
from ..cases.described import Described
from ..cases.recipes import made, stated
from ..cases.replies import Answer
from ..cases.values import identical
from ..judging.oracle import Oracle, primitive_of


def result_types(case: Case) -> list[Any] | None:
    """The leaves of the type of a recipe's result, with no data made. None if its op refuses it."""
    try:
        case = stated(case)
        primitive = primitive_of(case)
        return leaves(primitive.result_type(*mapped(type_of, case.tensors(primitive))))
    except Exception:  # also a slip in `infer` on a call that nobody would make
        return None


def type_of(leaf: Any) -> Any:
    if not isinstance(leaf, Described):
        return leaf
    leaf.check()
    return MetaTensor(leaf.dtype, leaf.shape)


def is_valid(case: Case) -> bool:
    """Whether the reference answers each call. A call that the tester derives is useless otherwise."""
    try:
        return all(Oracle(call).working for call in made(case).calls)
    except Exception:
        return False


def answer_to(case: Case) -> Answer | None:
    """The reference's answer to a single call, or None if it has none."""
    try:
        return Oracle(made(case)).working
    except Exception:
        return None


def differ(a: Answer | None, b: Answer | None) -> bool:
    """Whether both calls are valid, and their results or writes differ."""
    if not (a and b):
        return False
    numbers = [repr([x for x in leaves(each.result) if type(x) in (bool, int, float)]) for each in (a, b)]
    return numbers[0] != numbers[1] or not identical((a.result, a.after), (b.result, b.after))
