"""opvm run"""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import attrs

from ... import vm
from ...vm.errors import listed, require
from ...vm.formats.parameters import SUFFIXES
from ...vm.program import by_layer
from ..destinations import output_file, spare
from ..programs import running
from ..programs.calls_json import fault_as_json
from ..programs.dumping import Dump
from ..programs.not_finite import Search, Spoiled, spoiled_parameters, worst_in
from ..programs.not_finite_report import Explanation
from ..programs.orders import shuffled
from ..programs.ranks import Ranks
from ..programs.saving import Saving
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
    parser.add_argument(
        "--dump",
        action="append",
        metavar="PATTERN",
        help="add the values in the layers that match, such as 'model.layers.3.*', to --output",
    )
    parser.add_argument(
        "--save-checkpoint",
        metavar="PATH",
        help="save the parameters after the last step: as a .ckpt, a .safetensors, or shards in a FOLDER/",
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
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the report")


def run(options: argparse.Namespace) -> int:
    files = each_rank(options, options.programs)
    results = output_of_each("--output", options.output, len(files), (".npz", ".zip"))
    savings = _savings(options.save_checkpoint, files)
    require(options.output or not options.dump, "--dump needs --output FILE.npz")
    _spare(files, [*results, options.json], savings)
    ranks = loaded(options)
    inputs = inputs_of(ranks, files)
    require(ranks.has_parameters or not savings, "the program has no parameters to save")
    for saving, program in zip(savings, ranks.programs):
        saving.check(program.parameters)
    ranks = attrs.evolve(ranks, programs=[_transformed(program, options) for program in ranks.programs])
    changes, profile = list(map(running.Changes, ranks.programs)), running.Profile()
    dump = Dump(ranks, options.dump) if options.dump else None
    with running.rehearsal(ranks.programs):  # so that the steps can be repeated to explain a NaN
        try:
            outputs, spoiled = _last_outputs(
                ranks, inputs, options.steps, [dump, options.profile and profile]
            )
        except vm.RankError as fault:
            _report(options, [fault])
            say(fault)
            return 1
        for rank, result in enumerate(results):
            if result:
                running.save_outputs(outputs[rank], dump.values[rank] if dump else {}, result)
        ruined = spoiled_parameters(ranks, changes, options.steps)
        # A run that diverged must not replace the weights that it started from.
        spared = [saving.path for saving in savings if saving.is_update and ruined]
        for saving, program, each in () if spared else zip(savings, ranks.programs, changes):
            saving.save(program.parameters, each.names())
        summary = [f"{ranks.label(rank)}{each}" for rank, each in enumerate(changes)]
    worst = max([*spoiled, *ruined], key=lambda each: each.worst.harm, default=None)
    explanation = worst and Explanation(ranks, worst, Search(ranks, inputs).origin_of(worst))
    _report(options, [], explanation)
    say(*explanation.lines(options.steps > 1) if explanation else ())
    if ruined:
        summary.append(
            f"parameters that are no longer finite: {listed([str(each.which) for each in ruined])}"
        )
    summary += [f"nothing is saved, and {path} is left as it was" for path in spared]
    say(*summary, *filter(None, [dump, options.profile and profile]))
    return int(bool(spared))


def _savings(text: str | None, files: Sequence[argparse.Namespace]) -> list[Saving]:
    is_folder = bool(text and (text.endswith("/") or Path(text).is_dir()))
    paths = output_of_each("--save-checkpoint", text, len(files), () if is_folder else SUFFIXES)
    return [Saving(path, is_folder, own.checkpoint) for path, own in zip(paths, files) if path]


def _spare(files: Sequence[argparse.Namespace], results: list[Path | None], savings: list[Saving]) -> None:
    """A rank may update its own checkpoint, and nothing else that is read."""
    targets = [path for saving in savings for path in saving.files()]
    spare((path for own in files for path in sources(own)), *results)
    spare((path for own in files for path in sources(own, checkpoint=False)), *results, *targets)
    for own, saving in zip(files, savings):
        spare((other.checkpoint for other in files if other is not own), *saving.files())
        if saving.is_folder:
            spare([own.checkpoint], *saving.files())
        is_renamed = own.rename and saving.is_update
        require(
            not is_renamed, f"{saving.path} has other names than the program; choose another file to save"
        )


def _transformed(program: vm.Program, options: argparse.Namespace) -> vm.Program:
    program = vm.optimize(program) if options.mode == "graph" else program
    return by_layer(program if options.shuffle is None else shuffled(program, options.shuffle))


def _last_outputs(
    ranks: Ranks, inputs: Sequence[Any], steps: int, hooks: list[Any]
) -> tuple[list[list[Any]], list[Spoiled]]:
    """Run the steps, and show some of them. It also gives the first output that has each kind of harm."""
    outputs, spoiled = [], {}
    with ExitStack() as stack:
        for hook in filter(None, [*hooks, ranks.labelling_prints if ranks.mix_prints else None]):
            stack.enter_context(vm.intercept(hook))
        for step, results in enumerate(with_progress(running.steps(ranks, inputs, steps), steps, "steps"), 1):
            outputs = list(map(running.flattened, results))
            for rank, values in enumerate(outputs):
                for i, worst in enumerate(map(worst_in, values)):
                    spoiled.setdefault(worst.harm, Spoiled(worst, step, rank, i))
            for rank, values in enumerate(outputs) if running.is_shown(step, steps) else ():
                prefix = f"step {step:{len(str(steps))}}, " * (steps > 1) + ranks.label(rank)
                say(*(f"{prefix}output {i}: {running.described(x)}" for i, x in enumerate(values)))
    return outputs, [each for each in spoiled.values() if each.worst]


def _report(
    options: argparse.Namespace, faults: list[vm.RankError], explanation: Explanation | None = None
) -> None:
    if options.json:
        content = {"programs": options.programs, "findings": list(map(fault_as_json, faults))}
        FORMAT.write(options.json, content | ({"not_finite": explanation.as_json()} if explanation else {}))
