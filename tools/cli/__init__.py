"""The command line. Each command is a module with `add_arguments` and `run`, imported when it is used."""

import argparse
import importlib
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from importlib import metadata

from ..terminal import configure_output, printable

COMMANDS = {
    "run": "run a program, or one for each rank",
    "show": "print a program in the text form",
    "verify": "check a program's structure, types and effect order without running it",
    "precision": "run a program in a half float beside float64, and say where it loses accuracy",
    "test": "test a back end's ops against the reference",
    "golden": "write the inputs and the right answers of cases as files, for a device",
    "judge": "judge the outputs that a device has added to those files",
    "diff": "find the calls of a program at which a back end goes wrong",
    "exec": "run an unchanged MindSpore script on opvm's kernels",
    "coverage": "report which ops exist, are tested and pass, and which a model needs",
}

BAD_INPUT = 2
_INTERRUPTED = 130
_BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 fine, 1 a finding, 2 bad input or usage."""
    configure_output(errors="backslashreplace")
    try:
        options = _parsed(sys.argv[1:] if argv is None else list(argv))
        from ..fusing.loading import define  # only now, so that the help needs no numpy

        with getattr(options, "context", nullcontext)(options):
            define(options.define)
            status = options.run(options)
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        return _BROKEN_PIPE
    except KeyboardInterrupt:
        return _failed("interrupted", _INTERRUPTED)
    except OSError as error:
        return _failed(f"{error.filename}: {error.strerror}" if error.filename else error)
    except MemoryError as error:
        return _failed(f"out of memory: {error}")
    except (TypeError, ValueError, LookupError, RuntimeError) as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # it has broken a lock that was being taken
            return _failed("interrupted", _INTERRUPTED)
        return _failed(error)


def _parsed(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "opvm", description="A reference virtual machine for MindSpore's operators."
    )
    parser.add_argument("--version", action="version", version=f"opvm {metadata.version('opvm')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, job in COMMANDS.items():
        command = commands.add_parser(
            name, help=job, description=f"{job[0].upper()}{job[1:]}.", allow_abbrev=False
        )
        if argv[:1] == [name]:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run, define=[])
            if name != "exec":
                help_text = "a Python file that defines fused ops of your own"
                command.add_argument("--define", action="append", metavar="FILE.py", help=help_text)
    return parser.parse_args(argv)


def _failed(message: object, status: int = BAD_INPUT) -> int:
    print(f"opvm: {printable(message)}", file=sys.stderr)
    return status
