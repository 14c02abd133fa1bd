"""Ops that reorder, reshape, join and cut sparse tensors, each given as coordinates, values and a shape."""

from ..array.moving import Moving, MovingGradient
from ..array.reshape import OpenSizes, Reshape
from ..base import *
from .entries import Entries, looked_up, pointers_to, require_distinct, require_within
from .family import (
    MatrixShape,
    Sparse,
    require_alike,
    require_sparse,
    scattered_entries,
    some_entries,
    sparse_type,
)


@register
class Coalesce(Sparse):
    """The entries in row-major order, with those of one place summed. `indices` has a column for each."""

    dtypes = NUMBERS

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> tuple[MetaTensor, ...]:
        require_rank(1, values=values)
        require_shape((len(shape), values.size), indices=indices)
        return MetaTensor(dtypes.int64, (len(shape), UNKNOWN)), *sparse_type(values, len(shape))[1:]

    def compute(self, indices: Indices, values: Array, shape: Sizes) -> tuple[Array, ...]:
        places, *rest = Entries(indices.T, values, shape).coalesced()
        return places.T, *rest

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        indices, *rest = scattered_entries(draw, x.shape)
        return call(indices.T.copy(), *rest)


@register
class SparseReorder(Sparse, Moving):
    """The coordinates and values of distinct entries, in row-major order."""

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> tuple[MetaTensor, ...]:
        require_sparse(indices, values, len(shape))
        return indices, values

    def compute(self, indices: Indices, values: Array, shape: Sizes) -> tuple[Array, ...]:
        y = Entries(indices, values, shape).distinct().sorted()
        return y.indices, y.values

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*scattered_entries(draw, x.shape, unique=True))


def _strides(shape: Shape) -> Array:
    sizes = [max(size, 1) for size in shape]
    require(math.prod(sizes) < 2**63, f"the elements of the shape {shape} cannot be counted in int64")
    return np.array([math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))], np.int64)


@register
class SparseReshape(Sparse):
    """The coordinates and the shape after the dense tensor is reshaped. One size of `new_shape` may be -1."""

    dtypes = (dtypes.int64,)
    omits = ONLY_PLAIN

    def infer(self, indices: MetaTensor, shape: Shape, new_shape: Shape) -> tuple[MetaTensor, ...]:
        require_shape((UNKNOWN, len(shape)), indices=indices)
        return sparse_type(indices, len(new_shape), indices.shape[0])[::2]

    def compute(self, indices: Array, shape: Sizes, new_shape: OpenSizes) -> tuple[Array, Array]:
        require_within(indices, shape)
        new = Reshape().new_shape(MetaTensor(dtypes.int64, shape), new_shape)
        flat, strides, sizes = indices @ _strides(shape), _strides(new), np.array(new, np.int64)
        return flat[:, None] // strides % sizes, sizes

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        indices, _, shape = scattered_entries(draw, x.shape)
        new = draw.choice(
            x.shape[::-1], (x.size,), *[(-1, *x.shape[:1], 1), (x.shape[-1], -1)] * bool(x.size)
        )
        return call(indices, shape, np.array(new))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the sizes differ", np.array([[0, 1]]), np.array([2, 3]), np.array([4, -1]))


@register
class SparseConcat(Sparse, Moving):
    """Sparse tensors joined along `concat_dim`, with the entries in row-major order."""

    concat_dim: int = 0

    def infer(
        self, indices: Sequence[MetaTensor], values: Sequence[MetaTensor], shapes: Sequence[Shape]
    ) -> tuple[MetaTensor, ...]:
        counts = len(indices), len(values), len(shapes)
        require(
            min(counts) == max(counts) > 0, f"needs equally many indices, values and shapes, not {counts}"
        )
        rank = len(shapes[0])
        require(rank > 0, "cannot join 0-d tensors")
        for each_indices, each_values, shape in zip(indices, values, shapes):
            require_sparse(each_indices, each_values, len(shape))
            require_alike(replaced(shapes[0], self.concat_dim, UNKNOWN), shape)
        return sparse_type(values[0], rank, sum(each.size for each in values))

    def compute(
        self, indices: tuple[Indices, ...], values: tuple[Array, ...], shapes: tuple[Sizes, ...]
    ) -> tuple[Array, ...]:
        axis, size, moved = self.concat_dim % len(shapes[0]), 0, []
        for each, shape in zip(indices, shapes):
            require_within(each, shape)
            moved.append(each + size * (np.arange(len(shape)) == axis))
            size += shape[axis]
        joined = Entries(np.concatenate(moved), np.concatenate(values), replaced(shapes[0], axis, size))
        return tuple(joined.distinct().sorted())

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis = draw.axis(x.ndim)
        others = [draw(replaced(x.shape, axis, draw.integer(1, 4))) for _ in range(draw.integer(1, 3))]
        return call(*zip(*(some_entries(draw, each) for each in (x, *others))), concat_dim=axis)


