"""Version 2 of the case file: tensors that are described, layouts, earlier calls and gradients."""

import json
import zlib

import numpy as np
import pytest
from opvm import vm
from opvm.ops.base.draw import FLAVOURS, RULES
from opvm.tools.harness.cases.casefile import read_cases
from opvm.tools.harness.cases.described import LONG_FLAVOURS
from opvm.tools.harness.cases.layouts import STRIDED
from opvm.tools.harness.cases.recipes import made
from opvm.tools.harness.judging.recorded import record
from support.runs import drawn, statuses
from support.values import DATA

SAMPLE = DATA / "formats/cases-2.jsonl"
CHECKSUMS = {
    "floats": 2735315269,
    "halves": 2281259082,
    "doubles": 173554006,
    "complex": 1086487865,
    "integers": 1807695580,
    "divisors": 1496913560,
    "mask": 704984351,
    "indices": 2356176876,
    "sorted": 2731053496,
    "lines": 2761369686,
    "coordinates": 2881786032,
    "picked": 188884996,
    "layouts": 3684832455,
    "sequence": 1508710113,
    "gradient": 3567678881,
    "groups": 3178368872,
    "numbered": 3573406283,
    "zeros": 2436474056,
    "masks": 1447052801,
    "cancelling": 913083320,
}
"""Of the data that version 2 makes. A change here changes the cases that users have saved."""


@pytest.fixture(scope="module")
def stored():
    return {case.id: made(case) for case in read_cases(SAMPLE)}


def checksum(case):
    return zlib.crc32(b"".join(x.tobytes() for call in case.calls for x in call.arrays()))


def test_a_stored_recipe_makes_the_data_that_it_always_made(stored):
    assert {name: checksum(case) for name, case in stored.items()} == CHECKSUMS


def test_the_sample_has_each_kind_of_data_each_rule_and_each_layout():
    text = SAMPLE.read_text()
    assert [word for word in (*FLAVOURS, *LONG_FLAVOURS, *RULES, *STRIDED) if f'"{word}"' not in text] == []


def test_the_data_is_what_its_recipe_says(stored):
    x, divisors = stored["divisors"].args
    assert (x.min(), x.max()) == (-9, 9) and not {0, -1} & set(divisors.tolist())
    at = stored["indices"].args[1]
    assert -70_000 <= at.min() < 0 < at.max() < 70_000
    ids = stored["sorted"].args[1].tolist()
    assert ids == sorted(ids) and ids[-1] == 8
    counts, totals = stored["groups"].arrays()
    assert (counts.min(), counts.sum()) == (0, 1000) and totals.tolist() == counts.cumsum().tolist()
    assert stored["numbered"].args[0].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert [len(set(line)) for line in stored["lines"].args[2].tolist()] == [6] * 4
    points = set(map(tuple, stored["coordinates"].args[1].tolist()))
    assert len(points) == 30 and points <= set(np.ndindex(5, 7))
    rows = list(map(tuple, stored["picked"].args[0].tolist()))
    assert rows == sorted(rows) and (len(rows), set(rows)) == (40, {(1, 2), (3, 4), (5, 6)})
    first, *_, repeated, same = stored["layouts"].arrays()
    assert same is first and (repeated == repeated[:, :1]).all()
    assert [call.dtype for call in stored["sequence"].calls] == ["int32", "float32"]
    lone, peak = stored["zeros"].args
    assert (np.argwhere(lone).tolist(), set(np.nonzero(peak)[1])) == ([[0, 39], [2, 39]], {20})
    masked, step = stored["masks"].args
    assert 0.6 < np.isneginf(masked).mean() < 0.8 and 0.6 < (step < -100).mean() < 0.8
    dy, y = stored["gradient"].args
    assert dy.shape == y.shape == (5, 8) and dy.min() < 0


def test_a_recipe_is_written_as_the_stored_one_was():
    assert list(map(record, read_cases(SAMPLE))) == list(map(json.loads, SAMPLE.read_text().splitlines()))


@pytest.mark.parametrize("version", [1, 2])
def test_the_stored_cases_of_each_version_are_replayed(reporting, kernel_file, version):
    path = DATA / f"formats/cases-{version}.jsonl"
    names = {case.op for case in read_cases(path) if not case.why}
    name = kernel_file("\n".join(f"kernel({op!r})(right)" for op in names))
    done = reporting("test", name, "--cases", path, "--ops", *names)
    assert (done.status, statuses(done)) == (0, dict.fromkeys(names, "pass")), done.err


