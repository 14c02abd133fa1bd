"""Keys and values as inference keeps them: in pages, or as 8-bit integers."""

from ...base import *
from ...quantisation.scales import dequantised
from .layouts import Dims, Span

Cached = Annotated[np.ndarray, Role((*FLOATS, dtypes.int8), widens=False)]
"""A cache may be far larger than what a call reads of it, so only that part is widened."""


@attrs.frozen(eq=False)
class Cache:
    """Keys or values: (B, N, S, D), or with a `table` (blocks, N, block size, D)."""

    data: Array
    table: Array | None = None
    """For each sequence, its blocks in order."""
    scale: Array | None = None
    """An int8 cache stands for `(data + offset) * scale`."""
    offset: Array | None = None
    per_token: bool = False
    """Whether those two are (B, S), and not one number, or one for each feature of each head."""

    @property
    def room(self) -> int:
        """The most positions that a sequence can have."""
        return self.data.shape[2] * (1 if self.table is None else self.table.shape[1])

    def read(self, span: Span, like: Array) -> Array:
        """One sequence as (N, S, D), in the dtype of `like`."""
        if self.table is None:
            x = self.data[span.at]
        else:
            pages, places = np.divmod(np.arange(span.start, span.stop), self.data.shape[2])
            blocks = in_range(self.table[span.batch, pages], len(self.data), what="a block that is in use")
            x = self.data[blocks, :, places].swapaxes(0, 1)
        return dequantised(
            x.astype(like.dtype), self._factor(self.scale, span), self._factor(self.offset, span)
        )

    def _factor(self, factor: Array | None, span: Span) -> Array | None:
        if factor is None:
            return None
        if not self.per_token:
            return factor.reshape(-1, 1, self.data.shape[3] if factor.size > 1 else 1)
        line = factor.reshape(*factor.shape[:2])[span.batch]
        require(span.stop <= len(line), f"a sequence has {span.stop} keys, but factors for only {len(line)}")
        return line[span.start : span.stop, None]


def pair_of(factors: Array | None) -> Sequence[Array | None]:
    """Those of the keys, and those of the values."""
    return (None, None) if factors is None else (factors[0], factors[1])


def require_cache_dtypes(query: MetaTensor, scale: Any, offset: Any, **caches: MetaTensor) -> None:
    """Caches are like the query, or else int8 with a scale."""
    require(offset is None or scale is not None, "an antiquant offset needs an antiquant scale")
    wanted, why = (query.dtype, "without") if scale is None else (dtypes.int8, "with")
    for name, x in caches.items():
        words = f"{why} an antiquant scale `{name}` must be {wanted.name}, but is {x.dtype.name}"
        require(x.dtype is wanted, words, TypeError)


def require_factors(k: Dims, batch: int, per_token: bool, lead: Shape, **factors: MetaTensor | None) -> None:
    """After the axes `lead`, each has a number for each token, or else for each feature or for all."""
    for name, x in factors.items():
        if x is None:
            continue
        kinds = f"{batch} rows of numbers for tokens" if per_token else f"1 or {k.heads * k.width} numbers"
        after = f" after the axes {lead}" if lead else ""
        words = f"`{name}` must have {kinds}{after}, but has shape {x.shape}"
        rest = x.shape[len(lead) :]
        require(fits(x.shape[: len(lead)], lead) and len(rest) >= 2 * per_token, words)
        if per_token:
            require((rest[0] >= batch) & (math.prod(rest[2:]) == 1), words)
        else:
            require((math.prod(rest) == 1) | (math.prod(rest) == k.heads * k.width), words)


def require_table(batch: int, **named: MetaTensor) -> None:
    [(name, table)] = named.items()
    require_rank(2, **named)
    require(
        table.shape[0] >= batch,
        f"`{name}` must have a row for {batch} sequences, but has shape {table.shape}",
    )
