"""Bounds on what a program may ask for. They lie above what real models need."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import attrs

from .errors import LimitError


@attrs.frozen
class Limits:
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


_DEFAULTS = Limits()
_current = ContextVar("limits", default=_DEFAULTS)
allowed = _current.get
"""The limits of this thread."""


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
    token = _current.set(
        attrs.evolve(_current.get(), **{key: n for key, n in given.items() if n is not None})
    )
    try:
        yield
    finally:
        _current.reset(token)
