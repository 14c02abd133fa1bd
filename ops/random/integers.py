"""Which integers a dtype holds exactly, and which ranges of them to try."""

from ..base import *

_DIGITS = {dtypes.bool_: 0, dtypes.bfloat16: 8, dtypes.float16: 11, dtypes.float32: 24, dtypes.float64: 53}


def whole_numbers(dtype: DType) -> tuple[int, int]:
    """The ends of the range in which `dtype` holds every integer."""
    require_dtype(dtype, BOOL + REALS)
    if dtype in _DIGITS:
        return (0 if dtype in BOOL else -(2 ** _DIGITS[dtype])), 2 ** _DIGITS[dtype]
    limits = np.iinfo(dtype.numpy)
    return int(limits.min), int(limits.max)


def require_holds(dtype: DType, low: int, high: int) -> None:
    """`dtype` holds every integer from `low` up to, but without, `high`."""
    least, most = whole_numbers(dtype)
    holds = (least <= low) & (high - 1 <= most)
    require(holds, f"{dtype.name} does not hold the integers from {low} up to {high}")


def sample_ranges(dtype: DType) -> list[tuple[int, int]]:
    """Ranges `(low, high)` of which `dtype` holds both ends.

    Three quarters of the span of a word show the bias of a remainder, and the wider ones a word too short.
    """
    least, most = whole_numbers(dtype)
    most = min(most, 2**63 - 1)  # a bound is an int64
    ranges = [(1, 6), (-7, 4), (least, least + 3), (most - 3, most), (least, most)]
    for span in (3 << bits for bits in (6, 14, 30, 40)):
        ranges.append((0, span) if least == 0 else (-span // 3, span - span // 3))
        ranges += [(least, least + span)] if ranges[-1][1] > most else []
    return [(low, high) for low, high in ranges if least <= low < high <= most]


class InRange(Op):
    """Draws integers from a range. It has a sample for each of `sample_ranges`."""

    @classmethod
    def _sample_between(cls, draw: Draw, x: Array, low: int, high: int) -> Case:
        raise NotImplementedError

    @classmethod
    def sample(cls, draw: Draw, x: Array) -> Case:
        low, high = (0, 2) if draw.dtype in BOOL else (draw.integer(0, 2), draw.integer(3, 100))
        return cls._sample_between(draw, x, low, high)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield from super().samples(draw)
        for low, high in sample_ranges(draw.dtype):
            yield cls._sample_between(draw, draw((20, 150)), low, high)
