"""A signal for `opvm exec` is meant for the script, which gets it once."""

import ctypes
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_PR_SET_PDEATHSIG = 1
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")


def die_with_parent() -> None:
    """SIGKILL cannot be passed on, so the script's process asks the system for it."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


@contextmanager
def signals_to(script: "subprocess.Popen[bytes]") -> Iterator[None]:
    """Ctrl-C goes to the whole process group, so the script has it already. A witness dies of such a one."""

    def handle(number: int, _: Any) -> None:
        if script.returncode is not None:
            raise KeyboardInterrupt
        pending.append(number)
        if len(pending) == 1:  # else it has interrupted the handler of another signal, which goes on with it
            while pending:
                pass_on(pending[0])
                del pending[0]

    def pass_on(number: int) -> None:
        nonlocal witness
        asked, witness = witness, _witness()
        if asked.communicate(b"alive")[0]:
            script.send_signal(number)

    witness, pending = _witness(), list[int]()
    numbers = [signal.Signals[name] for name in _PASSED_ON]
    old = {each: signal.signal(each, handle) for each in numbers if signal.getsignal(each) != signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in old.items():
            signal.signal(number, handler)
        witness.communicate()


def _witness() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
