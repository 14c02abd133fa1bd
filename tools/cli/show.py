"""opvm show"""

import argparse

from ... import vm
from ...vm.formats.programs import weights_name
from ...vm.formats.text_writer import write_text
from .options import add_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser)
    parser.add_argument(
        "--output", metavar="FILE", help="save the text, with its weights in a file beside it"
    )


def run(options: argparse.Namespace) -> int:
    program = vm.load(options.program)
    if options.output:
        vm.save(program, options.output)
    else:
        print(write_text(program, weights_name(options.program))[0], end="")
    return 0
