"""The sampling half of a deformable convolution: windows whose elements are each moved and weighted."""

from itertools import product

from ..base import *
from .sampling import geometries
from .windows import Pads2D, Slide, Steps2D, Windows, counts, sliding

_SIDE_BY_SIDE = (0, 1, 2, 5, 3, 6, 4)
"""The axes of the result, among those of `Deforming.fields`."""


@attrs.frozen(eq=False)
class _Neighbour:
    """One of the two pixels along an axis between which each sample lies."""

    position: Array
    inside: Array
    share: Array
    slope: int
    """The derivative of `share` by the offset."""


def _neighbours(slide: Slide, offsets: Array, axis: int) -> Iterator[_Neighbour]:
    """`offsets` ends in (kernel height, kernel width, windows down, windows across)."""
    grid = np.arange(slide.kernel)[:, None] * slide.dilation + slide.starts
    whole = np.floor(offsets)
    fraction, lower = offsets - whole, whole + np.expand_dims(grid, (1 - axis, 3 - axis))
    for position, share, slope in ((lower, 1 - fraction, -1), (lower + 1, fraction, 1)):
        inside = (position >= 0) & (position < slide.size)
        yield _Neighbour(np.where(inside, position, 0).astype(np.int64), inside, share, slope)


class Deforming(Op):
    strides: Shape
    pads: Shape
    dilations: Shape
    deformable_groups: int

    dtypes = FLOATS

    @property
    def kernel(self) -> Shape:
        raise NotImplementedError

    def windows(self, shape: Shape) -> Windows:
        return sliding(shape[2:], self.kernel, self.strides[-2:], self.dilations[-2:], self.pads)

    def y_type(self, x: MetaTensor, offsets: MetaTensor) -> MetaTensor:
        require_rank(4, x=x)
        groups, windows = self.deformable_groups, self.windows(x.shape)
        require(x.shape[1] % groups == 0, f"{x.shape[1]} channels cannot be split into {groups} groups")
        require_shape((x.shape[0], 3 * groups * math.prod(self.kernel), *counts(windows)), offsets=offsets)
        return x.like((*x.shape[:2], *(slide.count * slide.kernel for slide in windows)))

    def grouped(self, x: Array, *sizes: int) -> Array:
        """(batch, groups, channels of a group, *sizes)."""
        return x.reshape(len(x), self.deformable_groups, x.shape[1] // self.deformable_groups, *sizes)

    def fields(self, offsets: Array) -> Array:
        """The moves across, the moves down and the weights, each (batch, groups, 1, *kernel, *windows)."""
        split = offsets.reshape(len(offsets), 3, self.deformable_groups, 1, *self.kernel, *offsets.shape[2:])
        return split.swapaxes(0, 1)

    def corners(self, x: Array, offsets: Array) -> Iterator[tuple[_Neighbour, _Neighbour, Array, Array]]:
        """The four pixels around each sample: their row, column, position in `x` and value."""
        (rows, columns), (across, down, _) = self.windows(x.shape), self.fields(offsets)
        planes = self.grouped(np.arange(math.prod(x.shape[:2])).reshape(x.shape[:2]), 1, 1, 1, 1)
        for row, column in product(_neighbours(rows, down, 0), _neighbours(columns, across, 1)):
            positions = planes * (rows.size * columns.size) + (row.position * columns.size + column.position)
            yield row, column, positions, np.where(row.inside & column.inside, x.take(positions), 0)


@register
class DeformableOffsets(Deforming):
    """The windows of `x` side by side, each element read bilinearly at an offset and multiplied by a weight.

    The channels of `offsets` are (3, deformable_groups, *ksize), where the three are the move across, the
    move down and the weight. `x` is zero outside its edges.
    """

    strides: Steps2D
    pads: Pads2D
    ksize: Steps2D
    dilations: Steps2D = (1, 1, 1, 1)
    data_format: Annotated[Literal["NCHW"], FORMAT_CODES, Alias("format")] = "NCHW"
    deformable_groups: PositiveInt = 1
    modulated: Literal[True] = True

    @property
    def kernel(self) -> Shape:
        return self.ksize[-2:]

    def infer(self, x: MetaTensor, offsets: MetaTensor) -> MetaTensor:
        return self.y_type(x, offsets)

    def compute(self, x: Array, offsets: Array) -> Array:
        read = sum(row.share * column.share * value for row, column, _, value in self.corners(x, offsets))
        sizes = np.multiply(offsets.shape[2:], self.kernel)
        return (read * self.fields(offsets)[2]).transpose(_SIDE_BY_SIDE).reshape(*x.shape[:2], *sizes)

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        return 3 * math.prod(result)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for at in geometries(draw, 2, "pad"):
            batch, groups = draw.shape(2, 1, 2)
            sizes = counts(sliding(at.sizes, at.kernel, at.stride, at.dilation, at.pads))
            shape = (batch, 3 * groups * math.prod(at.kernel), *sizes)
            # The gradient has a kink at each whole offset.
            offsets = cast(draw.rng.integers(-2, 2, shape) + draw.rng.uniform(0.05, 0.95, shape), draw.dtype)
            x = draw((batch, 2 * groups, *at.sizes))
            steps = {"strides": (1, 1, *at.stride), "dilations": (1, 1, *at.dilation)}
            yield call(x, offsets, ksize=at.kernel, pads=at.pads, deformable_groups=groups, **steps)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        x, offsets = draw((1, 1, 3, 3)), draw.plain((1, 8, 2, 2))
        yield refused(
            "the weights are missing", x, offsets, strides=(1, 1, 1, 1), pads=(0, 0, 0, 0), ksize=(2, 2)
        )


@register
class DeformableOffsetsGrad(Deforming, InferredGradient):
    """The gradients of `DeformableOffsets` for `x` and `offsets`. At a kink, those from the right."""

    strides: Steps2D
    pads: Pads2D
    kernel_size: Annotated[Steps2D, Alias("ksize")]
    dilations: Steps2D = (1, 1, 1, 1)
    data_format: Annotated[Literal["NCHW"], FORMAT_CODES, Alias("format")] = "NCHW"
    deformable_groups: PositiveInt = 1
    modulated: Literal[True] = True

    of = DeformableOffsets
    wrt = ("x", "offsets")

    @property
    def kernel(self) -> Shape:
        return self.kernel_size[-2:]

    def compute(self, dy: Array, x: Array, offsets: Array) -> tuple[Array, Array]:
        dx, d_offsets = np.zeros(x.size, x.dtype), np.zeros(offsets.shape, x.dtype)
        weight, (d_across, d_down, d_weight) = self.fields(offsets)[2], self.fields(d_offsets)
        dy = self.grouped(dy, *weight.transpose(_SIDE_BY_SIDE).shape[3:])
        dy = np.ascontiguousarray(dy.transpose(np.argsort(_SIDE_BY_SIDE)))
        for row, column, positions, value in self.corners(x, offsets):
            share = row.share * column.share
            np.add.at(dx, positions.ravel(), (dy * (weight * share * (row.inside & column.inside))).ravel())
            pull = (dy * value).sum(2, keepdims=True)
            d_across += pull * weight * row.share * column.slope
            d_down += pull * weight * row.slope * column.share
            d_weight += pull * share
        return dx.reshape(x.shape), d_offsets
