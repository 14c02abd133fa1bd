"""The option that gives a command the user's fused ops."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from ...registry import reference
from ...vm.errors import require
from ..importing import described, imported


def add_definitions(parser: argparse.ArgumentParser) -> None:
    help_text = "a Python file that defines fused ops of your own"
    parser.add_argument("--define", action="append", metavar="FILE.py", help=help_text)


def define(files: Sequence[str]) -> None:
    for file in files:
        require(Path(file).is_file() and file.endswith(".py"), f"--define: {file} is not a Python file")
        try:
            module = imported(Path(file).absolute())
        except Exception as error:
            raise ValueError(f"{file} cannot be loaded: {described(error)}") from None
        names = (x.__name__ for x in vars(module).values() if isinstance(x, type))
        is_used = any(name in reference and not reference.is_built_in(name) for name in names)
        require(is_used, f"{file} defines no op; decorate a function with @fused(EXAMPLE)")
