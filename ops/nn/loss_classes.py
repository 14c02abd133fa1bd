"""Losses over the scores of several classes, and their gradients."""

from itertools import cycle

import numpy as np

from ..base import (
    FLOATS,
    Array,
    Draw,
    Indices,
    MetaTensor,
    Op,
    Sample,
    Samples,
    call,
    refused,
    register,
    replaced,
    require,
    require_rank,
    require_shape,
)
from .loss import REDUCTIONS, reduced
from .softmax import log_softmax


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
    if weight:
        require_shape(x.shape[1:2], weight=weight)
    return x.like(replaced(x.shape, 1))


class Labelled(Op):
    """Takes a row of scores and the right class for each sample."""

    dtypes = FLOATS

    @classmethod
    def sample(cls, draw: Draw, x: Array, labels: Array, reduction: str) -> Sample:
        return call(x, labels)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        shapes = (1, 3), draw.shape(2, 2, 5), draw.shape(2, 2, 5), (3, 1), (2, 131), (517, 3)
        for (batch, classes), reduction in zip(shapes, cycle(REDUCTIONS)):
            yield cls.sample(draw, draw((batch, classes)), draw.indices((batch,), classes), reduction)
        invalid = cls.sample(draw, draw((4, 3)), draw.indices((5,), 3), "sum")
        yield refused("there are 4 rows and 5 labels", *invalid.args, **invalid.attributes)


@register
class SoftmaxCrossEntropyWithLogits(Labelled):
    """`-sum(labels * log(softmax(x)))` for each row, and `softmax(x) - labels`."""

    def infer(self, x: MetaTensor, labels: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank(2, x=x)
        require_shape(x.shape, labels=labels)
        return x.like(x.shape[:1]), x

    def compute(self, x: Array, labels: Array) -> tuple[Array, ...]:
        logs = log_softmax(x, 1)
        return -(labels * logs).sum(1), np.exp(logs) - labels

    @classmethod
    def sample(cls, draw: Draw, x: Array, labels: Array, reduction: str) -> Sample:
        classes, smoothing = x.shape[1], draw.choice(0, 0.25)
        return call(x, (np.eye(classes)[labels] * (1 - smoothing) + smoothing / classes).astype(x.dtype))


@register
class SparseSoftmaxCrossEntropyWithLogitsV2(Labelled):
    """`-log(softmax(x))` at each row's label, and the gradient `softmax(x) - one_hot(labels)`."""

    def infer(self, x: MetaTensor, labels: MetaTensor) -> tuple[MetaTensor, ...]:
        return row_losses(x, labels), x

    def compute(self, x: Array, labels: Indices) -> tuple[Array, ...]:
        logs = log_softmax(x, 1)
        return -at_label(logs, labels), np.exp(logs) - is_label(x, labels)


@register
class SparseSoftmaxCrossEntropyWithLogits(Labelled):
    """The mean over the rows of `-log(softmax(x))` at the label, or with `is_grad` its gradient."""

    is_grad: bool = False

    def infer(self, x: MetaTensor, labels: MetaTensor) -> MetaTensor:
        row_losses(x, labels)
        return x if self.is_grad else x.like(())

    def compute(self, x: Array, labels: Indices) -> Array:
        logs = log_softmax(x, 1)
        if self.is_grad:
            return (np.exp(logs) - is_label(x, labels)) / len(x)
        return reduced(-at_label(logs, labels), "mean")

    @classmethod
    def sample(cls, draw: Draw, x: Array, labels: Array, reduction: str) -> Sample:
        return call(x, labels, is_grad=reduction == "none")
