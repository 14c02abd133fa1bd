"""Hinge losses: they ask that the right answer beat the wrong ones by a margin."""

from ..base import *
from ..math.norms import norm
from .loss import Loss, LossGradient, reduced, reduced_type, require_gradient, sample_weight, unreduced
from .loss_classes import Labelled, at_label, is_label, require_classes, row_losses, sample_labels

_BLOCK = 2**18
"""About how many pairs of a label and a class are held at once."""


@family
class MultiMargin(Op):
    """Compares the score of each row's label with each of the others."""

    p: Literal[1, 2] = 1
    margin: float = 1.0
    reduction: LossReduction = "mean"

    omits = ("nan", "special")  # kernels add a shortfall only if it is positive, which NaN is not

    def shortfalls(self, x: Array, labels: Array) -> Array:
        return np.where(is_label(x, labels), 0, np.maximum(x - at_label(x, labels)[:, None] + self.margin, 0))

    def row_factors(self, x: Array, labels: Array, weight: Array | None) -> Array:
        return (np.ones(len(x), x.dtype) if weight is None else weight[labels]) / x.shape[1]


@register
class MultiMarginLoss(MultiMargin, Labelled):
    """`weight[label] * sum(max(0, margin - x[label] + x[other])**p) / classes` for each row, reduced."""

    def infer(self, x: MetaTensor, labels: MetaTensor, weight: MetaTensor | None) -> MetaTensor:
        return reduced_type(row_losses(x, labels, weight), self.reduction)

    @full_range
    def compute(self, x: Array, labels: Indices, weight: Array | None = None) -> Array:
        sums = (double(self.shortfalls(x, labels)) ** self.p).sum(1)
        return reduced(sums * self.row_factors(x, labels, weight), self.reduction)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        settings = draw.choice({}, {"p": 2}, {"margin": 0.5}, {"p": 2, "margin": 2.5})
        return call(x, sample_labels(draw, x), sample_weight(draw, x.shape[1:]), **settings)


@register
class MultiMarginLossGrad(MultiMargin, LossGradient):
    """The gradient of MultiMarginLoss's `x`. A score that just meets the margin has none."""

    of = MultiMarginLoss

    @full_range
    def compute(self, dy: Array, x: Array, labels: Indices, weight: Array | None = None) -> Array:
        shortfalls = self.shortfalls(x, labels)
        slopes = np.sign(shortfalls) if self.p == 1 else 2 * shortfalls
        slopes = np.where(is_label(x, labels), -slopes.sum(1, keepdims=True), slopes)
        factors = self.row_factors(x, labels, weight) * unreduced(dy, labels.shape, self.reduction)
        return slopes * factors[:, None]


def _listed(target: Array) -> tuple[Array, Array]:
    """The row and the class of each label in a matrix whose rows end at their first negative number."""
    listed = np.logical_and.accumulate(target >= 0, axis=1)
    require_classes(target[listed], target.shape[1])
    return listed.nonzero()[0], target[listed]


