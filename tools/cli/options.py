"""Arguments that several commands have."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ... import vm
from ...vm.context import Limits
from ...vm.errors import counted, listed
from ...vm.formats.parameters import load_into, shards_of
from ..destinations import files_of
from ..programs.inputs import random_inputs, read_inputs
from ..terminal import say

_LIMITS = {
    "elements": "the elements of one tensor",
    "depth": "the depth of calls that are not tail calls",
    "nesting": "the nesting of values in a file",
    "calls": "the calls of one run",
}
_FLAGS = ("--rename OLD=NEW", "--partial")


def count(text: str) -> int:
    """The type of an option that is a positive integer."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _rule(text: str) -> tuple[str, str]:
    old, equals, new = text.rpartition("=")
    if not (equals and old):
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a pattern and its replacement, such as gamma=weight"
        )
    return old, new


def add_limits(parser: argparse.ArgumentParser, limits: Sequence[str] = tuple(_LIMITS)) -> None:
    group = parser.add_argument_group("limits")
    for name in limits:
        default = getattr(Limits(), name)
        help_text = f"{_LIMITS[name]} (default: {'no limit' if default is None else format(default, ',')})"
        group.add_argument(f"--max-{name}", type=count, metavar="N", help=help_text)
    parser.set_defaults(
        context=lambda options: vm.limits(**{key: getattr(options, f"max_{key}") for key in limits})
    )


def add_inputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        nargs="+",
        action="extend",
        metavar="FILE",
        help=".npy files, named after the inputs or in their order, or one .npz (default: random inputs)",
    )
    parser.add_argument(
        "--checkpoint",
        action="append",
        metavar="PATH",
        help="load the parameters first, from a .ckpt, a .safetensors or a folder of those",
    )
    parser.add_argument(
        "--rename",
        type=_rule,
        action="append",
        metavar="OLD=NEW",
        help="replace this regular expression in the checkpoint's names",
    )
    parser.add_argument("--partial", action="store_true", help="the checkpoint may lack some parameters")


def sources(options: argparse.Namespace, checkpoint: bool = True) -> Iterator[Any]:
    """The files that one rank reads, the program's weights among them."""
    yield from files_of(options.program)
    yield from options.input or ()
    yield from shards_of(options.checkpoint)
    if checkpoint:
        yield options.checkpoint


def prepared(options: argparse.Namespace) -> tuple[vm.Program, tuple[Any, ...]]:
    """The program with its checkpoint loaded, and its inputs."""
    program = vm.load(options.program)
    return program, loaded_inputs(program, options, options.input, options.checkpoint, say)


def loaded_inputs(
    program: vm.Program,
    options: argparse.Namespace,
    paths: Sequence[str],
    checkpoint: str | None,
    note: Callable[[str], None],
) -> tuple[Any, ...]:
    """Load the checkpoint, and give the inputs."""
    load_checkpoint(program, options, checkpoint, note)
    if paths:
        return read_inputs(program, paths)
    inputs = random_inputs(program)
    if inputs:
        note("inputs: random, from seed 0 (give your own with --input)")
    return inputs


def load_checkpoint(
    program: vm.Program, options: argparse.Namespace, checkpoint: str | None, note: Callable[[str], None]
) -> None:
    if checkpoint:
        loaded = load_into(program.parameters, checkpoint, options.rename or (), options.partial, _FLAGS)
        if ties := [f"{name} is tied to {entry}" for name, entry in loaded.ties.items()]:
            note(f"checkpoint: {listed(ties)}")
        if missing := loaded.missing:
            note(f"checkpoint: lacks {counted(len(missing), 'parameter')} of the program ({listed(missing)})")
        if unused := loaded.unused:
            note(f"checkpoint: {len(unused)} entries are not used by the program ({listed(unused)})")
