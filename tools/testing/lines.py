"""Reading the files that hold one record on each line."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ...vm.errors import FormatError

Record = TypeVar("Record")


def records(path: Path, parse: Callable[[str, int], Record]) -> Iterator[Record]:
    """`parse(line, number)` for each line that is not blank. Its refusal is reported by file and line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}, line {number}: it is not UTF-8 text; save the file as UTF-8") from None
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield parse(line.strip(), number)
            except (TypeError, ValueError, OverflowError, RecursionError) as error:
                raise FormatError(f"{path}, line {number}: {error}") from None


def check_version(version: object, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"the version must be a positive integer, but is {version!r}")
    if version > newest:
        raise ValueError(f"it has version {version}, and this opvm reads up to {newest}; upgrade opvm")
