"""Views on which a kernel that ignores the layout is sure to be wrong.

With floats, nearly any data shows that. A flag, a count or a position often stays the same.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import attrs

from ....ops.base.case import Case
from ....vm.context import limits
from ....vm.values import dtypes
from ..cases.layouts import misread
from ..cases.recipes import made, with_tensors
from ..cases.values import arrays_in
from ..judging.oracle import is_drawn
from ..resizing.validity import answer_to, differ
from .bases import Bases, is_logical
from .striding import input_shapes, showing

_LAYOUTS = ("transposed", "every other", "offset")
_MOST_TENSORS = 6
_MOST_ELEMENTS = 100_000
_TRIES = 8


def telling(bases: Bases) -> Iterator[Case]:
    """For each layout and each input, the first small call whose result changes if that input is misread."""
    tries = Counter[Any]()
    for case in _small_calls(bases) if bases.is_main and bases.tile == 1 and not is_drawn(bases.op) else ():
        arrays, shapes = case.arrays(), dict(islice(input_shapes(case).items(), _MOST_TENSORS))
        wanted = [(i, x) for x in _LAYOUTS for i in showing(x, shapes) if tries[i, x] < _TRIES]
        if not (wanted and (answer := answer_to(case))):
            continue
        gives_floats = any(map(_is_float, arrays_in((answer.result, answer.after))[:1]))
        for i, layout in wanted:
            tries[i, layout] += 1
            if gives_floats and _is_float(arrays[i]):
                tries[i, layout] = _TRIES
                continue
            seen = with_tensors(case, [*arrays[:i], misread(arrays[i], layout), *arrays[i + 1 :]])
            with limits(elements=_MOST_ELEMENTS):  # a size may have been misread
                wrong = answer_to(seen)
            if wrong is None or differ(answer, wrong):
                tries[i, layout] = _TRIES
                yield attrs.evolve(case, layouts={i: layout})


def _small_calls(bases: Bases) -> Iterator[Case]:
    """Data with repeats and zeros comes first, since plain floats are never equal and never false."""
    for flavour in (each for each in ("ties", "plain") if each in bases.flavours):
        yield from islice((x for x in bases.shuffled(bases.samples(flavour)) if 3 < x.size < 3000), 5)
    small = [base for base in bases.shuffled(bases.plain) if 3 < base.elements(base.sizes) < 3000]
    for base in small[:4] if bases.takes("lone") and any(map(is_logical, small)) else ():
        yield made(bases.fresh(base, flavour="lone"))


def _is_float(x: Any) -> bool:
    return dtypes.dtype(x.dtype).kind in "fc"
