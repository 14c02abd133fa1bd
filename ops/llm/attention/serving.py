"""Attention in inference: padded batches, pages, int8 caches and an int8 output."""

from functools import partial

from ...base import *
from ...quantisation.scales import quantised
from .caches import Cache, pair_of, require_cache_dtypes, require_factors, require_table
from .family import Given, any_finite
from .formula import Attention, Block, Placed, attend
from .layouts import Dims, Span, by_heads, dims_of, key_dims, padded
from .masks import BANDED, TOKEN, as_scores, band_of, entry, require_covers, require_token

SEPARATE = ("key_antiquant_scale", "key_antiquant_offset", "value_antiquant_scale", "value_antiquant_offset")
FACTORS = ("antiquant_scale", "antiquant_offset", *SEPARATE)


def _only(name: str, tensors: Any) -> Any:
    if not isinstance(tensors, tuple | list):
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
        layout = given.input_layout.partition("_")[0]
        key, value = _only("key", given.key), _only("value", given.value)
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

    def output_type(self) -> MetaTensor:
        self._check()
        dtype = None if self.given.quant_scale2 is None else dtypes.int8
        return self.given.query.like(self.q.shape(self.output_layout), dtype)

    def _check(self) -> None:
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

    def _placed(self) -> Iterator[Placed]:
        given, shape, mode = self.given, self.mask_shape, 0 if self.decodes else self.given.sparse_mode
        query = by_heads(given.query, self.layout, self.q.heads)
        keys, values = self._cache("key", 0), self._cache("value", 1)
        q_lengths = None if self.decodes else given.q_lengths
        queries = self._spans(self.q.length, given.query_padding_size, q_lengths=q_lengths)
        contexts = self._spans(self.room, given.kv_padding_size, kv_lengths=given.kv_lengths)
        for own, other in zip(queries, contexts):
            pse = None if given.pse is None else _part(given.pse, own, other, "pse")
            attention = Attention(
                query[own.at],
                keys.read(other, query),
                values.read(other, query),
                given.scale_value,
                band=band_of(mode, own.size, other.size, given.pre_tokens, given.next_tokens),
                hidden=_part(given.attn_mask.reshape(shape), own, other, "attn_mask") if shape else None,
                shift=None if pse is None else partial(Block.of, x=pse),
            )
            yield Placed(attention, own.at)

    def outputs(self) -> tuple[Array, Array]:
        """The output, and the logarithm of each row's sum of `exp(score)`."""
        given = self.given
        output, y = self.q.zeros(self.output_layout, given.query)
        peak, mass = attend(self._placed(), y)
        if given.quant_scale2 is not None:
            scale, offset = (
                0 if x is None else x.reshape(-1, 1, self.q.width if x.size > 1 else 1)
                for x in (given.quant_scale2, given.quant_offset2)
            )
            y[...] = quantised(y * scale + offset)
        return output, peak + np.log(mass)

    def reconciled(self, result: Array, answer: Array) -> Array:
        """Only `inner_precise` 2 and 3 promise zeros in a row that sees no key."""
        if self.given.inner_precise >= 2 or self.given.quant_scale2 is not None:
            return result
        return any_finite(
            result, answer, lambda: self.q.laid_out(self.output_layout, self.outputs()[1] == -np.inf)
        )


def _part(x: Array, own: Span, other: Span, name: str) -> Array:
    require(x.shape[3] >= other.stop, f"`{name}` has {x.shape[3]} columns, but a sequence {other.stop} keys")
    return entry(x, own.batch)[:, own.start : own.stop, other.start : other.stop]
