"""The stub that gives editors and type checkers each op, with its attributes and its call."""

import inspect
import types
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import attrs

from ...vm.calls.annotations import OneOrMany, Role, markers
from ...vm.calls.attributes import attribute_fields, attribute_types
from ...vm.calls.signature import signature_of
from ...vm.values.dtypes import DType
from .index import builtin_ops

HEAD = '''"""MindSpore's primitives. docs/generate_ops.py writes this file."""

from collections.abc import Sequence
from typing import Any as _Any

import numpy as np
from typing_extensions import dataclass_transform

from ..vm import DType as _DType
from ..vm import Primitive, Tensor
from ..vm.values.monads import Monad
from .array.nested import ones_like as ones_like
from .array.nested import zeros_like as zeros_like

_Int = int | np.integer[_Any]
_Float = _Int | float | np.floating[_Any]
_Number = complex | np.number[_Any] | np.bool_

@dataclass_transform(eq_default=False, frozen_default=True)
class _Op(Primitive): ...
'''  # two ops are called Any and DType

_NUMBERS = {bool: "bool", int: "_Int", float: "_Float", complex: "_Number"}


def _accepted(annotation: Any) -> list[str]:
    """The types that a caller may give for an annotation. A tensor may stand for numbers."""
    origin, parts = get_origin(annotation), get_args(annotation)
    for role in markers(annotation, Role):
        return ["Tensor", "_Number"] if role.numbers else ["Tensor"]
    if origin is Annotated:
        single = _accepted(get_args(parts[0])[0]) if OneOrMany in annotation.__metadata__ else []
        return single + _accepted(parts[0])
    if origin in (Union, types.UnionType):
        return [each for part in parts for each in _accepted(part)]
    if origin is tuple:
        items = [each for part in parts if part is not ... for each in _accepted(part)]
        return [f"Sequence[{_union(items)}]", *["Tensor"] * (items != ["Tensor"])]
    if origin is Literal:  # a string may be in either case
        return [type(choice).__name__.replace("NoneType", "None") for choice in parts]
    if annotation in _NUMBERS:
        return [_NUMBERS[annotation], "Tensor"]
    return [{str: "str", DType: "_DType", type(None): "None"}.get(annotation, "_Any")]


def _union(kinds: list[str]) -> str:
    return "_Any" if "_Any" in kinds else " | ".join(sorted(dict.fromkeys(kinds), key="None".__eq__))


def _returned(op: Any) -> str:
    """Tensor if that is certain. An op that writes returns more from `compute` than its caller gets."""
    if isinstance(op.returns, str | int):
        return "Tensor"
    result = get_type_hints(op.compute, include_extras=True).get("return")
    parts = [each for each in get_args(result) if each is not ...] if get_origin(result) is tuple else []
    if op.writes or not all(markers(each, Role) for each in parts or [result]):
        return "_Any"
    return (
        f"tuple[{', '.join('...' if x is ... else 'Tensor' for x in get_args(result))}]"
        if parts
        else "Tensor"
    )


def _default(value: Any) -> str:
    if value is attrs.NOTHING:
        return ""
    return f" = {value!r}" if type(value) in (bool, int, str, type(None)) else " = ..."


def _call(op: Any) -> str:
    signature = signature_of(op)
    defaults = dict(enumerate(signature.defaults, signature.least))
    parameters = [
        f"{name}: {_union(_accepted(signature.at(i)[0]))}{_default(defaults.get(i, attrs.NOTHING))}"
        for i, name in enumerate(signature.keywords)
    ]
    if signature.variadic:
        parameters.append(f"*args: {_union([*_accepted(signature.annotations[-1]), 'Monad'])}")
    elif op.writes or op.io or op.views:
        parameters.append("*monads: Monad")
    return f"def __call__({', '.join(['self', *parameters])}) -> {_returned(op)}: ..."


def _attribute(annotation: Any) -> str:
    """It is read as well as given, so it has Python's own types."""
    spelled = _union(_accepted(annotation)).replace(" | Tensor", "")
    return spelled.replace("_Int", "int").replace("_Float", "float")


def _class(op: Any) -> str:
    kinds = {name: _attribute(kind) for name, kind in attribute_types(op).items()}
    lines = [
        '"""' + " ".join(inspect.cleandoc(op.__doc__).split()).replace("\\", "\\\\") + '"""',
        *(f"{each.name}: {kinds[each.name]}{_default(each.default)}" for each in attribute_fields(op)),
        _call(op),
    ]
    return f"class {op.__name__}(_Op):\n" + "".join(f"    {line}\n" for line in lines)


def stub() -> str:
    return HEAD + "\n" + "".join(map(_class, sorted(builtin_ops(), key=lambda op: op.__name__)))
