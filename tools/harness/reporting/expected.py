"""Expected-failures files: the findings that a team knows of. docs/test-files.md gives the format."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import attrs

from ....registry import reference
from ....vm.errors import FormatError, require
from ....vm.formats.files import is_stream, replacing
from ....vm.values import dtypes
from ...reports import check_version
from ..cases.lines import records
from ..judging.verdicts import FINDINGS, Miss
from .bounds import SIZED, Bounds

VERSION = 2
SHIPPED = Path(__file__).parents[2] / "backends" / "expected"
"""Holds the files that come with opvm, which are named without folder or suffix."""
_BEGINNING = f"the file must begin with `version {VERSION}`"


class Failure(NamedTuple):
    op: str
    kind: str
    dtype: str


class Expected(dict[Failure, Bounds]):
    def entry_for(self, failure: Failure) -> Failure | None:
        """The entry that covers a failure. A `value` entry with bounds also covers `imprecise`."""
        if failure in self:
            return failure
        worse = failure._replace(kind="value")
        return worse if failure.kind == "imprecise" and self.get(worse, Bounds()) != Bounds() else None

    def excuses(self, op: str, dtype: str, miss: Miss) -> bool:
        """Whether one call's fault is within what is expected."""
        entry = self.entry_for(Failure(op, miss.kind, dtype))
        return entry is not None and not self[entry].excess(miss)

    def of(self, op: str) -> "Expected":
        return Expected({failure: bounds for failure, bounds in self.items() if failure.op == op})


@attrs.frozen
class Line:
    text: str
    entries: dict[Failure, Bounds] = attrs.Factory(dict)
    is_version: bool = False

    @property
    def comment(self) -> str:
        """With the space before it."""
        return self.text[len(self.text.partition("#")[0].rstrip()) :] if "#" in self.text else ""


@attrs.frozen
class Listing:
    """A file as it was written, so that an update changes only the lines that it must."""

    lines: tuple[Line, ...] = (
        Line("# Known findings, for `opvm test --expected`: op, kind, dtypes, bounds."),
        Line(f"version {VERSION}", is_version=True),
    )

    @classmethod
    def read(cls, path: Path) -> "Listing":
        shipped = SHIPPED / f"{path.name}.txt"
        path = shipped if not path.exists() and shipped.exists() else path
        versioned = False

        def parse(text: str, _: int) -> Line:
            nonlocal versioned
            words = text.partition("#")[0].replace(",", " ").split()
            if not words or versioned:
                return Line(text, _entries(words) if words else {})
            require(len(words) == 2 and words[0] == "version", _BEGINNING)
            check_version(int(words[1]) if words[1].isdecimal() else words[1], VERSION)
            versioned = True
            return Line(text, is_version=True)

        lines = tuple(records(path, parse, verbatim=True))
        require(versioned, f"{path}, line 1: {_BEGINNING}", FormatError)
        return cls(lines)

    @classmethod
    def to_update(cls, path: Path) -> "Listing | None":
        """What writing to `path` must keep. Any other kind of file is refused."""
        return cls.read(path) if path.is_file() and not is_stream(path) and path.stat().st_size else None

    def expected(self) -> Expected:
        found = Expected()
        for failure, bounds in (entry for line in self.lines for entry in line.entries.items()):
            found[failure] = bounds.joined(found[failure]) if failure in found else bounds
        return found

    def write(self, path: Path, expected: Expected) -> None:
        with replacing(path) as file:
            file.write("".join(f"{line}\n" for line in self._updated(expected)).encode())

    def _updated(self, expected: Expected) -> Iterator[str]:
        before = self.expected()
        added = Expected({failure: bounds for failure, bounds in expected.items() if failure not in before})
        last_of = {failure.op: line for line in self.lines for failure in line.entries}
        for line in self.lines:
            if line.is_version:
                yield f"version {VERSION}{line.comment}"
            elif all(expected.get(failure) == before[failure] for failure in line.entries):
                yield line.text
            elif kept := as_lines({each: expected[each] for each in line.entries if each in expected}):
                yield from (kept[0] + line.comment, *kept[1:])
            elif line.comment:
                yield f"# fixed: {line.text.strip()}"
            for op in {failure.op for failure in line.entries if last_of[failure.op] is line}:
                yield from as_lines(added.of(op))
        yield from as_lines({each: bounds for each, bounds in added.items() if each.op not in last_of})


def read_expected(path: Path) -> Expected:
    return Listing.read(path).expected()


def _entries(words: list[str]) -> dict[Failure, Bounds]:
    names = [word for word in words if "=" not in word]
    require(len(names) >= 3, "a line must give an op, a kind of finding and one or more dtypes")
    op, kind, *names = names
    reference.primitive(op)
    require(kind in FINDINGS, f"{kind!r} is not a kind of finding; the kinds are {', '.join(FINDINGS)}")
    bounds = Bounds.parsed([word for word in words if "=" in word])
    require(kind in SIZED or not bounds.has_tolerance, f"`rtol` and `atol` are for {' and '.join(SIZED)}")
    return {Failure(op, kind, dtypes.dtype(name).name): bounds for name in names}


def worse_than_expected(entry: Failure, bounds: Bounds, cause: str) -> str:
    return f"worse than the expected `{as_lines({entry: bounds})[0]}`: {cause}"


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: dtypes.KNOWN.index(dtypes.dtype(name)))


def as_lines(entries: Mapping[Failure, Bounds]) -> list[str]:
    grouped = defaultdict(list)
    for (op, kind, dtype), bounds in entries.items():
        grouped[op, kind, str(bounds)].append(dtype)
    return [
        " ".join([op, kind, *in_order(names), bounds]).rstrip()
        for (op, kind, bounds), names in sorted(grouped.items())
    ]
