"""What the attention ops for inference share: padded batches, pages, int8 caches and an int8 output."""

from ...base import *
from .caches import (
    Cache,
    pair_of,
    require_cache_dtypes,
    require_factors,
    require_table,
    sample_factors,
    sample_table,
)
from .family import Attending, Extent, Form, Given, any_finite, has, is_blank, listed, sample_lengths
from .formula import Attention, Band, Placed, attend
from .layouts import Dims, Span, by_heads, dims_of, key_dims, padded
from .masks import (
    BANDED,
    TOKEN,
    UNLIMITED,
    as_scores,
    band_of,
    entry,
    require_covers,
    require_token,
    sample_mask,
    sample_mode_mask,
)

SEPARATE = ("key_antiquant_scale", "key_antiquant_offset", "value_antiquant_scale", "value_antiquant_offset")
FACTORS = ("antiquant_scale", "antiquant_offset", *SEPARATE)


def _only(name: str, tensors: Any) -> Any:
    if not isinstance(tensors, tuple):
        return tensors
    require(len(tensors) == 1, f"`{name}` must be a list of one tensor, but has {len(tensors)}")
    return tensors[0]


@attrs.frozen(eq=False)
class Request:
    """One call, on types or on data."""

    given: Given
    layout: str
    cache_layout: str
    q: Dims
    k: Dims
    """In pages, the batch is the number of blocks, and the length their size."""
    key: Any
    value: Any

    @staticmethod
    def of(given: Given) -> "Request":
        layout, key, value = (
            given.input_layout.partition("_")[0],
            _only("key", given.key),
            _only("value", given.value),
        )
        q = dims_of(layout, given.num_heads, query=given.query)
        cache_layout = layout if given.block_table is None else "BNSD" if key.ndim == 4 else "BSH"
        k = key_dims(cache_layout, q, key, given.num_key_value_heads or q.heads)
        return Request(given, layout, cache_layout, q, k, key, value)

    @property
    def output_layout(self) -> str:
        return self.given.input_layout.rpartition("_")[2]

    @property
    def decodes(self) -> bool:
        """Whether it is one step of decoding, in which sparse modes and the lengths of queries do nothing."""
        return self.q.length == 1 if self.given.decodes is None else self.given.decodes

    @property
    def room(self) -> int:
        return self.k.length * (1 if self.given.block_table is None else self.given.block_table.shape[1])

    @property
    def mask_shape(self) -> Shape | None:
        """As (B, N, S1, S2), unless there is no mask or it is only a token."""
        mask = self.given.attn_mask
        if mask is None or (self.given.sparse_mode in BANDED and fits(mask.shape[-2:], TOKEN)):
            return None
        return (
            (mask.shape[0], 1, 1, mask.shape[1]) if self.decodes and mask.ndim == 2 else as_scores(mask.shape)
        )

    def check(self) -> None:
        given, q, k = self.given, self.q, self.k
        require_shape(self.key.shape, value=self.value)
        require(not given.decodes or q.length == 1, f"`query` must have one position, but is {given.query}")
        if given.block_table is None:
            require(k.batch == q.batch, f"`query` has a batch of {q.batch}, but `key` one of {k.batch}")
        else:
            require_table(q.batch, block_table=given.block_table)
            require(
                k.length == given.block_size, f"`block_size` is {given.block_size}, but `key` is {self.key}"
            )
            require(given.kv_lengths is not None, "`block_table` needs the lengths of the keys")
            require(given.kv_padding_size is None, "pages cannot have padding on the left")
        self._check_factors()
        for name in ("quant_scale2", "quant_offset2"):
            require_factors(q, 1, False, (), **{name: getattr(given, name)})
        require(
            given.quant_offset2 is None or given.quant_scale2 is not None,
            "`quant_offset2` needs `quant_scale2`",
        )
        require_single(query_padding_size=given.query_padding_size, kv_padding_size=given.kv_padding_size)
        keys = self.room if given.block_table is None else 0  # in pages, only the lengths tell
        if given.pse is not None:
            require_covers(given.pse.shape, q[:2], q.length, keys, "pse")
        if given.sparse_mode in BANDED and not self.decodes:
            require_token(given.sparse_mode, given.attn_mask)
        if shape := self.mask_shape:
            require_covers(shape, q[:2], q.length, keys, "attn_mask")

    def _check_factors(self) -> None:
        given, caches = self.given, {"key": self.key, "value": self.value}
        factors = {name: getattr(given, name) for name in FACTORS}
        if all(factors[name] is None for name in SEPARATE):
            require_cache_dtypes(given.query, given.antiquant_scale, given.antiquant_offset, **caches)
            require_factors(self.k, self.q.batch, given.antiquant_mode == 1, (2,), **factors)
            return
        words = "the antiquant factors of keys and values must be either together or apart"
        require(given.antiquant_scale is None and given.antiquant_offset is None, words)
        for name, cache in caches.items():
            own = {key: x for key, x in factors.items() if key.startswith(name)}
            require_cache_dtypes(given.query, *own.values(), **{name: cache})
            is_per_token = getattr(given, f"{name}_antiquant_mode") == 1
            for key, x in own.items():
                lead = (1,) * (is_per_token and x is not None and x.ndim > 2)
                require_factors(self.k, self.q.batch, is_per_token, lead, **{key: x})

    def _cache(self, name: str, position: int) -> Cache:
        given = self.given
        scale, offset, mode = (
            getattr(given, f"{name}_antiquant_{each}") for each in ("scale", "offset", "mode")
        )
        if scale is None:
            scale, offset = (pair_of(x)[position] for x in (given.antiquant_scale, given.antiquant_offset))
            mode = given.antiquant_mode
        elif mode == 1:
            scale, offset = (x[0] if x is not None and x.ndim > 2 else x for x in (scale, offset))
        data = by_heads(getattr(self, name), self.cache_layout, self.k.heads)
        return Cache(data, given.block_table, scale, offset, mode == 1)

    def _spans(self, room: int, padding: Array | None, **lengths: Any) -> list[Span]:
        """With padding on the left, each sequence ends that far from the last position."""
        spans = padded(self.q.batch, room, **lengths)
        if padding is None or None in lengths.values():
            return spans
        end = room - max(padding.item(), 0)
        require(
            self.decodes or all(each.size <= end for each in spans),
            "a padded sequence starts before position 0",
        )
        return [Span(b, end - size, end) if size <= end else Span(b, 0, 0) for b, _, size in spans]

    def placed(self) -> Iterator[Placed]:
        given, q, shape = self.given, self.q, self.mask_shape
        query, keys, values = (
            by_heads(given.query, self.layout, q.heads),
            self._cache("key", 0),
            self._cache("value", 1),
        )
        queries = self._spans(
            q.length, given.query_padding_size, q_lengths=None if self.decodes else given.q_lengths
        )
        for own, other in zip(
            queries, self._spans(self.room, given.kv_padding_size, kv_lengths=given.kv_lengths)
        ):
            mode = 0 if self.decodes else given.sparse_mode
            band = band_of(mode, own.size, other.size, given.pre_tokens, given.next_tokens)
            hidden = _part(given.attn_mask.reshape(shape), own, other, "attn_mask") if shape else None
            pse = None if given.pse is None else _part(given.pse, own, other, "pse")
            shift = None if pse is None else lambda block, pse=pse: block.of(pse)
            k, v = keys.read(other, query), values.read(other, query)
            yield Placed(Attention(query[own.at], k, v, given.scale_value, band, hidden, shift), own.at)


