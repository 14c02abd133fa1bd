"""Ranks that run together: their answers, their findings, and how a run ends."""

import _thread
import copy
import re
import threading

import numpy as np
import pytest
from opvm import ops, vm
from opvm.tools.programs.orders import shuffled
from opvm.tools.testing import compare
from opvm.vm.analysis.ranks import Rehearsal
from opvm.vm.ranks.groups import Groups
from support.programs import parsed
from support.values import DATA
from support.worked import tensor

RECEIVE = "Receive(sr_tag={}, src_rank={}, shape=(2,), dtype=float32)".format
LOOP = """
def main(x: float32[2]):
    return loop(x, {})
def loop(x, n):
    return Switch(ScalarGt(n, 0), again, leave)(x, n)
def again(x, n):
    return loop(AllReduce(x), ScalarSub(n, 1))
def leave(x, n):
    return x
""".format


def program(body, head=""):
    """`body` has its lines apart by semicolons, and the last is the result."""
    *lines, result = body.split("; ")
    return parsed("\n    ".join([f"{head}\ndef main(x: float32[2]):", *lines, f"return {result}"]))


def inputs(count):
    return [[tensor([10**rank, 2 * 10**rank])] for rank in range(count)]


def results(*programs, **options):
    return [y.tolist() for y in vm.run_ranks(programs, inputs(len(programs)), **options)]


@pytest.fixture(autouse=True)
def no_thread_is_left():
    before = threading.active_count()
    yield
    assert threading.active_count() == before


@pytest.mark.parametrize("name", ["pipeline", "all_to_all"])
@pytest.mark.parametrize("change", [copy.deepcopy, vm.optimize, lambda each: shuffled(each, 3)])
def test_exported_ranks_give_their_answers(name, change):
    folders = [DATA / "ranks" / name / f"rank{rank}" for rank in range(2)]
    programs = [change(vm.load(folder / "model.mindir")) for folder in folders]
    recorded = [dict(np.load(folder / "expected.npz")) for folder in folders]
    for step in range(2):
        got = vm.run_ranks(programs, [[each[f"in/{step}/0"]] for each in recorded])
        compare(got, [each[f"out/{step}/0"] for each in recorded], atol=1e-6)
    rehearsal = Rehearsal(programs, Groups(programs))
    assert (rehearsal.findings, rehearsal.undecided, rehearsal.fault) == ([[], []], {}, None)


FAULTS = {
    "the op: rank 0 has AllReduce, and rank 1 has Barrier": (
        "AllReduce(x); Barrier()",
        "Barrier(); AllReduce(x)",
    ),
    r"`x`: rank 0 has float32\[2\], and rank 1 has float32\[1, 2\]": (
        "AllReduce(x)",
        "AllReduce(ExpandDims(x, 0))",
    ),
    r"`x`: rank 0 has float32\[2\], and rank 1 has float16\[2\]": (
        "AllReduce(x)",
        "AllReduce(Cast(x, float16))",
    ),
    "`op`: rank 0 has sum, and rank 1 has max": ("AllReduce(x)", "AllReduce(x, op='max')"),
    "the root: rank 0 has 0, and rank 1 has 1": (
        "Broadcast((x,), root_rank=0)",
        "Broadcast((x,), root_rank=1)",
    ),
    r"rank 0 sends float16\[2\], but rank 1 expects float32": (
        "Send(Cast(x, float16), sr_tag=0, dest_rank=1)",
        RECEIVE(0, 0),
    ),
    r"rank 0 sends float32\[1\], but rank 1 expects float32\[2\]": (
        "AlltoAllV(x, (1, 1), (1, 1))",
        "AlltoAllV(x, (1, 1), (2, 1))",
    ),
    "rank 0 makes a call for 4 ranks": ("AllGather(x, rank_size=4)",) * 2,
    "rank 1 makes a call for rank 0": ("CollectiveGather(x, dest_rank=0, rank_id=0)",) * 2,
    "rank 0 names rank 2, but the group 'hccl_world_group' has 2": ("Reduce(x, dest_rank=2)",) * 2,
    "rank 0 is alone in naming the group 'a'": ("AllReduce(x, group='a')", "AllReduce(x, group='b')"),
    "deadlock.*rank 0 waits for rank 1 at AllReduce.*rank 1 has finished": ("AllReduce(x)", "x"),
    "deadlock.*at Send.*sr_tag=1.*at Receive.*sr_tag=2": ("Send(x, sr_tag=1, dest_rank=1)", RECEIVE(2, 0)),
    "deadlock.*for rank 1 at Receive.*for rank 0 at Receive": (RECEIVE(0, 1), RECEIVE(0, 0)),
    "deadlock.*group='a'.*group='b'": (
        "Barrier(group='a'); Barrier(group='b')",
        "Barrier(group='b'); Barrier(group='a')",
    ),
}


