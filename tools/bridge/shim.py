"""The functions of shim.cc, for Python."""

import ctypes
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import c_char_p, c_void_p, py_object
from pathlib import Path
from typing import Any

from ...vm.values.meta import Shape
from .failures import explained

Launch = Callable[[bytes, Sequence[int], int, bytes | None], None]
"""It gets a call as JSON, the address of each input and result, what `set_shapes` needs, and the op's name if
`attributes` can be asked."""


class Shim:
    def __init__(self, folder: Path) -> None:
        """It must be made before MindSpore is imported, since it replaces some of its functions."""
        self._folder, self._library = folder, ctypes.CDLL(str(folder / "shim.so"), ctypes.RTLD_GLOBAL)
        self._attribute = ctypes.PYFUNCTYPE(c_void_p, c_char_p)(("opvm_attribute", self._library))
        self.is_view = ctypes.PYFUNCTYPE(ctypes.c_bool, py_object)(("opvm_is_view", self._library))
        self.is_boosted = ctypes.PYFUNCTYPE(ctypes.c_bool)(("opvm_is_boosted", self._library))

    def start(
        self,
        ops: Mapping[str, list[int]],
        launch: Launch,
        sized_by_data: Sequence[str] = (),
        eager_only: Sequence[str] = (),
    ) -> None:
        """From now on MindSpore gives the calls of `ops` to `launch`. Each has the places of its tuples."""
        for op, tuples in ops.items():
            array = (ctypes.c_size_t * len(tuples))(*tuples)
            self._library.opvm_offer(op.encode(), op in sized_by_data, op in eager_only, len(tuples), array)
        start = ctypes.PYFUNCTYPE(None, c_char_p, py_object, py_object)(("opvm_start", self._library))
        start(os.fsencode(self._folder / "plugin.so"), launch, explained)

    def note_other_ops(self, journal: Path) -> None:
        self._library.opvm_note_other_ops(os.fsencode(journal))

    def attributes(self, names: Iterable[str]) -> dict[str, Any]:
        """Those of them that the op has which is being launched."""
        found = {}
        for name in names:
            if address := self._attribute(name.encode()):
                found[name] = ctypes.cast(address, py_object).value
                ctypes.pythonapi.Py_DecRef(c_void_p(address))
        return found

    def set_shapes(self, info: int, shapes: Sequence[Shape]) -> None:
        packed = [n for shape in shapes for n in (len(shape), *shape)]
        array = (ctypes.c_int64 * len(packed))(*packed)
        self._library.opvm_set_shapes(c_void_p(info), len(shapes), array)
