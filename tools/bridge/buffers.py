"""The inputs and results of a kernel, as they lie in MindSpore's memory."""

import ctypes
import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from ...vm.errors import require
from ...vm.values import dtypes
from ...vm.values.layout import Layout
from ...vm.values.meta import MetaTensor, Shape

_FIRST = 4096
_MEMORY: Any = (ctypes.c_char * 2**56).from_address(_FIRST)
"""The whole address space. ctypes would make and keep a new type for a buffer of each size."""


@attrs.frozen
class Buffer:
    index: int
    """Its place among the kernel's parameters."""
    dtype: np.dtype[Any]
    shape: Shape
    offset: int = 0
    strides: tuple[int, ...] | None = None
    """In bytes, as is the offset. None if it is packed."""

    @property
    def type(self) -> MetaTensor:
        return MetaTensor(self.dtype, self.shape)

    def __getitem__(self, at: tuple[int, ...]) -> "Buffer":
        strides = self.strides or tuple(self.dtype.itemsize * n for n in Layout.packed(self.shape).strides)
        offset = self.offset + sum(i * step for i, step in zip(at, strides))
        return Buffer(self.index, self.dtype, self.shape[len(at) :], offset, strides[len(at) :] or None)

    def at(self, addresses: Any) -> NDArray[Any]:
        """An array that shows MindSpore's memory, and is valid only during the launch."""
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        start = addresses[self.index] + self.offset - _FIRST
        return np.ndarray(self.shape, self.dtype, _MEMORY, start, self.strides)


def parameter(
    index: int,
    dtype: str,
    shape: list[int],
    is_value: bool = False,
    data: str | None = None,
    offset: int = 0,
    strides: list[int] | None = None,
) -> Any:
    """What the shim describes: a `Buffer` for a tensor, and else the value itself."""
    if not is_value:
        require(min(shape, default=0) >= 0, "MindSpore does not infer the shape of a result")
        native = dtypes.of_mindspore(dtype).numpy
        steps = tuple(native.itemsize * step for step in strides) if strides else None
        return Buffer(index, native, tuple(shape), native.itemsize * offset, steps)
    if dtype == "string":
        return bytes.fromhex(data or "").decode()
    if not math.prod(shape):
        return ()
    if dtype == "none" or data is None:
        return None
    value = np.frombuffer(bytes.fromhex(data), dtypes.of_mindspore(dtype).numpy).reshape(shape).tolist()
    return tuple(value) if shape else value
