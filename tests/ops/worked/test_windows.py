"""Convolution, pooling and patches, on numbers that can be checked by eye."""

import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.nn import filtering
from support.worked import covers, gives, tensor

NAN, INF = np.nan, np.inf
SQUARE = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]


def lifted(values, rank):
    """`values` with leading axes of size 1 up to this rank."""
    return np.array(values, ndmin=rank)


def image(values, rank=4, dtype="float32"):
    return tensor(lifted(values, rank), dtype)


def last(rank, value, others=1):
    """An attribute for `rank` spatial axes that has `value` for the last."""
    return (*[others] * (rank - 1), value)


@covers("Conv1DExt", "Conv2DExt", "Conv3DExt", "Convolution")
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_a_filter_is_not_flipped_and_the_bias_is_added(rank):
    x, w = image([1, 2, 3, 4], rank + 2), image([1, 10], rank + 2)
    for op in (getattr(ops, f"Conv{rank}DExt")(), ops.Convolution()):
        y = op(x, w, tensor([100]), last(rank, 2), last(rank, 1, 0))
        gives(y, lifted([110, 132, 104], rank + 2))


@covers("Conv1DPadding", "Conv2DPadding", "Conv3DPadding")
@pytest.mark.parametrize("rank", [1, 2, 3])
def test_same_puts_an_odd_pad_at_the_end(rank):
    x, w = image([1, 2, 3], rank + 1), image([1, 10], rank + 2)
    y = getattr(ops, f"Conv{rank}DPadding")()(x, w, padding="same")
    gives(y, lifted([21, 32, 3], rank + 1))


@covers("ConvTranspose2D")
def test_a_transposed_convolution_stamps_the_filter():
    x, w = image([1, 2]), image([1, 10, 100])
    gives(ops.ConvTranspose2D()(x, w, None, (1, 2), 0, (0, 1)), lifted([1, 10, 102, 20, 200, 0], 4))
    gives(ops.ConvTranspose2D()(x, w, None, (1, 2), (0, 1), (0, 1)), lifted([10, 102, 20, 200], 4))


@covers("ConvolutionGrad")
def test_the_three_gradients_of_a_convolution():
    dx, dw, db = ops.ConvolutionGrad()(image([1, 10]), image([1, 2, 3]), image([4, 5]))
    gives(dx, lifted([4, 45, 50], 4))
    gives(dw, lifted([21, 32], 4))
    gives(db, [11])


@covers("DepthwiseConv2dNative")
def test_a_channel_keeps_its_depthwise_filters_together():
    x, w = tensor([[[[1]], [[10]]]]), tensor([[[[1]], [[2]]], [[[3]], [[4]]]])
    gives(ops.DepthwiseConv2dNative(2, 1)(x, w), [[[[1]], [[3]], [[20]], [[40]]]])


def test_channels_last_applies_to_the_weight_too():
    x = tensor([[[[1, 2], [3, 4], [5, 6]]]])
    conv = ops.Conv2D(1, 1, stride=(1, 1, 1, 2), data_format="NHWC")
    gives(conv(x, image([1, 10])), [[[[21], [65]]]])


def test_int8_is_convolved_into_int32():
    x = image([100, 100], dtype="int8")
    gives(ops.Conv2D(1, (1, 2))(x, x), lifted([20000], 4), "int32")
    gives(ops.DepthwiseConv2dNative(1, (1, 2))(x, x), lifted([20000], 4), "int32")


@pytest.mark.parametrize("pad_list", [(0, 0, 1, 0), (-1, -1, -1, -1)])
def test_same_ignores_a_stale_pad_list(pad_list):
    grad = ops.Conv2DBackpropInput(1, (1, 2), "SAME", pad_list=pad_list)
    gives(grad(image([1, 2]), image([1, 10]), (1, 1, 1, 2)), lifted([1, 12], 4))


@pytest.mark.parametrize("piece", [1, 250, 1300], ids=["rows", "bands", "images"])
def test_a_convolution_that_is_cut_into_pieces_gives_the_same(monkeypatch, piece):
    rng = np.random.default_rng(0)
    x, w, dy = (tensor(rng.integers(-5, 5, shape)) for shape in [(5, 4, 3, 3), (2, 2, 2, 2), (5, 2, 6, 6)])
    options = {"stride": 2, "padding": 5, "groups": 2}

    def results():
        both = ops.Conv2DExt()(x, w, **options), *ops.ConvolutionGrad()(dy, x, w, **options)
        return [result.tolist() for result in both]

    whole = results()
    monkeypatch.setattr(filtering, "_PIECE", piece)
    assert results() == whole


