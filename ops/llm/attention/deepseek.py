"""DeepSeek's sparse attention: an indexer picks keys for each query, and attention reads only those."""

from ...base import *
from ..ranking import highest, reconciled_picks
from .drawing import Extent
from .family import Attending, AttendingGradient, Form, Given, Ties, any_finite, has, is_blank
from .formula import Attention, attend
from .layouts import Dims
from .masks import band_of
from .selection import (
    NO_WINDOW,
    Context,
    KeyLayout,
    NoWindow,
    QueryLayout,
    Selecting,
    SparseMode,
    context_types,
    sample_context,
    sample_indices,
)

_LAYOUTS: tuple[Form, ...] = (
    {},
    {"sparse_mode": 0},
    {"q_lengths": True, "kv_lengths": True},
    {"layout_query": "TND", "layout_key": "TND"},
    {"layout_key": "PA_BSND"},
    {"layout_query": "TND", "layout_key": "PA_BSND"},
)
_USUAL_COUNT = 2048


def _count(draw: Draw, extent: Extent, size: int = 1) -> int:
    """How many blocks a query picks, which may be more than there are."""
    return _USUAL_COUNT if extent.tile == 128 else draw.integer(2, min(extent.keys // size + 2, 300))


def _index_scores(context: Context) -> Iterator[tuple[tuple[Any, ...], Array]]:
    """The scores of some queries for each key head, and where their picks go."""
    given = context.given
    query, weights = context.like_queries(given.query), context.like_queries(given.weights[..., None])
    for own, other in context.sequences():
        key, band = context.read(given.key, other), band_of(given.sparse_mode, own.size, other.size)
        attention = Attention(query[own.at], key, key, 1.0, band)
        for block in attention.blocks():
            each = np.maximum(attention.scores(block), 0) * weights[own.at][block[:2]]
            scores = each.reshape(-1, attention.group, *each.shape[1:]).sum(1)
            band.hide(scores, block.rows, block.keys)
            rows = slice(own.start + block.rows.start, own.start + block.rows.stop)
            yield (own.batch, attention.shared(block)[0], rows), scores


@register
class LightningIndexer(Attending):
    """For each query, the `sparse_count` keys with the highest `sum(weights * relu(query key^T))` over heads.

    The highest comes first, and -1 fills a row that sees too few. With `return_value` the second result has
    their scores, and else it is empty.
    """

    ABSENT = {"head_num": None}
    FORMS = (*_LAYOUTS, *({"return_value": True, **form} for form in _LAYOUTS[:4]))
    USUAL = {"batch": 1, "heads": 64, "kv_heads": 1, "width": 128}

    def infer(self, *args: Any) -> tuple[MetaTensor, MetaTensor]:
        context = Context.of(given := self.given(*args))
        require_shape(given.query.shape[:-1], weights=given.weights)
        context.sequences()
        picks = MetaTensor(dtypes.int32, context.picks_shape(given.sparse_count))
        return picks, given.query.like(picks.shape if given.return_value else (0,))

    def compute(
        self,
        query: Array,
        key: Array,
        weights: Array,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
        block_table: Indices | None = None,
        layout_query: QueryLayout = "BSND",
        layout_key: KeyLayout = "BSND",
        sparse_count: PositiveInt = 2048,
        sparse_mode: SparseMode = 3,
        pre_tokens: NoWindow = NO_WINDOW,
        next_tokens: NoWindow = NO_WINDOW,
        return_value: bool = False,
    ) -> tuple[Array, Array]:
        context = Context.of(self.gathered(locals()))
        picks = np.full(context.picks_shape(sparse_count), -1, np.int32)
        values = np.full(picks.shape, -np.inf, query.dtype)
        for at, scores in _index_scores(context):
            context.like_queries(picks)[at], context.like_queries(values)[at] = highest(scores, sparse_count)
        return picks, values if return_value else np.zeros(0)

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Array, Array]:
        context, picks = Context.of(self.precisely(*args)), result[0].copy()
        theirs, ours = context.like_queries(picks), context.like_queries(answer[0])
        for at, scores in () if np.array_equal(theirs, ours) else _index_scores(context):
            theirs[at] = reconciled_picks(theirs[at], ours[at], scores, dtypes.dtype(args[0].dtype))
        return picks, np.where(answer[1] == -np.inf, answer[1], result[1])

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 24

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        types = context_types(draw, form, extent)
        types |= {"weights": types["query"].like(types["query"].shape[:-1])}
        return types | {"sparse_count": _count(draw, extent), "return_value": form.get("return_value", False)}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        return sample_context(draw, given)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls._spoiled(cls._valid(draw), "a head has no weight", weights=draw((2, 3, 3)))
        yield cls._spoiled(cls._valid(draw), "pages need a table", layout_key="PA_BSND")


def _checked_statistic(context: Context) -> MetaTensor:
    """The type of the maximum and of the sum, which are (B, N2, S, N / N2), or with TND (N2, T, N / N2)."""
    given, q, k = context.given, context.q, context.k
    context.sequences()
    require_shape(given.key.shape, value=given.value)
    require_rank(given.query.ndim, indices=given.indices, query_rope=given.query_rope)
    require_shape(context.picks_shape(given.indices.shape[-1]), indices=given.indices)
    require((given.query_rope is None) == (given.key_rope is None), "`query_rope` and `key_rope` go together")
    require(given.query_rope or given.attention_mode != 2, "attention mode 2 needs `query_rope`")
    if rope := given.query_rope:
        require_shape((*given.query.shape[:-1], rope.shape[-1]), query_rope=rope)
        require_shape((*given.key.shape[:-1], rope.shape[-1]), key_rope=given.key_rope)
    sizes = Dims(q.batch, k.heads, q.length, q.heads // k.heads)
    return MetaTensor(dtypes.float32, sizes.shape("NTD" if given.layout_query == "TND" else "BNSD"))


def _with_ropes(given: Given) -> list[Array]:
    pairs = (given.query, given.query_rope), (given.key, given.key_rope)
    return [x if rope is None else np.concatenate([x, rope], -1) for x, rope in pairs]


def _attended(context: Context) -> tuple[Array, Array, Array]:
    """The output, and the peak and the mass of each row."""
    output, view = context.q.zeros(context.given.layout_query, context.given.query)
    return output, *attend(context.placed(*_with_ropes(context.given)), view)


def _stored(context: Context, statistic: Array) -> Array:
    q, heads = context.q, context.k.heads
    groups = statistic.reshape(q.batch, heads, q.heads // heads, q.length).swapaxes(2, 3)
    return groups[0] if context.given.layout_query == "TND" else groups


def _loaded(context: Context, memory: Array) -> Array:
    return memory.swapaxes(-1, -2).reshape(*context.q[:3], 1)


@register
class SparseFlashAttention(Selecting):
    """`softmax(scale_value * (query key^T + query_rope key_rope^T)) value`, over the blocks in `indices`.

    An index of -1 ends a query's list. With `return_softmax_lse` the other results are each row's largest
    score and its sum of `exp(score - largest)`, and else they are empty.
    """

    result_names = ("attention_in", "softmax_max", "softmax_sum")

    ABSENT = {"head_num": None}
    FORMS = (
        *({"query_rope": True, "return_softmax_lse": True, **form} for form in _LAYOUTS[:4]),
        *({"query_rope": True, **form} for form in _LAYOUTS[4:]),
        {"return_softmax_lse": True},
    )
    USUAL = {"batch": 1, "heads": 16, "kv_heads": 1, "width": 512}

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        statistic = _checked_statistic(Context.of(given := self.given(*args)))
        return given.query, *[statistic if given.return_softmax_lse else statistic.like((0,))] * 2

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        indices: Indices,
        scale_value: float,
        block_table: Indices | None = None,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
        query_rope: Array | None = None,
        key_rope: Array | None = None,
        block_size: PositiveInt = 1,
        layout_query: QueryLayout = "BSND",
        layout_key: KeyLayout = "BSND",
        sparse_mode: SparseMode = 3,
        pre_tokens: NoWindow = NO_WINDOW,
        next_tokens: NoWindow = NO_WINDOW,
        attention_mode: Literal[0, 2] = 0,
        return_softmax_lse: bool = False,
    ) -> tuple[Array, ...]:
        context = Context.of(self.gathered(locals()))
        output, *statistics = _attended(context)
        return output, *(_stored(context, x) if return_softmax_lse else np.zeros(0) for x in statistics)

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Array, ...]:
        context = Context.of(self.precisely(*args))
        output = any_finite(
            result[0],
            answer[0],
            lambda: context.q.laid_out(context.given.layout_query, _attended(context)[2] == 0),
        )
        return output, *(np.where(answer[2] == 0, *pair) for pair in zip(answer[1:], result[1:]))

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 4

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        types, size = context_types(draw, form, extent), draw.choice(1, 1, 2, 4)
        query, key, width = types["query"], types["key"], max(extent.width // 8, 2)
        picks = MetaTensor(dtypes.int32, (*query.shape[:-2], extent.kv_heads, _count(draw, extent, size)))
        types |= {"value": key, "indices": picks, "block_size": size, "scale_value": extent.scale(draw)}
        if has(form, "query_rope"):
            ropes = (x.like((*x.shape[:-1], width)) for x in (query, key))
            types |= dict(zip(("query_rope", "key_rope"), ropes), attention_mode=2)
        return types | {"return_softmax_lse": form.get("return_softmax_lse", False)}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from sample_context(draw, given)
        if is_blank(given.indices):
            yield "indices", sample_indices(draw, given, pads=True)
        if is_blank(given.key) and is_blank(given.value) and given.query_rope is not None:
            latent = draw.plain(given.key.shape)  # a device reads the keys for the values
            yield from ((name, latent.copy()) for name in ("key", "value"))

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case = cls._valid(draw)
        yield cls._spoiled(case, "a query has no indices", indices=case.args[3][:, 1:])
        yield cls._spoiled(case, "only the query has a rotary part", key_rope=None)
        yield cls._spoiled(case, "mode 2 needs the rotary parts", query_rope=None, key_rope=None)


@register
class SparseFlashAttentionGrad(AttendingGradient):
    """The gradients of `SparseFlashAttention` for the query, the key, the value and the two rotary parts."""

    of = SparseFlashAttention
    wrt = ("query", "key", "value", "query_rope", "key_rope")

    ABSENT = {"head_num": None, "block_table": None}

    def given(self, *args: Any) -> Given:
        given = super().given(*args)
        given.layout_key = given.layout_query
        return given

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        statistic = _checked_statistic(Context.of(given := self.given(*args)))
        require_shape(given.query.shape, dy=given.dy, attention_in=given.attention_in)
        require_shape(statistic.shape, softmax_max=given.softmax_max, softmax_sum=given.softmax_sum)
        empty = given.query.like((0,))
        return given.query, given.key, given.value, given.query_rope or empty, given.key_rope or empty

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        indices: Indices,
        dy: Array,
        attention_in: Array,
        softmax_max: Floats,
        softmax_sum: Floats,
        scale_value: float,
        block_size: PositiveInt,
        query_rope: Array | None = None,
        key_rope: Array | None = None,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
        layout_query: QueryLayout = "BSND",
        sparse_mode: SparseMode = 3,
        pre_tokens: NoWindow = NO_WINDOW,
        next_tokens: NoWindow = NO_WINDOW,
        attention_mode: Literal[0, 2] = 0,
    ) -> tuple[Array, ...]:
        context = Context.of(self.gathered(locals()))
        rows = [*map(context.like_queries, (dy, attention_in))]
        rows += [_loaded(context, x) for x in (softmax_max, softmax_sum)]
        query, key = _with_ropes(context.given)
        dq, dk, dv = context.gradients(query, key, rows)
        (dq, dq_rope), (dk, dk_rope) = (np.split(x, [context.q.width], -1) for x in (dq, dk))
        return dq, dk, dv, *(np.zeros(0) if query_rope is None else x for x in (dq_rope, dk_rope))

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        given = forward.op.given(*forward.args)
        return (
            super().from_forward(forward) if given.return_softmax_lse and given.block_table is None else None
        )
