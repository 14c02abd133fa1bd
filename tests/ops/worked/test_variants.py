"""Steps and variants of other ops, for which neither MindSpore's CPU nor PyTorch's gives an answer."""

import numpy as np
import pytest
from opvm import ops, vm
from support.values import assert_same
from support.worked import covers, gives, tensor

STATE = tensor(1, "int64"), tensor(0, "int64")


@covers(
    "BatchNormStats",
    "BatchNormGatherStatsWithCounts",
    "BatchNormElemt",
    "BatchNormReduceGrad",
    "BatchNormElemtGrad",
)
def test_a_batch_norm_over_unequal_devices_is_that_of_the_whole_batch():
    rng, eps = np.random.default_rng(0), 0.1
    (x, dy), (weight, bias) = rng.normal(size=(2, 5, 3, 2)), map(tensor, rng.normal(size=(2, 3)))
    running, expected = ([vm.Parameter(tensor([1, 2, 3]), name=name) for name in "mv"] for _ in range(2))
    y, *saved = ops.BatchNormExt()(tensor(x), weight, bias, *expected, True, 0.25, eps)
    dx, dweight, dbias = ops.BatchNormGradExt(True, eps)(tensor(dy), tensor(x), weight, None, None, *saved)

    parts, counts = (slice(0, 2), slice(2, 5)), tensor([4, 6])
    local = map(ops.Stack(), zip(*(ops.BatchNormStats()(tensor(x[part]), eps) for part in parts)))
    whole = ops.BatchNormGatherStatsWithCounts()(tensor(x[:2]), *local, *running, 0.25, eps, counts)
    assert_same((*whole, *running), (*saved, *expected))
    assert_same(ops.BatchNormElemt()(tensor(x), weight, bias, *whole), y, atol=1e-6)

    operands = [(tensor(dy[part]), tensor(x[part]), *whole, weight) for part in parts]
    sums = [a + b for a, b in zip(*(ops.BatchNormReduceGrad()(*each, True, True, True) for each in operands))]
    assert_same(tuple(sums[2:]), (dweight, dbias), atol=1e-6)
    assert_same(ops.BatchNormElemtGrad()(*operands[1], *sums[:2], counts), dx[2:], atol=1e-6)


@covers("AvgPoolV1", "AvgPoolGradV1", "MaxPoolV1", "MaxPoolGradV1")
def test_the_v1_pools_read_four_steps_in_the_order_of_the_format():
    def row(*values):
        return np.reshape(values, (1, 1, -1, 1))

    options = {"kernel_size": (1, 1, 2, 1), "strides": (1, 1, 2, 1), "data_format": "NHWC"}
    x, dy = tensor(row(1, 3, 8, 2)), tensor(row(10, 20))
    gives(ops.AvgPoolV1(**options)(x), row(2, 5))
    gives(ops.AvgPoolGradV1(**options)(tensor(x.shape, "int32"), dy), row(5, 5, 10, 10))
    gives(y := ops.MaxPoolV1(**options)(x), row(3, 8))
    gives(ops.MaxPoolGradV1(**options)(x, y, dy), row(0, 10, 20, 0))


@covers("Dilation2DBackpropInput", "Dilation2DBackpropFilter")
def test_a_dilation_credits_the_first_largest_sum_and_never_the_padding():
    # The windows' sums are (1, 6), (5, 5) and (4, padding).
    args = tensor([[[[1, 5, 4]]]]), tensor([[[0, 1]]]), tensor([[[[1, 10, 100]]]])
    gives(ops.Dilation2DBackpropInput(1, 1)(*args), [[[[0, 11, 100]]]])
    gives(ops.Dilation2DBackpropFilter(1, 1)(*args), [[[110, 1]]])


