"""Case files, expected-failures files and reports: stored samples, their variants, and mistakes."""

import json
from pathlib import Path

import attrs
import numpy as np
import pytest
from opvm import vm
from opvm.tools.harness.cases.casefile import add_cases, read_cases
from opvm.tools.harness.cases.codec import decoded, encoded
from opvm.tools.harness.cases.recipes import made
from opvm.tools.harness.cases.values import identical
from opvm.tools.harness.judging.recorded import record
from opvm.tools.harness.planning.generate import cases_of
from opvm.tools.harness.reporting.bounds import Bounds
from opvm.tools.harness.reporting.expected import SHIPPED, Failure, Listing, read_expected
from opvm.tools.harness.reporting.report import FORMAT
from support.values import DATA

SAMPLES = DATA / "formats"
VARIANTS = {
    "as it is": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\t\n"),
    "no last line end": str.rstrip,
}
each_variant = pytest.mark.parametrize("change", VARIANTS.values(), ids=VARIANTS)


def saved(folder, text):
    (folder / "file").write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder / "file"


def variant(folder, name, change):
    return saved(folder, change((SAMPLES / name).read_text(encoding="utf-8")))


@each_variant
def test_the_stored_case_file_is_read(tmp_path, change):
    assign, total, bad = read_cases(variant(tmp_path, "cases-1.jsonl", change))
    assert (assign.id, assign.op, assign.args[0].tolist()) == ("größe", "AssignAdd", [1.5, -np.inf])
    assert (total.dtype, total.attributes, total.args[1]) == ("int64", {"keep_dims": True}, (0,))
    assert total.args[0].tolist() == [2**53 + 1]
    assert (bad.args, bad.why) == ((None,), "None is not a tensor")


def test_a_case_is_written_as_the_stored_one_was():
    lines = (SAMPLES / "cases-1.jsonl").read_text(encoding="utf-8").splitlines()
    for line, case in zip(lines, read_cases(SAMPLES / "cases-1.jsonl")):
        assert (json.loads(line) | {"version": 2}).items() <= record(case).items()


@pytest.mark.parametrize("op", ["Add", "Cast", "Concat", "Load"])
def test_a_saved_case_keeps_each_bit(tmp_path, op):
    cases = cases_of(op, None, budget=150)
    add_cases(tmp_path / "file", [record(case) for case in cases])
    for case, again in zip(cases, read_cases(tmp_path / "file"), strict=True):
        for call, read in zip(made(case).calls, made(again).calls, strict=True):
            unsaved = {
                "origin": call.origin,
                "transform": call.transform,
                "flavour": call.flavour,
                "sources": call.sources,
            }
            assert identical(call.args, read.args)
            assert repr(call) == repr(attrs.evolve(read, place=None, recorded={}, **unsaved))


def test_each_kind_of_constant_survives():
    value = (1, True, 0.1, -np.inf, 1 - 2j, "é", None, ..., slice(1, None, -1), [vm.int8], {"a": (vm.IO,)})
    assert repr(decoded(json.loads(json.dumps(encoded(value), allow_nan=False)))) == repr(value)


@each_variant
def test_the_stored_expected_failures_are_read(tmp_path, change):
    softmax = {Failure("Softmax", "nonfinite", dtype): Bounds() for dtype in ("float16", "float32")}
    first, second = (read_expected(variant(tmp_path, f"expected-{n}.txt", change)) for n in (1, 2))
    assert first == softmax | {("Abs", "crash", "int8"): Bounds()}
    assert second == softmax | {
        ("Abs", "crash", "int8"): Bounds(calls=10, inputs="empty"),
        ("Tanh", "value", "float32"): Bounds(calls=30, rtol=0.01, atol=1e-5),
    }


def test_expected_failures_are_written_as_they_are_stored(tmp_path):
    Listing().write(tmp_path / "file", read_expected(SAMPLES / "expected-2.txt"))
    stored = (SAMPLES / "expected-2.txt").read_text(encoding="utf-8").replace("  # läuft über", "")
    assert sorted((tmp_path / "file").read_text().splitlines()) == sorted(filter(None, stored.splitlines()))


def test_the_shipped_expected_failures_are_found_by_name():
    names = [path.stem for path in SHIPPED.glob("*.txt")]
    assert names and all(read_expected(Path(name)) for name in names)


