"""A call with a mistake in it is refused, or happens to be valid. It never trips up `infer` or `compute`.

OPVM_SEEDS=3 spoils far more calls.
"""

import os
import random

import numpy as np
import pytest
from opvm import vm
from opvm.ops.base.case import Case
from opvm.ops.base.sampling import samples_of
from opvm.registry import reference
from opvm.vm.calls.attributes import attribute_types
from opvm.vm.errors import GuardFailed, Refusal

CALLS = 500 * int(os.environ.get("OPVM_SEEDS", 0)) or 24


def spoiled_array(x, rng):
    axis = rng.randrange(x.ndim) if x.ndim else None
    changes = [
        lambda: x[None],
        lambda: x[..., None],
        lambda: x.reshape(-1),
        lambda: np.zeros((), x.dtype),
        lambda: np.zeros_like(x),
        lambda: x.real.astype(rng.choice(["bool", "uint8", "int32", "int64", "float16", "complex64"])),
        lambda: np.full(x.shape, rng.choice([-1, -70, 70, np.nan, np.inf])).astype(x.dtype),
        lambda: rng.choice([None, 2, 1.5, (1, 2), (x, x)]),
    ]
    if x.ndim and x.size:
        changes += [
            lambda: x.take(0, axis),
            lambda: x.take([], axis),
            lambda: x.take([0], axis),
            lambda: x.take(range(-1, x.shape[axis]), axis),
            lambda: np.delete(x, 0, axis),
            lambda: x.T,
        ]
    return np.asarray(new) if isinstance(new := rng.choice(changes)(), np.generic) else new


def spoiled(value, rng):
    if isinstance(value, np.ndarray | np.generic):
        return spoiled_array(np.asarray(value), rng)
    if isinstance(value, tuple | list) and value and rng.random() < 0.9:
        i = rng.randrange(len(value))
        middle = rng.choice([[], [value[i]] * 2, *[[spoiled(value[i], rng)]] * 3])
        return () if rng.random() < 0.1 else (*value[:i], *middle, *value[i + 1 :])
    if type(value) is int and rng.random() < 0.9:
        return rng.choice([0, -1, -9, 9, value - 1, value + 1, 2**70 if rng.random() < 0.2 else 33])
    if type(value) is float and rng.random() < 0.9:
        return rng.choice([0.0, -1.5, 1.0, 7.0, float("nan"), float("inf")])
    return rng.choice(
        [None, "text", 0, 2, -1.5, True, (1, 2), vm.bool_, vm.complex64, np.ones(2, np.float32)]
    )


def spoiled_calls(cls, rng):
    dtypes = [each for each in (vm.float32, vm.int32) if each in cls.dtypes] or cls.dtypes[:1]
    samples = [sample for dtype in dtypes for sample in samples_of(cls, dtype)]
    for sample in rng.choices(samples, k=CALLS):
        args, attributes = list(sample.args), dict(sample.attributes)
        places = [(args, i) for i in range(len(args))] + [(attributes, name) for name in attributes]
        places += [(attributes, name) for name in attribute_types(cls) if name not in attributes][:1]
        for holder, key in rng.sample(places, min(len(places), rng.choice([1, 1, 2]))):
            holder[key] = spoiled(holder[key] if holder is args else holder.get(key), rng)
        yield Case(tuple(args), attributes)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", reference.names())
def test_a_spoiled_call_is_refused_or_answered(name):
    cls = reference.primitive(name)
    for sample in spoiled_calls(cls, random.Random(name)):
        try:
            with vm.limits(elements=10**6, calls=10**4):
                op = cls(**sample.attributes)
                op(*sample.tensors(op))
        except (Refusal, GuardFailed):
            continue
        except BaseException:
            print(sample)
            raise
