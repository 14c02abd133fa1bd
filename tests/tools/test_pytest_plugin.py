"""The plugin, in a pytest of its own."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from opvm.tools.harness.planning.generate import sampled
from support import packs

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernels.py"


def run_pytest(folder, source, *words, status=None, env=None):
    """Its output, and for each test that it ran the name of its outcome."""
    (folder / "test_user.py").write_text(f"import sys\nimport pytest\n{source}")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False, env=env)
    assert status in (None, done.returncode), done.stdout
    tests = ElementTree.parse(folder / "out.xml").iter("testcase")
    return done.stdout, {test.get("name"): test[0].tag if len(test) else "pass" for test in tests}


def test_cases_are_ordinary_tests_on_two_xdist_workers(tmp_path):
    source = f"""
@pytest.mark.opvm({str(EXAMPLE)!r}, ops=["ReLU", "Softmax"], dtypes=["float32", "float16"])
def test_kernel(opvm_case):
    opvm_case.check()
"""
    out, outcomes = run_pytest(tmp_path, source, "-v", "-n", "2", "-k", "large")

    def of(prefix):
        return {
            outcome for name, outcome in outcomes.items() if name.startswith(f"test_kernel[{prefix}-large")
        }

    assert "[gw0]" in out and "[gw1]" in out and "want float32[" in out
    assert all("large" in name for name in outcomes)
    assert (of("ReLU-float32"), of("ReLU-float16")) == ({"pass"}, {"skipped"})
    assert of("Softmax-float32") == {"pass", "failure"}


def test_expected_failures_are_xfails_and_paths_count_from_the_test_file(tmp_path, kernel_file):
    kernel_file("kernel('Abs')(lambda op, x: right(op, x).reshape(-1))")
    (tmp_path / "known.txt").write_text("version 1\nAbs shape int8\n")
    source = """
@pytest.mark.opvm("my_kernels.py", dtypes="int8", expected="known.txt")
def test_kernel(opvm_case):
    opvm_case.check()
"""
    out, outcomes = run_pytest(tmp_path, source)
    assert set(outcomes.values()) == {"pass", "skipped"} and "xfailed" in out


def test_a_back_end_that_cannot_be_loaded_is_one_clear_error(tmp_path):
    out, _ = run_pytest(tmp_path, "@pytest.mark.opvm('nowhere.py')\ndef test_kernel(opvm_case): ...")
    assert "nowhere.py does not exist" in out and "Traceback" not in out


def test_a_marker_that_selects_nothing_is_an_error(tmp_path):
    source = f"@pytest.mark.opvm({str(EXAMPLE)!r}, ops=['Add'])\ndef test_kernel(opvm_case): ..."
    out, outcomes = run_pytest(tmp_path, source)
    assert "nothing was tested" in out and set(outcomes.values()) == {"error"}


def test_a_mode_that_the_back_end_lacks_is_skipped(tmp_path):
    source = f"""
@pytest.mark.opvm({str(EXAMPLE)!r}, ops="ReLU", budget=1)
def test_kernel(opvm_case, mode):
    opvm_case.check(mode)
