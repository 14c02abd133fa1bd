"""Fake quantisation to a range from `min` to `max`: floats are rounded to levels, and stay floats."""

from ..array.identity import Identity
from ..base import *
from ..optimizers.step import blend
from .levels import *

Delay = Annotated[int, must("be 0: MindSpore's GPU counts calls, and Ascend ignores it", lambda n: n == 0)]
Bits = Annotated[int, must("be in [2, 16]", lambda bits: 2 <= bits <= 16)]
UsualBits = Literal[4, 7, 8]


class Ranged(Channelwise):
    """Its levels are as many as `num_bits` can count, or one fewer with `narrow_range`."""

    num_bits: int
    narrow_range: bool
    symmetric: ClassVar[bool] = False

    def levels(self, x: Array, min: Array, max: Array) -> Levels:
        require((min <= max).all(), "`min` must not exceed `max`")
        min, max = self.against(x, min), self.against(x, max)
        if self.symmetric:
            max = np.maximum(-min, max)
            min = -max
        count = 2**self.num_bits - 1 - self.narrow_range
        scale = (max - min) / count
        zero_point = half_up(np.clip(-in_steps(min, scale, count), 0, count))
        return Levels(scale, -zero_point, count - zero_point)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        around, even, relu6 = ((-3, -0.2), (0.2, 3)), ((-2, -2), (2, 2)), ((0, 0), (6, 6))
        above, below, empty = ((0.2, 0.5), (1, 3)), ((-3, -1), (-0.5, -0.2)), ((0, 0), (0, 0))
        ends = draw.choice(around, around, around, around, even, relu6, above, below, empty)
        return tuple(draw.between(*end, shape) for end in ends)


class RangeQuantiser(Ranged, FakeQuantiser):
    omits = ("nan", "special")  # kernels take NaN through an integer

    def infer(self, x: MetaTensor, min: MetaTensor, max: MetaTensor) -> MetaTensor:
        return self.checked(x, min=min, max=max)

    def compute(self, x: Array, min: Floats, max: Floats) -> Array:
        return self.quantised(x, self.levels(x, min, max))


@register
class FakeQuantWithMinMaxVars(RangeQuantiser):
    """`x` rounded to the nearest of `2**num_bits` evenly spaced levels from `min` to `max`. A tie goes up.

    The range is first moved, by as little as it takes to make zero a level. `narrow_range` has one level
    fewer, and a range of no width gives zeros.
    """

    num_bits: Bits = 8
    narrow_range: bool = False

    sample_options = {"num_bits": (..., 2, 3, 8, 16), "narrow_range": (False, True)}


@register
class FakeQuantWithMinMaxVarsPerChannel(FakeQuantWithMinMaxVars):
    """`FakeQuantWithMinMaxVars` with a range for each position along the last axis."""

    channel_axis = -1


@register
class FakeQuantPerLayer(RangeQuantiser):
    """`FakeQuantWithMinMaxVars`. If `symmetric`, the range is widened to be as long on both sides of zero.

    `ema` and `ema_decay` do nothing: `MinMaxUpdatePerLayer` moves the range. In training, a `quant_delay`
    is refused, since MindSpore's GPU counts calls for it and Ascend ignores it.
    """

    num_bits: UsualBits = 8
    ema: bool = False
    ema_decay: Fraction = 0.999
    quant_delay: Count = 0
    symmetric: bool = False
    narrow_range: bool = False
    training: bool = True

    sample_options = {"num_bits": (4, 7, 8), "symmetric": (False, True), "narrow_range": (False, True)}

    def validate(self) -> None:
        convert(self.quant_delay * self.training, Delay, "quant_delay")


@register
class FakeQuantPerChannel(FakeQuantPerLayer):
    """`FakeQuantPerLayer` with a range for each position along `channel_axis`."""

    channel_axis: Count = 1


class _ClipVars(FakeQuantWithMinMaxVars):
    """It only clips, and not at all while its range is unset."""

    def quantised(self, x: Array, levels: Levels) -> Array:
        return np.where(levels.scale == 0, x, Unrounded().quantised(x, levels))


class _ClipVarsPerChannel(_ClipVars):
    channel_axis = -1


class _ClipPerLayer(Unrounded, FakeQuantPerLayer): ...


