"""Attention in which each query reads only the blocks of keys that its indices name."""

from itertools import product

from ...base import *
from .caches import Cache, require_table
from .drawing import Extent, sample_lengths, sample_table, sample_totals
from .family import Attending, Form, Given, Ties, has, is_blank
from .formula import Attention, Placed, differentiate
from .layouts import LAYOUT_CODES, Dims, Span, by_heads, dims_of, key_dims, padded, paired, spans_of, totals

QueryLayout = Annotated[Literal["BSND", "TND"], LAYOUT_CODES]
KeyLayout = Annotated[Literal["BSND", "TND", "PA_BSND"], LAYOUT_CODES]
SparseMode = Literal[0, 3]
NoWindow = Literal[9223372036854775807]
NO_WINDOW: NoWindow = 9223372036854775807


class Selecting(Attending):
    """Its formula takes a step in Python for each query and each key head."""

    @classmethod
    def sample_effort(cls, result: Shape, *tensors: Shape) -> int:
        query, key = tensors
        return 400 * math.prod(query[:-2]) * key[-2]


@attrs.frozen(eq=False)
class Context:
    """Queries and keys, each in its own layout. Lengths are running totals with TND, and else counts."""

    given: Given
    q: Dims
    k: Dims

    @staticmethod
    def of(given: Given) -> "Context":
        layout, table = given.layout_key, given.block_table
        require(layout in (given.layout_query, "PA_BSND"), f"keys in {layout} need queries in {layout}")
        require((layout == "PA_BSND") == (table is not None), "`block_table` goes with the layout PA_BSND")
        require(table is None or given.kv_lengths is not None, "`block_table` needs the lengths of the keys")
        q = dims_of(given.layout_query, given.head_num, query=given.query)
        return Context(given, q, key_dims(layout.removeprefix("PA_"), q, given.key))

    def queries(self) -> list[Span]:
        return spans_of(self.given.layout_query, self.q, q_lengths=self.given.q_lengths)

    def sequences(self) -> list[tuple[Span, Span]]:
        queries, table, lengths = self.queries(), self.given.block_table, self.given.kv_lengths
        if table is None:
            return paired(queries, spans_of(self.given.layout_key, self.k, kv_lengths=lengths))
        require_table(len(queries), block_table=table)
        return paired(queries, padded(len(queries), table.shape[1] * self.k.length, kv_lengths=lengths))

    def seen(self, own: Span, other: Span) -> Array:
        """How many keys each query of a sequence may see."""
        hidden = np.arange(own.size)[::-1] * (self.given.sparse_mode == 3)
        return np.maximum(other.size - hidden, 0)

    def picks_shape(self, count: int) -> Shape:
        return self.q._replace(heads=self.k.heads, width=count).shape(self.given.layout_query)

    def like_queries(self, x: Array) -> Array:
        """A tensor with a row for each query, by heads."""
        return by_heads(x, self.given.layout_query, x.shape[-2])

    def like_keys(self, x: Array) -> Array:
        return by_heads(x, self.given.layout_key.removeprefix("PA_"), self.k.heads)

    def read(self, x: Array, span: Span) -> Array:
        return Cache(self.like_keys(x), self.given.block_table).read(span, x)

    def placed(self, query: Array, key: Array) -> Iterator[Placed]:
        """One attention for each query and each key head, on the keys that `indices` gathers."""
        given, group, size = self.given, self.q.heads // self.k.heads, self.given.block_size
        query, indices = self.like_queries(query), self.like_queries(given.indices)
        for own, other in self.sequences():
            k, v, seen = self.read(key, other), self.read(given.value, other), self.seen(own, other)
            for h, i in product(range(len(k)), range(own.size)):
                blocks = indices[own.batch, h, own.start + i]
                blocks = in_range(
                    blocks[np.cumsum(blocks == -1) == 0], -(-other.size // size), what="a block"
                )
                keys = (blocks[:, None] * size + np.arange(min(size, other.size))).ravel()
                keys, repeats = np.unique(keys[keys < seen[i]], return_counts=True)
                at = own.batch, slice(h * group, (h + 1) * group), slice(own.start + i, own.start + i + 1)
                attention = Attention(
                    query[at], k[h, keys][None], v[h, keys][None], given.scale_value, repeats=repeats
                )
                yield Placed(attention, at, (other.batch, [[h]], other.start + keys[None]))

    def gradients(self, query: Array, key: Array, saved: Sequence[Array]) -> list[Array]:
        """Those of the query, the key and the value. `saved` is as `differentiate` takes it."""
        dq, dk, dv = (np.zeros(x.shape, x.dtype) for x in (query, key, self.given.value))
        differentiate(self.placed(query, key), saved, self.like_queries(dq), *map(self.like_keys, (dk, dv)))
        return [dq, dk, dv]


def context_types(draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
    """The query, the key, their layouts and their lengths."""
    layouts = {"layout_query": form.get("layout_query", "BSND"), "layout_key": form.get("layout_key", "BSND")}
    types: dict[str, Any] = layouts | {"sparse_mode": form.get("sparse_mode", 3)}
    names = ("query", "q_lengths"), ("key", "kv_lengths")
    for (name, lengths), layout, dims, counts in zip(
        names, layouts.values(), (extent.q, extent.k), extent.ragged(draw)
    ):
        if layout == "TND":
            dims, counts = dims._replace(length=sum(counts)), totals(counts)
        if layout == "PA_BSND":
            size, pages, blocks = extent.page(draw)
            dims, types["block_table"] = (
                dims._replace(batch=blocks, length=size),
                MetaTensor(dtypes.int32, (extent.batch, pages)),
            )
        if layout != "BSND" or has(form, lengths):
            types[lengths] = np.array(counts, np.int32)
        types[name] = MetaTensor(draw.dtype, dims.shape(layout.removeprefix("PA_")))
    return types


def sample_context(draw: Draw, given: Given) -> Ties:
    """Data for the lengths and the block table."""
    context = Context.of(given)
    q, k, table = context.q, context.k, given.block_table
    if is_blank(kind := given.q_lengths):
        is_packed = given.layout_query == "TND"
        yield (
            "q_lengths",
            sample_totals(draw, kind.size, q.length)
            if is_packed
            else sample_lengths(draw, kind.size, 1, q.length),
        )
    if is_blank(kind := given.kv_lengths):
        least = np.resize([span.size for span in context.queries()], kind.size)
        room = k.length * (1 if table is None else table.shape[1])
        is_packed = given.layout_key == "TND"
        yield (
            "kv_lengths",
            sample_totals(draw, kind.size, room, least)
            if is_packed
            else sample_lengths(draw, kind.size, least, room),
        )
    if table is not None and is_blank(table):
        yield "block_table", sample_table(draw, table.shape, k.batch, k.length, given.kv_lengths)


def sample_indices(draw: Draw, given: Given, pads: bool) -> Array:
    """Distinct blocks that each query may see. If there are too few, -1 follows them, or they repeat."""
    context, indices = Context.of(given), np.full(given.indices.shape, -1)
    rows, count = context.like_queries(indices), indices.shape[-1]
    for own, other in context.sequences():
        for h, (i, keys) in product(range(context.k.heads), enumerate(context.seen(own, other))):
            blocks = draw.rng.permutation(-(-keys // given.block_size))[:count]
            blocks = blocks if pads or not blocks.size else np.resize(blocks, count)
            rows[own.batch, h, own.start + i, : blocks.size] = blocks
    return indices
