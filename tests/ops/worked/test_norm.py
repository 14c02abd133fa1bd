import numpy as np
import pytest
from opvm import ops, vm
from support.values import assert_same
from support.worked import covers, gives, tensor

# Along either axis of [1, 5] the mean is 3 and the variance 4. With an epsilon of 12, rstd is 1/4.


def test_batch_norm_stores_the_unbiased_variance_and_hands_on_the_biased_one():
    mean, variance = tensor([1]), tensor([2])
    results = ops.BatchNorm(True, momentum=0.25)(tensor([[1], [5]]), tensor([2]), tensor([1]), mean, variance)
    assert_same(results, (tensor([[-1], [3]]), ..., ..., tensor([3]), tensor([4])))
    assert_same((mean, variance), (tensor([1.5]), tensor([3.5])))


@covers("BatchNormExt", "BatchNormGradExt")
def test_batch_norm_ext_in_training():
    x, weight, mean, variance = tensor([[0], [1]]), tensor([2]), tensor([0]), tensor([1])
    y, *saved = ops.BatchNormExt()(x, weight, None, mean, variance, True, 0.5, 0.75)
    assert_same((y, *saved), (tensor([[-1], [1]]), tensor([0.5]), tensor([1])))
    assert_same((mean, variance), (tensor([0.25]), tensor([0.75])))
    gradients = ops.BatchNormGradExt(True, 0.75)(tensor([[8], [0]]), x, weight, mean, variance, *saved)
    assert_same(gradients, (tensor([[6], [-6]]), tensor([-4]), tensor([8])))


@covers("LayerNormExt", "LayerNormGradExt")
def test_layer_norm_ext_returns_the_reciprocal_deviation():
    x, gamma, beta = tensor([[1, 5]]), tensor([2, 4]), tensor([0, 1])
    y, mean, rstd = ops.LayerNormExt()(x, (2,), gamma, beta, 12.0)
    assert_same((y, mean, rstd), (tensor([[-1, 3]]), tensor([[3]]), tensor([[0.25]])))
    gradients = ops.LayerNormGradExt()(tensor([[16, 0]]), x, (2,), mean, rstd, gamma, beta)
    assert_same(gradients, (tensor([[3, -3]]), tensor([-8, 0]), tensor([16, 0])))


def test_layer_norm_grad_takes_the_epsilon_of_an_export():
    arguments = tensor([[1, 5]]), tensor([[16, 0]]), tensor([[4]]), tensor([[3]]), tensor([2, 4])
    gives(ops.LayerNormGrad(epsilon=12.0)(*arguments)[0], [[3, -3]])


@covers("RmsNorm", "RmsNormGrad")
def test_rms_norm_does_not_subtract_the_mean():
    x, gamma = tensor([[1, 7]]), tensor([5, 10])
    y, rstd = ops.RmsNorm()(x, gamma)
    assert_same((y, rstd), (tensor([[1, 14]]), tensor([[0.2]])))
    assert_same(ops.RmsNormGrad()(tensor([[50, 0]]), x, rstd, gamma), (tensor([[49, -7]]), tensor([10, 0])))


@covers("InstanceNorm")
def test_instance_norm_takes_each_sample_by_itself():
    mean, variance = tensor([0]), tensor([1])
    x = tensor([[[1, 5]], [[12, 14]]])
    y, *_ = ops.InstanceNorm(momentum=0.25)(x, tensor([2]), tensor([1]), mean, variance)
    gives(y, [[[-1, 3]], [[-1, 3]]])
    assert_same((mean, variance), (tensor([6]), tensor([4])))


def test_group_norm_needs_no_weight_or_bias():
    gives(ops.GroupNorm()(tensor([[1, 5, 8, 6]]), 2)[0], [[-1, 1, 1, -1]])


def test_squares_do_not_overflow():
    x, ones = tensor([[-3e30, 3e30]]), tensor([1, 1])
    gives(ops.LayerNorm()(x, ones, ones)[0], [[0, 2]])
    gives(ops.RmsNorm()(x, ones)[0], [[-1, 1]])
    gives(ops.LRN()(tensor([[[[3e30]], [[4e30]]]])), [[[[0.6]], [[0.8]]]])
    gives(ops.L2Normalize()(tensor([3e200, 4e200], "float64")), [0.6, 0.8], "float64")


def test_a_large_mean_does_not_cancel_the_variance():
    gives(ops.LayerNorm()(tensor([[1e6 - 2, 1e6 + 2]]), tensor([1, 1]), tensor([0, 0]))[2], [[4]])


def test_l2_normalize_is_linear_below_its_epsilon():
    x, y = tensor([0.03, 0.04]), tensor([0.3, 0.4])
    gives(ops.L2NormalizeGrad(epsilon=0.01)(x, y, tensor([1, 0])), [10, 0])


def test_a_long_sum_of_half_floats_does_not_stall():
    gives(ops.BiasAddGrad()(tensor(np.ones((4096, 2)), "float16")), [4096, 4096], "float16")


def layer_norm_gradients(x, dy, scale):
    _, mean, variance = ops.LayerNorm(1, 0).compute(x, scale, scale)
    return (x, dy, variance, mean, scale), ops.LayerNormGrad(1, 0).compute(x, dy, variance, mean, scale)


def batch_norm_gradients(x, dy, scale):
    arguments = scale[0], x.mean(0), x.var(0)
    return (x, dy, *arguments), ops.BatchNormGrad(True).compute(dy, x, *arguments, None)


@pytest.mark.parametrize(
    ("op", "first"),
    [
        (ops.LayerNormGradGrad(1, 0), layer_norm_gradients),
        (ops.BatchNormGradGrad(True), batch_norm_gradients),
    ],
)
def test_a_second_gradient_lets_the_statistics_vary_with_x(op, first):
    rng = np.random.default_rng(0)
    x, dy, scale, direction = rng.standard_normal((4, 4, 5))
    arguments, gradients = first(x, dy, scale)
    weights = [rng.standard_normal(gradient.shape) for gradient in gradients]
    up, down = (
        sum(map(np.vdot, first(x + step * direction, dy, scale)[1], weights)) for step in (1e-6, -1e-6)
    )
    dx, _, _ = op(*map(vm.Tensor, (*arguments, *weights)))
    assert np.vdot(dx.asnumpy(), direction) == pytest.approx((up - down) / 2e-6, rel=1e-5)


def test_batch_norm_ext_trains_without_running_statistics():
    gives(ops.BatchNormExt()(tensor([[1], [5]]), training=True)[0], [[-1], [1]])


@covers("InstanceNormGrad")
def test_instance_norm_hands_its_gradient_the_reciprocal_deviation():
    x, gamma = tensor([[[0, 1]]]), tensor([2])
    _, *saved = ops.InstanceNorm(0.75)(x, gamma, tensor([0]), tensor([0]), tensor([1]))
    assert_same(tuple(saved), (tensor([0.5]), tensor([1])))
    gradients = ops.InstanceNormGrad()(tensor([[[8, 0]]]), x, gamma, *saved)
    assert_same(gradients, (tensor([[[6, -6]]]), tensor([-4]), tensor([8])))
