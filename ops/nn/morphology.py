"""Grey-scale dilation, and its gradients."""

from functools import reduce

from ..base import *
from .sampling import geometries
from .windows import *


@family
class Dilating(Spatial):
    stride: Steps2D
    dilation: Steps2D
    pad_mode: Unpadded = "same"
    data_format: DataFormat = "NCHW"

    filters = ("filter",)

    def windows(self, x_shape: Shape, kernel: Shape) -> Windows:
        return sliding(
            self.spatial(x_shape), kernel, self.steps(self.stride), self.steps(self.dilation), self.pad_mode
        )

    def y_type(self, x: MetaTensor, filter: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        require_rank(3, filter=filter)
        channels, *kernel = self.channels_first(filter.like((1, *filter.shape))).shape[1:]
        require(
            self.channels_first(x).shape[1] == channels,
            f"`x` {x.shape} and `filter` {filter.shape} differ in channels",
        )
        return x.like(self.resized(x.shape, counts(self.windows(x.shape, tuple(kernel)))))

    def raised(self, x: Array, filter: Array) -> Iterator[Array]:
        """For each tap in turn, `x + filter` in each window, channels first. Padding never wins."""
        filter = self.channels_first(filter[None])[..., None, None]
        windows = self.windows(x.shape, filter.shape[2:4])
        patches = unfold(self.channels_first(x), windows)
        inside = unfold(np.ones(self.spatial(x.shape), bool), windows)
        lowest = x.dtype.type(-np.inf if x.dtype.kind == "f" else np.iinfo(x.dtype).min)
        for i, j in np.ndindex(*filter.shape[2:4]):
            yield np.where(inside[i, j], patches[:, :, i, j] + filter[:, :, i, j], lowest)


@register
class Dilation2D(Dilating):
    """Grey-scale dilation: the largest `x + filter` in each window. `filter` is (channels, height, width)."""

    dtypes = REALS

    def infer(self, x: MetaTensor, filter: MetaTensor) -> MetaTensor:
        return self.y_type(x, filter)

    def compute(self, x: Array, filter: Array) -> Array:
        return self.formatted(reduce(np.maximum, self.raised(x, filter)))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, 2, "valid", "same"):
            data_format = draw.choice("NCHW", "NCHW", "NHWC")
            x = draw(laid_out(data_format, 2, 3, at.sizes))
            filter = draw.plain(laid_out(data_format, 1, 3, at.kernel)[1:])
            if draw.flavour == "wide":  # which sum is the largest is undefined if one overflows
                x, filter = x // 2, filter // 2
            yield by_name(cls, call(x, filter, data_format=data_format), **at.named)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the channels do not match", draw((1, 3, 4, 4)), draw((2, 2, 2)), stride=1, dilation=1)


class DilationGradient(Dilating, InferredGradient):
    of = Dilation2D
    omits = all_but("plain", "ties")  # on other data, rounding a sum may change which is the largest

    def credited(self, x: Array, filter: Array, dy: Array) -> Array:
        """`dy` at the first maximum of each window, as (batch, channels, *kernel, *counts)."""
        sums, dy = np.stack(list(self.raised(double(x), filter)), 2), self.channels_first(dy)
        is_first = sums.argmax(2, keepdims=True) == np.arange(sums.shape[2])[:, None, None]
        shares = np.where(is_first & (sums > -np.inf), dy[:, :, None], 0)
        return shares.reshape(*dy.shape[:2], *self.spatial((1, *filter.shape)), *dy.shape[2:])


@register
class Dilation2DBackpropInput(DilationGradient):
    """Each element of `dy`, added at the element of `x` that gave the first maximum of its window."""

    def compute(self, x: Array, filter: Array, dy: Array) -> Array:
        shares = self.credited(x, filter, dy)
        return self.formatted(fold(shares, self.windows(x.shape, shares.shape[2:4])))


@register
class Dilation2DBackpropFilter(DilationGradient):
    """Each element of `dy`, added at the element of `filter` that gave the first maximum of its window."""

    wrt = ("filter",)

    def compute(self, x: Array, filter: Array, dy: Array) -> Array:
        return self.formatted(total(self.credited(x, filter, dy), (0, 4, 5))[None])[0]
