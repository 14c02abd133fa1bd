import numpy as np
import pytest
from opvm import ops
from support.values import assert_same
from support.worked import covers, gives, tensor


@covers("LSTMGrad")
def test_an_lstm_with_no_weights_halves_its_cell():
    """Each sigmoid gate is 1/2 and the candidate is 0, so `c` goes from 8 to 4."""
    sizes = 1, 1, 1, True, False, 0.0
    inputs = tensor([[[3]]]), tensor([[[5]]]), tensor([[[8]]]), tensor(np.zeros(12))
    *results, reserve, _ = ops.LSTM(*sizes)(*inputs)
    gives(results[2], [[[4]]])
    zero, dc = tensor([[[0]]]), tensor([[[2]]])
    dgates = np.array([0, 2 * 8 / 4, 2 / 2, 0])
    gradients = ops.LSTMGrad(*sizes)(*inputs, *results, zero, zero, dc, reserve)
    assert_same(gradients, (zero, zero, tensor([[[1]]]), tensor([*3 * dgates, *5 * dgates, *dgates])))


def test_an_lstm_has_its_projection_before_its_bias():
    """The expected values are MindSpore's."""
    one, w = tensor([[[1]]]), tensor(np.linspace(-1, 1, 26))
    _, h, c, *_ = ops.LSTM(1, 2, 1, True, False, 0.0, proj_size=1)(one, one, tensor([[[1, 1]]]), w)
    assert_same((h, c), (tensor([[[0.188472]]]), tensor([[[0.403133, 0.541933]]])))


def test_dense_with_one_row_of_weights_drops_the_last_axis():
    gives(ops.Dense()(tensor([[1, 2], [3, 4]]), tensor([10, 1]), tensor(100)), [112, 134])


def test_in_top_k_admits_ties_but_no_unknown_label_and_no_nan():
    x, labels = tensor([[1, 1], [2, 1], [2, 1], [2, np.nan]]), tensor([1, 1, -2, 0], "int32")
    gives(ops.InTopK(1)(x, labels), [True, False, False, False], "bool")


def test_an_lstm_refuses_the_dropout_that_it_would_leave_out():
    assert ops.LSTM(1, 2, 1, True, False, 0.5).dropout == 0.5  # one layer has no place for it
    with pytest.raises(ValueError, match="`dropout` between layers is not supported"):
        ops.LSTM(1, 2, 2, True, False, 0.5)


def test_the_weight_of_prelu_may_have_rank_0():
    x, weight = tensor([[-4, 2]]), tensor(0.25)
    gives(ops.PReLU()(x, weight), [[-1, 2]])
    gives(ops.PReLUGrad()(tensor([[1, 1]]), x, weight)[1], -4)
