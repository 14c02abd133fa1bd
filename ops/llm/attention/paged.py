"""Attention over a cache in pages: position `p` of sequence `b` is `cache[table[b, p // size], p % size]`."""

from functools import partial

from ...base import *
from .caches import (
    Cache,
    Cached,
    pair_of,
    require_cache_dtypes,
    require_factors,
    require_table,
    sample_factors,
    sample_table,
)
from .family import (
    Attending,
    Extent,
    Form,
    Given,
    any_finite,
    has,
    is_blank,
    listed,
    sample_lengths,
    sample_totals,
    totals,
)
from .formula import Attention, Block, Placed, attend
from .layouts import Dims, Span, by_heads, dims_of, key_dims, packed, padded, paired
from .masks import band_of

QuantMode = Annotated[Literal["DEFAULT", "PERTOKEN"], Codes({0: "DEFAULT", 1: "PERTOKEN"})]
MaskMode = Annotated[Literal["MASK_DEFAULT", "TRAPEZOIDAL"], Codes({0: "MASK_DEFAULT", 1: "TRAPEZOIDAL"})]

HIDING = -10000
"""What an added mask holds where it hides."""


def _query_layout(query: Any, heads: int, width: int) -> str:
    """It has no attribute, so the shape must tell."""
    require_rank((2, 3, 4), query=query)
    return {2: "TH", 4: "BNSD"}.get(query.ndim) or ("BSH" if query.shape[2] == heads * width else "TND")


def _checked_dims(given: Given) -> tuple[str, Dims, Dims]:
    """The layout of the query, its sizes, and those of the output."""
    cache, scale, offset = given.key_cache, given.antiquant_scale, given.antiquant_offset
    require_rank(4, key_cache=cache)
    layout = _query_layout(given.query, given.head_num, cache.shape[3])
    q = dims_of(layout, given.head_num, query=given.query)
    k = key_dims("BSND", q, cache, given.kv_head_num)
    require(given.mla_v_dim <= k.width, f"`mla_v_dim` is {given.mla_v_dim}, but a key has {k.width} features")
    needed = {"block_tables": given.block_tables, "context_lens": given.context_lens}
    caches = {"key_cache": cache} | ({} if given.mla_v_dim else {"value_cache": given.value_cache})
    for name, x in (needed | caches).items():
        require(x is not None, f"needs `{name}`", TypeError)
    require_shape(cache.shape, **caches)
    require_cache_dtypes(given.query, scale, offset, **caches)
    require_rank(1, context_lens=given.context_lens)
    [batch], tokens = given.context_lens.shape, q.batch * q.length
    require_table(batch, block_tables=given.block_tables)
    require_shape((batch,), q_seq_lens=given.q_seq_lens)
    is_per_token = given.kv_cache_quant_mode == "PERTOKEN"
    require_factors(k, batch, is_per_token, (2,), antiquant_scale=scale, antiquant_offset=offset)
    for name, ranks in (("attn_mask", (2, 3)), ("alibi_mask", (2, 4))):
        if (mask := getattr(given, name)) is not None:
            require_rank(ranks, **{name: mask})
            heads = mask.shape[1] if mask.ndim == 4 else 1
            words = f"`{name}` must have a row for each of {tokens} tokens, but has shape {mask.shape}"
            require(
                (math.prod(mask.shape[:-1]) == tokens * heads) & (mask.ndim < 4 or heads == q.heads), words
            )
    return layout, q, q._replace(width=given.mla_v_dim or q.width)


