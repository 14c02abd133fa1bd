"""Warping: grids of positions, and sampling an image at them. A grid lists x first, from -1 to 1."""

from ..base import *
from .sampling import Taps, channels_first, joined, neighbours, pixels, round_away

ImageShape = Annotated[Sizes, POSITIVE]
Interpolation = Annotated[Literal["bilinear", "nearest"], Codes({0: "bilinear", 1: "nearest"})]
Padding = Annotated[
    Literal["zeros", "border", "reflection"], Codes({0: "zeros", 1: "border", 2: "reflection"})
]


@register
class AffineGrid(Op):
    """`theta @ (x, y, [z,] 1)` for each pixel of an image of shape `output_size`.

    -1 and 1 are the image's edges, or with `align_corners` its outer centres.
    """

    align_corners: bool = False

    dtypes = FLOATS
    omits = ("special",)
    refused_shapes = {"the transform is for three axes": [(1, 3, 4)]}

    def points(self, size: Sizes) -> Array:
        """The homogeneous coordinates of each pixel, in rows."""
        axes = [(2 * np.arange(n) + 1 - n) / max(n - self.align_corners, 1) for n in size]
        coordinates = np.meshgrid(*axes, indexing="ij")[::-1]
        return np.stack([*coordinates, np.ones(size)], -1).reshape(-1, len(size) + 1)

    def types(self, like: MetaTensor, shape: ImageShape) -> tuple[MetaTensor, MetaTensor]:
        """The types of the transform and of the grid."""
        require(len(shape) in (4, 5), f"the image's shape must have 4 or 5 items, but is {shape}")
        batch, _, *size = shape
        return like.like((batch, len(size), len(size) + 1)), like.like((batch, *size, len(size)))

    def infer(self, theta: MetaTensor, output_size: ImageShape) -> MetaTensor:
        transform, grid = self.types(theta, output_size)
        require_shape(transform.shape, theta=theta)
        return grid

    def compute(self, theta: Array, output_size: ImageShape) -> Array:
        size = output_size[2:]
        return (self.points(size).astype(theta.dtype) @ theta.swapaxes(1, 2)).reshape(len(theta), *size, -1)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for size in draw.shape(2, 2, 6), (1, 3), (2, 67), draw.shape(3, 2, 4), (2, 1, 3):
            theta = draw((draw.integer(1, 3), len(size), len(size) + 1))
            yield call(theta, (len(theta), 2, *size), align_corners=draw.flag())


@register
class AffineGridGrad(Gradient, AffineGrid):
    """The gradient of `AffineGrid` for `theta`."""

    of = AffineGrid

    def infer(self, y_grad: MetaTensor, x_size: ImageShape) -> MetaTensor:
        transform, grid = self.types(y_grad, x_size)
        require_shape(grid.shape, y_grad=y_grad)
        return transform

    def compute(self, y_grad: Array, x_size: ImageShape) -> Array:
        rows = y_grad.reshape(len(y_grad), -1, y_grad.shape[-1])
        return rows.swapaxes(1, 2) @ self.points(x_size[2:]).astype(y_grad.dtype)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, forward.args[1], **forward.op.attributes)


