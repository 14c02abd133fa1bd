"""The quantised ops, on numbers that can be checked by eye."""

import numpy as np
import pytest
from opvm import ops, vm
from support.worked import covers, gives, tensor


def halves(*values):
    return [None if each is None else tensor(each, "float16") for each in values]


def packed(*scales):
    return vm.Tensor(np.float32(scales).view(np.uint32), vm.uint64)


@covers("QuantV2", "Quant")
@pytest.mark.parametrize(
    ("mode", "want"),
    [("Round", [2, 4, -2]), ("Floor", [2, 3, -2]), ("Ceil", [3, 4, -1]), ("Trunc", [2, 3, -1])],
)
def test_static_quantisation_scales_shifts_rounds_and_saturates(mode, want):
    x, want = tensor([0.375, 0.625, -0.6875, 100, -np.inf]), [*want, 127, -128]  # 2.5, 3.5, -1.75
    gives(ops.QuantV2()(x, tensor([4] * 5), tensor([1]), False, mode), want, "int8")
    gives(ops.QuantV2()(x, tensor([2]), tensor([1]), True, mode), want, "int8")
    gives(ops.Quant(4.0, 1.0, False, mode)(x), want, "int8")
    gives(ops.Quant(2.0, 1.0, True, mode)(x), want, "int8")


@covers("Dequant", "AntiQuant")
def test_dequantisation_goes_by_columns():
    x = tensor([[8, -8], [100_000, 4]], "int32")
    gives(ops.Dequant()(x, *halves([0.5, 2])), [[4, -16], [50_000, 8]], "float16")
    gives(ops.Dequant(True, True)(x, packed(0.5, 2)), [[2, 0], [25_000, 16]], "float16")
    gives(ops.AntiQuant()(tensor([50, 127], "int8"), *halves([2, 3], [1])), [102, 384], "float16")
    gives(ops.AntiQuant(True, vm.float32)(tensor([50], "int8"), *halves([2], [1])), [204])


@covers("DynamicQuantExt")
def test_dynamic_quantisation_smooths_first_and_keeps_zeros():
    y, scale = ops.DynamicQuantExt()(*halves([[10, -127, 3.5], [0, 0, 0]], [1, 2, 2]))
    gives(y, [[5, -127, 4], [0, 0, 0]], "int8")
    gives(scale, [2, 0])


@covers("DynamicBlockQuant")
def test_each_block_has_its_own_scale():
    x = tensor([[896, 35, -7], [2, 4, 1], [0, 0, 112]], "float16")
    y, scale = ops.DynamicBlockQuant()(x, 0.0, "rint", vm.float8_e4m3fn, 2, 2)
    assert (y.dtype, y.tolist()) == (vm.float8_e4m3fn, [[448, 18, -448], [1, 2, 64], [0, 0, 448]])
    gives(scale, [[2, 1 / 64], [0, 0.25]])
    for mode, dtype, top in (
        ("rint", vm.int8, 127),
        ("rint", vm.float8_e5m2, 57344),
        ("round", vm.hifloat8, 2**15),
    ):
        y, scale = ops.DynamicBlockQuant()(tensor([[-3, 0]]), 0.0, mode, dtype)
        assert y.tolist() == [[-top, 0]]
        gives(scale, [[3 / top]])


@covers("DequantSwigluQuant")
def test_each_expert_has_its_own_scales_around_swiglu():
    """silu(0) is 0, silu(1) is 0.7311, and from 20 on silu(x) is x."""
    x, by_row = tensor([[127, 10, 20, 40], [50, 127, 0, 1]], "int32"), tensor([[1], [0.5]])
    by_column, smooth = tensor([[1, 1, 1, 1], [2, 2, 2, 2]]), tensor([[1, 3], [1, 2]])
    args = x, by_column, by_row, None, smooth, None, tensor([1, 1], "int64")
    y, scale = ops.DequantSwigluQuant()(*args, False, "dynamic")
    gives(y, [[127, 60], [0, 127]], "int8")
    gives(scale, [20, 2 * 0.7310586])
    gives(ops.DequantSwigluQuant()(*args, True, "dynamic")[1], [20, 2])


