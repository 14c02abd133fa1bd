"""Python back ends as their authors have them: a class in a file, and getters written for MindSpore."""

from pathlib import Path

import pytest
from support.runs import statuses

CLASS = """
from opvm import vm
from opvm.tools.backends import Backend

class Board(Backend):
    modes = ("pynative", "graph")

    def ops(self):
        return {"Neg": [vm.int32]}

    def run(self, op, args):
        return vm.Tensor(-args[0].asnumpy() + (self.mode == "graph"))
"""
GETTERS = """
import numpy as np
import mindspore.common.dtype as mstype
from mindspore._c_expression import typing
from mindspore.common.tensor import Tensor
from mindspore.ops import operations as P
from mindspore.ops.vm_impl_registry import vm_impl_registry as getters
from .helpers import product

@getters.register(P.MatMul)
def matmul(self):
    return lambda x, y, flip_x, flip_y: Tensor(product(x.asnumpy(), y.asnumpy(), flip_x, flip_y))

@getters.register(P.Cast)
def cast(self):
    return lambda x, t: Tensor(x.asnumpy().astype(mstype.dtype_to_nptype(typing.type_id_to_type(t + 0))))

@getters.register(P.Mul)
def mul(self):
    return lambda x, y: Tensor(x.asnumpy() * y.asnumpy())

@getters.register(P.Argmax)
def argmax(self):
    return lambda x: Tensor(x.asnumpy().argmax(self.axis).astype(np.int32))
"""
CALLS = (
    "MatMul(float32[3, 4], float32[5, 4], transpose_b=True)",
    "Cast(float32[5], float64)",
    "Mul(float32[5], 2.5)",
    "Argmax(int32[3, 4], axis=0)",
)


def test_a_class_in_a_file_is_a_back_end_with_its_own_modes(reporting):
    Path("board.py").write_text(CLASS)
    assert statuses(reporting("test", "board.py", "--budget", 5)) == {"Neg": "pass"}
    assert statuses(reporting("test", "board.py", "--budget", 5, "--mode", "graph")) == {"Neg": "fail"}
    assert "has no mode 'kbk'" in reporting("test", "board.py", "--mode", "kbk").err
    Path("board.py").write_text(CLASS + "class Other(Board):\n    pass\n")
    assert "add :Board or :Other to its name" in reporting("test", "board.py").err
    assert reporting("test", "board.py:Other", "--budget", 5).status == 0


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ("[vm.int32]", '["int32"]', 0, ""),
        ("[vm.int32]", "vm.int32", 2, "must give Neg a list of dtypes or None"),
        ("[vm.int32]", '["int33"]', 2, "Board.ops(), for Neg: "),
        ('{"Neg": [vm.int32]}', '["Neg"]', 2, "Board.ops() must return a dict"),
        ("def run", "def Run", 2, "Board has no method run"),
        ("def ops", "def Ops", 2, "Board has no method ops"),
        ("modes =", "def __init__(self): pass\n    modes =", 2, "__init__(self, mode)"),
    ],
)
def test_a_mistake_in_a_class_is_named(reporting, old, new, status, words):
    Path("board.py").write_text(CLASS.replace(old, new))
    done = reporting("test", "board.py", "--call", "Neg(int32[2])")
    assert done.status == status and words in done.err


@pytest.mark.parametrize("name", ["impl/getters.py", "impl/", "impl", "impl.getters"])
def test_getters_for_mindspore_are_tested_with_no_edit(reporting, name):
    Path("impl").mkdir()
    Path("impl/__init__.py").write_text("from . import getters\n")
    Path("impl/helpers.py").write_text(
        "def product(x, y, a, b):\n    return (x.T if a else x) @ (y.T if b else y)\n"
    )
    Path("impl/getters.py").write_text(GETTERS)
    done = reporting("test", name, "--call", *CALLS, "--budget", 2)
    assert (done.status, len(statuses(done))) == (0, 4), done.out + done.err


def test_a_function_that_needs_the_attributes_gets_them_whatever_its_imports(reporting, kernel_file):
    source = """
    @vm_impl_registry.register(ops.ReduceMax)
    def getter(self):
        return lambda x, axis, keep_dims: vm.Tensor(x.asnumpy().max(axis, keepdims=keep_dims))
    """
    call = "ReduceMax(float32[3, 4], 1, keep_dims=True)"
    assert reporting("test", kernel_file(source), "--call", call).status == 0
