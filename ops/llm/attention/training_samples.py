"""The samples of attention in training."""

from ...base import *
from .drawing import MOST_DENSE_ROWS, Extent, sample_mask, sample_totals
from .family import Attending, Form, Given, Ties, has, has_window, is_blank
from .layouts import totals
from .masks import BANDED, TOKEN, as_scores

_BATCHED = ("BSH", "BNSD", "SBH", "BSND")
_MODES: list[Form] = [{}, {"sparse_mode": 2}, {"sparse_mode": 3}, {"sparse_mode": 4}]
_MASKS: list[Form] = [{"attn_mask": True}, {"attn_mask": True, "pre_tokens": True}]


def sample_packing(draw: Draw, given: Given) -> Ties:
    """Data for the running totals of TND. If there are keys enough, no sequence has more queries."""
    if is_blank(given.actual_seq_qlen):
        yield "actual_seq_qlen", sample_totals(draw, given.actual_seq_qlen.size, given.query.shape[0])
    if is_blank(given.actual_seq_kvlen):
        queries = np.diff([0, *given.actual_seq_qlen])
        yield "actual_seq_kvlen", sample_totals(draw, len(queries), given.key.shape[0], queries)


def packed_types(draw: Draw, extent: Extent) -> dict[str, Any]:
    """The query, the key and the value of a ragged batch in TND, and their running totals."""
    queries, keys = map(totals, extent.ragged(draw))
    query = MetaTensor(draw.dtype, (queries[-1], extent.heads, extent.width))
    key = query.like((keys[-1], extent.kv_heads, extent.width))
    return {"query": query, "key": key, "value": key, "actual_seq_qlen": queries, "actual_seq_kvlen": keys}


class Training(Attending):
    fixed_options = ("keep_prob",)

    FORMS = (
        *({"input_layout": layout, **form} for layout in _BATCHED for form in _MODES + _MASKS),
        *({"input_layout": "TND", **form} for form in _MODES),
        *({"input_layout": layout, "pse": True} for layout in _BATCHED),
        {"input_layout": "BNSD", "sparse_mode": 1, "attn_mask": True, "pse": True},
        {"input_layout": "BSH", "sparse_mode": 5, "attn_mask": True},
    )

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return MOST_DENSE_ROWS if has(form, "pse") or has(form, "drop_mask") else cls.longest_axis

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        layout, mode, q, k = form.get("input_layout", "BSH"), form.get("sparse_mode", 0), extent.q, extent.k
        types: dict[str, Any]
        if layout == "TND":
            types = packed_types(draw, extent)
        else:
            key = MetaTensor(draw.dtype, k.shape(layout))
            types = {"query": key.like(q.shape(layout)), "key": key, "value": key}
        types |= {"head_num": q.heads, "input_layout": layout, "sparse_mode": mode}
        types["scale_value"] = q.width**-0.5 if has(form, "pse") else extent.scale(draw)
        if mode == 4 or has_window(form):
            types |= extent.window(draw, may_be_causal=mode == 0)
        if mode == 5:
            least = max(k.length - q.length, 0)
            types["prefix"] = tuple(draw.integer(least, k.length) for _ in range(q.batch))
        if mode in BANDED or has(form, "attn_mask"):
            leading = (q.batch, 1) if mode == 5 else draw.choice((), (q.batch, 1), q[:2])
            shape = TOKEN if mode in BANDED else (*leading, q.length, k.length)
            types["attn_mask"] = MetaTensor(draw.choice(dtypes.uint8, dtypes.bool_), shape)
        if has(form, "pse"):
            types["pse"] = MetaTensor(draw.dtype, (draw.choice(1, q.batch), q.heads, q.length, k.length))
        return types

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from sample_packing(draw, given)
        if is_blank(given.prefix):
            queries, keys = given.attn_mask.shape[-2:]
            yield "prefix", draw.rng.integers(max(keys - queries, 0), keys + 1, given.prefix.size)
        if is_blank(given.attn_mask) and given.sparse_mode == 5:
            batch, _, queries, keys = shape = as_scores(given.attn_mask.shape)
            i, j = np.arange(queries)[:, None], np.arange(keys)
            hidden = (j > i + keys - queries) & (j >= np.resize(given.prefix, (batch, 1, 1, 1)))
            yield "attn_mask", np.broadcast_to(hidden, shape).copy()
        elif is_blank(given.attn_mask):
            yield "attn_mask", sample_mask(draw, given)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case, ragged, wide = cls._valid(draw), cls._valid(draw, input_layout="TND"), draw((2, 5, 24))
        yield cls._spoiled(case, "the heads do not divide the hidden size", head_num=5)
        yield cls._spoiled(case, "three key heads cannot serve four", key=wide, value=wide)
        yield cls._spoiled(case, "there are fewer values than keys", value=draw((2, 4, 16)))
        yield cls._spoiled(case, "the mask does not fit the scores", attn_mask=draw.mask((3, 4)))
        yield cls._spoiled(ragged, "the totals do not end at the last token", actual_seq_qlen=(1, 99))
