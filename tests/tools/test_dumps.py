"""`opvm diff --from-dump`, on two training steps of a small network that MindSpore 2.10 dumped on the CPU."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from opvm import vm
from opvm.tools.harness.dumps.tensors import File
from support.recordings import DATA

STEPS = Path("dump/rank_0/Net/0")
KERNELS = 30


@pytest.fixture
def judge(reporting):
    with tarfile.open(DATA / "training_dump.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path(member.name).parent.mkdir(parents=True, exist_ok=True)
            Path(member.name).write_bytes(archive.extractfile(member).read())
    return lambda *options, folder="dump": reporting("diff", "net.mindir", "--from-dump", folder, *options)


def spoil(step, pattern):
    file = min((STEPS / str(step)).glob(pattern))
    x = np.load(file)
    x.flat[-1] += 1
    np.save(file, x)
    return file


@pytest.mark.parametrize("has_graph", [True, False])
def test_each_kernel_of_a_clean_dump_is_judged_and_passes(judge, has_graph):
    if not has_graph:
        shutil.rmtree("dump/rank_0/graphs")
    done = judge()
    assert (done.status, done.json["kernels"], done.json["unjudged"]) == (0, 2 * KERNELS, {})
    assert done.out.endswith("60 of 60 kernels judged, 0 faulty.\n")


@pytest.mark.parametrize(
    ("op", "pattern"),
    [
        ("Conv2D", "Conv2D.*.output.0.*"),
        ("MatMul", "MatMul.Gradients*.output.0.*"),
        ("Reshape", "Reshape.*.output.0.*"),
        ("BatchNorm", "BatchNorm.*.input.3.*"),
        ("ApplyMomentum", "ApplyMomentum.*.input.1.*"),
    ],
)
def test_only_the_kernel_that_gave_or_wrote_a_wrong_value_is_named(judge, op, pattern):
    file = spoil(1, pattern)
    done = judge("--save", "found.jsonl")
    [fault] = done.json["faults"]
    assert (done.status, fault["op"], fault["kernel"], fault["step"]) == (1, op, file.name.split(".")[1], "1")
    assert fault["case"]["op"] == op and op in Path("found.jsonl").read_text()


def test_a_model_with_other_weights_is_not_taken_for_the_start(judge):
    parameters = vm.load("net.mindir").parameters
    vm.save_checkpoint({name: x + 1 for name, x in parameters.items()}, "later.ckpt")
    done = judge("--checkpoint", "later.ckpt")
    [(reason, ops)] = done.json["unjudged"].items()
    assert (done.status, ops) == (0, {"ApplyMomentum": 6, "AssignAdd": 1}) and "old value" in reason
    assert "53 of 60 kernels judged" in done.out


def test_one_step_or_some_kernels_can_be_judged_alone(judge):
    assert judge(folder=STEPS / "1").json["kernels"] == KERNELS
    for file in STEPS.glob("*/*"):
        if not file.name.startswith(("MatMul", "ApplyMomentum")):
            file.unlink()
    done = judge()
    assert (done.status, done.json["checked"]) == (0, {"MatMul": 6})


def test_a_long_name_is_looked_up(judge):
    file = spoil(0, "Conv2D.*.output.0.*")
    file.rename(file.with_name("123.npy"))
    file.with_name("mapping.csv").write_text(f"123.npy,{file.name}\r\n")
    assert [fault["op"] for fault in judge().json["faults"]] == ["Conv2D"]


def test_what_cannot_be_judged_gets_its_reason(judge):
    relu, pool = (min(STEPS.glob(f"0/{op}.*.input.0.*")) for op in ("ReLU", "MaxPool"))
    relu.unlink()
    pool.rename(str(pool).replace("DefaultFormat", "NC1HWC0"))
    assert [(ops, reason[:22]) for reason, ops in judge().json["unjudged"].items()] == [
        ({"ReLU": 1}, "an input is not dumped"),
        ({"MaxPool": 1}, "a tensor is in the dev"),
    ]
    cut = min(STEPS.glob("0/Conv2D.*.output.0.*"))
    cut.write_bytes(cut.read_bytes()[:200])
    done = judge()
    assert done.status == 2 and cut.name in done.err


def test_a_folder_with_no_tensors_is_refused(judge):
    done = judge(folder="dump/rank_0/graphs")
    assert done.status == 2 and "there is no kernel's tensor in it" in done.err


def test_mindspores_code_for_bfloat16_is_read(tmp_path):
    np.save(tmp_path / "x.npy", np.array([0x3F80, 0xC000], "<u2"))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes().replace(b"<u2", b"<E2"))
    assert vm.Tensor(File(tmp_path / "x.npy", "ND").read()).astype(vm.float32).tolist() == [1, -2]
