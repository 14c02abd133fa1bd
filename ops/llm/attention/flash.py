"""Attention for training, with a dropout mask that the caller draws."""

from ...base import *
from .family import Extent, Form, Given, has
from .layouts import dims_of
from .masks import UNLIMITED, Hiding
from .training import (
    FORMS,
    Layout,
    SparseMode,
    Training,
    TrainingGradient,
    checked_dims,
    forward,
    forward_types,
    reconcile,
    weight_count,
)

Bits = Annotated[np.ndarray, Role((dtypes.uint8,))]


def _require_drop_mask(given: Given) -> None:
    require(
        (given.keep_prob == 1) == (given.drop_mask is None), "`drop_mask` goes with a `keep_prob` below 1"
    )
    if given.drop_mask is not None:
        q, k, _ = checked_dims(given)
        is_packed = given.input_layout == "TND"
        *rows, bits = (weight_count(given, q, k),) if is_packed else (*q[:3], k.length)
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
        *FORMS,
        {"input_layout": "BNSD", "drop_mask": True},
        {"input_layout": "BSH", "drop_mask": True, "attn_mask": True},
    )

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        output, peak, mass = forward_types(given := self.given(*args))
        _require_drop_mask(given)
        return peak, mass, output.like((1,)), output

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        pse: Array | None = None,
        drop_mask: Bits | None = None,
        padding_mask: None = None,
        attn_mask: Hiding | None = None,
        prefix: Ints | None = None,
        actual_seq_qlen: Ints | None = None,
        actual_seq_kvlen: Ints | None = None,
    ) -> tuple[Array, ...]:
        output, peak, mass = forward(
            self.gathered(locals()), None if drop_mask is None else drop_mask.ravel()
        )
        return peak, mass, np.zeros(1), output

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Any, ...]:
        output, peak, mass = reconcile(self.given(*args), *([x[3], x[0], x[1]] for x in (result, answer)))
        return peak, mass, result[2], output

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        if has(form, "drop_mask"):
            extent = attrs.evolve(extent, keys=-(-extent.keys // 8) * 8)
        types = super()._types(draw, form, extent)
        if has(form, "drop_mask"):
            types |= {
                "keep_prob": draw.choice(0.5, 0.9),
                "drop_mask": MetaTensor(dtypes.uint8, (*extent.q[:3], extent.keys // 8)),
            }
        if extent.tile == 1 and draw.integer(0, 7) == 0:
            k = dims_of(types["input_layout"], extent.kv_heads, key=types["key"])
            types["value"] = types["key"].like(k._replace(width=k.width // 2).shape(types["input_layout"]))
        return types

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Iterator[tuple[str, Any]]:
        yield from super()._ties(draw, given)
        if isinstance(given.drop_mask, MetaTensor):
            yield "drop_mask", draw.between(0, 255, given.drop_mask.shape, dtypes.uint8)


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

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        _require_drop_mask(given := self.given(*args))
        return self.types(given)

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
        return self.gradients(self.gathered(locals()), None if drop_mask is None else drop_mask.ravel())
