"""Answers MindSpore's launches, within the script's process."""

import threading
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ...vm.context import Run
from ...vm.primitive import Primitive
from ..backends.base import Backend
from ..harness.workers.worker import described
from .attributes import Attributes, attribute_names, frozen
from .journal import BACKEND, REFERENCE, UNSUPPORTED, note
from .launches import Launch
from .offer import SIZED_BY_DATA
from .results import deliver
from .sending import Sender
from .settings import Settings
from .shim import Shim

_MOST_KEPT = 4096


class Kernels:
    def __init__(self, shim: Shim, settings: Settings, backend: Backend | None) -> None:
        self._shim, self._settings, self._journal = shim, settings, settings.journal
        self._backend, self._offer, self._sender = (
            backend,
            backend.ops() if backend else (),
            Sender.of(settings),
        )
        self._prepared, self._wanted = lru_cache(_MOST_KEPT)(self._prepare), cache(self._names_of_attributes)
        self._turn = threading.RLock()  # a graph launches on several threads

    def launch(self, description: bytes, addresses: Any, info: int, name: bytes | None) -> None:
        attributes = self._attributes(name) if name else ()
        launches, run, copies = self._prepared(description, attributes)
        with np.errstate(all="ignore"):
            for launch in launches:
                args = launch.arguments(addresses, copies)
                if self._sender:
                    self._sender.send((description, attributes), launch.op, args)
                shapes = deliver(launch, addresses, args, run(*args))
                if launch.op.name in SIZED_BY_DATA:
                    self._shim.set_shapes(info, shapes)

    def _attributes(self, name: bytes) -> Attributes:
        found = self._shim.attributes(self._wanted(name))
        return tuple((key, frozen(value)) for key, value in found.items())

    def _names_of_attributes(self, name: bytes) -> list[str]:
        return attribute_names(name.decode(), self._shim.definition(name.decode()))

    def _prepare(self, description: bytes, attributes: Attributes) -> tuple[list[Launch], Run, bool]:
        """The calls, the function that runs them, and whether that needs copies of the tensors."""
        launches = Launch.all_of(description, dict(attributes), self._shim.definition)
        op = _shared(launches[0].op)
        if op.name in self._offer:
            return launches, lambda *args: self._on_backend(op, args), True
        note(self._journal, REFERENCE, op.name)
        return launches, op.builtin(), bool(op.writes)

    def _on_backend(self, op: Primitive, args: Sequence[Any]) -> Any:
        assert self._backend
        op.result_type(*args)  # an invalid call is the script's fault
        try:
            with self._turn:
                result = self._backend.run(op, args)
        except NotImplementedError:
            note(self._journal, UNSUPPORTED, op.name)
            note(self._journal, REFERENCE, op.name)
            return op.builtin()(*args)
        except Exception as error:
            raise RuntimeError(f"{op.name} in {self._settings.backend}: {described(error)}") from None
        note(self._journal, BACKEND, op.name)
        return result


@lru_cache(_MOST_KEPT)
def _shared(op: Primitive) -> Primitive:
    """One object for equal ops, so that a back end's getter is called once for them."""
    return op