def _shortfalls(scores: Array, target: Array, is_target: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Some labels at a time: their rows, their classes, and by how much each misses each margin."""
    pairs = np.stack(_listed(target))
    for rows, labels in np.array_split(pairs, pairs.shape[1] * scores.shape[1] // _BLOCK + 1, axis=1):
        margins = np.maximum(scores[rows] - scores[rows, labels][:, None] + 1, 0)
        yield rows, labels, np.where(is_target[rows], 0, margins)


@register
class MultilabelMarginLoss(Loss):
    """`sum(max(0, 1 - x[label] + x[other])) / classes` for each row, reduced, and a mask of the labels.

    A row of `target` lists the labels, and ends at its first negative number.
    """

    reduction: LossReduction = "mean"

    result_names = ("y", "is_target")
    refused_shapes = {"the shapes differ": [(2, 3)]}

    def infer(self, x: MetaTensor, target: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank((1, 2), x=x)
        require_shape(x.shape, target=target)
        return reduced_type(x.like(x.shape[:-1]), self.reduction), x.like(dtype=dtypes.int32)

    @full_range
    def compute(self, x: Array, target: Indices) -> tuple[Array, ...]:
        scores, target = np.atleast_2d(x, target)
        is_target, losses = np.zeros(scores.shape, bool), np.zeros(len(scores), accumulator(x))
        is_target[_listed(target)] = True
        for rows, _, shortfalls in _shortfalls(scores, target, is_target):
            np.add.at(losses, rows, shortfalls.sum(1).astype(losses.dtype))
        return reduced(losses.reshape(x.shape[:-1]) / x.shape[-1], self.reduction), is_target.reshape(x.shape)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((4,), (3, 5), (2, 3), (2, 67), (5, 4))
        yield draw.size(4), draw.size(6, most=1100)  # each class meets each other one

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return ((draw.rng.random(x.shape).argsort(-1) - draw.flag()).astype(np.int32),)


@register
class MultilabelMarginLossGrad(Gradient):
    """The gradient of MultilabelMarginLoss's `x`. A score that just meets the margin has none."""

    reduction: LossReduction = "mean"

    of = MultilabelMarginLoss
    omits = MultiMargin.omits

    def infer(self, dy: MetaTensor, x: MetaTensor, target: MetaTensor, is_target: MetaTensor) -> MetaTensor:
        require_rank((1, 2), x=x)
        require_shape(x.shape, target=target, is_target=is_target)
        require_gradient(dy, x.shape[:-1], self.reduction)
        return x

    def compute(self, dy: Array, x: Array, target: Indices, is_target: Indices) -> Array:
        scores, target, is_target = np.atleast_2d(x, target, is_target)
        slopes = np.zeros(scores.shape)
        for rows, labels, shortfalls in _shortfalls(scores, target, is_target):
            np.add.at(slopes, rows, np.sign(shortfalls))
            np.subtract.at(slopes, (rows, labels), np.sign(shortfalls).sum(1))
        dy = np.expand_dims(unreduced(dy, x.shape[:-1], self.reduction), -1)
        return slopes.reshape(x.shape) / x.shape[-1] * dy


@register
class TripletMarginLoss(Loss):
    """`max(0, d(x, positive) - d(x, negative) + margin)`, reduced; `d` is the `p`-norm of `a - b + eps`.

    Norms are along axis 1. With `swap`, `d(positive, negative)` takes the place of `d(x, negative)` where it
    is smaller. As in MindSpore, the result is float32 unless the data is a half float.
    """

    p: PositiveInt = 2
    swap: bool = False
    eps: float = 1e-6
    reduction: LossReduction = "mean"

    dtypes = REALS
    omits = ("huge", "wide")
    refused_shapes = {"the shapes do not broadcast": [(2, 4)]}

    def infer(self, x: MetaTensor, positive: MetaTensor, negative: MetaTensor, margin: Any) -> MetaTensor:
        require_min_rank(2, x=x, positive=positive, negative=negative)
        shape = replaced(broadcast(x.shape, positive.shape, negative.shape), 1)
        is_half = x.dtype in (dtypes.float16, dtypes.bfloat16)
        return reduced_type(x.like(shape, x.dtype if is_half else dtypes.float32), self.reduction)

    def distance(self, a: Array, b: Array) -> Array:
        return norm(double(a) - b + self.eps, (1,), self.p)

    @full_range
    def compute(self, x: Array, positive: Array, negative: Array, margin: Scalar) -> Array:
        x, positive, negative = np.broadcast_arrays(x, positive, negative)
        far = self.distance(x, negative)
        far = np.minimum(far, self.distance(positive, negative)) if self.swap else far
        return reduced(np.maximum(self.distance(x, positive) - far + margin, 0), self.reduction)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Sequence[Shape]:
        return (1, 3), (4, 5), (3, 2), (2, 67), (5, 1), (2, 3, 4)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        margin = np.array(draw.choice(0.5, 1, 3), np.float32)
        settings = draw.choice({}, {"p": 1}, {"p": 3, "eps": 0.25})
        return call(x, draw(x.shape), draw(x.shape), margin, swap=draw.flag(), **settings)
