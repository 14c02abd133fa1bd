"""Kernels of the quantised ops that compute as accelerators do, each with the bugs that can be planted in it.

A kernel is `function(bug, op, *arrays)`, and is honest if `bug` is empty.
"""

import numpy as np
from opvm import vm
from opvm.tools.backends import Backend
from opvm.vm.calls.signature import signature_of

from .kernels import arrays, tensors

F32 = np.float32


class Planted(Backend):
    def __init__(self, bug=""):
        self.bug = bug

    def run(self, op, args):
        op.result_type(*args)
        values = list(arrays(signature_of(type(op)).filled(args)))
        if len(args) > 1 and getattr(args[1], "dtype", None) is vm.qint4x2:
            values[1] = nibbles(self.bug, values[1])
        with np.errstate(all="ignore"):
            return tensors(KERNELS[op.name](self.bug, op, *values))


def nibbles(bug, packed):
    low, high = packed.view(np.uint8) % 16, packed.view(np.uint8) // 16
    both = np.stack([high, low] if bug == "nibbles swapped" else [low, high], -1).astype(np.int8)
    signed = both if bug == "nibbles unsigned" else np.where(both > 7, both - 16, both)
    return signed.reshape(*packed.shape[:-1], 2 * packed.shape[-1])


def to_int8(bug, x, rounding="ROUND"):
    away = np.trunc(x + np.copysign(0.5, x.astype(np.float64)))  # the reference takes a tie to even
    whole = away if rounding == "ROUND" else getattr(np, rounding.lower())(x)
    whole = np.trunc(x) if bug == "truncates" else np.nan_to_num(whole)
    if bug == "wraps":
        return whole.astype(np.int64).astype(np.int8)
    return np.clip(whole, -127 if bug == "stops at -127" else -128, 127).astype(np.int8)


def floats(x, default=0):
    if x is None:
        return F32(default)
    return x.astype(np.uint32).view(F32) if x.dtype.kind in "iu" else x.astype(F32)


def quant_v2(bug, op, x, scale, offset, sqrt_mode, rounding, dtype):
    wide = np.float64 if x.dtype == np.float64 else F32
    y = x.astype(wide) * scale.astype(wide) ** (1 + sqrt_mode)
    y = y + offset.astype(wide) * (-1 if bug == "offset subtracted" else 1)
    return to_int8(bug, y.astype(np.float16) if x.itemsize == 2 and rounding == "ROUND" else y, rounding)


def dynamic_quant(bug, op, x, smooth):
    smoothed = (x.astype(F32) * floats(smooth, 1)).astype(x.dtype).astype(F32)
    smoothed = np.where(
        np.isfinite(smoothed) & (abs(smoothed) > 2**-14), smoothed, x.astype(F32) * floats(smooth, 1)
    )
    seen = smoothed[..., :4096] if bug == "maximum of one tile" else smoothed
    largest = (seen if bug == "maximum without abs" else abs(seen)).max(-1, keepdims=True, initial=0)
    top = F32(128 if bug == "scale by 128" else 127)
    return to_int8(bug, smoothed * (top / largest)), largest[..., 0] / top


