"""opvm show"""

import argparse
from pathlib import Path

from ... import vm
from ...vm.formats.files import replacing
from ...vm.formats.kinds import check_suffix
from ...vm.formats.programs import TEXT_SUFFIXES
from ...vm.formats.text_writer import write_text
from ...vm.formats.weights import free_weights_name, weights_named_in
from ..destinations import files_of, output_file, spare
from ..programs.drawing import drawn
from ..terminal import print_file
from .options import add_limits

_DRAWING_SUFFIXES = (".dot", ".gv", ".txt")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("program", metavar="PROGRAM", help="a .mindir file or a text program")
    add_limits(parser, ["nesting"])
    parser.add_argument("--dot", action="store_true", help="draw it for Graphviz, with its races marked")
    parser.add_argument("--scopes", action="store_true", help="print each call's scope beside its layer")
    parser.add_argument(
        "--output",
        type=output_file(*TEXT_SUFFIXES, *_DRAWING_SUFFIXES),
        metavar="FILE",
        help="save the drawing, or the text with its weights in a file beside it",
    )


def run(options: argparse.Namespace) -> int:
    spare(files_of(options.program), options.output)
    program, source = vm.load(options.program), Path(options.program)
    if options.dot and options.output:
        check_suffix(options.output, *_DRAWING_SUFFIXES)
        with replacing(options.output) as file:
            file.write(drawn(program).encode())
    elif options.dot:
        print_file(drawn(program))
    elif options.output:
        vm.save(program, options.output)
    else:
        weights = weights_named_in(source) or free_weights_name(source)
        print_file(write_text(program, weights, options.scopes)[0])
    return 0
