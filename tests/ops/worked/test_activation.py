import math

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

LN2, LN3 = math.log(2), math.log(3)  # sigmoid(LN3) is 3/4, and tanh(softplus(0)) is 3/5
SCALE, FLOOR = 1.050701, -1.758099  # SeLU's slope, and its limit at minus infinity

FUNCTIONS = {
    "ReLUV3": ([-1, 2], (), [0, 2]),
    "LeakyReLUExt": ([-4, 2], (0.25,), [-1, 2]),
    "Hardtanh": ([-4, 1, 5], (-2, 3), [-2, 1, 3]),
    "Threshold": ([0, 1, 2], (1, 9), [9, 9, 2]),
    "EluExt": ([-LN2, 2], (), [-0.5, 2]),
    "SeLUExt": ([-LN2, 1], (), [FLOOR / 2, SCALE]),
    "Gelu": ([1, -1], (), [0.841192, -0.158808]),
    "GeluExt": ([1, -1], (), [0.841345, -0.158655]),
    "FastGelu": ([LN3 / 1.702], (), [0.75 * LN3 / 1.702]),
    "MishExt": ([LN2, 200], (), [0.8 * LN2, 200]),
    "Swiglu": ([LN3, 4], (), [3 * LN3]),
    "LogSoftmaxExt": ([[[0]], [[LN3]]], (), [[[-2 * LN2]], [[LN3 - 2 * LN2]]]),
}
WRITERS = {
    "InplaceReLU": FUNCTIONS["ReLUV3"],
    "InplaceHardtanh": FUNCTIONS["Hardtanh"],
    "InplaceThreshold": FUNCTIONS["Threshold"],
    "InplaceElu": ([-LN2, 2], (3.0,), [-1.5, 2]),
    "InplaceSiLU": ([LN3], (), [0.75 * LN3]),
}
SLOPES = {
    "LeakyReLUGradExt": ([-4, 0, 2], (0.25,), [0.25, 0.25, 1]),
    "HardtanhGrad": ([-2, 1, 3], (-2, 3), [0, 1, 0]),
    "ThresholdGrad": ([0, 1, 2], (1,), [0, 0, 1]),
    "EluGradExt": ([-LN2, 2], (3.0,), [1.5, 1]),
    "SeluGrad": ([FLOOR / 2, 1], (), [-FLOOR / 2, SCALE]),
    "GeluGradExt": ([0, 1], (), [0.5, 0.841345 + 0.241971]),
    "SoftplusGradExt": ([LN3 / 2, 1], (2, 1.5), [0.75, 1]),
    "MishGradExt": ([0, 200], (), [0.6, 1]),
}


@covers(*FUNCTIONS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_values(name):
    x, settings, y = FUNCTIONS[name]
    gives(getattr(ops, name)()(tensor(x), *settings), y)


@covers(*WRITERS)
@pytest.mark.parametrize("name", WRITERS)
def test_an_inplace_activation_writes_and_returns_its_tensor(name):
    x, settings, y = WRITERS[name]
    written = tensor(x)
    assert getattr(ops, name)()(written, *settings) is written
    gives(written, y)


@covers(*SLOPES)
@pytest.mark.parametrize("name", SLOPES)
def test_slopes(name):
    x, settings, slopes = SLOPES[name]
    gives(getattr(ops, name)()(tensor([2] * len(x)), tensor(x), *settings), 2 * np.array(slopes))


@covers("LogSigmoid", "LogSigmoidGrad")
def test_log_sigmoid_does_not_underflow():
    x = tensor([0, -200])
    y, buffer = ops.LogSigmoid()(x)
    gives(y, [-LN2, -200])
    gives(ops.LogSigmoidGrad()(tensor([4, 4]), x, buffer), [2, 4])


@covers("SoftmaxBackward", "SoftmaxGrad")
def test_the_gradient_of_softmax():
    y, dy = tensor([0.25, 0.75]), tensor([16, 0])
    gives(ops.SoftmaxBackward()(dy, y), [3, -3])
    gives(ops.SoftmaxGrad()(y, dy), [3, -3])


@pytest.mark.parametrize(
    "name",
    ["ReLU", "ReLU6", "Hardtanh", "HShrink", "SoftShrink", "HSigmoid", "Softplus", "CeLU", "SeLU", "Mish"],
)
def test_nan_passes_through(name):
    gives(getattr(ops, name)()(tensor([np.nan])), [np.nan])


@pytest.mark.parametrize("name", ["GeLU", "FastGeLU", "SiLU", "Mish", "Softplus", "HSwish"])
def test_a_smooth_rectifier_ends_as_relu_does(name):
    gives(getattr(ops, name)()(tensor([-1e30, -200, 200, 1e30, np.inf])), [0, 0, 200, 1e30, np.inf])


@pytest.mark.parametrize("name", ["ReLU", "HSwish"])
def test_large_integers_stay_exact(name):
    assert getattr(ops, name)()(vm.Tensor(2**60 + 1, vm.int64)).item() == 2**60 + 1


def test_selu_truncates_integers():
    gives(ops.SeLU()(tensor([5, 0, -4], "int32")), [5, 0, -1], "int32")


def test_a_blocked_gradient_is_zero_even_if_it_is_infinite():
    gives(ops.ReluGrad()(tensor([np.inf]), tensor([-1])), [0])


@pytest.mark.parametrize("op", [ops.Softmax(), ops.LogSoftmax()])
def test_a_line_with_no_normaliser_is_nan_throughout(op):
    gives(op(tensor([[1, np.nan], [1, np.inf], [-np.inf, -np.inf]])), np.full((3, 2), np.nan))


@pytest.mark.parametrize("op", [ops.Hardtanh(), ops.Threshold(), ops.InplaceThreshold()])
@pytest.mark.parametrize("number", [128, np.inf, np.nan])
def test_a_setting_that_an_integer_result_cannot_hold_is_refused(op, number):
    with pytest.raises(ValueError, match="must fit in int8"):
        op(tensor([1], "int8"), 0, number)
