"""Attention for training that draws its own dropout mask, and may compute ALiBi from slopes."""

from ...base import *
from ...random.seeded import Seed, sample_state, seeded_generator
from .drawing import Extent
from .family import Form, Given, Ties, has, is_blank
from .formula import pieces
from .masks import UNLIMITED, Hiding
from .training import SLOPES, Batch, Layout, SparseMode, TrainingGradient
from .training_samples import Training

PseType = Literal[0, 1, 2, 3]
Start = Annotated[tuple[int], must("be 0, since no other start is supported", lambda start: start == 0)]


def _drawn_bits(batch: Batch) -> Array | None:
    """The mask of `DropoutGenMaskExt`, drawn in pieces."""
    given = batch.given
    if given.keep_prob == 1:
        return None
    state = given.seed, given.offset
    require(all(x is not None for x in state), "dropout needs `seed` and `offset`")
    rng, chance = seeded_generator(*state), np.float32(given.keep_prob)
    kept = (
        rng.random(part.stop - part.start, np.float32) < chance
        for part in pieces(batch.weight_count(), 2**20)
    )
    return np.concatenate([np.zeros(0, np.uint8), *(np.packbits(x, bitorder="little") for x in kept)])


@register
class SpeedFusionAttention(Training):
    """`FlashAttentionScore`, with dropout from `seed` and `offset`. Without a mask, no mode hides a key.

    `pse_type` 0 adds `pse` after scaling, and 1 before. With 2 and 3, `pse` has a slope for each head, and
    `slope * |i - j|` or `slope * sqrt(|i - j|)` is subtracted after scaling. The results are the output, the
    maximum, the sum, an empty tensor, the seed, the offset, and the number of weights.
    """

    unspecified = (3,)
    result_names = ("attention_in", "softmax_max", "softmax_sum", "softmax_in", "used", "reached", "numels")

    FORMS = (
        {"input_layout": "BSH"},
        {"input_layout": "BSH", "pse": True, "pse_type": 0},
        {"input_layout": "BSH", "sparse_mode": 5, "attn_mask": True},
        {"input_layout": "BNSD", "pse": True, "attn_mask": True},
        {"input_layout": "BNSD", "pse": True, "pse_type": 2, "sparse_mode": 2},
        {"input_layout": "BNSD", "sparse_mode": 3},
        {"input_layout": "BNSD", "keep_prob": 0.5},
        {"input_layout": "SBH", "sparse_mode": 4},
        {"input_layout": "SBH", "attn_mask": True, "pre_tokens": True},
        {"input_layout": "BSND", "pse": True, "pse_type": 3},
        {"input_layout": "BSND", "sparse_mode": 1, "attn_mask": True},
        {"input_layout": "TND"},
        {"input_layout": "TND", "sparse_mode": 3},
    )

    def infer(self, *args: Any) -> tuple[MetaTensor, ...]:
        output, peak, mass = Batch.of(given := self.given(*args)).types()
        require_shape(given.key.shape, value=given.value)
        return output, peak, mass, output.like((0,)), *[MetaTensor(dtypes.int64, ())] * 3

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        head_num: PositiveInt,
        input_layout: Layout,
        seed: Seed,
        offset: Seed,
        pse: Floats | None = None,
        padding_mask: None = None,
        attn_mask: Hiding | None = None,
        scale_value: float = 1.0,
        keep_prob: Fraction = 1.0,
        pre_tokens: int = UNLIMITED,
        next_tokens: int = UNLIMITED,
        inner_precise: int = 0,
        prefix: Ints | None = None,
        actual_seq_qlen: Ints | None = None,
        actual_seq_kvlen: Ints | None = None,
        sparse_mode: SparseMode = 0,
        gen_mask_parallel: bool = True,
        sync: bool = False,
        pse_type: PseType = 1,
        q_start_idx: Start | None = None,
        kv_start_idx: Start | None = None,
    ) -> tuple[Any, ...]:
        batch = Batch.of(self.gathered(locals()))
        state = seed.reshape(()), offset.reshape(()), batch.weight_count()
        return *batch.forward(_drawn_bits(batch)), np.zeros(0), *state

    def unspecified_in(self, *args: Any) -> dict[int, Any]:
        """Each device has its own generator."""
        return {0: self.given(*args).keep_prob < 1}

    def reconciled(self, result: Any, answer: Any, *args: Any) -> tuple[Any, ...]:
        output = answer[0] if self.unspecified_in(*args)[0] else result[0]
        return *Batch.of(self.given(*args)).reconciled((output, *result[1:3]), answer[:3]), *result[3:]

    @classmethod
    def _types(cls, draw: Draw, form: Form, extent: Extent) -> dict[str, Any]:
        if has_slopes := has(form, "pse") and form.get("pse_type") in SLOPES:
            # No recording shows which corner the distances start from.
            extent = attrs.evolve(extent, keys=extent.queries)
        types = super()._types(draw, form, extent) | dict(zip(("seed", "offset"), sample_state(draw)))
        types |= {name: form[name] for name in ("pse_type", "keep_prob") if name in form}
        slopes = MetaTensor(dtypes.float32, draw.choice((extent.heads,), extent.q[:2]))
        return types | {"pse": slopes} if has_slopes else types

    @classmethod
    def _ties(cls, draw: Draw, given: Given) -> Ties:
        yield from super()._ties(draw, given)
        if is_blank(given.pse) and given.pse_type in SLOPES:
            yield "pse", draw.between(0.01, 0.5, given.pse.shape, given.pse.dtype)


@register
class SpeedFusionAttentionGrad(TrainingGradient):
    """The gradients of `SpeedFusionAttention` for the query, the key, the value and `pse`."""

    of = SpeedFusionAttention

    def compute(
        self,
        query: Array,
        key: Array,
        value: Array,
        dy: Array,
        head_num: PositiveInt,
        input_layout: Layout,
        pse: Floats | None = None,
        padding_mask: None = None,
        attn_mask: Hiding | None = None,
        softmax_max: Floats | None = None,
        softmax_sum: Floats | None = None,
        softmax_in: Floats | None = None,
        attention_in: Array | None = None,
        scale_value: float = 1.0,
        keep_prob: Fraction = 1.0,
        pre_tokens: int = UNLIMITED,
        next_tokens: int = UNLIMITED,
        inner_precise: int = 0,
        seed: Seed | None = None,
        offset: Seed | None = None,
        numels: Seed | None = None,
        prefix: Ints | None = None,
        actual_seq_qlen: Ints | None = None,
        actual_seq_kvlen: Ints | None = None,
        sparse_mode: SparseMode = 0,
        gen_mask_parallel: bool = True,
        sync: bool = False,
        pse_type: PseType = 1,
        q_start_idx: Start | None = None,
        kv_start_idx: Start | None = None,
    ) -> tuple[Array, ...]:
        batch = Batch.of(self.gathered(locals()))
        return self.gradients(batch, _drawn_bits(batch))

    def unspecified_in(self, *args: Any) -> dict[int, Any]:
        return dict.fromkeys(range(3), self.given(*args).keep_prob < 1)

    @classmethod
    def from_forward(cls, forward: Forward) -> Case | None:
        """Without the empty tensor, since a call with one does not count as checked."""
        return super().from_forward(attrs.evolve(forward, y=(*forward.y[:3], None, *forward.y[4:])))
