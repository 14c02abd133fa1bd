"""How a refusal is worded, and how it gains its context on the way up."""

from typing import Any

from .values.meta import UNKNOWN

REFUSALS = (TypeError, ValueError, IndexError)
"""What an invalid call raises."""


class FormatError(ValueError):
    """A file cannot be read as what it should be. The message names the file and the cause."""


class LimitError(ValueError):
    """A program asks for more than `limits` allows."""


class GuardFailed(RuntimeError):
    """A traced program met data for which Python would have gone another way."""


def require(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """Refuse the call unless `condition` holds. A condition on an open size passes."""
    if condition is not UNKNOWN and not condition:
        raise error(message)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def refusal(subject: str, error: Exception) -> Exception:
    """`error` as a plain refusal whose message starts with `subject`."""
    kind = next((kind for kind in (LimitError, *REFUSALS) if isinstance(error, kind)), ValueError)
    return kind(f"{subject} {error}").with_traceback(error.__traceback__)


def locate(error: BaseException, where: object) -> None:
    """Add a line to the message of `error`, and keep its type."""
    message = error.args[0] if len(error.args) == 1 else str(error)
    error.args = (f"{message}\n  {where}",)
