"""Loading and saving a program, in whichever format."""

import copyreg
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...registry import reference
from ..collection import without_collection
from ..errors import require
from ..function import Foreign
from ..program import Program, require_program
from ..values.streams import Stream
from ..values.tensor import Tensor
from .checkpoint import write_checkpoint
from .files import AnyPath, beside, decoded, is_stream, reading, replacing
from .kinds import MINDIR, check_suffix, kind_of
from .mindir import read_mindir
from .parameters import load_checkpoint
from .text_reader import read_text
from .text_writer import write_text
from .weights import free_weights_name

TEXT_SUFFIXES = (".opvm", ".txt")


def load(path: AnyPath) -> Program:
    """The program in a .mindir file or in a text file."""
    with reading(path) as file, without_collection():
        kind = kind_of(file)
        if kind not in (MINDIR, None):
            raise ValueError(f"this is {kind}, and not a program that opvm can read")
        if kind == MINDIR or Path(path).suffix.lower() == ".mindir":
            program = read_mindir(file, path)
        else:
            text = decoded(file.read(), path)
            program = read_text(text, str(path), lambda location: _weights(beside(path, location)))
    for site, op in enumerate(program.random_ops):
        if not any(op.seeds):
            vars(op)["stream"] = Stream(site)
    return program


def _weights(file: Path) -> Mapping[str, Tensor]:
    """One file, so that it alone must be kept within the program's folder and from being overwritten."""
    require(file.suffix.lower() != ".json", f"a program's weights are one file, and {file.name} is an index")
    return load_checkpoint(file)


def save(program: Program, path: AnyPath) -> None:
    """Write a program in the text form. Its larger tensors go to a checkpoint beside it."""
    require_program(program)
    check_suffix(path, *TEXT_SUFFIXES)
    weights = free_weights_name(Path(path))
    text, stored = write_text(program, weights)
    if stored and is_stream(Path(path)):
        raise ValueError(f"{path}: the program has weights, which need a file beside it")
    with ExitStack() as files:  # neither file is replaced before both are written
        file = files.enter_context(replacing(path))
        file.write(text.encode())
        file.flush()
        if stored:
            write_checkpoint(stored, files.enter_context(replacing(Path(path).with_name(weights))))


def _pickled(program: Program) -> tuple[Any, ...]:
    """A pickle holds the text form, so it names none of the classes that a release is free to change."""
    for op in program.primitives:
        if not isinstance(op, Foreign) and op.name not in reference:
            raise TypeError(f"a program that calls {op.name} can be pickled once that op has vm.register")
    text, stored = write_text(program, "weights")
    streams = [op.stream for op in program.random_ops]
    return unpickled, (text, stored, dict(program.parameters), streams)


def unpickled(
    text: str, stored: Mapping[str, Tensor], tensors: Mapping[str, Tensor], streams: Any
) -> Program:
    """Stored pickles name this function. The text has the format's version."""
    program = read_text(text, "a pickled program", lambda _: stored)
    program = Program(program.functions, tensors)
    for op, stream in zip(program.random_ops, streams, strict=True):
        vars(op)["stream"] = stream
    return program


copyreg.pickle(Program, _pickled)
