"""opvm verify"""

import argparse

from ... import vm
from ..destinations import output_file, spare
from ..programs.verifying import FORMAT, Verification
from ..terminal import say
from .options import add_inputs, add_program, prepared, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    parser.add_argument(
        "--witness", action="store_true", help="run each race in both orders, and show the results"
    )
    add_inputs(parser)
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the findings")


def run(options: argparse.Namespace) -> int:
    if not options.witness and (options.input or options.checkpoint):
        raise ValueError("--input and --checkpoint go with --witness; without it, nothing is run")
    spare(sources(options), options.json)
    program, inputs = prepared(options) if options.witness else (vm.load(options.program), ())
    verification = Verification(options.program, program)
    if options.witness and verification.races:
        verification.find_witnesses(inputs)
    if options.json:
        FORMAT.write(options.json, verification.as_json())
    say(*verification.lines())
    return int(bool(verification.findings))
