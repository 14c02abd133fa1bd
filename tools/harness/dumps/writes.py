"""The values that parameters had before a kernel wrote them.

On the CPU, a kernel's inputs are dumped after it has run. So the old value of a parameter is the one at its
last sighting: in an earlier kernel, at the end of the step before, or in the model.
"""

from collections.abc import Iterable, Mapping
from typing import Any

from numpy.typing import NDArray

from .... import vm
from ....vm.values import dtypes
from ....vm.values.trees import leaves
from .calls import DumpedCall, as_dtype
from .tensors import File, dumped_name


def are_inputs_late(calls: Iterable[DumpedCall], ended: Mapping[str, File]) -> bool:
    """Whether most written inputs hold what the kernel returns, or what they hold at the end of the step."""
    votes = []
    for call in calls:
        op = call.case.primitive()
        returned = dict(zip(leaves(op.access.returns), call.outputs))
        for i in (i for i in op.access.writes if i in call.parameters):
            later = [ended[name].read()] if (name := call.parameters[i]) in ended else []
            later += [returned[i]] if i in returned else []
            votes += [any(call.case.args[i].tobytes() == x.tobytes() for x in later)] * bool(later)
    return 2 * sum(votes) >= len(votes)


class Sightings:
    """Those of one step."""

    def __init__(self, before: Mapping[str, File], model: Mapping[str, vm.Tensor]) -> None:
        """`before` has the parameters at the end of the step before. For the first step, `model` may."""
        self._before, self._model = before, {dumped_name(name): x for name, x in model.items()}
        self._last: dict[str, NDArray[Any] | None] = {}
        self._agree: list[bool] = []

    def read(self, name: str, value: NDArray[Any]) -> None:
        if name not in self._last and name in self._model:
            self._agree.append(self._model[name]._array.tobytes() == value.tobytes())
        self._last[name] = value

    def written(self, name: str, value: NDArray[Any] | None) -> None:
        self._last[name] = value

    def forget(self, names: Iterable[str]) -> None:
        self._last |= dict.fromkeys(names)

    def old_value(self, name: str, like: NDArray[Any]) -> NDArray[Any] | None:
        """The model counts only if each parameter that was read so far had the model's value."""
        if name in self._last:
            x = self._last[name]
        elif name in self._before:
            x = as_dtype(self._before[name].read(), dtypes.dtype(like.dtype))
        else:
            x = self._model[name]._array if name in self._model and self._agree and all(self._agree) else None
        return (
            x.reshape(like.shape) if x is not None and (x.dtype, x.size) == (like.dtype, like.size) else None
        )
