"""Softmax and its logarithm, and their gradients."""

from ..base import *


def _single(axes: tuple[int, ...]) -> tuple[int, ...]:
    require(len(axes) == 1, "must name one axis")
    return axes


OneAxis = Annotated[Ints, Rule(_single)]
"""An axis, which MindSpore keeps as a tuple of one."""


def _shifted(x: Array, axis: int) -> Array:
    """`x` minus its maximum, so that no exponential overflows."""
    return x - x.max(axis, keepdims=True, initial=-np.inf)


def _sum(x: Array, axis: int) -> Array:
    return total(x, axis, keepdims=True).astype(x.dtype)


def softmax(x: Array, axis: int) -> Array:
    powers = np.exp(_shifted(x, axis))
    return powers / _sum(powers, axis)


def log_softmax(x: Array, axis: int) -> Array:
    shifted = _shifted(x, axis)
    # The maximum's own 1 is kept out of the sum, where it would round a small tail away.
    is_top = shifted == 0
    others = total(np.exp(shifted) - is_top, axis, keepdims=True) + (is_top.sum(axis, keepdims=True) - 1)
    return shifted - np.log1p(others).astype(x.dtype)


def excess(logs: Array, wanted: Array, mass: Array | float = 1.0) -> Array:
    """`mass * exp(logs) - wanted`, with no loss where a probability is near 1."""

    def near_one(logs: Array, wanted: Array, mass: Array) -> Array:
        return mass * np.expm1(logs) + (mass - wanted)

    mass = np.asarray(mass)
    plain = mass.astype(logs.dtype) * np.exp(logs) - wanted
    return patched(plain, (logs > -0.5) & np.isfinite(mass), near_one, logs, wanted, mass)


def along(axis: int, x: MetaTensor, **others: MetaTensor) -> MetaTensor:
    """The type of `x`, given that it has this axis and the others have its shape."""
    axis_of(axis, x.ndim)
    require_shape(x.shape, **others)
    return x


class ByLines(Op):
    """Each line of its tensors along one axis gives a line of the result. By default it is the last."""

    def separable(self, x: MetaTensor, *args: Any) -> Separable:
        (axis,) = leaves(options_of(self, x, *args).get("axis", -1))
        return Separable(range(0 if axis is None else axis_of(axis, x.ndim)))


class AlongAxis(ByLines):
    """Rescales each line of `x` along one axis."""

    dtypes = FLOATS
    sample_ranks = (1, 5)

    def infer(self, x: MetaTensor) -> MetaTensor:
        (axis,) = leaves(self.attributes["axis"])
        return along(axis, x)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return by_name(cls, super().sample(draw, x), axis=draw.axis(x.ndim))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(draw((3, 131)))
        yield by_name(cls, cls.sample(draw, draw((1031, 2))), axis=0)
        if draw.is_main:
            yield call(draw((2, 4099)))
        yield from super().samples(draw)


@register
class Softmax(AlongAxis):
    """`exp(x) / sum(exp(x))` along `axis`. A line that holds NaN or plus infinity is NaN throughout."""

    axis: OneAxis = (-1,)

    error_scale = "element"

    def compute(self, x: Array) -> Array:
        return softmax(x, self.axis[0])


@register
class SoftmaxBackward(ByLines, Gradient):
    """`y * (dy - sum(dy * y))` along `dim`, from Softmax's result."""

    of = Softmax

    def infer(self, dy: MetaTensor, y: MetaTensor, dim: int) -> MetaTensor:
        return along(dim, y, dy=dy)

    def compute(self, dy: Array, y: Array, dim: int = -1) -> Array:
        return y * (dy - _sum(dy * y, dim))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return call(forward.dy, forward.y, *forward.op.axis)


@register
class SoftmaxGrad(SoftmaxBackward):
    """`y * (dy - sum(dy * y))` along the last axis, from Softmax's result."""

    def infer(self, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        return super().infer(dy, y, -1)

    def compute(self, y: Array, dy: Array) -> Array:
        return super().compute(dy, y)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        return call(forward.y, forward.dy) if forward.op.axis == (-1,) else None


@register
class LogSoftmax(AlongAxis):
    """`x - log(sum(exp(x)))` along `axis`. A line that holds NaN or plus infinity is NaN throughout."""

    axis: int = -1

    def compute(self, x: Array) -> Array:
        return log_softmax(x, self.axis)


@register
class LogSoftmaxGrad(ByLines, Gradient):
    """`dy - exp(y) * sum(dy)` along `axis`, from LogSoftmax's result."""

    axis: int = -1

    of = LogSoftmax

    def infer(self, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        return along(self.axis, y, dy=dy)

    def compute(self, y: Array, dy: Array) -> Array:
        return -excess(y, dy, total(dy, self.axis, keepdims=True))


@register
class LogSoftmaxExt(AlongAxis):
    """LogSoftmax of `x` cast to `dtype`. Without `dim`, the axis is 0 for ranks 0, 1 and 3, and else 1."""

    sample_options = {"dtype": (None, None, dtypes.float64)}

    def axis(self, dim: int | None, rank: int) -> int:
        return int(rank not in (0, 1, 3)) if dim is None else dim

    def infer(self, x: MetaTensor, dim: int | None, dtype: DType | None) -> MetaTensor:
        require(dtype is None or dtype in FLOATS, f"`dtype` must be a float type, not {dtype}", TypeError)
        return along(self.axis(dim, x.ndim), x).like(dtype=dtype)

    def compute(self, x: Array, dim: int | None = None, dtype: DType | None = None) -> Array:
        return log_softmax(converted(x, dtype), self.axis(dim, x.ndim))
