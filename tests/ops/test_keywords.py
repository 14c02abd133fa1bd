"""Ops take MindSpore's keywords, and the short names of their formulas."""

import subprocess
import sys

import pytest
from opvm import ops, vm
from opvm.registry import reference
from opvm.vm.calls.signature import mindspore_keywords, signature_of
from support.worked import gives, tensor

SIGNATURES = {name: signature_of(reference.primitive(name)) for name in reference.names()}


@pytest.mark.parametrize("names", [("input", "other"), ("x", "y"), ("x", "other")])
def test_either_name_of_an_argument_finds_its_place(names):
    first, second = names
    gives(ops.SubExt()(**{second: tensor([1]), first: tensor([10])}), [9])
    gives(ops.SubExt()(tensor([10]), alpha=3, **{second: tensor([1])}), [7])


def test_sqrt_grad_names_the_root_dy_as_mindspore_does():
    gives(ops.SqrtGrad()(y=tensor([12]), dy=tensor([2])), [3])


def test_keywords_name_the_arguments_of_a_variadic_op():
    assert tuple(ops.make_range()(1, delta=2, limit=6)) == (1, 3, 5)


@pytest.mark.parametrize(
    ("names", "fault"),
    [
        (("input", "others"), "`others` is not one of them"),
        (("input", "x"), "`input` is given twice"),
        (("x",), "`other` is missing"),
    ],
)
def test_an_error_lists_mindspores_keywords(names, fault):
    with pytest.raises(TypeError, match=rf"Add: takes \(input, other\), and {fault}"):
        ops.Add()(**dict.fromkeys(names, tensor([1])))


def test_an_op_of_a_user_keeps_its_own_names_even_if_mindspore_has_that_op():
    class Atan2(vm.Primitive):
        def compute(self, other, input): ...

    assert signature_of(Atan2).positional((), {"input": 1, "other": 2}) == (2, 1)


def test_no_short_name_is_mindspores_name_for_another_argument():
    for op, signature in SIGNATURES.items():
        for ours, theirs in zip(signature.single, signature.keywords):
            assert ours == theirs or ours not in signature.keywords, op


def test_an_op_has_as_many_arguments_as_in_mindspore():
    for op, theirs in mindspore_keywords().items():
        # MindSpore has two classes called CountNonZero, and the public one takes `dims` as an attribute.
        if op in SIGNATURES and not SIGNATURES[op].variadic and op != "CountNonZero":
            assert len(SIGNATURES[op].names) == len(theirs), op


def test_a_call_without_keywords_does_not_read_them():
    code = """
from opvm import ops, vm
from opvm.vm.calls.signature import mindspore_keywords
ops.Neg()(vm.Tensor(1.0))
assert not mindspore_keywords.cache_info().currsize
"""
    subprocess.run([sys.executable, "-c", code], check=True)
