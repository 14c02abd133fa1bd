"""Ops that find where the largest or the smallest element is. NaN propagates; ties give the first."""

from ..base import *


def shape_without(x: MetaTensor, axis: int, keep: bool = False) -> Shape:
    """The shape that is left when one element is picked along `axis`."""
    axis = axis_of(axis, x.ndim)
    require(not x.ndim or x.shape[axis] > 0, f"there is no element along axis {axis} of shape {x.shape}")
    return replaced(x.shape, axis, *[1] * keep)[: x.ndim]


def picked(x: Array, positions: Array, axis: int, keep: bool) -> tuple[Array, Array]:
    """The elements at `positions`, which has size 1 along `axis`, and those positions."""
    values = np.take_along_axis(np.atleast_1d(x), positions, axis)
    return (values, positions) if keep and x.ndim else (values.squeeze(axis), positions.squeeze(axis))


class Extreme(Op):
    dtypes = BOOL + REALS

    largest: ClassVar[bool] = True

    def find(self, x: Array, axis: int, keep: bool = False) -> tuple[Array, Array]:
        """The extremes along `axis`, and their positions."""
        search = np.argmax if self.largest else np.argmin
        return picked(x, search(np.atleast_1d(x), axis, keepdims=True), axis, keep)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(empty=False):
            x, axis = draw(shape), draw.axis(len(shape))
            keep, dtype = draw.flag(), draw.choice(*INDEX_DTYPES)
            yield by_name(cls, call(x), axis=axis, keep_dims=keep, output_type=dtype)
        for shape in (2, 301), (0, 3):
            yield by_name(cls, call(draw(shape)), axis=-1)
        yield call(draw((3, 4)), *[0] * (signature_of(cls).least - 1))  # the default `axis`, if there is one
        if draw.flavour == "wide":
            yield by_name(cls, call(draw.neighbours((7, 5))), axis=-1)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield by_name(cls, call(draw((2, 3, 0))), axis=2).refused("the axis is empty")


@register
class Argmax(Extreme):
    """The position of the largest element along `axis`. NaN propagates; ties give the first."""

    axis: int = -1
    output_type: IndexType = dtypes.int32

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x.like(shape_without(x, self.axis), self.output_type)

    def compute(self, input_x: Array) -> Array:
        return self.find(input_x, self.axis)[1]


@register
class Argmin(Argmax):
    """The position of the smallest element along `axis`. NaN propagates; ties give the first."""

    largest = False

    def compute(self, x: Array) -> Array:
        return super().compute(x)


@register
class ArgminV2(Extreme):
    """`Argmin` in int32, with `axis` as an argument."""

    largest = False

    def infer(self, x: MetaTensor, axis: int) -> MetaTensor:
        return x.like(shape_without(x, axis), dtypes.int32)

    def compute(self, x: Array, axis: int = -1) -> Array:
        return self.find(x, axis)[1]


@register
class ArgMaxWithValue(Extreme):
    """The int64 position of the maximum along `axis`, and its value. NaN propagates; ties give the first."""

    axis: int = 0
    keep_dims: bool = False

    def infer(self, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        shape = shape_without(x, self.axis, self.keep_dims)
        return x.like(shape, dtypes.int64), x.like(shape)

    def compute(self, input: Array) -> tuple[Array, Array]:
        values, positions = self.find(input, self.axis, self.keep_dims)
        return positions, values


@register
class ArgMinWithValue(ArgMaxWithValue):
    """The int64 position of the minimum along `axis`, and its value. NaN propagates; ties give the first."""

    largest = False


@register
class MaxDim(Extreme):
    """The largest element along `dim`, and its int64 position. NaN propagates; ties give the first."""

    def infer(self, x: MetaTensor, dim: int, keepdim: bool) -> tuple[MetaTensor, MetaTensor]:
        shape = shape_without(x, dim, keepdim)
        return x.like(shape), x.like(shape, dtypes.int64)

    def compute(self, input: Array, dim: int, keepdim: bool = False) -> tuple[Array, Array]:
        return self.find(input, dim, keepdim)


@register
class MinDim(MaxDim):
    """The smallest element along `dim`, and its int64 position. NaN propagates; ties give the first."""

    largest = False


@register
class ArgMaxExt(MaxDim):
    """The positions that `MaxDim` gives. With no `dim`, one position in the flattened `input`, always 0-d."""

    def infer(self, x: MetaTensor, dim: int | None, keepdim: bool) -> MetaTensor:
        shape = shape_without(x.like((x.size,)), 0) if dim is None else shape_without(x, dim, keepdim)
        return x.like(shape, dtypes.int64)

    def compute(self, input: Array, dim: int | None = None, keepdim: bool = False) -> Array:
        return (self.find(input.ravel(), 0) if dim is None else self.find(input, dim, keepdim))[1]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((3, 4, 5)))


@register
class ArgMinExt(ArgMaxExt):
    """The positions that `MinDim` gives. With no `dim`, one position in the flattened `input`, always 0-d."""

    largest = False
