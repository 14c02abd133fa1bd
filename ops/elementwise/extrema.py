"""The larger or smaller of two operands, and clamping."""

from ..base import *
from .division import quotient


@register
class Maximum(Binary):
    """The larger of `x` and `y`, and NaN if either is."""

    dtypes = BOOL + REALS

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.maximum(x, y)


@register
class Minimum(Binary):
    """The smaller of `x` and `y`, and NaN if either is."""

    dtypes = BOOL + REALS

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.minimum(x, y)


@register
class MaximumGrad(InferredGradient):
    """`dy` goes to the larger operand, and half to each at a tie or a NaN.

    Both gradients are computed: the attributes only say which of them the caller reads.
    """

    grad_x: bool = True
    grad_y: bool = True

    omits = BRANCHING
    of = Maximum
    wrt = ("x", "y")
    dtypes = REALS
    refused_shapes = {"the shapes do not broadcast": [(3,), (4,), (4,)]}

    def compute(self, x: Array, y: Array, dy: Array) -> tuple[Array, Array]:
        winners, zero = [self.beats(x, y), self.beats(y, x)], np.zeros((), dy.dtype)
        half = quotient(dy, np.array(2, dy.dtype))
        to_x, to_y = np.select(winners, [dy, zero], half), np.select(winners, [zero, dy], half)
        return summed_to(x.shape, to_x), summed_to(y.shape, to_y)

    def beats(self, x: Array, y: Array) -> Array:
        return x > y

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        x, y = forward.args
        return call(x, y, forward.dy) if x.dtype == y.dtype else None


@register
class MinimumGrad(MaximumGrad):
    """Like MaximumGrad, but `dy` goes to the smaller operand."""

    of = Minimum

    def beats(self, x: Array, y: Array) -> Array:
        return x < y


class ExtremumSecondGradient(Gradient):
    """The gradient of an op that is linear in `dy`, and flat in its operands."""

    omits = BRANCHING
    wrt = ("x", "y", "dy")
    through = (0, 1)
    dtypes = REALS
    widens = False
    refused_shapes = {"the shapes do not broadcast": [(3,), (4,), (3,), (4,)]}

    def infer(self, x: MetaTensor, y: MetaTensor, dx: MetaTensor, dy: MetaTensor) -> tuple[MetaTensor, ...]:
        require_shape(x.shape, dx=dx)
        require_shape(y.shape, dy=dy)
        return x, y, x.like(broadcast(x.shape, y.shape))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(*forward.args[:2], *forward.dy)


@register
class MaximumGradGrad(ExtremumSecondGradient):
    """Zeros for `x` and `y`, and then `dx` or `dy`, whichever belongs to the larger. A tie takes `dx`."""

    grad_x: bool = True
    grad_y: bool = True

    of = MaximumGrad

    def compute(self, x: Array, y: Array, dx: Array, dy: Array) -> tuple[Array, Array, Array]:
        return np.zeros_like(x), np.zeros_like(y), np.where(x >= y, dx, dy)


@register
class MinimumGradGrad(ExtremumSecondGradient):
    """Zeros for `x` and `y`, and then `dx` or `dy`, whichever belongs to the smaller. A tie takes `dx`."""

    of = MinimumGrad

    def compute(self, x: Array, y: Array, dx: Array, dy: Array) -> tuple[Array, Array, Array]:
        return np.zeros_like(x), np.zeros_like(y), np.where(x <= y, dx, dy)


@register
class Fmax(Maximum):
    """The larger of `x` and `y`. If one is NaN, it is the other."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.fmax(x, y)


@register
class Fmin(Minimum):
    """The smaller of `x` and `y`. If one is NaN, it is the other."""

    def compute(self, x: Operand, y: Operand) -> Array:
        return np.fmin(x, y)


@register
class ClampTensor(Elementwise):
    """`minimum(maximum(x, min), max)`, so `max` wins if the bounds cross. One bound may be None."""

    dtypes = BOOL + REALS

    def infer(self, x: MetaTensor, min: MetaTensor | None, max: MetaTensor | None) -> MetaTensor:
        require(min is not None or max is not None, "`min` and `max` cannot both be None")
        return super().infer(x, min, max)

    def compute(self, x: Promoted, min: Operand | None = None, max: Operand | None = None) -> Array:
        x = x if min is None else np.maximum(x, min)
        return x if max is None else np.minimum(x, max)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw(draw.broadcastable(x.shape)), draw(draw.broadcastable(x.shape))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        x, low, high = cls.sample(draw, draw((9,))).args
        yield from (call(x, low), call(x, None, high))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("one bound is needed", draw((3,)), None, None)


@register
class ClampScalar(ClampTensor):
    """ClampTensor with Python numbers for bounds."""

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return draw.number(), draw.number()


@register
class ClampMin(Elementwise):
    """`maximum(x, min)` for a Python number `min`."""

    dtypes = BOOL + REALS

    def compute(self, x: Promoted, min: Operand) -> Array:
        return np.maximum(x, min)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.number(),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the bound is needed", draw((3,)), None)
