"""`softmax(scale * q k^T + shift) v` and its gradient, in blocks of rows so that memory stays linear."""

from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from ...base import *
from ...base.precision import rounding_error

_MOST_ROWS = 128
_MOST_SCORES = 2**20
"""In one block, unless `_FEWEST_ROWS` have more."""
_FEWEST_ROWS = 16
_CACHED_SCORES = 2**16
"""Up to this many, a block takes several key heads, which saves time in Python."""


class Block(NamedTuple):
    """A part of the scores of one sequence, which are (query heads, queries, keys)."""

    heads: slice
    rows: slice
    keys: slice

    def of(self, x: Array) -> Array:
        """Its part of an array that broadcasts against the scores."""
        return x[tuple(part if size != 1 else slice(None) for part, size in zip(self, x.shape))]

    def positions(self) -> tuple[Array, ...]:
        """The number of each head, query and key, each along its own axis."""
        return np.ix_(*(np.arange(part.start, part.stop) for part in self))


class Band(NamedTuple):
    """Query `i` sees key `j` if `low <= j - i <= high`."""

    low: int = -(2**62)
    high: int = 2**62

    def keys(self, rows: slice, count: int) -> slice:
        """Those that any of the rows sees."""
        return slice(max(rows.start + self.low, 0), max(min(rows.stop + self.high, count), 0))

    def hide(self, scores: Array, rows: slice, keys: slice) -> None:
        """Only the columns that an edge of the band crosses are looked at."""
        i, j = np.arange(rows.start, rows.stop)[:, None], np.arange(keys.start, keys.stop)
        if (before := min(rows.stop - 1 + self.low, keys.stop) - keys.start) > 0:
            np.copyto(scores[..., :before], -np.inf, where=j[:before] - i < self.low)
        if (after := max(rows.start + 1 + self.high - keys.start, 0)) < len(j):
            np.copyto(scores[..., after:], -np.inf, where=j[after:] - i > self.high)


