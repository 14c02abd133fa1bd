"""Reshaping, transposing, repeating, joining, splitting and slicing."""

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor

MATRIX = [[1, 2, 3], [4, 5, 6]]


def open_tensor(*shape):
    return vm.MetaTensor(vm.float32, shape)


@covers("Clone", "GpuConvertToDynamicShape")
@pytest.mark.parametrize("copy", [ops.Clone(), ops.Identity(), ops.GpuConvertToDynamicShape(), vm.Tensor])
def test_a_result_that_is_no_view_does_not_follow_its_source(copy):
    x = tensor([1, 2])
    y = copy(x)
    ops.AssignAdd()(x, tensor([10, 10]))
    ops.AssignSub()(y, tensor([1, 1]))
    gives(x, [11, 12])
    gives(y, [0, 1])


@covers("AsStridedView")
def test_a_strided_view_counts_in_elements_and_passes_writes_on():
    x = tensor(MATRIX)
    view = ops.AsStridedView()(x, (2, 2), (-1, 3), 2)
    gives(view, [[3, 6], [2, 5]])
    view[1] = 0
    gives(x, [[1, 0, 3], [4, 0, 6]])


@covers("Detach")
@pytest.mark.parametrize(
    ("view", "after"),
    [
        (ops.Detach(), [[-1, -2, -3], [-4, -5, -6]]),
        (lambda x: ops.ExpandDimsView()(x, 1), [[-1, -2, -3], [-4, -5, -6]]),
        (lambda x: ops.BroadcastToView()(x, (1, 2, 3)), [[-1, -2, -3], [-4, -5, -6]]),
        (lambda x: ops.TransposeView()(x, (1, 0)), [[-1, -3, -5], [-2, -4, -6]]),
        (lambda x: ops.TransposeExtView()(x, 0, -1), [[-1, -3, -5], [-2, -4, -6]]),
        (lambda x: ops.NarrowView()(x, 1, -2, 2), [[1, -1, -2], [4, -3, -4]]),
        (lambda x: ops.SliceExtView()(x, 1, 0, 3, 2), [[-1, 2, -2], [-3, 5, -4]]),
        (lambda x: ops.SelectExtView()(x, 1, -1), [[1, 2, -1], [4, 5, -2]]),
        (lambda x: ops.SelectView()(x, 1, 0), [[1, 2, 3], [-1, -2, -3]]),
        (lambda x: ops.DiagonalView()(x, 1), [[1, -1, 3], [4, 5, -2]]),
        (lambda x: ops.ChunkView()(x, 2, 1)[1], [[1, 2, -1], [4, 5, -2]]),
        (lambda x: ops.SplitTensorView()(x, 2, 1)[0], [[-1, -2, 3], [-3, -4, 6]]),
        (lambda x: ops.SplitWithSizeView()(x, (1, 2), 1)[1], [[1, -1, -2], [4, -3, -4]]),
        (lambda x: ops.UnstackExtView()(x, 1)[1], [[1, -1, 3], [4, -2, 6]]),
        (lambda x: ops.SelectExtView()(ops.SelectExtView()(x, 0, 1), 0, 0), [[1, 2, 3], [-1, 5, 6]]),
    ],
)
def test_a_write_through_a_view_reaches_its_base(view, after):
    x = tensor(MATRIX)
    y = view(x)
    ops.Assign()(y, tensor(-np.arange(1, y.size + 1).reshape(y.shape)))
    gives(x, after)


def test_a_write_through_overlapping_elements_is_refused_by_name():
    x = tensor([1])
    with pytest.raises(ValueError, match="BroadcastToView"):
        ops.Assign()(ops.BroadcastToView()(x, (2,)), tensor([5, 6]))
    gives(x, [1])


