"""Calls in shapes that resizing cannot reach: with more axes, more operands, or newly computed data."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import cycle, islice
from typing import Any

import attrs
import numpy as np

from ....ops.base import Op
from ....ops.base.case import Case
from ....ops.base.draw import Draw
from ....ops.base.sampling import finished
from ....ops.linalg.matrices import MatrixOp
from ....vm.values.meta import Shape
from ....vm.values.trees import mapped
from ..cases.described import Described, Picked
from ..cases.recipes import made, tensors_of, with_tensors
from ..cases.values import arrays_in
from ..resizing.cost import is_affordable
from ..resizing.operands import operand_count, with_operands
from ..resizing.validity import is_valid, result_types
from .bases import Bases, has_tied_indices, is_free

RANKS = (6, 7, 8)
OPERANDS = (17, 33, 65, 129, 260)
_MOST_ELEMENTS = 20_000
_REBUILT = ((128, 128), (261, 261), (1027,), (1027, 3))
"""The last sizes of the samples that are computed anew."""


class _Deep(Draw):
    """Gives shapes of high rank where a sample asks for one of each rank. Some ops will refuse them."""

    def shapes(self, min_rank: int = 0, max_rank: int = 5, empty: bool = True) -> Iterator[Shape]:
        for rank in RANKS * 2 if max_rank > max(min_rank, 2) else ():
            yield tuple(self.choice(1, 2, 2, 2, 2, 3) for _ in range(rank))


def deep(bases: Bases) -> Iterator[Case]:
    """Ranks up to 8: from the op's own hooks, which choose among all axes, and with axes put in front."""
    if not bases.is_main or bases.ranks == {2} or bases.op.keeps_ranks:
        return  # the reference may take a batch where MindSpore does not
    samples = (x for x in _deep_samples(bases) if x.size < _MOST_ELEMENTS and _rank(x) >= RANKS[0])
    yield from filter(is_affordable, samples)
    small = [base for base in bases.shuffled(bases.plain) if base.elements(base.sizes) < 200]
    # A computed integer may be tied to the number of an axis.
    movable = [base for base in small if is_free(base.case) or not has_tied_indices(base.case)]
    several = any(len(base.tensor_leaves) > 1 for base in movable)
    for rank, base in zip(RANKS * (4 if several else 1), cycle(movable)):
        if (case := _with_batch(bases, bases.fresh(base), rank)) and is_affordable(case, 10 * _MOST_ELEMENTS):
            yield case


def deeper(bases: Bases, so_far: list[Case]) -> Iterator[Case]:
    """If the op takes many ranks and no call has the highest: a sample with axes of size 1 in front."""
    samples = bases.shuffled([x for x in bases.samples() if x.size < 3000])
    is_missing = bases.is_main and not any(is_valid(x) and _rank(made(x)) == RANKS[-1] for x in so_far)
    if is_missing and not bases.op.keeps_ranks and len(set(map(_rank, samples))) > 2:
        guesses = (each for case in samples[:12] for each in _with_ones(case, RANKS[-1] - _rank(case)))
        yield from islice((x for x in guesses if _rank(x) == RANKS[-1] and is_valid(x)), 2)


def _with_ones(case: Case, count: int) -> Iterator[Case]:
    """In front of all tensors, of those above a rank, or of one argument, which may be a shape."""

    def longer(x: Any, least: int = 1) -> Any:
        return x.reshape((1,) * count + x.shape) if isinstance(x, np.ndarray) and x.ndim >= least else x

    for least in sorted({1, *(x.ndim for x in case.arrays())}):
        yield attrs.evolve(case, args=mapped(partial(longer, least=least), case.args))
    for i, arg in enumerate(case.args[:3]):
        is_shape = (
            isinstance(arg, tuple)
            and not arrays_in(arg)
            and arg in [getattr(x, "shape", 0) for x in result_types(case) or ()]
        )
        new = (1,) * count + arg if is_shape else mapped(longer, arg)
        yield attrs.evolve(case, args=(*case.args[:i], new, *case.args[i + 1 :]))


