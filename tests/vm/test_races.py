"""`verify` and shuffled runs agree on which programs have a race."""

import random

import pytest
from opvm import ops, vm
from opvm.tools.programs.orders import shuffled
from opvm.vm.analysis import graph
from opvm.vm.context import holding_prints
from opvm.vm.values.storage import transaction
from opvm.vm.values.trees import leaves
from support.functions import random_function
from support.programs import MODELS, assert_gives_recorded_answers, model_path, parsed
from support.threaded import cuts, earlier_states, threaded_program, with_argument


def outcome(program):
    x = vm.Tensor([2, 4])
    with transaction(program.parameters.values(), keep=False), holding_prints() as prints:
        values = leaves((program(x), x, dict(program.parameters)))
        return repr(([value.tolist() for value in values], prints))


def outcomes(program, count):
    return {outcome(program), *(outcome(shuffled(program, seed)) for seed in range(count))}


def races(program):
    return [finding for finding in vm.verify(program) if finding.kind == "race"]


def cut_at_random(seed, count):
    """For `count` single cuts: whether shuffles differ after each, and whether `verify` finds a race."""
    program = threaded_program(seed)
    assert vm.verify(program) == [], seed
    assert len(outcomes(program, 2)) == 1, seed
    choices = list(cuts(program))
    weights = [
        0.1 if site.call.callee.name == "Depend" else 1 for site, _, _ in choices
    ]  # these seldom matter
    for choice in random.Random(seed).choices(choices, weights, k=count) if choices else ():
        cut = with_argument(program, *choice)
        yield len(outcomes(cut, 4)) > 1, bool(races(cut))


def test_whenever_shuffles_differ_after_a_cut_there_is_a_race():
    results = [(seed, *result) for seed in range(40) for result in cut_at_random(seed, 3)]
    assert [seed for seed, differs, is_reported in results if differs and not is_reported] == []
    assert sum(differs for _, differs, _ in results) >= 8


def test_a_trace_has_no_finding():
    for seed in range(40):
        with holding_prints():
            program = vm.trace(random_function(seed)[0], vm.Tensor([2, 4]))
        assert list(map(str, vm.verify(program))) == [], seed


@pytest.mark.parametrize("name", MODELS)
def test_an_export_has_no_finding_and_gives_its_answers_when_shuffled(name):
    assert vm.verify(vm.load(model_path(name))) == []
    for seed in range(1 if "loop" in name else 3):
        assert_gives_recorded_answers(shuffled(vm.load(model_path(name)), seed), name)


@pytest.mark.parametrize(
    ("name", "function", "load", "write", "target"),
    [
        ("effect_swap", "main", "load_3", "assign_2", "b"),
        ("effect_setitem", "main", "load_2", "scatter_nd_update_3", "grid"),
        ("effect_assign_in_branch", "then_", "load", "assign", "a"),
        ("effect_assign_in_branch", "else_", "load_3", "assign", "b"),
    ],
)
def test_an_export_whose_load_gets_an_earlier_state(name, function, load, write, target):
    program = vm.load(model_path(name))
    [site] = [s for s in program.sites() if s.function.name.startswith(function) and s.call.name == load]
    for state in earlier_states(site.function, site.call.args[1]):
        [race] = vm.verify(with_argument(program, site, 1, state))
        assert (race.cell, [each.call.name for each in race.edge]) == (target, [write, load])


def test_a_load_in_a_loop_that_ignores_its_functions_monad_races_with_the_round_before():
    program = vm.load(model_path("effect_assign_in_loop"))
    [site] = [s for s in program.sites() if s.function.name.startswith("body_") and s.call.name == "load"]
    [race] = vm.verify(with_argument(program, site, 1, vm.U))
    assert (race.cell, race.sites[0].call.name, race.sites[-1].call.name) == ("a", "assign", "load")


def chain(length, stale):
    """`length` writes of `w`, and a Load that is not ordered with the one at `stale`, or with any if None."""
    builder = vm.Builder()
    main = builder.function("main", "x")
    w, u = vm.Parameter(vm.Tensor([0, 0]), name="w"), vm.U
    load = main.call(ops.Load(), w, u) if stale is None else None
    for i in range(length):
        loads = [load := main.call(ops.Load(), w, u)] if i == stale else []
        u = main.call(ops.UpdateState(), u, main.call(ops.AssignAdd(), w, main.inputs[0], u), *loads)
    main.returns(main.call(ops.Depend(), load, u))
    return builder.build()


@pytest.mark.parametrize("stale", [0, 100, 199])
def test_one_race_in_a_long_function_shows_in_a_fair_share_of_shuffles(stale):
    program = chain(200, stale)
    assert 4 <= sum(outcome(shuffled(program, seed)) != outcome(program) for seed in range(20)) <= 16


def test_a_shuffle_can_put_a_call_before_or_behind_a_whole_chain():
    loaded = set()
    for seed in range(20):
        loaded.add(shuffled(chain(200, None), seed)(vm.Tensor([1, 1])).tolist()[0])
    assert {0, 200} <= loaded


def test_reachability_is_the_same_when_it_takes_many_sweeps(monkeypatch):
    monkeypatch.setattr(graph, "_BITS_PER_SWEEP", 3)
    edges = graph.Graph(threaded_program(5).entry)
    pairs = [(a, b) for b in range(len(edges.parents)) for a in range(b)]
    expected = {(a, b) for a, b in pairs if a not in edges.up_to([b])}
    assert edges.unordered(pairs) == expected
    assert 0 < len(expected) < len(pairs)


LOOP = """
    w = Parameter(Tensor(0))
    def main(n):
        return Switch(ScalarGt(n, 0), again, leave)(n)
    def leave(n):
        return w
    def again(n):
        other = {}
        result = main(ScalarSub(n, 1))
        return Depend(result, UpdateState(U, result, other))
"""


def test_a_shuffled_loop_still_takes_no_frames():
    with vm.limits(depth=3):
        for seed in range(10):
            assert shuffled(parsed(LOOP.format("Neg(w)")), seed)(50).item() == 0


def test_a_write_that_races_with_a_tail_call_can_run_after_it():
    text = LOOP.format("Assign(w, n, U)")
    assert {shuffled(parsed(text), seed)(3).item() for seed in range(20)} == {1, 3}
    assert [race.cell for race in races(parsed(text))] == ["w"]


def test_a_shuffle_depends_on_its_seed_alone_and_shares_the_parameters():
    program = threaded_program(3)
    first, again, other = ([s.call for s in shuffled(program, seed).sites()] for seed in (1, 1, 2))
    assert first == again != other
    assert shuffled(program, 1).parameters["p"] is program.parameters["p"]


def test_a_loop_that_never_runs_has_no_race_between_the_items_of_its_state():
    def count(x):
        return ops.ForiLoop()(0, 0, lambda i, pair: (ops.AssignAdd()(pair[0], pair[1]), -pair[1]), (x, x + 1))

    assert vm.verify(vm.trace(count, vm.Tensor(1))) == []


def test_dead_code_still_has_a_race_on_one_item():
    program = parsed("""
        def main():
            return 0
        def never(pair):
            return AssignAdd(pair[0], 1, U), Load(pair[1], U), Load(pair[0], U)
    """)
    assert [(finding.kind, finding.cell) for finding in vm.verify(program)] == [("race", "pair[0]")]
