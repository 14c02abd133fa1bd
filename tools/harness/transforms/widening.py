"""More axes, and more operands."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.draw import Draw
from ....ops.base.sampling import finished
from ....vm.values.meta import Shape
from ..cases.recipes import Drawn, tensors_of, with_tensors
from ..cases.sizes import operand_count, result_types, with_operands
from .bases import Bases, is_free

RANKS = (6, 7, 8)
OPERANDS = (17, 33, 65, 129, 260)
_MOST_ELEMENTS = 20_000


class _Deep(Draw):
    """Gives shapes of high rank where a sample asks for one of each rank. Some ops will refuse them."""

    def shapes(self, min_rank: int = 0, max_rank: int = 5, empty: bool = True) -> Iterator[Shape]:
        for rank in RANKS * 2 if max_rank > max(min_rank, 2) else ():
            yield tuple(self.choice(1, 2, 2, 2, 2, 3) for _ in range(rank))


def deep(bases: Bases) -> Iterator[Case]:
    """Ranks up to 8: from the op's own hooks, which choose among all axes, and with axes put in front."""
    if not bases.is_main:
        return
    draw, samples = _Deep(bases.dtype, "plain", bases.draw.rng), []
    with np.errstate(all="ignore"), suppress(Exception):  # a hook need not expect such shapes
        for sample in bases.op.samples(draw):
            samples.append(finished(bases.op, draw, sample))
    is_deep = [x for x in samples if not x.why and max((a.ndim for a in x.arrays()), default=0) >= RANKS[0]]
    yield from (x for x in is_deep if x.size < _MOST_ELEMENTS and result_types(x) is not None)
    free = [
        base for base in bases.shuffled(bases.plain) if is_free(base.case) and base.elements(base.sizes) < 200
    ]
    for i, base in enumerate(
        free[:12] * 2 if len(tensors_of(free[0].case if free else Case((), {}))) > 1 else free[:3]
    ):
        if i < 12 and (case := _with_batch(bases, bases.fresh(base), RANKS[i % len(RANKS)])):
            yield case


def _with_batch(bases: Bases, case: Case, rank: int) -> Case | None:
    """Axes in front of all tensors, with some of size 1 if those broadcast, or else of the first alone."""
    tensors = tensors_of(case)
    most = max((len(x.shape) for x in tensors), default=0)
    batch = tuple(bases.choice((2, 2, 2, 3)) for _ in range(rank - most))

    def longer(x: Any, ones: bool) -> Any:
        if not (isinstance(x, Drawn) and x.shape):
            return x
        front = tuple(1 if ones and bases.draw.integer(0, 2) == 0 else n for n in batch)
        return attrs.evolve(x, shape=front + (1,) * (most - len(x.shape)) + x.shape)

    guesses = [[longer(x, ones) for x in tensors] for ones in (True, False)] + [
        [longer(x, False) for x in tensors[:1]] + tensors[1:]
    ]
    variants = (with_tensors(case, guess) for guess in guesses if any(len(x.shape) == rank for x in guess))
    return next((each for each in variants if result_types(each) is not None), None)


def many_operands(bases: Bases) -> Iterator[Case]:
    joined = [base for base in bases.plain if operand_count(base.case) and base.elements(base.sizes) < 300]
    for count in OPERANDS if joined else ():
        variants = (with_operands(bases.fresh(base), count) for base in bases.shuffled(joined)[:4])
        if case := next((each for each in variants if result_types(each) is not None), None):
            yield case
