"""Histograms and other counts."""

from ..base import *


def _tally(bins: Array, weights: Array | None, size: int) -> Array:
    """The count, or the total weight, of each of the bins below `size`."""
    require(bins.min(initial=0) >= 0, f"a bin cannot be negative, but got {bins.min(initial=0)}")
    inside = bins < size
    if weights is None:
        return np.bincount(bins[inside], minlength=size)
    totals = np.zeros(size, accumulator(weights))  # np.bincount would take int64 through float64
    np.add.at(totals, bins[inside], widest(weights[inside]))
    return totals


def _equal_bins(x: Array, low: float, high: float, count: int) -> Array:
    """The counts of equal bins from `low` to `high`. A value outside goes into the nearest bin."""
    require(np.isfinite([low, high]).all(), f"the range [{low}, {high}] is not finite")
    if np.isinf((high - low) * count):
        x, low, high = x / 2.0**64, low / 2.0**64, high / 2.0**64
    bins = ((x - low) * count / (high - low)).clip(0, count - 1)
    return np.bincount(bins.astype(np.int64), minlength=count)


def _numbers(x: Array) -> Array:
    return double(x[~np.isnan(x)])


def histogram(x: Array, count: int, low: float, high: float) -> Array:
    x = _numbers(x)
    if low == high and x.size:
        low, high = x.min(), x.max()
    if low == high and np.isfinite(low):  # all elements lie in the middle of the range
        return _equal_bins(x - low, -1, 1, count)
    return _equal_bins(x[(x >= low) & (x <= high)], low, high, count)


def _sample_range(draw: Draw) -> tuple[int, float, float]:
    """A count of bins and a range, whose edges are exact in every float dtype."""
    count, low = draw.choice(1, 2, 4, 8), float(draw.integer(-3, 0))
    return count, low, low + draw.choice(2, 4, 8)


@register
class Histogram(Op):
    """The counts in `bins` equal bins from `min` to `max`, or if those are equal, over the data's range.

    The last bin includes `max`. NaN and values outside the range are not counted. Integers give int32, and
    float16 gives float32.
    """

    bins: PositiveInt = 100
    min: float = 0.0
    max: float = 0.0

    dtypes = REALS

    def validate(self) -> None:
        require(self.min <= self.max, f"`min` must not exceed `max`, but got {self.min} and {self.max}")

    def infer(self, x: MetaTensor) -> MetaTensor:
        return x.like(
            (self.bins,), dtypes.int32 if x.dtype in INTS else dtypes.promote(x.dtype, dtypes.float32)
        )

    def compute(self, x: Array) -> Array:
        return histogram(x, self.bins, self.min, self.max)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in draw.shapes(max_rank=3):
            bins, low, high = _sample_range(draw)
            yield call(draw(shape), bins=bins, min=low, max=high)
        yield call(draw.plain((3, 7)), bins=4, min=0.0, max=0.0)
        yield call(draw.between(2, 2, (3,)), bins=4, min=0.0, max=0.0)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the range is reversed", draw((3,)), bins=2, min=3.0, max=1.0)


@register
class HistcExt(Op):
    """`Histogram` with arguments for attributes. The counts have the dtype of `input`."""

    dtypes = REALS

    def infer(self, input: MetaTensor, bins: int, min: float, max: float) -> MetaTensor:
        require(min <= max, f"`min` must not exceed `max`, but got {min} and {max}")
        return input.like((bins,))

    def compute(self, input: Array, bins: PositiveInt = 100, min: float = 0, max: float = 0) -> Array:
        return histogram(input, bins, min, max)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for sample in *Histogram.samples(draw), *Histogram.refusals(draw):
            yield Case((*sample.args, *sample.attributes.values()), {}, sample.why)


@register
class HistogramFixedWidth(Op):
    """The counts in `nbins` equal bins over `range`. An outlier goes into the nearest, NaN into none."""

    nbins: PositiveInt
    dtype: Annotated[Literal["int32"], Codes({3: "int32"})] = "int32"

    dtypes = REALS
    sample_ranks = (0, 3)

    def infer(self, x: MetaTensor, range: MetaTensor) -> MetaTensor:
        require_shape((2,), range=range)
        return MetaTensor(dtypes.int32, (self.nbins,))

    def compute(self, x: Array, range: Array) -> Array:
        low, high = double(range)
        require(low < high, f"`range` must be increasing, but is [{low}, {high}]")
        return _equal_bins(_numbers(x), low, high, self.nbins)

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        count, low, high = _sample_range(draw)
        ends = (1, 1 + high - low) if draw.dtype in UNSIGNED else (low, high)
        return call(x, cast(ends, draw.dtype), nbins=count)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the range is reversed", draw((3,)), cast([3, 1], draw.dtype), nbins=2)


@register
class Bincount(Op):
    """The total weight of each value of `array` below `size`. With empty `weights`, each weighs 1."""

    dtypes = REALS

    def infer(self, array: MetaTensor, size: int, weights: MetaTensor) -> MetaTensor:
        if weights.size != 0:
            require_shape(array.shape, weights=weights)
        return weights.like((size,))

    def compute(self, array: Indices, size: Count, weights: Array) -> Array:
        return _tally(array, weights if weights.size else None, size)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape in (*draw.shapes(1, 3), (2999,)):
            array, size = cast(draw.indices(shape, 6), dtypes.int32), np.array(draw.integer(1, 8), np.int32)
            yield call(array, size, draw(shape if draw.flag() or array.size > 99 else (0,)))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a value is negative", np.array([1, -1], np.int32), np.array(3, np.int32), draw((2,)))


@register
class BincountExt(Op):
    """How often each value occurs, as int64, or its total weight: float32 for such weights, else float64."""

    dtypes = REALS

    def infer(self, input: MetaTensor, weights: MetaTensor | None, minlength: int) -> MetaTensor:
        require_rank(1, input=input)
        if weights is None:
            return MetaTensor(dtypes.int64, (UNKNOWN,))
        require_shape(input.shape, weights=weights)
        return MetaTensor(dtypes.float32 if weights.dtype is dtypes.float32 else dtypes.float64, (UNKNOWN,))

    def compute(self, input: Indices, weights: Array | None = None, minlength: Count = 0) -> Array:
        size = max(int(input.max(initial=-1)) + 1, minlength)
        allowed().check_elements(size)
        return _tally(input, None if weights is None else double(weights), size)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for size in 1, 7, 2999:
            yield call(draw.indices((size,), 6), draw((size,)), draw.integer(0, 9))
        yield call(draw.indices((67,), 9))
        yield call(draw.indices((0,), 9))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a value is negative", np.array([1, -1]))


@register
class EqualCount(Op):
    """The number of positions at which `x` equals `y`, with shape (1,) and their dtype."""

    dtypes = REALS
    sample_ranks = (1, 3)
    refused_shapes = {"the shapes differ": [(3,), (4,)]}

    def infer(self, x: MetaTensor, y: MetaTensor) -> MetaTensor:
        require_shape(x.shape, y=y)
        return x.like((1,))

    def compute(self, x: Array, y: Array) -> Array:
        return np.array([np.count_nonzero(x == y)])

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        return (np.where(draw.mask(x.shape), x, draw(x.shape)),)
