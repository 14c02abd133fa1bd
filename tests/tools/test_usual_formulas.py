"""Where an op's usual formula adds a small term to 1, the judge lets that pass, and nothing much worse."""

from functools import partial

import numpy as np
import pytest
from opvm.tools.harness.planning.generate import sampled
from scipy import special
from support.kernels import kernel, right
from support.pipeline import outcomes

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

USUAL, WRONG = {}, {}
usual, wrong = partial(kernel, USUAL), partial(kernel, WRONG)
ONE = np.float32(1)


def log_sum_exp(x, axis, exp=np.exp, log=np.log):
    peak = x.max(axis, keepdims=True, initial=-np.inf)
    peak = np.where(np.isfinite(peak), peak, np.float32(0))
    return log(exp(x - peak).sum(axis)) + peak.squeeze(axis)


def pair(op, x, y, **base):
    if x.dtype != np.float32 or y.dtype != np.float32:
        return right(op, x, y)
    return log_sum_exp(np.stack(np.broadcast_arrays(x, y)), 0, **base)


@usual("LogSumExp")
def log_sum_exp_with_a_shift(op, x, dim, keepdim=False):
    want = right(op, x, dim, keepdim)
    return log_sum_exp(x, dim).reshape(want.shape) if x.ndim and dim != () and x.dtype.kind == "f" else want


@usual("LogAddExp")
def log_add_exp_with_a_shift(op, x, y):
    return pair(op, x, y)


@usual("LogAddExp2")
def log_add_exp2_with_a_shift(op, x, y):
    return pair(op, x, y, exp=np.exp2, log=np.log2)


@usual("CumulativeLogsumexp")
def a_scan_of_pairs(op, x, axis):
    if op.exclusive or op.reverse:
        return right(op, x, axis)
    y = np.moveaxis(x, int(axis), 0).copy()
    for i in range(1, len(y)):
        y[i] = log_sum_exp(y[i - 1 : i + 1], 0)
    return np.moveaxis(y, 0, int(axis))


@usual("InplaceElu", wrapped=True)
def elu_with_exp(op, parameter, alpha=1.0):
    x = parameter.asnumpy()
    return parameter.assign_value(
        type(parameter)(np.where(x > 0, x, np.float32(alpha) * (np.exp(x) - ONE)), name="y")
    )


@usual("SeLU")
def selu_with_exp(op, x):
    y = np.float32(1.0507009873554805) * np.where(
        x > 0, x, np.float32(1.6732632423543772) * (np.exp(x) - ONE)
    )
    return y if x.dtype.kind == "f" else right(op, x)


@usual("Logit")
def logit_of_a_quotient(op, x):
    return np.log(x / (ONE - x)) if op.eps < 0 and x.dtype.kind == "f" else right(op, x)


@usual("SiLUGrad")
def silu_grad_from_one_sigmoid(op, dy, x):
    gate = ONE / (ONE + np.exp(-x))
    return dy * gate * (ONE + x * (ONE - gate))


@usual("FastGeLUGrad")
def fast_gelu_grad_from_one_sigmoid(op, dy, x):
    return silu_grad_from_one_sigmoid(op, dy, np.float32(1.702) * x)


@usual("MishGradExt")
def mish_grad_from_one_tanh(op, dy, x):
    gate = np.tanh(np.logaddexp(x, np.float32(0)))
    return dy * (gate + x * special.expit(x) * (ONE - gate * gate))


@usual("AtanGrad")
def atan_grad_with_a_square(op, x, dy):
    return dy / (ONE + x * x)


@usual("Lerp")
def lerp_from_its_start(op, start, end, weight):
    return start + weight * (end - start)


@wrong("LogSumExp")
def log_sum_exp_without_a_shift(op, x, dim, keepdim=False):
    want = right(op, x, dim, keepdim)
    return (
        np.log(np.exp(x).sum(dim)).reshape(want.shape)
        if x.ndim and dim != () and x.dtype.kind == "f"
        else want
    )


@wrong("LogAddExp")
def a_term_of_a_ten_thousandth_is_dropped(op, x, y):
    want = right(op, x, y)
    return np.where(abs(x - y) > 9, np.maximum(x, y), want).astype(want.dtype)


@wrong("LogSumExp")
def the_exponentials_are_float16(op, x, dim, keepdim=False):
    want = right(op, x, dim, keepdim)
    if not x.ndim or dim == () or x.dtype.kind != "f":
        return want
    return log_sum_exp(x, dim, lambda x: np.exp(x).astype(np.float16).astype(x.dtype)).reshape(want.shape)


def verdicts(name, dtypes, getter):
    found = outcomes(name, dtypes, getter, sampled)
    return (outcome.kind for _, outcome in found if outcome.kind != "unsupported")


@pytest.mark.parametrize("name", USUAL)
def test_a_usual_formula_passes(name):
    assert set(verdicts(*USUAL[name])) == {"pass"}


@pytest.mark.parametrize("name", WRONG)
def test_a_larger_error_in_such_an_op_is_caught(name):
    assert any(kind in ("value", "imprecise", "nonfinite") for kind in verdicts(*WRONG[name]))
