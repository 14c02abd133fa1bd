"""Attention. With a query of zeros all weights are equal, so the output is the mean of the values it sees."""

import tracemalloc

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.testing import compare
from support.worked import covers, gives, tensor

TOKEN = vm.Tensor(np.triu(np.ones((2048, 2048), np.uint8), 1))
NO = None


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape)


def zeros(*shape, dtype="float32"):
    return tensor(np.zeros(shape), dtype)


def column(*values):
    """One sequence with one feature, in BSH."""
    return tensor(np.reshape(values, (1, -1, 1)))


def flat(x):
    return x.asnumpy().ravel().tolist()


def dense(q, k, v, scale, hidden=False, shift=0):
    """The formula on whole matrices, in BNSD."""
    k, v = (x.repeat(q.shape[1] // k.shape[1], 1) for x in (k, v))
    weights = np.where(hidden, 0, np.exp(scale * q @ k.swapaxes(2, 3) + shift))
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-300) @ v


@pytest.mark.parametrize(
    ("options", "means"),
    [
        ({"sparse_mode": 2}, [0, 5]),
        ({"sparse_mode": 3}, [10, 15]),
        ({"sparse_mode": 4, "pre_tokens": 1, "next_tokens": 0}, [15, 25]),
        ({"sparse_mode": 4, "pre_tokens": 0, "next_tokens": 1}, [25, 30]),
    ],
)
def test_a_sparse_mode_starts_from_its_corner(options, means):
    q, k, v = column(0, 0), column(0, 0, 0, 0), column(0, 10, 20, 30)
    assert flat(ops.FlashAttentionScore(1, **options)(q, k, v, attn_mask=TOKEN)[3]) == means
    assert flat(ops.PromptFlashAttention(1, **options)(q, k, v, TOKEN)) == means
    assert flat(ops.FusedInferAttentionScore(1, **options)(q, [k], [v], attn_mask=TOKEN)[0]) == means


def test_a_row_that_sees_no_key_gives_zeros_and_no_gradient():
    q, k, v, op = column(1, 1), column(3), column(7), {"head_num": 1, "sparse_mode": 3}
    peak, mass, scratch, y = ops.FlashAttentionScore(**op)(q, k, v, attn_mask=TOKEN)
    assert (flat(y), flat(peak)[::8], flat(mass)[::8]) == ([0, 7], [-np.inf, 3], [0, 1])
    dq, dk, dv, _ = ops.FlashAttentionScoreGrad(**op)(
        q, k, v, column(5, 2), NO, NO, NO, TOKEN, peak, mass, scratch, y
    )
    assert (flat(dq), flat(dk), flat(dv)) == ([0, 0], [0], [2])


def test_with_tnd_the_statistics_of_a_sequence_lie_head_by_head():
    q, k = tensor([[[1], [2]], [[3], [4]], [[5], [6]]]), tensor([[[1]], [[1]]])
    peak = ops.FlashAttentionScore(2, input_layout="TND")(q, k, k, NO, NO, NO, NO, NO, (2, 3), (1, 2))[0]
    assert peak.shape == (3, 2, 8) and flat(peak)[::8] == [1, 3, 2, 4, 5, 6]


@pytest.mark.parametrize("mode", [0, 2, 3, 4])
def test_blocks_give_what_whole_matrices_give(mode):
    q, k, v, dy = normal(1, 2, 600, 4), normal(1, 1, 530, 4), normal(1, 1, 530, 3), normal(1, 2, 600, 3)
    offset = np.arange(530) - np.arange(600)[:, None]
    band = (offset + 70 < -40) | (offset + 70 > 9)
    hidden = {0: band | (normal(600, 530) > 1), 2: offset > 0, 3: offset > -70, 4: band}[mode]
    options = {"input_layout": "BNSD", "scale_value": 0.5, "sparse_mode": mode}
    options |= {"pre_tokens": 40, "next_tokens": 9} if mode == 4 else {}
    inputs, mask = [*map(vm.Tensor, (q, k, v))], TOKEN if mode else vm.Tensor(hidden)
    y = ops.FlashAttentionScore(2, **options)(*inputs, attn_mask=mask)[3]
    compare(y, dense(q, k, v, 0.5, hidden), atol=1e-12)
    gradients = ops.FlashAttentionScoreGrad(2, **options)(*inputs, vm.Tensor(dy), attn_mask=mask)
    steps = [1e-6 * normal(*x.shape, seed=1) for x in (q, k, v)]
    up, down = (dense(*(x + side * h for x, h in zip((q, k, v), steps)), 0.5, hidden) for side in (1, -1))
    predicted = sum((gradient.asnumpy() * h).sum() for gradient, h in zip(gradients, steps))
    assert predicted == pytest.approx(((up - down) * dy).sum() / 2, rel=1e-6)


def test_memory_does_not_grow_with_the_square_of_the_length():
    x = zeros(1, 6000, 1)
    tracemalloc.start()
    ops.FlashAttentionScoreGrad(1, sparse_mode=2)(x, x, x, x, attn_mask=TOKEN)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 6000  # a byte for each score


@covers("RingAttentionUpdate")
@pytest.mark.parametrize("layout", ["SBH", "TND"])
def test_a_ring_joins_the_attention_over_two_halves_of_the_keys(layout):
    shape, ends = ((2, 6), NO) if layout == "SBH" else ((2, 3), (1, 3))
    q, k, v = (normal(n, *shape, seed=i) for i, n in enumerate((3, 8, 8)))

    def attend(step, start):
        keys, values = (vm.Tensor(x[start::step]) for x in (k, v))
        op = ops.FlashAttentionScore(2, input_layout=layout)
        peak, mass, _, y = op(
            vm.Tensor(q), keys, values, NO, NO, NO, NO, NO, ends, ends and (2 // step, 8 // step)
        )
        return y, peak, mass

    joined = ops.RingAttentionUpdate()(*attend(2, 0), *attend(2, 1), ends and (0, *ends), layout)
    for got, want in zip(joined, attend(1, 0)):
        compare(got, want, rtol=1e-5, atol=1e-6)


def test_the_gradient_for_some_keys_takes_the_statistics_of_all():
    q, k, v, dy = (vm.Tensor(normal(1, 4, 2, seed=i)) for i in range(4))
    saved = ops.FlashAttentionScore(1)(q, k, v)
    _, dk, dv, _ = ops.FlashAttentionScoreGrad(1)(q, k, v, dy)
    _, some_dk, some_dv, _ = ops.FlashAttentionScoreGrad(1)(q, k[:, :2], v[:, :2], dy, NO, NO, NO, NO, *saved)
    compare((some_dk, some_dv), (dk[:, :2], dv[:, :2]), atol=1e-6)


@covers("SpeedFusionAttention")
@pytest.mark.parametrize("pse_type", [0, 1, 2, 3])
def test_each_type_of_shift(pse_type):
    q, k, v, pse = (
        normal(1, 2, 4, 3),
        normal(1, 2, 4, 3, seed=1),
        normal(1, 2, 4, 3, seed=2),
        normal(1, 2, 4, 4),
    )
    slopes, distance = np.array([0.5, 0.25]), abs(np.arange(4) - np.arange(4)[:, None])
    shift = [pse, 0.3 * pse, *(-slopes[:, None, None] * x for x in (distance, np.sqrt(distance)))][pse_type]
    inputs = *map(vm.Tensor, (q, k, v)), 2, "BNSD", 7, 8, vm.Tensor(pse if pse_type < 2 else slopes)
    y, *_, seed, offset, count = ops.SpeedFusionAttention()(
        *inputs, scale=0.3, pse_type=pse_type, sparse_mode=2
    )
    compare(y, dense(q, k, v, 0.3, shift=shift), atol=1e-12)
    assert (seed.item(), offset.item(), count.item()) == (7, 8, 32)


@covers("SpeedFusionAttentionGrad")
def test_the_mask_that_a_seed_draws_is_that_of_dropout():
    q, k, v, dy = (vm.Tensor(normal(1, 8, 4, seed=i)) for i in range(4))
    bits = ops.DropoutGenMaskExt()((1, 2, 8, 8), 0.25, 5, 6, vm.float32).reshape(1, 2, 8, 1)
    y = ops.SpeedFusionAttention()(q, k, v, 2, "BSH", 5, 6, keep_prob=0.75)[0]
    compare(y, ops.FlashAttentionScore(2, 0.75)(q, k, v, NO, bits)[3])
    gradients = ops.SpeedFusionAttentionGrad()(q, k, v, dy, 2, "BSH", keep_prob=0.75, seed=5, offset=6)
    compare(gradients[:3], ops.FlashAttentionScoreGrad(2, 0.75)(q, k, v, dy, NO, bits)[:3])


def test_a_causal_mode_follows_the_lengths_of_each_sequence():
    q, k, v = column(0, 0, 0), column(0, 0, 0, 0), column(0, 10, 20, 30)
    assert flat(ops.PromptFlashAttention(sparse_mode=3)(q, k, v, TOKEN, (2,), (3,))) == [5, 10, 0]


def test_padding_on_the_left_counts_from_the_last_key():
    q, k, v = column(0), [column(0, 0, 0, 0)], [column(0, 10, 20, 30)]
    step = ops.IncreFlashAttention()
    assert flat(step(q, k, v, NO, (2,), kv_padding_size=tensor([1], "int64"))) == [15]
    assert flat(step(q, k, v, NO, (2,), kv_padding_size=tensor([3], "int64"))) == [0]


def test_int8_caches_by_token_and_an_int8_output():
    q, cache = column(0), [tensor([[[1], [2]]], "int8")]
    scale, offset = tensor([[[1, 1]], [[10, 100]]]), tensor([[[0, 0]], [[1, -1]]])
    together = ops.FusedInferAttentionScore(antiquant_mode=1)
    assert flat(together(q, cache, cache, antiquant_scale=scale, antiquant_offset=offset)[0]) == [60]
    apart = {"key_antiquant_scale": tensor([1]), "value_antiquant_scale": tensor([3])}
    for factor, want in ((2.1, 10), (99, 127)):
        more = {"quant_scale2": tensor([factor]), "quant_offset2": tensor([1])}
        gives(ops.FusedInferAttentionScore()(q, cache, cache, **apart, **more)[0], [[[want]]], "int8")


PAGES = tensor(np.reshape([0, 10, 20, 30, 40, 50], (3, 2, 1, 1)))
TABLE, LENGTH = tensor([[2, 0]], "int32"), tensor([3], "int32")


@covers("PagedAttentionMask")
def test_alibi_weighs_the_keys_in_the_order_of_the_table():
    alibi = tensor(np.log([[[[1, 2, 7, 99]]]]))
    y = ops.PagedAttentionMask(1, 5.0, 1)(column(0), PAGES, PAGES, TABLE, LENGTH, NO, NO, alibi)
    gives(y, [[[0.1 * 40 + 0.2 * 50 + 0.7 * 0]]])


def test_an_int64_scale_of_a_cache_holds_the_bits_of_a_float32():
    cache, offset = tensor(PAGES.asnumpy(), "int8"), tensor([[0], [3]], "int32")
    inputs = column(0), cache, cache, TABLE, LENGTH
    half = tensor([[0x3F000000]] * 2, "int64")
    gives(ops.PagedAttention(1, 1.0, 1)(*inputs, half, offset), [[[((40 + 50 + 0) / 3 + 3) / 2]]])
    with pytest.raises(TypeError, match="int64 scale"):
        ops.PagedAttention(1, 1.0, 1)(*inputs, tensor([[1], [1]]), offset)


@covers("Mla")
def test_latent_attention_scores_with_both_parts_and_reads_the_keys_as_values():
    rope = tensor(np.log(np.reshape([7, 99, 99, 99, 1, 2], (3, 2, 1, 1))))
    inputs = column(0), column(2), PAGES, rope, TABLE
    options = {"context_lens": LENGTH, "head_num": 1, "scale_value": 0.5}
    gives(ops.Mla()(*inputs, **options)[0], [[[14]]])
    gives(ops.Mla()(*inputs, tensor([[0, 1, 0]]), mask_mode="MASK_SPEC", **options)[0], [[[5]]])


@covers("LightningIndexer")
def test_the_indexer_ranks_the_keys_that_each_query_sees():
    q, k = tensor([[[[1], [-1]], [[1], [-1]]]]), tensor([[[[2]], [[-3]], [[5]]]])
    weights = tensor([[[1, 10], [1, 1]]])
    picks, scores = ops.LightningIndexer()(q, k, weights, sparse_count=3, return_value=True)
    assert (flat(picks), flat(scores)) == ([1, 0, -1, 2, 1, 0], [30, 2, -np.inf, 5, 3, 2])


@covers("SparseFlashAttention", "SparseFlashAttentionGrad")
def test_sparse_attention_reads_the_named_blocks_up_to_its_own_key():
    q, k, v = zeros(1, 2, 1, 1), zeros(1, 6, 1, 1), PAGES.reshape(1, 6, 1, 1)
    indices = tensor([[[[2, 0, -1]], [[1, -1, 0]]]], "int32")
    y, peak, mass = ops.SparseFlashAttention()(
        q, k, v, indices, 1.0, sparse_block_size=2, return_softmax_lse=True
    )
    gives(y, [[[[50 / 3]], [[25]]]])
    assert flat(mass) == [3, 2]
    dv = ops.SparseFlashAttentionGrad()(q, k, v, indices, q + 6, y, peak, mass, 1.0, 2)[2]
    assert flat(dv) == [2, 2, 3, 3, 2, 0]


def test_sparse_attention_over_all_keys_is_dense():
    q, k, v = normal(1, 3, 4, 5), normal(1, 4, 2, 5), normal(1, 4, 2, 3)
    parts = [vm.Tensor(x) for whole in (q, k) for x in (whole[..., :3], whole[..., 3:])]
    indices = tensor(np.broadcast_to(np.arange(4), (1, 3, 2, 4)), "int32")
    y = ops.SparseFlashAttention()(
        *parts[::2], vm.Tensor(v), indices, 0.5, NO, NO, NO, *parts[1::2], sparse_mode=0
    )
    compare(y[0], dense(*(x.swapaxes(1, 2) for x in (q, k, v)), 0.5).swapaxes(1, 2), atol=1e-12)


@covers("NsaSelectAttention", "NsaSelectAttentionGrad")
def test_selected_blocks_count_from_the_start_of_their_sequence_and_may_repeat():
    q, k, v = zeros(2, 1, 1), zeros(6, 1, 1), PAGES.reshape(6, 1, 1)
    options = tensor([[[0, 0, 0]], [[1, 0, 1]]], "int32"), 1.0, 1, 2, 3, NO, (1, 2), (2, 6)
    y, peak, mass = ops.NsaSelectAttention()(q, k, v, *options)
    gives(y, [[[5]], [[(25 + 2 * 45) / 3]]])
    assert flat(ops.NsaSelectAttentionGrad()(q + 6, q, k, v, y, peak, mass, *options)[2]) == [
        3,
        3,
        1,
        1,
        2,
        2,
    ]


@covers("NsaCompress", "NsaCompressGrad")
def test_windows_stay_inside_their_sequence():
    x, weight = tensor(np.arange(1, 7).reshape(6, 1, 1)), tensor([[1], [10]])
    assert flat(ops.NsaCompress()(x, weight, 2, 1, (3, 4, 6))) == [21, 32, 65]
    dx, dweight = ops.NsaCompressGrad()(zeros(3, 1, 1) + 1, x, weight, 2, 1, (3, 4, 6))
    assert (flat(dx), flat(dweight)) == ([1, 11, 10, 0, 1, 10], [8, 11])


@covers("NsaCompressAttention")
def test_a_block_gets_the_weights_of_the_windows_that_overlap_it():
    """With windows and blocks of 2, the blocks get 0.05 + 2 * 0.1 + 0.4, 0.4 + 2 * 0.3 + 0.15 and 0.15."""
    k, v = tensor(np.log([0.05, 0.1, 0.4, 0.3, 0.15]).reshape(5, 1, 1)), tensor(np.eye(5)[2].reshape(5, 1, 1))
    inputs, lengths = (zeros(1, 1, 1) + 1, k, v, 1.0, 1, 2, 1, 2, 2), ((1,), (5,), (3,))
    y, blocks, *_ = ops.NsaCompressAttention()(*inputs, NO, NO, *lengths)
    gives(y, [[[0.4]]])
    assert flat(blocks) == [1, 0]
    assert flat(ops.NsaCompressAttention()(*inputs, tensor([[0, 0, 1]], "bool"), NO, *lengths)[1]) == [2, 1]


X = column(0, 0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.FlashAttentionScore(1, input_layout="TH"), "`input_layout` must be one of"),
        (lambda: ops.FlashAttentionScore(1, sparse_mode=6), "`sparse_mode` must be one of"),
        (lambda: ops.FlashAttentionScore(1)(X, X, X, zeros(1, 1, 1024, 2)), "`pse` that is compressed"),
        (
            lambda: ops.FlashAttentionScore(1)(X, X, X, attn_mask=zeros(2, 2)),
            "`attn_mask` must be a tensor of",
        ),
        (lambda: ops.PromptFlashAttention()(X, X, X, deq_scale1=tensor([1])), "`deq_scale1` must be None"),
        (lambda: ops.PromptFlashAttention()(X, X, X, NO, NO, (3,)), r"`kv_lengths` must be in \[0, 2\]"),
        (
            lambda: ops.SpeedFusionAttention()(X, X, X, 1, "BSH", 0, 0, q_start_idx=(1,)),
            "`q_start_idx` must be 0",
        ),
        (lambda: ops.PagedAttention(1, 1.0, 1)(X, PAGES, PAGES, TABLE - 1, LENGTH), "a block that is in use"),
        (lambda: ops.PagedAttention(1, 1.0, 1)(X, PAGES, PAGES, TABLE, LENGTH + 2), r"must be in \[0, 4\]"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(call, words):
    with pytest.raises((TypeError, ValueError, IndexError), match=words):
        call()
