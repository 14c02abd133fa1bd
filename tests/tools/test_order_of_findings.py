"""A fault on plain data comes first, and one that needs unusual data says so."""

from support.runs import kinds

KERNELS = """
    def wrong_where(name, is_wrong):
        @kernel(name)
        def _(op, x):
            y = right(op, x).asnumpy()
            return vm.Tensor(np.where(is_wrong(x.asnumpy()), np.float32(77), y))

    wrong_where("Asinh", lambda x: np.isfinite(x) & (abs(x) > 1e19))
    wrong_where("Atan", np.isinf)
    wrong_where("Ceil", np.isnan)
    wrong_where("Sign", lambda x: np.isinf(x) | (x.size > 1000))
    wrong_where("Trunc", lambda x: np.isnan(x) | (x.ndim == 4))
"""


def test_plain_faults_come_first_and_the_others_are_marked(reporting, kernel_file):
    done = reporting("test", kernel_file(KERNELS), "--dtypes", "float32")
    marks = {
        op: [(x["kind"], x["only_on"]) for x in each["findings"]] for op, each in done.json["ops"].items()
    }
    assert marks == {
        "Asinh": [("value", "extreme")],
        "Atan": [("value", "nonfinite")],
        "Ceil": [("nonfinite", "nonfinite")],
        "Sign": [("value", None)],
        "Trunc": [("value", None), ("nonfinite", "nonfinite")],
    }
    headings = [line for line in done.out.splitlines() if ": wrong (" in line]
    assert [(line.partition(":")[0], line.partition(", only on ")[2]) for line in headings] == [
        ("Sign", ""),
        ("Trunc", ""),
        ("Trunc", "non-finite data"),
        ("Asinh", "non-finite or extreme data"),
        ("Atan", "non-finite data"),
        ("Ceil", "non-finite data"),
    ]
    # A smaller call with an infinity fails too, and would hide the size.
    assert kinds(done, "Sign")["value"]["notes"][0] == "size: passes at 1,000, fails at 1,001"
