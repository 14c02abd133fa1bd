"""What the ops that pool over sliding windows share."""

from ..base import *
from .bins import Bins, Pools
from .sampling import Windowed
from .windows import Spatial, Steps2D, Unpadded, Windows, both_sides, counts, remembered, repeated, sliding

__all__ = [
    "CentredPool", "Pool", "PoolPadMode", "PoolPads3D", "Pooling", "Pooling2D", "Pooling2DChannelsFirst",
    "StepsInFormat", "by_mode", "centred", "pools_of",
]  # fmt: skip

PoolPads3D = Annotated[Ints, repeated(6, 3), Rule(lambda pads: both_sides(pads) if len(pads) == 3 else pads)]
"""A file has -1 for the padding of an open size, so `by_mode` checks the signs."""
PoolPadMode = Annotated[
    Literal["valid", "same", "pad", "calculated"],
    Codes({0: "pad", 1: "same", 2: "valid"}),
    Rule(lambda mode: "pad" if mode == "calculated" else mode),  # its name in files
]


def pools_of(windows: Windows) -> Pools:
    return [Bins.sliding(slide) for slide in windows]


def centred(
    sizes: Shape, kernel: Shape, stride: Shape, margins: Shape, dilation: Shape | None, ceil_mode: bool
) -> Windows:
    """Windows that are padded alike at both ends of each axis."""
    windows = sliding(sizes, kernel, stride, dilation, both_sides(margins), ceil_mode)
    for slide in windows:
        require(2 * slide.before <= slide.kernel, f"the padding {margins} exceeds half the kernel {kernel}")
    return windows


def by_mode(
    sizes: Shape, kernel: Shape, stride: Shape, pad_mode: str, pads: Shape, ceil_mode: bool
) -> Windows:
    """Windows over a volume. Only the mode "pad" uses `pads`: in the others a file's may be stale."""
    if pad_mode == "pad":
        require(min(pads) >= 0, f"the padding must not be negative, but is {pads}")
    return sliding(sizes, kernel[-3:], stride[-3:], None, pads if pad_mode == "pad" else pad_mode, ceil_mode)


class Pooling(Spatial):
    """An op whose attributes lay windows over a batch of images, or the gradient of one."""

    def windows(self, sizes: Shape) -> Windows:
        raise NotImplementedError

    @remembered
    def pools(self, shape: Shape) -> Pools:
        return pools_of(self.windows(self.spatial(shape)))

    def y_type(self, x: MetaTensor) -> MetaTensor:
        require_rank(self.rank + 2, x=x)
        return x.like(self.resized(x.shape, counts(self.windows(self.spatial(x.shape)))))


class Pool(Pooling, Windowed):
    """The forward op."""

    pad_modes = ("valid", "same")

    def infer(self, x: MetaTensor) -> Any:
        return self.y_type(x)


class CentredPool(Windowed):
    """A forward op whose windows are `centred`."""

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        invalid = refused("the padding exceeds half the kernel", draw((1, 2, *[4] * cls.rank)))
        yield by_name(cls, invalid, kernel_size=3, stride=1, padding=2)


@family
class Pooling2DChannelsFirst(Pooling):
    kernel_size: Steps2D = (1, 1)
    strides: Steps2D = (1, 1)
    pad_mode: Unpadded = "valid"

    def windows(self, sizes: Shape) -> Windows:
        return sliding(sizes, self.steps(self.kernel_size), self.steps(self.strides), None, self.pad_mode)


@family
class Pooling2D(Pooling2DChannelsFirst):
    data_format: DataFormat = "NCHW"

    sample_options = {"data_format": ("NCHW", "NCHW", "NCHW", "NHWC")}


class StepsInFormat(Pooling):
    """Four numbers for the kernel or the strides are in the order of the data's axes."""

    @property
    def steps_channels_last(self) -> bool:
        return self.channels_last
