"""Queries over a cache in pages: position `p` of sequence `b` is `cache[table[b, p // size], p % size]`."""

from functools import partial

from ...array.groups import group_sizes
from ...base import *
from ...quantisation.scales import factors
from .caches import Cache, pair_of, require_cache_dtypes, require_factors, require_table
from .family import Given
from .formula import Attention, Block, Placed, attend
from .layouts import Dims, Span, by_heads, dims_of, key_dims, packed, padded, totals
from .masks import band_of

ADDED = {"attn_mask": (2, 3), "alibi_mask": (2, 4)}
"""The masks that are added to the scores, with their ranks."""


def query_layout(shape: Shape, heads: int, width: int) -> str:
    """No attribute names it, so the shape must tell."""
    require(len(shape) in (2, 3, 4), f"`query` must have rank 2, 3 or 4, but has shape {shape}")
    return {2: "TH", 4: "BNSD"}.get(len(shape)) or ("BSH" if shape[2] == heads * width else "TND")


def query_spans(tokens: int, batch: int, q_seq_lens: Array | None) -> list[Span]:
    """The queries of each sequence. Without their numbers, all have equally many."""
    if q_seq_lens is None:
        q_seq_lens = np.full(batch, tokens // max(batch, 1))
        require(q_seq_lens.sum() == tokens, f"{batch} sequences cannot share {tokens} queries evenly")
    sizes = group_sizes(q_seq_lens, tokens, are_totals=False, name="q_seq_lens")
    return packed(tokens, q_seq_lens=totals(sizes.tolist()))


def paged_type(given: Given) -> MetaTensor:
    """That of the output, if the call is valid."""
    cache, scale, offset = given.key_cache, given.antiquant_scale, given.antiquant_offset
    require_rank(4, key_cache=cache)
    layout = query_layout(given.query.shape, given.head_num, cache.shape[3])
    q = dims_of(layout, given.head_num, query=given.query)
    k = key_dims("BSND", q, cache, given.kv_head_num)
    require(given.mla_v_dim <= k.width, f"`mla_v_dim` is {given.mla_v_dim}, but a key has {k.width} features")
    caches = {"key_cache": cache} | ({} if given.mla_v_dim else {"value_cache": given.value_cache})
    for name in (*caches, "block_tables", "context_lens"):
        require(getattr(given, name) is not None, f"needs `{name}`", TypeError)
    require_shape(cache.shape, **caches)
    require_cache_dtypes(given.query, scale, offset, **caches)
    if offset is not None and offset.dtype is dtypes.int32:
        require(
            scale.dtype not in FLOATS, f"an int32 offset goes with an int64 scale, not {scale}", TypeError
        )
    require_rank(1, context_lens=given.context_lens)
    [batch], is_per_token = given.context_lens.shape, given.kv_cache_quant_mode == "PERTOKEN"
    require_table(batch, block_tables=given.block_tables)
    require_shape((batch,), q_seq_lens=given.q_seq_lens)
    require_factors(k, batch, is_per_token, (2,), antiquant_scale=scale, antiquant_offset=offset)
    for name, ranks in ADDED.items():
        if (mask := getattr(given, name)) is not None:
            require_rank(ranks, **{name: mask})
            rows = (q.batch * q.length,) if mask.ndim < 4 else (q.heads, q.batch * q.length)
            found = (
                (math.prod(mask.shape[:-1]),)
                if mask.ndim < 4
                else (mask.shape[1], mask.shape[0] * mask.shape[2])
            )
            require(
                fits(found, rows), f"`{name}` must have a row for each of {rows[-1]} queries, but is {mask}"
            )
    return given.query.like(q._replace(width=given.mla_v_dim or q.width).shape(layout))


def paged_output(given: Given) -> tuple[Array, Array]:
    """The output, and for each of its elements whether its row sees no key."""
    layout = query_layout(given.query.shape, given.head_num, given.key_cache.shape[3])
    query = by_heads(given.query, layout, given.head_num)
    y = Dims._make((*query.shape[:3], given.mla_v_dim or query.shape[3]))
    rows = np.zeros((1, y.heads, y.batch * y.length, y.width), query.dtype)
    _, mass = attend(_placed(given, _in_a_row(query)), rows)

    def laid_out(x: Array) -> Array:
        return y.laid_out(layout, x.reshape(y.heads, y.batch, y.length, x.shape[3]).swapaxes(0, 1))

    return laid_out(rows), laid_out(mass == 0)


def _in_a_row(x: Array) -> Array:
    """(B, N, S, D) as (1, N, T, D). With fewer axes, `x` is the same for all heads."""
    heads = x.swapaxes(0, 1) if x.ndim == 4 else x[None]
    return heads.reshape(1, len(heads), math.prod(heads.shape[1:-1]), x.shape[-1])


def _placed(given: Given, query: Array) -> Iterator[Placed]:
    is_per_token, batch = given.kv_cache_quant_mode == "PERTOKEN", len(given.context_lens)
    data = given.key_cache, given.key_cache if given.mla_v_dim else given.value_cache
    scales = None if given.antiquant_scale is None else factors(given.antiquant_scale).astype(query.dtype)
    offsets = None if given.antiquant_offset is None else given.antiquant_offset.astype(query.dtype)
    keys, values = (
        Cache(x.swapaxes(1, 2), given.block_tables, scale, offset, is_per_token)
        for x, scale, offset in zip(data, pair_of(scales), pair_of(offsets))
    )
    contexts = padded(batch, keys.room, context_lens=given.context_lens.tolist())
    masks = {name: _in_a_row(x) for name in ADDED if (x := getattr(given, name)) is not None}
    for name, x in masks.items():
        longest = given.context_lens.max(initial=0)
        require(x.shape[3] >= longest, f"`{name}` has {x.shape[3]} columns, but a sequence {longest} keys")
    for own, other in zip(query_spans(query.shape[2], batch, given.q_seq_lens), contexts):
        k, v = keys.read(other, query), values.read(other, query)[..., : given.mla_v_dim or None]
        band = band_of(3 if given.mask_mode == "TRAPEZOIDAL" else 0, own.size, other.size)
        shift = partial(_added, [x[own.at] for x in masks.values()]) if masks else None
        yield Placed(Attention(query[own.at], k, v, given.scale_value, band, shift=shift), own.at)


def _added(masks: list[Array], block: Block) -> Any:
    return sum(map(block.of, masks))
