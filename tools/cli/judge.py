"""opvm judge"""

import argparse
from functools import partial
from pathlib import Path

from ..harness.golden.judging import judged_folders
from ..harness.workers.target import Target
from ..terminal import with_progress
from .backend_options import add_judging, rule_of
from .report_options import Listings, add_expected, spare_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    help_text = "what `opvm golden` wrote, with a device's outputs added"
    parser.add_argument("folder", type=Path, metavar="DIR", help=help_text)
    add_expected(parser)
    add_judging(parser)


def run(options: argparse.Namespace) -> int:
    spare_inputs(options, [*options.define, *options.folder.rglob("case.json")])
    listings = Listings.of(options)
    target = Target(str(options.folder), rule=rule_of(options))
    done = judged_folders(
        options.folder, target, listings.expected, partial(with_progress, description="cases")
    )
    return listings.conclude(done, strict=False, folder=None)
