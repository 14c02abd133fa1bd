import copy
import json
import os
import pickle
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.cli import main
from opvm.vm.formats import payloads
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support.programs import assert_gives_recorded_answers, model_path
from support.values import DATA

EMBEDDING = "model.embed_tokens.weight"
NESTED = '{"model_type": "llava", "text_config": {"tie_word_embeddings": false}}'


@pytest.fixture(autouse=True, params=["read", "mapped"])
def in_a_folder(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "mapped":
        monkeypatch.setattr(payloads, "_SMALLEST_MAPPED", 1)


def zeros(*names, shape=(2,), dtype=vm.float32):
    return {name: vm.Parameter(vm.Tensor(np.zeros(shape), dtype), name) for name in names}


def values(tensors):
    return {name: x.astype(vm.float32).tolist() for name, x in tensors.items()}


def write(path="w.safetensors", notes=None, **arrays):
    save_file({name: np.float32(value) for name, value in arrays.items()}, str(path), notes)


def write_by_hand(header, data):
    text = json.dumps(header).encode()
    with open("w.safetensors", "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text + data)


def test_a_file_that_mindspore_wrote():
    found = vm.load_checkpoint(DATA / "formats/mindspore_crc.safetensors")
    assert {name: (x.dtype, x.tolist()) for name, x in found.items()} == {
        "w": (vm.float32, [[1.5, 2], [3, 4]]),
        "h": (vm.float16, [1.5, -2]),
        "n": (vm.int32, 3),
        "q": (vm.qint4x2, [[0x21, -1]]),
    }


def test_a_wrong_checksum_is_refused():
    write(notes={"crc_num": "1"}, a=[1, 2])
    with pytest.raises(vm.FormatError, match="checksum"):
        vm.load_checkpoint("w.safetensors")


@pytest.mark.parametrize(
    "dtype", ["bool", "uint16", "int64", "bfloat16", "float64", "float8_e4m3fn", "qint4x2"]
)
def test_a_round_trip_keeps_dtypes_and_shapes(dtype):
    made = {"matrix": [[1, 0, 1], [0, 0, 1]], "scalar": 1, "empty": np.zeros((0, 2))}
    tensors = {name: vm.Tensor(value, vm.dtype(dtype)) for name, value in made.items()}
    vm.save_checkpoint(tensors, "w.safetensors")
    found = vm.load_checkpoint("w.safetensors")
    assert found.keys() == tensors.keys() and all(found[name].value_equal(x) for name, x in tensors.items())


def test_the_library_reads_a_saved_transpose_in_its_own_order():
    vm.save_checkpoint({"t": ops.Transpose()(vm.Tensor([[1, 2], [3, 4]]), (1, 0))}, "w.safetensors")
    assert load_file("w.safetensors")["t"].tolist() == [[1, 3], [2, 4]]


def test_a_dtype_that_the_format_lacks_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(ValueError, match="'a' is complex128"):
        vm.save_checkpoint(zeros("a", dtype=vm.complex128), "w.safetensors")
    assert not list(tmp_path.iterdir())


def test_shards_and_their_index(tmp_path):
    tensors = {name: vm.Tensor([float(i)] * size) for i, (name, size) in enumerate(zip("abcd", (1, 1, 5, 2)))}
    vm.save_checkpoint(tensors, "shards", shard_bytes=8)
    index = json.loads((tmp_path / "shards/model.safetensors.index.json").read_text())
    assert index["weight_map"] == {k: f"model-0000{i}-of-00003.safetensors" for k, i in zip("abcd", "1123")}
    for path in ("shards", "shards/model.safetensors.index.json"):
        assert values(vm.load_checkpoint(path)) == values(tensors)
    (tmp_path / "shards/model-00002-of-00003.safetensors").rename(tmp_path / "blob")
    with pytest.raises(vm.FormatError, match=r"00002-of-00003.safetensors: No such file"):
        vm.load_checkpoint("shards")
    (tmp_path / "shards/model-00002-of-00003.safetensors").symlink_to("../blob")  # as in a download cache
    assert values(vm.load_checkpoint("shards")) == values(tensors)


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        ('{"weight_map": {"a": "../w.safetensors"}}', "no file of this folder"),
        ('{"weight_map": {"b": "w.safetensors"}}', "'b' is said to be in w.safetensors, but is not"),
        ("[]", "no `weight_map`"),
        ('{\n"weight_map"', "line 2: it is not JSON"),
    ],
)
def test_a_bad_index(tmp_path, index, cause):
    write(a=[1, 2])
    (tmp_path / "w.safetensors.index.json").write_text(index)
    with pytest.raises(vm.FormatError, match=cause):
        vm.load_checkpoint("w.safetensors.index.json")


