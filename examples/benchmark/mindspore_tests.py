"""Runs a random sample of MindSpore's own tests, and prints the share that passes.

`opvm exec examples/benchmark/mindspore_tests.py CLONE` runs them on opvm, and with `python` in its place they
run on plain MindSpore. CLONE is a checkout of mindspore-ai/mindspore_test. Its tests need pytest and pyyaml,
and a few need torch.

A test is a function in tests/st/mint, ops or tensor that is marked for one card, and reads no recorded data.
It passes if it does so for all its parameters. Each runs in a fork, since tests change global settings.
"""

import argparse
import ast
import contextlib
import json
import multiprocessing
import os
import random
import re
import signal
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pytest

FOLDERS = ("mint", "ops", "tensor")
PRIVATE = re.compile(r"ops_binary_cases|/home/workspace|\bnp\.load\(")
TIMEOUT = 120


class Test(NamedTuple):
    name: str
    platforms: list[str]

    @property
    def group(self) -> str:
        kinds = {"Ascend" if "ascend" in x else "GPU" if "gpu" in x else "CPU" for x in self.platforms}
        return "CPU too" if "CPU" in kinds else " and ".join(sorted(kinds)) + " only"


def tests_in(clone: Path) -> Iterator[Test]:
    for path in sorted(x for folder in FOLDERS for x in (clone / "tests/st" / folder).rglob("test_*.py")):
        functions = {x.name: x for x in ast.parse(path.read_bytes()).body if isinstance(x, ast.FunctionDef)}
        private = [name for name, x in functions.items() if PRIVATE.search(ast.unparse(x))]
        for name, function in functions.items():
            marks = " ".join(map(ast.unparse, function.decorator_list))
            used = {x.id for x in ast.walk(function) if isinstance(x, ast.Name)} | {name}
            if (
                name.startswith("test_")
                and "onecard" in marks
                and "skip" not in marks
                and used.isdisjoint(private)
            ):
                yield Test(f"{path.relative_to(clone)}::{name}", re.findall(r"\b(?:platform|cpu)_\w+", marks))


class Reporter:
    """A pytest plugin that sends on the first failure."""

    def __init__(self, pipe: Any) -> None:
        self._pipe = pipe

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        self._pipe.send(f"{node.name}: {call.excinfo.typename}: {str(call.excinfo.value)[:2000]}")


def _run(clone: Path, test: Test, pipe: Any) -> None:
    with tempfile.TemporaryDirectory() as scratch, open(os.devnull, "w") as nothing:
        os.chdir(scratch)
        os.setsid()
        for stream in (1, 2):
            os.dup2(nothing.fileno(), stream)
        words = ["-xqs", "-p", "no:cacheprovider", "--tb=no", "--assert=plain", "--rootdir", str(clone)]
        status = pytest.main([str(clone / test.name), *words], [Reporter(pipe)])
        pipe.send(status and f"pytest exits with {status}")


def failure_of(clone: Path, test: Test) -> str | None:
    processes: Any = multiprocessing.get_context("fork")
    ours, theirs = processes.Pipe()
    child = processes.Process(target=_run, args=(clone, test, theirs))
    child.start()
    multiprocessing.connection.wait([ours, child.sentinel], TIMEOUT)
    failure = (ours.recv() or None) if ours.poll() else "it hangs" if child.is_alive() else "it crashes"
    child.join(1 if failure != "it hangs" else 0)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    return failure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=lambda text: Path(text).absolute())
    for name, default in (("--count", 600), ("--seed", 0), ("--jobs", 2)):
        parser.add_argument(name, type=int, default=default)
    parser.add_argument("--json", type=Path, help="save each test's failure, or null")
    parser.add_argument("--failed", type=Path, metavar="JSON", help="run only what has failed in this file")
    options = parser.parse_args()
    tests = list(tests_in(options.clone))
    sample = random.Random(options.seed).sample(tests, options.count)
    if options.failed:
        sample = [x for x in sample if json.loads(options.failed.read_text()).get(x.name)]
    sys.path.insert(0, str(options.clone))
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", DEVICE_TARGET="Ascend")
    import mindspore  # noqa: F401  (once, for all forks)

    with ThreadPoolExecutor(options.jobs) as threads:
        failures = dict(
            zip((x.name for x in sample), threads.map(partial(failure_of, options.clone), sample))
        )
    if options.json:
        options.json.write_text(json.dumps(failures, indent=1))
    print(f"{len(sample)} of {len(tests):,} tests\n| marked for | tests | pass | share |\n|---|--:|--:|--:|")
    for group in (*sorted({x.group for x in sample}), "all"):
        passes = [not failures[x.name] for x in sample if group in (x.group, "all")]
        print(f"| {group} | {len(passes)} | {sum(passes)} | {sum(passes) / len(passes):.1%} |")


if __name__ == "__main__":
    main()
