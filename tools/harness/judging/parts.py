"""The tensors and constants of an answer, each beside the reference's."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ..workers.worker import Answer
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
        return np.asarray(value)

    def failure(self, kind: str, message: str, deviation: Deviation | None = None) -> Outcome:
        return Outcome(kind, f"{self.label}{message}", self.got, self.want, deviation)

    @property
    def is_comparable(self) -> bool:
        """Whether both sides are tensors of one type."""
        got, want = self.got, self.want
        are_arrays = isinstance(got, np.ndarray) and isinstance(want, np.ndarray)
        return are_arrays and (got.dtype, got.shape) == (want.dtype, want.shape)


def compared(op: Any, got: Answer, want: Answer) -> tuple[list[Part], list[Part]]:
    """The parts of the result, and the written arguments."""
    results = _parts("output", (-1,), got.result, want.result, getattr(op, "unspecified", ()))
    written = (_parts(f"written input {i}", (i,), got.after[i], want.after[i]) for i in want.after)
    return list(results), [part for parts in written for part in parts]


def _parts(label: str, path: tuple[int, ...], got: Any, want: Any, skip: Any = ()) -> Iterator[Part]:
    if isinstance(want, tuple | list) and isinstance(got, tuple | list) and len(got) == len(want):
        for i, pair in enumerate(zip(got, want)):
            if i not in skip:
                yield from _parts(f"{label} {i}", (*path, i), *pair)
    elif isinstance(want, tuple | list) or 0 not in skip:
        yield Part(label, path, got, want)


def whereabouts(wrong: NDArray[Any], shape: tuple[int, ...]) -> str:
    """Where these flat positions lie, such as "the last 96 columns". It is empty if they are all over."""
    names = {len(shape) - 1: "column", len(shape) - 2: "row"} if len(shape) > 1 else {0: "element"}
    found = []
    for axis, (indices, size) in enumerate(zip(np.unravel_index(wrong, shape), shape)):
        first, last = int(indices.min()), int(indices.max())
        count, name = last - first + 1, names.get(axis, "slice")
        of_axis, several = (
            f" of axis {axis}" * (axis not in names),
            f"{count:,} {name}s" if count > 1 else name,
        )
        # A few elements that are right by chance leave a narrow margin.
        if (
            size < 8
            or size - count < 1 + 5 * size * (wrong.size < np.prod(shape) * count / size) / wrong.size
        ):
            continue
        if last == size - 1 or not first:
            found.append(f"the {'last' if first else 'first'} {several}{of_axis}")
        else:
            found.append(
                f"{name}s {first:,} to {last:,}{of_axis}" if count > 1 else f"{name} {first:,}{of_axis}"
            )
    return " and ".join(found)
