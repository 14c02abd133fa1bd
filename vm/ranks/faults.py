"""The finding for ranks that cannot go on."""

from collections.abc import Container, Iterable, Iterator
from typing import Literal

import attrs

from ..function import Site

Kind = Literal["deadlock", "mismatch"]


def spelled_ranks(ranks: Iterable[int]) -> str:
    numbers = list(map(str, ranks))
    more = f" and {len(numbers) - 8} more" * (len(numbers) > 8)
    return f"rank{'s' * (len(numbers) > 1)} {', '.join(numbers[:8])}{more}"


@attrs.frozen
class Wait:
    """Where one rank stands."""

    rank: int
    call: str | None = None
    """The op with its attributes and the types of its arguments, or None if the rank has finished."""
    awaited: tuple[int, ...] = ()
    """The ranks that have not made the matching call."""
    sites: tuple[Site, ...] = ()
    """In a program: the call, and then the nearest of its callers."""
    line: str | None = None
    """In a Python function: the file and the line."""

    def lines(self) -> Iterator[str]:
        whom = f" for {spelled_ranks(self.awaited)}" if self.awaited else ""
        yield f"rank {self.rank} {f'waits{whom} at {self.call}' if self.call else 'has finished'}"
        yield from (f"  {where}" for where in (*self.sites, self.line) if where)


class RankError(RuntimeError):
    """A deadlock, or ranks that disagree. `waits` has an entry for each rank."""

    def __init__(self, kind: Kind, message: str, waits: Iterable[Wait]) -> None:
        self.kind: Kind = kind
        self.message, self.waits = message, tuple(waits)
        lines = (line for wait in self.waits for line in wait.lines())
        super().__init__("\n  ".join([f"{kind}: {message}", *lines]))

    def without(self, ranks: Container[int]) -> "RankError":
        return RankError(self.kind, self.message, (wait for wait in self.waits if wait.rank not in ranks))
