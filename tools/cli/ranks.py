"""The arguments of a command that takes a program for each rank."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ... import vm
from ...vm.calls.contract import near
from ...vm.errors import counted, require
from ...vm.ranks.groups import WORLDS, groups_named_in
from ...vm.values.trees import leaves
from ..destinations import output_file, output_folder
from ..programs.inputs import require_counted_up
from ..programs.ranks import Ranks
from ..terminal import say
from .options import add_limits, loaded_inputs

RANK = "{rank}"
"""In the name of a file, it stands for each rank's number."""


def _group(text: str) -> tuple[str, list[int]]:
    if not (found := re.fullmatch(r"(.+)=([0-9]+(?:,[0-9]+)*)", text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name and its ranks, such as tp=0,1")
    return found[1], list(map(int, found[2].split(",")))


def add_programs(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PROGRAM... [options]"  # in this order, since a list of inputs would swallow them
    help_text = "a .mindir file or a text program; several are ranks, in order"
    parser.add_argument("programs", nargs="+", metavar="PROGRAM", help=help_text)
    parser.add_argument(
        "--group",
        type=_group,
        action="append",
        metavar="NAME=0,1",
        help="the ranks of a group (default: those whose programs name it)",
    )
    add_limits(parser)


def each_rank(options: argparse.Namespace, programs: Sequence[str]) -> list[argparse.Namespace]:
    """The `program`, `input` and `checkpoint` of each."""
    checkpoints, count = options.checkpoint or [None], len(programs)
    given = f"--checkpoint is given {len(checkpoints)} times for {counted(count, 'program')}"
    require(len(checkpoints) in (1, count), given)
    is_adapted = options.rename or options.partial
    require(options.checkpoint or not is_adapted, "--rename and --partial go with --checkpoint")

    def of_rank(path: str | None, rank: int) -> str | None:
        return path.replace(RANK, str(rank)) if path and count > 1 else path

    return [
        argparse.Namespace(
            program=program,
            input=[of_rank(path, rank) for path in options.input or ()],
            checkpoint=of_rank(checkpoints[rank % len(checkpoints)], rank),
            rename=options.rename,
            partial=options.partial,
        )
        for rank, program in enumerate(programs)
    ]


def output_of_each(option: str, text: str | None, count: int, suffixes: Sequence[str]) -> list[Path | None]:
    """With no suffixes, each is a folder."""
    if text is None:
        return [None] * count
    example = f"out{RANK}{suffixes[0] if suffixes else '/'}"
    require(
        count == 1 or RANK in text, f"{option} needs a file for each rank: put {RANK} in it, as in {example}"
    )
    try:
        names = [text] if count == 1 else [text.replace(RANK, str(rank)) for rank in range(count)]
        return list(map(output_file(*suffixes) if suffixes else output_folder, names))
    except argparse.ArgumentTypeError as error:
        raise ValueError(f"argument {option}: {error}") from None


def loaded(options: argparse.Namespace) -> Ranks:
    require_counted_up(options.programs)
    declared: dict[str, list[list[int]]] = {}
    for name, members in options.group or ():
        declared.setdefault(name, []).append(members)
    ranks = Ranks(options.programs, list(map(vm.load, options.programs)), declared)
    used = set(WORLDS).union(*map(groups_named_in, ranks.programs))
    for name in declared:
        require(name in used, f"--group: no program names the group {name!r}{near(name, used)}")
    say(*ranks.inferred_groups())
    return ranks


def inputs_of(ranks: Ranks, files: Sequence[argparse.Namespace]) -> list[tuple[Any, ...]]:
    """Load the checkpoints, and give each rank's inputs."""
    counts, given = [len(leaves(dict(each.entry.inputs))) for each in ranks.programs], files[0].input
    is_one_each = len(given) == len(files) and (max(counts) == 1 or all(x.endswith(".npz") for x in given))
    if is_one_each:
        require_counted_up(given)
    inputs, notes = [], []
    for rank, (program, own) in enumerate(zip(ranks.programs, files)):
        paths = own.input[rank : rank + 1] if is_one_each else own.input
        is_idle = not counts[rank] and any(counts)  # a later stage of a pipeline may take no input
        checkpoint = own.checkpoint if program.parameters or not ranks.has_parameters else None
        inputs.append(loaded_inputs(program, own, () if is_idle else paths, checkpoint, notes.append))
    say(*dict.fromkeys(notes))
    return inputs
