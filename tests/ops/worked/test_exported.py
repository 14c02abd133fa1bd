"""The ops that only exports contain. Models in tests/data show most of them at work too."""

import attrs
import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.exported.open_index import ELLIPSIS, NONE, SLICE, TENSOR
from opvm.vm.formats.binder import bind_exported
from opvm.vm.formats.overflow import with_watched_values
from support.programs import parsed
from support.worked import covers, gives, tensor


def zeros(*shape):
    return tensor(np.zeros(shape))


@covers("SliceToIndices")
def test_a_slice_becomes_the_positions_that_python_picks():
    positions, *rest = ops.SliceToIndices((), 0, init_by_none=(0, 1, 0))(zeros(5, 2), -2, 0, -2)
    gives(positions, [[3], [1]], "int64")
    assert rest == [(2, 2), 3, -1, -2, 0]
    assert ops.SliceToIndices((TENSOR, SLICE), 1)(zeros(5, 2), 2, 9, 1)[-1] == 1


@covers("NormalizeTupleIndex")
def test_an_item_meets_its_axis_past_an_ellipsis_and_a_new_axis():
    last = ops.NormalizeTupleIndex((SLICE, ELLIPSIS, TENSOR), 2, expand_dims_mask=1)
    gives(last(zeros(2, 3, 7), -1), 6, "int64")
    with pytest.raises(IndexError, match=r"\[-7, 7\), but is 7"):
        last(zeros(2, 3, 7), 7)


@covers("GetTupleIndexInfo")
def test_index_tensors_that_stand_apart_put_their_axes_first():
    x, picks, three = zeros(2, 3, 4), zeros(5, 1), zeros(3)
    apart = ops.GetTupleIndexInfo((TENSOR, SLICE, TENSOR))(x, 0, picks, three, zeros(6))
    assert apart[:5] == (0, (5, 6), (5, 6, 1), (5, 6, 3), (1, 1, 3))
    last = ops.GetTupleIndexInfo((ELLIPSIS, TENSOR))(x, 0, picks, zeros(2), three)
    assert last[:6] == (2, (5, 1), (1, 1, 5, 1), (2, 3, 5, 1), (2, 1, 1, 1), (1, 3, 1, 1))


@covers("RemoveExpandedDims")
def test_an_assigned_value_loses_the_axis_that_none_adds():
    op = ops.RemoveExpandedDims((SLICE, NONE, TENSOR), expand_dims_cnt=1)
    assert op(zeros(2, 9, 4), zeros(2, 1, 5, 4), 0, (5,), 2) == (-1, (2, 5, 4), 1)


@covers("JoinedStr", "Format")
def test_a_tensor_goes_into_text_as_its_values():
    assert ops.JoinedStr()("row ", 3, " is ", tensor([1.5, 2.5])) == "row 3 is [1.5 2.5]"
    assert ops.Format()("{1:.2f} of {0}", 3, tensor(0.5)) == "0.50 of 3"


@covers("Raise")
@pytest.mark.parametrize(("kind", "error"), [("IndexError", IndexError), ("AssertionError", ValueError)])
def test_a_program_raises_its_own_message(kind, error):
    op, args = bind_exported("raise", {}, (kind, "too few rows", "None", vm.IO), trailing=False)
    with pytest.raises(error, match=f"raised {kind}: too few rows$"):
        op(*args)


@covers("is_", "is_not", "array_len")
def test_identity_and_length_are_pythons():
    assert (ops.is_()(False, False), ops.is_()(0, False), ops.is_not()(0, None)) == (True, False, True)
    assert ops.array_len()(zeros(3, 2)) == 3


@covers("FFTShapeCopy", "IRFFTDouble")
def test_the_steps_of_a_fourier_gradient():
    gives(ops.FFTShapeCopy()(tensor([[1, 2, 3]]), (2, 2)), [[1, 2], [0, 0]])
    gives(ops.IRFFTDouble()(tensor([1, 1, 1]), 4), [1, 2, 1])
    gives(ops.IRFFTDouble()(tensor([1, 1, 1]), 5), [1, 2, 2])


@covers("FusedAdaFactor")
def test_adafactor_is_exact_where_the_squares_are_an_outer_product():
    param, mean, rows, columns, unused = (zeros(*shape) for shape in ((2, 2), (2, 2), (2,), (2,), (1,)))
    gradient = tensor([[1, -2], [3, 6]])  # every step is then 1 in size, and is clipped to 0.5
    op = ops.FusedAdaFactor(enable_first_moment=True)
    op(zeros(2), 0.5, 0.75, 0.0, 0.0, 8.0, gradient, param, mean, rows, columns, unused)
    gives(rows, [2.5, 22.5])
    gives(columns, [5, 20])
    gives(param, [[-1, 1], [-1, -1]])


def test_an_op_of_an_old_file_is_bound_under_its_present_name():
    op, args = bind_exported(
        "ResizeBilinear", {"size": (1, 3), "align_corners": True}, (tensor([[[[0, 2]]]]),), False
    )
    gives(op(*args), [[[[0, 1, 2]]]])
    assert bind_exported("scalar_add", {}, (1, 2), False) == (ops.ScalarAdd(), (1, 2))


