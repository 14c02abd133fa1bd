"""The largest element of each sliding window, and its gradients. Padding never wins, and NaN always does."""

from ..base import REALS, Array, Gradient, MetaTensor, register, require_shape
from .bins import argmaxima, maxima, scattered
from .pooling import Pool, Pooling, Pooling2D


class MaxPooling(Pool):
    dtypes = REALS

    def compute(self, x: Array) -> Array:
        return self.formatted(maxima(self.channels_first(x), self.pools(x.shape)))


class MaxPoolingGradient(Pooling, Gradient):
    def infer(self, x: MetaTensor, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        require_shape(self.y_type(x).shape, y=y, dy=dy)
        return x

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        pools, x = self.pools(x.shape), self.channels_first(x)
        _, positions = argmaxima(x, pools)
        return self.formatted(scattered(self.channels_first(dy), positions, x.shape, self.rank))


@register
class MaxPool(Pooling2D, MaxPooling):
    """The largest element of each window. NaN wins."""


@register
class MaxPoolGrad(Pooling2D, MaxPoolingGradient):
    """Each element of `dy`, added at the first maximum of its window."""

    of = MaxPool
