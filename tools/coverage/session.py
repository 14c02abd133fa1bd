"""The pytest coverage plugin, once it is enabled. Under xdist, workers record and the controller reports."""

import argparse
import sys
import threading
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import pytest

from ...vm.context import hooks, intercept
from ...vm.errors import ReferenceBug
from ...vm.values.meta import MetaTensor
from ..destinations import output_file, spare
from ..harness.suite import Check
from ..terminal import printable
from .baseline import read_baseline
from .measure import of_tests
from .outputs import Outputs, percent
from .results import Results, gather
from .usage import Recorder, Usage

KEY = "opvm_cov"


def start(config: pytest.Config, given: dict[str, str | None]) -> None:
    recording = Recording(config)
    config.pluginmanager.register(recording, "opvm-cov-recording")
    if hasattr(config, "workerinput"):
        return

    def option(name: str, read: Callable[[str], Any]) -> Any:
        try:
            return None if (text := given[name]) is None else read(text)
        except (argparse.ArgumentTypeError, ValueError, OSError) as error:
            raise pytest.UsageError(f"--opvm-cov-{name}: {printable(error)}") from None

    # Absolute, since a test may leave the process in another folder.
    outputs = Outputs(
        **{
            name: option(name, lambda text, own=suffix: output_file(own, ".txt")(text).absolute())
            for name, suffix in (("json", ".json"), ("markdown", ".md"), ("html", ".html"))
        },
        fail_under=option("fail-under", percent),
        baseline=option("baseline", lambda text: read_baseline(Path(text))),
        whole=config.get_verbosity() > 1,
        flag_for_whole="-vv",
    )
    try:
        spare([given["backend"]], outputs.json, outputs.markdown, outputs.html)
        spare([given["baseline"]], outputs.markdown, outputs.html)
    except ValueError as error:
        raise pytest.UsageError(printable(error)) from None
    results = option("backend", lambda name: gather([name]))
    config.pluginmanager.register(Reporting(recording.recorder, outputs, results), "opvm-cov-reporting")


class Recording:
    """Counts the calls of this process, on each thread that starts from now on."""

    def __init__(self, config: pytest.Config) -> None:
        self.recorder, self._profile = Recorder(), threading.getprofile()
        stack = ExitStack()
        stack.enter_context(intercept(self.recorder))
        stack.callback(threading.setprofile, self._profile)
        threading.setprofile(self._enter_thread)
        config.add_cleanup(stack.close)

    def _enter_thread(self, *_: Any) -> None:
        """A new thread has no hooks. Only its profile function runs before its own code."""
        sys.setprofile(self._profile)
        if self.recorder not in hooks.get():
            hooks.set((self.recorder, *hooks.get()))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        """A case of the marker `opvm` runs in the back end's own process, where the hook cannot see it.

        An invalid one does not count, since it may reach no kernel.
        """
        report = yield
        check = (getattr(item, "funcargs", None) or {}).get("opvm_case")
        ran = report.when == "call" and (not report.skipped or hasattr(report, "wasxfail"))
        if ran and isinstance(check, Check) and check._case and not check._case.why:
            # Its dtype stands in for the result, which decides for an op that takes no data.
            result = MetaTensor(check.dtype, None) if not check._case.arrays() else None
            with suppress(ReferenceBug):  # the test has failed with it
                self.recorder.record(op := check._case.primitive(), check._case.tensors(op), result)
        return report

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if (output := getattr(session.config, "workeroutput", None)) is not None:
            output[KEY] = self.recorder.usage().as_json()


class Reporting:
    def __init__(self, recorder: Recorder, outputs: Outputs, results: Results | None) -> None:
        self._recorder, self._outputs, self._results = recorder, outputs, results
        self._usage, self._silent, self._text = Usage(), 0, ""

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        recorded = getattr(node, "workeroutput", {}).get(KEY)
        self._silent += recorded is None
        self._usage.merge(recorded or {})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.config.getoption("collectonly"):
            return
        self._usage.merge(self._recorder.usage().as_json())
        terminal: Any = session.config.pluginmanager.get_plugin("terminalreporter")
        report = of_tests(self._usage, self._results)
        try:
            self._text, failed = self._outputs.publish(report, colour=bool(terminal and terminal.hasmarkup))
        except (OSError, ValueError) as error:
            self._text, failed = f"The report cannot be saved: {printable(error)}", True
        if self._silent:
            self._text += f"\n\nThe calls of {self._silent} of the workers are left out, since they crashed."
        if failed and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._text:
            terminalreporter.section("op coverage")
            terminalreporter.line(self._text)
