"""Kernels that run elsewhere: `opvm golden` and `opvm judge`, and a command as a back end."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from opvm.tools.cli import main
from support.recordings import DATA
from support.runs import case_file, kinds, replayed, statuses

EXAMPLE = Path(__file__).parents[2] / "examples/device.c"
COPY = 'for f in {dir}/golden_*; do cp "$f" "$(echo "$f" | sed s/golden_/output_/)"; done'


@pytest.fixture
def golden(reporting, capfd):
    """Writes the folder g, and gives its cases' folders."""

    def write(*options):
        status, printed = main(["golden", "g", *options]), capfd.readouterr()
        assert status == 0, printed
        return sorted(Path("g").iterdir())

    return write


def answered(folders):
    for file in (file for folder in folders for file in folder.glob("golden_*")):
        shutil.copy(file, file.with_name(file.name.replace("golden", "output")))
    return folders


@pytest.fixture
def device(reporting):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    subprocess.run(["cc", "-o", "device", EXAMPLE], check=True)
    return "./device {dir}"


def test_the_files_hold_little_endian_values_that_can_be_checked_by_hand(golden):
    x = {"dtype": "bfloat16", "shape": [2], "data": [1, -2]}
    [folder] = golden("--cases", case_file({"id": "../a b", "op": "Add", "inputs": [x, 0.5]}))
    assert folder.name == "_._a_b"
    assert [(folder / f"{name}.bin").read_bytes().hex() for name in ("input_0", "input_1", "golden_0")] == [
        "803f00c0",
        "003f",
        "c03fc0bf",
    ]
    told = json.loads((folder / "case.json").read_text())
    assert (told["version"], told["op"], told["arguments"]) == (
        1,
        "Add",
        {"x": {"input": 0}, "y": {"input": 1}},
    )
    assert [(each["dtype"], each["shape"]) for each in told["inputs"]] == [
        ("bfloat16", [2]),
        ("bfloat16", []),
    ]


@pytest.mark.parametrize("form", ["bin", "npy"])
@pytest.mark.parametrize(
    "options",
    [
        ("--ops", "Transpose", "--dtypes", "bfloat16", "float8_e4m3fn", "float8_e5m2", "hifloat8", "qint4x2"),
        (
            "--ops",
            "Adam",
            "AssignAdd",
            "BatchNorm",
            "Concat",
            "NonZero",
            "TopK",
            "Dropout",
            "--dtypes",
            "float16",
        ),
    ],
    ids=["dtypes", "writes and several results"],
)
def test_right_answers_make_the_round_trip_and_pass(golden, reporting, options, form):
    folders = answered(golden(*options, "--budget", "12", "--format", form))
    done = reporting("judge", "g")
    assert (done.status, set(statuses(done).values())) == (0, {"pass"})
    assert sum(op["counts"]["pass"] for op in done.json["ops"].values()) == len(folders)


def test_a_write_that_is_no_result_is_an_output_too(golden, reporting):
    call = "BatchNorm(float32[4, 2], float32[2], float32[2], float32[2], float32[2], is_training=True)"
    folder, *_ = answered(golden("--call", call, "--budget", "1"))
    shutil.copy(folder / "input_3.bin", folder / "output_5.bin")
    assert "written input 3" in kinds(reporting("judge", "g"), "BatchNorm")["value"]["message"]


@pytest.mark.parametrize("form", ["bin", "npy"])
@pytest.mark.parametrize(
    ("damage", "words"),
    [(None, "missing"), (lambda data: data[:-1], "short"), (lambda data: data + b"\0", "too long")],
)
def test_a_missing_short_or_long_output_is_a_finding_that_names_it(golden, reporting, damage, words, form):
    file = answered(golden("--call", "Exp(float16[3, 5])", "--format", form))[1] / f"output_0.{form}"
    file.write_bytes(damage(file.read_bytes())) if damage else file.unlink()
    done = reporting("judge", "g")
    message = kinds(done, "Exp")["file"]["message"]
    assert done.status == 1 and str(file) in message and words in message and str(file) in done.out


