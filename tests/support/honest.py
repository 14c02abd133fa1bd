"""Kernels that are right, and round differently from the reference: the textbook's formula, another order."""

from functools import partial

import numpy as np
from scipy import special

from .kernels import kernel, right

HONEST = {}
honest = partial(kernel, HONEST)
FLOATS = "float16 float32 float64"


def wide(x):
    """The dtype that a correct kernel computes in."""
    return x.astype(np.float32) if x.dtype == np.float16 else x


def loop_sum(x, axes):
    """A running total from the last element to the first, with the axes kept."""
    axes = [axis % x.ndim for axis in axes] if x.ndim else []
    shape = [1 if i in axes else size for i, size in enumerate(x.shape)]
    if not x.size:
        return np.zeros(shape, x.dtype)
    rows = np.moveaxis(x, axes, range(len(axes))).reshape(-1, int(np.prod(shape)))
    return np.cumsum(rows[::-1], 0, x.dtype)[-1].reshape(shape)


def blocked_sum(x, axes):
    """`loop_sum` in blocks of 4,096, since one running total of 75,000 equal terms is off by 0.1%."""
    longest = max(axes, key=lambda axis: x.shape[axis], default=None) if x.ndim else None
    if longest is None or x.shape[longest] <= 4096:
        return loop_sum(x, axes)
    return sum(loop_sum(block, axes) for block in np.split(x, range(4096, x.shape[longest], 4096), longest))


def axes_of(axis, x):
    axes = [] if axis is None else np.ravel(axis).astype(int).tolist()
    return axes or range(x.ndim)


def shifted(x, axis):
    return wide(x) - wide(x).max(axis, keepdims=True, initial=-np.inf)


@honest("ReduceSum", FLOATS)
def a_sum_in_a_loop(op, x, axis=()):
    want = right(op, x, axis)
    return want if op.skip_mode else loop_sum(wide(x), axes_of(axis, x)).reshape(want.shape).astype(x.dtype)


@honest("ReduceMean", FLOATS)
def a_mean_in_a_loop(op, x, axis=()):
    want = right(op, x, axis)
    total = loop_sum(wide(x), axes_of(axis, x)).reshape(want.shape)
    return (total / total.dtype.type(x.size // max(want.size, 1))).astype(x.dtype)


@honest("MatMul", FLOATS)
def a_product_in_three_loops(op, x, y):
    a, b = wide(x.T if op.transpose_a else x), wide(y.T if op.transpose_b else y)
    return loop_sum(a[:, :, None] * b, [1])[:, 0].astype(x.dtype)


@honest("CumSum", FLOATS)
def a_scan_in_steps_that_double(op, x, axis):
    if op.exclusive or op.reverse or not x.ndim:
        return right(op, x, axis)
    y, step = np.moveaxis(wide(x), axis, 0).copy(), 1
    while step < len(y):
        y[step:], step = y[step:] + y[:-step], 2 * step
    return np.moveaxis(y, 0, axis).astype(x.dtype)


@honest("Conv2D", FLOATS)
def a_convolution_tap_by_tap(op, x, w):
    if not np.isfinite(x).all() or not np.isfinite(w).all():
        return right(op, x, w)
    taps = np.indices(w.shape[1:]).sum(0) % 3
    return sum(right(op, wide(x), wide(w) * (taps == i)) for i in range(3)).astype(x.dtype)


@honest("TensorScatterAdd", FLOATS)
def duplicates_are_added_one_by_one(op, x, indices, updates):
    want, y = right(op, x, indices, updates), wide(x).copy()
    if not x.ndim or not indices.shape[-1]:
        return want
    np.add.at(y, tuple(np.moveaxis(indices, -1, 0)), wide(updates))
    return y.astype(x.dtype)


@honest("Softmax", FLOATS)
def softmax_by_a_reciprocal(op, x):
    powers = np.exp(shifted(x, op.axis))
    return (powers * np.reciprocal(blocked_sum(powers, op.axis))).astype(x.dtype)


@honest("LogSoftmax", FLOATS)
def log_softmax_in_a_loop(op, x):
    z = shifted(x, op.axis)
    return (z - np.log(loop_sum(np.exp(z), [op.axis]))).astype(x.dtype)


@honest("LayerNorm", FLOATS)
def layer_norm_in_two_passes(op, x, gamma, beta):
    axes, z = range(op.begin_norm_axis % x.ndim, x.ndim), wide(x)
    count = z.dtype.type(np.prod([x.shape[i] for i in axes]))
    mean = blocked_sum(z, axes) / count
    variance = blocked_sum((z - mean) ** 2, axes) / count
    y = (z - mean) / np.sqrt(variance + z.dtype.type(op.epsilon)) * gamma + beta
    return tuple(got.astype(want.dtype) for got, want in zip((y, mean, variance), right(op, x, gamma, beta)))


def pointwise(name, formula, dtypes=FLOATS):
    """A formula on flat arrays, since numpy 1.26 promotes 0-d ones by their value."""

    def function(op, *args):
        result = formula(*(wide(x).ravel() for x in args))
        result = np.where(np.isfinite(args).all(0).ravel(), result, np.ravel(right(op, *args)))
        return result.astype(args[0].dtype).reshape(args[0].shape)

    function.__name__ = f"{name.lower()}_from_the_textbook"
    honest(name, dtypes)(function)


def gelu_tanh(x):
    return np.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x))


