"""Weights that stay as their file has them, and are converted for each call that reads them."""

from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from . import dtypes
from .dtypes import DType
from .mapping import require_unchanged


@attrs.frozen(eq=False)
class Unconverted:
    """Stands for `source` in the dtype `to`. Selecting from it converts only what is selected."""

    source: NDArray[Any]
    to: DType

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def ndim(self) -> int:
        return self.source.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.to.numpy

    def __getitem__(self, index: Any) -> NDArray[Any]:
        require_unchanged(self.source)
        # A file need not align its tensors, and numpy is slow on those that are not.
        return np.require(dtypes.cast(self.source[index], self.to), requirements="A")

    def take(self, indices: NDArray[Any], axis: int) -> NDArray[Any]:
        return self[(slice(None),) * (axis % self.ndim) + (indices,)]
