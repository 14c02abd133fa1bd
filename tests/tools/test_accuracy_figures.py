"""The error figures of a report, what a pass covers, and the rules of accuracy that a user can choose."""

import math

import pytest
from support.runs import case_file, drawn, kinds, replayed

ULPS_OFF = """
    @kernel("Neg")
    def _(op, x):
        y = right(op, x).asnumpy()
        moved = np.asarray(y.view(f"u{{y.itemsize}}") + np.array({}, f"u{{y.itemsize}}")).view(y.dtype)
        return vm.Tensor(np.where(np.isfinite(y) & np.isfinite(moved) & (y != 0), moved, y))
"""
SCALED = "kernel('Sinh')(lambda op, x: right(op, x) * {})"
QUICK = ("--dtypes", "float32", "--budget", 40)


def row(done, *start):
    return next(words for line in done.out.splitlines() if tuple((words := line.split())[:2]) == start)


@pytest.mark.parametrize(
    ("dtype", "bits"), [("float16", 10), ("bfloat16", 7), ("float32", 23), ("float64", 52)]
)
def test_a_kernel_that_is_one_ulp_off_passes_and_shows_that(reporting, kernel_file, dtype, bits):
    line = {"op": "Neg", "inputs": [{"dtype": dtype, "shape": [4], "data": [1, -1, 1, 0]}]}
    done = reporting("test", kernel_file(ULPS_OFF.format(1)), "--cases", case_file(line))
    errors = done.json["ops"]["Neg"]["dtypes"][dtype]["errors"]
    assert (done.status, errors["max_ulps"], errors["mean_ulps"]) == (0, 1, 0.75)
    assert math.isclose(errors["rms"], 2.0**-bits)
    assert row(done, "Neg", dtype)[2:] == ["pass", "1", "0%", "1", "0.75", f"{2.0**-bits:.3g}", "4", "4"]


def test_the_figures_of_a_default_run(reporting, kernel_file):
    done = reporting("test", kernel_file(ULPS_OFF.format(1)), "--dtypes", "float32")
    errors, covers = (done.json["ops"]["Neg"][key] for key in ("errors", "covers"))
    assert (done.status, errors["max_ulps"]) == (0, 1) and 0.99 < errors["mean_ulps"] <= 1
    assert covers["longest_axis"] > 131_072 and covers["rank"] == 8
    assert covers["strided"] and covers["sequences"]


def test_a_pass_covers_only_the_calls_that_were_answered(reporting, kernel_file):
    name = kernel_file("""
        @kernel("Minimum")
        def _(op, x, y):
            if x.size > 5000:
                raise NotImplementedError
            return right(op, x, y)
    """)
    small, wide, long, large = (
        {"op": "Minimum", "inputs": [drawn("int32", *shape)] * 2}
        for shape in ((2, 2, 2), (40, 50), (1200,), (9000,))
    )
    lines = (
        small | {"layouts": {"0": "offset"}},
        wide,
        long | {"before": [{"inputs": small["inputs"]}]},
        large,
    )
    done = reporting("test", name, "--cases", case_file(*lines))
    found = done.json["ops"]["Minimum"]["dtypes"]["int32"]
    sizes = {"longest_axis": 1200, "elements": 2000, "rank": 3, "operands": 2}
    assert found["covers"] == sizes | {"strided": 1, "sequences": 1, "unsupported_share": 0.25}
    assert found["errors"] is None
    assert row(done, "Minimum", "int32")[2:] == ["pass", "3", "25%", "-", "-", "-", "1,200", "2,000"]


def test_canns_rule_fails_what_the_judge_lets_pass(reporting, kernel_file):
    """Two ulps of a float16 are between 2**-10 and 2**-9 of it, and the mean must be under 2**-10."""
    name, options = kernel_file(ULPS_OFF.format(2)), ("--dtypes", "float16", "--standard", "cann")
    line = {"op": "Neg", "inputs": [drawn("float16", 8)]}
    assert reporting("test", name, "--cases", case_file(line)).status == 0
    done = reporting("test", name, *options, "--budget", 40)
    assert (done.status, done.json["rule"]) == (1, {"standard": "cann"})
    assert "breaks CANN's rule" in kinds(done, "Neg")["standard"]["message"]
    assert replayed(reporting, done, "Neg").status == 1
    assert reporting("test", kernel_file(ULPS_OFF.format(0)), *options, "--budget", 40).status == 0


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 1),
        (["--rtol", 0.002], 0),
        (["--rtol", 0.0005], 1),
        (["--atol", 0.004], 0),
        (["--atol", 0.003], 1),
    ],
    ids=str,
)
def test_a_tolerance_takes_the_place_of_the_judges(reporting, kernel_file, options, status):
    """sinh(2) is 3.63, so the error is 0.0036."""
    line = {"op": "Sinh", "inputs": [{"dtype": "float32", "shape": [2], "data": [2, -0.5]}]}
    done = reporting("test", kernel_file(SCALED.format(1.001)), "--cases", case_file(line), *options)
    assert done.status == status and ("in place of the default tolerance" in done.out) == bool(options)


def test_a_stricter_tolerance_is_in_the_replay_command(reporting, kernel_file):
    name = kernel_file(ULPS_OFF.format(2))
    assert reporting("test", name, *QUICK).status == 0
    done = reporting("test", name, *QUICK, "--rtol", "1e-8", "--atol", "1e-12")
    assert (done.status, done.json["rule"]) == (1, {"rtol": 1e-8, "atol": 1e-12})
    again = replayed(reporting, done, "Neg")
    assert (again.status, again.json["rule"]) == (1, done.json["rule"])


def test_a_tolerance_does_not_excuse_a_wrong_integer(reporting, kernel_file):
    name = kernel_file("kernel('Neg')(lambda op, x: right(op, x) + 1)")
    assert reporting("test", name, "--dtypes", "int32", "--budget", 5, "--atol", 5).status == 1


@pytest.mark.parametrize("option", ["--rtol=-1", "--atol=nan", "--rtol=inf"])
def test_a_tolerance_that_is_no_bound_is_refused(reporting, kernel_file, option):
    done = reporting("test", kernel_file("kernel('Neg')(right)"), option)
    assert done.status == 2 and f"`{option[2:6]}` must be a number" in done.err
