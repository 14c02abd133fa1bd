"""Calls of any size, made from an op's own samples, for scaling.py.

Stretching repeats each slice, so indices come out heavily duplicated, and their range stays small. Each op
gets one dtype.
"""

import math
import random
from collections.abc import Callable, Iterator
from itertools import count, zip_longest
from typing import Any

import numpy as np
from opvm import vm
from opvm.ops.base.case import Case, call
from opvm.ops.base.gradient import Gradient, pair
from opvm.ops.base.op import Op
from opvm.ops.base.sampling import draw_for, samples_of
from opvm.vm.values.meta import is_known
from opvm.vm.values.trees import leaves, mapped

SIZES = (200, 2_000, 20_000, 200_000)
"""In elements. The last two are compared, or an earlier two if a call grows too costly."""

Slot = tuple[int, int | None]
"""A size in a call: the position of an array among its leaves with an axis, or that of ints with None."""
Growing = Callable[[int], Case]
"""A call for each factor by which it is stretched."""


def apart(n: int) -> np.ndarray:
    """Rows of four corners and a score. No two of these boxes overlap, whereas stretched ones all do."""
    return (np.arange(n)[:, None] + [0, 0, 1, 1, 1]).astype(np.float32)


WRITTEN_OUT: dict[str, Growing] = {
    "Arange": lambda n: call(0, n, 1),
    "Range": lambda n: call(0, n, 1),
    "RangeV2": lambda n: call(*np.array([0, n, 1], np.int32)),
    "InvertPermutation": lambda n: call(np.arange(n)[::-1]),
    "UnravelIndex": lambda n: call(np.arange(n), np.array([n, 3])),
    "DropoutDoMask": lambda n: call(np.ones(128 * n, np.float32), np.ones(16 * n, np.uint8), 0.5),
    "NMSWithMask": lambda n: call(apart(n)),
    "NonMaxSuppressionV3": lambda n: call(apart(n)[:, :4], apart(n)[:, 4], n, 0.5, 0.0),
    "NonMaxSuppressionWithOverlaps": lambda n: call(np.eye(n, dtype=np.float32), apart(n)[:, 4], n, 0.5, 0.0),
    "CombinedNonMaxSuppression": lambda n: call(
        apart(n)[None, :, None, :4], apart(n)[None, :, 4:], n, n, 0.5, 0.0
    ),
    "make_range": lambda n: call(n),
    "shape_mul": lambda n: call((1,) * n),
    "Partial": lambda n: call(print, *range(n)),
    "Format": lambda n: call("{} " * n, *range(n)),
    "Scan": lambda n: call(lambda total, x: (total + x, total), np.float32(0), np.ones(n, np.float32)),
    "ForiLoop": lambda n: call(0, n, lambda _, state: state, (1,) * n),
    "WhileLoop": lambda n: call(lambda s: s[0] < len(s[1]), lambda s: (s[0] + 1, s[1]), (0, (1,) * n)),
}
"""Calls for the ops whose samples cannot be stretched, or become too easy when they are."""


def parts_of(sample: Case) -> tuple[Any, ...]:
    return sample.args, tuple(sample.attributes.values())


def possible_sizes(leaf: Any) -> list[int]:
    """The ints in an int, or in an array that may be a shape."""
    array = np.asarray(leaf) if isinstance(leaf, int | np.ndarray) else np.empty(0)
    return array.ravel().tolist() if array.dtype.kind == "i" and array.size <= 5 else []


def slot_groups(sample: Case) -> Iterator[tuple[int, frozenset[Slot]]]:
    """Sizes, each with a set of places where it occurs and may have to grow together."""
    parts = list(leaves(parts_of(sample)))
    axes = {(i, axis): n for i, x in enumerate(parts) for axis, n in enumerate(getattr(x, "shape", ()))}
    ints = [((i, None), n) for i, leaf in enumerate(parts) for n in possible_sizes(leaf) if n > 1]
    for (i, axis), size in axes.items():
        equal = {slot for slot in axes if axes[slot] == size}
        leading = {(j, other) for j, other in equal if other == axis}
        trailing = {(j, other) for j, other in equal if other - parts[j].ndim == axis - parts[i].ndim}
        for group in (equal, leading, trailing, {(i, axis)}):
            yield size, frozenset(group)
            yield size, frozenset(group | {slot for slot, n in ints if n == size and slot[0] != i})
    yield from ((n, frozenset({slot})) for slot, n in ints)


