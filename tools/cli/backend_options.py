"""The arguments of the commands that run a back end."""

import argparse
import sys
from collections.abc import Sequence

from ..destinations import output_file
from ..harness.judging.rules import STANDARDS, Rule
from ..harness.workers.remote import DEFAULT_TIMEOUT, Target
from ..terminal import printable
from ..testing.modes import MODES
from . import BAD_INPUT

BACKEND = "a Python file or module of kernels, a C shared library, `mindspore`, or the name of a plugin"


def seconds(text: str) -> float:
    if not 0 < float(text) <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to 1000000")
    return float(text)


def add_running(parser: argparse.ArgumentParser, timeout: float = DEFAULT_TIMEOUT) -> None:
    parser.add_argument(
        "--mode",
        choices=MODES,
        default="pynative",
        help="how the back end runs a call: eagerly, or compiled kernel by kernel or as a graph",
    )
    parser.add_argument(
        "--timeout",
        type=seconds,
        default=timeout,
        metavar="SECONDS",
        help="when a call counts as a hang (default: %(default)g)",
    )
    parser.add_argument("--standard", choices=STANDARDS, help="also apply a published rule of accuracy")
    for name in ("rtol", "atol"):
        words = "your own rule for floats: |got - want| <= atol + rtol * |want|"
        parser.add_argument(f"--{name}", type=float, metavar="X", help=words)
    parser.add_argument("--verbose", action="store_true", help="show what the back end prints")
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the report")


def target_of(options: argparse.Namespace, backend: str | None = None) -> Target:
    rule = Rule(options.standard, options.rtol, options.atol)
    return Target(backend or options.backend, options.mode, options.timeout, options.verbose, rule)


def exit_status(has_findings: bool, problems: Sequence[str]) -> int:
    """Print the problems that left the check incomplete. A run with a problem never succeeds."""
    sys.stdout.flush()
    for problem in problems:
        print(f"opvm: {printable(problem)}", file=sys.stderr)
    return 1 if has_findings else BAD_INPUT if problems else 0
