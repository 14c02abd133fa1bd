"""Ops that make evenly spaced numbers."""

from ..base import *

Real = int | float


def _dtype_of(*bounds: Real) -> DType:
    if any(isinstance(bound, float) for bound in bounds):
        return dtypes.float32
    if any(bound is UNKNOWN for bound in bounds):
        raise Undecided  # it may turn out to be a float
    return dtypes.int64


def _count(start: Real, end: Real, step: Real, precision: DType = dtypes.float64) -> int:
    """`ceil((end - start) / step)`. As in MindSpore, floats are rounded to `precision` at every step."""
    if start is UNKNOWN or end is UNKNOWN or step is UNKNOWN:
        return UNKNOWN
    require(step != 0, "the step must not be 0")
    require(all(map(math.isfinite, (start, end, step))), "the start, the end and the step must be finite")
    require(
        start == end or (start < end) == (step > 0), f"a step of {step} leads from {start} away from {end}"
    )
    if isinstance(start + end + step, int):
        return int(-((start - end) // step))
    with np.errstate(all="ignore"):
        first, limit, stride = cast((start, end, step), precision)
        count = (limit - first) / stride
    require(np.isfinite(count), f"the steps of {step} from {start} to {end} overflow {precision.name}")
    return math.ceil(count)


def _counted_in(x: Array) -> DType:
    """The precision of a count. A half float would miss steps from 257 or 2,049 on."""
    return dtypes.promote(dtypes.dtype(x.dtype), dtypes.float32)


def _steps(start: Real, step: Real, count: int) -> Array:
    """`start + i * step`. Each is rounded once, and integers are exact."""
    if isinstance(start + step, int):  # modulo 2**64, which works for both int64 and uint64
        return np.arange(count) * cast(step, dtypes.int64) + cast(start, dtypes.int64)
    return np.arange(count) * float(step) + start


def _bounds(draw: Draw) -> list[tuple[Real, Real, Real]]:
    start = draw.integer(1, 9)
    bounds: list[tuple[Real, Real, Real]] = [(0, 67, 1), (start, start + 7, 3), (start, start + 6, 2)]
    if draw.dtype.kind != "u":
        bounds.append((start, -start, -2))
    if draw.dtype.kind == "f":
        return [(a / 4, b / 4, c / 4) for a, b, c in bounds]
    return bounds + [(2**53 + 1, 2**53 + 9, 3)] * (draw.dtype.itemsize == 8)


class Stepping(Op):
    """Takes a start, an end and a step as Python numbers."""

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (
            by_name(cls, call(*bounds), dtype=draw.choice(None, draw.dtype)) for bounds in _bounds(draw)
        )
        yield by_name(cls, call(0, 5, 1), dtype=draw.dtype)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the step is zero", 0, 5, 0)
        yield refused("the step leads away from the end", 0, 5, -1)


@register
class Range(Stepping):
    """`start + i * step` for each `i` before `end` is reached: in int64 for ints, and otherwise in float32.

    There are `ceil((end - start) / step)` numbers. As in MindSpore, floats count them in float32, so that
    rounding may let `end` itself in; and `maxlen` sets no limit.
    """

    maxlen: PositiveInt = 1000000

    dtypes = (dtypes.int64, dtypes.float32)

    def infer(self, start: Real, end: Real, step: Real) -> MetaTensor:
        return MetaTensor(_dtype_of(start, end, step), (_count(start, end, step, dtypes.float32),))

    def compute(self, start: Real, end: Real, step: Real) -> Array:
        return _steps(start, step, _count(start, end, step, dtypes.float32))


@register
class Arange(Stepping):
    """`Range` in `dtype`, if that is given. The number of steps is computed in float64."""

    dtypes = REALS

    def infer(self, start: Real, end: Real, step: Real, dtype: DType | None) -> MetaTensor:
        return MetaTensor(dtype or _dtype_of(start, end, step), (_count(start, end, step),))

    def compute(self, start: Real, end: Real, step: Real, dtype: DType | None = None) -> Array:
        return _steps(start, step, _count(start, end, step))


@register
class RangeV2(Op):
    """`Range` of three 0-d tensors, in their dtype."""

    maxlen: PositiveInt = 1000000

    dtypes = REALS
    widens = False

    def infer(self, start: MetaTensor, limit: MetaTensor, delta: MetaTensor) -> MetaTensor:
        require_single(start=start, limit=limit, delta=delta)
        return start.like((UNKNOWN,))

    def compute(self, start: Array, limit: Array, delta: Array) -> Array:
        count = _count(start.item(), limit.item(), delta.item(), _counted_in(start))
        allowed().check_elements(count)
        return _steps(start.item(), delta.item(), count)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(*cast(bounds, draw.dtype)) for bounds in _bounds(draw))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("the step is zero", *cast((0, 5, 0), draw.dtype))


@register
class RaggedRange(Op):
    """Where each of several ranges begins and the last one ends, and all their numbers in one vector.

    A range whose step leads away from its limit is empty.
    """

    Tsplits: DType

    dtypes = SIGNED + FLOATS
    widens = False

    def validate(self) -> None:
        require(self.Tsplits in INDEX_DTYPES, "`Tsplits` must be int32 or int64", TypeError)

    def infer(self, starts: MetaTensor, limits: MetaTensor, deltas: MetaTensor) -> tuple[MetaTensor, ...]:
        require_rank((0, 1), starts=starts, limits=limits, deltas=deltas)
        (count,) = broadcast((1,), starts.shape, limits.shape, deltas.shape)
        return MetaTensor(self.Tsplits, (count + 1,)), starts.like((UNKNOWN,))

    def compute(self, starts: Array, limits: Array, deltas: Array) -> tuple[Array, ...]:
        precision, is_float = _counted_in(starts), dtypes.dtype(starts.dtype) in FLOATS
        wide = dtypes.float64 if is_float else dtypes.int64
        starts, limits, deltas = (cast(x, wide).ravel() for x in np.broadcast_arrays(starts, limits, deltas))
        require(deltas.all(), "`deltas` must not hold a 0")
        require(np.isfinite([starts, limits, deltas]).all(), "the ranges must be finite")
        if is_float:  # the quotient is rounded like the data, where 0.3 / 0.1 is 3
            counts = np.ceil(cast((limits - starts) / deltas, precision)).clip(0)
        else:  # in Python's integers, since a span may not fit in 64 bits
            counts = (-((starts.astype(object) - limits) // deltas)).clip(0)
        allowed().check_elements(int(min(counts.sum(dtype=np.float64), 2.0**64)))
        counts = counts.astype(np.int64)
        splits, rows = np.cumsum(np.append(0, counts)), np.repeat(np.arange(len(counts)), counts)
        return splits, starts[rows] + (np.arange(len(rows)) - splits[rows]) * deltas[rows]

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        columns = cast([*_bounds(draw), (3, 3, 1), (5, 1, 1)], draw.dtype).T
        yield from (call(*columns[:, start:], Tsplits=draw.choice(*INDEX_DTYPES)) for start in (0, 2))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield refused("a step is zero", *cast([[0], [5], [0]], draw.dtype), Tsplits=dtypes.int32)


def _spaced(start: Any, end: Any, count: int) -> Array:
    """`count` numbers from `start` to `end`, in double precision. Both ends are exact."""
    fractions = np.arange(count) / max(count - 1, 1)
    half_span = end / 2 - start / 2  # the whole span may overflow
    from_start, from_end = start + half_span * (2 * fractions), end - half_span * (2 - 2 * fractions)
    between = np.where(fractions < 0.5, from_start, from_end)
    return np.select([fractions == 0, fractions == 1], [start, end], between)


@register
class LinSpace(Op):
    """`num` evenly spaced numbers from `start` to `stop`, both included. One number is `start`."""

    dtypes = INEXACT
    omits = ("nan", "special")

    def infer(self, start: MetaTensor, stop: MetaTensor, num: int) -> MetaTensor:
        require_single(start=start, stop=stop)
        return start.like((num,))

    def compute(self, start: Array, stop: Array, num: PositiveInt) -> Array:
        return _spaced(start.item(), stop.item(), num)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw(()), draw(()), num) for num in (1, 2, 5, 10, 131))


@register
class LinSpaceExt(Op):
    """`LinSpace` between two numbers, in `dtype` or float32. Integers are truncated toward zero."""

    dtypes = SIGNED + FLOATS

    def infer(self, start: Real, end: Real, steps: int, dtype: DType | None) -> MetaTensor:
        return MetaTensor(dtype or dtypes.float32, (steps,))

    def compute(self, start: Real, end: Real, steps: Count, dtype: DType | None = None) -> Array:
        if dtype in dtypes.INTS:  # multiplying first keeps a whole number whole, which truncation needs
            return start + np.arange(steps) * float(end - start) / max(steps - 1, 1)
        return _spaced(start, end, steps)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from (call(draw.number(), 10, steps, draw.choice(None, draw.dtype)) for steps in (1, 2, 5, 67))


@register
class LogSpace(Op):
    """`base` to the power of each of `steps` evenly spaced numbers from `start` to `end`, in `dtype`."""

    steps: Count = 10
    base: Real = 10
    dtype: DType = dtypes.float32

    dtypes = FLOATS

    def validate(self) -> None:
        require_dtype(self.dtype, FLOATS)

    def infer(self, start: MetaTensor, end: MetaTensor) -> MetaTensor:
        require_single(start=start, end=end)
        return MetaTensor(self.dtype, (self.steps,))

    def compute(self, start: Array, end: Array) -> Array:
        return float(self.base) ** _spaced(start.item(), end.item(), self.steps)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        for steps in (0, 1, 2, 7, 67):
            yield call(*draw.between(-3, 3, (2,)), steps=steps, base=draw.choice(2, 3, 10), dtype=draw.dtype)
        yield call(*draw.between(-3, 3, (2,)))
