"""What the ops that pool over sliding windows share."""

from typing import Annotated, Any, Literal

from ..base import (
    Codes,
    DataFormat,
    Draw,
    MetaTensor,
    Rule,
    Samples,
    Shape,
    call,
    family,
    refused,
    require,
    require_rank,
)
from .bins import Bins, Pools
from .windows import Geometry, Spatial, Steps2D, Windows, both_sides, counts, geometries, laid_out, sliding

Unpadded = Annotated[Literal["valid", "same"], Codes({1: "same", 2: "valid"})]
PoolPadMode = Annotated[
    Literal["valid", "same", "pad", "calculated"],
    Codes({0: "pad", 1: "same", 2: "valid"}),
    Rule(lambda mode: "pad" if mode == "calculated" else mode),  # its name in files
]


def pools_of(windows: Windows) -> Pools:
    return [Bins.sliding(slide) for slide in windows]


def centred(
    shape: Shape, kernel: Shape, stride: Shape | None, margins: Shape, dilation: Shape | None, ceil_mode: bool
) -> Windows:
    """Windows over the last axes, padded alike at both ends. With no `stride` they lie side by side."""
    windows = sliding(
        shape[-len(kernel) :], kernel, stride or kernel, dilation, both_sides(margins), ceil_mode
    )
    for slide in windows:
        require(2 * slide.before <= slide.span, f"the padding {margins} exceeds half the kernel {kernel}")
    return windows


class Pooling(Spatial):
    """An op whose attributes lay windows over a batch of images, or the gradient of one."""

    def windows(self, sizes: Shape) -> Windows:
        raise NotImplementedError

    def pools(self, shape: Shape) -> Pools:
        return pools_of(self.windows(self.spatial(shape)))

    def y_type(self, x: MetaTensor) -> MetaTensor:
        require_rank(self.rank + 2, x=x)
        return x.like(self.resized(x.shape, counts(self.windows(self.spatial(x.shape)))))


class Pool(Pooling):
    """The forward op. A subclass says in `sample_attributes` how it spells a geometry."""

    pad_modes: tuple[str, ...] = ("valid", "same")
    dilates = False

    def infer(self, x: MetaTensor) -> Any:
        return self.y_type(x)

    @classmethod
    def sample_attributes(cls, draw: Draw, at: Geometry) -> dict[str, Any]:
        data_format = draw.choice("NCHW", "NCHW", "NCHW", "NHWC")
        return {
            "kernel_size": at.kernel,
            "strides": at.stride,
            "pad_mode": at.pad_mode,
            "data_format": data_format,
        }

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, cls.rank, *cls.pad_modes, dilated=cls.dilates):
            attributes = cls.sample_attributes(draw, at)
            shape = laid_out(attributes.get("data_format", ""), *draw.shape(2, 1, 3), at.sizes)
            yield call(draw(shape), **attributes)
        yield from cls.plain_samples(draw)

    @classmethod
    def plain_samples(cls, draw: Draw) -> Samples:
        """Calls that leave most attributes at their defaults."""
        x = draw((2, 2, *draw.shape(cls.rank, 4, 5)))
        yield call(x, kernel_size=2)
        yield call(x, kernel_size=x.shape[2:], strides=2)
        yield refused("the kernel is larger than the input", x, kernel_size=7)
        yield refused("the input has no batch and no channels", x[0, 0], kernel_size=2)


@family
class Pooling2D(Pooling):
    kernel_size: Steps2D = (1, 1)
    strides: Steps2D = (1, 1)
    pad_mode: Unpadded = "valid"
    data_format: DataFormat = "NCHW"

    def windows(self, sizes: Shape) -> Windows:
        return sliding(sizes, self.spatial(self.kernel_size), self.spatial(self.strides), None, self.pad_mode)
