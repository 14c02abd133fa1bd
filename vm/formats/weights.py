"""The files in which a program keeps its weights. Saving one program never changes those of another."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

from .files import AnyPath

_HEADER_SIZE = 2**16
_WEIGHTS = re.compile(rb"""(?:^|\r)weights\s*=\s*(r?"(?:[^"\\]|\\.)*"|r?'(?:[^'\\]|\\.)*')""", re.MULTILINE)


def weights_named_in(path: Path) -> str | None:
    """The checkpoint that a text program reads, or None for any other file."""
    with suppress(OSError, ValueError, SyntaxError):
        if path.is_file():
            with path.open("rb") as file:
                found = _WEIGHTS.search(file.read(_HEADER_SIZE))
            return found and ast.literal_eval(found[1].decode())
    return None


def owners_of(weights: AnyPath) -> Iterator[Path]:
    """The text programs that read this file. They lie in its folder, or above it."""
    target = Path(weights).resolve()
    if target.is_file():
        for program in chain(target.parent.iterdir(), *(up.glob("*.opvm") for up in target.parent.parents)):
            if (name := weights_named_in(program)) and (program.parent / name).resolve() == target:
                yield program


def spare_weights(path: AnyPath) -> None:
    for program in owners_of(path):
        raise ValueError(f"{path} holds the weights of {program}; choose another name, or use vm.save")


def free_weights_name(path: Path) -> str:
    """A name for the weights of the program at `path`. A file that has it already is that program's alone."""

    def is_free(name: str) -> bool:
        weights = path.with_name(name)
        return not os.path.lexists(weights) or {*map(Path.resolve, owners_of(weights))} == {path.resolve()}

    stem = path.name.removesuffix(".opvm")
    return next(filter(is_free, (f"{stem}{f'.{n}' * (n > 1)}.weights.ckpt" for n in count(1))))
