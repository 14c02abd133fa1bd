"""The arithmetic of pooling. A pool is a box, so it is reduced one axis at a time.

Sliding, adaptive and fractional pooling differ only in where their bins lie along each axis.
"""

from functools import cached_property, reduce

from ..base import *
from .windows import Slide


@attrs.frozen(eq=False, slots=False)
class Bins:
    """The ranges `starts[i]:stops[i]:step` of an axis of `size` elements. They may overlap."""

    size: int
    starts: Array
    stops: Array
    step: int = 1

    @classmethod
    def sliding(cls, slide: Slide) -> "Bins":
        """The windows without their padding."""
        starts = slide.starts
        first = np.where(starts < 0, starts % slide.dilation, starts)
        stops = np.clip(starts + slide.span, 0, slide.size)
        return cls(slide.size, np.minimum(first, stops), stops, min(slide.dilation, slide.size + 1))

    @classmethod
    def adaptive(cls, size: int, count: int) -> "Bins":
        """The elements that each of `count` equal parts of the axis touches."""
        edges = np.arange(count + 1) * size
        return cls(size, edges[:-1] // count, -(-edges[1:] // count))

    @cached_property
    def lengths(self) -> Array:
        return -((self.starts - self.stops) // self.step)

    def transposed(self) -> "Bins":
        """For each element, the bins that hold it."""
        elements = np.arange(self.size)
        first, stop = (np.searchsorted(edges, elements, "right") for edges in (self.stops, self.starts))
        return Bins(len(self.starts), first, stop)

    @cached_property
    def _are_long(self) -> bool:
        """Whether it is quicker to go bin by bin than tap by tap."""
        return self.starts.ndim == 1 and self.lengths.max(initial=0) > max(len(self.starts), 16)

    def _each(self, fold: Callable[[Array, int], Array], x: Array, axis: int) -> Array:
        """`fold(part, axis)` for the part of `x` in each bin, stacked along `axis`."""
        rest = (slice(None),) * (-1 - axis)
        parts = (
            x[(..., slice(start, stop, self.step), *rest)] for start, stop in zip(self.starts, self.stops)
        )
        return np.stack([fold(part, axis) for part in parts], axis)

    def sum(self, x: Array, axis: int) -> Array:
        if self._are_long:
            return self._each(np.sum, x, axis)
        total, lengths = 0, self.lengths
        for offset, tap in enumerate(self._taps(x, axis)):
            tap.swapaxes(axis, 0)[lengths <= offset] = 0
            total += tap
        return np.asarray(total)

    def max(self, x: Array, axis: int) -> Array:
        return self._each(np.max, x, axis) if self._are_long else reduce(np.maximum, self._taps(x, axis))

    def argmax(self, x: Array, axis: int) -> tuple[Array, Array]:
        """The maximum of each bin, and the position along the axis where it first occurs."""
        if self._are_long:
            best, offsets = self._each(np.max, x, axis), self._each(np.argmax, x, axis)
        else:
            best, offsets = _first_maximum(self._taps(x, axis))
        return best, _along(self.starts, axis) + offsets * self.step

    def _taps(self, x: Array, axis: int) -> Iterator[Array]:
        """The first element of every bin, then the second, and so on. A shorter bin repeats its last."""
        x, lengths = np.ascontiguousarray(x), self.lengths
        for offset in range(lengths.max(initial=1)):
            positions = self.starts + np.minimum(offset, lengths - 1) * self.step
            if positions.ndim == 1:
                yield x.take(positions, axis, mode="clip")
            else:
                yield np.take_along_axis(x, _along(positions, axis), axis)


Pools = Sequence[Bins]
"""Bins for each of the last axes of a tensor."""


def _axes(pools: Pools) -> list[tuple[int, Bins]]:
    return list(enumerate(pools, -len(pools)))


def _along(values: Array, axis: int) -> Array:
    """`values` with its last axis laid along `axis`, which counts from the end."""
    return values.reshape(values.shape + (1,) * (-1 - axis))


def volumes(pools: Pools) -> Array:
    """The number of elements in each pool."""
    return reduce(np.multiply.outer, [bins.lengths for bins in pools])


def sums(x: Array, pools: Pools) -> Array:
    if not x.size:
        return np.zeros((*x.shape[: -len(pools)], *(bins.starts.shape[-1] for bins in pools)), x.dtype)
    # Axes that shrink go first, so that no step is larger than both `x` and the result.
    for axis, bins in sorted(_axes(pools), key=lambda each: each[1].starts.shape[-1] > each[1].size):
        x = bins.sum(x, axis)
    return x


def means(x: Array, pools: Pools, divisors: Array) -> Array:
    return sums(x, pools) / divisors.astype(x.dtype)


def spread(dy: Array, pools: Pools, divisors: Array) -> Array:
    """The transpose of `means`."""
    return sums(dy / divisors.astype(dy.dtype), [bins.transposed() for bins in pools])


def maxima(x: Array, pools: Pools) -> Array:
    _require_filled(pools)
    for axis, bins in _axes(pools):
        x = bins.max(x, axis)
    return x


def argmaxima(x: Array, pools: Pools) -> tuple[Array, Array]:
    """The maxima, and the flat position of each in the pooled axes. The first of equals wins, as does NaN."""
    _require_filled(pools)
    positions, weight = None, 1
    for axis, bins in reversed(_axes(pools)):  # the last axis first, so that "first" is in row-major order
        x, chosen = bins.argmax(x, axis)
        positions = (
            chosen if positions is None else np.take_along_axis(positions, chosen, axis) + chosen * weight
        )
        weight *= bins.size
    return x, np.asarray(positions)


def _first_maximum(taps: Iterator[Array]) -> tuple[Array, Array]:
    best = next(taps)
    offsets = np.zeros(best.shape, np.int32)
    for offset, tap in enumerate(taps, 1):
        better = ~(tap <= best) & (best == best)
        offsets = np.maximum(offsets, better * np.int32(offset))  # many times as fast as a masked write
        best = np.maximum(best, tap)
    return best, offsets


def _require_filled(pools: Pools) -> None:
    require(all(bins.lengths.all() for bins in pools), "a window holds only padding, so it has no maximum")


def flattened(x: Array, rank: int) -> Array:
    """`x` as a matrix with a column for each element of its last `rank` axes."""
    return x.reshape(math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:]))


