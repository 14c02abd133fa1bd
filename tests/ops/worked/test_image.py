import numpy as np
import pytest
from opvm import ops
from support.worked import covers, gives, tensor


@covers("UpsampleLinear1D", "UpsampleLinear1DGrad")
def test_linear_upsampling_aligns_the_edges_or_the_corners():
    x = tensor([[[0, 12]]])
    gives(ops.UpsampleLinear1D()(x, (4,)), [[[0, 3, 9, 12]]])
    gives(ops.UpsampleLinear1D()(x, (4,), None, True), [[[0, 4, 8, 12]]])
    gives(ops.UpsampleLinear1DGrad()(tensor([[[1, 4, 0, 2]]]), (1, 1, 2), (4,)), [[[4, 3]]])


def test_a_scale_sets_the_positions_as_well_as_the_size():
    gives(ops.UpsampleLinear1D()(tensor([[[0, 9]]]), None, (1.8,)), [[[0, 3, 8]]])


@covers("UpsampleBilinear2D", "UpsampleBilinear2DGrad")
def test_bilinear_upsampling_works_along_both_axes():
    y = [[[[0, 1, 2], [2, 4, 6], [4, 7, 10]]]]
    gives(ops.UpsampleBilinear2D()(tensor([[[[0, 2], [4, 10]]]]), (3, 3), None, True), y)
    dy = tensor([[[[1, 0, 0], [0, 4, 0], [0, 2, 0]]]])
    gives(ops.UpsampleBilinear2DGrad()(dy, (1, 1, 2, 2), (3, 3), None, True), [[[[2, 1], [2, 2]]]])


@covers("UpsampleBicubic2D", "UpsampleBicubic2DGrad")
def test_halfway_between_pixels_the_cubic_weights_are_19_and_minus_3_in_32():
    gives(ops.UpsampleBicubic2D()(tensor([[[[0, 32, 0]]]]), (1, 5), None, True), [[[[0, 19, 32, 19, 0]]]])
    gives(ops.UpsampleBicubic2DGrad()(tensor([[[[32]]]]), (1, 1, 1, 4), (1, 1)), [[[[-3, 19, 19, -3]]]])


def test_a_nan_reaches_only_the_outputs_that_weigh_it():
    x = tensor([[[1, np.nan, 3, np.inf]]])
    gives(ops.ResizeLinear1D()(x, (7,)), [[[1, np.nan, np.nan, np.nan, 3, np.inf, np.inf]]])


def test_a_single_output_of_a_linear_resize_is_the_first_input():
    x = tensor([[[1, 2, 4, 8]]])
    gives(ops.ResizeLinear1D("half_pixel")(x, (1,)), [[[1]]])
    gives(ops.ResizeLinear1DGrad("half_pixel")(tensor([[[5]]]), x), [[[5, 0, 0, 0]]])


def test_the_edges_of_an_area_may_be_rounded_to_float32():
    x, width = np.resize(np.float32([9, -9]), 17), np.float32(17 / 67)
    edges = np.arange(68, dtype=np.float32)[:, None] * width
    weights = np.diff(np.clip(edges - np.arange(17, dtype=np.float32), 0, 1), axis=0) / width
    y, image = (weights @ x).reshape(1, 1, 67, 1), x.reshape(1, 1, 17, 1)
    assert ops.ResizeArea().admits(y, image, (1, 67))
    assert not ops.ResizeArea().admits(y * 1.0001, image, (1, 67))


def test_nearest_resizing_honours_half_pixel_centres_and_keeps_every_bit():
    x = tensor([[[[1, 2**62 + 1, 3, 4]]]], "int64")
    gives(ops.ResizeNearestNeighbor((1, 2), half_pixel_centers=True)(x), [[[[2**62 + 1, 4]]]], "int64")


def test_a_float16_gradient_is_summed_in_a_wider_dtype():
    dy = tensor(np.ones((1, 1, 64, 64)), "float16")
    gives(ops.ResizeNearestNeighborV2Grad()(dy, (1, 1)), [[[[4096]]]], "float16")


