"""A view is a tensor whose value is selected from another. Every write reaches that one, or is refused."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, takewhile
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ..errors import require
from .layout import Layout, owner
from .meta import Shape

_SHORT = 8  # a longer chain of views is not replayed at each read


@attrs.define(eq=False)
class Selection:
    """The call `op(base, *rest)`, whose results are views of `base`."""

    op: Any
    base: Any
    rest: Sequence[Any]
    select: Callable[[NDArray[Any]], Any]
    """Makes the same call on another array."""
    shape: Shape
    """The shape that `base` had."""
    _last: tuple[Any, Any] = (None, None)

    def part(self, array: NDArray[Any], index: int | None) -> NDArray[Any]:
        require(array.shape == self.shape, f"the base of this result of {self.op.name} has changed its shape")
        if index is None:
            return self.select(array)
        if self._last[0] is not array:  # so that reading all the parts is not quadratic
            self._last = array, self.select(array)
        return self._last[1][index]


@attrs.define(eq=False)
class Window:
    """What makes a tensor a view."""

    selection: Selection
    index: int | None
    """Which result of the call it is, if that has several."""
    root: Any
    """The tensor at the bottom of all bases, which is no view."""
    retypes: bool
    """Whether it, or a view between it and the root, has another dtype than its base."""
    _places: tuple[Shape, list[NDArray[Any]]] | None = None
    _stored: tuple[Any, Layout] | None = None

    def selected_from(self, whole: NDArray[Any]) -> NDArray[Any]:
        """The view's value if the root had the value `whole`."""
        chain = list(islice(self._chain(), None if self.retypes else _SHORT + 1))
        if len(chain) > _SHORT and not self.retypes:
            return np.asarray(np.atleast_1d(whole)[self._index(whole.shape)])
        for window in reversed(chain):
            whole = window.selection.part(whole, window.index)
        return whole

    def _chain(self) -> Iterator["Window"]:
        window = self
        while window:
            yield window
            window = window.selection.base._window

    def _index(self, shape: Shape) -> tuple[NDArray[Any], ...]:
        """Where each element lies in a root of this shape. Selecting from the coordinates tells that."""
        chain = list(takewhile(lambda each: not each._places or each._places[0] != shape, self._chain()))
        known = chain[-1].selection.base._window if chain else self
        grids = np.indices(shape, sparse=True) if shape else [np.array(0)]
        places = known._places[1] if known and known._places else [np.broadcast_to(g, shape) for g in grids]
        for window in reversed(chain):
            places = [window.selection.part(axis, window.index) for axis in places]
        self._places = shape, places
        return tuple(places)

    def laid_out(self, whole: NDArray[Any]) -> NDArray[Any]:
        """As `selected_from`, but laid out as on a device: over a row-major copy of the root's value.

        From a step that strides cannot describe, such as a reshape of a transpose, it is over a copy of that.
        """
        return self._replayed(whole.copy())

    def storage_layout(self) -> Layout:
        """The layout of `laid_out`. It is found without touching any data, unless a step must copy."""
        kind = self.root.shape, self.root.dtype.numpy
        if not self._stored or self._stored[0] != kind:
            self._stored = kind, Layout.of(self._replayed(np.empty(*kind)))
        return self._stored[1]

    def _replayed(self, array: NDArray[Any]) -> NDArray[Any]:
        for window in reversed(list(self._chain())):
            part = window.selection.part(array, window.index)
            array = part if owner(part) is owner(array) else part.copy()
        return array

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

    def write_of(self, old: NDArray[Any], new: NDArray[Any]) -> tuple[Any, NDArray[Any]]:
        """The index into the root, and the values, that change the view from `old` to `new`."""
        self._require(new.shape == old.shape and new.dtype == old.dtype, "it would change its shape or dtype")
        self._require(not self.retypes, "the base has another dtype")
        shape = self.root.shape
        index = self._index(shape)
        positions = np.ravel_multi_index(index, shape or (1,)).ravel() if new.size else np.arange(0)
        _, first, copies = np.unique(positions, return_index=True, return_inverse=True)
        self._require(new.ravel()[first][copies].tobytes() == new.tobytes(), "the view's elements overlap")
        return (index, new) if shape else (..., new.ravel()[0] if new.size else self.root._array)

    def _require(self, condition: bool, cause: str) -> None:
        lost = f"a write through the result of {self.selection.op.name} cannot reach its base: {cause}"
        require(condition, f"{lost}; write to a copy, vm.Tensor(view), if that is meant")
