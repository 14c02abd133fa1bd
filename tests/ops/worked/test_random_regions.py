"""Pools and crops whose place is drawn at random."""

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base import Case
from opvm.tools.harness.judging.oracle import Oracle
from opvm.tools.harness.judging.rules import Rule
from opvm.tools.harness.judging.sequences import judge_calls
from support.worked import covers, gives, tensor


def row(values, dtype="float32"):
    return tensor(np.reshape(values, (1, 1, -1, 1)), dtype)


@covers("FractionalAvgPool", "FractionalMaxPool")
def test_bins_that_divide_an_axis_evenly_leave_nothing_to_chance():
    x, ratio = [1, -4, 8, 3], [1.0, 1.0, 1.75, 1.0]
    y, rows, columns = ops.FractionalAvgPool(ratio)(row(x, "int32"))
    assert (y.tolist(), rows.tolist(), columns.tolist()) == ([[[[-1], [5]]]], [0, 1], [0, 2, 4])
    gives(ops.FractionalAvgPool(ratio, overlapping=True)(row(x))[0], [[[[5 / 3], [5.5]]]])
    gives(ops.FractionalMaxPool(ratio)(row(x))[0], [[[[1], [8]]]])
    gives(ops.FractionalMaxPool(ratio, overlapping=True)(row(x))[0], [[[[8], [8]]]])


def boundaries(size, ratio, **options):
    vm.set_seed(0)
    op = ops.FractionalMaxPool([1.0, 1.0, ratio, 1.0], **options)
    return {tuple(op(row(range(size)))[2].tolist()) for _ in range(60)}


def test_the_larger_bins_lie_anywhere_or_evenly_spread_or_stay():
    assert len(boundaries(6, 1.5)) == 6  # two of four bins
    # `ceil(1.5 * (i + u)) - 1` for `u` in (0, 1), as far as it keeps the end bins at 1 or 2
    assert boundaries(6, 1.5, pseudo_random=True) == {(0, 1, 3, 4, 6), (0, 2, 3, 5, 6), (0, 2, 4, 5, 6)}
    assert len(boundaries(6, 1.5, deterministic=True)) == 1


@pytest.mark.parametrize("pseudo_random", [False, True])
def test_a_kernel_that_puts_the_larger_bins_first_is_wrong(pseudo_random):
    x, columns = np.zeros((1, 1, 300, 1)), np.cumsum([0] + [2] * 100 + [1] * 100)
    op = ops.FractionalMaxPool([1.0, 1.0, 1.5, 1.0], pseudo_random)
    assert not op.admits((x[:, :, :200], np.array([0, 1]), columns), x)


def test_two_calls_may_draw_the_same_few_boundaries():
    x = np.random.default_rng(0).standard_normal((1, 1, 3, 2000), np.float32)
    case = Case((x,), {"pooling_ratio": [1.0, 1.0, 1.5, 1.0]}, op="FractionalAvgPool", dtype="float32")
    assert judge_calls([Oracle(case)] * 8, [Oracle(case).working] * 8, Rule()).kind == "pass"


def test_each_image_of_a_batch_gets_its_own_gradient():
    """MindSpore's CPU kernel looks for the maxima of later images in the wrong place."""
    x, ends = tensor(np.reshape([1, 9, 2, 3, 4, 5, 8, 6], (2, 2, 2, 1))), tensor([0, 2], "int64")
    dy = tensor(np.reshape([10, 20], (2, 1, 1, 1)))
    gives(ops.FractionalMaxPoolGrad()(x, dy, dy, ends, ends), np.reshape([0, 10, 0, 0, 0, 0, 20, 0], x.shape))


@covers("SampleDistortedBoundingBoxV2")
def test_a_crop_has_its_proportions_and_covers_the_object():
    op = ops.SampleDistortedBoundingBoxV2(1, 2, (1.9, 2.1), (0.2, 0.4), 2000)
    image, box = tensor([100, 200, 3], "int32"), tensor([[[0.5, 0.5, 0.75, 0.75]]])
    crops = [op(image, box, tensor([1])) for _ in range(10)]
    for begin, size, corners in crops:
        (top, left, channel), (height, width, channels) = begin.tolist(), size.tolist()
        assert (channel, channels) == (0, -1) and 4000 <= height * width <= 8000
        assert 1.9 * height - 0.5 <= width <= 2.1 * height + 0.5
        assert top <= 50 and left <= 100 and top + height >= 75 and left + width >= 150
        gives(corners, [[[top / 100, left / 200, (top + height) / 100, (left + width) / 200]]])
    assert len({tuple(begin.tolist()) for begin, *_ in crops}) > 5


def test_the_whole_image_is_right_only_if_no_crop_is_likely():
    op, image, box = ops.SampleDistortedBoundingBoxV2(area_range=(0.1, 0.5)), [90, 90, 3], [[[0, 0, 1, 1]]]
    whole = op(tensor(image, "int32"), tensor(box), tensor([0.9]))
    assert [each.tolist() for each in whole] == [[0, 0, 0], [90, 90, -1], box]
    arrays = [each.asnumpy() for each in whole]
    assert [op.admits(arrays, np.array(image), np.array(box), share) for share in (0.9, 0.1)] == [True, False]
