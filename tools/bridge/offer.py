"""Which ops run on opvm, and why the others stay with MindSpore."""

from ...registry import reference
from ...vm.calls.annotations import Role, markers
from ...vm.calls.attributes import attribute_types
from ...vm.calls.signature import signature_of
from ...vm.primitive import Structural
from .shim import Definition

UNKNOWN = "opvm does not have them"
_NO_ATTRIBUTES = "MindSpore does not give a plugin their attributes"
_NO_KERNEL = "they are not kernels on tensors"

KEPT = {
    "Dense": "MindSpore makes them of other ops",
    "Generator": "they hold MindSpore's own state",
}

SIZED_BY_DATA = (
    *("NonZero", "NonZeroExt", "MaskedSelect", "Unique", "Unique2", "UniqueDim", "UniqueConsecutive"),
)
"""MindSpore gives them room for the largest result, and waits to be told its shape."""


def why_kept(name: str, definition: Definition | None) -> str | None:
    """None if the op runs on opvm."""
    if name not in reference:
        return UNKNOWN
    op = reference.primitive(name)
    if name in KEPT:
        return KEPT[name]
    if op.communicates:
        return "they need other ranks"
    if issubclass(op, Structural) or op.io or not name[0].isupper() or not hasattr(op, "samples"):
        return _NO_KERNEL
    if definition:
        return _NO_KERNEL if "value" in definition.results else None
    # MindSpore may turn any other argument of an old-style op into an attribute.
    signature = signature_of(op)
    takes_tensors = all(markers(each, Role) for each in signature.annotations) and not signature.defaults
    return None if takes_tensors and not attribute_types(op) else _NO_ATTRIBUTES
