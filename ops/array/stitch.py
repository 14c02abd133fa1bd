"""Ops that build a tensor from lists of positions or lengths."""

from ..base import *
from .indexing import Places
from .moving import Moving


@register
class DynamicStitch(Moving):
    """`y[indices[i]] = data[i]` for each `i` in turn, so the last write wins.

    Each row of `y` must be named, since MindSpore leaves any other unset.
    """

    def infer(self, indices: Sequence[MetaTensor], data: Sequence[MetaTensor]) -> MetaTensor:
        require(len(indices) == len(data) > 0, f"there are {len(indices)} indices for {len(data)} tensors")
        row = data[0].shape[indices[0].ndim :]
        for i, (index, x) in enumerate(zip(indices, data)):
            require_shape(index.shape + row, **{f"data[{i}]": x})
        return data[0].like((UNKNOWN, *row))

    def compute(self, indices: tuple[Indices, ...], data: tuple[Array, ...]) -> Array:
        row, targets = data[0].shape[indices[0].ndim :], np.concatenate([index.ravel() for index in indices])
        rows = np.concatenate([x.reshape(index.size, *row) for index, x in zip(indices, data)])
        shape = int(targets.max(initial=-1)) + 1, *row
        places = Places.slices(shape, 0, targets)
        require(len(np.unique(targets)) == shape[0], f"`indices` must name each of the {shape[0]} rows")
        return places.updated(np.zeros(shape, rows.dtype), rows)

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        return draw.shapes(1, 3, empty=False)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        order, cuts = draw.rng.permutation(len(x)).astype(np.int32), [len(x) // 2] * (len(x) > 1)
        return call(tuple(np.split(order, cuts)), tuple(np.split(x, cuts)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is negative", (np.array([1, -1], np.int32),), (draw((2,)),))
        yield refused("an index has no row", (np.array([1, 0, 2], np.int32),), (draw((2,)),))


@register
class SequenceMask(Op):
    """`lengths` with a new last axis of size `maxlen`, along which the first so many elements are True."""

    dtypes = INDEX_DTYPES
    sample_ranks = (1, 3)
    refused_shapes = {"`lengths` has no axis": [()]}

    def infer(self, lengths: MetaTensor, maxlen: int) -> MetaTensor:
        require_min_rank(1, lengths=lengths)
        return lengths.like((*lengths.shape, maxlen), dtypes.bool_)

    def compute(self, lengths: Array, maxlen: PositiveInt) -> Array:
        return np.arange(maxlen) < lengths[..., None]

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.integer(1, 9),)
