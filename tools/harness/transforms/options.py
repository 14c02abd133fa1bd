"""Other values for the options of a call."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.draw import Source
from ....ops.base.naming import named
from ....vm.calls.signature import signature_of
from ....vm.values import dtypes
from ....vm.values.dtypes import HALVES
from ....vm.values.meta import MetaTensor, Shape
from ....vm.values.trees import leaves
from ..cases.described import AnyTensor
from ..cases.recipes import tensors_of, with_tensors
from ..judging.oracle import is_drawn
from ..resizing.groups import known_size
from ..resizing.resizable import Resizable
from ..resizing.slots import Sizes, Slot
from ..resizing.validity import is_valid, result_types
from .bases import Bases, is_free

_WINDOW_NAMES = {"kernel_size", "ksize"}
_OVERLAPS = 600
_FILTERS = ((128, 128), (1031,))
_MOST_PRODUCTS = 5_000_000


class Options:
    """The values that an op's samples give its attributes, and the arguments that are no tensors."""

    def __init__(self, bases: Bases) -> None:
        self._bases, self._names = bases, signature_of(bases.stated_op).names
        self._seen: dict[str, list[Any]] = defaultdict(list)
        for base in bases.plain:
            for name, value in self.of(base.case).items():
                values = [value, not value] if isinstance(value, bool) else [value]
                self._seen[name] += [each for each in values if repr(each) not in map(repr, self._seen[name])]

    def of(self, case: Case) -> dict[str, Any]:
        given = named(self._bases.stated_op, case).items()
        return {name: x for name, x in given if not any(isinstance(leaf, AnyTensor) for leaf in leaves(x))}

    def with_value(self, case: Case, name: str, value: Any) -> Case:
        if name in case.attributes:
            return attrs.evolve(case, attributes=case.attributes | {name: value})
        return attrs.evolve(
            case,
            args=tuple(value if key == name else x for key, x in zip(self._names, case.args))
            + case.args[len(self._names) :],
        )

    def is_small(self, case: Case) -> bool:
        results = result_types(case)
        return (
            results is not None
            and sum(x.size for x in results if isinstance(x, MetaTensor) and x.is_known) < 2**20
        )

    def is_usable(self, case: Case) -> bool:
        return self.is_small(case) and is_valid(case)

    def crossed(self) -> Iterator[Case]:
        """Combinations of options that no sample has."""
        bases = self._bases
        free = [base for base in bases.plain if is_free(base.case) and len(self.of(base.case)) > 1]
        for _ in range(4 * min(len(self._seen), 4) if free and bases.is_main else 0):
            case = bases.fresh(bases.choice(free))
            for name in self.of(case):
                variant = self.with_value(case, name, bases.choice(self._seen[name]))
                case = variant if result_types(variant) is not None else case
            if self.is_usable(case):
                yield case

    def wide_windows(self) -> Iterator[Case]:
        """A pool over more elements than a byte can count, and than a half float can add up."""
        bases = self._bases
        pools = [
            base for base in bases.shuffled(bases.plain) if is_free(base.case) and not bases.stated_op.filters
        ]
        for base in pools[:2] if bases.is_main else ():
            for name in self.of(base.case).keys() & _WINDOW_NAMES:
                window = {1: 263, 2: 17}.get(getattr(bases.stated_op, "rank", 2), 7)
                sizes = base.sizes
                for group in (
                    group for group in base.groups if group.anchor.kind == "axis" and group.anchor.at
                ):
                    sizes = group.moved(sizes, window + 3) or sizes
                variants = (
                    self.with_value(bases.fresh(base, sizes, flavour), name, window)
                    for flavour in (None, "whole")
                )
                yield from filter(self.is_usable, variants) if base.weight(sizes) < 500_000 else ()

    def overlapping_windows(self) -> Iterator[Case]:
        """For the gradient of a pool: along each axis, hundreds of windows that add to one element."""
        bases, rank = self._bases, getattr(self._bases.stated_op, "rank", 2)
        if bases.op is bases.stated_op or bases.stated_op.filters or bases.dtype not in HALVES:
            return
        for axis in range(-rank, 0):
            window = tuple(_OVERLAPS + 1 if each == axis else 1 for each in range(-rank, 0))
            variants = (self._overlapping(base, axis, window) for base in bases.shuffled(bases.plain))
            yield from islice(filter(None, variants), 1)

    def _overlapping(self, base: Resizable, axis: int, window: Shape) -> Case | None:
        options = self.of(base.case)
        groups = [group for group in base.groups if (0, axis) in base.places(group)]
        sizes = groups and groups[0].moved(base.sizes, 2 * _OVERLAPS)
        if not (sizes and options.keys() & _WINDOW_NAMES and is_free(base.case)):
            return None
        case = self._bases.fresh(base, sizes, "whole")
        x, *others = tensors_of(case)
        case = with_tensors(case, [attrs.evolve(x, source=Source("peak")), *others])
        plain = dict.fromkeys(_WINDOW_NAMES, window) | dict.fromkeys(("stride", "strides", "dilation"), 1)
        for name, value in (plain | dict.fromkeys(("pads", "padding"), 0)).items():
            case = self.with_value(case, name, value) if name in options else case
        return case if base.elements(sizes) < 60_000 and self.is_small(case) else None

    def wide_filters(self) -> Iterator[Case]:
        """A filter that is nearly as large as the image, as in a patch embedding or a long convolution."""
        bases = self._bases
        for window in _FILTERS if bases.stated_op.filters and bases.is_main else ():
            variants = (self._with_window(base, window) for base in bases.shuffled(bases.plain))
            yield from islice(filter(None, variants), 1)

    def _with_window(self, base: Resizable, window: Shape) -> Case | None:
        slots = sorted(base.windows)
        window = ((1,) * len(slots) + window)[-len(slots) :]
        sizes: Sizes = {**base.sizes, **dict(zip(slots, window))}
        for group in base.groups:
            for slot, size in zip(slots, window):
                if Slot(0, "axis", slot.at) in group.slots:
                    sizes = group.moved(sizes, size + 3) or sizes
        case = self._bases.fresh(base, sizes)
        case = self.with_value(case, "kernel_size", window) if "kernel_size" in self.of(case) else case
        outputs = sum(map(known_size, result_types(case) or ()))
        is_cheap = outputs * math.prod(window) < _MOST_PRODUCTS and base.elements(sizes) < 500_000
        return case if outputs and is_cheap else None

    def neighbours(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, tuple | list) and value and all(type(item) is int for item in value):
            ends = [[*value[:-1], value[-1] + step] for step in (1, -1)] + [
                [value[0] + 1, *value[1:]],
                value[::-1],
            ]
            return list(map(type(value), {tuple(each): None for each in ends if tuple(each) != tuple(value)}))
        dtype = self._bases.dtype
        if name in self._bases.op.fixed_options:
            return []
        if type(value) is int and is_drawn(self._bases.op) and name.lower().startswith(("seed", "offset")):
            return [value + 16]  # a generator may count in blocks
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            # A key with a few decimals takes two small numbers for one. The smallest are 0 in float16.
            powers = (9, 10) if dtype is dtypes.float16 else (9, 10, 22, 23) if dtype.kind == "f" else ()
            small = [math.copysign(2.0**-power, value) for power in powers]
            if type(value) is float:
                return [float(np.float32(value * (1 - 2.0**-12))), *small] if value else []
            is_unsigned = dtype.kind in "ub" and value >= 0
            return [value + 1, *[value - 1] * (value > 0 or not is_unsigned), *small]
        return [each for each in self._bases.shuffled(self._seen[name]) if repr(each) != repr(value)][:2]
