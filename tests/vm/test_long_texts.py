"""A long text is parsed in pieces, and must mean what it means when it is parsed whole."""

import gc

import pytest
from opvm import vm
from opvm.registry import Registry, UnknownOpError
from opvm.vm.formats.text_reader import read_text

CALLS = 2500


def counting(changes=(), end="\n"):
    """Line `i + 3` defines `x{i}`, and adds 1 unless it is changed."""
    lines = {i: f"    x{i} = ScalarAdd(x{i - 1}, 1)" for i in range(1, CALLS + 1)} | dict(changes)
    return end.join(["version = 1", "", "def main(x0):", *lines.values(), f"    return x{CALLS}", ""])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("at", [1, 1000, 1001, 1500])
@pytest.mark.parametrize("form", ["x{i} = ScalarAdd(\n    x{h}, 1)", "y = 1; x{i} = ScalarAdd(x{h}, y)"])
def test_a_statement_may_lie_across_a_cut(end, at, form):
    text = counting({at: "    " + form.format(i=at, h=at - 1)}, end)
    assert read_text(text, "p", dict)(0) == CALLS


def test_lines_in_a_string_are_no_calls():
    text = counting().replace("(x0):", '(x0):\n    """').replace("    return x2500", '    """\n    return x0')
    assert read_text(text, "p", dict)(7) == 7


def test_a_nested_call_does_not_take_the_name_of_a_later_one():
    changes = {1: "    x1 = ScalarAdd(ScalarUsub(x0), 1)"}
    changes |= {1500: "    scalar_usub = ScalarAdd(x1499, 1)", 1501: "    x1501 = ScalarAdd(scalar_usub, 1)"}
    assert read_text(counting(changes), "p", dict)(1) == CALLS - 1


@pytest.mark.parametrize("at", [1, 1000, 1001, 2000, 2400])
@pytest.mark.parametrize("value", ["ScalarAdd(nothing, 1)", "ScalarAdd(x0 1)", "NoSuchOp(x0)"])
def test_an_error_has_its_line(at, value):
    with pytest.raises((vm.FormatError, UnknownOpError), match=f"p, line {at + 3}:"):
        read_text(counting({at: f"    x{at} = {value}"}), "p", dict)(0)


def test_loading_leaves_the_cycle_collector_on(tmp_path):
    (tmp_path / "p.opvm").write_text(counting({5: "    x5 = ("}))
    with pytest.raises(vm.FormatError):
        vm.load(tmp_path / "p.opvm")
    assert gc.isenabled()


def test_a_getter_is_still_asked_for_each_call():
    registry, asked = Registry(), []
    registry.register("ScalarAdd")(lambda op: asked.append(op) or (lambda x, y: x - y))
    assert read_text(counting(), "p", dict).run(0, registry=registry) == -CALLS == -len(asked)
