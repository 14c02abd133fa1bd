import zlib

import numpy as np
import pytest
from opvm import ops, vm
from opvm.vm.formats import checkpoint, schema
from opvm.vm.values import dtypes
from support.programs import MODELS, assert_gives_recorded_answers, model_path, parsed
from support.values import DATA, assert_same
from support.worked import gives, tensor


@pytest.mark.parametrize("name", MODELS)
def test_an_export_gives_its_recorded_answers(name):
    assert_gives_recorded_answers(vm.load(model_path(name)), name)


@pytest.mark.parametrize("name", MODELS)
def test_an_export_survives_the_text_form(name, tmp_path):
    vm.save(vm.load(model_path(name)), tmp_path / "model.opvm")
    text, program = (tmp_path / "model.opvm").read_text(), vm.load(tmp_path / "model.opvm")
    vm.save(program, tmp_path / "model.opvm")
    assert (tmp_path / "model.opvm").read_text() == text
    assert_gives_recorded_answers(program, name)


def test_the_oldest_encoding_has_its_attributes_on_the_node(tmp_path):
    model = schema.message("Model")
    model.ir_version, model.graph.name = "0.1.0", "g"
    model.graph.input.add(name="g:x", tensor=[{"dims": [1, 2], "data_type": 1}])
    axes = {"name": "value", "ints": [1], "type": 7, "ref_attr_name": "scalar:Tuple[value1,],"}
    model.graph.node.add(output=["axes"], op_type="Constant", attribute=[axes])
    model.graph.node.add(output=["u"], op_type="Constant", attribute=[{"ref_attr_name": "Monad:UMonad"}])
    model.graph.node.add(input=["g:x", "u"], output=["g:1"], op_type="Load")
    keep = {"name": "keep_dims", "i": 1, "type": 9, "ref_attr_name": "scalar:value0"}
    model.graph.node.add(input=["g:1", "axes"], output=["g:2"], op_type="ReduceSum", attribute=[keep])
    model.graph.output.add(name="g:2")
    (tmp_path / "old.mindir").write_bytes(model.SerializeToString())
    gives(vm.load(tmp_path / "old.mindir")(tensor([[1, 2]])), [[3]])


def test_text_programs_of_version_1_open():
    program = vm.load(DATA / "formats/program_v1.opvm")
    y, count, extras = program(tensor([[1] * 20, [2] * 20]))
    assert_same((y, count), (tensor([[190, 190], [380, 380]]), tensor(1, "int64")))
    assert_same(
        extras, (tensor(np.zeros((0, 3)), "int8"), tensor([np.nan, -np.inf]), 1j, None, vm.bool_, "größe")
    )


@pytest.mark.parametrize("dtype", dtypes.ALL, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3), (5, 5)])
def test_a_constant_and_a_parameter_survive_the_text_form_bit_for_bit(dtype, shape, tmp_path):
    value = vm.Tensor(np.random.default_rng(0).standard_normal(shape) * 100 % 99, dtype)
    builder = vm.Builder()
    builder.function("main").returns(
        (value, vm.Parameter(value, name='a "b"\n.0'), vm.Parameter(value, name="U"))
    )
    vm.save(builder.build(), tmp_path / "p.opvm")
    program = vm.load(tmp_path / "p.opvm")
    assert_same(program(), [value] * 3, exact=True)
    assert list(program.parameters) == ['a "b"\n.0', "U"]


def test_names_that_would_clash_in_the_text_are_kept_apart(tmp_path):
    builder = vm.Builder()
    main, helper = builder.function("entry", "Neg", "float32"), builder.function("main", "x")
    w = vm.Parameter(tensor(100), name="Neg")
    helper.returns(helper.call(ops.Add(), *helper.inputs, w, name="lambda"))
    main.returns(main.call(helper, main.call(ops.Neg(), main.inputs[0], name="main")))
    vm.save(builder.build(), tmp_path / "p.opvm")
    gives(vm.load(tmp_path / "p.opvm")(tensor(1), None), 99)


def test_random_ops_draw_by_call_site_and_the_same_after_each_load(tmp_path):
    (tmp_path / "p.opvm").write_text("version = 1\ndef main():\n return UniformReal((4,)), UniformReal((4,))")
    program = vm.load(tmp_path / "p.opvm")
    first, second = program(), program()
    assert len({tuple(draw.tolist()) for draw in (*first, *second)}) == 4
    assert_same(vm.load(tmp_path / "p.opvm")(), first, exact=True)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("y = Neg(z)", "`z` is not defined"),
        ("x = Neg(x)", "`x` is defined twice"),
        ("y = x + 1", "is not allowed"),
        ("y = Neg(x", "never closed"),
        ("a, b = Split(x, output_num=2)", "take each as"),
        ("y = ReduceSum(x, keepdims=True)", "has no attribute `keepdims`"),
        ("y = ReduceSum(x, keep_dims=3)", "`keep_dims` must be a bool"),
        ("y: float32 = Neg(x)", "is not a type"),
        ("import os", "expected `name = Op"),
        ("y = __import__('os').getcwd()", "is not allowed"),
    ],
)
def test_a_mistake_in_a_text_program_is_told_by_line(line, message):
    with pytest.raises(vm.FormatError, match=f"test, line 3: .*{message}"):
        parsed(f"def main(x):\n    {line}\n    return x")


def test_a_checkpoint_keeps_every_dtype_and_shape(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoint, "_PIECE", 16)
    shapes = [(), (0,), (3, 2)]
    saved = {
        f"{d}.{s}": vm.Tensor(np.arange(np.prod(s)).reshape(s) + 1, d).T for d in dtypes.ALL for s in shapes
    }
    vm.save_checkpoint(saved, tmp_path / "a.ckpt")
    loaded = vm.load_checkpoint(tmp_path / "a.ckpt")
    assert list(loaded) == list(saved)
    assert_same(list(loaded.values()), list(saved.values()), exact=True)


def test_a_checkpoint_that_mindspore_wrote_with_a_checksum_opens(tmp_path):
    content = (DATA / "formats/mindspore_crc.ckpt").read_bytes()
    assert zlib.crc32(content[:-17]) == int.from_bytes(content[-10:], "big")
    loaded = vm.load_checkpoint(DATA / "formats/mindspore_crc.ckpt")
    assert_same((loaded["w"], loaded["step"]), (tensor([[1, 2], [3, 4]], "float16"), tensor(7, "int32")))
    (tmp_path / "bad.ckpt").write_bytes(content.replace(b"step", b"stop"))
    with pytest.raises(vm.FormatError, match="checksum"):
        vm.load_checkpoint(tmp_path / "bad.ckpt")


def test_a_checkpoint_that_does_not_fit_lists_all_and_loads_nothing(tmp_path):
    vm.save_checkpoint({"a": tensor([1]), "b": tensor([1, 1])}, tmp_path / "a.ckpt")
    cells = {name: vm.Parameter(tensor([0])) for name in "abc"}
    with pytest.raises(
        vm.FormatError, match=r"'b' is float32\[2\], but must be float32\[1\]\n  'c' is missing"
    ):
        vm.load_checkpoint(tmp_path / "a.ckpt", into=cells)
    gives(cells["a"], [0])


def test_the_text_form_takes_the_spellings_of_python_code():
    program = parsed("def main(x, keep: bool[1]):\n return Split(output_num=2)(ReLU()(x))[-1]")
    assert program(vm.Tensor([1, 2, -3, 4]), vm.Tensor([True])).tolist() == [0, 4]
