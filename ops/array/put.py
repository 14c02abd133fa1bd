"""Ops that assign to subscripts, or add to them: the inverse of `Index` and `Take`."""

from ..base import *
from .indexing import Places, Subscripts, shape_at_subscripts
from .samples import some_subscripts
from .scatter import Scattering


class Putting(Scattering):
    dtypes = ALL

    def put(self, x: Array, places: Places, values: Array, accumulate: int) -> Array | Patch:
        return self.scatter(x, places, cast_like(values, x), "add" if accumulate else "none")


@register
class IndexPut(Putting):
    """A copy of `x1` with `x1[indices] = x2`, or with `+=`, index by index, if `accumulate` is 1."""

    accumulate: Literal[0, 1] = 0

    def infer(self, x1: MetaTensor, x2: MetaTensor, indices: tuple[MetaTensor, ...]) -> MetaTensor:
        require_broadcasts_to(shape_at_subscripts(x1.shape, indices), x2=x2)
        return x1

    def compute(self, x1: Array, x2: Array, indices: tuple[Indices, ...]) -> Array | Patch:
        return self.put(x1, Places.subscripts(x1.shape, indices), x2, self.accumulate)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for accumulate in 0, 1:
            rows, columns = draw.indices((2, 3), 6, negative=True, unique=not accumulate)
            yield call(draw((6, 7)), draw((3,)), (rows, columns), accumulate=accumulate)
            yield call(draw((6, 7)), draw((1,)), (rows[:1], columns), accumulate=accumulate)
            yield call(draw((6, 67)), draw((67,)), (rows,), accumulate=accumulate)
        yield call(draw((2,)), draw((2999,)), (draw.indices((2999,), 2),), accumulate=1)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index is out of range", draw((3,)), draw((1,)), (np.array([3]),))


@register
class InplaceIndexPut(WritesFirst, Putting):
    """`input[indices] = values`, or `+=` index by index if `accumulate`. `indices` are as in `Index`."""

    aliases = ("InnerInplaceIndexPut",)

    def infer(
        self, x: MetaTensor, indices: tuple[MetaTensor, ...], values: MetaTensor, *_: Any
    ) -> MetaTensor:
        shape = shape_at_subscripts(x.shape, indices)
        require_broadcasts_to((1,) * (values.ndim - len(shape)) + shape, values=values)
        return x

    def compute(
        self, input: Array, indices: Subscripts, values: Coefficient, accumulate: bool = False
    ) -> Array | Patch:
        places = Places.subscripts(input.shape, indices)
        spare = max(values.ndim - len(places.selected), 0)
        values = values.reshape(values.shape[spare:])  # as in numpy, leading sizes of 1 are dropped
        require_broadcasts_to(places.selected, values=values)  # a mask's count was unknown until now
        return self.put(input, places, values, accumulate)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for rest in (), (True,):
            for shape, indices in some_subscripts(draw, unique=not rest):
                selected = Places.subscripts(shape, indices).selected
                if draw.flag():
                    yield call(draw(shape), indices, draw(draw.broadcastable(selected)), *rest)
        yield call(draw((3, 2)), (draw.mask((3,)),), draw(()))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the values do not fit the mask", draw((3,)), (np.ones(3, bool),), draw((2,)))


@register
class InplacePut(WritesFirst, Putting):
    """`input.flat[index] = source`, or `+=` index by index if `accumulate`. An index may be negative."""

    def infer(self, x: MetaTensor, index: MetaTensor, source: MetaTensor, accumulate: bool) -> MetaTensor:
        require(
            index.size == source.size, f"`index` {index.shape} and `source` {source.shape} differ in size"
        )
        return x

    def compute(self, input: Array, index: Indices, source: Array, accumulate: bool = False) -> Array | Patch:
        flat = in_range(index.ravel(), input.size, negative=True)
        positions = np.unravel_index(flat, input.shape) if input.ndim else ()
        return self.put(
            input, Places(input.shape, dict(enumerate(positions)), flat.shape), source.ravel(), accumulate
        )

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (), (0,), (67,), (2, 3):
            yield call(draw((5, 2, 7)), draw.indices(shape, 70, negative=True, unique=True), draw(shape))
            yield call(draw((3, 2)), draw.indices(shape, 6, negative=True), draw(shape[::-1]), True)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("an index has no value", draw((3,)), np.array([0, 1]), draw((1,)))
