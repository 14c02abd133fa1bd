"""Native sparse attention, second half: each query attends to the blocks that were selected for it."""

from ...base import *
from .drawing import Extent, rounded_up
from .family import AttendingGradient, Form, Given, Ties, is_blank
from .formula import attend
from .layouts import LANES, attention_dims, statistic_type, totals
from .selection import Context, Selecting, sample_context, sample_indices

_ABSENT = {"layout_query": "TND", "layout_key": "TND", "block_table": None, "sparse_mode": 0}


def _checked_types(given: Given) -> tuple[MetaTensor, MetaTensor]:
    """Those of the output and of a statistic."""
    q, _, y = attention_dims("TND", given.head_num, given.query, given.key, given.value)
    (context := Context.of(given)).sequences()
    require_shape(context.picks_shape(given.select_block_count), indices=given.indices)
    return given.query.like(y.shape("TND")), statistic_type("TND", q)


@register
class NsaSelectAttention(Selecting):
    """Attention in TND over the blocks of keys in `indices`, with no mask. A block counts as often as named.

    The other results are each row's largest score and its sum of `exp(score - largest)`, token by token.
    """

    result_names = ("attention_in", "softmax_max", "softmax_sum")

    ABSENT = _ABSENT
    USUAL = {"batch": 1, "heads": 4, "kv_heads": 1, "keys": 1088, "width": 192}

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        output, statistic = _checked_types(self.given(*args))
        return output, statistic, statistic

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        indices: Indices,
        scale_value: float,
        head_num: PositiveInt,
        block_size: PositiveInt,
        select_block_count: PositiveInt,
        attn_mask: None = None,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
    ) -> tuple[Array, ...]:
        context = Context.of(self.gathered(locals()))
        output, view = context.q._replace(width=value.shape[2]).zeros("TND", query)
        statistics = attend(context.placed(query, key), view)
        return output, *(x[0].swapaxes(0, 1).repeat(LANES, -1) for x in statistics)

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 4

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        size, (queries, keys) = 2 if extent.keys < 64 else 64, extent.ragged(draw)
        keys = [rounded_up(n, size) for n in keys]
        count = min(max(min(keys) // size - 1, 1), 16)
        query = MetaTensor(draw.dtype, (sum(queries), extent.heads, extent.width))
        key = query.like((sum(keys), extent.kv_heads, extent.width))
        return {
            "query": query,
            "key": key,
            "value": key.like((*key.shape[:2], min(extent.width, 128))),
            "indices": MetaTensor(dtypes.int32, (sum(queries), extent.kv_heads, count)),
            "scale_value": extent.scale(draw),
            "head_num": extent.heads,
            "block_size": size,
            "select_block_count": count,
            "q_lengths": totals(queries),
            "kv_lengths": totals(keys),
        }

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from sample_context(draw, given)
        if is_blank(given.indices):
            yield "indices", sample_indices(draw, given, pads=False)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls._spoiled(cls._valid(draw), "there are fewer indices", select_block_count=30)
        yield cls._spoiled(cls._valid(draw), "the totals do not end at the last token", kv_lengths=(1, 99))


@register
class NsaSelectAttentionGrad(AttendingGradient):
    """The gradients of `NsaSelectAttention` for the query, the key and the value."""

    of = NsaSelectAttention
    wrt = ("query", "key", "value")

    ABSENT = _ABSENT

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        output, statistic = _checked_types(given := self.given(*args))
        require_shape(output.shape, dy=given.dy, attention_in=given.attention_in)
        require_shape(statistic.shape, softmax_max=given.softmax_max, softmax_sum=given.softmax_sum)
        return given.query, given.key, given.value

    def compute(
        self,
        dy: Array,
        query: Array,
        key: Array,
        value: Array,
        attention_in: Array,
        softmax_max: Floats,
        softmax_sum: Floats,
        indices: Indices,
        scale_value: float,
        head_num: PositiveInt,
        block_size: PositiveInt,
        select_block_count: PositiveInt,
        attn_mask: None = None,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
    ) -> tuple[Array, ...]:
        context = Context.of(self.gathered(locals()))
        saved = dy, attention_in, softmax_max[..., :1], softmax_sum[..., :1]
        return tuple(context.gradients(query, key, [*map(context.like_queries, saved)]))
