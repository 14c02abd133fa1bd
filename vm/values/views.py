"""A view is a tensor whose value is selected from another. Every write reaches that one, or is refused."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ..errors import require


@attrs.define(eq=False)
class Selection:
    """The call `op(base, *rest)`, whose results are views of `base`."""

    op: Any
    base: Any
    rest: Sequence[Any]
    select: Callable[[NDArray[Any]], Any]
    """Makes the same call on another array."""
    shape: tuple[int, ...]
    """The shape that `base` had."""
    _last: tuple[Any, Any] = (None, None)

    def part(self, array: NDArray[Any], index: int | None) -> NDArray[Any]:
        require(array.shape == self.shape, f"the base of this result of {self.op.name} has changed its shape")
        if index is None:
            return self.select(array)
        if self._last[0] is not array:  # so that reading all the parts is not quadratic
            self._last = array, self.select(array)
        return self._last[1][index]


@attrs.frozen(eq=False)
class Window:
    """What makes a tensor a view."""

    selection: Selection
    index: int | None
    """Which result of the call it is, if that has several."""
    root: Any
    """The tensor at the bottom of all bases, which is no view."""

    def selected_from(self, whole: NDArray[Any]) -> NDArray[Any]:
        """The view's value if the root had the value `whole`."""
        chain = [self]
        while window := chain[-1].selection.base._window:
            chain.append(window)
        for window in reversed(chain):
            whole = window.selection.part(whole, window.index)
        return whole

    def layout(self) -> tuple[tuple[int, ...], tuple[int, ...], int]:
        """The view's shape, and its strides and offset among the elements of its base in row-major order."""
        shape = self.selection.shape
        positions = self.selection.part(np.arange(math.prod(shape)).reshape(shape), self.index)
        first = int(positions.flat[0]) if positions.size else 0
        strides = (
            int(np.moveaxis(positions, axis, -1).flat[1]) - first if size > 1 and positions.size else 0
            for axis, size in enumerate(positions.shape)
        )
        return positions.shape, tuple(strides), first

    def whole_after(self, old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        """The root's value once the view has changed from `old` to `new`."""
        whole = self.root._array.copy()
        self._require(new.shape == old.shape and new.dtype == old.dtype, "it would change its shape or dtype")
        self._require(new.dtype == whole.dtype, "the base has another dtype")
        # Selecting from the positions themselves tells where each element of the view lies.
        positions = self.selected_from(np.arange(whole.size).reshape(whole.shape))
        np.put(whole, positions, new)
        self._require(whole.take(positions).tobytes() == new.tobytes(), "the view's elements overlap")
        return whole

    def _require(self, condition: bool, cause: str) -> None:
        lost = f"a write through the result of {self.selection.op.name} cannot reach its base: {cause}"
        require(condition, f"{lost}; write to a copy, vm.Tensor(view), if that is meant")
