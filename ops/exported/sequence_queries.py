"""Ops that read the items of a tuple or a list: searches, folds and comparisons."""

import operator
from functools import reduce

from ...vm.values.tensor import wrap
from ..base import *
from ..flow.scalars import ScalarMax, ScalarMin, scalar
from ..flow.sequences import SequenceOp, integer, sequence


def _value(item: Any) -> Any:
    """`item` in a form that Python compares by value. A tensor of one element is that number."""
    if item is UNKNOWN or isinstance(item, MetaTensor):
        raise Undecided  # within a list, Python would take UNKNOWN as equal to itself
    if isinstance(item, Tensor):
        return item.item() if item.size == 1 else item.tolist()
    return item


def _values(items: Any, name: str = "items") -> list[Any]:
    return list(mapped(_value, sequence(items, name)))


@register
class SequenceCount(SequenceOp):
    """How many of `items` equal `target` in value."""

    def compute(self, items: Any, target: Any) -> Any:
        return _values(items).count(mapped(_value, target))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.integer(1, 4),)


@register
class InSequence(SequenceOp):
    """Whether one of `items` equals `target` in value."""

    def compute(self, target: Any, items: Any) -> Any:
        return mapped(_value, target) in _values(items)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw.integer(1, 4), x)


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

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the target is missing", (4, 7), 5, 0, 2)


@register
class shape_mul(SequenceOp):
    """The product of the sizes in `shape`."""

    def compute(self, shape: Any) -> Any:
        return math.prod(integer(size, "shape") for size in sequence(shape, "shape"))


@register
class SequenceMax(SequenceOp):
    """The greatest of the numbers `items`. NaN propagates."""

    extreme: ClassVar[Any] = ScalarMax()

    def compute(self, items: Any) -> Any:
        require(sequence(items), "`items` is empty")
        return reduce(self.extreme.compute, [scalar(item, "items") for item in items])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the sequence is empty", ())


@register
class SequenceMin(SequenceMax):
    """The least of the numbers `items`. NaN propagates."""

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

    relation: Callable[[Any, Any], bool]

    def compute(self, x: Any, y: Any) -> Any:
        x, y = _values(x, "x"), _values(y, "y")
        is_valid = type(self).relation is operator.eq or _have_an_order(x, y)
        require(is_valid, "the first items that differ cannot be compared", TypeError)
        return type(self).relation(x, y)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.choice(x, cls.kind(draw.shape(3))),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        if cls.relation is not operator.eq:
            yield refused("a number and a string have no order", cls.kind((1, 2)), cls.kind((1, "2")))


@register
class tuple_equal(Comparison):
    """Whether two tuples have equal items."""

    relation = operator.eq


@register
class list_equal(tuple_equal):
    """`tuple_equal` for lists."""

    kind = list


@register
class tuple_lt(Comparison):
    """`x < y` for two tuples, in dictionary order."""

    relation = operator.lt


@register
class list_lt(tuple_lt):
    """`tuple_lt` for lists."""

    kind = list


@register
class tuple_le(Comparison):
    """`x <= y` for two tuples, in dictionary order."""

    relation = operator.le


@register
class list_le(tuple_le):
    """`tuple_le` for lists."""

    kind = list


@register
class tuple_greater_than(Comparison):
    """`x > y` for two tuples, in dictionary order."""

    relation = operator.gt


@register
class list_greater_than(tuple_greater_than):
    """`tuple_greater_than` for lists."""

    kind = list


@register
class tuple_greater_equal(Comparison):
    """`x >= y` for two tuples, in dictionary order."""

    relation = operator.ge


@register
class list_greater_equal(tuple_greater_equal):
    """`tuple_greater_equal` for lists."""

    kind = list


@register
class SequenceAddOffset(SequenceOp):
    """Where the items of `x` and those of `y` start in `SequenceAdd(x, y)`."""

    def compute(self, x: Any, y: Any) -> Any:
        sequence(y, "y")
        return 0, len(sequence(x, "x"))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.shape(2),)


@register
class TileSize(SequenceOp):
    """The `ndim` multiples with which `Tile` broadcasts `shape` to `out_shape`, aligned at the front."""

    def compute(self, shape: Any, out_shape: Any, ndim: Any) -> Any:
        pairs, count = (
            list(zip(_values(shape, "shape"), _values(out_shape, "out_shape"))),
            integer(ndim, "ndim"),
        )
        require(len(pairs) <= count, f"`ndim` must be at least {len(pairs)}, but is {count}")
        allowed().check_elements(count)
        return *(1 if size == wanted else wanted for size, wanted in pairs), *[1] * (count - len(pairs))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        sizes = leaves(x)
        return tuple(3 if size == 1 else size for size in sizes), len(sizes) + 2
