import numpy as np
import pytest
from opvm import vm
from opvm.tools.cli import main
from support.programs import EXAMPLES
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
def test_a_wrong_input_is_told_what_was_expected(opvm, arrays, message):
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
