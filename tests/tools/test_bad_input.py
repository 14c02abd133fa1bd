"""Bad input gets one clear message, limits hold, and nothing is lost."""

import errno
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.cli import main
from opvm.tools.programs import running
from opvm.vm.formats import schema
from support.damage import loaded_of
from support.programs import EXAMPLES, model_path, parsed
from support.values import DATA
from support.worked import gives, tensor

OPVM = [sys.executable, "-u", "-c", "import sys; from opvm.tools.cli import main; sys.exit(main())"]
MINDIR = model_path("infer_mlp").read_bytes()
CHECKPOINT = (DATA / "formats/mindspore_crc.ckpt").read_bytes()


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    (tmp_path / "model").mkdir()
    monkeypatch.chdir(tmp_path / "model")


def assert_refused(path, cause, capsys):
    with pytest.raises(vm.FormatError, match=cause):
        vm.load(path)
    assert main(["run", path]) == 2
    printed = capsys.readouterr()
    assert printed.out == "" and printed.err.startswith(f"opvm: {path}") and printed.err.count("\n") == 1


@pytest.mark.parametrize("name", ["m.mindir", "m"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (MINDIR[:5000], "cut short"),
        (b"\xd8\x5e\x3a\x7f" + bytes(range(200)), "encrypted"),
        (b"\x08\x07\x12\x07pytorch\x3a\x00", "ONNX"),
        (CHECKPOINT, "a checkpoint"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS"),
        (MINDIR + b"\x68\x04", "version 4"),
    ],
    ids=range(7),
)
def test_the_wrong_file_is_identified(name, content, cause, capsys):
    Path(name).write_bytes(content)
    assert_refused(name, cause, capsys)


def test_a_folder_and_a_newer_text_are_refused(capsys):
    Path("m.opvm").write_text("version = 2\n")
    assert_refused("m.opvm", "line 1: this is version 2", capsys)
    assert_refused(".", "a folder", capsys)


def edited(name, edit):
    shutil.copytree(model_path(name).parent, ".", dirs_exist_ok=True)
    model = schema.parsed("Model", model_path(name).read_bytes())
    edit(model)
    Path("m.mindir").write_bytes(model.SerializeToString())
    return "m.mindir"


def test_a_file_that_is_cut_between_two_fields_is_refused(capsys):
    with pytest.raises(vm.FormatError, match="may be cut short"):
        vm.load(edited("infer_mlp", lambda model: model.primitives.pop()))
    assert_refused(
        edited("infer_mlp", lambda model: model.graph.parameter[0].dims.append(2)), "bytes", capsys
    )


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("gone", "missing"),
        ("short", "too short"),
        ("../outer", "outside"),
        ("link", "outside"),
        (None, "outside"),
    ],
)
def test_external_data_must_be_whole_and_in_the_models_folder(location, cause, capsys):
    outer = Path("../outer").resolve()
    outer.write_bytes(bytes(9000)), Path("short").write_bytes(bytes(100)), Path("link").symlink_to(outer)

    def edit(model):
        model.graph.parameter[0].external_data.location = location or str(outer)

    assert_refused(edited("infer_external_data", edit), cause, capsys)


@pytest.mark.parametrize("spelling", ["\r\n", "\r", "\n\n", "  \n"])
def test_line_ends_and_a_byte_order_mark_make_no_difference(spelling):
    text = (EXAMPLES / "counter.opvm").read_text().replace("total", "größe").replace("\n", spelling)
    Path("p.opvm").write_bytes(text.encode("utf-8-sig"))
    gives(vm.load("p.opvm")(tensor([1, 2], "int32"))[1], [1, 2], "int32")


def test_a_text_program_runs_no_python():
    for line in ("y = exec(\"open('made', 'w')\")", "y = Tensor([open('made', 'w')])"):
        with pytest.raises((vm.FormatError, LookupError)):
            parsed(f"def main():\n {line}\n return 0")()
    assert not Path("made").exists()


@pytest.mark.parametrize("start", range(0, 900, 300))
def test_a_damaged_file_loads_or_raises_the_typed_error(start):
    assert 0 < loaded_of(range(start, start + 300), Path.cwd()) < 300


