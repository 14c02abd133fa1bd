"""Reading the files that hold one record on each line."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ...vm.errors import FormatError
from ...vm.formats.files import reading

Record = TypeVar("Record")


def records(path: Path, parse: Callable[[str, int], Record]) -> Iterator[Record]:
    """`parse(line, number)` for each line that is not blank. Its refusal is reported by file and line."""
    with reading(path) as file:
        lines = file.read().splitlines()
    for number, line in enumerate(lines, 1):
        try:
            if text := line.decode("utf-8-sig").strip():
                yield parse(text, number)
        except UnicodeDecodeError:
            raise FormatError(f"{path}, line {number}: it is not UTF-8 text; save it as UTF-8") from None
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise FormatError(f"{path}, line {number}: {error}") from None


def check_version(version: object, newest: int) -> None:
    if type(version) is not int or version < 1:
        raise ValueError(f"the version must be a positive integer, but is {version!r}")
    if version > newest:
        raise ValueError(f"it has version {version}, and this opvm reads up to {newest}; upgrade opvm")
