"""How losses are reduced, and those that measure a distance element by element, with their gradients."""

from itertools import cycle

from ..base import *
from ..elementwise.sigmoid import sigmoid, softplus

REDUCTIONS = ("mean", "sum", "none")


def divisor(shape: Shape, reduction: str) -> int:
    """What the sum of losses of this shape is divided by."""
    return int(np.prod({"mean": shape, "batchmean": shape[:1]}.get(reduction, ())))


def reduced(losses: Array, reduction: str) -> Array:
    return losses if reduction == "none" else total(losses, None) / divisor(losses.shape, reduction)


def unreduced(dy: Array, shape: Shape, reduction: str) -> Array:
    """The gradient of each of the losses, given that of what they were reduced to."""
    return dy if reduction == "none" else np.broadcast_to(dy.reshape(()) / divisor(shape, reduction), shape)


def reduced_type(losses: MetaTensor, reduction: str) -> MetaTensor:
    return losses if reduction == "none" else losses.like(())


def require_gradient(dy: MetaTensor, shape: Shape, reduction: str) -> None:
    """`dy` belongs to losses of this shape, once they are reduced."""
    if reduction == "none":
        require_shape(shape, dy=dy)
    else:
        require_single(dy=dy)


def weighted(values: Array, weight: Array | None) -> Array:
    return values if weight is None else values * weight


def sample_weight(draw: Draw, shape: Shape) -> Array | None:
    return draw.choice(None, draw.between(0.1, 2, shape))


class Loss(Op):
    """Its samples take each of `reductions` in turn, if it has a `reduction`."""

    dtypes = FLOATS
    reductions: tuple[str, ...] = REDUCTIONS

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, reduction in zip(cls.sample_shapes(draw), cycle(cls.reductions)):
            reduction = reduction if shape and all(shape) else "none"  # a mean needs an axis and an element
            yield by_name(cls, cls.sample(draw, cls.sample_data(draw, shape)), reduction=reduction)


class LossGradient(InferredGradient):
    def require_like_result(self, shape: Shape, **tensors: Any) -> None:
        """A result that is one number may come in any rank."""
        return require_shape(shape, **tensors) if shape else require_single(**tensors)


class Pointwise(Op):
    """Has one loss for each element of `x` and `target`. Its `reduction` is an attribute or an argument."""

    dtypes = FLOATS
    broadcasts: ClassVar[bool] = False
    """Whether `x` and `target` may differ in shape."""

    def infer(self, *args: Any) -> MetaTensor:
        named = options_of(self, *args)
        x, target, reduction = named["x"], named["target"], named.get("reduction", "none")
        if not self.broadcasts:
            require_shape(x.shape, target=target)
        losses = x.like(broadcast(x.shape, target.shape))
        require_broadcasts_to(losses.shape, weight=named.get("weight"), posWeight=named.get("posWeight"))
        if reduction == "batchmean":
            require_min_rank(1, x=x)
        if isinstance(self, Gradient):
            require_gradient(named["dy"], losses.shape, reduction)
            return losses
        return reduced_type(losses, reduction)


class PointwiseLoss(Pointwise, Loss):
    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return *draw.shapes(min_rank=1, max_rank=4, empty=False), (1,), (2, 1031), (), (0, 3)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(x.shape[cls.broadcasts and draw.flag() :]),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        valid = cls.sample(draw, cls.sample_data(draw, (2, 3)))
        yield valid.refused("the shapes differ", cls.sample_data(draw, (2, 4)))


class PointwiseLossGradient(Pointwise, Gradient):
    """The gradient of a loss's `x`."""


@register
class L1LossExt(PointwiseLoss):
    """`|x - target|`, reduced."""

    broadcasts = True

    @full_range
    def compute(self, x: Promoted, target: Promoted, reduction: LossReduction = "mean") -> Array:
        return reduced(abs(x - target), reduction)


@register
class L1LossBackwardExt(PointwiseLossGradient):
    """`dy * sign(x - target)`, over the number of elements for a mean."""

    of = L1LossExt
    broadcasts = True

    def compute(
        self, dy: Promoted, x: Promoted, target: Promoted, reduction: LossReduction = "mean"
    ) -> Array:
        slope = np.sign(x - target)
        return slope * unreduced(dy, slope.shape, reduction)


@register
class MSELossExt(PointwiseLoss):
    """`(x - target)**2`, reduced."""

    broadcasts = True

    @full_range
    def compute(self, x: Promoted, target: Promoted, reduction: LossReduction = "mean") -> Array:
        return reduced(np.square(double(x - target)), reduction)


@register
class MSELossGradExt(PointwiseLossGradient):
    """`dy * 2 * (x - target)`, over the number of elements for a mean."""

    of = MSELossExt
    broadcasts = True

    @full_range
    def compute(
        self, dy: Promoted, x: Promoted, target: Promoted, reduction: LossReduction = "mean"
    ) -> Array:
        slope = 2 * (x - target)
        return slope * unreduced(dy, slope.shape, reduction)


@register
class SmoothL1Loss(PointwiseLoss):
    """`d**2 / (2 * beta)` where `d = |x - target|` is below `beta`, and `d - beta / 2` elsewhere, reduced."""

    beta: PositiveFloat = 1.0
    reduction: LossReduction = "none"

    sample_options = {"beta": (..., 0.5, 2.5)}

    @full_range
    def compute(self, x: Array, target: Array) -> Array:
        gap = abs(x - target)
        return reduced(
            np.where(gap < self.beta, gap * gap / (2 * self.beta), gap - self.beta / 2), self.reduction
        )


@register
class SmoothL1LossGrad(PointwiseLossGradient):
    """`dy * clip((x - target) / beta, -1, 1)`, over the number of elements for a mean."""

    beta: PositiveFloat = 1.0
    reduction: LossReduction = "none"

    of = SmoothL1Loss

    @full_range
    def compute(self, x: Array, target: Array, dy: Array) -> Array:
        return np.clip((x - target) / self.beta, -1, 1) * unreduced(dy, x.shape, self.reduction)


@register
class L2Loss(Op):
    """`sum(x**2) / 2`."""

    dtypes = FLOATS

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x.like(())

    @full_range
    def compute(self, x: Array) -> Array:
        return np.square(double(x)).sum() / 2

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return *draw.shapes(), (2999,)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the input holds integers", draw.indices((3,), 5))


@register
class SoftMarginLoss(PointwiseLoss):
    """`log(1 + exp(-target * x))`, reduced. A target is 1 or -1."""

    reduction: LossReduction = "mean"

    @full_range
    def compute(self, x: Array, target: Array) -> Array:
        return reduced(softplus(-target * x), self.reduction)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (np.where(draw.mask(x.shape), 1, -1).astype(x.dtype),)


@register
class SoftMarginLossGrad(PointwiseLossGradient):
    """`-dy * target * sigmoid(-target * x)`, over the number of elements for a mean."""

    reduction: LossReduction = "mean"

    of = SoftMarginLoss

    @full_range
    def compute(self, x: Array, target: Array, dy: Array) -> Array:
        return -target * sigmoid(-target * x) * unreduced(dy, x.shape, self.reduction)
