"""`pytest --opvm-cov`. Every suite loads this module, so it imports the rest of opvm only for that flag."""

import pytest

OPTIONS = {
    "backend": ("B", "count only the ops that this back end has"),
    "fail-under": ("PERCENT", "fail the run if a smaller share of the ops is called"),
    "baseline": ("OLD.json", "fail the run if something is no longer called"),
    "json": ("FILE", "save the report"),
    "markdown": ("FILE", "save it as Markdown"),
    "html": ("FILE", "save it as a page"),
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opvm-cov", "op coverage (each option implies the first)")
    group.addoption("--opvm-cov", action="store_true", help="report the ops that the tests never call")
    for name, (metavar, job) in OPTIONS.items():
        group.addoption(f"--opvm-cov-{name}", metavar=metavar, help=job)


def pytest_configure(config: pytest.Config) -> None:
    given = {name: config.getoption(f"--opvm-cov-{name}") for name in OPTIONS}
    if config.getoption("--opvm-cov") or any(value is not None for value in given.values()):
        from .session import start

        start(config, given)
