"""One call as plain data: a sample of an op, a line of a case file, or a call that a model made."""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import attrs
import numpy as np

from ...registry import reference
from ...vm.primitive import Primitive
from ...vm.values.tensor import Parameter, Tensor, wrap
from ...vm.values.trees import leaves, mapped
from .draw import Source


class Incoming(NamedTuple):
    """How to draw the gradient that flows back into an op's result."""

    flavour: str
    seed: int


@attrs.frozen(eq=False)
class Case:
    """A call of `op`, with numpy arrays for tensors. An op's samples leave all but the first three unset.

    In a recipe, some tensors are descriptions from which the tester makes their data when it needs that.
    """

    args: tuple[Any, ...]
    attributes: dict[str, Any]
    why: str | None = None
    """What makes it invalid, if it is."""
    op: str = ""
    id: str = ""
    dtype: str = ""
    """The dtype that it is counted under."""
    flavour: str = ""
    """That of its data, if it is generated."""
    transform: str = ""
    """The transform that made it from a sample, or the user's call that it was made for."""
    origin: Hashable = None
    """Equal for cases that are alike but for their dtype and values, as those of one sample are."""
    sources: tuple[Source | None, ...] = ()
    """For each tensor of a sample, how it was drawn."""
    layouts: dict[int, str] = attrs.Factory(dict)
    """How the tensors that are not packed lie in memory, by their number among the tensors."""
    before: tuple["Case", ...] = ()
    """The calls that the back end gets first."""
    dy: Incoming | None = None
    """In the recipe of a gradient: its `dy`. The arguments and attributes are then the forward op's."""
    place: str | None = None
    """The file and the line that it was read from."""
    recorded: dict[str, Any] = attrs.Factory(dict)
    """The `output` and `after` that stood there, still in JSON."""

    @property
    def is_tentative(self) -> bool:
        """Whether a transform made it, so that only the reference can tell whether its data is valid."""
        return bool(self.transform)

    @property
    def calls(self) -> tuple["Case", ...]:
        """Each call of its sequence, alone."""
        return (*self.before, attrs.evolve(self, before=())) if self.before else (self,)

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
