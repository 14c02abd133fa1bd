"""An expected failure excuses itself on any seed, and nothing worse. An update keeps what people wrote."""

from pathlib import Path

import pytest
from opvm.tools.harness.reporting.bounds import Bounds
from opvm.tools.harness.reporting.expected import read_expected

FLOAT32 = ("--dtypes", "float32")
CANCELS = "(np.exp(2 * x.clip(-20, 20)) - 1) / (np.exp(2 * x.clip(-20, 20)) + 1)"
WORSE = {
    "a larger error": ("np.tanh(x) * 1.005", "np.tanh(x) * 1.05", "is off by"),
    "zeros for a large error": ("np.tanh(x) * 1.4", "x.clip(0, 0)", "is off by"),
    "zeros for a lost tail": (CANCELS, "x.clip(0, 0)", "is off by"),
    "more calls": ("np.tanh(x) * (x.ndim != 3)", "x.clip(0, 0)", "calls fail"),
    "zeros for a wrong tail": ("np.tanh(x) * (abs(x) < 2.5)", "x.clip(0, 0)", "calls fail"),
    "huge values for zeros": (
        "np.tanh(x) * (abs(x) < 20)",
        "np.where(abs(x) > 20, 1e30, np.tanh(x))",
        "off by",
    ),
    "finite data": (
        "np.tanh(np.nan_to_num(x))",
        "np.tanh(x) * (np.nan if x.size == 4099 else 1)",
        "nonfinite",
    ),
    "a refusal with elements": ("np.tanh(x) + 0 // x.size", "np.tanh(x) + 0 // (x.size % 4099)", "is empty"),
    "values behind a dtype": ("np.tanh(x.astype(float))", "x.astype(float).clip(0, 0)", "(value)"),
    "values behind a NaN": (
        "np.tanh(np.nan_to_num(x))",
        "np.tanh(np.nan_to_num(x)) * (not np.isnan(x).any())",
        "(value)",
    ),
}


@pytest.fixture
def tanh(kernel_file):
    def write(formula, name):
        function = f"lambda x: vm.Tensor(np.asarray({formula}))"
        cast = "" if "astype" in formula else ".astype(x.dtype)"
        return kernel_file(f"kernel('Tanh')(lambda op, x: ({function})(x.asnumpy()){cast})", name)

    return write


@pytest.mark.parametrize(("known", "worse", "cause"), WORSE.values(), ids=WORSE)
def test_an_entry_holds_on_another_seed_and_excuses_nothing_worse(reporting, tanh, known, worse, cause):
    assert reporting("test", tanh(known, "known.py"), *FLOAT32, "--write-expected", "known.txt").status == 0
    assert reporting("test", "known.py", *FLOAT32, "--expected", "known.txt", "--seed", 1).status == 0
    done = reporting("test", tanh(worse, "worse.py"), *FLOAT32, "--expected", "known.txt")
    assert done.status == 1 and cause in done.out


def test_the_call_that_is_shown_and_saved_is_the_worse_one(reporting, tanh):
    Path("known.txt").write_text("version 2\nTanh value float32 rtol=0.02\n")
    name = tanh("np.tanh(x) * (1.01 if x.size < 100 else 0)", "worse.py")
    done = reporting("test", name, *FLOAT32, "--expected", "known.txt")
    [finding] = done.json["ops"]["Tanh"]["findings"]
    assert not finding["expected"] and finding["worse"] and len(finding["case"]["inputs"][0]["data"]) >= 100
    assert reporting("test", name, "--cases", "opvm-failures", "--expected", "known.txt").status == 1


def test_an_entry_of_version_1_has_no_bounds_until_it_is_updated(reporting, tanh):
    Path("known.txt").write_text("version 1\nTanh value float32\n")
    words = "test", tanh("np.tanh(x) * 1.01", "known.py"), *FLOAT32, "--expected", "known.txt"
    done = reporting(*words)
    assert done.status == 0 and "no bound" in done.out
    reporting(*words, "--write-expected", "known.txt")
    assert Path("known.txt").read_text() == "version 2\nTanh value float32 calls=100% rtol=0.02\n"


