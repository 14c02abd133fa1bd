"""The commands on the programs of several ranks."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from opvm import vm
from support.programs import EXAMPLES
from support.reports import only_keys_of
from support.runs import statuses
from support.values import DATA

PIPELINE = [DATA / f"ranks/pipeline/rank{rank}/model.mindir" for rank in range(2)]
SWAP = "swap0.opvm", "swap1.opvm"
BRANCH = """def main(x: float32[2]):
    return Switch(Greater(ReduceSum(x), 5), reduce, keep)(x)
def reduce(x):
    return AllReduce(x)
def keep(x):
    return x
"""
KERNELS = """
@kernel("AllReduce")
def alone(op, x):
    return x
@kernel("Add")
def add(op, x, y):
    return right(op, x, y) - {}
""".format


@pytest.fixture
def opvm(reporting):
    shutil.copytree(EXAMPLES / "ranks", ".", dirs_exist_ok=True)
    for rank, x in enumerate([[1, 2], [3, 6]]):
        np.save(f"x{rank}.npy", x)
        np.savez(f"x{rank}.npz", x=x)
    return lambda *words: reporting(
        *(word for each in words for word in (each.split() if isinstance(each, str) else [each]))
    )


def write(name, text):
    Path(name).write_text(f"version = 1\n{text}")
    return name


@pytest.mark.parametrize("inputs", ["x{rank}.npy", "x0.npy x1.npy", "x0.npz x1.npz"])
def test_each_rank_has_its_own_inputs_outputs_and_checkpoint(opvm, inputs):
    for rank in range(2):
        vm.save_checkpoint({"total": vm.Tensor([100.0 * rank, 0.0])}, f"c{rank}.ckpt")
    files = "--checkpoint c0.ckpt --checkpoint c1.ckpt --save-checkpoint c{rank}.ckpt --output y{rank}.npz"
    done = opvm("run mean.opvm mean.opvm --steps 3 --input", inputs, files)
    assert (done.status, done.json["findings"]) == (0, [])
    for rank, want in enumerate([[6, 12], [106, 12]]):
        with np.load(f"y{rank}.npz") as saved:
            assert saved["arr_0"].tolist() == vm.load_checkpoint(f"c{rank}.ckpt")["total"].tolist() == want


def test_a_run_resumes_from_its_own_checkpoints_though_a_rank_has_no_parameters(opvm):
    name = write("plain.opvm", "def main(x: float32[2]):\n    return AllReduce(x, op='avg')")
    command = "run mean.opvm", name, "--input x{rank}.npy --save-checkpoint c{rank}.ckpt"
    assert opvm(*command).status == opvm(*command, "--checkpoint c{rank}.ckpt").status == 0
    assert vm.load_checkpoint("c0.ckpt")["total"].tolist() == [4, 8] and not Path("c1.ckpt").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("mean.opvm", "AllReduce needs the other ranks"),
        ("mean.opvm mean.opvm --output y.npz", "--output needs a file for each rank"),
        ("mean.opvm mean.opvm --input x1.npz --output x{rank}.npz", "x1.npz is an input"),
        ("mean.opvm mean.opvm --checkpoint c0.ckpt --save-checkpoint c{rank}.ckpt", "c0.ckpt is an input"),
        ("mean.opvm mean.opvm --group hccl_world_group=0,2", "has rank 2, but the run has 2 ranks"),
        ("mean.opvm mean.opvm --group hccl_group=1,0", "no program names the group 'hccl_group'"),
        ("mean.opvm --checkpoint c0.ckpt --checkpoint c0.ckpt", "given 2 times for 1 program"),
        ("rank1.opvm rank10.opvm rank2.opvm", "sorted as text"),
    ],
)
def test_bad_usage_is_refused(opvm, words, message):
    vm.save_checkpoint({"total": vm.Tensor([0.0, 0.0])}, "c0.ckpt")
    done = opvm("run", words)
    assert done.status == 2 and message in done.err


def test_groups_are_shown_or_declared_and_prints_have_their_rank(opvm):
    name = write("p.opvm", "def main(x: float32[2]):\n    return Print(AllReduce(x, group='tp'), IO)")
    done = opvm("run", name, name, "--input x{rank}.npy --profile")
    assert "group tp: ranks 0, 1" in done.out and "rank 1: " in done.out and "[4. 8.]" in done.out
    assert "[3. 6.]" in opvm("run", name, name, "--input x{rank}.npy --group tp=0 --group tp=1").out
    assert "output 0: float32[2]  1 2" in opvm("run mean.opvm --input x0.npy --group hccl_world_group=0").out


def test_a_deadlock_is_a_finding_that_saves_nothing_but_its_report(opvm):
    done, sample = (
        opvm("run", *SWAP, "--output y{rank}.npz"),
        json.loads((DATA / "formats/run_v1.json").read_text()),
    )
    assert done.status == 1 and not Path("y0.npz").exists()
    assert sample == only_keys_of(sample, done.json)
    [finding] = opvm("verify", *SWAP).json["findings"]
    assert sample["findings"][0] == only_keys_of(sample["findings"][0], finding)


def test_verify_is_silent_on_right_ranks_and_says_what_one_rank_leaves_unchecked(opvm):
    done = opvm("verify", *PIPELINE)
    assert (done.status, done.out, done.json["was_run"]) == (0, "", False)
    assert opvm("verify", *PIPELINE[::-1]).status == 1
    assert "collectives are not checked" in opvm("verify", PIPELINE[0]).out


def test_verify_runs_the_ranks_if_the_data_chooses_the_collectives(opvm):
    name = write("branch.opvm", BRANCH)
    done = opvm("verify", name, name)
    assert done.status == 0 and done.json["was_run"] and "only the path that these inputs take" in done.out
    done = opvm("verify", name, name, "--input x{rank}.npy")
    assert done.status == 1 and "rank 0 has finished" in done.out


def test_a_race_on_one_rank_gets_its_witness_from_a_run_of_all(opvm):
    body = "    write = Assign(w, x, U)\n    return AllReduce(w, op='avg'), write"
    name = write("race.opvm", f"w = Parameter(Tensor([0.0, 0.0]))\ndef main(x: float32[2]):\n{body}")
    done = opvm("verify mean.opvm", name, "--witness --input x{rank}.npy")
    [race] = done.json["findings"]
    assert (done.status, race["rank"]) == (1, 1) and "rank 1: race" in done.out
    assert (race["witness"]["listed"], race["witness"]["reordered"]) == (
        "float32[2]  2 4",
        "float32[2]  0.5 1",
    )


@pytest.fixture
def after_a_collective(opvm):
    return write("p.opvm", "def main(x: float32[2]):\n    return Add(AllReduce(x), x)")


def test_diff_checks_the_calls_of_each_rank_and_no_collective(opvm, kernel_file, after_a_collective):
    done = opvm("diff p.opvm p.opvm --backend", kernel_file(KERNELS(1)))
    assert done.status == 1 and [fault["rank"] for fault in done.json["faults"]] == [0, 1]
    assert done.json["checked"] == {"Add": 2} and "a collective needs several" in done.out
    done = opvm("diff p.opvm --backend my_kernels.py")
    assert done.status == 2 and "give the programs of all ranks" in done.err


def test_a_kernel_for_a_collective_never_passes(opvm, kernel_file, after_a_collective):
    backend = kernel_file(KERNELS(0))
    done = opvm("test", backend, "--like p.opvm p.opvm --budget 2 -j 1")
    assert (done.status, statuses(done)) == (0, {"Add": "pass", "AllReduce": "untested"})
    shutil.copy("report.json", "tested.json")
    [model] = opvm("coverage --model p.opvm --results tested.json").json["models"]
    assert (model["unproven"], model["runs"]) == (["AllReduce"], None)
    done = opvm("test", backend, "--ops AllReduce")
    assert (done.status, statuses(done)) == (2, {"AllReduce": "untested"}) and "needs several" in done.out
    assert opvm("test", backend, "--like p.opvm -j 1").status == 2
