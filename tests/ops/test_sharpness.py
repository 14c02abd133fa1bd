"""The samples and the properties must be able to tell a wrong kernel from a right one."""

from typing import Annotated, Literal, get_args, get_origin

import attrs
import numpy as np
from opvm import vm
from opvm.ops.base import Op, Structural
from opvm.ops.base.sampling import flavours_of, samples_of
from opvm.registry import reference
from opvm.tools.generators.index import builtin_ops
from opvm.tools.harness.cases.values import identical
from opvm.tools.harness.judging.judge import judge
from opvm.tools.harness.judging.oracle import Oracle
from opvm.vm.calls.attributes import attribute_fields, attribute_types
from opvm.vm.calls.signature import signature_of
from opvm.vm.errors import Refusal
from opvm.vm.values.dtypes import as_numbers, cast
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


def active_options(cls):
    return {name for name in options(cls) if not is_inert(cls, name)}


@each(list(filter(active_options, OPS)))
def test_a_kernel_that_ignores_an_option_fails_some_sample(cls):
    """It gives another result, or it answers a call that the option makes invalid."""
    left = active_options(cls)
    for case in samples(cls):
        for name in list(left):
            if ignored := without(case, name):
                right, wrong = answer(case), answer(ignored)
                if not identical(right, wrong) or repr(right) != repr(wrong):
                    left.remove(name)
        if not left:
            break
    assert sorted(left) == [], "no sample gives these an effect: see `sample_attributes`"


SPOILERS = {"zeros": np.zeros_like, "shifted": lambda x: x + 1, "doubled": lambda x: x * 2}


def spoiled(result, position, spoiler):
    parts = leaves(result)
    wrong = cast(spoiler(as_numbers(parts[position])), vm.dtype(parts[position].dtype))
    parts = iter([*parts[:position], wrong, *parts[position + 1 :]])
    return mapped(lambda _: next(parts), result)


def has_choices(cls):
    return cls.admits is not Op.admits or cls.reconciled is not Op.reconciled


@each([op for op in OPS if has_choices(op) and not is_inert(op, "admits")])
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
