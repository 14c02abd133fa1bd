"""The pytest plugin. Every suite loads it, so it imports the rest of opvm only when it is used."""

from collections.abc import Generator
from typing import Any, cast

import pytest

from .terminal import printable

_REMOTES = pytest.StashKey[Any]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "opvm(backend, *, ops, dtypes, seed, budget, cases, call, like, define, expected, strict, "
        "standard, rtol, atol, timeout): "
        "run the test once for each case of a back end, given as the fixture opvm_case",
    )
    config.pluginmanager.register(_Markers(), "opvm-markers")


class _Markers:
    """Fails a session in which a marker checked nothing, though each of its tests passed or was skipped."""

    def __init__(self) -> None:
        self._tally: Any = None
        self._complaints: list[str] = []

    @pytest.hookimpl(hookwrapper=True)  # the older form, which every pytest can load
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        check = (getattr(item, "funcargs", None) or {}).get("opvm_case")
        if report.when == "call" and hasattr(check, "take_notes"):
            test = f"{item.parent.nodeid if item.parent else ''}::{getattr(item, 'originalname', item.name)}"
            report.opvm_notes = [[test, note] for note in cast(Any, check).take_notes()]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for test, note in getattr(report, "opvm_notes", ()):
            if self._tally is None:
                from .harness.suite_tally import SuiteTally

                self._tally = SuiteTally()
            self._tally.add(test, note)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        is_worker = hasattr(session.config, "workerinput")  # of xdist, which has seen only some of the tests
        if self._tally and not is_worker and session.exitstatus == pytest.ExitCode.OK:
            self._complaints = list(self._tally.complaints())
            if self._complaints:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._complaints:
            terminalreporter.section("opvm: FAILED", red=True, bold=True)
            terminalreporter.line(printable("\n".join(self._complaints)))


def pytest_unconfigure(config: pytest.Config) -> None:
    if _REMOTES in config.stash:
        config.stash[_REMOTES].close()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("opvm")
    if marker is None or "opvm_case" not in metafunc.fixturenames:
        return
    from .harness import suite

    remotes = metafunc.config.stash.setdefault(_REMOTES, suite.Remotes())
    try:
        checks = suite.checks(remotes, metafunc.definition.path.parent, *marker.args, **marker.kwargs)
    except (TypeError, ValueError, OSError, RuntimeError) as error:
        cause = str(error).replace("checks()", "the marker")
        raise pytest.Collector.CollectError(f"{metafunc.definition.name}: opvm: {cause}") from None
    metafunc.parametrize("opvm_case", checks, ids=repr)


@pytest.fixture
def opvm_case() -> None:
    """One case of the back end that the marker `opvm` names. Call its `check()`."""
    pytest.fail("opvm_case needs a marker, such as @pytest.mark.opvm('my_kernels.py')", pytrace=False)


@pytest.fixture(params=["pynative", "kbk", "graph"])
def mode(request: pytest.FixtureRequest) -> str:
    """Each of the three modes in turn."""
    return request.param
