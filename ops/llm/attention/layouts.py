"""Where the heads and the sequences of a batch lie in a tensor.

A layout names the axes: B is the batch, N the heads, S the positions and D the features of a head. H is N and
D in one, and T has the positions of all sequences, one after the other.
"""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import NamedTuple

from ...base import *

LAYOUT_CODES = Codes(
    {
        0: "BSH",
        1: "BNSD",
        2: "SBH",
        3: "BSND",
        4: "TND",
        5: "TH",
        6: "NSD",
        7: "SH",
        8: "BNSD_BSND",
        9: "PA_BSND",
    }
)
LANES = 8
"""How many times a device writes each statistic of a row."""


class Dims(NamedTuple):
    """The sizes of a tensor in any layout. One with T is a batch of one."""

    batch: int
    heads: int
    length: int
    width: int

    def shape(self, layout: str) -> Shape:
        sizes = dict(zip("BNSD", self), T=self.length, H=self.heads * self.width)
        return tuple(sizes[axis] for axis in layout)

    def zeros(self, layout: str, like: Array) -> tuple[Array, Array]:
        """A new tensor, and its view `by_heads`."""
        x = np.zeros(self.shape(layout), like.dtype)
        return x, by_heads(x, layout, self.heads)

    def laid_out(self, layout: str, x: Array) -> Array:
        """A new tensor that holds `x`, which broadcasts to (B, N, S, D)."""
        tensor, view = self.zeros(layout, x)
        view[...] = x
        return tensor


class Span(NamedTuple):
    """The positions of one sequence."""

    batch: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        return self.stop - self.start

    @property
    def at(self) -> tuple[int, slice, slice]:
        """Its index in a tensor `by_heads`."""
        return self.batch, slice(None), slice(self.start, self.stop)


def dims_of(layout: str, heads: int | None, **tensor: Any) -> Dims:
    """The sizes of one named tensor. `heads` may be None if the layout has an axis for them."""
    [(name, x)] = tensor.items()
    require(x.ndim == len(layout), f"`{name}` must be {layout}, but has shape {x.shape}")
    sizes = dict(zip(layout.replace("T", "S"), x.shape))
    if heads is not None:
        holds = sizes["H"] % heads == 0 if "H" in sizes else sizes["N"] == heads
        require(holds, f"`{name}` must have {heads} heads in the layout {layout}, but has shape {x.shape}")
    count: Any = sizes["N"] if heads is None else heads
    width = sizes["H"] // count if "H" in sizes else sizes["D"]
    require((count > 0) & (width > 0), f"`{name}` needs heads and features, but has shape {x.shape}")
    return Dims(sizes.get("B", 1), count, sizes["S"], width)


def key_dims(layout: str, q: Dims, key: Any, heads: int | None = None) -> Dims:
    """The sizes of keys, or of a cache, that fit the queries. By default their shape tells `heads`."""
    if heads is None and "H" in layout:
        require_rank(len(layout), key=key)
        require(
            key.shape[-1] >= q.width,
            f"`key` must have heads of {q.width} features, but has shape {key.shape}",
        )
        heads = key.shape[-1] // q.width
    k = dims_of(layout, heads, key=key)
    require(k.width == q.width, f"a head has {q.width} features in `query`, but {k.width} in `key`")
    require(q.heads % k.heads == 0, f"{q.heads} query heads cannot share {k.heads} key heads")
    return k


def attention_dims(
    layout: str, heads: int | None, query: Any, key: Any, value: Any
) -> tuple[Dims, Dims, Dims]:
    """The sizes of the queries, of the keys and of the output, whose heads are as wide as the values'."""
    q = dims_of(layout, heads, query=query)
    k = key_dims(layout, q, key)
    require(k.batch == q.batch, f"`query` has a batch of {q.batch}, but `key` one of {k.batch}")
    width = dims_of(layout, k.heads, value=value).width
    require_shape(k._replace(width=width).shape(layout), value=value)
    return q, k, q._replace(width=width)


def by_heads(x: Array, layout: str, heads: int) -> Array:
    """`x` as (B, N, S, D). For a packed array it is a view, so a result can be written through it."""
    if "H" in layout:
        x, layout = x.reshape(*x.shape[:-1], heads, x.shape[-1] // heads), layout.replace("H", "ND")
    if "T" in layout:
        x, layout = x[None], layout.replace("T", "BS")
    return x.transpose([layout.index(axis) for axis in "BNSD"])


def totals(lengths: Iterable[int]) -> tuple[int, ...]:
    return tuple(accumulate(lengths))


def packed(tokens: int, **named: Any) -> list[Span]:
    """The sequences along T, from the running totals of their lengths."""
    [(name, ends)] = named.items()
    require(ends is not None, f"the layout TND needs `{name}`")
    spans = [Span(0, *pair) for pair in pairwise((0, *ends))]
    words = f"`{name}` must be running totals that end at {tokens}, but is {_abridged(ends)}"
    for holds in (*(span.size >= 0 for span in spans), (0, *ends)[-1] == tokens):
        require(holds, words)
    return spans


def padded(batch: int, room: int, **named: Any) -> list[Span]:
    """The sequences of a batch, from their lengths. One length stands for all, and None for `room`."""
    [(name, lengths)] = named.items()
    lengths = (room,) if lengths is None else tuple(lengths)
    require(len(lengths) in (1, batch), f"`{name}` must have {batch} items, but has {len(lengths)}")
    for length in lengths:
        require((length >= 0) & (length <= room), f"`{name}` must be in [0, {room}], but has {length}")
    return [Span(b, 0, lengths[b % len(lengths)]) for b in range(batch)]


def spans_of(layout: str, dims: Dims, **named: Any) -> list[Span]:
    return packed(dims.length, **named) if layout == "TND" else padded(dims.batch, dims.length, **named)


def paired(queries: list[Span], keys: list[Span]) -> list[tuple[Span, Span]]:
    require(
        len(queries) == len(keys), f"there are {len(queries)} sequences of queries, but {len(keys)} of keys"
    )
    return list(zip(queries, keys))


def _abridged(numbers: Sequence[int]) -> str:
    return str(tuple(numbers)) if len(numbers) <= 8 else f"({numbers[0]}, ..., {numbers[-1]})"


def statistic_type(layout: str, q: Dims) -> MetaTensor:
    return MetaTensor(dtypes.float32, q._replace(width=LANES).shape("TND" if layout == "TND" else "BNSD"))


def stored(statistic: Array, spans: list[Span] | None) -> Array:
    """A statistic, (B, N, S, 8), as a device stores it.

    With the `spans` of TND its shape is (T, N, 8), yet each sequence lies in memory as (N, S, 8).
    """
    if spans is None:
        return statistic
    _, heads, tokens, lanes = statistic.shape
    memory = np.empty((tokens, heads, lanes), statistic.dtype)
    for span in spans:
        memory[span.start : span.stop] = statistic[span.at].reshape(span.size, heads, lanes)
    return memory


def loaded(memory: Array, spans: list[Span] | None) -> Array:
    """The first of the 8 numbers that are `stored` for each row, as (B, N, S, 1)."""
    if spans is None:
        return memory[..., :1]
    tokens, heads, _ = memory.shape
    statistic = np.empty((1, heads, tokens, 1), memory.dtype)
    for span in spans:
        statistic[span.at] = memory[span.start : span.stop, :, 0].reshape(heads, span.size, 1)
    return statistic