"""
    assert list(run_pytest(tmp_path, source)[1].values()) == ["pass", "skipped", "skipped"]


def test_the_mode_fixture_costs_no_import_of_numpy(tmp_path):
    source = "def test_it(mode):\n    assert not {'numpy', 'opvm.vm'} & sys.modules.keys()"
    _, outcomes = run_pytest(tmp_path, source)
    assert outcomes == {f"test_it[{mode}]": "pass" for mode in ("pynative", "kbk", "graph")}


def marked(*markers):
    test = "@pytest.mark.opvm('my_kernels.py', {})\ndef test_{}(opvm_case):\n    opvm_case.check()\n"
    return "".join(test.format(marker, i) for i, marker in enumerate(markers))


@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_marker_that_checks_nothing_or_too_little_fails_the_session(tmp_path, kernel_file, workers):
    kernel_file("""
        def only_empty(op, x):
            if x.size:
                raise NotImplementedError
            return x

        kernel("Neg")(only_empty), kernel("Abs")(right), kernel("Sign")(lambda op, x: x + 50)
    """)
    (tmp_path / "neg.txt").write_text("version 2\nNeg value int8\n")
    (tmp_path / "sign.txt").write_text("version 2\nSign value int8 calls=10%\n")
    source = marked(
        "ops='Abs', dtypes='int8'",
        "ops='Neg', dtypes='int8'",
        "ops=['Abs', 'Neg'], dtypes='int8', expected='neg.txt'",
        "ops='Sign', dtypes='int8', expected='sign.txt'",
    )
    source += "@pytest.mark.opvm('my_kernels.py', ops='Abs', budget=1)\ndef test_4(opvm_case): ..."
    out, outcomes = run_pytest(tmp_path, source, "-n", workers, status=1)
    assert set(outcomes.values()) == {"pass", "skipped"}
    assert {outcome for name, outcome in outcomes.items() if "Neg" in name} == {"skipped"}
    assert (
        "test_0:" not in out and "test_1: nothing was tested" in out and "test_4: nothing was tested" in out
    )
    assert "test_2: Neg in int8 has an expected failure" in out and "test_3: worse than the expected" in out


def test_what_is_absent_or_worse_or_our_bug_is_a_failed_test(tmp_path, kernel_file):
    kernel_file(packs.KERNELS + "kernel('Tanh')(lambda op, x: x * 0)")
    (tmp_path / "known.txt").write_text("version 2\nTanh value float32 rtol=0.01\n")
    (tmp_path / "mistake.jsonl").write_text('{"op": "Abs", "inputs": [[1.0]]}')
    source = marked(
        "ops=['Abs', 'Neg', 'BadSamples', 'BadRaise', 'Tanh'], budget=1, expected='known.txt'",
        "cases='mistake.jsonl'",
    )
    out, outcomes = run_pytest(tmp_path, source, status=1, env=packs.with_buggy_ops(tmp_path))
    assert [name.split("[")[1].split("-")[0] for name, each in outcomes.items() if each != "failure"] == [
        "Abs"
    ]
    causes = [
        "elements of Neg",
        "BadSamples: the reference",
        "BadRaise: the reference",
        "is worse",
        "is invalid",
    ]
    assert all(cause in out for cause in causes)


def test_one_case_without_elements_can_be_run_alone(tmp_path, kernel_file):
    kernel_file("kernel('Abs')(right)")
    case = next(case for case in sampled("Abs", ["int8"]) if not case.size and not case.why)
    _, outcomes = run_pytest(tmp_path, marked("dtypes='int8'"), f"test_user.py::test_0[{case.id}]", status=0)
    assert list(outcomes.values()) == ["pass"]


def test_a_marker_takes_a_standard_and_tolerances(tmp_path, kernel_file):
    kernel_file("kernel('Neg')(lambda op, x: vm.Tensor([1 + 2**-9], vm.float16))")  # two ulps too large
    line = '{"op": "Neg", "inputs": [{"dtype": "float16", "shape": [1], "data": [-1]}]}'
    (tmp_path / "one.jsonl").write_text(line)
    rules = ["", "standard='cann'", "rtol=0.001", "atol=0.001", "rtol=0.001, atol=0.001"]
    out, outcomes = run_pytest(tmp_path, marked(*(f"cases='one.jsonl', {rule}" for rule in rules)), status=1)
    assert list(outcomes.values()) == ["pass", "failure", "failure", "failure", "pass"]
    assert "breaks CANN's rule" in out


def test_a_kernel_that_takes_only_whole_tiles_gets_its_long_calls_in_one_test(tmp_path, kernel_file):
    kernel_file("""
        @kernel("Mv")
        def _(op, a, v):
            if any(n % 64 for n in a.shape):
                raise NotImplementedError
            return right(op, a, v * (v.size < 4000))
    """)
    _, outcomes = run_pytest(tmp_path, marked("dtypes='float16'"), status=1)
    assert [name for name, each in outcomes.items() if each == "failure"] == ["test_0[Mv-float16-fitted]"]
