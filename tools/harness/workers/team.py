"""Several testers of one back end, each of which takes the next request when it is free."""

import contextlib
from queue import SimpleQueue
from typing import Any

from ...backends.base import BackendError
from .remote import Ended, Remote


class Team:
    """Any thread may ask it. Closing it ends all its processes."""

    def __init__(self, first: Remote) -> None:
        self._target, self._is_closed = first.target, False
        self._open = contextlib.ExitStack()
        self._members = [self._open.enter_context(first)]
        self._idle: SimpleQueue[Remote] = SimpleQueue()

    def start(self, size: int, insists: bool) -> None:
        """Kernels may open a device that takes only one process. Unless it `insists`, it does with fewer."""
        others = [self._open.enter_context(Remote(self._target)) for _ in range(size - 1)]
        self._members += others if insists else filter(_loads, others)
        for remote in self._members:
            remote.ask("share_cores", len(self._members))
            self._idle.put(remote)

    def ask(self, method: str, *args: Any) -> Any:
        """A tester that dies is replaced, so that it costs only this answer."""
        remote = self._idle.get()
        try:
            return remote.ask(method, *args)
        except Ended:
            if not self._is_closed:
                remote = self._open.enter_context(Remote(self._target))
                remote.ask("share_cores", len(self._members))
            raise
        finally:
            self._idle.put(remote)

    def close(self) -> None:
        self._is_closed = True
        self._open.close()


def _loads(remote: Remote) -> bool:
    try:
        return bool(remote.ask("description"))
    except BackendError:
        return False
