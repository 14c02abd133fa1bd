"""Losses, norms and gates on extreme but finite inputs, compared with mpmath element by element."""

import mpmath as mp
import numpy as np
import pytest
from opvm import ops, vm
from support.worked import tensor

ENDS = {"float32": (2.0**127, 2.0**-140, -100), "float64": (2.0**1023, 2.0**-1060, -720)}
"""A huge number, a subnormal one, and a logit whose sigmoid is subnormal."""


class Trial:
    """Runs an op in one dtype and mode. Lists are tensors of that dtype."""

    def __init__(self, dtype, getter):
        self.dtype, self.getter = dtype, getter
        self.huge, self.tiny, self.low = ENDS[dtype]

    def __call__(self, op, *args):
        return self.getter(op)(*(tensor(arg, self.dtype) if isinstance(arg, list) else arg for arg in args))

    def expect(self, result, *values):
        want = np.array([float(value) for value in values]).astype(result.dtype.numpy)
        tolerance = (1e-5 if want.itemsize == 4 else 1e-11), np.finfo(want.dtype).smallest_subnormal
        assert np.isfinite(want).all()
        np.testing.assert_allclose(result.asnumpy().ravel(), want, *tolerance)


@pytest.fixture(params=[(dtype, mode) for dtype in ENDS for mode in ("default", "precise")], ids="-".join)
def run(request):
    dtype, mode = request.param
    with mp.workdps(400):
        yield Trial(dtype, vm.precise if mode == "precise" else lambda op: op)


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def softplus(x):
    return mp.log1p(mp.exp(x))


def labels(*values):
    return tensor(values, "int32")


@pytest.mark.parametrize("gap", [20, 50, 80])
def test_a_sure_softmax_keeps_its_tail(run, gap):
    x, loss, rest = [[0, -gap]], softplus(-gap), sigmoid(-gap)
    run.expect(run(ops.Softmax(), x), 1 - rest, rest)
    logs = run(ops.LogSoftmax(), x)
    run.expect(logs, -loss, -gap - loss)
    run.expect(run(ops.LogSoftmaxGrad(), logs, [[1, 0]]), rest, -rest)
    for losses, gradient in (
        run(ops.SoftmaxCrossEntropyWithLogits(), x, [[1, 0]]),
        run(ops.SparseSoftmaxCrossEntropyWithLogitsV2(), x, labels(0)),
        [run(ops.SparseSoftmaxCrossEntropyWithLogits(flag), x, labels(0)) for flag in (False, True)],
        run(ops.CTCLoss(), [x], labels([0, 0]), labels(0), labels(1)),
    ):
        run.expect(losses, loss)
        run.expect(gradient, -rest, rest)


def test_a_long_softmax_across_rows_does_not_drift(run):
    x, share = [[0, 0]] + [[-17, -17]] * 2**16, 1 / (1 + 2**16 * mp.exp(-17))
    run.expect(run(ops.Softmax(0), x)[0], share, share)
    run.expect(run(ops.LogSoftmax(0), x)[0], mp.log(share), mp.log(share))


def test_huge_scores_have_a_finite_loss(run):
    run.expect(run(ops.SoftmaxCrossEntropyWithLogits(), [[run.huge, -run.huge]], [[1, 0]])[0], 0)
    x = [[[-1.1e30, 0]], [[-2.3e30, -0.7e29]], [[-3.7e30, 0.3e29]]]  # the label must be at the first step
    run.expect(run(ops.CTCLoss(), x, labels([0, 0]), labels(0), labels(3))[1], -1, 1, 0, 0, 0, 0)


def test_a_large_factor_brings_back_a_sigmoids_tail(run):
    x, big = run.low, 2.0**100
    tail = big * sigmoid(x)
    run.expect(run(ops.GLU(), [big, x]), tail)
    run.expect(run(ops.GluGrad(0), [big], [1, x]), tail, tail * sigmoid(-x))
    run.expect(run(ops.Swiglu(), [x, big]), x * tail)
    run.expect(run(ops.SoftMarginLossGrad("none"), [-x], [1], [big]), -tail)
    run.expect(run(ops.SigmoidCrossEntropyWithLogitsGrad(), [x], [0], [big]), tail)
    run.expect(run(ops.BCEWithLogitsLoss(), [x], [0], [big]), big * softplus(x))
    run.expect(run(ops.BinaryCrossEntropyWithLogitsBackward(), [1], [-x], [1], None, [big]), -tail)
    run.expect(run(ops.KLDiv(), [-big], [x], "sum", True), mp.exp(x) * (big + x))
    run.expect(run(ops.KLDivGrad(), [big], [0], [x], "sum", True), -big * mp.exp(x))


