"""What one call asks of the other ranks. It follows from types alone, so `verify` can match it too."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Protocol

import attrs

from ..errors import Undecided, counted
from ..values.meta import UNKNOWN, MetaTensor

Formula = Callable[[list[Any]], Any]
"""Takes one value from each rank of a group, in rank order."""


@attrs.frozen(eq=False)
class Seat:
    """A rank's number within a group, and the size of that group. Either may be unknown."""

    group: Hashable
    """A name, or a tuple of ranks."""
    rank: int = UNKNOWN
    size: int = UNKNOWN

    def filled_from(self, other: "Seat") -> "Seat":
        rank = other.rank if self.rank is UNKNOWN else self.rank
        return Seat(self.group, rank, other.size if self.size is UNKNOWN else self.size)


@attrs.frozen(eq=False)
class Message:
    """A tensor that goes to `peer`, or comes from it. A message with no tag pairs with any tag."""

    peer: int
    type: MetaTensor
    tag: Hashable = None

    def __attrs_post_init__(self) -> None:
        if self.peer is UNKNOWN or self.tag is UNKNOWN:
            raise Undecided

    def pairs_with(self, other: "Message") -> bool:
        return self.tag is None or other.tag is None or self.tag == other.tag


@attrs.frozen(eq=False)
class Exchange:
    """The call returns when its group has met, and each of its messages has been paired."""

    terms: Mapping[str, Any] | None = None
    """What the whole group must agree on, by the words for it. With None, the group does not meet."""
    sends: Sequence[Message] = ()
    receives: Sequence[Message] = ()
    root: int | None = None

    def stray_rank(self, seat: Seat) -> str | None:
        """What is wrong if it names a rank that its group does not have."""
        named = [self.root or 0, *(message.peer for message in (*self.sends, *self.receives))]
        has = f"the group {seat.group!r} has {counted(seat.size, 'rank')}"
        return next((f"names rank {rank}, but {has}" for rank in named if rank >= seat.size), None)


class Place(Protocol):
    """What an op sees of the rank that it runs on."""

    def seat(self, group: Hashable) -> Seat: ...

    def enter(self, call: Callable[[], str], stated: Seat) -> Seat:
        """Begin the call that `call()` describes. It returns only if the rank is where the call states."""
        ...

    def exchange(
        self, exchange: Exchange, value: Any, formula: Formula, parts: Sequence[Any]
    ) -> tuple[Any, list[Any]]:
        """Give `value` to the meeting and send `parts`. It returns the formula's result, and what came."""
        ...


def agree(a: Any, b: Any) -> bool:
    """Whether two terms or types are equal, as far as they are known."""
    if a is UNKNOWN or b is UNKNOWN:
        return True
    if isinstance(a, MetaTensor) and isinstance(b, MetaTensor):
        return a.admits(b)
    if isinstance(a, tuple) and isinstance(b, tuple):
        return len(a) == len(b) and all(map(agree, a, b))
    return a == b
