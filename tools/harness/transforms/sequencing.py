"""Calls in a row, for what a kernel remembers: a cache with a poor key, a buffer or a generator."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....vm.errors import Refusal
from ....vm.values.dtypes import HALVES, DType, cast
from ....vm.values.trees import mapped
from ..cases.described import AnyTensor, Described, Drawn, Picked
from ..cases.recipes import made, reseeded, tensors_of, with_tensors
from ..cases.values import arrays_in
from ..judging.oracle import Oracle, is_drawn
from ..judging.sequences import DIFFERENT
from ..judging.statistics import ENOUGH
from ..resizing.groups import known_size
from ..resizing.resizable import Resizable
from ..resizing.validity import answer_to, is_valid
from .bases import Bases, is_free, is_logical

_MOST_RECALLED = 10


def sequence(*calls: Case) -> Case:
    return attrs.evolve(calls[-1], before=calls[:-1])


def least_elements(bases: Bases) -> int:
    """The elements that a call needs. Equal draws are evidence only if they are many."""
    return 8 * DIFFERENT if is_drawn(bases.op) else 24


def _typical(bases: Bases, count: int) -> list[Resizable]:
    """Small calls, but not so small that a wrong result could be right by chance."""
    least = least_elements(bases)
    light = sorted(bases.shuffled(bases.plain), key=lambda base: base.weight(base.sizes) > 3500)
    light = [base for base in light if _result_count(base)] or light
    light[:1] = light[:1] and [max(light, key=lambda base: min(_result_count(base), 4))]
    # Picked data changes with its seed only along an axis that has grown.
    return [
        bases.grown(base, least if is_free(base.case) else max(least, 2 * base.largest(base.sizes)))
        for base in light[:count]
    ]


def _result_count(base: Resizable) -> int:
    return sum(known_size(result) > 0 for result in base.results(base.sizes) or ())


def repeated(bases: Bases, large: list[Case]) -> Iterator[Case]:
    """The same call again, then with other data, and then at other sizes.

    A kernel may keep a buffer or its weights only if they are large, so one of `large` is made twice too.
    """
    for base in _typical(bases, 3 if bases.is_main else 1):
        same = bases.fresh(base)
        yield sequence(same, same, bases.fresh(base), same)
        calls = [bases.fresh(base, sizes) for sizes in _other_sizes(bases, base)]
        if calls:
            yield sequence(same, *calls, same)
    yield from (after_other_data(case, bases.next_seed()) for case in large[:1])


def after_other_data(case: Case, seed: int) -> Case:
    return sequence(reseeded(case, seed), case)


def recalled(bases: Bases) -> Iterator[Case]:
    """The op's own samples from small to large, each followed by a call of its shapes with other data.

    That reaches the options, results and computed inputs that the calls of `repeated` lack.
    """
    if not bases.is_main or bases.tile > 1 or is_drawn(bases.op):
        return
    # On plain data, a comparison may give the same result every time.
    flavour = "ties" if "ties" in bases.flavours else "plain"
    twins = {_form(case): case for case in bases.samples(flavour, are_twins=True)}
    samples = [case for case in bases.shuffled(bases.samples()) if case.size < 3000][:_MOST_RECALLED]
    pairs = ((case, twins.get(_form(case))) for case in sorted(samples, key=lambda case: case.size))
    if calls := [call for pair in pairs for call in pair if call]:
        yield sequence(*calls)
    logical = (base for base in bases.shuffled(bases.plain) if is_logical(base) and bases.takes("lone"))
    for base in islice(logical, 2):
        lone = bases.fresh(base, flavour="lone")
        yield sequence(bases.fresh(base), _zeroed(made(lone)), lone)
    yield from _retyped_samples(bases, samples)


def _zeroed(case: Case) -> Case:
    return with_tensors(case, (np.zeros_like(x) if x.dtype.name == case.dtype else x for x in case.arrays()))


def _retyped_samples(bases: Bases, samples: list[Case]) -> Iterator[Case]:
    """The sample with the most results, first in other dtypes, if `retyped` had none with as many."""

    def results(case: Case) -> int:
        return sum(x.size > 0 for x in arrays_in(getattr(answer_to(case), "result", ())))

    if samples and not all(is_free(base.case) and _result_count(base) == 1 for base in bases.plain):
        case = max(samples, key=results)
        pairs = ((_in_dtype(case, bases.dtype, other), case) for other in _confusable(bases))
        yield from (sequence(*pair) for pair in pairs if is_valid(pair[0]))


def _form(case: Case) -> str:
    return repr((case.attributes, [x.shape for x in case.arrays()]))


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
    typical = _typical(bases, 3) if bases.is_main else []
    for other in _confusable(bases) if typical else ():
        pairs = ((_in_dtype(case, bases.dtype, other), case) for case in map(bases.fresh, typical))
        if pair := next((pair for pair in pairs if is_valid(pair[0])), None):
            yield sequence(*pair)


def _confusable(bases: Bases) -> list[DType]:
    own, others = bases.dtype, [each for each in bases.op.dtypes if each is not bases.dtype]
    same_size = [each for each in others if each.itemsize == own.itemsize]
    same_kind = [each for each in others if each.kind == own.kind and each not in same_size]
    return [*same_size[:3], *same_kind[:3]]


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


def pooled(bases: Bases) -> Iterator[Case]:
    """One call many times with new data, if even a large call has too few results to show a bias."""
    if bases.dtype not in HALVES or is_drawn(bases.op):
        return
    for base in _typical(bases, 2):
        if any(isinstance(x, Described) for x in tensors_of(base.case)) and _has_few_values(bases, base):
            yield sequence(*(reseeded(base.case, bases.next_seed()) for _ in range(2 * ENOUGH)))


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
