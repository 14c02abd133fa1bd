"""The memory that a kernel is given."""

import math
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ....vm.values.layout import Layout
from ....vm.values.meta import Shape
from ...abi.host import c_array
from ..base import MemoryFault

INPUT_FENCE = 0xFF  # a float that is read past the end is NaN
OUTPUT_FENCE = 0xA5  # differs from the above, or a copy that overruns both buffers would go unnoticed


class Buffer:
    """An array with guard bytes (a fence) on each side. The gaps of a view hold such bytes too."""

    def __init__(self, dtype: DType, shape: Shape, fence: int, layout: Layout | None = None) -> None:
        ends = layout and sum((n - 1) * step for n, step in zip(shape, layout.strides))
        size = dtype.itemsize * (layout.offset + (ends or 0) + 1 if layout else math.prod(shape))
        self.dtype, self.name, self.shape, self.layout = dtype, dtype.name, shape, layout
        self._margin, self._fence = 64 * min(64 + size // 8, 4096), fence
        memory = np.full(size + 2 * self._margin + 64, fence, np.uint8)
        self._memory = memory[-memory.ctypes.data % 64 :]  # aligned for any vector load
        self.bytes = self._memory[self._margin : self._margin + size]
        self.address = self._memory.ctypes.data + self._margin
        steps = layout and [step * dtype.itemsize for step in layout.strides]
        start = layout.offset * dtype.itemsize if layout else 0
        self.array = np.ndarray(shape, dtype.numpy, self.bytes, start, steps)

    @classmethod
    def holding(cls, array: NDArray[Any], layout: Layout | None = None) -> "Buffer":
        buffer = cls(dtypes.dtype(array.dtype), array.shape, INPUT_FENCE, layout)
        buffer.array[...] = array
        return buffer

    def check_fences(self, label: str) -> None:
        if (self._memory[: self._margin] != self._fence).any():
            raise MemoryFault(f"it wrote before the start of {label}")
        if (damage := np.flatnonzero(self._memory[self._margin + self.bytes.size :] != self._fence)).size:
            raise MemoryFault(f"it wrote up to {damage[-1] + 1} bytes past the end of {label}")
        if self.layout and (place := self._changed_gap(self.layout)) is not None:
            raise MemoryFault(f"it wrote element {place} of the storage of {label}, outside that view")

    def _changed_gap(self, layout: Layout) -> int | None:
        is_changed = ~self.holds(self._fence)
        np.ndarray(self.shape, bool, is_changed.data, layout.offset, layout.strides)[...] = False
        return int(is_changed.argmax()) if is_changed.any() else None

    def holds(self, poison: int) -> NDArray[Any]:
        """For each element, whether all its bytes are `poison`."""
        parts = self.bytes.view(f"u{min(self.dtype.itemsize, 8)}")
        is_poison = parts == np.frombuffer(bytes([poison] * parts.itemsize), parts.dtype)
        return is_poison if parts.itemsize == self.dtype.itemsize else is_poison[::2] & is_poison[1::2]


def addresses(buffers: Sequence[Buffer | None]) -> Any:
    """A kernel's `params`."""
    return c_array(c_void_p, [buffer and buffer.address for buffer in buffers])


def types(buffers: Sequence[Buffer | None]) -> tuple[Any, Any, Any]:
    """A kernel's `ndims`, `shapes` and `dtypes`."""
    shapes = [buffer.shape if buffer else () for buffer in buffers]
    return (
        c_array(c_int, list(map(len, shapes))),
        c_array(POINTER(c_int64), [c_array(c_int64, shape) for shape in shapes]),
        c_array(c_char_p, [buffer.name.encode() if buffer else b"none" for buffer in buffers]),
    )
