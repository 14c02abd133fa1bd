"""Native sparse attention, first half: windows of tokens are compressed, and attention ranks the blocks."""

from ...base import *
from ..ranking import highest, reconciled_picks
from .drawing import Extent, sample_holes, sample_totals
from .family import Attending, Form, Given, Ties, has, is_blank
from .formula import Band, Block, pieces, share
from .layouts import Span, packed, totals
from .masks import UNLIMITED, Hiding, require_covers
from .training import Batch
from .training_samples import packed_types, sample_packing

_ROWS = 64


def _window_counts(tokens: int, size: int, stride: int, ends: Ints | None) -> list[tuple[Span, int]]:
    """Each sequence, and how many windows fit into it."""
    spans = packed(tokens, actual_seq_len=ends)
    return [(span, max((span.size - size) // stride + 1, 0)) for span in spans]


def _window_starts(tokens: int, size: int, stride: int, ends: Ints | None) -> Array:
    starts = (span.start + stride * np.arange(n) for span, n in _window_counts(tokens, size, stride, ends))
    return np.concatenate([np.zeros(0, np.int64), *starts])


def _sample_window(draw: Draw, extent: Extent) -> dict[str, int]:
    sizes = ((2, 1), (2, 2), (3, 2)) if extent.keys < 32 else ((32, 16), (16, 16), (64, 32))
    return dict(zip(("compress_block_size", "compress_stride"), draw.choice(*sizes)))


@register
class NsaCompress(Attending):
    """For each window of each sequence in `x`, which is (T, N, D): `sum(weight[i] * x[start + i])`."""

    def infer(self, x: MetaTensor, weight: MetaTensor, size: int, stride: int, ends: Any) -> MetaTensor:
        require_rank(3, x=x)
        require_shape((size, x.shape[1]), weight=weight)
        return x.like((sum(n for _, n in _window_counts(x.shape[0], size, stride, ends)), *x.shape[1:]))

    def compute(
        self,
        x: Array,
        weight: Array,
        compress_block_size: PositiveInt,
        compress_stride: PositiveInt,
        actual_seq_len: Ints | None = None,
    ) -> Array:
        starts = _window_starts(len(x), compress_block_size, compress_stride, actual_seq_len)
        return np.asarray(sum(w[:, None] * x[starts + i] for i, w in enumerate(weight)))

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        types = _sample_window(draw, extent)
        size, lengths = types["compress_block_size"], extent.ragged(draw)[1]
        ends = totals([max(lengths[0], size), *lengths[1:]])
        x = MetaTensor(draw.dtype, (ends[-1], extent.kv_heads, extent.width))
        return types | {"x": x, "weight": x.like((size, extent.kv_heads)), "actual_seq_len": ends}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        if is_blank(ends := given.actual_seq_len):
            yield "actual_seq_len", sample_totals(draw, ends.size, given.x.shape[0])

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls._spoiled(cls._valid(draw), "the weight is not as long as a window", weight=draw((5, 2)))
        yield cls._spoiled(cls._valid(draw), "the totals do not end at the last token", actual_seq_len=(99,))


@register
class NsaCompressGrad(InferredGradient):
    """The gradients of `NsaCompress` for `x` and `weight`."""

    of = NsaCompress
    wrt = ("x", "weight")
    omits = NsaCompress.omits

    def compute(
        self,
        dy: Array,
        x: Array,
        weight: Array,
        compress_block_size: PositiveInt,
        compress_stride: PositiveInt,
        actual_seq_len: Ints,
    ) -> tuple[Array, Array]:
        starts = _window_starts(len(x), compress_block_size, compress_stride, actual_seq_len)
        dx = np.zeros_like(x)
        for i, w in enumerate(weight):
            dx[starts + i] += w[:, None] * dy
        return dx, np.stack([total(dy * x[starts + i], (0, 2)) for i in range(len(weight))])


def _block_counts(given: Given) -> list[int]:
    """How many blocks each sequence has to select from."""
    require(given.actual_sel_seq_kvlen, "needs `actual_sel_seq_kvlen`")
    ends = given.actual_sel_seq_kvlen
    return [span.size for span in packed(ends[-1], actual_sel_seq_kvlen=ends)]


def _importance(batch: Batch) -> Iterator[tuple[slice, Array]]:
    """Some queries, and for each of them and each key head the importance of each block."""
    given, stride = batch.given, batch.given.compress_stride
    step = given.select_block_size // stride
    overlaps = np.convolve(np.ones(step), np.ones(given.compress_block_size // stride))
    for (attention, at, *_), count in zip(batch.placed(), _block_counts(given)):
        (heads, queries, _), keys = attention.q.shape, attention.k.shape[1]
        for rows in pieces(queries, _ROWS):
            importance = np.zeros((batch.k.heads, rows.stop - rows.start, count), attention.q.dtype)
            if keys:
                scores = attention.scores(block := Block(slice(0, heads), rows, slice(0, keys)))
                weights = attention.weights(block, scores, scores.max(-1, keepdims=True))
                p = share(weights, weights.sum(-1, keepdims=True))
                p = p.reshape(-1, attention.group, *p.shape[1:]).sum(1)
                for back, times in enumerate(overlaps.tolist()):
                    j = step * np.arange(1, count + 1) - back
                    importance += p[..., j.clip(0, keys - 1)] * np.where((j >= 0) & (j < keys), times, 0)
            if given.topk_mask is not None:
                np.copyto(importance, np.inf, where=given.topk_mask[rows, :count] != 0)
            yield slice(at[2].start + rows.start, at[2].start + rows.stop), importance.swapaxes(0, 1)


@register
class NsaCompressAttention(Attending):
    """Attention in TND over compressed keys, and for each query and key head the most important blocks.

    Block `j` gets the weights of the keys `(j + 1) * m - a - b`, for `a < m` and `b < n`, summed over the
    heads of a group. `m` and `n` are `select_block_size` and `compress_block_size` in strides. The blocks in
    `topk_mask` come first. The results are the output, the blocks, and the statistics of each row.
    """

    masks = ("attn_mask", "topk_mask")

    ABSENT = {"input_layout": "TND", "sparse_mode": 0, "pse": None, "prefix": None}
    ABSENT |= dict.fromkeys(("pre_tokens", "next_tokens"), UNLIMITED)
    FORMS = ({}, {"attn_mask": True}, {"topk_mask": True}, {"attn_mask": True, "topk_mask": True})

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        batch = Batch.of(given := self.given(*args))
        output, peak, mass = batch.types()
        size, stride, count = given.compress_block_size, given.compress_stride, given.select_block_count
        words = "the sizes of blocks must be multiples of `compress_stride`, and a selected one no smaller"
        select = given.select_block_size
        require((size % stride == 0) & (select % stride == 0) & (size <= select), words)
        sequences, blocks = batch.sequences(), _block_counts(given)
        require(len(blocks) == len(sequences), f"`actual_sel_seq_kvlen` must have {len(sequences)} items")
        for (own, _), there in zip(sequences, blocks):
            require(count <= there, f"cannot select {count} blocks of a sequence that has {there}")
            if given.topk_mask is not None:
                require_covers(given.topk_mask.shape, (), own.size, there, "topk_mask")
        return output, MetaTensor(dtypes.int32, (batch.q.length, batch.k.heads, count)), peak, mass

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        scale_value: float,
        head_num: PositiveInt,
        compress_block_size: PositiveInt,
        compress_stride: PositiveInt,
        select_block_size: PositiveInt,
        select_block_count: PositiveInt,
        topk_mask: Hiding | None = None,
        attn_mask: Hiding | None = None,
        actual_seq_qlen: Ints | None = None,
        actual_seq_kvlen: Ints | None = None,
        actual_sel_seq_kvlen: Ints | None = None,
    ) -> tuple[Array, ...]:
        batch = Batch.of(self.gathered(locals()))
        output, peak, mass = batch.forward()
        picks = np.zeros((len(query), batch.k.heads, select_block_count), np.int32)
        for rows, importance in _importance(batch):
            picks[rows], _ = highest(importance, select_block_count)
        return output, picks, peak, mass

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Array, ...]:
        batch, picks = Batch.of(self.precisely(*args)), result[1].copy()
        for rows, importance in () if np.array_equal(picks, answer[1]) else _importance(batch):
            picks[rows] = reconciled_picks(
                picks[rows], answer[1][rows], importance, dtypes.dtype(args[0].dtype)
            )
        output, peak, mass = batch.reconciled(*((x[0], x[2], x[3]) for x in (result, answer)))
        return output, picks, peak, mass

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return 256

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        stride, (size, step) = 1 if extent.keys < 32 else 16, draw.choice((1, 1), (1, 2), (2, 2), (2, 4))
        types = packed_types(draw, extent) | {"head_num": extent.heads, "scale_value": extent.scale(draw)}
        blocks = [keys // step + 2 for keys in np.diff([0, *types["actual_seq_kvlen"]]).tolist()]
        types |= {"compress_stride": stride, "compress_block_size": size * stride}
        types |= {"select_block_size": step * stride, "select_block_count": min(max(min(blocks) // 2, 2), 16)}
        shapes = {"attn_mask": (extent.queries, extent.keys), "topk_mask": (extent.queries, max(blocks))}
        types |= {name: MetaTensor(dtypes.bool_, shape) for name, shape in shapes.items() if has(form, name)}
        return types | {"actual_sel_seq_kvlen": totals(blocks)}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from sample_packing(draw, given)
        if is_blank(given.attn_mask):
            yield "attn_mask", sample_holes(draw, given.attn_mask.shape, Band(), may_blind=True)
        if is_blank(given.topk_mask):  # a query's own block, as far as it is in reach
            yield "topk_mask", np.eye(*given.topk_mask.shape)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield cls._spoiled(cls._valid(draw), "there are too few blocks", select_block_count=30)
        yield cls._spoiled(cls._valid(draw), "the query has other heads", head_num=2)
