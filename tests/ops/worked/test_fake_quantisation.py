"""Quantisation-aware training. PyTorch's answers for the ops that it has are in tests/data/torch_cases."""

import attrs
import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base import call
from opvm.ops.base.sampling import samples_of
from opvm.tools.harness.cases.replies import Answer
from opvm.tools.harness.judging.judge import judge
from support.worked import covers, gives, tensor


def test_the_range_moves_to_make_zero_a_level_and_a_tie_goes_up():
    op = ops.FakeQuantWithMinMaxVars(num_bits=2)  # the levels become -1, 0, 1 and 2
    gives(op(tensor([-5, -0.5, 0.4, 0.5, 1.5, 9]), tensor([-0.75]), tensor([2.25])), [-1, 0, 0, 1, 2, 2])


@pytest.mark.parametrize("end", [0.1, 0.7, 1.0, 3.3, 6.0])
def test_a_symmetric_range_has_its_extra_level_below_zero_whatever_its_scale_rounds_to(end):
    y = ops.FakeQuantPerLayer(symmetric=True)(tensor([-99, 99]), tensor([-end / 2]), tensor([end]))
    gives(y, [-128 * 2 * end / 255, 127 * 2 * end / 255])


def test_the_gradient_passes_at_both_ends_of_the_range():
    dx = ops.FakeQuantPerLayerGrad()(
        tensor([1, 2, 3, 4]), tensor([-0.01, 0, 6, 6.01]), tensor([0]), tensor([6])
    )
    gives(dx, [0, 2, 3, 0])
    four_bits = ops.FakeQuantPerLayerGrad(
        num_bits=4
    )  # float32 has neither end, but the scale is meant as 0.5
    gives(four_bits(tensor([1, 2, 3]), tensor([-0.5, 7, 7.05]), tensor([-0.4]), tensor([7.1])), [1, 2, 0])


def test_a_range_that_is_unset_gives_zeros_and_passes_the_gradient():
    x, zero = tensor([-1, 0, 2]), tensor([0])
    gives(ops.FakeQuantWithMinMaxVars()(x, zero, zero), [0, 0, 0])
    dx, dmin, dmax = ops.FakeQuantWithMinMaxVarsGradient()(tensor([1, 2, 3]), x, zero, zero)
    assert (dx.tolist(), dmin.tolist(), dmax.tolist()) == ([1, 2, 3], [0], [0])


@pytest.mark.parametrize("op", [ops.FakeQuantPerLayer, ops.FakeLearnedScaleQuantPerChannel])
def test_a_delay_is_refused_only_where_it_would_count(op):
    with pytest.raises(ValueError, match="quant_delay"):
        op(quant_delay=5)
    assert op(quant_delay=5, training=False).quant_delay == 5


@covers("MinMaxUpdatePerLayer", "MinMaxUpdatePerChannel")
def test_a_range_follows_the_data_and_holds_zero():
    x = tensor([[1, -8], [5, -4]])
    low, high = ops.MinMaxUpdatePerChannel()(x, tensor([-9, -9]), tensor([9, 9]))
    assert (low.tolist(), high.tolist()) == ([0, -8], [5, 0])
    low, high = ops.MinMaxUpdatePerLayer(ema=True, ema_decay=0.75)(x, tensor([-4]), tensor([1]))
    assert (low.tolist(), high.tolist()) == ([-3 - 2], [0.75 + 1.25])


@covers("FakeQuantParam")
def test_quantisation_parameters_leave_the_data_alone():
    gives(ops.FakeQuantParam(7, "linear", False, 0.5, 1)(tensor([0.3])), [0.3], exact=True)


@covers("CorrectionMul", "CorrectionMulGrad", "CorrectionMulGradReduce")
def test_each_filter_is_scaled_by_gamma_over_the_running_deviation():
    w, gamma, std = tensor([[1, 2], [3, 4]]), tensor([6, 1]), tensor([2, 4])
    gives(ops.CorrectionMul()(w, gamma, std), [[3, 6], [0.75, 1]])
    dw, dgamma = ops.CorrectionMulGrad()(tensor([[1, 10], [4, 0]]), w, gamma, std)
    gives(dw, [[3, 30], [1, 0]])
    gives(dgamma, [21 / 2, 12 / 4])
    gives(ops.CorrectionMulGradReduce()(w), [3, 7])
    gives(ops.CorrectionMulGradReduce(1)(w), [4, 6])


def test_a_frozen_fold_leaves_its_statistics_and_has_no_gradient():
    x, step = tensor([[1], [5]]), tensor([3], "int32")
    mean, variance = vm.Parameter(tensor([7]), name="mean"), vm.Parameter(tensor([3]), name="variance")
    results = ops.BatchNormFold(epsilon=1.0, freeze_bn=3)(x, mean, variance, step)
    assert [each.item() for each in (*results, mean, variance)] == [0, 1, 7, 2, 7, 3]
    gives(ops.BatchNormFoldGrad(freeze_bn=3)(mean, mean, x, *results[:2], step), [[0], [0]])


