"""Reads that MindSpore exports with no Load. The files are from 2.10, and the answers are worked by hand."""

import attrs
import numpy as np
import pytest
from opvm import vm
from opvm.vm.formats.order import with_gradients_first
from support.programs import MODELS, model_path, parsed
from support.values import DATA
from support.worked import gives, tensor

X = [[1, 0], [1, 1]]


def exported(name):
    return vm.load(DATA / "unloaded" / f"{name}.mindir")


def kinds(program):
    return {finding.kind for finding in vm.verify(program)}


@pytest.mark.parametrize("mode", [lambda program: program, vm.optimize], ids=["as loaded", "graph"])
@pytest.mark.parametrize("name", ["step_experts", "step_in_branch"])
def test_a_gradient_reads_the_experts_from_before_their_update(name, mode):
    """SGD at a rate of 1 on `GroupedMatmul([x * a], [w]).sum()`, with a row for each expert.

    `a` is [1, 2], and the experts are [1, 2] and [3, 4]. The second file updates them under an `if`.
    """
    program = mode(exported(name))
    gives(program(tensor(X)), 12)
    gives(program.parameters["w"], [[[1 - 1], [2 - 0]], [[3 - 1], [4 - 2]]])
    gives(program.parameters["a"], [1 - (1 + 3), 2 - (0 + 4)])


def test_a_slice_that_a_gradient_needs_is_taken_before_the_update():
    """The same step on `(w[0:1] * x * a).sum()`, where `a` and `w[0]` are [1, 2]."""
    program = exported("step_sliced")
    program(tensor(X))
    gives(program.parameters["w"], [[1 - 2, 2 - 2], [3, 4]])
    gives(program.parameters["a"], [1 - 2, 2 - 2])


@pytest.mark.parametrize("name", ["step_experts", "step_in_branch", "step_sliced"])
def test_the_race_of_the_file_is_still_reported_and_its_fix_keeps_the_read_first(name):
    findings = vm.verify(exported(name))
    assert {(finding.kind, finding.cell) for finding in findings} == {("race", "w")}
    assert all(finding.message.index("reads") < finding.message.index("writes") for finding in findings)


def test_a_cache_that_is_written_and_then_sliced_shows_the_new_row():
    """`scatter_update(k, position, x)`, then `x * o * k[:2]`, where `o` and `k[0]` are [1, 2]."""
    program = exported("cache_sliced")
    gives(program(tensor([[3, 5]]), tensor([1], "int32")), [[3 * 1, 10 * 2], [3 * 3, 10 * 5]])
    assert kinds(program) == {"race"}


def test_a_cache_that_is_written_and_then_passed_in_a_list_shows_the_new_row():
    """ReshapeAndCache into two empty slots, then IncreFlashAttention. A query of 0 averages the values."""
    program = exported("cache_in_list")
    query, key, value = (tensor(np.full((1, 1, 16), each), "float16") for each in (0, 1, 6))
    gives(program(query, key, value, tensor([1], "int32")), np.full((1, 1, 16), 3), "float16")
    assert kinds(program) == set()


@pytest.mark.parametrize("name", [name for name in MODELS if "train" in name or "gradient" in name])
def test_a_step_with_no_race_keeps_the_order_of_its_file(name, monkeypatch):
    loaded = [str(site) for site in vm.load(model_path(name)).sites()]
    monkeypatch.setattr("opvm.vm.formats.mindir.with_gradients_first", tuple)
    assert loaded == [str(site) for site in vm.load(model_path(name)).sites()]


def order(body):
    """The new order of these calls. Those whose name starts with `d` are gradients."""
    head = (
        "w = Parameter(Tensor(1.0))\nv = Parameter(Tensor(2.0))\ndef f(p, g):\n    return Assign(p, g, U)\n"
    )
    calls = parsed(f"{head}def main(x):\n    {body}; return x").functions["main"].calls
    scoped = [attrs.evolve(call, scope="Gradients/" * call.name.startswith("d")) for call in calls]
    return " ".join(call.name for call in with_gradients_first(scoped))


UPDATE = "dw = Neg(x); put = Assign(w, dw, U)"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"{UPDATE}; y = Neg(x); z = Neg(x); dx = Mul(y, w)", "dw y dx put z"),
        (
            f"{UPDATE}; dv = Neg(x); put2 = Assign(v, dv, U); t = MakeTuple(v, w); dx = AddN(t)",
            "dw t dx put dv put2",
        ),
        ("dw = Neg(x); p = Depend(w, dw); put = Assign(p, dw, U); dx = Neg(w)", "dw p dx put"),
        ("dw = Neg(x); put = f(x, dw); dx = Neg(x)", "dw dx put"),
        # In a second step, the gradients depend on the first update, and precede only the second.
        (f"{UPDATE}; y = Depend(x, put); put2 = Assign(w, y, U); dx = Mul(y, w)", "dw put y dx put2"),
        (f"{UPDATE}; r = Neg(w); y = Depend(x, put); dx = Mul(y, r)", "dw put r y dx"),
        # No gradient needs the read, the write is no update, or it updates another tensor.
        (f"{UPDATE}; r = Neg(w)", "dw put r"),
        ("put = Assign(w, x, U); dx = Neg(w)", "put dx"),
        (f"{UPDATE}; dx = Neg(v)", "dw put dx"),
        # Ranks pair their collectives by order.
        (f"{UPDATE}; a = AllReduce(dw); b = AllReduce(x); dx = Mul(b, w)", "dw put a b dx"),
    ],
)
def test_only_the_reads_of_a_backward_pass_move(body, expected):
    assert order(body) == expected
