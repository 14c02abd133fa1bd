"""Losses that a device computes in one kernel, where other ops would be chained."""

from numpy.typing import NDArray

from ..base import *
from ..base.draw import Source
from .loss import Loss, reduced, reduced_type, require_gradient
from .loss_classes import LikelihoodLoss, is_label, label_weights, likelihood_loss, row_losses
from .softmax import excess, log_softmax
from .statistics import given_or_neutral

Disabled = Annotated[float, must("be 0, the only value that MindSpore supports", lambda number: number == 0)]


@register
class CrossEntropyLoss(LikelihoodLoss):
    """`NLLLoss` of `log_prob = LogSoftmax(x)`, then `log_prob`, and two empty results for the z-loss.

    A reduced loss has the shape (1,). As in MindSpore, label smoothing and the z-loss are refused.
    """

    error_scale = "unit"

    def infer(
        self, x: MetaTensor, target: MetaTensor, weight: MetaTensor | None, reduction: str, *_: Any
    ) -> tuple[MetaTensor, ...]:
        losses = row_losses(x, target, weight)
        require(x.shape[1] > 0, f"`x` must have a class, but has shape {x.shape}")
        return losses if reduction == "none" else x.like((1,)), x, x.like((0,)), x.like((0,))

    def compute(
        self,
        x: Array,
        target: Indices,
        weight: Floats | None = None,
        reduction: LossReduction = "mean",
        ignore_index: int = -100,
        label_smoothing: Disabled = 0.0,
        lse_square_scale_for_zloss: Disabled = 0.0,
        return_zloss: Literal[False] = False,
    ) -> tuple[Array, ...]:
        log_prob, (weight,) = log_softmax(x, 1), given_or_neutral(x, (weight, 1))
        loss, _ = likelihood_loss(log_prob, target, widened(weight), reduction, ignore_index)
        return np.atleast_1d(loss), log_prob, np.zeros(0), np.zeros(0)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """MindSpore takes int64 labels and float32 weights. Labels that are drawn can be drawn again."""
        weight = draw.choice(
            None, draw.between(0.1, 2, x.shape[1:], dtypes.promote(draw.dtype, dtypes.float32))
        )
        if draw.flag():
            case = super().sample(draw, x)
            return call(x, case.args[1].astype(np.int64), weight, *case.args[3:])
        labels = draw.noted(draw.rng.integers(0, x.shape[1], len(x)), Source("indices", x.shape[1:]))
        return call(x, labels, weight)


@register
class CrossEntropyLossGrad(Gradient):
    """`dy * weight[target] * (exp(log_prob) - one_hot(target))`, over the sum of the weights for a mean."""

    of = CrossEntropyLoss

    def infer(self, *args: Any) -> MetaTensor:
        dy, log_prob, target, weight, grad_zloss, lse_for_zloss, reduction, *_ = args
        require_gradient(dy, row_losses(log_prob, target, weight).shape, reduction)
        require(log_prob.shape[1] > 0, f"`log_prob` must have a class, but has shape {log_prob.shape}")
        require_shape((0,), grad_zloss=grad_zloss, lse_for_zloss=lse_for_zloss)
        return log_prob

    def compute(
        self,
        dy: Array,
        log_prob: Array,
        target: Indices,
        weight: Floats | None = None,
        grad_zloss: Floats | None = None,
        lse_for_zloss: Floats | None = None,
        reduction: LossReduction = "mean",
        ignore_index: int = -100,
        label_smoothing: Disabled = 0.0,
        lse_square_scale_for_zloss: Disabled = 0.0,
    ) -> Array:
        (weight,) = given_or_neutral(log_prob, (weight, 1))
        counts, labels, weights = label_weights(target, weight, ignore_index)
        shares = weights * dy.ravel() / (total(weights, None) if reduction == "mean" else 1)
        dx = excess(log_prob, is_label(log_prob, labels)) * shares.astype(log_prob.dtype)[:, None]
        return np.where(counts[:, None], dx, 0)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        _, target, weight, reduction, ignore_index, *_ = forward.args
        return call(forward.dy, forward.y[1], target, weight, None, None, reduction, ignore_index)


@register
class CosineEmbeddingLoss(Loss):
    """For each row, `1 - cos` where `target` is 1 and `max(0, cos - margin)` where it is -1, reduced.

    `cos` is that of the angle between the rows. As in PyTorch, 1e-12 is added to each squared length.
    """

    error_scale = "unit"
    omits = ("nan", "special", "huge", "tiny")
    sample_options = {"margin": (..., -0.5, 0.25)}

    def infer(
        self, x: MetaTensor, other: MetaTensor, target: MetaTensor, margin: float, reduction: str
    ) -> MetaTensor:
        require_rank((1, 2), input1=x)
        require_broadcasts_to(x.shape, input2=other)
        require_shape(x.shape[:-1], target=target)
        return reduced_type(x.like(target.shape), reduction)

    def compute(
        self,
        input1: Array,
        input2: Array,
        target: Annotated[NDArray[Any], Role(REALS)],
        margin: float = 0.0,
        reduction: LossReduction = "mean",
    ) -> Array:
        require((abs(target) == 1).all(), "`target` must hold only 1 and -1")
        x, y = np.broadcast_arrays(double(input1), double(input2))
        cos = total(x * y, -1) / np.sqrt(total(x * x, -1) + 1e-12) / np.sqrt(total(y * y, -1) + 1e-12)
        return reduced(np.where(target == 1, 1 - cos, np.maximum(cos - margin, 0)), reduction)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (4, 3), (5, 2), (6, 4), (2, 131), (517, 3), (5,)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        target = cast(draw.rng.choice((-1, 1), x.shape[:-1]), draw.choice(*INDEX_DTYPES))
        other = draw(draw.choice(x.shape, x.shape, (1,) * (x.ndim - 1) + x.shape[-1:]))
        return other, draw.noted(target, Source("between", (-1, 1), ("nonzero",)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a row has no target", draw((3, 2)), draw((3, 2)), np.array([1, -1]))
        yield refused("the rows differ in length", draw((2, 2)), draw((2, 3)), np.array([1, -1]))
