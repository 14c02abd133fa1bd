"""Long sums whose terms cancel exactly, whatever they are weighted with.

One tensor is `balanced` along the summed axis, and the others are constant along it. A term and its negative
round alike, so an honest kernel is exact even if it rounds each term to a half, as attention does. A total in
half precision is not. The data may lie outside the op's domain, so such a call counts only if the kernel is
right on the same terms in a random order, where no total grows large.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

import attrs
import numpy as np

from ....ops.base import Elementwise
from ....ops.base.case import Case, Incoming
from ....ops.base.draw import Source
from ....vm.values.dtypes import HALVES
from ..cases.described import Described, Drawn, Picked
from ..cases.recipes import tensors_of, with_tensors
from ..cases.values import arrays_in
from ..judging.tolerance import widened
from ..resizing.groups import known_size
from ..resizing.resizable import Resizable
from ..resizing.slots import Group
from ..resizing.validity import answer_to
from .stretching import Stretcher

_SHAPES = ((12_288 + 37, 0), (4096 + 37, 3))
"""The number of terms, and the least size of the other axes."""
_LONG = 500
TRIED_OUT = 512 + 37
"""A length at which it costs little to find out whether any terms cancel."""
_MOST_TENSORS = 3
_MOST_TRIES = 24
_TRIES_OF_A_KIND = 3


def cancelling(stretcher: Stretcher) -> Iterator[Case]:
    """Such calls along each set of axes that a result is summed along."""
    bases, tries, done = stretcher.bases, Counter[Any](), set[Any]()
    if bases.dtype not in HALVES or issubclass(bases.op, Elementwise):
        return
    for (terms, beside), (base, group) in product(_SHAPES, bases.members() * 2):
        kind = terms, frozenset(base.places(group)) or (base.place_of(group.anchor), group.anchor.at)
        is_spent = tries[kind] == _TRIES_OF_A_KIND or tries[terms] == _MOST_TRIES
        if kind not in done and not is_spent and _may_be_summed(base, group):
            tries.update([kind, terms])
            long = stretcher.call([(base, group)], min(terms, bases.longest), None, beside)
            for case in cancelled(long) if long else ():
                done.add(kind)
                yield case


def cancelled(case: Case) -> Iterator[Case]:
    """Variants of a recipe that has a long axis, each with another tensor whose terms cancel along that."""
    tensors = tensors_of(case)
    level = attrs.evolve(with_tensors(case, map(_level, tensors)), flavour="balanced")
    floats = [i for i, x in enumerate(tensors) if _is_long(x) and x.dtype.name == case.dtype]
    if case.dy:
        variants = [attrs.evolve(level, dy=Incoming("balanced", case.dy.seed + more)) for more in (0, 1)]
        yield from variants[:1] if _cancels(*variants) else ()
        return
    for i in floats[::-1][:_MOST_TENSORS]:
        seed, zeros = getattr(tensors[i], "seed", 0), _drawn_as(level, i, Source("between", (0, 0)), 0)
        variants = [_drawn_as(level, i, Source("balanced"), seed + more) for more in (0, 1)]
        yield from variants[:1] if _cancels(*variants, zeros=zeros) else ()


def shuffled(case: Case) -> Case:
    """The same terms in a random order."""

    def mixed(x: Any) -> Any:
        return x.take(np.random.default_rng(0).permutation(max(x.shape)), np.argmax(x.shape))

    return with_tensors(case, (mixed(x) if _is_long(x) else x for x in case.arrays()))


def _may_be_summed(base: Resizable, group: Group) -> bool:
    """Whether some result does not grow with the group. Those of a gradient are the forward inputs."""
    if base.case.dy:
        spreads = not base.tensor_leaves or set(base.tensor_leaves) - {x.leaf for x in group.slots}
        return bool(spreads) and base.changes_result(group)
    larger = group.moved(base.sizes, 12 * base.sizes[group.anchor]) or base.sizes
    before, after = (map(known_size, base.results(sizes) or ()) for sizes in (base.sizes, larger))
    return any(old == new for old, new in zip(before, after))


def _drawn_as(case: Case, i: int, source: Source, seed: int) -> Case:
    tensors = tensors_of(case)
    return with_tensors(
        case, [*tensors[:i], Drawn(tensors[i].dtype, tensors[i].shape, source, seed), *tensors[i + 1 :]]
    )


def _cancels(one: Case, other: Case, *, zeros: Case | None = None) -> bool:
    """Whether some result is the same for two balanced calls. It must be 0 for zeros, as any gradient is.

    Else the terms have a part in common, and a term and its negative do not round alike.
    """
    pairs = enumerate(zip(*map(_results, (one, other))))
    with np.errstate(invalid="ignore"):
        alike = [
            i
            for i, (a, b) in pairs
            if a.size and a.shape == b.shape and abs(a - b).max() < abs(a).max() / 100
        ]
    if not (alike and zeros):
        return bool(alike)
    return any(i in alike and not x.any() for i, x in enumerate(_results(zeros)))


def _results(case: Case) -> list[Any]:
    answer = answer_to(case)
    return list(map(widened, arrays_in((answer.result, answer.after)))) if answer else []


def _is_long(x: Any) -> bool:
    return max(x.shape, default=0) > _LONG


def _level(x: Any) -> Any:
    """The tensor with one slice repeated along its long axis, unless its values must differ."""
    source = x.source if isinstance(x, Drawn) else Source("plain")
    must_differ = source.is_group_list or source.kind == "numbered" or "unique" in source.rules
    if must_differ or not (isinstance(x, Described) and _is_long(x)):
        return x
    one = attrs.evolve(x, shape=tuple(n if n <= _LONG else 1 for n in x.shape))
    return Picked(one.made(), x.shape, x.seed)
