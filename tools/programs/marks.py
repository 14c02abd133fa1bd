"""What the hooks that follow the values of a run have in common."""

import weakref
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from ... import vm
from ...vm.context import Hook, Run
from ...vm.primitive import Structural
from ...vm.values.dtypes import FLOATS, as_numbers
from ...vm.values.trees import leaves

Mark = TypeVar("Mark")
Value = vm.Tensor | float
MASKED = -1e8
"""A constant below this is a mask, which means the same as minus infinity."""


def tensors_in(tree: Any) -> list[vm.Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, vm.Tensor)]


def values_in(tree: Any) -> list[Value]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, vm.Tensor | float)]


def is_float(value: Any) -> bool:
    return value.dtype in FLOATS if isinstance(value, vm.Tensor) else isinstance(value, float)


def array_of(value: Any) -> NDArray[Any]:
    """A tensor or a Python number, in a dtype that numpy can compute with."""
    return as_numbers(value._array) if isinstance(value, vm.Tensor) else np.asarray(value)


def largest_in(value: Any) -> float:
    """The largest magnitude that is finite."""
    sizes = np.abs(array_of(value)).astype(np.float64)
    return float(sizes.max(initial=0, where=np.isfinite(sizes)))


class Marks(Generic[Mark]):
    """A tensor's mark goes with its array, so it follows a `Load`, and is freed with the value.

    A Python float's goes with that very object.
    """

    def __init__(self) -> None:
        self._marks: dict[int, tuple[Any, Mark]] = {}

    def get(self, value: Any) -> Mark | None:
        found = self._marks.get(id(value._held if isinstance(value, vm.Tensor) else value))
        return found and found[1]

    def __setitem__(self, value: Value, mark: Mark) -> None:
        if isinstance(value, vm.Tensor):
            key, marks = id(value._held), self._marks
            marks[key] = weakref.ref(value._held, lambda _: marks.pop(key, None)), mark
        else:
            self._marks[id(value)] = value, mark

    def following(self, hook: Hook) -> Hook:
        """`hook`, for only the calls that make values. What the others pass on has its mark already."""

        def sifting(site: Any, op: vm.Primitive, args: Sequence[Any], run: Run) -> Any:
            if op.io or getattr(op, "calls_back", False):
                return run(*args)
            if not isinstance(op, Structural):
                return hook(site, op, args, run)
            result = run(*args)
            return hook(site, op, args, lambda *_: result) if self._is_new(op, args, result) else result

        return sifting

    def _is_new(self, op: vm.Primitive, args: Sequence[Any], result: Any) -> bool:
        """Arithmetic on Python floats, or the Load of a view whose root has been written since."""
        if op.name == "Load" and any(x._window and self.get(x) is None for x in tensors_in(args)):
            return True
        return isinstance(result, float) and not any(result is leaf for leaf in leaves(args))