@pytest.mark.parametrize("words", FAULTS)
def test_a_run_and_verify_find_the_same_fault_and_name_each_call(words):
    programs = list(map(program, FAULTS[words]))
    with pytest.raises(vm.RankError, match=f"(?s){words}") as caught:
        results(*programs)
    assert caught.value.kind == ("deadlock" if "deadlock" in words else "mismatch")
    for wait in caught.value.waits:
        assert wait.call is None or wait.call.startswith(f"{wait.sites[0].call.callee.name}(")
    assert str(Rehearsal(programs, Groups(programs)).fault) == str(caught.value)


def test_verify_follows_a_call_and_a_branch_that_is_known():
    inner = "def f(x):\n    return AllReduce(x)\ndef g(x):\n    return x"
    programs = [program("f(x); f(x)", inner), program("Switch(True, f, g)(x)", inner)]
    first, second = Rehearsal(programs, Groups(programs)).fault.waits
    assert [(site.function.name, site.index) for site in first.sites] == [("f", 0), ("main", 1)]
    assert second.call is None


def test_a_collective_in_a_loop_runs_each_round_and_only_a_run_can_match_it():
    programs = [parsed(LOOP(3)), program("AllReduce(AllReduce(AllReduce(x)))")]
    assert results(*programs) == [[44, 88]] * 2
    rehearsal = Rehearsal(programs, Groups(programs))
    assert rehearsal.fault is None and list(rehearsal.undecided) == [0]
    with pytest.raises(vm.RankError, match=r"(?s)in again, call 1.*rank 1 has finished"):
        results(parsed(LOOP(3)), parsed(LOOP(2)))


def test_a_group_has_the_ranks_that_name_it_and_counts_them_from_zero():
    even, odd = (
        f"Broadcast((AllReduce(x, group='{name}'),), root_rank=1, group='{name}')[0]" for name in "eo"
    )
    assert results(*map(program, [even, odd] * 2)) == [[101, 202], [1010, 2020]] * 2
    gather = program("InnerCommAllGather(x, 2, 'pair')")
    assert results(gather, program("x"), gather) == [[1, 2, 100, 200], [10, 20], [1, 2, 100, 200]]
    assert results(*[gather] * 4, groups={"pair": [[1, 0], [2, 3]]})[0] == [10, 20, 1, 2]


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        ({"g": [0, 0]}, "has a rank twice"),
        ({"g": [0, 2]}, "has rank 2, but the run has 2 ranks"),
        ({"g": "01"}, "must be a list of ranks"),
        ({"g": [0]}, "rank 1 is not in the group 'g'"),
        ({}, "the ranks of the group 'g' are not known"),
    ],
)
def test_a_wrong_group_is_named(groups, words):
    with pytest.raises((TypeError, ValueError, vm.RankError), match=words):
        results(*[ops.AllReduce(group="g")] * 2, groups=groups)


@pytest.mark.parametrize("ranks", [[1, 0], [0], [[0], [1]]])
def test_the_world_cannot_be_declared_in_a_way_that_renumbers_a_rank(ranks):
    with pytest.raises(ValueError, match="must have all 2 ranks in order"):
        vm.run_ranks([vm.get_rank] * 2, groups={"hccl_world_group": ranks})


def test_groups_need_their_names():
    with pytest.raises(TypeError, match="must be a dict"):
        vm.run_ranks([vm.get_rank] * 2, groups=[[0, 1]])


def test_the_passes_neither_fold_nor_merge_nor_drop_a_collective():
    body = "Barrier(); one = Tensor([1.0]); a = AllReduce(one); b = AllReduce(one); Add(a, b)"
    assert results(vm.optimize(program(body)), program(body)) == [[4]] * 2


