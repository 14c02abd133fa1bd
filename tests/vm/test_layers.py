"""Each expected layer is the cell whose source makes the call."""

import pickle

import pytest
from opvm import ops, vm
from opvm.tools.cli import main
from opvm.tools.programs.orders import shuffled
from opvm.vm.layers import block_of, pattern_of
from opvm.vm.names import FunctionName
from support.programs import model_path, parsed
from support.values import DATA

LLAMA = DATA / "exports/llama.mindir"  # examples/llama/export.py, with three layers
PLUMBING = ("Load", "UpdateState", "MakeTuple", "TupleGetItem", "Depend")


def ops_by_layer(program):
    found = {}
    for site in program.sites():
        if site.call.callee.name not in PLUMBING:
            found.setdefault(site.layer, []).append(site.call.callee.name)
    return {layer: sorted(names) for layer, names in found.items()}


def layers(*lines, **parameters):
    head = [f"{name} = Parameter(Tensor([1.0]), {label!r})" for name, label in parameters.items()]
    program = parsed("\n".join([*head, "def main(x):", *(f" {line}" for line in lines)]))
    return {site.call.name: site.layer for site in program.sites()}


@pytest.mark.parametrize(
    "change", [lambda p: p, lambda p: shuffled(p, 3), lambda p: pickle.loads(pickle.dumps(p))]
)
def test_each_call_of_a_decoder_is_in_its_cell(change):
    found = ops_by_layer(change(vm.load(LLAMA)))
    norm = ["Add", "MeanExt", "Mul", "Mul", "Rsqrt", "Square"]
    rotary = ["ChunkView", "Neg", "Concat", "Mul", "Mul", "Add"]
    attention = [
        *rotary * 2,
        *["Reshape", "TransposeView"] * 4,
        "MatMulExt",
        "Muls",
        "Add",
        "Softmax",
        "MatMulExt",
    ]
    for block in (f"model.layers.{i}" for i in range(3)):
        assert found.pop(block) == ["Add", "Add"]
        assert found.pop(f"{block}.input_layernorm") == found.pop(f"{block}.post_attention_layernorm") == norm
        assert found.pop(f"{block}.self_attn") == sorted(attention)
        assert found.pop(f"{block}.mlp") == ["Mul", "SiLU"]
        for name in (*(f"self_attn.{x}" for x in "qkvo"), "mlp.gate", "mlp.up", "mlp.down"):
            assert found.pop(f"{block}.{name}_proj") == ["Dense"]
    shared = found.pop("model.layers")
    assert {"Cos", "Sin", "MaskedFillScalar"} <= set(shared)
    assert found == {"model.embed_tokens": ["Gather"], "model.norm": norm, "lm_head": ["Dense"]}


def test_the_scopes_of_that_decoder_put_every_product_in_the_first_layer():
    scopes = [site.call.scope for site in vm.load(LLAMA).sites() if site.call.callee.name == "Dense"]
    assert len(scopes) == 22 and all("/0-Block/" in scope for scope in scopes)


def test_a_loop_knows_the_parameters_that_it_is_given():
    program = vm.load(DATA / "exports/layers_in_a_loop.mindir")
    assert [s.layer for s in program.sites() if s.call.callee.name == "Dense"] == ["layers.0", "layers.1"]


def test_a_function_that_serves_two_layers_is_in_neither(tmp_path):
    (tmp_path / "p.opvm").write_text(
        'version = 1\na = Parameter(Tensor(1.0), "a.weight")\nb = Parameter(Tensor(1.0), "b.weight")\n'
        "def main(x):\n return f(f(x, a), b)\ndef f(x, w):\n return Mul(x, w)\n"
    )
    assert [site.layer for site in vm.load(tmp_path / "p.opvm").sites()] == ["a", "b", ""]


def test_a_table_that_all_layers_use_does_not_name_their_calls():
    found = layers(
        *("q0 = MatMul(x, a)", "r0 = Mul(q0, cos)", "o0 = MatMul(r0, b)"),
        *("q1 = MatMul(o0, c)", "r1 = Mul(q1, cos)", "o1 = MatMul(r1, d)", "return o1"),
        **dict(zip("abcd", (f"h.{i}.{name}.weight" for i in "01" for name in "qo")), cos="rotary.cos"),
    )
    assert (found["r0"], found["r1"]) == ("h.0", "h.1")


def test_a_weight_names_its_user_through_a_cast_and_a_transpose():
    found = layers("t = Transpose(Cast(w, float16), (0,))", "y = MatMul(x, t)", "return y", w="net.fc.weight")
    assert set(found.values()) == {"net.fc"}


def test_a_training_step_has_its_loss_and_its_updates_named():
    program = vm.load(model_path("train_mlp_sgd"))
    found = ops_by_layer(program)
    assert {"Sub", "Square", "ReduceMean"} <= set(found["loss"])
    assert [site.layer for site in program.sites() if site.call.callee.name == "SGD"] == list("442200")


def test_a_scope_that_names_a_layer_elsewhere_is_not_believed():
    found = layers(
        "h = MatMul(x, a)",
        'wrong = Neg(h) @ "Default/fc3-Dense/Neg-op3"',
        'right = ReLU(wrong) @ "Default/act-ReLU/ReLU-op0"',
        "return MatMul(MatMul(right, b), c)",
        a="fc1.weight",
        b="fc2.weight",
        c="fc3.weight",
    )
    assert (found["wrong"], found["right"]) == ("", "act")


