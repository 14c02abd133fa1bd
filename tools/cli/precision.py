"""opvm precision"""

import argparse

from ... import vm
from ...vm.formats.files import replacing
from ..destinations import output_file, spare
from ..programs.precision.advice import Precision
from ..programs.precision.page import page
from ..programs.precision.report import FORMAT, Report
from ..terminal import say
from .options import add_inputs, add_limits, prepared, sources
from .ranks import each_rank


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s PROGRAM [options]"
    parser.add_argument("program", metavar="PROGRAM", help="a .mindir file or a text program")
    parser.add_argument(
        "--dtype",
        choices=["float16", "bfloat16"],
        default="float16",
        help="the half float (default: float16)",
    )
    add_inputs(parser)
    add_limits(parser)
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the report")
    parser.add_argument(
        "--html", type=output_file(".html", ".htm"), metavar="FILE", help="draw the error along the depth"
    )


def run(options: argparse.Namespace) -> int:
    [files] = each_rank(options, [options.program])
    spare(sources(files), options.json, options.html)
    report = Report(options.program, Precision(*prepared(files), vm.dtype(options.dtype)))
    if options.json:
        FORMAT.write(options.json, report.as_json())
    if options.html:
        with replacing(options.html) as file:
            file.write(page(report).encode())
    say(*report.lines())
    return report.status