@pytest.mark.parametrize("piece", [1, 200, 10**6])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize(
    ("op", "sizes"), [(ops.Conv1DExt, (7,)), (ops.Conv2DExt, (5, 7)), (ops.Conv3DExt, (4, 3, 5))]
)
def test_a_depthwise_filter_is_a_full_one_with_zeros_between_channels(op, sizes, stride, piece, monkeypatch):
    rng, rank = np.random.default_rng(0), len(sizes)
    x, w = rng.integers(-5, 5, (3, 2, *sizes)), rng.integers(-5, 5, (2, 1, *[2] * rank))
    options = {"stride": stride, "padding": 3, "dilation": 2}
    full = op()(tensor(x), tensor(w * np.eye(2).reshape(2, 2, *[1] * rank)), **options)
    monkeypatch.setattr(filtering, "_PIECE", piece)
    assert op()(tensor(x), tensor(w), groups=2, **options).value_equal(full)


def test_an_empty_batch_passes_through():
    x, w = tensor(np.zeros((0, 2, 3, 3))), tensor(np.ones((1, 2, 2, 2)))
    y = ops.Conv2D(1, 2)(x, w)
    assert y.shape == (0, 1, 2, 2)
    gives(ops.Conv2DBackpropFilter(1, 2)(y, x, w.shape), np.zeros(w.shape))
    for pool, grad in [(ops.MaxPool(2), ops.MaxPoolGrad(2)), (ops.AvgPool(2), ops.AvgPoolGrad(2))]:
        assert grad(x, pool(x), pool(x)).shape == x.shape


@pytest.mark.parametrize("op", [ops.MaxPool(3, 2, "same"), ops.AvgPool(3, 2, "same")])
def test_an_open_size_leaves_the_others_known(op):
    assert op.result_type(vm.MetaTensor(vm.float32, (2, 3, None, 7))) == vm.MetaTensor(
        vm.float32, (2, 3, None, 4)
    )


@covers("Im2ColExt", "Col2ImGrad", "Col2ImExt")
def test_windows_become_columns_and_overlaps_add_up():
    columns = [[[1, 2, 4, 5], [2, 3, 5, 6], [4, 5, 7, 8], [5, 6, 8, 9]]]
    gives(ops.Im2ColExt()(image(SQUARE), 2), columns)
    gives(ops.Col2ImGrad()(image(SQUARE), 2), columns)
    gives(ops.Col2ImExt()(tensor(columns), 3, 2), lifted([[1, 4, 3], [8, 20, 12], [7, 16, 9]], 4))


@covers("ExtractImagePatches")
def test_the_channels_vary_fastest_in_a_patch():
    x = tensor([[[[1, 2, 3]], [[10, 20, 30]]]])
    y = ops.ExtractImagePatches((1, 1, 1, 2), (1, 1, 1, 1), (1, 1, 1, 2))(x)
    gives(y, np.reshape([1, 10, 3, 30], (1, 4, 1, 1)))


@covers("Dilation2D")
def test_padding_takes_no_part_in_a_dilation():
    gives(ops.Dilation2D(1, 1)(image([-5, -1, -9]), image([1, 2], 3)), lifted([1, 0, -8], 4))


@covers("AvgPool1D", "AvgPool2D", "AvgPool3DExt")
@pytest.mark.parametrize(
    ("op", "rank"), [(ops.AvgPool1D(), 1), (ops.AvgPool2D(), 2), (ops.AvgPool3DExt(), 3)]
)
@pytest.mark.parametrize(("counted", "means"), [(True, [3, 9, 6]), (False, [4.5, 9, 12])])
def test_what_overhangs_the_padding_never_counts(op, rank, counted, means):
    x = image([3, 6, 9, 12], rank + 2)
    gives(op(x, last(rank, 3), last(rank, 2), last(rank, 1, 0), True, counted), lifted(means, rank + 2))


