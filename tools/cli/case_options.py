"""The arguments that choose cases."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

from ...vm.errors import require
from ...vm.values import dtypes
from ..harness.cases.casefile import files_in, is_case_file
from ..harness.run import Plan
from .options import add_inputs, count, prepared, sources
from .ranks import RANK, each_rank


def seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not 0 or a positive integer")
    return int(text)


def add_cases(parser: argparse.ArgumentParser) -> None:
    add, several = parser.add_argument, partial(parser.add_argument, nargs="+", action="extend")
    several("--ops", metavar="NAME", help="only these ops")
    several(
        "--dtypes", choices=[each.name for each in dtypes.KNOWN], metavar="NAME", help="only these dtypes"
    )
    add("--seed", type=seed, default=0, metavar="N", help="generate other cases (default: 0)")
    add("--budget", type=count, metavar="N", help="N calls for each op, instead of a few thousand")
    several("--cases", type=Path, metavar="PATH", help="these case files or folders instead")
    several("--call", metavar="CALL", help="these calls instead, such as 'Exp(float16[8, 4096])'")
    several("--like", metavar="MODEL", help="the calls of these programs or saved .jsonl files instead")
    add_inputs(parser)


def plan_of(options: argparse.Namespace) -> tuple[Plan, list[Any]]:
    """The plan, and the files that it reads."""
    cases, named = options.cases or (), [*(options.input or ()), *(options.checkpoint or ())]
    is_clear = len(options.like or ()) == 1 or all(options.like and RANK in path for path in named)
    require(is_clear, f"--input and --checkpoint need exactly one --like, or {RANK} in their names")
    models = each_rank(options, options.like or ())
    loaders = [Path(x.program) if is_case_file(x.program) else partial(prepared, x) for x in models]
    plan = Plan(options.ops, options.dtypes, options.seed, options.budget, cases, options.call or (), loaders)
    return plan, [*files_in(cases), *(path for model in models for path in sources(model))]
