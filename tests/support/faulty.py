"""Kernels with one subtle fault each. The name says which."""

from functools import partial

import numpy as np
from opvm import ops, vm
from scipy import special

from .kernels import kernel, right

FAULTY = {}
fault = partial(kernel, FAULTY)
f32 = np.float32


@fault("Softmax")
def softmax_overflows(op, x):
    return np.exp(x) / np.exp(x).sum(op.axis, keepdims=True)


@fault("Softmax")
def softmax_flushes_small_probabilities(op, x):
    y = right(op, x)
    return np.where(y < 1e-10, f32(0), y)


@fault("LogSoftmax")
def log_of_a_softmax_that_underflowed(op, x):
    return np.log(right(ops.Softmax(op.axis), x))


@fault("Softplus")
def softplus_loses_its_tail(op, x):
    return np.where(x > 20, x, np.log(f32(1) + np.exp(x)))


@fault("Sigmoid")
def sigmoid_clamps_its_input(op, x):
    return right(op, np.clip(x, f32(-20), f32(20)))


@fault("Expm1")
def expm1_cancels(op, x):
    return np.exp(x) - f32(1)


@fault("Erfc")
def erfc_as_one_minus_erf(op, x):
    return f32(1) - special.erf(x)


@fault("Tanh")
def tanh_saturates_early(op, x):
    return np.where(abs(x) > 5, np.sign(x), np.tanh(x))


@fault("Sin")
def a_series_is_used_too_far_from_zero(op, x):
    return np.where(abs(x) < 0.01, x, np.sin(x))


@fault("Exp")
def an_intermediate_is_float16(op, x):
    return np.exp(np.where(abs(x) < 4, x.astype(np.float16).astype(f32), x))


@fault("GeLU")
def gelu_in_the_erf_form(op, x):
    return right(ops.GeluExt(), x)


@fault("SeLU")
def a_constant_has_five_digits(op, x):
    return np.where(x > 0, x, f32(1.6733) * np.expm1(x)) * f32(1.0507)


@fault("Log", "float64")
def float64_goes_through_float32(op, x):
    return np.where((x > 1e-30) & (x < 1e30), np.log(x.astype(f32)), np.log(x))


@fault("Hypot")
def squares_overflow(op, x, y):
    return np.where(np.isfinite(x) & np.isfinite(y), np.sqrt(x * x + y * y), np.hypot(x, y))


@fault("ReLU")
def relu_drops_nan(op, x):
    return np.where(x > 0, x, f32(0))


@fault("Maximum")
def nan_is_dropped_from_the_first_operand(op, x, y):
    result = right(op, x, y)
    return np.where(np.isnan(x), y, result).astype(result.dtype)


@fault("Reciprocal")
def the_sign_of_a_zero_divisor_is_ignored(op, x):
    return right(op, x + f32(0))


@fault("Neg")
def negation_loses_the_sign_of_zero(op, x):
    return f32(0) - x


@fault("Round")
def halves_round_away_from_zero(op, x, decimals=0):
    return (
        right(op, x, decimals) if decimals else np.where(x % 1 == 0.5, np.trunc(x) + np.sign(x), np.rint(x))
    )


@fault("ReLU6Grad")
def the_gradient_stops_at_six(op, dy, x):
    return np.where(x == 6, f32(0), right(op, dy, x))


