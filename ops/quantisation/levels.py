"""What the ops of quantisation-aware training share: evenly spaced levels, for a tensor or each channel."""

from ...vm.calls.attributes import attribute_types
from ..base import *
from ..base.precision import rounding_error
from ..nn.statistics import other_axes

__all__ = [
    "LEAST_SCALE", "ChannelSum", "ChannelSums", "Channelwise", "FakeQuantiser", "Levels", "Unrounded",
    "half_up", "in_steps",
]  # fmt: skip

LEAST_SCALE = 2.0**-23
"""Below this, the kernels of Ascend take a range to be empty."""


def half_up(x: Array) -> Array:
    return np.floor(x + 0.5)


def in_steps(x: Array, scale: Array, count: Array | int) -> Array:
    """`x / scale`, on a ladder of `count` steps. Zero is at 0 even if the scale is.

    A quotient that misses a level or a tie only by rounding is put on it: a range from -a to a has its zero
    exactly halfway, and 7 is the top level of one from -0.4 to 7.1. A kernel's rounded scale may put such a
    quotient on either side, and the judge is told so.
    """
    steps = np.where(x == 0, 0, double(x) / scale)
    halves, unit = np.rint(2 * steps) / 2, 2.0**-23 if x.itemsize < 8 else 2.0**-42
    steps = np.where(abs(steps - halves) <= unit * abs(halves), halves, steps)
    return steps + count * rounding_error(np.ones(()))


@attrs.frozen(eq=False)
class Levels:
    """The multiples of `scale` from `lowest` to `highest` times. All three broadcast against the data."""

    scale: Array
    lowest: Array
    highest: Array
    nearest: Callable[[Array], Array] = half_up

    def position(self, x: Array) -> Array:
        return in_steps(x, self.scale, self.highest - self.lowest)

    def level(self, position: Array) -> Array:
        return self.nearest(np.clip(position, self.lowest, self.highest))

    def holds(self, position: Array) -> Array:
        return (position >= self.lowest) & (position <= self.highest)

    def quantised(self, x: Array) -> Array:
        """The level nearest to each element. A kernel may count up to it from the lowest one."""
        return self.level(self.position(x)) * self.scale + rounding_error(self.lowest * self.scale)


class Channelwise(Op):
    """Its parameters are vectors, with a number for each channel. A vector `x` has a channel an element."""

    channel_axis: ClassVar[int | None] = None
    """With None the whole tensor is one channel."""

    dtypes = FLOATS
    sample_ranks = (1, 4)

    def axis_in(self, rank: int) -> int | None:
        if self.channel_axis is None:
            return None
        return 0 if rank == 1 else axis_of(self.channel_axis, rank, "channel_axis")

    def channels(self, shape: Shape) -> Shape:
        """The shape of a parameter for data of this shape."""
        axis = self.axis_in(len(shape))
        return (1 if axis is None else shape[axis],)

    def within_channel(self, rank: int) -> Axes:
        axis = self.axis_in(rank)
        return tuple(range(rank)) if axis is None else other_axes(axis, rank)

    def checked(self, x: MetaTensor, **parameters: MetaTensor | None) -> MetaTensor:
        require_min_rank(1, x=x)
        require_shape(self.channels(x.shape), **parameters)
        return x

    def against(self, x: Array, parameter: Array) -> Array:
        """`parameter` in double precision, shaped to broadcast against `x`."""
        return double(parameter).reshape(-1, *[1] * (x.ndim - 1 - (self.axis_in(x.ndim) or 0)))

    def summed(self, x: Array) -> Array:
        """The total of each channel."""
        return total(x, self.within_channel(x.ndim)).reshape(self.channels(x.shape))

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        """For a sample: the arguments after `x`, given the shape of a parameter."""
        return ()

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        options = cls.sample_attributes(draw)
        if "channel_axis" in attribute_types(cls):
            options["channel_axis"] = draw.integer(0, x.ndim - 1)
        op = cls(**options)
        return call(x, *op.drawn(draw, op.channels(x.shape)), **options)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw((3, 3))
        yield cls.sample(draw, x).refused("a parameter has too many channels", x, draw.between(1, 2, (4,)))


class FakeQuantiser(Channelwise):
    def quantised(self, x: Array, levels: Levels) -> Array:
        return levels.quantised(x)


class Unrounded(FakeQuantiser):
    """Makes a quantiser only clip. A straight-through gradient is the true gradient of that."""

    def quantised(self, x: Array, levels: Levels) -> Array:
        return np.clip(x, levels.lowest * levels.scale, levels.highest * levels.scale)


class _Affine(Channelwise):
    """`x * scale + shift`. Sums over each channel are the gradients of its parameters."""

    def infer(self, x: MetaTensor, scale: MetaTensor, shift: MetaTensor) -> MetaTensor:
        return self.checked(x, scale=scale, shift=shift)

    def compute(self, x: Array, scale: Array, shift: Array) -> Array:
        return x * self.against(x, scale) + self.against(x, shift)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        return draw.plain(shape), draw.plain(shape)


@family
class AffinePerChannel(_Affine):
    channel_axis: int = 1


class ChannelSum(Gradient, Channelwise):
    """The last step of a parameter's gradient, which Ascend runs as an op of its own."""

    of = _Affine
    wrt = ("shift",)
    error_scale = "element"

    def infer(self, dy: MetaTensor) -> Any:
        return self.checked(dy).like(self.channels(dy.shape))

    def compute(self, dy: Array) -> Any:
        return self.summed(dy)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from ()


class ChannelSums(ChannelSum):
    of = AffinePerChannel
