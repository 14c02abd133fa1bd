"""opvm test"""

import argparse
from functools import partial
from pathlib import Path

from ...vm.errors import require
from ...vm.values import dtypes
from ..destinations import output_file, output_folder, spare
from ..harness.cases.casefile import files_in, is_case_file
from ..harness.reporting.expected import Expected, Listing
from ..harness.reporting.report import FOLDER, FORMAT, Report
from ..harness.reporting.summary import summary
from ..harness.run import Plan, run_tests
from ..terminal import say, with_progress
from .backend_options import BACKEND, add_running, exit_status, target_of
from .options import add_inputs, count, prepared, sources
from .ranks import RANK, each_rank


def seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not 0 or a positive integer")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, several = parser.add_argument, partial(parser.add_argument, nargs="+", action="extend")
    parser.usage = "%(prog)s BACKEND [options]"  # in this order, since a list of ops would swallow it
    add("backend", metavar="BACKEND", help=BACKEND)
    several("--ops", metavar="NAME", help="only these ops")
    several(
        "--dtypes", choices=[each.name for each in dtypes.KNOWN], metavar="NAME", help="only these dtypes"
    )
    add("--seed", type=seed, default=0, metavar="N", help="generate other cases (default: 0)")
    add("--budget", type=count, metavar="N", help="N calls for each op, instead of a few thousand")
    several("--cases", type=Path, metavar="PATH", help="replay these case files or folders instead")
    several("--call", metavar="CALL", help="test these calls instead, such as 'Exp(float16[8, 4096])'")
    several("--like", metavar="MODEL", help="test the calls of these programs or saved .jsonl files instead")
    add_inputs(parser)
    add("--strict", action="store_true", help="also fail a kernel that accepts wrong types or shapes")
    add("-j", "--jobs", type=count, metavar="N", help="test N ops at a time (default: 2, or 1 for a plugin)")
    add(
        "--save-dir",
        type=output_folder,
        default=FOLDER,
        metavar="DIR",
        help="for failing cases (default: %(default)s)",
    )
    add("--expected", type=Path, metavar="FILE", help="fail only on findings that are not in this file")
    add(
        "--write-expected",
        type=output_file(".txt"),
        metavar="FILE",
        help="accept the findings, and list them here",
    )
    add_running(parser)


def run(options: argparse.Namespace) -> int:
    cases, updated = options.cases or (), options.write_expected
    named = [*(options.input or ()), *(options.checkpoint or ())]
    is_clear = len(options.like or ()) == 1 or all(options.like and RANK in path for path in named)
    require(is_clear, f"--input and --checkpoint need exactly one --like, or {RANK} in their names")
    models = each_rank(options, options.like or ())
    loaders = [Path(x.program) if is_case_file(x.program) else partial(prepared, x) for x in models]
    plan = Plan(options.ops, options.dtypes, options.seed, options.budget, cases, options.call or (), loaders)
    read = [options.backend, *files_in(cases), *(path for model in models for path in sources(model))]
    spare(read, options.json, updated)
    spare([options.expected], options.json)
    given = Listing.read(options.expected) if options.expected else Listing()
    listing = (updated and Listing.to_update(updated)) or given
    expected, progress = given.expected(), partial(with_progress, description="ops")
    done = run_tests(target_of(options), plan, expected, bool(updated), options.jobs, progress)
    report = Report(done, expected, options.strict, options.save_dir)
    try:
        if options.json:
            FORMAT.write(options.json, report.as_json())
        if updated:
            listing.write(updated, report.excuses.known(Expected(expected | listing.expected())))
        report.save_cases()
    finally:
        say(*done.plan.notes, *summary(report, is_updated=bool(updated)))
    is_new = not updated and any(map(report.new, done.results))
    return exit_status(is_new or bool(report.vanished), report.problems)
