"""Python kernels: a file or a module that registers getters with `vm_impl_registry`."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...registry import vm_impl_registry
from ...vm.calls import dispatch
from ...vm.context import Run
from ...vm.primitive import Primitive
from .base import Backend, BackendError, Offer

_MOST_KEPT = 32


class Kernels(Backend):
    """Imports its source as `python FILE` or `python -m MODULE` would find it, but not as `__main__`."""

    jobs = 2

    def __init__(self, source: Path | str, mode: str = "pynative") -> None:
        super().__init__(mode)
        self._functions: dict[int, tuple[Primitive, Run]] = {}
        if isinstance(source, Path):
            _import_file(source)
        else:
            sys.path.insert(0, os.getcwd())
            importlib.import_module(source)
        if not vm_impl_registry.names():
            raise BackendError("it registers no op; decorate a getter with @vm_impl_registry.register(OP)")

    def ops(self) -> Offer:
        return dict.fromkeys(vm_impl_registry.names())

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        """A getter is called once for each primitive, as in a program."""
        if id(op) not in self._functions:
            self._functions[id(op)] = op, dispatch.implementation(op, vm_impl_registry)
            if len(self._functions) > _MOST_KEPT:
                del self._functions[next(iter(self._functions))]
        return self._functions[id(op)][1](*args)


def _import_file(path: Path) -> None:
    sys.path.insert(0, str(path.parent))
    spec: Any = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(path.stem, module)  # a file called math.py must not replace that module
    spec.loader.exec_module(module)
