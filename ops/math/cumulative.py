"""Running sums, products and extremes along an axis."""

from ..base import *
from .axes import OverAxes
from .reduction import ReduceProd


def _along(x: Array, axis: int) -> Array:
    """`x` with `axis` last, and a 0-d tensor as a line of one."""
    return np.moveaxis(np.atleast_1d(x), axis, -1)


def _back(lines: Array, x: Array, axis: int) -> Array:
    return np.moveaxis(lines, -1, axis).reshape(x.shape)


class Running(OverAxes):
    """Each result depends on the elements up to its own position along one axis."""

    @classmethod
    def sample_shapes(cls, draw: Draw) -> Iterator[Shape]:
        yield from super().sample_shapes(draw)
        yield 2999, 2
        if draw.is_main:
            yield 2, 1031


@family
class Scan(Running):
    """Each result combines the elements up to its own. `exclusive` leaves its own out."""

    exclusive: bool = False
    reverse: bool = False

    error_scale = "element"
    dtypes = NUMBERS
    sample_options = {"exclusive": (..., False, True, True), "reverse": (..., False, True, True)}

    def scan(self, x: Array, axis: int, combine: np.ufunc, empty: Array | int) -> Array:
        order = slice(None, None, -1 if self.reverse else 1)
        running = combine.accumulate(_along(x, axis)[..., order], -1, accumulator(x))
        if self.exclusive:
            running = np.roll(running, 1, -1)
            running[..., :1] = empty
        return _back(running[..., order], x, axis)


@register
class CumSum(Scan):
    """The running sums along `axis`, from its end if `reverse`. Each is rounded once."""

    def compute(self, input: Array, axis: int) -> Array:
        return self.scan(input, axis, np.add, 0)


@register
class CumProd(Scan):
    """The running products along `axis`, from its end if `reverse`."""

    omits = ReduceProd.omits

    def compute(self, x: Array, axis: int) -> Array:
        return self.scan(x, axis, np.multiply, 1)

    @classmethod
    def sample_data(cls, draw: Draw, shape: Shape) -> Array:
        return ReduceProd.sample_data(draw, shape)


@register
class CumulativeLogsumexp(Scan):
    """`log(cumsum(exp(x)))`. As in MindSpore, `exclusive` starts at the lowest finite number, not -inf."""

    dtypes = FLOATS
    error_scale = "unit"
    widens = False  # that number belongs to the dtype before widening

    def compute(self, x: Array, axis: int) -> Array:
        lowest = np.nextafter(np.array(-np.inf, x.dtype), np.zeros((), x.dtype))
        return self.scan(double(x), axis, np.logaddexp, lowest)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        sample = super().sample(draw, x)
        return call(x, np.array(sample.args[1], np.int32), **sample.attributes)


@register
class CumsumExt(Running):
    """The running sums along `dim`, in `dtype` or else in the dtype of `input`. Bool gives int64."""

    sample_ranks = (0, 5)

    def infer(self, input: MetaTensor, dim: int, dtype: DType | None) -> MetaTensor:
        axis_of(dim, input.ndim, "dim")
        return input.like(dtype=dtype or (dtypes.int64 if input.dtype in BOOL else None))

    def compute(self, input: Array, dim: int, dtype: DType | None = None) -> Array:
        return CumSum().compute(converted(input, dtype), dim)

    @classmethod
    def sample_attributes(cls, draw: Draw) -> dict[str, Any]:
        return {"dtype": draw.choice(None, dtypes.promote(draw.dtype, dtypes.float64))}


def _running_extreme(x: Array, axis: int, extreme: np.ufunc) -> tuple[Array, Array]:
    lines = _along(x, axis)
    values = extreme.accumulate(lines, -1)
    records = (lines == values) | np.isnan(lines)
    indices = np.maximum.accumulate(records * np.arange(lines.shape[-1]), -1)
    return _back(values, x, axis), _back(indices, x, axis)


class RunningExtreme(Running):
    index_dtype: ClassVar[DType] = dtypes.int64
    dtypes = BOOL + REALS

    def infer(self, x: MetaTensor, *args: Any) -> tuple[MetaTensor, MetaTensor]:
        return super().infer(x, *args), x.like(dtype=self.index_dtype)


@register
class Cummax(RunningExtreme):
    """The running maxima along `axis`, and the last index of each. NaN propagates."""

    axis: int

    extreme: ClassVar[Any] = np.maximum

    def compute(self, input: Array) -> tuple[Array, Array]:
        return _running_extreme(input, self.axis, self.extreme)


@register
class Cummin(Cummax):
    """The running minima along `axis`, and the last index of each. NaN propagates. The indices are int32."""

    extreme = np.minimum
    index_dtype = dtypes.int32


@register
class CumminExt(RunningExtreme):
    """`Cummin`, with int64 indices."""

    def compute(self, input: Array, dim: int) -> tuple[Array, Array]:
        return _running_extreme(input, dim, np.minimum)
