"""Guesses how far the indices of a call may reach. Only the reference can confirm a guess."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ....ops.base.case import Case
from ....ops.base.draw import Source
from ....ops.base.naming import named
from ....registry import reference
from ....vm.values.trees import leaves
from ..cases.described import AnyTensor, Drawn

Bounds = tuple[int, ...]
_LONGEST_SHAPE = 16


def are_indices(x: Any) -> bool:
    return isinstance(x, Drawn) and x.source.kind in ("indices", "coordinates")


def guesses(call: Case, x: Drawn, examples: Sequence[tuple[Case, Source]]) -> list[Bounds]:
    """The bounds for `x` among the sizes of `call`, the largest first. `examples` are samples of its kind.

    Before those comes a size that is the bound in every sample, since an op may accept indices beyond it.
    """
    count = (x.shape or (1,))[-1] if x.source.kind == "coordinates" else 1
    own = dict(_runs(call, count))
    seen = [(dict(_runs(sample, len(source.bounds))), source.bounds) for sample, source in examples]
    agreed = [own[key] for key in own if {runs[key] == b for runs, b in seen if key in runs} == {True}]
    ranked = (sorted(group, key=math.prod, reverse=True) for group in (agreed, own.values()))
    return list(dict.fromkeys([*(each for group in ranked for each in group), x.source.bounds, (1,) * count]))


def _runs(call: Case, count: int) -> Iterator[tuple[tuple[str, int | str], Bounds]]:
    """Each `count` sizes in a row, under their argument's name and their place, counted from either end."""
    for name, value in named(reference.primitive(call.op), call).items():
        sizes = _sizes(value)
        for i in range(len(sizes) - count + 1):
            if min(run := tuple(sizes[i : i + count]), default=0) > 0:
                yield from (((name, at), run) for at in (i, i - len(sizes)))
        if count == 1 and isinstance(value, AnyTensor) and len(sizes) > 3 and all(sizes):
            yield (name, "slots"), (sizes[0] * sizes[1],)  # of a paged cache


def _sizes(value: Any) -> list[int]:
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu" and value.size <= _LONGEST_SHAPE:
        return [*value.ravel().tolist(), *value.shape] if value.ndim < 2 else list(value.shape)
    if isinstance(value, AnyTensor):
        return list(value.shape)
    return [leaf for leaf in leaves(value) if type(leaf) is int]
