"""The sizes from which a case fails."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import attrs
import numpy as np

from ....ops.base import Elementwise, Gradient
from ....ops.base.draw import Draw
from ....ops.base.op import resizes_itself
from ....ops.base.sampling import finished
from ....registry import reference
from ....vm.values import dtypes
from ..cases.described import Drawn
from ..cases.recipes import as_recipe, elements, forward_op, is_recipe, stated, tensors_of
from ..resizing.operands import operand_count, with_operands
from ..resizing.resizable import Resizable
from ..resizing.slots import Group, Sizes
from .search import Search

_NOTABLE = 8
"""Below this, the small call says all."""


class Threshold(NamedTuple):
    what: str
    passes: int
    fails: int
    where: str = ""

    def __str__(self) -> str:
        return f"{self.what}: passes at {self.passes:,}, fails at {self.fails:,}{self.where}"


def fewer_operands(search: Search) -> Iterator[Threshold]:
    case = search.case
    if (count := operand_count(case)) > _NOTABLE:
        yield from _lowest("operands", count, lambda n: search.takes(with_operands(case, n)))


def smaller_sizes(search: Search) -> Iterator[Threshold]:
    """Sizes that do not matter go to 1 first, so that the search for the others is cheap."""
    case, op = search.case, reference.primitive(search.case.op)
    if resizes_itself(op):
        _shorter_sequences(search)
        return
    if not is_recipe(case):
        if elements(case) < 1000 or (issubclass(op, Gradient) and not issubclass(op, Elementwise)):
            return  # the inputs of a gradient were computed from each other
        case = as_recipe(attrs.evolve(case, sources=()), 0)
    base = Resizable(case, grows=False)
    sizes = base.sizes

    def fails(group: Group, size: int) -> bool | None:
        nonlocal sizes
        new = attrs.evolve(group, room=None).moved(sizes, size)
        verdict = search.takes(base.at(new)) if new and base.results(new) is not None else None
        sizes = new if new and verdict else sizes
        return verdict

    groups = sorted(base.groups[:24], key=lambda group: -sizes[group.anchor])
    stubborn = [group for group in groups if sizes[group.anchor] > 1 and not fails(group, 1)]
    # If only the total matters, one axis can hold it all.
    single: Sizes | None = sizes
    for group in stubborn if len(stubborn) > 1 else ():
        total = math.prod(sizes[each.anchor] for each in stubborn)
        single = single and attrs.evolve(group, room=None).moved(single, total if group is stubborn[0] else 1)
    if (
        single
        and single is not sizes
        and base.weight(single) < 4 * base.weight(sizes)
        and search.takes(base.at(single))
    ):
        sizes, stubborn = single, stubborn[:1]
    for group in stubborn[::-1]:
        # Of several, each names its place. A gradient's sizes are those of its forward call.
        is_named = len(stubborn) > 1 and group.anchor.kind == "axis" and not case.dy
        where = f" (axis {group.anchor.at} of x{base.place_of(group.anchor)[0]})" if is_named else ""
        found = _lowest("size", sizes[group.anchor], lambda n, group=group: fails(group, n))
        yield from (each._replace(where=where) for each in found)


def _shorter_sequences(search: Search) -> None:
    """Of the calls that the op builds with the same options, the first that fails."""
    case, op = search.case, forward_op(reference.primitive(search.case.op))
    drawn = [x for x in tensors_of(case) if isinstance(x, Drawn) and stated(case).op == op.__name__]
    longest = max((n for x in drawn for n in x.shape), default=0)
    for length in (2**power + 1 for power in range(1, (longest - 2).bit_length() - 1)):
        draw = Draw(dtypes.dtype(case.dtype), "plain", np.random.default_rng(length))
        short = as_recipe(finished(op, draw, op.sample_resized(draw, case, length, 1)), 0)
        variant = attrs.evolve(case, args=short.args, attributes=short.attributes, layouts={})
        if elements(variant) < elements(case) and search.takes(variant):
            return


def _lowest(what: str, high: int, fails: Callable[[int], bool | None]) -> Iterator[Threshold]:
    """Goes up by powers of two, where limits usually lie, and then narrows down on round numbers first."""
    low, passes = 0, 0

    def visit(n: int) -> None:
        nonlocal low, high, passes
        verdict = fails(n)
        low, high, passes = (low, n, passes) if verdict else (n, high, passes if verdict is None else n)

    for n in sorted({2**power + more for power in range(high.bit_length()) for more in (0, 1)}):
        if n < high:
            visit(n)
    while high - low > 1:
        shift = (low ^ (high - 1)).bit_length() - 1
        visit((high - 1) >> shift << shift)
    if passes and _NOTABLE < high <= passes + 128:  # a wider gap says that the data matters, not the size
        yield Threshold(what, passes, high)
