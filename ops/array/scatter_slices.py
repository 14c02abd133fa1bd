"""Ops that update whole slices along one axis: the inverse of `IndexSelect`."""

from ..base import *
from .indexing import Places
from .samples import shapes_and_axes, some_positions
from .scatter import Scattering


def _updating(op: "type[SliceScatter]", x: Array, axis: int, index: Any, new: Array, **rest: Any) -> Case:
    """A sample that updates `x` with the slices `new`, under whichever names `op` has for them."""
    if op.leading:
        index = index.item() if index.size == 1 else tuple(index.tolist())
    updates = dict.fromkeys(("updates", "source", "tensor", "v"), new)
    return by_name(op, call(x), axis=axis, index=index, indices=index, **updates, **rest)


class SliceScatter(Scattering):
    """Takes a vector of positions along an axis, and updates with a slice for each."""

    leading: ClassVar[bool] = False
    """Whether the axis is always the first, and the positions are Python ints."""

    def checked(self, x: MetaTensor, axis: int, index: MetaTensor, **updates: MetaTensor) -> MetaTensor:
        require_min_rank(1, x=x)
        require_rank((0, 1), index=index)
        require_shape(replaced(x.shape, axis, index.size), **updates)
        return x

    def update(self, x: Array, axis: int, index: Any, updates: Array) -> Array | Patch:
        return self.scatter(x, Places.slices(x.shape, axis, np.array(index, np.int64).ravel()), updates)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in shapes_and_axes(draw):
            axis, alpha = 0 if cls.leading else axis, draw.choice({}, {"alpha": draw.number()})
            index = draw.as_int32(some_positions(draw, shape[axis], unique=cls.reduction == "none"))
            yield _updating(cls, draw(shape), axis, index, draw(replaced(shape, axis, index.size)), **alpha)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        for why, index in ("an index has no slice", [0, 1]), ("an index is out of range", [3]):
            yield _updating(cls, draw((3, 2)), 0, np.array(index, np.int32), draw((1, 2))).refused(why)


@register
class InplaceIndexAdd(WritesFirst, SliceScatter):
    """Adds the slices of `updates` along `axis` to those of `var` at `indices`."""

    axis: int

    reduction = "add"

    def infer(self, var: MetaTensor, indices: MetaTensor, updates: MetaTensor) -> MetaTensor:
        return self.checked(var, self.axis, indices, updates=updates)

    def compute(self, var: Array, indices: Indices, updates: Array) -> Array | Patch:
        return self.update(var, self.axis, indices, updates)


@register
class IndexAdd(InplaceIndexAdd):
    """`InplaceIndexAdd`. An index out of range is refused whatever `check_index_bound` says."""

    use_lock: bool = True
    check_index_bound: bool = True


@register
class IndexAddExt(SliceScatter):
    """A copy of `input` with `alpha` times the slices of `source` along `dim` added to those at `index`."""

    reduction = "add"

    def infer(self, x: MetaTensor, dim: int, index: MetaTensor, source: MetaTensor, *_: Any) -> MetaTensor:
        return self.checked(x, dim, index, source=source)

    def compute(
        self, input: Array, dim: int, index: Indices, source: Array, alpha: Number = 1
    ) -> Array | Patch:
        source = widened(source)
        return self.update(
            input, dim, index, source if alpha == 1 else source * cast_like(np.array(alpha), source)
        )


@register
class InplaceIndexAddExt(WritesFirst, IndexAddExt):
    """`IndexAddExt`, written to `input`."""


@register
class InplaceIndexCopy(WritesFirst, SliceScatter):
    """Replaces the slices of `input` along `dim` at `index` by those of `tensor`."""

    dtypes = ALL

    def infer(self, x: MetaTensor, dim: int, index: MetaTensor, tensor: MetaTensor) -> MetaTensor:
        return self.checked(x, dim, index, tensor=tensor)

    def compute(self, input: Array, dim: int, index: Indices, tensor: Array) -> Array | Patch:
        return self.update(input, dim, index, tensor)


@register
class InplaceUpdateV2(SliceScatter):
    """A copy of `x` with `x[indices] = v`. In spite of its name it writes nothing."""

    dtypes = ALL
    leading = True

    def infer(self, x: MetaTensor, indices: Ints, v: MetaTensor) -> MetaTensor:
        return self.checked(x, 0, x.like((len(indices),)), v=v)

    def compute(self, x: Array, indices: Ints, v: Array) -> Array | Patch:
        return self.update(x, 0, indices, v)


@family
class FixedRowScatter(SliceScatter):
    """The rows to update are an attribute."""

    indices: Ints

    leading = True

    def infer(self, x: MetaTensor, v: MetaTensor) -> MetaTensor:
        self.checked(x, 0, x.like((len(self.indices),)), v=v)
        for row in self.indices:
            require(0 <= row < x.shape[0], f"`indices` must be in [0, {x.shape[0]}), but got {row}")
        return x

    def compute(self, x: Array, v: Array) -> Array | Patch:
        return self.update(x, 0, self.indices, v)


@register
class InplaceUpdate(FixedRowScatter):
    """A copy of `x` with `x[indices] = v`. In spite of its name it writes nothing."""

    dtypes = ALL


@register
class InplaceAdd(FixedRowScatter):
    """A copy of `x` with `x[indices] += v`, index by index. In spite of its name it writes nothing."""

    reduction = "add"


@register
class InplaceSub(FixedRowScatter):
    """A copy of `x` with `x[indices] -= v`, index by index. In spite of its name it writes nothing."""

    reduction = "subtract"


@register
class IndexFill(Scattering):
    """A copy of `x` with `value` all over the slices at `index` along `dim`. An index may be negative."""

    dtypes = ALL

    takes_number: ClassVar[bool] = False

    def infer(self, x: MetaTensor, dim: int, index: MetaTensor, value: MetaTensor) -> MetaTensor:
        axis_of(dim, x.ndim, "dim")
        require_rank((0, 1), index=index)
        require_rank(0, value=value)
        return x

    def compute(self, x: Array, dim: int, index: Indices, value: Operand) -> Array | Patch:
        return self.scatter(x, Places.slices(x.shape, dim, index, negative=True), value)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        value = draw.number if cls.takes_number else draw
        for shape, dim in shapes_and_axes(draw):
            index = draw.indices((draw.integer(1, shape[dim]),), shape[dim], negative=draw.flag())
            yield call(draw(shape), dim, draw.as_int32(index), value())
        yield call(draw((2, 3)), 1, np.array([], np.int32), value())

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        value = draw.number() if cls.takes_number else draw()
        yield refused("an index is out of range", draw((2, 3)), 0, np.array([2], np.int32), value)


@register
class IndexFillTensor(IndexFill):
    """`IndexFill` with a 0-d tensor, which is converted to the dtype of `input`."""

    def compute(self, input: Array, dim: int, index: Indices, value: Coefficient) -> Array | Patch:
        return super().compute(input, dim, index, value)


@register
class IndexFillScalar(IndexFillTensor):
    """`IndexFill` with a Python number, which is converted to the dtype of `input`."""

    takes_number = True


@register
class InplaceIndexFillTensor(WritesFirst, IndexFillTensor):
    """`IndexFillTensor`, written to `input`."""


@register
class InplaceIndexFillScalar(WritesFirst, IndexFillScalar):
    """`IndexFillScalar`, written to `input`."""
