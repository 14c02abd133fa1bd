"""What the ops that fold axes away share: their shape rule, and the ways in which they are called."""

from ..base import *

Reduce = Callable[[Array, Axes], Array]


def rows(x: Array, axes: Axes) -> Array:
    """`x` with `axes` merged into one last axis."""
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], count(x.shape, axes))


class Fold(Op):
    """Folds some axes, or all if none is named. A subclass writes `reduce`."""

    error_scale = "element"
    needs_an_element = False

    def reduce(self, x: Array, axes: Axes, /) -> Array:
        """`x` without `axes`."""
        raise NotImplementedError

    def result_dtype(self, dtype: DType) -> DType:
        return dtype

    def axes(self, axis: Ints | None, rank: int) -> Axes:
        return axes_of(axis, rank)[:rank] if axis else tuple(range(rank))

    def folded_type(self, x: MetaTensor, axis: Ints | None, keep: bool) -> MetaTensor:
        axes = self.axes(axis, x.ndim)
        for i in axes if self.needs_an_element else ():
            require(x.shape[i] > 0, f"there is no element along axis {i} (shape {x.shape})")
        shape = (1 if i in axes else size for i, size in enumerate(x.shape) if keep or i not in axes)
        return x.like(shape, self.result_dtype(x.dtype))

    def fold(self, x: Array, axis: Ints | None, keep: bool, reduce: Reduce | None = None) -> Array:
        """`x` folded by the op's `reduce`, or by one that depends on the call."""
        axes = self.axes(axis, x.ndim)
        folded = (reduce or self.reduce)(x, axes)
        return np.expand_dims(folded, axes) if keep else folded

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return draw(shape)

    @classmethod
    def sample_call(cls, draw: Draw, x: Array, axis: Any) -> Case:
        """A call that folds `axis` of `x`."""
        raise NotImplementedError

    @classmethod
    def sample_axis(cls, draw: Draw, rank: int) -> Any:
        return draw.choice((), draw.axis(rank), draw.axes(rank))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(empty=not cls.needs_an_element):
            yield cls.sample_call(draw, cls.sample_data(draw, shape), cls.sample_axis(draw, len(shape)))
        yield cls.sample_call(draw, cls.sample_data(draw, (2999, 2)), 0)
        yield cls.sample_call(draw, draw((2, 3)), 2).refused("the axis is out of range")
        if draw.flavour in ("plain", "offset"):
            yield cls.sample_call(draw, cls.sample_data(draw, (2, 4099)), -1)


@family
class Reduction(Fold):
    """Takes `axis` as an argument, and `keep_dims` as an attribute."""

    keep_dims: bool = False

    def infer(self, x: MetaTensor, axis: Ints | None) -> MetaTensor:
        return self.folded_type(x, axis, self.keep_dims)

    def compute(self, x: Array, axis: Ints | None = ()) -> Array:
        return self.fold(x, axis, self.keep_dims)

    @classmethod
    def sample_call(cls, draw: Draw, x: Array, axis: Any) -> Case:
        return call(x, axis, keep_dims=draw.flag())


class DimReduction(Fold):
    """Takes everything as arguments, and first converts its input to `dtype` if that is given."""

    def infer(
        self, input: MetaTensor, dim: Ints | None, keepdim: bool, dtype: DType | None = None
    ) -> MetaTensor:
        return self.folded_type(input, dim, keepdim).like(dtype=dtype)

    def compute(
        self, input: Array, dim: Ints | None = None, keepdim: bool = False, dtype: DType | None = None
    ) -> Array:
        return self.fold(converted(input, dtype), dim, keepdim)

    @classmethod
    def sample_call(cls, draw: Draw, x: Array, axis: Any) -> Case:
        wider = dtypes.complex128 if draw.dtype.kind == "c" else dtypes.float64
        return call(x, None if axis == () else axis, draw.flag(), draw.choice(None, None, wider))


class OneDimReduction(Fold):
    """Takes a single axis, and `keepdim`, as arguments."""

    @classmethod
    def sample_axis(cls, draw: Draw, rank: int) -> int:
        return draw.axis(rank)

    @classmethod
    def sample_call(cls, draw: Draw, x: Array, axis: int) -> Case:
        return call(x, axis, draw.flag())


class WholeReduction(Fold):
    """Folds every axis."""

    def infer(self, input: MetaTensor) -> MetaTensor:
        return self.folded_type(input, None, False)

    def compute(self, input: Array) -> Array:
        return self.fold(input, None, False)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(empty=not cls.needs_an_element):
            yield call(cls.sample_data(draw, shape))
