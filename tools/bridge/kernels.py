"""Answers MindSpore's launches, within the script's process."""

from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from ...vm.context import Run
from ...vm.primitive import Primitive
from ..harness.cases.layouts import laid_out
from ..harness.cases.recipes import made
from .attributes import Attributes, attribute_names, frozen
from .boosting import BOOSTED_OPS, boosted, respelled
from .hosting import Guest
from .journal import BOOSTED, REFERENCE, note
from .launches import Launch
from .layouts import case_of, layouts_of
from .offer import SIZED_BY_DATA
from .results import deliver
from .sending import Sender
from .settings import Settings
from .shim import Shim

_MOST_KEPT = 4096


class _Prepared(NamedTuple):
    launches: list[Launch]
    run: Run
    is_guests: bool
    """Whether `run` is the user's back end."""
    is_sent: bool


class Kernels:
    def __init__(self, shim: Shim, settings: Settings) -> None:
        self._shim, self._journal, self._sender = shim, settings.journal, Sender.of(settings)
        self._guest = Guest(settings.backend, settings) if settings.backend else None
        self._prepared = lru_cache(_MOST_KEPT)(self._prepare)

    def launch(self, description: bytes, addresses: Any, info: int, name: bytes | None) -> None:
        attributes = self._attributes(name) if name else ()
        is_boosted = description.startswith(BOOSTED_OPS) and self._shim.is_boosted()
        launches, run, is_guests, is_sent = self._prepared(description, attributes, is_boosted)
        with np.errstate(all="ignore"):
            for launch in launches:
                op = launch.op
                args = launch.arguments(addresses, copies=is_guests or bool(op.writes))
                layouts = layouts_of(launch, addresses) if is_guests or is_sent else {}
                if is_sent and self._sender:
                    self._sender.send((description, attributes), op, args, layouts)
                if is_guests and layouts:
                    args = laid_out(made(case_of(op, args, layouts)), op)
                shapes = deliver(launch, addresses, args, run(*args))
                if op.name in SIZED_BY_DATA:
                    self._shim.set_shapes(info, shapes)

    def _attributes(self, name: bytes) -> Attributes:
        found = self._shim.attributes(attribute_names(name.decode()))
        return tuple((key, frozen(value)) for key, value in found.items())

    def _prepare(self, description: bytes, attributes: Attributes, is_boosted: bool) -> _Prepared:
        launches = Launch.all_of(description, dict(attributes), respelled if is_boosted else list)
        op, other_meaning = _shared(launches[0].op), boosted(launches[0]) if is_boosted else None
        if self._guest and op.name in self._guest.offer and not other_meaning:
            return _Prepared(launches, partial(self._guest.run, op), True, bool(self._sender))
        note(self._journal, REFERENCE, op.name)
        if other_meaning:  # no case can tell it to a back end
            note(self._journal, BOOSTED, op.name)
            return _Prepared(launches, other_meaning, False, False)
        return _Prepared(launches, op.builtin(), False, bool(self._sender))


@lru_cache(_MOST_KEPT)
def _shared(op: Primitive) -> Primitive:
    """One object for equal ops, so that a back end's getter is called once for them."""
    return op
