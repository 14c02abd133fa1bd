"""A `Tester` in a fresh interpreter.

Its workers are forked from there, and not from the caller, which may have threads, a device context or
registered kernels of its own. A run uses several cores by starting several of these.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import traceback
from functools import cached_property
from types import TracebackType
from typing import Any, NoReturn

from ....registry.registry import PackError, UnknownOpError
from ...backends.base import BackendError
from ...fusing import carrying
from .keeper import kept
from .target import Target
from .worker import Description

_TUNING = {
    # An idle thread of BLAS spins, and would take the core that the other process needs.
    "OPENBLAS_THREAD_TIMEOUT": "4",
    # glibc gives the memory of each large array back, and the next one then faults on every page.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


class Ended(BackendError):
    """The tester itself has died, as when the system ran out of memory."""


class Failed(RuntimeError):
    """The tester has raised an error, which is a bug in opvm."""


class Remote:
    """`remote.ask("check", case)` is `tester.check(case)`. One thread uses it at a time."""

    def __init__(self, target: Target) -> None:
        self.target = target
        program = (
            f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve({os.getpid()})"
        )
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", program, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
            env=_TUNING | dict(os.environ),
        )
        self._send((target, carrying.exported()))

    @cached_property
    def backend(self) -> Description:
        """It waits for the back end to load. From then on, this process has its fused ops too."""
        description: Description = self.ask("description")
        carrying.adopt(description.fused)
        return description

    def ask(self, method: str, *args: Any) -> Any:
        try:
            self._send((method, args))
            error, value = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            raise Ended(f"the process that tests {self.target.name} has ended") from None
        if error:
            raise error
        return value

    def _send(self, message: Any) -> None:
        pickle.dump(message, self._process.stdin, pickle.HIGHEST_PROTOCOL)
        self._process.stdin.flush()

    def close(self) -> None:
        self._process.terminate()
        self._process.wait()
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._process.stdout.close()

    def __enter__(self) -> "Remote":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, _: TracebackType | None) -> None:
        self.close()


def serve(caller: int) -> NoReturn:
    kept(_answer_requests, caller)


def _answer_requests() -> NoReturn:
    """The other process. It reserves its standard streams for messages, so that no print corrupts them."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller ends this process
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if hasattr(os, "register_at_fork"):  # a worker that held the pipe would hide this process's end
        os.register_at_fork(after_in_child=lambda: (requests.close(), replies.close()))
    from ..tester import Tester

    tester = None

    def reply(method: str, args: tuple[Any, ...]) -> tuple[Exception | None, Any]:
        nonlocal tester
        try:
            if not tester:
                carrying.adopt(fused)
                tester = Tester(target)
            return None, getattr(tester, method)(*args)
        except (BackendError, PackError, UnknownOpError) as error:
            return error, None
        except Exception:
            return Failed(f"opvm itself failed in {method}:\n{traceback.format_exc()}"), None

    try:
        target, fused = pickle.load(requests)
        while True:
            pickle.dump(reply(*pickle.load(requests)), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()
    except (EOFError, pickle.UnpicklingError, BrokenPipeError, SystemExit):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if tester:
            tester.close()
        os._exit(0)  # unloading the ops and a framework takes longer than testing one op
