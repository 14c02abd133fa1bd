"""A result that a gradient op reads is part of the answer."""

import attrs
import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.judging.oracle import Oracle
from opvm.tools.harness.planning.generate import sampled

SAVED = {
    "BatchNorm": (3, 4),
    "BatchNormExt": (1, 2),
    "InstanceNorm": (1, 2),
    "GroupNorm": (1, 2),
    "LayerNorm": (1, 2),
    "LayerNormExt": (1, 2),
    "RmsNorm": (1,),
    "CTCLoss": (1,),
    "CTCLossV2": (0, 1),
    "NLLLoss": (1,),
    "MultilabelMarginLoss": (1,),
    "MaxPoolWithArgmax": (1,),
    "MaxPoolWithIndices": (1,),
    "AdaptiveMaxPool2D": (1,),
    "FractionalMaxPoolWithFixedKsize": (1,),
}


def verdicts(name, position, change, **attributes):
    """What the judge says of the reference's answers with one result changed."""
    for case in sampled(name, ["float32"]):
        if not case.why and attributes.items() <= case.primitive().attributes.items():
            answer = Oracle(case).working
            result = tuple(change(part) if i == position else part for i, part in enumerate(answer.result))
            yield judge(case, attrs.evolve(answer, result=result)).kind


def nan(x):
    return np.full_like(x, np.nan if x.dtype.kind == "f" else -1)


@pytest.mark.parametrize("change", [nan, np.zeros_like])
@pytest.mark.parametrize("name", SAVED)
def test_a_kernel_must_fill_in_what_its_gradient_reads(name, change):
    for position in SAVED[name]:
        assert any(kind != "pass" for kind in verdicts(name, position, change))


def test_batch_norms_gradient_cannot_read_a_reciprocal_deviation():
    assert "value" in verdicts("BatchNorm", 4, lambda variance: (variance + 1e-5) ** -0.5, is_training=True)


def test_batch_norms_statistics_are_scratch_space_in_inference():
    assert set(verdicts("BatchNorm", 4, nan, is_training=False)) == {"pass"}


def test_a_pooling_mask_holds_positions_or_is_in_a_layout_of_its_own():
    x, y = np.float32([[[[1, 7, 3, 2]]]]), np.float32([[[[7, 3]]]])
    bits = np.int8([[[[2, 0], [1, 0]]]])
    for mask, admitted in (
        (np.int64([[[[1, 2]]]]), None),
        (np.int64([[[[1, 0]]]]), False),
        (bits, None),
        (0 * bits, False),
        (np.nan * bits, False),
    ):
        assert ops.MaxPoolWithMask((1, 2)).admits((y, mask), x) is admitted


def test_an_lstms_reserve_may_hold_anything_but_only_nan():
    op, y = ops.LSTM(1, 1, 1, False, False, 0.0), np.ones((1, 1, 1))
    assert op.admits((y, y, y, np.float32([[np.nan], [3]]), y)) is None
    assert op.admits((y, y, y, np.float32([[np.nan], [np.nan]]), y)) is False


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_has_noise_beyond_the_image(noise):
    op, x, offsets = (
        ops.ExtractGlimpse(uniform_noise=False, noise=noise),
        np.full((1, 2, 2, 1), 9.0),
        [[0.0, 0.0]],
    )
    y = op(vm.Tensor(x), (20, 20), vm.Tensor(offsets)).asnumpy()
    with np.errstate(all="ignore"):
        admitted = [op.admits(np.where(y == 9, 9, f), x, (20, 20), np.array(offsets)) for f in (y, 0, np.nan)]
    assert admitted == [True, False, False]