@register
class SparseSplit(Sparse, Moving):
    """`num_split` parts along `split_dim`, of which the first are larger by one if they cannot be equal.

    The result has the coordinates of all parts, then their values, and then their shapes.
    """

    num_split: PositiveInt = 1

    def infer(
        self, axis: int, indices: MetaTensor, values: MetaTensor, shape: Shape
    ) -> tuple[MetaTensor, ...]:
        require_sparse(indices, values, len(shape))
        require(axis < len(shape), f"`split_dim` must be below the rank {len(shape)}, but got {axis}")
        require(self.num_split <= shape[axis], f"cannot split a size of {shape[axis]} into {self.num_split}")
        return tuple(kind for kind in sparse_type(values, len(shape)) for _ in range(self.num_split))

    def compute(self, split_dim: Count, indices: Indices, values: Array, shape: Sizes) -> tuple[Array, ...]:
        require_within(indices, shape)
        least, larger = divmod(shape[split_dim], self.num_split)
        sizes = least + (np.arange(self.num_split) < larger)
        starts = np.cumsum(sizes) - sizes
        parts = np.searchsorted(starts, indices[:, split_dim], "right") - 1
        moved = indices - np.outer(starts[parts], np.arange(len(shape)) == split_dim)
        order = np.argsort(parts, kind="stable")
        cuts = pointers_to(parts[order], self.num_split)[1:-1]
        shapes = (np.array(replaced(shape, split_dim, size)) for size in sizes)
        return *np.split(moved[order], cuts), *np.split(values[order], cuts), *shapes

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        return draw.shapes(1, 3, empty=False)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        axis = draw.integer(0, x.ndim - 1)
        return call(np.array(axis), *some_entries(draw, x), num_split=min(x.shape[axis], draw.integer(2, 4)))


@register
class SparseSlice(Sparse, Moving):
    """The part of a sparse tensor from `start` on, of at most `size`, as coordinates, values and a shape."""

    def infer(
        self, indices: MetaTensor, values: MetaTensor, shape: MetaTensor, start: MetaTensor, size: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_rank(1, shape=shape)
        require_shape(shape.shape, start=start, size=size)
        require_sparse(indices, values, shape.size)
        return sparse_type(values, shape.size)

    def compute(
        self, indices: Indices, values: Array, shape: Indices, start: Indices, size: Indices
    ) -> tuple[Array, ...]:
        require_within(indices, tuple(shape.tolist()))
        require((start >= 0).all() and (size >= 0).all(), "`start` and `size` must not be negative")
        moved, extent = indices - start, np.clip(shape - start, 0, size)
        inside = ((moved >= 0) & (moved < extent)).all(1)
        return moved[inside], values[inside], extent

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        bounds = np.maximum(x.shape, 1)
        start = draw.rng.integers(0, bounds) // draw.choice(1, 2) + draw.choice(0, 0, 0, 0, 0, bounds)
        return start, draw.rng.integers(0, bounds) + 2

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the start has another rank", *some_entries(draw, draw((2, 3))), *np.array([[0], [1]]))


@register
class SparseSliceGrad(MovingGradient):
    """For each entry of `SparseSlice`'s input, its `dy`, or 0 if it is not among `new_indices + start`."""

    of = SparseSlice
    wrt = ("values",)
    through = 1

    def infer(self, dy: MetaTensor, indices: MetaTensor, start: MetaTensor, new: MetaTensor) -> MetaTensor:
        require_rank(1, start=start, dy=dy)
        require_shape((UNKNOWN, start.size), indices=indices)
        require_shape((dy.size, start.size), new_indices=new)
        return dy.like(indices.shape[:1])

    def compute(self, dy: Array, indices: Indices, start: Indices, new_indices: Indices) -> Array:
        require_distinct(indices, new_indices)
        return looked_up(new_indices + start, dy, indices)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, forward.args[0], forward.args[3], forward.y[0])


@register
class SparseFillEmptyRows(Sparse, Moving):
    """A sparse matrix with `default_value` in column 0 of each row that has no entry.

    It gives the coordinates and the values, sorted by row alone, then which rows were empty, and where each
    entry of the input went.
    """

    sample_ranks = (2, 2)

    def infer(
        self, indices: MetaTensor, values: MetaTensor, shape: tuple[int, int], default: MetaTensor
    ) -> tuple[MetaTensor, ...]:
        require_sparse(indices, values, 2)
        require_rank(0, default_value=default)
        require(shape[1] > 0, f"the matrix must have a column to fill, but has shape {shape}")
        return (
            *sparse_type(values, 2)[:2],
            MetaTensor(dtypes.bool_, shape[:1]),
            values.like(dtype=dtypes.int64),
        )

    def compute(
        self,
        indices: Indices,
        values: Array,
        shape: MatrixShape,
        default_value: Array,
    ) -> tuple[Array, ...]:
        require_within(indices, shape)
        allowed().check_elements(2 * shape[0])
        is_empty = np.bincount(indices[:, 0], minlength=shape[0]) == 0
        added = np.argwhere(is_empty[:, None])
        places = np.concatenate([indices, added])
        filled = np.concatenate([values, np.broadcast_to(default_value, len(added))])
        order = np.argsort(places[:, 0], kind="stable")
        return places[order], filled[order], is_empty, np.argsort(order)[: len(values)]

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from ((1, 1), (4, 3), (7, 2), (67, 2), (2, 67))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*draw.choice(some_entries(draw, x), scattered_entries(draw, x.shape, True)), draw())


@register
class SparseFillEmptyRowsGrad(Gradient):
    """`dy[reverse_index_map]` for `values`, and the sum of the rest of `dy` for `default_value`."""

    of = SparseFillEmptyRows
    wrt = ("values", "default_value")
    through = 1
    dtypes = NUMBERS

    def infer(self, positions: MetaTensor, dy: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        require_rank(1, reverse_index_map=positions, dy=dy)
        return dy.like(positions.shape), dy.like(())

    def compute(self, reverse_index_map: Indices, dy: Array) -> tuple[Array, Array]:
        return dy[in_range(reverse_index_map, len(dy))], total(np.delete(dy, reverse_index_map), 0)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.y[3], forward.dy)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a position is out of range", np.array([2]), draw((2,)))
