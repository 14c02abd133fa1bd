import itertools
import math

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base.sampling import samples_of
from support.values import assert_same
from support.worked import covers, gives, tensor

LN2, LN3 = math.log(2), math.log(3)


@covers("L1LossExt", "L1LossBackwardExt", "MSELossExt", "MSELossGradExt")
def test_distances_broadcast_and_default_to_the_mean():
    x, target, dy = tensor([0, 1, 6]), tensor([1]), tensor(3)
    gives(ops.L1LossExt()(x, target), 2)
    gives(ops.L1LossBackwardExt()(dy, x, target), [-1, 0, 1])
    gives(ops.MSELossExt()(x, target, "sum"), 26)
    gives(ops.MSELossGradExt()(dy, x, target), [-2, 0, 10])


@covers("SoftMarginLoss", "SoftMarginLossGrad")
def test_soft_margin_loss_is_finite_for_large_scores():
    x, target = tensor([LN3, 200]), tensor([-1, -1])
    gives(ops.SoftMarginLoss("none")(x, target), [2 * LN2, 200])
    gives(ops.SoftMarginLossGrad()(x, target, tensor(8)), [3, 4])


@covers("BinaryCrossEntropyWithLogitsBackward")
def test_the_positive_weight_scales_only_positive_targets():
    arguments = tensor(8), tensor([LN3, LN3]), tensor([0, 1]), None, tensor([5])
    gives(ops.BinaryCrossEntropyWithLogitsBackward()(*arguments), [3, -5])


def test_binary_cross_entropy_stops_at_100_and_refuses_what_is_no_probability():
    gives(ops.BinaryCrossEntropy("none")(tensor([0, 1, 0]), tensor([1, 0, 0])), [100, 100, 0])
    with pytest.raises(ValueError, match="probabilities"):
        ops.BinaryCrossEntropy()(tensor([1.5]), tensor([1]))


@covers("KLDiv", "KLDivGrad")
@pytest.mark.parametrize(("target", "log_target"), [([0.5, 1], False), ([-LN2, 0], True)])
def test_kl_div_takes_a_target_or_its_logarithm(target, log_target):
    x = tensor([-3 * LN2, -2])
    gives(ops.KLDiv()(x, tensor(target), "none", log_target), [LN2, 2])
    gives(ops.KLDivGrad()(tensor(4), x, tensor(target), "mean", log_target), [-1, -2])


@covers("NLLLoss2d", "NLLLoss2dGrad")
def test_a_weighted_mean_over_the_pixels_that_count():
    x, labels, weight = (
        tensor([[[[-8, -9, -9]], [[-9, -4, -9]]]]),
        tensor([[[0, 1, 7]]], "int64"),
        tensor([1, 3]),
    )
    loss, total_weight = ops.NLLLoss2d()(x, labels, weight, "mean", 7)
    assert_same((loss, total_weight), (tensor(5), tensor(4)))
    gives(
        ops.NLLLoss2dGrad()(tensor(4), x, labels, weight, "mean", 7, total_weight),
        [[[[-1, 0, 0]], [[0, -3, 0]]]],
    )


def test_an_ignored_row_has_no_loss_whatever_its_scores():
    x, labels = tensor([[-np.inf, 0], [-1, -2]]), tensor([-100, 1], "int32")
    gives(ops.NLLLoss("none")(x, labels, tensor([1, 1]))[0], [0, 2])


@pytest.mark.parametrize("op", [ops.SparseSoftmaxCrossEntropyWithLogits(), ops.MultiMarginLoss()])
@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_that_is_no_class_is_refused(op, label):
    with pytest.raises(ValueError, match=r"label must be in \[0, 2\)"):
        op(tensor([[1, 2]]), tensor([label], "int32"))


@covers("MultilabelMarginLoss")
def test_a_list_of_labels_ends_at_the_first_negative_number():
    results = ops.MultilabelMarginLoss()(tensor([0.1, 0.2, 0.4, 0.8]), tensor([3, 0, -1, 1], "int32"))
    assert_same(results, (tensor((0.4 + 0.6 + 1.1 + 1.3) / 4), tensor([1, 0, 0, 1], "int32")))


@covers("MultilabelMarginLossGrad")
def test_each_missed_margin_pulls_the_label_up_and_the_other_class_down():
    x, target, mask = tensor([0, 0.5, -2, 3]), tensor([3, 0, -1, 1], "int32"), tensor([1, 0, 0, 1], "int32")
    assert_same(ops.MultilabelMarginLossGrad()(tensor(8), x, target, mask), tensor([-2, 2, 0, 0]))


@covers("TripletMarginLoss")
@pytest.mark.parametrize(("swap", "loss"), [(False, 5 - 4 + 1), (True, 5 - 3 + 1)])
def test_swap_takes_the_nearer_of_the_two_distances_to_the_negative(swap, loss):
    gives(
        ops.TripletMarginLoss(swap=swap)(tensor([[0, 0]]), tensor([[3, 4]]), tensor([[0, 4]]), tensor(1)),
        loss,
    )


@pytest.mark.parametrize("labels", [[], [1], [1, 1], [2, 1, 1], [1, 1, 1]])
def test_ctc_sums_over_every_path_that_spells_the_labels(labels):
    probs = np.random.default_rng(0).dirichlet(np.ones(3), 4)
    likelihood = sum(
        probs[range(4), path].prod()
        for path in itertools.product(range(3), repeat=4)
        if [label for label, _ in itertools.groupby(path) if label] == labels
    )
    loss, _ = ops.CTCLossV2()(tensor(np.log(probs)[:, None]), tensor([labels], "int64"), (4,), (len(labels),))
    gives(loss, [-math.log(likelihood) if likelihood else np.inf])


def test_the_ctc_gradient_is_shown_the_infinite_loss_that_it_is_to_zero():
    sample = [s for s in samples_of(ops.CTCLossV2Grad, vm.float32) if not s.why][-1]
    assert sample.attributes["zero_infinity"]
    assert sample.args[5].tolist() == [np.inf]
    op = ops.CTCLossV2Grad(**sample.attributes)
    gives(op(*sample.tensors(op)), np.zeros((2, 1, 2)))


def test_the_gradient_of_a_broadcast_input_has_its_shape():
    gives(ops.KLDivGrad()(tensor(1), tensor([0, 0]), tensor([[1, 2], [3, 4]]), "sum"), [-4, -6])


def test_a_multilabel_loss_counts_every_pair_of_a_long_row():
    labels = np.r_[np.arange(600), np.full(400, -1)]  # each of them falls short of 400 others by 1
    scores, target = tensor(np.zeros((3, 1000))), tensor(np.tile(labels, (3, 1)), "int32")
    assert ops.MultilabelMarginLoss("none")(scores, target)[0].tolist() == [240, 240, 240]
