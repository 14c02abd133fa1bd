"""Multi-head latent attention, in which one cache serves as keys and as values."""

from types import SimpleNamespace

from ...base import *
from .drawing import Extent
from .family import Form, Given, Ties, any_finite, is_blank
from .paged import HIDING, Paged, sample_pages, sample_tree
from .pages import paged_output, paged_type

MaskMode = Annotated[
    Literal["MASK_NONE", "MASK_SPEC"],
    Codes({0: "MASK_NONE", 1: "MASK_NORM", 2: "MASK_ALIBI", 3: "MASK_SPEC", 4: "MASK_FREE"}),
]


def _joined(given: Given, join: Callable[[Any, Any], Any], mask: Any) -> Given:
    """The call of `PagedAttention` that does the same."""
    query, cache = join(given.query, given.q_rope), join(given.key_cache, given.k_rope)
    changes = {"query": query, "key_cache": cache, "attn_mask": mask, "mla_v_dim": given.query.shape[2]}
    return SimpleNamespace(**vars(given) | changes)


def _output(given: Given) -> tuple[Array, Array]:
    shift = None if given.attn_mask is None else np.where(given.attn_mask == 0, 0, -np.inf)
    return paged_output(_joined(given, lambda *pair: np.concatenate(pair, -1), shift))


@register
class Mla(Paged):
    """`softmax(scale_value * (query key^T + q_rope k_rope^T)) key`, over a cache in pages.

    With "MASK_SPEC", `attn_mask` hides where it is not zero. The second result is empty.
    """

    unspecified = (1,)

    ABSENT = {"kv_cache_quant_mode": "DEFAULT"} | dict.fromkeys(
        ("antiquant_scale", "antiquant_offset", "alibi_mask")
    )
    FORMS = ({}, {"q_seq_lens": True}, {"q_seq_lens": True, "attn_mask": True, "mask_mode": "MASK_SPEC"}) * 2
    USUAL = {"batch": 2, "heads": 16, "kv_heads": 1, "width": 512}

    def infer(self, *args: Any) -> tuple[MetaTensor, MetaTensor]:
        given = self.given(*args)
        query, cache, rope = given.query, given.key_cache, given.q_rope
        require_rank(3, query=query, q_rope=rope)
        require_rank(4, key_cache=cache)
        require_shape((*query.shape[:2], rope.shape[2]), q_rope=rope)
        require_shape((*cache.shape[:3], rope.shape[2]), k_rope=given.k_rope)
        require_shape((query.shape[0], given.head_num, cache.shape[3]), query=query)
        require(query.shape[2] > 0, f"`query` needs features, but is {query}")
        require((given.mask_mode == "MASK_SPEC") == bool(given.attn_mask), "`attn_mask` goes with MASK_SPEC")
        paged_type(
            _joined(given, lambda x, y: x.like((*x.shape[:-1], x.shape[-1] + y.shape[-1])), given.attn_mask)
        )
        return query, query.like((0,))

    def compute(
        self,
        query: Array,
        q_rope: Array,
        key_cache: Array,
        k_rope: Array,
        block_tables: Indices,
        attn_mask: Floats | None = None,
        deq_scale_qk: None = None,
        deq_scale_pv: None = None,
        q_seq_lens: Indices | None = None,
        context_lens: Indices | None = None,
        head_num: PositiveInt = 32,
        scale_value: float = 0.0,
        kv_head_num: PositiveInt = 1,
        mask_mode: MaskMode = "MASK_NONE",
        is_ring: Literal[0] = 0,
    ) -> tuple[Array, Array]:
        return _output(self.gathered(locals()))[0], np.zeros(0)

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Any, ...]:
        return any_finite(result[0], answer[0], lambda: _output(self.precisely(*args))[1]), result[1]

    @classmethod
    def _most_queries(cls, form: Form) -> int:
        return min(super()._most_queries(form), 4)

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        types, width = super()._types(draw, form | {"layout": "TND"}, extent), max(extent.width // 8, 2)
        query, cache = types["query"], types["key_cache"]
        ropes = {
            "q_rope": query.like((*query.shape[:2], width)),
            "k_rope": cache.like((*cache.shape[:3], width)),
        }
        return types | ropes | {"q_seq_lens": types["context_lens"]}

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from sample_pages(draw, given, given.query.shape[0])
        if is_blank(mask := given.attn_mask):  # as the device wants it in each dtype
            hiding = 1 if mask.dtype is dtypes.bfloat16 else HIDING
            yield "attn_mask", hiding * sample_tree(draw, given, given.query.shape[0])