def test_an_undecided_logit_keeps_its_small_slope(run):
    x = mp.mpf(2) ** -70
    run.expect(run(ops.SigmoidCrossEntropyWithLogitsGrad(), [float(x)], [0.5], [1]), sigmoid(x) - 0.5)


def test_a_mean_is_finite_though_one_loss_is_not(run):
    huge = run.huge
    x, target = [huge, 0, 0, 0], [-huge, 0, 0, 0]
    run.expect(run(ops.L1LossExt(), x, target), huge / 2)
    run.expect(run(ops.SmoothL1Loss(1.0, "mean"), x, target), huge / 2)
    run.expect(run(ops.MSELossGradExt(), [1], x, target), huge, 0, 0, 0)
    run.expect(run(ops.BCEWithLogitsLoss(), [huge, huge], [0, 0]), huge)
    run.expect(run(ops.NLLLoss(), [[-huge]], labels(0), [4])[0], huge)
    scores = [[-huge, huge, -huge, -huge]]
    run.expect(run(ops.MultiMarginLoss(), scores, labels(0)), huge / 2)
    run.expect(run(ops.MultilabelMarginLoss(), scores, labels([0, -1, 0, 0]))[0], huge / 2)


def test_a_power_of_a_distance_stays_in_range(run):
    run.expect(run(ops.TripletMarginLoss(20, eps=0.0), [[0]], [[2.0**100]], [[0]], tensor(0)), 2.0**100)
    run.expect(run(ops.SmoothL1Loss(2.0**-99), [2.0**-100], [0]), 2.0**-102)


def normalised(run, row):
    """The row as each of the norms standardises it, with as small an epsilon as it takes."""
    ones, zeros = [1] * len(row), [0] * len(row)
    yield run(ops.LayerNorm(epsilon=0.0), [row], ones, zeros)[0]
    yield run(ops.LayerNormExt(), [row], (len(row),), None, None, 0.0)[0]
    yield run(ops.GroupNorm(), [row], 1, None, None, 0.0)[0]
    yield run(ops.InstanceNorm(0.0), [[row]], [1], [0], [0], [1])[0]


def test_a_norm_does_not_depend_on_the_scale(run):
    for size in 1.5 * run.huge, run.tiny:
        for y in normalised(run, [size, -size, -size]):
            run.expect(y, mp.sqrt(2), -mp.sqrt(0.5), -mp.sqrt(0.5))
        run.expect(run(ops.RmsNorm(0.0), [size, 0], [1, 1])[0], mp.sqrt(2), 0)
        run.expect(run(ops.L2Normalize(epsilon=0.0), [size] * 4), *[0.5] * 4)
        run.expect(run(ops.LRN(bias=0.0), [[[[size]]] * 4]), *[0.5] * 4)
    column = [[run.huge], [-run.huge]]
    run.expect(run(ops.BatchNorm(True), column, [1], [0], [0], [1])[0], 1, -1)
    run.expect(run(ops.BatchNormExt(), column, None, None, None, None, True)[2], 1 / run.huge)


def test_a_norm_tells_neighbouring_numbers_apart(run):
    for y in normalised(run, [1, 1 + np.finfo(run.dtype).eps]):
        run.expect(y, -1, 1)


def test_a_large_mean_does_not_swallow_batch_norms_bias(run):
    run.expect(run(ops.BatchNorm(), [[run.huge]], [4], [0.5], [run.huge], [1])[0], 0.5)


def lstm_step(x, c, w):
    i, f, g, o = (x * weight for weight in w)
    return sigmoid(o) * mp.tanh(sigmoid(f) * c + sigmoid(i) * mp.tanh(g))


@pytest.mark.parametrize(("x", "c"), [(40, 0.5), (40, 20), (-20, 0.5)])
def test_saturated_gates_keep_their_slopes(run, x, c):
    w, settings = [1, 1, 0.5, 1], (1, 1, 1, False, False, 0.0)
    args = [[[x]]], [[[0]]], [[[c]]], [*w, 0, 0, 0, 0]
    y, hy, cy, reserve, _ = run(ops.LSTM(*settings), *args)
    run.expect(y, lstm_step(x, c, w))
    dx, _, dc, _ = run(ops.LSTMGrad(*settings), *args, y, hy, cy, [[[1]]], [[[0]]], [[[0]]], reserve)
    run.expect(dx, mp.diff(lambda x: lstm_step(x, c, w), x))
    run.expect(dc, mp.diff(lambda c: lstm_step(x, c, w), c))


def test_a_large_state_passes_a_gate_that_is_all_but_shut(run):
    args = [[[run.low]]], [[[0]]], [[[2.0**100]]], [0, 1, 0, 0, 0, 0, 0, 0]
    run.expect(run(ops.LSTM(1, 1, 1, False, False, 0.0), *args)[2], 2.0**100 * sigmoid(run.low))
