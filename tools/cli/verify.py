"""opvm verify"""

import argparse
from functools import cache, partial

from ...vm.analysis.flow import Flow
from ...vm.analysis.suspicions import warnings_of
from ...vm.analysis.verifier import findings_of
from ..destinations import output_file, spare
from ..programs.verifying import FORMAT, Verification, total_of
from ..programs.verifying_ranks import VerificationOfRanks
from ..terminal import say
from .options import add_inputs, sources
from .ranks import add_programs, each_rank, inputs_of, loaded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_programs(parser)
    parser.add_argument(
        "--witness", action="store_true", help="run each race in both orders, and show the results"
    )
    add_inputs(parser)
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the report")


def run(options: argparse.Namespace) -> int:
    files = each_rank(options, options.programs)
    if len(files) == 1 and not options.witness and (options.input or options.checkpoint):
        raise ValueError("--input and --checkpoint go with --witness; without it, nothing is run")
    spare((path for own in files for path in sources(own)), options.json)
    ranks = loaded(options)
    inputs = cache(partial(inputs_of, ranks, files))
    if options.witness or options.input or options.checkpoint:
        inputs()
    if ranks.are_together:
        verification = VerificationOfRanks(ranks, inputs)
        if options.witness:
            verification.find_witnesses()
    else:
        [program] = ranks.programs
        flow = Flow(program)
        verification = Verification(ranks.sources[0], program, findings_of(flow), warnings_of(flow))
        if options.witness and verification.races:
            verification.find_witnesses(inputs()[0])
        if program.communicates:
            say("its collectives are not checked: to match them, give the programs of all ranks")
    if options.json:
        FORMAT.write(options.json, verification.as_json())
    say(*verification.lines(), *total_of(verification.kinds))
    return int(bool(verification.kinds))
