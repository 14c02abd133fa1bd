"""A launch of a kernel by MindSpore, as a call of one of our ops."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product
from typing import Any

import attrs

from ...vm.errors import Refusal, require
from ...vm.formats.binder import bind_exported
from ...vm.primitive import Primitive
from ...vm.values import dtypes
from ...vm.values.tensor import wrap
from ...vm.values.trees import leaves, mapped
from .buffers import Buffer, parameter
from .shim import Definition


@attrs.frozen
class Launch:
    """All that is the same for launches with one description."""

    op: Primitive
    args: tuple[Any, ...]
    """With a `Buffer` for each tensor."""
    results: tuple[Buffer, ...]

    @classmethod
    def of(cls, description: bytes, definition_of: Callable[[str], Definition | None]) -> "Launch":
        name, count, *described = json.loads(description)
        parameters = [parameter(i, **each) for i, each in enumerate(described)]
        inputs, results, definition = parameters[:count], tuple(parameters[count:]), definition_of(name)
        if name == "Cast":  # MindSpore may leave the dtype out
            inputs = [inputs[0], dtypes.dtype(results[0].dtype)]
        found = [
            cls(*_bound(name, args, definition), results)
            for args in (_groupings(inputs, definition.arguments) if definition else [inputs])
        ]
        require(found, f"{name}: MindSpore gives it {count} inputs, which do not fit its definition")
        valid = [each for each in found if len(found) == 1 or each._is_valid()]
        require(len(valid) < 2, f"{name}: MindSpore does not say which of its lists each tensor is in")
        return (valid or found)[0]

    def _is_valid(self) -> bool:
        with suppress(Refusal):
            types = self.op.result_type(*mapped(lambda x: x.type if isinstance(x, Buffer) else x, self.args))
            return len(leaves(types)) == len(self.results)
        return False

    def arguments(self, addresses: Any, copies: bool) -> list[Any]:
        """The arguments with their tensors. Unless they are `copies`, nothing may write or keep those."""

        def tensor(x: Any) -> Any:
            if type(x) is not Buffer:
                return x
            return wrap(x.at(addresses).copy() if copies else x.at(addresses))

        return [mapped(tensor, x) if type(x) is tuple else tensor(x) for x in self.args]


def _bound(name: str, args: Sequence[Any], definition: Definition | None) -> tuple[Any, tuple[Any, ...]]:
    return bind_exported(name, {}, args, trailing=definition is not None)


def _groupings(inputs: list[Any], kinds: list[str]) -> Iterator[list[Any]]:
    """A list of tensors arrives spread out. Of several lists, each has one tensor or as many as the longest."""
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
        if all(map(_fits, groups, kinds)):
            yield [x if kind == "tensors" and _are_tensors(x) else x[0] for x, kind in zip(groups, kinds)]


def _are_tensors(group: tuple[Any, ...]) -> bool:
    return all(isinstance(x, Buffer) for x in group)


def _fits(group: tuple[Any, ...], kind: str) -> bool:
    return kind == "value" or _are_tensors(group) or group in [(None,), ((),)]