def test_an_npy_of_another_type_is_a_finding(golden, reporting):
    [folder] = golden("--call", "Exp(float16[3, 5])", "--format", "npy", "--budget", "1")
    np.save(folder / "output_0.npy", np.load(folder / "golden_0.npy").astype(np.float32))
    assert "holds float32[3, 5], and must hold float16[3, 5]" in reporting("judge", "g").out


def test_the_judge_has_the_rules_and_the_lists_of_opvm_test(golden, reporting):
    [folder] = golden("--call", "Exp(float32[64])", "--budget", "1")
    (np.fromfile(folder / "golden_0.bin", "<f4") * np.float32(1.001)).tofile(folder / "output_0.bin")
    assert kinds(reporting("judge", "g"), "Exp").keys() == {"imprecise"}
    assert reporting("judge", "g", "--rtol", 0.01).status == 0
    assert "standard" in kinds(reporting("judge", "g", "--standard", "cann"), "Exp")
    assert reporting("judge", "g", "--write-expected", "known.txt").status == 0
    assert reporting("judge", "g", "--expected", "known.txt").status == 0


def test_a_run_that_judged_nothing_or_lost_a_case_does_not_pass(golden, reporting):
    first, second, *others = golden("--call", "Exp(float16[3])")
    for folder in (first, second, *others):
        (folder / "unsupported").touch()
    assert reporting("judge", "g").status == 2
    (first / "unsupported").unlink()
    answered([first])
    assert reporting("judge", "g").status == 0
    (second / "input_0.bin").write_bytes(bytes(6))
    (others[0] / "case.json").unlink()
    (others[1] / "case.json").write_text('{"format": "opvm golden", "version": 1}')
    done = reporting("judge", "g")
    assert done.status == 2 and len(done.json["problems"]) == 3
    assert "input_0.bin has changed" in done.err


def test_an_old_mark_hides_no_output_and_each_op_and_dtype_must_be_checked(golden, reporting):
    folders = answered(golden("--ops", "Abs", "Neg", "--dtypes", "int8", "float32", "--budget", "8"))
    (folders[0] / "unsupported").touch()
    done = reporting("judge", "g")
    assert done.status == 2 and f"{folders[0]}: it has both outputs and `unsupported`" in done.err
    for folder in (x for x in folders if "Neg-float32" not in x.name):
        (folder / "unsupported").touch()
        (folder / "output_0.bin").write_bytes(b"")
    done = reporting("judge", "g")
    assert done.status == 2 and "elements of Abs" in done.err and "elements in int8" in done.err


def test_lost_folders_are_counted(golden, reporting):
    first, *others = answered(golden("--call", "Exp(float16[3])", "--budget", "3"))
    answered(golden("--call", "Neg(float16[3])", "--budget", "2"))
    for folder in others:
        shutil.rmtree(folder)
    done = reporting("judge", "g")
    assert done.status == 2 and "g lacks 2 of the 5 folders" in done.err
    assert reporting("judge", first).status == 0


def test_each_case_gets_a_folder_whatever_its_id(golden):
    ids = ["x>0", "x<0", "X_0", "x_0-2", "x>0", "加" * 100, "加" * 101]
    x = {"dtype": "int8", "shape": [1]}
    lines = ({"id": name, "op": "Neg", "inputs": [x | {"data": [i]}]} for i, name in enumerate(ids))
    folders = golden("--cases", case_file(*lines))
    assert len({folder.name.casefold() for folder in folders}) == len(ids)
    assert sorted((folder / "input_0.bin").read_bytes()[0] for folder in folders) == list(range(len(ids)))


OUTPUT = {"file": "output_0.bin", "dtype": "float16", "shape": [3], "optional": False}


@pytest.mark.parametrize(
    "damage",
    [
        *({"outputs": x} for x in ([], None, [OUTPUT] * 2, [{}], [OUTPUT | {"shape": [-3]}])),
        *({"outputs": [OUTPUT | x]} for x in ({"dtype": "half float"}, {"dtype": "int16"}, {"shape": "3"})),
        *({"attributes": x} for x in ({"alpha": "big"}, {"beta": 1}, [])),
        *({key: "?"} for key in ("op", "dtype", "inputs", "arguments", "recipe", "batch")),
        {"arguments": {}},
    ],
    ids=str,
)
def test_a_damaged_description_is_named(golden, reporting, damage):
    file = answered(golden("--call", "Elu(float16[3])", "--budget", "2"))[0] / "case.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | damage))
    done = reporting("judge", "g")
    [problem] = done.json["problems"]
    assert done.status == 2 and problem.startswith(f"{file}: ")