def test_an_error_names_the_true_layer():
    program = vm.load(LLAMA)
    program.parameters["model.layers.2.mlp.up_proj.weight"].assign_value(vm.Tensor([[1.0]]))
    with pytest.raises(ValueError, match=r"= Dense\(.*\)  @ model.layers.2.mlp.up_proj$"):
        program(vm.Tensor([[0] * 4], vm.int32), vm.Tensor([0] * 4, vm.int32))


def test_show_prints_layers_and_a_saved_program_keeps_its_scopes(tmp_path, capsys):
    main(["show", str(LLAMA)])
    shown = capsys.readouterr().out
    assert "  # model.layers.2.mlp.up_proj\n" in shown and "0-Block" not in shown
    main(["show", str(LLAMA), "--scopes"])
    assert "0-Block" in capsys.readouterr().out
    vm.save(program := vm.load(LLAMA), tmp_path / "p.opvm")
    scopes = [[site.call.scope for site in each.sites()] for each in (program, vm.load(tmp_path / "p.opvm"))]
    assert scopes[0] == scopes[1]


def test_a_line_break_in_a_name_stays_in_its_comment(tmp_path):
    vm.save(
        parsed('w = Parameter(Tensor(2.0), "a\\nb.w")\ndef main(x):\n return Mul(x, w)'), tmp_path / "p.opvm"
    )
    assert vm.load(tmp_path / "p.opvm")(vm.Tensor(3.0)).item() == 6


@pytest.mark.parametrize(
    ("layer", "block", "pattern"),
    [
        ("model.layers.12.mlp.0", "model.layers.12", "model.layers.*.mlp.0"),
        ("layer1.0.conv1", "layer1.0", "layer1.*.conv1"),
        ("model.norm", "model.norm", "model.norm"),
    ],
)
def test_blocks_and_patterns(layer, block, pattern):
    assert (block_of(layer), pattern_of(layer)) == (block, pattern)


def test_weights_with_any_names_place_a_training_step():
    found = ops_by_layer(vm.load(DATA / "exports/llm_train.mindir"))
    for block in ("l0", "l1"):  # six products forward and twelve backward, and an update for each weight
        counts = [found[block].count(op) for op in ("MatMul", "Add", "RmsNorm", "RmsNormGrad", "AssignSub")]
        assert counts == [18, 2, 2, 2, 8]
    assert "Gather" in found["table"] and "LogSoftmax" in found[""]


def test_a_cache_and_the_last_sum_of_a_block_are_in_that_block():
    found = ops_by_layer(vm.load(DATA / "exports/llm_decode.mindir"))
    assert "ReshapeAndCache" in found["l0"] and {"ReshapeAndCache", "InnerMoeTokenUnpermute", "Add"} <= set(
        found["l1"]
    )
    assert (found["table"], found["head"], found[""]) == (["Gather"], ["MatMul"], ["Gather", "Gather"])


def test_a_buffer_that_is_named_after_the_first_block_does_not_name_the_calls_of_others():
    found = layers(
        *("q0 = MatMul(x, a)", "r0 = Mul(q0, cos)", "o0 = MatMul(r0, b)"),
        *("q1 = MatMul(o0, c)", "r1 = Mul(q1, cos)", "o1 = MatMul(r1, d)", "return o1"),
        **dict(zip("abcd", (f"h.{i}.{name}.weight" for i in "01" for name in "qo")), cos="h.0.rotary.weight"),
    )
    assert (found["r0"], found["r1"]) == ("h.0", "h.1")


def test_what_follows_the_input_of_a_block_is_in_that_block():
    found = layers(
        *("s0 = Add(x, MatMul(x, a))", "t = Neg(s0)", "return Add(s0, MatMul(t, b))"),
        a="h.0.fc.weight",
        b="h.1.fc.weight",
    )
    assert (found["s0"], found["t"]) == ("h.0", "h.1")


def test_a_scope_that_a_user_wrote_wins():
    found = layers('h = Mul(x, w) @ "my/encoder"', "y = Mul(h, v)", "return y", w="fc.weight", v="out.weight")
    assert found == {"h": "my/encoder", "y": "out"}


def test_an_input_that_also_gets_an_activation_is_no_parameter():
    lines = "h = MatMul(MatMul(x, f(w)), v)", "return f(h)\ndef f(t):", "square = Mul(t, t)", "return square"
    assert layers(*lines, w="enc.weight", v="dec.weight")["square"] == ""


def test_a_built_program_knows_the_parameters_that_a_function_is_given():
    builder = vm.Builder()
    main, f = builder.function("main", "x"), builder.function("f", "x", "w")
    f.returns(f.call(ops.Mul(), *f.inputs))
    main.returns(main.call(FunctionName("f"), main.inputs[0], vm.Parameter(vm.Tensor(2.0), "fc.weight")))
    assert [site.layer for site in builder.build().sites()] == ["fc", "fc"]


def test_a_function_that_serves_all_blocks_names_none_of_them():
    program = vm.load(DATA / "exports/hooks/lazy.mindir")
    products = [site.layer for site in program.sites() if site.call.callee.name == "MatMul"]
    assert products == ["head", "layers.*.mlp.up", "layers.*.mlp.down"]