@attrs.frozen(eq=False)
class Attention:
    """The attention of one sequence. Its tensors are (heads, positions, features).

    Query head `h` reads key head `h // group`. A query that sees no key gives zeros.
    """

    q: Array
    k: Array
    v: Array
    scale: float
    band: Band = Band()
    hidden: Array | None = None
    """Not zero where a query does not see a key. It broadcasts against the scores."""
    shift: Callable[[Block], Array] | None = None
    """What is added to the scaled scores."""
    dropout: Callable[[Block], Array] | None = None
    """The factor of each weight after the softmax."""
    repeats: Array | None = None
    """How many times each key counts."""
    _widened: dict[int, list[Array]] = attrs.field(factory=dict, init=False)

    def forward(self, y: Array) -> tuple[Array, Array]:
        """Write the output over the zeros `y`.

        It gives each row's largest score, its peak, and its sum of `exp(score - peak)`, its mass.
        """
        peak, mass = np.full_like(self.q[..., :1], -np.inf), np.zeros_like(self.q[..., :1])
        for block in self.blocks():
            rows, scores = block[:2], self.scores(block)
            peak[rows] = scores.max(-1, keepdims=True)
            weights = self.weights(block, scores, peak[rows])
            mass[rows] = weights.sum(-1, keepdims=True)
            if self.dropout:
                weights *= self.dropout(block)
            y[rows] = cast_like(share(_grouped(weights, self.read(block)[1]), mass[rows]), y)
        # A kernel may add up the weights after it has rounded them for the second product.
        return peak, mass + rounding_error(mass, like_data=True)

    def backward(
        self, dy: Array, y: Array, peak: Array, mass: Array, on_scores: Callable[[Block, Array], None] | None
    ) -> tuple[Array, Array, Array]:
        """`dq`, `dk` and `dv`. `on_scores` is given the gradient of each block of scores."""
        dq, dk, dv = (np.zeros(x.shape, self.q.dtype) for x in (self.q, self.k, self.v))
        for block in self.blocks():
            rows, keys, (k, v) = block[:2], self.shared(block), self.read(block)
            p = share(self.weights(block, self.scores(block), peak[rows]), mass[rows])
            kept = self.dropout(block).astype(p.dtype) if self.dropout else None
            dp = _grouped(dy[rows], v.swapaxes(1, 2))
            ds = dp if kept is None else dp * kept
            ds -= (dy[rows] * y[rows]).sum(-1, keepdims=True)
            ds *= p
            dq[rows] = self.scale * _grouped(ds, k)
            dk[keys] += self.scale * _pooled(ds, self.q[rows], self.group)
            dv[keys] += _pooled(p if kept is None else p * kept, dy[rows], self.group)
            if on_scores:
                on_scores(block, ds)
        return dq, dk, dv

    def scores(self, block: Block) -> Array:
        """Minus infinity where a key is hidden."""
        scores = _grouped(self.scale * self.q[block[:2]], self.read(block)[0].swapaxes(1, 2))
        if self.shift:
            scores += self.shift(block)
        if self.hidden is not None:
            np.copyto(scores, -np.inf, where=block.of(self.hidden) != 0)
        self.band.hide(scores, block.rows, block.keys)
        return scores

    def weights(self, block: Block, scores: Array, peak: Array) -> Array:
        """`exp(scores - peak)`, written over the scores."""
        scores -= np.where(peak == -np.inf, 0, peak)
        weights = np.exp(scores, out=scores)
        return weights if self.repeats is None else weights * self.repeats[block.keys].astype(weights.dtype)

    @property
    def group(self) -> int:
        return len(self.q) // len(self.k)

    def shared(self, block: Block) -> tuple[slice, slice]:
        """Where the keys and values of a block are."""
        return slice(block.heads.start // self.group, block.heads.stop // self.group), block.keys

    def read(self, block: Block) -> list[Array]:
        """Those keys and values in the dtype of the queries. Only the present heads are held in it."""
        heads, keys = self.shared(block)
        if heads.start not in self._widened:
            self._widened.clear()
            self._widened[heads.start] = [x[heads].astype(self.q.dtype, copy=False) for x in (self.k, self.v)]
        return [x[:, keys] for x in self._widened[heads.start]]

    def blocks(self) -> Iterator[Block]:
        """Each has whole groups of heads, some rows, and the keys from the first to the last they see."""
        (heads, queries, _), keys = self.q.shape, self.k.shape[1]
        per_row = self.group * max(keys, 1)
        rows = max(min(max(_MOST_SCORES // per_row, _FEWEST_ROWS), _MOST_ROWS, queries), 1)
        together = self.group * max(_CACHED_SCORES // (rows * per_row), 1)
        for at in product(pieces(heads, together), pieces(queries, rows)):
            block = Block(*at, self.band.keys(at[1], keys))
            if block.keys.start >= block.keys.stop:
                continue
            if self.hidden is None:
                yield block
            elif (seen := np.flatnonzero(~block.of(self.hidden).all((0, 1))) + block.keys.start).size:
                yield Block(*at, slice(int(seen[0]), int(seen[-1]) + 1))


def pieces(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def share(x: Array, mass: Array) -> Array:
    """`x / mass`, written over `x`. A row without mass has only zeros, and keeps them."""
    return np.divide(x, np.where(mass == 0, 1, mass), out=x)


def _grouped(x: Array, shared: Array) -> Array:
    """`x @ shared`, where consecutive heads of `x` share one matrix."""
    return (x.reshape(len(shared), -1, x.shape[2]) @ shared).reshape(*x.shape[:2], -1)


def _pooled(x: Array, y: Array, group: int) -> Array:
    """`x^T @ y`, summed over the heads of each group."""
    x, y = (each.reshape(len(each) // group, -1, each.shape[2]) for each in (x, y))
    return x.swapaxes(1, 2) @ y


class Placed(NamedTuple):
    """An attention, and the index of its queries and of its keys in tensors that are (B, N, S, D)."""

    attention: Attention
    queries: tuple[Any, ...]
    keys: tuple[Any, ...] = ()
    on_scores: Callable[[Block, Array], None] | None = None


def attend(parts: Iterable[Placed], y: Array) -> tuple[Array, Array]:
    """Write the output of each part over the zeros `y`, and give the peak and the mass of each row."""
    peak, mass = np.full((*y.shape[:3], 1), -np.inf), np.zeros((*y.shape[:3], 1))
    for attention, at, *_ in parts:
        peak[at], mass[at] = attention.forward(y[at])
    return peak, mass


def differentiate(parts: Iterable[Placed], saved: Sequence[Array], dq: Array, dk: Array, dv: Array) -> None:
    """Add up the gradients of the parts. `saved` has `dy`, the output, the peak and the mass."""
    for attention, queries, keys, on_scores in parts:
        dy, y, peak, mass = (x[queries] for x in saved)
        gradients = attention.backward(dy, y, peak, mass, on_scores)
        for whole, at, part in zip((dq, dk, dv), (queries, keys, keys), gradients):
            whole[at] += part