def test_a_folder_must_say_which_files_belong_together():
    with pytest.raises(vm.FormatError, match=r"folder with no .safetensors"):
        vm.load_checkpoint(".")
    write(a=[1, 2])
    assert values(vm.load_checkpoint(".")) == {"a": [1, 2]}
    write("adapter.safetensors", a=[3, 4])
    with pytest.raises(vm.FormatError, match=r"give one of adapter.safetensors, w.safetensors"):
        vm.load_checkpoint(".")


@pytest.mark.parametrize("length", [0, 5, 20, -1])
def test_a_file_that_is_cut_short(tmp_path, length):
    write(a=[1, 2])
    (tmp_path / "cut.safetensors").write_bytes((tmp_path / "w.safetensors").read_bytes()[:length])
    with pytest.raises(vm.FormatError, match=r"cut.safetensors: this is (not a complete|an empty)"):
        vm.load_checkpoint("cut.safetensors")


def test_the_output_layer_shares_the_embedding_only_if_the_configuration_says_so(tmp_path):
    write(**{EMBEDDING: [1, 2]})
    into = zeros(EMBEDDING, "lm_head.weight")
    for config in (None, '{"tie_word_embeddings": false}', '{"lr": 0.1}', NESTED):
        if config:
            (tmp_path / "config.json").write_text(config)
        with pytest.raises(vm.FormatError, match=r"'lm_head.weight' is missing"):
            vm.load_checkpoint("w.safetensors", into)
    (tmp_path / "config.json").write_text('{"tie_word_embeddings": true}')
    vm.load_checkpoint("w.safetensors", into)
    ops.AssignAdd()(into[EMBEDDING], vm.Tensor([1.0, 1.0]))
    assert values(into) == {EMBEDDING: [2, 3], "lm_head.weight": [1, 2]}


def test_a_duplicate_that_the_metadata_names_is_tied_and_can_be_renamed():
    write(notes={"b": "a", "format": "pt"}, a=[1, 2])
    vm.load_checkpoint("w.safetensors", into := zeros("net.a", "net.b"), rename={"^": "net."})
    assert values(into) == {"net.a": [1, 2], "net.b": [1, 2]}


def test_rules_apply_in_order_and_may_swap_or_tie():
    write(a=[1, 2], b=[3, 4])
    vm.load_checkpoint("w.safetensors", into := zeros("a", "b"), rename={"a": "t", "b": "a", "t": "b"})
    assert values(into) == {"a": [3, 4], "b": [1, 2]}
    vm.load_checkpoint("w.safetensors", into := zeros("a", "a2"), rename={"(a)": r"\g<1>2"})
    assert values(into) == {"a": [1, 2], "a2": [1, 2]}


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"[ab]": "c"}, "both become 'c'"),
        ({"z": "a"}, "renames nothing"),
        ({"(": ""}, "no regular expression"),
    ],
)
def test_a_bad_rule(rule, cause):
    write(a=[1, 2], b=[3, 4])
    with pytest.raises(ValueError, match=cause):
        vm.load_checkpoint("w.safetensors", zeros("a"), rename=rule)


