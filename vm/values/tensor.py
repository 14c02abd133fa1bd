"""Tensor and Parameter."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import dtypes
from .dtypes import DType
from .meta import MetaTensor, Shape
from .storage import Storage


class Tensor(Storage):
    """A cell that holds an array."""

    def __init__(self, input_data: Any, dtype: DType | None = None) -> None:
        array = input_data._array if isinstance(input_data, Tensor) else np.array(input_data)
        if dtype is None and array.dtype == np.float64 and type(input_data) in (float, list, tuple):
            dtype = dtypes.float32
        self._array = dtypes.cast(array, dtypes.dtype(dtype or array.dtype))

    @property
    def dtype(self) -> DType:
        return dtypes.dtype(self._array.dtype)

    @property
    def shape(self) -> Shape:
        return self._array.shape

    def asnumpy(self) -> NDArray[Any]:
        """A copy of the value."""
        return self._array.copy()

    @property
    def size(self) -> int:
        return self._array.size

    def item(self) -> Any:
        return self._array.item()

    def tolist(self) -> Any:
        return self._array.tolist()

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self.shape)}, dtype={self.dtype}, value={self._array})"


class Parameter(Tensor):
    """A named cell that a program keeps between runs."""

    def __init__(self, default_input: Any, name: str = "Parameter") -> None:
        super().__init__(default_input)
        self.name = name


def wrap(array: NDArray[Any]) -> Tensor:
    """A new cell around `array`, with no copy. Nothing may write to the array afterwards."""
    tensor = Tensor.__new__(Tensor)
    tensor._array = array
    return tensor


def meta_of(value: Any) -> Any:
    """The type of a tensor. Any other value is its own type."""
    return MetaTensor(value.dtype, value.shape) if isinstance(value, Tensor) else value