def gelu_gradient(dy, x, _):
    x = np.clip(x, -30, 30)
    slope = 0.7978845608028654 * (1 + 0.134145 * x * x)
    return dy * (0.5 * (1 + gelu_tanh(x)) + 0.5 * x * (1 - gelu_tanh(x) ** 2) * slope)


pointwise("Sigmoid", lambda x: 1 / (1 + np.exp(-x)))
pointwise("SiLU", lambda x: x / (1 + np.exp(-x)))
pointwise("Softplus", lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))))
pointwise("Mish", lambda x: x * np.tanh(np.logaddexp(x, 0)))
pointwise("GeLU", lambda x: 0.5 * x * (1 + gelu_tanh(x)))
pointwise("GeLUGrad", gelu_gradient)
pointwise("HSigmoid", lambda x: np.clip(x / 6 + 0.5, 0, 1))
pointwise("HSwish", lambda x: x * np.clip(x / 6 + 0.5, 0, 1))
pointwise("TanhGrad", lambda y, dy: dy * (1 - y * y))
pointwise("SiLUGrad", lambda dy, x: dy * special.expit(x) * (1 + x * (1 - special.expit(x))))
pointwise("Rsqrt", lambda x: 1 / np.sqrt(x))


@honest("GeluExt", FLOATS)
def gelu_by_erf(op, x, approximate="none"):
    if approximate != "none" or not x.ndim or not np.isfinite(x).all():
        return right(op, x, approximate)
    return (0.5 * wide(x) * (1 + special.erf(wide(x) * 0.7071067811865476))).astype(x.dtype)


@honest("TopK")
def the_largest_values_an_ulp_off(op, x, k):
    values, indices = right(op, x, k)
    return np.where(np.isfinite(values), np.nextafter(values, np.float32(0)), values), indices


@honest("Svd")
def singular_vectors_of_the_other_sign(op, x):
    s, u, v = right(op, x)
    return (s, -u, -v) if op.compute_uv else (s, u, v)


def off_by_ulps(name, count, dtypes):
    def function(op, *args):
        y = right(op, *args)
        moved = y
        for _ in range(abs(count)):
            moved = np.nextafter(moved, y.dtype.type(count * np.inf)) if y.dtype.kind == "f" else y
        return np.where(np.isfinite(y) & np.isfinite(moved), moved, y)

    function.__name__ = f"{name.lower()}_off_by_{count}_ulps_in_{dtypes.replace(' ', '_')}"
    honest(name, dtypes)(function)


for name in ("Add", "Exp", "Floor", "ReLU", "ReduceMax", "Transpose", "AvgPool", "Neg"):
    off_by_ulps(name, 2, FLOATS)
    off_by_ulps(name, -4, "float32 float64")
    off_by_ulps(name, -4, "float16")


@honest("Cast", "float64 int32")
def halves_by_way_of_float32(op, x, dtype):
    return right(op, x.astype(np.float32) if dtype.kind == "f" and dtype.itemsize == 2 else x, dtype)