@pytest.mark.parametrize("also", [[], ["--expected", "known.txt"]])
def test_an_update_changes_only_the_lines_that_it_must(reporting, kernel_file, also):
    Path("known.txt").write_text(
        "# ours\nversion 2  # since May\n\n"
        "Sin   crash float32   # not in this run\n"
        "Neg value int8 int16 calls=10%  # ticket 1\n"
        "  # a note\n"
        "Abs value int8  # ticket 2\n"
        "Abs crash int8\n"
        "Neg  shape int8  calls=99%\n"
    )
    name = kernel_file("""
        kernel("Abs")(right)
        kernel("Neg")(lambda op, x: (right(op, x) + 100).reshape(-1))
        kernel("Sign")(lambda op, x: right(op, x).astype(vm.int64))
    """)
    words = "--ops", "Abs", "Neg", "Sign", "--dtypes", "int8", "--write-expected", "known.txt"
    assert reporting("test", name, *words, *also).status == 0
    assert Path("known.txt").read_text() == (
        "# ours\nversion 2  # since May\n\n"
        "Sin   crash float32   # not in this run\n"
        "Neg value int16 calls=10%  # ticket 1\n"
        "Neg value int8 calls=100%\n"
        "  # a note\n"
        "# fixed: Abs value int8  # ticket 2\n"
        "Neg  shape int8  calls=99%\n"
        "Sign dtype int8 calls=100%\n"
    )


def test_an_update_tightens_the_bounds_of_a_kernel_that_has_got_better(reporting, tanh):
    Path("known.txt").write_text("version 2\nTanh value float32 calls=100%\n")
    reporting("test", tanh("np.tanh(x) * 1.01", "better.py"), *FLOAT32, "--write-expected", "known.txt")
    assert list(read_expected(Path("known.txt")).values()) == [Bounds(100, 0.02)]


def test_a_file_that_is_no_list_is_not_updated(reporting, kernel_file):
    Path("notes.txt").write_text("my notes")
    done = reporting("test", kernel_file("kernel('Abs')(right)"), "--write-expected", "notes.txt")
    assert (done.status, Path("notes.txt").read_text()) == (2, "my notes")


def test_a_selected_entry_that_is_no_longer_answered_is_a_finding(reporting, kernel_file):
    Path("known.txt").write_text("version 2\nNeg value int8\nSign value int8\nAbs value int16\n")
    name = kernel_file("""
        def partly(op, x):
            if op.name == "Sign" or x.dtype is vm.int16:
                raise NotImplementedError
            return right(op, x)

        kernel("Abs")(partly), kernel("Sign")(partly)
    """)
    done = reporting("test", name, "--dtypes", "int8", "int16", "--expected", "known.txt")
    gone = [(each["op"], each["dtype"]) for each in done.json["vanished"]]
    assert (done.status, gone) == (
        1,
        [("Neg", None), ("Sign", "int8"), ("Abs", "int16")],
    ) and "Neg" in done.out
    assert reporting("test", name, "--ops", "Abs", "--dtypes", "int8", "--expected", "known.txt").status == 0


def test_an_op_is_not_given_up_for_crashes_that_are_expected(reporting, kernel_file):
    name = kernel_file("import os\nkernel('Abs')(lambda op, x: x if x.dtype is vm.uint64 else os._exit(1))")
    dtypes = ["float32", "float64", "int8", "int16", "int32", "int64"]
    Path("known.txt").write_text(f"version 2\nAbs crash {' '.join(dtypes)}\n")
    done = reporting("test", name, "--dtypes", *dtypes, "uint64", "--expected", "known.txt")
    assert (
        done.json["ops"]["Abs"]["counts"]["crash"] > 40
        and done.json["ops"]["Abs"]["dtypes"]["uint64"]["checked"]
    )


def test_each_entry_of_the_shipped_list_has_bounds():
    expected = read_expected(Path("mindspore-2.10.0-cpu"))
    assert expected and Bounds() not in expected.values()
