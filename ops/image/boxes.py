"""Boxes (x1, y1, x2, y2) in pixels. Both corners are inside, so a width is `x2 - x1 + 1`."""

from ..base import *

Four = tuple[float, float, float, float]


def require_boxes(columns: int = 4, **tensors: MetaTensor) -> None:
    require_rank(2, **tensors)
    for name, boxes in tensors.items():
        shape = boxes.shape
        require(shape[1] == columns, f"`{name}` must have {columns} columns, but has shape {shape}")


def sample_boxes(draw: Draw, *counts: int) -> Array:
    """Boxes that often overlap. With ties their corners are whole numbers."""
    corner, extent = draw.rng.uniform(0, 8, (*counts, 2)), draw.rng.uniform(2, 9, (*counts, 2))
    boxes = np.concatenate([corner, corner + extent], -1)
    return cast(boxes.round() if draw.flavour == "ties" else boxes, draw.dtype)


def overlap(a: Array, b: Array, margin: int = 0, over_union: bool = True) -> Array:
    """The area that boxes share, over their union or else over `a`. `margin` is added to each length."""

    def length(i: int) -> Array:
        return np.maximum(
            np.minimum(a[..., i + 2], b[..., i + 2]) - np.maximum(a[..., i], b[..., i]) + margin, 0
        )

    def area(boxes: Array) -> Array:
        return (boxes[..., 2] - boxes[..., 0] + margin) * (boxes[..., 3] - boxes[..., 1] + margin)

    shared = length(0) * length(1)
    return np.where(shared == 0, 0, shared / (area(a) + area(b) - shared if over_union else area(a)))


class OnBoxes(Op):
    """Its first argument has a row for each box."""

    dtypes = FLOATS
    omits = all_but("plain", "ties", "wide")
    refused_shapes = {"a box has three numbers": [(2, 3)]}

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        return ((count, 4) for count in (1, 6, 20, 67, 0))

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return sample_boxes(draw, shape[0])


@register
class IOU(OnBoxes):
    """For each of `gt_boxes`, in rows, the area shared with each anchor: over the union, or over its own."""

    mode: Literal["iou", "iof"] = "iou"

    def infer(self, anchor_boxes: MetaTensor, gt_boxes: MetaTensor) -> MetaTensor:
        require_boxes(anchor_boxes=anchor_boxes, gt_boxes=gt_boxes)
        return anchor_boxes.like((gt_boxes.shape[0], anchor_boxes.shape[0]))

    def compute(self, anchor_boxes: Array, gt_boxes: Array) -> Array:
        return overlap(gt_boxes[:, None], anchor_boxes, 1, self.mode == "iou")

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call(*(cast(32 * sample_boxes(draw, 4), draw.dtype) for _ in range(2)))  # areas beyond float16
        yield from super().samples(draw)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(x, sample_boxes(draw, draw.integer(1, 5)), mode=draw.choice("iou", "iof"))


def _centres_and_sizes(boxes: Array) -> tuple[Array, Array]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2] + 1


class BoxCoding(OnBoxes):
    refused_shapes = {"the counts differ": [(2, 4)]}

    def infer(self, anchor_box: MetaTensor, other: MetaTensor) -> MetaTensor:
        require_boxes(anchor_box=anchor_box)
        require_shape(anchor_box.shape, **{signature_of(type(self)).names[1]: other})
        return anchor_box

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        means, stds = (tuple(draw.rng.uniform(*limits, 4).tolist()) for limits in ((-0.2, 0.2), (0.2, 1.5)))
        return draw.choice({}, {"means": means, "stds": stds}, {"means": means, "stds": stds})


@register
class BoundingBoxEncode(BoxCoding):
    """The centre's shift in anchor sizes and the log of the sizes' ratio, minus `means`, over `stds`."""

    means: Four = (0.0, 0.0, 0.0, 0.0)
    stds: Four = (1.0, 1.0, 1.0, 1.0)

    def compute(self, anchor_box: Array, groundtruth_box: Array) -> Array:
        (centre, size), (true_centre, true_size) = map(_centres_and_sizes, (anchor_box, groundtruth_box))
        return (np.hstack([(true_centre - centre) / size, np.log(true_size / size)]) - self.means) / self.stds

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (sample_boxes(draw, len(x)),)


@register
class BoundingBoxDecode(BoxCoding):
    """The inverse of `BoundingBoxEncode`, clipped to 0 and `max_shape` (height, width), both included.

    A size changes at most by the factor `wh_ratio_clip` or its reciprocal.
    """

    max_shape: tuple[int, int]
    means: Four = (0.0, 0.0, 0.0, 0.0)
    stds: Four = (1.0, 1.0, 1.0, 1.0)
    wh_ratio_clip: PositiveFloat = 0.016

    def compute(self, anchor_box: Array, deltas: Array) -> Array:
        centre, size = _centres_and_sizes(anchor_box)
        deltas, limit = deltas * self.stds + self.means, abs(math.log(self.wh_ratio_clip))
        centre = centre + size * deltas[:, :2]
        reach = (size * np.exp(np.clip(deltas[:, 2:], -limit, limit)) - 1) / 2
        return np.clip(np.hstack([centre - reach, centre + reach]), 0, np.tile(self.max_shape[::-1], 2))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        limits = {"max_shape": draw.shape(2, 10, 24), "wh_ratio_clip": draw.choice(0.016, 0.5)}
        return call(x, draw(x.shape), **limits, **cls.sample_attributes(draw))


@register
class CheckValid(OnBoxes):
    """Whether each box lies within an image of `img_metas` = (height, width, ratio), scaled by the ratio."""

    dtypes = REALS
    omits = all_but("plain", "ties")

    def infer(self, bboxes: MetaTensor, img_metas: MetaTensor) -> MetaTensor:
        require_boxes(bboxes=bboxes)
        require_shape((3,), img_metas=img_metas)
        return MetaTensor(dtypes.bool_, bboxes.shape[:1])

    def compute(self, bboxes: Array, img_metas: Array) -> Array:
        height, width, ratio = img_metas.astype(np.float64)
        x1, y1, x2, y2 = bboxes.T
        return (x1 >= 0) & (y1 >= 0) & (x2 <= width * ratio - 1) & (y2 <= height * ratio - 1)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        boxes = cast(x - (draw.dtype.kind != "u"), draw.dtype)
        return call(boxes, cast([*draw.shape(2, 4, 8), 2], draw.dtype))
