"""From coordinates and values to a dense tensor."""

from ..array.moving import Moving
from ..base import *
from .entries import Entries
from .family import Sparse, require_sparse, scattered_entries, some_entries


@register
class SparseToDense(Moving):
    """Zeros of `sparse_shape`, with `values` at the coordinates `indices`. Of repeats the last wins."""

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> MetaTensor:
        require_sparse(indices, values, len(shape))
        return values.like(shape)

    def compute(self, indices: Indices, values: Array, sparse_shape: Sizes) -> Array:
        return Entries(indices, values, sparse_shape).dense()

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (1, 1), (3, 5), (2, 67):
            indices, values, _ = some_entries(draw, draw(shape))
            yield call(draw.rng.permutation(indices).astype(draw.choice(np.int32, np.int64)), values, shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", np.array([[0, 2]]), draw((1,)), (2, 2))


@register
class SparseToDenseV2(Sparse, Moving):
    """`default_value` throughout `output_shape`, with `values`, or one value, at the coordinates `indices`.

    For a vector, `indices` may be positions, or one position. `validate_indices` requires distinct
    coordinates in row-major order. Without it, the last of repeats wins.
    """

    validate_indices: bool = True

    def infer(self, indices: MetaTensor, shape: Shape, values: MetaTensor, default: MetaTensor) -> MetaTensor:
        require_rank((0, 1, 2), indices=indices)
        count, rank = (*indices.shape, 1, 1)[:2]
        require(rank == len(shape), f"`indices` holds {rank} coordinates, but `output_shape` is {shape}")
        require_shape((count,) if values.ndim else (), values=values)
        require_rank(0, default_value=default)
        return values.like(shape)

    def compute(self, indices: Indices, output_shape: Sizes, values: Array, default_value: Array) -> Array:
        entries = Entries(indices.reshape((*indices.shape, 1, 1)[:2]), values, output_shape)
        return (entries.ordered() if self.validate_indices else entries).dense(default_value)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        is_ordered = draw.flag()
        indices, values, shape = (
            some_entries(draw, x) if is_ordered else scattered_entries(draw, x.shape, True)
        )
        indices = draw.choice(indices, indices[:, 0]) if x.ndim == 1 else indices
        return call(indices, shape, draw.choice(values, values, draw()), draw(), validate_indices=is_ordered)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the indices are out of order", np.array([1, 0]), np.array([2]), draw((2,)), draw())
