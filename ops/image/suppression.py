"""Non-maximum suppression: take the best box, drop those that overlap it too much, and repeat.

Of equal scores the first is the better one. Lengths are differences of corners, with nothing added.
"""

from ..base import *
from .boxes import OnBoxes, overlap, require_boxes, sample_boxes


def _ranked(scores: Array, threshold: float | None = None) -> Array:
    """The positions of the scores above `threshold`, best first."""
    order = np.argsort(-scores, kind="stable")
    return order if threshold is None else order[scores[order] > threshold]


def _survivors(candidates: Array, most: int, drops: Callable[[Any, Array], Array]) -> Array:
    """Up to `most` of the ranked candidates, none of which a better survivor `drops`."""
    kept = []
    while len(candidates) and len(kept) < most:
        best, rest = candidates[0], candidates[1:]
        kept.append(best)
        candidates = rest[~drops(best, rest)]
    return np.array(kept, np.int64)


def _surviving_boxes(boxes: Array, candidates: Array, most: int, limit: float) -> Array:
    return _survivors(candidates, most, lambda best, rest: overlap(boxes[best], boxes.take(rest, 0)) > limit)


def _survivors_by_group(boxes: Array, scores: Array, groups: Array, most: int, threshold: float) -> Array:
    """The sorted positions of up to `most` survivors in each group. A round takes the best of every group."""
    candidates, survives = np.lexsort((-scores, groups)), np.zeros(len(boxes), bool)
    while len(candidates) and most:
        starts = np.flatnonzero(np.diff(groups[candidates], prepend=-1))
        best, counts = candidates[starts], np.diff(starts, append=len(candidates))
        survives[best] = True
        dropped = overlap(boxes[best].repeat(counts, 0), boxes.take(candidates, 0)) > threshold
        dropped[starts] = True
        candidates, most = candidates[~dropped], most - 1
    return np.flatnonzero(survives)


def _upright(boxes: Array) -> Array:
    """Boxes given by any two opposite corners, with the lower corner first."""
    corners = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([np.minimum(*corners), np.maximum(*corners)], -1)


def _sample_scores(draw: Draw, *shape: int) -> Array:
    """Scores below 1 that are distinct in every dtype."""
    return cast((2 * draw.rng.choice(128, shape, replace=False) + 1) / 256, draw.dtype)


def _sample_limits(draw: Draw) -> list[Array]:
    """The largest number of boxes, the overlap threshold and the score threshold."""
    most = cast(draw.choice(1, 3, 50), dtypes.int32)
    return [most, draw.between(0.1, 0.6), cast(draw.choice(0, 0.25, 0.5), draw.dtype)]


class Suppression(OnBoxes):
    omits = ONLY_PLAIN  # kernels rank equal scores in any order


@register
class NonMaxSuppressionV3(Suppression):
    """The positions of the surviving boxes, best first.

    A box needs a score above `score_threshold`, and is dropped for an overlap above `iou_threshold`.
    """

    refused_shapes = {"a score is missing": [(3, 4), (2,)]}

    def infer(self, boxes: MetaTensor, scores: MetaTensor, *_: Any) -> MetaTensor:
        require_boxes(boxes=boxes)
        require_shape(boxes.shape[:1], scores=scores)
        return MetaTensor(dtypes.int32, (UNKNOWN,))

    def compute(
        self,
        boxes: Array,
        scores: Floats,
        max_output_size: int,
        iou_threshold: Fraction,
        score_threshold: float,
    ) -> Array:
        candidates = _ranked(scores, score_threshold)
        return _surviving_boxes(_upright(boxes), candidates, max_output_size, iou_threshold)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        boxes = x[:, draw.choice([0, 1, 2, 3], [2, 1, 0, 3])]
        return call(boxes, _sample_scores(draw, len(x)), *_sample_limits(draw))


@register
class NonMaxSuppressionWithOverlaps(Suppression):
    """`NonMaxSuppressionV3`, where box `j` drops box `i` if `overlaps[i, j] >= overlap_threshold`."""

    refused_shapes = {"the overlaps are not square": [(2, 3), (2,)]}

    def infer(self, overlaps: MetaTensor, scores: MetaTensor, *_: Any) -> MetaTensor:
        require_rank(1, scores=scores)
        require_shape(scores.shape * 2, overlaps=overlaps)
        return MetaTensor(dtypes.int32, (UNKNOWN,))

    def compute(
        self,
        overlaps: Array,
        scores: Floats,
        max_output_size: Count,
        overlap_threshold: float,
        score_threshold: float,
    ) -> Array:
        candidates = _ranked(scores, score_threshold)
        return _survivors(
            candidates, max_output_size, lambda best, rest: overlaps[rest, best] >= overlap_threshold
        )

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        overlaps = draw.between(0, 0.7, (len(x), len(x)))
        return call(overlaps, _sample_scores(draw, len(x)), *_sample_limits(draw))


