"""Non-maximum suppression: take the best box, drop those that overlap it too much, and repeat.

Of equal scores the first is the better one. Lengths are differences of corners, with nothing added.
"""

from ..base import *
from .boxes import overlap, require_boxes, sample_boxes


def _ranked(scores: Array, threshold: float | None = None) -> Array:
    """The positions of the scores above `threshold`, best first."""
    order = np.argsort(-scores, kind="stable")
    return order if threshold is None else order[scores[order] > threshold]


def _survivors(candidates: Array, most: int, clashes: Callable[[Any, Array], Array]) -> Array:
    """Up to `most` of the ranked candidates, none of which clashes with a better survivor."""
    kept = []
    while len(candidates) and len(kept) < most:
        best, rest = candidates[0], candidates[1:]
        kept.append(best)
        candidates = rest[~clashes(best, rest)]
    return np.array(kept, np.int64)


def _surviving_boxes(boxes: Array, candidates: Array, most: int, threshold: float) -> Array:
    return _survivors(
        candidates, most, lambda best, rest: overlap(boxes[best], boxes.take(rest, 0)) > threshold
    )


def _survivors_by_group(boxes: Array, scores: Array, groups: Array, most: int, threshold: float) -> Array:
    """The rising positions of up to `most` survivors in each group. A round takes the best of every group."""
    candidates, survives = np.lexsort((-scores, groups)), np.zeros(len(boxes), bool)
    while len(candidates) and most:
        starts = np.flatnonzero(np.diff(groups[candidates], prepend=-1))
        best, counts = candidates[starts], np.diff(starts, append=len(candidates))
        survives[best] = True
        clashes = overlap(boxes[best].repeat(counts, 0), boxes.take(candidates, 0)) > threshold
        clashes[starts] = True
        candidates, most = candidates[~clashes], most - 1
    return np.flatnonzero(survives)


def _upright(boxes: Array) -> Array:
    """Boxes given by any two opposite corners, with the lower corner first."""
    corners = boxes[..., :2], boxes[..., 2:]
    return np.concatenate([np.minimum(*corners), np.maximum(*corners)], -1)


class Suppression(Op):
    dtypes = FLOATS
    omits = ONLY_PLAIN  # kernels rank equal scores in any order

    @classmethod
    def sample_scores(cls, draw: Draw, shape: Shape) -> Array:
        """Scores below 1 that are distinct in every dtype."""
        return cast((2 * draw.rng.choice(128, shape, replace=False) + 1) / 256, draw.dtype)

    @classmethod
    def sample_limits(cls, draw: Draw) -> list[Array]:
        """The largest number of boxes, the overlap threshold and the score threshold."""
        most = cast(draw.choice(1, 3, 50), dtypes.int32)
        return [most, draw.between(0.1, 0.6), cast(draw.choice(0, 0.25, 0.5), draw.dtype)]


@register
class NonMaxSuppressionV3(Suppression):
    """The positions of the surviving boxes, best first.

    A box needs a score above `score_threshold`, and is dropped for an overlap above `iou_threshold`.
    """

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
        return _surviving_boxes(
            _upright(boxes), _ranked(scores, score_threshold), max_output_size, iou_threshold
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count in 1, 6, 20, 67, 0:
            boxes = sample_boxes(draw, count)[:, draw.choice([0, 1, 2, 3], [2, 1, 0, 3])]
            yield call(boxes, cls.sample_scores(draw, (count,)), *cls.sample_limits(draw))
        yield refused("a score is missing", sample_boxes(draw, 3), draw((2,)), *cls.sample_limits(draw))


@register
class NonMaxSuppressionWithOverlaps(Suppression):
    """`NonMaxSuppressionV3`, where box `j` drops box `i` if `overlaps[i, j] >= overlap_threshold`."""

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
    def samples(cls, draw: Draw) -> Samples:
        for count in 1, 6, 20, 0:
            yield call(
                draw.between(0, 0.7, (count, count)),
                cls.sample_scores(draw, (count,)),
                *cls.sample_limits(draw),
            )
        yield refused("the overlaps are not square", draw((2, 3)), draw((2,)), *cls.sample_limits(draw))


@register
class NMSWithMask(Suppression):
    """The rows (x1, y1, x2, y2, score) sorted by score, the numbers of the sorted rows, and which survive."""

    iou_threshold: float = 0.5

    def infer(self, bboxes: MetaTensor) -> tuple[MetaTensor, ...]:
        require_boxes(5, bboxes=bboxes)
        return bboxes, MetaTensor(dtypes.int32, bboxes.shape[:1]), MetaTensor(dtypes.bool_, bboxes.shape[:1])

    def compute(self, bboxes: Array) -> tuple[Array, Array, Array]:
        ranked, numbers = bboxes[_ranked(bboxes[:, 4])], np.arange(len(bboxes))
        return (
            ranked,
            numbers,
            np.isin(numbers, _surviving_boxes(ranked, numbers, len(ranked), self.iou_threshold)),
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count in 1, 6, 20, 67:
            rows = np.hstack([sample_boxes(draw, count), cls.sample_scores(draw, (count, 1))])
            yield call(rows, **draw.choice({}, {"iou_threshold": 0.21}))
        yield refused("the scores are missing", sample_boxes(draw, 2))


@register
class CombinedNonMaxSuppression(Suppression):
    """`NonMaxSuppressionV3` for each image and class, and then each image's best boxes.

    It gives the boxes, scores and classes, padded with zeros, and their count. `clip_boxes` clips to [0, 1].
    """

    pad_per_class: bool = False
    clip_boxes: bool = True

    def room(self, classes: int, per_class: int, total: int) -> int:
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
        each = boxes.like((batch, self.room(classes, per_class, total)))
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
        room = self.room(classes, max_output_size_per_class, max_total_size)
        kept, place = kept[place < room], place[place < room]
        found = np.zeros((batch, room, 6), boxes.dtype)
        found[image[kept], place] = np.column_stack([boxes[kept], scores[kept], kind[kept]])
        corners = found[..., :4].clip(0, 1) if self.clip_boxes else found[..., :4]
        return corners, found[..., 4], found[..., 5], np.bincount(image[kept], minlength=batch)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for count, kinds, classes in (1, 1, 1), (6, 1, 3), (6, 3, 3), (20, 2, 2):
            boxes = cast(sample_boxes(draw, 2, count, kinds) / 8, draw.dtype)
            per_class, *thresholds = cls.sample_limits(draw)
            args = (
                cls.sample_scores(draw, (2, count, classes)),
                per_class,
                cast(draw.integer(1, 9), dtypes.int32),
            )
            yield call(boxes, *args, *thresholds, pad_per_class=draw.flag(), clip_boxes=draw.flag())
        most, *thresholds = cls.sample_limits(draw)
        yield refused(
            "the boxes have no class axis", sample_boxes(draw, 1, 2), draw((1, 2, 1)), most, most, *thresholds
        )
