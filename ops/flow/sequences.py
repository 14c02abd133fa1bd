"""Tuples and lists. Their items pass through unread, so a cell stays a cell."""

from typing import Any

from ..base import UNKNOWN, Draw, Op, Samples, Structural, call, refused, register


@register
class MakeTuple(Structural, Op):
    """The tuple of its arguments."""

    def compute(self, *items: Any) -> Any:
        return items

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((2,)), 3, (draw(()),))


@register
class make_list(MakeTuple):
    """The list of its arguments."""

    def compute(self, *items: Any) -> Any:
        return list(items)


@register
class TupleGetItem(Structural, Op):
    """`items[index]`."""

    def compute(self, items: Any, index: Any) -> Any:
        if not isinstance(items, tuple | list) and items is not UNKNOWN:
            raise TypeError(f"`items` must be a tuple or a list, but got {type(items).__name__}")
        return items[index]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call((draw((2,)), draw((3,)), 1.5), draw.integer(-3, 2))
        yield refused("the index is out of range", (draw((2,)),), 1)
