"""Names that are distinct, and valid in the text form."""

import keyword
import re
import unicodedata
from collections.abc import Iterable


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
