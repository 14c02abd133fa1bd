"""Ops that take a box out of a tensor, or a range or one position along an axis."""

from ..base import *
from .moving import Moving, MovingGradient, along
from .reshape import OpenSizes
from .samples import filled_axis
from .strided_slice import indexed_shape


def _box_shape(shape: Shape, begin: Shape, size: Shape) -> Shape:
    one_each = len(begin) == len(size) == len(shape)
    require(one_each, f"`begin` {begin} and `size` {size} must have an entry for each axis of shape {shape}")
    sizes = []
    for extent, start, count in zip(shape, begin, size):
        sizes.append(extent - start if count is not UNKNOWN and count == -1 else count)
        inside = (start <= extent) & (start + sizes[-1] <= extent)
        require(inside, f"the box at {begin} of size {size} reaches beyond shape {shape}")
    return tuple(sizes)


def _box(begin: Shape, size: Shape) -> tuple[slice, ...]:
    return tuple(slice(start, None if count == -1 else start + count) for start, count in zip(begin, size))


@register
class Slice(Moving):
    """The box of `x` that starts at `begin` and has shape `size`, in which -1 reaches to the end."""

    views_eagerly = True
    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor, begin: Shape, size: Shape) -> MetaTensor:
        return x.like(_box_shape(x.shape, begin, size))

    def compute(self, x: Array, begin: Sizes, size: OpenSizes) -> Array:
        return x[_box(begin, size)]

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        begin = tuple(draw.integer(0, extent // 2) for extent in x.shape)
        rest = [extent - start for extent, start in zip(x.shape, begin)]
        return call(x, begin, tuple(draw.choice(-1, n, draw.integer(min(n, 1), n)) for n in rest))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the box runs past the end", draw((3, 4)), (2, 0), (2, 1))
        yield refused("an axis has no entry", draw((3, 4)), (0,), (1,))


@register
class SliceGrad(InferredGradient, MovingGradient):
    """Zeros in the shape of `x`, with `dy` where `Slice` reads."""

    of = Slice

    def compute(self, dy: Array, x: Array, begin: Sizes, size: OpenSizes) -> Array:
        dx = np.zeros(x.shape, x.dtype)
        dx[_box(begin, size)] = dy
        return dx

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, begin, _ = forward.args
        return call(forward.dy, x, begin, forward.dy.shape)  # MindSpore's kernel takes no -1

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the box runs past the end", draw((2,)), draw((3,)), (2,), (2,))


class AxisSlicing(Moving):
    """Indexes the axis `dim`."""

    views_eagerly = True
    sample_ranks = (1, 5)

    def indexed(self, x: MetaTensor, dim: int, item: Any) -> MetaTensor:
        require_min_rank(1, x=x)
        return x.like(indexed_shape(x.shape, along(axis_of(dim, x.ndim, "dim"), item)))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dim = filled_axis(draw, x)
        extent = x.shape[dim]
        start, end = draw.axis(extent), draw.choice(-1, draw.axis(extent), extent, extent + 2)
        step, length = draw.integer(1, 3), draw.integer(draw.choice(0, 1, 1), extent - start % extent)
        return by_name(cls, call(x), dim=dim, index=start, start=start, end=end, step=step, length=length)


@register
class SliceExt(AxisSlicing):
    """`x[start:end:step]` along `dim`, as in Python. `step` is positive."""

    def infer(self, x: MetaTensor, dim: int, start: int, end: int, step: int) -> MetaTensor:
        return self.indexed(x, dim, slice(start, end, step))

    def compute(self, x: Array, dim: int, start: int, end: int, step: PositiveInt) -> Array:
        return x[along(dim, slice(start, end, step))]


@register
class SliceExtView(SliceExt):
    """`SliceExt` as a view."""

    views = True


@register
class Narrow(AxisSlicing):
    """`length` elements along `dim` from `start` on, which may count from the end."""

    def infer(self, x: MetaTensor, dim: int, start: int, length: int) -> MetaTensor:
        extent = self.indexed(x, dim, slice(None)).shape[dim]
        if start is not UNKNOWN:
            inside = (-extent <= start) & (start + length <= (0 if start < 0 else extent))
            require(inside, f"{length} elements from {start} on reach beyond an axis of size {extent}")
        return x.like(replaced(x.shape, dim, length))

    def compute(self, x: Array, dim: int, start: int, length: Count) -> Array:
        start += x.shape[dim] * (start < 0)
        return x[along(dim, slice(start, start + length))]

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the range runs past the end", draw((3,)), 0, draw.choice(2, -1), 2)


@register
class NarrowView(Narrow):
    """`Narrow` as a view."""

    views = True


@register
class SelectExtView(AxisSlicing):
    """A view of position `index` along `dim`, without that axis."""

    views = True

    def infer(self, x: MetaTensor, dim: int, index: int) -> MetaTensor:
        return self.indexed(x, dim, index)

    def compute(self, x: Array, dim: int, index: int) -> Array:
        return x[along(dim, index)]

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield by_name(cls, call(draw((2, 2))), dim=0, index=2).refused("the index is out of range")


@register
class SelectView(SelectExtView):
    """`SelectExtView` with `index` before `dim`."""

    def infer(self, x: MetaTensor, index: int, dim: int) -> MetaTensor:
        return self.indexed(x, dim, index)

    def compute(self, x: Array, index: int, dim: int) -> Array:
        return x[along(dim, index)]

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        x, index, dim = super().sample(draw, x).args
        return call(x, index % x.shape[dim], dim % x.ndim)


@register
class AsStrided(Moving):
    """A tensor of shape `size`, whose element `i` is the flattened `x` at `storage_offset + i @ stride`."""

    views_eagerly = True
    sample_ranks = (1, 4)

    def infer(self, x: MetaTensor, size: Shape, stride: Shape, storage_offset: int) -> MetaTensor:
        require(len(size) == len(stride), f"`size` {size} and `stride` {stride} must have one length")
        y = x.like(size)
        for sign in (-1, 1):
            at = storage_offset + sum((n - 1) * step * (sign * step > 0) for n, step in zip(size, stride))
            require(
                (y.size == 0) | ((at >= 0) & (at < x.size)),
                f"it would read element {at}, but `x` has {x.size}",
            )
        return y

    def compute(self, x: Array, size: Sizes, stride: Sizes, storage_offset: Count = 0) -> Array:
        # Only a stride that is never taken can be too long to count in bytes.
        steps = [step * x.itemsize if abs(step) < 2**56 else 0 for step in stride]
        bits = x.ravel()[storage_offset:].view(f"V{x.itemsize}")  # numpy's striding knows only its own dtypes
        return np.lib.stride_tricks.as_strided(bits, size, steps, writeable=False).view(x.dtype)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        stride, offset = draw.shape(x.ndim, 0, 3), draw.integer(0, 2)
        extent = offset + sum(count * step for count, step in zip(x.shape, stride)) + 1
        return call(draw((extent,)), x.shape, stride, offset)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("it reads past the end", draw((6,)), (2, 2), (3, 3))


@register
class AsStridedView(AsStrided):
    """`AsStrided` as a view, whose strides may be negative. A trace keeps an eager call's view with it."""

    views = True

    def compute(self, x: Array, size: Sizes, stride: tuple[int, ...], storage_offset: Count = 0) -> Array:
        return super().compute(x, size, stride, storage_offset)
