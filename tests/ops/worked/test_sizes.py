"""Sizes that come from a float or from the data. The sizes from floats were recorded from MindSpore."""

from itertools import product

import numpy as np
import pytest
from opvm import ops, vm
from opvm.vm.errors import LimitError, Refusal
from support.worked import gives, tensor

UPSAMPLERS = {
    "UpsampleNearest1D": 1,
    "UpsampleLinear1D": 1,
    "UpsampleNearest2D": 2,
    "UpsampleBilinear2D": 2,
    "UpsampleBicubic2D": 2,
    "UpsampleNearest3D": 3,
    "UpsampleTrilinear3D": 3,
}
stored = pytest.mark.parametrize(
    "stored", [float, lambda x: float(np.float32(x))], ids=["double", "exported"]
)


@stored
@pytest.mark.parametrize("name", UPSAMPLERS)
def test_a_scale_gives_mindspores_size(name, stored):
    ones = (1,) * (UPSAMPLERS[name] + 1)
    for length, scale, size in (30, 2.6, 78), (100, 0.29, 29), (49, 1 / 49, 1), (7, 1.4285713, 9):
        x, scales = tensor(np.ones((*ones, length))), (*map(float, ones[2:]), stored(scale))
        y = getattr(ops, name)()(x, None, scales)
        assert y.shape == (*ones, size)
        assert getattr(ops, f"{name}Grad")()(y, x.shape, None, scales).shape == x.shape


@stored
def test_a_scale_picks_the_same_neighbours_however_it_was_stored(stored):
    y = ops.UpsampleNearest1D()(tensor([[range(40)]]), None, (stored(1.1),))
    assert y.asnumpy()[0, 0, [11, 22, 33]].tolist() == [10, 20, 29]


@stored
def test_a_range_has_mindspores_length(stored):
    for *bounds, length in (0, 0.3, 0.1, 3), (1, 1.3, 0.1, 3), (0, 2.1, 0.3, 7), (1, 1.1, 0.1, 2):
        assert ops.Range()(*map(stored, bounds)).shape == (length,)
        assert ops.RangeV2()(*map(tensor, bounds)).shape == (length,)


def test_arange_counts_in_double_precision_as_mindspores_graphs_do():
    assert ops.Arange()(1.0, 1.3, 0.1).shape == (4,)


def test_a_range_of_half_floats_misses_no_step():
    bounds = (tensor([each], "bfloat16") for each in (1, 1024, 1))
    gives(ops.RaggedRange(vm.int32)(*bounds)[0], [0, 1023], "int32")


def test_a_ragged_range_may_span_all_of_int64():
    bounds = (tensor([each], "int64") for each in (-(2**63), 2**63 - 1, 2**62))
    gives(ops.RaggedRange(vm.int32)(*bounds)[1], [-(2**63), -(2**62), 0, 2**62], "int64")


@pytest.mark.parametrize("run", [lambda op: op, vm.precise], ids=["default", "precise"])
def test_a_fraction_of_an_image_is_the_same_pixel_in_any_precision(run):
    row = tensor(np.arange(10).reshape(1, 1, 10, 1))  # 0.7 in float32 is below 0.7, and ten times it is 7
    crop = run(ops.CropAndResize("bilinear_v2"))
    gives(crop(row, tensor([[0, 0.7, 0, 0.7]]), tensor([0], "int32"), (1, 1)), [[[[7]]]])
    glimpse = run(ops.ExtractGlimpse(False, True, False, "zero"))
    gives(glimpse(row, (1, 2), tensor([[0.5, 0.7]])), [[[[6], [7]]]])


@stored
def test_a_region_of_one_pixel_has_one_sample(stored):
    features, region = tensor([[[[0, 1, 0]]]]), tensor([[0, 5, 0, 14, 9]])
    gives(ops.ROIAlign(1, 1, stored(0.1), 0)(features, region), [[[[1]]]])


def integers(*values):
    return tensor(values, "int64")


