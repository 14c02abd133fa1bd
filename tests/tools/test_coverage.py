"""The reports on the reference and on a back end, the bar and the baseline."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from opvm.registry import reference
from opvm.tools.cli import main
from opvm.tools.coverage import catalogue
from opvm.tools.coverage.report import Share
from support.results import saved_results
from support.values import DATA

SAMPLE = DATA / "formats" / "coverage_v1.json"


def test_the_reference_is_counted_against_every_name_of_the_catalogue(reporting):
    stored = json.loads(catalogue.FILE.read_text())
    public, inner = (
        {name for names in stored[side].values() for name in names} for side in ("public", "inner")
    )
    ours = set(reference.names())
    done = reporting("coverage")
    report = done.json
    assert (done.status, report["mindspore"], len(public)) == (0, "2.10.0", 657)
    assert (report["covered"], report["total"]) == (len(ours & (public | inner)), len(public | inner))
    assert report["public"]["covered"] == len(ours & public)
    excluded = {name for name, op in report["ops"].items() if op["state"] == "excluded"}
    assert report["missing"] == sorted((public | inner) - ours - excluded)
    assert set(report["missing"]) <= set(done.out.replace(",", " ").split())
    assert "\x1b" not in done.out and done.out.isascii() and max(map(len, done.out.splitlines())) <= 80


def test_an_op_that_is_out_of_scope_has_its_reason(reporting):
    done = reporting("coverage")
    for name, word in {"PyFunc": "user", "GetNext": "queue", "CusImg2Col": "layout"}.items():
        op = done.json["ops"][name]
        assert op["state"] == "excluded" and word in op["reason"]
        assert op["reason"] in " ".join(done.out.split())


def test_each_reason_is_for_a_real_op_that_is_absent_and_each_absent_public_op_has_one():
    absent = {name: entry for name, entry in catalogue.catalogue().entries.items() if name not in reference}
    assert {name for name, entry in absent.items() if entry.public} <= set(catalogue.REASONS) <= set(absent)


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("Conv2D", "nn"),
        ("RNNTLoss", "nn"),
        ("InstanceNormV2Grad", "nn"),
        ("SparseMatrixOrderingAMD", "sparse"),
        ("PyFunc", "other"),
    ],
)
def test_an_op_finds_its_family_by_its_module_or_its_namesake(name, family):
    assert catalogue.family_of(name) == family


def test_a_back_end_that_was_never_tested_has_only_untested_and_missing_ops(reporting, kernel_file):
    kernels = kernel_file("kernel('Abs')(lambda op, x: 1 / 0); kernel('MakeTuple')(right)")
    report = reporting("coverage", "--backend", kernels).json
    assert report["covered"] == report["states"]["untested"] == 1
    assert set(report["ops"]["Abs"]["dtypes"].values()) == {"untested"}
    assert {"Neg", "TensorMove", "Print", "Shape"} <= set(report["missing"])
    assert not {"MakeTuple", "Load", "Switch", "ScalarAdd"} & report["ops"].keys()


def test_the_matrix_shows_what_a_real_test_run_found(reporting, kernel_file):
    kernels = kernel_file("""
        @kernel("Neg")
        def neg(op, x):
            if x.dtype is vm.int8:
                raise NotImplementedError("no bytes")
            return x if x.dtype is vm.int32 else right(op, x)

        kernel("Abs")(right)
    """)
    reporting("test", kernels, "--ops", "Neg", "--dtypes", "int8", "int32", "float32", "--budget", 30)
    Path("report.json").rename("run.json")
    done = reporting("coverage", "--backend", kernels, "--results", "run.json", "--markdown", "out.md")
    neg = done.json["ops"]["Neg"]
    states = [neg["dtypes"][each] for each in ("int8", "int32", "float32", "float64")]
    assert states == ["missing", "failing", "passing", "untested"]
    assert (neg["state"], neg["reason"], done.json["ops"]["Abs"]["state"]) == (
        "failing",
        "no bytes",
        "untested",
    )
    assert [each["dtype"] for each in neg["failures"]] == ["int32"] and "want int32" in neg["failures"][0][
        "shown"
    ]
    [head, line] = [line for line in done.out.splitlines() if line.startswith(("op ", "Neg "))][:2]
    assert [line[head.index(f" {short} ") + len(short)] for short in ("i8", "i32", "f32", "f64")] == list(
        ".X+?"
    )
    assert (done.status, done.json["covered"]) == (0, 0) and "| `Neg` |" in Path("out.md").read_text()


def test_results_merge_in_any_order_and_a_failure_outweighs_a_pass(reporting):
    a = saved_results("a.json", Abs={"int8": "pass", "int32": "unsupported"}, Neg={"int8": "pass"})
    b = saved_results("b.json", Abs={"int8": "fail", "int32": "pass"}, Exp={"float32": "unsupported"})
    report = reporting("coverage", "--results", a, b).json
    assert report == reporting("coverage", "--backend", b, "--backend", a).json
    assert [report["ops"]["Abs"]["dtypes"][each] for each in ("int8", "int32")] == ["failing", "passing"]
    assert report["ops"]["Abs"]["counts"]["int8"] == {"pass": 1, "wrong": 1}
    assert [report["ops"][op]["state"] for op in ("Abs", "Neg", "Exp")] == ["failing", "passing", "untested"]


def test_the_figures_of_several_runs_add_their_counts_and_keep_the_worst_of_the_rest(reporting):
    for name, axis, ulps in (("a.json", 9, 1), ("b.json", 4, 3)):
        run = json.loads(
            Path(saved_results(name, Exp={"float32": "pass", "float16": "unsupported"})).read_text()
        )
        figures = {"checked": 5, "covers": {"longest_axis": axis, "strided": 2}, "errors": {"max_ulps": ulps}}
        run["ops"]["Exp"]["dtypes"]["float32"] |= figures
        run["ops"]["Exp"]["not_covered"] = ["float16", "long axes", *["strided inputs"] * (ulps == 1)]
        Path(name).write_text(json.dumps(run))
    exp = reporting("coverage", "--results", "a.json", "b.json").json["ops"]["Exp"]
    merged = {"checked": 10, "covers": {"longest_axis": 9, "strided": 4}, "errors": {"max_ulps": 3}}
    assert exp["figures"] == {"float32": merged | {"not_covered": ["long axes"]}}
    Path("a.json").write_text(Path("a.json").read_text().replace('"max_ulps": 1', '"max_ulps": NaN'))
    assert "a.json: the report is damaged" in reporting("coverage", "--results", "a.json").err


def test_results_of_the_first_release_are_read_without_figures(reporting):
    softmax = reporting("coverage", "--results", DATA / "formats" / "report-1.json").json["ops"]["Softmax"]
    assert softmax["state"] == "failing" and "figures" not in softmax
    assert softmax["failures"][0]["replay"].endswith("--cases opvm-failures/Softmax.jsonl")


def test_a_failure_is_listed_with_all_its_dtypes_and_has_no_replay_if_it_was_expected(reporting):
    run = json.loads(Path(saved_results("a.json", Abs={"int8": "fail", "int32": "fail"})).read_text())
    run["ops"]["Abs"]["replay"] = "opvm test"
    run["ops"]["Abs"]["findings"][0] |= {"dtypes": {"int8": 2, "int32": 5}, "expected": True}
    Path("a.json").write_text(json.dumps(run))
    done = reporting("coverage", "--results", "a.json")
    assert "Abs 7 i8, i32 int8: it is wrong" in " ".join(done.out.split())
    assert [each["replay"] for each in done.json["ops"]["Abs"]["failures"]] == [None, "opvm test"]


def test_an_op_that_refuses_every_dtype_is_missing(reporting):
    refused = {each.name: "unsupported" for each in reference.primitive("Exp").dtypes}
    assert "Exp" in reporting("coverage", "--results", saved_results("a.json", Exp=refused)).json["missing"]


def test_old_results_do_not_bring_back_an_op_that_is_gone(reporting, kernel_file):
    results = saved_results("a.json", Abs={"int8": "pass"}, Neg={"int8": "pass"})
    report = reporting(
        "coverage", "--backend", kernel_file("kernel('Abs')(right)"), "--results", results
    ).json
    assert report["covered"] == 1 and "Neg" in report["missing"]
    assert report["backend"] == "my_kernels.py + mine.py"


def test_the_threshold_is_compared_with_the_exact_share(reporting):
    share = reporting("coverage").json["percent"]
    assert reporting("coverage", "--fail-under", repr(share)).status == 0
    done = reporting("coverage", "--fail-under", f"{share + 1e-6}%")
    assert done.status == 1 and "is below the required" in done.out
    assert [str(Share(*pair)) for pair in ((9999, 10000), (2, 3), (0, 0))] == ["99.9%", "66.6%", "100.0%"]


def test_a_baseline_lists_gains_and_losses_and_only_a_loss_fails(reporting):
    old = saved_results("a.json", Abs={"int8": "pass", "int32": "pass"}, Neg={"int8": "pass"})
    reporting("coverage", "--results", old)
    Path("report.json").rename("old.json")
    more = saved_results("b.json", Exp={"float32": "pass"})
    done = reporting("coverage", "--results", old, more, "--baseline", "old.json")
    assert (done.status, done.json["lost"]) == (0, [])
    assert done.json["gained"] == [{"name": "Exp", "was": "missing", "now": "passing", "dtypes": ["float32"]}]
    less = saved_results("c.json", Abs={"int8": "pass"})
    done = reporting("coverage", "--results", less, more, "--baseline", "old.json")
    assert done.status == 1 and "Lost since the baseline: 2" in done.out
    assert done.json["lost"] == [
        {"name": "Abs", "was": "passing", "now": "passing", "dtypes": ["int32"]},
        {"name": "Neg", "was": "passing", "now": "missing", "dtypes": ["int8"]},
    ]


def test_a_report_of_version_1_is_still_written_and_read(reporting):
    Path("m.opvm").write_text("version = 1\ndef main(x: int8[2]):\n    return Neg(Abs(x))")
    results = saved_results("a.json", Abs={"int8": "pass"})
    done = reporting("coverage", "--results", results, "--model", "m.opvm", "--baseline", SAMPLE)
    assert done.status == 0 and "Nothing was gained or lost" in done.out
    assert done.json["models"][0].pop("unproven") == []
    assert done.json["models"][0].pop("dtypes") == {"Abs": ["int8"], "Neg": ["int8"]}
    assert json.loads(SAMPLE.read_text()).items() <= done.json.items()


def test_a_report_may_replace_its_own_baseline(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert (
        main(["coverage", "--results", saved_results("a.json", Abs={"int8": "pass"}), "--json", "c.json"])
        == 0
    )
    words = ["coverage", "--results", saved_results("a.json"), "--json", "c.json", "--baseline", "c.json"]
    assert [main(words), main(words)] == [1, 0]


@pytest.mark.parametrize(
    ("flag", "content", "cause"),
    [
        ("--results", "{", "not JSON"),
        ("--results", '{"format": "opvm test", "version": 1, "ops": {}}', "it lacks 'backend'"),
        ("--results", SAMPLE, "not a report of `opvm test --json`"),
        ("--baseline", "[]", "not a report of `opvm coverage --json`"),
        ("--baseline", '{"format": "opvm coverage", "version": 2}', "upgrade opvm"),
        ("--baseline", '{"format": "opvm coverage", "version": 1, "covering": [], "ops": 3}', "damaged"),
        ("--baseline", None, "No such file"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(reporting, flag, content, cause):
    if content:
        Path("bad.json").write_text(content.read_text() if isinstance(content, Path) else content)
    done = reporting("coverage", flag, "bad.json")
    assert (done.status, done.json) == (2, None) and "bad.json" in done.err and cause in done.err


@pytest.mark.parametrize("bar", ["101", "-1", "nan", "most"])
def test_a_threshold_must_be_a_percentage(bar):
    with pytest.raises(SystemExit, match="2"):
        main(["coverage", "--fail-under", bar])


def test_a_report_does_not_replace_its_input(reporting):
    before = Path(saved_results("a.json")).rename("run").read_text()
    done = reporting("coverage", "--results", "run", "--html", "./run")
    assert done.status == 2 and "run is an input" in done.err and Path("run").read_text() == before


def test_a_failure_in_a_dtype_that_the_op_does_not_take_is_shown(reporting):
    report = reporting("coverage", "--results", saved_results("a.json", Softmax={"bool": "fail"})).json
    assert report["ops"]["Softmax"]["state"] == report["ops"]["Softmax"]["dtypes"]["bool"] == "failing"


def test_two_back_ends_are_refused(reporting):
    done = reporting("coverage", "--backend", "a.py", "b.py")
    assert done.status == 2 and "a.py and b.py" in done.err


def test_the_plain_report_loads_no_template_engine_and_no_scipy():
    script = "import sys; from opvm.tools.cli import main; main(['coverage']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"jinja2", "scipy", "ml_dtypes"} & set(out.splitlines()[-1].split())
