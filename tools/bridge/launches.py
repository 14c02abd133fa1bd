"""A launch of a kernel by MindSpore, as a call of one of our ops."""

import json
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from ...vm.errors import require
from ...vm.primitive import Primitive
from ...vm.values.meta import MetaTensor
from ...vm.values.tensor import wrap
from ...vm.values.trees import mapped
from ..abi.arguments import definitions
from ..abi.launched import launched
from .attributes import BATCH_RANK
from .buffers import Buffer, parameter


@attrs.frozen
class Launch:
    """All that is the same for launches with one description."""

    op: Primitive
    args: tuple[Any, ...]
    """With a `Buffer` for each tensor."""
    results: tuple[Buffer, ...]

    @classmethod
    def all_of(
        cls, description: bytes, attributes: dict[str, Any], respell: Callable[[list[Any]], list[Any]] = list
    ) -> list["Launch"]:
        """One, or under vmap one for each item of the batch. `respell` may change the inputs first."""
        name, count, *described = json.loads(description)
        parameters = [parameter(i, **each) for i, each in enumerate(described)]
        rank = attributes.pop(BATCH_RANK, 0)
        batches = {x.shape[:rank] for x in parameters if isinstance(x, Buffer) and len(x.shape) >= rank}
        require(len(batches) < 2, f"{name}: under vmap, its tensors must have one batch, but have {batches}")
        items = ([_item(x, at) for x in parameters] for at in np.ndindex(*next(iter(batches), ())))
        return [cls._of(name, attributes, respell(x[:count]), tuple(x[count:])) for x in items]

    @classmethod
    def _of(
        cls, name: str, attributes: dict[str, Any], inputs: list[Any], results: tuple[Buffer, ...]
    ) -> "Launch":
        types = [x.type for x in results]
        return cls(*launched(name, attributes, inputs, types, name in definitions(), _type_of), results)

    def arguments(self, addresses: Any, copies: bool) -> list[Any]:
        """The arguments with their tensors. Unless they are `copies`, nothing may write or keep those."""

        def tensor(x: Any) -> Any:
            if type(x) is not Buffer:
                return x
            return wrap(x.at(addresses).copy() if copies else x.at(addresses))

        return [mapped(tensor, x) if type(x) is tuple else tensor(x) for x in self.args]


def _type_of(x: Any) -> MetaTensor | None:
    return x.type if isinstance(x, Buffer) else None


def _item(x: Any, at: tuple[int, ...]) -> Any:
    return x[at] if at and isinstance(x, Buffer) and len(x.shape) >= len(at) else x
