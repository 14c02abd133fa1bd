"""The plugin, in a pytest of its own."""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernels.py"


def run_pytest(folder, source, *words):
    """Its output, and for each test that it ran the name of its outcome."""
    (folder / "test_user.py").write_text(f"import sys\nimport pytest\n{source}")
    command = [sys.executable, "-m", "pytest", "--junitxml=out.xml", *words]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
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
