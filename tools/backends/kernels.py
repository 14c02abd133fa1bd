"""Python kernels: getters that are registered with `vm_impl_registry`, or a subclass of `Backend`."""

import inspect
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from ...registry import Registry, vm_impl_registry
from ...registry.registry import Getter
from ...vm.calls import dispatch
from ...vm.calls.signature import signature_of
from ...vm.context import Run
from ...vm.primitive import Primitive, Structural
from ..abi.arguments import definitions, kernel_inputs
from ..importing import imported
from .base import Backend, BackendError, Offer, with_mode
from .getters import standin

_MOST_KEPT = 32


def python_backend(source: Path | str, mode: str, name: str | None = None) -> Backend:
    """The class `name` of a file or a module, or else its getters, or else its only back end."""
    if is_for_mindspore := standin.is_needed(source if isinstance(source, Path) else _place_of(source)):
        standin.install()
    classes = _backends_in(imported(source))
    if name is None and vm_impl_registry.names():
        return with_mode(Kernels, mode)(mode, is_for_mindspore)
    if name is None and len(classes) > 1:
        raise BackendError(f"it has several back ends, so add :{' or :'.join(classes)} to its name")
    if name is None and not classes:
        advice = "decorate a getter with @vm_impl_registry.register(OP), or subclass Backend"
        raise BackendError(f"it registers no op; {advice}")
    if name is not None and name not in classes:
        raise BackendError(f"it has no subclass of Backend called {name}")
    kind = with_mode(classes[name or next(iter(classes))], mode)
    if kind.run is Backend.run:
        raise BackendError(f"{kind.__name__} has no method run(self, op, args)")
    try:
        inspect.signature(kind).bind(mode)
    except TypeError:
        raise BackendError(f"{kind.__name__} must be made by __init__(self, mode)") from None
    return kind(mode)


def _place_of(module: str) -> Path:
    """The file or the folder of a module, found without an import."""
    path = Path(*module.split("."))
    found = (
        each
        for folder in (os.getcwd(), *sys.path)
        for each in (folder / path, folder / path.with_suffix(".py"))
    )
    return next((each for each in found if each.exists()), Path(os.devnull))


def _backends_in(module: ModuleType) -> dict[str, type[Backend]]:
    """A class with no `run` is taken for the base of another, if there is another."""
    found = {name: x for name, x in vars(module).items() if isinstance(x, type) and issubclass(x, Backend)}
    own = {name: x for name, x in found.items() if x.__module__ == module.__name__}
    return {name: x for name, x in own.items() if x.run is not Backend.run} or own


class Kernels(Backend):
    jobs = 2

    def __init__(self, mode: str = "pynative", is_for_mindspore: bool = False) -> None:
        super().__init__(mode)
        self._functions: dict[int, tuple[Primitive, Run]] = {}
        self._registry = Registry()
        for name in vm_impl_registry.names():
            self._registry.register(name)(_adapted(vm_impl_registry.get(name), is_for_mindspore))

    def ops(self) -> Offer:
        return dict.fromkeys(self._registry.names())

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        """A getter is called once for each primitive, as in a program."""
        if id(op) not in self._functions:
            self._functions[id(op)] = op, dispatch.implementation(op, self._registry)
            if len(self._functions) > _MOST_KEPT:
                del self._functions[next(iter(self._functions))]
        return self._functions[id(op)][1](*args)


def _adapted(getter: Getter, is_for_mindspore: bool) -> Getter:
    """A function that was written for MindSpore's virtual machine is called as that would call it."""

    def get(op: Primitive) -> Any:
        function = getter(op)
        if not callable(function) or isinstance(op, Structural):
            return function
        if not (is_for_mindspore or _takes_attributes(function, op)):
            return function

        # A function from before an attribute became an input reads it from the primitive.
        code = getattr(function, "__code__", None)
        is_fixed = inspect.isfunction(function) and code and not code.co_flags & inspect.CO_VARARGS
        count = max(code.co_argcount, len(signature_of(type(op)).names)) if code and is_fixed else None

        def run(*args: Any) -> Any:
            op.result_type(*args)
            return function(*kernel_inputs(op, args)[:count])

        return run

    return get


def _takes_attributes(function: Run, op: Primitive) -> bool:
    """Whether it needs all the inputs of MindSpore's op, and those are more than we would give it."""
    needed = (
        function.__code__.co_argcount - len(function.__defaults__ or ())
        if inspect.isfunction(function)
        else 0
    )
    inputs = definitions()[op.name].inputs if op.name in definitions() else ()
    return signature_of(type(op)).most + bool(op.writes or op.io) < needed == len(inputs)
