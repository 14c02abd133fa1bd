"""The parts of a sample of attention: its sizes, lengths, masks and tables."""

from ...base import *
from ...base.draw import triangle
from .formula import Band
from .layouts import Dims, totals
from .masks import BANDED, TOKEN, UNLIMITED

_GROUPS = ((1, 1), (2, 2), (2, 1), (4, 2), (4, 1), (6, 2), (6, 3), (8, 2), (32, 8))
"""Numbers of query heads and of key heads."""
MOST_DENSE_ROWS = 384
"""The queries of a call with a tensor of data that is as large as the scores."""
_MOST_SEQUENCES = 300
_MOST_HEADS = 4200
_SHORT = 9
"""Up to this length, a call is meant to be read."""


def rounded_up(count: int, tile: int) -> int:
    return -(-count // tile) * tile


@attrs.frozen
class Extent:
    """The sizes of one sample."""

    batch: int
    heads: int
    kv_heads: int
    queries: int
    keys: int
    width: int
    tile: int = 1

    @staticmethod
    def small(draw: Draw, most_queries: int) -> "Extent":
        queries = draw.integer(2, 6)
        keys = max(queries + draw.choice(-1, 0, 0, 1, 3, 4), 2)
        heads, kv_heads = draw.choice(*_GROUPS[:-2])
        batch, group = (
            draw.size(draw.integer(1, 3), _MOST_SEQUENCES),
            draw.size(heads // kv_heads, _MOST_HEADS),
        )
        kv_heads, queries = draw.size(kv_heads, _MOST_HEADS), min(draw.size(queries), most_queries)
        width = draw.size(draw.choice(4, 8, 16), _MOST_HEADS)
        return Extent(batch, group * kv_heads, kv_heads, queries, draw.size(keys), width)

    @staticmethod
    def real(draw: Draw, most_queries: int, length: int, tile: int) -> "Extent":
        """A real head size, with as many heads and sequences as take little time."""
        width = draw.choice(*(n for n in (64, 64, 128, 128, 80) if n % tile == 0)) if length > _SHORT else 4
        # The mask of a causal mode stands for longer ones too, so a square just beyond it is always tested.
        is_square = length < 1.1 * TOKEN[0] and (length > TOKEN[0] or draw.integer(0, 3) > 0)
        fewer = rounded_up(draw.integer(min(length // 3 + 1, 65), min(length, 160)), tile)
        sizes = min(length if is_square else fewer, most_queries), length, width, tile
        groups = _GROUPS[:2] if length == tile else _GROUPS  # one tile is the call that every kernel takes
        options = [Extent(batch, *heads, *sizes) for batch in (1, 2, 3, 7) for heads in groups]
        options.sort(key=Extent.cost)
        budget = min(4000 * length, 1_500_000) if length > _SHORT else 200 * length
        affordable = [each for each in options if each.cost() <= budget] or options[:1]
        return draw.choice(*affordable[len(affordable) // 3 :])

    def cost(self) -> int:
        """The scores, and the elements of the tensors, each of which takes about twice as long to test."""
        rows = self.heads * self.queries
        return self.batch * (rows * self.keys + 4 * self.width * (rows + self.kv_heads * self.keys))

    @property
    def q(self) -> Dims:
        return Dims(self.batch, self.heads, self.queries, self.width)

    @property
    def k(self) -> Dims:
        return Dims(self.batch, self.kv_heads, self.keys, self.width)

    def ragged(self, draw: Draw) -> tuple[list[int], list[int]]:
        """The number of queries and of keys in each sequence. None has more queries than keys."""
        most, lead = min(self.queries, self.keys), max(self.keys - self.queries, 0)
        queries = [min(rounded_up(n, self.tile), most) for n in sample_lengths(draw, self.batch, 1, most)]
        leads = sample_lengths(draw, self.batch, 0, lead)
        return queries, [min(rounded_up(n + more, self.tile), self.keys) for n, more in zip(queries, leads)]

    def scale(self, draw: Draw) -> float:
        return self.width**-0.5 if self.width > 16 else draw.choice(self.width**-0.5, 0.3, 1.0)

    def window(self, draw: Draw, may_be_causal: bool) -> dict[str, int]:
        if may_be_causal and draw.flag():
            return {"pre_tokens": self.keys + self.queries, "next_tokens": 0}
        after = draw.choice(0, draw.integer(1, max(self.keys // 4, 1)))
        return {"pre_tokens": draw.integer(1, max(self.keys // 2, 1)), "next_tokens": after}

    def page(self, draw: Draw) -> tuple[int, int, int]:
        """The size of a block, the blocks of the longest sequence, and all blocks."""
        size = draw.choice(2, 4) if self.keys <= _SHORT else max(draw.choice(16, 32, 128), self.tile)
        pages = -(-self.keys // size)
        return size, pages, self.batch * pages + 1


def sample_lengths(draw: Draw, count: int, least: Any, most: int) -> list[int]:
    """Lengths from `least` to `most`. One of them is `most`, and often the last."""
    lengths = draw.rng.integers(np.minimum(least, most), most, count, endpoint=True)
    lengths[draw.rng.integers(0, max(2 * count, 1), min(count, 1)).clip(max=count - 1)] = most
    return lengths.tolist()


def sample_totals(draw: Draw, count: int, tokens: int, least: Any = 1) -> tuple[int, ...]:
    """The running totals of `count` uneven lengths, each at least `least` if there are tokens enough."""
    least = np.broadcast_to(least, count)
    least = least * (least.sum() <= tokens)
    extra = draw.rng.multinomial(tokens - least.sum(), draw.rng.dirichlet(np.ones(count))) if count else 0
    return totals((least + extra).tolist())


def sample_holes(draw: Draw, shape: Shape, window: Band, may_blind: bool) -> Array:
    """A mask that hides all outside `window`, which a kernel may skip. It may hide whole rows."""
    *_, queries, keys = shape
    i, j = np.arange(queries)[:, None], np.arange(keys)
    hidden = np.broadcast_to((j < i + window.low) | (j > i + window.high), shape).copy()
    if not hidden.size:
        return hidden
    is_open = not hidden.any()
    if is_open or draw.flag():
        hidden |= draw.rng.integers(0, 3, shape, np.uint8) == 0
    if is_open and draw.flag():  # padding on the left, so that the first tiles of a row are empty
        hidden |= j < draw.rng.integers(0, keys, (*shape[:-1], 1)) * 4 // 5
    if not may_blind:
        hidden[..., 0] &= ~hidden.all(-1)
    elif queries > 2 and draw.flag():
        hidden[..., draw.rng.integers(0, queries, 1 + queries // 50), :] = True
    return hidden


def sample_mask(draw: Draw, given: Any, may_blind: bool = True) -> Array:
    """The `attn_mask` for a sparse mode."""
    mask, mode = given.attn_mask, given.sparse_mode
    if mode in BANDED:
        return triangle(mask.shape, mask.dtype.numpy)
    window = Band(-min(given.pre_tokens, UNLIMITED), min(given.next_tokens, UNLIMITED))
    return sample_holes(draw, mask.shape, window if mode == 0 else Band(), may_blind)


def sample_table(draw: Draw, shape: Shape, blocks: int, size: int, lengths: Any) -> Array:
    """Blocks in any order, which differ as far as there are enough. Unused entries are -1, or else 0."""
    table = np.resize(draw.rng.permutation(blocks), shape)
    is_unused = np.arange(shape[1]) * size >= np.resize(lengths, (shape[0], 1))
    return np.where(is_unused, draw.choice(-1, -1, 0), table)


def sample_factors(draw: Draw, name: str, kind: MetaTensor) -> Array:
    """The scales or the offsets of an int8 cache."""
    low, high = (0.05, 0.4) if name.endswith("scale") else (-3, 3)
    return draw.between(low, high, kind.shape, kind.dtype)
