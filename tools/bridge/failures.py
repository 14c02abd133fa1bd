"""How an exception in a kernel reaches the script, through C++ that makes a RuntimeError of each."""

import sys
from types import FrameType
from typing import Any, NoReturn

from ...vm.errors import MISTAKES

_OF_KERNELS = (*MISTAKES, RuntimeError, MemoryError)


def explained(error: BaseException) -> bytes:
    """The text of that RuntimeError. The shim calls this on the thread of the launch."""
    if not isinstance(error, _OF_KERNELS) and (caller := sys._getframe().f_back):
        _raise_in(caller, error)  # it comes from the handler of a signal, as KeyboardInterrupt does
    return f"opvm: {str(error) or repr(error)}".encode(errors="replace")


def _raise_in(frame: FrameType, error: BaseException) -> None:
    """An exception of a trace function takes the place of the one that it is told of, and ends the trace."""

    def trace(*_: Any) -> NoReturn:
        raise error

    frame.f_trace = trace
    sys.settrace(lambda *_: None)