def test_a_shuffle_keeps_collectives_in_order_also_within_functions():
    both = program("a = AllReduce(x); b = f(Neg(x)); Sub(a, b)", "def f(x):\n    return AllReduce(x)")
    for seed in range(10):
        assert results(shuffled(both, seed), both) == [[22, 44]] * 2


def test_a_collective_races_with_a_write_but_not_with_another_collective():
    assert vm.verify(program("AllReduce(x), AllGather(x)")) == []
    [race] = vm.verify(program("AllReduce(x), DistCommAllReduce(x, 'sum', 'hccl_world_group', True, U)"))
    assert race.kind == "race"


def test_jit_and_lazy_make_each_call_once_and_in_order():
    def twice(x):
        first = ops.AllReduce()(x)
        return ops.AllReduce()(x * 2) - first

    def lazily(x):
        with vm.lazy():
            return twice(x)

    with pytest.warns(RuntimeWarning, match="communicates"):
        assert results(vm.jit(twice), lazily, twice) == [[111, 222]] * 3


def test_a_collective_outside_a_run_is_refused_and_a_world_of_one_is_not():
    for call in ops.AllReduce(), program("AllReduce(x)"):
        with pytest.raises(RuntimeError, match="AllReduce needs the other ranks"):
            call(tensor([1, 2]))
        assert results(call) == [[1, 2]]


def test_prints_come_in_turns_and_each_rank_draws_what_it_would_alone(tmp_path, capsys):
    path = tmp_path / "p.opvm"
    vm.save(program("Print(x, IO); y = AllGather(StandardNormal((1,))); Print(Neg(x), IO); y"), path)
    alone = vm.run_ranks([vm.load(path)], inputs(1))[0].tolist()
    capsys.readouterr()
    assert results(vm.load(path), vm.load(path)) == [alone * 2] * 2
    assert re.findall(r"\[ ?(-?\d+)\.", capsys.readouterr().out) == ["1", "10", "-1", "-10"]


COUNTER = "n = Parameter(Tensor(0))"


def test_an_error_stops_every_rank_and_takes_back_their_writes():
    finished, waiting = (program(f"AssignAdd(n, 1, U); {rest}", COUNTER) for rest in ("x", "AllReduce(x)"))
    with pytest.raises(IndexError, match=r"(?s)Gather.*on rank 2"):
        results(finished, waiting, program("Gather(x, Tensor(9), 0)"), program("x"))
    assert finished.parameters["n"].item() == waiting.parameters["n"].item() == 0


def test_ctrl_c_stops_a_rank_that_never_waits():
    def forever(_):
        _thread.interrupt_main()
        while True:
            pass

    waiting = program("AssignAdd(n, 1, U); AllReduce(x)", COUNTER)
    with pytest.raises(KeyboardInterrupt):
        results(waiting, forever)
    assert waiting.parameters["n"].item() == 0


def test_a_function_that_retries_for_ever_is_stopped_and_its_line_is_named():
    def stubborn(x):
        while True:
            try:
                return ops.AllReduce()(x)
            except Exception:
                continue

    with pytest.raises(vm.RankError, match=r"at AllReduce.*\n +at .*test_ranks.py:\d+"):
        results(stubborn, lambda x: x)


def test_ranks_may_share_only_what_the_run_leaves_unchanged():
    reader, writer = program("Add(AllReduce(x), n)", COUNTER), program("AssignAdd(n, 1, U)", COUNTER)
    assert results(reader, reader) == [[11, 22]] * 2
    with pytest.raises(ValueError, match="ranks 0, 1 share the parameter `n`"):
        results(writer, writer)
    assert results(writer, copy.deepcopy(writer)) == [1, 1]


def test_a_write_to_a_result_stays_on_its_rank():
    def call(x):
        y = ops.Broadcast(0)((x,))[0]
        y[0] = vm.get_rank() + 5
        ops.Barrier()()
        return ops.Concat()((x, y))

    assert results(call, call) == [[1, 2, 5, 2], [10, 20, 6, 2]]


def test_a_text_that_was_saved_while_its_collective_was_unknown_opens():
    saved = vm.load(DATA / "formats/unknown_collective_v1.opvm")
    assert saved.primitives == vm.load(DATA / "ranks/exports/NeighborExchangeV2-rank0.mindir").primitives
    with pytest.raises(vm.FormatError, match="has no attribute `grup`"):
        program("AllReduce(x, grup='a')")
