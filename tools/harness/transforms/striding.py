"""Inputs that are views, and one tensor given twice."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import attrs

from ....ops.base import Gradient
from ....ops.base.case import Case
from ....ops.base.naming import named, with_synonyms
from ....vm.primitive import Structural
from ....vm.values.trees import leaves
from ..cases.layouts import STRIDED, steps_of
from ..cases.recipes import Drawn, as_recipe, is_recipe, made, tensors_of
from .bases import Bases, is_free

_EACH = 2
"""How many samples get each layout."""


def strided(bases: Bases, larger: list[Case]) -> Iterator[Case]:
    """Each layout on all inputs of a call, and on each input alone. `larger` has some long recipes."""
    if issubclass(bases.op, Structural):
        return
    small = bases.samples() if bases.tile == 1 else [base.case for base in bases.plain]
    for layout in STRIDED if bases.is_main else bases.shuffled(STRIDED)[:2]:
        showing = [(x, at) for x in bases.shuffled(small) if (at := _showing(x, layout))]
        # The most tensors first, so that each optional one is reached.
        chosen = sorted(showing, key=lambda pair: -len(pair[1]))[:1] + showing[: _EACH - 1]
        chosen += [
            (x, at) for x in bases.shuffled(larger)[: bases.draw.flag()] if (at := _showing(x, layout))
        ]
        for case, at in chosen:
            yield attrs.evolve(case, layouts=dict.fromkeys(at, layout))
        for case, at in showing[-1:]:
            if len(at) > 1:
                yield attrs.evolve(case, layouts={bases.choice(at): layout})
    if "ties" not in bases.op.omits or bases.op.random:
        yield from _broadcast(bases, small)
        yield from _twice(bases, small)


def _inputs(case: Case) -> dict[int, Any]:
    """The tensors that the op does not write, by their numbers."""
    case = made(case) if case.dy else case
    written = case.primitive().access.written(case.args)
    return {i: x for i, x in enumerate(tensors_of(case)) if not any(x is each for each in leaves(written))}


def _showing(case: Case, layout: str) -> list[int]:
    """The tensors that this layout would not leave packed."""

    def shows(shape: Any) -> bool:
        (strides, _), (packed, _) = steps_of(shape, layout), steps_of(shape, "packed")
        return layout == "offset" or any(n > 1 and a != b for n, a, b in zip(shape, strides, packed))

    return [i for i, x in _inputs(case).items() if x.shape and shows(x.shape)]


def _repeatable(bases: Bases, case: Case) -> dict[int, Any]:
    """The inputs whose data may repeat, since no other data depends on it."""
    inputs = _inputs(case)
    if issubclass(bases.op, Gradient):
        call = made(case)
        dy = with_synonyms(named(bases.op, call)).get("dy")
        return {i: inputs[i] for i, x in enumerate(call.arrays()) if x is dy and i in inputs}
    recipe = case if is_recipe(case) else as_recipe(case, 0)
    drawn = tensors_of(recipe) if is_free(recipe) else ()
    return {
        i: x
        for i, x in enumerate(drawn)
        if i in inputs and isinstance(x, Drawn) and "sorted" not in x.source.rules
    }


def _broadcast(bases: Bases, small: list[Case]) -> Iterator[Case]:
    """Each input along its first and its last axis, at the highest rank and at another."""
    seen = set()
    for case in bases.shuffled(small):
        for i, x in _repeatable(bases, case).items():
            long = [axis for axis, n in enumerate(x.shape) if n > 1]
            for end, axis in enumerate(long[:1] + long[1:][-1:]):
                if (key := (min(i, 4), end, len(long) > 1)) not in seen:
                    seen.add(key)
                    yield attrs.evolve(case, layouts={i: f"broadcast {axis}"})


def _twice(bases: Bases, small: list[Case]) -> Iterator[Case]:
    """Each pair of inputs that are drawn alike and can have one shape."""
    seen = []
    squares = (
        []
        if bases.stated_op is not bases.op
        else [bases.fresh(base, _square(bases, base)) for base in bases.plain]
    )
    for case in bases.shuffled(small) + squares:
        for (i, x), (j, y) in combinations(list(_repeatable(bases, case).items())[:5], 2):
            is_alike = (x.dtype, x.shape, x.source) == (y.dtype, y.shape, y.source)
            if is_alike and x.size > 1 and seen.count((i, j)) < _EACH:
                seen.append((i, j))
                yield attrs.evolve(case, layouts={j: f"same as {i}"})


def _square(bases: Bases, base: Any) -> Any:
    sizes = base.sizes
    for group in base.groups if len(tensors_of(base.case)) > 1 else ():
        sizes = group.moved(sizes, bases.aligned(4)) or sizes
    return sizes if base.elements(sizes) < 50_000 and base.results(sizes) is not None else base.sizes
