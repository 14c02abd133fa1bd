"""`opvm test` on Python kernels, from the command line to the report."""

import json
import shlex
from pathlib import Path

import pytest
from opvm.registry import vm_impl_registry
from opvm.tools.backends import BackendError
from opvm.tools.harness.cases.recipes import tensors_of
from opvm.tools.harness.planning.generate import cases_of
from opvm.tools.harness.workers.remote import Remote
from opvm.tools.harness.workers.target import Target
from support.runs import kinds, statuses

EXAMPLE = Path(__file__).parents[2] / "examples" / "kernels.py"
QUICK = ("--dtypes", "float32", "--budget", "40")


def test_the_examples_bug_is_found_shrunk_saved_and_replayed(reporting):
    done = reporting("test", EXAMPLE, "-j", 2)
    assert (done.status, statuses(done)) == (1, {"ReLU": "pass", "Sigmoid": "pass", "Softmax": "fail"})
    softmax = done.json["ops"]["Softmax"]
    assert softmax["dtypes"]["float32"]["status"] == "fail"
    assert softmax["dtypes"]["float16"]["counts"].keys() == {"unsupported"}
    assert len(kinds(done, "Softmax")["nonfinite"]["case"]["inputs"][0]["data"]) == 2
    assert all(word in done.out for word in ("got ", "want ", softmax["replay"]))
    assert not vm_impl_registry.names()

    saved = Path("opvm-failures/Softmax.jsonl").read_bytes()
    again = reporting(*shlex.split(softmax["replay"])[1:])
    assert (again.status, statuses(again)) == (1, {"Softmax": "fail"})
    assert Path("opvm-failures/Softmax.jsonl").read_bytes() == saved


def test_each_way_to_fail_is_a_finding_and_the_run_goes_on(reporting, kernel_file):
    name = kernel_file("""
        import ctypes, os, sys, time

        @kernel("Abs")
        def _(op, x):
            return ctypes.string_at(0) if x.ndim == 3 else right(op, x)

        @kernel("Cos")
        def _(op, x):
            while x.ndim == 0:
                time.sleep(1)
            return right(op, x)

        @kernel("Exp")
        def _(op, x):
            return sys.exit("giving up") if x.ndim == 0 else right(op, x)

        @kernel("Floor")
        def _(op, x):
            return np.floor(x.asnumpy().reshape(-1))

        @kernel("Neg")
        def _(op, x):
            return right(op, x) if x.size else {}["empty"]

        @kernel("Sin")
        def _(op, x):
            print("noise \\x1b[2J")
            os.write(1, b"more noise")
            return right(op, x)

        @vm_impl_registry.register("Tan")
        def _(op):
            raise NotImplementedError("later")
    """)
    done = reporting("test", name, "--dtypes", "float32", "--budget", 60, "--timeout", 2)
    found = {op: set(kinds(done, op)) for op in done.json["ops"]}
    assert found == {
        **{"Abs": {"crash"}, "Cos": {"hang"}, "Exp": {"crash"}, "Floor": {"structure"}, "Neg": {"raises"}},
        **{"Sin": set(), "Tan": set()},
    }
    assert (statuses(done)["Sin"], statuses(done)["Tan"]) == ("pass", "unsupported")
    assert all(done.json["ops"][op]["counts"]["pass"] > 20 for op in ("Abs", "Cos", "Exp"))
    assert kinds(done, "Abs")["crash"]["case"]["inputs"][0]["shape"] == [1, 1, 1]
    assert all(word in done.out for word in ("SIGSEGV", "giving up", "KeyError", "my_kernels.py, line"))
    assert "noise" not in done.out + done.err


def test_a_kernel_cannot_make_itself_the_reference(reporting, kernel_file):
    name = kernel_file("""
        ops.Square.compute = lambda self, x: x
        vm_impl_registry.register("Square")(lambda op: lambda x: x)
    """)
    assert statuses(reporting("test", name, *QUICK)) == {"Square": "fail"}


def test_a_missing_argument_check_fails_only_a_strict_run(reporting, kernel_file):
    name = kernel_file("""
        @kernel("Abs")
        def _(op, x):
            return None if x is None else right(op, x)
    """)
    lenient, strict = (reporting("test", name, "--dtypes", "float32", *flag) for flag in ([], ["--strict"]))
    assert (lenient.status, statuses(lenient), strict.status) == (0, {"Abs": "pass"}, 1)
    assert lenient.json["ops"]["Abs"]["counts"]["accepts-invalid"] and "--strict" in lenient.out


