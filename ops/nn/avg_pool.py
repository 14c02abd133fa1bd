"""The mean of each sliding window, and its gradient."""

from ..base import FLOATS, Array, Gradient, MetaTensor, register, require_shape
from .bins import means, spread, volumes
from .pooling import Pool, Pooling2D


@register
class AvgPool(Pooling2D, Pool):
    """The mean of each window. The padding of "same" does not count."""

    dtypes = FLOATS

    def compute(self, x: Array) -> Array:
        pools = self.pools(x.shape)
        return self.formatted(means(self.channels_first(x), pools, volumes(pools)))


@register
class AvgPoolGrad(Pooling2D, Gradient):
    """Each element of `dy`, shared equally among the elements of its window."""

    of = AvgPool

    def infer(self, x: MetaTensor, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        require_shape(self.y_type(x).shape, dy=dy)
        return x

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        pools = self.pools(x.shape)
        return self.formatted(spread(self.channels_first(dy), pools, volumes(pools)))
