"""Sends the script's calls to `opvm exec`, which judges or saves them."""

import linecache
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Hashable, Sequence
from contextlib import suppress
from multiprocessing.connection import Client
from pathlib import Path
from typing import Any, NamedTuple

from ...vm.primitive import Primitive
from .layouts import case_of
from .settings import Settings

_OURS = str(Path(__file__).parents[1]) + os.sep
_INSTALLED = (*map(sysconfig.get_path, ("stdlib", "purelib", "platlib", "scripts")), "<")


class Line(NamedTuple):
    file: str
    number: int
    text: str


class Sender:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._seen = settings, set[Hashable]()
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    @classmethod
    def of(cls, settings: Settings) -> "Sender | None":
        return cls(settings) if settings.sends_new_calls or settings.sends_calls_of else None

    def _reset(self) -> None:
        self._connection: Any = None
        self._turn = threading.Lock()

    def send(self, kind: Hashable, op: Primitive, args: Sequence[Any], layouts: dict[int, str]) -> None:
        kind = kind, *layouts.items()
        is_new = self._settings.sends_new_calls and kind not in self._seen
        if not (is_new or op.name in self._settings.sends_calls_of):
            return
        self._seen.update([kind] * is_new)
        message = case_of(op, args, layouts), is_new, _line_of_script()
        with self._turn, suppress(FileNotFoundError, ConnectionError):  # a process may outlive the run
            connection, self._connection = self._connection or self._connected(), None
            try:
                connection.send(message)
            except BaseException:  # a message may be cut short, so no other can follow it
                connection.close()
                raise
            self._connection = connection

    def _connected(self) -> Any:
        with self._settings.socket() as address:
            return Client(address)


def _line_of_script() -> Line:
    """The innermost line of the user's own code, or else of any code that is not MindSpore's."""
    theirs = (_OURS, sys.modules["mindspore"].__path__[0] + os.sep, "<")
    # A graph launches its kernels on a thread of MindSpore's, while the script waits.
    stacks = [sys._getframe(), sys._current_frames().get(threading.main_thread().ident or 0)]
    places = [(x.f_code.co_filename, n) for top in filter(None, stacks) for x, n in traceback.walk_stack(top)]
    others = [place for place in places if not place[0].startswith(theirs)] or places
    file, number = next((place for place in others if not place[0].startswith(_INSTALLED)), others[0])
    return Line(file, number, linecache.getline(file, number).strip())
