import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor


def parameters(*values):
    return [vm.Parameter(tensor(each), name=f"p{i}") for i, each in enumerate(values)]


def rows(*indices):
    return tensor(indices, "int32")


@covers("ApplyKerasMomentum")
@pytest.mark.parametrize(("nesterov", "moved"), [(False, 9), (True, 7.5)])
def test_keras_momentum_keeps_the_rate_in_its_slot(nesterov, moved):
    var, accum = ops.ApplyKerasMomentum(use_nesterov=nesterov)(*parameters([10], [2]), 0.5, tensor([4]), 0.5)
    gives(accum, [-1])
    gives(var, [moved])


@covers("FusedWeightScaleApplyMomentum")
def test_the_loss_scale_applies_after_the_weight_decay():
    var, accum = parameters([10], [2])
    gives(ops.FusedWeightScaleApplyMomentum()(0.1, 2.0, var, accum, 0.5, tensor([3]), 0.5), [5.5])
    gives(accum, [9])


def test_momentum_scales_the_gradient():
    gives(ops.ApplyMomentum(gradient_scale=2.0)(*parameters([1], [0]), 1.0, tensor([3]), 0.5), [-5])


def test_sgd_without_momentum_leaves_its_slots():
    var, accum, stat = parameters([1], [2], [1])
    gives(ops.SGD(dampening=0.5)(var, tensor([4]), 0.5, accum, 0.0, stat), [-1])
    gives(accum, [2])
    gives(stat, [1])


@covers("LARSUpdate")
def test_lars_scales_by_the_ratio_of_the_norms():
    args = tensor([3, 4]), tensor([0, 2.5]), tensor(25), tensor(6.25), 0.5, 0.05
    gives(ops.LARSUpdate(0.0, 0.1)(*args), [0.15, 0.45])
    gives(ops.LARSUpdate(0.0, 0.1, use_clip=True)(*args), [1.5, 4.5])


@covers("AdamW")
def test_the_first_step_of_adamw_has_the_length_of_the_rate():
    var, m, v = parameters([10, 10], [0, 0], [0, 0])
    ops.AdamW()(var, m, v, v, tensor([4, -2]), tensor([0], "int64"), 0.5, 0.9, 0.75, 0.2, 0.0)
    gives(var, [8.5, 9.5])
    gives(v, [4, 1])


def test_adamw_can_ascend_and_divide_by_the_largest_moment():
    var, m, v, most = parameters([10], [0], [0], [16])
    ops.AdamW()(var, m, v, most, tensor([4]), tensor([0]), 0.5, 0.9, 0.75, 0.0, 0.0, True, True)
    gives(var, [10.25])
    gives(most, [16])


@covers("SparseApplyAdadelta")
def test_sparse_adadelta_touches_only_its_rows():
    result = ops.SparseApplyAdadelta(1.0)(
        *parameters([5, 5], [2, 2], [15, 15]), 0.5, 0.5, tensor([2]), rows(1)
    )
    for written, values in zip(result, ([5, 3], [2, 3], [15, 15.5]), strict=True):
        gives(written, values)


@covers("SparseApplyProximalAdagrad")
def test_sparse_proximal_adagrad_shrinks_at_the_adapted_rate():
    var, accum = ops.SparseApplyProximalAdagrad()(
        *parameters([9, 9], [9, 9]), 5.0, 1.0, 1.0, tensor([4]), rows(0)
    )
    gives(var, [2, 9])
    gives(accum, [25, 9])


@covers("SparseApplyFtrlV2")
def test_ftrl_shrinkage_reaches_the_linear_term_only():
    op = ops.SparseApplyFtrlV2(lr=1.0, l1=1.0, l2=0.5, l2_shrinkage=2.0, lr_power=-0.5)
    for written, values in zip(
        op(*parameters([1], [9], [1]), tensor([4]), rows(0)), ([-1], [25], [7]), strict=True
    ):
        gives(written, values)


def test_ftrl_shrinks_a_negative_linear_term_towards_zero():
    gives(ops.ApplyFtrl()(*parameters([0], [9], [-15]), tensor([4]), 1.0, 1.0, 0.0, -0.5), [2])


def test_a_repeated_row_takes_a_step_for_each_gradient():
    var, accum = parameters([1, 1, 1], [0, 0, 0])
    ops.SparseApplyMomentum()(var, accum, 1.0, tensor([3, 1, 4]), rows(2, 0, 2), 0.5)
    gives(var, [0, 1, -7.5])
    gives(accum, [1, 0, 5.5])


def test_a_gradient_with_no_rows_changes_nothing():
    var, _ = ops.SparseApplyAdagrad(1.0)(*parameters([1, 2], [1, 1]), tensor([]), rows())
    gives(var, [1, 2])


def test_a_negative_row_is_refused():
    with pytest.raises(IndexError, match="SparseApplyAdagrad"):
        ops.SparseApplyAdagrad(1.0)(*parameters([1, 2], [1, 1]), tensor([1]), rows(-1))


def test_a_float16_gradient_is_squared_without_overflow():
    var, m, v = (vm.Parameter(tensor([value], "float16"), name="p") for value in (1, 0, 0))
    ops.AdamWeightDecay()(var, m, v, 1.0, 0.5, 0.99, 0.0, 0.0, tensor([1000], "float16"))
    assert np.array_equal([var.item(), v.item()], [-4, 10000])


def test_the_gradients_of_a_repeated_row_are_summed_without_loss():
    var, accum = parameters([0], [0])
    grad = tensor([2**24, 1, 1, -(2**24)])  # a float32 running total drops the ones
    ops.FusedSparseProximalAdagrad()(var, accum, 1.0, 0.0, 0.0, grad, rows(0, 0, 0, 0))
    gives(accum, [4])


@covers("Lamb")
@pytest.mark.parametrize(
    ("start", "decay", "end"),
    [
        ([3, 4], 0.0, [3 - 0.5**1.5, 4 + 0.5**1.5]),  # the direction is (1, -1), and the step has length 0.5
        ([3, 4], 1.0, [3 - 0.4, 4 - 0.3]),  # the direction is (4, 3)
        ([0, 0], 0.0, [-0.1, 0.1]),
    ],
)
def test_a_step_of_lamb_has_the_length_of_the_variable_times_the_rate(start, decay, end):
    var, m, v = tensor(start), tensor([0, 0]), tensor([0, 0])
    ops.Lamb()(var, m, v, 0.1, 0.5, 0.75, 0.0, decay, tensor([1], "int32"), tensor([2, -8]))
    gives(var, end)
    gives(m, [1, -4])
    gives(v, [1, 16])


@covers("LambApplyOptimizerAssign", "LambApplyWeightAssign")
def test_the_halves_of_lamb():
    var, m, v = tensor([3, 4]), tensor([0, 0]), tensor([0, 0])
    update, *_ = ops.LambApplyOptimizerAssign()(
        tensor([2, -8]), v, m, var, 0.5, 0.5, 0.75, 0.25, 0.0, 1, 1, 1
    )
    gives(update, [4, 3])
    gives(m, [1, -4])
    gives(v, [1, 16])
    gives(ops.LambApplyWeightAssign()(5.0, 2.5, 0.1, update, var), [2.2, 3.4])
