"""Where a kernel may choose its result, the judge passes each right choice and nothing else."""

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base.case import Case
from opvm.tools.harness.cases.replies import Answer
from opvm.tools.harness.cases.values import plain
from opvm.tools.harness.judging.judge import judge
from support.worked import tensor


def ints(values):
    return tensor(values, "int32")


def outcome(op, args, values, position=0):
    """Of the reference's result, with `values` in place of one of its tensors."""
    result = plain(op(*args))
    parts = list(result) if isinstance(result, tuple) else [result]
    parts[position] = np.reshape(values, parts[position].shape).astype(parts[position].dtype)
    case = Case(plain(args), op.attributes, op=op.name, dtype=vm.dtype(args[0].dtype).name)
    return judge(case, Answer(tuple(parts) if isinstance(result, tuple) else parts[0], {}))


def verdict(*call):
    return outcome(*call).verdict


ROWS, HEADS, PAGES = (tensor(np.zeros(shape), "float16") for shape in [(2, 1, 2), (2, 1, 1, 2), (2, 1, 1, 2)])
TABLE, LENGTHS = ints([[0], [1]]), ints([0, 1])
MASK = tensor([[[[True]]], [[[False]]]], "bool")
BLIND_THEN_ZERO = [
    (ops.FlashAttentionScore(1), (ROWS, ROWS, ROWS, None, None, None, MASK), 3),
    (ops.PromptFlashAttention(), (ROWS, ROWS, ROWS, MASK), 0),
    (ops.IncreFlashAttention(), (ROWS, [ROWS], [ROWS], MASK), 0),
    (ops.FusedInferAttentionScore(), (ROWS, [ROWS], [ROWS], None, MASK), 0),
    (ops.PagedAttention(1, 1.0, 1), (ROWS, PAGES, PAGES, TABLE, LENGTHS), 0),
    (ops.Mla(), (ROWS, ROWS, PAGES, PAGES, TABLE, None, None, None, None, LENGTHS, 1), 0),
    (ops.SparseFlashAttention(), (HEADS, HEADS, HEADS, ints([[[[-1]]], [[[0]]]]), 1.0), 0),
]
"""The first sequence sees no key, and the second sees a value of zeros."""


@pytest.mark.parametrize(("op", "args", "position"), BLIND_THEN_ZERO, ids=lambda x: getattr(x, "name", ""))
def test_a_row_that_sees_no_key_is_free_and_one_that_sees_zeros_is_not(op, args, position):
    assert verdict(op, args, [7, 7, 0, 0], position) == "pass"
    assert verdict(op, args, [np.nan, 0, 0, 0], position) == "wrong"
    assert verdict(op, args, [0, 0, 7, 7], position) == "wrong"


@pytest.mark.parametrize(
    ("picks", "want"),
    [
        ([[0, 1, -1], [2, 0, 1]], "pass"),
        ([[0, 1, -1], [0, 0, 1]], "wrong"),
        ([[0, 1, -1], [0, 1, 2]], "wrong"),
        ([[0, 1, 2], [0, 2, 1]], "wrong"),  # a key after the query's own
        ([[0, 1, 99], [0, 2, 1]], "wrong"),
    ],
)
def test_only_keys_with_nearly_equal_scores_may_change_places(picks, want):
    query, key = tensor(np.ones((1, 2, 1, 1))), tensor(np.reshape([5, 1, 4.9999], (1, 3, 1, 1)))
    args = query, key, query[..., 0], None, None, None, "BSND", "BSND", 3
    assert verdict(ops.LightningIndexer(), args, picks) == want


@pytest.mark.parametrize(
    ("experts", "want"),
    [
        ([1, 3, 0], "pass"),
        ([1, 1, 1], "wrong"),  # as from a kernel that sets each chosen probability to 0
        ([1, 0, 0], "wrong"),
        ([1, 0, 4], "wrong"),
        ([1, 0, -1], "wrong"),
        ([0, 1, 2], "wrong"),
    ],
)
def test_experts_whose_probabilities_underflow_may_be_any_distinct_ones(experts, want):
    args = tensor([[-100, 0, -200, -300]], "float16"), None, 3
    assert verdict(ops.MoeGatingTopKSoftmax(), args, experts, 1) == want


def test_a_tie_between_levels_goes_either_way_and_is_not_blamed_for_another_element():
    call = ops.QuantV2(), (tensor([0.5, 2.5, 7]), tensor([1]), tensor([0]))
    assert verdict(*call, [1, 3, 7]) == "pass"
    assert "at [2] is 8, want 7 (1 of 3" in outcome(*call, [1, 3, 8]).message


@pytest.mark.parametrize(
    ("spread", "dtype", "want"),
    [(1.5e19, "bfloat16", "pass"), (1e19, "bfloat16", "wrong"), (250, "float16", "wrong")],
)
def test_a_variance_may_be_infinite_only_if_its_total_overflows_float32(spread, dtype, want):
    assert verdict(ops.Var(), (tensor([-spread, spread], dtype), -1, 0, True), [np.inf]) == want