@pytest.mark.parametrize(
    ("op", "args", "shape"),
    [
        (ops.Reshape(), (open_tensor(None, 4, 6), (-1, 24)), (None, 24)),
        (ops.Reshape(), (vm.MetaTensor(vm.float32, None), (2, -1)), (2, None)),
        (ops.Reshape(), (open_tensor(None, 6), vm.MetaTensor(vm.int64, (3,))), (None, None, None)),
        (ops.Flatten(), (open_tensor(None, 4, 6),), (None, 24)),
        (ops.ExpandDims(), (open_tensor(None, 4), -1), (None, 4, 1)),
        (ops.Transpose(), (open_tensor(None, 4, 6), (2, 0, 1)), (6, None, 4)),
        (ops.BroadcastTo((-1, 5, 6)), (open_tensor(None, 1, 6),), (None, 5, 6)),
        (ops.Concat(1), ((open_tensor(None, 2, None), open_tensor(None, 3, 7)),), (None, 5, 7)),
        (ops.Stack(1), ((open_tensor(None, 2), open_tensor(3, None)),), (3, 2, 2)),
        (ops.Tile(), (open_tensor(None, 2), (1, 3)), (None, 6)),
        (ops.Slice(), (open_tensor(None, 4), (0, 1), (-1, -1)), (None, 3)),
        (
            ops.StridedSlice(1, 1, 0, 0, 2),
            (open_tensor(None, 4, 6), (0, 1, 0), (0, 2, 6), (1, 1, 2)),
            (None, 3),
        ),
    ],
)
def test_inference_keeps_what_is_known_of_an_open_shape(op, args, shape):
    assert op.result_type(*args) == open_tensor(*shape)


@covers("DynamicShape", "DynamicBroadcastTo", "DynamicBroadcastGradientArgs")
def test_shapes_that_are_given_at_run_time():
    shape = ops.DynamicShape()(tensor(MATRIX))
    gives(shape, [2, 3], "int64")
    gives(ops.DynamicBroadcastTo()(tensor([[1], [2]]), shape), [[1, 1, 1], [2, 2, 2]])
    first, second = ops.DynamicBroadcastGradientArgs()((4, 2, 1), (2, 7))
    gives(first, [2], "int64")
    gives(second, [0], "int64")


@covers("Roll")
def test_roll_shifts_toward_the_end():
    gives(ops.Roll(1)(tensor(MATRIX)), [[6, 1, 2], [3, 4, 5]])
    gives(ops.Roll((1, -1), (0, 1))(tensor(MATRIX)), [[5, 6, 4], [2, 3, 1]])
    gives(ops.Roll((1, 1), (1, -1))(tensor(MATRIX)), [[2, 3, 1], [5, 6, 4]])


@covers("Repeat", "RepeatInterleaveInt", "RepeatInterleaveTensor")
def test_repeat_copies_the_whole_and_interleave_each_element():
    x = tensor([[1, 2], [3, 4]])
    gives(ops.Repeat()(x, (1, 2)), [[1, 2, 1, 2], [3, 4, 3, 4]])
    gives(ops.RepeatInterleaveInt()(x, 2, 1), [[1, 1, 2, 2], [3, 3, 4, 4]])
    gives(ops.RepeatInterleaveInt()(x, 2), [1, 1, 2, 2, 3, 3, 4, 4])
    gives(ops.RepeatInterleaveTensor()(x, tensor([0, 2], "int32"), 0, 2), [[3, 4], [3, 4]])


@covers("StackExt", "SequenceStack", "SequenceConcat", "SequenceUnstack")
def test_joining_and_unstacking():
    rows = (tensor([1, 2]), tensor([3, 4]))
    gives(ops.StackExt(dim=1)(rows), [[1, 3], [2, 4]])
    gives(ops.SequenceStack()(rows), [[1, 2], [3, 4]])
    gives(ops.SequenceConcat()(rows), [1, 2, 3, 4])
    assert [part.tolist() for part in ops.SequenceUnstack(1)(tensor(MATRIX))] == [[1, 4], [2, 5], [3, 6]]


@covers("SplitV")
def test_the_open_part_of_a_split_takes_the_rest():
    parts = ops.SplitV([1, -1], 1, 2)(tensor(MATRIX))
    assert [part.tolist() for part in parts] == [[[1], [4]], [[2, 3], [5, 6]]]


@covers("SpaceToBatch", "BatchToSpace", "BatchToSpaceNDV2")
def test_blocks_go_to_the_batch_and_back():
    image, margins = [[[[1, 2, 3], [4, 5, 6]]]], [[0, 0], [1, 0]]
    blocks = [[[[0, 2]]], [[[1, 3]]], [[[0, 5]]], [[[4, 6]]]]
    gives(ops.SpaceToBatch(2, margins)(tensor(image)), blocks)
    gives(ops.BatchToSpace(2, margins)(tensor(blocks)), image)
    gives(ops.BatchToSpaceNDV2()(tensor(blocks), tensor([2, 2], "int32"), tensor(margins, "int32")), image)


@covers("PixelShuffle")
def test_pixel_shuffle_makes_a_block_of_neighbouring_channels():
    gives(ops.PixelShuffle()(tensor(np.arange(8).reshape(8, 1, 1)), 2), [[[0, 1], [2, 3]], [[4, 5], [6, 7]]])


