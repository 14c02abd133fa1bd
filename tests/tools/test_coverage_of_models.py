"""What models need of a back end."""

import json
import re
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from opvm.registry import reference
from opvm.vm.formats import schema
from opvm.vm.primitive import Structural
from support.programs import model_path
from support.results import saved_results
from support.values import DATA

TEN = {"Add", "Assign", "BiasAdd", "MatMul", "Mul", "Muls", "ReLU", "Reshape", "Sub", "Tanh"}
OF_THE_VM = {name for name in reference.names() if issubclass(reference.primitive(name), Structural)}
FOLDERS = [DATA / "models", DATA.parents[2] / "shared" / "models"]


def written(path, body, inputs="x: float32[2, 2]", rest=""):
    Path(path).parent.mkdir(exist_ok=True)
    lines = textwrap.indent(textwrap.dedent(body), "    ")
    Path(path).write_text(f"version = 1\ndef main({inputs}):\n{lines}\n{textwrap.dedent(rest)}", "utf-8")
    return path


def calls_in(path):
    """Counted on the file's own messages, without the reader."""
    model = schema.parsed("Model", path.read_bytes())
    ops = {f"REF::{entry.name}": entry.op_type for entry in model.primitives}
    named = [ops.get(n.op_type, n.op_type) for graph in (model.graph, *model.functions) for n in graph.node]
    named = ["Raise" if name == "raise" else name for name in named]  # a keyword cannot name a class
    return Counter(name for name in named if name != "Constant" and not name.startswith("REF::"))


@pytest.mark.parametrize("folder", [each for each in FOLDERS if each.is_dir()], ids=lambda f: f.parent.name)
def test_the_report_for_ten_ops_equals_an_independent_count(reporting, kernel_file, folder):
    calls = {str(path): calls_in(path) for path in folder.rglob("*.mindir")}
    lacks = {path: counts.keys() - TEN - OF_THE_VM for path, counts in calls.items()}
    missing = sorted(set().union(*lacks.values()))
    kernels = kernel_file(f"for name in {TEN}: kernel(name)(right)")
    done = reporting("coverage", "--backend", kernels, "--model", folder)
    report = done.json
    assert done.status == 0 and len(missing) > 30 and report["missing"] == missing
    assert not {"Load", "UpdateState", "Depend", "MakeTuple", "TupleGetItem", "Partial", "Switch"} & {
        *missing
    }
    assert {model["path"]: set(model["lacks"]) for model in report["models"]} == lacks
    assert {m["path"] for m in report["models"] if m["runs"] is False} == {
        path for path in lacks if lacks[path]
    }
    for name, op in report["ops"].items():
        assert op["use"]["calls"] == sum(op["use"]["dtypes"].values()) == sum(n[name] for n in calls.values())
    ranking = [
        (-sum(each == {op} for each in lacks.values()), -sum(op in each for each in lacks.values()), op)
        for op in missing
    ]
    assert [(-gap["unlocks"], -gap["blocks"], gap["op"]) for gap in report["ranking"]] == sorted(ranking)
    assert set(missing) <= set(done.out.split()) and max(map(len, done.out.splitlines())) <= 80


def test_the_reference_runs_every_model_of_the_tests(reporting):
    done = reporting("coverage", "--model", FOLDERS[0], "--fail-under", 100)
    assert (done.status, done.json["missing"]) == (0, []) and all(m["runs"] for m in done.json["models"])


def test_every_branch_counts_and_nothing_runs(reporting):
    rest = """
        def forever(x: float32[2, 2]):
            return forever(Print(x, IO))

        def never(x: float32[2, 2]):
            return Partial(op("Softmax", axis=0), Exp(x))
    """
    model = written("m.opvm", "f = Switch(True, forever, never)\nreturn f(x)", rest=rest)
    done = reporting("coverage", "--model", model, "--results", saved_results("a.json"))
    assert done.json["missing"] == ["Exp", "Print", "Softmax"] and "Tensor(" not in done.out
    assert done.json["ops"]["Softmax"]["use"]["attributes"] == {"axis": {"(0,)": 1}}


