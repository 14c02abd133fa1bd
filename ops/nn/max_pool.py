"""The largest element of each sliding window, and its gradients. Padding never wins, and NaN always does."""

from ..base import *
from .bins import Pools, argmaxima, gathered, maxima, scattered
from .pooling import *
from .windows import *


class MaxPooling(Pool):
    dtypes = REALS

    def compute(self, x: Array) -> Array:
        return self.formatted(maxima(self.channels_first(x), self.pools(x.shape)))


class MaxPoolingGradient(Pooling, Gradient):
    omits = BRANCHING

    def windows_for(self, x_shape: Shape, y_shape: Shape) -> Windows:
        return self.windows(self.spatial(x_shape))

    @remembered
    def pools_for(self, x_shape: Shape, y_shape: Shape) -> Pools:
        return pools_of(self.windows_for(x_shape, y_shape))

    def infer(self, x: MetaTensor, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        require_rank(self.rank + 2, x=x, y=y)
        require_shape(self.resized(x.shape, counts(self.windows_for(x.shape, y.shape))), y=y, dy=dy)
        return x

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        pools, x = self.pools_for(x.shape, y.shape), self.channels_first(x)
        _, positions = argmaxima(x, pools)
        return self.formatted(scattered(self.channels_first(dy), positions, x.shape, self.rank))


@register
class MaxPool(Pooling2D, MaxPooling):
    """The largest element of each window. NaN propagates."""


@register
class MaxPoolGrad(Pooling2D, MaxPoolingGradient):
    """Each element of `dy`, added at the first maximum of its window."""

    of = MaxPool


@register
class MaxPoolV1(StepsInFormat, MaxPool):
    """`MaxPool`, whose files have the kernel and the strides in the order of `data_format`."""


@register
class MaxPoolGradV1(StepsInFormat, MaxPoolGrad):
    """`MaxPoolGrad` for `MaxPoolV1`."""

    of = MaxPoolV1


@register
class MaxPool3D(MaxPooling):
    """The largest element of each window of a volume. NaN propagates."""

    kernel_size: Steps3D = (1, 1, 1)
    strides: Steps3D = (1, 1, 1)
    pad_mode: PoolPadMode = "valid"
    pad_list: PoolPads3D = (0,) * 6
    ceil_mode: Annotated[bool | int | None, Rule(lambda flag: bool(flag) or None)] = None
    data_format: Format3D = "NCDHW"

    rank = 3
    pad_modes = ("pad", "same", "pad", "valid")

    def windows(self, sizes: Shape) -> Windows:
        return by_mode(
            sizes, self.kernel_size, self.strides, self.pad_mode, self.pad_list, bool(self.ceil_mode)
        )


@register
class MaxPool3DGrad(MaxPoolingGradient):
    """Each element of `dy`, added at the first maximum of its window. Its shape tells the `ceil_mode`."""

    kernel_size: Steps3D = (1, 1, 1, 1, 1)
    strides: Steps3D = (1, 1, 1, 1, 1)
    pad_mode: PoolPadMode = "valid"
    pad_list: PoolPads3D = (0,) * 6
    data_format: Format3D = "NCDHW"

    of = MaxPool3D
    rank = 3

    def windows_for(self, x_shape: Shape, y_shape: Shape) -> Windows:
        geometry = x_shape[2:], self.kernel_size, self.strides, self.pad_mode, self.pad_list
        windows = by_mode(*geometry, ceil_mode=True)
        return windows if fits(counts(windows), y_shape[2:]) else by_mode(*geometry, ceil_mode=False)


class MaxPoolingSecondGradient(Pooling, Gradient):
    omits = BRANCHING
    wrt = ("dy",)

    def infer(self, x: MetaTensor, y: MetaTensor, dy: MetaTensor) -> MetaTensor:
        require_shape(self.y_type(x).shape, y=y)
        require_shape(x.shape, dy=dy)
        return y

    def compute(self, x: Array, y: Array, dy: Array) -> Array:
        return gathered(dy, argmaxima(x, self.pools(x.shape))[1], self.rank)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        op = forward.op
        return None if op.channels_last or op.pad_mode == "pad" else super().from_forward(forward)


@register
class MaxPoolGradGrad(Pooling2DChannelsFirst, MaxPoolingSecondGradient):
    """The elements of `dy`, which is shaped like `x`, at the first maximum of each window of `x`."""

    of = MaxPoolGrad


@register
class MaxPool3DGradGrad(MaxPoolingSecondGradient):
    """`MaxPoolGradGrad` for volumes."""

    kernel_size: Steps3D = (1, 1, 1, 1, 1)
    strides: Steps3D = (1, 1, 1, 1, 1)
    pad_mode: Unpadded = "valid"
    data_format: Format3D = "NCDHW"

    of = MaxPool3DGrad
    rank = 3

    def windows(self, sizes: Shape) -> Windows:
        return sliding(sizes, self.kernel_size[-3:], self.strides[-3:], None, self.pad_mode)
