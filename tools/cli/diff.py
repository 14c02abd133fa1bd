"""opvm diff"""

import argparse
from pathlib import Path

from ... import vm
from ...vm.errors import require
from ..destinations import output_file, spare
from ..harness.cases.casefile import require_case_file
from ..harness.diff import Diff
from ..harness.dumps.judging import DumpDiff
from ..harness.reporting.ledger import FORMAT, Ledger
from ..harness.reporting.report import replay_command
from ..harness.workers.remote import Remote
from ..terminal import say
from .backend_options import add_backend, add_running, exit_status, rule_of, target_of
from .options import add_inputs, load_checkpoint, sources
from .ranks import add_programs, each_rank, inputs_of, loaded


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_programs(parser)
    parser.usage = "%(prog)s PROGRAM... (--backend BACKEND | --command COMMAND | --from-dump DIR) [options]"
    help_text = "judge the kernels in this dump of MindSpore's, each on its own inputs"
    add_backend(parser, "--backend").add_argument("--from-dump", type=Path, metavar="DIR", help=help_text)
    add_inputs(parser)
    parser.add_argument(
        "--save",
        type=output_file(".jsonl", ".txt"),
        metavar="FILE.jsonl",
        help="shrink each faulty call, and add it to this case file",
    )
    add_running(parser, timeout=120)  # a model's calls are far larger than samples


def run(options: argparse.Namespace) -> int:
    files = each_rank(options, options.programs)
    own = options.define if options.from_dump else target_of(options).sources()
    spare([*(path for each in files for path in sources(each)), *own], options.json, options.save)
    found, replay = (_of_dump if options.from_dump else _of_backend)(options, files)
    if options.json:
        FORMAT.write(options.json, found.as_json())
    if options.save and found.faults:
        found.add_cases(options.save)
    say(*found.summary(), *[f"replay: {replay}"] * bool(replay and found.faults))
    return exit_status(bool(found.faults), found.problems)


def _of_backend(options: argparse.Namespace, files: list[argparse.Namespace]) -> tuple[Ledger, str | None]:
    with Remote(target_of(options)) as remote:
        diff = Diff(remote, shrinks=bool(options.save))
        if options.save:
            require_case_file(options.save)
        ranks = loaded(options)
        diff.run(ranks.programs, inputs_of(ranks, files), ranks.groups if ranks.are_together else None)
    return diff, options.save and replay_command(remote.target, options.save)


def _of_dump(options: argparse.Namespace, files: list[argparse.Namespace]) -> tuple[Ledger, None]:
    require(
        len(files) == 1, "--from-dump takes one program; for several ranks, give each its own rank_N folder"
    )
    require(not options.input, "--from-dump takes each kernel's inputs from the dump, so leave out --input")
    if options.save:
        require_case_file(options.save)
    program = vm.load(files[0].program)
    load_checkpoint(program, options, files[0].checkpoint, say)
    diff = DumpDiff(rule_of(options), saves=bool(options.save))
    diff.run(program, options.from_dump)
    return diff, None
