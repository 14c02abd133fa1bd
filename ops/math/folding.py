"""What the reductions share: their shape rule, and the ways in which they are called."""

from ..base import *
from .axes import OverAxes

Reduce = Callable[[Array, Axes], Array]


def rows(x: Array, axes: Axes) -> Array:
    """`x` with `axes` merged into one last axis."""
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(*moved.shape[: x.ndim - len(axes)], count(x.shape, axes))


class Fold(OverAxes):
    """Reduces some axes, or all if none is named. A subclass writes `reduce`."""

    error_scale = "element"
    needs_an_element: ClassVar[bool] = False
    axis_forms = ("()", "int", "tuple")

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

    def infer(self, x: MetaTensor, *args: Any) -> Any:
        options = options_of(self, x, *args)
        folded = self.folded_type(x, options.get("axis"), options.get("keep_dims", False))
        return folded.like(dtype=options.get("dtype"))

    def fold(self, x: Array, axis: Ints | None, keep: bool, reduce: Reduce | None = None) -> Array:
        """`x` reduced by the op's `reduce`, or by one that depends on the call."""
        axes = self.axes(axis, x.ndim)
        folded = (reduce or self.reduce)(x, axes)
        return np.expand_dims(folded, axes) if keep else folded

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from draw.shapes(empty=not cls.needs_an_element)
        yield 2999, 2
        if draw.flavour in ("plain", "offset"):
            yield 2, 4099

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        if cls.needs_an_element:
            yield cls.sample(draw, draw((0,))).refused("there is no element")


class AxisFold(Fold):
    """Each element of its result comes from one group of elements along the axes that are named."""

    def separable(self, x: MetaTensor, *args: Any) -> Separable:
        return Separable(range(min(self.axes(options_of(self, x, *args).get("axis"), x.ndim), default=0)))


@family
class Reduction(AxisFold):
    """Takes `axis` as an argument, and `keep_dims` as an attribute."""

    keep_dims: bool = False

    def compute(self, x: Array, axis: Ints | None = ()) -> Array:
        return self.fold(x, axis, self.keep_dims)


class DimReduction(AxisFold):
    """Takes everything as arguments, and first converts its input to `dtype` if that is given."""

    axis_forms = ("None", "int", "tuple")

    def compute(
        self, input: Array, dim: Ints | None = None, keepdim: bool = False, dtype: DType | None = None
    ) -> Array:
        return self.fold(converted(input, dtype), dim, keepdim)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {
            "dtype": draw.choice(None, None, dtypes.complex128 if draw.dtype in COMPLEX else dtypes.float64)
        }


class WholeReduction(Fold):
    """Reduces every axis."""

    axis_forms = ("None",)

    def compute(self, input: Array) -> Array:
        return self.fold(input, None, False)
