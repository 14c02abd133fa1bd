"""Each random op has the moments that its textbook distribution has, and `admits` tells it from another."""

import math

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

N = 20_000
STATE = tensor(3, "int64"), tensor(8, "int64")


def full(value, dtype="float32"):
    return tensor(np.full(N, value), dtype)


@pytest.fixture(autouse=True)
def seeded():
    vm.set_seed(0)


# The mean and the standard deviation of each.
MOMENTS = {
    "StandardNormal": (lambda op: op()((N,)), 0, 1),
    "StandardLaplace": (lambda op: op()((N,)), 0, math.sqrt(2)),
    "UniformReal": (lambda op: op()((N,)), 0.5, math.sqrt(1 / 12)),
    "UniformInt": (lambda op: op()((N,), tensor(1, "int32"), tensor(7, "int32")), 3.5, math.sqrt(35 / 12)),
    "NonDeterministicInts": (lambda op: op(vm.int32)((N,)), 0, 2**32 / math.sqrt(12)),
    "TruncatedNormal": (lambda op: op()((N,)), 0, 0.8796),
    "ParameterizedTruncatedNormal": (lambda op: op()((N,), *map(tensor, (1, 2, 1, 99))), 2.5958, 1.2056),
    "LogNormalReverse": (lambda op: op(1.0, 0.25)(full(0)), 2.8046, 0.7122),
    "Bernoulli": (lambda op: op()(full(7), 0.2), 0.2, 0.4),
    "Gamma": (lambda op: op()((N,), tensor(4), tensor(3)), 12, 6),
    "RandomGamma": (lambda op: op()((N,), tensor([4])), 4, 2),
    "Poisson": (lambda op: op()((N,), tensor(9)), 9, 3),
    "RandomPoisson": (lambda op: op()((N,), tensor([9])), 9, 3),
    "RandExt": (lambda op: op()((N,), *STATE), 0.5, math.sqrt(1 / 12)),
    "RandLikeExt": (lambda op: op()(full(7), *STATE), 0.5, math.sqrt(1 / 12)),
    "Randn": (lambda op: op()((N,), *STATE), 0, 1),
    "RandnLike": (lambda op: op()(full(7), *STATE), 0, 1),
    "RandInt": (lambda op: op()(1, 7, (N,), *STATE), 3.5, math.sqrt(35 / 12)),
    "RandIntLike": (lambda op: op()(full(7), 1, 7, *STATE), 3.5, math.sqrt(35 / 12)),
    "UniformExt": (lambda op: op()(full(7), 2.0, 8.0, *STATE), 5, math.sqrt(3)),
    "InplaceUniform": (lambda op: op()(full(7), 2.0, 8.0, *STATE), 5, math.sqrt(3)),
    "InplaceNormal": (lambda op: op()(full(7), 2.0, 3.0, *STATE), 2, 3),
    "InplaceExponential": (lambda op: op()(full(7), 4.0, *STATE), 0.25, 0.25),
    "InplaceRandom": (lambda op: op()(full(7), 1, 7, *STATE), 3.5, math.sqrt(35 / 12)),
    "InplaceBernoulliScalar": (lambda op: op()(full(7), 0.2, *STATE), 0.2, 0.4),
    "InplaceBernoulliTensor": (lambda op: op()(full(7), tensor([0.2]), *STATE), 0.2, 0.4),
    "DropoutGenMaskExt": (
        lambda op: ops.DropoutDoMaskExt()(full(2), op()((N,), 0.2, *STATE, vm.float32), 0.2),
        2,
        1,
    ),
    "BernoulliExt": (lambda op: op()(full(0.2), *STATE), 0.2, 0.4),
    "NormalFloatFloat": (lambda op: op()(2.0, 3.0, (N,), *STATE), 2, 3),
    "NormalFloatTensor": (lambda op: op()(2.0, full(3), *STATE), 2, 3),
    "NormalTensorFloat": (lambda op: op()(full(2), 3.0, *STATE), 2, 3),
    "NormalTensorTensor": (lambda op: op()(full(2), tensor(3), *STATE), 2, 3),
    "Multinomial": (lambda op: op()(tensor([[4, 0, 1]]), N), 0.4, 0.8),
    "MultinomialExt": (lambda op: op()(tensor([4, 0, 1]), N, True, *STATE), 0.4, 0.8),
    "MultinomialWithReplacement": (lambda op: op(N, True)(tensor([4, 0, 1]), *STATE), 0.4, 0.8),
    "RandomCategorical": (lambda op: op()(tensor([[900 + math.log(4), -np.inf, 900]]), N, 0), 0.4, 0.8),
    "Dropout": (lambda op: op(0.8)(full(2))[0], 2, 1),
    "Dropout2D": (lambda op: op(0.8)(tensor(np.full((2, N // 2, 1, 2), 2)))[0], 2, 1),
    "Dropout3D": (lambda op: op(0.8)(tensor(np.full((2, N // 2, 1, 2, 1), 2)))[0], 2, 1),
    "DropoutExt": (lambda op: op()(full(2), 0.2, *STATE)[0], 2, 1),
    "DropoutGenMask": (lambda op: ops.DropoutDoMask()(full(2), op()((N,), 0.8), 0.8), 2, 1),
    "UniformCandidateSampler": (lambda op: op(1, N, False, 6)(tensor([[0]], "int64"))[0], 2.5, 1.7078),
    "LogUniformCandidateSampler": (lambda op: op(1, N, False, 3)(tensor([[0]], "int64"))[0], 0.7075, 0.7887),
}


@covers(*MOMENTS)
@pytest.mark.parametrize("name", MOMENTS)
def test_draws_have_the_moments_of_their_distribution(name):
    run, mean, std = MOMENTS[name]
    values = run(getattr(ops, name)).asnumpy().astype(np.float64)
    assert values.mean() == pytest.approx(mean, abs=4 * std / math.sqrt(N))
    assert values.std() == pytest.approx(std, rel=0.03)


@covers("Cauchy")
def test_the_quartiles_of_a_cauchy_distribution_are_sigma_from_its_median():
    values = ops.Cauchy([N], 5.0, 2.0)().asnumpy()
    assert np.quantile(values, [0.25, 0.5, 0.75]) == pytest.approx([3, 5, 7], abs=0.15)


ORDERS = {
    "Randperm": lambda i: ops.Randperm(3)(tensor([3], "int32")),
    "RandpermV2": lambda i: ops.RandpermV2()(3),
    "RandpermExt": lambda i: ops.RandpermExt()(3, STATE[0], tensor(i, "int64")),
    "RandomShuffle": lambda i: ops.RandomShuffle()(tensor([0, 1, 2], "int32")),
    "RandomChoiceWithMask": lambda i: ops.RandomChoiceWithMask(3)(tensor([1, 1, 1, 0], "bool"))[0],
}


@covers(*ORDERS)
@pytest.mark.parametrize("name", ORDERS)
def test_all_orders_are_equally_likely(name):
    orders, counts = np.unique(
        [ORDERS[name](i).asnumpy().ravel() for i in range(300)], axis=0, return_counts=True
    )
    assert np.sort(orders).tolist() == [[0, 1, 2]] * 6
    assert counts.min() > 25 and counts.max() < 75


def test_a_seeded_op_repeats_its_sequence_but_not_its_draws():
    first, second = ops.StandardNormal(seed=5), ops.StandardNormal(seed=5)
    draws = [first((3,)).tolist() for _ in range(2)]
    assert draws[0] != draws[1]
    assert [second((3,)).tolist() for _ in range(2)] == draws


def test_the_same_seed_and_offset_give_the_same_numbers():
    assert (
        ops.Randn()((3,), 1, 2).tolist()
        == ops.Randn()((3,), 1, 2).tolist()
        != ops.Randn()((3,), 1, 3).tolist()
    )


def test_rounding_never_reaches_the_open_end_of_a_uniform_range():
    assert ops.RandExt()((N,), *STATE, vm.float16).asnumpy().max() < 1


def test_a_draw_without_replacement_follows_the_remaining_weights():
    picks = ops.MultinomialExt()(tensor([[2, 1, 1, 0]] * N), 2, False, *STATE).asnumpy()
    assert np.bincount(picks[:, 1]) / N == pytest.approx([1 / 3, 1 / 3, 1 / 3], abs=0.02)


def test_unique_candidates_avoid_the_true_classes():
    candidates, _, _ = ops.UniformCandidateSampler(1, 4, True, 6, 1, True)(tensor([[1], [3]], "int64"))
    assert sorted(candidates.tolist()) == [0, 2, 4, 5]


def test_the_expected_count_of_a_log_uniform_class():
    gives(ops.LogUniformCandidateSampler(1, 4, False, 3)(tensor([[0]], "int64"))[1], [[2]])


@covers("DropoutDoMask", "DropoutDoMaskExt", "DropoutGradExt")
def test_a_packed_mask_starts_at_its_lowest_bit():
    x, mask = tensor([1, 2, 3]), tensor([0b110] + [0] * 15, "uint8")
    gives(ops.DropoutDoMask()(x, mask, 0.25), [0, 8, 12])
    gives(ops.DropoutDoMaskExt()(x, mask, 0.75), [0, 8, 12])
    gives(ops.DropoutGradExt()(x, mask, 0.75), [0, 8, 12])


def test_admits_refuses_another_distribution():
    normal = np.random.default_rng(0).standard_normal(N).astype(np.float32)
    assert ops.StandardNormal().admits(normal, (N,))
    assert not ops.StandardNormal().admits(normal * 1.5, (N,))
    assert not ops.TruncatedNormal().admits(normal, (N,))
    assert not ops.UniformInt().admits(np.array([1, 3]), (2,), np.array(1), np.array(3))
    assert not ops.Multinomial().admits(np.array([1], np.int32), np.array([1.0, 0.0]), 1)
    assert not ops.RandpermV2().admits(np.arange(N), N)


def test_admits_refuses_a_dropout_that_disagrees_with_its_mask():
    x, mask = np.ones(2), np.array([0.0, 1.0])
    assert ops.Dropout().admits((2 * mask, mask), x)
    assert not ops.Dropout().admits((mask, mask), x)
    assert not ops.Dropout().admits((2 * x, mask), x)


@pytest.mark.parametrize("weights", [[0, 0], [1, -1], [1, np.nan]])
def test_weights_that_are_no_distribution_are_refused(weights):
    with pytest.raises(ValueError, match=r"Multinomial: .*weight"):
        ops.Multinomial()(tensor(weights), 1)


def test_admits_is_independent_of_draws_from_the_usual_seed():
    heads = (np.random.default_rng(0).random(N) < 0.5).astype(np.float32)
    assert ops.Bernoulli().admits(heads, heads, np.array(0.5))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
@pytest.mark.parametrize(("mean", "std"), [(100.0, 0.3), (1.1, 0.0), (0.0, 3e4)])
def test_admits_allows_for_rounding_and_overflow(dtype, mean, std):
    with np.errstate(over="ignore"):
        correct = tensor(np.random.default_rng(1).normal(mean, std, N), dtype).asnumpy()
        assert ops.InplaceNormal().admits(correct, correct, mean, std, 1, 2)


@pytest.mark.parametrize(
    ("op", "parameters", "values"),
    [
        (ops.InplaceNormal(), (2.0, 0.0), [2, 3]),
        (ops.InplaceNormal(), (0.0, 1.0), [0.5, 40]),
        (ops.InplaceNormal(), (0.0, 1.0), [0.5, np.nan]),
        (ops.InplaceUniform(), (2.0, 2.0), [2, 7]),
        (ops.InplaceUniform(), (0.0, 1.0), [0.5, -0.01]),
        (ops.InplaceExponential(), (1.0,), [0.5, np.inf]),
        (ops.InplaceBernoulliScalar(), (0.0,), [0, 1]),
        (ops.InplaceRandom(), (0, 3), [0, 3]),
    ],
)
def test_admits_refuses_one_impossible_value(op, parameters, values):
    values = np.array(values, np.float32)
    assert op.admits(values[:1], values[:1], *parameters, 1, 2)
    assert not op.admits(values, values, *parameters, 1, 2)


def test_integers_that_the_dtype_cannot_hold_are_refused():
    with pytest.raises(ValueError, match="int8 does not hold"):
        ops.RandInt()(0, 300, (2,), *STATE, vm.int8)
    assert ops.InplaceRandom()(full(7, "int8")).asnumpy().max() == 127


def generator_state(seed, offset):
    return tuple(vm.Parameter(tensor(number, "int64"), name="state") for number in (seed, offset))


@covers("Generator")
@pytest.mark.parametrize(
    "draw",
    [
        lambda n, dtype: ops.Randperm(n, dtype=dtype)(n),
        lambda n, dtype: ops.RandpermV2(dtype=dtype)(n),
        lambda n, dtype: ops.RandpermExt()(n, *STATE, dtype),
    ],
)
@pytest.mark.parametrize(("dtype", "most"), [(vm.int8, 128), (vm.uint8, 256), (vm.float16, 2049)])
def test_a_permutation_must_fit_its_dtype(draw, dtype, most):
    assert sorted(draw(most, dtype).asnumpy().tolist()) == list(range(most))
    with pytest.raises(ValueError, match="does not hold"):
        draw(most + 1, dtype)


def test_a_chosen_position_must_fit_its_dtype():
    gives(ops.Multinomial(dtype=vm.int8)(tensor([0] * 127 + [1]), 1), [127], "int8")
    with pytest.raises(ValueError, match="does not hold"):
        ops.Multinomial(dtype=vm.int8)(tensor([0] * 128 + [1]), 1)


def test_a_random_integer_never_overflows():
    with pytest.raises(ValueError, match="does not hold"):
        ops.RandInt()(0, 10**6, (4,), *STATE, vm.float16)
    with pytest.raises(TypeError, match="`dtype` must be one of"):
        ops.RandomPoisson(dtype=vm.int8)((4,), tensor([300]))


def test_a_step_of_a_generator_gives_the_old_offset_and_advances_it():
    state = generator_state(258, 4)
    seed, offset, packed = ops.Generator()(0, (*state, tensor(12, "int64")))
    assert (seed.tolist(), offset.tolist(), [each.item() for each in state]) == ([258], [4], [258, 16])
    gives(packed, [2, 1, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0], "uint8")


def test_a_generator_that_is_set_back_gives_the_same_numbers():
    generator, state = ops.Generator(), generator_state(5, 0)

    def drawn():
        return ops.Randn()((3,), *generator(0, (*state, tensor(12, "int64")))[:2]).tolist()

    first, saved, second = drawn(), generator(2, state)[2], drawn()
    generator(3, (*state, saved))
    assert first != second == drawn()
    generator(4, (*state, tensor(5, "int64")))
    assert drawn() == first
    assert generator(1, state)[0].item() == generator(5, state)[0].item() != 5
    assert state[1].item() == 0


def test_a_seed_of_two_numbers_is_refused_before_any_kernel_runs():
    x, seed, offset = vm.MetaTensor(vm.float32, (3,)), *(vm.MetaTensor(vm.int64, n) for n in ((2,), ()))
    with pytest.raises(ValueError, match="`seed` must have one element"):
        ops.InplaceUniform().result_type(x, 0.0, 1.0, seed, offset)