def test_an_error_lists_what_is_missing_and_left_over_and_a_part_loads_on_request():
    write(a=[1, 2], gamma=[3, 4])
    into = zeros("a", "weight")
    with pytest.raises(vm.FormatError, match=r"'weight' is missing\n  left over in the file \(1\): gamma"):
        vm.load_checkpoint("w.safetensors", into)
    assert values(into) == {"a": [0, 0], "weight": [0, 0]}
    vm.load_checkpoint("w.safetensors", into, partial=True)
    assert values(into) == {"a": [1, 2], "weight": [0, 0]}
    with pytest.raises(vm.FormatError, match="'other' is missing"):  # an empty part is a mistake
        vm.load_checkpoint("w.safetensors", zeros("other"), partial=True)


def test_a_value_that_the_parameter_cannot_hold_is_refused():
    write(a=[1, 1e6])
    with pytest.raises(vm.FormatError, match="cannot hold"):
        vm.load_checkpoint("w.safetensors", zeros("a", dtype=vm.float16))


def test_a_tensor_that_is_not_aligned():
    header = {"a": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}
    header["b"] = {"dtype": "F32", "shape": [2], "data_offsets": [1, 9]}
    for padding in ("", "x"):
        write_by_hand(header | {"__metadata__": {"": padding}}, b"\7" + np.float32([1, 2]).tobytes())
        found = vm.load_checkpoint("w.safetensors")
        assert values(found) == {"a": [7], "b": [1, 2]} and (found["b"] * 2).tolist() == [2, 4]


@pytest.fixture(params=[vm.bfloat16, vm.float32], ids=repr)
def table(request):
    """A float32 parameter of 4 MB, whose row `i` is all `i % 256`, from a file of either dtype."""
    rows = np.arange(4096).repeat(256).reshape(4096, 256) % 256
    vm.save_checkpoint({"t": vm.Tensor(rows, request.param)}, "w.safetensors")
    vm.load_checkpoint("w.safetensors", into := zeros("t", shape=rows.shape))
    return into["t"]


def allocated(job):
    """The bytes that are still held after `job`, and the most that were."""
    job()  # imports and plans
    tracemalloc.start()
    try:
        result = job()
        return *tracemalloc.get_traced_memory(), result
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "lookup",
    [
        lambda t, i: ops.Gather()(ops.Load()(t, vm.U), i, 0),
        lambda t, i: ops.Embedding()(i, t),
        lambda t, i: ops.IndexSelect()(t, 0, i),
        lambda t, i: ops.EmbeddingLookup()(t, i, 0),
    ],
)
def test_a_lookup_reads_only_its_rows(table, lookup):
    held = table._held
    _, most, rows = allocated(lambda: lookup(table, vm.Tensor([3, 300])))
    assert rows.dtype is vm.float32 and rows.tolist() == [[3] * 256, [44] * 256]
    assert most < table.nbytes / 10 and table._held is held


def test_a_row_keeps_no_converted_copy_of_its_table(table):
    kept, _, row = allocated(lambda: table[300])
    assert row.tolist() == [44] * 256 and kept < table.nbytes / 10


@pytest.mark.parametrize("dtype", [vm.float32, vm.float64])
@pytest.mark.parametrize("count", [2, 5000])
def test_a_file_that_is_overwritten_in_place_is_noticed(dtype, count, monkeypatch):
    monkeypatch.setattr(payloads, "_SMALLEST_MAPPED", 1)
    write(a=np.ones(5000))
    write("new.safetensors", a=np.zeros(count))
    os.utime("w.safetensors", (0, 0))
    vm.load_checkpoint("w.safetensors", into := zeros("a", shape=(5000,), dtype=dtype))
    shutil.copyfile("new.safetensors", "w.safetensors")
    with pytest.raises(vm.FormatError, match=r"w\.safetensors: it has changed"):
        ops.Neg()(into["a"])


def test_a_product_keeps_no_widened_copy(table):
    y = ops.Dense()(vm.Tensor(np.ones(256, np.float32)), table)
    assert y.tolist()[:3] == [0, 256, 512]
    for tensor in (table, copy.deepcopy(table)):
        assert "_array" not in vars(tensor) or not tensor._array.flags.owndata
    assert pickle.loads(pickle.dumps(table)).value_equal(table)


