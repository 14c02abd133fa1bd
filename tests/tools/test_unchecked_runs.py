"""A run that has not checked what it was asked to is no success."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import packs

QUICK = ("--dtypes", "float32", "--budget", "40")
ONLY_IF = """
    @kernel("{}")
    def _(op, x, *rest):
        if not ({}):
            raise NotImplementedError("not this one")
        return right(op, x, *rest)
"""


def statuses(done):
    return {name: op["status"] for name, op in done.json["ops"].items()}


def tensor(*data, dtype="float32"):
    return {"dtype": dtype, "shape": [len(data)], "data": data}


def case_file(*cases, name="cases.jsonl"):
    Path(name).write_text("\n".join(map(json.dumps, cases)))
    return name


def test_answers_for_empty_tensors_or_nan_alone_are_no_pass(reporting, kernel_file):
    source = ONLY_IF.format("ReduceSum", "not x.size") + ONLY_IF.format("Neg", "False")
    source += ONLY_IF.format("IsNan", "np.isnan(x.asnumpy()).all()") + "\n    kernel('Print')(right)"
    done = reporting("test", kernel_file(source), "--dtypes", "float32")
    assert statuses(done) == dict.fromkeys(["IsNan", "Neg", "ReduceSum"], "unsupported") | {
        "Print": "untested"
    }
    assert all(done.json["ops"][op]["counts"]["pass"] for op in ("IsNan", "ReduceSum", "Print"))
    assert done.status == 2 and "nothing was tested" in done.err


def test_an_op_or_a_dtype_that_was_asked_for_must_be_checked(reporting, kernel_file):
    name = kernel_file(
        ONLY_IF.format("Abs", "x.dtype is vm.int8 or not x.size") + ONLY_IF.format("Neg", "False")
    )
    assert reporting("test", name, "--dtypes", "int8").status == 0
    done = reporting("test", name, "--dtypes", "int8", "int16", "--ops", "Abs", "Neg", "Sign")
    assert [each["status"] for each in done.json["ops"]["Abs"]["dtypes"].values()] == ["pass", "unsupported"]
    assert done.status == 2 and [each.split()[-1] for each in done.json["problems"]] == [
        "Neg",
        "Sign",
        "int16",
    ]


def test_a_case_file_asks_for_its_ops_and_a_folder_does_not(reporting, kernel_file):
    name = kernel_file("kernel('Abs')(right)")
    cases = case_file(*({"op": op, "inputs": [tensor(-1)]} for op in ("Abs", "Neg")))
    done = reporting("test", name, "--cases", cases)
    assert done.status == 2 and "of Neg" in done.err
    assert reporting("test", name, "--cases", ".").status == 0


def test_each_mistake_in_a_case_file_is_reported_by_line(reporting, kernel_file):
    total = {"op": "AssignAdd", "inputs": [tensor(1), tensor(2)]}
    cases = case_file(
        {"op": "Tanh", "inputs": [tensor(1)], "output": tensor(0.7616)},
        total | {"output": tensor(3), "after": {"0": tensor(3), "1": tensor(2)}},
        {"op": "Tanh", "inputs": [None], "raises": "TypeError"},
        {"op": "Tanh", "inputs": [[1.0]]},
        {"op": "Tanh", "inputs": [tensor(1)], "raises": "TypeError"},
        {"op": "Tanh", "inputs": [tensor(1)], "output": tensor(0.5)},
        total | {"after": {"0": tensor(1)}},
        total | {"after": {"1": tensor(0)}},
        total | {"output": {"shape": [1]}},
    )
    done = reporting(
        "test", kernel_file("kernel('Tanh')(right); kernel('AssignAdd')(right)"), "--cases", cases
    )
    told = {int(each.split()[2][:-1]): each for each in done.json["problems"]}
    causes = ["is invalid", "is a valid call", "want 0.76", "want 3.0", "unchanged", "cannot be read"]
    assert sorted(told) == [4, 5, 6, 7, 8, 9] and all(
        map(str.__contains__, map(told.get, range(4, 10)), causes)
    )
    assert (done.status, set(statuses(done).values())) == (2, {"error"})


def test_a_wrong_recording_does_not_hide_the_kernel_that_gives_it(reporting, kernel_file):
    cases = case_file({"op": "Abs", "inputs": [tensor(-3)], "output": tensor(-3)})
    done = reporting("test", kernel_file("kernel('Abs')(lambda op, x: x)"), "--cases", cases)
    assert (done.status, statuses(done)) == (1, {"Abs": "fail"}) and "contradicts" in done.err


def test_a_failure_on_nan_alone_is_saved_with_a_call_that_lets_its_replay_pass(reporting, kernel_file):
    name = kernel_file("kernel('ReLU')(lambda op, x: vm.Tensor(np.fmax(x.asnumpy(), np.float32(0))))")
    replay = shlex.split(reporting("test", name, "--dtypes", "float32").json["ops"]["ReLU"]["replay"])
    done = reporting("test", kernel_file("kernel('ReLU')(right)", "fixed.py"), *replay[3:])
    assert (done.status, done.json["ops"]["ReLU"]["counts"], done.json["ops"]["ReLU"]["checked"]) == (
        0,
        {"pass": 2},
        1,
    )


@pytest.fixture
def with_buggy_ops(tmp_path, monkeypatch):
    """Runs a command in a process of its own, since no op can be taken out of the reference again."""
    monkeypatch.chdir(tmp_path)
    environment = packs.with_buggy_ops(tmp_path)

    def run(*words):
        program = "import sys; from opvm.tools.cli import main; sys.exit(main())"
        command = [sys.executable, "-c", program, *words, "--json", "report.json"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert "Traceback" not in done.stderr
        report = json.loads(Path("report.json").read_text())
        return SimpleNamespace(status=done.returncode, err=done.stderr, json=report)

    return run


def test_a_mistake_in_the_reference_is_our_bug_and_the_other_ops_are_tested(with_buggy_ops, kernel_file):
    kernels = kernel_file(packs.KERNELS)
    done = with_buggy_ops("test", kernels, "--dtypes", "float64", "--write-expected", "known.txt")
    assert (done.status, statuses(done)) == (2, dict.fromkeys(packs.NAMES, "error") | {"Abs": "pass"})
    assert all(f"{name}: the reference has a bug" in done.err for name in packs.NAMES)
    assert "Bad" not in Path("known.txt").read_text()
    Path("report.json").rename("run.json")
    assert (
        with_buggy_ops("coverage", "--results", "run.json").json["ops"]["BadFormula"]["state"] == "untested"
    )


def test_diff_goes_on_beside_a_mistake_in_the_reference(with_buggy_ops, kernel_file):
    body = "a = BadFormula(x)\n    b = BadRaise(x)\n    return Abs(a), b, Abs(x)"
    Path("m.opvm").write_text(f"version = 1\ndef main(x: float32[5]):\n    {body}")
    done = with_buggy_ops("diff", "m.opvm", "--backend", kernel_file(packs.KERNELS))
    assert (done.status, done.json["checked"], done.json["faults"]) == (2, {"Abs": 1}, [])
    assert all(f"{name}: the reference has a bug" in done.err for name in ("BadFormula", "BadRaise"))
