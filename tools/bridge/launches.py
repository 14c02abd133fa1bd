"""A launch of a kernel by MindSpore, as a call of one of our ops."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, product
from typing import Any, cast

import attrs
import numpy as np

from ...vm.errors import Refusal, require
from ...vm.formats.binder import bind_exported
from ...vm.primitive import Primitive
from ...vm.values import dtypes
from ...vm.values.tensor import wrap
from ...vm.values.trees import leaves, mapped
from .attributes import BATCH_RANK
from .buffers import Buffer, parameter
from .offer import kinds_of
from .shim import Definition


@attrs.frozen
class Launch:
    """All that is the same for launches with one description."""

    op: Primitive
    args: tuple[Any, ...]
    """With a `Buffer` for each tensor."""
    results: tuple[Buffer, ...]

    @classmethod
    def all_of(
        cls, description: bytes, attributes: dict[str, Any], definition_of: Callable[[str], Definition | None]
    ) -> list["Launch"]:
        """One, or under vmap one for each item of the batch."""
        name, count, *described = json.loads(description)
        parameters, definition = (
            [parameter(i, **each) for i, each in enumerate(described)],
            definition_of(name),
        )
        rank = attributes.pop(BATCH_RANK, 0)
        batches = {x.shape[:rank] for x in parameters if isinstance(x, Buffer) and len(x.shape) >= rank}
        require(len(batches) < 2, f"{name}: under vmap, its tensors must have one batch, but have {batches}")
        items = ([_item(x, at) for x in parameters] for at in np.ndindex(*next(iter(batches), ())))
        return [cls._of(name, attributes, x[:count], tuple(x[count:]), definition) for x in items]

    @classmethod
    def _of(
        cls,
        name: str,
        attributes: dict[str, Any],
        inputs: list[Any],
        results: tuple[Buffer, ...],
        definition: Definition | None,
    ) -> "Launch":
        inputs = _as_called(name, inputs, results)
        kinds = definition.arguments if definition else kinds_of(name)[: len(inputs)]
        bound = (bind_exported(name, attributes, x, bool(definition)) for x in _groupings(inputs, kinds))
        found = [cls(cast(Primitive, op), args, results) for op, args in bound]  # no attribute comes late
        require(found, f"{name}: MindSpore gives it {len(inputs)} inputs, which do not fit its definition")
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


def _as_called(name: str, inputs: list[Any], results: tuple[Buffer, ...]) -> list[Any]:
    """Takes back what MindSpore has changed on the way from the script to the kernel."""
    if name in ("Cast", "ScalarToTensor"):  # it may leave the dtype out
        return [inputs[0], dtypes.dtype(results[0].dtype)]
    if name == "ReduceSum" and inputs[-1] is True and inputs[0].shape == results[0].shape:
        return [inputs[0], (), *inputs[2:]]  # it spells no axis as all axes, also in `skip_mode`
    return inputs


def _item(x: Any, at: tuple[int, ...]) -> Any:
    return x[at] if at and isinstance(x, Buffer) and len(x.shape) >= len(at) else x


def _groupings(inputs: list[Any], kinds: list[str]) -> Iterator[list[Any]]:
    """A list of tensors arrives spread out. Of several, each has one tensor or as many as the longest."""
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
    return kind != "tensors" or _are_tensors(group) or group in [(None,), ((),)]
