"""Pools and convolutions whose windows are far larger than those of the samples."""

import math
from collections.abc import Iterator
from itertools import islice

import attrs

from ....ops.base.case import Case
from ....ops.base.draw import Source
from ....vm.values.dtypes import HALVES
from ....vm.values.meta import Shape
from ..cases.recipes import tensors_of, with_tensors
from ..resizing.cost import is_affordable
from ..resizing.groups import known_size
from ..resizing.resizable import Resizable
from ..resizing.slots import Sizes, Slot
from ..resizing.validity import result_types
from .bases import is_free
from .cancelling import cancelled
from .options import Options

_WINDOW_NAMES = {"kernel_size", "ksize"}
_OVERLAPS = 600
_FILTERS = ((128, 128), (1031,), (1031, 1), (1031, 1, 1))
_MOST_PRODUCTS = 5_000_000


def wide_windows(choices: Options) -> Iterator[Case]:
    """A pool over more elements than a byte can count, and than a half float can add up."""
    bases = choices.bases
    pools = [
        base for base in bases.shuffled(bases.plain) if is_free(base.case) and not bases.stated_op.filters
    ]
    for base in pools[:2] if bases.is_main else ():
        for name in choices.of(base.case).keys() & _WINDOW_NAMES:
            window = {1: 263, 2: 17}.get(getattr(bases.stated_op, "rank", 2), 7)
            sizes = base.sizes
            for group in (group for group in base.groups if group.anchor.kind == "axis" and group.anchor.at):
                sizes = group.moved(sizes, window + 3) or sizes
            variants = (
                choices.with_value(bases.fresh(base, sizes, flavour), name, window)
                for flavour in (None, "whole")
            )
            yield from filter(choices.is_usable, variants) if base.weight(sizes) < 500_000 else ()


def overlapping_windows(choices: Options) -> Iterator[Case]:
    """For the gradient of a pool: along each axis, hundreds of windows that add to one element."""
    bases, rank = choices.bases, getattr(choices.bases.stated_op, "rank", 2)
    if bases.op is bases.stated_op or bases.stated_op.filters or bases.dtype not in HALVES:
        return
    for axis in range(-rank, 0):
        window = tuple(_OVERLAPS + 1 if each == axis else 1 for each in range(-rank, 0))
        variants = (_overlapping(choices, base, axis, window) for base in bases.shuffled(bases.plain))
        yield from islice(filter(None, variants), 1)


def _overlapping(choices: Options, base: Resizable, axis: int, window: Shape) -> Case | None:
    options = choices.of(base.case)
    groups = [group for group in base.groups if (0, axis) in base.places(group)]
    sizes = groups[0].moved(base.sizes, 2 * _OVERLAPS) if groups else None
    if not (sizes and options.keys() & _WINDOW_NAMES and is_free(base.case)):
        return None
    case = choices.bases.fresh(base, sizes, "whole")
    x, *others = tensors_of(case)
    case = with_tensors(case, [attrs.evolve(x, source=Source("peak")), *others])
    plain = dict.fromkeys(_WINDOW_NAMES, window) | dict.fromkeys(("stride", "strides", "dilation"), 1)
    for name, value in (plain | dict.fromkeys(("pads", "padding"), 0)).items():
        case = choices.with_value(case, name, value) if name in options else case
    return case if base.elements(sizes) < 60_000 and is_affordable(case) else None


def wide_filters(choices: Options) -> Iterator[Case]:
    """A filter that is nearly as large as the image, as in a patch embedding or a long convolution."""
    bases = choices.bases
    for window in _FILTERS if bases.stated_op.filters and bases.is_main else ():
        deep = (x for x in bases.shuffled(bases.plain) if len(x.windows) >= len(window) or 1 not in window)
        for case in islice(filter(None, (_with_window(choices, base, window) for base in deep)), 1):
            yield case
            yield from cancelled(case) if bases.dtype in HALVES else ()


def _with_window(choices: Options, base: Resizable, window: Shape) -> Case | None:
    slots = sorted(base.windows)
    window = ((1,) * len(slots) + window)[-len(slots) :]
    sizes: Sizes = {**base.sizes, **dict(zip(slots, window))}
    for group in base.groups:
        for slot, size in zip(slots, window):
            if Slot(0, "axis", slot.at) in group.slots:
                sizes = group.moved(sizes, size + 3) or sizes
    case = choices.bases.fresh(base, sizes)
    case = choices.with_value(case, "kernel_size", window) if "kernel_size" in choices.of(case) else case
    outputs = sum(map(known_size, result_types(case) or ()))
    is_cheap = outputs * math.prod(window) < _MOST_PRODUCTS and base.elements(sizes) < 500_000
    return case if outputs and is_cheap else None
