"""Runs a function as a program. Like any run, it changes no tensor if it fails.

Nothing can tell all that a Python function depends on, so no trace is kept. Each call runs the Python once,
takes back what its ops did to the caller's tensors, and lets the program do that again.
"""

import functools
import types
import warnings
from collections.abc import Callable, Iterable
from typing import Any

from .. import context
from ..analysis.passes import optimize
from ..context import tracing
from ..errors import GuardFailed
from ..values.tensor import Tensor
from ..values.trees import leaves
from .trace import name_of
from .tracer import Tracer

State = Iterable[tuple[Tensor, Any]]
"""Tensors, each with an array."""


class Jitted:
    def __init__(self, function: Callable[..., Any], mode: str) -> None:
        if mode not in ("kbk", "graph"):
            raise ValueError(f"jit: `mode` must be 'kbk' or 'graph', but got {mode!r}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._mode, self._has_warned = function, mode, False

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if tracing.get():  # inside another trace, it is part of that one
            return self._function(*args, **keywords)
        tracer, printed = Tracer(is_reused=False), []
        try:
            with context.holding_prints() as printed, tracer.listening():
                result = self._function(*args, **keywords)
            printed = self._replayed(tracer, result, printed)
        except BaseException:
            _restore(tracer.written.values())
            raise
        finally:
            context.emit(*printed)
        if tracer.obstacle and not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{name_of(self._function)} runs eagerly: {tracer.obstacle}", RuntimeWarning, 2)
        return result

    def _replayed(self, tracer: Tracer, result: Any, printed: list[str]) -> list[str]:
        """Give the tensors in `result` the program's values, and tell what it prints."""
        if tracer.obstacle:
            return printed
        computed = [x for x in leaves(result) if isinstance(x, Tensor) and not tracer.is_captured(x)]
        program, before = tracer.program(tuple(computed)), tracer.written.values()
        after = [(tensor, tensor._array) for tensor, _ in before]
        _restore(before)
        try:
            with context.holding_prints() as reprinted:
                outputs = (optimize(program) if self._mode == "graph" else program)()
        except GuardFailed:
            tracer.give_up("it looks at a result that a kernel does not give twice")
            _restore(after)
            return printed
        for tensor, output in zip(computed, outputs):
            tensor._adopt(output._array)
        return reprinted


def _restore(state: State) -> None:
    for tensor, array in state:
        tensor._write(array)


def jit(function: Callable[..., Any] | None = None, *, mode: str = "kbk") -> Any:
    """Trace `function` on each call, and run it as a program. Mode "graph" runs the passes first."""
    return functools.partial(jit, mode=mode) if function is None else Jitted(function, mode)
