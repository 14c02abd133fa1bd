"""Loading and saving a program, in whichever format."""

from contextlib import ExitStack
from pathlib import Path

from ..primitive import Primitive
from ..program import Program, require_program
from ..values.streams import new_stream
from .checkpoint import load_checkpoint, write_checkpoint
from .files import AnyPath, beside, decoded, reading, replacing
from .kinds import MINDIR, kind_of
from .mindir import read_mindir
from .text_reader import read_text
from .text_writer import write_text


def load(path: AnyPath) -> Program:
    """The program in a .mindir file or in a text file."""
    with reading(path) as file:
        kind = kind_of(file)
        if kind not in (MINDIR, None):
            raise ValueError(f"this is {kind}, and not a program that opvm can read")
        if kind == MINDIR or Path(path).suffix.lower() == ".mindir":
            program = read_mindir(file, path)
        else:
            program = read_text(
                decoded(file.read(), path),
                str(path),
                lambda location: load_checkpoint(beside(path, location)),
            )
    random_ops = [op for op in program.primitives if isinstance(op, Primitive) and op.random]
    for site, op in enumerate(random_ops):
        if not any(op.seeds):
            vars(op)["stream"] = new_stream(-1 - site)
    return program


def weights_name(path: AnyPath) -> str:
    return f"{Path(path).stem}.weights.ckpt"


def save(program: Program, path: AnyPath) -> None:
    """Write a program in the text form. Its larger tensors go to a checkpoint beside it."""
    require_program(program)
    if Path(path).suffix.lower() in (".mindir", ".ckpt"):
        raise ValueError(f"{path}: a program is saved as text, so give it another suffix, such as .opvm")
    text, stored = write_text(program, weights_name(path))
    with ExitStack() as files:  # neither file is replaced before both are written
        file = files.enter_context(replacing(path))
        file.write(text.encode())
        file.flush()
        if stored:
            write_checkpoint(stored, files.enter_context(replacing(Path(path).with_name(weights_name(path)))))
