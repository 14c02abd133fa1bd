"""What the attention ops for training share: five layouts, shifts, dropout, and the statistics of each row."""

from functools import partial

from ...base import *
from .family import (
    Attending,
    AttendingGradient,
    Extent,
    Form,
    Given,
    any_finite,
    has,
    is_blank,
    listed,
    sample_totals,
    totals,
)
from .formula import Attention, Block, Placed, attend, differentiate
from .layouts import (
    LANES,
    LAYOUT_CODES,
    Dims,
    Span,
    attention_dims,
    by_heads,
    loaded,
    packed,
    paired,
    spans_of,
    statistic_type,
    stored,
)
from .masks import BANDED, TOKEN, as_scores, band_of, entry, require_covers, require_token, sample_mode_mask

Layout = Annotated[Literal["BSH", "BNSD", "SBH", "BSND", "TND"], LAYOUT_CODES]
SparseMode = Literal[0, 1, 2, 3, 4, 5]

SLOPES = (2, 3)
"""The values of `pse_type` with which `pse` has one slope for each head."""
BATCHED = ("BSH", "BNSD", "SBH", "BSND")
_MASKINGS: list[Form] = [
    {},
    {"sparse_mode": 2},
    {"sparse_mode": 3},
    {"sparse_mode": 4},
    {"attn_mask": True},
    {"attn_mask": True, "next_tokens": 0},
]
FORMS: list[Form] = [
    *({"input_layout": layout, **masking} for layout in BATCHED for masking in _MASKINGS),
    *({"input_layout": "TND", **masking} for masking in _MASKINGS[:4]),
    *({"input_layout": layout, "pse": True} for layout in BATCHED),
    {"input_layout": "BNSD", "sparse_mode": 1, "attn_mask": True, "pse": True},
    {"input_layout": "BSH", "sparse_mode": 5, "attn_mask": True},
]


def checked_dims(given: Given) -> tuple[Dims, Dims, Dims]:
    """The sizes of the queries, the keys and the output of a valid call."""
    layout, mode, mask = given.input_layout, given.sparse_mode, given.attn_mask
    q, k, y = attention_dims(layout, given.head_num, given.query, given.key, given.value)
    batch, queries, keys = q.batch, q.length, k.length
    if layout == "TND":
        pairs = sequences(given, q, k)
        batch, queries, keys = len(pairs), 0, 0
        for own, other in pairs if mask is not None and mode not in BANDED else ():
            require_covers(mask.shape, (), own.size, other.size, "attn_mask")
        require(given.pse is None or given.pse_type in SLOPES, "a tensor of shifts is not supported with TND")
    else:
        require(given.actual_seq_qlen is None and given.actual_seq_kvlen is None, "only TND takes lengths")
        if mask is not None and mode not in BANDED:
            require_rank((2, 4), attn_mask=mask)
            require_covers(as_scores(mask.shape), (batch, q.heads), queries, keys, "attn_mask")
            require_shape((*mask.shape[:-2], queries, keys), attn_mask=mask)
    if mode in BANDED:
        require_token(mode, mask)
    require((mode == 5) == (given.prefix is not None), "`prefix` goes with sparse mode 5")
    if mode == 5:
        require(mask is not None and layout != "TND", "sparse mode 5 needs a whole `attn_mask`, and not TND")
        require(len(given.prefix) == batch, f"`prefix` must have {batch} items, but has {len(given.prefix)}")
    if (pse := given.pse) is not None and given.pse_type in SLOPES:
        require_shape((batch, q.heads) if pse.ndim == 2 else (q.heads,), pse=pse)
    elif pse is not None:
        require_rank(4, pse=pse)
        require(
            (pse.shape[2] != 1024) | (queries == 1024), "a `pse` compressed to 1,024 rows is not supported"
        )
        require_covers(pse.shape, (batch, q.heads), queries, keys, "pse")
        require_shape((pse.shape[0], q.heads, queries, keys), pse=pse)
    return q, k, y


def sequences(given: Given, q: Dims, k: Dims) -> list[tuple[Span, Span]]:
    queries = spans_of(given.input_layout, q, actual_seq_qlen=given.actual_seq_qlen)
    return paired(queries, spans_of(given.input_layout, k, actual_seq_kvlen=given.actual_seq_kvlen))


def weight_count(given: Given, q: Dims, k: Dims) -> int:
    """How many weights dropout decides on."""
    return q.heads * sum(own.size * other.size for own, other in sequences(given, q, k))


def _placed(given: Given, bits: Array | None, dpse: Array | None = None) -> Iterator[Placed]:
    """The attention of each sequence. The gradient of the shift is added to `dpse`."""
    q, k, _ = checked_dims(given)
    query, key, value = _by_heads(given, q, k, given.query, given.key, given.value)
    mask, mode, first_bit = given.attn_mask, given.sparse_mode, 0
    for number, (own, other) in enumerate(sequences(given, q, k)):
        attention = Attention(
            query[own.at],
            key[other.at],
            value[other.at],
            given.scale_value,
            band_of(mode, own.size, other.size, given.pre_tokens, given.next_tokens),
            None if mask is None or mode in BANDED else entry(mask.reshape(as_scores(mask.shape)), number),
            None if given.pse is None else partial(_shift, given, number),
            None if bits is None else partial(_kept, bits, given.keep_prob, first_bit, own.size, other.size),
        )
        yield Placed(
            attention, own.at, other.at, None if dpse is None else partial(_unshift, given, number, dpse)
        )
        first_bit += q.heads * own.size * other.size


