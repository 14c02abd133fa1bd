"""opvm run"""

import argparse
from contextlib import nullcontext

from ... import vm
from ...vm.errors import require
from ...vm.formats.checkpoint import spare_weights, update_checkpoint
from ..destinations import output_file, spare
from ..programs import running
from ..programs.orders import shuffled
from ..terminal import say, with_progress
from .options import add_inputs, add_program, count, prepared, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    add_inputs(parser)
    parser.add_argument("--steps", type=count, default=1, metavar="N", help="call it N times, keeping state")
    parser.add_argument(
        "--output",
        type=output_file(".npz", ".zip"),
        metavar="FILE.npz",
        help="save the last step's outputs, in order",
    )
    parser.add_argument(
        "--save-checkpoint",
        type=output_file(".ckpt"),
        metavar="FILE",
        help="save the parameters after the last step",
    )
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


def run(options: argparse.Namespace) -> int:
    spare(sources(options), options.output)
    spare(sources(options, checkpoint=False), options.output, options.save_checkpoint)
    if options.save_checkpoint:
        spare_weights(options.save_checkpoint)
    program, inputs = prepared(options)
    require(program.parameters or not options.save_checkpoint, "the program has no parameters to save")
    program = vm.optimize(program) if options.mode == "graph" else program
    program = program if options.shuffle is None else shuffled(program, options.shuffle)
    changes, profile, outputs = running.Changes(program), running.Profile(), []
    with vm.intercept(profile) if options.profile else nullcontext():
        steps = with_progress(running.steps(program, inputs, options.steps), options.steps, "steps")
        for step, outputs in enumerate(steps, 1):
            if running.is_shown(step, options.steps):
                prefix = f"step {step:{len(str(options.steps))}}, " if options.steps > 1 else ""
                say(*(f"{prefix}output {i}: {running.described(x)}" for i, x in enumerate(outputs)))
    if options.output:
        running.save_outputs(outputs, options.output)
    if target := options.save_checkpoint:
        if options.checkpoint and target.is_file() and target.samefile(options.checkpoint):
            update_checkpoint({name: program.parameters[name] for name in changes.names()}, target)
        else:
            vm.save_checkpoint(program.parameters, target)
    say(changes, *[profile] * options.profile)
    return 0
