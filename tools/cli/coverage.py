"""opvm coverage"""

import argparse
import sys
from functools import partial
from itertools import chain
from pathlib import Path

from ..coverage.baseline import read_baseline
from ..coverage.document import one_line
from ..coverage.measure import of_sources
from ..coverage.models import programs_in
from ..coverage.outputs import Outputs, percent
from ..destinations import files_of, output_file, spare
from . import BAD_INPUT
from .backend_options import BACKEND


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, several = parser.add_argument, partial(parser.add_argument, nargs="+", action="extend", default=[])
    several("--backend", metavar="BACKEND", help=f"{BACKEND}; or its saved results (default: the reference)")
    several("--results", type=Path, metavar="FILE", help="what `opvm test --json` saved, to be merged")
    several(
        "--model",
        type=Path,
        metavar="PATH",
        help="report on what these programs or saved calls need",
    )
    add("--all", action="store_true", help="show full lists")
    add("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the report")
    add(
        "--markdown",
        type=output_file(".md", ".txt"),
        metavar="FILE",
        help="save it as Markdown, for a pull request",
    )
    add(
        "--html",
        type=output_file(".html", ".htm"),
        metavar="FILE",
        help="save it as a page that needs no network",
    )
    add("--fail-under", type=percent, metavar="PERCENT", help="exit with 1 if coverage is below this")
    add("--baseline", type=Path, metavar="OLD.json", help="list gains and losses, and exit with 1 on a loss")


def run(options: argparse.Namespace) -> int:
    baseline = options.baseline and read_baseline(options.baseline)
    outputs = Outputs(options.json, options.markdown, options.html, options.fail_under, baseline, options.all)
    models = (file for path in options.model for model in programs_in(path) for file in files_of(model))
    spare(chain(options.backend, options.results, models), options.json, options.markdown, options.html)
    spare([options.baseline], options.markdown, options.html)
    report = of_sources(options.backend, options.results, options.model)
    text, failed = outputs.publish(report, colour=sys.stdout.isatty())
    print(text, flush=True)
    for path, cause in report.unreadable.items():
        print(one_line(f"opvm: {path}: {cause}"), file=sys.stderr)
    return BAD_INPUT if report.unreadable else int(failed)
