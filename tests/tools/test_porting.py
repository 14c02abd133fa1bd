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
    monkeypatch.delattr(not_finite.Search, "origin_of")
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


@pytest.mark.parametrize(
    "kept", ["Tensor([[1.0, 0.0], [1.0, 1.0]])", "Cast(Tensor([[1, 0], [1, 1]]), float32)"]
)
def test_a_computed_mask_is_not_blamed_for_a_negative_overflow(blamed, kept):
    lines = f"mask = Log({kept})", "bad = Mul(Add(x, 1), -3e38)", "p = Softmax(Add(bad, mask))", "return p"
    assert blamed(*lines) == ["bad", "p"]


@pytest.mark.parametrize(
    "mask",
    [
        "Log(Cast(Less(x, 50), float32))",
        "Log(Mul(x, Cast(Less(x, 50), float32)))",
        "Mul(ReLU(Sub(x, 50)), -3e38)",
    ],
)
def test_a_mask_that_is_made_of_a_float_input_is_not_blamed_either(blamed, mask):
    lines = f"mask = {mask}", "bad = Mul(Add(x, 1), -3e38)", "p = Softmax(Add(bad, mask))", "return p"
    assert blamed(*lines) == ["bad", "p"]


@pytest.mark.parametrize(
    ("dtype", "bad"),
    [
        ("float16", "Cast(Mul(Add(x, 1), -1e6), float16)"),
        ("float64", "Mul(Cast(Add(x, 1), float64), -1e308)"),
    ],
)
def test_an_overflow_in_a_cast_or_in_float64_is_no_mask(blamed, dtype, bad):
    lines = f"mask = Log(Cast(Less(x, 50), {dtype}))", f"bad = {bad}", "p = Softmax(Add(bad, mask))"
    assert blamed(*lines, "return p") == ["bad", "p"]


@pytest.mark.parametrize("result", ["Mul(x, s)", "s", "Mul(x, ScalarAdd(s, 1.0))"])
def test_a_nan_is_followed_through_python_floats(blamed, result):
    assert blamed("bad = Sqrt(Neg(ReduceSum(x)))", "s = TensorToScalar(bad)", f"return {result}") == ["bad"]


def test_the_round_of_a_loop_is_named(reporting):
    write("return ForiLoop(Tensor(0), Tensor(9), body, x)", "def body(i, x):", "s = Square(x)", "return s")
    [call] = reporting("run", "p.opvm", "--input", "x.npy").json["not_finite"]["calls"]
    assert (call["name"], call["repeat"]) == ("s", 5)  # 1e4, 1e8, 1e16, 1e32, and then too much


def test_a_run_that_spoils_a_parameter_says_so_and_spares_its_checkpoint(reporting):
    head = ['w = Parameter(Tensor(0.0), "fc.weight")', "mask = Parameter(Tensor([0.0, -inf]))"]
    write("Assign(mask, Add(mask, 1.0))", "step = Div(1, w)", "AssignSub(w, step)", "return x", head=head)
    vm.save_checkpoint(vm.load("p.opvm").parameters, "w.ckpt")
    for target, status, saved in (("new.ckpt", 0, -np.inf), ("w.ckpt", 1, 0)):
        done = reporting("run", "p.opvm", "--checkpoint", "w.ckpt", "--save-checkpoint", target)
        found = done.json["not_finite"]
        assert (done.status, found["parameter"], found["calls"][0]["name"]) == (status, "fc.weight", "step")
        assert "no longer finite: fc.weight\n" in done.out
        assert vm.load_checkpoint(target)["fc.weight"].item() == saved


HOOKS = DATA / "exports/hooks"
"""Small networks, each with its input `x` and what MindSpore 2.10's forward hooks got."""


@pytest.mark.parametrize(
    ("name", "count"),
    [("resnet", 14), ("sequence", 4), ("dense_3d", 16), ("lazy", 16), ("tied", 7), ("encoder", 14)],
)
def test_a_layers_result_is_what_a_forward_hook_gets(reporting, name, count):
    with np.load(HOOKS / f"{name}.npz") as file:
        hooks = dict(file)
    np.save("x.npy", hooks.pop("x"))
    reporting("run", HOOKS / f"{name}.mindir", "--input", "x.npy", "--dump", "*", "--output", "y.npz")
    with np.load("y.npz") as saved:
        assert len(hooks.keys() & saved.keys()) == count
        for key in hooks.keys() & saved.keys():
            assert saved[key].shape == hooks[key].shape, key
            np.testing.assert_allclose(saved[key], hooks[key], atol=1e-5, err_msg=key)


def dumped(reporting, *lines, **weights):
    head = [f"{key} = Parameter(Tensor({value}), {name!r})" for key, (name, value) in weights.items()]
    write(*lines, head=head)
    reporting("run", "p.opvm", "--input", "x.npy", "--dump", "*", "--output", "y.npz")
    with np.load("y.npz") as saved:
        return {key: saved[key][0, 0] for key in saved if "/" not in key and key != "arr_0"}


def test_each_use_of_a_layer_has_its_own_result(reporting):
    found = dumped(
        reporting, "return Add(Add(Add(x, e), g), e)", e=("embed.weight", 2.0), g=("norm.weight", 10.0)
    )
    assert found == {"embed": 3, "norm": 13, "embed#2": 15}


def test_a_cache_that_is_written_last_is_no_layers_result(reporting):
    lines = "key = Add(x, k)", "y = Add(Add(key, o), z)", "return Depend(y, Assign(c, Neg(Neg(Neg(key))), U))"
    weights = {"k": ("attn.k.weight", 2.0), "o": ("attn.o.weight", 10.0), "z": ("head.weight", 100.0)}
    found = dumped(reporting, *lines, **weights, c=("attn.cache", [[0.0] * 2] * 2))
    assert found == {"attn.k": 3, "attn.o": 13, "attn": 13, "head": 113}


def test_with_lazy_inline_a_fault_is_in_its_own_block(reporting):
    weights = vm.load(HOOKS / "lazy.mindir").parameters
    for value, command in ((np.nan, "run"), (1e6, "precision")):
        weights["layers.1.mlp.up.weight"][0, 0] = value
        vm.save_checkpoint(weights, "w.ckpt")
        found = reporting(command, HOOKS / "lazy.mindir", "--checkpoint", "w.ckpt").json
        assert (found.get("first_overflow") or found["not_finite"]["calls"][0])["layer"] == "layers.1.mlp.up"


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
    done = reporting("run", HOOKS / "lazy.mindir", "--dump", "layers.1.mlp.act", "--output", "y.npz")
    assert "the layers in layers.1.mlp are layers.1.mlp.up, layers.1.mlp.down" in done.err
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


@pytest.mark.parametrize("declared", ["n: int", "n: bool", "n: float32[1]"])
def test_a_scalar_input_is_an_input(reporting, declared):
    lines = "a = Switch(ScalarGt(k, 0), Tensor(1.0), Tensor(2.0))", "return a, ScalarToTensor(k, float32)"
    k = "k: float = TensorToScalar(n)" if "[" in declared else "k = Depend(n, U)"
    Path("p.opvm").write_text("\n ".join([f"version = 1\ndef main({declared}):", k, *lines]))
    assert reporting("verify", "p.opvm").json["warnings"] == []
    Path("p.opvm").write_text(f"version = 1\ndef main({declared}):\n return Depend(Tensor(1.0), n)")
    assert "fix: the export may have lost" in reporting("verify", "p.opvm").out
