"""Calls in a row, for what a kernel remembers: a cache with a poor key, a buffer or a generator."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import attrs
import numpy as np

from ....ops.base import Op
from ....ops.base.case import Case
from ....ops.base.naming import named
from ....vm.calls.signature import signature_of
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.meta import MetaTensor
from ....vm.values.trees import leaves, mapped
from ..cases.recipes import WHOLE_BITS, AnyTensor, Described, Drawn, reseeded, tensors_of
from ..cases.sizes import Resizable, is_valid, result_types
from ..judging.statistics import ENOUGH
from .bases import Bases, is_free

_ALIKE = {
    dtypes.float16: (dtypes.bfloat16, dtypes.float32),
    dtypes.bfloat16: (dtypes.float16, dtypes.float32),
    dtypes.float32: (dtypes.int32, dtypes.float16, dtypes.float64),
    dtypes.float64: (dtypes.int64, dtypes.float32),
    dtypes.int8: (dtypes.uint8,),
    dtypes.uint8: (dtypes.int8,),
    dtypes.int32: (dtypes.float32, dtypes.uint32, dtypes.int64),
    dtypes.int64: (dtypes.float64, dtypes.int32),
}
"""The dtypes that a key made of a size or a kind would take for each dtype."""
_MOST_NEAR = 24


def _sequence(*calls: Case) -> Case:
    return attrs.evolve(calls[-1], before=calls[:-1])


def _typical(bases: Bases, count: int) -> list[Resizable]:
    """Small samples, but not so small that a wrong result could be right by chance."""
    weights = {base: base.weight(base.sizes) for base in bases.shuffled(bases.plain)}
    least, most = (1000, 30_000) if bases.op.admits is not Op.admits else (520, 1500)
    return sorted(weights, key=lambda base: not least <= weights[base] <= most)[:count]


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


def retyped(bases: Bases, among: Sequence[DType]) -> Iterator[Case]:
    """The same call, first in another dtype."""
    free = [base for base in _typical(bases, 6) if is_free(base.case)]
    for i, other in enumerate(_ALIKE.get(bases.dtype, ()) if free else ()):
        case = bases.fresh(free[i % len(free)])
        if other in among and is_valid(first := _in_dtype(case, bases.dtype, other)):
            yield _sequence(first, case)


def _in_dtype(case: Case, old: DType, new: DType) -> Case:
    def changed(leaf: Any) -> Any:
        if isinstance(leaf, Drawn) and leaf.dtype == old.numpy and leaf.source.kind in ("plain", "between"):
            return attrs.evolve(leaf, dtype=new.numpy)
        return new if leaf is old else leaf

    args, attributes = mapped(changed, (case.args, case.attributes))
    return attrs.evolve(case, args=args, attributes=attributes, dtype=new.name)


class Options:
    """The values that an op's samples give its attributes, and the arguments that are no tensors."""

    def __init__(self, bases: Bases) -> None:
        self._bases, self._names = bases, signature_of(bases.stated_op).names
        self._seen: dict[str, list[Any]] = defaultdict(list)
        for base in bases.plain:
            for name, value in self._of(base.case).items():
                values = [value, not value] if isinstance(value, bool) else [value]
                self._seen[name] += [each for each in values if repr(each) not in map(repr, self._seen[name])]

    def _of(self, case: Case) -> dict[str, Any]:
        given = named(self._bases.stated_op, case).items()
        return {name: x for name, x in given if not any(isinstance(leaf, AnyTensor) for leaf in leaves(x))}

    def _with(self, case: Case, name: str, value: Any) -> Case:
        if name in case.attributes:
            return attrs.evolve(case, attributes=case.attributes | {name: value})
        return attrs.evolve(
            case,
            args=tuple(value if key == name else x for key, x in zip(self._names, case.args))
            + case.args[len(self._names) :],
        )

    def _is_usable(self, case: Case) -> bool:
        results = result_types(case)
        is_small = (
            results is not None
            and sum(x.size for x in results if isinstance(x, MetaTensor) and x.is_known) < 2**20
        )
        return is_small and is_valid(case)

    def crossed(self) -> Iterator[Case]:
        """Combinations of options that no sample has."""
        bases = self._bases
        free = [base for base in bases.plain if is_free(base.case) and len(self._of(base.case)) > 1]
        for _ in range(4 * min(len(self._seen), 4) if free and bases.is_main else 0):
            case = bases.fresh(bases.choice(free))
            for name in self._of(case):
                variant = self._with(case, name, bases.choice(self._seen[name]))
                case = variant if result_types(variant) is not None else case
            if self._is_usable(case):
                yield case

    def near(self) -> Iterator[Case]:
        """One call, and then the same with each option in turn a little different."""
        bases = self._bases
        free = [base for base in _typical(bases, 99) if is_free(base.case)]
        seen: list[str] = []
        for base in sorted(free, key=lambda base: -len(self._of(base.case))):
            case = bases.fresh(base)
            names = [name for name in self._of(case) if seen.count(name) < (2 if bases.is_main else 1)]
            variants = [
                (name, self._with(case, name, x))
                for name in names
                for x in self._neighbours(name, self._of(case)[name])
            ]
            usable = [(name, variant) for name, variant in variants if self._is_usable(variant)][:_MOST_NEAR]
            seen += names
            if usable:
                yield _sequence(case, *(variant for _, variant in usable))

    def _neighbours(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, tuple | list) and value and type(value[-1]) is int:
            return [value[::-1], type(value)([*value[:-1], value[-1] + 1])][value[::-1] == value :]
        if type(value) is int:
            return [value + 1, value - 1]
        if type(value) is float and math.isfinite(value) and value:
            # A key with six decimals takes the last two for one number. In a half they would be 0.
            tiny = [math.copysign(2.0**-power, value) for power in (22, 23)] * (
                self._bases.dtype in (dtypes.float32, dtypes.float64)
            )
            return [float(np.float32(value * (1 - 2.0**-12))), *tiny]
        return [each for each in self._bases.shuffled(self._seen[name]) if repr(each) != repr(value)][:2]


def pooled(bases: Bases, larger: list[Case]) -> Iterator[Case]:
    """One call many times with new data, if even a large call has too few results to show a bias."""
    if bases.dtype not in WHOLE_BITS or bases.op.random:
        return
    most: dict[int, int] = defaultdict(int)
    for case in larger[:2] if bases.stated_op is bases.op else ():
        for i, x in enumerate(result_types(case) or ()):
            if isinstance(x, MetaTensor) and x.is_known and x.dtype.kind == "f":
                most[i] = max(most[i], x.size)
    if most and min(most.values()) < 8 * ENOUGH:
        for base in _typical(bases, 2):
            if any(isinstance(x, Described) for x in tensors_of(base.case)):
                yield _sequence(*(reseeded(base.case, bases.next_seed()) for _ in range(2 * ENOUGH)))
