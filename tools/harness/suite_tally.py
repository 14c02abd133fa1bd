"""Checks a marker over a whole pytest session: did it check nothing, or did too many of its cases fail?"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from .reporting.bounds import SIZED, Bounds
from .reporting.expected import Failure, worse_than_expected


class SuiteTally:
    """Adds up the notes of `Check`. They are plain data, since xdist sends them between processes."""

    def __init__(self) -> None:
        self._met: dict[tuple[str, str], bool] = defaultdict(bool)
        self._sizes: dict[tuple[str, ...], int] = {}
        self._unsupported: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._vacuous: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._failed: dict[tuple[tuple[str, ...], str, float], set[str]] = defaultdict(set)

    def add(self, test: str, note: dict[str, Any]) -> None:
        for complaint, is_met in note["needs"].items():
            self._met[test, complaint] |= is_met
        if "case" in note:
            group = (test, note["mode"], note["op"], note["dtype"])
            self._sizes[group] = note["among"]
            self._unsupported[group].update([note["case"]] * note["is_unsupported"])
            self._vacuous[group].update([note["case"]] * note["is_vacuous"])
            for kind, share in note["shares"].items():
                self._failed[group, kind, share].add(note["case"])

    def complaints(self) -> Iterator[str]:
        yield from (f"{test}: {complaint}" for (test, complaint), is_met in self._met.items() if not is_met)
        for (group, kind, share), cases in self._failed.items():
            # The cases that were not selected count as passes, so `-k` and `--lf` cause no false failure.
            left_out = (self._vacuous if kind in SIZED else self._unsupported)[group]
            calls, bounds = self._sizes[group] - len(left_out), Bounds(share)
            if cause := bounds.crowding(len(cases), calls):
                test, _, op, dtype = group
                yield f"{test}: {worse_than_expected(Failure(op, kind, dtype), bounds, cause)}"
