"""Options by name: of twin ops, one takes an attribute where the other takes an argument."""

from typing import Any

from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ...vm.primitive import Primitive
from .case import Case

_SYNONYMS = (
    ("x", "input", "input_x", "image"),
    ("dy", "dout", "grad", "grads", "y_grad"),
    ("weight", "gamma"),
    ("bias", "beta"),
    ("epsilon", "eps"),
    ("axis", "axes", "dim"),
    ("keep_dims", "keepdim"),
    ("kernel_size", "ksize", "ksizes"),
    ("stride", "strides"),
    ("dilation", "dilations", "rates"),
    ("pad", "pad_list"),
    ("padding", "pads"),
)


def with_synonyms(values: dict[str, Any]) -> dict[str, Any]:
    """`values`, and each of them also under its other names, unless those have a value of their own."""
    groups = ((names, values[name]) for names in _SYNONYMS for name in names if name in values)
    return {name: value for names, value in groups for name in names} | values


def attributes_among(op: type[Primitive], values: dict[str, Any]) -> dict[str, Any]:
    values = with_synonyms(values)
    return {name: values[name] for name in attribute_types(op) if name in values}


def by_name(op: type[Primitive], case: Case, /, **values: Any) -> Case:
    """`case` with those of the values that `op` takes, each as its attribute or argument of that name.

    An argument that is skipped gets its default.
    """
    signature, values = signature_of(op), with_synonyms(values)
    placed = {i: values[name] for i, name in enumerate(signature.names) if name in values}
    given = dict(enumerate(case.args)) | placed
    filled = dict(enumerate(signature.defaults, signature.least)) | given
    args = tuple(filled[i] for i in range(max(given, default=-1) + 1))
    return Case(args, case.attributes | attributes_among(op, values), case.why)


def named(op: type[Primitive], case: Case) -> dict[str, Any]:
    """The arguments and attributes that `case` gives."""
    return dict(zip(signature_of(op).names, case.args)) | case.attributes


def options_of(op: Primitive, *args: Any) -> dict[str, Any]:
    """The attributes and arguments of a call, each under all its names, for a rule that twin ops share."""
    return with_synonyms(op.attributes | dict(zip(signature_of(type(op)).names, args)))