@covers("FuncDropoutExt", "Dropout2dExt")
def test_a_functional_dropout_drops_only_in_training():
    x = tensor(np.ones((40, 50, 2, 2)))
    for op, is_by_channel in (ops.FuncDropoutExt(), False), (ops.Dropout2dExt(), True):
        gives(op(x, 0.75, False, False, *STATE), x.asnumpy())
        y = op(x, 0.75, True, False, *STATE).asnumpy()
        assert set(y.flat) == {0, 4} and y.mean() == pytest.approx(1, abs=0.15)
        assert (y == y[:, :, :1, :1]).all() == is_by_channel
        with pytest.raises(ValueError, match="inplace"):
            op(x, 0.75, True, True, *STATE)


@covers("Uniform")
def test_uniform_numbers_fill_their_range():
    y = ops.Uniform(1.0, 3.0, seed=1)(tensor(np.zeros(4000))).asnumpy()
    assert np.quantile(y, [0, 0.25, 1]) == pytest.approx([1, 1.5, 3], abs=0.06)


@covers("SelfAdjointEig")
def test_eigenvalues_ascend_by_value_and_not_by_magnitude():
    values, vectors = ops.SelfAdjointEig()(tensor([[-1, 2], [2, -1]]))
    gives(values, [-3, 1])
    gives(vectors / vectors[0], [[1, 1], [-1, 1]])


def test_least_squares_with_equal_columns_has_rank_one_and_shares_the_solution():
    x, residuals, rank, _ = ops.LstsqV2()(tensor(np.ones((3, 2))), tensor([1, 2, 6]), "gelsd")
    gives(x, [1.5, 1.5])
    gives(residuals, [14])
    gives(rank, 1, "int64")


@covers("DynamicStitch")
def test_stitching_puts_each_row_at_its_index_and_the_last_wins():
    indices, data = (tensor(1, "int32"), tensor([1, 0], "int32")), (tensor([1, 2]), tensor([[3, 4], [5, 6]]))
    gives(ops.DynamicStitch()(indices, data), [[5, 6], [3, 4]])
    with pytest.raises(ValueError, match="name each of the 2 rows"):
        ops.DynamicStitch()(indices[:1], data[:1])


@covers("SequenceMask")
def test_a_sequence_mask_is_cut_off_at_maxlen():
    gives(ops.SequenceMask()(tensor([0, 2, 9], "int32"), 3), [[0, 0, 0], [1, 1, 0], [1, 1, 1]], "bool")


@covers("Centralization", "ArgminV2")
def test_an_axis_may_be_an_argument():
    x = tensor([[1, 3], [8, 4]])
    gives(ops.Centralization()(x, -1), [[-1, 1], [2, -2]])
    gives(ops.Centralization()(x), [[-3, -1], [4, 0]])
    gives(ops.ArgminV2()(x, 1), [0, 1], "int32")


@covers("DynamicResizeNearestNeighbor")
def test_a_dynamic_resize_may_align_the_corners():
    x = tensor([[[[1, 2, 3, 4]]]])
    gives(ops.DynamicResizeNearestNeighbor()(x, (1, 2)), [[[[1, 3]]]])
    gives(ops.DynamicResizeNearestNeighbor(True)(x, (1, 2)), [[[[1, 4]]]])


@covers("SequenceAddN", "SequenceAddOffset", "TileSize")
def test_helpers_on_sequences():
    gives(ops.SequenceAddN()([tensor([1]), tensor([20]), tensor([300])]), [321])
    assert ops.SequenceAddOffset()((7, 8, 9), (1,)) == (0, 3)
    assert ops.TileSize()((1, 3), (5, 3), 4) == (5, 1, 1, 1)


@pytest.mark.parametrize("options", [(0.1,), (0.0, 0.1), (0.0, 0.0, True)])
def test_label_smoothing_and_the_z_loss_are_refused_by_name(options):
    with pytest.raises(ValueError, match=r"label_smoothing|zloss"):
        ops.CrossEntropyLoss()(tensor([[1, 2]]), tensor([0], "int64"), None, "mean", -100, *options)
