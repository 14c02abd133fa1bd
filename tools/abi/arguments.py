"""A call as MindSpore hands it to a kernel. `bind_exported` is the way back."""

import pkgutil
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from ...vm.calls.annotations import Codes, Input, markers, within
from ...vm.calls.attributes import attribute_fields, attribute_types
from ...vm.calls.signature import Bound, bind, signature_of
from ...vm.primitive import Primitive
from ...vm.values import dtypes
from ...vm.values.dtypes import DType
from ...vm.values.tensor import Tensor, wrap
from ...vm.values.trees import leaves, mapped

KINDS = {1: "bool", 2: "int", 3: "float", 4: "number", 5: "tensor", 6: "str", 7: "any"}
"""What an op's definition takes, by MindSpore's numbers. With 7 or 14 added, it is a sequence of those."""


class Definition(NamedTuple):
    """The kinds of an op's inputs and results, such as "tensor" or "ints"."""

    inputs: list[str]
    results: list[str]


@cache
def definitions() -> dict[str, Definition]:
    """What MindSpore declares of each op. An old-style op has no definition."""
    _, *lines = (pkgutil.get_data(__name__, "definitions.txt") or b"").decode().splitlines()
    parts = (map(str.split, line.split("->")) for line in lines)
    return {name: Definition(inputs, results) for (name, *inputs), results in parts}


def is_tensors(kind: str) -> bool:
    """Whether it is one tensor or a sequence of them."""
    return kind.startswith("tensor")


def writes_views(name: str) -> bool:
    """Whether MindSpore lets the op write through a view, as in `x[1:].add_(y)`. Others write Parameters."""
    return name.startswith("Inplace") and name in definitions()


def promoted(bound: Bound, leaf: Any) -> Any:
    """A tensor in the dtype that the op computes in, also for a number in its place. It may be itself."""
    if not isinstance(leaf, Input):
        return leaf
    x, dtype = leaf.value, bound.dtype_of(leaf)
    if not isinstance(x, Tensor):
        return wrap(dtypes.cast(x, dtype))
    return wrap(dtypes.cast(x._array, dtype)) if leaf.role.promotes and x.dtype is not dtype else x


def coded(value: Any, annotation: Any) -> Any:
    """With MindSpore's integer for a dtype or a named choice."""
    choices = (x.choices for each in within(annotation) for x in markers(each, Codes))
    codes = {name: code for each in choices for code, name in reversed(list(each.items()))}
    if isinstance(value, str):
        return codes.get(value, value)
    return mapped(lambda x: x.type_id if isinstance(x, DType) else x, value)


def kernel_inputs(op: Primitive, args: Sequence[Any]) -> list[Any]:
    """The arguments with their defaults, and if the op has a definition, its attributes after them.

    It raises NotImplementedError for a call that MindSpore's op could not express.
    """
    bound, signature = bind(op, op.operands(args)), signature_of(type(op))
    if op.name not in definitions():
        return list(mapped(lambda x: _tensor(bound, x), bound.args))
    kinds = definitions()[op.name].inputs
    given = [(x, signature.at(i)[0]) for i, x in enumerate(_spelled_out(op, bound.args))]
    first, count = len(given) - getattr(op, "after_attributes", 0), len(kinds) - len(given)
    if not 0 <= count <= len(op.attributes):
        raise NotImplementedError(f"MindSpore's {op.name} takes {len(kinds)} inputs")
    for field in attribute_fields(type(op))[count:]:
        if op.attributes[field.name] != field.default:
            raise NotImplementedError(f"MindSpore does not pass `{field.name}` to a kernel")
    given[first:first] = list(zip(op.attributes.values(), attribute_types(type(op)).values()))[:count]
    inputs = [_as_kind(bound, coded(x, annotation), kind) for (x, annotation), kind in zip(given, kinds)]
    for i, x in enumerate(args[:first]):  # what we read as constants keeps its dtype
        is_read = isinstance(x, Tensor) and not isinstance(bound.args[i], Input)
        inputs[i] = x if is_read and kinds[i] == "tensor" else inputs[i]
    return [x[2:] if op.name == "ExtractImagePatches" and isinstance(x, tuple) else x for x in inputs]


def _spelled_out(op: Primitive, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """A reduction over all axes gets each of them."""
    is_over_all = op.name.startswith("Reduce") and args[1:] == ((),) and not getattr(op, "skip_mode", False)
    return (args[0], tuple(range(len(args[0].value.shape)))) if is_over_all else args


def _tensor(bound: Bound, leaf: Any) -> Any:
    """MindSpore makes a float32 of a Python float, unless it is promoted."""
    is_free = isinstance(leaf, Input) and leaf.role.dtypes and not isinstance(leaf.value, Tensor)
    return Tensor(leaf.value) if is_free else promoted(bound, leaf)


def _as_kind(bound: Bound, value: Any, kind: str) -> Any:
    if value is None or kind.startswith("any"):
        return mapped(lambda x: x.value if isinstance(x, Input) else x, value)
    if is_tensors(kind):
        has_tensors = any(isinstance(x, Input) for x in leaves(value)) or kind == "tensors"
        return mapped(lambda x: _tensor(bound, x), value) if has_tensors else Tensor(value)
    if isinstance(value, Input):
        value = value.value.tolist() if isinstance(value.value, Tensor) else value.value
    items = [float(x) if kind.startswith("float") and isinstance(x, int) else x for x in leaves(value)]
    if kind.endswith("s"):
        return tuple(items)
    if len(set(items)) != 1:
        raise NotImplementedError(f"MindSpore passes one {kind} in place of {value!r}")
    return items[0]
