import contextlib
import io
import shutil
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from opvm import vm
from opvm.tools.cli import main
from opvm.vm.formats import schema
from support.programs import EXAMPLES, model_path
from support.worked import gives, tensor

PROGRAM = """version = 1
w = Parameter(Tensor([1.0, 1.0]))
idle = Parameter(Tensor(0))
def main(x: float32[-1, 2], n: int32[()]):
    return Mul(x, AssignAdd(w, w, U)), (n, 7)
"""
X = np.array([[1, 2], [3, 4]])


@pytest.fixture
def opvm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.opvm").write_text(PROGRAM)
    np.save("n.npy", 5)

    def run(command):
        status = main(command.split() if isinstance(command, str) else list(map(str, command)))
        return status, "".join(capsys.readouterr())

    return run


def test_the_loss_of_the_example_falls(opvm):
    digits = EXAMPLES / "digits"
    status, text = opvm(
        ["run", digits / "train_step.mindir", "--input", digits / "digits.npz", "--steps", 30]
    )
    losses = [float(line.split()[-1]) for line in text.splitlines() if "output 0" in line]
    assert status == 0 and losses[0] == pytest.approx(np.log(10), abs=0.1) and losses[-1] < losses[0] / 2


@pytest.mark.parametrize(
    "x", [X.astype(np.float32), X.astype(">f8"), np.asfortranarray(X), X.astype(np.uint8)]
)
@pytest.mark.parametrize("how", ["x.npy n.npy", "named.npz", "ordered.npz"])
def test_arrays_work_as_people_save_them(opvm, x, how):
    np.save("x.npy", x), np.savez("named.npz", n=5, x=x), np.savez_compressed("ordered.npz", x, 5.0)
    assert opvm(f"run p.opvm --input {how}") == (
        0,
        "output 0: float32[2, 2]  2 4 6 8\noutput 1: int32[]  5\n"
        "output 2: int  7\nparameters changed: 1 of 2 (w)\n",
    )


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": X}, "takes 2 inputs (x: float32[?, 2], n: int32[]), but in.npz gave 1"),
        ({"x": X, "m": 1}, "by these names or unnamed, but in.npz has x, m"),
        ({"x": X.ravel(), "n": 1}, "`x` must be float32[?, 2], but has the shape (4,)"),
        ({"x": X, "n": 2**31}, "cannot hold its value 2147483648"),
        ({"x": X, "n": 1.5}, "cannot hold its value 1.5"),
        ({"x": X * 1e300, "n": 1}, "cannot hold its value 1e+300"),
        ({"x": X, "n": np.array(None)}, "never unpickles"),
    ],
)
def test_a_wrong_input_gets_a_message_with_what_was_expected(opvm, arrays, message):
    np.savez("in.npz", **arrays)
    status, text = opvm("run p.opvm --input in.npz")
    assert status == 2 and message in text


@pytest.mark.parametrize("mode", ["kbk", "graph"])
def test_steps_carry_the_state_from_one_checkpoint_to_another(opvm, mode):
    np.save("x.npy", X)
    vm.save_checkpoint({"w": tensor([1, 10]), "idle": vm.Tensor(0), "moments.w": tensor([0])}, "a.ckpt")
    flags = f"--steps 3 --checkpoint a.ckpt --save-checkpoint b.ckpt --output out.npz --mode {mode}"
    status, text = opvm(f"run p.opvm --input x.npy n.npy {flags}")
    assert status == 0 and "not used by the program (moments.w)" in text
    gives(vm.load_checkpoint("b.ckpt")["w"], [8, 80])
    with np.load("out.npz") as saved:
        assert [array.tolist() for array in saved.values()] == [[[8, 160], [24, 320]], 5, 7]


def test_without_inputs_it_says_that_they_are_random_and_repeats_itself(opvm):
    assert opvm("run p.opvm") == opvm("run p.opvm")
    assert opvm("run p.opvm")[1].startswith("inputs: random")


def test_a_profile_counts_the_calls_of_each_op(opvm):
    rows = [line.split()[:2] for line in opvm("run p.opvm --steps 4 --profile")[1].splitlines()]
    assert ["Mul", "4"] in rows and ["MakeTuple", "8"] in rows


def test_what_show_prints_can_be_run(opvm, tmp_path):
    (tmp_path / "shown.opvm").write_text(opvm("show p.opvm")[1])
    assert opvm("show p.opvm --output saved.opvm") == (0, "")
    assert opvm("run shown.opvm") == opvm("run saved.opvm") == opvm("run p.opvm")


def test_a_missing_file_is_named(opvm):
    assert opvm("run nothing.mindir") == (2, "opvm: nothing.mindir: No such file or directory\n")


def test_an_output_that_is_no_array_keeps_its_place(opvm, tmp_path):
    (tmp_path / "q.opvm").write_text("version = 1\ndef main():\n return U, Tensor(1.5, bfloat16)")
    assert opvm("run q.opvm --output out.npz")[0] == 0
    with np.load("out.npz") as saved:
        assert [array.item() for array in saved.values()] == ["U", 1.5]


