import copy
import pickle
import re
import shutil
import zlib

import numpy as np
import pytest
from opvm import ops, vm
from opvm.vm.formats import checkpoint, schema
from opvm.vm.formats.checkpoint import update_entries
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


def test_a_write_to_a_plain_tensor_of_a_network_lasts(tmp_path):
    """The export of `self.z = Tensor([1., 2.])`, `c` rounds of `assign_add(self.z, x)`, and `self.z * x`."""
    program = vm.load(DATA / "formats/written_constant.mindir")
    vm.save_checkpoint({"other": tensor(1)}, tmp_path / "net.ckpt")
    vm.load_checkpoint(tmp_path / "net.ckpt", into=program.parameters)
    for expected in ([210, 220], [410, 420]):
        gives(program(tensor([10, 10]), vm.Tensor(2)), expected)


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
        ("y = ReduceSum(keep_dims=True)(x, keep_dims=False)", "written once"),
        ("y: float16[2] = Tensor([1.5, 2.5])", r"`y` must be float16\[2\], but got float32\[2\]"),
        ("y: int = 1.5", "`y` must be int"),
        ("y = {1: 2, 1: 3}", "one key twice"),
        ("y = Tensor([300], int8)", "int8 cannot hold the value 300"),
        ("y = Tensor([[0], [-1]], uint64)", "uint64 cannot hold the value -1"),
        ("y = Tensor(1.7, int32)", "int32 cannot hold the value 1.7"),
        ("y = Tensor([nan], int32)", "int32 cannot hold the value nan"),
        ("y = Tensor([2], bool_)", "bool cannot hold the value 2"),
        ("y = Tensor([1e6], float16)", "float16 cannot hold"),
        ("y = Tensor([1e-9], float16)", "float16 cannot hold"),
        ("y = Tensor(1e39)", "float32 cannot hold"),
        ("y = Tensor([1j], float32)", "float32 cannot hold"),
        ("y = Tensor([9007199254740993, 1.0], int64)", "int64 cannot hold"),
        ("y = 1e400", "beyond the range"),
        ("import os", "expected `name = Op"),
        ("y = __import__('os').getcwd()", "is not allowed"),
    ],
)
def test_a_mistake_in_a_text_program_is_reported_by_line(line, message):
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
    parameters = {name: vm.Parameter(tensor([0])) for name in "abc"}
    with pytest.raises(
        vm.FormatError, match=r"'b' is float32\[2\], but must be float32\[1\]\n  'c' is missing"
    ):
        vm.load_checkpoint(tmp_path / "a.ckpt", into=parameters)
    gives(parameters["a"], [0])


def test_the_text_form_takes_the_spellings_of_python_code():
    program = parsed("def main(x, keep: bool[1]):\n return Split(output_num=2)(ReLU()(x))[-1]")
    assert program(vm.Tensor([1, 2, -3, 4]), vm.Tensor([True])).tolist() == [0, 4]


@pytest.mark.parametrize(
    "text",
    [
        "def main(x: float32[2]) -> int8[7]:\n return Neg(x)",
        "def main(x: float32[2]) -> int8[7]:\n return x",
        "def main(x: float32[2]) -> int8[2]:\n y: float32[2] = Neg(x)\n return y",
        "def main(x: float32[2]):\n y: int8[2] = x\n return y",
        "def main(x: float32[2]):\n y: float32[3] = (x, x)[0]\n return y",
    ],
)
def test_no_declared_type_is_ignored(text):
    assert [finding.kind for finding in vm.verify(parsed(text))] == ["type"]
    assert not vm.verify(parsed(re.sub(r"int8\[\d\]|float32\[3\]", "float32[2]", text)))


def test_a_checkpoint_that_overflows_the_parameters_is_refused(tmp_path):
    vm.save_checkpoint({"w": tensor([1, 7e4])}, tmp_path / "a.ckpt")
    parameters = {"w": tensor([0, 0], "float16")}
    with pytest.raises(vm.FormatError, match="cannot hold its value 70000"):
        vm.load_checkpoint(tmp_path / "a.ckpt", into=parameters)
    gives(parameters["w"], [0, 0], "float16")


def constant_program(value):
    w = vm.Parameter(np.full(20, value), name="w")
    return vm.trace(lambda: w.max())


@pytest.mark.parametrize("names", [("net.v1", "net.v2"), ("net", "net.opvm"), ("net.opvm", "net.txt")])
def test_saving_a_program_leaves_the_weights_of_another(names, tmp_path):
    for value, name in enumerate(names * 2):
        vm.save(constant_program(value), tmp_path / name)
    assert [vm.load(tmp_path / name)().item() for name in names] == [2, 3]
    assert len(list(tmp_path.iterdir())) == 4


@pytest.mark.parametrize("keep", [shutil.copy, shutil.move])
def test_a_program_that_was_copied_or_renamed_keeps_its_weights(keep, tmp_path):
    vm.save(constant_program(1), tmp_path / "net.opvm")
    keep(tmp_path / "net.opvm", tmp_path / "best.opvm")
    vm.save(constant_program(2), tmp_path / "net.opvm")
    assert [vm.load(tmp_path / name)().item() for name in ("best.opvm", "net.opvm")] == [1, 2]


@pytest.mark.parametrize("name", ["a.onnx", "a.NPZ", "a.mindir"])
def test_nothing_is_saved_under_the_name_of_another_format(name, tmp_path):
    program = constant_program(1)
    with pytest.raises(ValueError, match=r"suffix \.opvm"):
        vm.save(program, tmp_path / name)
    with pytest.raises(ValueError, match=r"suffix \.ckpt"):
        vm.save_checkpoint(program.parameters, tmp_path / name)
    assert not list(tmp_path.iterdir())


