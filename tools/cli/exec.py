"""opvm exec"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack, redirect_stdout

from ...vm.errors import counted, require
from ..bridge.building import built
from ..bridge.journal import BACKEND as ON_BACKEND
from ..bridge.journal import Journal
from ..bridge.offer import require_keepable
from ..bridge.receiving import Receiver
from ..bridge.running import run_python
from ..bridge.settings import VARIABLE, Settings
from ..destinations import output_file, spare
from ..harness.cases.casefile import require_case_file
from ..harness.diff import Diff
from ..harness.reporting.display import listed
from ..harness.workers.remote import Remote
from ..harness.workers.target import Target
from ..reports import ReportFormat
from ..terminal import say
from .backend_options import BACKEND, add_running, exit_status, target_of

FORMAT = ReportFormat("opvm exec", 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, cases = parser.add_argument, {"type": output_file(".jsonl"), "metavar": "FILE.jsonl"}
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE) [ARGS...]"
    add("script", nargs=argparse.REMAINDER, metavar="SCRIPT", help="a Python file, and its arguments")
    add("-m", dest="module", nargs=argparse.REMAINDER, help="a module, and its arguments")
    add(
        "--backend",
        metavar="BACKEND",
        help="run on these kernels, and for what they lack on the reference",
    )
    add("--keep", action="append", default=[], metavar="OP", help="leave this op to MindSpore")
    add("--diff", metavar="BACKEND", help=f"judge this back end at each call: {BACKEND}")
    add("--save", **cases, help="add the shrunk faults of --diff to this case file")
    add("--save-calls", **cases, help="add each distinct call to this file, for --like and --model")
    add_running(parser, timeout=120)


def run(options: argparse.Namespace) -> int:
    words = _words_for_python(options)
    require(options.diff or not options.save, "--save needs --diff; to keep all calls, give --save-calls")
    require(VARIABLE not in os.environ, "this process is already under `opvm exec`")
    require("MS_OP_PLUGIN_PATH" not in os.environ, "MindSpore takes one op plugin: unset MS_OP_PLUGIN_PATH")
    for name in options.keep:
        require_keepable(name)
    spare([words[0], options.backend, options.diff], options.json, options.save, options.save_calls)
    for path in filter(None, (options.save, options.save_calls)):
        require_case_file(path)
    with ExitStack() as stack:
        libraries, backend = built(), options.backend
        offer = _offer_of(backend) if backend else set()
        diff = options.diff and Diff(stack.enter_context(Remote(target_of(options, options.diff))), True)
        folder, receiver = stack.enter_context(tempfile.TemporaryDirectory(prefix="opvm-")), Receiver(diff)
        judged = sorted(diff.offer) if diff else []
        settings = Settings(str(libraries), folder, backend, options.keep, bool(options.save_calls), judged)
        status = run_python(words, settings, receiver)
        journal = Journal.read(settings.journal)
        receiver.conclude()
    with redirect_stdout(sys.stderr):  # the standard output is the script's alone
        return _report(options, journal, receiver, diff, offer, status)


def _words_for_python(options: argparse.Namespace) -> list[str]:
    if options.module:
        return ["-m", *options.module, *options.script]
    words = options.script[options.script[:1] == ["--"] :]
    require(words and options.module is None, "give a script, or a module after -m")
    os.stat(words[0])
    return words


def _offer_of(backend: str) -> set[str]:
    require(backend != "mindspore", "to run a script on MindSpore's own kernels, run it with python")
    with Remote(Target(backend)) as remote:
        remote.ask("select", None)
        return set(remote.backend.offer)


def _report(
    options: argparse.Namespace,
    journal: Journal,
    receiver: Receiver,
    diff: Diff | None,
    offer: set[str],
    status: int,
) -> int:
    lines, problems = list(journal.summary(options.backend)), diff.problems if diff else []
    lines += listed(
        f"opvm: {options.backend} has these ops, but was not given their calls", journal.withheld(offer)
    )
    if options.backend and not journal.ops[ON_BACKEND]:
        problems.append(f"no call ran on {options.backend}")
    if options.save_calls:
        if saved := receiver.save_calls(options.save_calls):
            lines.append(f"opvm: {counted(saved, 'distinct call')} saved in {options.save_calls}")
        else:
            problems.append(f"there was no call to save in {options.save_calls}")
    if diff:
        diff.notes += listed(
            "Not checked, since the back end was not given their calls", journal.withheld(diff.offer)
        )
        lines += diff.summary()
        if options.save and diff.faults:
            command = diff.save_cases(options.save)
            lines += [f"replay: {command}"] * diff.can_replay
    if options.json:
        FORMAT.write(
            options.json, {"status": status, "ops": journal.as_json(), **(diff.as_json() if diff else {})}
        )
    say(*lines)
    own = exit_status(bool(diff and diff.faults), problems)
    return status or own
