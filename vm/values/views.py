"""The results of the `*View` ops."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import refusal
from .storage import Patch, Storage, patched
from .tensor import Tensor


class View(Tensor):
    """A window on another cell: it shows later writes to that cell, and a write to it reaches that cell."""

    def __init__(self, base: Tensor, select: Callable[[NDArray[Any]], NDArray[Any]], made_by: str) -> None:
        self._base, self._select, self._made_by = base, select, made_by

    @property
    def _array(self) -> NDArray[Any]:
        return self._select(self._base._array)

    def _root(self) -> Storage:
        return self._base._root()

    def _write(self, new: NDArray[Any] | Patch) -> None:
        old, new = self._base._array, patched(self._array, new)
        if new.dtype == old.dtype:
            # Selecting from the positions themselves tells where each element of the view lies.
            whole = old.copy()
            np.put(whole, self._select(np.arange(old.size).reshape(old.shape)).astype(np.intp), new)
            if self._select(whole).tobytes() == new.tobytes():
                return self._base._write(whole)
        raise refusal(
            f"a write through the result of {self._made_by} cannot reach its base: "
            "the view's elements overlap, or have another dtype"
        )
