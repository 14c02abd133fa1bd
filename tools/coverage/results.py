"""What is known of a back end: the ops that it offers, and what saved test runs found."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import attrs

from ...vm.errors import FormatError, require
from ..backends.base import Misnamed
from ..harness.reporting.report import FORMAT
from ..harness.workers.remote import Remote
from ..harness.workers.target import Target

Offer = dict[str, list[str] | None]
NO_ANSWER = ("raises", "crash", "hang", "memory")
_SUMMED = ("strided", "sequences")


@attrs.define
class Figures:
    """What checked calls covered, and their errors, under the names that `opvm test --json` gives them."""

    checked: int = 0
    covers: dict[str, float] = attrs.Factory(dict)
    errors: dict[str, float] = attrs.Factory(dict)
    not_covered: list[str] = attrs.Factory(list)
    """The kinds of call, such as strided inputs, that were all unsupported in each run."""

    def add(self, saved: dict[str, Any], not_covered: list[str]) -> None:
        """Counts add up. Means are saved without their weights, so the worst run's stands for them all."""
        if not saved.get("checked"):  # the first release saved no figures
            return
        self.not_covered = [kind for kind in not_covered if kind in self.not_covered or not self.checked]
        self.checked += int(saved["checked"])
        for merged, more in ((self.covers, saved["covers"]), (self.errors, saved["errors"] or {})):
            for name, value in more.items():
                require(0 <= value < math.inf, f"`{name}` is {value}")
                known = merged.get(name, 0)
                merged[name] = known + value if name in _SUMMED else max(known, value)


@attrs.define
class Tally:
    """The calls of one op in one dtype, over all runs."""

    statuses: set[str] = attrs.Factory(set)
    counts: Counter[str] = attrs.Factory(Counter)
    figures: Figures = attrs.Factory(Figures)
    is_stopped: bool = False
    """Whether a valid call was unsupported, was refused, crashed or hung."""

    @property
    def answers_all(self) -> bool:
        """Whether it is evidence that a model's calls would be answered too, correctly or not."""
        return not self.is_stopped and bool(self.statuses) and self.statuses <= {"pass", "fail"}


@attrs.define
class Results:
    names: list[str] = attrs.Factory(list)
    """What the back end was called, which is one name unless the sources disagree."""
    offer: Offer = attrs.Factory(dict)
    tested: bool = False
    tallies: dict[str, dict[str, Tally]] = attrs.Factory(lambda: defaultdict(lambda: defaultdict(Tally)))
    failures: dict[str, list[dict[str, Any]]] = attrs.Factory(lambda: defaultdict(list))
    refusals: dict[str, str] = attrs.Factory(dict)
    """The reason that the back end most often gave for an unsupported call, by op."""
    misnamed: list[Misnamed] = attrs.Factory(list)

    def call_it(self, name: str) -> None:
        if Path(name).name not in [Path(known).name for known in self.names]:
            self.names.append(name)

    def add(self, report: dict[str, Any]) -> None:
        self.tested = True
        self.call_it(report["backend"])
        for op, declared in report["has"].items():
            known = self.offer.get(op, [])
            self.offer[op] = None if None in (known, declared) else [*(known or ()), *declared]
        for op, result in report["ops"].items():
            kinds = sorted(set(map(str, result.get("not_covered", ()))) - result["dtypes"].keys())
            for dtype, tally in result["dtypes"].items():
                self.tallies[op][dtype].statuses.add(tally["status"])
                self.tallies[op][dtype].counts.update({key: int(n) for key, n in tally["counts"].items()})
                self.tallies[op][dtype].figures.add(tally, kinds)
                self.tallies[op][dtype].is_stopped |= "unsupported" in tally["counts"]
            for finding in result["findings"]:
                for dtype in finding["dtypes"] if finding["kind"] in NO_ANSWER else ():
                    self.tallies[op][dtype].is_stopped = True
                failure = _failure(finding, result["replay"])
                if finding["fails"] and failure not in self.failures[op]:
                    self.failures[op].append(failure)
            if result["unsupported"]:
                self.refusals.setdefault(op, str(next(iter(result["unsupported"]))))


def _failure(finding: dict[str, Any], replay: str | None) -> dict[str, Any]:
    words = {key: str(finding[key]) for key in ("verdict", "kind", "message", "shown")}
    calls = {dtype: int(count) for dtype, count in finding["dtypes"].items()}
    # The cases of an expected failure are not saved, so the op's command would not replay it.
    command = str(replay) if replay and not finding.get("expected") else None
    return words | {"dtype": str(finding["case"]["dtype"]), "dtypes": calls, "replay": command}


@contextmanager
def undamaged(path: Path) -> Iterator[None]:
    """Turn a missing or malformed field of a JSON report into a FormatError."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise FormatError(f"{path}: the report is damaged: {cause}") from None


def gather(backends: Sequence[str], files: Sequence[Path] = ()) -> Results | None:
    """The merged sources, or None if there are none. A loaded back end's list of ops overrides saved ones."""
    saved = [Path(name) for name in backends if name.lower().endswith(".json")]
    live = [name for name in backends if Path(name) not in saved]
    require(len(live) < 2, f"a report is on one back end, but got {' and '.join(live)}")
    results = Results(live.copy())
    for path in dict.fromkeys([*saved, *files]):
        report = FORMAT.read(path)
        with undamaged(path):
            results.add(report)
    for name in live:
        with Remote(Target(name)) as remote:
            results.offer, results.misnamed = remote.backend.offer, remote.backend.misnamed
    return results if results.names else None
