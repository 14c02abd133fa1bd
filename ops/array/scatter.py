"""Ops that update the rows of a tensor, or the places at given coordinates."""

from ..base import *
from .indexing import Places, shape_at_coordinates
from .moving import Moving
from .samples import shapes_and_axes, some_coordinates, some_positions


class Scattering(Op):
    """Combines updates with their places in its first argument, or in a copy unless it `writes`.

    Of several updates that replace one place the last wins. MindSpore leaves that open, so no sample has it.
    """

    dtypes = NUMBERS
    widens = False  # `Places` widens only what is touched

    reduction: ClassVar[str] = "none"

    def scatter(self, x: Array, places: Places, updates: Array, reduction: str = "") -> Array | Patch:
        return (places.patch if self.writes else places.updated)(x, updates, reduction or self.reduction)


def _updates(draw: Draw, shape: Shape, reduction: str) -> Array:
    """A sample of the updates. Divisors are not zero."""
    return draw.divisors(shape) if reduction == "divide" else draw(shape)


@family
class RowScatter(WritesFirst, Scattering):
    """Updates the rows of `input_x` that `indices` names."""

    use_locking: bool = False

    def infer(self, x: MetaTensor, indices: MetaTensor, updates: MetaTensor) -> MetaTensor:
        require_min_rank(1, input_x=x)
        require_shape(indices.shape + x.shape[1:], updates=updates)
        return x

    def compute(self, input_x: Array, indices: Indices, updates: Promoted) -> Array | Patch:
        return self.scatter(input_x, Places.slices(input_x.shape, 0, indices), updates)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(1, 3, empty=False):
            rows = some_positions(draw, shape[0], unique=cls.reduction == "none")
            rows = draw.choice(rows, rows.reshape(2 - rows.size % 2, -1))
            yield call(draw(shape), rows, _updates(draw, rows.shape + shape[1:], cls.reduction))
        row = _updates(draw, (67,), cls.reduction)
        yield call(draw((3, 67)), draw.indices((), 3), row, use_locking=draw.flag())
        yield call(draw((3, 2)), draw.indices((0,), 3), draw((0, 2)))
        if cls.reduction in ("add", "subtract"):
            yield call(draw((2,)), draw.indices((2999,), 2), draw((2999,)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the updates have another shape", draw((3, 2)), np.array([0, 1]), draw((2, 3)))
        yield refused("an index is out of range", draw((3,)), np.array([draw.choice(3, -1)]), draw((1,)))


class CoordinateScatter(Scattering):
    """Updates the elements or slices of `input_x` at the coordinates along the last axis of `indices`."""

    def infer(self, x: MetaTensor, indices: MetaTensor, updates: MetaTensor) -> MetaTensor:
        require_shape(shape_at_coordinates(x.shape, indices), updates=updates)
        return x

    def compute(self, input_x: Array, indices: Indices, updates: Array) -> Array | Patch:
        return self.scatter(input_x, Places.coordinates(input_x.shape, indices), updates)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in shapes_and_axes(draw):
            depth = axis % len(shape) + 1
            indices = some_coordinates(draw, shape[:depth], unique=cls.reduction == "none")
            updates = _updates(draw, indices.shape[:-1] + shape[depth:], cls.reduction)
            yield call(draw(shape), indices, updates)
        yield call(draw((2, 3)), draw.indices((0, 2), 2), draw((0,)))
        if cls.reduction in ("add", "subtract"):
            yield call(draw((2,)), draw.indices((2999, 1), 2), draw((2999,)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the updates have another shape", draw((2, 3)), np.array([[0, 1]]), draw((2,)))
        yield refused("an index is out of range", draw((3,)), np.array([[draw.choice(3, -1)]]), draw((1,)))


@family
class InPlaceCoordinateScatter(WritesFirst, CoordinateScatter):
    use_locking: bool = False

    def compute(self, input_x: Array, indices: Indices, updates: Promoted) -> Array | Patch:
        return super().compute(input_x, indices, updates)


@register
class ScatterUpdate(RowScatter):
    """`input_x[indices] = updates`. Of repeated indices the last wins."""

    use_locking: bool = True

    dtypes = ALL
    extra_dtypes = QUANTISED


@register
class ScatterAdd(RowScatter):
    """`input_x[indices] += updates`, index by index."""

    reduction = "add"


@register
class ScatterSub(RowScatter):
    """`input_x[indices] -= updates`, index by index."""

    reduction = "subtract"


@register
class ScatterMul(RowScatter):
    """`input_x[indices] *= updates`, index by index."""

    reduction = "multiply"


@register
class ScatterDiv(RowScatter):
    """`input_x[indices] /= updates`, index by index. Integers round towards zero."""

    reduction = "divide"


@register
class ScatterMax(RowScatter):
    """`input_x[indices] = max(input_x[indices], updates)`, index by index. NaN propagates."""

    dtypes = REALS
    reduction = "max"


@register
class ScatterMin(RowScatter):
    """`input_x[indices] = min(input_x[indices], updates)`, index by index. NaN propagates."""

    dtypes = REALS
    reduction = "min"


@register
class ScatterNdUpdate(InPlaceCoordinateScatter):
    """Replaces `input_x` by `updates` at the coordinates `indices`. Of repeats the last wins."""

    use_locking: bool = True

    dtypes = ALL
    extra_dtypes = QUANTISED


@register
class ScatterNdAdd(InPlaceCoordinateScatter):
    """Adds `updates` to `input_x` at the coordinates `indices`."""

    reduction = "add"


@register
class ScatterNdSub(InPlaceCoordinateScatter):
    """Subtracts `updates` from `input_x` at the coordinates `indices`."""

    reduction = "subtract"


@register
class ScatterNdMul(InPlaceCoordinateScatter):
    """Multiplies `input_x` by `updates` at the coordinates `indices`."""

    reduction = "multiply"


@register
class ScatterNdDiv(InPlaceCoordinateScatter):
    """Divides `input_x` by `updates` at the coordinates `indices`. Integers round towards zero."""

    reduction = "divide"


@register
class ScatterNdMax(InPlaceCoordinateScatter):
    """Raises `input_x` to at least `updates` at the coordinates `indices`. NaN propagates."""

    dtypes = REALS
    reduction = "max"


@register
class ScatterNdMin(InPlaceCoordinateScatter):
    """Lowers `input_x` to at most `updates` at the coordinates `indices`. NaN propagates."""

    dtypes = REALS
    reduction = "min"


@register
class TensorScatterUpdate(CoordinateScatter):
    """What `ScatterNdUpdate` would make of `input_x`, which stays unchanged."""

    dtypes = ALL
    extra_dtypes = QUANTISED


@register
class TensorScatterAdd(CoordinateScatter):
    """What `ScatterNdAdd` would make of `input_x`, which stays unchanged."""

    reduction = "add"


@register
class TensorScatterSub(CoordinateScatter):
    """What `ScatterNdSub` would make of `input_x`, which stays unchanged."""

    reduction = "subtract"


@register
class TensorScatterMul(CoordinateScatter):
    """What `ScatterNdMul` would make of `input_x`, which stays unchanged."""

    reduction = "multiply"


@register
class TensorScatterDiv(CoordinateScatter):
    """What `ScatterNdDiv` would make of `input_x`, which stays unchanged."""

    reduction = "divide"


@register
class TensorScatterMax(CoordinateScatter):
    """What `ScatterNdMax` would make of `input_x`, which stays unchanged."""

    dtypes = REALS
    reduction = "max"


@register
class TensorScatterMin(CoordinateScatter):
    """What `ScatterNdMin` would make of `input_x`, which stays unchanged."""

    dtypes = REALS
    reduction = "min"


@register
class ScatterNonAliasingAdd(WritesFirst, TensorScatterAdd):
    """An older form of `ScatterNdAdd`, whose `updates` must have the dtype of `input_x`."""


@register
class ScatterNd(Moving):
    """Zeros of `shape`, with `updates` added at the coordinates along the last axis of `indices`."""

    extra_dtypes = ()

    def infer(self, indices: MetaTensor, updates: MetaTensor, shape: Shape) -> MetaTensor:
        require_shape(shape_at_coordinates(shape, indices), updates=updates)
        return updates.like(shape)

    def compute(self, indices: Indices, updates: Array, shape: Sizes) -> Array:
        return Places.coordinates(shape, indices).summed(updates)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in *TensorScatterAdd.samples(draw), *TensorScatterAdd.refusals(draw):
            x, indices, updates = sample.args
            yield attrs.evolve(sample, args=(indices, updates, x.shape))