def flat_positions(positions: Array, shape: Shape, rank: int) -> Array:
    """From positions in the last `rank` axes of a tensor of `shape`, to positions in the whole of it."""
    area, rows = math.prod(shape[-rank:]), flattened(positions, rank)
    in_range(rows, area, what="a position")
    return (rows + area * np.arange(len(rows))[:, None]).reshape(positions.shape)


def gathered(x: Array, positions: Array, rank: int) -> Array:
    """The elements of `x` at flat positions in its last `rank` axes."""
    return x.take(flat_positions(positions, x.shape, rank))


def scattered(dy: Array, positions: Array, shape: Shape, rank: int) -> Array:
    """The transpose of `gathered`: what goes to one position adds up."""
    dx = np.zeros(math.prod(shape), dy.dtype)
    np.add.at(dx, flat_positions(positions, shape, rank).ravel(), dy.ravel())
    return dx.reshape(shape)


def names_last_nan(pool: Callable[[Array], tuple[Array, Array]], result: Any, x: Array) -> bool | None:
    """For `admits`: of several NaN in a bin, the last may be named, as MindSpore and PyTorch do."""
    if not (is_nan := np.isnan(widened(x))).any():
        return None
    y, first = pool(widened(x))
    last = np.where(np.isnan(y), pool(np.where(is_nan, np.arange(x.size).reshape(x.shape), -1))[1], first)
    return (np.array_equal(widened(result[0]), y, equal_nan=True) and np.array_equal(result[1], last)) or None