def query_spans(tokens: int, batch: int, q_seq_lens: Array | None) -> list[Span]:
    """The queries of each sequence. Without their numbers, all have equally many."""
    if q_seq_lens is None:
        require(
            tokens == batch * (tokens // max(batch, 1)),
            f"{batch} sequences cannot share {tokens} queries evenly",
        )
        q_seq_lens = np.full(batch, tokens // max(batch, 1))
    words = f"`q_seq_lens` must be counts that add up to {tokens}, but is {q_seq_lens}"
    require(q_seq_lens.sum() == tokens and (q_seq_lens >= 0).all(), words)
    return packed(tokens, q_seq_lens=totals(q_seq_lens.tolist()))


def _in_a_row(x: Array) -> Array:
    """(B, N, S, D) as (1, N, T, D)."""
    return x.swapaxes(0, 1).reshape(1, x.shape[1], len(x) * x.shape[2], x.shape[3])


def rows_of(mask: Array, own: Span, other: Span, name: str) -> Array:
    """The part of a mask with a row for each token that one sequence gets."""
    require(
        mask.shape[-1] >= other.size,
        f"`{name}` has {mask.shape[-1]} columns, but a sequence {other.size} keys",
    )
    rows = (
        _in_a_row(mask) if mask.ndim == 4 else mask.reshape(1, 1, math.prod(mask.shape[:-1]), mask.shape[-1])
    )
    return rows[own.at][..., : other.size]


def _added(masks: list[Array], block: Block) -> Any:
    return sum(block.of(mask) for mask in masks)


def _placed(given: Given, query: Array) -> Iterator[Placed]:
    data = given.key_cache, given.key_cache if given.mla_v_dim else given.value_cache
    keys, values = (
        Cache(
            x.swapaxes(1, 2), given.block_tables, *factors, per_token=given.kv_cache_quant_mode == "PERTOKEN"
        )
        for x, *factors in zip(data, pair_of(given.antiquant_scale), pair_of(given.antiquant_offset))
    )
    masks = {name: x for name in ("attn_mask", "alibi_mask") if (x := getattr(given, name)) is not None}
    masks = {name: _in_a_row(x) if x.ndim == 4 else x for name, x in masks.items()}
    batch = len(given.context_lens)
    contexts = padded(batch, keys.room, context_lens=given.context_lens.tolist())
    for own, other in paired(query_spans(query.shape[2], batch, given.q_seq_lens), contexts):
        k, v = keys.read(other, query), values.read(other, query)[..., : given.mla_v_dim or None]
        band = band_of(3 if given.mask_mode == "TRAPEZOIDAL" else 0, own.size, other.size)
        shift = (
            partial(_added, [rows_of(x, own, other, name) for name, x in masks.items()]) if masks else None
        )
        yield Placed(Attention(query[own.at], k, v, given.scale_value, band, shift=shift), own.at)


def sample_pages(draw: Draw, given: Given, cache: Any, tokens: int) -> Iterator[tuple[str, Any]]:
    """Data for `q_seq_lens`, `context_lens` and `block_tables`. No sequence has more queries than keys."""
    [batch], (blocks, size) = given.context_lens.shape, cache.shape[:2]
    if is_blank(given.q_seq_lens):
        is_even = given.query.ndim == 4 or (given.query.shape[0] == batch and tokens % batch == 0)
        yield (
            "q_seq_lens",
            [tokens // batch] * batch if is_even else np.diff([0, *sample_totals(draw, batch, tokens)]),
        )
    if is_blank(given.context_lens):
        masks = (getattr(given, name, None) for name in ("attn_mask", "alibi_mask"))
        limits = [x.shape[-1] for x in masks if x is not None]
        if getattr(given, "kv_cache_quant_mode", None) == "PERTOKEN" and given.antiquant_scale is not None:
            limits.append(given.antiquant_scale.shape[2])
        room = min([given.block_tables.shape[1] * size, *limits])
        least = tokens // max(batch, 1) if given.q_seq_lens is None else given.q_seq_lens
        most = max(room - draw.integer(0, size - 1), min(np.max(least, initial=1), room))
        yield "context_lens", sample_lengths(draw, batch, least, int(most))
    if is_blank(given.block_tables):
        yield (
            "block_tables",
            sample_table(draw, given.block_tables.shape, blocks, size, listed(given.context_lens)),
        )


def sample_causal(given: Given, tokens: int) -> Array:
    """An `attn_mask` that is true at the keys after each query's own."""
    spans = query_spans(tokens, len(given.context_lens), given.q_seq_lens)
    own = [np.arange(keys - span.size, keys) for span, keys in zip(spans, given.context_lens)]
    return np.arange(given.attn_mask.shape[-1]) > np.concatenate(own)[:, None]


class Paged(Attending):
    """The masks are floats, which are added after scaling."""

    masks = ("attn_mask", "alibi_mask")

    def infer(self, *args: Any) -> MetaTensor:
        layout, _, y = _checked_dims(given := self.given(*args))
        return given.query.like(y.shape(layout))

    def output(self, given: Given) -> Array:
        layout = _query_layout(given.query, given.head_num, given.key_cache.shape[3])
        query = by_heads(given.query, layout, given.head_num)
        y = Dims(*query.shape[:3], given.mla_v_dim or query.shape[3])
        rows = np.zeros((1, y.heads, y.batch * y.length, y.width), query.dtype)
        attend(_placed(given, _in_a_row(query)), rows)
        output, view = y.zeros(layout, query)
        view[...] = rows.reshape(y.heads, y.batch, y.length, y.width).swapaxes(0, 1)
        return output

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 4 if has(form, "q_seq_lens") else 1

    @classmethod
    def _form(cls, sample: Case) -> Form:
        form = super()._form(sample)
        return form | {"layout": _query_layout(form["query"], form["head_num"], form["key_cache"].shape[3])}

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        extent = attrs.evolve(extent, queries=min(extent.queries, extent.keys))
        (size, pages, blocks), layout, q = extent.page(draw), form.get("layout", "BSH"), extent.q
        if "T" in layout:
            q = q._replace(batch=1, length=draw.integer(q.batch, q.batch + q.length - 1))
        cache = MetaTensor(draw.dtype, (blocks, size, extent.kv_heads, q.width))
        counts = MetaTensor(dtypes.int32, (extent.batch,))
        types = {name: form[name] for name in ("mask_mode", "kv_cache_quant_mode") if name in form}
        types |= {"head_num": q.heads, "kv_head_num": extent.kv_heads, "scale_value": extent.scale(draw)}
        types |= {"query": cache.like(q.shape(layout)), "block_tables": counts.like((extent.batch, pages))}
        is_per_token = form.get("kv_cache_quant_mode") == "PERTOKEN"
        factors = cache.like(
            (2, extent.batch, pages * size) if is_per_token else (2, extent.kv_heads * q.width)
        )
        optional = {
            "q_seq_lens": counts,
            "attn_mask": cache.like((*((q.length,) if "T" in layout else (q.batch, q.length)), pages * size)),
            "alibi_mask": cache.like((*q[:3], pages * size)),
            "antiquant_scale": factors,
            "antiquant_offset": factors,
        }
        types |= {name: kind for name, kind in optional.items() if has(form, name)}
        types |= {"mla_v_dim": q.width * 3 // 4} if form.get("mla_v_dim") else {}
        cache = cache.like(dtype=dtypes.int8) if has(form, "antiquant_scale") else cache
        return types | {"key_cache": cache, "value_cache": cache, "context_lens": counts}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Iterator[tuple[str, Any]]:
        tokens = given.query.size // (given.head_num * given.key_cache.shape[3])
        yield from sample_pages(draw, given, given.key_cache, tokens)
        if is_blank(given.attn_mask):
            yield "attn_mask", HIDING * sample_causal(given, tokens)
        for name in ("antiquant_scale", "antiquant_offset"):
            if is_blank(kind := getattr(given, name)):
                yield name, sample_factors(draw, name, kind)

    def reconciled(self, result: Array, answer: Array, *_: Any) -> Array:
        return any_finite(result, answer, (answer == 0).all(-1, keepdims=True))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls._valid(draw)
        yield cls._spoiled(case, "the caches have other heads", kv_head_num=4)
        yield cls._spoiled(case, "a sequence has no blocks", block_tables=case.args[3][:1])
        yield cls._spoiled(case, "an int8 cache needs a scale", key_cache=cast(case.args[1], dtypes.int8))


_INT8: Form = {"antiquant_scale": True, "antiquant_offset": True}
_DECODING: tuple[Form, ...] = (
    {},
    {"layout": "TH"},
    {"layout": "TND"},
    {"layout": "BNSD"},
    {"alibi_mask": True},
    _INT8,
    {"kv_cache_quant_mode": "PERTOKEN", **_INT8},
)


@register
class PagedAttention(Paged):
    """`softmax(scale_value * query key^T + alibi_mask + attn_mask) value`, over `context_lens` keys.

    The query is (B, S, H), (T, H), (T, N, D) or (B, N, S, D). With `mla_v_dim`, the values are the first
    features of the keys.
    """

    head_num: PositiveInt
    scale_value: float
    kv_head_num: PositiveInt
    kv_cache_quant_mode: QuantMode = "DEFAULT"
    mask_mode: MaskMode = "MASK_DEFAULT"
    mla_v_dim: Count = 0

    FORMS = (
        *_DECODING,
        *({"layout": layout, "q_seq_lens": True, "attn_mask": True} for layout in ("BSH", "TH")),
        *(
            {"layout": layout, "q_seq_lens": True, "mask_mode": "TRAPEZOIDAL"}
            for layout in ("BSH", "TH", "TND")
        ),
        {"mla_v_dim": True},
    )

    def compute(
        self,
        query: Array,
        key_cache: Cached,
        value_cache: Cached | None = None,
        block_tables: Indices | None = None,
        context_lens: Indices | None = None,
        antiquant_scale: Floats | None = None,
        antiquant_offset: Floats | None = None,
        attn_mask: Floats | None = None,
        q_seq_lens: Indices | None = None,
        alibi_mask: Floats | None = None,
    ) -> Array:
        return self.output(self.gathered(locals()))


@register
class PagedAttentionMask(Paged):
    """`PagedAttention` with `alibi_mask` as its only mask, and equally many queries in each sequence."""

    head_num: PositiveInt
    scale_value: float
    kv_head_num: PositiveInt
    kv_cache_quant_mode: QuantMode = "DEFAULT"

    ABSENT = {"mask_mode": "MASK_DEFAULT", "mla_v_dim": 0, "attn_mask": None, "q_seq_lens": None}
    FORMS = _DECODING

    def compute(
        self,
        query: Array,
        key_cache: Cached,
        value_cache: Cached,
        block_tables: Indices,
        context_lens: Indices,
        antiquant_scale: Floats | None = None,
        antiquant_offset: Floats | None = None,
        alibi_mask: Floats | None = None,
    ) -> Array:
        return self.output(self.gathered(locals()))