@family
class GridSampler(Op):
    interpolation_mode: Interpolation = "bilinear"
    padding_mode: Padding = "zeros"
    align_corners: bool = False

    dtypes = FLOATS
    omits = ("nan", "special")  # kernels differ in whether a neighbour of weight 0 spreads its NaN
    spatial_rank: ClassVar[int] = 2

    def positions(self, coordinate: Array, length: int) -> tuple[Array, Array]:
        """Grid coordinates in pixels, after padding, and the derivative of that."""
        span, start = (length - 1, 0) if self.align_corners else (length, -0.5)
        at, slope = (coordinate.astype(np.float64) + 1) * span / 2, np.full(coordinate.shape, span / 2)
        if self.padding_mode == "zeros":
            return np.clip(at + start, -2, length + 1), slope
        if self.padding_mode == "reflection" and span:
            past_end = at % (2 * span) - span
            at, slope = span - abs(past_end), np.where(past_end < 0, slope, -slope)
        at = np.clip(at + start, 0, length - 1)
        return at, np.where((at == 0) | (at == length - 1), 0, slope)

    def taps(self, coordinate: Array, length: int, derivative: bool) -> Taps:
        at, slope = self.positions(coordinate, length)
        if self.interpolation_mode == "nearest":
            weight = np.where(np.isnan(at), np.nan, not derivative)
            return Taps.zero_padded(round_away(at)[..., None], weight[..., None], length)
        index, offset = neighbours(at, 2)
        weight = np.moveaxis(np.stack([-slope, slope]), 0, -1) if derivative else 1 - abs(offset)
        return Taps.zero_padded(index, weight, length)

    def all_taps(self, x: Array, grid: Array, derivative: bool = False) -> list[Taps]:
        return [self.taps(grid[..., -1 - i], length, derivative) for i, length in enumerate(x.shape[2:])]

    def matrix(self, x: Array, taps: list[Taps]) -> Array:
        return joined(taps, np.arange(len(x)).reshape(-1, *[1] * self.spatial_rank), len(x), x.dtype)

    def infer(self, input_x: MetaTensor, grid: MetaTensor) -> MetaTensor:
        require_rank(self.spatial_rank + 2, input_x=input_x, grid=grid)
        require_shape((input_x.shape[0], *grid.shape[1:-1], self.spatial_rank), grid=grid)
        for length in input_x.shape[2:]:
            require(length > 0, f"`input_x` has no pixel (shape {input_x.shape})")
        return input_x.like((*input_x.shape[:2], *grid.shape[1:-1]))

    def compute(self, input_x: Array, grid: Array) -> Array:
        rows = self.matrix(input_x, self.all_taps(input_x, grid)) @ pixels(input_x, 1)
        return channels_first(rows, (*input_x.shape[:2], *grid.shape[1:-1]))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        rank = cls.spatial_rank
        for mode in "bilinear", "nearest":
            for padding in "zeros", "border", "reflection":
                x = draw((*draw.shape(2, 1, 3), *draw.shape(rank, 1, 5)))
                reach = 3.5 if padding == "reflection" else 1.4
                size = (*draw.shape(rank - 1, 1, 2), draw.choice(3, 19))
                grid = draw.between(-reach, reach, (len(x), *size, rank))
                yield call(x, grid, interpolation_mode=mode, padding_mode=padding, align_corners=draw.flag())
        yield call(draw((1, 2, *[3] * rank)), draw.between(-1, 1, (1, *[2] * rank, rank)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        shape = (1,) * (cls.spatial_rank + 2)
        yield refused("a coordinate is missing", draw(shape), draw.plain(shape))


@register
class GridSampler2D(GridSampler):
    """An NCHW image at the positions in `grid`. "nearest" rounds halves away from the first pixel."""


@register
class GridSampler3D(GridSampler):
    """`GridSampler2D` for an NCDHW volume."""

    spatial_rank = 3


@register
class GridSampler2DGrad(InferredGradient, GridSampler):
    """The gradients of `GridSampler2D` for the image and the grid, both whatever `output_mask` says."""

    output_mask: tuple[int | bool, int | bool] = (1, 1)

    of = GridSampler2D
    wrt = ("input_x", "grid")

    def compute(self, grad: Array, input_x: Array, grid: Array) -> tuple[Array, Array]:
        dy, x, taps = pixels(grad, 1), pixels(input_x, 1), self.all_taps(input_x, grid)
        along = [
            (dy * (self.matrix(input_x, [*taps[:i], slopes, *taps[i + 1 :]]) @ x)).sum(1)
            for i, slopes in enumerate(self.all_taps(input_x, grid, derivative=True))
        ]
        dx = channels_first(self.matrix(input_x, taps).T @ dy, input_x.shape)
        return dx, np.stack(along[::-1], -1).reshape(grid.shape)


@register
class GridSampler3DGrad(GridSampler2DGrad):
    """The gradients of `GridSampler3D` for the volume and the grid, both whatever `output_mask` says."""

    of = GridSampler3D
    spatial_rank = 3
