"""`admits` passes the draws of honest generators, and rejects planted wrong ones."""

import numpy as np
import pytest
from opvm import ops
from opvm.ops.base.sampling import samples_of
from opvm.ops.random import laws, uniformity
from opvm.ops.random.fit import follows
from opvm.tools.harness.judging.oracle import Oracle
from opvm.vm.values import dtypes
from opvm.vm.values.meta import MetaTensor
from support.worked import tensor

N = 300_000
F = np.float32
HALVES = ["float16", "bfloat16"]
DIGITS = {"float16": 11, "bfloat16": 8, "float32": 24}


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def rounded(x, dtype):
    return dtypes.cast(x, dtypes.dtype(dtype))


def truncated(x, dtype):
    near = rounded(x, dtype)
    bits = near.view(f"u{near.itemsize}")
    return (bits - (abs(near.astype(float)) > abs(x)).astype(bits.dtype)).view(near.dtype)


def box_muller(rng, n):
    u, v = rng.random((2, n), F)
    return np.sqrt(F(-2) * np.log(F(1) - u)) * np.cos(F(2 * np.pi) * v)


def coarse_uniform(rng, dtype, n=N):
    return rng.integers(0, 2 ** DIGITS[dtype], n) / 2 ** DIGITS[dtype]


# For each law, numpy's own sampler.
LAWS = {
    "normal": (laws.normal(1.5, 3), lambda rng, n: rng.normal(1.5, 3, n).astype(F)),
    "uniform": (laws.uniform(0, 1), lambda rng, n: rng.random(n, F)),
    "exponential": (laws.exponential(4), lambda rng, n: rng.standard_exponential(n, F) / 4),
    "gamma": (laws.gamma(0.7, 2), lambda rng, n: 2 * rng.standard_gamma(0.7, n, F)),
    "poisson": (laws.poisson(9), lambda rng, n: rng.poisson(9, n)),
    "rare": (laws.bernoulli(0.02), lambda rng, n: rng.binomial(1, 0.02, n)),
    "common": (laws.bernoulli(0.8), lambda rng, n: rng.binomial(1, 0.8, n)),
    "dice": (laws.integers(-2, 4), lambda rng, n: rng.choice(6, n) - 2),
    "words": (laws.integers(-(2**63), 2**63), lambda rng, n: rng.bit_generator.random_raw(n).view(np.int64)),
    "weighted": (
        laws.Categorical(F([1, 0, 4, 3])),
        lambda rng, n: rng.choice(4, n, p=[1 / 8, 0, 4 / 8, 3 / 8]),
    ),
}


@pytest.mark.parametrize("name", LAWS)
def test_correct_draws_pass_at_every_size(name, rng):
    law, draw = LAWS[name]
    assert all(follows(law, draw(rng, n)) for n in (*range(12), 31, 32, 33, 257, 4099, N))


@pytest.mark.parametrize("name", LAWS)
def test_false_alarms_stay_below_the_stated_risk(name, rng, monkeypatch):
    """At a risk that can be observed."""
    monkeypatch.setattr(uniformity, "RISK", 0.005)
    law, draw = LAWS[name]
    assert sum(not follows(law, draw(rng, 700)) for _ in range(100)) <= 4


@pytest.mark.parametrize("dtype", DIGITS)
@pytest.mark.parametrize("store", [rounded, truncated])
@pytest.mark.parametrize(("mean", "std"), [(0, 1), (1.1, 0.3), (-100.3, 2.7)])
def test_a_normal_draw_may_round_its_parameters_and_its_result(dtype, store, mean, std, rng):
    z, (near_mean, near_std) = box_muller(rng, N), rounded([mean, std], dtype)
    assert follows(laws.normal(mean, std), store(F(mean) + F(std) * z, dtype))
    assert follows(laws.normal(mean, std), store(F(near_mean) + F(near_std) * z, dtype))
    assert follows(laws.normal(mean, std), rounded(z, dtype) * near_std + near_mean)


@pytest.mark.parametrize("dtype", DIGITS)
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-2, 0.5), (0.1, 0.7), (100, 103)])
def test_a_uniform_draw_may_be_coarse_or_turn_its_end_into_its_start(dtype, low, high, rng):
    for u in rng.random(N, F), coarse_uniform(rng, dtype).astype(F):
        for store in rounded, truncated:
            x = store(F(low) + u * F(high - low), dtype)
            assert follows(laws.uniform(low, high), np.where(x.astype(float) >= high, rounded(low, dtype), x))


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize("p", [0.001, 0.3, 0.9, 0.999])
def test_a_bernoulli_draw_may_compare_half_floats(dtype, p, rng):
    for ones in coarse_uniform(rng, dtype) < p, rng.random(N) < float(rounded(p, dtype)):
        assert follows(laws.bernoulli(p), rounded(ones, dtype))