def test_a_slice_gradient_obeys_the_masks():
    dx = ops.StridedSliceGrad(begin_mask=1, end_mask=1)(tensor([1, 2, 3]), (5,), (1,), (2,), (-2,))
    gives(dx, [3, 0, 2, 0, 1])


def test_copied_slices_keep_all_64_bits():
    big = 2**54 + 1
    y = ops.TensorCopySlices()(tensor([big, 0], "int64"), tensor([-big], "int64"), (1,), (2,), (1,))
    gives(y, [big, -big], "int64")


def zeros(*shape):
    return tensor(np.zeros(shape))


# What MindSpore gave for these calls, in exported gradients.
@covers("ShapeCalc")
@pytest.mark.parametrize(
    ("name", "setting", "inputs", "expected"),
    [
        ("ReduceShape", False, (zeros(3, 10), (0,)), ((1, 10), (3, 1))),
        ("ReduceShape", False, (zeros(3, 5), ()), ((1, 1), (3, 5))),
        ("g_concat", None, ((zeros(3, 5), zeros(3, 5)), 1), ((0, 0), (0, 5))),
        ("g_dyn_size", None, (zeros(3, 5),), (15,)),
        ("g_calc_num_segment", None, (zeros(4, 5, 2), 1), (5,)),
        ("g_select_broadcast", None, (zeros(3, 5), zeros(3, 5), zeros(5)), ((), (), (0,))),
        ("g_prod_ext", None, (zeros(4, 7, 2), (1,)), ((4, 1, 2), (1, 7, 1), (7, 8), (1, 0, 2), (1, 0, 2))),
        (
            "g_dense_shapecalc0",
            None,
            (zeros(2, 3, 5), zeros(7, 5), None, zeros(2, 3, 7)),
            ((6, 5), (7, 5), (6, 7), (), (2, 3, 5), (7, 5)),
        ),
        (
            "g_matmul_ext_bprop_shapecalc",
            None,
            (zeros(2, 3, 5), zeros(5, 7), zeros(2, 3, 7)),
            ((5, 7), (6, 5), (7, 5), (2, 3, 7), (6, 7), (0, 1, 2)),
        ),
        (
            "g_matmul_ext_bprop_shapecalc",
            None,
            (zeros(5), zeros(2, 5, 7), zeros(2, 7)),
            ((2, 5, 7), (1, 5), (14, 5), (1, 14), (2, 1, 7), (0, 1)),
        ),
        ("g_matmul_ext_transpose_perm_shapecalc", None, (zeros(2, 1, 5, 7),), (0, 1, 3, 2)),
    ],
)
def test_the_shapes_that_a_gradient_needs(name, setting, inputs, expected):
    assert ops.ShapeCalc((f"ShapeCalc_{name}", setting))(*inputs) == expected


def test_the_gradient_of_tile_sums_over_the_copies():
    shape, axes = ops.ShapeCalc(("ShapeCalc_g_tile", None))(zeros(2), (2, 2))
    assert np.arange(8).reshape(shape).sum(axes).ravel().tolist() == [0 + 2 + 4 + 6, 1 + 3 + 5 + 7]


def test_the_gradient_of_a_factor_sums_over_the_batch_axes_that_it_lacks():
    factors, gradients = (zeros(3, 4, 5), zeros(2, 1, 5, 7)), (zeros(2, 3, 4, 5), zeros(2, 3, 5, 7))
    op = ops.ShapeCalc(("ShapeCalc_g_matmul_ext_bprop_bc_shapecalc", None))
    assert op(*factors, *gradients) == ((0,), (1,))


def test_the_gradient_of_a_deviation_divides_by_the_count_less_one():
    assert ops.ShapeCalc(("ShapeCalc_g_reduce_std", None))(zeros(3, 5), (-1,)) == ((3, 1), (4,), (5,))


def test_the_gradient_of_a_batched_gather_gives_each_batch_its_own_segments():
    dy, indices, x = zeros(2, 3, 7, 4), zeros(2, 3, 7), zeros(2, 3, 5, 4)
    shapes = ops.ShapeCalc(("ShapeCalc_g_gather_reshape", None))(dy, indices, x, 2, 2)
    assert shapes == ((-1, 7, 4), (-1, 7), (6, 1), x.shape)
    assert ops.ShapeCalc(("ShapeCalc_CalBatchGather", (2, 2)))(x) == ((5,), (30,))