X, PAIR = drawn("float32", 2, 3), {"dtype": "int8", "shape": [2], "data": [1, 2]}


def of(*inputs, op="Neg", **more):
    return {"op": op, "inputs": list(inputs), **more}


MISTAKES = [
    (of(X | {"draw": "plian"}), "'plian' is not a kind of data; the kinds are plain"),
    (of(X | {"draw": ["plain"]}), "`draw` must be a name"),
    (of(X | {"draw": "wide"}), "there is no wide data of type float32"),
    (of(X | {"shape": [-1]}), "`shape` must be a list of sizes"),
    (of(X | {"shape": [2**20, 2**20]}), "has over 2,147,483,648 elements"),
    (of(X | {"seed": -1}), "`seed` must be 0 or a positive integer"),
    (of(X | {"sead": 1}), "unknown key 'sead'"),
    (of(X | {"rules": ["odd"]}), "the rules are nonzero"),
    (of(X | {"axis": 2}), "has no axis 2"),
    (of({"shape": [2], "draw": "plain"}), "dtype"),
    (of(X | {"draw": "between"}), "needs 2 bounds"),
    (of(X | {"draw": "between", "bounds": ["a", 1]}), "`bounds` must be a list of numbers"),
    (of(X | {"draw": "between", "bounds": 3}), "`bounds` must be a list"),
    (of(X | {"draw": "between", "bounds": [2, 1]}), "the range from 2 to 1 is reversed"),
    (of(drawn("int8", 4, draw="between", bounds=[0, 300])), "int8 does not hold the range"),
    (of(drawn("int8", 4, draw="indices", bounds=[300])), "a bound must be an integer from 1 to 127"),
    (of(drawn("int8", 4, draw="indices", bounds=[2.5])), "bound"),
    (of(drawn("int32", 4, draw="indices", bounds=[3], rules=["unique"])), "too many to be unique"),
    (of(drawn("int32", 4, draw="indices", bounds=[3], axis=0)), "`axis` goes with the rule `unique`"),
    (of({"from": 3, "shape": [4]}), "`from` must be a tensor with `data`"),
    (of({"from": PAIR, "shape": [4, 4]}), r"shape \(4, 4\) cannot be picked from shape \(2,\)"),
    (of(X, layouts=["offset"]), "`layouts`, an object"),
    (of(X, layouts={"x": "offset"}), "must be the number of a tensor"),
    (of(X, layouts={"0": "flipped"}), "'flipped' is not a layout; the layouts are transposed"),
    (of(X, layouts={"1": "offset"}), "a layout for tensor 1, but the call has 1"),
    (of(X, layouts={"0": "broadcast 2"}), "tensor 0 has no axis 2"),
    (of(X, layouts={"0": "same as 0"}), "only as an earlier one of its type"),
    (of(X, drawn("float32", 3), op="Add", layouts={"1": "same as 0"}), "only as an earlier one of its type"),
    (of(PAIR, layouts={"0": "broadcast 0"}), "does not repeat as its layout `broadcast 0` needs"),
    (of(X, before={}), "`before` must be a list of calls"),
    (of(X, before=[{}]), "needs `inputs`"),
    (of(X, before=[of(X)]), "unknown key 'op'"),
    (of(X, dy={}), "`dy` is for a gradient, and Neg is none"),
    (of(X, op="ReluGrad", dy={"draw": "plian"}), "'plian' is not a kind of data"),
    (of(X, op="ReluGrad", dy={"shape": [2]}), "unknown key 'shape'"),
    (of(X, op="ReluGrad", dy={}, layouts={"5": "offset"}), "a layout for tensor 5"),
]


@pytest.mark.parametrize(("line", "cause"), MISTAKES, ids=[cause[:30] for _, cause in MISTAKES])
def test_a_mistake_in_a_recipe_is_given_by_line(tmp_path, line, cause):
    (tmp_path / "file").write_text(f"{json.dumps(of(X))}\n{json.dumps(line)}")
    with pytest.raises(vm.FormatError, match=f"file, line 2: .*{cause}"):
        read_cases(tmp_path / "file")
