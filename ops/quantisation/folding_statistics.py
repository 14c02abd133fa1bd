"""The statistics of a batch normalisation that is folded into a convolution, and their gradient."""

from ..base import *
from ..nn.statistics import standardise
from ..optimizers.step import blend
from .folding import Folding, require_step, sample_deviation, sample_step


@family
class Statistics(Folding):
    momentum: Fraction = 0.9
    epsilon: PositiveFloat = 1e-5
    is_training: bool = True
    freeze_bn: int = 0

    def updated(self, x: Array, old: tuple[Array, Array], mean: Array, variance: Array) -> tuple[Array, ...]:
        """The next running mean and variance. `variance` is biased, and the running one is not."""
        unbiased = variance * self.group(x) / max(self.group(x) - 1, 1)
        return blend(old[0], mean, self.momentum), blend(old[1], unbiased, self.momentum)

    def deviation(self, variance: Array) -> Array:
        return np.sqrt(variance + self.epsilon)


@register
class BatchNormFold(Statistics):
    """The mean and `sqrt(variance + epsilon)` of each channel of `x`, and then those of the running values.

    It writes `mean` and `variance`, keeping `momentum` of each; the results have their old values. Outside
    training, or once `global_step[0]` reaches `freeze_bn`, they stay, and `x` counts as having 0 and 1.
    """

    writes = ("mean", "variance")
    result_names = ("batch_mean", "batch_std")
    omits = ("huge",)  # the variance is stored
    sample_options = {
        "momentum": (..., 0.25),
        "epsilon": (..., 0.5),
        "is_training": (True, True, True, False),
        "freeze_bn": (3,),
    }

    def infer(self, x: MetaTensor, mean: MetaTensor, variance: MetaTensor, global_step: MetaTensor) -> Any:
        self.checked(x, mean=mean, variance=variance)
        require_step(global_step)
        return (mean,) * 4

    def compute(self, x: Array, mean: Array, variance: Array, global_step: Indices) -> tuple[Array, ...]:
        running = mean, self.deviation(variance)
        if not self.is_training or global_step[0] >= self.freeze_bn:
            return mean, variance, np.zeros_like(mean), np.ones_like(mean), *running
        _, centre, spread = map(np.ravel, standardise(x, self.within_channel(x.ndim), self.epsilon))
        return *self.updated(x, (mean, variance), centre, spread), centre, self.deviation(spread), *running

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        return draw.plain(shape), sample_deviation(draw, shape), sample_step(draw)


@register
class BatchNormFoldD(Statistics):
    """`x`, the four results of `BatchNormFold`, and the new `mean` and `variance`, which it does not write.

    The statistics come from each channel's sum and sum of squares. It is never frozen.
    """

    sample_options = {"momentum": (..., 0.25), "epsilon": (..., 0.5)}

    def infer(
        self, x: MetaTensor, sums: MetaTensor, squares: MetaTensor, mean: MetaTensor, variance: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        return self.checked(x, sums=sums, squares=squares, mean=mean, variance=variance), *(mean,) * 6

    def compute(self, x: Array, sums: Floats, squares: Floats, mean: Array, variance: Array) -> Any:
        centre = double(sums) / self.group(x)
        spread = double(squares) / self.group(x) - centre**2
        new = self.updated(x, (mean, variance), centre, spread)
        return x, centre, self.deviation(spread), mean, self.deviation(variance), *new

    def drawn(self, draw: Draw, shape: Shape) -> tuple[Any, ...]:
        sums = draw.between(-2, 2, shape), draw.between(5, 40, shape)
        return *sums, draw.plain(shape), sample_deviation(draw, shape)


@register
class BatchNormFoldGradD(Gradient, Folding):
    """The gradient of `x`, from those of its mean and its deviation. It is never frozen."""

    epsilon: PositiveFloat = 1e-5
    is_training: bool = True
    freeze_bn: int = 0

    of = BatchNormFold
    through = (0, 1)
    omits = BatchNormFold.omits

    def infer(self, *args: MetaTensor) -> MetaTensor:
        dmean, dstd, x, mean, std = args[:5]
        return self.checked(x, dbatch_mean=dmean, dbatch_std=dstd, batch_mean=mean, batch_std=std)

    def compute(
        self, dbatch_mean: Array, dbatch_std: Array, x: Array, batch_mean: Array, batch_std: Array
    ) -> Array:
        from_std = (x - self.against(x, batch_mean)) * self.against(x, dbatch_std / batch_std)
        return (self.against(x, dbatch_mean) + from_std) / self.group(x)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        is_live = forward.op.is_training and forward.args[3][0] < forward.op.freeze_bn
        return super().from_forward(forward) if is_live or cls is not BatchNormFoldGradD else None


@register
class BatchNormFoldGrad(BatchNormFoldGradD):
    """The gradient of `x` in `BatchNormFold`, from those of its first two results. It is 0 once frozen."""

    def infer(self, *args: MetaTensor) -> MetaTensor:
        require_step(args[5])
        return super().infer(*args)

    def compute(
        self,
        dbatch_mean: Array,
        dbatch_std: Array,
        x: Array,
        batch_mean: Array,
        batch_std: Array,
        global_step: Indices,
    ) -> Array:
        if not self.is_training or global_step[0] >= self.freeze_bn:
            return np.zeros_like(x)
        return super().compute(dbatch_mean, dbatch_std, x, batch_mean, batch_std)