def _by_heads(given: Given, q: Dims, k: Dims, *tensors: Array) -> list[Array]:
    """Tensors like the query, the key and the value."""
    return [by_heads(x, given.input_layout, dims.heads) for x, dims in zip(tensors, (q, k, k))]


def _shift(given: Given, number: int, block: Block) -> Array:
    return _pse_part(given, given.pse, number, block) * _pse_factor(given, block)


def _unshift(given: Given, number: int, dpse: Array, block: Block, dscores: Array) -> None:
    part = _pse_part(given, dpse, number, block)
    part += summed_to(part.shape, dscores * _pse_factor(given, block))


def _pse_part(given: Given, pse: Array, number: int, block: Block) -> Array:
    return block.of(entry(pse.reshape(-1, given.head_num, 1, 1) if given.pse_type in SLOPES else pse, number))


def _pse_factor(given: Given, block: Block) -> Any:
    """Type 0 adds `pse` after scaling, and 1 before. A slope takes the distance (2) or its root (3) away."""
    if given.pse_type not in SLOPES:
        return given.scale_value if given.pse_type == 1 else 1
    _, i, j = block.positions()
    return -(abs(i - j) ** (1.0 if given.pse_type == 2 else 0.5))


def _kept(bits: Array, keep_prob: float, first: int, queries: int, keys: int, block: Block) -> Array:
    """The weights of a sequence have one bit each, lowest bit first, and 1 keeps."""
    h, i, j = block.positions()
    at = first + (h * queries + i) * keys + j
    return (bits[at >> 3] >> (at & 7) & 1) * (1 / keep_prob if keep_prob else 0.0)


def _packed_queries(given: Given, q: Dims) -> list[Span] | None:
    return packed(q.length, actual_seq_qlen=given.actual_seq_qlen) if given.input_layout == "TND" else None


def forward_types(given: Given) -> tuple[MetaTensor, MetaTensor, MetaTensor]:
    """Those of the output, the maximum and the sum."""
    q, _, y = checked_dims(given)
    statistic = statistic_type(given.input_layout, q)
    return given.query.like(y.shape(given.input_layout)), statistic, statistic


def forward(given: Given, bits: Array | None) -> tuple[Array, Array, Array]:
    q, _, y = checked_dims(given)
    output, view = y.zeros(given.input_layout, given.query)
    peak, mass = attend(_placed(given, bits), view)
    return output, stored(peak, _packed_queries(given, q)), stored(mass, _packed_queries(given, q))


def reconcile(given: Given, result: Sequence[Array], answer: Sequence[Array]) -> tuple[Array, Array, Array]:
    """The output, the maximum and the sum of a kernel. With TND it may store its statistics token by token."""
    q, _, y = checked_dims(given)
    (output, peak, mass), spans = result, _packed_queries(given, q)
    if spans is not None and q.heads > 1:
        turned = [
            np.concatenate(
                [stored(by_heads(x[..., [i]], "TND", q.heads), spans)[..., :1] for i in range(LANES)], -1
            )
            for x in (peak, mass)
        ]
        is_seen = answer[2] > 0
        errors = [abs(x - answer[1])[is_seen].sum() for x in (peak, turned[0])]
        peak, mass = turned if errors[1] < errors[0] or not np.isfinite(errors[0]) else (peak, mass)
    is_blind, view = y.zeros(given.input_layout, answer[2] == 0)
    view[...] = loaded(answer[2] == 0, spans)
    peak, mass = (np.where(answer[2] == 0, *pair) for pair in zip(answer[1:], (peak, mass)))
    return any_finite(output, answer[0], is_blind), peak, mass


