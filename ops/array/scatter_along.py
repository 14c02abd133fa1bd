"""Ops that update single elements, each named by its position along one axis: the inverse of `GatherD`."""

from ..base import *
from .indexing import Places, require_elements
from .samples import shapes_and_axes, some_elements
from .scatter import Scattering

Reduce = Annotated[Literal["none", "add", "multiply"], Codes({0: "none", 1: "add", 2: "multiply", 3: "none"})]
Combine = Annotated[Literal["add", "multiply"], Codes({1: "add", 2: "multiply"})]


@family
class ElementScatter(Scattering):
    """The axis is an attribute, and `updates` has the shape of `indices`."""

    axis: int = 0

    dtypes = ALL
    skips_past_the_end: ClassVar[bool] = False
    """Whether an index past the end is valid."""

    def infer(self, data: MetaTensor, indices: MetaTensor, updates: MetaTensor) -> MetaTensor:
        require_elements(data, self.axis, indices)
        require_shape(indices.shape, updates=updates)
        return data

    def compute(self, data: Array, indices: Indices, updates: Array) -> Array | Patch:
        return self.scatter(data, Places.elements(data.shape, self.axis, indices), updates)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in shapes_and_axes(draw):
            adding = by_name(cls, call(), reduction="add", reduce="add").attributes
            attributes: dict[str, Any] = draw.choice({}, adding) | ({"axis": axis} if axis else {})
            indices = some_elements(draw, shape, axis, unique=cls(**attributes).reduction == "none")
            yield call(draw(shape), indices, draw(indices.shape), **attributes)
        yield call(draw((2, 3)), draw.indices((0, 3), 2), draw((0, 3)))
        if cls.skips_past_the_end:
            yield call(draw((3,)), np.array([0, 3, 2]), draw((3,)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the ranks differ", draw((2, 3)), np.array([0]), draw((1,)))
        if not cls.skips_past_the_end:
            yield refused("an index is out of range", draw((3,)), np.array([3]), draw((1,)))


@register
class ScatterAddWithAxis(ElementScatter):
    """A copy of `data` with `data[i, indices[i, j]] += updates[i, j]` for `axis` 1, and so on."""

    reduction = "add"


@register
class TensorScatterElements(ElementScatter):
    """A copy of `data` with `data[i, indices[i, j]] = updates[i, j]` for `axis` 1, or `+=` or `*=`.

    As MindSpore documents, an update whose index lies past the end is left out.
    """

    reduction: Reduce = "none"

    skips_past_the_end = True

    def compute(self, data: Array, indices: Indices, updates: Array) -> Array | Patch:
        if not data.ndim or (inside := indices < data.shape[self.axis]).all():
            return super().compute(data, indices, updates)
        positions = list(np.nonzero(inside))
        positions[self.axis] = indices[inside]
        return self.scatter(data, Places.subscripts(data.shape, positions), updates[inside])


@register
class TensorScatterElementsExt(ElementScatter):
    """`TensorScatterElements`, with its `reduction` named `reduce`. An index past the end is refused."""

    reduce: Reduce = "none"

    @property
    def reduction(self) -> str:
        return self.reduce


def _source(draw: Draw, shape: Shape, is_number: bool) -> Any:
    """A sample of `src` for an index of this shape."""
    larger = tuple(size + 1 for size in shape)
    return draw.number() if is_number else draw(draw.choice(shape, shape, larger))


@register
class Scatter(Scattering):
    """A copy of `input` with `input[i, index[i, j]] = src[i, j]` for `dim` 1, or `+=` or `*=` by `reduce`.

    A negative index counts from the end. What `src` holds beyond the shape of `index` is left out.
    """

    dtypes = ALL

    takes_number: ClassVar[bool] = False
    sample_reductions: ClassVar[tuple[tuple[str, ...], ...]] = ((), ("none",), ("add",), ("multiply",))
    """What may follow `src` in a call."""

    def infer(self, x: MetaTensor, dim: int, index: MetaTensor, src: MetaTensor, *_: str) -> MetaTensor:
        require_elements(x, dim, index)
        require_rank(0 if self.takes_number else index.ndim, src=src)
        for size, limit in zip(index.shape, src.shape):
            require(size <= limit, f"`index` {index.shape} exceeds `src` {src.shape}")
        return x

    def compute(
        self, input: Array, dim: int, index: Indices, src: Array, reduce: Reduce = "none"
    ) -> Array | Patch:
        return self.spread(input, dim, index, src, reduce)

    def spread(self, x: Array, dim: int, index: Array, src: Array, reduction: str) -> Array | Patch:
        used = src[tuple(map(slice, index.shape))] if src.ndim else cast_like(src, x)
        return self.scatter(x, Places.elements(x.shape, dim, index), used, reduction)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, dim in shapes_and_axes(draw):
            rest = draw.choice(*cls.sample_reductions)
            index = some_elements(draw, shape, dim, unique=(*rest, cls.reduction)[0] == "none")
            yield call(draw(shape), dim, index, _source(draw, index.shape, cls.takes_number), *rest)
        rest, source = cls.sample_reductions[0], _source(draw, (2,), cls.takes_number)
        yield call(draw((3,)), 0, np.array([-1, 0]), source, *rest)
        yield call(draw((3,)), 0, draw.indices((0,), 3), source, *rest)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        rest, source = cls.sample_reductions[0], _source(draw, (2,), cls.takes_number)
        yield refused("the ranks differ", draw((2, 3)), 0, np.array([0, 1]), source, *rest)
        yield refused("an index is out of range", draw((3,)), 0, np.array([0, 3]), source, *rest)


@register
class ScatterValue(Scatter):
    """`Scatter` with one Python number for `src`, which is converted to the dtype of `input`."""

    takes_number = True

    def compute(
        self, input: Array, dim: int, index: Indices, src: Coefficient, reduce: Reduce = "none"
    ) -> Array | Patch:
        return self.spread(input, dim, index, src, reduce)


@register
class ScatterAddExt(Scatter):
    """`Scatter` with the reduction "add"."""

    reduction = "add"
    sample_reductions = ((),)

    def compute(self, input: Array, dim: int, index: Indices, src: Array) -> Array | Patch:
        return self.spread(input, dim, index, src, self.reduction)


@register
class InplaceScatterAdd(WritesFirst, ScatterAddExt):
    """`ScatterAddExt`, written to `input`."""


@register
class InplaceScatterSrc(InplaceScatterAdd):
    """`Scatter` with no reduction, written to `input`."""

    reduction = "none"


@register
class InplaceScatterSrcReduce(WritesFirst, Scatter):
    """`Scatter`, written to `input`."""

    sample_reductions = (("add",), ("multiply",))

    def compute(self, input: Array, dim: int, index: Indices, src: Array, reduce: Combine) -> Array | Patch:
        return self.spread(input, dim, index, src, reduce)


@register
class InplaceScatterValue(WritesFirst, ScatterValue):
    """`ScatterValue` with no reduction, written to `input`."""

    sample_reductions = ((),)

    def compute(self, input: Array, dim: int, index: Indices, value: Coefficient) -> Array | Patch:
        return self.spread(input, dim, index, value, "none")


@register
class InplaceScatterValueReduce(WritesFirst, ScatterValue):
    """`ScatterValue`, written to `input`."""

    sample_reductions = (("add",), ("multiply",))

    def compute(
        self, input: Array, dim: int, index: Indices, value: Coefficient, reduce: Combine
    ) -> Array | Patch:
        return self.spread(input, dim, index, value, reduce)
