"""Reading the files that hold one record on each line."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ...vm.errors import FormatError
from ...vm.formats.files import decoded, reading

Record = TypeVar("Record")


def records(path: Path, parse: Callable[[str, int], Record]) -> Iterator[Record]:
    """`parse(line, number)` for each line that is not blank. Its refusal is reported by file and line."""
    with reading(path) as file:
        lines = io.StringIO(decoded(file.read(), path), newline=None)
    for number, line in enumerate(lines, 1):
        try:
            if text := line.removeprefix("\ufeff").strip():  # files that were joined keep their marks
                yield parse(text, number)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise FormatError(f"{path}, line {number}: {error}") from None
