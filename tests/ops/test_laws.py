"""Laws that hold for every op in the registry, tried on the op's own samples.

A run takes every flavour of data in one dtype, and a few samples in each other dtype. OPVM_SEEDS=3 takes all
of them, from three seeds.
"""

import os
import re
from functools import lru_cache

import attrs
import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base import Gradient, Structural
from opvm.ops.base.gradient import differentiated, pairs, varied
from opvm.ops.base.sampling import draw_for, flavours_of, samples_of
from opvm.registry import reference
from opvm.vm.calls.annotations import Input
from opvm.vm.calls.signature import bind
from opvm.vm.values.meta import UNKNOWN
from opvm.vm.values.tensor import meta_of, wrap
from opvm.vm.values.trees import mapped
from support.values import assert_same, flat, is_inexact, plain

SEEDS = int(os.environ.get("OPVM_SEEDS", 0))
OPS = [reference.primitive(name) for name in reference.names()]
GRADIENTS = [op for op in OPS if issubclass(op, Gradient)]


def each(classes):
    return pytest.mark.parametrize("cls", classes, ids=lambda cls: cls.__name__)


def main_dtype(cls):
    return next((each for each in (vm.float32, vm.int64, vm.complex64) if each in cls.dtypes), cls.dtypes[0])


@lru_cache(maxsize=1)
def samples(cls):
    found = []
    for i, dtype in enumerate(cls.dtypes):
        whole = SEEDS or dtype is main_dtype(cls)
        for flavour in flavours_of(cls, dtype):
            if whole or flavour == "plain" or (flavour, dtype) == ("wide", vm.int64):
                drawn = [s for seed in range(SEEDS or 1) for s in samples_of(cls, dtype, flavour, seed)]
                step = 1 if whole else max(1, len(drawn) // 3)
                found += [(dtype, flavour, sample) for sample in drawn[i % step :: step]]
    return found


def run(cls, sample, getter=None, change=lambda args: args):
    """The result and the written arguments of a fresh op on fresh cells, from a fixed random state."""
    vm.set_seed(0)
    op = cls(**sample.attributes)
    args = change(sample.tensors(op))
    result = (getter(op) if getter else op)(*args)
    return plain((result, [args[i] for i in op.access.writes]))


def assert_has_type(value, inferred):
    if isinstance(inferred, vm.MetaTensor):
        assert inferred.admits(meta_of(value)), f"inferred {inferred}, got {meta_of(value)}"
    elif isinstance(inferred, tuple | list):
        assert len(value) == len(inferred)
        for pair in zip(value, inferred):
            assert_has_type(*pair)
    elif inferred is not UNKNOWN:
        assert_same(meta_of(value), mapped(meta_of, inferred))


def check_types_and_inputs(cls, sample):
    op = cls(**sample.attributes)
    args = sample.tensors(op)
    before, types = plain(args), mapped(meta_of, args)
    inferred = op.result_type(*(types if isinstance(op, Structural) else args))
    result = op(*args)
    assert_has_type(result, inferred)
    for i, arg in enumerate(args):
        assert_has_type(arg, types[i])
        if i not in op.access.writes:
            assert [leaf.tobytes() for leaf in flat(plain(arg)) if isinstance(leaf, np.ndarray)] == [
                leaf.tobytes() for leaf in flat(before[i]) if isinstance(leaf, np.ndarray)
            ], f"argument {i} changed"
    return op, types, result


def check_open_sizes(op, types, result):
    """With the data unseen and sizes left open, `infer` may know less, but it may not be wrong."""
    for opened in (lambda shape: shape, lambda shape: (None, *shape[1:])[: len(shape)], lambda shape: None):
        vague = mapped(
            lambda t, f=opened: vm.MetaTensor(t.dtype, f(t.shape)) if hasattr(t, "shape") else t, types
        )
        assert_has_type(result, op.result_type(*vague))


def strided(leaf):
    """The same tensor, held in a read-only array with gaps and reversed axes."""
    if not isinstance(leaf, vm.Tensor) or not leaf.shape:
        return leaf
    array = np.repeat(leaf.asnumpy().T, 2, axis=-1)[..., ::2].T
    array.flags.writeable = False
    return wrap(array)


def nudged(rng):
    def nudge(leaf):
        if not isinstance(leaf, vm.Tensor) or leaf.dtype not in (vm.float32, vm.complex64):
            return leaf
        with np.errstate(all="ignore"):
            return vm.Tensor(leaf.asnumpy() * (1 + rng.choice([-2.4e-7, 2.4e-7], leaf.shape)), leaf.dtype)

    return lambda args: mapped(nudge, args)


def arrays_for(op, args):
    return mapped(lambda arg: plain(arg.value) if isinstance(arg, Input) else arg, bind(op, args).args)


def check_agreement(cls, sample, got, want):
    """Equal but for rounding: within 1e-4 of the largest value, or what 2 ulps in the inputs do."""
    op = cls(**sample.attributes)
    if not isinstance(op, Structural):
        with np.errstate(all="ignore"):
            admitted = op.admits(got[0], *arrays_for(op, sample.tensors(op)))
        if admitted is not None:
            assert admitted
            return
    nearby = None
    for i, (a, b) in enumerate(zip(flat(got), flat(want), strict=True)):
        if not is_inexact(b):
            assert_same(a, b)
            continue
        with np.errstate(all="ignore"):
            a, b = a.astype(np.complex128), b.astype(np.complex128)
            error = np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, np.nan_to_num(abs(a - b), nan=np.inf))
            allowed = 1e-4 * abs(b[np.isfinite(b)]).max(initial=0) + 1e-37
            if (error > allowed).any():
                rng = np.random.default_rng(0)
                nearby = nearby or [flat(run(cls, sample, vm.precise, nudged(rng))) for _ in range(4)]
                allowed += 16 * max(np.nan_to_num(abs(other[i] - b), posinf=1e300).max() for other in nearby)
            assert (error <= allowed).all(), (
                f"result {i}: {a[error > allowed][:4]} against {b[error > allowed][:4]}"
            )


