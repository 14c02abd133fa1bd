"""Attention for inference: of a prompt, of one step of decoding, and of either."""

from ...base import *
from .caches import Cached
from .family import Form
from .layouts import LAYOUT_CODES
from .masks import UNLIMITED, Hiding
from .serving import FACTORS, SEPARATE, Request
from .serving_samples import Served

Layout = Annotated[Literal["BSH", "BNSD", "BSND"], LAYOUT_CODES]
FusedLayout = Annotated[Literal["BSH", "BNSD", "BSND", "BNSD_BSND"], LAYOUT_CODES]
SparseMode = Literal[0, 1, 2, 3, 4]
PromptMask = Annotated[np.ndarray, Role((dtypes.bool_, dtypes.uint8, dtypes.int8, *FLOATS), widens=False)]

_LENGTHS: Form = {"q_lengths": True, "kv_lengths": True}
_PROMPTS: tuple[Form, ...] = (
    {},
    {"attn_mask": True},
    {"attn_mask": True, "pre_tokens": True},
    {"sparse_mode": 2},
    {"sparse_mode": 3},
    {"sparse_mode": 4},
    {"pse": True},
    _LENGTHS,
)
_RARE_PROMPTS: tuple[Form, ...] = (
    {"sparse_mode": 1, "attn_mask": True, "pse": True},
    {"input_layout": "BNSD", "sparse_mode": 3, **_LENGTHS},
    {"quant_scale2": True, "quant_offset2": True},
)
_STEPS: tuple[Form, ...] = (
    {},
    {"kv_lengths": True},
    {"attn_mask": True, "pse": True},
    {"block_table": True, "kv_lengths": True},
    {"antiquant_scale": True},
)
_RARE_STEPS: tuple[Form, ...] = (
    {"block_table": True, "kv_lengths": True, "antiquant_scale": True, "antiquant_offset": True},
    {"kv_lengths": True, "kv_padding_size": True, "attn_mask": True},
    {"quant_scale2": True, "quant_offset2": True},
)


def _in_layouts(forms: Sequence[Form], *layouts: str) -> list[Form]:
    return [{"input_layout": layout, **form} for layout in layouts for form in forms]


class Serving(Served):
    """`pse` is added after scaling. `quant_scale2` makes the output `round(y * scale + offset)` in int8."""

    ABSENT = {
        **dict.fromkeys(("q_lengths", "block_table", "query_padding_size", "kv_padding_size", *FACTORS)),
        **dict.fromkeys(("sparse_mode", "antiquant_mode", "key_antiquant_mode", "value_antiquant_mode"), 0),
        **dict.fromkeys(("pre_tokens", "next_tokens"), UNLIMITED),
        "decodes": None,
    }

    def infer(self, *args: Any) -> Any:
        return Request.of(self.given(*args)).output_type()

    def reconciled(self, result: Any, answer: Any, *args: Any) -> Any:
        return Request.of(self.precisely(*args)).reconciled(result, answer)


@register
class PromptFlashAttention(Serving):
    """`softmax(scale_value * query key^T + pse) value`, over the keys that are not hidden."""

    num_heads: PositiveInt = 1
    scale_value: float = 1.0
    pre_tokens: int = UNLIMITED
    next_tokens: int = 0
    input_layout: Layout = "BSH"
    num_key_value_heads: Count = 0
    sparse_mode: SparseMode = 0
    inner_precise: int = 1

    ABSENT = Serving.ABSENT | {"decodes": False}
    FORMS = (*_in_layouts(_PROMPTS, "BSH", "BNSD"), *_RARE_PROMPTS)

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        attn_mask: PromptMask | None = None,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
        pse: Array | None = None,
        deq_scale1: None = None,
        quant_scale1: None = None,
        deq_scale2: None = None,
        quant_scale2: Floats | None = None,
        quant_offset2: Floats | None = None,
    ) -> Array:
        return Request.of(self.gathered(locals())).outputs()[0]


