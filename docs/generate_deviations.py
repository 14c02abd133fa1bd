"""Write mindspore-deviations.md from a report: `python docs/generate_deviations.py REPORT VERSION`."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from opvm.tools.harness.reporting.display import ONLY_ON
from opvm.tools.harness.reporting.report import FORMAT

HEAD = """# MindSpore's deviations

What `opvm test mindspore` finds in MindSpore {version} on the CPU, in pynative mode with numpy 1.26.
`generate_deviations.py` writes this page from the report of `opvm test mindspore -j 2 --json report.json`.

Of the {ops:,} primitives that both MindSpore and the reference have:

| status | ops | meaning |
|---|--:|---|
{statuses}

The run made {calls:,} calls. Each finding has its [kind](judge.md#verdicts), its dtypes and one shrunk call,
in which `got` is MindSpore's answer and `want` the reference's. A finding is marked as erratic if it did not
happen again in a new process, as when a kernel reads uninitialised memory. The ops that fail on plain data
come first. The others fail only on [empty, non-finite or extreme inputs](testing-a-back-end.md#opvm-test), on
which MindSpore's documentation is often silent.

A finding is a difference from the reference, and does not always contradict MindSpore's documentation:

- Many ops take float64 and compute it in float32. Some of their docstrings do not list float64 at all.
- A running total in float16 fails by [the judge's rule](judge.md#rounding-or-fault), though other libraries
  keep one too.
- Where the documentation does not mention NaN, the reference propagates it, and dropping it is a finding.
- Inner ops are called eagerly here. `SequenceStack` and `SequenceUnstack` do better in `--mode kbk`.
- If two classes have one name, as with `TupleToTensor`, the public or else the generated one is tested.

With `--expected mindspore-{version}-cpu`, a run fails only on what is not here. An erratic fault may
show in another kind or dtype from run to run.
"""
STATUSES = {
    "pass": "no call has a finding",
    "fail": "some call has a finding",
    "unsupported": "MindSpore supports no call that can be checked",
    "untested": "no call has numbers to compare",
    "error": "the reference has a bug",
}


def label(finding: dict[str, Any]) -> str:
    marks = [*filter(None, [ONLY_ON.get(finding["only_on"])]), *["erratic"] * (not finding["repeats"])]
    return finding["kind"] + f" ({', '.join(marks)})" * bool(marks)


def shown(finding: dict[str, Any]) -> str:
    """Without the output before a crash, which contains the paths of MindSpore's build."""
    return finding["shown"].partition(" after printing: ")[0]


def section(name: str, findings: list[dict[str, Any]]) -> Iterator[str]:
    yield f"<details><summary><b>{name}</b>: {', '.join(map(label, findings))}</summary>\n\n```text"
    yield "\n\n".join(f"# {label(each)}: {' '.join(each['dtypes'])}\n{shown(each)}" for each in findings)
    yield "```\n\n</details>"


def page(report: dict[str, Any], version: str) -> str:
    ops = report["ops"]
    states = Counter(op["status"] for op in ops.values())
    failing = {name: [each for each in op["findings"] if each["fails"]] for name, op in ops.items()}
    kinds = Counter(each["kind"] for findings in failing.values() for each in findings)
    head = HEAD.format(
        version=version,
        ops=len(ops),
        statuses="\n".join(f"| `{name}` | {states[name]} | {words} |" for name, words in STATUSES.items()),
        calls=sum(sum(op["counts"].values()) for op in ops.values()),
    )
    table = [
        "| kind | ops |",
        "|---|---|",
        *(f"| `{kind}` | {count} |" for kind, count in kinds.most_common()),
    ]
    sections = []
    for title, is_unusual in (("On plain data", False), ("Only on unusual data", True)):
        chosen = {
            name: found
            for name, found in failing.items()
            if found and all(x["only_on"] for x in found) == is_unusual
        }
        sections += ["", f"## {title}: {len(chosen)} ops", ""]
        sections += [line for name, findings in chosen.items() for line in section(name, findings)]
    return "\n".join([head, *table, *sections, ""])


if __name__ == "__main__":
    text = page(FORMAT.read(Path(sys.argv[1])), sys.argv[2])
    Path(__file__).with_name("mindspore-deviations.md").write_text(text, encoding="utf-8")
