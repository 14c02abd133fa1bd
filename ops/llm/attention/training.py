"""Attention in training: five layouts, shifts, dropout, and the statistics of each row."""

from functools import partial

from ...base import *
from .family import AttendingGradient, Given, any_finite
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
from .masks import BANDED, as_scores, band_of, entry, require_covers, require_token

Layout = Annotated[Literal["BSH", "BNSD", "SBH", "BSND", "TND"], LAYOUT_CODES]
SparseMode = Literal[0, 1, 2, 3, 4, 5]

SLOPES = (2, 3)
"""The values of `pse_type` with which `pse` has one slope for each head."""
_COMPRESSED_ROWS = 1024


@attrs.frozen(eq=False)
class Batch:
    """One call, on types or on data."""

    given: Given
    layout: str
    q: Dims
    k: Dims
    y: Dims

    @staticmethod
    def of(given: Given) -> "Batch":
        layout = given.input_layout
        return Batch(
            given, layout, *attention_dims(layout, given.head_num, given.query, given.key, given.value)
        )

    def sequences(self) -> list[tuple[Span, Span]]:
        queries = spans_of(self.layout, self.q, actual_seq_qlen=self.given.actual_seq_qlen)
        return paired(queries, spans_of(self.layout, self.k, actual_seq_kvlen=self.given.actual_seq_kvlen))

    def weight_count(self) -> int:
        """How many weights dropout decides on."""
        return self.q.heads * sum(own.size * other.size for own, other in self.sequences())

    def types(self) -> tuple[MetaTensor, MetaTensor, MetaTensor]:
        """Those of the output, the maximum and the sum, if the call is valid."""
        given, is_packed = self.given, self.layout == "TND"
        has_lengths = given.actual_seq_qlen is not None or given.actual_seq_kvlen is not None
        require(is_packed or not has_lengths, "only the layout TND takes the lengths of sequences")
        count = len(self.sequences()) if is_packed else self.q.batch
        if given.attn_mask is not None:
            self._check_mask(given.attn_mask)
        if given.pse is not None:
            self._check_pse(given.pse, count)
        require((given.sparse_mode == 5) == (given.prefix is not None), "`prefix` goes with sparse mode 5")
        if given.prefix is not None:
            require(given.attn_mask and not is_packed, "sparse mode 5 needs an `attn_mask`, and not TND")
            require(len(given.prefix) == count, f"`prefix` must have {count} items, but is {given.prefix}")
        statistic = statistic_type(self.layout, self.q)
        return given.query.like(self.y.shape(self.layout)), statistic, statistic

    def _check_mask(self, mask: MetaTensor) -> None:
        if self.given.sparse_mode in BANDED:
            require_token(self.given.sparse_mode, mask)
        elif self.layout == "TND":
            for own, other in self.sequences():
                require_covers(mask.shape, (), own.size, other.size, "attn_mask")
        else:
            require_rank((2, 4), attn_mask=mask)
            require_shape((*mask.shape[:-2], self.q.length, self.k.length), attn_mask=mask)
            require_covers(as_scores(mask.shape), self.q[:2], self.q.length, self.k.length, "attn_mask")

    def _check_pse(self, pse: MetaTensor, count: int) -> None:
        q, keys = self.q, self.k.length
        if self.given.pse_type in SLOPES:
            require_shape((count, q.heads) if pse.ndim == 2 else (q.heads,), pse=pse)
            return
        require_rank(4, pse=pse)
        require(pse.dtype is self.given.query.dtype, f"`pse` must be like `query`, but is {pse}", TypeError)
        is_whole = (pse.shape[2] != _COMPRESSED_ROWS) | (q.length == _COMPRESSED_ROWS)
        require(
            is_whole & (self.layout != "TND"), "a `pse` that is compressed, as with TND, is not supported"
        )
        require_shape((pse.shape[0], q.heads, q.length, keys), pse=pse)
        require_covers(pse.shape, q[:2], q.length, keys, "pse")

    def by_heads(self, *tensors: Array) -> list[Array]:
        """Tensors like the query, the key and the value."""
        return [by_heads(x, self.layout, dims.heads) for x, dims in zip(tensors, (self.q, self.k, self.k))]

    def placed(self, bits: Array | None = None, dpse: Array | None = None) -> Iterator[Placed]:
        """The attention of each sequence. `bits` is for dropout, and the gradient of `pse` goes to `dpse`."""
        given, mask, first = self.given, self.given.attn_mask, 0
        query, key, value = self.by_heads(given.query, given.key, given.value)
        mode = 0 if mask is None else given.sparse_mode
        mask = None if mask is None or mode in BANDED else mask.reshape(as_scores(mask.shape))
        for number, (own, other) in enumerate(self.sequences()):
            sizes = own.size, other.size
            attention = Attention(
                query[own.at],
                key[other.at],
                value[other.at],
                given.scale_value,
                band=band_of(mode, *sizes, given.pre_tokens, given.next_tokens),
                hidden=None if mask is None else entry(mask, number),
                shift=None if given.pse is None else partial(self._shift, number),
                dropout=None if bits is None else partial(_kept, bits, given.keep_prob, first, *sizes),
            )
            on_scores = None if dpse is None else partial(self._add_gradient, dpse, number)
            yield Placed(attention, own.at, other.at, on_scores)
            first += self.q.heads * own.size * other.size

    def _shift(self, number: int, block: Block) -> Array:
        return self._part(self.given.pse, number, block) * self._factor(block)

    def _add_gradient(self, dpse: Array, number: int, block: Block, dscores: Array) -> None:
        part = self._part(dpse, number, block)
        part += summed_to(part.shape, dscores * self._factor(block))

    def _part(self, pse: Array, number: int, block: Block) -> Array:
        return block.of(entry(pse if pse.ndim == 4 else pse.reshape(-1, self.q.heads, 1, 1), number))

    def _factor(self, block: Block) -> Any:
        """Type 0 adds `pse` after scaling, and 1 before. A slope subtracts the distance (2) or its root."""
        if self.given.pse_type not in SLOPES:
            return self.given.scale_value if self.given.pse_type == 1 else 1
        _, i, j = block.positions()
        return -(abs(i - j) ** (1.0 if self.given.pse_type == 2 else 0.5))

    @property
    def spans(self) -> list[Span] | None:
        """Those that the order of the statistics depends on."""
        return packed(self.q.length, ends=self.given.actual_seq_qlen) if self.layout == "TND" else None

    def forward(self, bits: Array | None = None) -> tuple[Array, Array, Array]:
        output, view = self.y.zeros(self.layout, self.given.value)
        peak, mass = (stored(x.repeat(LANES, -1), self.spans) for x in attend(self.placed(bits), view))
        return output, peak, mass

    def reconciled(self, result: Sequence[Array], answer: Sequence[Array]) -> tuple[Array, Array, Array]:
        """A kernel's output, maximum and sum. With TND it may store the last two token by token."""
        (output, *statistics), is_blind = result, answer[2] == 0
        if self.spans is not None:
            turned = [stored(by_heads(x, "TND", self.q.heads), self.spans) for x in statistics]
            statistics = min(statistics, turned, key=lambda pair: _misfit(pair[0], answer[1], ~is_blind))
        peak, mass = (np.where(is_blind, *pair) for pair in zip(answer[1:], statistics))
        rows = partial(self.y.laid_out, self.layout, loaded(is_blind, self.spans))
        return any_finite(output, answer[0], rows), peak, mass


