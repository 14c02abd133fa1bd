"""opvm run"""

import argparse
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...vm.errors import require
from ...vm.formats.checkpoint import spare_weights, update_checkpoint
from ..destinations import output_file, spare
from ..programs import running
from ..programs.calls_json import fault_as_json
from ..programs.orders import shuffled
from ..programs.ranks import Ranks
from ..reports import ReportFormat
from ..terminal import say, with_progress
from .options import add_inputs, count, sources
from .ranks import add_programs, each_rank, inputs_of, loaded, output_of_each

FORMAT = ReportFormat("opvm run", 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_programs(parser)
    add_inputs(parser)
    parser.add_argument("--steps", type=count, default=1, metavar="N", help="call it N times, keeping state")
    parser.add_argument("--output", metavar="FILE.npz", help="save the last step's outputs, in order")
    parser.add_argument("--save-checkpoint", metavar="FILE", help="save the parameters after the last step")
    parser.add_argument(
        "--mode",
        choices=["kbk", "graph"],
        default="kbk",
        help="run it kernel by kernel as it is (the default), or after graph mode's passes",
    )
    parser.add_argument(
        "--shuffle", type=int, metavar="SEED", help="run the calls in a random order that the edges allow"
    )
    parser.add_argument("--profile", action="store_true", help="show the time by op")
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the findings")


def run(options: argparse.Namespace) -> int:
    files = each_rank(options, options.programs)
    results = output_of_each("--output", options.output, len(files), (".npz", ".zip"))
    targets = output_of_each("--save-checkpoint", options.save_checkpoint, len(files), (".ckpt",))
    _spare(files, [*results, options.json], targets)
    ranks = loaded(options)
    inputs = inputs_of(ranks, files)
    require(ranks.has_parameters or not options.save_checkpoint, "the program has no parameters to save")
    ranks = attrs.evolve(ranks, programs=[_transformed(program, options) for program in ranks.programs])
    changes, profile = list(map(running.Changes, ranks.programs)), running.Profile()
    try:
        with vm.intercept(profile) if options.profile else nullcontext():
            outputs = _last_outputs(ranks, inputs, options.steps)
    except vm.RankError as fault:
        _report(options, [fault])
        say(fault)
        return 1
    for own, program, changed, values, result, target in zip(
        files, ranks.programs, changes, outputs, results, targets
    ):
        if result:
            running.save_outputs(values, result)
        if target and own.checkpoint and target.is_file() and target.samefile(own.checkpoint):
            update_checkpoint({name: program.parameters[name] for name in changed.names()}, target)
        elif target and program.parameters:
            vm.save_checkpoint(program.parameters, target)
    _report(options, [])
    say(*(f"{ranks.label(rank)}{each}" for rank, each in enumerate(changes)), *[profile] * options.profile)
    return 0


def _spare(
    files: Sequence[argparse.Namespace], results: list[Path | None], targets: list[Path | None]
) -> None:
    """A rank may update its own checkpoint, and nothing else that is read."""
    spare((path for own in files for path in sources(own)), *results)
    spare((path for own in files for path in sources(own, checkpoint=False)), *results, *targets)
    for own, target in zip(files, targets):
        spare((other.checkpoint for other in files if other is not own), target)
        if target:
            spare_weights(target)


def _transformed(program: vm.Program, options: argparse.Namespace) -> vm.Program:
    program = vm.optimize(program) if options.mode == "graph" else program
    return program if options.shuffle is None else shuffled(program, options.shuffle)


def _last_outputs(ranks: Ranks, inputs: Sequence[Any], steps: int) -> list[list[Any]]:
    """Run the steps, and show some of them."""
    outputs = []
    with vm.intercept(ranks.labelling_prints) if ranks.mix_prints else nullcontext():
        for step, results in enumerate(with_progress(running.steps(ranks, inputs, steps), steps, "steps"), 1):
            outputs = list(map(running.flattened, results))
            for rank, values in enumerate(outputs) if running.is_shown(step, steps) else ():
                prefix = f"step {step:{len(str(steps))}}, " * (steps > 1) + ranks.label(rank)
                say(*(f"{prefix}output {i}: {running.described(x)}" for i, x in enumerate(values)))
    return outputs


def _report(options: argparse.Namespace, faults: list[vm.RankError]) -> None:
    if options.json:
        FORMAT.write(
            options.json, {"programs": options.programs, "findings": list(map(fault_as_json, faults))}
        )
