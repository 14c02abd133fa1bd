"""Ops that give the type of a tensor, and ops that calculate with shapes."""

from ..base import *  # pyright: ignore[reportAssignmentType]  # two ops here are called Shape and DType
from .moving import Moving


def summed_axes(*shapes: Sizes) -> tuple[tuple[int, ...], ...]:
    """For each shape, the axes of their broadcast that it lacks or has with size 1, unless all are alike."""
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    differ = any(shape != padded[0] for shape in padded)
    return tuple(tuple(axis for axis, size in enumerate(shape) if differ and size == 1) for shape in padded)


class Inspection(Moving):
    """Reads only the type of `x`, so inference knows its result."""

    def infer(self, x: MetaTensor) -> Any:
        return self.compute(x)


@register
class Shape(Inspection):
    """The sizes of `x`, as a tuple."""

    def compute(self, x: Array) -> tuple[int, ...]:
        return x.shape


@register
class Rank(Inspection):
    """The number of axes of `x`, as an int."""

    def compute(self, x: Array) -> int:
        return x.ndim


@register
class Size(Inspection):
    """The number of elements of `x`, as an int."""

    def compute(self, x: Array) -> int:
        return x.size


@register
class DType(Inspection):
    """The dtype of `x`."""

    def compute(self, x: Array) -> dtypes.DType:
        return dtypes.dtype(x.dtype)


@register
class TensorShape(Moving):
    """The sizes of `x`, as an int64 vector."""

    def infer(self, x: MetaTensor) -> MetaTensor:
        return MetaTensor(dtypes.int64, (UNKNOWN if x.shape is UNKNOWN else x.ndim,))

    def compute(self, x: Array) -> Array:
        return np.array(x.shape, np.int64)


@register
class DynamicShape(TensorShape):
    """The former name of `TensorShape`. `dtype` is ignored."""

    dtype: Any = 9


@register
class InvertPermutation(Op):
    """The tuple `y` for which `y[x[i]] = i`."""

    dtypes = (dtypes.int64,)

    def infer(self, x: Sizes) -> tuple[int, ...]:
        return (UNKNOWN,) * len(x) if any(item is UNKNOWN for item in x) else self.compute(x)

    def compute(self, x: Sizes) -> tuple[int, ...]:
        require(sorted(x) == list(range(len(x))), f"`x` must be a permutation, but got {x}")
        return tuple(sorted(range(len(x)), key=x.__getitem__))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(tuple(draw.rng.permutation(count).tolist())) for count in (1, 3, 4, 8))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an entry is repeated", (0, 0))
        yield refused("an entry is negative", (-1, 0))


@register
class DynamicBroadcastGradientArgs(Op):
    """For each of two shapes, the axes of their broadcast along which its gradient is summed.

    Those are the axes that it lacks or has with size 1. Shapes that need no stretching give none.
    """

    dtypes = (dtypes.int64,)

    def infer(self, s0: Sizes, s1: Sizes) -> tuple[MetaTensor, ...]:
        broadcast(s0, s1)
        return (MetaTensor(dtypes.int64, (UNKNOWN,)),) * 2

    def compute(self, s0: Sizes, s1: Sizes) -> tuple[Array, ...]:
        return tuple(np.array(axes, np.int64) for axes in summed_axes(s0, s1))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, empty=False):
            yield call(draw.broadcastable(shape), draw.broadcastable(shape))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the shapes do not broadcast", (2, 3), (3, 2))
