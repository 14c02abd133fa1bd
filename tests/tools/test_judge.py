"""The judge on the cases of a default run: it catches each planted fault, and passes each correct kernel."""

import numpy as np
import pytest
from opvm import vm
from opvm.ops.base.case import Case
from opvm.tools.harness.cases.replies import Answer
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.judging.verdicts import fails
from opvm.tools.harness.planning.generate import sampled
from opvm.tools.harness.reporting.display import shown
from support.faulty import FAULTY
from support.honest import HONEST
from support.pipeline import outcomes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", FAULTY)
def test_a_planted_fault_is_caught(name):
    # An exception would be a mistake in the planted kernel, and not the fault that it is named after.
    assert any(
        fails(found.kind, strict=False) and found.kind != "raises" for _, found in outcomes(*FAULTY[name])
    )


@pytest.mark.parametrize("name", HONEST)
def test_a_correct_kernel_passes(name):
    passed = 0
    for case, found in outcomes(*HONEST[name]):
        assert found.kind in ("pass", "unsupported"), f"{case.id}\n{shown(case, found)}"
        passed += found.kind == "pass"
    assert passed > 50


@pytest.mark.parametrize(
    ("scale", "writes", "kinds"), [(1, "it", {"pass"}), (3, "it", {"value"}), (1, "zeros", {"value"})]
)
def test_a_random_fill_is_judged_by_its_law_in_the_argument_too(scale, writes, kinds):
    rng = np.random.default_rng(0)

    def uniform(x, low, high, *_):
        drawn = vm.Tensor(rng.uniform(low, low + scale * (high - low), x.shape), x.dtype)
        x.assign_value(drawn if writes == "it" else drawn * 0)
        return drawn

    found = outcomes("InplaceUniform", ["float32"], lambda op: uniform, sampled)
    assert {outcome.kind for case, outcome in found if case.size > 100 and not case.why} == kinds


@pytest.mark.parametrize(("total", "kind"), [(3e38, "pass"), (np.inf, "pass"), (0, "value")])
def test_an_overflow_on_the_way_excuses_only_an_overflow(total, kind):
    case = Case((tuple(np.float32([[3e38], [3e38], [-3e38]])),), {}, op="AddN", dtype="float32")
    assert judge(case, Answer(np.float32([total]), {})).kind == kind


@pytest.mark.parametrize(("indices", "kind"), [([0, 5], "pass"), ([3, 3], "value"), ([0, 9], "value")])
def test_a_near_tie_excuses_no_third_index(indices, kind):
    case = Case((np.float16([1.001, -5, -6, -7, -8, 1]), 2), {}, op="TopK", dtype="float16")
    assert judge(case, Answer((np.float16([1.001, 1]), np.int32(indices)), {})).kind == kind


def test_a_norm_may_round_the_mean_of_two_large_numbers():
    x, ones = 3000 + np.random.default_rng(0).standard_normal((64, 2), np.float32), np.ones(2, np.float32)
    mean = x.mean(1, keepdims=True)
    variance = np.square(x - mean).mean(1, keepdims=True)
    case = Case((x, ones, ones * 0), {"epsilon": 1e-7}, op="LayerNorm", dtype="float32")
    y = (x - mean) / np.sqrt(variance + np.float32(1e-7))
    assert judge(case, Answer((y, mean, variance), {})).kind == "pass"
    assert judge(case, Answer((y * np.float32(1.1), mean, variance), {})).kind != "pass"
