"""opvm show"""

import argparse

from ... import vm
from ...vm.formats.files import replacing
from ...vm.formats.programs import weights_name
from ...vm.formats.text_writer import write_text
from ..destinations import output_file, spare
from ..drawing import drawn
from .options import add_program


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_program(parser, limits=["nesting"])
    parser.add_argument("--dot", action="store_true", help="draw it for Graphviz, with its races marked")
    parser.add_argument(
        "--output",
        type=output_file,
        metavar="FILE",
        help="save the drawing, or the text with its weights in a file beside it",
    )


def run(options: argparse.Namespace) -> int:
    spare([options.program], options.output)
    program = vm.load(options.program)
    if options.dot and options.output:
        with replacing(options.output) as file:
            file.write(drawn(program).encode())
    elif options.dot:
        print(drawn(program), end="")
    elif options.output:
        vm.save(program, options.output)
    else:
        print(write_text(program, weights_name(options.program))[0], end="")
    return 0
