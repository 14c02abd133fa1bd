"""Reading and writing users' files without losing anything."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ..errors import FormatError

AnyPath = str | os.PathLike[str]


def is_stream(path: Path) -> bool:
    """A device or a pipe is written to, and not replaced. So is /dev/stdout, which may lead to a log file."""
    return path.exists() and (not path.is_file() or path.parent in (Path("/dev"), Path("/dev/fd")))


@contextmanager
def replacing(path: AnyPath) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` when the block ends. If the block fails, `path` is as it was."""
    target = Path(path)
    if is_stream(target):
        with target.open("ab") as file:
            yield file
        return
    target = target.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reading(path: AnyPath) -> Iterator[BinaryIO]:
    """Open `path`. Whatever is wrong with the file or its content becomes a FormatError that names it."""
    try:
        with open(path, "rb") as file:
            yield file
    except IsADirectoryError as error:
        raise FormatError(f"{path}: this is a folder, and not a file") from error
    except OSError as error:
        raise FormatError(f"{error.filename or path}: {error.strerror or error}") from error
    except FormatError:
        raise
    except (ValueError, TypeError) as error:
        raise FormatError(f"{path}: {error}") from error


def decoded(content: bytes, path: AnyPath) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FormatError(f"{path}, line {line}: this is not text in UTF-8") from None


def beside(path: AnyPath, location: str) -> Path:
    """The file that `path` refers to as `location`, which must lie in the same folder or below it."""
    folder = Path(path).absolute().parent.resolve()
    found = (folder / location).resolve()
    if Path(location).is_absolute() or not found.is_relative_to(folder):
        raise ValueError(f"the data file {location!r} lies outside the program's folder")
    if not found.is_file():
        raise ValueError(f"the data file {location!r} is missing")
    return found