GREEDY = {
    "elements": "def main():\n return Ones((1000000, 1000000), float32)",
    "depth": "def main():\n return Neg(main())",
    "nesting": "def main():\n return " + "[" * 40 + "]" * 40,
    "calls": "def main():\n return main()",
}


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory with setrlimit")
@pytest.mark.parametrize("limit", GREEDY)
def test_a_greedy_program_is_stopped_under_a_cap_on_memory_and_time(limit):
    Path("p.opvm").write_text(f"version = 1\n{GREEDY[limit]}")
    caps = "from resource import *; setrlimit(RLIMIT_AS, (2**31,) * 2); setrlimit(RLIMIT_CPU, (60, 60))"
    code = f"{caps}; from opvm.tools.cli import main; raise SystemExit(main())"
    command = [sys.executable, "-c", code, "run", "p.opvm", *["--max-calls", "1000"] * (limit == "calls")]
    finished = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
    )
    assert (
        finished.returncode == 2
        and f"--max-{limit}" in finished.stderr
        and "Traceback" not in finished.stderr
    )


def test_a_limit_can_be_raised_and_lowered():
    with vm.limits(nesting=50):
        assert parsed(GREEDY["nesting"])()
    ops.Ones()((11,), vm.int8)
    with (
        vm.limits(elements=10),
        pytest.raises(vm.LimitError, match="Ones: the result would have 11 elements"),
    ):
        ops.Ones()((11,), vm.int8)


@pytest.mark.parametrize(
    "call", ["make_range(10000000000000)", "SequenceMul((1,), 10000000000000)", "ScalarPow(9, 9999999999)"]
)
def test_python_values_are_bounded_too(call):
    with pytest.raises(ValueError, match=call.partition("(")[0]):
        parsed(f"def main():\n return {call}")()


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
@pytest.mark.parametrize("flag", ["run --output", "run --save-checkpoint", "show --output"])
def test_a_write_that_fails_leaves_the_old_file_whole(failure, flag, monkeypatch, capsys):
    def fail(_):
        raise failure

    Path("old").write_text("precious")
    monkeypatch.setattr(os, "fsync", fail)
    command, option = flag.split()
    assert main([command, str(model_path("infer_mlp")), option, "old"]) in (2, 130)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"old": "precious"}
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run p --save-checkpoint p", "p is an input"),
        ("run p --output ./p", "p is an input"),
        ("run p --checkpoint kept --output kept", "kept is an input"),
        ("run p --output both --save-checkpoint both", "two outputs"),
        ("show p --output p", "p is an input"),
        ("verify p --json p", "p is an input"),
        ("test kept --json kept", "kept is an input"),
        ("test kept --expected p --json p", "p is an input"),
        ("diff p --backend kept --save kept", "kept is an input"),
        ("coverage --model p --html p", "p is an input"),
    ],
)
def test_an_output_never_takes_the_place_of_an_input(command, cause, capsys):
    files = {"p": (EXAMPLES / "counter.opvm").read_text(), "kept": "precious"}
    for name, text in files.items():
        Path(name).write_text(text)
    assert main(command.split()) == 2 and cause in capsys.readouterr().err
    assert {path.name: path.read_text() for path in Path().iterdir()} == files


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--json -", "is not a file"),
        ("--json .", "is a folder"),
        ("--json nowhere/report.json", "No such file or directory"),
        ("--save-dir taken/failures", "Not a directory"),
    ],
)
def test_a_place_that_cannot_be_written_is_reported_before_the_work(words, cause, capsys):
    Path("taken").touch()
    with pytest.raises(SystemExit, match="2"):
        main(["test", "never_imported.py", *words.split()])
    assert cause in capsys.readouterr().err


def test_a_closed_pipe_does_not_lose_the_checkpoint():
    words = ["run", EXAMPLES / "counter.opvm", "--steps", "3", "--save-checkpoint", "out.ckpt"]
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*OPVM, *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert not done.stderr
    assert vm.load_checkpoint("out.ckpt")["total"].tolist() == [3, 3]


def test_a_report_to_standard_output_leaves_the_log_that_it_leads_to():
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        subprocess.run([*OPVM, "verify", EXAMPLES / "counter.opvm", "--json", "/dev/stdout"], stdout=log)
    assert Path("log").read_text().startswith('earlier\n{"format": "opvm verify"')


