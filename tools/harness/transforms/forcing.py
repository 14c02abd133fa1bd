"""Broadcast inputs and one tensor given twice, on data that may then lie outside the op's domain.

A gradient's inputs, for one, no longer fit each other. So such a call counts only if the kernel is right on
packed tensors with the same data: it tests the layout and nothing else.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, product
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise, Gradient
from ....ops.base.case import Case
from ....vm.errors import Refusal
from ..cases.recipes import made, with_tensors
from ..resizing.validity import is_valid
from .bases import Bases
from .striding import input_shapes, is_alike, showing

FORCED = "forced"
_MOST_TENSORS = 12
_MOST_PAIRS = 32
_TRIES = 4


def forced(bases: Bases) -> Iterator[Case]:
    """Each input broadcast, in two flavours of data, and each pair of inputs that can be one Tensor."""
    done, tried = set[Any](), Counter[Any]()
    for case in _small_calls(bases) if bases.is_main else ():
        inputs, arrays = list(input_shapes(case))[:_MOST_TENSORS], case.arrays()
        inputs = [i for i in inputs if not _must_differ(bases, case, i)]
        variants: list[tuple[Any, list[Any], dict[int, str]]] = [
            (
                (i, "ties" if case.flavour == "ties" else "plain"),
                arrays,
                {i: f"broadcast {bases.choice(long)}"},
            )
            for i in inputs
            if (long := [axis for axis, n in enumerate(arrays[i].shape) if n > 1])
        ]
        variants += [
            ((i, layout), arrays, {i: layout})
            for layout in ("transposed", "offset")
            for i in showing(layout, {i: arrays[i].shape for i in inputs if len(arrays) > 1})
        ]
        pairs = [(i, j) for i, j in combinations(inputs, 2) if is_alike(arrays[i], arrays[j])]
        for (i, j), side in product(bases.shuffled(pairs)[:_MOST_PAIRS], (0, 1)):
            twice = [arrays[(i, j)[side]] if k == i else x for k, x in enumerate(arrays)]
            variants.append(((i, j), twice, {j: f"same as {i}"}))
        for key, tensors, layouts in variants:
            if key not in done and tried[key] < _TRIES:
                tried[key] += 1
                variant = made(attrs.evolve(with_tensors(case, tensors), layouts=layouts))
                if is_valid(variant):
                    done.add(key)
                    yield variant


def packed(case: Case) -> Case:
    """The same data, in tensors of their own."""
    return attrs.evolve(with_tensors(case, [x.copy() for x in case.arrays()]), layouts={})


def _small_calls(bases: Bases) -> Iterator[Case]:
    """Samples, and then calls whose sizes are all equal, so that more tensors have one shape."""
    flavours = [each for each in ("plain", "ties") if each in bases.flavours]
    samples = [x for each in flavours for x in bases.shuffled(bases.samples(each)) if x.size < 3000]
    yield from sorted(samples, key=lambda case: case.size < 12) if bases.tile == 1 else ()
    for base in bases.shuffled([each for each in bases.plain if len(each.tensor_leaves) > 1])[:6]:
        with suppress(Refusal):
            yield made(bases.fresh(base, bases.squared(base)))
    for case in [x for x in samples if len(x.arrays()) > 1 and x.flavour == "plain" and bases.tile == 1][:8]:
        if is_valid(cubes := with_tensors(case, (np.resize(x, (2,) * x.ndim) for x in case.arrays()))):
            yield cubes
    # A gradient's `dy` has the shape of its input only with some options.
    if issubclass(bases.op, Gradient) and bases.tile == 1 and not issubclass(bases.stated_op, Elementwise):
        for flavour in [each for each in ("spread", "large", "offset", "wide") if each in bases.flavours]:
            yield from (x for x in bases.samples(flavour) if x.size < 3000)


def _must_differ(bases: Bases, case: Case, i: int) -> bool:
    """Whether a tensor may hold the places of writes, of which any could win if they repeat."""
    x, source = case.arrays()[i], case.sources[i] if case.sources else None
    if source:
        return "unique" in source.rules
    return x.dtype.kind in "iu" and x.dtype.name != case.dtype and not issubclass(bases.op, Gradient)