NOISY_COUNTER = """version = 1
total = Parameter(Tensor(0))
def main():
    return AssignAdd(total, 1, U), UniformReal((3,)), UniformReal((3,), seed=5)
"""


@pytest.fixture
def noisy_counter(tmp_path):
    (tmp_path / "p.opvm").write_text(NOISY_COUNTER)
    return vm.load(tmp_path / "p.opvm")


def test_set_seed_restarts_the_ops_of_a_loaded_program_that_have_no_seed(noisy_counter):
    draws = []
    for seed in (1, 2, 1):
        vm.set_seed(seed)
        draws.append([each.tolist() for each in noisy_counter()[1:]])
    unseeded, seeded = zip(*draws)
    assert unseeded[0] == unseeded[2] != unseeded[1] and seeded[0] != seeded[2]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda program: pickle.loads(pickle.dumps(program))])
def test_a_copy_of_a_program_continues_from_the_same_state_by_itself(clone, noisy_counter):
    noisy_counter()
    twin = clone(noisy_counter)
    assert_same([twin(), twin()], [noisy_counter(), noisy_counter()], exact=True)
    assert twin.parameters["total"].item() == noisy_counter.parameters["total"].item() == 3


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda program: pickle.loads(pickle.dumps(program))])
@pytest.mark.parametrize("name", MODELS)
def test_a_copy_of_an_export_gives_its_recorded_answers(clone, name):
    assert_gives_recorded_answers(clone(vm.load(model_path(name))), name)


def test_pickled_programs_of_version_1_open():
    program = pickle.loads((DATA / "formats/program_v1.pickle").read_bytes())
    count, *noise = program()
    assert count.item() == 2 and [each.shape for each in noise] == [(3,), (3,)]


def test_a_checkpoint_does_not_replace_the_weights_of_a_program(tmp_path):
    vm.save(constant_program(1), tmp_path / "net.opvm")
    with pytest.raises(ValueError, match=r"holds the weights of .*net\.opvm"):
        vm.save_checkpoint({"w": tensor(2)}, tmp_path / "net.weights.ckpt")


def test_an_update_adds_the_entries_that_a_checkpoint_lacks(tmp_path):
    vm.save_checkpoint({"a": tensor(1)}, tmp_path / "net.ckpt")
    update_entries({"b": tensor(2)}, tmp_path / "net.ckpt")
    assert {name: x.item() for name, x in vm.load_checkpoint(tmp_path / "net.ckpt").items()} == {
        "a": 1,
        "b": 2,
    }


@pytest.mark.parametrize("values", [[1e6, 1], [1e-9, 3e-10]])
def test_weights_that_overflow_or_vanish_in_their_parameter_are_refused(values, tmp_path):
    w = vm.Parameter(tensor([1, 2], "float16"), name="w")
    vm.save_checkpoint({"w": tensor(values)}, tmp_path / "net.ckpt")
    with pytest.raises(vm.FormatError):
        vm.load_checkpoint(tmp_path / "net.ckpt", into={"w": w})
    with pytest.raises(ValueError, match="cannot hold"):
        w.set_data(tensor(values))
    gives(w, [1, 2], "float16")


def test_a_text_that_was_saved_while_its_op_was_unknown_runs():
    """Its attributes follow its arguments. Equal keys give the mean of the values that the mask leaves."""
    program = vm.load(DATA / "formats/unknown_attention_v1.opvm")
    values = np.arange(5, dtype=np.float16)[:, None].repeat(16, 1)[None, None]
    q, k = np.ones((1, 2, 5, 16), np.float16), np.ones((1, 1, 5, 16), np.float16)
    y = program(*map(vm.Tensor, (q, k, values, np.triu(np.ones((5, 5), np.uint8), 1))))
    assert y.asnumpy()[0, :, :, 0].tolist() == [[0, 0.5, 1, 1.5, 2]] * 2


def test_such_a_text_may_have_any_attribute_that_mindspore_keeps_for_itself():
    program = vm.load(DATA / "formats/unknown_sparse_v1.opvm")
    rows, columns = tensor([0, 2, 2, 4, 6, 8], "int32"), tensor([0, 1] * 4, "int32")
    gives(program(rows, columns, tensor([*range(8)])), [[1], [0], [5], [9], [13]])


def test_such_a_text_may_compute_an_attribute_that_follows_the_arguments():
    program = parsed('def main(x, n):\n    y = BroadcastTo(x, MakeTuple(n)) @ "a"\n    return y')
    gives(program(tensor([7]), 2), [7, 7])


def test_such_a_text_reads_the_overflow_of_the_values_that_its_status_depends_on():
    program = parsed('def main(s, g):\n    y = NPUGetFloatStatusV2(Depend(s, g)) @ "a"\n    return y')
    assert [program(tensor([0] * 8, "int32"), tensor([g])).tolist()[0] for g in (1, np.inf)] == [0, 1]


@pytest.mark.parametrize("call", ["ReduceSum(x, keepdims=True)", "SumExt(x, keepdim=True)"])
def test_a_keyword_that_was_meant_for_the_op_is_not_ignored_beside_a_scope(call):
    with pytest.raises(vm.FormatError, match="has no attribute `keepdim"):
        parsed(f'def main(x):\n    y = {call} @ "a"\n    return y')
