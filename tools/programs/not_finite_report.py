"""What `opvm run` says of a NaN or an infinity, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

import attrs

from .calls_json import call_as_json
from .not_finite import Event, Origin, Spoiled
from .ranks import Ranks


@attrs.frozen
class Explanation:
    ranks: Ranks
    spoiled: Spoiled
    origin: Origin | str
    """Or what the value is, if no call has touched it."""

    def lines(self, has_steps: bool) -> Iterator[str]:
        def prefix(at: Event | Spoiled) -> str:
            return f"step {at.step}, " * has_steps + self.ranks.label(at.rank)

        def call(event: Event) -> str:
            return f"  {prefix(event)}{f'run {event.repeat} of the call, ' * (event.repeat > 1)}{event.site}"

        spoiled, origin = self.spoiled, self.origin
        what = (
            f"output {spoiled.which}"
            if isinstance(spoiled.which, int)
            else f"the parameter `{spoiled.which}`"
        )
        subject = f"{prefix(spoiled)}{what} has {spoiled.worst.words}"
        if isinstance(origin, str):
            yield f"{subject}, and is {origin}"
            return
        made = origin.first.worst.words
        if origin.source:
            yield f"{subject}. It starts as {made} in {origin.source}, which this call reads:"
        else:
            largest = f"finite arguments (the largest is {origin.largest:.4g})"
            yield f"{subject}. This call first made {made} out of {largest}:"
        yield call(origin.first)
        if origin.nan:
            yield from ("This call turned it into NaN:", call(origin.nan))

    def as_json(self) -> dict[str, Any]:
        def call(event: Event) -> dict[str, Any]:
            when = {"step": event.step, "rank": event.rank, "repeat": event.repeat}
            return call_as_json(event.site) | when | {"has": event.worst.words}

        spoiled, origin = self.spoiled, self.origin
        events = [] if isinstance(origin, str) else filter(None, (origin.first, origin.nan))
        return {
            "step": spoiled.step,
            "rank": spoiled.rank,
            "output" if isinstance(spoiled.which, int) else "parameter": spoiled.which,
            "has": spoiled.worst.words,
            "source": origin if isinstance(origin, str) else origin.source or None,
            "calls": list(map(call, events)),
        }