def test_a_write_changes_neither_the_file_nor_an_earlier_load(table, tmp_path):
    content, old = (tmp_path / "w.safetensors").read_bytes(), ops.Load()(table, vm.U)
    ops.ScatterAdd()(table, vm.Tensor([1]), vm.Tensor(np.full((1, 256), 0.001, np.float32)))
    table[2] = 9
    assert table[:3, 0].tolist() == [0, np.float32(1.001), 9] and old[:3, 0].tolist() == [0, 1, 2]
    assert (tmp_path / "w.safetensors").read_bytes() == content
    vm.save_checkpoint({"t": table}, "w.safetensors")
    assert old[:3, 0].tolist() == [0, 1, 2]


def test_a_failed_run_leaves_the_weights_on_disk(table):
    builder, held = vm.Builder(), table._held
    main = builder.function("main")
    main.returns(main.call(ops.Gather(), main.call(ops.AssignAdd(), table, table), vm.Tensor([9999]), 0))
    with pytest.raises(IndexError):
        builder.build()()
    assert table._held is held


def test_the_external_data_of_an_export_is_not_copied():
    program = vm.load(model_path("infer_external_data"))
    assert_gives_recorded_answers(program, "infer_external_data")
    assert any(not x._array.flags.writeable for x in program.parameters.values())


def test_a_run_updates_its_own_file_and_keeps_the_rest(tmp_path, capsys):
    (tmp_path / "p.opvm").write_text(
        "version = 1\na = Parameter(Tensor([0.0]))\nb = Parameter(Tensor([0.0]))\n"
        "def main():\n return AssignAdd(a, b, U)\n"
    )
    write(notes={"b": "a", "note": "kept"}, a=[1], other=[5])
    command = ["run", "p.opvm", "--checkpoint", "w.safetensors", "--save-checkpoint", "w.safetensors"]
    assert main(command) == 0 and "b is tied to a" in capsys.readouterr().out
    assert values(vm.load_checkpoint("w.safetensors")) == {"a": [2], "b": [1], "other": [5]}
    with safe_open("w.safetensors", "numpy") as file:
        assert file.metadata()["note"] == "kept"
    assert main([*command, "--rename", "other=c"]) == 2 and "other names" in capsys.readouterr().err
    assert main([*command[:3], ".", *command[4:]]) == 2 and "is an input" in capsys.readouterr().err
    assert main([*command[:2], "--partial"]) == 2 and "go with --checkpoint" in capsys.readouterr().err


def program(*names, body="AssignAdd(a, a, U)"):
    head = "".join(f"{name.replace('.', '_')} = Parameter(Tensor([1.0]), {name!r})\n" for name in names)
    Path("p.opvm").write_text(f"version = 1\n{head}def main():\n return {body}\n")
    return ["run", "p.opvm"]


def test_a_head_that_the_file_has_is_never_replaced_by_the_embedding():
    Path("config.json").write_text('{"model_type": "llama"}')
    write(**{EMBEDDING: [1, 2]})
    vm.load_checkpoint("w.safetensors", into := zeros(EMBEDDING, "net.lm_head.weight"))
    assert values(into)["net.lm_head.weight"] == [1, 2]
    write(**{EMBEDDING: [1, 2], "lm_head.weight": [7, 8]})
    with pytest.raises(
        vm.FormatError, match=r"left over in the file \(1\): lm_head.weight\n  `rename` gives"
    ):
        vm.load_checkpoint("w.safetensors", into)


def test_an_error_shows_what_the_rules_made_and_what_is_left_over():
    write(a=[1, 2], b=[3, 4])
    with pytest.raises(vm.FormatError, match=r": c \(was a\), b\n  `rename` gives an entry to another name$"):
        vm.load_checkpoint("w.safetensors", zeros("d"), rename={"a": "c"}, partial=True)
    with pytest.raises(vm.FormatError, match=r"must be float32\[3\]\n  left over in the file \(1\): b$"):
        vm.load_checkpoint("w.safetensors", zeros("a", shape=(3,)))