def _misfit(peak: Array, answer: Array, where: Array) -> float:
    return float(np.fmin(abs(peak - answer), 1)[where].sum())


def _kept(bits: Array, keep_prob: float, first: int, queries: int, keys: int, block: Block) -> Array:
    """The weights of a sequence have one bit each, lowest bit first, and 1 keeps."""
    h, i, j = block.positions()
    at = first + (h * queries + i) * keys + j
    return (bits[at >> 3] >> (at & 7) & 1) * (1 / keep_prob if keep_prob else 0.0)


class TrainingGradient(AttendingGradient):
    """It takes the statistics and the output as they are given, which ring attention relies on."""

    wrt = ("query", "key", "value", "pse")
    unspecified = (3,)
    fixed_options = ("keep_prob",)

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        output, statistic, _ = Batch.of(given := self.given(*args)).types()
        require_shape(output.shape, dy=given.dy, attention_in=given.attention_in)
        require_shape(statistic.shape, softmax_max=given.softmax_max, softmax_sum=given.softmax_sum)
        saved = {x is None for x in (given.softmax_max, given.softmax_sum, given.attention_in)}
        require(len(saved) == 1, "`softmax_max`, `softmax_sum` and `attention_in` go together")
        return given.query, given.key, given.value, given.pse or given.query.like((0,))

    def gradients(self, batch: Batch, bits: Array | None) -> tuple[Array, ...]:
        given = batch.given
        saved = given.attention_in, given.softmax_max, given.softmax_sum
        output, *statistics = batch.forward(bits) if given.attention_in is None else saved
        rows = [by_heads(x, batch.layout, batch.q.heads) for x in (given.dy, output)]
        rows += [loaded(x, batch.spans) for x in statistics]
        results = [np.zeros(x.shape, x.dtype) for x in (given.query, given.key, given.value)]
        dpse = None if given.pse is None else np.zeros(given.pse.shape, given.pse.dtype)
        differentiate(batch.placed(bits, dpse), rows, *batch.by_heads(*results))
        return *results, np.zeros(0) if dpse is None else dpse
