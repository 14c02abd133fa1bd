"""The first NaN, `--dump`, and the warnings of `opvm verify`."""

from pathlib import Path

import numpy as np
import pytest
from opvm import vm
from opvm.tools.cli import main
from opvm.tools.programs import not_finite
from support.programs import EXAMPLES, MODELS, model_path
from support.values import DATA

MASK = "Tensor([[0.0, -inf], [0.0, 0.0]])"


def write(*lines, head=(), name="p.opvm"):
    body = [line if line.startswith("def ") else f"    {line}" for line in lines]
    Path(name).write_text("\n".join(["version = 1", *head, "def main(x: float32[2, 2]):", *body, ""]))
    np.save("x.npy", np.float32([[1, 2], [3, 100]]))


@pytest.fixture
def blamed(reporting):
    """The source, if there is one, and the calls that `opvm run` names."""

    def run(*lines, head=(), options=()):
        write(*lines, head=head)
        done = reporting("run", "p.opvm", "--input", "x.npy", *options)
        assert done.status == 0, done.err
        found = done.json.get("not_finite")
        names = [call["name"] for call in found["calls"]] if found else []
        assert all(f": {name} = " in done.out for name in names)
        return found and [*filter(None, [found["source"]]), *names]

    return run


def test_a_healthy_run_is_not_repeated(blamed, monkeypatch):
    monkeypatch.delattr(not_finite.Search, "explained")
    assert blamed(f"return Softmax(Add(x, {MASK}))") is None


@pytest.mark.parametrize("mask", [MASK, "Log(Tensor([[1.0, 0.0], [1.0, 1.0]]))"])
def test_a_harmless_mask_is_not_the_answer(blamed, mask):
    assert blamed(f"p = Softmax(Add(x, {mask}))", "bad = Sqrt(Neg(p))", "return Abs(bad)") == ["bad"]
    lines = f"mask = {mask}", "e = Exp(x)", "p = Softmax(Add(mask, e))", "return p"
    assert blamed(*lines) == ["e", "p"]


def test_a_call_that_overflows_beside_a_mask_is_named_itself(blamed):
    assert blamed("big = Mul(x, 3e36)", f"masked = Add(big, {MASK})", "y = Add(masked, big)", "return y") == [
        "y"
    ]


def test_a_mask_that_hides_a_whole_row_is_the_answer(blamed):
    lines = "masked = Add(x, Tensor([[-inf, -inf], [0.0, 0.0]]))", "p = Softmax(masked)", "return p"
    assert blamed(*lines) == ["a constant", "masked", "p"]


def test_an_infinity_that_comes_to_nothing_is_not_the_answer(blamed):
    assert blamed("gate = Reciprocal(Exp(x))", "bad = Log(Sub(gate, 1))", "return bad") == ["bad"]


def test_the_earlier_of_two_is_the_answer(blamed):
    assert blamed("first = Exp(x)", "second = Sqrt(Neg(x))", "return Add(second, first)") == ["first"]


def test_a_parameter_that_is_not_finite_is_named(blamed):
    head = ['w = Parameter(Tensor([nan, 1.0]), "fc.weight")']
    assert blamed("y = Mul(x, Load(w, U))", "return y", head=head) == ["the parameter `fc.weight`", "y"]
    assert blamed("return w", head=head) == ["the parameter `fc.weight`"]


def test_a_write_through_a_view_is_followed(blamed):
    lines = "t = Neg(x)", "row = SelectExtView(t, 0, 1)", "bad = Sqrt(row)", "InplaceCopy(row, bad)"
    assert blamed(*lines, "return Abs(t)") == ["bad"]


def test_the_body_of_a_loop_op_is_followed(blamed):
    lines = "return WhileLoop(more, body, x)", "def more(x):", "return Less(ReduceMin(x), 2)"
    assert blamed(*lines, "def body(x):", "e = Exp(x)", "return e") == ["e"]


def test_the_search_repeats_the_steps_and_leaves_no_trace(reporting):
    head = ["w = Parameter(Tensor(1e10))", "n = Parameter(Tensor(0))"]
    lines = (
        "old = Load(w, U)",
        "square = Square(old)",
        "Assign(w, square)",
        "AssignAdd(n, 1)",
        'Print("step", IO)',
    )
    write(*lines, "return old", head=head)
    done = reporting("run", "p.opvm", "--steps", 4, "--save-checkpoint", "w.ckpt")
    found = done.json["not_finite"]  # 1e20, and then 1e40, which the third step returns
    assert (found["step"], found["calls"][0]["step"], found["calls"][0]["name"]) == (3, 2, "square")
    assert done.out.splitlines().count("step") == 4 and vm.load_checkpoint("w.ckpt")["n"].item() == 4


def test_a_nan_is_followed_to_the_rank_that_made_it(reporting):
    write("h = Abs(x)", "return AllReduce(h)", name="a.opvm")
    write("h = Sqrt(Neg(x))", "return AllReduce(h)", name="b.opvm")
    found = reporting("run", "a.opvm", "b.opvm", "--input", "x.npy").json["not_finite"]
    assert (found["rank"], found["calls"][0]["rank"], found["calls"][0]["callee"]) == (0, 1, "Sqrt")