@covers("QuantBatchMatmul")
def test_an_integer_bias_comes_before_the_scales_and_a_float_one_after():
    x1, x2 = tensor([[127, -128], [1, 2]], "int8"), tensor([[127, 1], [127, 0]], "int8")  # -127 127, 381 1
    scale, by_row, product = tensor([0.5, 2]), tensor([1, 0.25]), ops.QuantBatchMatmul()
    gives(product(x1, x2, scale, None, tensor([7, 1], "int32"), by_row), [[-60, 256], [48.5, 1]], "float16")
    gives(product(x1, x2, scale, None, tensor([7, 1], "bfloat16")), [[-56.5, 255], [197.5, 3]], "float16")
    gives(ops.QuantBatchMatmul(True, True)(x1.T, x2.T, packed(0.5)), [[-63.5, 63.5], [190.5, 0.5]], "float16")
    gives(
        ops.QuantBatchMatmul(dtype=vm.int8)(x1, x2, scale, tensor([0.25, -5])),
        [[-63, 127], [127, -3]],
        "int8",
    )


@covers("QuantMatmul")
@pytest.mark.parametrize("dtype", [vm.float8_e4m3fn, vm.float8_e5m2, vm.hifloat8], ids=str)
def test_a_float8_product_is_summed_beyond_the_range_of_float8(dtype):
    x1, x2 = vm.Tensor([[384, 1], [2, 3]], dtype), vm.Tensor([[384, 1], [1, 0]], dtype)
    y = ops.QuantMatmul()(x1, x2, tensor([1, 2]), None, tensor([1, 0.5]), tensor([0, 10]), vm.float32)
    gives(y, [[147_457, 778], [385.5, 12]], exact=True)


@covers("WeightQuantBatchMatmul")
def test_a_weight_gets_its_offset_added_and_the_scale_of_its_group():
    weight = tensor([[1, 2], [3, 4], [5, 6]], "int8")
    x, scale, offset, bias = halves([[1, 10, 100]], [[1, 2], [0.5, 0.25]], [[1, 0], [-1, 2]], [0, 1])
    grouped = ops.WeightQuantBatchMatmul(antiquant_group_size=2)
    gives(grouped(x, weight, scale, offset, None, None, bias), [[242, 285]], "float16")
    turned = ops.WeightQuantBatchMatmul(True, True, 2)
    gives(turned(x.T, weight.T, scale, offset, None, None, bias), [[242, 285]], "float16")
    gives(grouped(x, weight, scale, offset, tensor([0.25, 1]), tensor([-0.25])), [[60, 127]], "int8")


def test_int4_weights_are_packed_along_their_last_axis_with_the_low_bits_first():
    weight = vm.Tensor([[0x21], [0x8F]], vm.qint4x2)  # 1 2, -1 -8
    x, scale = halves([[1, 10]], [1])
    gives(ops.WeightQuantBatchMatmul()(x, weight, scale), [[-9, -78]], "float16")
    gives(ops.WeightQuantBatchMatmul(transpose_weight=True)(x, weight, scale), [[21, -81]], "float16")


def test_a_variant_with_no_established_meaning_is_refused_by_name():
    one, f, i8, i32 = tensor([1]), tensor([[1, 1]]), tensor([[1]], "int8"), tensor([[1, 1]], "int32")
    f8, swiglu = vm.Tensor([[1]], vm.float8_e5m2), (i32, f, tensor([[1]]))
    calls = {
        "dst_type": lambda: ops.QuantV2()(f, one, one, False, "ROUND", vm.qint4x2),
        "`offset`": lambda: ops.QuantBatchMatmul()(i8, i8, one, one),
        "packed": lambda: ops.QuantBatchMatmul()(i8, i8, tensor([1 << 37], "uint64")),
        "`weight`": lambda: ops.WeightQuantBatchMatmul()(f, i32.T, one),
        "min_scale": lambda: ops.DynamicBlockQuant()(f, 0.5),
        "static": lambda: ops.DequantSwigluQuant()(*swiglu),
        "`bias`": lambda: ops.DequantSwigluQuant()(*swiglu, f[0], quant_mode="dynamic"),
        "output_dtype": lambda: ops.QuantMatmul()(f8, f8, one, None, one),
        "group_sizes": lambda: ops.QuantMatmul()(f8, f8, one, None, one, group_sizes=(1, 128, 128)),
        "channels": lambda: ops.Dequant()(i32.reshape(1, 1, 1, 2), f[0]),
    }
    for name, call in calls.items():
        with pytest.raises((TypeError, ValueError), match=name):
            call()