class Training(Attending):
    """The samples of a forward op."""

    fixed_options = ("keep_prob",)

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 384 if has(form, "pse") or has(form, "drop_mask") else cls.longest_axis

    @classmethod
    def _form(cls, sample: Case) -> Form:
        form = super()._form(sample)
        return form | {
            "next_tokens": 0
            if form.get("next_tokens", TOKEN[0]) < 2**16 and has(form, "pre_tokens")
            else None
        }

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        layout, mode = form.get("input_layout", "BSH"), form.get("sparse_mode", 0)
        q, k, scores = extent.q, extent.k, (extent.heads, extent.queries, extent.keys)
        types = {
            "head_num": q.heads,
            "input_layout": layout,
            "sparse_mode": mode,
            "scale_value": extent.scale(draw),
        }
        if layout == "TND":
            ends = [totals(lengths) for lengths in extent.ragged(draw)]
            types |= {"actual_seq_qlen": ends[0], "actual_seq_kvlen": ends[1]}
            q, k = q._replace(length=ends[0][-1]), k._replace(length=ends[1][-1])
        if mode == 4 or (mode == 0 and has(form, "next_tokens")):
            types |= (
                extent.window(draw)
                if mode == 4 or draw.flag()
                else {"pre_tokens": extent.keys, "next_tokens": 0}
            )
        if mode == 5:
            types["prefix"] = tuple(
                draw.integer(max(k.length - q.length, 0), k.length) for _ in range(q.batch)
            )
        if mode in BANDED or has(form, "attn_mask"):
            shapes = [(q.batch, 1, *scores[1:]), scores[1:], (q.batch, *scores)]
            shape = TOKEN if mode in BANDED else shapes[0] if mode == 5 else draw.choice(*shapes)
            types["attn_mask"] = MetaTensor(draw.choice(dtypes.uint8, dtypes.bool_), shape)
        if has(form, "pse"):
            types |= {
                "pse": MetaTensor(draw.dtype, (draw.choice(1, q.batch), *scores)),
                "scale_value": q.width**-0.5,
            }
        query, key = (MetaTensor(draw.dtype, dims.shape(layout)) for dims in (q, k))
        return types | {"query": query, "key": key, "value": key}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Iterator[tuple[str, Any]]:
        if is_blank(given.actual_seq_qlen):
            yield "actual_seq_qlen", sample_totals(draw, given.actual_seq_qlen.size, given.query.shape[0])
        if is_blank(given.actual_seq_kvlen):
            queries = np.diff([0, *listed(given.actual_seq_qlen)])
            yield "actual_seq_kvlen", sample_totals(draw, len(queries), given.key.shape[0], queries)
        if is_blank(given.prefix):
            queries, keys = given.attn_mask.shape[-2:]
            yield "prefix", draw.rng.integers(max(keys - queries, 0), keys, given.prefix.size, endpoint=True)
        if is_blank(mask := given.attn_mask) and given.sparse_mode == 5:
            *_, queries, keys = mask.shape
            i, j, prefix = (
                np.arange(queries)[:, None],
                np.arange(keys),
                np.reshape(given.prefix, (-1, 1, 1, 1)),
            )
            hidden = (j > i + keys - queries) & (j >= prefix)
            yield (
                "attn_mask",
                np.broadcast_to(hidden[: as_scores(mask.shape)[0]], as_scores(mask.shape)).copy(),
            )
        elif is_blank(mask):
            yield (
                "attn_mask",
                sample_mode_mask(draw, mask, given.sparse_mode, given.pre_tokens, given.next_tokens),
            )

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        case, ragged = cls._valid(draw), cls._valid(draw, input_layout="TND")
        yield cls._spoiled(case, "the heads do not divide the hidden size", head_num=5)
        yield cls._spoiled(
            case, "three key heads cannot serve four", key=draw((2, 5, 24)), value=draw((2, 5, 24))
        )
        yield cls._spoiled(case, "there are fewer values than keys", value=draw((2, 4, 16)))
        yield cls._spoiled(case, "the mask does not fit the scores", attn_mask=draw.mask((3, 4)))
        yield cls._spoiled(case, "a causal mode needs its mask", sparse_mode=3)
        yield cls._spoiled(ragged, "the totals do not end at the last token", actual_seq_qlen=(1, 99))


class TrainingGradient(AttendingGradient):
    """It takes the statistics and the output as they are given, which ring attention relies on."""

    wrt = ("query", "key", "value", "pse")
    unspecified = (3,)
    fixed_options = Training.fixed_options

    def types(self, given: Given) -> tuple[MetaTensor, ...]:
        output, statistic, _ = forward_types(given)
        require_shape(output.shape, dy=given.dy, attention_in=given.attention_in)
        require_shape(statistic.shape, softmax_max=given.softmax_max, softmax_sum=given.softmax_sum)
        saved = [x is None for x in (given.softmax_max, given.softmax_sum, given.attention_in)]
        require(len(set(saved)) == 1, "`softmax_max`, `softmax_sum` and `attention_in` go together")
        return given.query, given.key, given.value, given.pse or given.query.like((0,))

    def gradients(self, given: Given, bits: Array | None) -> tuple[Array, ...]:
        q, k, _ = checked_dims(given)
        saved = given.attention_in, given.softmax_max, given.softmax_sum
        output, *statistics = forward(given, bits) if given.attention_in is None else saved
        rows = [by_heads(x, given.input_layout, q.heads) for x in (given.dy, output)]
        rows += [loaded(x, _packed_queries(given, q)) for x in statistics]
        results = [np.zeros(x.shape, x.dtype) for x in (given.query, given.key, given.value)]
        dpse = None if given.pse is None else np.zeros(given.pse.shape, given.pse.dtype)
        differentiate(_placed(given, bits, dpse), rows, *_by_heads(given, q, k, *results))
        return *results, np.zeros(0) if dpse is None else dpse
