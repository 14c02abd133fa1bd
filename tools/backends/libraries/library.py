"""Finds the kernels of a shared library, and which interface each one has."""

import ctypes
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ....registry import UnknownOpError, reference
from ....vm.calls.contract import near
from ....vm.primitive import Primitive
from ....vm.values import dtypes
from ....vm.values.dtypes import DType
from ...abi.host import Mismatch, shim
from ..base import Backend, BackendError, Misnamed, Offer, Unusable
from .aot import Aot
from .kernel import Kernel
from .plain import Plain
from .plugin import Plugin, registered_ops
from .symbols import Symbols
from .unmarked import Unmarked

_PLUGIN_MARKS = ("GetRegisteredOpCount", "GetAllRegisteredOps", "IsKernelRegistered")


class Library(Backend):
    native = True
    jobs = 2

    def __init__(self, path: Path, mode: str = "pynative", symbols: Mapping[str, str] | None = None) -> None:
        """`symbols` has the function for each op. With none, the library tells its ops."""
        super().__init__(mode)
        try:
            self._library = ctypes.CDLL(str(path))
        except OSError as error:
            raise BackendError(f"the loader says: {error}") from None
        self._path, self._listing = path, Symbols.of(path)
        self._misnamed: list[Misnamed] = []
        is_plugin = any(hasattr(self._library, name) for name in _PLUGIN_MARKS)
        self._symbols = self._checked(symbols) if symbols else self._listed() if is_plugin else self._named()
        if not self._symbols:
            raise BackendError("\n  ".join([self._why_empty(), *(each.message for each in self._misnamed)]))
        self._kernels = {op: self._kernel(x, is_plugin, bool(symbols)) for op, x in self._symbols.items()}
        if not all(isinstance(each, Plain) for each in self._kernels.values()):
            shim()

    def _checked(self, symbols: Mapping[str, str]) -> Mapping[str, str]:
        for op, symbol in symbols.items():
            if not hasattr(self._library, symbol):
                hint = near(symbol, self._listing.functions)
                raise BackendError(f'it exports no {symbol}{hint}; in C++ a kernel must be extern "C"')
            if op not in reference:
                advice = f"name its op, as in {self._path.name}:{symbol}=Add, or define one with --define"
                raise BackendError(f"{UnknownOpError.of([op], reference.names())}; {advice}")
        return symbols

    def _listed(self) -> Mapping[str, str]:
        names = registered_ops(self._library)
        for name in names:
            lacks = "opvm does not know it" if name not in reference else "it exports no such function"
            if name not in reference or not hasattr(self._library, name):
                self._misnamed.append(Misnamed(name, f"{self._path.name} lists {name}, but {lacks}"))
        return {name: name for name in names if name in reference and hasattr(self._library, name)}

    def _named(self) -> Mapping[str, str]:
        names = [name for name in reference.names() if hasattr(self._library, name)]
        self._misnamed = self._listing.near_misses(names)
        return {name: name for name in names}

    def _why_empty(self) -> str:
        others = (x for x in sorted(self._listing.functions) if re.fullmatch(r"[A-Za-z]\w*", x))
        example = f"{self._path.name}:{min(others, key=len, default='Function')}=Add"
        return (
            f'it exports no symbol that is named after an op (C++ needs extern "C"); map one, as in {example}'
        )

    def _kernel(self, symbol: str, is_plugin: bool, is_mapped: bool) -> Kernel:
        function, init = self._library[symbol], getattr(self._library, f"{symbol}Init", None)
        if is_plugin:
            return Plugin(function, self._listing.mentions("std::__cxx11::basic_string"))
        # Only a library for MindSpore has a reason to be built with the old strings.
        is_marked = self._listing.mentions("AotExtra", "AotKernelData", "std::string::")
        if is_mapped or (init and self._listing.is_cplusplus) or (is_marked and not self._declared(symbol)):
            if not init and (mistake := self._listing.lost_init(symbol)):
                raise BackendError(mistake)
            return Aot(function, init)
        # At -O2, the end of a short std::string may leave no other symbol than the last.
        has_strings = self._listing.mentions("std::__cxx11::basic_string", "operator delete")
        return Unmarked(function) if has_strings and not self._declared(symbol) else Plain(function)

    def misnamed(self) -> list[Misnamed]:
        return self._misnamed

    def ops(self) -> Offer:
        return {op: self._declared(symbol) for op, symbol in self._symbols.items()}

    def _declared(self, symbol: str) -> list[DType] | None:
        declare = getattr(self._library, f"{symbol}_dtypes", None)
        if declare is None:
            return None
        declare.restype = ctypes.c_char_p
        try:
            return list(map(dtypes.dtype, (declare() or b"").decode().replace(",", " ").split()))
        except TypeError as error:
            raise BackendError(f"{symbol}_dtypes(): {error}") from None

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        try:
            return self._kernels[op.name].run(op, args)
        except Mismatch as error:
            raise Unusable(f"{self._symbols[op.name]} in {self._path.name}: {error}") from None
