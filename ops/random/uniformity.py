"""Statistical tests of whether numbers are independent and uniform in [0, 1].

Each test rejects correct draws with a probability of at most `RISK`, at every size. No bound is asymptotic,
and a test that compares many counts divides its risk among them. A call runs at most 20 tests.
"""

import functools

from ..base import *

RISK = 5e-11
_GRID = 2**15
"""Draws are counted in this many equal cells."""


@attrs.frozen
class Draws:
    """Numbers that should be independent and uniform, of which each is known to lie from `low` to `high`.

    A test rejects them only if it would wherever they lay in these ranges. So rounding adds no risk.
    """

    low: Array
    high: Array
    split: float = 0.5
    """The point that says most about a draw, such as where a Bernoulli draw turns from 0 to 1."""


def own_generator() -> "np.random.Generator":
    """The tests' own random numbers must be independent of the draws, so no kernel should have this seed."""
    return np.random.default_rng(list(b"jitter"))


def allowance(comparisons: int) -> float:
    """The surprise, as `-log(probability)`, that each of so many comparisons may show."""
    return math.log(max(comparisons, 1) / RISK)


def counts_fit(least: Array, most: Array, trials: Array | int, chance: Array | float) -> bool:
    """Whether binomial counts can each lie from `least` to `most`, by Chernoff's bound."""
    from scipy.special import rel_entr

    expected = trials * np.asarray(chance)
    nearest = np.clip(expected, np.maximum(least, 0), most)
    surprise = rel_entr(nearest, expected) + rel_entr(trials - nearest, trials - expected)
    return bool((surprise <= allowance(2 * surprise.size)).all())


def look_random(draws: Draws) -> bool:
    return look_uniform(draws) and look_independent(draws)


