"""Ops that read a tensor at the places that indices name."""

from ..base import *
from .indexing import Places, Subscripts, require_elements, shape_at_coordinates, shape_at_subscripts
from .moving import Moving
from .samples import shapes_and_axes, some_coordinates, some_elements, some_positions, some_subscripts


@register
class GatherV2(Moving):
    """The slices of `input_params` at `input_indices` along `axis`. A negative index counts from the end."""

    aliases = ("SparseGatherV2",)

    def infer(self, x: MetaTensor, indices: MetaTensor, axis: int) -> MetaTensor:
        require_min_rank(1, input_params=x)
        return x.like(replaced(x.shape, axis, *indices.shape))

    def compute(self, input_params: Table, input_indices: Indices, axis: int) -> Array:
        return input_params.take(in_range(input_indices, input_params.shape[axis], negative=True), axis)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in shapes_and_axes(draw):
            yield call(draw(shape), draw.indices(draw.shape(draw.integer(0, 2)), shape[axis]), axis)
        yield call(draw((5, 3)), draw.indices((7,), 5, negative=True), 0)
        yield call(draw((3, 2)), draw.indices((0,), 3), 0)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", draw((3, 2)), np.array([0, 3]), 0)


@register
class Gather(GatherV2):
    """The slices of `input_params` at `input_indices` along `axis`. A negative index counts from the end.

    The first `batch_dims` axes are common to both, and each item of that batch has its own indices.
    """

    batch_dims: int = 0

    def batch_rank(self, rank: int) -> int:
        given = self.batch_dims
        require(abs(given) <= rank, f"`batch_dims` must be in [{-rank}, {rank}], but got {given}")
        return given + rank if given < 0 else given

    def infer(self, x: MetaTensor, indices: MetaTensor, axis: int) -> MetaTensor:
        batch = self.batch_rank(indices.ndim)
        require(batch <= axis_of(axis, x.ndim), f"`axis` {axis} is among the {batch} batch axes")
        require(
            fits(x.shape[:batch], indices.shape[:batch]),
            f"`input_params` {x.shape} and `input_indices` {indices.shape} differ in their batch axes",
        )
        return super().infer(x, indices.like(indices.shape[batch:]), axis)

    def compute(self, input_params: Table, input_indices: Indices, axis: int) -> Array:
        if not self.batch_dims:
            return super().compute(input_params, input_indices, axis)
        batch, axis = self.batch_rank(input_indices.ndim), axis % input_params.ndim
        positions = in_range(input_indices, input_params.shape[axis], negative=True)
        grid = np.indices(input_params.shape[:axis] + (1,) * (positions.ndim - batch), sparse=True)
        return input_params[(*grid[:axis], np.expand_dims(positions, tuple(range(batch, axis))))]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((3, 5)), draw.indices((3,), 5), -1, batch_dims=1)
        yield call(draw((2, 3, 5, 2)), draw.indices((2, 4), 5), 2, batch_dims=draw.choice(1, -1))
        yield call(draw((2, 3, 4)), draw.indices((2, 3, 2, 2), 4), 2, batch_dims=2)
        if draw.is_main:
            yield call(draw((301, 3)), draw.indices((131,), 301), 0)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield refused("the batches differ", draw((2, 3)), draw.indices((3, 1), 3), 1, batch_dims=1)


@register
class IndexSelect(Moving):
    """The slices of `input` that the vector `index` names along `dim`. Negative ones count from the end."""

    def infer(self, x: MetaTensor, dim: int, index: MetaTensor) -> MetaTensor:
        require_min_rank(1, input=x)
        require_rank((0, 1), index=index)
        return x.like(replaced(x.shape, dim, index.size))

    def compute(self, input: Table, dim: int, index: Indices) -> Array:
        return input.take(in_range(index.ravel(), input.shape[dim], negative=True), dim)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, dim in shapes_and_axes(draw):
            yield call(draw(shape), dim, some_positions(draw, shape[dim], negative=draw.flag()))
        yield call(draw((3, 2)), 1, draw.indices((0,), 2))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the index is a matrix", draw((3, 2)), 0, draw.indices((2, 2), 3))


@register
class Take(Moving):
    """`input.flatten()[index]`. A negative index counts from the end."""

    sample_ranks = (0, 3)

    def infer(self, x: MetaTensor, index: MetaTensor) -> MetaTensor:
        return x.like(index.shape)

    def compute(self, input: Array, index: Indices) -> Array:
        return input.take(in_range(index, input.size, negative=True))

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(draw((3, 2, 5)), draw.indices(x.shape, 30, negative=True))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", draw((3, 2)), np.array([6]))


