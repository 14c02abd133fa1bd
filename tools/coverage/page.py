"""A report as one HTML page, which needs nothing else. template/ has its markup, style and scripts."""

from pathlib import Path
from typing import Any

from .document import one_line, plain
from .report import LABELS
from .summary import SHORT, Summary, asides, claim, title

FOLDER = Path(__file__).with_name("template")


def page(summary: Summary, content: dict[str, Any]) -> str:
    """`content` is the report's JSON, from which the scripts draw the heat map."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"text": one_line, "number": "{:,}".format}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    report = summary.report
    return environment.get_template("page.html").render(
        report=report,
        changes=summary.changes,
        title=plain(title(report)),
        claim=claim(report),
        asides=asides(report),
        labels=LABELS,
        data=content
        | {"labels": LABELS, "short": SHORT, "incomplete": [row.name for row in report.incomplete]},
    )
