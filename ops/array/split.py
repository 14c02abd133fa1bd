"""Ops that split a tensor into parts along one axis."""

from itertools import accumulate

from ..base import *
from .moving import Moving, along
from .reshape import OpenSizes
from .samples import filled_axis

Parts = tuple[Array, ...]


def _extent(x: Any, axis: int) -> int:
    require_min_rank(1, x=x)
    return x.shape[axis_of(axis, x.ndim)]


def _steps(extent: int, step: int) -> list[int]:
    """Parts of size `step`, and a smaller one for what remains. An empty axis is one empty part."""
    return [min(step, extent - start) for start in range(0, extent, step)] or [0]


def _equal(size: int, count: int) -> list[int]:
    allowed().check_elements(count, "the tuple of parts")
    return [size] * count


def _partition(draw: Draw, extent: int) -> tuple[int, ...]:
    cuts = sorted(draw.shape(draw.integer(0, 3), 0, extent))
    return tuple(np.diff([0, *cuts, extent]).tolist())


class Splitting(Moving):
    """A subclass writes `cuts`, which both `infer` and `compute` use."""

    views_eagerly = True
    sample_ranks = (1, 5)

    def cuts(self, x: Any, *args: Any, **_: Any) -> tuple[int, Sequence[int]]:
        """The axis, and the size of each part along it."""
        raise NotImplementedError

    def infer(self, x: MetaTensor, *args: Any) -> tuple[MetaTensor, ...]:
        axis, sizes = self.cuts(x, *args)
        extent = _extent(x, axis)
        require(sum(sizes) == extent, f"parts of sizes {sizes} do not make up axis {axis} of shape {x.shape}")
        types = {size: x.like(replaced(x.shape, axis, size)) for size in dict.fromkeys(sizes)}
        return tuple(map(types.__getitem__, sizes))

    def parts(self, x: Array, *args: Any) -> Parts:
        axis, sizes = self.cuts(x, *args)
        return tuple(x[along(axis, slice(end - size, end))] for size, end in zip(sizes, accumulate(sizes)))


@register
class Split(Splitting):
    """`x` in `output_num` equal parts along `axis`."""

    axis: int = 0
    output_num: PositiveInt = 1

    def cuts(self, x: Array) -> tuple[int, Sequence[int]]:
        extent, count = _extent(x, self.axis), self.output_num
        require(extent % count == 0, f"axis {self.axis} of shape {x.shape} does not split into {count} parts")
        return self.axis, _equal(extent // count, count)

    def compute(self, x: Array) -> Parts:
        return self.parts(x)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis, count = draw.axis(x.ndim), draw.integer(1, 3)
        return call(draw(replaced(x.shape, axis, x.shape[axis] * count)), axis=axis, output_num=count)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the parts would not be equal", draw((3,)), output_num=2)


@register
class SplitV(Splitting):
    """`x` in `num_split` parts of sizes `size_splits` along `split_dim`. One may be -1, for the rest."""

    size_splits: OpenSizes
    split_dim: int
    num_split: PositiveInt

    views_eagerly = False

    def validate(self) -> None:
        require(len(self.size_splits) == self.num_split, f"`size_splits` must have {self.num_split} items")
        require(self.size_splits.count(-1) <= 1, "`size_splits` may have only one -1")

    def cuts(self, x: Array) -> tuple[int, Sequence[int]]:
        rest = _extent(x, self.split_dim) - sum(size for size in self.size_splits if size != -1)
        return self.split_dim, [rest if size == -1 else size for size in self.size_splits]

    def compute(self, x: Array) -> Parts:
        return self.parts(x)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis = filled_axis(draw, x)
        sizes = tuple(size for size in _partition(draw, x.shape[axis]) if size)
        sizes = replaced(sizes, draw.axis(len(sizes)), -1) if draw.flag() else sizes
        return call(x, size_splits=sizes, split_dim=axis, num_split=len(sizes))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the sizes exceed the axis", draw((4,)), size_splits=(5, -1), split_dim=0, num_split=2)


@register
class SplitTensor(Splitting):
    """`x` in parts of size `split_size` along `dim`. The last may be smaller."""

    def cuts(self, x: Array, split_size: int, dim: int) -> tuple[int, Sequence[int]]:
        return dim, _steps(_extent(x, dim), split_size)

    def compute(self, x: Array, split_size: PositiveInt, dim: int = 0) -> Parts:
        return self.parts(x, split_size, dim)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dim = filled_axis(draw, x)
        return call(x, draw.integer(1, 4) + x.shape[dim] // 8, dim)


@register
class SplitTensorView(SplitTensor):
    """`SplitTensor` as views."""

    views = True


@register
class Chunk(SplitTensor):
    """`x` in parts of size `ceil(n / chunks)` along `dim`. The last may be smaller; there may be fewer."""

    def cuts(self, x: Array, chunks: int, dim: int) -> tuple[int, Sequence[int]]:
        extent = _extent(x, dim)
        return dim, _steps(extent, -(-extent // chunks)) if extent else _equal(0, chunks)

    def compute(self, x: Array, chunks: PositiveInt, dim: int = 0) -> Parts:
        return self.parts(x, chunks, dim)


@register
class ChunkView(Chunk):
    """`Chunk` as views."""

    views = True


@register
class SplitWithSize(Splitting):
    """`x` in parts of the sizes `split_size` along `dim`."""

    def cuts(self, x: Array, split_size: Sizes, dim: int) -> tuple[int, Sequence[int]]:
        return dim, split_size

    def compute(self, x: Array, split_size: Sizes, dim: int = 0) -> Parts:
        return self.parts(x, split_size, dim)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dim = draw.axis(x.ndim)
        return call(x, _partition(draw, x.shape[dim]), dim)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the sizes do not cover the axis", draw((4,)), (1, 2))


@register
class SplitWithSizeView(SplitWithSize):
    """`SplitWithSize` as views."""

    views = True


def _slices(x: Array, axis: int) -> Parts:
    rows = np.moveaxis(x, axis, 0)
    return tuple(rows[i, ...] for i in range(len(rows)))  # the `...` keeps a 0-d slice a view


class Unstacking(Moving):
    """Takes the slices along an axis, without that axis."""

    sample_ranks = (1, 5)
    refused_shapes = {"a 0-d tensor has no axis": [()]}

    def infer(self, x: MetaTensor, *args: Any) -> tuple[MetaTensor, ...]:
        axis, count = options_of(self, x, *args)["axis"], self.attributes.get("num")
        extent = _extent(x, axis)
        require(not count or count == extent, f"`num` is {count}, but axis {axis} has size {extent}")
        return (x.like(replaced(x.shape, axis)),) * (count or extent)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return by_name(cls, call(x), axis=draw.axis(x.ndim), dim=filled_axis(draw, x))


@register
class Unpack(Unstacking):
    """The former name of `Unstack`, without `num`."""

    axis: int = 0

    views_eagerly = True

    def compute(self, x: Array) -> Parts:
        return _slices(x, self.axis)


@register
class Unstack(Unpack):
    """The slices of `x` along `axis`, without that axis. `num`, if given, must be their number."""

    num: int | None = None

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("`num` is not the size of the axis", draw((2, 3)), num=3)


@register
class SequenceUnstack(Unstack):
    """`Unstack` into a sequence whose length varies between runs."""

    views_eagerly = False


@register
class UnstackExtView(Unstacking):
    """`Unstack` along `dim`, as views."""

    views = True

    def compute(self, x: Array, dim: int = 0) -> Parts:
        return _slices(x, dim)
