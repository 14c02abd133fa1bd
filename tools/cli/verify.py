"""opvm verify"""

import argparse

from ... import vm
from ..terminal import say
from ..verifying import Verification
from .options import add_inputs, add_program, destination, prepared


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    parser.add_argument(
        "--witness", action="store_true", help="run each race in both orders, and show the results"
    )
    add_inputs(parser)
    parser.add_argument("--json", type=destination, metavar="FILE", help="save the findings")


def run(options: argparse.Namespace) -> int:
    if not options.witness and (options.input or options.checkpoint):
        raise ValueError("--input and --checkpoint go with --witness; without it, nothing is run")
    program, inputs = prepared(options) if options.witness else (vm.load(options.program), ())
    verification = Verification(options.program, program)
    if options.witness and verification.races:
        verification.find_witnesses(inputs)
    if options.json:
        verification.save(options.json)
    say(*verification.lines())
    return int(bool(verification.findings))
