"""A command's output files. They are checked before it starts, so that a mistake loses nothing."""

import argparse
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import combinations
from pathlib import Path

from ..vm.errors import require
from ..vm.formats.files import AnyPath, is_stream
from ..vm.formats.kinds import MINDIR, check_suffix, kind_of
from ..vm.formats.mindir import model_without_weights
from ..vm.formats.weights import weights_named_in


def output_file(*suffixes: str) -> Callable[[str], Path]:
    """The type of an option that names a file to write, in a format that has these suffixes."""

    def checked(text: str) -> Path:
        path = Path(text)
        if text == "-" or path.is_dir():
            raise argparse.ArgumentTypeError(f"{text!r} {'is not a file' if text == '-' else 'is a folder'}")
        if not is_stream(path):
            _require_room(text, path.resolve().parent)
        try:
            check_suffix(text, *suffixes)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None
        return path

    return checked


def output_folder(text: str) -> Path:
    """The type of an option that names a folder to write into, which is made when it is needed."""
    path = Path(text).absolute()
    _require_room(text, next(each for each in (path, *path.parents) if each.exists()))
    return Path(text)


def _require_room(text: str, folder: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be written: {folder}: {error.strerror}") from None


def spare(inputs: Iterable[Path | str | None], *outputs: Path | None) -> None:
    """Refuse to overwrite a command's inputs, or to write two outputs to one file."""
    files = [path for path in outputs if path and not is_stream(path)]
    for one, other in combinations(files, 2):
        require(one.resolve() != other.resolve(), f"{one} is given for two outputs")
    existing = list(filter(Path.exists, files))
    for source in filter(Path.is_file, map(Path, filter(None, inputs))) if existing else ():
        is_written = any(map(source.samefile, existing))
        require(not is_written, f"{source} is an input, and would be overwritten; choose another name")


def files_of(path: AnyPath) -> Iterator[Path]:
    """A program's own file, and then those that hold its weights. A damaged program has no weights."""
    path = Path(path)
    yield path
    if name := weights_named_in(path):
        yield path.parent / name
    with suppress(OSError, ValueError), path.open("rb") as file:
        if kind_of(file) == MINDIR or path.suffix.lower() == ".mindir":
            model = model_without_weights(file)
            yield from {path.parent / each.external_data.location for each in model.graph.parameter}
