"""From the inputs that MindSpore hands to a kernel back to a call of one of our ops."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any, get_args, get_origin

from ...registry import reference
from ...vm.calls.annotations import Role, markers, within
from ...vm.calls.signature import signature_of
from ...vm.errors import Refusal, require
from ...vm.formats.binder import bind_exported
from ...vm.values.meta import MetaTensor
from ...vm.values.trees import leaves, mapped
from .arguments import definitions

TypeOf = Callable[[Any], MetaTensor | None]
"""The type of what stands for a tensor, and None for any other input."""


def launched(
    name: str,
    attributes: Mapping[str, Any],
    inputs: list[Any],
    results: Sequence[MetaTensor],
    has_trailing: bool,
    type_of: TypeOf,
) -> tuple[Any, tuple[Any, ...]]:
    """The op and its arguments. `has_trailing` tells that attributes follow the arguments in `inputs`."""

    def is_valid(op: Any, args: tuple[Any, ...]) -> bool:
        with suppress(Refusal):
            return len(leaves(op.result_type(*mapped(lambda x: type_of(x) or x, args)))) == len(results)
        return False

    inputs = _as_called(name, inputs, results, type_of)
    kinds = definitions()[name].inputs if has_trailing else kinds_of(name)[: len(inputs)]
    found = [bind_exported(name, attributes, x, has_trailing) for x in _groupings(inputs, kinds, type_of)]
    require(found, f"{name}: MindSpore gives it {len(inputs)} inputs, which do not fit its definition")
    valid = [each for each in found if len(found) == 1 or is_valid(*each)]
    require(len(valid) < 2, f"{name}: MindSpore does not say which of its lists each tensor is in")
    return (valid or found)[0]


def kinds_of(name: str) -> list[str]:
    """Whether each argument of our op is a tuple of "tensors", one of "numbers", or another "value".

    An old-style op has the same arguments.
    """

    def kind(annotation: Any) -> str:
        items = [get_args(each)[0] for each in within(annotation) if get_origin(each) is tuple]
        return "value" if not items else "tensors" if markers(items[0], Role) else "numbers"

    annotations = signature_of(reference.primitive(name)).annotations if name in reference else ()
    return ["value" if markers(x, Role) else kind(x) for x in annotations]


def _as_called(name: str, inputs: list[Any], results: Sequence[MetaTensor], type_of: TypeOf) -> list[Any]:
    """Takes back what MindSpore has changed on the way from the script to the kernel."""
    if name in ("Cast", "ScalarToTensor"):  # it may leave the dtype out
        return [inputs[0], results[0].dtype]
    if name == "ReduceSum" and inputs[-1] is True and type_of(inputs[0]) == results[0]:
        return [inputs[0], (), *inputs[2:]]  # it spells no axis as all axes, also in `skip_mode`
    return inputs


def _groupings(inputs: list[Any], kinds: list[str], type_of: TypeOf) -> Iterator[list[Any]]:
    """A list of tensors arrives spread out. Of several, each has one tensor or as many as the longest."""

    def is_list(group: tuple[Any, ...], kind: str) -> bool:
        return kind == "tensors" and all(map(type_of, group))

    def fits(group: tuple[Any, ...], kind: str) -> bool:
        return kind != "tensors" or is_list(group, kind) or (len(group) == 1 and not leaves(group[0] or ()))

    lists, surplus = kinds.count("tensors"), len(inputs) - len(kinds)
    if not lists:
        yield inputs
        return
    for are_long in product((False, True), repeat=lists) if surplus else [(False,) * lists]:
        more, rest = divmod(surplus, sum(are_long) or 1)
        if rest or (surplus and not any(are_long)):
            continue
        lengths, left = (1 + more * is_long for is_long in are_long), iter(inputs)
        groups = [tuple(islice(left, next(lengths) if kind == "tensors" else 1)) for kind in kinds]
        if all(map(fits, groups, kinds)):
            yield [x if is_list(x, kind) else x[0] for x, kind in zip(groups, kinds)]