def _part(x: Array, own: Span, other: Span, name: str) -> Array:
    require(x.shape[3] >= other.stop, f"`{name}` has {x.shape[3]} columns, but a sequence {other.stop} keys")
    return entry(x, own.batch)[:, own.start : own.stop, other.start : other.stop]


class Serving(Attending):
    """`pse` is added after scaling. `quant_scale2` makes the output `round(y * scale + offset)` in int8."""

    ABSENT = dict.fromkeys(
        ("q_lengths", "block_table", "query_padding_size", "kv_padding_size", *FACTORS)
    ) | {
        **dict.fromkeys(("sparse_mode", "antiquant_mode", "key_antiquant_mode", "value_antiquant_mode"), 0),
        **dict.fromkeys(("pre_tokens", "next_tokens"), UNLIMITED),
        "decodes": None,
    }

    def infer(self, *args: Any) -> Any:
        (request := Request.of(given := self.given(*args))).check()
        dtype = None if given.quant_scale2 is None else dtypes.int8
        return given.query.like(request.q.shape(request.output_layout), dtype)

    def outputs(self, given: Given) -> tuple[Array, Array]:
        """The output, and the log of each row's sum of `exp(score)`."""
        request = Request.of(given)
        output, y = request.q.zeros(request.output_layout, given.query)
        peak, mass = attend(request.placed(), y)
        if given.quant_scale2 is not None:
            scale, offset = (
                0 if x is None else x.reshape(-1, 1, y.shape[3] if x.size > 1 else 1)
                for x in (given.quant_scale2, given.quant_offset2)
            )
            y[...] = np.rint(y * scale + offset).clip(-128, 127)
        return output, peak + np.log(mass)

    def reconciled(self, result: Any, answer: Any, *args: Any) -> Any:
        """A row that sees no key is all zeros in the answer. Only `inner_precise` 2 and 3 promise that."""
        request = Request.of(given := self.given(*args))
        if given.inner_precise >= 2 or given.quant_scale2 is not None:
            return result
        is_blind, view = request.q.zeros(request.output_layout, np.zeros(0, bool))
        view[...] = (by_heads(answer, request.output_layout, request.q.heads) == 0).all(-1, keepdims=True)
        return any_finite(result, answer, is_blind)

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return (
            1
            if cls.ABSENT["decodes"] or form.get("decodes")
            else 384
            if has(form, "pse")
            else cls.longest_axis
        )

    @classmethod
    def _form(cls, sample: Case) -> Form:
        form = super()._form(sample)
        layout = form.get("input_layout", "BSH")
        is_windowed = form.get("next_tokens", UNLIMITED) < UNLIMITED and has(form, "pre_tokens")
        decodes = cls.ABSENT["decodes"] is None and form["query"].shape[layout.index("S")] == 1
        return form | {"decodes": decodes, "next_tokens": 0 if is_windowed else None}

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        layout, mode = form.get("input_layout", "BSH"), form.get("sparse_mode", 0)
        decodes = cls._most_queries(form) == 1
        extent = extent if decodes else attrs.evolve(extent, queries=max(extent.queries, 2))
        q, k, data = extent.q, extent.k, MetaTensor(draw.dtype, ())
        types = {name: x for name, x in form.items() if name.endswith(("_mode", "_flag", "_precise"))}
        types |= {"input_layout": layout, "num_heads": q.heads, "scale_value": extent.scale(draw)}
        types |= {"num_key_value_heads": k.heads if k.heads != q.heads or draw.flag() else 0}
        cache, keys = k.shape(layout[:4].rstrip("_")), k.length
        if has(form, "block_table"):
            size, pages, blocks = extent.page(draw)
            types |= {"block_size": size, "block_table": MetaTensor(dtypes.int32, (q.batch, pages))}
            cache, keys = (blocks, size, k.heads * k.width), pages * size
        if mode == 4 or (mode == 0 and has(form, "next_tokens")):
            types |= (
                extent.window(draw) if mode == 4 or draw.flag() else {"pre_tokens": keys, "next_tokens": 0}
            )
        elif has(form, "attn_mask") and mode == 0:
            types["next_tokens"] = UNLIMITED
        if mode in BANDED or has(form, "attn_mask"):
            shapes = [
                (q.batch if decodes else q.length, keys),
                (q.batch, q.length, keys),
                (q.batch, 1, q.length, keys),
            ]
            kind = draw.choice(dtypes.bool_, dtypes.uint8, dtypes.bool_ if mode in BANDED else dtypes.int8)
            types["attn_mask"] = MetaTensor(kind, TOKEN if mode in BANDED else draw.choice(*shapes))
        types |= cls._lengths(draw, form, extent) | cls._factor_types(draw, form, extent, keys)
        if has(form, "pse"):
            types |= {
                "pse": data.like((draw.choice(1, q.batch), q.heads, q.length, keys)),
                "scale_value": q.width**-0.5,
            }
        key = data.like(cache, dtypes.int8 if any(has(form, name) for name in FACTORS) else None)
        key = key if cls.ABSENT["decodes"] is False else [key]
        return types | {"query": data.like(q.shape(layout.partition("_")[0])), "key": key, "value": key}

    @classmethod
    def _lengths(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        queries, keys = extent.ragged(draw)
        lengths: dict[str, Any] = {"q_lengths": queries, "kv_lengths": keys}
        if extent.queries == 1:
            lengths["kv_lengths"] = sample_lengths(draw, extent.batch, 1, extent.keys)
        for name, padding in (("q_lengths", "query_padding_size"), ("kv_lengths", "kv_padding_size")):
            if has(form, padding):
                lengths |= {name: [max(n - 1, 1) for n in lengths[name]], padding: np.ones(1, np.int64)}
        is_tensor = cls.ABSENT["decodes"]  # as MindSpore's exports have them
        return {
            name: np.array(x, np.int64) if is_tensor or not isinstance(x, list) else tuple(x)
            for name, x in lengths.items()
            if has(form, name)
        }

    @classmethod
    def _factor_types(cls, draw: Draw, form: Form, extent: Extent, keys: int) -> dict[str, Any]:
        features = {"BSH": "H", "BSND": "ND"}.get(form.get("input_layout", "BSH"), "NSD")
        types = {name: MetaTensor(dtypes.float32, (1,)) for name in ("quant_scale2", "quant_offset2")}
        for name in FACTORS:
            lead = 1 if name in SEPARATE else 2
            is_per_token = form.get(f"{name.rpartition('_')[0]}_mode") == 1
            types[name] = (
                MetaTensor(dtypes.float32, (lead, extent.batch, keys))
                if is_per_token
                else MetaTensor(draw.dtype, (lead, *extent.k._replace(length=1).shape(features)))
            )
        return {name: kind for name, kind in types.items() if has(form, name)}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Iterator[tuple[str, Any]]:
        request = Request.of(given)
        q, k, shape = request.q, request.k, request.mask_shape
        for name in ("query_padding_size", "kv_padding_size"):
            if is_blank(getattr(given, name)):
                yield name, 0
        if is_blank(given.q_lengths):
            yield "q_lengths", sample_lengths(draw, given.q_lengths.size, 1, q.length)
        if is_blank(given.kv_lengths):
            limits = [x[-1] for x in (shape, getattr(given.pse, "shape", None)) if x]
            yield (
                "kv_lengths",
                sample_lengths(draw, given.kv_lengths.size, q.length, min([request.room, *limits])),
            )
        if is_blank(given.block_table):
            yield (
                "block_table",
                sample_table(draw, given.block_table.shape, k.batch, k.length, listed(given.kv_lengths)),
            )
        if is_blank(mask := given.attn_mask) and shape and request.decodes:
            hidden = sample_mask(draw, mask.like(shape), Band(), may_blind=False)
            if given.kv_padding_size is not None and given.kv_lengths is not None:  # a device relies on this
                j, end = np.arange(shape[3]), request.room - given.kv_padding_size.item()
                hidden = (j >= end) | (j < end - np.resize(given.kv_lengths, (*shape[:3], 1)))
            yield "attn_mask", hidden
        elif is_blank(mask):
            options = given.sparse_mode, given.pre_tokens, given.next_tokens
            yield "attn_mask", sample_mode_mask(draw, mask, *options, may_blind=given.quant_scale2 is None)
        for name in FACTORS:
            if is_blank(kind := getattr(given, name)):
                yield name, sample_factors(draw, name, kind)
        if is_blank(kind := given.quant_scale2):
            yield "quant_scale2", draw.between(5, 50, kind.shape, kind.dtype)
        if is_blank(kind := given.quant_offset2):  # whole, since kernels add it before or after they round
            yield "quant_offset2", 2 * draw.rng.integers(1, 9, kind.shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls._valid(draw)
        yield cls._spoiled(case, "the keys have other heads", num_key_value_heads=4)
        yield cls._spoiled(case, "the mask is too short", attn_mask=draw.mask((2, 1, 3, 4)))
        yield cls._spoiled(case, "an offset needs a scale", quant_offset2=np.ones(1, np.float32))
