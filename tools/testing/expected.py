"""Expected-failures files: the findings that a team knows of. docs/test-files.md gives the format."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...registry import reference
from ...vm.errors import FormatError, require
from ...vm.formats.files import replacing
from ...vm.values import dtypes
from ..reports import check_version
from .lines import records
from .verdicts import FINDINGS

VERSION = 1
SHIPPED = Path(__file__).parents[1] / "backends" / "expected"
"""Holds the files that come with opvm, which are named without folder or suffix."""


class Failure(NamedTuple):
    op: str
    kind: str
    dtype: str


def read_expected(path: Path) -> set[Failure]:
    shipped = SHIPPED / f"{path.name}.txt"
    path = shipped if not path.exists() and shipped.exists() else path
    versioned = False

    def parse(line: str, _: int) -> list[Failure]:
        nonlocal versioned
        words = line.partition("#")[0].replace(",", " ").split()
        if not words or versioned:
            return _failures(words) if words else []
        require(len(words) == 2 and words[0] == "version", f"the file must begin with `version {VERSION}`")
        check_version(int(words[1]) if words[1].isdecimal() else words[1], VERSION)
        versioned = True
        return []

    failures = {failure for some in records(path, parse) for failure in some}
    require(versioned, f"{path}, line 1: the file must begin with `version {VERSION}`", FormatError)
    return failures


def _failures(words: list[str]) -> list[Failure]:
    require(len(words) >= 3, "a line must give an op, a kind of finding and one or more dtypes")
    op, kind, *names = words
    reference.primitive(op)
    require(kind in FINDINGS, f"{kind!r} is not a kind of finding; the kinds are {', '.join(FINDINGS)}")
    return [Failure(op, kind, dtypes.dtype(name).name) for name in names]


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: dtypes.ALL.index(dtypes.dtype(name)))


def as_lines(failures: Iterable[Failure]) -> list[str]:
    grouped = defaultdict(list)
    for op, kind, dtype in failures:
        grouped[op, kind].append(dtype)
    return [" ".join([*key, *in_order(names)]) for key, names in sorted(grouped.items())]


def write_expected(path: Path, failures: Iterable[Failure]) -> None:
    heading = ["# Known findings, for `opvm test --expected`: op, kind, dtypes.", f"version {VERSION}"]
    with replacing(path) as file:
        file.write("".join(f"{line}\n" for line in heading + as_lines(failures)).encode())