@covers("AvgPool2DGrad", "AvgPool3DGradExt")
@pytest.mark.parametrize(("op", "rank"), [(ops.AvgPool2DGrad(), 2), (ops.AvgPool3DGradExt(), 3)])
def test_an_average_shares_its_gradient(op, rank):
    dx = op(image([4, 8], rank + 2), image([0, 0, 0], rank + 2), last(rank, 2), 1, divisor_override=4)
    gives(dx, lifted([1, 3, 2], rank + 2))


@covers("AdaptiveAvgPool1D", "AdaptiveAvgPool2DExt", "AdaptiveAvgPool3DExt", "AdaptiveMaxPool1D")
def test_adaptive_bins_overlap_where_the_size_does_not_divide():
    row = [1, 2, 9, 4, 5]
    for rank, op in enumerate(
        [ops.AdaptiveAvgPool1D(), ops.AdaptiveAvgPool2DExt(), ops.AdaptiveAvgPool3DExt()], 1
    ):
        gives(op(image(row, rank + 1), last(rank, 2)), lifted([4, 6], rank + 1))
    y, positions = ops.AdaptiveMaxPool1D()(image(row, 2), 3)
    gives(y, [[2, 9, 5]])
    gives(positions, [[1, 2, 4]], "int64")


@covers("AdaptiveAvgPool2DGradExt", "AdaptiveAvgPool3DGradExt")
@pytest.mark.parametrize("op", [ops.AdaptiveAvgPool2DGradExt(), ops.AdaptiveAvgPool3DGradExt()])
def test_an_element_of_two_bins_gets_both_gradients(op):
    gives(op(image([2, 20]), image([0, 0, 0])), lifted([1, 11, 10], 4))


def test_a_mean_of_integers_is_exact_and_truncates():
    top = 2**63 - 1
    y = ops.AdaptiveAvgPool3D((1, 1, 2))(image([top, top - 2, -1, -2], dtype="int64"))
    gives(y, lifted([top - 1, -1], 4), "int64")


def test_a_float16_mean_has_no_float16_total():
    gives(ops.AvgPool(64)(image(np.full((64, 64), 100), dtype="float16")), lifted([100], 4), "float16")


def test_an_infinity_stays_in_its_own_windows():
    gives(ops.AvgPool((1, 3), 1, "same")(image([INF, 3, 3, 3])), lifted([INF, INF, 3, 3], 4))


@covers("MaxPoolWithIndices", "MaxPoolGradWithIndices", "MaxUnpool2DExt")
def test_the_first_maximum_in_row_major_order_is_chosen():
    x = image([[0, 7, 1], [7, 7, 1]])
    y, positions = ops.MaxPoolWithIndices(2, 1)(x)
    gives(y, lifted([7, 7], 4))
    gives(positions, lifted([1, 1], 4), "int64")
    gives(ops.MaxPoolGradWithIndices(2, 1)(x, image([1, 10]), positions), lifted([[0, 11, 0], [0, 0, 0]], 4))
    gives(ops.MaxUnpool2DExt()(y, positions, 2, 1), lifted([[0, 7, 0], [0, 0, 0]], 4))


@pytest.mark.parametrize(
    ("row", "dtype", "maxima", "positions"),
    [
        ([1, NAN, 5, 2], "float32", [1, NAN, 2], [0, 1, 3]),
        ([-INF] * 4, "float32", [-INF] * 3, [0, 1, 3]),
        ([-9, -8, -7, -6], "int16", [-9, -7, -6], [0, 2, 3]),
        ([0, 2**62, 2**62 + 1, 0], "int64", [0, 2**62 + 1, 0], [0, 2, 3]),
    ],
)
def test_nan_wins_a_pool_and_padding_never_does(row, dtype, maxima, positions):
    y, argmax = ops.MaxPoolWithArgmaxV2((1, 2), pads=(0, 1))(image(row, dtype=dtype))
    gives(y, lifted(maxima, 4), dtype)
    gives(argmax, lifted(positions, 4), "int64")


def test_same_is_split_around_the_input_with_argmax_too():
    y, argmax = ops.MaxPoolWithArgmax((1, 3), 3, "same")(image([1, 2, 9, 3]))
    gives(y, lifted([2, 9], 4))
    gives(argmax, lifted([1, 2], 4), "int32")


