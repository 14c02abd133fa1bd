"""Arguments that several commands have."""

import argparse
from typing import Any

from ... import vm
from ..inputs import random_inputs, read_inputs
from ..running import listed
from ..terminal import say


def count(text: str) -> int:
    """The type of an option that is a positive integer."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def add_program(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", metavar="PROGRAM", help="a .mindir file or a text program")


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        nargs="+",
        action="extend",
        metavar="FILE",
        help=".npy files in the order of the inputs, or one .npz (default: seeded random inputs)",
    )
    parser.add_argument("--checkpoint", metavar="FILE", help="load the parameters from this .ckpt first")


def prepared(options: argparse.Namespace) -> tuple[vm.Program, tuple[Any, ...]]:
    """The program with its checkpoint loaded, and its inputs."""
    program = vm.load(options.program)
    if options.checkpoint:
        stored = vm.load_checkpoint(options.checkpoint, into=program.parameters)
        if extra := [name for name in stored if name not in program.parameters]:
            say(f"checkpoint: {len(extra)} entries are not used by the program ({listed(extra)})")
    if options.input:
        return program, read_inputs(program, options.input)
    inputs = random_inputs(program)
    if inputs:
        say("inputs: random, from seed 0 (give your own with --input)")
    return program, inputs
