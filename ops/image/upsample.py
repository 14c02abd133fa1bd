"""Resizing to a given size or by given factors."""

from ..base import *
from . import sampling
from .resize import Copying, Resize, Size, sample_resizes
from .sampling import Taps, centres, resample

Scales = Annotated[tuple[float, ...], OneOrMany, POSITIVE]


def _scaled(length: int, scale: float) -> int:
    """`floor(length * scale)` in float32, as in MindSpore: 30 times 2.6 is 78, however 2.6 was stored."""
    if length is UNKNOWN or scale is UNKNOWN:
        return UNKNOWN
    with np.errstate(all="ignore"):
        size = np.float32(length) * np.float32(scale)
    require(np.isfinite(size), f"a scale of {scale} gives no finite size")
    return int(size)


class Upsample(Resize):
    """Takes either `output_size` or `scales`. Scales set the positions too, unless they keep the size."""

    def taps(self, source: int, target: int, scale: float | None = None, corners: bool = False) -> Taps:
        raise NotImplementedError

    def size(self, shape: Shape, output_size: Size | None, scales: Scales | None) -> Sequence[int]:
        require(bool(output_size) != bool(scales), "takes either `output_size` or `scales`")
        if not scales:
            return output_size or ()
        require(len(scales) == self.spatial_rank, f"`scales` must have {self.spatial_rank} items: {scales}")
        return list(map(_scaled, shape[2:], scales))

    def all_taps(
        self, shape: Shape, output_size: Size | None, scales: Scales | None, corners: bool
    ) -> list[Taps]:
        size = self.size(shape, output_size, scales)
        return [
            self.taps(source, target, None if source == target else scale, corners)
            for source, target, scale in zip(shape[2:], size, scales or [None] * len(size))
        ]

    def infer(self, x: MetaTensor, output_size: Size | None, scales: Scales | None, *_: Any) -> MetaTensor:
        require_rank(self.spatial_rank + 2, x=x)
        return self.resized_type(x, self.size(x.shape, output_size, scales))

    def compute(self, x: Array, output_size: Size | None = None, scales: Scales | None = None) -> Array:
        return self.apply(x, self.all_taps(x.shape, output_size, scales, self.aligns_corners))

    @property
    def aligns_corners(self) -> bool:
        return self.attributes.get("align_corners", False)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        rank = cls.spatial_rank
        for x, size in sample_resizes(draw, rank):
            scales = tuple(draw.choice(0.75 if length > 1 else 1.0, 1.25, 1.5, 2.0) for length in x.shape[2:])
            yield by_name(
                cls, call(x, *draw.choice((size, None), (None, scales))), **cls.sample_attributes(draw)
            )
        if draw.is_main:  # 90 * 0.7 is just below 63 in float64
            x, scales = draw((*[1] * (rank + 1), 90)), (*[1.0] * (rank - 1), 0.7)
            yield by_name(cls, call(x, None, scales), **cls.sample_attributes(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        rank = cls.spatial_rank
        yield refused("both a size and scales", draw((2,) * (rank + 2)), (4,) * rank, (2.0,) * rank)


class UpsampleGradient(Gradient, Upsample):
    def infer(self, dy: MetaTensor, input_size: Sizes, *rest: Any) -> MetaTensor:
        x = dy.like(input_size)
        require_shape(super().infer(x, *rest).shape, dy=dy)
        return x

    def compute(
        self, dy: Array, input_size: Sizes, output_size: Size | None = None, scales: Scales | None = None
    ) -> Array:
        taps = self.all_taps(input_size, output_size, scales, self.aligns_corners)
        return resample(dy, map(Taps.transposed, taps), 2)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        x, *rest = forward.args
        return call(forward.dy, x.shape, *rest, **forward.op.attributes)


class Nearest(Upsample):
    omits = ()

    def taps(self, source: int, target: int, scale: float | None = None, corners: bool = False) -> Taps:
        if scale is None or target == 2 * source:
            return sampling.nearest(source, target, "asymmetric")
        # Rounding down decides the element, so this is MindSpore's arithmetic: a product in float32.
        at = np.arange(target, dtype=np.float32) * (np.float32(1) / np.float32(scale))
        return Taps.clamped(np.floor(at)[:, None], np.ones((target, 1)), source)


@register
class UpsampleNearest1D(Copying, Nearest):
    """Element `floor(i / scale)` along the last axis. A size that is kept or doubled has scale 1 or 2.

    A scale gives the size `floor(size * scale)`. As in MindSpore, both are computed in float32.
    """

    spatial_rank = 1


@register
class UpsampleNearest1DGrad(UpsampleGradient, Nearest):
    """The gradient of `UpsampleNearest1D`."""

    of = UpsampleNearest1D
    spatial_rank = 1


@register
class UpsampleNearest2D(Copying, Nearest):
    """`UpsampleNearest1D` along the last two axes."""


@register
class UpsampleNearest2DGrad(UpsampleGradient, Nearest):
    """The gradient of `UpsampleNearest2D`."""

    of = UpsampleNearest2D


@register
class UpsampleNearest3D(Copying, Nearest):
    """`UpsampleNearest1D` along the last three axes."""

    spatial_rank = 3


@register
class UpsampleNearest3DGrad(UpsampleGradient, Nearest):
    """The gradient of `UpsampleNearest3D`."""

    of = UpsampleNearest3D
    spatial_rank = 3


class Interpolating(Upsample):
    kernel = staticmethod(sampling.linear)

    def taps(self, source: int, target: int, scale: float | None = None, corners: bool = False) -> Taps:
        at = centres(source, target, "align_corners" if corners else "half_pixel", scale)
        return self.kernel(at, source)


@register
class UpsampleTrilinear3D(Interpolating):
    """Linear interpolation along the last three axes. The outer edges coincide, or else the outer centres."""

    align_corners: bool = False

    spatial_rank = 3
    sample_options = {"align_corners": (False, True)}


@register
class UpsampleTrilinear3DGrad(UpsampleGradient, UpsampleTrilinear3D):
    """The gradient of `UpsampleTrilinear3D`."""

    of = UpsampleTrilinear3D


@register
class UpsampleBilinear2D(Interpolating):
    """Linear interpolation along the last two axes. The outer edges coincide, or else the outer centres."""

    sample_options = {"align_corners": (False, True)}

    def compute(
        self,
        x: Array,
        output_size: Size | None = None,
        scales: Scales | None = None,
        align_corners: bool = False,
    ) -> Array:
        return resample(x, self.all_taps(x.shape, output_size, scales, align_corners), 2)


@register
class UpsampleBilinear2DGrad(UpsampleGradient, Interpolating):
    """The gradient of `UpsampleBilinear2D`."""

    of = UpsampleBilinear2D

    def compute(
        self,
        dy: Array,
        input_size: Sizes,
        output_size: Size | None = None,
        scales: Scales | None = None,
        align_corners: bool = False,
    ) -> Array:
        taps = self.all_taps(input_size, output_size, scales, align_corners)
        return resample(dy, map(Taps.transposed, taps), 2)


@register
class UpsampleLinear1D(UpsampleBilinear2D):
    """`UpsampleBilinear2D` along one axis."""

    spatial_rank = 1


@register
class UpsampleLinear1DGrad(UpsampleBilinear2DGrad):
    """The gradient of `UpsampleLinear1D`."""

    of = UpsampleLinear1D
    spatial_rank = 1


@register
class UpsampleBicubic2D(UpsampleBilinear2D):
    """`UpsampleBilinear2D` with Keys' cubic kernel for `a = -0.75`. The border repeats."""

    kernel = staticmethod(sampling.cubic)


@register
class UpsampleBicubic2DGrad(UpsampleBilinear2DGrad):
    """The gradient of `UpsampleBicubic2D`."""

    of = UpsampleBicubic2D
    kernel = staticmethod(sampling.cubic)
