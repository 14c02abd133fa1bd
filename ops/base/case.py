"""One call as plain data: a sample of an op, a line of a case file, or a call that a model made."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ...registry import reference
from ...vm.primitive import Primitive
from ...vm.values.tensor import Parameter, Tensor, wrap
from ...vm.values.trees import leaves, mapped


@attrs.frozen(eq=False)
class Case:
    """A call of `op`, with numpy arrays for tensors. An op's samples leave all but the first three unset."""

    args: tuple[Any, ...]
    attributes: dict[str, Any]
    why: str | None = None
    """What makes it invalid, if it is."""
    op: str = ""
    id: str = ""
    dtype: str = ""
    """The dtype that it is counted under."""
    origin: int | None = None
    """Its place among its op's samples. Cases of one origin are alike but for their dtype and values."""
    place: str | None = None
    """The file and the line that it was read from."""
    recorded: dict[str, Any] = attrs.Factory(dict)
    """The `output` and `after` that stood there, still in JSON."""

    def refused(self, why: str, *leading: Any) -> "Case":
        """This call as an invalid one, with `leading` in place of its first arguments."""
        return attrs.evolve(self, args=(*leading, *self.args[len(leading) :]), why=why)

    def primitive(self) -> Any:
        return reference.primitive(self.op)(**mapped(_tensor, self.attributes))

    def tensors(self, op: Primitive) -> tuple[Any, ...]:
        """The arguments as new tensors, which share the arrays. Those that `op` writes are Parameters."""
        return tuple(
            Parameter(arg, name=f"p{i}") if i in op.access.writes and isinstance(arg, Tensor) else arg
            for i, arg in enumerate(mapped(_tensor, self.args))
        )

    def arrays(self) -> list[Any]:
        return [leaf for leaf in leaves(self.args) if isinstance(leaf, np.ndarray)]

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays())


Samples = Iterator[Case]


def call(*args: Any, **attributes: Any) -> Case:
    """A valid call."""
    return Case(args, attributes)


def refused(why: str, /, *args: Any, **attributes: Any) -> Case:
    """A call that every implementation should refuse."""
    return Case(args, attributes, why)


def _tensor(value: Any) -> Any:
    return wrap(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value
