"""Answers MindSpore's launches, within the script's process."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...vm.context import Run
from ...vm.primitive import Primitive
from ..backends.base import Backend
from ..harness.workers.worker import described
from .journal import BACKEND, REFERENCE, UNSUPPORTED, note
from .launches import Launch
from .offer import SIZED_BY_DATA
from .results import deliver
from .sending import Sender
from .settings import Settings
from .shim import Shim

_MOST_KEPT = 4096


class Kernels:
    def __init__(self, shim: Shim, settings: Settings) -> None:
        self._shim, self._settings, self._journal = shim, settings, settings.journal
        self._prepared = lru_cache(_MOST_KEPT)(self._prepare)
        self._backend: Backend | None = None
        self._offer: Any = ()
        self._sender: Sender | None = None
        self._turn = threading.RLock()  # a graph launches on several threads
        self._is_noted = False
        self.launches = 0

    def begin(self, backend: Backend | None) -> None:
        """The calls from now on are the script's."""
        self._backend, self._offer = backend, backend.ops() if backend else ()
        self._sender = Sender.of(self._settings)
        self._is_noted = True

    def launch(self, description: bytes, addresses: Sequence[int | None], info: int) -> None:
        self.launches += 1
        launch, run, copies = self._prepared(description)
        args = launch.arguments(addresses, copies)
        if self._sender:
            self._sender.send(description, launch.op, args)
        with np.errstate(all="ignore"):
            shapes = deliver(launch, addresses, args, run(*args))
        if launch.op.name in SIZED_BY_DATA:
            self._shim.set_shapes(info, shapes)

    def _prepare(self, description: bytes) -> tuple[Launch, Run, bool]:
        """The launch, the function that runs it, and whether that needs copies of the tensors."""
        launch = Launch.of(description, self._shim.definition)
        op = _shared(launch.op)
        if op.name in self._offer:
            return launch, lambda *args: self._on_backend(op, args), True
        if self._is_noted:
            note(self._journal, REFERENCE, op.name)
        return launch, op.builtin(), bool(op.writes)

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
