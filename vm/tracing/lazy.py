"""Ops that return at once, with their result's type, and compute when the value is needed."""

import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..context import Run, intercept, setting, tracing
from ..errors import locate
from ..primitive import Primitive, Structural
from ..values.meta import UNKNOWN, MetaTensor
from ..values.tensor import Tensor, meta_of, snapshot
from ..values.trees import leaves, mapped


class _PendingCall:
    def __init__(self, op: Primitive, args: Sequence[Any], run: Run, where: object) -> None:
        self.op, self.run, self.where = op, run, where
        self.args = mapped(snapshot, tuple(args))
        self.results: list[Tensor] | None = None

    def force(self) -> list[Tensor]:
        """Run the calls that this one waits for, without recursion, and then this one."""
        waiting = [self]
        while self.results is None:
            call = waiting[-1]
            stubs = (arg for arg in leaves(call.args) if isinstance(arg, StubTensor) and arg._pending)
            unready = [stub._call for stub in stubs if stub._call.results is None]
            if unready:
                waiting += unready
            elif waiting.pop().results is None:
                call._compute()
        return self.results

    def _compute(self) -> None:
        try:
            with setting(tracing, None), np.errstate(all="ignore"):
                self.results = leaves(self.run(*self.args))
        except Exception as error:
            shown = ", ".join(map(repr, mapped(meta_of, self.args)))
            locate(error, f"in the lazy call {self.op.name}({shown}), made {self.where}")
            raise
        self.args = ()


class StubTensor(Tensor):
    """The result of an op under `lazy`. It knows its type, and computes its value on first need."""

    def __init__(self, call: _PendingCall, position: int, kind: MetaTensor) -> None:
        self._call, self._position, self._pending = call, position, kind

    @cached_property
    def _array(self) -> NDArray[Any]:
        if not self._pending:  # a view whose root has been written since
            return super()._array
        array, self._pending = self._call.force()[self._position]._array, None
        del self._call
        return array

    def _forget(self) -> None:
        super()._forget()
        self._pending = None

    def stub_sync(self) -> Tensor:
        """Compute the value, and return it as a plain Tensor."""
        return Tensor(self)

    def _snapshot(self) -> Tensor:
        if self._pending and not tracing.get():
            return StubTensor(self._call, self._position, self._pending)
        return super()._snapshot()


def _deferring(site: Any, op: Primitive, args: Sequence[Any], run: Run) -> Any:
    has_effects = op.writes or op.io or op.random or op.views or op.communicates
    if has_effects or isinstance(op, Structural) or tracing.get():
        return run(*args)
    try:
        result_type = op.result_type(*args)
    except NotImplementedError:
        return run(*args)
    kinds = leaves(result_type)
    if not any(isinstance(kind, MetaTensor) or kind is UNKNOWN for kind in kinds):
        return result_type  # such as a shape
    if not all(isinstance(kind, MetaTensor) and kind.is_known for kind in kinds):
        return run(*args)
    call, positions = _PendingCall(op, args, run, site or _caller()), iter(range(len(kinds)))
    return mapped(lambda kind: StubTensor(call, next(positions), kind), result_type)


def _caller() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("opvm."):
        frame = frame.f_back
    return f"at {frame.f_code.co_filename}:{frame.f_lineno}"


def lazy() -> AbstractContextManager[None]:
    """Within it, ops return StubTensors. One with effects, or whose shape depends on data, runs at once."""
    return intercept(_deferring)
