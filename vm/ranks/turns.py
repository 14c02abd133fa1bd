"""A function that can pause. It has a thread, which runs only while its caller waits for it."""

import ctypes
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from ..errors import Stopped

_POLL = 0.1  # seconds; Ctrl-C does not end a wait on every platform


class Task:
    """It starts with its creator's hooks and limits."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self.result: Any = None
        self.error: BaseException | None = None
        self.is_done = False
        self.stopped: Stopped | None = None
        """What was raised where it had paused, with the places that this has passed."""
        self._thread = Thread(target=copy_context().run, args=(self._run, function), daemon=True)
        self._go, self._back = SimpleQueue[bool](), SimpleQueue[bool]()
        self._is_running = self._is_over = False

    def _run(self, function: Callable[[], Any]) -> None:
        try:
            self.result = function()
        except BaseException as error:
            self.error = error
        self.is_done = True
        self._back.put(True)

    def resume(self) -> None:
        """Let it run until it pauses or ends."""
        self._is_running = True
        if self._thread.ident:
            self._go.put(True)
        else:
            self._thread.start()
        while self._is_running:
            with suppress(Empty):
                self._is_running = not self._back.get(timeout=_POLL)

    def pause(self) -> None:
        """Called by the function."""
        if not self._is_over:
            self._back.put(True)
            self._go.get()
        if self._is_over:
            self.stopped = Stopped("the run of the ranks has ended")
            raise self.stopped

    def leave_if_stopped(self) -> None:
        """Called by the function, which may have caught `Stopped` and gone on."""
        if self.stopped:
            raise SystemExit

    def stop(self) -> None:
        """Unwind the function. It is running only if its caller was interrupted."""
        self._is_over = True
        if self._thread.is_alive():
            if self._is_running:
                thread = ctypes.c_ulong(self._thread.ident or 0)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(SystemExit))
            self._go.put(True)
            self._thread.join()