@covers("ActsULQ", "ActsULQInputGrad", "ActULQClampMinGrad", "ActULQClampMaxGrad")
def test_activations_are_rounded_to_even_and_their_errors_reach_the_clamps():
    x, dy = tensor([-20, 0.25, 2.5, 300]), tensor([1, 10, 100, 1000])
    y, above_min, below_max, error = ops.ActsULQ()(x, tensor([-10.25]), tensor([244.75]))  # a scale of 1
    gives(y, [-10, 0, 2, 245])
    assert (above_min.tolist(), below_max.tolist()) == ([False, True, True, True], [True, True, True, False])
    gives(error, np.array([0.25, -0.25, -0.5, 0.25]) / 255)
    gives(ops.ActsULQInputGrad()(dy, above_min, below_max), [0, 10, 100, 0])
    through_errors = (0.25 - 2.5 - 50 + 250) / 255
    gives(ops.ActULQClampMinGrad()(dy, above_min, error), [1 - through_errors])
    gives(ops.ActULQClampMaxGrad()(dy, below_max, error), [1000 + through_errors])
    gives(ops.ActsULQ(fixed_min=True)(x, tensor([-10]), tensor([510]))[0], [0, 0, 2, 300])


@covers("WtsARQ")
def test_weights_get_a_scale_for_each_row():
    w, low, high = tensor([[-300, 3, 5, 300]] * 2), tensor([[-256], [0]]), tensor([[254], [127]])
    gives(ops.WtsARQ(8, False)(w, low, high), [[-256, 4, 4, 254], [-128, 3, 5, 127]])
    gives(ops.WtsARQ(8, True)(w, tensor([[-10]]), tensor([[245]])), [[-10, 3, 5, 245]] * 2)


@covers("IFMR")
@pytest.mark.parametrize(
    ("with_offset", "data", "ends", "best"),
    [(False, [-6, 2, 254], (-6, 502), (2, 0)), (True, [-20, 2, 490], (-20, 1000), (2, -118))],
)
def test_the_search_finds_the_scale_that_holds_the_data_exactly(with_offset, data, ends, best):
    """The data ends in the third of four bins, which starts at 248 or 490."""
    factors = {"search_range": (0.5, 1.0)} if with_offset else {"search_range": (254 / 248 - 0.5, 1.6)}
    op = ops.IFMR(search_step=0.25, with_offset=with_offset, **factors)
    scale, offset = op(tensor(data), tensor(ends[:1]), tensor(ends[1:]), tensor([2, 2, 3, 3], "int32"))
    gives(scale, best[:1])
    gives(offset, best[1:])


def float32_kernel(x, low, high, op, rounded=lambda x: np.floor(x + np.float32(0.5)), nudges=True):
    """As a device has it: it multiplies by the inverse of its rounded scale, and counts from the bottom."""
    count = np.float32(2**op.num_bits - 1 - op.narrow_range)
    along = [-1 if axis == (op.channel_axis if x.ndim > 1 else 0) else 1 for axis in range(x.ndim)]
    low, high = (end.astype(np.float32).reshape(along) for end in (low, high))
    low, high = (-np.maximum(-low, high), np.maximum(-low, high)) if op.symmetric else (low, high)
    scale = (high - low) / count
    inverse = np.float32(1) / np.where(scale > 0, scale, np.float32(1))
    start = -np.rint(np.clip(-low * inverse, 0, count)) * scale if nudges else low
    return (rounded(np.clip((x - start) * inverse, 0, count)) * scale + start).astype(x.dtype)


@pytest.mark.parametrize("level", [-128, -127])
def test_the_end_of_a_symmetric_range_is_a_tie_too(level):
    x, high = np.float32([-1.7, 0]), np.float32([1.7])
    case = attrs.evolve(call(x, -high, high, symmetric=True), op="FakeQuantPerLayer", dtype="float32")
    assert judge(case, Answer(np.float32([level * 3.4 / 255, 0]), {})).verdict == "pass"


def verdicts(dtype, **faults):
    cases = (x for flavour in ("plain", "ties") for x in samples_of(ops.FakeQuantPerChannel, dtype, flavour))
    return {
        judge(case, Answer(float32_kernel(*case.args, case.primitive(), **faults), {})).verdict
        for case in cases
        if not case.why
    }


@pytest.mark.parametrize("dtype", [vm.float16, vm.float32], ids=str)
def test_a_tie_may_go_either_way_but_a_wrong_level_fails(dtype):
    assert verdicts(dtype) == verdicts(dtype, rounded=np.rint) == {"pass"}
    assert "wrong" in verdicts(dtype, rounded=np.floor)
    assert verdicts(dtype, nudges=False) != {"pass"}
