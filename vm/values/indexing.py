"""numpy's indexing, lowered to primitives."""

import operator
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import dtypes
from .lowering import configured, op
from .symbolic import Symbolic
from .trees import mapped

if TYPE_CHECKING:
    from .tensor import Tensor


class Indexing:
    def __len__(self: Any) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[i] for i in range(len(self)))

    def __contains__(self: Any, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self: Any, index: Any) -> "Tensor":
        if _is_row_number(self, index):
            if isinstance(index, Symbolic) or not index.shape:
                return op("SelectExtView")(self, 0, index)
            return op("Gather")(self, _rows(self, index), 0)
        index = _plain(index)
        if all(item is None or item is Ellipsis or type(item) in (int, slice) for item in index):
            return _sliced(self, index)
        x, coordinates = _coordinates(self, index)
        return op("GatherNd")(x, coordinates)

    def __setitem__(self: Any, index: Any, value: Any) -> None:
        if self._operand(value) is NotImplemented:
            raise TypeError(f"a tensor's items can be set to numbers or tensors, but got {value!r}")
        # The value is read now, since it may be the very tensor that is written.
        _store(self, index, self._plain(value, self.dtype))


def _is_row_number(x: Any, index: Any) -> bool:
    """Whether `index` is integers for the first axis, which need not be read by Python."""
    if isinstance(index, Symbolic):
        return bool(x.shape) and index.__class__ is int
    return isinstance(index, Indexing) and bool(x.shape) and getattr(index, "dtype", None) in dtypes.INTS


def _rows(x: Any, index: Any) -> Any:
    rows = op("ScalarToTensor" if isinstance(index, Symbolic) else "Cast")(index, dtypes.int64)
    return op("Select")((rows < 0) & (rows >= -len(x)), rows + len(x), rows)


def _plain(index: Any) -> tuple[Any, ...]:
    """The index as a tuple that numpy understands."""

    def bound(end: Any) -> int | None:
        return None if end is None else operator.index(end)

    def plain(item: Any) -> Any:
        if isinstance(item, slice):
            return slice(bound(item.start), bound(item.stop), bound(item.step))
        if isinstance(item, Indexing):
            array = np.asarray(item)
            return array.item() if not array.shape and array.dtype.kind in "iu" else array
        if isinstance(item, Symbolic | np.integer):
            return bool(item) if isinstance(item, bool) else operator.index(item)
        return item

    return mapped(plain, index if isinstance(index, tuple) else (index,))


def _sliced(x: Any, index: tuple[Any, ...]) -> "Tensor":
    shape = np.broadcast_to(False, x.shape)[index].shape  # numpy checks the index, and tells the shape
    items = [item for item in index if item is not None]
    at = items.index(Ellipsis) if Ellipsis in items else len(items)
    items[at : at + 1] = [slice(None)] * (x.ndim - sum(item is not Ellipsis for item in items))
    spans = [range(size)[item] for size, item in zip(x.shape, items)]
    spans = [range(span, span + 1) if isinstance(span, int) else span or range(0) for span in spans]
    if spans:
        # An end of -1 would count from the back, so a slice that runs down to 0 ends before the front.
        ends = [-size - 1 if span.stop < 0 else span.stop for size, span in zip(x.shape, spans)]
        x = op("StridedSlice")(x, tuple(s.start for s in spans), tuple(ends), tuple(s.step for s in spans))
    return x if spans and x.shape == shape else op("Reshape")(x, shape)


def _coordinates(x: Any, index: tuple[Any, ...]) -> tuple[Any, "Tensor"]:
    """`x` with at least one axis, and the position in it of each selected element."""
    grids = np.indices(x.shape, np.int64, sparse=True) if x.shape else [np.int64(0)]
    coordinates = np.stack([np.broadcast_to(grid, x.shape)[index] for grid in grids], -1)
    return x if x.shape else op("Reshape")(x, (1,)), x._plain(coordinates)


def _store(tensor: Any, index: Any, value: Any) -> None:
    if _is_row_number(tensor, index):
        x, coordinates = tensor, op("ExpandDims")(_rows(tensor, index), -1)
    else:
        x, coordinates = _coordinates(tensor, _plain(index))
    depth = coordinates.shape[-1]
    shape = coordinates.shape[:-1] + x.shape[depth:]
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = op("Reshape")(value, value.shape[1:])
    if value.ndim > len(shape) or any(a not in (1, b) for a, b in zip(value.shape[::-1], shape[::-1])):
        raise ValueError(f"a value of shape {value.shape} does not broadcast to the selected shape {shape}")
    count = coordinates.size // depth
    updates = op("Reshape")(configured("BroadcastTo", shape=shape)(value), (count, *x.shape[depth:]))
    op("ScatterNdUpdate")(x, op("Reshape")(coordinates, (count, depth)), updates)
