"""A kernel in C++ whose symbols fit both plain C and Custom AOT with the wrong std::string."""

import faulthandler
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ....vm.primitive import Primitive
from ....vm.values.tensor import Tensor
from ....vm.values.trees import leaves
from ...abi.host import OtherStrings, shim
from .aot import Aot
from .plain import Plain

_PLAIN, _UNDECIDED, _ASKS = range(3)
_SECONDS = 1


class Unmarked(Plain):
    """It is plain, unless it asks an `AotExtra` for an attribute. Only a call shows that.

    Either kind crashes on the `extra` of the other, so that call is made in a fork: once for each set of
    dtypes, until the kernel supports one.
    """

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._kind, self._tried = _PLAIN, set[Any]()
        with suppress(OSError, ValueError, RuntimeError):  # a plain kernel needs no C++ compiler
            shim()
            self._kind = _UNDECIDED if hasattr(os, "fork") else _PLAIN

    def run(self, op: Primitive, args: Sequence[Any]) -> Any:
        tensors = [x for x in leaves(args) if isinstance(x, Tensor)]
        key = tuple((x.dtype, bool(x.size)) for x in tensors)
        if self._kind == _UNDECIDED and key not in self._tried:
            op.result_type(*args)  # an invalid call would not reach the kernel
            self._tried.add(key)
            self._kind = self._tried_as_aot(op, args, all(x.size for x in tensors))
        if self._kind == _ASKS:
            raise OtherStrings
        return super().run(op, args)

    def _tried_as_aot(self, op: Primitive, args: Sequence[Any], has_elements: bool) -> int:
        if child := os.fork():
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            return status if status in (_UNDECIDED, _ASKS) else _PLAIN
        kind = _PLAIN if has_elements else _UNDECIDED
        try:
            faulthandler.disable()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(_SECONDS)
            Aot(self.function, None).run(op, args)
        except OtherStrings:
            kind = _ASKS
        except NotImplementedError:
            kind = _UNDECIDED
        finally:
            os._exit(kind)
