"""An invalid call gets a refusal. Any other error inside the reference is a bug of its own."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar


class Refusal(Exception):
    """A call is invalid. Only `require` and `refusal` make one, so a bug is never taken for one."""

    kind: ClassVar[type[Exception]]
    """The built-in exception that it also is."""


class InvalidType(Refusal, TypeError):
    kind = TypeError


class InvalidValue(Refusal, ValueError):
    kind = ValueError


class InvalidIndex(Refusal, IndexError):
    kind = IndexError


REFUSALS = {each.kind: each for each in (InvalidType, InvalidValue, InvalidIndex)}

MISTAKES = (TypeError, ValueError, LookupError, ArithmeticError, AttributeError, AssertionError, NameError)
"""What Python and numpy raise for a mistake in a formula."""


class ReferenceBug(RuntimeError):
    """An op of the reference failed on a call that it had not refused."""


class FormatError(ValueError):
    """A file cannot be read as what it should be. The message names the file and the cause."""


class LimitError(InvalidValue):
    """A program asks for more than `limits` allows."""


class Undecided(Exception):
    """A rule needed a value that is not known before a run, so its result is not known either."""


class GuardFailed(RuntimeError):
    """A traced program met data for which Python would have gone another way."""


class NeedsRanks(RuntimeError):
    """An op that communicates was called outside `run_ranks`."""


class Stopped(Exception):
    """Unwinds a rank that waits for a call which will not come."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.places: list[object] = []


def refusal(message: str, kind: type[Exception] = ValueError) -> Exception:
    """The error for an invalid call: a TypeError, a ValueError or an IndexError."""
    return REFUSALS.get(kind, kind)(message)


def require(condition: Any, message: str, error: type[Exception] = ValueError) -> None:
    """Refuse the call unless `condition` holds. A condition on an open size passes."""
    try:
        if not condition:
            raise refusal(message, error)
    except Undecided:
        pass


def checked_by(rule: Callable[..., Any], *args: Any) -> Any:
    """Call an op's `infer` or `validate`. One of a user's own may refuse with a plain `raise`."""
    try:
        return rule(*args)
    except tuple(REFUSALS) as error:
        if type(error) not in REFUSALS or rule.__module__.startswith("opvm."):
            raise
        raise refusal(str(error), type(error)) from None


def blamed(op: str, error: Exception) -> Exception:
    """What the caller of `op` gets for an error inside it: the refusal with the op's name, or our bug."""
    if isinstance(error, FormatError):  # of weights that are read only now
        return error
    if isinstance(error, Refusal):
        named: Exception = type(error)(f"{op}: {error}")
    else:
        cause = f"{type(error).__name__}: {error}"
        named = ReferenceBug(f"{op}: the reference has a bug, which says nothing about this call ({cause})")
    return named.with_traceback(error.__traceback__)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 12) -> str:
    more = len(names) - most
    return ", ".join(names[:most]) + (f" and {more} more" if more > 0 else "")


def locate(error: BaseException, where: object) -> None:
    """Add a line to the message of `error`, and keep its type."""
    if isinstance(error, Stopped):
        error.places.append(where)
    message = error.args[0] if len(error.args) == 1 else str(error)
    error.args = (f"{message}\n  {where}",)