def block_quant(bug, op, x, min_scale, mode, dtype, rows, columns):
    top = {"int8": 127, "float8_e4m3fn": 448, "float8_e5m2": 57344, "hifloat8": 32768}[dtype.name]
    top = 240 if bug == "the range of another e4m3" and top == 448 else top
    x = x.astype(F32)
    padded = np.pad(abs(x), [(0, -x.shape[0] % rows), (0, -x.shape[1] % columns)])
    blocks = padded.reshape(len(padded) // rows, rows, padded.shape[1] // columns, columns)
    scale = blocks.max((1, 3)) / F32(top)
    own = scale.repeat(rows, 0).repeat(columns, 1)[: x.shape[0], : x.shape[1]]
    y = x / own if bug == "zeros become NaN" else np.where(own > 0, x / own, 0)
    return to_int8(bug, y) if dtype is vm.int8 else vm.Tensor(y, dtype), scale


def swiglu_quant(bug, op, x, by_column, by_row, bias, smooth, offset, counts, is_left, mode):
    experts = ... if counts is None else np.repeat(np.arange(len(counts)), counts) * (bug != "first expert")
    halves = np.split(x.astype(F32) * by_column[experts] * by_row, 2, -1)
    gate, other = halves if is_left or bug == "always left" else halves[::-1]
    return dynamic_quant(
        bug, op, gate / (1 + np.exp(-gate)) * other, None if smooth is None else smooth[experts]
    )


def quant_batch_matmul(bug, op, x1, x2, scale, offset, bias, by_row):
    x1, x2 = (x.swapaxes(-1, -2) if t else x for x, t in ((x1, op.transpose_x1), (x2, op.transpose_x2)))
    total = (x1.astype(float) @ x2.astype(float)).astype(np.int16 if bug == "sums in int16" else np.int32)
    is_early = bias is not None and bias.dtype == np.int32 and bug != "bias after the scale"
    scale = (floats(scale).view(np.uint32) & 0xFFFFE000).view(F32) if scale.itemsize == 8 else floats(scale)
    y = (total + bias if is_early else total).astype(F32) * scale  # Ascend keeps 19 bits of a packed scale
    if by_row is not None:
        y = y * (by_row[:1] if bug == "the first token's scale" else by_row)[..., None]
    y = y + floats(offset) + (0 if bias is None or is_early else bias.astype(F32))
    return to_int8(bug, y) if op.dtype is vm.int8 else y.astype(op.dtype.numpy)


def quant_matmul(bug, op, x1, x2, scale, offset, by_row, bias, dtype, *_):
    total = x1.astype(F32) @ x2.astype(F32)
    if bug == "bias before the scale":
        total, bias = total + floats(bias), None
    return (total * scale * by_row[:, None] + floats(bias)).astype(dtype.numpy)


def weight_quant(bug, op, x, weight, scale, offset, quant_scale, quant_offset, bias):
    x, weight = (
        a.swapaxes(-1, -2) if t else a for a, t in ((x, op.transpose_x), (weight, op.transpose_weight))
    )
    groups, steps = ..., np.arange(weight.shape[-2])
    if size := op.antiquant_group_size:
        groups = {
            "groups interleaved": steps % len(scale),
            "a short last group joins the one before": np.minimum(
                steps // size, max(len(steps) // size - 1, 0)
            ),
        }.get(bug, steps // size)
    weight = weight.astype(x.dtype)  # each step is rounded to the dtype of `x`
    if offset is not None:
        weight = weight - offset[groups] if bug == "offset subtracted" else weight + offset[groups]
    wide = np.float64 if x.dtype == np.float64 else F32
    y = x.astype(wide) @ (weight * scale[groups]).astype(wide) + (0 if bias is None else bias.astype(wide))
    if quant_scale is None:
        return y.astype(x.dtype)
    return to_int8(bug, y * floats(quant_scale) + floats(quant_offset))


KERNELS = {
    "QuantV2": quant_v2,
    "DynamicQuantExt": dynamic_quant,
    "DynamicBlockQuant": block_quant,
    "DequantSwigluQuant": swiglu_quant,
    "QuantBatchMatmul": quant_batch_matmul,
    "QuantMatmul": quant_matmul,
    "WeightQuantBatchMatmul": weight_quant,
}
BUGS = {
    "QuantV2": ("wraps", "truncates", "stops at -127", "offset subtracted"),
    "DynamicQuantExt": ("truncates", "scale by 128", "maximum without abs", "maximum of one tile"),
    "DynamicBlockQuant": ("truncates", "the range of another e4m3", "zeros become NaN"),
    "DequantSwigluQuant": ("truncates", "always left", "first expert"),
    "QuantBatchMatmul": ("wraps", "sums in int16", "bias after the scale", "the first token's scale"),
    "QuantMatmul": ("bias before the scale",),
    "WeightQuantBatchMatmul": (
        "wraps",
        "offset subtracted",
        "groups interleaved",
        "a short last group joins the one before",
        "nibbles swapped",
        "nibbles unsigned",
    ),
}
