"""Programs for tests: written as text, or exported from MindSpore with their answers."""

import contextlib
import io
import re
import textwrap

import numpy as np
from opvm import vm
from opvm.vm.formats.text_reader import read_text

from .values import DATA, assert_same, flat

MODELS = {folder.name: folder for folder in sorted((DATA / "models").iterdir())}
EXAMPLES = DATA.parents[1] / "examples"


def parsed(text):
    return read_text("version = 1\n" + textwrap.dedent(text), "test", dict)


def model_path(name):
    return min(MODELS[name].glob("*.mindir"))


def assert_gives_recorded_answers(program, name, run=None):
    with np.load(MODELS[name] / "expected.npz") as file:
        recorded = dict(file)

    def numbered(prefix):
        return [recorded[f"{prefix}{i}"] for i in range(sum(key.startswith(prefix) for key in recorded))]

    final = {
        key: recorded.get(f"param/{key}", parameter.asnumpy())
        for key, parameter in program.parameters.items()
    }
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        for step in range(len({key.split("/")[1] for key in recorded if key.startswith("out/")})):
            outputs = flat((run or program)(*map(vm.Tensor, numbered(f"in/{step}/"))))
            assert_same([np.asarray(each) for each in outputs if each is not None], numbered(f"out/{step}/"))
    assert_same(list(program.parameters.values()), list(final.values()))
    if (MODELS[name] / "stdout.txt").exists():
        words = re.compile(r"\w+")
        assert words.findall(printed.getvalue()) == words.findall((MODELS[name] / "stdout.txt").read_text())
