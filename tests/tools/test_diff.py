"""`opvm diff` on programs that are written here."""

import json
import shlex
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support.values import DATA

NETWORK = """\
version = 1

def main(x: float32[1, 2, 9, 9], w: float32[2, 2, 3, 3]):
    a = Conv2D(x, w, out_channel=2, kernel_size=3, pad_mode="same") @ "net/stem"
    b = Conv2D(a, w, out_channel=2, kernel_size=3, pad_mode="same", stride=2) @ "net/down1"
    c = Tanh(b) @ "net/act"
    d = Conv2D(c, w, out_channel=2, kernel_size=3, pad_mode="same") @ "net/body"
    e = Conv2D(d, w, out_channel=2, kernel_size=3, pad_mode="same", stride=2) @ "net/down2"
    f = Abs(e)
    return f
"""
STRIDED = """
    @kernel("Conv2D")
    def _(op, x, w):
        return right(op, x, w) * (1.001 if op.stride[-1] > 1 else 1)

    @kernel("Abs")
    def _(op, x):
        raise NotImplementedError("not yet")
"""
LOOP = """\
version = 1

total = Parameter(Tensor([0.0], float32))

def main(n: int32[()]):
    result = loop(n, U)
    return result

def loop(n, u):
    more = Greater(n, 0)
    again = Partial(body, n, u)
    done = Partial(after, u)
    chosen = Switch(more, again, done)
    result = chosen()
    return result

def body(n, u):
    written = AssignAdd(total, Tensor([1.0], float32), u)
    u_2 = UpdateState(u, written)
    rest = Sub(n, 1)
    result = loop(rest, u_2)
    return result

def after(u):
    value = Load(total, u)
    return value
"""


def program(text):
    Path("program.txt").write_text(text)
    return "program.txt"


def test_a_report_has_all_that_version_1_had(reporting, kernel_file):
    text = 'version = 1\ndef main():\n    y = Abs(Tensor([-2.0])) @ "net/abs"\n    return Neg(y)'
    kernels = kernel_file("kernel('Abs')(lambda op, x: x)")
    done = reporting("diff", program(text), "--backend", kernels, "--save", "faults.jsonl")
    sample = json.loads((DATA / "formats/diff_v1.json").read_text())
    sample["faults"][0]["case"]["version"] = 2  # a case has the version of the case file
    sample["faults"][0]["layer"] = done.json["faults"][0]["layer"]  # a key that was added
    assert (sample | {"opvm": done.json["opvm"]}).items() <= done.json.items()


def test_exactly_the_faulty_calls_are_named_and_not_those_downstream(reporting, kernel_file):
    done = reporting("diff", program(NETWORK), "--backend", kernel_file(STRIDED), "--save", "faults.jsonl")
    faults = done.json["faults"]
    assert done.status == 1
    assert [(each["op"], each["scope"]) for each in faults] == [
        ("Conv2D", "net/down1"),
        ("Conv2D", "net/down2"),
    ]
    np.testing.assert_allclose([each["error"] for each in faults], 1e-3, rtol=0.01)
    assert (done.json["checked"], done.json["on_reference"]) == ({"Conv2D": 4}, {"Abs": 1, "Tanh": 1})
    assert "net/down1" in done.out and "Tanh (1)" in done.out

    assert all(len(each["case"]["inputs"][0]["data"]) <= 4 for each in faults)
    again = reporting(*shlex.split(done.out.rpartition("replay: ")[2])[1:])
    assert (again.status, again.json["ops"]["Conv2D"]["counts"].get("pass")) == (1, None)


def test_a_call_in_a_loop_is_one_fault_and_the_state_stays_the_references(reporting, kernel_file):
    name = kernel_file("""
        @kernel("AssignAdd")
        def _(op, parameter, value):
            return parameter if parameter.item() >= 2 else right(op, parameter, value)

        kernel("Load")(right)
        kernel("Switch")(right)
    """)
    np.save("n.npy", 5)
    done = reporting("diff", program(LOOP), "--backend", name, "--input", "n.npy")
    assert [(each["op"], each["function"], each["calls"]) for each in done.json["faults"]] == [
        ("AssignAdd", "body", 3)
    ]
    assert done.json["checked"] == {"AssignAdd": 5, "Load": 1}


def test_a_right_back_end_has_no_faults(reporting, kernel_file):
    done = reporting("diff", program(NETWORK), "--backend", kernel_file("kernel('Conv2D')(right)"))
    assert (done.status, done.json["faults"]) == (0, [])