@pytest.mark.parametrize("dtype", DIGITS)
@pytest.mark.parametrize(
    "law",
    [
        laws.laplace(),
        laws.cauchy(1, 3),
        laws.log_normal(2, 3),
        laws.truncated_normal(0, 1, -2, 2),
        laws.truncated_normal(0, 1, 40, 41),
        laws.gamma(np.array([0.01, 1, 500]), 3),
        laws.poisson(np.array([0, 0.01, 3000])),
        laws.integers(-1000, 50_000),
    ],
)
def test_tails_may_round_underflow_and_overflow(law, dtype, rng):
    with np.errstate(over="ignore"):
        assert follows(law, rounded(law.draw(rng, MetaTensor(dtypes.float64, (15_000, 3))), dtype))


STANDARD = laws.normal(0, 1)
WRONG = {
    "std 3% high": (STANDARD, lambda rng: 1.03 * box_muller(rng, N // 4)),
    "std 3% low in bfloat16": (STANDARD, lambda rng: rounded(0.97 * box_muller(rng, N), "bfloat16")),
    "mean off by 0.03": (STANDARD, lambda rng: box_muller(rng, N // 2) + 0.03),
    "mean off in bfloat16": (STANDARD, lambda rng: rounded(box_muller(rng, N) + 0.03, "bfloat16")),
    "clipped tails": (STANDARD, lambda rng: box_muller(rng, N // 4).clip(-3, 3)),
    "sum of 12 uniforms": (STANDARD, lambda rng: rng.random((12, N), F).sum(0) - 6),
    "one point at a half": (laws.bernoulli(0.5), lambda rng: rng.random(N) < 0.51),
    "one point in a tail": (laws.bernoulli(0.02), lambda rng: rng.random(N // 10) < 0.03),
    "one point in float16": (laws.bernoulli(0.8), lambda rng: rounded(rng.random(N) < 0.79, "float16")),
    "remainder of a word": (laws.integers(0, 3 << 30), lambda rng: rng.integers(0, 2**32, 3000) % (3 << 30)),
    "remainder of a byte": (laws.integers(0, 100), lambda rng: rng.integers(0, 256, 33_000) % 100),
    "no top value": (laws.integers(0, 5000), lambda rng: rng.integers(0, 4999, N)),
    "high is drawn": (laws.integers(0, 5000), lambda rng: rng.integers(0, 5001, N)),
    "no low bits": (laws.integers(0, 2**40), lambda rng: (rng.random(3000, F) * F(2**40)).astype(np.int64)),
    "open end in float16": (laws.uniform(0, 1), lambda rng: rounded(rng.random(N, F), "float16")),
    "open end in bfloat16": (laws.uniform(0, 1), lambda rng: rounded(rng.random(9000, F), "bfloat16")),
    "8 bits in float32": (laws.uniform(0, 1), lambda rng: coarse_uniform(rng, "bfloat16").astype(F)),
    "shuffled grid": (laws.uniform(0, 1), lambda rng: rng.permutation(33_000) / 33_000),
    "golden ratio steps": (laws.uniform(0, 1), lambda rng: np.arange(3000) * 0.6180339887 % 1),
    "slight correlation": (STANDARD, lambda rng: np.convolve(box_muller(rng, N), [0.9988, 0, 0.05])),
    "gamma 5% wide": (laws.gamma(2, 1), lambda rng: rng.gamma(2, 1.05, N)),
    "rounded normal for poisson": (laws.poisson(30), lambda rng: rng.normal(30, 30**0.5, N).astype(int)),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_law_is_rejected(name, rng):
    law, draw = WRONG[name]
    assert not follows(law, draw(rng))


DEPENDENT = {
    "sorted": np.sort,
    "pairs": lambda x: np.repeat(x[::2], 2),
    "tail of zeros": lambda x: np.where(np.arange(len(x)) < len(x) - 2000, x, 0).astype(x.dtype),
    **{f"period {n}": lambda x, n=n: np.resize(x[:n], len(x)) for n in (7, 256, 1000, 4096, 65_536)},
}


@pytest.mark.parametrize("fault", DEPENDENT)
@pytest.mark.parametrize("name", LAWS)
def test_dependent_draws_are_rejected(name, fault, rng):
    law, draw = LAWS[name]
    assert not follows(law, DEPENDENT[fault](draw(rng, 100_000)))


def test_a_small_part_that_was_never_drawn_is_rejected(rng):
    x, mask = box_muller(rng, N), rng.random((2000, 131)) < 0.8
    assert follows(STANDARD, x) and follows(laws.bernoulli(0.8), mask)
    x[-5:], mask[:, -1] = 0, False
    assert not follows(STANDARD, x)
    assert not follows(laws.bernoulli(0.8), mask)


def naive_shuffle(rng, n):
    order = list(range(n))
    for i, j in enumerate(rng.integers(0, n, n).tolist()):
        order[i], order[j] = order[j], order[i]
    return np.array(order)


ORDERS = {
    "rotation": lambda rng, n: np.roll(np.arange(n), 777),
    "reversal": lambda rng, n: np.arange(n)[::-1],
    "stride": lambda rng, n: np.arange(n) * 7919 % n,
    "tail in place": lambda rng, n: np.append(rng.permutation(n - 40), np.arange(n - 40, n)),
    "two halves": lambda rng, n: np.append(rng.permutation(n // 2), n // 2 + rng.permutation(n // 2)),
    "swaps with any place": naive_shuffle,
    "a repeat": lambda rng, n: rng.permutation(n).clip(1),
}


@pytest.mark.parametrize("name", ORDERS)
def test_a_biased_order_is_rejected(name, rng):
    order, x = ORDERS[name](rng, 20_000), rng.random((20_000, 3), F)
    assert not ops.RandpermV2().admits(order, len(order))
    assert not ops.RandomShuffle().admits(x[order], x)


@pytest.mark.parametrize("n", [0, 1, 2, 5, 33, 1000, 100_000])
def test_a_fair_order_passes_even_with_equal_rows(n, rng):
    order = rng.permutation(n)
    assert ops.RandpermV2().admits(order, n)
    for x in rng.random((n, 3), F), np.arange(n) // 50, np.zeros((n, 2), bool), rng.integers(0, 3, (n, 2)):
        assert ops.RandomShuffle().admits(x[order], x)


def test_an_unshuffled_tail_is_seen_among_equal_rows(rng):
    x = rng.integers(-9, 10, 5000)
    assert not ops.RandomShuffle().admits(np.append(rng.permutation(x[:4096]), x[4096:]), x)


def test_a_choice_from_a_mask_covers_all_of_it(rng):
    op, mask = ops.RandomChoiceWithMask(256), rng.random((300, 40)) < 0.5
    true, valid = np.argwhere(mask), np.ones(256, bool)
    assert op.admits((rng.permutation(true)[:256], valid), mask)
    assert not op.admits((rng.permutation(true[: len(true) // 2])[:256], valid), mask)
    assert not op.admits((np.repeat(rng.permutation(true)[:128], 2, 0), valid), mask)
    assert not op.admits((rng.permutation(np.argwhere(~mask))[:256], valid), mask)


def test_later_picks_without_replacement_follow_the_weights_too(rng):
    p = np.array([8, 4, 1, 1, 0]) / 14
    law = laws.Categorical(np.tile(p, (3000, 1)), replacement=False)
    picks = np.array([rng.choice(5, 3, replace=False, p=p) for _ in range(3000)])
    assert follows(law, picks)
    picks[:, 1:] = (picks[:, :1] + [1, 2]) % 4
    assert not follows(law, picks)


@pytest.mark.parametrize(("dtype", "bias"), [("float16", 0.01), ("bfloat16", 0.03), ("float32", 1e-5)])
@pytest.mark.parametrize("keep", [0.3, 0.8, 0.98])
def test_the_scale_of_a_dropout_may_be_rounded_but_not_biased(dtype, bias, keep, rng):
    op, x, mask = ops.Dropout(keep), rounded(rng.normal(size=4000), dtype), rng.random(4000) < keep

    def admits(scale, store=rounded):
        return op.admits((store(x.astype(float) * mask * scale, dtype), rounded(mask, dtype)), x)

    for scale in 1 / keep, float(rounded(1 / keep, dtype)), 1 / float(rounded(keep, dtype)):
        assert admits(scale) and admits(scale, truncated)
    assert not admits((1 + bias) / keep) and not admits((1 - bias) / keep)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_dropout_mask_that_is_shared_along_an_axis_is_rejected(axis, rng):
    x = np.ones((100, 330, 1, 1), F)
    mask = rng.random(x.shape) < 0.5
    shared = np.broadcast_to(mask.take([0], axis), x.shape)
    assert ops.Dropout2D().admits((2 * x * mask, mask), x)
    assert not ops.Dropout2D().admits((2 * x * shared, shared), x)


def test_the_noise_of_a_glimpse_stays_below_1_in_a_half_float():
    image, offsets = tensor(np.zeros((1, 1, 1, 1)), "bfloat16"), tensor([[0, 0]])
    assert ops.ExtractGlimpse()(image, (100, 100), offsets).asnumpy().max() < 1


@pytest.mark.parametrize("op", [ops.RandInt, ops.RandIntLike, ops.InplaceRandom, ops.UniformInt])
def test_some_sample_shows_the_remainder_of_a_32_bit_word(op, rng):
    def is_rejected(case):
        low, high = case.args[:2] if op is ops.RandInt else case.args[1:3]
        if high is None or int(high) - int(low) >= 2**32:
            return False
        right = case.primitive()(*case.tensors(case.primitive())).asnumpy()
        biased = rng.integers(0, 2**32, right.shape) % (int(high) - int(low)) + int(low)
        return Oracle(case).admits(biased.astype(right.dtype)) is False

    assert any(is_rejected(case) for case in samples_of(op, dtypes.int32) if not case.why)