def rebuilt(bases: Bases) -> Iterator[Case]:
    """Larger samples from the op's own hooks, if they compute a tensor, such as a triangular factor."""
    op, draw = bases.stated_op, Draw(bases.dtype, "plain", bases.draw.rng)
    if not (bases.is_main and _is_by_shape(op)) or all(is_free(base.case) for base in bases.plain):
        return
    shapes = {len(shape): shape for shape in op.sample_shapes(draw) if shape and all(shape)}
    for shape in [shapes[rank] for rank in sorted(shapes, key=lambda rank: abs(rank - 2.4))[:2]]:
        for ends in _REBUILT:
            if max(ends) <= bases.longest and len(ends) <= len(shape):
                with np.errstate(all="ignore"), suppress(Exception):  # a hook need not expect such a shape
                    sample = op.sample(draw, op.sample_data(draw, (*shape[: -len(ends)], *ends)))
                    base = bases.recipe(finished(op, draw, sample))
                    yield from [base.case] if base and base.largest(base.sizes) < 20 * _MOST_ELEMENTS else ()


def large_matrix(bases: Bases) -> Iterator[Case]:
    """One square matrix of several blocks, as a blocked factorisation cuts it."""
    op, draw = bases.stated_op, Draw(bases.dtype, "plain", bases.draw.rng)
    if bases.is_main and issubclass(op, MatrixOp) and _is_by_shape(op) and bases.longest >= op.sample_large:
        with np.errstate(all="ignore"), suppress(Exception):  # a hook need not expect such a shape
            sample = op.sample(draw, op.sample_data(draw, (op.sample_large,) * 2))
            yield from [base.case] if (base := bases.recipe(finished(op, draw, sample))) else ()


def _is_by_shape(op: Any) -> bool:
    return op.samples.__func__ is Op.samples.__func__


def _deep_samples(bases: Bases) -> list[Case]:
    op, draw, samples = bases.op, _Deep(bases.dtype, "plain", bases.draw.rng), []
    is_by_shape = _is_by_shape(op)
    with np.errstate(all="ignore"), suppress(Exception):  # a hook need not expect such shapes
        for x in (
            (op.sample(draw, op.sample_data(draw, shape)) for shape in draw.shapes())
            if is_by_shape
            else op.samples(draw)
        ):
            samples += [finished(op, draw, x)] * (not x.why)
    return samples


def _rank(case: Case) -> int:
    """The highest of its inputs and results, or 0 if the op refuses the call."""
    if (results := result_types(case)) is None:
        return 0
    return max(
        (len(x.shape) for x in [*case.arrays(), *results] if isinstance(getattr(x, "shape", None), tuple)),
        default=0,
    )


def _with_batch(bases: Bases, case: Case, rank: int) -> Case | None:
    """Axes in front of all tensors, with some of size 1 if those broadcast, or else of the first alone."""
    tensors = tensors_of(case)
    most = max((len(x.shape) for x in tensors), default=0)
    batch = tuple(bases.choice((2, 2, 2, 3)) for _ in range(rank - most))

    def longer(x: Any, ones: bool) -> Any:
        if not (isinstance(x, Described) and x.shape):
            return x
        front = tuple(1 if ones and bases.draw.integer(0, 2) == 0 else n for n in batch)
        shape = front + (1,) * (most - len(x.shape)) + x.shape
        if isinstance(x, Picked):
            x = attrs.evolve(x, values=x.values.reshape((1,) * (rank - x.values.ndim) + x.values.shape))
        return attrs.evolve(x, shape=shape)

    guesses = [[longer(x, ones) for x in tensors] for ones in (bases.broadcasts, False)] + [
        [longer(x, False) for x in tensors[:1]] + tensors[1:]
    ]
    variants = (with_tensors(case, guess) for guess in guesses if any(len(x.shape) == rank for x in guess))
    return next((each for each in variants if result_types(each) is not None), None)


def many_operands(bases: Bases) -> Iterator[Case]:
    joined = [base for base in bases.plain if operand_count(base.case) and base.elements(base.sizes) < 300]
    for count in OPERANDS if joined else ():
        variants = (with_operands(bases.fresh(base), count) for base in bases.shuffled(joined)[:4])
        yield from islice(filter(is_affordable, variants), 1)
