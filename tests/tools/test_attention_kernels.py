"""The tester passes the tiled kernels in examples/attention.py, and catches bugs that are planted in them."""

import json
from functools import cache
from pathlib import Path

import attrs
import numpy as np
import pytest
from opvm.tools.backends import Backend
from opvm.tools.harness.cases.codec import decoded, encoded
from opvm.tools.harness.cases.recipes import made
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.judging.oracle import Oracle
from opvm.tools.harness.planning.generate import cases_of, sampled
from opvm.tools.harness.workers.worker import answers
from support.runs import statuses

EXAMPLE = Path(__file__).parents[2] / "examples/attention.py"
FLASH, PAGED = "FlashAttentionScore", "PagedAttention"

BUGS = {
    "a causal mask that is off by one": (FLASH, "hidden = j > i + lead", "hidden = j > i + 1 + lead"),
    "a causal mask from the wrong corner": (FLASH, "lead * (self.sparse_mode == 3)", "0"),
    "a window that is one key short": (FLASH, "j < i + lead - self", "j <= i + lead - self"),
    "the wrong head for a group": (FLASH, "// (len(q) // len(k))", "% len(k)"),
    "a lost last block of keys": (
        FLASH,
        "range(0, k.shape[1], TILE)",
        "range(0, max(k.shape[1] - TILE + 1, 1), TILE)",
    ),
    "a last block of one key is skipped": (
        FLASH,
        "range(0, k.shape[1], TILE)",
        "range(0, k.shape[1] - (k.shape[1] > 128), TILE)",
    ),
    "a stale running maximum": (FLASH, "np.exp(old - level)", "1"),
    "an output that is not rescaled": (FLASH, "y = decay * y +", "y = y +"),
    "a shift that is not scaled": (
        FLASH,
        "[..., j].astype(np.float32)",
        "[..., j] / np.float32(self.scale_value)",
    ),
    "NaN before a row's first key": (FLASH, "np.where(top == -np.inf, 0, top)", "top"),
    "NaN in a row that sees no key": (FLASH, "np.where(total == 0, 1, total)", "total"),
    "the mask of the first sequence for all": (FLASH, "mask[b % len(mask)]", "mask[0]"),
    "pages in the order of the cache": (
        PAGED,
        "tables[b, positions // size]",
        "tables[b, 0] + positions // size - len(keys)",
    ),
    "the whole last page": (PAGED, "np.arange(length)", "np.arange(-(-length // size) * size)"),
    "no maximum at all": (PAGED, "np.where(top == -np.inf, 0, top)", "0"),
}


def planted(old="", new=""):
    source = EXAMPLE.read_text(encoding="utf-8")
    assert not old or source.count(old) == 1
    return source.replace(old, new)


class Kernels(Backend):
    """The getters of a file, in this process."""

    def __init__(self, source):
        exec(source.replace("@vm_impl_registry", "# "), names := {})
        self.getters = {
            FLASH: names["vm_impl_flash_attention_score"],
            PAGED: names["vm_impl_paged_attention"],
        }

    def names(self):
        return list(self.getters)

    def run(self, op, args):
        return self.getters[op.name](op)(*args)


@cache
def cases(op):
    """Some default cases in bfloat16, which has the widest tolerance."""
    chosen = ("", "tiled", "rebuilt", "long", "last")
    found = (x for x in cases_of(op, ["bfloat16"]) if x.transform in chosen and not x.why)
    return [x for x in found if x.attributes.get("input_layout", "BNSD") == "BNSD"]


def verdicts(op, source):
    kernels = Kernels(source)
    with np.errstate(all="ignore"):
        yield from (judge(data, answers(kernels, data)[0]).verdict for data in map(made, cases(op)))


@pytest.mark.parametrize("op", [FLASH, PAGED])
def test_an_honest_tiled_kernel_passes(op):
    found = list(verdicts(op, planted()))
    assert set(found) <= {"pass", "unsupported"} and found.count("pass") > 15


def test_a_kernel_may_add_up_its_rounded_weights():
    source = planted("+ weights.sum(", "+ weights.astype(half).astype(np.float32).sum(")
    assert set(verdicts(FLASH, source)) <= {"pass", "unsupported"}


@pytest.mark.parametrize("bug", BUGS)
def test_a_planted_bug_is_caught(bug):
    op, old, new = BUGS[bug]
    assert "wrong" in verdicts(op, planted(old, new))


def test_the_default_cases_have_real_sizes():
    keys = [case.args[1].shape for case in cases_of(FLASH, ["bfloat16"]) if case.transform == "long"]
    assert {255, 257, 1023, 1025, 4095, 4097} & {n for shape in keys for n in shape} and max(
        map(max, keys)
    ) > 2048
    assert {64, 128} <= {case.args[0].shape[-1] for case in cases(FLASH)}


def test_a_call_by_its_types_gets_tables_and_lengths_that_span_them(reporting, kernel_file):
    call = (
        "PagedAttention(float16[2, 1, 128], float16[40, 16, 1, 64], float16[40, 16, 1, 64], int32[2, 20], "
        "int32[2], head_num=2, scale_value=0.125, kv_head_num=1)"
    )
    assert statuses(reporting("test", EXAMPLE, "--call", call)) == {PAGED: "pass"}
    short = kernel_file(planted("np.arange(length)", "np.arange(min(length, 256))"))
    assert statuses(reporting("test", short, "--call", call)) == {PAGED: "fail"}


def test_the_mask_of_a_causal_mode_is_saved_in_a_few_words():
    case = next(x for x in cases(FLASH) if x.attributes["sparse_mode"] == 2)
    assert len(line := json.dumps(encoded(mask := case.args[6]))) < 100
    assert np.array_equal(decoded(json.loads(line)).made(), mask)


def outcome_with(case, change):
    answer = Oracle(case).working
    return judge(case, attrs.evolve(answer, result=tuple(change(*answer.result)))).verdict


def test_with_tnd_the_statistics_may_also_lie_token_by_token():
    packed = (x for x in sampled(FLASH, ["float32"]) if not x.why and x.attributes["input_layout"] == "TND")
    case = next(x for x in packed if min(x.args[0].shape[:2]) > 1 and x.args[8][0] > 1)

    def by_token(x):
        parts = np.split(x, case.args[8][:-1])
        return np.concatenate([part.reshape(x.shape[1], -1, 8).swapaxes(0, 1) for part in parts])

    assert outcome_with(case, lambda peak, mass, *rest: (by_token(peak), by_token(mass), *rest)) == "pass"
    assert outcome_with(case, lambda peak, mass, *rest: (by_token(peak), mass, *rest)) == "wrong"


@pytest.mark.parametrize("mistake", ["any mask is causal", "the mask is scaled", "the mask only hides"])
def test_a_paged_kernel_must_add_the_mask_that_it_is_given(mistake):
    def misread(case):
        mask, counts, lengths = case.args[7], case.args[8], case.args[4]
        own = np.concatenate([np.arange(end - count, end) for count, end in zip(counts, lengths)])
        is_later = np.arange(mask.shape[-1]) > own.reshape(*mask.shape[:-1], 1)
        wrong = {
            "any mask is causal": -10000 * is_later,
            "the mask is scaled": mask * case.attributes["scale_value"],
            "the mask only hides": np.where(mask < -100, mask, 0),
        }[mistake]
        return attrs.evolve(case, args=(*case.args[:7], wrong.astype(mask.dtype), *case.args[8:]))

    masked = [x for x in sampled(PAGED, ["float16"]) if not x.why and x.args[7] is not None]
    assert "wrong" in {judge(case, Oracle(misread(case)).working).verdict for case in masked}
