"""Attention for training, with a dropout mask that the caller draws."""

from ...base import *
from .drawing import Extent, rounded_up
from .family import Form, Given, Ties, has, is_blank
from .layouts import dims_of
from .masks import BANDED, UNLIMITED, Hiding, require_token
from .training import Batch, Layout, SparseMode, TrainingGradient
from .training_samples import Training

Narrow = Annotated[np.ndarray, Role(widens=False)]
"""Data that the formula widens head by head."""
Bits = Annotated[np.ndarray, Role((dtypes.uint8,))]


def _check_masks(given: Given) -> None:
    if given.sparse_mode in BANDED:
        require_token(given.sparse_mode, given.attn_mask)
    require((given.keep_prob == 1) == (given.drop_mask is None), "`drop_mask` goes with `keep_prob` below 1")
    if given.drop_mask is not None:
        batch = Batch.of(given)
        *rows, bits = (batch.weight_count(),) if batch.layout == "TND" else (*batch.q[:3], batch.k.length)
        require(bits % 8 == 0, f"`drop_mask` has 8 weights in a byte, which does not divide {bits}")
        require_shape((*rows, bits // 8), drop_mask=given.drop_mask)


@register
class FlashAttentionScore(Training):
    """`dropout(softmax(scale_value * (query key^T + pse))) value`, over the keys that are not hidden.

    It gives each row's largest score, its sum of `exp(score - largest)`, scratch space, and the output.
    """

    head_num: PositiveInt
    keep_prob: Fraction = 1.0
    scale_value: float = 1.0
    pre_tokens: int = UNLIMITED
    next_tokens: int = UNLIMITED
    inner_precise: int = 0
    input_layout: Layout = "BSH"
    sparse_mode: SparseMode = 0

    unspecified = (2,)
    result_names = ("softmax_max", "softmax_sum", "softmax_in", "attention_in")
    masks = ("attn_mask", "drop_mask")

    ABSENT = {"pse_type": 1}
    FORMS = (
        *Training.FORMS,
        {"input_layout": "BNSD", "drop_mask": True},
        {"input_layout": "BSH", "drop_mask": True, "attn_mask": True},
    )

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        output, peak, mass = Batch.of(given := self.given(*args)).types()
        _check_masks(given)
        return peak, mass, output.like((1,)), output

    def compute(
        self,
        query: Array,
        key: Narrow,
        value: Narrow,
        pse: Array | None = None,
        drop_mask: Bits | None = None,
        padding_mask: None = None,
        attn_mask: Hiding | None = None,
        prefix: Ints | None = None,
        actual_seq_qlen: Ints | None = None,
        actual_seq_kvlen: Ints | None = None,
    ) -> tuple[Array, ...]:
        batch = Batch.of(self.gathered(locals()))
        output, peak, mass = batch.forward(None if drop_mask is None else drop_mask.ravel())
        return peak, mass, np.zeros(1), output

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Any, ...]:
        theirs, ours = ((x[3], x[0], x[1]) for x in (result, answer))
        output, peak, mass = Batch.of(self.given(*args)).reconciled(theirs, ours)
        return peak, mass, result[2], output

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        if has(form, "drop_mask"):
            extent = attrs.evolve(extent, keys=rounded_up(extent.keys, 8))
            bits = MetaTensor(dtypes.uint8, (*extent.q[:3], extent.keys // 8))
            return super()._types(draw, form, extent) | {
                "keep_prob": draw.choice(0.5, 0.9),
                "drop_mask": bits,
            }
        types = super()._types(draw, form, extent)
        if extent.tile == 1 and draw.integer(0, 7) == 0:
            k = dims_of(layout := types["input_layout"], extent.kv_heads, key=types["key"])
            types["value"] = types["key"].like(k._replace(width=k.width // 2).shape(layout))
        return types

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from super()._ties(draw, given)
        if is_blank(given.drop_mask):
            yield "drop_mask", draw.between(0, 255, given.drop_mask.shape, dtypes.uint8)

    @classmethod
    def refusals(cls, draw: Draw) -> Samples:
        yield from super().refusals(draw)
        yield cls._spoiled(cls._valid(draw), "a causal mode needs its mask", sparse_mode=3)
        yield cls._spoiled(cls._valid(draw), "dropout needs its mask", keep_prob=0.5)


@register
class FlashAttentionScoreGrad(TrainingGradient):
    """The gradients of `FlashAttentionScore` for the query, the key, the value and `pse`."""

    head_num: PositiveInt
    keep_prob: Fraction = 1.0
    scale_value: float = 1.0
    pre_tokens: int = 65536
    next_tokens: int = 65536
    inner_precise: int = 1
    input_layout: Layout = "BSH"
    sparse_mode: SparseMode = 0

    of = FlashAttentionScore
    through = 3
    masks = FlashAttentionScore.masks

    ABSENT = FlashAttentionScore.ABSENT

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        _check_masks(self.given(*args))
        return super().infer(*args)

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        dy: Array,
        pse: Array | None = None,
        drop_mask: Bits | None = None,
        padding_mask: None = None,
        attn_mask: Hiding | None = None,
        softmax_max: Floats | None = None,
        softmax_sum: Floats | None = None,
        softmax_in: Floats | None = None,
        attention_in: Array | None = None,
        prefix: Ints | None = None,
        actual_seq_qlen: Ints | None = None,
        actual_seq_kvlen: Ints | None = None,
    ) -> tuple[Array, ...]:
        batch = Batch.of(self.gathered(locals()))
        return self.gradients(batch, None if drop_mask is None else drop_mask.ravel())