def test_a_call_counts_under_the_dtype_of_its_data(reporting):
    body = """
        h = Cast(x, float16)
        a = ReduceSum(h, 0, keep_dims=True)
        b = ReduceSum(Select(Less(i, 1), i, i), 0)
        c = BroadcastTo(Gather(h, i, 0), shape=Shape(x))
        return a, b, c, Ones((2,), int8), Add(i, h), Elu(x, alpha=0.10000000149011612)
    """
    model = written("m.opvm", body, "x: float32[2, 2], i: int32[2]")
    done = reporting("coverage", "--model", model, "--results", saved_results("a.json"))
    uses = {name: op["use"] for name, op in done.json["ops"].items()}
    assert uses["ReduceSum"]["dtypes"] == {"float16": 1, "int32": 1}
    assert uses["ReduceSum"]["attributes"]["keep_dims"] == {"False": 1, "True": 1}
    assert uses["Gather"]["signatures"] == {"float16, int32 -> float16": 1}
    assert [[*uses[op]["dtypes"]] for op in ("Select", "Ones", "Add")] == [["int32"], ["int8"], ["float16"]]
    assert uses["BroadcastTo"]["attributes"] == {"shape": {"(computed)": 1}}
    assert "Elu: alpha=0.1\n" in done.out and "keep_dims=False|True" in done.out


def test_a_dtype_that_is_lacking_stops_only_the_models_that_use_it(reporting):
    for dtype in ("int8", "int32", "float32"):
        written(f"nets/{dtype}.opvm", "return Abs(x)", f"x: {dtype}[2]")
    results = saved_results("a.json", Abs={"int8": "unsupported", "int32": "fail", "float32": "pass"})
    done = reporting("coverage", "--model", "nets", "nets/int8.opvm", "--results", results)
    report = done.json
    fared = [(model["runs"], model["lacks"], model["failing"]) for model in report["models"]]
    assert fared == [(True, {}, []), (True, {}, ["Abs"]), (False, {"Abs": ["int8"]}, [])]
    assert (report["missing"], report["ops"]["Abs"]["state"]) == ([], "failing")
    assert report["ranking"] == [{"op": "Abs", "unlocks": 1, "blocks": 1}]
    assert [model["dtypes"] for model in report["models"]] == [
        {"Abs": [t]} for t in ("float32", "int32", "int8")
    ]
    for words in (
        "lacks only int8",
        "int32.opvm uses Abs (int32)",
        "1 of the failing ops also lacks a dtype",
    ):
        assert words in " ".join(done.out.split())
    rest = reporting("coverage", "--model", "nets/int8.opvm", "nets/float32.opvm", "--results", results)
    assert rest.json["states"] == {"partial": 1} and "failing" not in rest.out


def test_the_reason_for_a_missing_op_is_given(reporting):
    done = reporting("coverage", "--model", written("m.opvm", "return PyFunc(x)"))
    assert "PyFunc: Its meaning is a kernel or a Python function of the user's." in done.out


def test_an_op_that_the_reference_does_not_know_is_listed(reporting):
    done = reporting("coverage", "--model", written("m.opvm", "return Ours(Mine(Abs(x), gain=2))"))
    assert done.json["missing"] == done.json["unknown"] == ["Mine", "Ours"]
    assert done.status == 0 and "Mine: gain=2" in done.out


def test_a_back_end_may_have_an_op_that_the_reference_lacks(reporting, kernel_file):
    kernels, model = kernel_file("kernel('Mine')(right)"), written("m.opvm", "return Mine(x)")
    report = reporting("coverage", "--backend", kernels, "--model", model).json
    assert (report["missing"], report["unknown"], report["models"][0]["runs"]) == ([], ["Mine"], None)


def test_models_that_cannot_be_read_are_named_and_the_others_are_reported(reporting):
    written("nets/good.opvm", "return Abs(x)")
    written("nets/typo.opvm", "return Abs(x")
    Path("nets/cut.mindir").write_bytes(model_path("infer_mlp").read_bytes()[:999])
    Path("nets/loop.mindir").symlink_to("loop.mindir")
    Path("empty").mkdir()
    done = reporting("coverage", "--model", "nets", "gone.mindir", "empty")
    bad = {"nets/typo.opvm", "nets/cut.mindir", "nets/loop.mindir", "gone.mindir", "empty"}
    assert done.status == 2 and done.json["unreadable"].keys() == bad
    assert all(name in done.out and name in done.err for name in bad)
    assert [model["path"] for model in done.json["models"]] == ["nets/good.opvm"]


def test_a_model_that_stops_running_is_a_loss_and_one_that_needs_less_is_none(reporting):
    results = saved_results("a.json", Abs={"float32": "pass"}, Neg={"float32": "pass"})
    words = "coverage", "--results", results, "--model", written("m.opvm", "return Neg(Abs(x))")
    reporting(*words)
    Path("report.json").rename("old.json")
    written("m.opvm", "return Abs(x)")
    assert reporting(*words, "--baseline", "old.json").status == 0
    written("m.opvm", "return Exp(x)")
    done = reporting(*words, "--baseline", "old.json")
    assert (done.status, [each["name"] for each in done.json["lost"]]) == (1, ["m.opvm"])


