"""The samples of attention in inference."""

from ...base import *
from .drawing import (
    MOST_DENSE_ROWS,
    Extent,
    sample_factors,
    sample_holes,
    sample_lengths,
    sample_mask,
    sample_table,
)
from .family import Attending, Form, Given, Ties, has, has_window, is_blank
from .formula import Band
from .masks import BANDED, TOKEN, UNLIMITED
from .serving import FACTORS, SEPARATE, Request


class Served(Attending):
    """Its `ABSENT["decodes"]` tells whether the query has one position: always, never, or (None) in some."""

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        if cls.ABSENT["decodes"] or form.get("decodes"):
            return 1
        return MOST_DENSE_ROWS if has(form, "pse") else cls.longest_axis

    @classmethod
    def _form(cls, sample: Case) -> Form:
        form = super()._form(sample)
        queries = form["query"].shape[form.get("input_layout", "BSH").upper().index("S")]
        return form | {"decodes": cls.ABSENT["decodes"] is None and queries == 1}

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        if cls._most_queries(form) > 1:
            extent = attrs.evolve(extent, queries=max(extent.queries, 2))
        q, k, layout = extent.q, extent.k, form.get("input_layout", "BSH").partition("_")[0]
        types = {
            name: x for name, x in form.items() if name.endswith(("_mode", "_flag", "_precise", "_layout"))
        }
        types |= {"num_heads": q.heads, "num_key_value_heads": 0 if k.heads == q.heads else k.heads}
        types["scale_value"] = q.width**-0.5 if has(form, "pse") else extent.scale(draw)
        cache, keys = k.shape(layout), k.length
        if has(form, "block_table"):
            size, pages, blocks = extent.page(draw)
            types |= {"block_size": size, "block_table": MetaTensor(dtypes.int32, (q.batch, pages))}
            cache, keys = (blocks, size, k.heads * k.width), pages * size
        if has(form, "pse"):
            types["pse"] = MetaTensor(draw.dtype, (draw.choice(1, q.batch), q.heads, q.length, keys))
        key = MetaTensor(dtypes.int8 if any(has(form, name) for name in FACTORS) else draw.dtype, cache)
        types |= dict.fromkeys(("key", "value"), key if cls.ABSENT["decodes"] is False else [key])
        types |= _mask_types(draw, form, extent, keys) | _factor_types(draw, form, extent, keys)
        return types | cls._lengths(draw, form, extent) | {"query": MetaTensor(draw.dtype, q.shape(layout))}

    @classmethod
    def _lengths(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        found: dict[str, Any] = {}
        pairs = ("q_lengths", "query_padding_size"), ("kv_lengths", "kv_padding_size")
        for (name, padding), lengths in zip(pairs, extent.ragged(draw)):
            if has(form, padding):
                found[padding], lengths = np.ones(1, np.int64), [max(n - 1, 1) for n in lengths]
            if has(form, name):
                found[name] = np.array(lengths, np.int64) if cls.ABSENT["decodes"] else tuple(lengths)
        return found

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        request = Request.of(given)
        q, k, shape = request.q, request.k, request.mask_shape
        yield from (
            (name, 0) for name in ("query_padding_size", "kv_padding_size") if is_blank(vars(given)[name])
        )
        if is_blank(given.q_lengths):
            yield "q_lengths", sample_lengths(draw, given.q_lengths.size, 1, q.length)
        if is_blank(given.kv_lengths):
            limits = [request.room, *(x[-1] for x in (shape, getattr(given.pse, "shape", None)) if x)]
            yield "kv_lengths", sample_lengths(draw, given.kv_lengths.size, q.length, min(limits))
        if is_blank(table := given.block_table):
            yield "block_table", sample_table(draw, table.shape, k.batch, k.length, given.kv_lengths)
        if is_blank(given.attn_mask) and shape and request.decodes:
            yield "attn_mask", _step_mask(draw, request, shape)
        elif is_blank(given.attn_mask):
            yield "attn_mask", sample_mask(draw, given, may_blind=given.quant_scale2 is None)
        for name in FACTORS:
            if is_blank(kind := getattr(given, name)):
                yield name, sample_factors(draw, name, kind)
        if is_blank(kind := given.quant_scale2):
            yield "quant_scale2", draw.between(5, 50, kind.shape, kind.dtype)
        if is_blank(kind := given.quant_offset2):  # even, since kernels add it before or after they round
            yield "quant_offset2", 2 * draw.rng.integers(1, 9, kind.shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls._valid(draw)
        yield cls._spoiled(case, "the keys have other heads", num_key_value_heads=4)
        yield cls._spoiled(case, "the mask is too short", attn_mask=draw.mask((2, 1, 3, 4)))
        yield cls._spoiled(case, "an offset needs a scale", quant_offset2=np.ones(1, np.float32))


def _mask_types(draw: Draw, form: Form, extent: Extent, keys: int) -> dict[str, Any]:
    mode, (batch, _, queries, _) = form.get("sparse_mode", 0), extent.q
    if mode in BANDED:
        window = extent.window(draw, may_be_causal=False) if mode == 4 else {}
        return window | {"attn_mask": MetaTensor(draw.choice(dtypes.bool_, dtypes.uint8), TOKEN)}
    if not has(form, "attn_mask"):
        return {}
    rows = draw.choice((batch if queries == 1 else queries,), (batch, queries), (batch, 1, queries))
    window = extent.window(draw, may_be_causal=True) if has_window(form) else {"next_tokens": UNLIMITED}
    dtype = draw.choice(dtypes.bool_, dtypes.uint8, dtypes.int8)
    return window | {"attn_mask": MetaTensor(dtype, (*rows, keys))}


def _factor_types(draw: Draw, form: Form, extent: Extent, keys: int) -> dict[str, Any]:
    features = {"BSH": "H", "BSND": "ND"}.get(form.get("input_layout", "BSH"), "NSD")
    per_feature = MetaTensor(draw.dtype, extent.k._replace(length=1).shape(features))
    per_token = MetaTensor(dtypes.float32, (extent.batch, keys))
    types: dict[str, Any] = dict.fromkeys(("quant_scale2", "quant_offset2"), per_token.like((1,)))
    for name in FACTORS:
        kind = per_token if form.get(f"{name.rpartition('_')[0]}_mode") == 1 else per_feature
        types[name] = kind.like((1 if name in SEPARATE else 2, *kind.shape))
    return {name: kind for name, kind in types.items() if has(form, name)}


def _step_mask(draw: Draw, request: Request, shape: Shape) -> Array:
    """With padding on the left, a device relies on the mask to hide it."""
    given = request.given
    if given.kv_padding_size is None or given.kv_lengths is None:
        return sample_holes(draw, shape, Band(), may_blind=False)
    j, end = np.arange(shape[3]), request.room - given.kv_padding_size.item()
    return (j >= end) | (j < end - np.resize(given.kv_lengths, (*shape[:3], 1)))
