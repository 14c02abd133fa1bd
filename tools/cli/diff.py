"""opvm diff"""

import argparse

from ..destinations import output_file, spare
from ..harness.cases.casefile import require_case_file
from ..harness.diff import FORMAT, Diff
from ..harness.workers.remote import Remote
from ..terminal import say
from .backend_options import BACKEND, add_running, exit_status, target_of
from .options import add_inputs, sources
from .ranks import add_programs, each_rank, inputs_of, loaded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_programs(parser)
    parser.usage = "%(prog)s PROGRAM... --backend B [options]"
    parser.add_argument("--backend", required=True, metavar="B", help=BACKEND)
    add_inputs(parser)
    parser.add_argument(
        "--save",
        type=output_file(".jsonl", ".txt"),
        metavar="FILE.jsonl",
        help="shrink each faulty call, and add it to this case file",
    )
    add_running(parser, timeout=120)  # a model's calls are far larger than samples


def run(options: argparse.Namespace) -> int:
    files = each_rank(options, options.programs)
    spare([*(path for own in files for path in sources(own)), options.backend], options.json, options.save)
    if options.save:
        require_case_file(options.save)
    with Remote(target_of(options)) as remote:
        ranks = loaded(options)
        inputs = inputs_of(ranks, files)
        diff = Diff(remote, shrinks=bool(options.save))
        diff.run(ranks.programs, inputs, ranks.groups if ranks.are_together else None)
    if options.json:
        FORMAT.write(options.json, diff.as_json())
    replay = diff.save_cases(options.save) if options.save and diff.faults else None
    say(*diff.summary(), *[f"replay: {replay}"] * bool(replay))
    return exit_status(bool(diff.faults), diff.problems)