def write(text):
    Path("q.opvm").write_text(f"version = 1\n{text}", encoding="utf-8")


@pytest.mark.parametrize(
    "words",
    [
        "run p.opvm --output y.npy",
        "run p.opvm --output y.BIN",
        "run p.opvm --save-checkpoint w.onnx",
        "show p.opvm --output q.mindir",
        "show p.opvm --output q.dot",
        "show p.opvm --dot --output q.svg",
        "show p.opvm --dot --output q.opvm",
        "verify p.opvm --json r.html",
    ],
)
def test_no_file_is_written_under_the_name_of_another_format(opvm, words):
    with contextlib.suppress(SystemExit):
        assert opvm(words)[0] == 2
    assert not Path(words.split()[-1]).exists()


@pytest.mark.parametrize("flag", ["run --output", "run --save-checkpoint", "verify --json", "show --output"])
@pytest.mark.parametrize("is_text", [True, False])
def test_no_output_is_written_over_a_programs_weights(opvm, flag, is_text):
    if is_text:
        program, weights = "q.opvm", Path("stored")
        vm.save_checkpoint({"w": tensor([1])}, weights)
        write('weights = "stored"\nw = Parameter(stored("w", float32[1]))\ndef main():\n return w')
    else:
        shutil.copytree(model_path("infer_external_data").parent, ".", dirs_exist_ok=True)
        program, [weights] = model_path("infer_external_data").name, Path().glob("*/data_*")
    before, (command, option) = weights.read_bytes(), flag.split()
    status, text = opvm([command, program, option, weights])
    assert status == 2 and "is an input" in text and weights.read_bytes() == before


def test_a_checkpoint_that_is_updated_in_place_keeps_all_that_did_not_change(opvm):
    saved = {"w": tensor([1, 10]), "idle": vm.Tensor(0), "moments.w": tensor([3])}
    vm.save_checkpoint(saved, "a.ckpt")
    note = schema.message("Checkpoint")
    note.entries.add(name="note", tensor={"dims": [1], "dtype": "str", "content": b"best so far"})
    content = note.SerializeToString() + Path("a.ckpt").read_bytes()
    Path("a.ckpt").write_bytes(content + b"crc_num" + zlib.crc32(content).to_bytes(10, "big"))
    assert opvm("run p.opvm --checkpoint a.ckpt --save-checkpoint a.ckpt")[0] == 0
    values = {name: parameter.tolist() for name, parameter in vm.load_checkpoint("a.ckpt").items()}
    assert values == {"w": [2, 20], "idle": 0, "moments.w": [3]}
    assert b"best so far" in Path("a.ckpt").read_bytes() and b"crc_num" in Path("a.ckpt").read_bytes()


@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_a_bfloat16_array_that_numpy_saved_is_an_input(opvm, dtype):
    write(f"def main(x: {dtype}[2]):\n return x")
    np.save("x.npy", np.array([1, -2.5], vm.bfloat16.numpy))
    assert f"{dtype}[2]  1 -2.5\n" in opvm("run q.opvm --input x.npy")[1]


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize("bits", ["int16", "uint16"])
def test_what_may_be_the_bits_of_half_floats_is_not_read_as_numbers(opvm, dtype, bits):
    write(f"def main(x: {dtype}[1]):\n return x")
    np.save("x.npy", np.ones(1, vm.dtype(dtype).numpy).view(bits))
    status, text = opvm("run q.opvm --input x.npy")
    assert status == 2 and f"{bits} may hold its bits" in text


def test_an_array_may_hold_the_bytes_that_end_a_zip(opvm):
    write("def main(x: uint8[22]):\n return x")
    np.save("x.npy", np.frombuffer(b"PK\5\6" + bytes(18), np.uint8))
    assert "80 75 5 6 0 0" in opvm("run q.opvm --input x.npy")[1]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ("a b", "-1"),
        ("b a", "1"),
        ("case_a case_b", "-1"),
        ("one two", "1"),
        ("in2 in10", "1"),
        ("a other", "is named after the input `a`, but is given for `b`"),
        ("batch_a batch_other", "is named after the input `a`, but is given for `b`"),
        ("a_guess truth_of_b", "is named after the input `a`, but is given for `b`"),
        ("in10 in2", "give them in the order in2.npy in10.npy"),
    ],
)
def test_files_go_to_the_inputs_that_they_are_named_after(opvm, files, said):
    write("def main(b: int32[()], a: int32[()]):\n return Sub(a, b)")
    for value, name in enumerate(files.split()):
        np.save(name, value)
    text = opvm(["run", "q.opvm", "--input", *(f"{name}.npy" for name in files.split())])[1]
    assert f" {said}\n" in text or f" {said};" in text


def test_a_pipe_in_another_encoding_gets_a_program_in_utf_8_and_a_report_in_its_own(opvm, monkeypatch):
    write("温度 = Parameter(Tensor(1.0))\ndef main():\n return AssignAdd(温度, 1.0, U)")
    for command, expected in (("show", "温度 = Parameter".encode()), ("run", rb"(\u6e29\u5ea6)")):
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
        assert main([command, "q.opvm"]) == 0 and expected in pipe.getvalue()
