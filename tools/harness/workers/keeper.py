"""Removes every process and temporary file of a run when the run ends, however it ends."""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

_PR_SET_CHILD_SUBREAPER = 36
_GRACE = 1.0
"""The seconds between SIGTERM and SIGKILL."""


def kept(work: Callable[[], NoReturn], caller: int) -> NoReturn:
    """Do `work` in a child, and clean up after it once it ends, `caller` ends, or SIGTERM comes.

    This process runs none of the user's code, so no kernel can hang it. It has a session of its own, so it
    survives a SIGKILL for the caller's whole process group.
    """
    if sys.platform == "win32":
        work()
    is_told: list[object] = []
    signal.signal(signal.SIGTERM, lambda *_: is_told.append(True))
    if sys.platform == "linux":  # an orphan then becomes a child of this process, even if it is a daemon
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    folder = tempfile.tempdir = os.environ["TMPDIR"] = tempfile.mkdtemp(prefix="opvm-")
    if not (child := os.fork()):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        work()
    pipe = select.poll()
    pipe.register(0, select.POLLHUP)
    while (is_running := _is_running(child)) and not (is_told or pipe.poll(50) or os.getppid() != caller):
        pass
    if is_running:
        _end(child)
    while orphans := list(_children()):
        for orphan in orphans:
            os.kill(orphan, signal.SIGKILL)
            os.waitpid(orphan, 0)
    shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _is_running(child: int) -> bool:
    """It also reaps the orphans that have ended."""
    while ended := os.waitpid(-1, os.WNOHANG)[0]:
        if ended == child:
            return False
    return True


def _end(child: int) -> None:
    os.kill(child, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE
    while _is_running(child):
        if time.monotonic() > deadline:
            os.kill(child, signal.SIGKILL)
        time.sleep(0.002)


def _children() -> Iterator[int]:
    for entry in Path("/proc").glob("[0-9]*") if sys.platform == "linux" else ():
        with contextlib.suppress(OSError, IndexError):  # it has ended meanwhile
            if int((entry / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(entry.name)