def test_one_wrong_element_of_a_large_tensor_is_found(reporting, kernel_file):
    name = kernel_file("""
        @kernel("Neg")
        def _(op, x):
            y = -x.asnumpy()
            y[-1] += 1
            return vm.Tensor(y)

        kernel("Abs")(right)
    """)
    text = "version = 1\ndef main(x: float32[700001]):\n    a = Abs(x)\n    b = Neg(a)\n    return b\n"
    [fault] = reporting("diff", program(text), "--backend", name).json["faults"]
    assert fault["op"] == "Neg" and "[700000]" in fault["message"] and "1 of 700,001" in fault["message"]


def main(body, inputs="x: float32[8]", before=""):
    return program(f"version = 1\n{before}\ndef main({inputs}):\n" + textwrap.indent(body, "    "))


WRONG_NEG = "kernel('Neg')(lambda op, x: x)"


@pytest.mark.parametrize(
    ("body", "source", "cause"),
    [
        ("return Tanh(x)", WRONG_NEG, "nothing was tested"),
        ("return Neg(Zeros((0,), float32))", WRONG_NEG, "nothing was tested"),
        (
            "return Neg(ReduceSum(Log(x)))",
            f"{WRONG_NEG}; kernel('Log')(right)",
            "only NaN to compare for Neg",
        ),
        ("return Abs(x), Mine(x)", "kernel('Abs')(right); kernel('Mine')(right)", "unknown op: 'Mine'"),
        ("return Abs(x)", "kernel('Abs')(right); kernel('Ngate')(right)", "unknown op: 'Ngate'"),
    ],
)
def test_a_diff_that_leaves_the_back_end_unchecked_is_no_success(reporting, kernel_file, body, source, cause):
    done = reporting("diff", main(body), "--backend", kernel_file(source))
    assert (done.status, done.json["faults"]) == (2, []) and cause in done.err


def test_each_call_that_does_not_depend_on_an_unknown_op_is_checked(reporting, kernel_file):
    body = """\
before = Neg(x)
y = Mine(before)
after = Neg(y)
pair = MakeTuple(y, x)
beside = Neg(TupleGetItem(pair, 1))
wide = Neg(BroadcastTo(x, shape=Shape(y)))
u = UpdateState(U, Assign(written, y, U))
stale = Neg(Load(written, u))
fresh = Neg(Load(other, u))
chosen = Switch(Greater(ReduceSum(y), 0), branch, branch)
picked = Neg(chosen(x))
last = Neg(Depend(x, picked))
return last

"""
    before = "".join(f"{name} = Parameter(Tensor({[1.0] * 8}))\n" for name in ("written", "other"))
    Path(main(body, before=before)).write_text(
        Path("program.txt").read_text() + "def branch(x):\n    return x"
    )
    done = reporting("diff", "program.txt", "--backend", kernel_file(WRONG_NEG))
    assert [fault["name"] for fault in done.json["faults"]] == ["before", "beside", "fresh", "last"]
    assert (done.status, done.json["unknown"]) == (1, ["Mine"]) and "Mine" in done.err


def test_an_invalid_call_of_the_program_does_not_hide_the_faults_before_it(reporting, kernel_file):
    name = kernel_file(f"{WRONG_NEG}; kernel('Gather')(lambda op, x, *_: x)")
    done = reporting("diff", main("return Gather(Neg(x), Tensor([99]), 0)"), "--backend", name)
    assert [fault["op"] for fault in done.json["faults"]] == ["Neg"]
    assert done.status == 1 and "Gather" in done.err and "bug" not in done.err


def test_the_calls_in_the_body_of_a_loop_op_are_checked(reporting, kernel_file):
    text = "version = 1\ndef main(x: float32[2]):\n    return ForiLoop(0, 3, step, x)\n"
    text += "def step(i, x):\n    return Neg(x)"
    [fault] = reporting("diff", program(text), "--backend", kernel_file(WRONG_NEG)).json["faults"]
    assert (fault["function"], fault["calls"]) == ("step", 3)


def test_cases_are_added_to_no_other_kind_of_file(reporting, kernel_file):
    Path("notes.txt").write_text("mine")
    done = reporting(
        "diff", main("return Neg(x)"), "--backend", kernel_file(WRONG_NEG), "--save", "notes.txt"
    )
    assert (done.status, Path("notes.txt").read_text()) == (2, "mine")
