"""The pytest plugin. Every suite loads it, so it imports the rest of opvm only when it is used."""

from typing import Any

import pytest

_REMOTES = pytest.StashKey[Any]()


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "opvm(backend, *, ops, dtypes, seed, budget, cases, expected, strict, timeout): "
        "run the test once for each case of a back end, given as the fixture opvm_case",
    )


def pytest_unconfigure(config: pytest.Config) -> None:
    if _REMOTES in config.stash:
        config.stash[_REMOTES].close()


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    marker = metafunc.definition.get_closest_marker("opvm")
    if marker is None or "opvm_case" not in metafunc.fixturenames:
        return
    from .testing import suite

    remotes = metafunc.config.stash.setdefault(_REMOTES, suite.Remotes())
    try:
        checks = suite.checks(remotes, metafunc.definition.path.parent, *marker.args, **marker.kwargs)
    except (TypeError, ValueError, OSError) as error:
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
