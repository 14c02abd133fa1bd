"""Losses over the scores of several classes, and their gradients."""

from ..base import *
from .loss import Loss, LossGradient, reduced, reduced_type, unreduced
from .softmax import excess, log_softmax


def require_classes(labels: Array, classes: int) -> None:
    outside = labels[(labels < 0) | (labels >= classes)]
    require(not outside.size, f"a label must be in [0, {classes}), but got {outside[:1].tolist()}")


def is_label(x: Array, labels: Array) -> Array:
    """A mask over the scores `x`, which has its classes along axis 1."""
    require_classes(labels, x.shape[1])
    mask = np.zeros(x.shape, bool)
    np.put_along_axis(mask, labels[:, None], True, axis=1)
    return mask


def at_label(x: Array, labels: Array) -> Array:
    require_classes(labels, x.shape[1])
    return np.take_along_axis(x, labels[:, None], axis=1)[:, 0]


def row_losses(
    x: MetaTensor, labels: MetaTensor, weight: MetaTensor | None = None, rank: int = 2
) -> MetaTensor:
    """The type of one loss for each label, given that the labels and the classes' weights fit the scores."""
    require_rank(rank, x=x)
    require_shape(replaced(x.shape, 1), labels=labels)
    require_shape(x.shape[1:2], weight=weight)
    return x.like(replaced(x.shape, 1))


def sample_labels(draw: Draw, x: Array) -> Array:
    return draw.indices(replaced(x.shape, 1), x.shape[1])


class Labelled(Loss):
    """Takes a row of scores and the right class for each sample."""

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (1, 3), draw.shape(2, 2, 5), draw.shape(2, 2, 5), (3, 1), (2, 131), (517, 3)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (sample_labels(draw, x),)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x = draw(next(iter(cls.sample_shapes(draw))))
        yield cls.sample(draw, x).refused("there are more rows than labels", np.concatenate([x, x]))
        yield cls.sample(draw, x).refused("the scores have one axis too many", x[..., None])


@register
class SoftmaxCrossEntropyWithLogits(Labelled):
    """`-sum(labels * log(softmax(x)))` for each row, and `softmax(x) - labels`."""

    error_scale = "unit"

    def infer(self, x: MetaTensor, labels: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank(2, x=x)
        require_shape(x.shape, labels=labels)
        return x.like(x.shape[:1]), x

    def compute(self, x: Array, labels: Array) -> tuple[Array, ...]:
        logs = log_softmax(x, 1)
        terms = labels * logs
        terms[(labels == 0) & np.isfinite(x)] = 0  # also where the logarithm overflows
        return -total(terms, 1), excess(logs, labels)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        classes, smoothing = x.shape[1], draw.choice(0, 0.25)
        one_hot = np.eye(classes)[sample_labels(draw, x)]
        return ((one_hot * (1 - smoothing) + smoothing / classes).astype(x.dtype),)


@register
class SparseSoftmaxCrossEntropyWithLogitsV2(Labelled):
    """`-log(softmax(x))` at each row's label, and the gradient `softmax(x) - one_hot(labels)`."""

    error_scale = "unit"

    def infer(self, x: MetaTensor, labels: MetaTensor) -> tuple[MetaTensor, ...]:
        return row_losses(x, labels), x

    def compute(self, x: Array, labels: Indices) -> tuple[Array, ...]:
        logs = log_softmax(x, 1)
        return -at_label(logs, labels), excess(logs, is_label(x, labels))


@register
class SparseSoftmaxCrossEntropyWithLogits(Labelled):
    """The mean over the rows of `-log(softmax(x))` at the label, or with `is_grad` its gradient."""

    is_grad: bool = False

    @property
    def error_scale(self) -> str:
        return "tensor" if self.is_grad else "unit"

    def infer(self, x: MetaTensor, labels: MetaTensor) -> MetaTensor:
        row_losses(x, labels)
        return x if self.is_grad else x.like(())

    def compute(self, x: Array, labels: Indices) -> Array:
        logs = log_softmax(x, 1)
        if self.is_grad:
            return excess(logs, is_label(x, labels)) / len(x)
        return reduced(-at_label(logs, labels), "mean")

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        labels, is_grad = sample_labels(draw, x), draw.flag()
        if is_grad:  # if all rows were right and sure, `softmax - 1` would be only rounding error
            labels[0] = np.argmin(double(x[0]))
        return call(x, labels, is_grad=is_grad)


@register
class InTopK(Labelled):
    """Whether fewer than `k` scores of a row exceed that of its label.

    As in MindSpore, it is False for a label that is not a class, and for a row that is not all finite.
    """

    k: int

    def infer(self, x: MetaTensor, labels: MetaTensor) -> MetaTensor:
        return row_losses(x, labels).like(dtype=dtypes.bool_)

    def compute(self, x: Array, labels: Indices) -> Array:
        known = (labels >= 0) & (labels < x.shape[1])
        above = x > at_label(x, labels * known)[:, None]
        return known & np.isfinite(x).all(1) & (above.sum(1) < self.k)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, sample_labels(draw, x), k=draw.integer(1, x.shape[1]))