def test_old_outputs_are_never_mixed_with_new_cases(golden, capfd):
    folders = answered(golden("--call", "Exp(float16[3])"))
    assert main(["golden", "g", "--call", "Abs(float16[4])", "Exp(float16[4])"]) == 2
    assert "exists" in capfd.readouterr().err and sorted(Path("g").iterdir()) == folders
    assert main(["golden", "h"]) == main(["golden", "h", "--ops", "Exp", "--dtypes", "qint4x2"]) == 2


def test_a_folder_of_version_1_is_judged(reporting):
    done = reporting("judge", DATA / "formats/golden_v1")
    assert "output is 7.0, want 6.0" in kinds(done, "ReduceSum")["value"]["message"]


def test_the_bug_of_the_example_is_found_from_files(golden, reporting, device):
    for folder in golden(
        "--call", "ReLU(float32[4096])", "ReLU(float32[4200])", "ReLU(int8[4])", "--budget", "3"
    ):
        subprocess.run(["./device", folder], check=True)
    done = reporting("judge", "g")
    assert done.json["ops"]["ReLU"]["counts"] == {"pass": 1, "wrong": 1, "unsupported": 1}
    assert "in g/ReLU-float32-plain-call.1" in kinds(done, "ReLU")["value"]["notes"]


def test_the_bug_of_the_example_is_shrunk_through_a_command(reporting, device):
    done = reporting("test", "--command", device, "--call", "ReLU(float32[9, 1000])", "--budget", 1)
    [size] = kinds(done, "ReLU")["value"]["case"]["inputs"][0]["shape"][-1:]
    assert 4096 < size < 4110
    assert replayed(reporting, done, "ReLU").status == 1


def test_a_command_runs_on_a_models_calls_and_writes_parameters(reporting):
    Path("m.opvm").write_text(
        "version = 1\nw = Parameter(Tensor([1.0], float32), 'w')\n"
        "def main(x: float32[1]):\n    return AssignAdd(w, Exp(x), U)"
    )
    assert reporting("diff", "m.opvm", "--command", COPY).json["checked"] == {"AssignAdd": 1, "Exp": 1}
    done = reporting("diff", "m.opvm", "--command", "cp {dir}/input_0.bin {dir}/output_0.bin")
    assert [fault["op"] for fault in done.json["faults"]] == ["Exp", "AssignAdd"]


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("true {dir}", 1, "output_0.bin is missing"),
        (
            "echo no memory # {dir}",
            1,
            "is missing; the command exited with status 0 after printing: no memory",
        ),
        (COPY + "; echo no board; exit 3", 1, "valid call with exit status 3 after printing: no board"),
        ("echo no route; exit 255 # {dir}", 2, "status 255 after printing: no route"),
        (COPY + "; touch {dir}/unsupported", 2, "both outputs and `unsupported`"),
        ("kill -SEGV $$ # {dir}", 1, "Neg: crash"),
        ("sleep 9 # {dir}", 1, "Neg: hang"),
        ("./absent {dir}", 2, "status 127"),
        ("true", 2, "it needs {dir}"),
    ],
)
def test_a_command_that_fails_never_passes(reporting, command, status, words):
    done = reporting("test", "--command", command, "--call", "Neg(float32[1])", "--budget", 1, "--timeout", 1)
    assert done.status == status and words in done.out + done.err


def test_a_path_stays_text(reporting, monkeypatch, tmp_path):
    (odd := tmp_path / "a b; $(touch hit) 'c").mkdir()
    monkeypatch.setenv("TMPDIR", str(odd))
    command = f"echo '{{x}}' ${{HOME}}; sh -c '{COPY}'"
    assert reporting("test", "--command", command, "--call", "Neg(float32[3])", "--format", "npy").status == 0
    assert not list(tmp_path.rglob("hit"))
