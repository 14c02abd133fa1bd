"""The arguments of the commands that run a back end."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from ...vm.errors import require
from ..destinations import output_file
from ..harness.golden.files import FORMATS
from ..harness.judging.rules import STANDARDS, Rule
from ..harness.workers.target import DEFAULT_TIMEOUT, Target
from ..terminal import printable
from ..testing.modes import MODES
from . import BAD_INPUT

BACKEND = "a Python file or module of kernels, a shared library, `mindspore`, or an installed Backend"


def seconds(text: str) -> float:
    if not 0 < float(text) <= 1e6:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds above 0 and up to 1000000")
    return float(text)


def add_backend(parser: argparse.ArgumentParser, name: str, **how: Any) -> Any:
    """It gives the group of the options of which exactly one is needed."""
    group = parser.add_mutually_exclusive_group(required=True)
    group.add_argument(name, metavar="BACKEND", help=BACKEND, **how)
    help_text = (
        "a shell command that reads a call's inputs from the folder {dir}, and writes its outputs there"
    )
    group.add_argument("--command", dest="shell_command", metavar="COMMAND", help=help_text)
    add_format(parser)
    return group


def add_format(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--format", choices=FORMATS, help="of the tensors in a case's folder (default: bin)")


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
    parser.add_argument("--verbose", action="store_true", help="show what the back end prints")
    add_judging(parser)


def add_judging(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--standard", choices=STANDARDS, help="also apply a published rule of accuracy")
    for name in ("rtol", "atol"):
        words = "your own rule for floats: |got - want| <= atol + rtol * |want|"
        parser.add_argument(f"--{name}", type=float, metavar="X", help=words)
    parser.add_argument("--json", type=output_file(".json", ".txt"), metavar="FILE", help="save the report")


def rule_of(options: argparse.Namespace) -> Rule:
    return Rule(options.standard, options.rtol, options.atol)


def target_of(options: argparse.Namespace, backend: str | None = None) -> Target:
    """The target of the arguments of `add_backend`, or else `backend`."""
    running = options.mode, options.timeout, options.verbose, rule_of(options)
    if backend:
        return Target(backend, *running)
    command, defines = options.shell_command, tuple(options.define)
    require(command is not None or not options.format, "--format goes with --command")
    if command is None:
        return Target(options.backend, *running, defines=defines)
    return Target(command, *running, options.format or "bin", defines)


def exit_status(has_findings: bool, problems: Sequence[str]) -> int:
    """Print the problems that left the check incomplete. A run with a problem never succeeds."""
    sys.stdout.flush()
    for problem in problems:
        print(f"opvm: {printable(problem)}", file=sys.stderr)
    return 1 if has_findings else BAD_INPUT if problems else 0
