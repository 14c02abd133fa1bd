"""Which function runs an op, and the one hook that sees each call."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ..registry.registry import Reference, Registry
from . import kernel
from .values.tensor import snapshot
from .values.trees import mapped

if TYPE_CHECKING:
    from .primitive import Primitive
    from .program import Site

Function = Callable[..., Any]

Hook = Callable[["Site | None", "Primitive", Sequence[Any], Function], Any]
"""`hook(site, op, args, run)` returns the call's result, usually `run(*args)`. An eager call has no site."""

hooks: ContextVar[tuple[Hook, ...]] = ContextVar("hooks", default=())


@contextmanager
def intercept(hook: Hook) -> Iterator[None]:
    """Pass this thread's calls of primitives through `hook`, the eager ones and those in programs."""
    token = hooks.set((*hooks.get(), hook))
    try:
        yield
    finally:
        hooks.reset(token)


def call(site: "Site | None", op: "Primitive", args: Sequence[Any], run: Function) -> Any:
    """`run(*args)` through the hooks, innermost first. A hook does not see the calls that it causes."""
    active = hooks.get()
    return _through(active, site, op, args, run) if active else run(*args)


def _through(active: tuple[Hook, ...], site: Any, op: "Primitive", args: Sequence[Any], run: Function) -> Any:
    outer = active[:-1]
    token = hooks.set(outer)
    try:
        if not active:
            return run(*args)
        return active[-1](site, op, args, lambda *args: _through(outer, site, op, args, run))
    finally:
        hooks.reset(token)


def implementation(op: "Primitive", registry: Registry | Reference) -> Function:
    """The function that runs `op`: the one in `registry`, or else the built-in."""
    getter = registry.registered(op.name)
    if getter is None:
        return op.builtin()
    function = getter(op)
    if not callable(function):
        raise TypeError(f"{op.name}: its getter must return a function, but returned {function!r}")

    def run(*args: Any) -> Any:
        result = function(*(args if _takes(function, args, op) else op.operands(args)))
        if (
            op.views or op.views_eagerly
        ):  # a kernel gives the values, and may hand back a tensor that it keeps
            result = mapped(snapshot, result)
        return kernel.as_views(op, args, result) if op.views else result

    return run


def _takes(function: Function, args: Sequence[Any], op: "Primitive") -> bool:
    """Whether a user's function has a parameter for the monad. One with only `*args` gets the data alone."""
    if len(op.operands(args)) == len(args):
        return True
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # a function written in C
        return False
    return sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) >= len(args)
