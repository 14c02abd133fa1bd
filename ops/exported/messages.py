"""Text that a program builds as it runs, and the errors that it raises with it."""

import re

from ...vm.errors import REFUSALS
from ...vm.values.monads import Monad
from ..base import *

_PLAIN_FIELD = re.compile(r"{{|}}|{\d*(![rsa])?(:(?![^{}]*\d{4})[^{}]*)?}")


def _shown(value: Any) -> Any:
    """A tensor goes into text as its values alone."""
    return mapped(lambda leaf: leaf.asnumpy()[()] if isinstance(leaf, Tensor) else leaf, value)


class Text(Structural, Op):
    """An op on text, which is known only when the program runs."""

    dtypes = (dtypes.int32,)

    def infer(self, *args: Any) -> Any:
        return UNKNOWN


@register
class JoinedStr(Text):
    """An f-string: the text of each of `parts`, joined."""

    def compute(self, *parts: Any) -> str:
        return "".join(map(str, _shown(parts)))

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("row ", draw.integer(0, 9), " is ", draw((2,)))


@register
class Format(Text):
    """`template.format(*values)`, with fields that are empty or a position."""

    def compute(self, template: Any, *values: Any) -> str:
        require(isinstance(template, str), "`template` must be a string", TypeError)
        # A file must not read attributes of Python's objects, or ask for a gigabyte of padding.
        is_plain = not re.search(r"[{}]", _PLAIN_FIELD.sub("", template))
        require(is_plain, f"`template` has a field that is not supported: {template!r}")
        shown = _shown(values)
        try:
            return template.format(*shown)
        except (TypeError, ValueError, IndexError, OverflowError) as error:  # how `format` refuses
            raise refusal(f"`template` does not fit the values: {error}") from None

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield call("{} of {:>4}", draw((2,)), draw.integer(0, 9))
        yield refused("a field names an attribute", "{0.real}", 1)


@register
class Raise(Text):
    """The `raise` of an export: it ends the run with the error's `kind` and message.

    `parts` are those of the message, and then the error's cause. A kind that no op raises is a ValueError.
    """

    io = True

    def compute(self, kind: Any, *parts: Any) -> Any:
        message = " ".join([str(_shown(part)) for part in parts if not isinstance(part, Monad)][:-1])
        error = next((each for each in REFUSALS if each.__name__ == kind), ValueError)
        raise refusal(f"the program raised {kind}: {message}", error)

    @classmethod
    def samples(cls, draw: Draw) -> Samples:
        yield refused("it always raises", "ValueError", "the batch is empty", "None")
