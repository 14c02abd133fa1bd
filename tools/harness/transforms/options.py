"""Other values for the options of a call."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ....ops.base.case import Case
from ....ops.base.naming import named
from ....vm.calls.signature import signature_of
from ....vm.values import dtypes
from ....vm.values.trees import leaves
from ..cases.described import AnyTensor
from ..judging.oracle import is_drawn
from ..resizing.cost import is_affordable
from ..resizing.validity import is_valid, result_types
from .bases import Bases, is_free


class Options:
    """The values that an op's samples give its attributes, and the arguments that are no tensors."""

    def __init__(self, bases: Bases) -> None:
        self.bases, self._names = bases, signature_of(bases.stated_op).names
        self._seen: dict[str, list[Any]] = defaultdict(list)
        for base in bases.plain:
            for name, value in self.of(base.case).items():
                values = [value, not value] if isinstance(value, bool) else [value]
                self._seen[name] += [each for each in values if repr(each) not in map(repr, self._seen[name])]

    def of(self, case: Case) -> dict[str, Any]:
        given = named(self.bases.stated_op, case).items()
        return {name: x for name, x in given if not any(isinstance(leaf, AnyTensor) for leaf in leaves(x))}

    def switches(self) -> dict[str, list[Any]]:
        """The options that are flags or named choices, with their values."""
        free = {name: x for name, x in self._seen.items() if name not in self.bases.op.fixed_options}
        return {name: x for name, x in free.items() if len(x) > 1 and {*map(type, x)} <= {bool, str}}

    def with_value(self, case: Case, name: str, value: Any) -> Case:
        if name in case.attributes:
            return attrs.evolve(case, attributes=case.attributes | {name: value})
        return attrs.evolve(
            case,
            args=tuple(value if key == name else x for key, x in zip(self._names, case.args))
            + case.args[len(self._names) :],
        )

    def is_usable(self, case: Case) -> bool:
        return is_affordable(case) and is_valid(case)

    def crossed(self) -> Iterator[Case]:
        """Combinations of options that no sample has."""
        bases = self.bases
        free = [base for base in bases.plain if is_free(base.case) and len(self.of(base.case)) > 1]
        for _ in range(4 * min(len(self._seen), 4) if free and bases.is_main else 0):
            case = bases.fresh(bases.choice(free))
            for name in self.of(case):
                variant = self.with_value(case, name, bases.choice(self._seen[name]))
                case = variant if result_types(variant) is not None else case
            if self.is_usable(case):
                yield case

    def neighbours(self, name: str, value: Any) -> list[Any]:
        if isinstance(value, tuple | list) and value and all(type(item) is int for item in value):
            ends = [[*value[:-1], value[-1] + step] for step in (1, -1)] + [
                [value[0] + 1, *value[1:]],
                value[::-1],
            ]
            return list(map(type(value), {tuple(each): None for each in ends if tuple(each) != tuple(value)}))
        dtype = self.bases.dtype
        if name in self.bases.op.fixed_options:
            return []
        if type(value) is int and is_drawn(self.bases.op) and name.lower().startswith(("seed", "offset")):
            return [value + 16]  # a generator may count in blocks
        if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
            # A key with a few decimals takes two small numbers for one. The smallest are 0 in float16.
            powers = (9, 10) if dtype is dtypes.float16 else (9, 10, 22, 23) if dtype.kind == "f" else ()
            small = [math.copysign(2.0**-power, value) for power in powers]
            if type(value) is float:
                return [float(np.float32(value * (1 - 2.0**-12))), *small] if value else []
            is_unsigned = dtype.kind in "ub" and value >= 0
            return [value + 1, *[value - 1] * (value > 0 or not is_unsigned), *small]
        return [each for each in self.bases.shuffled(self._seen[name]) if repr(each) != repr(value)][:2]
