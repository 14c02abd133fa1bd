"""Running sums, products and extremes along an axis."""

from ..base import *
from .reduction import ReduceProd


def _lines(draw: Draw) -> Iterator[tuple[Shape, int]]:
    """Shapes to sample, each with an axis."""
    for shape in draw.shapes(min_rank=1):
        yield shape, draw.axis(len(shape))
    yield (2999, 2), 0


def _along(x: Array, axis: int) -> Array:
    """`x` with `axis` last, and a 0-d tensor as a line of one."""
    return np.moveaxis(np.atleast_1d(x), axis, -1)


def _back(lines: Array, x: Array, axis: int) -> Array:
    return np.moveaxis(lines, -1, axis).reshape(x.shape)


@family
class Scan(Op):
    """Each result combines the elements up to its own. `exclusive` leaves its own out."""

    exclusive: bool = False
    reverse: bool = False

    error_scale = "element"
    dtypes = NUMBERS

    def scan(self, x: Array, axis: int, combine: np.ufunc, empty: Array | int) -> Array:
        order = slice(None, None, -1 if self.reverse else 1)
        running = combine.accumulate(_along(x, axis)[..., order], -1, accumulator(x))
        if self.exclusive:
            running = np.roll(running, 1, -1)
            running[..., :1] = empty
        return _back(running[..., order], x, axis)

    def infer(self, x: MetaTensor, axis: int) -> MetaTensor:
        axis_of(axis, x.ndim)
        return x

    @classmethod
    def sample_arguments(cls, draw: Draw, shape: Shape, axis: int) -> tuple[Array, Array | int]:
        return draw(shape), axis

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in _lines(draw):
            yield call(*cls.sample_arguments(draw, shape, axis), exclusive=draw.flag(), reverse=draw.flag())
        yield call(*cls.sample_arguments(draw, (2, 3), 1))
        yield refused("the axis is out of range", *cls.sample_arguments(draw, (2, 3), 2))
        if draw.is_main:
            yield call(*cls.sample_arguments(draw, (2, 1031), -1))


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
    def sample_arguments(cls, draw: Draw, shape: Shape, axis: int) -> tuple[Array, int]:
        return ReduceProd.sample_data(draw, shape), axis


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
    def sample_arguments(cls, draw: Draw, shape: Shape, axis: int) -> tuple[Array, Array]:
        return draw(shape), np.array(axis, np.int32)


@register
class CumsumExt(Op):
    """The running sums along `dim`, in `dtype` or else in the dtype of `input`. Bool gives int64."""

    def infer(self, input: MetaTensor, dim: int, dtype: DType | None) -> MetaTensor:
        axis_of(dim, input.ndim, "dim")
        return input.like(dtype=dtype or (dtypes.int64 if input.dtype in BOOL else None))

    def compute(self, input: Array, dim: int, dtype: DType | None = None) -> Array:
        return CumSum().compute(converted(input, dtype), dim)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, dim in _lines(draw):
            yield call(draw(shape), dim, draw.choice(None, dtypes.promote(draw.dtype, dtypes.float64)))
        yield call(draw(), -1)
        yield refused("the axis is out of range", draw((2, 3)), 2)


def _running_extreme(x: Array, axis: int, extreme: np.ufunc) -> tuple[Array, Array]:
    lines = _along(x, axis)
    values = extreme.accumulate(lines, -1)
    records = (lines == values) | np.isnan(lines)
    indices = np.maximum.accumulate(records * np.arange(lines.shape[-1]), -1)
    return _back(values, x, axis), _back(indices, x, axis)


@register
class Cummax(Op):
    """The running maxima along `axis`, and where each was last seen. NaN wins."""

    axis: int

    extreme = np.maximum
    index_dtype = dtypes.int64
    dtypes = BOOL + REALS

    def infer(self, input: MetaTensor) -> tuple[MetaTensor, MetaTensor]:
        axis_of(self.axis, input.ndim)
        return input, input.like(dtype=self.index_dtype)

    def compute(self, input: Array) -> tuple[Array, Array]:
        return _running_extreme(input, self.axis, self.extreme)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, axis in _lines(draw):
            yield call(draw(shape), axis=axis)
        yield refused("the axis is out of range", draw((2, 3)), axis=2)


@register
class Cummin(Cummax):
    """The running minima along `axis`, and where each was last seen. NaN wins. The indices are int32."""

    extreme = np.minimum
    index_dtype = dtypes.int32


@register
class CumminExt(Op):
    """`Cummin`, with int64 indices."""

    dtypes = Cummin.dtypes

    def infer(self, input: MetaTensor, dim: int) -> tuple[MetaTensor, MetaTensor]:
        axis_of(dim, input.ndim, "dim")
        return input, input.like(dtype=dtypes.int64)

    def compute(self, input: Array, dim: int) -> tuple[Array, Array]:
        return _running_extreme(input, dim, np.minimum)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in Cummin.samples(draw):
            yield Case((*sample.args, sample.attributes["axis"]), {}, sample.why)