@fault("Abs")
def the_tail_of_a_vector_loop_is_skipped(op, x):
    y = np.array(abs(x))
    if x.size > 64:
        y.flat[x.size // 16 * 16 :] = x.flat[x.size // 16 * 16 :]
    return y


@fault("Square")
def only_the_first_block_is_computed(op, x):
    y = np.array(x * x)
    y.flat[4096:] = 0
    return y


@fault("Square")
def a_scalar_comes_back_with_one_axis(op, x):
    return np.atleast_1d(x * x)


@fault("Sqrt", "float16")
def float16_comes_back_as_float32(op, x):
    return np.sqrt(x.astype(f32))


@fault("Square", wrapped=True)
def the_input_is_overwritten(op, x):
    return x.assign_value(vm.Tensor(np.asarray(x.asnumpy() ** 2), x.dtype))


@fault("Floor")
def a_result_is_cached_by_shape(op, x, cache={}):  # noqa: B006
    return cache.setdefault(x.shape, np.floor(x))


@fault("Add", "int64")
def int64_goes_through_float64(op, x, y):
    result = right(op, x, y)
    return result.astype(np.float64).astype(result.dtype)


@fault("FloorDiv", "int32")
def floor_division_truncates(op, x, y):
    return right(ops.TruncateDiv(), x, y).astype(right(op, x, y).dtype)


@fault("Sub")
def broadcasting_is_done_by_repeating(op, x, y):
    result = right(op, x, y)
    return right(op, x, np.resize(y, result.shape)) if np.ndim(y) else result


@fault("Equal", "int64")
def large_integers_are_compared_as_floats(op, x, y):
    return np.asarray(x, np.float64) == np.asarray(y, np.float64)


@fault("Argmax", "int64")
def large_integers_are_ranked_as_floats(op, x):
    return right(op, x.astype(np.float64))


@fault("Add", "uint8")
def an_unsigned_sum_saturates(op, x, y):
    result = right(op, x, y)
    return np.where(result < x, np.uint8(255), result) if result.dtype == np.uint8 else result


@fault("Transpose")
def only_the_first_tile_is_transposed(op, x, order):
    y = right(op, x, order)
    if y.ndim == 2:
        y[32:, 32:] = 0
    return y


@fault("Cast")
def a_cast_to_integers_rounds(op, x, dtype):
    return right(op, np.rint(x) if dtype.kind == "i" else x, dtype)


@fault("ReduceSum", "float16")
def the_running_total_is_float16(op, x, axis=()):
    return right(op, x, axis) if axis != 0 or op.keep_dims or not x.size else np.cumsum(x, 0, x.dtype)[-1]


@fault("CumSum", "float16")
def a_scan_keeps_its_total_in_float16(op, x, axis):
    y = right(op, x, axis)
    if not x.ndim or not x.size:
        return y
    step = -1 if op.reverse else 1
    totals = np.cumsum(np.moveaxis(x, axis, 0)[::step], 0, x.dtype)
    np.moveaxis(y, axis, 0)[::step][op.exclusive :] = totals[: len(totals) - op.exclusive]
    return y


@fault("MatMul", "float16")
def a_dot_product_is_summed_in_float16(op, x, y):
    a, b = x.T if op.transpose_a else x, y.T if op.transpose_b else y
    return np.cumsum(a[:, :, None] * b, 1, x.dtype)[:, -1] if a.shape[1] else right(op, x, y)


@fault("ReduceSum")
def a_long_sum_misses_its_last_element(op, x, axis=()):
    return right(op, x[:-1] if axis == 0 and x.ndim and len(x) > 1024 else x, axis)


@fault("ReduceMax")
def the_maximum_starts_from_the_lowest_finite_number(op, x, axis=()):
    return np.maximum(right(op, x, axis), np.finfo(f32).min)


@fault("ReduceProd")
def an_empty_product_is_zero(op, x, axis=()):
    return right(op, x, axis) * f32(x.size > 0)


@fault("ReduceMean")
def negative_axes_in_a_tuple_are_dropped(op, x, axis=()):
    return right(op, x, tuple(i for i in axis if i >= 0) or axis if isinstance(axis, tuple) else axis)


@fault("Argmax")
def the_last_of_equal_maxima_wins(op, x):
    first = right(op, x)
    if not x.ndim or np.isnan(x).any():
        return first
    return (x.shape[op.axis] - 1 - right(op, np.flip(x, op.axis))).astype(first.dtype)


@fault("CumSum")
def exclusive_is_ignored_in_reverse(op, x, axis):
    return right(op, x, axis, exclusive=op.exclusive and not op.reverse)


@fault("LayerNorm")
def the_variance_is_taken_in_one_pass(op, x, gamma, beta):
    y, mean, variance = right(op, x, gamma, beta)
    axes = tuple(range(op.begin_norm_axis % x.ndim, x.ndim))
    one_pass = (x * x).mean(axes, keepdims=True) - mean * mean if x.size else variance
    return y, mean, np.where(np.isfinite(one_pass), one_pass, variance)


@fault("LayerNorm")
def epsilon_is_fixed(op, x, gamma, beta):
    return right(op, x, gamma, beta, epsilon=1e-7)


@fault("BatchNorm", wrapped=True)
def running_statistics_are_not_written(op, *args):
    return op.builtin()(*map(vm.Tensor, args))


@fault("Conv2D")
def dilation_is_ignored_with_groups(op, x, w):
    wrong = op.group > 1 and op.pad_mode == "same"
    return right(op, x, w, **{"dilation": 1} if wrong else {})


@fault("Conv2D")
def top_and_bottom_padding_are_swapped(op, x, w):
    top, bottom, *sides = op.pad
    return right(op, x, w, pad=(bottom, top, *sides))


@fault("MaxPool")
def pooling_drops_nan(op, x):
    return right(op, np.where(np.isnan(x), f32(-np.inf), x))


@fault("MaxPool")
def padding_counts_as_zero_in_a_maximum(op, x):
    covered = right(ops.MaxPool(op.kernel_size, op.strides, "valid", op.data_format), x)
    y = right(op, x)
    return y if y.shape == covered.shape else np.maximum(y, f32(0))


@fault("MatMul")
def inputs_are_cut_to_ten_bits(op, x, y):
    return right(op, *((each.view(np.uint32) & 0xFFFFE000).view(f32) for each in (x, y)))


@fault("UnsortedSegmentSum")
def duplicate_indices_overwrite(op, x, ids, count):
    y = right(op, x, ids, count)
    if ids.ndim == 1 and ids.size and ids.min() >= 0:
        y[ids] = x
    return y


@fault("Gather")
def an_index_out_of_range_is_clipped(op, x, indices, axis):
    try:
        return right(op, x, indices, axis)
    except (IndexError, ValueError):
        return right(op, x, np.clip(indices, 0, x.shape[int(axis)] - 1), axis)


@fault("Transpose")
def the_permutation_is_inverted(op, x, order):
    y = right(op, x, order)
    return x.transpose(np.argsort([i % x.ndim for i in order])).reshape(y.shape) if x.ndim > 2 else y


@fault("ResizeBilinearV2")
def half_pixel_centers_is_ignored(op, x, size):
    return right(op, x, size, half_pixel_centers=False)


@fault("AssignAdd", wrapped=True)
def the_sum_is_returned_and_not_written(op, variable, value):
    return op.builtin()(vm.Tensor(variable), value)


@fault("ApplyMomentum", wrapped=True)
def nesterov_is_ignored(op, *args):
    return ops.ApplyMomentum(**op.attributes | {"use_nesterov": False}).builtin()(*args)


@fault("Load", wrapped=True)
def a_load_is_no_snapshot(op, x, u=None):
    return x


@fault("Svd")
def one_singular_vector_changes_sign_alone(op, x):
    s, u, v = right(op, x)
    return s, -u, v


@fault("TopK")
def values_and_indices_do_not_belong_together(op, x, k):
    values, indices = right(op, x, k)
    return values, np.sort(indices)


@fault("Cast")
def the_way_to_float16_truncates(op, x, dtype):
    kept = (x.view(np.uint32) & np.uint32(0xFFFFE000)).view(f32)
    is_normal = (abs(x) > 2**-14) & (abs(x) < 65504)
    return right(op, np.where(is_normal & (dtype is vm.float16), kept, x) if x.dtype == f32 else x, dtype)


@fault("NextAfter")
def the_step_is_not_taken(op, x, y):
    return np.where(np.isfinite(x) & np.isfinite(y) & (x != 0), x, np.nextafter(x, y))


@fault("Softmax")
def a_first_tile_that_is_all_masked_gives_nan(op, x):
    lines = np.moveaxis(x, op.axis, -1)
    is_blind = (lines[..., :1024] == -np.inf).all(-1, keepdims=True) & (lines.shape[-1] > 1024)
    return np.where(np.moveaxis(is_blind, -1, op.axis), f32("nan"), right(op, x))


@fault("LogSoftmax")
def the_maximum_comes_from_the_first_tile(op, x):
    if not x.size or x.shape[op.axis] <= 4300:
        return right(op, x)
    shifted = x - x.take(range(4096), op.axis).max(op.axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(op.axis, np.float64, keepdims=True)).astype(f32)


@fault("Sinh")
def the_grid_ends_at_a_million_elements(op, x):
    y = right(op, x)
    y.reshape(-1)[2**20 :] = 0
    return y


@fault("AvgPool")
def the_size_of_a_window_is_a_byte(op, x):
    count = int(np.prod(op.kernel_size))
    return right(op, x) * f32(count / (count % 256))
