"""What a back end, or the reference, says to a call."""

from typing import Any

import attrs


@attrs.frozen
class Answer:
    """What a call gave, in plain values."""

    result: Any
    after: dict[int, Any]
    """The arguments that the op writes, and any other that changed."""
    aliases: bool = False
    """Whether the result is the same tensor object as an argument."""


@attrs.frozen
class NoAnswer:
    kind: str
    """unsupported, declined, raises, memory, crash, hang, or error for a bug in the reference."""
    message: str


Reply = Answer | NoAnswer
