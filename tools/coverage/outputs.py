"""Writing a report out, and comparing it with a threshold and a baseline."""

import argparse
from pathlib import Path

import attrs

from ...vm.errors import counted
from ...vm.formats.files import replacing
from .baseline import Baseline, changes
from .document import Paragraph, as_markdown, as_terminal
from .page import page
from .report import FORMAT, Report
from .summary import Summary


def percent(text: str) -> float:
    """The argparse type of a threshold."""
    if not 0 <= (value := float(text.removesuffix("%"))) <= 100:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage from 0 to 100")
    return value


@attrs.frozen
class Outputs:
    """The output options that the command and the pytest plugin share."""

    json: Path | None = None
    markdown: Path | None = None
    html: Path | None = None
    fail_under: float | None = None
    baseline: Baseline | None = None
    whole: bool = False
    flag_for_whole: str = "--all"

    def publish(self, report: Report, colour: bool) -> tuple[str, bool]:
        """Write the files. Gives the text for the terminal, and whether there is a finding."""
        summary = Summary(report, self.baseline and changes(self.baseline, report), self.whole)
        findings = [Paragraph(f"Failed: {finding}.") for finding in self._findings(summary)]
        content = report.as_json() | (attrs.asdict(summary.changes) if summary.changes else {})
        if self.json:
            FORMAT.write(self.json, content)
        if self.markdown:
            blocks = [*summary.overview(), *findings, *summary.comparison(), *summary.details()]
            _write(self.markdown, as_markdown(blocks))
        if self.html:
            _write(self.html, page(summary, content))
        # A reader of a terminal starts at the end.
        details = [*summary.details(), *summary.comparison()]
        hint = [
            Paragraph(f"Some lists are shortened. {self.flag_for_whole} shows them in full.")
        ] * summary.is_cut
        return as_terminal([*details, *hint, *summary.overview(), *findings], colour), bool(findings)

    def _findings(self, summary: Summary) -> list[str]:
        share, findings = summary.report.share(), []
        if self.fail_under is not None and share.percent < self.fail_under:
            findings.append(f"{share} is below the required {self.fail_under:g}%")
        if summary.changes and summary.changes.lost:
            findings.append(f"coverage was lost in {counted(len(summary.changes.lost), 'place')}")
        return findings


def _write(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
