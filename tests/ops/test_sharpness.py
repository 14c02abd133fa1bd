"""The samples and the properties must be able to tell a wrong kernel from a right one."""

import inspect
from typing import Annotated, Literal, get_args, get_origin

import attrs
import numpy as np
import pytest
from opvm import vm
from opvm.ops.base import Array, Gradient, Op, Structural, Unary
from opvm.ops.base.sampling import flavours_of, samples_of
from opvm.registry import reference
from opvm.tools.generators.index import builtin_ops
from opvm.tools.harness.cases.values import identical
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.judging.oracle import Oracle
from opvm.vm.calls.attributes import attribute_fields, attribute_types
from opvm.vm.calls.signature import signature_of
from opvm.vm.errors import Refusal
from opvm.vm.values.trees import leaves, mapped
from support.values import DATA, each

OPS = [op for op in builtin_ops() if not issubclass(op, Structural)]
INERT = {
    name for line in (DATA / "inert.txt").read_text().splitlines() for name in line.partition("#")[0].split()
}


def samples(cls):
    order = dict.fromkeys((vm.float32, vm.int64, vm.complex64, *cls.dtypes))
    for seed in range(3):
        for dtype in [dtype for dtype in order if dtype in cls.dtypes][:3]:
            for flavour in flavours_of(cls, dtype):
                yield from samples_of(cls, dtype, flavour, seed)


def answer(case):
    try:
        with np.errstate(all="ignore"):
            found = Oracle(case).working
    except Refusal:
        return None
    return found.result, found.after


def without(case, name):
    """`case` as a kernel sees it that ignores an attribute or an optional argument, if it has that."""
    signature = signature_of(reference.primitive(case.op))
    if name in case.attributes:
        return attrs.evolve(case, attributes={k: v for k, v in case.attributes.items() if k != name})
    if name in signature.names[: len(case.args)]:
        at = signature.names.index(name)
        default = signature.defaults[at - signature.least]
        return attrs.evolve(case, args=(*case.args[:at], default, *case.args[at + 1 :]))
    return None


def options(cls):
    """The attributes and arguments that have a default, and more than that one choice."""
    signature = signature_of(cls)
    kinds = dict(list(zip(signature.single, signature.annotations))[signature.least :])
    optional = (field.name for field in attribute_fields(cls) if field.default is not attrs.NOTHING)
    kinds |= {name: attribute_types(cls)[name] for name in optional}
    plain = {name: kind.__origin__ if get_origin(kind) is Annotated else kind for name, kind in kinds.items()}
    return {name for name, kind in plain.items() if not has_one_value(kind)}


def has_one_value(kind):
    return kind in (None, type(None)) or (get_origin(kind) is Literal and len(get_args(kind)) == 1)


def is_inert(cls, name):
    return bool({name, *(f"{base.__name__}.{name}" for base in cls.__mro__)} & INERT)


@each(OPS)
def test_a_kernel_that_ignores_an_option_fails_some_sample(cls):
    """It gives another result, or it answers a call that the option makes invalid."""
    left = {name for name in options(cls) if not is_inert(cls, name)}
    for case in samples(cls) if left else ():
        for name in list(left):
            if ignored := without(case, name):
                right, wrong = answer(case), answer(ignored)
                if not identical(right, wrong) or repr(right) != repr(wrong):
                    left.remove(name)
        if not left:
            break
    assert sorted(left) == []


SPOILERS = {"zeros": np.zeros_like, "shifted": lambda x: x + 1, "doubled": lambda x: x * 2}


def spoiled(result, position, spoiler):
    parts = leaves(result)
    wrong = spoiler(parts[position]).astype(parts[position].dtype)
    parts = iter([*parts[:position], wrong, *parts[position + 1 :]])
    return mapped(lambda _: next(parts), result)


@each([op for op in OPS if op.admits is not Op.admits and not is_inert(op, "admits")])
def test_the_judge_rejects_each_spoiled_result_of_an_op_with_several_right_answers(cls):
    tried, rejected = set(), set()
    for count, case in enumerate(case for case in samples(cls) if not case.why):
        with np.errstate(all="ignore"):
            right = Oracle(case).working
            for i, part in enumerate(leaves(right.result)):
                if i in case.primitive().unspecified or np.size(part) < 2:
                    continue
                for name in ["zeros"] if part.dtype.kind == "b" else SPOILERS:
                    wrong = attrs.evolve(right, result=spoiled(right.result, i, SPOILERS[name]))
                    tried.add((i, name))
                    if (i, name) not in rejected and judge(case, wrong).verdict in ("wrong", "imprecise"):
                        rejected.add((i, name))
        if count > 10 and tried == rejected:
            break
    assert tried and sorted((i, name) for i, name in tried - rejected if not is_inert(cls, name)) == []


HOOKS = "samples sample_shapes sample_data sample sample_arguments sample_attributes refusals from_forward"


def test_every_family_has_the_same_hooks():
    signatures = {name: list(inspect.signature(getattr(Gradient, name)).parameters) for name in HOOKS.split()}
    for cls in {base for op in builtin_ops() for base in op.__mro__}:
        for name, member in vars(cls).items():
            if name in signatures or (isinstance(member, classmethod) and name[0] != "_"):
                assert list(inspect.signature(getattr(cls, name)).parameters) == signatures.get(name), (
                    cls,
                    name,
                )


def test_an_option_for_samples_that_the_op_does_not_have_is_refused():
    with pytest.raises(TypeError, match=r"`sample_options` names 'slop'.*did you mean `slope`"):

        @vm.register
        class Sloped(Unary):
            sample_options = {"slop": (0.5, 2.0)}  # noqa: RUF012

            def compute(self, x: Array, slope: float = 1.0) -> Array:
                return slope * x


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("Softmax", "the axis is out of range"),  # an attribute
        ("SumExt", "the axis is out of range"),  # an argument that is called `dim`
        ("Tile", "`dims` is negative"),
        ("Diag", "a 0-d tensor is not a diagonal"),
        ("LayerNormGradGrad", "`dy` is not like the forward result"),
    ],
)
def test_an_op_has_the_invalid_samples_that_its_declarations_imply(name, why):
    assert why in {case.why for case in samples_of(reference.primitive(name), vm.float32)}
