"""Inputs that are views, and one tensor given twice."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations, islice
from typing import Any

import attrs
import numpy as np

from ....ops.base import Gradient
from ....ops.base.case import Case
from ....ops.base.draw import FLAVOURS
from ....ops.base.naming import named, with_synonyms
from ....vm.errors import Refusal
from ....vm.values.meta import Shape
from ....vm.values.trees import leaves
from ...abi.arguments import writes_views
from ..cases.described import Drawn, Picked
from ..cases.layouts import STRIDED, steps_of
from ..cases.recipes import elements, made, stated, tensors_of, with_tensors
from ..resizing.resizable import Resizable
from ..resizing.slots import Sizes
from ..resizing.validity import is_valid
from .bases import Bases

_MOST_PAIRS = 24
_TOO_LARGE = 2**22
"""A tensor with so many elements, such as a fixed causal mask, takes too long to lay out."""


def strided(bases: Bases, broad: list[Case], long: list[Case]) -> Iterator[Case]:
    """Each layout on all inputs of a call at once, and on one alone, also in some larger calls."""
    samples = [*(bases.samples() if bases.tile == 1 else ()), *(base.case for base in bases.plain[-4:])]
    small, large = ([(x, shapes) for x in cases if (shapes := input_shapes(x))] for cases in (samples, broad))
    for layout in STRIDED if bases.is_main else bases.shuffled(STRIDED)[:2]:
        seen: set[tuple[int, int]] = set()
        for case, shapes in bases.shuffled(small):
            at = showing(layout, shapes)
            # A kernel has its own path for a vector or a matrix.
            if new := {(min(i, 8), min(len(shapes[i]), 3 if bases.is_main else 1)) for i in at} - seen:
                if len(at) > 1 and not seen:
                    yield attrs.evolve(case, layouts={bases.choice(at): layout})
                seen |= new
                yield attrs.evolve(case, layouts=dict.fromkeys(at, layout))
        views = (
            attrs.evolve(x, layouts=dict.fromkeys(at, layout))
            for x, shapes in bases.shuffled(large)
            if (at := showing(layout, shapes))
        )
        yield from islice(views, 1)
    for case in bases.shuffled([x for x in long if 65_536 < elements(x) < 300_000])[: bases.is_main]:
        shapes = input_shapes(case)
        layout = next((each for each in bases.shuffled(STRIDED[:-1]) if showing(each, shapes)), "offset")
        yield attrs.evolve(case, layouts=dict.fromkeys(showing(layout, shapes), layout))


def all_views(case: Case) -> Iterator[Case]:
    """The call with its inputs transposed, or else with gaps. Nothing if no input can be a view."""
    shapes = input_shapes(case)
    if layouts := {i: x for x in ("every other", "transposed") for i in showing(x, shapes)}:
        yield attrs.evolve(case, layouts=layouts)


def mixed(bases: Bases) -> Iterator[Case]:
    """Inputs that are all views, each with other strides."""
    cases = (bases.fresh(base, bases.squared(base)) for base in bases.shuffled(bases.plain) if bases.is_main)
    several = (
        (case, shapes) for case in cases if len(showing("transposed", shapes := input_shapes(case))) > 1
    )
    for turn, (case, shapes) in enumerate(islice(several, 2)):
        kinds = ("transposed", "narrowed", "every other")
        yield attrs.evolve(case, layouts={i: kinds[(i + turn) % 3] for i in showing("offset", shapes)})


def written(bases: Bases) -> Iterator[Case]:
    """Each layout on the tensor that an op writes in place."""
    if not writes_views(bases.op.__name__):
        return
    squared = (bases.fresh(base, bases.squared(base)) for base in bases.shuffled(bases.plain))
    calls = list(map(made, islice(filter(is_valid, squared), 6)))
    for layout in STRIDED if bases.is_main else bases.shuffled(STRIDED)[:2]:
        views = (
            attrs.evolve(case, layouts=dict.fromkeys(at, layout))
            for case in bases.shuffled(calls)
            if (at := showing(layout, {i: x.shape for i, x in _written(case).items() if x.size > 1}))
        )
        yield from islice(views, 1 + bases.is_main)


def input_shapes(case: Case) -> dict[int, Shape]:
    """The shapes of the tensors that the op does not write, by their numbers."""
    try:
        case = made(case) if case.dy else case
    except Refusal:
        return {}
    writes = _written(case)
    return {i: x.shape for i, x in enumerate(tensors_of(case)) if i not in writes and x.size < _TOO_LARGE}


def _written(case: Case) -> dict[int, Any]:
    """The tensors that the op writes, by their numbers."""
    targets = leaves(case.primitive().access.written(case.args))
    return {i: x for i, x in enumerate(tensors_of(case)) if any(x is each for each in targets)}


def showing(layout: str, shapes: dict[int, Shape]) -> list[int]:
    """The tensors that would differ from packed ones in this layout."""

    def shows(shape: Shape) -> bool:
        (strides, _), (packed, _) = steps_of(shape, layout), steps_of(shape, "packed")
        return layout == "offset" or any(n > 1 and a != b for n, a, b in zip(shape, strides, packed))

    return [i for i, shape in shapes.items() if shape and shows(shape)]


def repeating(bases: Bases) -> Iterator[Case]:
    """Each input broadcast along its first and its last axis, and each pair of inputs as one Tensor."""
    seen: Counter[Any] = Counter()
    for case in _with_repeats(bases):
        inputs, arrays = input_shapes(case), case.arrays()
        long = {
            i: [axis for axis, n in enumerate(shape) if n > 1] for i, shape in inputs.items() if all(shape)
        }
        found: dict[tuple[Any, ...], dict[int, str]] = {
            (i, axis == long[i][0], len(long[i]) > 1): {i: f"broadcast {axis}"}
            for i in list(long)[:12]
            for axis in long[i][:1] + long[i][-1:]
            if (arrays[i] == arrays[i].take([0], axis)).all()
        }
        for i, j in combinations(list(inputs)[:10], 2):
            if is_alike(arrays[i], arrays[j]) and (arrays[i] == arrays[j]).all():
                found[i, j, arrays[i].size > 1, "twice"] = {j: f"same as {i}"}
        for key, layouts in found.items():
            if not seen[key] and sum(each[-1] == "twice" for each in seen) < _MOST_PAIRS:
                seen[key] += 1
                yield attrs.evolve(case, layouts=layouts)


def _with_repeats(bases: Bases) -> Iterator[Case]:
    """Small calls in which a tensor is constant along an axis, or two tensors are equal."""
    tried: Counter[Any] = Counter()
    for base in bases.shuffled(bases.plain):
        if base.elements(base.sizes) > 3000 * bases.tile:
            continue
        sizes = bases.squared(base)
        squared = bases.fresh(base, sizes)
        changes = [(squared, change) for change in _constant_axes(bases, base, sizes)]
        changes += [(case, change) for case in (squared, base.case) for change in _equal_pairs(case)]
        for case, change in changes:
            if tried[change.key] < 1 + bases.is_main and (bases.is_main or len(tried) < 3):
                tried[change.key] += 1
                with suppress(Refusal):
                    yield change.made(case)
        if issubclass(bases.op, Gradient) and tried["dy"] < 12:
            with suppress(Refusal):
                others = list(_other_dy(bases, made(squared)))
                tried["dy"] += len(others)
                yield from others


@attrs.frozen
class Change:
    key: Any
    """Equal for changes that are alike."""
    constant: dict[int, int] = attrs.Factory(dict)
    """For a tensor, the axis along which it becomes constant."""
    copied: dict[int, int] = attrs.Factory(dict)
    """For a tensor, the one whose data it takes."""

    def made(self, case: Case) -> Case:
        """A gradient's call follows from the changed forward call."""
        layouts = {i: f"broadcast {axis}" for i, axis in self.constant.items()}
        arrays = made(attrs.evolve(stated(case), layouts=layouts)).arrays()
        return made(with_tensors(case, (arrays[self.copied.get(i, i)] for i in range(len(arrays)))))


