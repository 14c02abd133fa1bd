"""Comparisons of true classes with predicted or sampled ones."""

from ..base import *
from ..base.draw import Source
from .counting import Bincount

_REAL_NAMES = [each.name for each in REALS]


@register
class ConfusionMatrix(Op):
    """How often each label, a row, met each prediction, a column. With `weights`, their total.

    The result has `dtype`, as MindSpore documents. Its inference gives the dtype of `labels`.
    """

    num_classes: PositiveInt
    dtype: Annotated[str, must("name a real dtype", lambda name: name in _REAL_NAMES)] = "int32"

    dtypes = REALS
    omits = all_but("plain", "ties", "spread", "offset")
    error_scale = "element"

    def infer(self, labels: MetaTensor, predictions: MetaTensor, weights: MetaTensor | None) -> MetaTensor:
        require_rank(1, labels=labels)
        require_shape(labels.shape, predictions=predictions, weights=weights)
        return MetaTensor(dtypes.dtype(self.dtype), (self.num_classes,) * 2)

    def compute(self, labels: Indices, predictions: Indices, weights: Array | None = None) -> Array:
        size = self.num_classes
        cells = in_range(labels, size, what="a label") * size + in_range(predictions, size, what="a class")
        weights = np.ones_like(cells) if weights is None else weights
        return Bincount().compute(cells, size**2, weights).reshape(size, size)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for length, size in (9, 2), (67, 5), (3, 7), (0, 2):
            labels, predictions = (draw.as_int32(draw.indices((length,), size)) for _ in range(2))
            yield call(labels, predictions, draw((length,)), num_classes=size, dtype=draw.dtype.name)
            if draw.is_main:
                yield call(labels, predictions, num_classes=size)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        labels = np.array([0, 1], np.int32)
        yield refused("the lengths differ", labels, labels[:1], draw((2,)), num_classes=2)


@register
class ComputeAccidentalHits(Op):
    """Where a sampled candidate is a true class: the row, the candidate's position, and the lowest float32.

    The hits are in the order of `true_classes`, row by row.
    """

    num_true: PositiveInt = 1

    dtypes = INDEX_DTYPES
    widens = False
    omits = ONLY_PLAIN
    refused_shapes = {"a row has too many classes": [(2, 3), (4,)]}

    def infer(self, true_classes: MetaTensor, sampled_candidates: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank(2, true_classes=true_classes)
        require_shape((true_classes.shape[0], self.num_true), true_classes=true_classes)
        require_rank(1, sampled_candidates=sampled_candidates)
        return tuple(MetaTensor(dtype, (UNKNOWN,)) for dtype in (dtypes.int32, dtypes.int64, dtypes.float32))

    def compute(self, true_classes: Array, sampled_candidates: Array) -> tuple[Array, ...]:
        order, wanted = np.argsort(sampled_candidates, kind="stable"), true_classes.ravel()
        first, stop = (np.searchsorted(sampled_candidates[order], wanted, side) for side in ("left", "right"))
        hits = stop - first
        allowed().check_elements(int(hits.sum()))
        which = np.repeat(np.arange(wanted.size), hits)
        positions = order[np.arange(which.size) + (stop - hits.cumsum())[which]]
        return which // self.num_true, positions, np.full(which.size, np.finfo(np.float32).min)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for rows, num_true, sampled, classes in (3, 1, 4, 6), (5, 2, 7, 9), (67, 3, 10, 40), (2, 1, 1, 50):
            true = draw.between(0, classes - 1, (rows, num_true))
            candidates = Source("indices", (classes,), ("unique",))
            chosen = cast(draw.rng.permutation(classes)[:sampled], draw.dtype)
            yield call(true, draw.noted(chosen, candidates), num_true=num_true)