class _ClipPerChannel(Unrounded, FakeQuantPerChannel): ...


@register
class FakeQuantPerLayerGrad(InferredGradient, Ranged):
    """`dy` where `x` lies in the range of `FakeQuantPerLayer`, its ends included, and 0 elsewhere."""

    num_bits: UsualBits = 8
    quant_delay: Delay = 0
    symmetric: bool = False
    narrow_range: bool = False

    of = _ClipPerLayer
    omits = BRANCHING

    def compute(self, dy: Array, x: Array, min: Floats, max: Floats) -> Array:
        levels = self.levels(x, min, max)
        return np.where(levels.holds(levels.position(x)), dy, 0)


@register
class FakeQuantPerChannelGrad(FakeQuantPerLayerGrad):
    """`FakeQuantPerLayerGrad` with a range for each position along `channel_axis`."""

    channel_axis: Count = 1

    of = _ClipPerChannel


@register
class FakeQuantWithMinMaxVarsGradient(Gradient, Ranged):
    """`dy` where `x` lies in the range, the sum of `dy` where it lies below, and that where it lies above.

    If `min` and `max` are both 0, all of `x` counts as in the range.
    """

    num_bits: Bits = 8
    narrow_range: bool = False

    of = _ClipVars
    wrt = ("x", None, None)
    omits = BRANCHING

    def infer(self, dy: MetaTensor, x: MetaTensor, min: MetaTensor, max: MetaTensor) -> Any:
        require_shape(x.shape, dy=dy)
        return self.checked(x, min=min, max=max), min, max

    def compute(self, dy: Array, x: Array, min: Floats, max: Floats) -> tuple[Array, ...]:
        levels, is_set = self.levels(x, min, max), self.against(x, abs(min) + abs(max)) > 0
        position = levels.position(x)
        below, above = is_set & (position < levels.lowest), is_set & (position > levels.highest)
        return np.where(below | above, 0, dy), *(self.summed(np.where(out, dy, 0)) for out in (below, above))


@register
class FakeQuantWithMinMaxVarsPerChannelGradient(FakeQuantWithMinMaxVarsGradient):
    """`FakeQuantWithMinMaxVarsGradient` with a range, and two sums, for each position along the last axis."""

    of = _ClipVarsPerChannel
    channel_axis = -1


@register
class MinMaxUpdatePerLayer(Channelwise):
    """The least and the greatest element of `x`, widened to hold zero. It writes nothing.

    With `ema`, each is first averaged as `ema_decay * old + (1 - ema_decay) * new`. That is what Ascend
    does; MindSpore's GPU swaps the two weights.
    """

    ema: bool = False
    ema_decay: Fraction = 0.999

    omits = ("nan", "special")
    error_scale = "element"
    sample_options = {"ema": (False, True, True), "ema_decay": (0.25, 0.9)}

    def infer(self, x: MetaTensor, min: MetaTensor, max: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require(self.checked(x, min=min, max=max).size != 0, "`x` must not be empty")
        return min, max

    def compute(self, x: Array, min: Floats, max: Floats) -> tuple[Array, Array]:
        low, high = (end(x, self.within_channel(x.ndim)).reshape(min.shape) for end in (np.min, np.max))
        if self.ema:
            low, high = blend(min, low, self.ema_decay), blend(max, high, self.ema_decay)
        return np.minimum(low, 0), np.maximum(high, 0)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        return draw.between(-3, 0, shape), draw.between(0, 3, shape)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        return draw.shapes(1, 4, empty=False)


@register
class MinMaxUpdatePerChannel(MinMaxUpdatePerLayer):
    """`MinMaxUpdatePerLayer` for each position along `channel_axis`."""

    channel_axis: Count = 1


@register
class FakeQuantParam(Identity):
    """`x`. The attributes only tell a converter how to quantise it; `quant_dtype` is a QuantDtype's value."""

    quant_dtype: int
    quant_algo_name: str
    is_per_channel: bool
    linear_quant_scale: Annotated[tuple[float, ...], OneOrMany] = ()
    linear_quant_zero_point: Ints = ()

    sample_options = {"quant_dtype": (7,), "quant_algo_name": ("linear",), "is_per_channel": (False,)}
