"""Tuples and lists. Their items pass through unread, so a tensor is never copied.

No op changes a sequence: one that appends or sets an item returns a new one.
"""

from ..base import *


def sequence(value: Any, name: str = "items") -> Any:
    """`value`, which must be a tuple or a list as far as it is known."""
    if not isinstance(value, tuple | list) and value is not UNKNOWN:
        raise refusal(f"`{name}` must be a tuple or a list, but got {type(value).__name__}", TypeError)
    return value


def integer(value: Any, name: str = "index") -> Any:
    """`value`, or the only element of a tensor. It is unknown if `value` is only a type."""
    return value if type(value) is int else convert(value, int, name)


def _position(items: Any, index: Any) -> int:
    index, count = integer(index), len(sequence(items))
    require(-count <= index < count, f"`index` is {index}, but there are {count} items", IndexError)
    return index


def _slice(start: Any, stop: Any, step: Any) -> slice:
    bounds = {"start": start, "stop": stop, "step": step}
    start, stop, step = (bound if bound is None else integer(bound, name) for name, bound in bounds.items())
    require(step != 0, "`step` must not be 0")
    return slice(start, stop, step)


class SequenceOp(Structural, Op):
    """An op on a tuple or a list. Its samples are built around a sequence of small ints."""

    dtypes = (dtypes.float32,)

    kind: type = tuple
    """The kind of sequence in the samples."""

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((2,), (3,), (5,))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Any:
        return cls.kind(draw.shape(shape[0]))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        not_a_sequence: Any = 3
        yield cls.sample(draw, not_a_sequence).refused("a number is not a sequence")


@register
class MakeTuple(Structural, Op):
    """The tuple of its arguments."""

    passes_on = ("items",)
    aliases = ("RealMakeTuple",)

    def compute(self, *items: Any) -> Any:
        return items

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((2,)), 3, (draw(()),))


@register
class make_list(MakeTuple):
    """The list of its arguments."""

    aliases = ("MakeList",)

    def compute(self, *items: Any) -> Any:
        return list(items)


@register
class make_range(SequenceOp):
    """The tuple of Python's `range` of one, two or three ints."""

    def compute(self, *bounds: Any) -> Any:
        require(1 <= len(bounds) <= 3, f"takes one, two or three ints, but got {len(bounds)}", TypeError)
        bounds = tuple(convert(bound, int, "bounds") for bound in bounds)
        require(0 not in bounds[2:], "the step must not be 0")
        numbers = range(*bounds)
        allowed().check_elements(-((numbers.start - numbers.stop) // numbers.step))  # `len` may overflow
        return tuple(numbers)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(*bounds) for bounds in ((3,), (2, 5), (7, 0, -3)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the step is zero", 0, 3, 0)


@register
class TupleGetItem(Structural, Op):
    """`items[index]` of a tuple or a list."""

    aliases = ("list_getitem", "ListGetItem", "RealTupleGetItem")
    passes_on = ("items",)
    picks = True

    def compute(self, items: Any, index: Any) -> Any:
        if type(index) is int and type(items) is tuple and -len(items) <= index < len(items):
            return items[index]  # programs call this more than any other op
        return items[_position(items, index)]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for index in (0, -2, draw.integer(-3, 2)):
            yield call((draw((2,)), draw((3,)), 1.5), index)
        yield refused("the index is out of range", (draw((2,)),), 1)


@register
class tuple_setitem(SequenceOp):
    """A copy of `items` with `value` at `index`."""

    passes_on = ("items", "value")

    def compute(self, items: Any, index: Any, value: Any) -> Any:
        index = _position(items, index) % len(items)
        return type(items)([*items[:index], value, *items[index + 1 :]])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.axis(2), 9

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the index is out of range", cls.kind((4, 7)), 2, 9)


@register
class list_setitem(tuple_setitem):
    """`tuple_setitem` for a list."""

    kind = list


@register
class ListInsert(SequenceOp):
    """A copy of `items` with `value` before `index`. As in Python, an index beyond an end means that end."""

    passes_on = ("items", "value")
    kind = list

    def compute(self, items: Any, index: Any, value: Any) -> Any:
        return [*sequence(items)[: integer(index)], value, *items[integer(index) :]]

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.choice(draw.axis(2), 9), 9


@register
class ListAppend(SequenceOp):
    """A copy of `items` with `value` at its end."""

    passes_on = ("items", "value")
    kind = list

    def compute(self, items: Any, value: Any) -> Any:
        return [*sequence(items), value]

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (9,)


@register
class ListToTuple(SequenceOp):
    """The tuple of `items`."""

    passes_on = ("items",)
    kind = list

    def compute(self, items: Any) -> Any:
        return tuple(sequence(items))


@register
class TupleToList(SequenceOp):
    """The list of `items`."""

    passes_on = ("items",)

    def compute(self, items: Any) -> Any:
        return list(sequence(items))


@register
class sequence_len(SequenceOp):
    """The number of `items`."""

    waits_for = ("items",)

    def compute(self, items: Any) -> Any:
        return len(sequence(items))


@register
class array_len(Structural, Op):
    """The size of the first axis of the tensor `x`."""

    def compute(self, x: Any) -> Any:
        require(isinstance(x, Tensor | MetaTensor), "`x` must be a tensor", TypeError)
        require(x.ndim != 0, "`x` must have an axis", TypeError)
        return x.shape[0]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw(draw.shape(2)))
        yield refused("a 0-d tensor has no length", draw(()))


@register
class SequenceAdd(SequenceOp):
    """The items of `x`, and then those of `y`."""

    passes_on = ("x", "y")

    def compute(self, x: Any, y: Any) -> Any:
        items = [*sequence(x, "x"), *sequence(y, "y")]
        return type(x)(items)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.shape(2),)


@register
class SequenceMul(SequenceOp):
    """`items`, `count` times over."""

    passes_on = ("items",)

    def compute(self, items: Any, count: Any) -> Any:
        items, count = sequence(items), convert(count, int, "count")
        allowed().check_elements(len(items) * count)
        return items * count

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.integer(1, 3),)


@register
class SequenceSlice(SequenceOp):
    """`items[start:stop:step]`."""

    passes_on = ("items",)

    def compute(self, items: Any, start: Any, stop: Any, step: Any) -> Any:
        return sequence(items)[_slice(start, stop, step)]

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.choice((0, -1, 1), (1, 9, 2), (-1, 0, -1))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the step is zero", (4, 7), 0, 2, 0)


@register
class SequenceSliceSetItem(SequenceOp):
    """A copy of `items` with `values` in the place of `items[start:stop:step]`."""

    passes_on = ("items", "values")

    def compute(self, items: Any, values: Any, start: Any, stop: Any, step: Any) -> Any:
        changed, values, part = list(sequence(items)), sequence(values, "values"), _slice(start, stop, step)
        count = len(changed[part])
        fits = part.step in (None, 1) or len(values) == count
        require(fits, f"a slice with a step needs {count} `values`, but got {len(values)}")
        changed[part] = values
        return type(items)(changed)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (8, 9), 0, 2, 1

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("a slice with a step needs a value for each item", (4, 7, 1), (8,), 0, 3, 2)
