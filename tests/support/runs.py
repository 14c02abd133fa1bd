"""Reading and replaying what the fixture `reporting` gives for `opvm test`."""

import json
import shlex
from pathlib import Path


def statuses(done):
    return {name: op["status"] for name, op in done.json["ops"].items()}


def kinds(done, name):
    return {finding["kind"]: finding for finding in done.json["ops"][name]["findings"]}


def replayed(reporting, done, name):
    """The run of the command that the report gives for an op."""
    return reporting(*shlex.split(done.json["ops"][name]["replay"])[1:])


def drawn(dtype, *shape, draw="plain", **more):
    """A tensor of a recipe."""
    return {"dtype": dtype, "shape": list(shape), "draw": draw, **more}


def case_file(*lines):
    Path("mine.jsonl").write_text("".join(json.dumps({"version": 2} | line) + "\n" for line in lines))
    return "mine.jsonl"
