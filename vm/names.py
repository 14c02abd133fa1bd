"""The names in a program. They are distinct, and valid in the text form."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

import attrs


@attrs.frozen(repr=False)
class Name:
    """An argument that is looked up. Any other argument is a constant."""

    name: str

    def __repr__(self) -> str:
        return self.name


class Local(Name):
    """An input of the function, or the result of one of its calls."""


class ParameterName(Name):
    """One of the program's tensors."""


class FunctionName(Name):
    """One of the program's functions, as a callee or as a value."""


def is_identifier(name: str) -> bool:
    return name.isidentifier() and not keyword.iskeyword(name) and unicodedata.is_normalized("NFKC", name)


class Names:
    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        self._last: dict[str, int] = {}

    def fresh(self, hint: str) -> str:
        """`hint` itself if it is valid and free, and else something like it."""
        if not is_identifier(hint):
            hint = re.sub(r"\W+", "_", hint, flags=re.ASCII).strip("_")
            hint = hint if is_identifier(hint) else f"_{hint}"
        name = hint
        while name in self.taken:
            self._last[hint] = self._last.get(hint, 1) + 1
            name = f"{hint}_{self._last[hint]}"
        self.taken.add(name)
        return name

    def result_of(self, op: str) -> str:
        """A name for a result that has none: `bias_add` for BiasAdd, and `u` for a state."""
        words = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", op)
        return self.fresh("u" if op == "UpdateState" else words.lower())