def test_expected_failures_let_only_new_findings_fail(reporting, kernel_file):
    broken = """
        @kernel("{}")
        def _(op, x):
            return right(op, x + 1)

        @kernel("{}")
        def _(op, x):
            return right(op, x)
    """
    name = kernel_file(broken.format("Abs", "Neg"))
    assert reporting("test", name, *QUICK, "--write-expected", "known.txt").status == 0
    assert "Abs value float32" in Path("known.txt").read_text()
    known = reporting("test", name, *QUICK, "--expected", "known.txt")
    assert (known.status, statuses(known)["Abs"]) == (0, "fail")

    name = kernel_file(broken.format("Neg", "Abs"), "other.py")
    changed = reporting("test", name, "--dtypes", "float32", "--expected", "known.txt")
    assert changed.status == 1 and "Fixed" in changed.out
    assert {"op": "Abs", "kind": "value", "dtype": "float32"} in changed.json["fixed"]


def test_a_budget_too_small_to_meet_a_fault_does_not_declare_it_fixed(reporting, kernel_file):
    name = kernel_file("kernel('Abs')(lambda op, x: right(op, x + 1 if x.size == 4099 else x))")
    Path("known.txt").write_text("version 1\nAbs value float32\n")
    done = reporting("test", name, "--budget", 1, "--expected", "known.txt", "--write-expected", "known.txt")
    assert statuses(done) == {"Abs": "pass"} and not done.json["fixed"]
    assert "Abs value float32" in Path("known.txt").read_text()


@pytest.mark.parametrize(
    ("op", "dtypes"), [("ReLU", None), ("MatMul", None), ("Conv2D", ["float16", "float32"])]
)
def test_no_budget_gives_a_dtype_only_invalid_calls_which_a_stub_would_pass(op, dtypes):
    for budget in (5, 10, 50):
        cases = cases_of(op, dtypes, budget=budget)
        assert len({case.id for case in cases}) == budget
        assert {case.dtype for case in cases} == {case.dtype for case in cases if not case.why}


def test_saved_cases_are_added_to_those_of_earlier_runs(reporting, kernel_file):
    name = kernel_file("kernel('Abs')(lambda op, x: right(op, x + 1))")
    for dtype in ("int8", "int16", "int8"):
        reporting("test", name, "--dtypes", dtype, "--budget", 5)
    lines = Path("opvm-failures/Abs.jsonl").read_text().splitlines()
    assert [json.loads(line)["dtype"] for line in lines] == ["int8", "int16"]


def test_a_fault_that_needs_earlier_calls_is_saved_with_them(reporting, kernel_file):
    name = kernel_file("""
        seen = {}

        @kernel("Abs")
        def _(op, x):
            return seen.setdefault(x.shape, right(op, x))
    """)
    done = reporting("test", name, *QUICK)
    found = kinds(done, "Abs")["value"]
    assert found["repeats"] and len(found["case"]["before"]) == 1


def test_a_fault_that_no_case_can_repeat_is_said_to(reporting, kernel_file):
    name = kernel_file("""
        from pathlib import Path

        @kernel("Abs")
        def _(op, x):
            is_first = not Path("called").exists()
            Path("called").touch()
            return right(op, x + 1 if is_first else x)
    """)
    done = reporting("test", name, *QUICK)
    assert not kinds(done, "Abs")["value"]["repeats"] and "earlier calls" in done.out


@pytest.mark.parametrize("key", ["id(op)", "None"])
def test_a_call_that_is_unsupported_only_after_another_fails(reporting, kernel_file, key):
    name = kernel_file(f"""
        previous = [None]

        @kernel("Abs")
        def _(op, x):
            now = {key}, x.shape, x.tolist()
            is_again, previous[0] = previous[0] == now, now
            if is_again and x.size > 20:
                raise NotImplementedError("busy")
            return right(op, x)
    """)
    assert "busy" in kinds(reporting("test", name, "--dtypes", "int8"), "Abs")["raises"]["message"]


def test_a_kernel_that_takes_few_forms_still_gets_long_calls_and_its_gaps_are_named(reporting, kernel_file):
    name = kernel_file("""
        @kernel("Softmax")
        def _(op, x):
            if x.ndim != 2 or not x.is_contiguous() or x.dtype is not vm.float32:
                raise NotImplementedError
            return right(op, x)
    """)
    found = reporting("test", name, "--dtypes", "float32", "float16").json["ops"]["Softmax"]
    assert found["covers"]["longest_axis"] > 131_072
    assert {"float16", "ranks above 5"} <= set(found["not_covered"])


def test_a_module_is_found_from_the_working_directory_and_an_op_that_it_lacks_is_unsupported(
    reporting, kernel_file
):
    kernel_file("kernel('Abs')(right)")
    done = reporting("test", "my_kernels", "--ops", "Abs", "Neg", *QUICK)
    assert (done.status, statuses(done)) == (2, {"Abs": "pass", "Neg": "unsupported"})
    assert done.json["has"] == {"Abs": None}


