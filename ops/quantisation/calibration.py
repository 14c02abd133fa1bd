"""Ascend's ops that fit the 256 levels of int8 to weights or activations that have been seen."""

from ..base import *
from .levels import *

MOST_CANDIDATES = 4096


def _spanning(low: Array, high: Array) -> Levels:
    """Levels from about `low` to `high`, of which zero is one."""
    scale = _usable((high - low) / 255)
    lowest = np.rint(in_steps(low, scale, 255))
    return Levels(scale, lowest, lowest + 255, np.rint)


def _centred(scale: Array) -> Levels:
    return Levels(scale, np.full_like(scale, -128), np.full_like(scale, 127), np.rint)


def _usable(scale: Array) -> Array:
    return np.where(scale < LEAST_SCALE, 1, scale)


@register
class WtsARQ(Op):
    """`w` rounded to 256 levels that hold zero and the range from `w_min` to `w_max`, which broadcast.

    With `offset_flag` they span just that, and else they are -128 to 127 times a scale. A tie goes to the
    even level. An empty range has the scale 1.
    """

    num_bits: Literal[8]
    offset_flag: bool

    dtypes = FLOATS
    omits = ("nan", "special")
    sample_ranks = (1, 4)
    sample_options = {"num_bits": (8,), "offset_flag": (False, True)}
    refused_shapes = {"the range does not broadcast": [(2, 3), (2, 2), (2, 2)]}

    def infer(self, w: MetaTensor, w_min: MetaTensor, w_max: MetaTensor) -> MetaTensor:
        require_rank(w.ndim, w_min=w_min)
        require_broadcasts_to(w.shape, w_min=w_min)
        require_shape(w_min.shape, w_max=w_max)
        return w

    def compute(self, w: Array, w_min: Floats, w_max: Floats) -> Array:
        low, high = np.minimum(double(w_min), 0), np.maximum(double(w_max), 0)
        if self.offset_flag:
            return _spanning(low, high).quantised(w)
        return _centred(_usable(np.maximum(-low / 128, high / 127))).quantised(w)

    @classmethod
    def sample_arguments(cls, draw: Draw, x: Array) -> tuple[Any, ...]:
        shape = tuple(draw.choice(1, 1, size) for size in x.shape)
        ends = draw.choice(*[((-3, 0.5), (0.5, 3))] * 4, ((-3, -1), (-1, 0.5)), ((0, 0), (0, 0)))
        return tuple(draw.between(*end, shape) for end in ends)


@register
class IFMR(Op):
    """The float32 scale and offset with which int8 holds `data` best, by the sum of squared errors.

    `cumsum` is the running total of a histogram from `data_min` to `data_max`. The range starts and ends with
    the first bins that reach `1 - min_percentile` and `max_percentile` of the data. Its end is tried at each
    multiple in `search_range`, both included, `search_step` apart. Without `with_offset`, the offset is 0 and
    the end that is further from zero is level 127.
    """

    min_percentile: Fraction = 0.999999
    max_percentile: Fraction = 0.999999
    search_range: Annotated[tuple[float, ...], POSITIVE] = (0.7, 1.3)
    search_step: PositiveFloat = 0.01
    with_offset: bool = True

    dtypes = FLOATS
    omits = all_but("plain", "spread", "large")
    error_scale = "element"
    longest_axis = 4200  # each candidate takes a pass over the data
    sample_options = {
        "min_percentile": (..., 0.83),
        "max_percentile": (..., 0.71),
        "search_range": ((0.9, 1.12), (0.5, 0.98)),
        "search_step": (0.05, 0.13),
        "with_offset": (False, True),
    }

    def validate(self) -> None:
        ends = self.search_range
        require(len(ends) == 2 and ends[0] <= ends[1], f"`search_range` must be (low, high), but is {ends}")
        is_few = ends[1] - ends[0] < MOST_CANDIDATES * self.search_step
        require(is_few, f"`search_step` gives more than {MOST_CANDIDATES} candidates")

    def infer(
        self, data: MetaTensor, data_min: MetaTensor, data_max: MetaTensor, cumsum: MetaTensor
    ) -> tuple[MetaTensor, MetaTensor]:
        require_shape((1,), data_min=data_min, data_max=data_max)
        require_rank(1, cumsum=cumsum)
        require(data.size * cumsum.size != 0, "`data` and `cumsum` must not be empty")
        return MetaTensor(dtypes.float32, (1,)), MetaTensor(dtypes.float32, (1,))

    def compute(self, data: Array, data_min: Array, data_max: Array, cumsum: Indices) -> tuple[Array, Array]:
        low, high = (
            data_min + np.mean(cumsum / data.size < share) * (double(data_max) - data_min)
            for share in (1 - self.min_percentile, self.max_percentile)
        )
        first, last = self.search_range
        steps = int((last - first) / self.search_step + 1e-4)  # rounding must not lose the last one
        factors = first + self.search_step * np.arange(steps + 1)
        if self.with_offset:
            candidates = [_spanning(np.minimum(low, 0), np.maximum(high, 0) * each) for each in factors]
        else:
            candidates = [_centred(np.maximum(abs(low), abs(high)) * each / 127) for each in factors]
        best = min(candidates, key=lambda levels: _squared_error(double(data).ravel(), levels))
        return best.scale, -128 - best.lowest

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for shape, bins in ((40,), 8), ((3, 67), 128), ((2, 3, 4, 5), 33), ((9, 7), 16):
            x = draw(shape)
            ends = (end(double(x)).reshape(1).astype(x.dtype) for end in (np.min, np.max))
            totals = np.histogram(double(x), bins)[0].cumsum().astype(np.int32)
            yield call(x, *ends, totals, **cls.sample_attributes(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield next(cls.samples(draw)).refused("the minimum is two numbers", draw((40,)), draw((2,)))


def _squared_error(x: Array, levels: Levels) -> float:
    """A tie is as far from either level, so it needs no care."""
    errors = levels.level(x / levels.scale) * levels.scale - x
    return float(errors @ errors)
