"""Calls in a row, for what a kernel remembers: a cache with a poor key, a buffer or a generator."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.op import resizes_itself
from ....vm.errors import Refusal
from ....vm.values.dtypes import HALVES, DType, cast
from ....vm.values.trees import mapped
from ..cases.described import AnyTensor, Described, Drawn, Picked
from ..cases.recipes import made, reseeded, tensors_of, with_tensors
from ..cases.values import arrays_in
from ..judging.oracle import Oracle, is_drawn
from ..judging.sequences import DIFFERENT
from ..judging.statistics import ENOUGH
from ..resizing.resizable import Resizable
from ..resizing.validity import is_valid
from .bases import Bases, has_tied_indices, is_free
from .options import Options

_MOST_NEAR = 32


def _sequence(*calls: Case) -> Case:
    return attrs.evolve(calls[-1], before=calls[:-1])


def _least(bases: Bases) -> int:
    """The elements that a call needs. Equal draws are evidence only if they are many."""
    return 8 * DIFFERENT if is_drawn(bases.op) else 24


def _redrawn(bases: Bases, case: Case) -> Iterator[Case]:
    """With new data in one tensor at a time, as with other weights or another seed."""
    tensors = tensors_of(case)
    for x in tensors[:6] if len(tensors) > 1 and not case.dy else ():
        if isinstance(x, Drawn):
            new = attrs.evolve(x, seed=bases.next_seed())
            yield with_tensors(case, (new if each is x else each for each in tensors))


def _typical(bases: Bases, count: int) -> list[Resizable]:
    """Small calls, but not so small that a wrong result could be right by chance."""
    least = _least(bases)
    light = sorted(bases.shuffled(bases.plain), key=lambda base: base.weight(base.sizes) > 2000)
    # Picked data changes with its seed only along an axis that has grown.
    return [
        bases.grown(base, least if is_free(base.case) else max(least, 2 * base.largest(base.sizes)))
        for base in light[:count]
    ]


def repeated(bases: Bases) -> Iterator[Case]:
    """The same call again, then with other data, and then at other sizes."""
    for base in _typical(bases, 3 if bases.is_main else 1):
        same = bases.fresh(base)
        yield _sequence(same, same, bases.fresh(base), same)
        calls = [bases.fresh(base, sizes) for sizes in _other_sizes(bases, base)]
        if calls:
            yield _sequence(same, *calls, same)


def _other_sizes(bases: Bases, base: Resizable) -> Iterator[Any]:
    """Larger, and then smaller, along each axis. Two axes also trade their sizes, which keeps the total."""
    groups = [group for group in bases.shuffled(base.groups) if not group.room][:3]
    for group in groups:
        if found := base.near(
            base.sizes, group, bases.aligned(base.sizes[group.anchor] + bases.choice((1, 2, 17))), bases.tile
        ):
            yield found[0]
    for first, second in pairwise(groups[:2]):
        half = first.moved(base.sizes, base.sizes[second.anchor])
        traded = half and second.moved(half, base.sizes[first.anchor])
        if traded and base.weight(traded) < 50_000:
            yield traded


def retyped(bases: Bases) -> Iterator[Case]:
    """The same call, first in a dtype of the same size, or of the same kind."""
    own, others = bases.dtype, [each for each in bases.op.dtypes if each is not bases.dtype]
    same_size = [each for each in others if each.itemsize == own.itemsize]
    same_kind = [each for each in others if each.kind == own.kind and each not in same_size]
    typical = _typical(bases, 3) if bases.is_main else []
    for other in [*same_size[:3], *same_kind[:3]] if typical else ():
        pairs = ((_in_dtype(case, own, other), case) for case in map(bases.fresh, typical))
        if pair := next((pair for pair in pairs if is_valid(pair[0])), None):
            yield _sequence(*pair)


def _in_dtype(case: Case, old: DType, new: DType) -> Case:
    def changed(leaf: Any) -> Any:
        if not isinstance(leaf, AnyTensor) or leaf.dtype != old.numpy:
            return new if leaf is old else leaf
        if isinstance(leaf, Drawn):
            return (
                leaf
                if leaf.source.kind in ("indices", "coordinates")
                else attrs.evolve(leaf, dtype=new.numpy)
            )
        return (
            attrs.evolve(leaf, values=cast(leaf.values, new)) if isinstance(leaf, Picked) else cast(leaf, new)
        )

    with np.errstate(all="ignore"):
        args, attributes = mapped(changed, (case.args, case.attributes))
    return attrs.evolve(case, args=args, attributes=attributes, dtype=new.name)


def near(bases: Bases, choices: Options) -> Iterator[Case]:
    """One call, and then the same with each option, and each tensor, in turn a little different."""
    seen = Counter[Any]()
    for i, base in enumerate(
        sorted(bases.shuffled(bases.plain), key=lambda base: -len(choices.of(base.case)))
    ):
        options = choices.of(base.case)
        names = [name for name in options if seen[name, type(options[name])] < 1 + bases.is_main]
        if (i and not names) or i > 16:
            continue
        base = bases.grown(Resizable(base.at(bases.squared(base) if i % 2 else base.sizes)), _least(bases))
        case = bases.fresh(base)
        options, is_tied = choices.of(case), has_tied_indices(case) or resizes_itself(bases.op)
        variants = [
            (name, choices.with_value(case, name, value))
            for name in names
            if not is_tied or type(options[name]) in (float, bool, str)
            for value in choices.neighbours(name, options[name])
        ]
        usable = [(name, variant) for name, variant in variants if choices.is_usable(variant)][:_MOST_NEAR]
        seen.update({(name, type(options[name])) for name, _ in usable})
        calls = [*(variant for _, variant in usable), *([] if i else _redrawn(bases, case))]
        if calls:
            yield _sequence(case, *calls)


def pooled(bases: Bases) -> Iterator[Case]:
    """One call many times with new data, if even a large call has too few results to show a bias."""
    if bases.dtype not in HALVES or is_drawn(bases.op):
        return
    for base in _typical(bases, 2):
        if any(isinstance(x, Described) for x in tensors_of(base.case)) and _has_few_values(bases, base):
            yield _sequence(*(reseeded(base.case, bases.next_seed()) for _ in range(2 * ENOUGH)))


def _has_few_values(bases: Bases, base: Resizable) -> bool:
    """Whether a float result has few distinct elements, even if the call is large along all its axes."""
    sizes = base.sizes
    for group in base.groups:
        sizes = (
            base.near(
                sizes,
                group,
                bases.aligned(min(round(4000 ** (1 / len(base.groups))) + 8, 64, bases.longest)),
                bases.tile,
            )
            or (sizes,)
        )[0]
    try:
        want = Oracle(made(base.at(sizes if base.weight(sizes) < 200_000 else base.sizes))).working
    except Refusal:
        return False
    results = [x for x in arrays_in((want.result, want.after)) if x.dtype.name == bases.dtype.name]
    return any(np.unique(x.view(np.uint16)).size < 2 * ENOUGH for x in results)