HUGE = 2**40
COLUMN, EVERYWHERE = tensor(np.ones((40, 1))), tensor(np.ones(40), "bool")
TOO_LARGE = [
    (ops.RangeV2(), integers(0), integers(HUGE), integers(1)),
    (ops.RaggedRange(vm.int64), integers(0, 0), integers(2**62, 2**62), integers(1, 1)),
    (ops.RaggedRange(vm.int64), tensor([0]), tensor([1e30]), tensor([1e-30])),
    (ops.OneHotExt(), integers(HUGE), -1, integers(1), integers(0)),
    (ops.RepeatInterleaveTensor(), tensor([1, 2]), integers(2**62, 2**62)),
    (ops.SegmentSum(), tensor([1]), integers(HUGE)),
    (ops.SegmentMean(), tensor([1]), integers(HUGE)),
    (ops.SparseSegmentMean(), tensor([1]), integers(0), integers(HUGE)),
    (ops.MaskedSelect(), COLUMN, EVERYWHERE),
    (ops.Index(), tensor(np.ones((1, 40, 20))), (tensor(np.zeros((2, 1)), "int64"), EVERYWHERE)),
    (ops.NonZero(), tensor(np.ones((5, 5, 5, 5)))),
    (ops.TrilIndices(HUGE, HUGE),),
    (ops.Chunk(), tensor([]), HUGE),
    (ops.ConstantPadND(), tensor([[1]]), (-1, 0, 0, HUGE), 0.0),
    (ops.Conv2D(1, 2, pad_mode="same", dilation=HUGE), *[tensor(np.ones((1, 1, 2, 2)))] * 2),
    (ops.ROIAlign(1, 1, 1.0, 0), tensor([[[[1]]]]), tensor([[0, 0, 0, 1e12, 1e12]])),
]


@pytest.mark.parametrize("call", TOO_LARGE, ids=lambda call: call[0].name)
def test_a_size_from_the_data_is_limited_before_anything_is_allocated(call):
    op, *args = call
    with vm.limits(elements=1000), pytest.raises(LimitError, match="limit is 1,000"):
        op(*args)


IMAGE = tensor(np.ones((1, 2, 2, 1)))
NO_SIZE = [
    ("no finite size", ops.UpsampleNearest2D(), IMAGE, None, (np.inf, 1.0)),
    ("overflow float32", ops.Range(), 0.0, 1e30, 1e-30),
    ("`rois` must be finite", ops.ROIAlign(1, 1, 1.0, 0), IMAGE, tensor([[0, 0, 0, np.nan, 1]])),
    ("`offsets` must be finite", ops.ExtractGlimpse(), IMAGE, (1, 1), tensor([[np.nan, 0]])),
    ("images have no pixel", ops.ExtractGlimpse(), IMAGE[:, :0], (1, 1), tensor([[0, 0]])),
    ("crops have no", ops.CropAndResizeGradBoxes(), IMAGE[:, :0], IMAGE, tensor([[0, 0, 1, 1]]), integers(0)),
]


@pytest.mark.parametrize("call", NO_SIZE, ids=lambda call: call[1].name)
def test_a_call_that_gives_no_size_is_refused(call):
    words, op, *args = call
    with pytest.raises(Refusal, match=words):
        op(*args)


def test_pooling_to_nothing_has_no_gradient():
    gives(ops.AdaptiveAvgPool2DGrad()(tensor(np.ones((1, 0, 1))), (1, 1, 2)), [[[0, 0]]])


def test_a_small_result_is_cheap_however_large_a_constant_is():
    x = tensor([[1, 2]])
    gives(ops.TriuIndices(HUGE, 2)(), [[0, 0, 1], [0, 1, 1]], "int32")
    gives(ops.DiagExt()(x, HUGE), [])
    assert ops.Tile()(x, (2**31, 0)).shape == (2**31, 0)


def test_a_triangle_lists_the_positions_that_numpy_does():
    for row, col, offset in product(range(4), range(4), range(-5, 6)):
        gives(ops.TrilIndices(row, col, offset)(), np.tril_indices(row, offset, col), "int32")
        gives(ops.TriuIndices(row, col, offset)(), np.triu_indices(row, offset, col), "int32")
