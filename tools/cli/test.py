"""opvm test"""

import argparse
from contextlib import closing
from functools import partial

from ...vm.errors import require
from ..destinations import output_folder
from ..harness.reporting.report import FOLDER
from ..harness.run import run_tests
from ..harness.workers.team import Team
from ..terminal import with_progress
from .backend_options import add_backend, add_running, target_of
from .case_options import add_cases, plan_of
from .options import count
from .report_options import Listings, add_expected, spare_inputs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    parser.usage = "%(prog)s BACKEND [options]"  # in this order, since a list of ops would swallow it
    add_backend(parser, "backend", nargs="?")
    add_cases(parser)
    add("--strict", action="store_true", help="also fail a kernel that accepts wrong types or shapes")
    add("-j", "--jobs", type=count, metavar="N", help="test in N processes (default: 2, or 1 for a Backend)")
    help_text = "for failing cases (default: %(default)s)"
    add("--save-dir", type=output_folder, default=FOLDER, metavar="DIR", help=help_text)
    add_expected(parser)
    add_running(parser)


def run(options: argparse.Namespace) -> int:
    (plan, read), target = plan_of(options), target_of(options)
    is_chosen = not target.files or plan.ops or plan.is_given
    require(is_chosen, "a command cannot tell its ops, so choose them with --ops, --call, --like or --cases")
    spare_inputs(options, [*target.sources(), *read])
    with closing(Team(target, options.jobs)) as team:
        _ = team.first.backend  # an expected failure may be of a fused op that it defines
        listings = Listings.of(options)
        progress = partial(with_progress, description="ops")
        done = run_tests(team, plan, listings.expected, bool(listings.updated), progress)
    return listings.conclude(done, options.strict, options.save_dir)
