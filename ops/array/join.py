"""Ops that join tensors into one."""

from itertools import accumulate

from ..base import *
from .moving import Moving

Tensors = tuple[MetaTensor, ...]


def _common(shapes: Sequence[Shape], free: int | None = None) -> Shape:
    """What is known of the shape that all of `shapes` have. Along the axis `free` their sizes add up."""
    require(shapes, "there is no tensor to join")
    common = next((shape for shape in shapes if shape is not UNKNOWN), UNKNOWN)
    rank = len(common)
    shapes = [(UNKNOWN,) * rank if shape is UNKNOWN else shape for shape in shapes]
    if free is not None:
        require(rank, "a 0-d tensor has no axis to join along")
        common = replaced(common, free, UNKNOWN)
    for i, shape in enumerate(shapes):
        require(fits(shape, common), f"tensor {i} has shape {shape}, but the others need {common}")
        common = tuple(new if old is UNKNOWN else old for old, new in zip(common, shape))
        common = common if free is None else replaced(common, free, UNKNOWN)
    return common if free is None else replaced(common, free, sum(shape[free] for shape in shapes))


def _offsets(shapes: Sequence[Shape], axis: int) -> Array:
    """A row for each of the joined tensors: the index of its first element in the result."""
    offsets = np.zeros((len(shapes), len(shapes[0])), np.int64)
    offsets[1:, axis] = list(accumulate(shape[axis] for shape in shapes[:-1]))
    return offsets


class Joining(Moving):
    """Takes tensors whose shapes differ only along `axis`."""

    sample_ranks = (1, 5)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis = draw.axis(x.ndim)
        others = [draw(replaced(x.shape, axis, size)) for size in draw.shape(draw.integer(1, 3), 0, 3)]
        return by_name(cls, call(draw.choice(list, tuple)([x, *others])), N=1 + len(others), axis=axis)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the other sizes differ", (draw((2, 3)), draw((2, 4))))


@register
class Concat(Joining):
    """`tensors`, one after the other along `axis`."""

    axis: int = 0

    aliases = ("SequenceConcat",)

    def infer(self, tensors: Tensors) -> MetaTensor:
        shape = _common([x.shape for x in tensors], self.axis)
        return tensors[0].like(shape)

    def compute(self, tensors: tuple[Array, ...]) -> Array:
        return np.concatenate(tensors, self.axis)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        if draw.is_main:
            yield call(tuple(draw((2, i % 3 + 1)) for i in range(9)), axis=-1)


@register
class ParallelConcat(Moving):
    """`tensors`, which have one shape with a first size of 1, one after the other along that axis."""

    sample_ranks = (0, 4)

    def infer(self, tensors: Tensors) -> MetaTensor:
        shape = _common([x.shape for x in tensors])
        require(shape and shape[0] == 1, f"the first size of each tensor must be 1, but got shape {shape}")
        return tensors[0].like((len(tensors), *shape[1:]))

    def compute(self, tensors: tuple[Array, ...]) -> Array:
        return np.concatenate(tensors)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call([draw((1, *x.shape)) for _ in range(draw.integer(1, 4))])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the first size is not 1", [draw((2, 3)), draw((2, 3))])


@register
class ConcatOffset(Joining):
    """An int64 row for each of `tensors`: the index at which `Concat` along `axis` puts its first element."""

    N: int = 2
    axis: int = 0

    def infer(self, tensors: Tensors) -> MetaTensor:
        return MetaTensor(dtypes.int64, (len(tensors), len(_common([x.shape for x in tensors], self.axis))))

    def compute(self, tensors: tuple[Array, ...]) -> Array:
        return _offsets([x.shape for x in tensors], self.axis)


@register
class ConcatOffsetV1(Moving):
    """`ConcatOffset` from the `shapes` of the tensors, with a vector for each."""

    dtypes = SIGNED[2:]
    sample_ranks = (1, 5)

    def infer(self, axis: int, shapes: Tensors) -> Tensors:
        common = _common([shape.shape for shape in shapes])
        require_rank(1, shapes=shapes[0])
        axis_of(axis, common[0])
        return shapes

    def compute(self, axis: int, shapes: tuple[Array, ...]) -> tuple[Array, ...]:
        sizes = [tuple(shape.tolist()) for shape in shapes]
        _common(sizes, axis)
        return tuple(_offsets(sizes, axis))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis = draw.axis(x.ndim)
        shapes = [x.shape, *(replaced(x.shape, axis, size) for size in draw.shape(2, 0, 5))]
        return call(np.int32(axis), tuple(cast(shapes, draw.dtype)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the other sizes differ", np.int32(0), tuple(cast([(2, 3), (2, 4)], draw.dtype)))


class Stacking(Moving):
    """Joins tensors of one shape along a new axis."""

    sample_ranks = (0, 4)
    axis_name: ClassVar[str] = "axis"
    inserts_axis = True

    def infer(self, tensors: Tensors) -> MetaTensor:
        shape = _common([x.shape for x in tensors])
        axis = axis_of(getattr(self, self.axis_name), len(shape) + 1, self.axis_name)
        return tensors[0].like((*shape[:axis], len(tensors), *shape[axis:]))

    def compute(self, tensors: tuple[Array, ...]) -> Array:
        return np.stack(tensors, getattr(self, self.axis_name))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        others = [draw(x.shape) for _ in range(draw.integer(0, 3))]
        return call([x, *others], **{cls.axis_name: draw.axis(x.ndim + 1)})

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the shapes differ", (draw((1, 3)), draw((1, 4))))


@register
class Stack(Stacking):
    """`tensors`, which have one shape, joined along a new axis that is at `axis` of the result."""

    axis: int = 0

    aliases = ("Pack", "SequenceStack")


@register
class StackExt(Stacking):
    """`Stack` along `dim`."""

    dim: int = 0

    axis_name = "dim"
