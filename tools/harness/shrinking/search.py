"""The search for a smaller failing case, and what it may cost."""

from collections.abc import Callable, Iterator

from ....ops.base.case import Case
from ..cases.recipes import elements
from ..resizing.validity import is_valid

_MOST_CANDIDATES = 3000
_WORK = 20_000_000
"""The elements that the variants of a case may have together, beyond a few times its own."""


class Search:
    """Knows the smallest case so far. `fails` says None for a call that the back end does not support."""

    def __init__(self, case: Case, fails: Callable[[Case], bool | None], tries: int) -> None:
        self.case, self._fails, self._tries = case, fails, tries
        self._candidates, self._work = _MOST_CANDIDATES, _WORK + 12 * elements(case)

    @property
    def is_over(self) -> bool:
        return min(self._tries, self._candidates, self._work) <= 0

    def takes(self, variant: Case) -> bool | None:
        """Whether `variant` fails, and so is now the smallest. None if it is invalid or was not judged."""
        if self.is_over:
            return None
        self._candidates, self._work = self._candidates - 1, self._work - elements(variant)
        if not is_valid(variant):
            return None
        self._tries -= 1
        if verdict := self._fails(variant):
            self.case = variant
        return verdict

    def repeat(self, step: Callable[[Case], Iterator[Case]]) -> bool:
        """Take variants from `step` until none fails. It tells whether any did."""
        start, variants = self.case, step(self.case)
        while not self.is_over and (variant := next(variants, None)):
            variants = step(variant) if self.takes(variant) else variants
        return self.case is not start