def test_a_dump_has_each_call_and_each_layers_result(reporting):
    np.save("x.npy", np.float32([[0.01, 4]] * 8))
    reporting("run", EXAMPLES / "norm.opvm", "--input", "x.npy", "--dump", "block.n*", "--output", "y.npz")
    with np.load("y.npz") as saved:
        calls = [f"block.norm/{name}" for name in ("square", "mean", "scale", "unit", "y")]
        assert sorted(saved) == sorted(["arr_0", "block.norm", *calls])
        assert saved["block.norm/square"][0] == pytest.approx([9, 16])
        assert saved["block.norm"][0] == pytest.approx(np.array([3, 2]) / 12.5**0.5)


@pytest.mark.parametrize("pattern", ["model.layers.1.*", "model.layers.1"])
def test_a_pattern_takes_a_block_whole_and_no_other(reporting, pattern):
    reporting("run", DATA / "exports/llama.mindir", "--dump", pattern, "--output", "y.npz")
    with np.load("y.npz") as saved:
        assert {"model.layers.1", "model.layers.1.mlp", "model.layers.1.self_attn.q_proj"} < set(saved)
        assert [key for key in saved if not key.startswith("model.layers.1")] == ["arr_0"]


def test_a_dumped_value_is_the_one_before_a_later_write(reporting):
    head = ['w = Parameter(Tensor(2.0), "file.weight")']
    write("y = Mul(x, w)", "InplaceZero(y)", "return y", head=head)
    reporting("run", "p.opvm", "--input", "x.npy", "--dump", "file", "--output", "y.npz")
    with np.load("y.npz") as saved:
        assert saved["file/y"].tolist() == [[2, 4], [6, 200]] and not saved["arr_0"].any()


def test_a_dump_that_would_save_nothing_is_refused(reporting):
    done = reporting("run", EXAMPLES / "norm.opvm", "--dump", "norm", "--output", "y.npz")
    assert done.status == 2 and "the layers are block.projection, block.norm" in done.err
    assert not Path("y.npz").exists()
    assert "needs --output" in reporting("run", EXAMPLES / "norm.opvm", "--dump", "*").err


def test_a_profile_adds_up_like_layers(capsys):
    main(["run", str(DATA / "exports/llama.mindir"), "--profile"])
    rows = [line.split()[:2] for line in capsys.readouterr().out.splitlines()]
    assert ["model.layers.*.mlp", "6"] in rows


def test_an_export_whose_result_was_folded_gets_both_warnings(reporting):
    """Two experts add into `mint.zeros` with `index_add_`, and MindSpore 2.10 returns the zeros."""
    done = reporting("verify", DATA / "exports/folded_experts.mindir")
    assert (done.status, done.json["findings"]) == (0, [])
    assert [each["kind"] for each in done.json["warnings"]] == ["constant", "unread"]
    assert "warning: output 0, float32[1, 3, 4], depends on no input" in done.out


@pytest.mark.parametrize("name", [name for name in MODELS if name.startswith(("infer", "train"))])
def test_a_sound_model_gets_no_warning(reporting, name):
    assert reporting("verify", model_path(name)).json["warnings"] == []


ZEROS = "t = Zeros((2, 2), float32)"
FILLED = ZEROS, "u = UpdateState(U, InplaceCopy(t, x, U))"


@pytest.mark.parametrize(
    ("lines", "kinds"),
    [
        (["return Depend(Neg(Tensor(1.0)), x)"], ["constant"]),
        (["return x, Tensor(1.0), 7, Shape(x)"], ["constant"]),
        (["return f(x)", "def f(y):", "return Depend(Tensor(1.0), y)"], ["constant"]),
        (["return f(x)", "def f(y):", "return Neg(y)"], []),
        (["return StandardNormal((2,))"], []),
        (["return f()", "def f():", "return StandardNormal((2,))"], []),
        (["return Neg(w)"], []),
        (["return Switch(Less(ReduceSum(x), 0), Tensor(1.0), Tensor(2.0))"], []),
        (
            [
                "return Switch(Less(ReduceSum(x), 0), f, g)()",
                "def f():",
                "return Tensor(1.0)",
                "def g():",
                "return Tensor(2.0)",
            ],
            [],
        ),
        ([*FILLED, "return Load(t, u)"], []),
        ([*FILLED, "return Depend(t, u)"], []),
        ([ZEROS, "u = UpdateState(U, InplaceCopy(TransposeView(t, (1, 0)), x, U))", "return Load(t, u)"], []),
        ([*FILLED, "return Depend(x, u)"], ["unread"]),
        ([*FILLED, "return Depend(x, UpdateState(u, Load(t, u)))"], ["unread"]),
        (
            [ZEROS, "old = Load(t, U)", "return Depend(old, InplaceCopy(t, x, UpdateState(U, old)))"],
            ["constant", "unread"],
        ),
        (["return Depend(x, Assign(w, ReduceSum(x), U))"], []),
    ],
)
def test_what_is_warned_of(reporting, lines, kinds):
    write(*lines, head=["w = Parameter(Tensor(1.0))"])
    done = reporting("verify", "p.opvm")
    assert done.status == 0 and [each["kind"] for each in done.json["warnings"]] == kinds, done.out


def test_a_program_with_no_inputs_may_be_constant(reporting):
    Path("p.opvm").write_text("version = 1\ndef main():\n return Neg(Tensor(1.0))\n")
    assert reporting("verify", "p.opvm").out == ""
