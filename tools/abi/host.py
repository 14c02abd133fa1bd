"""The objects of host.cc, for Python."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from ...vm.values.layout import Layout
from ...vm.values.meta import Shape
from ...vm.values.trees import leaves
from .compiling import OLD_STRINGS, compiled

_THROWN, _UNSUPPORTED, _UNKNOWN_NAME, _OTHER_STRINGS = range(1, 5)


class Mismatch(Exception):
    """A kernel cannot work with this host or this op, whatever the call."""


class OtherStrings(Mismatch):
    def __str__(self) -> str:
        return (
            "it is built with the other layout of std::string (the C++11 ABI), "
            f"with which it would crash in MindSpore too; build it with {OLD_STRINGS}"
        )


class Value(ctypes.Structure):
    """An attribute or an input, as a kernel may ask for it."""

    _fields_ = (
        *((name, c_char_p) for name in ("name", "text")),
        *((name, c_int64) for name in ("count", "rows")),
        ("integers", POINTER(c_int64)),
        ("reals", POINTER(c_double)),
        *((name, c_int64) for name in ("type_id", "is_tensor", "offset", "rank")),
        ("strides", POINTER(c_int64)),
    )

    @classmethod
    def of_constant(cls, name: str, text: str | None, numbers: Any, type_id: int = 0) -> "Value":
        value, flat = cls(name.encode(), text and text.encode(), type_id=type_id, rank=-1), leaves(numbers)
        if all(isinstance(x, int | float) for x in flat):
            is_nested = isinstance(numbers, tuple | list) and list(flat) != list(numbers)
            value.count, value.rows = len(flat), len(numbers) if is_nested else bool(flat)
            value.reals = c_array(c_double, flat)
            if all(isinstance(x, int) for x in flat):
                value.integers = c_array(c_int64, flat)
        return value

    @classmethod
    def of_tensor(cls, name: str, type_id: int, layout: Layout | None) -> "Value":
        value = cls(name.encode(), b"a tensor", type_id=type_id, is_tensor=True, rank=-1)
        if layout:
            value.offset, value.rank = layout.offset, len(layout.strides)
            value.strides = c_array(c_int64, layout.strides)
        return value


def c_array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


@cache
def shim() -> Any:
    folder = compiled("this kind of library", {Path(__file__).with_name("host.cc"): ["-O1"]}, {})
    library = ctypes.CDLL(str(folder / "host.so"))
    library.opvm_aot.restype = library.opvm_plugin.restype = c_void_p
    library.opvm_trouble.restype, library.opvm_shape.restype = c_char_p, POINTER(c_int64)
    library.opvm_workspaces.restype = POINTER(c_size_t)
    return library


class Host:
    """What a kernel gets as `extra`. It deletes the kernel's own data with itself."""

    def __init__(self, make: Any, values: Sequence[Value], *more: Any) -> None:
        self._values = values
        self._address = c_void_p(make(c_array(Value, values), len(values), *more))
        weakref.finalize(self, shim().opvm_delete, self._address).atexit = False

    @classmethod
    def for_aot(cls, values: Sequence[Value]) -> "Host":
        return cls(shim().opvm_aot, values)

    @classmethod
    def for_plugin(cls, values: Sequence[Value], has_other_strings: bool) -> "Host":
        return cls(shim().opvm_plugin, values, has_other_strings)

    def init(self, function: Any, *types: Any) -> int:
        return self._checked(shim().opvm_init(function, *types, self._address))

    def call(self, kernel: Any, params: Any, *types: Any) -> int:
        return self._checked(shim().opvm_call(kernel, len(params), params, *types, self._address))

    def workspaces(self) -> list[int]:
        """The bytes that the kernel has asked for."""
        sizes = shim().opvm_workspaces(self._address, byref(count := c_int()))
        return sizes[: count.value]

    def shape(self, result: int) -> Shape | None:
        """That which a plugin has given to a result."""
        sizes = shim().opvm_shape(self._address, result, byref(rank := c_int()))
        return None if rank.value < 0 else tuple(sizes[: rank.value])

    def _checked(self, status: int) -> int:
        cause = shim().opvm_trouble(byref(kind := c_int())).decode(errors="replace")
        if kind.value == _THROWN:
            raise RuntimeError(cause)
        if kind.value == _UNSUPPORTED:
            raise NotImplementedError(cause)
        if kind.value == _UNKNOWN_NAME:
            known = ", ".join(each.name.decode() for each in self._values) or "none"
            raise Mismatch(f"it asks for the attribute `{cause}`, and the op has {known}")
        if kind.value == _OTHER_STRINGS:
            raise OtherStrings
        return status
