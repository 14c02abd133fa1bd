"""What each thread has of its own: its hooks, its tracer, its rank, its limits, and where its prints go."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from .errors import LimitError

if TYPE_CHECKING:
    from .function import Site
    from .primitive import Primitive
    from .ranks.exchange import Place
    from .tracing.tracer import Tracer

Value = TypeVar("Value")
Run = Callable[..., Any]
Hook = Callable[["Site | None", "Primitive", Sequence[Any], Run], Any]
"""`hook(site, op, args, run)` returns the call's result, usually `run(*args)`. An eager call has no site."""


@attrs.frozen
class Limits:
    """Bounds on what a program may ask for. They lie above what real models need."""

    elements: int = 2**32
    depth: int = 200_000
    nesting: int = 32
    calls: int | None = None

    def check_elements(self, count: int, what: str = "the result") -> None:
        if count > self.elements:
            raise self._exceeded("elements", f"{what} would have {count:,} elements")

    def check_depth(self, depth: int) -> None:
        if depth > self.depth:
            raise self._exceeded("depth", f"calls are nested {depth:,} deep")

    def check_nesting(self, level: int) -> None:
        if level > self.nesting:
            raise self._exceeded("nesting", f"a value is nested {level} deep")

    def check_calls(self, count: int) -> None:
        if self.calls is not None and count > self.calls:
            raise self._exceeded("calls", f"the run needs {count:,} calls or more")

    def _exceeded(self, which: str, what: str) -> LimitError:
        return LimitError(f"{what}, and the limit is {getattr(self, which):,} (--max-{which} changes it)")


hooks: ContextVar[tuple[Hook, ...]] = ContextVar("hooks", default=())
tracing: "ContextVar[Tracer | None]" = ContextVar("tracing", default=None)
"""The hook that records a trace. It must also see what a tensor does without an op, such as a copy."""
place: "ContextVar[Place | None]" = ContextVar("place", default=None)
"""Within `run_ranks`: the rank that this thread is."""
_printed: ContextVar[list[str] | None] = ContextVar("printed", default=None)
jitter: ContextVar[Callable[..., Any] | None] = ContextVar("jitter", default=None)
"""While the judge measures what rounding can do: it gives an error such as rounding an array would make."""
_limits = ContextVar("limits", default=Limits())  # noqa: B039
allowed = _limits.get

tracers: list["Tracer"] = []
"""Shared by all threads, so that a trace can notice work that its function hands to another one."""
clock = itertools.count(1)
"""Dates objects, so that a trace can tell those that its function made from those that it found."""


@contextmanager
def setting(variable: ContextVar[Any], value: Value) -> Iterator[Value]:
    token = variable.set(value)
    try:
        yield value
    finally:
        variable.reset(token)


@contextmanager
def intercept(hook: Hook) -> Iterator[None]:
    """Pass this thread's calls of primitives through `hook`, the eager ones and those in programs."""
    with setting(hooks, (*hooks.get(), hook)):
        yield


@contextmanager
def limits(
    *,
    elements: int | None = None,
    depth: int | None = None,
    nesting: int | None = None,
    calls: int | None = None,
) -> Iterator[None]:
    """Change some limits for this thread, within the block.

    They are the elements of one result, the depth of calls, the nesting of values in a file, and the calls
    of one run, which have no limit by default.
    """
    given = {"elements": elements, "depth": depth, "nesting": nesting, "calls": calls}
    with setting(_limits, attrs.evolve(allowed(), **{key: n for key, n in given.items() if n is not None})):
        yield


def holding_prints() -> AbstractContextManager[list[str]]:
    """Collect what this thread prints, for the caller to `emit` or to drop."""
    return setting(_printed, [])


def emit(*lines: str) -> None:
    if (held := _printed.get()) is not None:
        held.extend(lines)
    elif lines:
        print(*lines, sep="\n")
