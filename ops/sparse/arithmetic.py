"""Elementwise arithmetic and softmax on sparse tensors, each given as coordinates, values and a shape."""

from ..array.indexing import Places
from ..array.moving import MovingGradient
from ..base import *
from ..elementwise.division import quotient
from .entries import Entries, aligned, looked_up, require_distinct
from .family import Sparse, require_alike, require_sparse, scattered_entries, some_entries, sparse_type


class OnUnion(Sparse):
    """Combines two sparse tensors of one shape, at each place that either stores, in row-major order."""

    widens = False

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        indices, values, shape, other_indices, other_values, other_shape = args[:6]
        require_alike(shape, other_shape)
        require_sparse(indices, values, len(shape))
        require_sparse(other_indices, other_values, len(shape))
        return sparse_type(values, len(shape))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return tuple(some_entries(draw, draw(x.shape)))


@register
class SparseAdd(OnUnion):
    """The sum of two sparse tensors, without the entries whose magnitude is below `thresh`.

    That is the documented rule. MindSpore's CPU kernel drops an entry only if both operands store it.
    """

    dtypes = NUMBERS

    def compute(
        self,
        indices: Indices,
        values: Array,
        shape: Sizes,
        other_indices: Indices,
        other_values: Array,
        other_shape: Sizes,
        thresh: Scalar,
    ) -> tuple[Array, ...]:
        other = Entries(other_indices, other_values, other_shape).distinct()
        places, x, y = aligned(Entries(indices, values, shape).distinct(), other)
        return tuple(Entries(places, x + y, shape)[~(abs(double(x + y)) < thresh)])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return *super().sample_arguments(draw, x), cast(draw.choice(0, 0, 1), real_for(draw.dtype))


@register
class SparseAddGrad(MovingGradient):
    """For each entry of either operand of `SparseAdd`, the `dy` of its place, or 0 if that was dropped."""

    of = SparseAdd
    wrt = ("values", "other_values")
    through = 1
    dtypes = NUMBERS

    def infer(self, dy: MetaTensor, x1: MetaTensor, x2: MetaTensor, y: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank(2, sum_indices=y)
        require_shape(y.shape[:1], dy=dy)
        require_shape((UNKNOWN, y.shape[1]), x1_indices=x1, x2_indices=x2)
        return dy.like(x1.shape[:1]), dy.like(x2.shape[:1])

    def compute(
        self, dy: Array, x1_indices: Indices, x2_indices: Indices, sum_indices: Indices
    ) -> tuple[Array, Array]:
        require_distinct(x1_indices, x2_indices, sum_indices)
        return looked_up(sum_indices, dy, x1_indices), looked_up(sum_indices, dy, x2_indices)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case:
        return call(forward.dy, forward.args[0], forward.args[3], forward.y[0])


@register
class SparseSparseMaximum(OnUnion):
    """The coordinates and values of the maximum of two sparse tensors. A missing entry counts as 0."""

    dtypes = REALS

    extreme: ClassVar[np.ufunc] = np.maximum

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        return super().infer(*args)[:2]

    def compute(
        self,
        indices: Indices,
        values: Array,
        shape: Sizes,
        other_indices: Indices,
        other_values: Array,
        other_shape: Sizes,
    ) -> tuple[Array, Array]:
        other = Entries(other_indices, other_values, other_shape).distinct()
        places, x, y = aligned(Entries(indices, values, shape).distinct(), other)
        return places, self.extreme(x, y)


@register
class SparseSparseMinimum(SparseSparseMaximum):
    """The coordinates and values of the minimum of two sparse tensors. A missing entry counts as 0."""

    extreme = np.minimum


@register
class SparseTensorDenseAdd(Op):
    """The sum of a sparse tensor and the dense `x2`, which has its shape."""

    dtypes = NUMBERS

    def infer(
        self, x1_indices: MetaTensor, x1_values: MetaTensor, x1_shape: Shape, x2: MetaTensor
    ) -> MetaTensor:
        require_sparse(x1_indices, x1_values, len(x1_shape))
        require_shape(x1_shape, x2=x2)
        return x2

    def compute(self, x1_indices: Indices, x1_values: Array, x1_shape: Sizes, x2: Array) -> Array:
        return Places.coordinates(x1_shape, x1_indices).updated(x2, x1_values, "add")

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 4, empty=False):
            yield call(*some_entries(draw, draw(shape)), draw(shape))
        yield call(*scattered_entries(draw, (2, 3)), draw((2, 3)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the shapes differ", *some_entries(draw, draw((2, 3))), draw((3, 2)))


class AtEntries(Sparse):
    """Gives a new value for each entry, from the element of `dense` that broadcasts to its place."""

    dtypes = NUMBERS

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape, dense: MetaTensor) -> MetaTensor:
        require_sparse(indices, values, len(shape))
        require_broadcasts_to(shape, dense=dense)
        return values

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        return call(*scattered_entries(draw, x.shape), *cls.sample_arguments(draw, x))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw(draw.broadcastable(x.shape)),)


@register
class SparseDenseCwiseAdd(AtEntries):
    """`values + dense[indices]`, where `dense` broadcasts to `shape`."""

    def compute(self, indices: Indices, values: Array, shape: Sizes, dense: Array) -> Array:
        return values + Entries(indices, values, shape).facing(dense)


@register
class SparseDenseCwiseMul(AtEntries):
    """`values * dense[indices]`, where `dense` broadcasts to `shape`."""

    def compute(self, indices: Indices, values: Array, shape: Sizes, dense: Array) -> Array:
        return values * Entries(indices, values, shape).facing(dense)


@register
class SparseDenseCwiseDiv(AtEntries):
    """`values / dense[indices]`, where `dense` broadcasts to `shape`. Integers are rounded towards zero."""

    def compute(self, indices: Indices, values: Array, shape: Sizes, dense: Array) -> Array:
        return quotient(values, Entries(indices, values, shape).facing(dense))

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (draw.divisors(draw.broadcastable(x.shape)),)


@register
class SparseSoftmax(Sparse):
    """The new values after a softmax along the last axis, in which only the stored entries take part."""

    dtypes = FLOATS
    sample_ranks = (2, 4)

    def infer(self, indices: MetaTensor, values: MetaTensor, shape: Shape) -> MetaTensor:
        require(len(shape) >= 2, f"`shape` must have two sizes or more, but got {shape}")
        require_sparse(indices, values, len(shape))
        return values

    def compute(self, indices: Indices, values: Array, shape: Sizes) -> Array:
        return Entries(indices, values, shape).distinct().softmax()