@each_variant
def test_the_stored_report_is_read(tmp_path, change):
    softmax = FORMAT.read(variant(tmp_path, "report-1.json", change))["ops"]["Softmax"]
    assert (softmax["status"], softmax["dtypes"]["float16"]["status"]) == ("fail", "unsupported")
    assert softmax["findings"][0]["case"]["op"] == "Softmax"


def tensor_case(dtype, shape, data):
    return json.dumps({"op": "Abs", "inputs": [{"dtype": dtype, "shape": shape, "data": data}]})


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"op": "Abs", "inputs": [', "not one JSON object"),
        ("[1]", "must be a JSON object"),
        ('{"version": 3, "op": "Abs", "inputs": []}', "version 3"),
        ('{"op": "Abs"}', "needs `inputs`"),
        ('{"op": "Abs", "inputs": [], "atrs": {}}', "unknown key 'atrs'"),
        ('{"op": "abs", "inputs": []}', "did you mean Abs"),
        ('{"op": "Softmax", "attrs": {"dim": 0}, "inputs": []}', "dim"),
        ('{"op": "Abs", "inputs": [{"shape": [1], "data": [1]}]}', "is not a value"),
        (tensor_case("float33", [1], [1]), "not a dtype"),
        (tensor_case("float32", [10**12], [1]), "needs a flat `data`"),
        (tensor_case("float32", [-1], [1]), "list of sizes"),
        (tensor_case("float32", [1], ["one"]), "one"),
        (tensor_case("int8", [1], [300]), "300 is not a value of int8"),
        (tensor_case("int8", [1], [1.5]), "1.5 is not a value of int8"),
        (tensor_case("float16", [2], ["inf", 1e6]), "1000000.0 is not a value of float16"),
        (tensor_case("bfloat16", [1], [-1e39]), "is not a value of bfloat16"),
        (tensor_case("complex64", [1], [[0, 1e39]]), "is not a value of complex64"),
        (tensor_case("float64", [1], ["1e999"]), "too large for a float"),
        ('{"op": "Abs", "inputs": [1e999]}', "too large for a float"),
        ("[" * 100_000, "recursion"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_in_a_case_file_is_given_by_line(tmp_path, line, cause):
    with pytest.raises(vm.FormatError, match=f"file, line 3: .*{cause}"):
        read_cases(saved(tmp_path, f"{tensor_case('int8', [], [1])}\r\n\r\n{line}"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "line 1: the file must begin with `version 2`"),
        ("# note\nAbs value int8", "line 2: the file must begin"),
        ("version 3", "line 1: it has version 3"),
        ("version 2\nAbs value int8 call=5%", "line 2: 'call' is not a bound"),
        ("version 2\nAbs value int8 calls=0.5", "line 2: `calls` must be a percentage"),
        ("version 2\nAbs value int8 rtol=nan", "line 2: `rtol` must be a number"),
        ("version 2\nAbs value int8 inputs=big", "line 2: `inputs` must be empty or nonfinite"),
        ("version 2\nAbs crash int8 rtol=1", "line 2: `rtol` and `atol` are for"),
        ("version 1\nAbs value", "line 2: a line must give"),
        ("version 1\nAbz value int8", "line 2: unknown op"),
        ("version 1\nAbs bad int8", "line 2: 'bad' is not a kind"),
        ("version 1\nAbs value int7", "line 2: 'int7' is not a dtype"),
        ("version 1\n# für".encode("latin-1"), "line 2: this is not text in UTF-8"),
    ],
)
def test_a_mistake_in_expected_failures_is_given_by_line(tmp_path, text, cause):
    with pytest.raises(vm.FormatError, match=f"file, {cause}"):
        read_expected(saved(tmp_path, text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\n}}", "line 2: it is not JSON"),
        ('{"faults": []}', "not a report"),
        ('{"format": "opvm test", "version": 2, "ops": {}}', "version 2"),
    ],
)
def test_a_mistake_in_a_report_is_named(tmp_path, text, cause):
    with pytest.raises(vm.FormatError, match=f"file.*{cause}"):
        FORMAT.read(saved(tmp_path, text))


def test_case_files_that_were_joined_may_each_have_a_byte_order_mark(tmp_path):
    line = '\ufeff{"op": "Abs", "inputs": [{"dtype": "int8", "shape": [], "data": [-3]}]}\n'
    assert [case.op for case in read_cases(saved(tmp_path, line * 2))] == ["Abs", "Abs"]