def _constant_axes(bases: Bases, base: Resizable, sizes: Sizes) -> Iterator[Change]:
    """An axis of one tensor. If the tensors were computed, all that share the axis change together."""
    numbers = {leaf: i for i, leaf in enumerate(sorted(base.tensor_leaves))}
    tensors = tensors_of(base.case)
    if not any(isinstance(x, Picked) for x in tensors):
        together = [[slot] for slot in base.anchors if slot.kind == "axis"]
    else:
        together = [
            [slot for slot in group.slots if slot.kind == "axis"]
            for group in base.groups
            if not group.is_square
        ]
    for slots in filter(None, together):
        places = sorted((numbers[slot.leaf], slot.at) for slot in slots)
        rules = [rule for i, _ in places if isinstance(tensors[i], Drawn) for rule in tensors[i].source.rules]
        is_matrix = (
            "ties" in bases.op.omits
            and not bases.op.random
            and any(at >= len(tensors[i].shape) - 2 for i, at in places)
        )
        if sizes[slots[0]] > 1 and "unique" not in rules and not is_matrix and places[0][0] < 12:
            key = tuple((i, at == 0, at == len(tensors[i].shape) - 1) for i, at in places[:8])
            yield Change(key, constant=dict(places))


def _equal_pairs(case: Case) -> Iterator[Change]:
    """Of two tensors of one type, one takes the data of the other, if that is in its domain."""
    tensors, arrays = tensors_of(case), made(stated(case)).arrays()

    def takes(i: int, j: int) -> bool:
        source, other = (getattr(tensors[k], "source", None) for k in (i, j))
        if source and (source == other or (source.kind in FLAVOURS and not source.rules)):
            return True
        own, new = arrays[i], arrays[j]
        if own.dtype.kind in "iu":  # indices may have to differ
            is_single = not own.ndim or (source and source.kind == "between")
            return bool(is_single and min(own.min(), 0) <= new.min() and new.max() <= own.max())
        # Whether it may be negative, or above 1, is all that is known of its domain.
        is_real = own.dtype.kind != "c"
        return is_real and (new.min() >= 0 or own.min() < 0) and (new.max() <= 1 or own.max() > 1)

    for i, j in combinations(range(min(len(arrays), 10)), 2):
        if is_alike(arrays[i], arrays[j]) and (takes(j, i) or takes(i, j)):
            yield Change((i, j, arrays[i].size > 1), copied={j: i} if takes(j, i) else {i: j})


def _other_dy(bases: Bases, case: Case) -> Iterator[Case]:
    """Nothing depends on `dy`, so it may be constant along an axis, or equal to another input."""
    arrays, dy = case.arrays(), with_synonyms(named(bases.op, case)).get("dy")
    if isinstance(dy, np.ndarray) and dy.size:
        constant = (np.broadcast_to(dy.take([0], axis), dy.shape).copy() for axis in range(dy.ndim))
        for new in [*constant, *(x for x in arrays if x is not dy and is_alike(x, dy))]:
            yield with_tensors(case, (new if x is dy else x for x in arrays))


def is_alike(x: Any, y: Any) -> bool:
    return (x.dtype, x.shape) == (y.dtype, y.shape)
