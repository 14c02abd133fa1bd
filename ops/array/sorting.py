"""Ops that put elements in order. NaN counts as the largest value, and equals keep their order."""

from ..base import *
from .argmax import picked, shape_without
from .samples import shapes_and_axes

Pair = tuple[Array, Array]


def precedes(a: Array, b: Array) -> Array:
    """`a < b`, with NaN above all else."""
    return (a < b) | (np.isnan(b) & ~np.isnan(a))


def _order(x: Array, descending: bool) -> Array:
    """The positions that sort the last axis."""
    if not descending:
        return x.argsort(kind="stable")
    return x.shape[-1] - 1 - x[..., ::-1].argsort(kind="stable")[..., ::-1]


def _leaders(x: Array, count: int, descending: bool) -> Array:
    """The positions, in rising order, of the elements that sorting the last axis would put first."""
    last = x.shape[-1] - count if descending else count - 1
    cut = np.partition(x, last)[..., last, None]
    below, above = precedes(x, cut), precedes(cut, x)
    ahead, level = above if descending else below, ~(below | above)
    chosen = ahead | (level & (level.cumsum(-1) <= count - ahead.sum(-1, keepdims=True)))
    return (np.flatnonzero(chosen) % x.shape[-1]).reshape(*x.shape[:-1], count)


def _sorted(x: Array, axis: int, descending: bool, count: int | None = None) -> Pair:
    """The elements in order along `axis`, or the first `count`, and the positions they came from."""
    lanes = np.moveaxis(np.atleast_1d(x), axis, -1)
    if count and count < lanes.shape[-1]:  # selecting takes linear time
        leaders = _leaders(lanes, count, descending)
        positions = np.take_along_axis(
            leaders, _order(np.take_along_axis(lanes, leaders, -1), descending), -1
        )
    else:
        positions = _order(lanes, descending)[..., :count]
    values = np.take_along_axis(lanes, positions, -1)
    if not x.ndim:
        return values.reshape(()), positions.reshape(())
    return np.moveaxis(values, -1, axis), np.moveaxis(positions, -1, axis)


def _same(a: Array, b: Array) -> bool:
    return a.shape == b.shape and bool(((a == b) | (np.isnan(a) & np.isnan(b))).all())


def _stand_at(values: Array, positions: Array, x: Array, axis: int) -> bool:
    """Whether `positions` are distinct places along `axis` of `x` that hold `values`."""
    values, positions, x = np.atleast_1d(values, positions, x)
    if positions.shape != values.shape or ((positions < 0) | (positions >= x.shape[axis])).any():
        return False
    distinct = np.diff(np.sort(positions, axis), axis=axis).all()
    return bool(distinct) and _same(np.take_along_axis(x, positions, axis), values)


def _require_count(x: MetaTensor, axis: int, count: int, asked: str) -> None:
    size = x.shape[axis_of(axis, x.ndim)] if x.ndim else 1
    require(count <= size, f"{asked} is too large for the {size} elements along axis {axis}")


class Sorting(Op):
    """Puts all the elements along an axis in order."""

    dtypes = BOOL + REALS

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis = draw.axis(x.ndim)
        return by_name(cls, call(x), axis=axis, descending=draw.flag(), stable=draw.flag())

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((2, 131)))
        yield by_name(cls, call(draw((131,))), dim=0, descending=True, stable=True)


@register
class Sort(Sorting):
    """The stable sort of `x` along `axis`, and the int32 positions that it came from. NaN is largest."""

    axis: int = -1
    descending: bool = False

    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        axis_of(self.axis, x.ndim)
        return x, x.like(dtype=dtypes.int32)

    def compute(self, x: Array) -> Pair:
        return _sorted(x, self.axis, self.descending)


@register
class SortExt(Sorting):
    """`Sort` with int64 positions. Unless `stable`, a kernel may put equals in any order."""

    def infer(self, x: MetaTensor, dim: int, *_: bool) -> Any:
        axis_of(dim, x.ndim, "dim")
        return x, x.like(dtype=dtypes.int64)

    def compute(self, input: Array, dim: int = -1, descending: bool = False, stable: bool = False) -> Any:
        return _sorted(input, dim, descending)

    def admits(self, result: Any, x: Array, dim: int, descending: bool, stable: bool) -> bool | None:
        if stable:
            return None
        values, positions = result
        right = _sorted(_comparable(x), dim, descending)[0]
        return _same(values, right) and _stand_at(values, positions, x, dim)


def _comparable(x: Array) -> Array:
    """`admits` gets bfloat16 as it is, and numpy cannot sort that when it holds NaN."""
    return x.astype(np.float32) if x.dtype.kind == "V" else x


@register
class ArgSort(SortExt):
    """The positions that `SortExt` gives."""

    def infer(self, x: MetaTensor, dim: int, *_: bool) -> MetaTensor:
        return super().infer(x, dim)[1]

    def compute(self, input: Array, dim: int = -1, descending: bool = False, stable: bool = False) -> Array:
        return _sorted(input, dim, descending)[1]

    def admits(self, result: Array, x: Array, dim: int, descending: bool, stable: bool) -> bool | None:
        return None if stable else _stand_at(_sorted(_comparable(x), dim, descending)[0], result, x, dim)


