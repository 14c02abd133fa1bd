"""The lists of expected failures, and the report that `opvm test` and `opvm judge` end with."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import attrs

from ..destinations import output_file, spare
from ..harness.reporting.expected import Expected, Listing
from ..harness.reporting.report import FORMAT, Report
from ..harness.reporting.summary import summary
from ..harness.run import Run
from ..terminal import say
from .backend_options import exit_status


def add_expected(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--expected", type=Path, metavar="FILE", help="fail only on findings that are not in this file")
    add(
        "--write-expected",
        type=output_file(".txt"),
        metavar="FILE",
        help="accept the findings, and list them here",
    )


def spare_inputs(options: argparse.Namespace, read: Sequence[Any]) -> None:
    """`read` has the command's inputs, but for the expected failures."""
    spare(read, options.json, options.write_expected)
    spare([options.expected], options.json)


@attrs.frozen
class Listings:
    expected: Expected
    listing: Listing
    """What `updated` starts from."""
    updated: Path | None
    json: Path | None

    @classmethod
    def of(cls, options: argparse.Namespace) -> "Listings":
        updated = options.write_expected
        given = Listing.read(options.expected) if options.expected else Listing()
        return cls(given.expected(), (updated and Listing.to_update(updated)) or given, updated, options.json)

    def conclude(self, done: Run, strict: bool, folder: Path | None) -> int:
        """Save and print the report, and give the exit status."""
        report = Report(done, self.expected, strict, folder)
        try:
            if self.json:
                FORMAT.write(self.json, report.as_json())
            if self.updated:
                known = report.excuses.known(Expected(self.expected | self.listing.expected()))
                self.listing.write(self.updated, known)
            report.save_cases()
        finally:
            say(*done.plan.notes, *summary(report, is_updated=bool(self.updated)))
        is_new = not self.updated and any(map(report.new, done.results))
        return exit_status(is_new or bool(report.vanished), report.problems)
