"""opvm run"""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...vm.errors import require
from ...vm.formats.parameters import SUFFIXES, update_checkpoint
from ...vm.formats.weights import spare_weights
from ..destinations import output_file, spare
from ..programs import running
from ..programs.calls_json import fault_as_json
from ..programs.dumping import Dump
from ..programs.not_finite import Explanation, Search, worst_in
from ..programs.orders import shuffled
from ..programs.ranks import Ranks
from ..reports import ReportFormat
from ..terminal import say, with_progress
from .options import add_inputs, count, sources
from .ranks import add_programs, each_rank, inputs_of, loaded, output_of_each

FORMAT = ReportFormat("opvm run", 1)

Spoiled = tuple[int, int, int]
"""The step, the rank and the number of an output that is not finite."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_programs(parser)
    add_inputs(parser)
    parser.add_argument("--steps", type=count, default=1, metavar="N", help="call it N times, keeping state")
    parser.add_argument("--output", metavar="FILE.npz", help="save the last step's outputs, in order")
    parser.add_argument(
        "--dump",
        action="append",
        metavar="PATTERN",
        help="add the values in the layers that match, such as 'model.layers.3.*', to --output",
    )
    parser.add_argument(
        "--save-checkpoint",
        metavar="FILE",
        help="save the parameters after the last step, as a .ckpt or a .safetensors",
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
    parser.add_argument("--profile", action="store_true", help="show the time by op and by layer")
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the findings")


def run(options: argparse.Namespace) -> int:
    files = each_rank(options, options.programs)
    results = output_of_each("--output", options.output, len(files), (".npz", ".zip"))
    targets = output_of_each("--save-checkpoint", options.save_checkpoint, len(files), SUFFIXES)
    require(options.output or not options.dump, "--dump needs --output FILE.npz")
    _spare(files, [*results, options.json], targets)
    ranks = loaded(options)
    inputs = inputs_of(ranks, files)
    require(ranks.has_parameters or not options.save_checkpoint, "the program has no parameters to save")
    ranks = attrs.evolve(ranks, programs=[_transformed(program, options) for program in ranks.programs])
    changes, profile = list(map(running.Changes, ranks.programs)), running.Profile()
    dump = Dump(ranks, options.dump) if options.dump else None
    try:
        with ExitStack() as hooks:
            for hook in filter(None, [dump, options.profile and profile]):
                hooks.enter_context(vm.intercept(hook))
            outputs, spoiled = _last_outputs(ranks, inputs, options.steps)
    except vm.RankError as fault:
        _report(options, [fault])
        say(fault)
        return 1
    for rank, (own, program, result, target) in enumerate(zip(files, ranks.programs, results, targets)):
        if result:
            running.save_outputs(outputs[rank], dump.values[rank] if dump else {}, result)
        if target and _is_updated(own, target):
            update_checkpoint(program.parameters, changes[rank].names(), target)
        elif target and program.parameters:
            vm.save_checkpoint(program.parameters, target)
    explanation = spoiled and _explained(ranks, inputs, changes, spoiled)
    _report(options, [], explanation)
    say(*explanation.lines(options.steps > 1) if explanation else ())
    say(*(f"{ranks.label(rank)}{each}" for rank, each in enumerate(changes)), *[profile] * options.profile)
    return 0


def _is_updated(own: argparse.Namespace, target: Path) -> bool:
    paths = [target, Path(own.checkpoint or "")]
    return all(map(Path.is_file, paths)) and target.samefile(own.checkpoint)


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
            is_renamed = own.rename and _is_updated(own, target)
            require(not is_renamed, f"{target} has other names than the program; choose another file to save")


def _transformed(program: vm.Program, options: argparse.Namespace) -> vm.Program:
    program = vm.optimize(program) if options.mode == "graph" else program
    return program if options.shuffle is None else shuffled(program, options.shuffle)


def _last_outputs(ranks: Ranks, inputs: Sequence[Any], steps: int) -> tuple[list[list[Any]], Spoiled | None]:
    """Run the steps, and show some of them."""
    outputs, spoiled = [], {}
    with vm.intercept(ranks.labelling_prints) if ranks.mix_prints else nullcontext():
        for step, results in enumerate(with_progress(running.steps(ranks, inputs, steps), steps, "steps"), 1):
            outputs = list(map(running.flattened, results))
            for rank, values in enumerate(outputs):
                for i, value in enumerate(values):
                    spoiled.setdefault(worst_in(value).harm, (step, rank, i))
            for rank, values in enumerate(outputs) if running.is_shown(step, steps) else ():
                prefix = f"step {step:{len(str(steps))}}, " * (steps > 1) + ranks.label(rank)
                say(*(f"{prefix}output {i}: {running.described(x)}" for i, x in enumerate(values)))
    return outputs, spoiled[max(spoiled)] if any(spoiled) else None  # so that a mask does not hide a NaN


def _explained(
    ranks: Ranks, inputs: Sequence[Any], changes: list[running.Changes], spoiled: Spoiled
) -> Explanation:
    """The steps are run again, so a healthy run pays for no hook."""
    with ExitStack() as states:
        for each in changes:
            states.enter_context(each.undone())
        return Search(ranks, inputs).explained(inputs, *spoiled)


def _report(
    options: argparse.Namespace, faults: list[vm.RankError], explanation: Explanation | None = None
) -> None:
    if options.json:
        content = {"programs": options.programs, "findings": list(map(fault_as_json, faults))}
        FORMAT.write(options.json, content | ({"not_finite": explanation.as_json()} if explanation else {}))
