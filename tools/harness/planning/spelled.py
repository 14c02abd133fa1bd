"""A call as a user spells it: in the text form, with types in place of tensors."""

from typing import Any

from ....ops.base.case import Case
from ....registry import UnknownOpError, reference
from ....vm.calls.attributes import attribute_types
from ....vm.calls.signature import signature_of
from ....vm.errors import Refusal, blamed, require
from ....vm.formats.binder import construct
from ....vm.formats.text_reader import read_call
from ....vm.values.meta import MetaTensor
from ....vm.values.trees import mapped
from ..cases.values import plain
from .typed import blank, counted_dtype


def spelled(text: str) -> Case:
    """The typed call that `text` describes."""
    require(isinstance(text, str), f"a call must be a string, but is {text!r}", TypeError)
    name, args, keywords = read_call(text)
    if name not in reference:
        raise UnknownOpError.of([name], reference.names())
    op = reference.primitive(name)
    require(hasattr(op, "samples"), f"{name} has no samples, so the tester cannot draw data for it")
    signature = signature_of(op)
    names = {*signature.keywords, *signature.single} - attribute_types(op).keys()
    by_keyword = {key: keywords.pop(key) for key in list(keywords) if key in names}
    construct(name, keywords, ())  # refuses wrong attributes
    try:
        args = signature.positional(args, by_keyword) if by_keyword else args
    except Refusal as error:
        raise blamed(name, error) from None
    return counted_dtype(Case(mapped(_argument, args), plain(keywords), op=name))


def _argument(value: Any) -> Any:
    if isinstance(value, MetaTensor):
        require(value.is_known, f"each size must be given, but a type is {value}")
        return blank(value.dtype.numpy, tuple(value.shape))
    return plain(value)
