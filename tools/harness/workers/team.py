"""Several testers of one back end, each of which takes the next request when it is free."""

import contextlib
from queue import SimpleQueue
from typing import Any

from ...backends.base import BackendError
from .remote import Ended, Remote
from .target import Target


class Team:
    """Any thread may ask it. Closing it ends all its processes."""

    def __init__(self, target: Target, size: int | None) -> None:
        """Without a `size`, the back end chooses one."""
        self._target, self.size, self._is_closed = target, size, False
        self._open = contextlib.ExitStack()
        self.first = self._new()
        # It imports opvm meanwhile, and loads the back end only if it is asked something.
        self._spare = [] if size == 1 else [self._new()]
        self._idle: SimpleQueue[Remote] = SimpleQueue()
        self._members = [self.first]

    def _new(self) -> Remote:
        return self._open.enter_context(Remote(self._target))

    def start(self, count: int) -> None:
        """Kernels may open a device that takes only one process. Without a `size`, it does with fewer."""
        others = [self._spare.pop() if self._spare else self._new() for _ in range(count - 1)]
        self._members += others if self.size else filter(_loads, others)
        for remote in self._spare:
            remote.close()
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
                remote = self._new()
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