def test_attributes_may_stand_before_the_last_argument():
    op, args = bind_exported("BatchNormGradExt", {}, (*[None] * 7, True, 0.5, (1, 0, 1)), trailing=True)
    assert (op.training, op.eps, args[7:]) == (True, 0.5, ((1, 0, 1),))


@covers("MaxPoolWithMask", "MaxPoolGradWithMask")
def test_the_mask_of_a_pooling_leads_its_gradient_to_the_maxima():
    x, attributes = tensor([[[[1, 4], [3, 2]]]]), ((2, 2), None, (0, 0), (1, 1), False, vm.int64.type_id)
    op, args = bind_exported("MaxPoolWithMask", {}, (x, *attributes), trailing=True)
    y, mask = op(*args)
    op, args = bind_exported("MaxPoolGradWithMask", {}, (x, y, mask, *attributes), trailing=True)
    gives(op(*args), [[[[0, 4], [0, 0]]]])


@pytest.mark.parametrize(("code", "dtype"), [(0, "float32"), (1, "float16"), (11, "float64")])
def test_a_hamming_window_has_dtype_codes_of_its_own(code, dtype):
    op, args = bind_exported("HammingWindow", {"dtype": code}, (tensor([2], "int32"),), trailing=False)
    gives(op(*args), [0.08, 1], dtype)


@pytest.mark.parametrize(("release", "codes"), [((2, 3), (48, 49)), ((2, 6), (48, 49)), ((2, 10), (51, 52))])
def test_the_complex_dtypes_have_the_codes_of_the_files_version(release, codes):
    for code, dtype in zip(codes, ("complex64", "complex128")):
        op, args = bind_exported("Cast", {}, (tensor([2]), code), True, release)
        gives(op(*args), [2], dtype)
        op, args = bind_exported("Ones", {}, ((1,), code), True, release)
        gives(op(*args), [1], dtype)


def test_an_8_bit_float_of_a_new_file_is_not_taken_for_a_complex_dtype():
    op, args = bind_exported("Cast", {}, (tensor([2]), 48), True, (2, 7))
    assert op(*args).dtype.name == "hifloat8"


@covers("AllFinite", "NPUGetFloatStatusV2", "NPUClearFloatStatusV2")
@pytest.mark.parametrize(("last", "overflows"), [(3, False), (np.inf, True), (np.nan, True)])
def test_an_overflow_shows_as_an_infinity_or_a_nan(last, overflows):
    gradients, status = (tensor([1], "float16"), tensor([2, last])), tensor([0] * 8, "int32")
    gives(ops.AllFinite()(gradients), overflows, "bool")
    gives(ops.NPUGetFloatStatusV2()(status, gradients), [overflows] + [0] * 7, "int32")
    gives(ops.NPUClearFloatStatusV2()(tensor([1] * 8, "int32")), [0] * 8, "int32")


def test_a_read_of_the_overflow_register_that_watches_nothing_is_refused():
    with pytest.raises(ValueError, match="the tensors to check must follow"):
        ops.NPUGetFloatStatusV2()(tensor([0] * 8, "int32"))


@covers("NPUAllocFloatStatus", "NPUGetFloatStatus", "NPUClearFloatStatus")
def test_a_read_of_the_overflow_register_watches_what_it_waits_for():
    main = parsed("""
        def main(x: float16[1]):
            status = NPUAllocFloatStatus()
            cleared = NPUClearFloatStatus(status)
            twice = Add(Depend(x, cleared), x)
            read = NPUGetFloatStatus(Depend(Depend(status, twice), cleared))
            return ReduceSum(Depend(status, read))
    """).entry
    program = vm.Program({"main": attrs.evolve(main, calls=with_watched_values(main.calls))}, {})
    assert [program(tensor([x], "float16")).item() for x in (5, 60000, 5)] == [0, 1, 0]


def test_a_pooling_with_a_mask_takes_one_image_and_a_mask_in_a_devices_layout():
    x = tensor([[[1, 4], [3, 2]]])
    y, _ = ops.MaxPoolWithMask(2)(x)
    gives(y, [[[4]]])
    gives(ops.MaxPoolGradWithMask(2)(x, y, tensor(np.ones((1, 4, 64)), "int8")), [[[0, 4], [0, 0]]])


def test_the_bias_of_a_dense_layer_with_open_sizes_sums_over_the_rows():
    op = ops.ShapeCalc(("ShapeCalc_g_dense_shapecalc0", None))
    assert op(zeros(2, 3, 5), zeros(7, 5), zeros(7), zeros(2, 3, 7))[3] == (0,)


def test_a_padding_that_a_file_leaves_open_is_same():
    named = {"out_channel": 1, "kernel_size": (1, 1, 3), "pad_mode": "pad", "pad": (0, 0, 0, 0, -1, -1)}
    op, args = bind_exported("Conv3D", named, (tensor([[[[[1, 2, 4]]]]]), tensor([[[[[1, 1, 1]]]]])), False)
    gives(op(*args), [[[[[3, 7, 6]]]]])