def look_uniform(draws: Draws) -> bool:
    """The five tests that ignore the order."""
    count = draws.low.size
    if not count:
        return True
    least, most = _below_each_edge(draws.high), _below_each_edge(draws.low)
    at_split = (np.array(np.count_nonzero(ends < draws.split)) for ends in (draws.high, draws.low))
    fine = np.arange(0, _GRID + 1, _GRID // 2048)
    starts, stops = _ranges()
    return (
        counts_fit(*at_split, count, draws.split)  # pyright: ignore[reportCallIssue]
        and _ranges_fit(least, most, starts, stops)
        and _ranges_fit(least, most, fine[:-1], fine[1:])
        and _moments_fit(least, most)
        and not _too_even(least, most)
    )


def look_independent(draws: Draws) -> bool:
    """The two tests of the order."""
    return not draws.low.size or (_parts_fit(draws) and _lags_fit(draws))


def _below_each_edge(values: Array) -> Array:
    cells = (values.ravel() * _GRID).astype(np.intp)
    counts = np.bincount(cells.clip(0, _GRID - 1, out=cells), minlength=_GRID)
    return np.concatenate([[0], counts.cumsum()])


@functools.cache
def _edges() -> Array:
    """Edges of cells, an eighth of a standard deviation apart for a normal law, so close in the tails."""
    from scipy.special import ndtr

    return np.unique(np.rint(ndtr([-np.inf, *np.linspace(-4, 4, 65), np.inf]) * _GRID).astype(np.intp))


@functools.cache
def _ranges() -> tuple[Array, Array]:
    first, second = np.triu_indices(len(_edges()), 1)
    return _edges()[first], _edges()[second]


def _ranges_fit(least: Array, most: Array, starts: Array, stops: Array) -> bool:
    inside = least[stops] - most[starts], most[stops] - least[starts]
    return counts_fit(*inside, int(most[-1]), (stops - starts) / _GRID)


@functools.cache
def _scores() -> tuple[Array, Array, Array]:
    """Scores for the ranges between `_edges`, and slopes with the scores' cumulant functions at each.

    They are the first four Hermite polynomials of a normal quantile, with either sign.
    """
    from scipy.special import logsumexp, ndtri

    edges = _edges() / _GRID
    scores = np.polynomial.hermite_e.hermevander(ndtri((edges[1:] + edges[:-1]) / 2), 4).T[1:]
    scores, slopes = np.concatenate([scores, -scores]), np.geomspace(1e-5, 10, 120)
    cumulants = logsumexp(slopes[:, None, None] * scores + np.log(np.diff(edges)), axis=2)
    return scores, slopes[:, None], np.asarray(cumulants)


def _moments_fit(least: Array, most: Array) -> bool:
    """Chernoff's bound on sums that show a small error of the mean, spread, skewness or kurtosis."""
    (scores, slopes, cumulants), inner, count = _scores(), _edges()[1:-1], most[-1]
    steps = np.diff(scores)
    lowest = count * scores[:, -1] - np.maximum(steps * least[inner], steps * most[inner]).sum(1)
    return bool((slopes * lowest - count * cumulants <= allowance(len(scores))).all())


def _too_even(least: Array, most: Array, cells: int = 64) -> bool:
    """Whether equal cells are filled more evenly than chance fills them.

    The probability is at most that of the likeliest counts, times the number of counts that are as even.
    That number is at most the volume of a ball, in the `cells - 1` dimensions that a fixed total leaves.
    """
    least, most, count = least[:: _GRID // cells], most[:: _GRID // cells], int(most[-1])
    share, free = count / cells, cells - 1
    furthest = np.maximum(most[1:] - least[:-1] - share, share - (least[1:] - most[:-1]))
    radius = float(np.linalg.norm(furthest)) + math.sqrt(cells) / 2
    volume = free / 2 * math.log(math.pi * radius**2) - math.lgamma(free / 2 + 1) - math.log(cells) / 2
    likeliest = math.lgamma(count + 1) - cells * math.lgamma(share + 1) - count * math.log(cells)
    return volume + likeliest < math.log(RISK)


def _part_counts(hits: Array, block: int = 32) -> Iterator[tuple[Array, Array | int]]:
    """The hits and the size of parts: blocks of each power of two, tails, and slices across each axis."""
    flat = hits.ravel()
    edges = np.append(np.arange(0, flat.size, block), flat.size)
    before = np.append(0, np.add.reduceat(flat, edges[:-1], dtype=np.uint8).cumsum(dtype=np.int64))
    yield before[-1] - before[:-1], flat.size - edges[:-1]
    for power in range(len(edges).bit_length()):
        yield np.diff(before[:: 2**power]), np.diff(edges[:: 2**power])
    for length in hits.shape if hits.ndim > 1 else ():
        hits = hits.reshape(length, -1)
        if flat.size >= block * length:
            yield hits.sum(1, dtype=np.int32), flat.size // length
        hits = hits.sum(0, dtype=np.int32)


def _parts_fit(draws: Draws) -> bool:
    """Hoeffding's bound on how much of a part lies in the lower, upper, inner or outer half of the range."""
    low, high = draws.low, draws.high
    halves = high < 0.5, low > 0.5, (low > 0.25) & (high < 0.75), (high < 0.25) | (low > 0.75)
    parts = [part for hits in halves for part in _part_counts(hits)]
    limit = allowance(sum(counts.size for counts, _ in parts))
    return all((counts - size / 2 <= np.sqrt(size * (limit / 2))).all() for counts, size in parts)


def _lags_fit(draws: Draws) -> bool:
    """Bernstein's bound on the autocorrelation, at every lag, of whether a draw is below `split`."""
    from scipy import fft

    count, split = draws.low.size, draws.split
    below = draws.high.ravel() < split
    unsure = np.flatnonzero((draws.low.ravel() < split) & ~below)
    length = fft.next_fast_len(2 * count, real=True)
    spectrum: Any = fft.rfft(below.astype(np.float32) - np.float32(split), length)
    spectrum *= spectrum.conj()
    sums = abs(np.asarray(fft.irfft(spectrum, length, overwrite_x=True))[1:count])
    # Products of fair signs are independent. Others form two independent sets, which costs a factor of 2.
    limit, largest = allowance(2 * count) * (1 if split == 0.5 else 2), max(split, 1 - split)
    linear, pairs = limit * largest**2 / 3, np.arange(count - 1, 0, -1, dtype=np.float32)
    bound = np.sqrt(pairs * (2 * limit * (split * (1 - split)) ** 2) + linear**2) + (linear + 1e-6 * count)
    suspects = np.flatnonzero(sums > bound)
    lags = suspects + 1
    doubtful = np.searchsorted(unsure, count - lags) + len(unsure) - np.searchsorted(unsure, lags)
    return bool((sums[suspects] <= bound[suspects] + largest * doubtful).all())


def runs_fit(values: Array, chances: Array) -> bool:
    """Whether no run of equal values is too long, given at most how likely each value was."""
    values = values.ravel()
    repeats = np.flatnonzero(values[1:] == values[:-1]) + 1
    if not repeats.size:
        return True
    starts = np.flatnonzero(np.diff(repeats, prepend=-1) > 1)
    return bool(-np.add.reduceat(np.log(chances.ravel()[repeats]), starts).min() <= allowance(values.size))


def is_permutation(order: Array) -> bool:
    """Whether `order` holds 0 to `len(order) - 1`, and could have been picked evenly from all such orders."""
    count, places = len(order), np.arange(len(order))
    if not ((order >= 0) & (order < count) & (order == np.floor(order))).all():
        return False
    order = order.astype(np.intp)
    if not np.bincount(order, minlength=count).all():
        return False
    # Each kind of coincidence happens `k` times with a probability of at most `1 / k!`.
    steps = np.diff(order)
    coincidences = max(map(np.count_nonzero, (order == places, steps == 1, steps == -1)))
    # Both numbers are distributed as sums of independent bits, so Hoeffding's bound holds.
    rises = np.array([np.count_nonzero(steps > 0), np.count_nonzero(order > places)])
    # Sorted uniform numbers in a random order are independent.
    sums = own_generator().standard_exponential(count + 1).cumsum()
    values = sums[order] / sums[-1]
    return (
        math.lgamma(coincidences + 1) <= allowance(3)
        and bool((abs(rises - (count - 1) / 2) <= math.sqrt(count * allowance(4) / 2) + 0.5).all())
        and look_independent(Draws(values, values))
    )


def is_subset(chosen: Array, total: int) -> bool:
    """Whether these distinct numbers, in any order, could have been picked evenly from 0 to `total - 1`."""
    gaps = np.diff(np.sort(chosen), prepend=-1, append=total)
    if (gaps <= 0).any():
        return False
    sums = own_generator().standard_gamma(gaps).cumsum()
    values = sums[:-1] / sums[-1]  # those of `total` sorted uniform numbers that were chosen
    return look_uniform(Draws(values, values))


def is_shuffle(after: Array, before: Array) -> bool:
    """Whether `after` could be the rows of `before` in random order. Rows may be equal."""
    if not before.size:
        return True
    count, new, old = len(before), _row_keys(after), _row_keys(before)
    mixed = own_generator().permutation(count)  # equal rows are matched at random
    sources, targets = mixed[np.argsort(old[mixed])], np.argsort(new)
    ranked = old[sources]
    if not np.array_equal(ranked, new[targets]):
        return False
    order, chances = np.empty(count, np.intp), np.empty(count)
    order[targets] = sources
    copies = np.diff(np.flatnonzero(ranked[1:] != ranked[:-1]), prepend=-1, append=count - 1)
    chances[sources] = np.repeat(copies / count, copies)
    # Chatterjee's bound on how many of the first or last rows are as they were.
    lengths = [count >> power for power in range(count.bit_length())]
    ends = [end for length in lengths for end in (slice(length), slice(-length, None))]
    same, limit = new == old, allowance(len(ends))
    found, expected = np.array([(np.count_nonzero(same[end]), chances[end].sum()) for end in ends]).T
    return bool((found - expected <= limit + np.sqrt(limit * (limit + 4 * expected))).all()) and (
        is_permutation(order)
    )


def _row_keys(x: Array) -> Array:
    """An element for each row, which is equal where the rows' bytes are."""
    rows = np.ascontiguousarray(x).reshape(len(x), -1).view(np.uint8)
    if rows.shape[1] <= 8:
        return np.pad(rows, ((0, 0), (0, 8 - rows.shape[1]))).view(np.uint64).ravel()
    return rows.view(f"S{rows.shape[1]}").ravel()