@pytest.mark.parametrize(
    "name", ["<b>x<i>&amp;", "a|b`c*d*[e](f)\\", "[red]:smile:\x1b[2J\n# @all", "模型" * 30]
)
def test_a_name_stays_text_in_the_terminal_and_in_markdown(reporting, name):
    written(f"nets/{name}.opvm", f"f = op({name!r}, note={name!r})\nreturn f(Abs(x))")
    results = saved_results("a.json", backend=name, message=name, Abs={"float32": "fail"})
    done = reporting("coverage", "--model", "nets", "--results", results, "--markdown", "out.md")
    spelled = name.replace("\x1b", r"\x1b").replace("\n", r"\n")
    assert done.json["missing"] == [name] and "\x1b" not in done.out
    assert "".join(spelled.split()) in "".join(done.out.split())
    assert all(len(line) + line.count("模") + line.count("型") <= 80 for line in done.out.splitlines())
    tokens = MarkdownIt().enable("table").parse(Path("out.md").read_text("utf-8"))
    inline = [token.children for token in tokens if token.type == "inline"]
    kinds = {
        child.content if child.type == "html_inline" else child.type for each in inline for child in each
    }
    assert kinds <= {"text", "code_inline", "<code>", "</code>"}
    assert spelled in ["".join(c.content for c in each if c.type != "html_inline") for each in inline]


def test_a_model_can_run_only_on_evidence(reporting, kernel_file):
    for op in ("Abs", "Neg", "Exp", "Sin"):
        written(f"nets/{op}.opvm", f"return {op}(x)")
    name = kernel_file("""
        def only_vectors(op, x):
            if x.ndim != 1:
                raise NotImplementedError
            return right(op, x)

        kernel("Abs")(right), kernel("Sin")(right), kernel("Neg")(only_vectors)
        kernel("Exp")(lambda op, x: 1 / 0)
    """)
    done = reporting(
        "coverage", "--backend", name, "--model", "nets", "--markdown", "out.md", "--html", "out.html"
    )
    assert [model["runs"] for model in done.json["models"]] == [None] * 4
    for text in (done.out, Path("out.md").read_text(), Path("out.html").read_text("utf-8")):
        assert "0 of 4 models can run. For 4 it is unknown." in re.sub(r"(<[^>]*>|\s)+", " ", text)
    reporting("test", name, "--ops", "Abs", "Neg", "Exp", "--dtypes", "float32", "--budget", 30)
    Path("report.json").rename("run.json")
    report = reporting("coverage", "--backend", name, "--results", "run.json", "--model", "nets").json
    fared = [(model["runs"], model["unproven"]) for model in report["models"]]
    assert fared == [(True, []), (None, ["Exp"]), (None, ["Neg"]), (None, ["Sin"])]


def test_the_reference_is_not_said_to_run_a_call_that_it_refuses(reporting):
    [model] = reporting("coverage", "--model", written("m.opvm", "return Reshape(x, (3,))")).json["models"]
    assert (model["runs"], model["unproven"]) == (None, ["Reshape"])


def test_lost_evidence_is_a_loss_unless_the_baseline_never_had_any(reporting):
    model = written("m.opvm", "return Abs(x)")
    old = reporting(
        "coverage", "--results", saved_results("a.json", Abs={"float32": "pass"}), "--model", model
    ).json
    Path("old.json").write_text(json.dumps(old))
    del old["models"][0]["unproven"]
    Path("older.json").write_text(json.dumps(old))
    words = "coverage", "--results", saved_results("b.json", Abs={}), "--model", model, "--baseline"
    lost = [
        [each["name"] for each in reporting(*words, name).json["lost"]] for name in ("old.json", "older.json")
    ]
    assert lost == [["Abs", "m.opvm"], ["Abs"]]


@pytest.mark.parametrize("output", ["nets/weights", "link"])
def test_no_report_is_written_over_a_model_in_a_folder_or_its_weights(reporting, output):
    Path(written("nets/m.opvm", "return x")).write_text('version = 1\nweights = "weights"\n')
    Path("nets/weights").write_text("precious")
    Path("link").symlink_to("nets/m.opvm")
    done = reporting("coverage", "--model", "nets", "--markdown", output)
    assert done.status == 2 and "is an input" in done.err and Path("nets/weights").read_text() == "precious"
