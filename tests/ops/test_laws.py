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
from opvm.ops.base import Elementwise, Gradient, Op, Structural
from opvm.ops.base.gradient import differentiated, pairs, varied
from opvm.ops.base.sampling import draw_for, flavours_of, samples_of
from opvm.registry import reference
from opvm.tools.backends import Backend
from opvm.tools.generators.index import builtin_ops
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.workers.worker import answers
from opvm.tools.testing import compare
from opvm.vm.values.meta import UNKNOWN
from opvm.vm.values.tensor import meta_of, wrap
from opvm.vm.values.trees import leaves, mapped
from support.values import assert_same, each, flat, plain

SEEDS = int(os.environ.get("OPVM_SEEDS", 0))
OPS = builtin_ops()
GRADIENTS = [op for op in OPS if issubclass(op, Gradient)]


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
    """The result and the written arguments of a new op on new tensors, from a fixed random state."""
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
    kept = {id(leaf._root()) for leaf in leaves(result) if isinstance(leaf, vm.Tensor)}
    passed = {*map(id, leaves(op.access.passed_on(args)))}
    assert op.views_eagerly or kept & {*map(id, leaves(args))} <= passed, "a tensor is passed on undeclared"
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
    if not isinstance(leaf, vm.Tensor) or not leaf.shape or leaf.size >= 2**22:
        return leaf
    array = np.repeat(leaf._array.T, 2, axis=-1)[..., ::2].T
    array.flags.writeable = False
    return leaf.assign_value(wrap(array))


class Builtin(Backend):
    def __init__(self, change=lambda leaf: leaf):
        self.change = change

    def names(self):
        return reference.names()

    def run(self, op, args):
        return op(*mapped(self.change, args))


def check_judged(sample, backend):
    """The built-in passes as a kernel would, with nothing excused but what float64 and rounding explain."""
    vm.set_seed(0)
    outcome = judge(sample, answers(backend, sample)[0], is_strict=True)
    assert outcome.kind == "pass", outcome.message


def check_sample(cls, dtype, flavour, sample):
    if sample.why:
        with pytest.raises((TypeError, ValueError, IndexError), match=cls.__name__) as refusal:
            run(cls, sample)
        is_miscounted = re.search(r": takes .* arguments? \(|it is called as", str(refusal.value))
        assert not is_miscounted or re.search("missing|nothing|argument", sample.why), "refused by accident"
        return
    op, types, result = check_types_and_inputs(cls, sample)
    if dtype is not main_dtype(cls):
        if cls.admits is not Op.admits:
            check_judged(sample, Builtin())
        return
    if flavour == "plain":
        check_open_sizes(op, types, result)
        check_judged(sample, Builtin(strided))
    elif dtype.kind in "fc":
        check_judged(sample, Builtin())


@each(OPS)
def test_samples_obey_the_laws(cls):
    """Types, untouched inputs, refusals, layout and precision. Warnings are errors throughout the suite."""
    has_valid = any(dtype is main_dtype(cls) and not sample.why for dtype, _, sample in samples(cls))
    assert has_valid or cls.__name__ in ("ForiLoop", "Partial", "Raise", "Scan", "WhileLoop")
    for dtype, flavour, sample in samples(cls):
        try:
            check_sample(cls, dtype, flavour, sample)
        except BaseException:
            print(dtype.name, flavour, sample)
            raise


def as_complex(leaf):
    return leaf.astype(np.complex64) if isinstance(leaf, np.ndarray) and leaf.dtype == np.float32 else leaf


@each([op for op in OPS if issubclass(op, Elementwise) and {vm.float32, vm.complex64} <= set(op.dtypes)])
def test_the_complex_form_of_a_function_extends_its_real_form(cls):
    for sample in samples_of(cls, vm.float32):
        if sample.why or any(arg in ("floor", "trunc") for arg in sample.args if isinstance(arg, str)):
            continue
        real = flat(run(cls, sample)[0])[0]
        extended = flat(run(cls, attrs.evolve(sample, args=mapped(as_complex, sample.args)))[0])[0]
        defined = np.isfinite(real)
        compare(extended[defined], real[defined].astype(extended.dtype), atol=1e-5)


@each(OPS)
def test_an_op_is_fully_declared(cls):
    assert cls.__doc__
    assert (vm.bfloat16 in cls.dtypes) == (vm.float16 in cls.dtypes)
    assert issubclass(cls, Gradient) or not re.search(
        r"(?<!Accu)Grad(?!ient)|Backprop|(?<!Hook)Backward", cls.__name__
    )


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
    if flat(differentiated(cls, y))[0].dtype == np.float32:  # an op that always rounds to float32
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
