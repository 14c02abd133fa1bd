"""opvm golden"""

import argparse
from collections import Counter
from functools import partial

from ...registry import reference
from ...vm.errors import counted, require
from ..destinations import output_folder
from ..harness.golden.writing import write_cases
from ..terminal import say, with_progress
from .backend_options import add_format, exit_status
from .case_options import add_cases, plan_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s DIR [options]"  # in this order, since a list of ops would swallow it
    parser.add_argument("folder", type=output_folder, metavar="DIR", help="it gets a folder for each case")
    add_cases(parser)
    add_format(parser)


def run(options: argparse.Namespace) -> int:
    plan, _ = plan_of(options)
    require(plan.ops or plan.is_given, "choose the cases with --ops, --call, --like or --cases")
    for name in plan.ops or ():
        reference.primitive(name)
    plan = plan.prepared(reference.names())
    written = write_cases(
        options.folder, plan, options.format or "bin", partial(with_progress, description="cases")
    )
    ops = Counter(op for op, _, _ in written.counts.elements())
    say(
        *plan.notes, *(f"Left out {counted(n, 'case')} of {reason}" for reason, n in written.left_out.items())
    )
    say(f"{counted(ops.total(), 'case')} of {counted(len(ops), 'op')} written to {options.folder}.")
    return exit_status(False, written.problems)
