import json
import textwrap
from pathlib import Path
from types import SimpleNamespace

import pytest
from opvm.registry import reference
from opvm.tools.cli import main
from opvm.tools.fusing import making

HEADER = """\
import numpy as np
from opvm import ops, vm
from opvm.registry import reference, vm_impl_registry

def kernel(name):
    return lambda function: vm_impl_registry.register(name)(lambda op: lambda *args: function(op, *args))

def right(op, *args):
    return reference.get(op.name)(op)(*args)

"""


@pytest.fixture
def kernel_file(tmp_path):
    """Writes a file of kernels, each `@kernel(name) def f(op, *args)`, and gives its name."""

    def write(source, name="my_kernels.py"):
        (tmp_path / name).write_text(HEADER + textwrap.dedent(source), encoding="utf-8")
        return name

    return write


@pytest.fixture
def reporting(tmp_path, monkeypatch, capfd):
    """Runs a command in an empty folder, and gives its status, what it printed and its JSON report."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        report = Path("report.json")
        report.unlink(missing_ok=True)
        status = main([*map(str, words), "--json", str(report)])
        out, err = capfd.readouterr()
        content = json.loads(report.read_text()) if report.exists() else None
        return SimpleNamespace(status=status, out=out, err=err, json=content)

    return run


@pytest.fixture(autouse=True)
def without_fused_ops():
    """A command that runs in this process leaves the user's ops in the reference."""
    yield
    while making.defined:
        reference.forget(making.defined.popitem()[0])
