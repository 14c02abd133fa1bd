"""The invalid calls that follow from what an op declares. Each is a valid sample with one thing changed."""

from typing import Any, get_args

import attrs
import numpy as np

from ...vm.calls.annotations import Role, markers
from ...vm.calls.attributes import attribute_fields, attribute_types
from ...vm.calls.signature import signature_of
from ...vm.primitive import Structural
from .case import Case, Samples, call
from .draw import Draw
from .kinds import NOT_NEGATIVE, POSITIVE
from .naming import by_name, named
from .op import Op


def implied_refusals(op: type[Op], draw: Draw, valid: list[Case]) -> Samples:
    if not valid or issubclass(op, Structural):
        return
    for why, shapes in op.refused_shapes.items():
        yield _without_options(op, valid[0]).refused(why, *map(draw, shapes))
    yield from _axis_out_of_range(op, valid)
    yield from _negative(op, valid)
    if valid[0].args and markers(signature_of(op).annotations[0], Role):
        yield valid[0].refused("None is not a tensor", None)


def _without_options(op: type[Op], case: Case) -> Case:
    required = [field.name for field in attribute_fields(op) if field.default is attrs.NOTHING]
    return call(*case.args[: signature_of(op).least], **{name: case.attributes[name] for name in required})


def _axis_out_of_range(op: type[Op], valid: list[Case]) -> Samples:
    def beyond(case: Case) -> int:
        return max([1, *(x.ndim for x in case.arrays())]) + op.inserts_axis

    given = _given(op, valid, ["axis", "axes", "dim", "dim0"])
    if given and all(np.max(value) < beyond(case) for case, _, value in given):  # or `dim` may be a size
        case, name, value = given[0]
        yield by_name(op, case, **{name: _ending_in(beyond(case), value)}).refused("the axis is out of range")


def _negative(op: type[Op], valid: list[Case]) -> Samples:
    """Only the first option with such a rule: the arguments come before the attributes."""
    signature = signature_of(op)
    kinds = dict(zip(signature.names, signature.annotations)) | attribute_types(op)
    names = [name for name, kind in kinds.items() if _is_never_negative(kind)]
    for case, name, value in _given(op, valid, names)[:1]:
        yield by_name(op, case, **{name: _ending_in(-2, value)}).refused(f"`{name}` is negative")


def _is_never_negative(kind: Any) -> bool:
    return kind is NOT_NEGATIVE or kind is POSITIVE or any(map(_is_never_negative, get_args(kind)))


def _given(op: type[Op], valid: list[Case], names: list[str]) -> list[tuple[Case, str, Any]]:
    """For each name in turn, the samples that give it one or more numbers, with its value there."""
    found = ((case, name, named(op, case).get(name)) for name in names for case in valid)
    return [(case, name, value) for case, name, value in found if value is not None and np.size(value)]


def _ending_in(number: int, value: Any) -> Any:
    """`value` in the same form, with `number` as its last or only number."""
    if isinstance(value, tuple | list):
        return (*value[:-1], _ending_in(number, value[-1]))
    if isinstance(value, np.ndarray | np.generic):
        return np.append(value.ravel()[:-1], number).astype(value.dtype).reshape(value.shape)
    return type(value)(number)
