"""What a tensor reports while a function is traced: whatever happens to it without a primitive."""

import itertools
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from .tensor import Tensor

clock = itertools.count(1)
"""Dates objects, so that a trace can tell those that its function made from those that it found."""


class Observer(Protocol):
    def read(self, value: Any, truth_only: bool = False) -> None:
        """Python is about to look at the data."""

    def copied(self, source: "Tensor", copy: "Tensor") -> None:
        """A constructor made `copy` from `source`."""

    def replacing(self, cell: "Tensor", value: "Tensor") -> None:
        """`cell` is about to take the value, dtype and shape of `value`."""

    def setting(self, owner: Any, name: str) -> None:
        """An attribute of a Cell is about to change."""

    def reseeding(self) -> None:
        """`set_seed` is about to restart the random numbers."""


observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


class Symbolic:
    """The base of a Python number that stands for a value of the traced program."""

    __index__: Any
    value: bool | int | float


def concrete(value: Any) -> Any:
    return value.value if isinstance(value, Symbolic) else value