def test_a_replay_is_judged_by_the_reference_and_not_by_the_file(reporting, kernel_file):
    x = {"dtype": "int32", "shape": [1], "data": [-3]}
    lines = [{"op": "Abs", "inputs": [x], "output": x}, {"op": "Tensor.abs", "inputs": [x]}]
    Path("some.jsonl").write_text("\n".join(map(json.dumps, lines)))
    done = reporting("test", kernel_file("kernel('Abs')(right)"), "--cases", ".")
    assert (done.status, done.json["ops"]["Abs"]["counts"]) == (2, {"pass": 1})
    assert "some.jsonl, line 1" in done.err


@pytest.mark.parametrize(
    ("source", "words", "cause"),
    [
        ("import no_such_thing", [], "No module named 'no_such_thing' (my_kernels.py, line 11)"),
        ("def broken(:", [], "SyntaxError"),
        ("import os; os.abort()", [], "SIGABRT"),
        ("", [], "registers no op"),
        ("kernel('Sofmax')(right)", [], "'Sofmax' (did you mean Softmax"),
        ("kernel('Abs')(right)", ["--ops", "abs"], "'abs' (did you mean Abs"),
        ("kernel('Abs')(right)", ["--ops", "Neg"], "nothing was tested"),
        ("kernel('ReLU')(right)", ["--dtypes", "complex64"], "nothing was tested"),
        ("kernel('Abs')(right)", ["--cases", ".", "--seed", "1"], "not for a replay"),
        ("kernel('Abs')(right)", ["--mode", "graph"], "has no mode 'graph'"),
    ],
)
def test_bad_input_gets_its_cause_and_status_2(reporting, kernel_file, source, words, cause):
    done = reporting("test", kernel_file(source), *words)
    assert done.status == 2 and cause in done.err and "Traceback" not in done.err


def test_a_back_end_that_does_not_exist_is_named():
    with (
        Remote(Target("nowhere.py")) as remote,
        pytest.raises(BackendError, match=r"nowhere\.py does not exist"),
    ):
        remote.ask("description")


def test_a_plugin_is_found_by_its_entry_point(reporting, tmp_path, monkeypatch):
    (tmp_path / "npu-1.dist-info").mkdir()
    (tmp_path / "npu-1.dist-info" / "METADATA").write_text("Name: npu\nVersion: 1\n")
    (tmp_path / "npu-1.dist-info" / "entry_points.txt").write_text("[opvm.backends]\nnpu = npu_plugin:Npu\n")
    (tmp_path / "npu_plugin.py").write_text(
        "from opvm import vm\n"
        "from opvm.tools.backends import Backend\n"
        "class Npu(Backend):\n"
        "    def ops(self): return {'Abs': [vm.int8]}\n"
        "    def run(self, op, args): return args[0].abs()\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    done = reporting("test", "npu")
    assert done.json["has"] == {"Abs": ["int8"]}
    assert {name: each["status"] for name, each in done.json["ops"]["Abs"]["dtypes"].items()} == {
        "int8": "pass"
    }


def contents(cases):
    """A recipe stands for its data."""

    def content(call):
        return [x.tobytes() if hasattr(x, "tobytes") else repr(x) for x in tensors_of(call)], call.layouts

    return {case.id: list(map(content, case.calls)) for case in cases}


def test_a_case_depends_on_its_id_alone():
    dtypes = ["float32", "int8", "uint16"]
    everything = contents(cases_of("Add", dtypes))
    assert contents(cases_of("Add", ["int8"])).items() <= everything.items()
    assert contents(cases_of("Add", dtypes, budget=50)).items() <= everything.items()
    assert everything.items() <= contents(cases_of("Add", dtypes, budget=len(everything) + 100)).items()
    assert not contents(cases_of("Add", ["int8"], seed=1)).keys() & everything.keys()


@pytest.mark.parametrize("budget", [1, 30, 500])
def test_a_budget_is_the_number_of_calls(budget):
    assert len(contents(cases_of("Abs", ["float32"], budget=budget))) == budget


def test_a_stride_thins_each_draw_and_still_reaches_each_sample():
    everything, some = cases_of("Add", ["float32"]), cases_of("Add", ["float32"], stride=4)
    assert len(some) == pytest.approx(len(everything) / 4, rel=0.1)
    assert {case.origin for case in some} >= {case.origin for case in everything if "ties" in case.id}


@pytest.mark.parametrize("budget", [60, 80, 100])
def test_a_budget_does_not_skip_the_same_sample_in_each_draw(budget):
    """One of Ceil's dozen samples is empty, in each of a dozen draws."""
    valid = [case for case in cases_of("Ceil", ["float32"], budget=budget) if not case.why]
    assert any(not x.size for case in valid for x in tensors_of(case))
