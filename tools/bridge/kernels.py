"""Answers MindSpore's launches, within the script's process."""

from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from ...vm.context import Run
from ...vm.primitive import Primitive
from .attributes import Attributes, attribute_names, frozen
from .hosting import Guest
from .journal import REFERENCE, note
from .launches import Launch
from .offer import SIZED_BY_DATA
from .results import deliver
from .sending import Sender
from .settings import Settings
from .shim import Shim

_MOST_KEPT = 4096


class Kernels:
    def __init__(self, shim: Shim, settings: Settings) -> None:
        self._shim, self._journal, self._sender = shim, settings.journal, Sender.of(settings)
        self._guest = Guest(settings.backend, settings) if settings.backend else None
        self._prepared, self._wanted = lru_cache(_MOST_KEPT)(self._prepare), cache(self._names_of_attributes)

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
        launches = Launch.all_of(description, dict(attributes))
        op = _shared(launches[0].op)
        if self._guest and op.name in self._guest.offer:
            return launches, partial(self._guest.run, op), True
        note(self._journal, REFERENCE, op.name)
        return launches, op.builtin(), bool(op.writes)


@lru_cache(_MOST_KEPT)
def _shared(op: Primitive) -> Primitive:
    """One object for equal ops, so that a back end's getter is called once for them."""
    return op
