"""Calls a function through its traces, and gives what the eager function would."""

import functools
import types
import warnings
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import attrs

from ...registry import vm_impl_registry
from .. import console
from ..analysis.passes import optimize
from ..errors import GuardFailed
from ..values.observer import observer
from ..values.streams import Stream
from .fingerprint import cells_in, fingerprint, signature
from .trace import Trace, Untraceable, name_of, record, tensors_in
from .tracer import SETS_AN_ATTRIBUTE

MOST_TRACES = 8
"""For one signature. A function that needs more, as one that loops on its data may, runs eagerly."""
_MOST_SIGNATURES = 256
_FAILED = object()


class Jitted:
    def __init__(self, function: Callable[..., Any], mode: str) -> None:
        if mode not in ("kbk", "graph"):
            raise ValueError(f"jit: `mode` must be 'kbk' or 'graph', but got {mode!r}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._mode = function, mode
        self._traces: dict[Hashable, list[Trace] | None] = {}  # None: this signature runs eagerly
        self._surroundings: Hashable = None
        self._has_warned = False

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        if observer.get():  # inside another trace, it is part of that one
            return self._function(*args, **keywords)
        if fingerprint(self._function) != self._surroundings or len(self._traces) > _MOST_SIGNATURES:
            self._traces = {}
        try:
            return self._call(args, keywords)
        finally:
            self._surroundings = fingerprint(self._function)  # what the function changed itself is no news

    def _call(self, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        inputs, firsts = tensors_in((args, keywords)), {}
        aliases = tuple(firsts.setdefault(id(cell), position) for position, cell in enumerate(inputs))
        # An op that gets a kernel of the user's may have been folded away before.
        key = signature((args, keywords)), aliases, tuple(vm_impl_registry.names())
        traces = self._traces.setdefault(key, [])
        # A run that fails for any reason is left to Python, which may catch the error or word it better.
        for trace in traces or ():
            if (result := _attempt(trace, inputs, Exception)) is not _FAILED:
                return result
        if traces is not None:
            restore_lists = _saved_lists((self._function, args, keywords))
            try:
                if len(traces) >= MOST_TRACES:
                    raise Untraceable(
                        f"it looks at its data, and has been traced {MOST_TRACES} times for that"
                    )
                traces.insert(0, self._traced(args, keywords, aliases))
                if (result := _attempt(traces[0], inputs, GuardFailed)) is not _FAILED:
                    return result
                raise Untraceable("it looks at data that changes within a call, as in the rounds of a loop")
            except Untraceable as obstacle:
                restore_lists()
                self._traces[key] = None
                self._warn(str(obstacle))
        before = fingerprint(self._function)
        try:
            return self._function(*args, **keywords)
        finally:
            if fingerprint(self._function) != before:  # other traces may have baked in what it has set
                self._traces = {key: None for key, traces in self._traces.items() if traces is None}

    def _traced(self, args: Sequence[Any], keywords: dict[str, Any], aliases: Sequence[int]) -> Trace:
        trace = record(self._function, args, keywords, aliases)
        return attrs.evolve(trace, program=optimize(trace.program)) if self._mode == "graph" else trace

    def _warn(self, reason: str) -> None:
        if reason != SETS_AN_ATTRIBUTE and not self._has_warned:
            self._has_warned = True
            warnings.warn(f"{name_of(self._function)} runs eagerly: {reason}", RuntimeWarning, stacklevel=4)


def _saved_lists(roots: Any) -> Callable[[], None]:
    """`self.log += [x]` changes the list before the Cell hears of it, so the tracer cannot take that back."""
    held = [value for cell in cells_in(roots) for value in vars(cell).values()]
    saved = [(value, value.copy()) for value in held if isinstance(value, list)]

    def restore() -> None:
        for value, items in saved:
            value[:] = items

    return restore


def _attempt(trace: Trace, inputs: Sequence[Any], tolerated: type[Exception]) -> Any:
    """The result of a run, whose prints are held back until it has succeeded."""
    for stream in trace.own_streams:
        stream._write(Stream()._array)
    try:
        with console.holding_prints() as printed:
            outputs = trace.program(*inputs)
    except tolerated:
        return _FAILED
    console.emit(*printed)
    return trace.result_for(inputs, outputs)


def jit(function: Callable[..., Any] | None = None, *, mode: str = "kbk") -> Any:
    """Run `function` as a program, traced once for each signature. Mode "graph" runs the passes first."""
    return functools.partial(jit, mode=mode) if function is None else Jitted(function, mode)
