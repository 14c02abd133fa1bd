"""Runs the script in a Python of its own, and takes the calls that its processes send."""

import os
import socket
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection, wait
from typing import Any

from ...ops.base.case import Case
from .sending import Line
from .settings import Settings
from .signals import die_with_parent, signals_to

Receive = Callable[[Case, bool, Line], None]
"""It gets a call, whether its process had no such call before, and where the script made it."""

_POLL = 0.05


def run_python(words: Sequence[str], settings: Settings, receive: Receive) -> int:
    """The exit status, as a shell gives it."""
    settings.journal.touch()
    with ExitStack() as stack:
        server = stack.enter_context(socket.socket(socket.AF_UNIX))
        with settings.socket() as address:
            server.bind(address)
        server.listen()
        environment = os.environ | settings.environment()
        command = [sys.executable, *words]
        script = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=die_with_parent)
        stack.callback(script.kill)
        stack.enter_context(signals_to(script))
        sources: list[Any] = [server]
        # What was sent before the script ended is still read.
        while (is_running := script.poll() is None) | bool(ready := wait(sources, _POLL * is_running)):
            for source in ready:
                if source is server:
                    sources.append(stack.enter_context(Connection(server.accept()[0].detach())))
                elif message := _next_message(source):
                    receive(*message)
                else:
                    sources.remove(source)
    return script.returncode if script.returncode >= 0 else 128 - script.returncode


def _next_message(source: Any) -> Any:
    try:
        return source.recv()
    except (EOFError, OSError):  # its process has ended, perhaps in the middle of one
        return None
