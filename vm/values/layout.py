"""Where a tensor's elements lie in its storage."""

import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from .meta import Shape


@attrs.frozen
class Layout:
    """Element `i` is at `offset + i @ strides`, counted in elements."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def packed(cls, shape: Shape) -> "Layout":
        return cls(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))), 0)

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Layout":
        """That of a numpy array within the array that owns its memory."""
        offset = (array.ctypes.data - owner(array).ctypes.data) // array.itemsize
        return cls(array.shape, tuple(step // array.itemsize for step in array.strides), offset)

    @property
    def is_contiguous(self) -> bool:
        """Whether it is row-major with no gaps. The offset does not count, nor does an axis of size 1."""
        axes = zip(self.shape, self.strides, self.packed(self.shape).strides)
        return 0 in self.shape or all(size == 1 or step == packed for size, step, packed in axes)


def owner(array: NDArray[Any]) -> NDArray[Any]:
    """The array whose memory `array` shows."""
    holder: Any = array
    while (holder := getattr(holder, "base", None)) is not None:
        array = holder if isinstance(holder, np.ndarray) else array
    return array
