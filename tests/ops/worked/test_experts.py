"""Routing, gating and grouped products, on numbers that can be checked by eye."""

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor


def ints(values):
    return tensor(values, "int32")


TOKENS = tensor([[10], [20], [30]])
CHOICES = ints([[2, 0], [0, 0], [0, 2]])
"""Sorted by expert, the flat choices are 1, 2, 3, 4 and then 0, 5. Expert 1 is idle."""


@covers("MoeInitRoutingV2")
@pytest.mark.parametrize(("tally", "tallies"), [(1, [4, 4, 6]), (2, [4, 0, 2])])
def test_routing_without_drops_keeps_the_whole_map_when_it_shortens_the_tokens(tally, tallies):
    rows, places, got, _ = ops.MoeInitRoutingV2()(TOKENS, CHOICES, 5, 0, 3, 0, tally, False)
    gives(rows, [[10], [20], [20], [30], [10]])
    gives(places, [4, 0, 1, 2, 3, 5], "int32")
    gives(got, tallies, "int32")


def test_routing_with_a_capacity_drops_late_choices_and_pads_idle_experts():
    rows, places, _, counts = ops.MoeInitRoutingV2()(TOKENS, CHOICES, 0, 3, 3, 1, 0, True)
    gives(rows, [[[10], [20], [20]], [[0], [0], [0]], [[10], [30], [0]]])
    gives(places, [6, 0, 1, 2, -1, 7], "int32")
    gives(counts, [4, 0, 2], "int32")


def test_a_finished_token_is_routed_last_and_counted_for_no_expert():
    logits, finished = tensor([[0, 1], [1, 0], [0, 1]]), tensor([True, False, False], "bool")
    _, experts, rows = ops.MoeGatingTopKSoftmax()(logits, finished)
    routed, _, in_order = ops.MoeInitRouting()(TOKENS, rows, experts, 3)
    gives(routed, [[20], [30], [10]])
    gives(ops.MoeComputeExpertTokens()(in_order, 2), [1, 2], "int32")


@covers("MoeTokenPermuteGrad")
def test_a_dropped_choice_adds_nothing_to_the_gradient_of_its_token():
    dy = tensor([[1], [2], [4], [8], [16]])
    gives(ops.MoeTokenPermuteGrad()(dy, ints([4, 0, 1, 2, 3, 5]), 2), [[17], [6], [8]])


@covers("InnerMoeTokenUnpermute", "MoeTokenUnpermuteGrad")
def test_unpermuting_weights_each_row_and_its_gradient_goes_back_to_that_row():
    rows, places, probs = tensor([[1], [2], [4], [8]]), ints([2, 0, 3, 1]), tensor([[1, 10], [100, 1000]])
    gives(ops.InnerMoeTokenUnpermute()(rows, places, probs), [[14], [2800]])
    drows, dprobs = ops.MoeTokenUnpermuteGrad()(rows, tensor([[1], [-1]]), places, probs)
    gives(drows, [[10], [-1000], [1], [-100]])
    gives(dprobs, [[4, 1], [-8, -2]])


@covers("TopKRouter")
@pytest.mark.parametrize(
    ("drop_type", "seats", "rows"),
    [(0, [[1, 2], [1, 2]], [[1, 4], [5, 2], [0, 3]]), (1, [[1, 3], [2, 1]], [[1, 5], [4, 0], [2, 3]])],
)
def test_choices_queue_by_token_or_by_rank(drop_type, seats, rows):
    dispatch, combine = ops.TopKRouter()(ints([[[0, 1], [1, 0], [0, 1]]]), 2, 2, drop_type)
    gives(dispatch, [seats], "int32")
    gives(combine, [rows], "int32")


@covers("TopPRouter")
@pytest.mark.parametrize("getter", [lambda op: op, vm.precise])
def test_a_choice_that_reaches_the_threshold_leaves_its_seat_to_the_next(getter):
    probs = tensor([[[0.5, 0.2], [0.25, 0.25]]])
    dispatch, combine = getter(ops.TopPRouter())(ints([[[0, 1], [1, 0]]]), 1, 2, 0, 0.7, probs)
    gives(dispatch, [[[1], [2]]], "int32")
    gives(combine, [[[1, 2], [3, 0]]], "int32")


@covers("GroupTopk")
@pytest.mark.parametrize(("leaders", "kept"), [(1, [5, -1, 0, 0, 0, 0]), (2, [0, 0, 3, 4, 0, 0])])
def test_the_best_group_stays_and_the_first_wins_a_tie(leaders, kept):
    scores = tensor([[5, -1, 3, 4, 2, 5]])
    assert ops.GroupTopk()(scores, ints(range(8)), 3, 1, leaders) is scores
    gives(scores, [kept])


@covers("FusedAddTopKDiv")
@pytest.mark.parametrize(("is_norm", "weights"), [(False, [0.25, 0.75]), (True, [0.625, 1.875])])
def test_the_bias_chooses_the_experts_and_has_no_part_in_their_weights(is_norm, weights):
    x = tensor(np.log([[9, 1, 3, 1 / 3]]))  # sigmoids of 0.9, 0.5, 0.75 and 0.25
    got, experts = ops.FusedAddTopKDiv()(x, tensor([0, 0, 0, 1]), 2, 1, 2, 2, 0, is_norm)
    gives(got, [weights])
    gives(experts, [[3, 2]], "int32")


X, WEIGHT = [tensor([[1, 2], [3, 4], [5, 6]])], [tensor([[[1], [0]], [[7], [7]], [[0], [10]]])]
"""With groups of 1, 0 and 2 rows."""
COUNTS = tensor([1, 0, 2], "int64")


