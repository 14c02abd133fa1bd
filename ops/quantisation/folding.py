"""Batch normalisation folded into the convolution before it, whose weights can then be quantised.

`CorrectionMul` scales the weights by `gamma / running_std`, `BatchNormFold` takes the statistics, and
`BatchNormFold2` corrects the convolution's result for them. The ops with a D are Ascend's forms.
"""

from ..base import *
from .levels import *


def sample_deviation(draw: Draw, shape: Shape) -> Array:
    return draw.between(0.5, 2, shape)


def sample_step(draw: Draw) -> Array:
    """Before, at or after the `freeze_bn` of the samples."""
    return np.array([draw.choice(0, 2, 2, 3, 5)], np.int32)


def require_step(global_step: MetaTensor) -> None:
    require_rank(1, global_step=global_step)
    require(global_step.size != 0, "`global_step` must not be empty")


@register
class CorrectionMul(Channelwise):
    """`x * gamma / running_std`, with a factor for each position along `channel_axis`."""

    channel_axis: int = 0

    error_scale = "element"

    def infer(self, x: MetaTensor, gamma: MetaTensor, running_std: MetaTensor) -> MetaTensor:
        return self.checked(x, gamma=gamma, running_std=running_std)

    def compute(self, x: Array, gamma: Array, running_std: Array) -> Array:
        return x * self.against(x, double(gamma) / running_std)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        return draw.plain(shape), sample_deviation(draw, shape)


@register
class CorrectionMulGrad(InferredGradient, Channelwise):
    """The gradients of `x` and of `gamma`.

    The second is a vector, as on MindSpore's GPU. Ascend leaves its sum to `CorrectionMulGradReduce`.
    """

    channel_axis: int = 0

    of = CorrectionMul
    wrt = ("x", "gamma")

    def compute(self, dy: Array, x: Array, gamma: Array, running_std: Array) -> tuple[Array, Array]:
        return dy * self.against(x, double(gamma) / running_std), self.summed(double(dy) * x) / running_std


@register
class CorrectionMulGradReduce(ChannelSums):
    """The sum over every axis but `channel_axis`."""

    channel_axis: int = 0


class Folding(Channelwise):
    """An op on a batch, whose channels are along axis 1."""

    channel_axis = 1

    def checked(self, x: MetaTensor, **parameters: MetaTensor | None) -> MetaTensor:
        require_min_rank(2, x=x)
        return super().checked(x, **parameters)

    def group(self, x: Array) -> int:
        """How many elements each channel has."""
        return count(x.shape, self.within_channel(x.ndim))

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((5, 3), (1, 2, 1, 1), (2, 3, 1, 67))
        yield from (draw.shape(4, 2, 4) for _ in range(3))


@register
class BatchNormFold2D(Folding):
    """`(x * running_std - gamma * batch_mean) / batch_std + beta`. It is never frozen."""

    freeze_bn: int = 0

    def infer(self, x: MetaTensor, *parameters: MetaTensor) -> MetaTensor:
        return self.checked(x, **dict(zip(signature_of(type(self)).names[1:7], parameters)))

    def compute(
        self, x: Array, beta: Array, gamma: Array, batch_std: Array, batch_mean: Array, running_std: Array
    ) -> Array:
        std = double(batch_std)
        return x * self.against(x, running_std / std) + self.against(x, beta - batch_mean / std * gamma)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        beta, gamma, mean = (draw.plain(shape) for _ in range(3))
        return beta, gamma, sample_deviation(draw, shape), mean, sample_deviation(draw, shape)


@register
class BatchNormFold2(BatchNormFold2D):
    """`BatchNormFold2D`. Once `global_step[0]` reaches `freeze_bn`, it uses the running statistics."""

    sample_options = {"freeze_bn": (3,)}

    def infer(self, x: MetaTensor, *parameters: MetaTensor) -> MetaTensor:
        require_step(parameters[-1])
        return super().infer(x, *parameters)

    def compute(
        self,
        x: Array,
        beta: Array,
        gamma: Array,
        batch_std: Array,
        batch_mean: Array,
        running_std: Array,
        running_mean: Array,
        global_step: Indices,
    ) -> Array:
        used = (running_std, running_mean) if global_step[0] >= self.freeze_bn else (batch_std, batch_mean)
        return super().compute(x, beta, gamma, *used, running_std)

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        return *super().drawn(draw, shape), draw.plain(shape), sample_step(draw)


@register
class BatchNormFold2GradReduce(Gradient, Folding):
    """Each channel's sum of `dy`, and of `dy * x`."""

    freeze_bn: int | bool = False

    of = ChannelSums.of
    wrt = ("shift", "scale")

    def infer(self, dy: MetaTensor, x: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_shape(self.checked(x).shape, dy=dy)
        return x.like(self.channels(x.shape)), x.like(self.channels(x.shape))

    def compute(self, dy: Array, x: Array) -> tuple[Array, Array]:
        return self.summed(dy), self.summed(double(dy) * x)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        axis, x = forward.op.channel_axis, forward.args[0]
        return call(forward.dy.swapaxes(axis, 1), x.swapaxes(axis, 1)) if x.ndim > 1 else None


@register
class BatchNormFold2GradD(Gradient, Folding):
    """The gradients of `batch_std`, `batch_mean`, `gamma` and `x`, from `BatchNormFold2GradReduce`."""

    freeze_bn: int | bool = False

    of = BatchNormFold2D
    wrt = ("batch_std", "batch_mean", "gamma", "x")

    def infer(self, dy: MetaTensor, *parameters: MetaTensor) -> tuple[MetaTensor, ...]:
        self.checked(dy, **dict(zip(signature_of(type(self)).names[1:], parameters)))
        return *parameters[:3], dy

    def compute(
        self,
        dy: Array,
        dy_sum: Array,
        dy_x_sum: Array,
        gamma: Array,
        batch_std: Array,
        batch_mean: Array,
        running_std: Array,
    ) -> tuple[Array, ...]:
        scale, dshift = double(running_std) / batch_std, double(dy_sum) / batch_std
        dstd = (dshift * gamma * batch_mean - dy_x_sum * scale) / batch_std
        return dstd, -dshift * gamma, -dshift * batch_mean, dy * self.against(dy, scale)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, _, *parameters = forward.args
        sums = BatchNormFold2GradReduce().compute(double(forward.dy), double(x))
        return call(forward.dy, *(cast_like(each, x) for each in sums), *parameters)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield next(cls.samples(draw)).refused("`dy` has another number of channels", draw((2, 7)))


@register
class BatchNormFold2Grad(InferredGradient, Folding):
    """The gradients of `batch_std`, `batch_mean`, `beta`, `gamma` and `x` in `BatchNormFold2`."""

    freeze_bn: int = 0

    of = BatchNormFold2
    wrt = ("batch_std", "batch_mean", "beta", "gamma", "x")

    def compute(
        self,
        dy: Array,
        x: Array,
        gamma: Array,
        batch_std: Array,
        batch_mean: Array,
        running_std: Array,
        running_mean: Array,
        global_step: Indices,
    ) -> tuple[Array, ...]:
        dbeta, dy_x_sum = BatchNormFold2GradReduce().compute(dy, x)
        if global_step[0] >= self.freeze_bn:
            return np.zeros_like(dbeta), np.zeros_like(dbeta), dbeta, -dbeta * running_mean / running_std, dy
        dstd, dmean, dgamma, dx = BatchNormFold2GradD().compute(
            dy, dbeta, dy_x_sum, gamma, batch_std, batch_mean, running_std
        )
        return dstd, dmean, dbeta, dgamma, dx
