"""Attention over a cache in pages."""

from ...base import *
from ...quantisation.scales import Scale
from .caches import Cached
from .drawing import Extent, sample_factors, sample_lengths, sample_table, sample_totals
from .family import Attending, Form, Given, Ties, any_finite, has, is_blank
from .pages import ADDED, paged_output, paged_type, query_layout, query_spans

QuantMode = Annotated[Literal["DEFAULT", "PERTOKEN"], Codes({0: "DEFAULT", 1: "PERTOKEN"})]
MaskMode = Annotated[Literal["MASK_DEFAULT", "TRAPEZOIDAL"], Codes({0: "MASK_DEFAULT", 1: "TRAPEZOIDAL"})]
Offset = Annotated[np.ndarray, Role((*FLOATS, dtypes.int32))]

HIDING = -10000
"""What an added mask holds where it hides."""


def sample_pages(draw: Draw, given: Given, tokens: int) -> Ties:
    """Data for `q_seq_lens`, `context_lens` and `block_tables`. No sequence has more queries than keys."""
    [batch], (blocks, size, *_) = given.context_lens.shape, given.key_cache.shape
    if is_blank(given.q_seq_lens):
        is_even = given.query.shape[0] == batch
        counts = (
            np.full(batch, tokens // batch) if is_even else np.diff([0, *sample_totals(draw, batch, tokens)])
        )
        yield "q_seq_lens", counts
    if is_blank(given.context_lens):
        limits = [x.shape[-1] for name in ADDED if (x := getattr(given, name)) is not None]
        if given.kv_cache_quant_mode == "PERTOKEN" and given.antiquant_scale is not None:
            limits.append(given.antiquant_scale.shape[2])
        room = min([given.block_tables.shape[1] * size, *limits])
        least = tokens // max(batch, 1) if given.q_seq_lens is None else given.q_seq_lens
        most = max(room - draw.integer(0, max(size - 1, 0)), min(int(np.max(least, initial=1)), room))
        yield "context_lens", sample_lengths(draw, batch, least, most)
    if is_blank(given.block_tables):
        yield "block_tables", sample_table(draw, given.block_tables.shape, blocks, size, given.context_lens)


def sample_tree(draw: Draw, given: Given, tokens: int) -> Array:
    """An `attn_mask` that is true at the keys after each query's own, and at some of the other new tokens.

    So it is for a tree of drafted tokens, and a kernel that takes any mask to be causal fails.
    """
    counts = [span.size for span in query_spans(tokens, len(given.context_lens), given.q_seq_lens)]
    first = np.repeat(given.context_lens - counts, counts)[:, None]
    own = first + np.concatenate([np.arange(count) for count in counts])[:, None]
    j = np.arange(given.attn_mask.shape[-1])
    return (j > own) | ((j >= first) & (j < own) & (draw.rng.random((tokens, len(j))) < 0.5))


class Paged(Attending):
    """The masks are floats, which are added after scaling."""

    masks = tuple(ADDED)

    def infer(self, *args: Any) -> Any:
        return paged_type(self.given(*args))

    def reconciled(self, result: Any, answer: Any, *args: Any) -> Any:
        return any_finite(result, answer, lambda: paged_output(self.precisely(*args))[1])

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 40 if has(form, "q_seq_lens") else 1

    @classmethod
    def _form(cls, sample: Case) -> Form:
        form = super()._form(sample)
        return form | {
            "layout": query_layout(form["query"].shape, form["head_num"], form["key_cache"].shape[3])
        }

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        extent = attrs.evolve(extent, queries=min(extent.queries, extent.keys))
        (size, pages, blocks), layout, q = extent.page(draw), form.get("layout", "BSH"), extent.q
        if "T" in layout:
            q = q._replace(batch=1, length=q.batch + draw.integer(q.length // 2, q.length - 1))
        data, counts = MetaTensor(draw.dtype, q.shape(layout)), MetaTensor(dtypes.int32, (extent.batch,))
        types = {name: form[name] for name in ("mask_mode", "kv_cache_quant_mode") if name in form}
        types |= {"head_num": q.heads, "kv_head_num": extent.kv_heads, "scale_value": extent.scale(draw)}
        types |= {"query": data, "block_tables": counts.like((extent.batch, pages)), "context_lens": counts}
        types |= {"mla_v_dim": q.width * 3 // 4} if form.get("mla_v_dim") else {}
        is_per_token = form.get("kv_cache_quant_mode") == "PERTOKEN"
        factors = (2, extent.batch, pages * size) if is_per_token else (2, extent.kv_heads * q.width)
        optional = {
            "q_seq_lens": counts,
            "attn_mask": data.like((*q.shape("T" if "T" in layout else "BS"), pages * size)),
            "alibi_mask": data.like((*q[:3], pages * size)),
            **dict.fromkeys(("antiquant_scale", "antiquant_offset"), data.like(factors)),
        }
        dtype = dtypes.int8 if has(form, "antiquant_scale") else draw.dtype
        cache = MetaTensor(dtype, (blocks, size, extent.kv_heads, q.width))
        types |= {name: kind for name, kind in optional.items() if has(form, name)}
        return types | {"key_cache": cache, "value_cache": cache}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        tokens = given.query.size // (given.head_num * given.key_cache.shape[3])
        yield from sample_pages(draw, given, tokens)
        if is_blank(given.attn_mask):
            is_hidden = sample_tree(draw, given, tokens)
            yield "attn_mask", np.where(is_hidden, HIDING, draw.rng.uniform(-3, 0, is_hidden.shape))
        for name in ("antiquant_scale", "antiquant_offset"):
            if is_blank(kind := getattr(given, name)):
                yield name, sample_factors(draw, name, kind)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls._valid(draw)
        given = super()._form(case)
        yield cls._spoiled(case, "the caches have other heads", kv_head_num=4)
        yield cls._spoiled(case, "a sequence has no blocks", block_tables=given["block_tables"][:1])
        yield cls._spoiled(
            case, "an int8 cache needs a scale", key_cache=cast(given["key_cache"], dtypes.int8)
        )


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
    features of the keys. An integer `antiquant_scale` holds the bits of a float32.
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
        antiquant_scale: Scale | None = None,
        antiquant_offset: Offset | None = None,
        attn_mask: Floats | None = None,
        q_seq_lens: Indices | None = None,
        alibi_mask: Floats | None = None,
    ) -> Array:
        return paged_output(self.gathered(locals()))[0]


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
        antiquant_scale: Scale | None = None,
        antiquant_offset: Offset | None = None,
        alibi_mask: Floats | None = None,
    ) -> Array:
        return paged_output(self.gathered(locals()))[0]
