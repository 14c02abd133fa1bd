"""The functions of shim.cc, for Python."""

import ctypes
import json
import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...vm.values.meta import Shape

Launch = Callable[[bytes, Sequence[int | None], int], None]
"""It gets a call as JSON, the address of each input and result, and what `set_shapes` needs."""

_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p), ctypes.c_void_p)
_DONE, _FAILED, _INTERRUPTED = range(3)
_KINDS = {5: "tensor", 12: "tensors", 19: "tensors"}


class Definition(NamedTuple):
    """What MindSpore declares of an op. Each argument and result is a "tensor", "tensors" or a "value"."""

    arguments: list[str]
    results: list[str]


class Shim:
    def __init__(self, folder: Path) -> None:
        """It must be made before MindSpore is imported, since it replaces two of its functions."""
        self._folder, self._library = folder, ctypes.CDLL(str(folder / "shim.so"), ctypes.RTLD_GLOBAL)
        self._library.opvm_definition.restype = ctypes.c_char_p

    def definition(self, op: str) -> Definition | None:
        """None for an old-style op, and for one that MindSpore lacks."""
        found = json.loads(self._library.opvm_definition(op.encode()))
        return found and Definition(*([_KINDS.get(code, "value") for code in codes] for codes in found))

    def start(self, ops: Iterable[str], sized_by_data: Sequence[str], launch: Launch) -> None:
        """From now on MindSpore gives the calls of `ops` to `launch`."""

        def callback(call: bytes, params: Any, info: int) -> int:
            try:
                launch(call, params, info)
                return _DONE
            except BaseException as error:  # none can pass through C++
                self._library.opvm_fail(f"opvm: {error}".encode(errors="replace"))
                return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else _FAILED

        for op in ops:
            self._library.opvm_offer(op.encode(), op in sized_by_data)
        self._callback = _CALLBACK(callback)
        self._library.opvm_start(os.fsencode(self._folder / "plugin.so"), self._callback)

    def note_other_ops(self, journal: Path) -> None:
        self._library.opvm_note_other_ops(os.fsencode(journal))

    def set_shapes(self, info: int, shapes: Sequence[Shape]) -> None:
        packed = [n for shape in shapes for n in (len(shape), *shape)]
        array = (ctypes.c_int64 * len(packed))(*packed)
        self._library.opvm_set_shapes(ctypes.c_void_p(info), len(shapes), array)