def _is_top(result: Pair, x: Array, k: int, axis: int, largest: bool, in_order: bool) -> bool:
    values = result[0] if in_order else _sorted(_comparable(result[0]), axis, largest)[0]
    return _same(values, _sorted(_comparable(x), axis, largest, k)[0]) and _stand_at(*result, x, axis)


class Ranking(Op):
    """Picks the first `k` elements in order along an axis, or only the last of them."""

    dtypes = BOOL + REALS

    takes_dim: ClassVar[bool] = True
    """Whether the axis is an argument. Otherwise it is the last one."""
    edge_calls: ClassVar[tuple[tuple[Shape, int], ...]]
    """More samples, each as the shape of the data and the second argument."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, dim in shapes_and_axes(draw):
            k = draw.integer(1, shape[dim if cls.takes_dim else -1])
            flags = {name: draw.flag() for name in ("largest", "sorted", "keepdim", "reverse")}
            yield by_name(cls, call(draw(shape)), k=k, n=k - 1, dim=dim, **flags)
        yield from (call(draw(shape), k) for shape, k in cls.edge_calls)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw((3, 4) if cls.takes_dim else (4, 3))
        yield by_name(cls, call(x), k=4, n=3, dim=0).refused("the axis has too few elements")


@register
class TopK(Ranking):
    """The `k` largest elements along the last axis, largest first, and their int32 positions.

    NaN is largest, and of equals the earlier comes first. Unless `sorted`, a kernel may give any order.
    """

    sorted: bool = True

    takes_dim = False
    edge_calls = ((2, 131), 17), ((2, 5), 5), ((0, 5), 2)

    def infer(self, x: MetaTensor, k: int) -> tuple[MetaTensor, MetaTensor]:
        require_min_rank(1, input_x=x)
        _require_count(x, -1, k, f"`k` = {k}")
        values = x.like(replaced(x.shape, -1, k))
        return values, values.like(dtype=dtypes.int32)

    def compute(self, input_x: Array, k: Count) -> Pair:
        return _sorted(input_x, -1, True, k)

    def admits(self, result: Pair, x: Array, k: int) -> bool | None:
        return None if self.sorted else _is_top(result, x, k, -1, True, False)


@register
class TopkExt(Ranking):
    """The `k` largest, or smallest, elements along `dim` in order, and their int64 positions. NaN is largest.

    A kernel may choose freely among equals, and unless `sorted` it may give any order.
    """

    edge_calls = ((2, 131), 17), ((), 1), ((2, 3), 0)

    def infer(self, x: MetaTensor, k: int, dim: int, *_: bool) -> tuple[MetaTensor, MetaTensor]:
        _require_count(x, dim, k, f"`k` = {k}")
        require(x.ndim or k == 1, f"`k` must be 1 for a 0-d tensor, but got {k}")
        values = x.like(replaced(x.shape, dim, k)[: x.ndim])
        return values, values.like(dtype=dtypes.int64)

    def compute(
        self, input: Array, k: Count, dim: int = -1, largest: bool = True, sorted: bool = True
    ) -> Pair:
        return _sorted(input, dim, largest, k)

    def admits(self, result: Pair, x: Array, k: int, dim: int, largest: bool, in_order: bool) -> bool:
        return _is_top(result, x, k, dim, largest, in_order)


@register
class Kthvalue(Ranking):
    """The `k`th smallest element along `dim`, counting from 1, and its int64 position. NaN is largest."""

    edge_calls = ((2, 131), 1), ((2, 131), 66), ((2, 131), 131), ((), 1)

    def infer(self, x: MetaTensor, k: int, dim: int, keepdim: bool) -> tuple[MetaTensor, MetaTensor]:
        _require_count(x, dim, k, f"`k` = {k}")
        values = x.like(shape_without(x, dim, keepdim))
        return values, values.like(dtype=dtypes.int64)

    def compute(self, input: Array, k: PositiveInt, dim: int = -1, keepdim: bool = False) -> Pair:
        positions = _sorted(np.atleast_1d(input), dim, False, k)[1]
        return picked(input, positions.take([-1], dim), dim, keepdim)

    def admits(self, result: Pair, x: Array, k: int, dim: int, keepdim: bool) -> bool:
        values, positions = (part if keepdim else np.expand_dims(part, dim) for part in result)
        right = _same(result[0], self.compute(_comparable(x), k, dim, keepdim)[0])
        return right and _stand_at(values, positions, x, dim)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("`k` counts from 1", draw((2, 3)), 0)


@register
class NthElement(Ranking):
    """The `n`th smallest element along the last axis, from 0, or the `n`th largest. NaN is largest."""

    reverse: bool = False

    takes_dim = False
    edge_calls = ((2, 5), 0), ((2, 5), 4)

    def infer(self, x: MetaTensor, n: int) -> MetaTensor:
        require_min_rank(1, input=x)
        _require_count(x, -1, n + 1, f"`n` = {n}")
        return x.like(x.shape[:-1])

    def compute(self, input: Array, n: Count) -> Array:
        rank = -1 - n if self.reverse else n
        return np.partition(input, rank)[..., rank].copy()
