"""Reading the files that hold one record on each line."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from ....vm.errors import FormatError
from ....vm.formats.files import decoded, reading

Record = TypeVar("Record")


def records(path: Path, parse: Callable[[str, int], Record], verbatim: bool = False) -> Iterator[Record]:
    """`parse(line, number)` for each line. An error from it is reported with the file and the line number.

    Unless `verbatim`, the lines are stripped, and the blank ones are left out.
    """
    with reading(path) as file:
        lines = io.StringIO(decoded(file.read(), path), newline=None)
    for number, line in enumerate(lines, 1):
        try:
            text = line.removeprefix("\ufeff").removesuffix("\n")  # joined files may have several BOMs
            if verbatim or (text := text.strip()):
                yield parse(text, number)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            raise FormatError(f"{path}, line {number}: {error}") from None
