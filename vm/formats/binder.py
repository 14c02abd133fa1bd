"""From a call as a file has it to a primitive and its arguments."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs

from ...registry import reference
from ..calls.annotations import Alias, Codes, convert, markers, within
from ..calls.attributes import attribute_fields, attribute_types, check_attributes
from ..calls.contract import near
from ..calls.signature import signature_of
from ..errors import Refusal, blamed
from ..function import Deferred, Foreign, Name
from ..names import is_identifier
from ..primitive import Primitive
from ..values.dtypes import DType, complex64, complex128
from ..values.monads import Monad

Bound = tuple[Primitive | Deferred, tuple[Any, ...]]

_SCALAR_OPS = ("add", "sub", "mul", "div", "mod", "pow", "log", "uadd", "usub", "eq", "gt", "ge", "lt", "le")
_RENAMED = {
    "raise": "Raise",
    # The names of MindSpore 1.x and of the first releases of 2.x.
    "make_tuple": "MakeTuple",
    "tuple_getitem": "TupleGetItem",
    "switch": "Switch",
    "partial": "Partial",
    "depend": "Depend",
    "stop_gradient": "StopGradient",
    "GeluGrad": "GeLUGrad",
    "FastGeluGrad": "FastGeLUGrad",
    "ResizeBilinear": "ResizeBilinearV2",
    "scalar_floordiv": "ScalarFloorDiv",
    **{f"scalar_{name}": f"Scalar{name.title()}" for name in _SCALAR_OPS},
}
_OLD_DTYPES = {48: complex64, 49: complex128}
"""The numbers that moved when MindSpore 2.7 put three 8-bit floats before them."""


def construct(name: str, attributes: Mapping[str, Any], args: Sequence[Any]) -> Bound:
    """The op with exactly these attributes, of which some may be computed by the program."""
    if name not in reference:
        return Foreign(name, {key: x for key, x in attributes.items() if is_identifier(key)}), tuple(args)
    op = reference.primitive(name)
    check_attributes(op, 0, attributes)
    late = {key: value for key, value in attributes.items() if isinstance(value, Name)}
    fixed = {key: value for key, value in attributes.items() if key not in late}
    return (Deferred(op, fixed, tuple(late)), (*late.values(), *args)) if late else (op(**fixed), tuple(args))


def bind_saved(name: str, named: Mapping[str, Any], inputs: Sequence[Any]) -> Bound:
    """The op for a line of text with a scope, which is the call as exported if its op was unknown then.

    MindSpore's own attributes are an open set, so a keyword is refused only if it is nearly the name of
    something that the call lacks.
    """
    if name not in reference:
        return bind_exported(name, named, inputs, trailing=False)
    op = reference.primitive(name)
    names, given = signature_of(op).names, _declared_among(named, op)
    absent = {field.name: field.default for field in attribute_fields(op) if field.name not in given}
    has_constant = not all(isinstance(x, Name | Monad) for x in inputs[len(names) :])  # a name may be a monad
    trailing = has_constant or any(default is attrs.NOTHING for default in absent.values())
    callee, args = bind_exported(name, named, inputs, trailing)
    lacking = [*(() if trailing else absent), *names[len(args) :]]
    for key in named:
        if key not in given and key not in names[: len(args)] and near(key, lacking, cutoff=0.8):
            check_attributes(op, 0, [key])
    return callee, args


def bind_exported(
    name: str, named: Mapping[str, Any], inputs: Sequence[Any], trailing: bool, release: tuple[int, ...] = ()
) -> Bound:
    """The op for an exported call, whose `named` attributes include many that mean nothing to a run.

    With `trailing`, the constructor's attributes follow the arguments in `inputs`, before the monad.
    `release` is the version of MindSpore that wrote the call, if it is known.
    """
    if name == "Custom" and (own := _fused_for(named)):
        name, trailing = own, True
    name = _RENAMED.get(name, name)
    if name not in reference:
        return construct(name, named, inputs)
    op = reference.primitive(name)
    signature, declared, args = signature_of(op), attribute_types(op), list(inputs)
    attributes = _declared_among(named, op)
    if name.startswith("Conv3D") and _is_left_open(attributes.get("pad")):
        attributes |= {"pad_mode": "same", "pad": 0}
    count = len(signature.names)
    if trailing and not signature.variadic:
        first = count - getattr(op, "after_attributes", 0)
        attributes |= zip(declared, args[first:])
        del args[first : first + len(declared)]
    for missing in signature.names[len(args) :]:  # what is an argument now was an attribute in older files
        if missing not in named:
            break
        args.append(named[missing])
    if () < release < (2, 7):
        args[:count] = map(_renumbered, args, signature.annotations)
        attributes = {key: _renumbered(value, declared[key]) for key, value in attributes.items()}
    try:
        args[:count] = map(_decoded, args, signature.annotations, signature.names)
    except Refusal as error:
        raise blamed(name, error) from None
    attributes = {key: _decoded_flag(value, declared[key]) for key, value in attributes.items()}
    return construct(name, attributes, args)


def _fused_for(named: Mapping[str, Any]) -> str | None:
    """The user's own op that has the name of a Custom op's function, or the one that it is registered by."""
    names = (str(named.get(key)).rpartition(":")[2] for key in ("func_name", "reg_op_name"))
    return next((name for name in names if name in reference and not reference.is_built_in(name)), None)


def spellings(op: type[Primitive]) -> dict[str, str]:
    """The op's attribute for each name that MindSpore may give it. Its own name comes last, and so wins."""
    return {
        spelling: key
        for key, annotation in attribute_types(op).items()
        for spelling in (*(alias.name for alias in markers(annotation, Alias)), key)
    }


def _declared_among(named: Mapping[str, Any], op: type[Primitive]) -> dict[str, Any]:
    return {key: named[spelling] for spelling, key in spellings(op).items() if spelling in named}


def _is_left_open(pad: Any) -> bool:
    """The gradient of Conv3DTranspose spells out the padding "same", with -1 along an open size."""
    return isinstance(pad, tuple | list) and -1 in pad


def _renumbered(value: Any, annotation: Any) -> Any:
    return _OLD_DTYPES.get(value, value) if type(value) is int and DType in within(annotation) else value


def _decoded(value: Any, annotation: Any, name: str) -> Any:
    """The choice or the dtype that an integer stands for."""
    is_code = type(value) is int and any(x is DType or markers(x, Codes) for x in within(annotation))
    return convert(value, annotation, name) if is_code else _decoded_flag(value, annotation)


def _decoded_flag(value: Any, annotation: Any) -> Any:
    return bool(value) if annotation is bool and type(value) is int else value
