"""The ops from which an export builds `x[index]` and `x[index] = value` when sizes or bounds are open.

Each item of the index becomes a tensor of positions, and those are broadcast for a `GatherNd` or a scatter.
`tuple_index_types` gives the kind of each item by MindSpore's number for it, padded with zeros.
"""

from ...vm.values.tensor import wrap
from ..base import *

NONE, ELLIPSIS, SLICE, TENSOR = 7, 9, 15, 17
"""Kinds of item. An int or a list counts as a tensor, and to most of the ops None counts as a slice."""
MOST_AXES = 8
Picks = bool | int | tuple[bool | int, ...]


def _shape(value: Any, name: str) -> Shape:
    require(isinstance(value, Tensor), f"`{name}` must be a tensor", TypeError)
    return value.shape


def _positions(numbers: range) -> Tensor:
    allowed().check_elements(len(numbers))
    return wrap(np.arange(numbers.start, numbers.stop, numbers.step, dtype=np.int64))


@family
class OpenIndex(Structural, Op):
    """An op on an index. Its result is known only when the program runs."""

    tuple_index_types: tuple[int, ...]

    dtypes = (dtypes.float32,)

    def infer(self, *args: Any) -> Any:
        return UNKNOWN

    def items(self, rank: int) -> list[tuple[int, int]]:
        """The place in the index and the kind of what meets each axis. An ellipsis meets all spare ones."""
        kinds = [kind for kind in self.tuple_index_types if kind]
        spare = rank - len(kinds) + kinds.count(ELLIPSIS)
        require(spare >= 0, f"the index has too many items for {rank} axes", IndexError)
        return [item for item in enumerate(kinds) for _ in range(spare if item[1] == ELLIPSIS else 1)]


@family
class OpenItem(OpenIndex):
    """Looks at one item. `expand_dims_mask` has a bit for each item that adds an axis which `x` lacks."""

    tuple_index_axis: Count
    expand_dims_mask: Count = 0

    def sizes_met(self, x: Any, place: int) -> list[int]:
        shape, added = _shape(x, "x"), self.expand_dims_mask
        items = self.items(len(shape) + added.bit_count()) or [(0, SLICE)]
        places = [each for each, _ in items if not added >> each & 1]
        return [size for size, each in zip(shape, places) if each == place]

    def size_met(self, x: Any) -> int:
        sizes = self.sizes_met(x, self.tuple_index_axis)
        require(sizes, f"item {self.tuple_index_axis} of the index meets no axis of `x`", IndexError)
        return sizes[0]


@register
class SliceToIndices(OpenItem):
    """What a slice picks: its positions, the shape of `x[slice]`, its three bounds, and 1 if it is empty.

    `init_by_none` marks the bounds that were left out. The positions of a slice on its own are a column.
    """

    init_by_none: tuple[int, int, int] = (0, 0, 0)

    def compute(self, x: Any, start: Any, stop: Any, step: Any) -> Any:
        given = zip(self.init_by_none, (start, stop, step), ("start", "stop", "step"))
        bounds = [None if omitted else convert(bound, int, name) for omitted, bound, name in given]
        require(bounds[2] != 0, "`step` must not be 0")
        picked = range(self.size_met(x))[slice(*bounds)] or range(0)
        positions = _positions(picked)
        if not self.tuple_index_types:
            positions = wrap(positions.asnumpy()[:, None])
        return positions, (len(picked), *x.shape[1:]), picked.start, picked.stop, picked.step, int(not picked)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x, alone = draw((5, 4)), {"tuple_index_types": (), "tuple_index_axis": 0}
        yield call(x, draw.integer(-6, 6), draw.integer(-6, 6), draw.choice(1, 2, -1), **alone)
        yield call(x, 0, 0, -1, tuple_index_types=(TENSOR, SLICE), tuple_index_axis=1, init_by_none=(1, 1, 0))
        yield refused("the step is zero", x, 0, 3, 0, **alone)


@register
class NormalizeTupleIndex(OpenItem):
    """The positions, counted from the start, that an int, a list, a None or an ellipsis picks.

    For an ellipsis, `tuple_index_axis` counts among the axes that it meets.
    """

    origin_index_type: Literal[
        "int_index", "tensor_index_sequence_index", "bool_sequence_index", "none_index", "ellipsis_index"
    ] = "int_index"

    def compute(self, x: Any, index: Any) -> Any:
        if self.origin_index_type == "ellipsis_index":
            require(ELLIPSIS in self.tuple_index_types, "the index has no ellipsis")
            sizes = self.sizes_met(x, self.tuple_index_types.index(ELLIPSIS))[self.tuple_index_axis :]
            return _positions(range(sizes[0] if sizes else 1))
        size = self.size_met(x)
        if self.origin_index_type == "none_index":
            return _positions(range(size))
        index = index.asnumpy() if isinstance(index, Tensor) else np.array(convert(index, Picks, "index"))
        if self.origin_index_type == "bool_sequence_index":
            require(index.shape == (size,), f"a mask of shape {index.shape} meets {size} items", IndexError)
            return wrap(np.flatnonzero(index).astype(np.int64))
        require(index.dtype.kind in "iu", "`index` must hold integers", TypeError)
        inside = ((-size <= index) & (index < size)).all()
        require(inside, f"`index` must be in [{-size}, {size}), but is {index.tolist()}", IndexError)
        return wrap(np.where(index < 0, index + size, index).astype(np.int64))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x, last = draw((2, 4, 3)), {"tuple_index_types": (ELLIPSIS, TENSOR), "tuple_index_axis": 1}
        yield call(x, draw.integer(-3, 2), **last)
        yield call(x, (-1, 0), origin_index_type="tensor_index_sequence_index", **last)
        yield call(x, (True, False, True), origin_index_type="bool_sequence_index", **last)
        yield call(x, 0, origin_index_type="ellipsis_index", **last)
        yield refused("the index is out of range", x, 3, **last)


