"""Ops that read the items of a tuple or a list: searches, folds and comparisons."""

import operator
from functools import reduce

from ...vm.values.tensor import wrap
from ..base import *
from .scalars import ScalarMax, ScalarMin, scalar
from .sequences import SequenceOp, integer, sequence


def _value(item: Any) -> Any:
    """`item` in a form that Python compares by value. A tensor of one element is that number."""
    if item is UNKNOWN or isinstance(item, MetaTensor):
        raise Undecided  # within a list, Python would take UNKNOWN as equal to itself
    if isinstance(item, Tensor):
        return item.item() if item.size == 1 else item.tolist()
    return item


def _values(items: Any, name: str = "items") -> list[Any]:
    return list(mapped(_value, sequence(items, name)))


class Search(SequenceOp):
    """Looks for `target` among `items`, by value."""

    @classmethod
    def arguments(cls, draw: Draw, items: Any) -> tuple[Any, ...]:
        return items, draw.integer(1, 4)


@register
class SequenceCount(Search):
    """How many of `items` equal `target`."""

    def compute(self, items: Any, target: Any) -> Any:
        return _values(items).count(mapped(_value, target))


@register
class InSequence(Search):
    """Whether one of `items` equals `target`."""

    def compute(self, target: Any, items: Any) -> Any:
        return mapped(_value, target) in _values(items)

    @classmethod
    def arguments(cls, draw: Draw, items: Any) -> tuple[Any, ...]:
        return super().arguments(draw, items)[::-1]


@register
class SequenceIndex(SequenceOp):
    """The first position from `start` and before `end` at which `items` has `target`, or a refusal."""

    def compute(self, items: Any, target: Any, start: Any = 0, end: Any = None) -> Any:
        values, target = _values(items), mapped(_value, target)
        positions = range(len(values))[integer(start, "start") : end if end is None else integer(end, "end")]
        found = [i for i in positions if values[i] == target]
        require(found, f"{target!r} is not among the items")
        return found[0]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call((4, 7, 4, 1), 4, start, 4) for start in (0, 1))
        yield refused("the target is missing", (4, 7), 5, 0, 2)


@register
class shape_mul(SequenceOp):
    """The product of the sizes in `shape`."""

    def compute(self, shape: Any) -> Any:
        return math.prod(integer(size, "shape") for size in sequence(shape, "shape"))


@register
class SequenceMax(SequenceOp):
    """The greatest of the numbers `items`. NaN wins."""

    extreme = ScalarMax()

    def compute(self, items: Any) -> Any:
        require(sequence(items), "`items` is empty")
        return reduce(self.extreme.compute, [scalar(item, "items") for item in items])


@register
class SequenceMin(SequenceMax):
    """The least of the numbers `items`. NaN wins."""

    extreme = ScalarMin()


@register
class SequenceZerosLike(SequenceOp):
    """`items` with a zero of the same type in the place of each number and tensor."""

    def compute(self, items: Any) -> Any:
        def zero(item: Any) -> Any:
            if isinstance(item, Tensor):
                return wrap(np.zeros(item.shape, item.dtype.numpy))
            return type(item)(0) if isinstance(item, int | float) else item

        return mapped(zero, sequence(items))


def _have_an_order(x: Any, y: Any) -> bool:
    if isinstance(x, tuple | list) and type(x) is type(y):
        return next((_have_an_order(a, b) for a, b in zip(x, y) if a != b), True)
    return any(isinstance(x, kind) and isinstance(y, kind) for kind in (int | float, str))


class Comparison(SequenceOp):
    """Compares two sequences as Python does: by the first items that differ, and then by length."""

    holds: Callable[[Any, Any], bool]

    def compute(self, x: Any, y: Any) -> Any:
        x, y = _values(x, "x"), _values(y, "y")
        is_valid = type(self).holds is operator.eq or _have_an_order(x, y)
        require(is_valid, "the first items that differ cannot be compared", TypeError)
        return type(self).holds(x, y)

    @classmethod
    def arguments(cls, draw: Draw, items: Any) -> tuple[Any, ...]:
        return items, draw.choice(items, cls.kind(draw.shape(3)))


@register
class tuple_equal(Comparison):
    """Whether two tuples have equal items."""

    holds = operator.eq


@register
class list_equal(tuple_equal):
    """`tuple_equal` for lists."""

    kind = list


@register
class tuple_lt(Comparison):
    """`x < y` for two tuples, in dictionary order."""

    holds = operator.lt


@register
class list_lt(tuple_lt):
    """`tuple_lt` for lists."""

    kind = list


@register
class tuple_le(Comparison):
    """`x <= y` for two tuples, in dictionary order."""

    holds = operator.le


@register
class list_le(tuple_le):
    """`tuple_le` for lists."""

    kind = list


@register
class tuple_greater_than(Comparison):
    """`x > y` for two tuples, in dictionary order."""

    holds = operator.gt


@register
class list_greater_than(tuple_greater_than):
    """`tuple_greater_than` for lists."""

    kind = list


@register
class tuple_greater_equal(Comparison):
    """`x >= y` for two tuples, in dictionary order."""

    holds = operator.ge


@register
class list_greater_equal(tuple_greater_equal):
    """`tuple_greater_equal` for lists."""

    kind = list