@register
class GatherD(Moving):
    """`y[i, j, k] = x[i, index[i, j, k], k]` for `dim` 1, and so on. A negative index counts from the end."""

    def infer(self, x: MetaTensor, dim: int, index: MetaTensor) -> MetaTensor:
        require_elements(x, dim, index)
        return x.like(index.shape)

    def compute(self, x: Array, dim: int, index: Indices) -> Array:
        return Places.elements(x.shape, dim, index).read(x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, dim in shapes_and_axes(draw):
            yield call(draw(shape), dim, some_elements(draw, shape, dim, negative=draw.flag()))
        yield call(draw(()), 0, draw.indices((), 1))
        yield call(draw((2, 3)), 1, draw.indices((2, 0), 3))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the ranks differ", draw((2, 3)), 0, np.array([0, 1]))
        yield refused("an index is out of range", draw((3,)), 0, np.array([3]))


@register
class GatherDGradV2(InferredGradient):
    """The gradient of `GatherD`: zeros like `x`, with `dout` added where it was read."""

    of = GatherD
    dtypes = NUMBERS
    widens = False

    def compute(self, x: Array, dim: int, index: Indices, dout: Array) -> Array:
        return Places.elements(x.shape, dim, index).summed(dout)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        yield call(draw((2,)), 0, draw.indices((2999,), 2), draw((2999,)))


@register
class GatherNd(Moving):
    """The elements or slices of `input_x` at the coordinates along the last axis of `indices`."""

    aliases = ("GatherNdExt",)

    def infer(self, x: MetaTensor, indices: MetaTensor) -> MetaTensor:
        return x.like(shape_at_coordinates(x.shape, indices.like(indices.shape or (1,))))

    def compute(self, input_x: Array, indices: Indices) -> Array:
        return Places.coordinates(input_x.shape, np.atleast_1d(indices)).read(input_x)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in shapes_and_axes(draw):
            yield call(draw(shape), some_coordinates(draw, shape[: axis + 1 or None]))
        yield call(draw((2, 3)), np.array([1, 2]))
        yield call(draw((2, 3)), draw.indices((0, 2), 2))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there are more coordinates than axes", draw((2, 3)), np.array([[0, 0, 0]]))
        yield refused("an index is out of range", draw((2, 3)), np.array([[0, draw.choice(3, -1)]]))


@register
class Index(Moving):
    """`input[indices]` as in numpy. bool and uint8 tensors are masks, and an empty one of rank 9 is `:`."""

    aliases = ("InnerIndex",)

    def infer(self, x: MetaTensor, indices: tuple[MetaTensor, ...]) -> MetaTensor:
        return x.like(shape_at_subscripts(x.shape, indices))

    def compute(self, input: Array, indices: Subscripts) -> Array:
        return Places.subscripts(input.shape, indices).read(input)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, indices in some_subscripts(draw):
            yield call(draw(shape), indices)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("there are more indices than axes", draw((3,)), (np.array([0]), np.array([0])))
        yield refused("the mask has another shape", draw((3,)), (draw.mask((4,)),))


@register
class UnravelIndex(Op):
    """The coordinates of the row-major positions `indices` in a tensor of shape `dims`, one row per axis."""

    dtypes = INTS

    def infer(self, indices: MetaTensor, dims: MetaTensor) -> MetaTensor:
        require_rank((0, 1), indices=indices)
        require_rank(1, dims=dims)
        require(dims.size <= 32, f"`dims` may have up to 32 sizes, but has {dims.size}")  # numpy's limit
        return indices.like(dims.shape + indices.shape)

    def compute(self, indices: Array, dims: Array) -> Array:
        shape = dims.tolist()
        require(min(shape, default=0) > 0, f"`dims` must hold positive sizes, but got {shape}")
        return np.stack(np.unravel_index(in_range(indices.astype(np.int64), math.prod(shape)), shape))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for rank, shape in enumerate([(), (5,), (67,), (0,)], 1):
            dims = draw.between(1, 3, (rank,))
            yield call(draw.between(0, math.prod(dims.tolist()) - 1, shape), dims)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", draw.between(6, 9, (1,)), draw.between(2, 2, (2,)))