@register
class NMSWithMask(Suppression):
    """The rows (x1, y1, x2, y2, score) sorted by score, the numbers of the sorted rows, and which survive."""

    iou_threshold: float = 0.5

    refused_shapes = {"the scores are missing": [(2, 4)]}

    def infer(self, bboxes: MetaTensor) -> tuple[MetaTensor, ...]:
        require_boxes(5, bboxes=bboxes)
        return bboxes, MetaTensor(dtypes.int32, bboxes.shape[:1]), MetaTensor(dtypes.bool_, bboxes.shape[:1])

    def compute(self, bboxes: Array) -> tuple[Array, Array, Array]:
        ranked, numbers = bboxes[_ranked(bboxes[:, 4])], np.arange(len(bboxes))
        kept = _surviving_boxes(ranked, numbers, len(ranked), self.iou_threshold)
        return ranked, numbers, np.isin(numbers, kept)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        return (shape for shape in super().sample_shapes(draw) if all(shape))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        rows = np.hstack([x, _sample_scores(draw, len(x), 1)])
        return call(rows, **draw.choice({}, {"iou_threshold": 0.21}))


@register
class CombinedNonMaxSuppression(Suppression):
    """`NonMaxSuppressionV3` for each image and class, and then each image's best boxes.

    It gives the boxes, scores and classes, padded with zeros, and their count. `clip_boxes` clips to [0, 1].
    """

    pad_per_class: bool = False
    clip_boxes: bool = True

    refused_shapes = {"the boxes have no class axis": [(2, 1, 4)]}

    def capacity(self, classes: int, per_class: int, total: int) -> int:
        return min(total, per_class * classes) if self.pad_per_class else total

    def infer(
        self, boxes: MetaTensor, scores: MetaTensor, per_class: int, total: int, *_: float
    ) -> tuple[MetaTensor, ...]:
        require_rank(4, boxes=boxes)
        require_rank(3, scores=scores)
        batch, count, classes = scores.shape
        kinds = boxes.shape[2]
        require_shape((batch, count, kinds, 4), boxes=boxes)
        require((kinds == 1) | (kinds == classes), f"`boxes` must be for 1 or {classes} classes, not {kinds}")
        each = boxes.like((batch, self.capacity(classes, per_class, total)))
        return boxes.like((*each.shape, 4)), each, each, MetaTensor(dtypes.int32, (batch,))

    def compute(
        self,
        boxes: Array,
        scores: Array,
        max_output_size_per_class: PositiveInt,
        max_total_size: PositiveInt,
        iou_threshold: Fraction,
        score_threshold: float,
    ) -> tuple[Array, Array, Array, Array]:
        batch, _, classes = scores.shape
        image, box, kind = np.nonzero(scores > score_threshold)
        boxes, scores = np.broadcast_to(boxes, (*scores.shape, 4))[image, box, kind], scores[image, box, kind]
        kept = _survivors_by_group(
            _upright(boxes), scores, image * classes + kind, max_output_size_per_class, iou_threshold
        )
        kept = kept[np.lexsort((-scores[kept], image[kept]))]
        place = np.arange(len(kept)) - np.searchsorted(image[kept], image[kept])
        capacity = self.capacity(classes, max_output_size_per_class, max_total_size)
        kept, place = kept[place < capacity], place[place < capacity]
        found = np.zeros((batch, capacity, 6), boxes.dtype)
        found[image[kept], place] = np.column_stack([boxes[kept], scores[kept], kind[kept]])
        corners = found[..., :4].clip(0, 1) if self.clip_boxes else found[..., :4]
        return corners, found[..., 4], found[..., 5], np.bincount(image[kept], minlength=batch)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count, kinds, classes in (1, 1, 1), (6, 1, 3), (6, 3, 3), (20, 2, 2):
            boxes = cast(sample_boxes(draw, 2, count, kinds) / 8, draw.dtype)
            scores, most = _sample_scores(draw, 2, count, classes), cast(draw.integer(1, 9), dtypes.int32)
            per_class, *thresholds = _sample_limits(draw)
            flags = {"pad_per_class": draw.flag(), "clip_boxes": draw.flag()}
            yield call(boxes, scores, per_class, most, *thresholds, **flags)