def check_sample(cls, dtype, flavour, sample):
    if sample.why:
        with pytest.raises((TypeError, ValueError, IndexError), match=cls.__name__):
            run(cls, sample)
        return
    op, types, result = check_types_and_inputs(cls, sample)
    if dtype is not main_dtype(cls):
        return
    if flavour == "plain":
        check_open_sizes(op, types, result)
        check_agreement(
            cls, sample, run(cls, sample, change=lambda args: mapped(strided, args)), run(cls, sample)
        )
    if dtype.kind in "fc":
        check_agreement(cls, sample, run(cls, sample), run(cls, sample, vm.precise))


@each(OPS)
def test_samples_obey_the_laws(cls):
    """Types, untouched inputs, refusals, layout and precision. Warnings are errors throughout the suite."""
    assert samples(cls)
    for dtype, flavour, sample in samples(cls):
        try:
            check_sample(cls, dtype, flavour, sample)
        except BaseException:
            print(dtype.name, flavour, sample)
            raise


@each(OPS)
def test_an_op_is_fully_declared(cls):
    assert cls.__doc__
    assert (vm.bfloat16 in cls.dtypes) == (vm.float16 in cls.dtypes)
    assert issubclass(cls, Gradient) or not re.search(r"Grad(?!ient)|Backprop|Backward", cls.__name__)


def varied_tensors(cls, forward):
    """For each result of a gradient, the position of its argument in the forward op, and that tensor."""
    for position in varied(cls):
        yield from ((position, x) for x in flat(None if position is None else forward.args[position]))


def projected(cls, forward, position, x, change):
    """`sum(dy * y)` with a change to `x`, which is one argument of the forward op or an item of it."""
    args = list(forward.args)
    args[position] = mapped(lambda leaf: x + change if leaf is x else leaf, args[position])
    args = mapped(lambda leaf: vm.Tensor(leaf) if isinstance(leaf, np.ndarray | np.generic) else leaf, args)
    op = type(forward.op)(**forward.op.attributes)  # only a new op draws the same random mask again
    y = plain(op(*args))
    if flat(y)[0].dtype == np.float32:  # an op that always rounds to float32
        y = op.compute(*(np.asarray(arg) for arg in args))
    y = differentiated(cls, y)
    return sum((part * dy).sum() for part, dy in zip(flat(y), flat(forward.dy), strict=True))


@each(GRADIENTS)
def test_a_gradient_agrees_with_finite_differences(cls):
    rng, step, checked = np.random.default_rng(0), 1e-6, 0
    for seed in range(SEEDS or 1):
        for forward, backward in pairs(cls, draw_for(cls, vm.float64, "plain", seed)):
            if cls is ops.IgammaGradA:  # it takes no `dy`
                forward = attrs.evolve(forward, args=backward.args, dy=np.ones_like(forward.dy))
            for (position, x), gradient in zip(varied_tensors(cls, forward), flat(run(cls, backward)[0])):
                if x is None or not x.size:
                    continue
                direction = rng.standard_normal(x.shape)
                up, down = (projected(cls, forward, position, x, h * direction) for h in (step, -step))
                terms = gradient.reshape(x.shape) * direction
                tolerance = 1e-5 * abs(terms).sum() + 1e-8 * (abs(up) + 10)
                assert (up - down) / (2 * step) == pytest.approx(terms.sum(), abs=tolerance), (
                    position,
                    backward,
                )
                checked += 1
    assert checked
