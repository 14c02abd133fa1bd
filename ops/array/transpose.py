"""Ops that reorder the axes of a tensor, or the elements along its axes."""

from ..base import *
from .moving import Moving


@register
class Transpose(Moving):
    """`x` with its axes reordered: axis `i` of the result is axis `dims[i]` of `x`."""

    views_eagerly = True

    def infer(self, x: MetaTensor, dims: tuple[int, ...]) -> MetaTensor:
        if x.shape is UNKNOWN or any(dim is UNKNOWN for dim in dims):
            return x.like([UNKNOWN] * len(dims))
        require(len(dims) == x.ndim, f"`dims` must name each axis of shape {x.shape} once, but is {dims}")
        return x.like(x.shape[axis] for axis in axes_of(dims, x.ndim, "dims"))

    def compute(self, x: Array, dims: tuple[int, ...]) -> Array:
        return x.transpose(dims)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, tuple(axis - x.ndim * draw.flag() for axis in draw.rng.permutation(x.ndim).tolist()))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("this is not a permutation", draw((2, 3)), draw.choice((0, 0), (0, 2), (0,)))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        if draw.is_main:  # several tiles each way
            yield call(draw((37, 67)), (1, 0))


@register
class TransposeView(Transpose):
    """`Transpose` as a view."""

    views = True

    def compute(self, x: Array, input_perm: tuple[int, ...]) -> Array:
        return x.transpose(input_perm)


@register
class ConjugateTranspose(Transpose):
    """`Transpose` of the complex conjugate of `x`."""

    views_eagerly = False

    def compute(self, x: Array, perm: tuple[int, ...]) -> Array:
        return (x.conj() if np.iscomplexobj(x) else x).transpose(perm)


@register
class TransposeExtView(Moving):
    """A view of `x` with the axes `dim0` and `dim1` swapped."""

    views = True

    def infer(self, x: MetaTensor, dim0: int, dim1: int) -> MetaTensor:
        a, b = axis_of(dim0, x.ndim, "dim0"), axis_of(dim1, x.ndim, "dim1")
        return x.like(x.shape[{a: b, b: a}.get(axis, axis)] for axis in range(x.ndim))

    def compute(self, x: Array, dim0: int, dim1: int) -> Array:
        return x.swapaxes(dim0, dim1) if x.ndim else x

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, draw.axis(x.ndim), draw.axis(x.ndim))


@register
class TExt(Moving):
    """The transpose of a matrix. A vector or a 0-d tensor stays as it is."""

    views_eagerly = True
    sample_ranks = (0, 2)
    refused_shapes = {"the rank is above 2": [(2, 3, 2)]}

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_rank(range(3), x=x)
        return x.like(x.shape[::-1])

    def compute(self, x: Array) -> Array:
        return x.T


@register
class ReverseV2(Moving):
    """`x` with its elements in reverse order along each axis of `axis`."""

    axis: Ints

    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor) -> MetaTensor:
        axes_of(self.axis, x.ndim)
        return x

    def compute(self, x: Array) -> Array:
        return np.flip(x, self.axis) if x.ndim else x

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, axis=draw.axes(x.ndim))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an axis is named twice", draw((2, 3)), axis=(0, -2))


@register
class ReverseSequence(Moving):
    """For each `i` along `batch_dim`, reverses the first `seq_lengths[i]` elements along `seq_dim`."""

    seq_dim: int
    batch_dim: int = 0

    sample_ranks = (2, 5)

    def infer(self, x: MetaTensor, seq_lengths: MetaTensor) -> MetaTensor:
        batch, seq = axis_of(self.batch_dim, x.ndim, "batch_dim"), axis_of(self.seq_dim, x.ndim, "seq_dim")
        require(batch != seq, f"`seq_dim` and `batch_dim` are both axis {seq}")
        require_shape((x.shape[batch],), seq_lengths=seq_lengths)
        return x

    def compute(self, x: Array, seq_lengths: Indices) -> Array:
        axes, longest = (self.batch_dim, self.seq_dim), x.shape[self.seq_dim]
        lengths, steps = seq_lengths[:, None], np.arange(longest)
        require(((lengths >= 0) & (lengths <= longest)).all(), f"`seq_lengths` must be in [0, {longest}]")
        sources = np.where(steps < lengths, lengths - 1 - steps, steps)
        rows = np.arange(len(lengths))[:, None]
        return np.moveaxis(np.moveaxis(x, axes, (0, 1))[rows, sources], (0, 1), axes)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        batch, seq = draw.rng.permutation(x.ndim)[:2].tolist()
        return call(x, draw.indices((x.shape[batch],), x.shape[seq] + 1), seq_dim=seq, batch_dim=batch)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the two axes are the same", draw((2, 2)), draw.indices((2,), 2), seq_dim=0)
        yield refused("a length exceeds the axis", draw((2, 3)), np.array([1, 4]), seq_dim=1)


@register
class Roll(Moving):
    """`x` shifted cyclically by `shifts[i]` along each `dims[i]`, or as one flat vector without `dims`."""

    shifts: Ints
    dims: Ints | None = None

    sample_ranks = (1, 5)

    def validate(self) -> None:
        count = len(self.dims) if self.dims else 1
        require(len(self.shifts) == count, f"`shifts` {self.shifts} does not pair up with `dims` {self.dims}")

    def infer(self, x: MetaTensor) -> MetaTensor:
        for dim in self.dims or ():
            axis_of(dim, x.ndim, "dims")
        return x

    def compute(self, x: Array) -> Array:
        return np.roll(x, self.shifts, self.dims or None) if x.size > 1 else x

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        dims = draw.choice(None, draw.axes(x.ndim), (draw.axis(x.ndim), draw.axis(x.ndim)))
        return call(x, shifts=draw.shape(len(dims) if dims else 1, -9, 9), dims=dims)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a shift has no axis", draw((2, 3)), shifts=(1, 1), dims=(0,))


@register
class ChannelShuffle(Moving):
    """Splits the channels into `group` runs, and takes one channel from each run in turn."""

    group: PositiveInt

    def infer(self, x: MetaTensor) -> MetaTensor:
        require_min_rank(4, x=x)
        require(x.shape[1] % self.group == 0, f"{x.shape[1]} channels do not split into {self.group} groups")
        return x

    def compute(self, x: Array) -> Array:
        runs = x.reshape(len(x), self.group, x.shape[1] // self.group, *x.shape[2:])
        return runs.swapaxes(1, 2).reshape(x.shape)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for group, channels in (1, 3), (2, 6), (3, 6), (4, 4), (5, 35):
            yield call(draw((draw.integer(1, 2), channels, *draw.shape(2))), group=group)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("3 channels do not split in two", draw((1, 3, 2, 2)), group=2)
