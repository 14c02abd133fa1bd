import numpy as np
import pytest
from opvm import ops, vm
from opvm.ops.base import Case
from opvm.tools import testing
from opvm.tools.harness.judging.oracle import Oracle
from opvm.tools.harness.judging.parts import Part
from opvm.tools.harness.judging.statistics import typical_faults
from support.worked import gives, tensor


def calls_made(function, *args, **keywords):
    """The calls that compute, and come from a program and not from Python."""
    seen = []

    def hook(site, op, args, run):
        seen.extend([op.name] * (site is not None and op.name not in ("Load", "MakeTuple")))
        return run(*args)

    with vm.intercept(hook):
        gives(function(*args, **keywords), -6)
    return seen


def twice_negated(x):
    return -x + -x


def test_the_three_modes_really_differ():
    f = testing.run_with_mode(twice_negated)
    made = [calls_made(f, tensor(3), mode=mode) for mode in ("pynative", "kbk", "graph")]
    assert made == [[], ["Neg", "Neg", "Add"], ["Neg", "Add"]]


@pytest.mark.parametrize("mode", [{}, {"mode": "eager"}, {"mode": 0}])
def test_a_missing_or_unknown_mode_is_refused(mode):
    with pytest.raises(ValueError, match="pynative, kbk, graph"):
        testing.run_with_mode(ops.Neg())(tensor(1), **mode)


@pytest.mark.parametrize(("config", "count"), [(None, 0), ({"jit_level": "O0"}, 3), ({"jit_level": "O2"}, 2)])
def test_a_jit_level_picks_the_mode(config, count):
    assert len(calls_made(testing.run_with_cell_ext(config)(twice_negated), tensor(3))) == count


def test_a_function_runs_inside_a_cell():
    assert isinstance(testing.to_cell_obj(twice_negated), vm.Cell)
    gives(testing.run_with_cell(twice_negated)(x=tensor(3)), -6)


def test_a_graph_mode_test_runs_again_kernel_by_kernel():
    modes = []
    test = testing.run_test_with_On(lambda mode: modes.append(mode))
    test(mode="graph"), test("pynative")
    assert modes == ["graph", "kbk", "pynative"]


def test_inputs_are_seeded_and_leave_numpys_state_alone():
    state = str(np.random.get_state())  # noqa: NPY002
    first, second = (testing.get_inputs_np([(2, 3), ()], [np.float16, vm.int32]) for _ in range(2))
    assert [(x.shape, x.dtype) for x in first] == [((2, 3), np.float16), ((), np.int32)]
    testing.compare(testing.get_inputs_tensor(first), second, 0, 0)
    assert str(np.random.get_state()) == state  # noqa: NPY002


@pytest.mark.parametrize(
    ("output", "expect"),
    [
        ([tensor([1, np.nan, np.inf])], (np.float32([1.00015, np.nan, np.inf]),)),
        (tensor([1], "float16"), np.float16([1.001])),
        (tensor(0.1), 0.1),
        ((None, 3), [None, 3]),
    ],
)
def test_compare_accepts_rounding(output, expect):
    testing.compare(output, expect)


@pytest.mark.parametrize(
    ("output", "expect", "message"),
    [
        ((tensor(1),), (tensor(1), tensor(1)), "a sequence of 1, but expected a sequence of 2"),
        (tensor([1]), tensor([1, 1]), r"the shape \(1,\)"),
        (tensor([1]), np.ones(1), "the dtype float32, but expected float64"),
        (vm.Tensor([2**62]), np.array([2**62 + 1]), "off by 1$"),
        (tensor([np.nan]), tensor([1]), "1 of 1 elements"),
        (
            [tensor([[1, 2, 3.5]])],
            [tensor([[1.001, 2, 3]])],
            r"output\[0\]: 2 of 3 .* at \[0, 2\].* off by 0.5",
        ),
    ],
)
def test_compare_is_strict_and_says_where(output, expect, message):
    with pytest.raises(AssertionError, match=message) as caught:
        testing.compare(output, expect)
    assert isinstance(caught.value, ValueError)


def test_compare_can_be_told_to_allow_another_dtype():
    testing.compare(tensor([0.1]), np.array([0.1]), check_dtype=False)
    with pytest.raises(AssertionError):
        testing.compare(tensor([0.1]), np.array([0.2]), check_dtype=False)


