"""Boxes (x1, y1, x2, y2) in pixels. Both corners are inside, so a width is `x2 - x1 + 1`."""

from ..base import *

Four = tuple[float, float, float, float]


def require_boxes(columns: int = 4, **tensors: MetaTensor) -> None:
    require_rank(2, **tensors)
    for name, boxes in tensors.items():
        require(
            boxes.shape[1] == columns, f"`{name}` must have {columns} columns, but has shape {boxes.shape}"
        )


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


@register
class IOU(Op):
    """For each of `gt_boxes`, in rows, the area shared with each anchor: over the union, or over its own."""

    mode: Literal["iou", "iof"] = "iou"

    dtypes = FLOATS
    omits = all_but("plain", "ties", "wide")

    def infer(self, anchor_boxes: MetaTensor, gt_boxes: MetaTensor) -> MetaTensor:
        require_boxes(anchor_boxes=anchor_boxes, gt_boxes=gt_boxes)
        return anchor_boxes.like((gt_boxes.shape[0], anchor_boxes.shape[0]))

    def compute(self, anchor_boxes: Array, gt_boxes: Array) -> Array:
        return overlap(gt_boxes[:, None], anchor_boxes, 1, self.mode == "iou")

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for anchors, truths in (1, 1), (3, 5), (67, 2), (0, 2):
            yield call(
                sample_boxes(draw, anchors), sample_boxes(draw, truths), mode=draw.choice("iou", "iof")
            )
        yield call(*(cast(32 * sample_boxes(draw, 4), draw.dtype) for _ in range(2)))  # areas beyond float16
        yield refused("a box needs four numbers", draw((2, 3)), sample_boxes(draw, 2))


def _centres_and_sizes(boxes: Array) -> tuple[Array, Array]:
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2] + 1


class BoxCoding(Op):
    dtypes = FLOATS
    omits = all_but("plain", "ties", "wide")

    def infer(self, anchor_box: MetaTensor, other: MetaTensor) -> MetaTensor:
        require_boxes(anchor_box=anchor_box)
        require_shape(anchor_box.shape, **{"the second argument": other})
        return anchor_box

    @classmethod
    def sample_statistics(cls, draw: Draw) -> dict[str, Four]:
        means, stds = (tuple(draw.rng.uniform(*limits, 4).tolist()) for limits in ((-0.2, 0.2), (0.2, 1.5)))
        return draw.choice({}, {"means": means, "stds": stds}, {"means": means, "stds": stds})


@register
class BoundingBoxEncode(BoxCoding):
    """The centre's shift in anchor sizes and the log of the sizes' ratio, less `means`, over `stds`."""

    means: Four = (0.0, 0.0, 0.0, 0.0)
    stds: Four = (1.0, 1.0, 1.0, 1.0)

    def compute(self, anchor_box: Array, groundtruth_box: Array) -> Array:
        (centre, size), (true_centre, true_size) = map(_centres_and_sizes, (anchor_box, groundtruth_box))
        return (np.hstack([(true_centre - centre) / size, np.log(true_size / size)]) - self.means) / self.stds

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count in 1, 5, 67, 0:
            yield call(sample_boxes(draw, count), sample_boxes(draw, count), **cls.sample_statistics(draw))
        yield refused("the counts differ", sample_boxes(draw, 2), sample_boxes(draw, 3))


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
    def samples(cls, draw: Draw) -> Samples:
        for count in 1, 5, 67, 0:
            limits = {"max_shape": draw.shape(2, 10, 24), "wh_ratio_clip": draw.choice(0.016, 0.5)}
            yield call(sample_boxes(draw, count), draw((count, 4)), **limits, **cls.sample_statistics(draw))
        yield refused("the counts differ", sample_boxes(draw, 2), draw((3, 4)), max_shape=(9, 9))


@register
class CheckValid(Op):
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
    def samples(cls, draw: Draw) -> Samples:
        for count in 1, 9, 67, 0:
            boxes = cast(sample_boxes(draw, count) - (draw.dtype.kind != "u"), draw.dtype)
            yield call(boxes, cast([*draw.shape(2, 4, 8), 2], draw.dtype))
        yield refused("a box needs four numbers", draw((2, 3)), cast([5, 5, 1], draw.dtype))