@register
class IncreFlashAttention(Serving):
    """`softmax(scale_value * query key^T + pse) value` for one query in each sequence."""

    num_heads: PositiveInt = 1
    input_layout: Layout = "BSH"
    scale_value: float = 1.0
    num_key_value_heads: Count = 0
    block_size: Count = 0
    inner_precise: int = 1

    ABSENT = Serving.ABSENT | {"decodes": True}
    FORMS = (*_in_layouts(_STEPS, "BSH", "BNSD"), *_RARE_STEPS)

    def compute(
        self,
        query: Array,
        key: tuple[Cached, ...],
        value: tuple[Cached, ...],
        attn_mask: Hiding | None = None,
        kv_lengths: Ints | None = None,
        pse: Array | None = None,
        dequant_scale1: None = None,
        quant_scale1: None = None,
        dequant_scale2: None = None,
        quant_scale2: Floats | None = None,
        quant_offset2: Floats | None = None,
        antiquant_scale: Floats | None = None,
        antiquant_offset: Floats | None = None,
        block_table: Indices | None = None,
        kv_padding_size: Indices | None = None,
    ) -> Array:
        return Request.of(self.gathered(locals())).outputs()[0]


@register
class FusedInferAttentionScore(Serving):
    """`IncreFlashAttention` if the query has one position, and else `PromptFlashAttention`.

    The second result is each row's `log(sum(exp(score)))` with `softmax_lse_flag`, and else `[0]`.
    """

    num_heads: PositiveInt = 1
    scale_value: float = 1.0
    pre_tokens: int = UNLIMITED
    next_tokens: int = UNLIMITED
    input_layout: FusedLayout = "BSH"
    num_key_value_heads: Count = 0
    sparse_mode: SparseMode = 0
    inner_precise: Literal[0, 1, 2, 3] = 1
    block_size: Count = 0
    antiquant_mode: Literal[0, 1] = 0
    softmax_lse_flag: bool = False
    key_antiquant_mode: Literal[0, 1] = 0
    value_antiquant_mode: Literal[0, 1] = 0

    FORMS = (
        *_in_layouts(_PROMPTS, "BSH"),
        *_in_layouts([form | {"softmax_lse_flag": True} for form in _PROMPTS], "BNSD"),
        *_in_layouts([_PROMPTS[2], _PROMPTS[4]], "BSND", "BNSD_BSND"),
        *_RARE_PROMPTS,
        {"attn_mask": True, "inner_precise": 2},
        {"query_padding_size": True, "kv_padding_size": True, **_LENGTHS},
        *({"decodes": True, **form} for form in (*_STEPS, *_RARE_STEPS)),
        {"decodes": True, "input_layout": "BNSD", "kv_lengths": True, "softmax_lse_flag": True},
        {"decodes": True, "input_layout": "BSND", "antiquant_scale": True, "antiquant_mode": 1},
        {"decodes": True, **dict.fromkeys(SEPARATE, True)},
        {
            "decodes": True,
            **dict.fromkeys(SEPARATE[::2], True),
            "key_antiquant_mode": 1,
            "value_antiquant_mode": 1,
        },
    )

    def infer(self, *args: Any) -> tuple[MetaTensor, MetaTensor]:
        output, q = super().infer(*args), Request.of(self.given(*args)).q
        return output, MetaTensor(dtypes.float32, (*q[:3], 1) if self.softmax_lse_flag else (1,))

    def compute(
        self,
        query: Array,
        key: tuple[Cached, ...],
        value: tuple[Cached, ...],
        pse: Array | None = None,
        attn_mask: Hiding | None = None,
        q_lengths: Ints | None = None,
        kv_lengths: Ints | None = None,
        dequant_scale1: None = None,
        quant_scale1: None = None,
        dequant_scale2: None = None,
        quant_scale2: Floats | None = None,
        quant_offset2: Floats | None = None,
        antiquant_scale: Floats | None = None,
        antiquant_offset: Floats | None = None,
        block_table: Indices | None = None,
        query_padding_size: Indices | None = None,
        kv_padding_size: Indices | None = None,
        key_antiquant_scale: Floats | None = None,
        key_antiquant_offset: Floats | None = None,
        value_antiquant_scale: Floats | None = None,
        value_antiquant_offset: Floats | None = None,
        key_shared_prefix: None = None,
        value_shared_prefix: None = None,
        actual_shared_prefix_len: None = None,
    ) -> tuple[Array, Array]:
        output, lse = Request.of(self.gathered(locals())).outputs()
        return output, lse if self.softmax_lse_flag else np.zeros(1)

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Array, Array]:
        """The logarithm for a row that sees no key is minus infinity, and plus infinity on a device."""
        lse = np.where(answer[1] == -np.inf, answer[1], result[1])
        return super().reconciled(result[0], answer[0], *args), lse
