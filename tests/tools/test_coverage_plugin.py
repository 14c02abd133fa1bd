"""`pytest --opvm-cov`, in a pytest of its own."""

import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from opvm.registry import reference
from support.values import DATA

TESTS = """
from concurrent.futures import ThreadPoolExecutor

import pytest
from opvm import ops, vm

@pytest.mark.parametrize("dtype", [vm.float32, vm.int32])
def test_eager(dtype):
    assert ops.ReduceSum(keep_dims=True)(vm.Tensor([1, 2], dtype), 0).item() == 3

def test_in_a_program():
    builder = vm.Builder()
    main = builder.function("main", "x")
    main.returns(main.call(ops.Neg(), main.inputs[0]))
    assert builder.build()(vm.Tensor(1, vm.int8)).item() == -1

def test_on_a_thread():
    with ThreadPoolExecutor() as threads:
        assert threads.submit(ops.Exp(), vm.Tensor(0.0)).result().item() == 1

@pytest.mark.opvm("my_kernels.py", ops="Abs", budget=20)
def test_kernel(opvm_case):
    opvm_case.check()
"""


@pytest.fixture
def run_pytest(tmp_path, kernel_file):
    kernel_file("""
        @kernel("Abs")
        def only_floats(op, x):
            if x.dtype is not vm.float64:
                raise NotImplementedError
            return right(op, x)

        kernel("Tanh")(right)
    """)

    def run(source, *words):
        (tmp_path / "test_user.py").write_text(source)
        command = [sys.executable, "-m", "pytest", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        saved = tmp_path / "cov.json"
        report = json.loads(saved.read_text()) if saved.exists() else None
        return SimpleNamespace(status=done.returncode, out=done.stdout + done.stderr, json=report)

    return run


@pytest.mark.parametrize("workers", ["0", "2"])
def test_it_records_ops_dtypes_and_attributes(run_pytest, workers):
    done = run_pytest(TESTS, "--opvm-cov", "-n", workers, "--opvm-cov-json=cov.json")
    assert done.status == 0, done.out
    uses = {name: op["use"] for name, op in done.json["ops"].items() if op["state"] == "called"}
    assert {name: set(use["dtypes"]) for name, use in uses.items()} == {
        "Abs": {"float64"},
        "Exp": {"float32"},
        "Neg": {"int8"},
        "ReduceSum": {"float32", "int32"},
    }
    assert uses["ReduceSum"]["calls"] == 2 and uses["ReduceSum"]["attributes"]["keep_dims"] == {"True": 2}
    assert {"Tanh", "Load"} <= set(done.json["missing"]) <= set(reference.names()) - uses.keys()
    assert "Never called" in done.out and "ReduceSum: keep_dims=False" in done.out


def test_the_threshold_fails_a_run_whose_tests_pass(run_pytest, tmp_path):
    source = "from opvm import ops, vm\ndef test(): assert ops.Abs()(vm.Tensor(-1)).item() == 1"
    words = "--opvm-cov-backend=my_kernels.py", "--opvm-cov-json=cov.json", "--opvm-cov-html=cov.html"
    done = run_pytest(source, *words, "--opvm-cov-fail-under=100")
    assert (done.status, done.json["missing"]) == (1, ["Tanh"]) and (tmp_path / "cov.html").exists()
    assert "1 passed" in done.out and "50.0% is below the required 100%" in done.out


def test_a_bad_option_stops_the_run_before_it_starts(run_pytest):
    done = run_pytest("def test(): pass", "--opvm-cov-fail-under=200")
    assert done.status == 4 and "--opvm-cov-fail-under: '200' is not a percentage" in done.out


def test_without_the_flag_it_loads_nothing(run_pytest):
    source = "import sys\ndef test(): assert not {'numpy', 'opvm.vm', 'opvm.registry'} & sys.modules.keys()"
    done = run_pytest(source)
    assert done.status == 0 and "op coverage" not in done.out


def test_a_baseline_on_another_subject_fails_the_run_without_a_traceback(tmp_path):
    (tmp_path / "test_nothing.py").write_text("def test_it(): ...")
    baseline = f"--opvm-cov-baseline={DATA / 'formats/coverage_v1.json'}"
    command = [sys.executable, "-m", "pytest", baseline]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and "the baseline is on the backend" in done.stdout
    assert "Traceback" not in done.stdout + done.stderr