def test_a_nan_beside_an_integer_is_the_worst_element():
    with pytest.raises(AssertionError, match=r"worst is at \[1\]"):
        testing.compare(vm.Tensor([1, 2]), np.array([1.0, np.nan]), check_dtype=False)


SMALL = np.array([1.1, 5.3, -9.7])


@pytest.mark.parametrize("factor", [0, -1, 2])
@pytest.mark.parametrize(
    ("scale", "dtype"), [(1e-4, "float16"), (1e-5, "float32"), (1e-20, "float32"), (1e-30, "float64")]
)
def test_compare_takes_small_values_on_their_own_scale(scale, dtype, factor):
    want = (SMALL * scale).astype(dtype)
    testing.compare(np.nextafter(want, 1), want)
    with pytest.raises(AssertionError, match="3 of 3"):
        testing.compare(want * factor, want)


@pytest.mark.parametrize(
    ("got", "want"),
    [([0], [2**-20]), ([2**-14], [1e-5]), *(([1, lost], [1, 5e-5]) for lost in (0, 1e-9, -4e-5))],
)
def test_compare_does_not_let_a_small_value_get_lost(got, want):
    with pytest.raises(AssertionError):
        testing.compare(tensor(got), np.float32(want))
    testing.compare(tensor(got), np.float32(want), atol=1e-4)


@pytest.mark.parametrize(("got", "want"), [([1, 0], [1, 3e-7]), ([1, 2e-7], [1, -1e-7]), ([1e-6], [0])])
def test_compare_accepts_what_is_left_of_terms_that_cancel(got, want):
    testing.compare(tensor(got), np.float32(want))


def test_the_judge_of_one_call_gives_the_verdict_and_the_error():
    x = np.float16([2048, 1, 1, 1, 1])
    exact = testing.judge(ops.ReduceSum(), [x], np.float16(2052))
    near, far = (
        testing.judge(ops.ReduceSum(), [vm.Tensor(x)], vm.Tensor(y, vm.float16)) for y in (2048, 1024)
    )
    assert exact and near and not far
    assert (exact.max_ulps, near.max_ulps, far.verdict) == (0, 2, "wrong")
    assert "want 2052" in far.message or "want 2.052e+03" in far.message
    assert not testing.judge(ops.ReduceSum(), [x], np.float16(2048), rtol=1e-4)
    assert testing.judge(ops.ReduceSum(), [x], np.float32(2052)).kind == "dtype"


def test_the_judge_of_one_call_never_passes_what_it_has_not_checked():
    empty, w, stats = np.zeros(0, np.float32), np.float32([1]), [np.float32([1])] * 4
    assert testing.judge(ops.Exp(), [empty], empty).verdict == "untested"
    assert testing.judge(ops.AssignAdd(), [w, w], 2 * w) and not testing.judge(ops.AssignAdd(), [w, w], w)
    with pytest.raises(TypeError, match="give `after`"):
        testing.judge(ops.BatchNorm(is_training=True), [np.float32([[1], [2]]), *stats], ())
    with pytest.raises(ValueError, match="Add"):
        testing.judge(ops.Add(), [np.ones(2), np.ones(3)], w)


def test_the_judge_of_one_call_sees_a_changed_input():
    x = np.float32([1, 2])
    assert testing.judge(ops.Neg(), [x], -x, after=[x])
    assert testing.judge(ops.Neg(), [x], -x, after=[x * 5]).kind == "input-changed"
    assert testing.judge(ops.AssignAdd(), [x, x], 2 * x, after=[2 * x, 2 * x]).kind == "input-changed"
    with pytest.raises(TypeError, match="each of the arguments"):
        testing.judge(ops.Add(), [x, x], 2 * x, after=[x])


@pytest.mark.parametrize(("factor", "verdict"), [(1.01, "imprecise"), (1.5, "wrong")])
def test_a_large_bias_is_wrong_and_a_small_one_imprecise(factor, verdict):
    x = np.linspace(1, 2, 200).astype(np.float16)
    oracle = Oracle(Case((x,), {}, op="Neg", dtype="float16"))
    [fault] = typical_faults([(oracle, Part("output", (-1,), -x * np.float16(factor), -x))])
    assert fault.verdict == verdict
