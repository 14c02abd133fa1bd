"""opvm diff"""

import argparse

from ..terminal import say
from ..testing.diff import Diff
from ..testing.remote import Remote
from ..testing.report import write_json
from .backend_options import BACKEND, add_running, output_file, target_of
from .options import add_inputs, add_program, prepared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    parser.add_argument("--backend", required=True, metavar="B", help=BACKEND)
    add_inputs(parser)
    parser.add_argument(
        "--save",
        type=output_file,
        metavar="FILE.jsonl",
        help="shrink each faulty call, and save it as a case",
    )
    add_running(parser, timeout=120)  # a model's calls are far larger than samples


def run(options: argparse.Namespace) -> int:
    with Remote(target_of(options)) as remote:
        program, inputs = prepared(options)
        diff = Diff(remote, shrinks=bool(options.save))
        diff.run(program, inputs)
    if options.json:
        write_json(options.json, diff.as_json())
    replay = diff.save_cases(options.save) if options.save and diff.faults else None
    say(*diff.summary(), *[f"replay: {replay}"] * bool(replay))
    return int(bool(diff.faults))