def _joint_place(kinds: Sequence[int]) -> int:
    """Where the axes of the index tensors go: in their place if they are adjacent, and else in front."""
    places = [place for place, kind in enumerate(kinds) if kind == TENSOR]
    return places[0] if places and places[-1] - places[0] == len(places) - 1 else 0


@register
class GetTupleIndexInfo(OpenIndex):
    """How the `positions` of the items combine. Those of an ellipsis come last, in the result too.

    It gives the place of the tensors' axes, their broadcast shape, that shape among the slices' axes, the
    shape of `x[index]`, and the shape that puts each slice's positions on their axis. An assignment asks
    twice: first with no positions for the slices, and then with the `place` that it has found.
    """

    expand_dims_cnt: Count = 0
    tuple_index_info_type: Literal[
        "", "pre_setitem_by_tuple", "setitem_by_tuple", "setitem_by_tuple_with_tensor"
    ] = ""

    def compute(self, x: Any, place: Any, *positions: Any) -> Any:
        kinds = [kind for _, kind in self.items(len(_shape(x, "x")) + self.expand_dims_cnt)]
        require(len(positions) >= len(kinds), f"needs the positions of {len(kinds)} items", TypeError)
        order = sorted(range(len(kinds)), key=lambda axis: kinds[axis] == ELLIPSIS)
        shapes = {axis: _shape(each, "positions") for axis, each in zip(order, positions)}
        joint = broadcast((), *(shapes[axis] for axis in order if kinds[axis] == TENSOR))
        if self.tuple_index_info_type == "setitem_by_tuple_with_tensor" and len(joint) < 2:
            joint = (1, *joint)
        is_given = self.tuple_index_info_type.startswith("setitem")
        place = convert(place, int, "place") if is_given else _joint_place(kinds)
        sliced = [axis for axis, kind in enumerate(kinds) if kind != TENSOR]

        def laid_out(tensors: Shape, kept: Sequence[int]) -> Shape:
            sizes = [shapes[axis][0] if axis in kept and shapes[axis] else 1 for axis in sliced]
            return *sizes[:place], *tensors, *sizes[place:]

        each = [laid_out((1,) * len(joint), [axis]) for axis in order if axis in sliced]
        unused = [laid_out((1,) * len(joint), [])] * (MOST_AXES - len(each))
        return place, joint, laid_out(joint, []), laid_out(joint, sliced), *each, *unused

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x, rows, picks = draw((2, 4, 3)), np.arange(2), draw.indices((5,), 3)
        yield call(x, 0, picks, rows, np.arange(4), tuple_index_types=(ELLIPSIS, TENSOR))
        yield call(x, 0, rows, np.arange(4), rows, tuple_index_types=(TENSOR, SLICE, TENSOR))
        yield refused("the tensors do not broadcast", x, 0, rows, picks, tuple_index_types=(TENSOR, TENSOR))


@register
class RemoveExpandedDims(OpenIndex):
    """Takes the axes that None and True add out of an assignment.

    It gives what is written (0 nothing, 1 all of `x`, -1 what the index picks), the shape of `value` without
    those axes, and the new `place` of the tensors' axes, whose broadcast shape is `joint`.
    """

    expand_dims_cnt: Count = 0
    has_true: bool = False
    has_sequence: bool = False
    empty_indices_out: bool = False

    def compute(self, x: Any, value: Any, is_empty: Any, joint: Any, place: Any) -> Any:
        rank, shape = len(_shape(x, "x")) + self.expand_dims_cnt, _shape(value, "value")
        place, items = convert(place, int, "place"), self.items(rank)
        if convert(is_empty, bool | int, "is_empty"):
            return 0, (), place
        sliced = [kind != NONE for _, kind in items if kind in (NONE, SLICE, ELLIPSIS)]
        only_true = self.has_true and not self.has_sequence
        tensors = [False] if only_true else [True] * len(convert(joint, Ints, "joint"))
        kept = [*sliced[:place], *tensors, *sliced[place:], *[True] * (rank - len(items))]
        require(len(shape) <= len(kept), f"`value` has {len(shape)} axes, and the index picks {len(kept)}")
        shape = tuple(size for size, keep in zip(shape, kept[len(kept) - len(shape) :]) if keep)
        return 1 if self.empty_indices_out else -1, shape, sum(sliced[:place])

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        x, index = draw((2, 4)), {"tuple_index_types": (SLICE, NONE, TENSOR), "expand_dims_cnt": 1}
        yield call(x, draw((2, 1, 3)), 0, (3,), 2, **index)
        yield call(x, draw(()), 1, (3,), 2, **index)
        yield refused("the value has too many axes", x, draw((2, 2, 1, 3)), 0, (3,), 2, **index)
