"""Cross entropies of yes-or-no answers and Kullback-Leibler divergences, and their gradients."""

from ..base import *
from ..elementwise.sigmoid import sigmoid, softplus
from .loss import (
    REDUCTIONS,
    PointwiseLoss,
    PointwiseLossGradient,
    reduced,
    sample_weight,
    unreduced,
    weighted,
)

BatchReduction = Literal["mean", "sum", "none", "batchmean"]


def sample_probabilities(draw: Draw, shape: Shape) -> Array:
    """Targets from 0 to 1, of which mostly half are exactly one or the other."""
    soft = draw.between(0, 1, shape)
    mixed = np.where(draw.mask(shape), soft, draw.mask(shape).astype(soft.dtype))
    return draw.choice(mixed, mixed, soft)


class ProbabilityLoss(PointwiseLoss):
    """Its `target` holds probabilities."""

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (sample_probabilities(draw, x.shape),)


@register
class BinaryCrossEntropy(PointwiseLoss):
    """`-weight * (target * log(x) + (1 - target) * log(1 - x))`, reduced. No logarithm goes below -100."""

    reduction: LossReduction = "mean"

    @full_range
    def compute(self, x: Array, target: Array, weight: Array | None = None) -> Array:
        require(not ((x < 0) | (x > 1)).any(), "`x` must hold probabilities, from 0 to 1")
        log_yes, log_no = np.maximum(np.log(x), -100), np.maximum(np.log1p(-x), -100)
        return reduced(weighted(-target * log_yes - (1 - target) * log_no, weight), self.reduction)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return (
            sample_probabilities(draw, shape) if draw.flavour == "ties" else draw.between(0.01, 0.99, shape)
        )

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return sample_probabilities(draw, x.shape), sample_weight(draw, x.shape)


@register
class BinaryCrossEntropyGrad(PointwiseLossGradient):
    """`dy * weight * (x - target) / max(x * (1 - x), 1e-12)`, over the number of elements for a mean."""

    reduction: LossReduction = "mean"

    of = BinaryCrossEntropy

    @full_range
    def compute(self, x: Array, target: Array, dy: Array, weight: Array | None = None) -> Array:
        slope = (x - target) / np.maximum(x * (1 - x), 1e-12)
        return weighted(slope, weight) * unreduced(dy, x.shape, self.reduction)


def logistic_loss(x: Array, target: Array, positive_weight: Array | None = None) -> Array:
    return weighted(target, positive_weight) * softplus(-x) + (1 - target) * softplus(x)


def logistic_slope(x: Array, target: Array, positive_weight: Array | None = None) -> Array:
    no, yes = 1 - target, weighted(target, positive_weight)
    near_zero = (no - yes + (no + yes) * np.tanh(x / 2)) / 2  # there both sigmoids round to a half
    return np.where(abs(x) < 1, near_zero, no * sigmoid(x) - yes * sigmoid(-x))


@register
class SigmoidCrossEntropyWithLogits(ProbabilityLoss):
    """`-target * log(sigmoid(x)) - (1 - target) * log(sigmoid(-x))`."""

    omits = ("special",)  # the usual stable formula subtracts infinity from infinity

    @full_range
    def compute(self, x: Array, target: Array) -> Array:
        return logistic_loss(x, target)


@register
class SigmoidCrossEntropyWithLogitsGrad(PointwiseLossGradient):
    """`dy * (sigmoid(x) - target)`."""

    of = SigmoidCrossEntropyWithLogits

    @full_range
    def compute(self, x: Array, target: Array, dy: Array) -> Array:
        return dy * logistic_slope(x, target)


@register
class BCEWithLogitsLoss(PointwiseLoss):
    """`-weight * (posWeight * target * log(sigmoid(x)) + (1 - target) * log(sigmoid(-x)))`, reduced."""

    reduction: LossReduction = "mean"

    omits = ("special",)  # the usual stable formula subtracts infinity from infinity

    @full_range
    def compute(
        self, x: Array, target: Floats, weight: Floats | None = None, posWeight: Floats | None = None
    ) -> Array:
        return reduced(weighted(logistic_loss(x, target, posWeight), weight), self.reduction)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        weights = sample_weight(draw, draw.broadcastable(x.shape)), sample_weight(draw, x.shape[-1:])
        return sample_probabilities(draw, x.shape), *weights


@register
class BinaryCrossEntropyWithLogitsBackward(PointwiseLossGradient):
    """The gradient of BCEWithLogitsLoss's `x`."""

    of = BCEWithLogitsLoss

    @full_range
    def compute(
        self,
        dy: Floats,
        x: Array,
        target: Floats,
        weight: Floats | None = None,
        posWeight: Floats | None = None,
        reduction: LossReduction = "mean",
    ) -> Array:
        return weighted(logistic_slope(x, target, posWeight), weight) * unreduced(dy, x.shape, reduction)


def divergence(x: Array, target: Array) -> Array:
    return np.where(target <= 0, 0, target * (np.log(target) - x))


@register
class KLDivLoss(ProbabilityLoss):
    """`target * (log(target) - x)`, or 0 where `target <= 0`, reduced. "batchmean" divides by `len(x)`."""

    reduction: BatchReduction = "mean"

    reductions = (*REDUCTIONS, "batchmean")

    @full_range
    def compute(self, x: Array, target: Array) -> Array:
        return reduced(divergence(x, target), self.reduction)


@register
class KLDivLossGrad(PointwiseLossGradient):
    """`-dy * target`, over the number of elements for "mean" and over `len(x)` for "batchmean"."""

    reduction: BatchReduction = "mean"

    of = KLDivLoss

    @full_range
    def compute(self, dy: Array, x: Array, target: Array) -> Array:
        return -target * unreduced(dy, x.shape, self.reduction)


@register
class KLDiv(PointwiseLoss):
    """KLDivLoss of operands that broadcast. With `log_target`, `target` holds logarithms as `x` does."""

    broadcasts = True

    @full_range
    def compute(
        self, x: Promoted, target: Promoted, reduction: LossReduction = "mean", log_target: bool = False
    ) -> Array:
        return reduced(np.exp(target) * (target - x) if log_target else divergence(x, target), reduction)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        log_target, shape = draw.flag(), x.shape[draw.flag() :]
        target = draw.between(-5, 0, shape) if log_target else sample_probabilities(draw, shape)
        return by_name(cls, call(x, target), log_target=log_target)


@register
class KLDivGrad(PointwiseLossGradient):
    """`-dy * target`, or `-dy * exp(target)` with `log_target`, over the number of elements for a mean."""

    of = KLDiv
    broadcasts = True

    def infer(self, dy: MetaTensor, x: MetaTensor, target: MetaTensor, *settings: Any) -> MetaTensor:
        return super().infer(dy, x, target, *settings).like(x.shape)

    @full_range
    def compute(
        self,
        dy: Promoted,
        x: Promoted,
        target: Promoted,
        reduction: LossReduction = "mean",
        log_target: bool = False,
    ) -> Array:
        dy = unreduced(dy, broadcast(x.shape, target.shape), reduction)
        return summed_to(x.shape, -dy * (np.exp(target) if log_target else target))