def test_an_op_pack_that_cannot_be_imported_is_named():
    Path("pack-1.dist-info").mkdir()
    Path("pack-1.dist-info/METADATA").write_text("Name: pack\nVersion: 1\n")
    Path("pack-1.dist-info/entry_points.txt").write_text("[opvm.ops]\nmine = my_pack\n")
    Path("my_pack.py").write_text("1 / 0")
    done = subprocess.run([*OPVM, "coverage"], capture_output=True, text=True)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "op pack mine (my_pack) cannot be imported: ZeroDivisionError" in done.stderr


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda x: ops.ReLU(x), "ReLU: is given too many attributes; it is called as ReLU()(x)"),
        (lambda x: ops.MatMul(transpose_A=True), "MatMul: has no attribute `transpose_A`"),
        (lambda x: ops.Conv2D(3), "Conv2D: needs the attribute `kernel_size`"),
        (lambda x: ops.ReduceSum()(x, axes=0), "`axes` is not one of them"),
        (lambda x: ops.ReduceSum()(x, 0, axis=0), "`axis` is given twice"),
        (lambda x: ops.ReduceSum()(axis=0), "`x` is missing"),
        (lambda x: vm.precise(ops.Square), "such as ops.Add()"),
        (lambda x: vm.verify("p.opvm"), "expected a Program"),
        (lambda x: vm.optimize("p.opvm"), "expected a Program"),
        (lambda x: vm.save("p.opvm", "q.opvm"), "expected a Program"),
        (lambda x: vm.load_checkpoint("a.ckpt", into=vm.trace(abs, x)), "`program.parameters`"),
        (lambda x: vm.save_checkpoint({"w": x.asnumpy()}, "a.ckpt"), "'w' is of type ndarray"),
    ],
)
def test_a_mistake_in_python_is_reported_in_the_words_of_the_manual(mistake, cause):
    with pytest.raises(TypeError, match=re.escape(cause)):
        mistake(tensor([1, 2]))


def test_an_error_in_step_3_leaves_the_parameters_of_step_2():
    program = parsed(
        "n = Parameter(Tensor(0))\ndef main():\n return Gather(Tensor([0, 0, 0]), AssignAdd(n, 1, U), 0)"
    )
    with pytest.raises(IndexError, match="in step 3"):
        list(running.steps(program, (), 5))
    assert program.parameters["n"].item() == 2


def test_two_threads_trace_and_run_at_once():
    def count(step):
        total = vm.Parameter(vm.Tensor(0))
        for size in range(1, 30):
            vm.jit(lambda x: ops.AssignAdd()(total, x.sum()), mode="graph")(vm.Tensor(np.full(size, step)))
        return total.item()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(2) as pool:
            assert list(pool.map(count, [1, 100])) == [435, 43500]
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(("good", "bad"), [(b"(2,)", b"(2, "), (b"'<f8'", b"'<,8'")])
def test_an_array_with_a_damaged_header_is_refused(good, bad, capsys):
    np.save("x.npy", np.ones(2))
    Path("x.npy").write_bytes(Path("x.npy").read_bytes().replace(good, bad))
    assert main(["run", str(EXAMPLES / "counter.opvm"), "--input", "x.npy"]) == 2
    assert capsys.readouterr().err.startswith("opvm: x.npy: ")


def test_a_misspelt_op_is_reported_by_line(capsys):
    Path("p.opvm").write_text(
        "version = 1\ndef main():\n    x = Addd(1, 2)\n    return Mull(x, Addd(x, x))\n"
    )
    assert main(["run", "p.opvm"]) == 2
    assert capsys.readouterr().err.splitlines()[1:] == ["  p.opvm, line 3: Addd", "  p.opvm, line 4: Mull"]


def test_the_budget_of_calls_ends_a_loop_op_too(capsys):
    Path("p.opvm").write_text(
        "version = 1\ndef same(x):\n return x\ndef main():\n return WhileLoop(same, same, 1)\n"
    )
    assert main(["run", "p.opvm", "--max-calls", "100"]) == 2
    assert "--max-calls" in capsys.readouterr().err
