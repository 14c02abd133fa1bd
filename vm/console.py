"""Where a program's prints go."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


def emit(*lines: str) -> None:
    held = _held.get()
    if held is not None:
        held.extend(lines)
    elif lines:
        print(*lines, sep="\n")


@contextmanager
def holding_prints() -> Iterator[list[str]]:
    """Collect what this thread prints, for the caller to `emit` or to drop."""
    lines: list[str] = []
    token = _held.set(lines)
    try:
        yield lines
    finally:
        _held.reset(token)