def test_a_pattern_may_come_twice(capsys):
    write(w=[3])
    rules = ["--rename", "^=a.", "--rename", "^=b."]
    assert main([*program("b.a.w", body="b_a_w"), "--checkpoint", "w.safetensors", *rules]) == 0
    assert "float32[1]  3" in capsys.readouterr().out


def test_mistakes_in_python_are_named():
    write(a=[1, 2])
    with pytest.raises(TypeError, match="`rename` must be a dict"):
        vm.load_checkpoint("w.safetensors", zeros("a"), rename=["a=b"])
    with pytest.raises(ValueError, match="`shard_bytes` must be a positive number"):
        vm.save_checkpoint(zeros("a"), "shards", shard_bytes="5GB")
    with pytest.raises(ValueError, match="keeps the name '__metadata__'"):
        vm.save_checkpoint(zeros("__metadata__"), "w.safetensors")
    with pytest.raises(ValueError, match=r"the suffix \.ckpt or \.safetensors"):
        vm.save_checkpoint(zeros("a"), "w.pt")


def test_shards_need_their_index():
    vm.save_checkpoint(zeros("a", "b"), "shards", shard_bytes=8)
    with pytest.raises(vm.FormatError, match="one shard of several; give their folder"):
        vm.load_checkpoint("shards/model-00001-of-00002.safetensors", zeros("a", "b"))
    with pytest.raises(ValueError, match="would be taken for the shards"):
        vm.save_checkpoint(zeros("a"), "shards/model.safetensors")
    Path("shards/model.safetensors.index.json").unlink()
    with pytest.raises(vm.FormatError, match="lack their index"):
        vm.load_checkpoint("shards")


def test_shards_replace_only_those_of_the_same_model():
    vm.save_checkpoint(zeros("a", "b"), "shards", shard_bytes=8)
    with pytest.raises(ValueError, match=r"holds other weights \(b\)"):
        vm.save_checkpoint(zeros("a"), "shards", shard_bytes=8)
    vm.save_checkpoint(zeros("a", "b"), "shards", shard_bytes=16)
    assert [file.name for file in Path("shards").glob("*.safetensors")] == [
        "model-00001-of-00001.safetensors"
    ]


def test_a_programs_weights_are_one_file_that_no_save_replaces():
    vm.save_checkpoint(zeros("a"), ".", shard_bytes=8)
    text = 'version = 1\nweights = "{}"\ndef main():\n return stored("a", float32[2])\n'
    Path("p.opvm").write_text(text.format("model.safetensors.index.json"))
    with pytest.raises(vm.FormatError, match="is an index"):
        vm.load("p.opvm")
    Path("p.opvm").write_text(text.format("model-00001-of-00001.safetensors"))
    with pytest.raises(ValueError, match="holds the weights of"):
        vm.save_checkpoint(zeros("a"), ".", shard_bytes=8)


def test_a_run_saves_shards_into_a_folder_but_not_over_its_input(capsys):
    assert main([*program("a"), "--save-checkpoint", "out/"]) == 0
    assert main([*program("a"), "--checkpoint", "out", "--save-checkpoint", "out"]) == 2
    assert "is an input" in capsys.readouterr().err and values(vm.load_checkpoint("out")) == {"a": [2]}


def test_an_update_that_cannot_be_written_is_refused_before_the_run(capsys):
    header = {"a": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}
    write_by_hand(header | {"s": {"dtype": "F8_E8M0", "shape": [4], "data_offsets": [4, 8]}}, bytes(8))
    assert main([*program("a"), "--checkpoint", "w.safetensors", "--save-checkpoint", "w.safetensors"]) == 2
    assert "output 0" not in capsys.readouterr().out


def test_an_update_of_a_part_adds_no_parameter_that_stayed_as_it_was():
    write(a=[3])
    files = ["--checkpoint", "w.safetensors", "--save-checkpoint", "w.safetensors"]
    assert main([*program("a", "base"), *files, "--partial"]) == 0
    assert values(vm.load_checkpoint("w.safetensors")) == {"a": [6]}