@covers("ClampMin", "NeScalar")
def test_the_forms_with_a_python_number():
    gives(ops.ClampMin()(tensor([-2, 3, np.nan]), 0), [0, 3, np.nan])
    gives(ops.NeScalar()(tensor([2, 3, np.nan]), 2), [False, True, True], "bool")


@covers("ClipByNorm")
def test_only_a_norm_above_the_limit_is_clipped():
    x = tensor([[6, 8], [3, 0], [0, 0]], "float16")
    gives(ops.ClipByNorm(1)(x, tensor(5)), [[3, 4], [3, 0], [0, 0]])
    gives(ops.ClipByNorm()(tensor([[6], [8]]), tensor([5])), [[3], [4]])


@covers("MatrixDiag", "MatrixDiagPart", "MatrixSetDiag")
def test_an_identity_marks_the_diagonal():
    gives(ops.MatrixDiag()(tensor([2, np.inf]), tensor(np.eye(2))), [[2, 0], [0, np.inf]])
    wide, assist = tensor([[1, 2, np.nan], [4, 5, 6]]), tensor(np.eye(2, 3))
    gives(ops.MatrixDiagPart()(wide, assist), [1, 5])
    gives(ops.MatrixDiagPart()(wide.T, assist.T), [1, 5])
    gives(ops.MatrixSetDiag()(wide, tensor([7, 8]), assist), [[7, 2, np.nan], [4, 8, 6]])


@covers("ThorIm2Col")
def test_the_windows_for_thor_have_the_batch_after_the_kernel():
    x = tensor([[[[1, 2, 3]]], [[[4, 5, 6]]]])
    gives(ops.ThorIm2Col((1, 2), "same")(x), [[[[[[1, 2, 3]], [[4, 5, 6]]], [[[2, 3, 0]], [[5, 6, 0]]]]]])


@covers("CholeskyTrsm", "DetTriangle")
def test_the_inverse_and_the_determinant_of_a_cholesky_factor():
    gives(ops.CholeskyTrsm()(tensor([[4, 2], [2, 2]])), [[0.5, 0], [-0.5, 1]])  # of [[2, 0], [1, 1]]
    blocks = ops.CholeskyTrsm(split_dim=2)(tensor([[4, 2, 1], [2, 2, 1], [1, 1, 16]]))
    gives(blocks, [[[0.5, 0], [-0.5, 1]], [[0.25, 0], [0, 1]]])
    gives(ops.DetTriangle()(tensor([[[2, 0], [7, 3]]])), [6])


@covers("UpdateThorGradient")
def test_each_block_of_a_gradient_has_its_own_factors():
    swap, same = [[0, 1], [1, 0]], [[1, 0], [0, 1]]
    left, right = tensor([swap, [[10, 7], [7, 7]]]), tensor([[same], [swap]])
    gives(
        ops.UpdateThorGradient(2)(left, tensor([[1, 2], [3, 4], [5, 6]]), right), [[3, 4], [1, 2], [60, 50]]
    )


@pytest.mark.parametrize("name", ["g_masked_scatter", "inplace_masked_scatter"])
def test_the_gradient_of_a_masked_scatter_counts_the_unused_elements(name):
    assert ops.ShapeCalc((f"ShapeCalc_{name}", None))(zeros(2, 5), zeros(3)) == (7,)


@pytest.mark.parametrize(("shape", "diagonal"), [((2, 4), [0, 5]), ((4, 2), [0, 3]), ((3, 1), [0])])
def test_the_gradient_of_a_trace_finds_the_diagonal(shape, diagonal):
    (end,), (step,) = ops.ShapeCalc(("ShapeCalc_g_trace_ext_grad_shapecalc", None))(zeros(*shape))
    assert list(range(0, end, step)) == diagonal


@covers("RepeatInterleaveGrad")
def test_the_gradients_of_an_elements_copies_add_up():
    dy = tensor([[1, 2, 4, 8]])
    gives(ops.RepeatInterleaveGrad()(dy, tensor([1, 0, 3], "int64"), 1), [[1, 0, 14]])
    gives(ops.RepeatInterleaveGrad()(dy, tensor([2], "int64"), -1), [[3, 12]])
    with pytest.raises(ValueError, match="add up to 4"):
        ops.RepeatInterleaveGrad()(dy, tensor([3], "int64"), 1)


@covers("SwigluGrad")
def test_the_gradient_of_swiglu_where_silu_is_flat_or_straight():
    gives(ops.SwigluGrad()(tensor([2, 2]), tensor([0, 50, 3, 7]), -1), [3, 14, 0, 100])


@covers("EinsumGrad")
def test_the_gradient_of_einsum_follows_diagonals_sums_and_broadcasts():
    matrix, vector = tensor([[1, 2], [3, 4]]), tensor([10, 100])
    dm, dv = ops.EinsumGrad("ii,j->")((matrix, vector), tensor([2]))
    gives(dm, [[220, 0], [0, 220]])
    gives(dv, [10, 10])
    dm, dv = ops.EinsumGrad("ij,j->i")((matrix, tensor([5])), vector)
    gives(dm, [[50, 50], [500, 500]])
    gives(dv, [730])
