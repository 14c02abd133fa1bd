"""The tensors and constants of an answer, each beside the reference's."""

import math
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ....vm.values.dtypes import as_numbers
from ..cases.replies import Answer
from .oracle import Oracle
from .verdicts import Deviation, Outcome


@attrs.frozen(eq=False)
class Part:
    """One tensor or constant of an answer, with the way to find it in another answer."""

    label: str
    path: tuple[int, ...]
    """The position of a written argument or -1 for the result, and then the indices into sequences."""
    got: Any
    want: Any

    def within(self, answer: Answer) -> Any:
        value = answer.result if self.path[0] < 0 else answer.after[self.path[0]]
        for index in self.path[1:]:
            value = value[index]
        return as_numbers(np.asarray(value))

    def failure(self, kind: str, message: str, deviation: Deviation | None = None) -> Outcome:
        return Outcome(kind, f"{self.label}{message}", self.got, self.want, deviation)

    @property
    def is_comparable(self) -> bool:
        """Whether both sides are tensors of one type."""
        got, want = self.got, self.want
        are_arrays = isinstance(got, np.ndarray) and isinstance(want, np.ndarray)
        return are_arrays and (got.dtype, got.shape) == (want.dtype, want.shape)


def compared(oracle: Oracle, got: Answer, want: Answer) -> tuple[list[Part], list[Part]]:
    """The parts of the result, and the written arguments."""
    results = _parts("output", (-1,), got.result, want.result, oracle.unspecified)
    written = (_parts(f"written input {i}", (i,), got.after[i], want.after[i], {}) for i in want.after)
    return list(results), [part for parts in written for part in parts]


def _parts(label: str, path: tuple[int, ...], got: Any, want: Any, skip: dict[int, Any]) -> Iterator[Part]:
    """An element that `skip` leaves unspecified gets the reference's value."""
    if isinstance(want, tuple | list) and isinstance(got, tuple | list) and len(got) == len(want):
        for i, pair in enumerate(zip(got, want)):
            if skip.get(i) is not True:
                yield from _parts(f"{label} {i}", (*path, i), *pair, {0: skip[i]} if i in skip else {})
    elif isinstance(want, tuple | list) or skip.get(0) is not True:
        part = Part(label, path, got, want)
        is_masked = 0 in skip and part.is_comparable
        yield attrs.evolve(part, got=np.where(skip[0], want, got)) if is_masked else part


def whereabouts(wrong: NDArray[Any], shape: tuple[int, ...]) -> str:
    """Where these flat positions lie, such as "the last 96 columns". It is empty if they are all over."""
    spans = [(int(at.min()), int(at.max()) + 1) for at in np.unravel_index(wrong, shape)]
    # Some elements are right by chance, or only a few are wrong. That leaves a margin, which tells nothing.
    is_solid = wrong.size == math.prod(end - start for start, end in spans)
    found = []
    for axis, ((start, end), size) in enumerate(zip(spans, shape)):
        margin = 0 if is_solid else math.ceil(5 * (end - start) / wrong.size)
        start, end = start * (start > margin), size if size - end <= margin else end
        if size >= 8 and end - start < size:
            found.append(_span(start, end, axis, shape))
    return " and ".join(found)


def _span(start: int, end: int, axis: int, shape: tuple[int, ...]) -> str:
    names = {len(shape) - 1: "column", len(shape) - 2: "row"} if len(shape) > 1 else {0: "element"}
    name, of_axis = names.get(axis, "slice"), f" of axis {axis}" * (axis not in names)
    if start == 0 or end == shape[axis]:
        count = f"{end - start:,} {name}s" if end - start > 1 else name
        return f"the {'last' if start else 'first'} {count}{of_axis}"
    return f"{name}s {start:,} to {end - 1:,}{of_axis}" if end - start > 1 else f"{name} {start:,}{of_axis}"