def stretched(sample: Case, size: int, slots: frozenset[Slot]) -> Growing:
    def grow(factor: int) -> Case:
        positions, rng = count(), np.random.default_rng(0)

        def stretch(leaf: Any) -> Any:
            position = next(positions)
            axes = [axis for i, axis in slots if i == position]
            for axis in axes:
                if axis is None:
                    leaf = leaf + (leaf == size) * leaf * (factor - 1)
                else:
                    leaf = leaf.repeat(factor, axis)
            if set(axes) - {None} and leaf.dtype.kind in "fc":  # so that floats are distinct
                leaf = leaf * rng.uniform(0.9, 1, leaf.shape).astype(leaf.dtype)
            return leaf

        args, values = mapped(stretch, parts_of(sample))
        return call(*args, **dict(zip(sample.attributes, values)))

    return grow


def main_dtype(cls: type[Op]) -> vm.DType:
    return next((each for each in (vm.float32, vm.int64, vm.complex64) if each in cls.dtypes), cls.dtypes[0])


def differentiated(cls: type[Gradient], forward: Growing) -> Growing:
    def grow(factor: int) -> Case:
        found = pair(cls, forward(factor), draw_for(cls, main_dtype(cls), "plain"))
        if found is None:
            raise ValueError("this call has no gradient")
        return found[1]

    return grow


def valid_samples(cls: type[Op]) -> list[Case]:
    return [sample for sample in samples_of(cls, main_dtype(cls)) if not sample.why]


def larger(cls: type[Op]) -> Iterator[Growing]:
    """Ways to enlarge a call's tensors, most of which the op refuses. They take turns among its samples."""
    if cls.__name__ in WRITTEN_OUT:
        yield WRITTEN_OUT[cls.__name__]
    if issubclass(cls, Gradient):
        yield from (differentiated(cls, forward) for forward in larger(cls.of))
    samples = valid_samples(cls)
    rng, seen = random.Random(0), set()
    ways = [[(sample, *group) for group in dict.fromkeys(slot_groups(sample))] for sample in samples]
    for turn in zip_longest(*(rng.sample(each, len(each)) for each in ways[::-1])):
        for sample, size, slots in filter(None, turn):
            key = slots, tuple(np.ndim(leaf) for leaf in leaves(sample.args))
            if key not in seen:
                seen.add(key)
                yield stretched(sample, size, slots)


def lengthened(sample: Case, positions: list[int]) -> Growing:
    def grow(factor: int) -> Case:
        args = (arg * factor if i in positions else arg for i, arg in enumerate(sample.args))
        return call(*args, **sample.attributes)

    return grow


def longer(cls: type[Op]) -> Iterator[Growing]:
    """Ways to give a call more Python values: in all of its sequences, in one, or as further arguments."""
    for sample in valid_samples(cls)[:3]:
        sequences = [i for i, arg in enumerate(sample.args) if isinstance(arg, tuple | list)]
        yield from (lengthened(sample, each) for each in [sequences, *([i] for i in sequences)] if each)
        yield lambda factor, sample=sample: call(*sample.args * factor, **sample.attributes)


def elements(values: Any) -> int:
    """The elements of the tensors among `values`, and one for each other value."""
    return sum(math.prod(x.shape) if isinstance(x, vm.Tensor | vm.MetaTensor) else 1 for x in leaves(values))


def size_of(cls: type[Op], sample: Case) -> int:
    op = cls(**sample.attributes)
    args = sample.tensors(op)
    result = op.result_type(*args)
    return elements((args, result if is_known(result) else op(*args)))


def factors(cls: type[Op], grow: Growing) -> list[int]:
    """The factors that give calls of about the `SIZES`."""
    small, middle, large = (size_of(cls, grow(factor)) for factor in (2, 4, 8))
    if not small < middle < large:
        raise ValueError("the call does not grow")
    power = max(1, round(math.log2((large - middle) / (middle - small))))
    if power > 3:
        raise ValueError("it is a rank that grows")
    unit = (large - middle) / (8**power - 4**power)
    return [max(1, round((size / unit) ** (1 / power))) for size in SIZES]
