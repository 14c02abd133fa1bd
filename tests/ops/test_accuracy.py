"""Ops against mpmath over the whole range of each float: subnormals, huge arguments, zeros and poles.

OPVM_SEEDS=3 takes far more points.
"""

import math
import os
import zlib
from functools import cache

import ml_dtypes
import numpy as np
import pytest
from opvm import ops, vm
from opvm.vm.calls.signature import signature_of
from opvm.vm.values.dtypes import cast
from support.exact import EXACT, mp, polygamma

POINTS = 300 * int(os.environ.get("OPVM_SEEDS", 0)) or 24
LANDMARKS = (1, 17, 37, 88, 92, 103, 709, 713, 745)  # where exp is lost beside 1, and where its range ends
ULPS = {vm.float16: 1, vm.bfloat16: 1, vm.float32: 64, vm.float64: 4096}
"""The error that is allowed by default. Under `vm.precise` it is 1, but for float64."""

HAS_LONG_DOUBLE = np.finfo(np.longdouble).max > np.finfo(np.float64).max
DTYPES = [dtype for dtype in ULPS if HAS_LONG_DOUBLE or dtype is not vm.float64]


def points(rng, dtype, near, count):
    """Nonzero floats of every size, of usual sizes, at the ends of the range, and around the landmarks."""
    info = ml_dtypes.finfo(dtype.numpy)
    least, most = float(info.smallest_subnormal), float(info.max)
    signs, sides = rng.choice([-1, 1], (2, count))
    nudges = 1 + sides * 2 ** rng.uniform(-info.nmant - 2, -1, count)
    kinds = [
        signs * 2 ** rng.uniform(math.log2(least), info.maxexp - 0.01, count),
        signs * 2 ** rng.uniform(-8, 8, count),
        signs * rng.choice([least, 3 * least, 0.45 * most, 0.9 * most, most], count),
        signs * rng.choice(LANDMARKS, count) * nudges,
        rng.choice(near or (1,), count) * nudges,
        2 * rng.standard_normal(count),
    ]
    x = cast(np.choose(rng.permutation(count) % len(kinds), kinds).clip(-most, most), dtype)
    return np.where(x == 0, info.smallest_subnormal, x)


def numbers(x):
    return [mp.mpf(float(each)) for each in x]


@cache
def limits(dtype):
    info = ml_dtypes.finfo(dtype.numpy)
    return numbers([info.smallest_subnormal, info.eps, info.max])


def ulps(got, want, dtype, terms=0):
    """The error in units of the last place. All that overflows counts as the largest float."""
    if mp.isnan(want) or math.isnan(got):
        return 0 if mp.isnan(want) and math.isnan(got) else math.inf
    least, unit, most = limits(dtype)
    got, want = (max(-most, min(each, most)) for each in (mp.mpf(got), want))
    return float(abs(got - want) / max(max(abs(want), terms) * unit, least))


def answer(formula, *args):
    try:
        y = formula(*args)
    except (ZeroDivisionError, ValueError):  # exactly at a pole
        return ...
    return y if y is ... else mp.nan if y is None or mp.im(y) else mp.re(y)


def errors(exact, dtype, count):
    """Each error with its bound and call. A point also goes alone, as others can make an op more careful."""
    rng = np.random.default_rng(zlib.crc32(f"{exact.op}{dtype}".encode()))
    arity = exact.formula.__code__.co_argcount if signature_of(type(exact.op)).least > 1 else 1
    args = [points(rng, dtype, exact.near, count) for _ in range(arity)]
    args = [abs(x) for x in args] if exact.positive else args
    rows = list(zip(*map(numbers, args)))
    wanted = [answer(exact.formula, *row) for row in rows]
    usual = ULPS[dtype] * 10 ** (12 - exact.digits) if dtype is vm.float64 else ULPS[dtype]
    for run, bound in (exact.op, usual), (vm.precise(exact.op), usual if dtype is vm.float64 else 1):

        def results(part, run=run):
            y = run(*(vm.Tensor(x[part]) for x in args), *exact.settings)
            return (y[0] if isinstance(y, tuple) else y).asnumpy().astype(np.float64)

        for i, (row, want, together) in enumerate(zip(rows, wanted, results(...))):
            terms = exact.terms(*row) if exact.terms and (exact.plain_sum or dtype is vm.float64) else 0
            for got in (float(together), float(results(i))) if want is not ... else ():
                yield ulps(got, want, dtype, terms), bound, (list(map(float, row)), got, mp.nstr(want, 17))


@pytest.mark.parametrize("exact", EXACT, ids=lambda exact: exact.op.name)
def test_an_elementwise_op_is_accurate_over_its_whole_range(exact):
    checked = 0
    for dtype in DTYPES:
        for error, bound, call in errors(exact, dtype, POINTS if dtype.itemsize > 2 else POINTS // 4):
            assert error <= bound, (dtype, call)
            checked += 1
    assert checked


@pytest.mark.parametrize("dtype", [vm.float32, vm.float64])
@pytest.mark.parametrize(
    ("order", "x"),
    [
        (1, -1e6 + 0.25),
        (2, -100.5),
        (3, -3 + 2**-20),
        (2, -1e-9),
        (1, 3e38),
        (100, 2000),
        (200, 75),
        (400, 150),
    ],
)
def test_polygamma_at_negative_arguments_and_high_orders(order, x, dtype):
    x = vm.Tensor(x, dtype)
    got = ops.Polygamma()(vm.Tensor(order), x).item()
    assert ulps(got, polygamma(order, mp.mpf(x.item())), dtype) <= ULPS[dtype]


def log_sum_exp(xs):
    *others, peak = sorted(xs)
    return peak + mp.log1p(mp.fsum(mp.exp(x - peak) for x in others))


def variance(xs):
    return mp.fsum((x - y) ** 2 for x in xs for y in xs) / (2 * len(xs) * (len(xs) - 1))


def norm(p):
    return lambda xs: mp.fsum(abs(x) ** p for x in xs) ** (1 / mp.mpf(p))


FOLDS = {
    "LogSumExp": ((0,), log_sum_exp),
    "CumulativeLogsumexp": ((0,), log_sum_exp),
    "ReduceMean": ((), lambda xs: mp.fsum(xs) / len(xs)),
    "Var": ((), variance),
    "Std": ((), lambda xs: mp.sqrt(variance(xs))),
    "EuclideanNorm": ((0,), norm(2)),
    "Norm": ((0.125,), norm(0.125)),
    "LinalgVectorNorm": ((-3,), norm(-3)),
    "LpNormV2": ((7, None, False, 0), norm(7)),
}


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FOLDS)
def test_a_reduction_is_accurate_over_its_whole_range(name, dtype):
    op, (settings, formula), rng = getattr(ops, name)(), FOLDS[name], np.random.default_rng(0)
    sizes = points(rng, dtype, (), POINTS).astype(np.float64)
    lines = [size * rng.uniform(0.5, 1, 5) for size in sizes]
    lines += [size * (1 - 2.0 ** -rng.integers(5, 53) * rng.random(5)) for size in sizes]
    lines += [[0, -30, -31], [1e-6, -14], [-95, 0], [*sizes[:2], 0.5]]
    for x in (cast(line, dtype) for line in lines):
        for run in op, vm.precise(op):
            got = float(run(vm.Tensor(x), *settings).asnumpy().ravel()[-1])
            want = formula(numbers(x)) if name != "LinalgVectorNorm" or x.all() else mp.zero
            assert ulps(got, want, dtype) <= ULPS[dtype], x
