"""Pooling the regions of interest of a feature map."""

from ..array.ragged import size_classes
from ..base import *
from .sampling import Taps, box_matrix, channels_first, linear, pixels


@family
class RegionPooling(Op):
    pooled_height: PositiveInt
    pooled_width: PositiveInt
    spatial_scale: Annotated[float, must("be finite", math.isfinite)]
    sample_num: int = 2

    dtypes = FLOATS
    omits = ("nan", "special")
    longest_axis = 1100  # a region takes as many samples as it has pixels

    def pooled_shape(self, shape: Shape, rois: MetaTensor) -> Shape:
        require(len(shape) == 4, f"the features must have rank 4, but have shape {shape}")
        require((shape[2] > 0) & (shape[3] > 0), f"the features have no pixel (shape {shape})")
        require_rank(2, rois=rois)
        require_shape((rois.shape[0], 5), rois=rois)
        return rois.shape[0], shape[1], self.pooled_height, self.pooled_width

    def spacing(self, sides: Array, bins: int, end_mode: int) -> tuple[Array, Array]:
        """For each region, the length of its bins between two `sides`, and how many samples each bin has."""
        first, last = sides.T.astype(np.float64)
        extent = (last + end_mode - first) * self.spatial_scale
        step = (extent if end_mode else np.maximum(extent, 1)) / bins
        if self.sample_num > 0:
            return step, np.full(len(sides), self.sample_num, np.float64)
        # In float32, so that the count is the same whether or not an export has rounded the scale.
        start, end = np.array([first, last + end_mode], np.float32) * np.float32(self.spatial_scale)
        count = np.ceil((end - start) / np.float32(bins)).astype(np.float64)
        require(np.isfinite(count).all(), "`rois` must be finite unless `sample_num` is positive")
        return step, np.maximum(count, 1)

    def taps(self, sides: Array, length: int, bins: int, end_mode: int) -> Taps:
        first = sides[:, :1, None].astype(np.float64)
        step, count = (each[:, None, None] for each in self.spacing(sides, bins, end_mode))
        samples = np.arange(int(count.max(initial=1)))
        at = first * self.spatial_scale + step * (np.arange(bins)[:, None] + (samples + 0.5) / count)
        share = ((samples < count) & ~((at < -1) | (at > length))) / count
        taps, shape = linear(at, length), (len(sides), bins, 2 * len(samples))
        return Taps(taps.index.reshape(shape), (taps.weight * share[..., None]).reshape(shape), length)

    def matrix(self, shape: Shape, rois: Array, end_mode: int) -> Any:
        """The sampling matrix. It is made in groups, or one large region would pad all the others' taps."""
        from scipy.sparse import vstack

        _, down = self.spacing(rois[:, 2::2], self.pooled_height, end_mode)
        _, across = self.spacing(rois[:, 1::2], self.pooled_width, end_mode)
        groups, bins = size_classes(down, across), self.pooled_height * self.pooled_width
        allowed().check_elements(int(bins * (down * across).sum()), "the grid of samples")
        parts = [self.padded_matrix(shape, rois[group], end_mode) for group in groups]
        if len(parts) == 1:
            return parts[0]
        stacked: Any = vstack(parts, "csr")
        return stacked[(np.argsort(np.concatenate(groups))[:, None] * bins + np.arange(bins)).ravel()]

    def padded_matrix(self, shape: Shape, rois: Array, end_mode: int) -> Any:
        rows = self.taps(rois[:, 2::2], shape[2], self.pooled_height, end_mode)
        columns = self.taps(rois[:, 1::2], shape[3], self.pooled_width, end_mode)
        return box_matrix(rows, columns, rois[:, 0].astype(np.int64), shape[0], rois.dtype)


@register
class ROIAlign(RegionPooling):
    """Divides each region (image, x1, y1, x2, y2) into bins, and averages bilinear samples in each.

    A bin has `sample_num` squared samples, or if that is not positive about one for each pixel.
    `roi_end_mode` 1 adds 1 to x2 and y2, and 0 makes a region at least one pixel of the features large.
    """

    roi_end_mode: Literal[0, 1] = 1

    refused_shapes = {"a region needs five numbers": [(1, 1, 4, 4), (3, 4)]}

    def infer(self, features: MetaTensor, rois: MetaTensor) -> MetaTensor:
        return features.like(self.pooled_shape(features.shape, rois))

    def compute(self, features: Array, rois: Array) -> Array:
        rows = self.matrix(features.shape, rois, self.roi_end_mode) @ pixels(features, 1)
        return channels_first(rows, (len(rois), features.shape[1], self.pooled_height, self.pooled_width))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for options in {}, {"sample_num": 1}, {"sample_num": 3}, {"roi_end_mode": 0}:
            features, count = draw((2, draw.choice(1, 3, 19), *draw.shape(2, 3, 7))), draw.integer(1, 4)
            scale = draw.choice(1.0, 0.5, 0.25)
            corner, extent = draw.rng.uniform([[[-1.5]], [[0.2]]], [[[3]], [[5]]], (2, count, 2)) / scale
            rois = np.hstack([draw.indices((count, 1), 2), corner, corner + extent]).astype(features.dtype)
            bins = dict(zip(("pooled_height", "pooled_width"), draw.shape(2, 1, 3)))
            yield call(features, rois, spatial_scale=scale, **bins, **options)


@register
class ROIAlignGrad(Gradient, RegionPooling):
    """The gradient of `ROIAlign` with `roi_end_mode` 1, for features of shape `xdiff_shape`."""

    of = ROIAlign

    def infer(self, dy: MetaTensor, rois: MetaTensor, xdiff_shape: Sizes) -> MetaTensor:
        require_shape(self.pooled_shape(xdiff_shape, rois), dy=dy)
        return dy.like(xdiff_shape)

    def compute(self, dy: Array, rois: Array, xdiff_shape: Sizes) -> Array:
        return channels_first(self.matrix(xdiff_shape, rois, 1).T @ pixels(dy, 1), xdiff_shape)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        (features, rois), attributes = forward.args, forward.op.attributes
        end_mode = attributes.pop("roi_end_mode")
        return call(forward.dy, rois, features.shape, **attributes) if end_mode else None
