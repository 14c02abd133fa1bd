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


def unpack(name):
    with tarfile.open(DATA / name) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            Path(member.name).parent.mkdir(parents=True, exist_ok=True)
            Path(member.name).write_bytes(archive.extractfile(member).read())


@pytest.fixture
def judge(reporting):
    unpack("training_dump.tar.xz")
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
    assert (done.status, ops) == (0, {"ApplyMomentum": 6, "AssignAdd": 1, "BatchNorm": 1})
    assert "old value" in reason and "52 of 60 kernels judged" in done.out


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
    convolution, pool = (min(STEPS.glob(f"0/{op}.*.input.0.*")) for op in ("Conv2D", "MaxPool"))
    convolution.unlink()
    pool.rename(str(pool).replace("DefaultFormat", "NC1HWC0"))
    assert [(ops, reason[:22]) for reason, ops in judge().json["unjudged"].items()] == [
        ({"MaxPool": 1}, "a tensor is in the dev"),
        ({"Conv2D": 1}, "an input is not dumped"),
    ]
    cut = min(STEPS.glob("0/Conv2D.*.output.0.*"))
    cut.write_bytes(cut.read_bytes()[:200])
    done = judge()
    assert done.status == 2 and cut.name in done.err


def test_a_missing_input_is_taken_from_the_kernel_that_made_it(judge):
    min(STEPS.glob("1/MaxPool.*.input.0.*")).unlink()
    assert judge().out.endswith("60 of 60 kernels judged, 0 faulty.\n")
    for file in STEPS.glob("*/*.input.*"):
        file.unlink()
    spoil(1, "MaxPool.*.output.0.*")
    done = judge()
    assert [fault["op"] for fault in done.json["faults"]][:1] == ["MaxPool"] and "input_output" in done.out


def test_a_parameter_in_a_devices_format_is_done_without(judge):
    for file in STEPS.glob("*/Parameter.*"):
        file.rename(str(file).replace("DefaultFormat", "FRACTAL_Z"))
    done = judge()
    assert (done.status, done.json["faults"]) == (0, []) and done.json["checked"]["Conv2D"]


def as_before_the_launch():
    """Gives the written inputs of step 1 their values from the end of step 0, as a device would dump them."""
    ends = {np.load(x).tobytes(): x.name.split(".")[1] for x in STEPS.glob("1/Parameter.*")}
    for pattern in ("ApplyMomentum.*.input.[01].*", "AssignAdd.*.input.0.*", "BatchNorm.*.input.[34].*"):
        for file in STEPS.glob(f"1/{pattern}"):
            shutil.copy(min(STEPS.glob(f"0/Parameter.{ends[np.load(file).tobytes()]}.*")), file)


def test_with_inputs_from_before_the_launch_a_write_is_judged_at_its_next_sighting(judge):
    as_before_the_launch()
    assert judge(folder=STEPS / "1").out.endswith("30 of 30 kernels judged, 0 faulty.\n")
    spoil(1, "Parameter.*moving_mean*")
    spoil(1, "Parameter.moments*")
    assert [x["op"] for x in judge(folder=STEPS / "1").json["faults"]] == ["BatchNorm", "ApplyMomentum"]
    for file in STEPS.glob("1/Parameter.mo*"):
        file.unlink()
    assert (
        judge(folder=STEPS / "1").json["unjudged"]["what it writes is not in the dump"]["ApplyMomentum"] == 6
    )


@pytest.fixture
def recorded(reporting):
    """Judges a dump of other_dumps.tar.xz, once `change` has had its folder."""
    unpack("other_dumps.tar.xz")

    def run(name, change=lambda folder: None):
        change(Path(name))
        return reporting("diff", f"{name}/net.mindir", "--from-dump", f"{name}/dump")

    return run


def test_float16_files_that_hold_float32_bytes_are_not_judged(recorded):
    done = recorded("half")
    [(reason, ops)] = done.json["unjudged"].items()
    assert done.status == 0 and "another dtype" in reason and done.json["checked"]["Softmax"] == 1
    assert ops == {"MatMul": 2, "BiasAdd": 2, "Cast": 3, "StridedSlice": 1, "Tanh": 1}
    assert recorded("half", lambda folder: min(folder.rglob("*.ir")).unlink()).status == 0


def test_what_enters_a_loop_has_no_file_whatever_the_settings(recorded):
    done = recorded("flow")
    [reason] = done.json["unjudged"]
    assert done.status == 0 and "a loop" in reason and "input_output" not in reason


def test_kernels_of_one_name_are_told_apart_by_the_weights_that_they_read(recorded):
    assert recorded("decay").json["unjudged"] == {}


def test_a_folder_with_no_tensors_is_refused(judge):
    done = judge(folder="dump/rank_0/graphs")
    assert done.status == 2 and "there is no kernel's tensor in it" in done.err


def test_mindspores_code_for_bfloat16_is_read(tmp_path):
    np.save(tmp_path / "x.npy", np.array([0x3F80, 0xC000], "<u2"))
    (tmp_path / "x.npy").write_bytes((tmp_path / "x.npy").read_bytes().replace(b"<u2", b"<E2"))
    assert vm.Tensor(File(tmp_path / "x.npy", "ND").read()).astype(vm.float32).tolist() == [1, -2]