def test_float64_images_are_interpolated_in_float64():
    y = ops.ResizeBilinearV2(align_corners=True)(tensor([[[[0, 1]]]], "float64"), (1, 4))
    assert y.asnumpy().ravel() == pytest.approx([0, 1 / 3, 2 / 3, 1], abs=1e-15)


def test_a_grid_keeps_nan_and_finds_nothing_at_infinity():
    grid = tensor([[[[np.nan, 0], [np.inf, 0], [0, 0]]]])
    gives(ops.GridSampler2D()(tensor([[[[1, 3]]]]), grid), [[[[np.nan, 0, 2]]]])


def test_a_crop_of_the_whole_image_stays_inside_it():
    x, box = tensor(np.ones((1, 8, 8, 1))), tensor([[0.1, 0.3, 1, 1]])
    gives(ops.CropAndResize()(x, box, tensor([0], "int32"), (7, 11)), np.ones((1, 7, 11, 1)))


def test_roi_align_takes_a_sample_even_in_a_bin_smaller_than_a_pixel():
    features = tensor([[[[0, 4], [0, 4]]]])
    gives(ops.ROIAlign(1, 2, 1.0, 0)(features, tensor([[0, 0, 0, 0, 0]])), [[[[1, 3]]]])


def test_regions_of_very_different_sizes_keep_their_order():
    ramp = tensor(np.tile(np.arange(20), (1, 1, 20, 1)))  # the mean of a bin is the x of its middle
    rois = tensor([[0, 0, 0, 16, 16], [0, 2, 2, 4, 3], [0, 4, 0, 12, 2], [0, 7, 7, 9, 8]])
    y = ops.ROIAlign(1, 2, 1.0, 0, 0)(ramp, rois)
    gives(y[:, 0, 0], [[4, 12], [2.5, 3.5], [6, 10], [7.5, 8.5]])


def test_float16_boxes_may_have_areas_beyond_float16():
    anchor, truth = tensor([[0, 0, 999, 999]], "float16"), tensor([[0, 0, 999, 499]], "float16")
    gives(ops.IOU()(anchor, truth), [[0.5]], "float16")


@covers("NonMaxSuppressionV3")
def test_a_box_that_was_dropped_drops_no_other():
    boxes = tensor([[0, 2, 1, 6], [1, 4, 0, 0], [0, 4, 1, 8], [5, 5, 6, 6]])
    scores = tensor([0.8, 0.9, 0.7, 0.25])
    gives(ops.NonMaxSuppressionV3()(boxes, scores, 9, 0.3, 0.25), [1, 2], "int32")
    gives(ops.NonMaxSuppressionV3()(boxes, scores, 2, 0.4, 0.0), [1, 0], "int32")


def test_a_box_drops_only_boxes_of_its_own_image_and_class():
    near, also_near, far = [0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 8, 8]
    boxes = tensor([[[near], [also_near], [far]]] * 3)
    scores = tensor([[[9, 1], [8, 7], [7, 2]], np.zeros((3, 2)), [[0, 0], [0, 3], [0, 0]]])
    found, best, classes, counts = ops.CombinedNonMaxSuppression(clip_boxes=False)(
        boxes, scores, 2, 3, 0.5, 0.0
    )
    gives(found, [[near, also_near, far], np.zeros((3, 4)), [also_near, [0] * 4, [0] * 4]])
    gives(best, [[9, 7, 7], [0, 0, 0], [3, 0, 0]])
    gives(classes, [[0, 1, 0], [0, 0, 0], [1, 0, 0]])
    gives(counts, [3, 0, 1], "int32")


def test_the_gradient_of_a_large_enlargement_is_summed_without_loss():
    dy = tensor([[[2**24, *[1] * 30, -(2**24)]]])  # a float32 running total drops the ones
    gives(ops.UpsampleNearest1DGrad()(dy, (1, 1, 1), (32,)), [[[30]]])