@covers("GroupedMatmulV2", "GmmV2")
def test_each_form_of_a_group_list_gives_the_same_product():
    for [y] in (
        ops.GroupedMatmulV2()(X, WEIGHT, group_list=(1, 1, 3), split_item=3, group_type=0),
        ops.Gmm()(X, WEIGHT, None, (1, 1, 3), 0, 1),
        ops.GmmV2()(X, WEIGHT, None, ints([1, 1, 3])),
        ops.GmmV2()(X, WEIGHT, None, COUNTS, 0, 1),
    ):
        gives(y, [[1], [40], [60]])


@covers("GmmBackward", "GmmBackwardFusion", "GmmV2Backward", "GmmV2BackwardFusion")
@pytest.mark.parametrize(("name", "groups"), [("GmmBackward", ((1, 1, 3),)), ("GmmV2Backward", (COUNTS, 1))])
def test_an_idle_expert_has_a_gradient_of_zero(name, groups):
    dy = [tensor([[2], [1], [-1]])]
    dx, dweight = getattr(ops, name)()(dy, X, WEIGHT, *groups)
    [alone] = getattr(ops, f"{name}Fusion")()(dy, WEIGHT, *groups)
    for each in dx, alone:
        gives(each, [[2, 0], [0, 10], [0, -10]])
    gives(dweight, [[[2], [4]], [[0], [0]], [[-2], [-2]]])


def by_rows(x, weight, counts, **more):
    [y] = ops.GroupedMatmulV4()(
        [x], [weight], group_list=ints(counts), split_item=3, group_type=0, group_list_type=1, **more
    )
    return y


def test_an_int8_product_adds_its_bias_before_both_scales():
    call = tensor([[100, 100], [1, 2]], "int8"), tensor([[[100], [100]], [[3], [4]]], "int8"), [1, 1]
    bias = [ints([[480], [1]])]
    gives(by_rows(*call, bias=bias), [[20480], [12]], "int32")
    for dtype, result in ("float32", "float16"), ("bfloat16", "bfloat16"):
        scales = {"scale": [tensor([[2**-10], [0.5]], dtype)], "pre_token_scale": [tensor([2, 3])]}
        gives(by_rows(*call, bias=bias, **scales), [[40], [18]], result)


def test_a_byte_of_an_int4_weight_holds_two_columns_and_a_row_in_no_group_is_zero():
    weight = vm.Tensor(np.array([[[0x3F]]], np.int8), vm.qint4x2)  # -1 and 3
    antiquant = {"antiquant_scale": [tensor([[1, 10]])], "antiquant_offset": [tensor([[0, 1]])]}
    gives(by_rows(tensor([[2], [5]]), weight, [1], **antiquant), [[-2, 80], [0, 0]])


@covers("InplaceMatmulAdd", "InplaceGroupedMatmulAdd")
def test_a_product_of_halves_is_added_to_a_float32_total():
    x, dy = tensor([[1, 2], [3, 4], [5, 6]], "float16"), tensor([[2], [1], [-1]], "float16")
    total, totals = tensor([[4097], [1]]), tensor([[4097], [1], [1], [1]])
    assert ops.InplaceMatmulAdd()(x, dy, total) is total
    gives(total, [[4097], [3]], exact=True)
    assert ops.InplaceGroupedMatmulAdd()(x, dy, ints([1, 3]), totals) is totals
    gives(totals, [[4099], [5], [-1], [-1]], exact=True)


@covers("FFN", "FFNExt")
@pytest.mark.parametrize(
    ("activation", "of_minus_one"),
    [("relu", 0), ("silu", -0.26894142), ("fastgelu", -0.15420423), ("gelu", -0.158808)],
)
def test_a_feed_forward_block_takes_counts_of_tokens(activation, of_minus_one):
    x, first, second = tensor([[1], [20], [30]]), tensor([[[1]], [[2]]]), tensor([[[1]], [[10]]])
    biases = tensor([[-2], [0]]), tensor([[0], [1]])
    for op, counts in (ops.FFN(activation, 1), ints([1, 2])), (ops.FFNExt(activation), (1, 2)):
        gives(op(x, first, second, counts, *biases), [[of_minus_one], [401], [601]])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.GmmV2()(X, WEIGHT, None, COUNTS), "must hold running totals"),
        (lambda: ops.GmmV2()(X, WEIGHT, None, ints([1, 1, 3]), 0, 1), "have 5 rows in all, but there are 3"),
        (lambda: ops.Gmm().result_type(X, WEIGHT, None, (1, 1, 2)), "have 2 rows in all, but there are 3"),
        (lambda: ops.MoeTokenUnpermute()(TOKENS, ints([0, 1, 1])), "`sorted_indices` names a row twice"),
        (lambda: ops.MoeComputeExpertTokens()(ints([1, 0]), 2), "must be sorted"),
        (
            lambda: ops.MoeInitRoutingV2()(TOKENS, CHOICES, 0, 0, 2, 0, 1, False),
            r"an expert must be in \[0, 2\)",
        ),
        (lambda: ops.MoeTokenPermute()(TOKENS, CHOICES, None, True), "`padded_mode`"),
        (lambda: ops.GroupedMatmul(3, 0, transpose_b=True), "`transpose_b`"),
        (lambda: ops.FFNExt("swiglu"), "`activation`"),
    ],
)
def test_a_call_without_one_meaning_is_refused_by_name(call, words):
    with pytest.raises((ValueError, IndexError), match=words):
        call()
