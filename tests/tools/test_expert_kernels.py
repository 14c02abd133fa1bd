"""The tester catches real bugs in rotary, cache and expert kernels, and passes kernels that only round."""

import pytest
from opvm.tools.harness.cases.recipes import made
from opvm.tools.harness.planning.generate import sampled
from opvm.tools.harness.planning.spelled import spelled
from opvm.tools.harness.planning.typed import cases_for
from support.expert_kernels import FAULTY, HONEST
from support.pipeline import outcomes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.mark.parametrize("name", FAULTY)
def test_a_planted_bug_gives_wrong_values(name):
    op, _, getter = FAULTY[name]
    kinds = (found.kind for _, found in outcomes(op, ["float16"], getter))
    assert next(kind for kind in kinds if kind not in ("pass", "unsupported")) == "value"


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_kernel_passes_the_samples(name):
    op, _, getter = HONEST[name]
    found = [found for case, found in outcomes(op, ["float16", "bfloat16"], getter, sampled) if not case.why]
    assert [each.message for each in found if each.kind not in ("pass", "unsupported")] == []
    assert sum(each.kind == "pass" for each in found) >= 8


def test_a_norm_of_a_rounded_sum_passes_in_many_rows():
    op, dtypes, getter = HONEST["norm_of_a_rounded_sum"]
    cases = cases_for(spelled("AddRmsNorm(float16[8192, 8], float16[8192, 8], float16[8])"), "call")[:3]
    assert [found.kind for _, found in outcomes(op, dtypes, getter, lambda *_: cases)] == ["pass"] * 3


def typed(text):
    return made(cases_for(spelled(text), "call")[0]).args


@pytest.mark.parametrize(
    "call",
    [
        "GmmV2((float16[2048, 8],), (float16[256, 8, 4],), None, int64[256], 0, 1)",
        "GmmV2Backward((float16[2048, 4],), (float16[2048, 8],), (float16[256, 8, 4],), int64[256], 1)",
        "FFN(float16[2048, 8], float16[256, 8, 4], float16[256, 4, 8], int64[256])",
    ],
)
def test_the_groups_of_a_typed_call_fill_its_rows_and_some_are_empty(call):
    counts = typed(call)[3]
    assert counts.sum() == 2048 and 25 < (counts == 0).sum() < 128


def test_the_slots_of_a_typed_call_reach_each_block():
    slots = typed("ReshapeAndCache(float16[300, 8], None, float16[9, 128, 1, 8], None, int32[300])")[4]
    assert len(set(slots.tolist())) == 300 and set((slots // 128).tolist()) == set(range(9))