def test_a_fractional_maximum_of_negative_integers_is_negative():
    y, _ = ops.FractionalMaxPoolWithFixedKsize((1, 2), (1, 2))(
        image([-3, -8, -5], dtype="int32"), image([0.5, 0.5], 3)
    )
    gives(y, lifted([-3, -5], 4), "int32")


def test_a_fractional_maximum_may_name_the_last_nan_of_its_bin():
    x, phases = lifted([1, NAN, NAN, 2, 2, 0], 5), lifted([0.5] * 3, 3)
    op, y = ops.FractionalMaxPool3DWithFixedKsize((1, 1, 3), (1, 1, 2)), lifted([NAN, 2], 5)
    gives(op(tensor(x), tensor(phases))[1], lifted([1, 3], 5), "int64")
    assert op.admits((y, lifted([2, 3], 5)), x, phases)
    assert not op.admits((y, lifted([0, 3], 5)), x, phases)
    assert not op.admits((y, lifted([2, 4], 5)), x, phases)  # a tie of numbers still goes to the first


def test_the_gradient_of_a_3d_pool_follows_its_ceil_mode():
    x, geometry = image([1, 2, 3], 5), {"kernel_size": (1, 1, 2), "strides": 2, "pad_mode": "pad"}
    y = ops.MaxPool3D(**geometry, ceil_mode=True)(x)
    gives(ops.MaxPool3DGrad(**geometry)(x, y, y), lifted([0, 2, 3], 5))


def test_ceil_mode_also_applies_to_a_valid_average():
    y = ops.AvgPool3D((1, 1, 2), 2, ceil_mode=True)(image([1, 2, 3, 4, 5], 5))
    gives(y, lifted([1.5, 3.5, 5], 5))


def test_long_bins_choose_as_short_ones_do():
    x = np.zeros((1, 40, 40))
    x[0, 30, 2] = x[0, 3, 9] = 5
    x[0, 7, 25] = NAN
    y, positions = ops.AdaptiveMaxPool2D((1, 2))(tensor(x))
    gives(y, [[[5, NAN]]])
    gives(positions, [[[3 * 40 + 9, 7 * 40 + 25]]], "int64")
    gives(ops.AdaptiveAvgPool2D((1, 2))(tensor(x)), [[[10 / 800, NAN]]])


def test_attributes_are_read_in_the_forms_that_files_have():
    x = image(SQUARE)
    y, argmax = ops.MaxPoolWithArgmax((1, 1, 3, 1), (1, 2, 2, 1), "VALID")(x)
    gives(y, lifted([[3], [9]], 4))
    dx = ops.MaxPoolGradWithArgmax((1, 1, 3, 1), (1, 2, 2, 1), "VALID")(x, y, argmax)
    gives(dx, lifted([[0, 0, 3], [0, 0, 0], [0, 0, 9]], 4))
    gives(ops.MaxPool((1, 1, 3, 1), (1, 1, 2, 2), "VALID")(x), lifted([7, 9], 4))
    gives(ops.MaxPoolWithArgmaxV2(3, argmax_type=3)(x)[1], lifted([8], 4), "int32")
    up = ops.Conv3DTranspose(1, 1, 1, pad_mode="pad", stride=(1, 1, 2, 2, 2), output_padding=(0, 0, 1, 1, 1))
    assert up(image([1], 5), image([1], 5)).shape == (1, 1, 2, 2, 2)


def test_conv3d_adds_a_bias_to_each_filter():
    x, w = tensor([[[[[1, 2]]]]]), tensor(np.reshape([1, 10], (2, 1, 1, 1, 1)))
    gives(ops.Conv3D(2, 1)(x, w, tensor([100, 200])), [[[[[101, 102]]], [[[210, 220]]]]])


def test_an_attribute_that_a_convolution_cannot_follow_is_refused():
    with pytest.raises(ValueError, match="`pad_list` must have 4 numbers"):
        ops.Conv2DBackpropFilter(1, 1, "pad", pad_list=(1, 2))
    ones = tensor(np.ones((1, 4, 1, 1)))
    with pytest.raises(ValueError, match="`group` must be 1 or the 4 channels"):
        ops.DepthwiseConv2dNative(1, 1, group=2)(ones, ones)
