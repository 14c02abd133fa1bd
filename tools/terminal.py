"""Writing to a terminal, where a name from a user's file must stay text."""

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")


def printable(text: object) -> str:
    """`text` with its control characters escaped, except for newlines."""
    return "".join(char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in str(text))


def say(*lines: object) -> None:
    with suppress(BrokenPipeError):  # a closed pipe must not stop the command from saving its files
        for line in lines:
            print(printable(line))


def configure_output(**settings: Any) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(**settings)


def print_file(text: str) -> None:
    """Print the content of a file. Its readers expect UTF-8, whatever the encoding of a pipe may be."""
    configure_output(encoding="utf-8")
    print(text, end="")


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """`items`, with a progress bar if there is a terminal to draw it on."""
    if total < 2 or not (sys.stderr.isatty() and sys.stdout.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import track

    yield from track(items, description, total, console=Console(stderr=True), transient=True)
