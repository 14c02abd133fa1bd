"""What `verify` reports."""

from typing import Literal

import attrs

from ..function import Site

Kind = Literal["undefined", "duplicate", "cycle", "unknown", "arguments", "monad", "type", "race", "dropped"]
Suspicion = Literal["constant", "unread"]
"""The kinds of a warning, which is no fault."""


@attrs.frozen(eq=False)
class Finding:
    kind: Kind | Suspicion
    message: str
    sites: tuple[Site, ...]
    """The calls at fault. A call of a function is followed by the op within it that has the effect."""
    cell: str | None = None
    """A parameter's own name, the name of an input or a result, or `IO` for what is printed."""
    mend: str | None = None
    edge: tuple[Site, Site] | None = None
    """For a race between two calls of one function: the second should wait for the first."""

    def __str__(self) -> str:
        mend = [f"fix: {self.mend}"] if self.mend else []
        return "\n  ".join([f"{self.kind}: {self.message}", *map(str, self.sites), *mend])