def label_weights(labels: Array, weight: Array, ignore_index: int) -> tuple[Array, Array, Array]:
    """Which labels count, the labels with class 0 for those that do not, and the weight of each."""
    counts = labels != ignore_index
    labels = labels * counts
    require_classes(labels, len(weight))
    return counts, labels, np.where(counts, weight[labels], 0)


def likelihood_loss(
    x: Array, labels: Array, weight: Array, reduction: str, ignore_index: int
) -> tuple[Array, Array]:
    counts, labels, weights = label_weights(labels, weight, ignore_index)
    losses, total_weight = np.where(counts, -at_label(x, labels) * weights, 0), reduced(weights, "sum")
    loss = reduced(losses, "sum") / total_weight if reduction == "mean" else reduced(losses, reduction)
    return loss, total_weight


def likelihood_gradient(
    dy: Array, x: Array, labels: Array, weight: Array, reduction: str, ignore_index: int, total_weight: Array
) -> Array:
    counts, labels, weights = label_weights(labels, weight, ignore_index)
    if reduction == "mean":
        dy = dy.reshape(()) / total_weight.reshape(())
    else:
        dy = unreduced(dy, labels.shape, reduction)
    return np.where(is_label(x, labels), np.where(counts, -weights * dy, 0)[:, None], 0)


class LikelihoodLoss(Labelled):
    result_names = ("y", "total_weight")

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        """Mostly, some labels are to be ignored, but never the first."""
        labels = sample_labels(draw, x)
        ignore_index = draw.choice(-100, -1, int(labels.flat[0]) + 1)
        ignored = draw.mask(labels.shape) & draw.choice(True, True, False)
        ignored.flat[0] = False
        labels[ignored] = ignore_index
        return by_name(cls, call(x, labels, draw.between(0.1, 2, x.shape[1:2])), ignore_index=ignore_index)


@register
class NLLLoss(LikelihoodLoss):
    """`-weight[label] * x[label]` for each row, reduced, and the sum of those weights.

    A mean divides by that sum. A row whose label is `ignore_index` has no loss and no weight.
    """

    reduction: LossReduction = "mean"
    ignore_index: int = -100

    def infer(self, x: MetaTensor, labels: MetaTensor, weight: MetaTensor) -> tuple[MetaTensor, ...]:
        return reduced_type(row_losses(x, labels, weight), self.reduction), weight.like(())

    @full_range
    def compute(self, x: Array, labels: Indices, weight: Floats) -> tuple[Array, ...]:
        return likelihood_loss(x, labels, weight, self.reduction, self.ignore_index)


@register
class NLLLossGrad(LossGradient):
    """`-dy * weight[label]` at each row's label and 0 elsewhere, over `total_weight` for a mean."""

    reduction: LossReduction = "mean"
    ignore_index: int = -100

    of = NLLLoss

    @full_range
    def compute(self, x: Array, dy: Floats, labels: Indices, weight: Floats, total_weight: Floats) -> Array:
        return likelihood_gradient(dy, x, labels, weight, self.reduction, self.ignore_index, total_weight)


@register
class NLLLoss2d(LikelihoodLoss):
    """NLLLoss at each pixel of `x`, which is (batch, classes, height, width)."""

    def infer(
        self, x: MetaTensor, labels: MetaTensor, weight: MetaTensor, reduction: str, ignore_index: int
    ) -> tuple[MetaTensor, ...]:
        return reduced_type(row_losses(x, labels, weight, rank=4), reduction), weight.like(())

    @full_range
    def compute(
        self,
        x: Array,
        labels: Indices,
        weight: Floats,
        reduction: LossReduction = "mean",
        ignore_index: int = -100,
    ) -> tuple[Array, ...]:
        return likelihood_loss(x, labels, weight, reduction, ignore_index)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return [draw.shape(4, 1, 5) for _ in range(6)]


@register
class NLLLoss2dGrad(LossGradient):
    """NLLLossGrad at each pixel."""

    of = NLLLoss2d

    @full_range
    def compute(
        self,
        dy: Floats,
        x: Array,
        labels: Indices,
        weight: Floats,
        reduction: LossReduction,
        ignore_index: int,
        total_weight: Floats,
    ) -> Array:
        return likelihood_gradient(dy, x, labels, weight, reduction, ignore_index, total_weight)
