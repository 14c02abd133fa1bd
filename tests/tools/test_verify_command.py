import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.cli import main
from opvm.tools.programs.drawing import drawn
from opvm.tools.programs.witness import Witness
from support.programs import EXAMPLES
from support.reports import only_keys_of
from support.values import DATA

HEADER = "version = 1\nw = Parameter(Tensor([0, 0, 0, 0, 0, 0, 0, 0]))\n"


@pytest.fixture
def opvm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "race.opvm", tmp_path)
    np.save("step.npy", [1, 2])

    def run(command, text=None):
        if text:
            Path("p.opvm").write_text(HEADER + text, encoding="utf-8")
        return main(command.split()), "".join(capsys.readouterr())

    return run


def test_the_exit_status_tells_a_sound_program_from_a_finding_and_from_bad_input(opvm):
    assert opvm("verify p.opvm", "def main():\n    return Neg(w)") == (0, "")
    assert opvm("verify race.opvm")[0] == 1
    assert opvm("verify p.opvm", "def main():\n    return Neg(v)")[0] == 2
    assert opvm("verify race.opvm --input step.npy")[0] == 2


def test_an_export_that_indexes_by_a_counter_with_no_load_has_a_real_race():
    findings = vm.verify(vm.load(DATA / "formats/racy_export.mindir"))
    assert [finding.kind for finding in findings] == ["race", "race"]


def test_a_witness_shows_both_results_and_a_seed_that_run_repeats(opvm):
    status, printed = opvm("verify race.opvm --witness --input step.npy")
    assert status == 1
    assert "write, then new: int32[2]  11 22\n    new, then write: int32[2]  10 20" in printed
    [flag] = re.findall(r"--shuffle \d+", printed)
    assert "11 22" in opvm("run race.opvm --input step.npy")[1]
    assert "10 20" in opvm(f"run race.opvm --input step.npy {flag}")[1]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('return Print("one", IO), Print("two", IO)', "witness: printed line 1"),
        (
            "return Depend(0, (Assign(w, Add(OnesLike(x), 1), U), Assign(w, OnesLike(x), U)))",
            "witness: parameter w",
        ),
        ("return Load(w, U), Assign(w, Tensor([0, 0, 0, 0, 0, 0, 0, 5]), U)", "witness: output 0[7]"),
        ("return Assign(w, OnesLike(x), U), Assert(Greater(ReduceSum(w), 0), (x,), IO)", "fails: Assert"),
        ("return Load(w, U), Assign(w, ZerosLike(x), U)", "no witness: both orders agree"),
        ("return Load(w, U), Assign(w, x, U), Add(x)", "no witness: the run fails: Add"),
        ("return Load(w, U), Assign(w, x, U), Oops(x)", "no witness: the program cannot run"),
    ],
)
def test_what_a_witness_compares(opvm, body, words):
    status, printed = opvm("verify p.opvm --witness", f"def main(x: int64[8]):\n    {body}")
    assert status == 1
    assert words in printed


def test_a_witness_changes_neither_parameters_nor_inputs():
    builder, x = vm.Builder(), vm.Tensor([1])
    function, w = builder.function("main", "x"), vm.Parameter(vm.Tensor([5]), name="w")
    function.returns(
        [function.call(ops.AssignAdd(), *pair) for pair in ((w, *function.inputs), (*function.inputs, w))]
    )
    program = builder.build()
    difference = Witness(program, [x]).of_swapping(*vm.verify(program)[0].edge)
    assert (difference.listed, difference.reordered) == ("int64[1]  6", "int64[1]  11")
    assert (w.item(), x.item()) == (5, 1)


def test_the_json_of_version_1(opvm):
    opvm("verify race.opvm --witness --input step.npy --json report.json")
    report, sample = (
        json.loads(Path(path).read_bytes()) for path in ("report.json", DATA / "formats/verify_v1.json")
    )
    for finding in (*report["findings"], *sample["findings"]):
        assert "UpdateState(U, write)" in finding.pop("mend")  # its other words are free to change
    assert sample | {"seed": 0} == only_keys_of(sample, report) | {"seed": 0}


def test_a_drawing_sets_the_state_apart_and_marks_the_race(opvm):
    status, dot = opvm("show race.opvm --dot")
    node = {name: key for key, name in re.findall(r'(n\d+) \[label="(\w+)', dot)}
    edges = {(a, b): style for a, b, style in re.findall(r"(n\d+) -> (\w+) \[(.*)\]", dot)}
    assert status == 0
    assert 'race0 [label="race on total"' in dot
    assert {a for a, b in edges if b == "race0"} == {node["write"], node["new"]}
    assert edges[node["u1"], node["u2"]] == edges[node["U"], node["u1"]] != edges[node["step"], node["write"]]
    assert opvm("show race.opvm --dot --output race.dot") == (0, "")
    assert Path("race.dot").read_text() == dot


NAME = 'a"];\\N&lt;<b>\x1b[2J'
RACY = f"v = Parameter(Tensor(0), {NAME!r})\ndef main():\n    return Neg(v), Assign(v, 1, U)"


def test_a_name_stays_text_in_the_terminal(opvm):
    assert "&lt;<b>\\x1b[2J" in opvm("verify p.opvm", RACY)[1]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_a_name_stays_text_in_a_drawing(opvm):
    opvm("verify p.opvm", RACY)
    svg = subprocess.run(
        ["dot", "-Tsvg"], input=drawn(vm.load("p.opvm")).encode(), capture_output=True, check=True
    )
    assert NAME.replace("\x1b", "\\x1b") in ElementTree.fromstring(svg.stdout).itertext()
